//! The other side of ACP: Kule as the agent of an editor.

use std::collections::HashMap;
use std::io::{self, BufRead, Write};
use std::path::PathBuf;
use std::sync::Mutex;

use serde_json::{Value, json};

use super::markdown::{self, Stream};
use super::offer::{THOUGHT_LEVEL, items, text};
use super::pipes::{Event, read_line};
use super::{PROTOCOL_VERSION, Part, Preference};
use crate::{AgentError, Permission, Setting, StopReason, ToolStatus, Update};

/// Kule calls none of the editor's file or terminal methods, so no agent reaches them through it.
/// All text that goes out is made safe to render.
pub struct Editor {
    output: Mutex<Box<dyn Write + Send>>,
    /// What each session's agent is saying, and as which kind of chunk.
    streams: Mutex<HashMap<String, (&'static str, Stream)>>,
}

/// A request of the editor's that awaits its answer.
#[derive(Debug)]
pub struct Asked(Value);

#[derive(Debug)]
pub enum FromEditor {
    /// With `session`, an earlier one, to be replayed before the answer.
    Open {
        asked: Asked,
        cwd: PathBuf,
        session: Option<String>,
    },
    List {
        asked: Asked,
        cwd: Option<PathBuf>,
    },
    Prompt {
        asked: Asked,
        session: String,
        parts: Vec<Part>,
    },
    Choose {
        asked: Asked,
        session: String,
        preference: Preference,
    },
    Cancel {
        session: String,
    },
    Close {
        asked: Asked,
        session: String,
    },
    /// To [`Editor::ask`].
    Answer {
        number: u64,
        option: Option<String>,
    },
}

pub struct ListedSession {
    pub id: String,
    pub cwd: String,
    pub title: String,
    /// As RFC 3339 has it.
    pub updated: String,
}

/// What a tool call did to one file.
pub struct FileDiff {
    pub path: String,
    pub before: Option<String>,
    pub after: String,
}

impl Editor {
    pub fn new(output: impl Write + Send + 'static) -> Self {
        Self { output: Mutex::new(Box::new(output)), streams: Mutex::default() }
    }

    /// The next message that takes more than the protocol to answer. `None` once the editor has left.
    pub fn receive(&self, input: &mut impl BufRead) -> Result<Option<FromEditor>, AgentError> {
        loop {
            let line = match read_line(input) {
                Event::Line(line) if line.trim().is_empty() => continue,
                Event::Line(line) => line,
                Event::End(end) => return end.into_result().map(|()| None),
                Event::Nudge => continue,
            };
            match serde_json::from_str::<Value>(&line) {
                Ok(message) if message.is_object() => {
                    if let Some(received) = self.read(&message) {
                        return Ok(Some(received));
                    }
                }
                _ => self.error(Asked(Value::Null), -32700, "This is not a JSON-RPC message"),
            }
        }
    }

    fn read(&self, message: &Value) -> Option<FromEditor> {
        let (asked, params) = (Asked(message["id"].clone()), &message["params"]);
        let (session, cwd) =
            (text(&params["sessionId"]), params["cwd"].as_str().map(PathBuf::from));
        let Some(method) = message["method"].as_str() else {
            let outcome = &message["result"]["outcome"];
            let option = outcome["optionId"].as_str().filter(|_| outcome["outcome"] == "selected");
            return Some(FromEditor::Answer {
                number: asked.0.as_u64()?,
                option: option.map(Into::into),
            });
        };
        let preference =
            |setting: String, key: &str| Preference { setting, value: text(&params[key]) };
        Some(match method {
            "session/cancel" => FromEditor::Cancel { session },
            _ if asked.0.is_null() => return None,
            "session/new" | "session/load" => {
                let session = (method == "session/load").then_some(session);
                FromEditor::Open { asked, cwd: cwd.unwrap_or_default(), session }
            }
            "session/list" => FromEditor::List { asked, cwd },
            "session/close" => FromEditor::Close { asked, session },
            "session/prompt" => {
                let parts = items(&params["prompt"]).iter().filter_map(Part::of).collect();
                FromEditor::Prompt { asked, session, parts }
            }
            "session/set_mode" => FromEditor::Choose {
                asked,
                session,
                preference: preference("mode".into(), "modeId"),
            },
            "session/set_config_option" => {
                let preference = preference(text(&params["configId"]), "value");
                FromEditor::Choose { asked, session, preference }
            }
            "initialize" => {
                self.answer(asked, greeting());
                return None;
            }
            _ => {
                self.error(asked, -32601, "Method not found");
                return None;
            }
        })
    }

