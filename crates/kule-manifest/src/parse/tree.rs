//! Builds a document from any of the parsers.

use std::fmt;

use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// Readers recurse into documents, and TOML's own limits allow thousands of levels.
const MAX_DEPTH: usize = 100;
pub const TOO_DEEP: &str = "nested too deeply";

/// `Value`'s own `Deserialize` parses the string under a reserved key as further JSON. A file could use that to
/// get past the depth limit, or to show Kule other data than the package manager sees.
pub struct Tree(Value);

impl Tree {
    pub fn into_table(self) -> Result<Value, String> {
        if self.0.is_object() {
            Ok(self.0)
        } else {
            Err("expected keys and values at the top level".into())
        }
    }
}

impl<'de> Deserialize<'de> for Tree {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Builder { depth: 0 }.deserialize(deserializer).map(Self)
    }
}

#[derive(Clone, Copy)]
struct Builder {
    depth: usize,
}

impl<'de> DeserializeSeed<'de> for Builder {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        if self.depth == MAX_DEPTH {
            return Err(D::Error::custom(TOO_DEEP));
        }
        deserializer.deserialize_any(Self { depth: self.depth + 1 })
    }
}

macro_rules! scalars {
    ($($visit:ident($scalar:ty)),*) => {$(
        fn $visit<E: Error>(self, scalar: $scalar) -> Result<Value, E> {
            Ok(scalar.into())
        }
    )*};
}

impl<'de> Visitor<'de> for Builder {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("plain data")
    }

    scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_unit<E: Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(self)? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut table = Map::new();
        while let Some(key) = access.next_key()? {
            table.insert(key, access.next_value_seed(self)?);
        }
        Ok(Value::Object(table))
    }
}
