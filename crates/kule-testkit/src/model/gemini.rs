//! The Gemini API, with the tools of Gemini CLI.

use serde_json::{Value, json};

use super::{Entry, Model, Reply, frame, items, text_of};
use crate::Response;

pub fn stream(model: &Model, request: &Value) -> Response {
    let reply = reply(model, request);
    let mut chunk = answer(&reply);
    if reply.hangs {
        chunk["candidates"][0]["finishReason"] = Value::Null;
    }
    reply.stream(&[frame(&chunk)], 0)
}

pub fn respond(model: &Model, request: &Value) -> Response {
    Response::json(200, &answer(&reply(model, request)))
}

pub fn count_tokens() -> Response {
    Response::json(200, &json!({"totalTokens": 100}))
}

fn reply(model: &Model, request: &Value) -> Reply {
    if request["generationConfig"]["responseMimeType"] == "application/json" {
        // Gemini asks which model to route to, and who speaks next. It retries until it gets JSON.
        let verdict = json!({
            "complexity_reasoning": "Scripted.",
            "complexity_score": 1,
            "reasoning": "Scripted.",
            "model_choice": "flash",
            "next_speaker": "user",
        });
        return Reply::text(&verdict.to_string());
    }
    model.reply(&request["tools"], items(&request["contents"]).iter().map(entry))
}

fn entry(content: &Value) -> Entry {
    let is_result =
        items(&content["parts"]).iter().any(|part| part["functionResponse"].is_object());
    match content["role"].as_str() {
        Some("model") => Entry::Model,
        Some("user") if !is_result => Entry::User(text_of(&content["parts"])),
        _ => Entry::Other,
    }
}

fn answer(reply: &Reply) -> Value {
    let text = reply.text.iter().map(|text| json!({"text": text}));
    let call = reply.call.iter().map(|call| {
        let (name, input) = call.named("write_file", "run_shell_command");
        json!({"functionCall": {"name": name, "args": input}})
    });
    let content = json!({"role": "model", "parts": text.chain(call).collect::<Value>()});
    json!({
        "candidates": [{"index": 0, "content": content, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": 100,
            "candidatesTokenCount": 10,
            "totalTokenCount": 110,
        },
    })
}
