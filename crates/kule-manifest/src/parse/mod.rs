//! Turns text into a document. An error says why, and where if the parser knows.

mod tree;
mod yarn_classic;

use serde_json::Value;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{Error, NonFiniteFloatPolicy};
use tree::Tree;

const TOML_STACK: usize = 16 << 20;

pub fn json(text: &str) -> Result<Value, String> {
    serde_json::from_str(text).map_err(|error| error.to_string()).and_then(Tree::into_table)
}

pub fn toml(text: &str) -> Result<Value, String> {
    let explain =
        |error: toml::de::Error| match error.span().and_then(|span| text.get(..span.start)) {
            Some(above) => format!("{} at line {}", error.message(), above.split('\n').count()),
            None => error.message().to_owned(),
        };
    // The parser limits dotted keys and inline tables each on their own, and recurses to drop their product.
    stacker::grow(TOML_STACK, || toml::from_str(text)).map_err(explain).and_then(Tree::into_table)
}

/// A list of the file's documents: pnpm can write more than one.
pub fn yaml(text: &str) -> Result<Value, String> {
    let options = serde_saphyr::options! {
        // Package managers write no aliases, and without them the file's size bounds the work.
        budget: serde_saphyr::budget! { max_aliases: 0, max_events: usize::MAX, max_nodes: usize::MAX },
        // A hexadecimal checksum can look like a huge number.
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        with_snippet: false,
    };
    let explain = |error| match error {
        Error::Budget { breach: BudgetBreach::Aliases { .. }, .. } => {
            "YAML aliases are not accepted".into()
        }
        Error::Budget { breach: BudgetBreach::Depth { .. }, .. } => tree::TOO_DEEP.into(),
        error => error.to_string(),
    };
    let documents = serde_saphyr::from_multiple_with_options(text, options).map_err(explain)?;
    documents.into_iter().map(Tree::into_table).collect()
}

/// A list of documents, as for YAML, which Yarn writes from version 2 on.
pub fn yarn(text: &str) -> Result<Value, String> {
    if text.lines().any(|line| line.starts_with("__metadata:")) {
        yaml(text)
    } else {
        yarn_classic::parse(text).map(|document| Value::Array(vec![document]))
    }
}
