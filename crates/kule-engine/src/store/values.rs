//! How values are kept in columns.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use kule_tree::TreePath;
use rusqlite::Row;
use rusqlite::types::FromSqlError;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) fn pack(value: &impl Serialize) -> io::Result<Vec<u8>> {
    postcard::to_vec(value).map_err(io::Error::other)
}

pub(crate) fn unpack<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    postcard::from_bytes(bytes).map_err(|_| {
        io::Error::new(io::ErrorKind::InvalidData, "a record in Kule's database is damaged")
    })
}

pub(super) fn packed<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> rusqlite::Result<T> {
    Ok(unpack(row.get_ref(column)?.as_bytes()?).map_err(FromSqlError::other)?)
}

pub(super) fn to_json(value: &impl Serialize) -> io::Result<String> {
    Ok(serde_json::to_string(value)?)
}

pub(super) fn json<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> rusqlite::Result<T> {
    Ok(serde_json::from_slice(row.get_ref(column)?.as_bytes()?).map_err(FromSqlError::other)?)
}

pub(super) fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}

pub(super) fn path(row: &Row<'_>, column: usize) -> rusqlite::Result<PathBuf> {
    Ok(OsString::from_vec(row.get(column)?).into())
}

pub(super) fn tree_path(row: &Row<'_>, column: usize) -> rusqlite::Result<TreePath> {
    Ok(TreePath::new(row.get_ref(column)?.as_bytes()?).ok_or(FromSqlError::InvalidType)?)
}
