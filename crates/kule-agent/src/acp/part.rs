//! The parts of a prompt.

use serde_json::{Value, json};

use super::offer::text;

#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    Text(String),
    /// A file that the user mentions. The agent reads it from the copy.
    Link {
        name: String,
        uri: String,
    },
    /// `data` is in base64.
    Image {
        mime_type: String,
        data: String,
    },
}

impl Part {
    /// Reads one of an editor's content blocks.
    pub(super) fn of(block: &Value) -> Option<Self> {
        let resource = &block["resource"];
        Some(match block["type"].as_str()? {
            "text" => Self::Text(text(&block["text"])),
            "resource_link" => Self::Link { name: text(&block["name"]), uri: text(&block["uri"]) },
            "image" => {
                Self::Image { mime_type: text(&block["mimeType"]), data: text(&block["data"]) }
            }
            // The editor's own copy of a file has its secrets, and lacks the task's changes.
            "resource" => Self::Link { name: text(&resource["uri"]), uri: text(&resource["uri"]) },
            _ => return None,
        })
    }

    pub(super) fn block(&self) -> Value {
        match self {
            Self::Text(text) => json!({"type": "text", "text": text}),
            Self::Link { name, uri } => json!({"type": "resource_link", "name": name, "uri": uri}),
            Self::Image { mime_type, data } => {
                json!({"type": "image", "mimeType": mime_type, "data": data})
            }
        }
    }
}

impl From<&str> for Part {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}
