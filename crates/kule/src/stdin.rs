//! Prompts that come on stdin.

use std::io::{self, BufRead, Read};

use kule_conversation::Prompt;
use kule_engine::{Error, Result};

pub fn all() -> Result<String> {
    read(|input, bytes| input.read_to_end(bytes))
}

/// Empty at the end of the input.
pub fn line() -> Result<String> {
    read(|input, bytes| input.read_until(b'\n', bytes))
}

fn read(some: fn(&mut dyn BufRead, &mut Vec<u8>) -> io::Result<usize>) -> Result<String> {
    let mut bytes = Vec::new();
    some(&mut io::stdin().lock().take(Prompt::MAX as u64 + 1), &mut bytes)?;
    Prompt::check_size(bytes.len())?;
    String::from_utf8(bytes).map_err(|error| {
        Error::new(format!("cannot read the prompt: {error}"), "send it as UTF-8 text")
    })
}
