//! The syntax of Yarn 1's lockfile, which only looks like YAML.

use serde_json::{Map, Value};

/// Accepts no more than Yarn writes, so that no line can mean one thing here and another there.
pub fn parse(text: &str) -> Result<Value, String> {
    let mut entries = Vec::new();
    for (index, line) in text.lines().enumerate() {
        read_line(line.trim_end(), &mut entries)
            .ok_or_else(|| format!("unexpected text at line {}", index + 1))?;
    }
    Ok(entries.into_iter().collect())
}

fn read_line(line: &str, entries: &mut Vec<(String, Map<String, Value>)>) -> Option<()> {
    let content = line.trim_start_matches(' ');
    if content.is_empty() || content.starts_with('#') {
        return Some(());
    }
    match (line.len() - content.len(), content.strip_suffix(':')) {
        (0, Some(patterns)) => {
            let patterns: Option<Vec<_>> = patterns.split(", ").map(word).collect();
            entries.push((patterns?.join(", "), Map::new()));
        }
        (2, Some(key)) => {
            entries.last_mut()?.1.insert(word(key)?, Map::new().into());
        }
        (2, None) => field(content, &mut entries.last_mut()?.1)?,
        (4, None) => {
            field(content, entries.last_mut()?.1.values_mut().next_back()?.as_object_mut()?)?
        }
        _ => return None,
    }
    Some(())
}

fn field(content: &str, table: &mut Map<String, Value>) -> Option<()> {
    let (key, value) = content.split_once(' ')?;
    table.insert(word(key)?, word(value)?.into());
    Some(())
}

fn word(text: &str) -> Option<String> {
    if text.starts_with('"') {
        serde_json::from_str(text).ok()
    } else {
        (!text.contains([' ', ':', ',', '"'])).then(|| text.to_owned())
    }
}
