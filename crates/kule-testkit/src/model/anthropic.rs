//! Anthropic Messages, with the tools of Claude Code.

use serde_json::{Value, json};

use super::{Entry, Model, Reply, frame, items, text_of};
use crate::Response;

pub fn respond(model: &Model, request: &Value) -> Response {
    let reply = model.reply(&request["tools"], items(&request["messages"]).iter().map(entry));
    let message = message(&reply, request);
    if request["stream"] != true {
        return Response::json(200, &message);
    }
    // The last three close the final block and the message.
    reply.stream(&Vec::from_iter(events(&message).iter().map(frame)), 3)
}

fn entry(message: &Value) -> Entry {
    let is_result = items(&message["content"]).iter().any(|block| block["type"] == "tool_result");
    match message["role"].as_str() {
        Some("assistant") => Entry::Model,
        Some("user") if !is_result => Entry::User(text_of(&message["content"])),
        _ => Entry::Other,
    }
}

fn message(reply: &Reply, request: &Value) -> Value {
    // Ids must differ within a conversation, which only grows.
    let serial = items(&request["messages"]).len();
    let text = reply.text.iter().map(|text| json!({"type": "text", "text": text}));
    let call = reply.call.iter().map(|call| {
        let (name, input) = call.named("Write", "Bash");
        json!({"type": "tool_use", "id": format!("toolu_{serial}"), "name": name, "input": input})
    });
    json!({
        "id": format!("msg_{serial}"),
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "content": text.chain(call).collect::<Value>(),
        "stop_reason": if reply.call.is_some() { "tool_use" } else { "end_turn" },
        "stop_sequence": null,
        "usage": {"input_tokens": 100, "output_tokens": 10},
    })
}

/// The server-sent events that add up to `message`.
fn events(message: &Value) -> Vec<Value> {
    let mut start = message.clone();
    (start["content"], start["stop_reason"]) = (json!([]), Value::Null);
    let mut events = vec![json!({"type": "message_start", "message": start})];
    for (index, block) in items(&message["content"]).iter().enumerate() {
        let mut empty = block.clone();
        let delta = if block["type"] == "text" {
            empty["text"] = json!("");
            json!({"type": "text_delta", "text": block["text"]})
        } else {
            empty["input"] = json!({});
            json!({"type": "input_json_delta", "partial_json": block["input"].to_string()})
        };
        events.extend([
            json!({"type": "content_block_start", "index": index, "content_block": empty}),
            json!({"type": "content_block_delta", "index": index, "delta": delta}),
            json!({"type": "content_block_stop", "index": index}),
        ]);
    }
    let delta = json!({"stop_reason": message["stop_reason"], "stop_sequence": null});
    events.push(json!({"type": "message_delta", "delta": delta, "usage": message["usage"]}));
    events.push(json!({"type": "message_stop"}));
    events
}
