//! OpenAI chat completions, with the tools of Qwen Code.

use serde_json::{Value, json};

use super::{Entry, Model, Reply, frame, items, text_of};
use crate::Response;

pub fn respond(model: &Model, request: &Value) -> Response {
    let history = items(&request["messages"]);
    let reply = model.reply(&request["tools"], history.iter().map(entry));
    let message = message(&reply, history.len());
    let finish = if reply.call.is_some() { "tool_calls" } else { "stop" };
    let wrap = |object: &str, choice: Value| {
        json!({
            "id": format!("chatcmpl-{}", history.len()),
            "object": object,
            "created": 0,
            "model": request["model"],
            "choices": [choice],
            "usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110},
        })
    };
    if request["stream"] != true {
        let choice = json!({"index": 0, "message": message, "finish_reason": finish});
        return Response::json(200, &wrap("chat.completion", choice));
    }
    let chunk = |choice| frame(&wrap("chat.completion.chunk", choice));
    let frames = [
        chunk(json!({"index": 0, "delta": message, "finish_reason": null})),
        chunk(json!({"index": 0, "delta": {}, "finish_reason": finish})),
        "data: [DONE]\n\n".into(),
    ];
    reply.stream(&frames, 2)
}

fn entry(message: &Value) -> Entry {
    match message["role"].as_str() {
        Some("assistant") => Entry::Model,
        Some("user") => Entry::User(text_of(&message["content"])),
        _ => Entry::Other,
    }
}

fn message(reply: &Reply, serial: usize) -> Value {
    let mut message = json!({"role": "assistant", "content": reply.text});
    if let Some(call) = &reply.call {
        let (name, input) = call.named("write_file", "run_shell_command");
        message["tool_calls"] = json!([{
            "index": 0,
            "id": format!("call_{serial}"),
            "type": "function",
            "function": {"name": name, "arguments": input.to_string()},
        }]);
    }
    message
}
