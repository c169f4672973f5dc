//! Turns ACP's notifications into [`Update`]s. What does not fit is kept raw, never dropped.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{Cost, Permission, PermissionOption, PlanEntry, SlashCommand, ToolStatus, Update};

/// Longer JSON is kept as a string, since its parsed tree could fill the memory.
const LARGEST_TREE: usize = 1 << 20;
const MAX_DETAIL: usize = 16 << 10;

pub fn session_update(params: &RawValue) -> Update {
    #[derive(Deserialize)]
    struct Params<'a> {
        #[serde(borrow)]
        update: &'a RawValue,
    }

    match read(params) {
        Some(Params { update }) => known(update).unwrap_or_else(|| other(update)),
        None => other(params),
    }
}

pub fn permission(request: u64, params: &RawValue) -> Permission {
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Params<'a> {
        #[serde(borrow)]
        tool_call: Tool<'a>,
        options: Vec<Choice>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Choice {
        option_id: String,
        name: String,
        kind: String,
    }

    // One that cannot be read has no options, and so is cancelled.
    let Params { tool_call, options } = read(params).unwrap_or_default();
    let option = |Choice { option_id: id, name, kind }| PermissionOption { id, name, kind };
    Permission {
        request,
        detail: detail(tool_call.content),
        title: tool_call.title.unwrap_or_else(|| "a tool call".into()),
        id: tool_call.tool_call_id,
        options: options.into_iter().map(option).collect(),
    }
}

fn known(update: &RawValue) -> Option<Update> {
    Some(match read::<Tag>(update)?.session_update.as_str() {
        "agent_message_chunk" => Update::Text { text: read::<Chunk>(update)?.content.text },
        "agent_thought_chunk" => Update::Thought { text: read::<Chunk>(update)?.content.text },
        "tool_call" => {
            let Tool { tool_call_id: id, title, kind, status, content } = read(update)?;
            let kind = kind.unwrap_or_else(|| "other".into());
            let title = title.unwrap_or_else(|| kind.clone());
            Update::ToolCall {
                id,
                title,
                kind,
                status: status.unwrap_or_default(),
                detail: detail(content),
            }
        }
        "tool_call_update" => {
            let Tool { tool_call_id: id, title, status, content, .. } = read(update)?;
            Update::ToolUpdate { id, title, status, detail: detail(content) }
        }
        "available_commands_update" => {
            Update::Commands { commands: read::<Commands>(update)?.available_commands }
        }
        "plan" => {
            let entry = |Step { content, status }| PlanEntry {
                text: content,
                status: status.unwrap_or_default(),
            };
            Update::Plan { entries: read::<Plan>(update)?.entries.into_iter().map(entry).collect() }
        }
        "usage_update" => {
            let Usage { used, size, cost } = read(update)?;
            Update::Usage { used, size, cost }
        }
        _ => return None,
    })
}

/// The text in a tool call's content. What an agent says that it changed is left out, since Kule looks for itself.
fn detail(content: Option<&RawValue>) -> Option<String> {
    let items: Vec<&RawValue> = read(content?)?;
    let texts: Vec<String> =
        items.into_iter().filter_map(|item| Some(read::<Chunk>(item)?.content.text)).collect();
    let all = Some(texts.join("\n")).filter(|all| !all.is_empty())?;
    Some(all[all.ceil_char_boundary(all.len().saturating_sub(MAX_DETAIL))..].into())
}

fn other(json: &RawValue) -> Update {
    let tree = if json.get().len() <= LARGEST_TREE { read(json) } else { None };
    Update::Other { raw: tree.unwrap_or_else(|| json.get().into()) }
}

fn read<'a, T: Deserialize<'a>>(json: &'a RawValue) -> Option<T> {
    serde_json::from_str(json.get()).ok()
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tag {
    session_update: String,
}

#[derive(Deserialize)]
struct Chunk {
    content: Content,
}

#[derive(Deserialize)]
struct Content {
    text: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tool<'a> {
    tool_call_id: String,
    title: Option<String>,
    kind: Option<String>,
    status: Option<ToolStatus>,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Commands {
    available_commands: Vec<SlashCommand>,
}

#[derive(Deserialize)]
struct Plan {
    entries: Vec<Step>,
}

#[derive(Deserialize)]
struct Step {
    content: String,
    status: Option<ToolStatus>,
}

#[derive(Deserialize)]
struct Usage {
    used: u64,
    size: u64,
    cost: Option<Cost>,
}
