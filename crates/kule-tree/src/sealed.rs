//! A value in a file that is not synced. Its checksum tells whether it is whole.

use std::path::Path;
use std::{fs, io};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{At, Hash};

/// `None` if the file is missing or damaged.
pub fn read_sealed<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let bytes = fs::read(path).ok()?;
    let (body, sum) = bytes.split_last_chunk()?;
    (Hash(*sum) == Hash::of(body)).then(|| postcard::from_bytes(body).ok())?
}

pub fn write_sealed(path: &Path, value: &impl Serialize) -> io::Result<()> {
    let mut bytes = postcard::to_vec(value).map_err(io::Error::other)?;
    bytes.extend(Hash::of(&bytes).0);
    // Truncating a file to rewrite it makes ext4 flush it on close.
    let _ = fs::remove_file(path);
    fs::write(path, bytes).at(path.display())
}
