//! A scripted model server. A request's path says which vendor's API it speaks.

mod anthropic;
mod chat_completions;
mod gemini;
mod responses;

use std::path::Path;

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
    call: Option<Call>,
    hangs: bool,
}

#[derive(Clone, Debug)]
enum Call {
    Tool { name: String, input: Value },
    Write { path: String, content: String },
    Shell { command: String },
}

/// An entry of a request's history, in any API.
#[derive(PartialEq)]
enum Entry {
    User(String),
    Model,
    /// Instructions and the results of tools, which may quote a prompt.
    Other,
}

impl Model {
    /// Plays `replies`, one for each request, once the user says something that holds `prompt`.
    pub fn new(prompt: &str, replies: Vec<Reply>) -> Model {
        Model { scripts: Vec::new() }.and(prompt, replies)
    }

    /// Adds a script for another prompt.
    pub fn and(mut self, prompt: &str, replies: Vec<Reply>) -> Model {
        self.scripts.push((prompt.into(), replies));
        self
    }

    fn reply(&self, tools: &Value, history: impl Iterator<Item = Entry>) -> Reply {
        // A request for a title quotes the prompt too, but offers no tools.
        let scripted = tools.get(0).and_then(|_| self.scripted_reply(history.collect()));
        scripted.cloned().unwrap_or_else(|| Reply::text("No reply is scripted for this request."))
    }

    fn scripted_reply(&self, mut history: Vec<Entry>) -> Option<&Reply> {
        // Some APIs list a reply's text and its call apart.
        history.dedup();
        let mut replies_since = 0;
        for entry in history.iter().rev() {
            if *entry == Entry::Model {
                replies_since += 1;
            } else if let Entry::User(text) = entry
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
        let body = request.json();
        match request.path.split('?').next().unwrap_or_default() {
            // Codex then falls back to server-sent events.
            _ if request.header("upgrade").is_some() => Response::new(426, ""),
            "/v1/messages" => anthropic::respond(self, &body),
            // On its first run in a terminal, Claude Code quits unless these answer.
            "/api/hello" | "/v1/oauth/hello" => Response::json(200, &json!({})),
            path if path.ends_with("/responses") => responses::respond(self, &body),
            path if path.ends_with("/chat/completions") => chat_completions::respond(self, &body),
            path if path.ends_with(":streamGenerateContent") => gemini::stream(self, &body),
            path if path.ends_with(":generateContent") => gemini::respond(self, &body),
            path if path.ends_with(":countTokens") => gemini::count_tokens(),
            _ => {
                let error = json!({"type": "not_found_error", "message": "Not found"});
                Response::json(404, &json!({"type": "error", "error": error}))
            }
        }
    }
}

impl Reply {
    /// Ends the turn with this text.
    pub fn text(text: &str) -> Reply {
        Reply::default().saying(text)
    }

    /// Writes a file with the agent's own tool for that. `path` is absolute.
    ///
    /// Codex writes whole lines, so it adds a missing final newline.
    pub fn write(path: &Path, content: &str) -> Reply {
        Reply::calling(Call::Write { path: path.display().to_string(), content: content.into() })
    }

    /// Runs a command with the agent's own tool for that.
    pub fn shell(command: &str) -> Reply {
        Reply::calling(Call::Shell { command: command.into() })
    }

    /// Calls one of the agent's tools. For Codex's `exec`, `input` is a string of JavaScript.
    pub fn tool(name: &str, input: Value) -> Reply {
        Reply::calling(Call::Tool { name: name.into(), input })
    }

    /// Streams this text, then hangs until the client goes away.
    pub fn hang(text: &str) -> Reply {
        Reply { hangs: true, ..Reply::text(text) }
    }

    /// Says this before the tool call.
    pub fn saying(self, text: &str) -> Reply {
        Reply { text: Some(text.into()), ..self }
    }

    fn calling(call: Call) -> Reply {
        Reply { call: Some(call), ..Reply::default() }
    }

    /// Sends `frames` as server-sent events, less the last `closing` ones if this reply hangs.
    fn stream(&self, frames: &[String], closing: usize) -> Response {
        let sent = &frames[..frames.len() - if self.hangs { closing } else { 0 }];
        let response = Response::ok(sent.concat()).header("content-type", "text/event-stream");
        if self.hangs { response.then_hang() } else { response }
    }
}

impl Call {
    /// The tool's name and input. Claude Code, Gemini and Qwen differ only in the names.
    fn named<'a>(&'a self, write: &'a str, shell: &'a str) -> (&'a str, Value) {
        match self {
            Call::Tool { name, input } => (name, input.clone()),
            Call::Write { path, content } => {
                (write, json!({"file_path": path, "content": content}))
            }
            Call::Shell { command } => (shell, json!({"command": command})),
        }
    }
}

fn frame(event: &Value) -> String {
    let name = event["type"].as_str().map(|name| format!("event: {name}\n"));
    format!("{}data: {event}\n\n", name.unwrap_or_default())
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The text of a message's content, which is a string or a list of parts.
fn text_of(content: &Value) -> String {
    let parts = items(content).iter().filter_map(|part| part["text"].as_str());
    content.as_str().into_iter().chain(parts).collect()
}