    /// Answers [`FromEditor::Open`] and [`FromEditor::Choose`].
    pub fn offer(&self, asked: Asked, session: &str, settings: &[Setting]) {
        let mut answer = json!({"sessionId": session, "configOptions": config_options(settings)});
        if let Some(mode) = settings.iter().find(|setting| setting.kind == "mode") {
            answer["modes"] =
                json!({"currentModeId": mode.current, "availableModes": mode.options});
        }
        self.answer(asked, answer);
    }

    pub fn list(&self, asked: Asked, sessions: impl IntoIterator<Item = ListedSession>) {
        let entry = |ListedSession { id, cwd, title, updated }| json!({"sessionId": id, "cwd": cwd, "title": title, "updatedAt": updated});
        self.answer(asked, json!({"sessions": sessions.into_iter().map(entry).collect::<Value>()}));
    }

    pub fn closed(&self, asked: Asked) {
        self.answer(asked, json!({}));
    }

    pub fn end_turn(&self, asked: Asked, reason: &StopReason) {
        let known = if let StopReason::Other(_) = reason { &StopReason::EndTurn } else { reason };
        self.answer(asked, json!({"stopReason": known}));
    }

    pub fn refuse(&self, asked: Asked, message: &str) {
        self.error(asked, -32603, message);
    }

    /// Replays what the user said.
    pub fn quote(&self, session: &str, text: &str) {
        self.end_text(session);
        self.notify(session, chunk("user_message_chunk", text));
    }

    /// A paragraph of Kule's own, in Markdown.
    pub fn say(&self, session: &str, text: &str) {
        self.end_text(session);
        self.notify(session, chunk(SAID, &format!("\n\n{}\n\n", markdown::whole(text))));
    }

    /// Kule's own output, in which nothing is markup.
    pub fn show_block(&self, session: &str, language: &str, text: &str) {
        self.end_text(session);
        self.notify(session, chunk(SAID, &markdown::block(language, text)));
    }

    /// Sends what was held back of the agent's text, such as a code block that it never closed.
    pub fn end_text(&self, session: &str) {
        self.stream(session, "", "");
    }

    /// Another kind of chunk ends the text before it.
    fn stream(&self, session: &str, kind: &'static str, piece: &str) {
        let Ok(mut streams) = self.streams.lock() else { return };
        let (last, stream) = streams.entry(session.into()).or_default();
        let ended = (*last != kind).then(|| (std::mem::replace(last, kind), stream.end()));
        for (kind, text) in ended.into_iter().chain([(kind, stream.push(piece))]) {
            if !text.is_empty() {
                self.notify(session, chunk(kind, &text));
            }
        }
    }

    pub fn update(&self, session: &str, update: &Update) {
        if let Update::ToolCall { .. } = update {
            self.end_text(session);
        }
        self.notify(session, match update {
            Update::Text { text } => return self.stream(session, SAID, text),
            Update::Thought { text } => return self.stream(session, "agent_thought_chunk", text),
            Update::ToolCall { id, title, kind, status, detail } => json!({
                "sessionUpdate": "tool_call", "toolCallId": id, "title": title,
                "kind": if KINDS.contains(&&**kind) { kind } else { "other" },
                "status": known(*status), "content": content(detail).unwrap_or_default(),
            }),
            Update::ToolUpdate { id, title, status, detail } => json!({
                "sessionUpdate": "tool_call_update", "toolCallId": id, "title": title,
                "status": status.map(known), "content": content(detail),
            }),
            Update::Plan { entries } => {
                let entries = entries.iter().map(|entry| {
                    let status = Some(known(entry.status)).filter(|status| *status != ToolStatus::Failed);
                    json!({"content": markdown::whole(&entry.text), "priority": "medium", "status": status.unwrap_or_default()})
                });
                json!({"sessionUpdate": "plan", "entries": entries.collect::<Value>()})
            }
            Update::Usage { used, size, cost } => {
                json!({"sessionUpdate": "usage_update", "used": used, "size": size, "cost": cost})
            }
            Update::Settings { settings } => {
                json!({"sessionUpdate": "config_option_update", "configOptions": config_options(settings)})
            }
            Update::Commands { commands } => {
                json!({"sessionUpdate": "available_commands_update", "availableCommands": commands})
            }
            // What Kule cannot read could make an editor run or open something.
            Update::Other { .. }
            | Update::PermissionAsked(_)
            | Update::PermissionAnswered { .. }
            | Update::PermissionCancelled(_) => return,
        });
    }

