//! Ways to get at the parts of a parsed file.

use serde_json::Value;

use crate::text::clip;

/// A part of a manifest, with the key that its path's `*` stood for.
pub struct Part {
    pub wildcard: String,
    pub value: Value,
}

/// Moves out what lies at a dotted path and has the expected shape. Whatever no reader takes stays behind and is
/// reported as another key, so a manifest cannot change unseen.
pub fn take(document: &mut Value, path: &str, has_shape: fn(&Value) -> bool) -> Vec<Part> {
    let Value::Object(table) = document else { return Vec::new() };
    let (step, deeper) = path.split_once('.').unwrap_or((path, ""));
    let mut parts = Vec::new();
    table.retain(|key, value| {
        if (step != "*" && step != key) || (deeper.is_empty() && !has_shape(value)) {
            return true;
        }
        let mut found = match deeper {
            "" => vec![Part { wildcard: String::new(), value: value.take() }],
            _ => take(value, deeper, has_shape),
        };
        if step == "*" {
            // Clipped here because every package below repeats it.
            let key = clip(key);
            found.iter_mut().for_each(|part| part.wildcard.clone_from(&key));
        }
        let emptied = value.as_object().is_none_or(|rest| rest.is_empty());
        let keep = found.is_empty() || !emptied;
        parts.append(&mut found);
        keep
    });
    parts
}

/// Moves out the values at a path. A list counts as its items.
pub fn take_items(document: &mut Value, path: &str) -> Vec<Value> {
    take(document, path, |_| true).into_iter().flat_map(|part| items(part.value)).collect()
}

/// Moves out the entries of the tables at a path.
pub fn take_entries(document: &mut Value, path: &str) -> Vec<(String, Value)> {
    take(document, path, Value::is_object)
        .into_iter()
        .flat_map(|part| entries(part.value))
        .collect()
}

/// Moves one field out of a table, as text.
pub fn take_field(table: &mut Value, key: &str) -> Option<String> {
    table.as_object_mut()?.shift_remove(key).map(|value| describe(&value))
}

pub fn items(value: Value) -> Vec<Value> {
    match value {
        Value::Array(items) => items,
        single => vec![single],
    }
}

pub fn entries(value: Value) -> impl Iterator<Item = (String, Value)> {
    match value {
        Value::Object(table) => table.into_iter(),
        _ => serde_json::Map::new().into_iter(),
    }
}

/// The entries of a lockfile's table of packages. Another shape is an error: skipping it would hide packages.
pub fn records(table: &Value) -> Result<Vec<(&str, &Value)>, String> {
    match table {
        Value::Null => Ok(Vec::new()),
        Value::Object(table) => {
            table.iter().map(|(key, value)| Ok((key.as_str(), record(value)?))).collect()
        }
        _ => Err("expected a table of packages".into()),
    }
}

/// Like [`records`], for a list.
pub fn record_list(list: &Value) -> Result<Vec<&Value>, String> {
    match list {
        Value::Null => Ok(Vec::new()),
        Value::Array(list) => list.iter().map(record).collect(),
        _ => Err("expected a list of tables".into()),
    }
}

fn record(value: &Value) -> Result<&Value, String> {
    if value.is_object() { Ok(value) } else { Err(format!("expected a table, found {value}")) }
}

/// A value as plain words. A missing one is empty.
pub fn describe(value: &Value) -> String {
    let parts: Vec<String> = match value {
        Value::Null => Vec::new(),
        Value::String(text) => return text.clone(),
        Value::Array(items) => items.iter().map(describe).collect(),
        Value::Object(table) => {
            table.iter().map(|(key, value)| format!("{key} {}", describe(value))).collect()
        }
        scalar => return scalar.to_string(),
    };
    parts.join(", ")
}
