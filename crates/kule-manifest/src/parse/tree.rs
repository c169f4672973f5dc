//! Builds a document from any of the parsers.

use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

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
        deserializer.deserialize_any(Builder).map(Self)
    }
}

struct Builder;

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
        while let Some(Tree(item)) = access.next_element()? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut table = Map::new();
        while let Some((key, Tree(value))) = access.next_entry()? {
            table.insert(key, value);
        }
        Ok(Value::Object(table))
    }
}
