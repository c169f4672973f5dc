//! The known formats, each a parser and a reader that fills an inventory.

mod cargo_lock;
mod cargo_toml;
mod manifest;
mod npm_lock;
mod npm_spec;
mod package_json;
mod pnpm_lock;
mod pyproject;
mod python_lock;
mod python_spec;
mod yarn_lock;

use serde_json::Value;

use crate::inventory::Inventory;
use crate::parse;

#[derive(Clone, Copy)]
pub struct Format(Parser, Reader);

type Parser = fn(&str) -> Result<Value, String>;

#[derive(Clone, Copy)]
enum Reader {
    /// Takes what it understands out of the document. The keys that it leaves are named if they change.
    Manifest(fn(&mut Value, &mut Inventory)),
    Lockfile(fn(&Value, &mut Inventory) -> Result<(), String>),
}

impl Format {
    pub fn of(file_name: &[u8]) -> Option<Self> {
        use Reader::{Lockfile, Manifest};
        Some(match file_name {
            b"package.json" => Self(parse::json, Manifest(package_json::read)),
            b"package-lock.json" | b"npm-shrinkwrap.json" => {
                Self(parse::json, Lockfile(npm_lock::read))
            }
            b"yarn.lock" => Self(parse::yarn, Lockfile(yarn_lock::read)),
            b"pnpm-lock.yaml" => Self(parse::yaml, Lockfile(pnpm_lock::read)),
            b"Cargo.toml" => Self(parse::toml, Manifest(cargo_toml::read)),
            b"Cargo.lock" => Self(parse::toml, Lockfile(cargo_lock::read)),
            b"pyproject.toml" => Self(parse::toml, Manifest(pyproject::read)),
            b"uv.lock" => Self(parse::toml, Lockfile(python_lock::read_uv)),
            b"poetry.lock" => Self(parse::toml, Lockfile(python_lock::read_poetry)),
            _ => return None,
        })
    }

    /// An empty file gives a null document, in which every reader finds nothing.
    pub fn parse(self, bytes: &[u8]) -> Result<Value, String> {
        let text = str::from_utf8(bytes).map_err(|error| error.to_string())?;
        match text.strip_prefix('\u{feff}').unwrap_or(text) {
            "" => Ok(Value::Null),
            text => self.0(&text.replace("\r\n", "\n")),
        }
    }

    pub fn read(self, mut document: Value) -> Result<Inventory, String> {
        let mut inventory = Inventory::default();
        match self.1 {
            Reader::Manifest(read) => {
                read(&mut document, &mut inventory);
                manifest::other_keys(document, &mut inventory);
            }
            Reader::Lockfile(read) => read(&document, &mut inventory)?,
        }
        Ok(inventory)
    }
}
