//! OpenAI Responses, with the tools of Codex.

use serde_json::{Value, json};

use super::{Call, Entry, Model, frame, items, text_of};
use crate::Response;

pub fn respond(model: &Model, request: &Value) -> Response {
    let history = items(&request["input"]);
    // For some models, Codex lists its tools in the history.
    let holder = history.iter().find(|item| item["type"] == "additional_tools").unwrap_or(request);
    let reply = model.reply(&holder["tools"], history.iter().map(entry));

    let serial = history.len();
    let id = format!("resp_{serial}");
    let mut events = vec![json!({"type": "response.created", "response": {"id": id}})];
    if let Some(text) = &reply.text {
        events.extend(text_events(text, serial));
    }
    if let Some(call) = &reply.call {
        events.push(json!({"type": "response.output_item.done", "item": call_item(call, serial)}));
    }
    let usage = json!({"input_tokens": 100, "output_tokens": 10, "total_tokens": 110});
    events.push(json!({"type": "response.completed", "response": {"id": id, "usage": usage}}));
    // The last two close the final item and the response.
    reply.stream(&Vec::from_iter(events.iter().map(frame)), 2)
}

fn entry(item: &Value) -> Entry {
    match (item["role"].as_str(), item["type"].as_str()) {
        (Some("assistant"), _) | (_, Some("function_call" | "custom_tool_call")) => Entry::Model,
        (Some("user"), _) => Entry::User(text_of(&item["content"])),
        _ => Entry::Other,
    }
}

fn text_events(text: &str, serial: usize) -> [Value; 3] {
    let id = format!("msg_{serial}");
    let item = |parts| json!({"type": "message", "id": id, "role": "assistant", "content": parts});
    let whole = item(json!([{"type": "output_text", "text": text}]));
    [
        json!({"type": "response.output_item.added", "item": item(json!([]))}),
        json!({"type": "response.output_text.delta", "item_id": id, "delta": text}),
        json!({"type": "response.output_item.done", "item": whole}),
    ]
}

/// Codex offers one tool, `exec`, whose input is JavaScript that calls the others.
fn call_item(call: &Call, serial: usize) -> Value {
    let exec =
        |tool: &str, input: Value| ("exec", json!(format!("text(await tools.{tool}({input}));")));
    let (name, input) = match call {
        Call::Tool { name, input } => (name.as_str(), input.clone()),
        Call::Write { path, content } => exec("apply_patch", json!(patch(path, content))),
        Call::Shell { command } => exec("exec_command", json!({"cmd": command})),
    };
    let id = format!("call_{serial}");
    if input.is_string() {
        json!({"type": "custom_tool_call", "call_id": id, "name": name, "input": input})
    } else {
        let arguments = input.to_string();
        json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments})
    }
}

fn patch(path: &str, content: &str) -> String {
    let lines: String = content.lines().map(|line| format!("+{line}\n")).collect();
    format!("*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n")
}
