//! A scripted model server that speaks Anthropic Messages.

use serde_json::{Value, json};

use crate::{Handler, Request, Response};

/// Keeps no state: a request's own history says how far its script has come. So retries,
/// background requests and agents that run side by side never use a script up.
#[derive(Clone, Debug)]
pub struct Model {
    scripts: Vec<(String, Vec<Reply>)>,
}

/// One message from the model.
#[derive(Clone, Debug, Default)]
pub struct Reply {
    text: Option<String>,
    tool: Option<(String, Value)>,
    hangs: bool,
}

impl Model {
    /// Plays `replies`, one for each request, once the user says something that holds `prompt`.
    pub fn anthropic(prompt: &str, replies: Vec<Reply>) -> Model {
        Model { scripts: Vec::new() }.and(prompt, replies)
    }

    /// Adds a script for another prompt.
    pub fn and(mut self, prompt: &str, replies: Vec<Reply>) -> Model {
        self.scripts.push((prompt.into(), replies));
        self
    }

    fn scripted_reply(&self, body: &Value) -> Option<&Reply> {
        // A request for a title quotes the prompt too, but offers no tools.
        body["tools"].get(0)?;
        let mut replies_since = 0;
        for message in body["messages"].as_array()?.iter().rev() {
            if message["role"] == "assistant" {
                replies_since += 1;
            } else if let Some(text) = users_text(message)
                && let Some((_, replies)) = self.scripts.iter().find(|(p, _)| text.contains(p))
            {
                return replies.get(replies_since);
            }
        }
        None
    }
}

impl Handler for Model {
    fn respond(&self, request: &Request) -> Response {
        if request.path.split('?').next() != Some("/v1/messages") {
            let error = json!({"type": "not_found_error", "message": "Not found"});
            return Response::json(404, &json!({"type": "error", "error": error}));
        }
        let body = request.json();
        let unscripted = Reply::text("No reply is scripted for this request.");
        let reply = self.scripted_reply(&body).unwrap_or(&unscripted);
        let message = reply.message(&body);
        if body["stream"] != true {
            return Response::json(200, &message);
        }
        let events = events(&message);
        // The last three close the final block and the message.
        let sent = &events[..events.len() - if reply.hangs { 3 } else { 0 }];
        let frame = |event: &Value| {
            format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap())
        };
        let response = Response::ok(sent.iter().map(frame).collect::<String>())
            .header("content-type", "text/event-stream");
        if reply.hangs { response.then_hang() } else { response }
    }
}

impl Reply {
    /// Ends the turn with this text.
    pub fn text(text: &str) -> Reply {
        Reply::default().saying(text)
    }

    /// Calls one of the agent's tools.
    pub fn tool(name: &str, input: Value) -> Reply {
        Reply { tool: Some((name.into(), input)), ..Reply::default() }
    }

    /// Streams this text, then hangs until the client goes away.
    pub fn hang(text: &str) -> Reply {
        Reply { hangs: true, ..Reply::text(text) }
    }

    /// Says this before the tool call.
    pub fn saying(self, text: &str) -> Reply {
        Reply { text: Some(text.into()), ..self }
    }

    fn message(&self, request: &Value) -> Value {
        // Ids must differ within a conversation, which only grows.
        let serial = request["messages"].as_array().map_or(0, Vec::len);
        let text = self.text.iter().map(|text| json!({"type": "text", "text": text}));
        let tool = self.tool.iter().map(|(name, input)| {
            json!({"type": "tool_use", "id": format!("toolu_{serial}"), "name": name, "input": input})
        });
        json!({
            "id": format!("msg_{serial}"),
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": text.chain(tool).collect::<Value>(),
            "stop_reason": if self.tool.is_some() { "tool_use" } else { "end_turn" },
            "stop_sequence": null,
            "usage": {"input_tokens": 100, "output_tokens": 10},
        })
    }
}

/// What the user typed, unless this message is a tool's result, which may quote a prompt.
fn users_text(message: &Value) -> Option<String> {
    match &message["content"] {
        _ if message["role"] != "user" => None,
        Value::Array(blocks) if blocks.iter().any(|block| block["type"] == "tool_result") => None,
        Value::Array(blocks) => Some(blocks.iter().filter_map(|b| b["text"].as_str()).collect()),
        text => text.as_str().map(String::from),
    }
}

/// The server-sent events that add up to `message`.
fn events(message: &Value) -> Vec<Value> {
    let mut start = message.clone();
    (start["content"], start["stop_reason"]) = (json!([]), Value::Null);
    let mut events = vec![json!({"type": "message_start", "message": start})];
    for (index, block) in message["content"].as_array().unwrap().iter().enumerate() {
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