    /// Shows what a tool call really changed.
    pub fn show_diffs(&self, session: &str, call: &str, diffs: Vec<FileDiff>) {
        let diff = |FileDiff { path, before, after }| json!({"type": "diff", "path": path, "oldText": before, "newText": after});
        let content: Value = diffs.into_iter().map(diff).collect();
        self.notify(
            session,
            json!({"sessionUpdate": "tool_call_update", "toolCallId": call, "content": content}),
        );
    }

    /// The answer comes as [`FromEditor::Answer`], with this `number`.
    pub fn ask(&self, session: &str, number: u64, permission: &Permission) {
        self.end_text(session);
        let Permission { id, title, detail, options, .. } = permission;
        let options = options
            .iter()
            .map(|option| json!({"optionId": option.id, "name": option.name, "kind": option.kind}));
        let call = json!({"toolCallId": id, "title": title, "content": content(detail)});
        let params =
            json!({"sessionId": session, "toolCall": call, "options": options.collect::<Value>()});
        self.send(json!({"id": number, "method": "session/request_permission", "params": params}));
    }

    /// Takes back a question that no longer stands.
    pub fn withdraw(&self, number: u64) {
        self.send(json!({"method": "$/cancel_request", "params": {"requestId": number}}));
    }

    fn notify(&self, session: &str, update: Value) {
        self.send(
            json!({"method": "session/update", "params": {"sessionId": session, "update": update}}),
        );
    }

    fn answer(&self, Asked(id): Asked, result: Value) {
        self.send(json!({"id": id, "result": result}));
    }

    fn error(&self, Asked(id): Asked, code: i64, message: &str) {
        self.send(json!({"id": id, "error": {"code": code, "message": message}}));
    }

    /// Waits for a slow editor. One that has left is noticed on its input.
    fn send(&self, mut message: Value) {
        defuse("", &mut message);
        message["jsonrpc"] = "2.0".into();
        let line = format!("{message}\n");
        if let Ok(mut output) = self.output.lock() {
            let _: io::Result<()> = output.write_all(line.as_bytes()).and_then(|()| output.flush());
        }
    }
}

const SAID: &str = "agent_message_chunk";
const KINDS: [&str; 9] =
    ["read", "edit", "delete", "move", "search", "execute", "think", "fetch", "switch_mode"];

/// Makes a label of each string, so that a field which is added later is safe too.
fn defuse(key: &str, value: &mut Value) {
    match (key, value) {
        // An editor sends these back.
        ("id" | "sessionId" | "optionId" | "value" | "currentValue" | "currentModeId" | "cwd", _)
        // Markdown is safe already, and a file's text is not rendered.
        | ("text" | "content" | "oldText" | "newText", Value::String(_)) => {}
        (_, Value::String(text)) => *text = markdown::label(text),
        (_, Value::Array(items)) => items.iter_mut().for_each(|item| defuse(key, item)),
        (_, Value::Object(fields)) => fields.iter_mut().for_each(|(key, field)| defuse(key, field)),
        _ => {}
    }
}

fn greeting() -> Value {
    json!({
        "protocolVersion": PROTOCOL_VERSION,
        "agentInfo": {"name": "kule", "title": "Kule", "version": env!("CARGO_PKG_VERSION")},
        "agentCapabilities": {
            "loadSession": true,
            "promptCapabilities": {"image": true},
            "sessionCapabilities": {"list": {}, "close": {}},
        },
        "authMethods": [],
    })
}

fn chunk(kind: &str, text: &str) -> Value {
    json!({"sessionUpdate": kind, "content": {"type": "text", "text": text}})
}

fn content(detail: &Option<String>) -> Option<Vec<Value>> {
    let text = markdown::whole(detail.as_ref()?);
    Some(vec![json!({"type": "content", "content": {"type": "text", "text": text}})])
}

fn known(status: ToolStatus) -> ToolStatus {
    if status == ToolStatus::Unknown { ToolStatus::InProgress } else { status }
}

fn config_options(settings: &[Setting]) -> Value {
    let option = |Setting { id, name, kind, current, options }: &Setting| {
        let options = options.iter().map(|option| json!({"value": option.id, "name": option.name}));
        let category = Some(kind.replace("effort", THOUGHT_LEVEL)).filter(|kind| !kind.is_empty());
        json!({
            "id": id, "name": name, "category": category, "type": "select",
            "currentValue": current, "options": options.collect::<Value>(),
        })
    };
    settings.iter().map(option).collect()
}
