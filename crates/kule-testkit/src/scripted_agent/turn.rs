//! Plays one prompt's script.

use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::mcp::Server;
use super::{Act, SESSION, answer, crash, fail, receive, send, sleep_forever, write};

pub struct Turn<'a> {
    /// The id of the prompt's request, until it is answered.
    open: Option<Value>,
    cwd: &'a Path,
    cancelled: bool,
    prompt: &'a Value,
    server: Option<&'a mut Server>,
}

impl Turn<'_> {
    pub fn play(id: Value, cwd: &Path, prompt: &Value, server: Option<&mut Server>) {
        let blocks = prompt.as_array().expect("a prompt is a list of blocks");
        let acts = blocks.iter().rev().find_map(|block| Act::parse(block["text"].as_str()?));
        let Some(acts) = acts else { return fail(&id, -32602, "The prompt holds no script") };
        let mut turn = Turn { open: Some(id), cwd, cancelled: false, prompt, server };
        for (serial, act) in acts.into_iter().enumerate() {
            turn.act(serial, act);
            if turn.cancelled {
                return turn.stop("cancelled");
            }
        }
        turn.stop("end_turn");
    }

    fn act(&mut self, serial: usize, act: Act) {
        match act {
            Act::Say(text) => say(&text),
            Act::Think(text) => chunk("agent_thought_chunk", &text),
            Act::Run(command) => drop(self.run(serial, &command)),
            Act::Show(command) => say(&self.run(serial, &command)),
            Act::Ask(title) => self.ask(serial, &title),
            Act::Tool(name, arguments) => {
                say(&self.server.as_mut().expect("no MCP server was named").tool(&name, arguments))
            }
            Act::Echo => say(&format!("{}\n", self.prompt)),
            Act::Update(content) => update(content),
            Act::Flood(chunks) => (0..chunks).for_each(|number| say(&format!("{number}\n"))),
            Act::Raw(line) => write(format!("{line}\n").as_bytes()),
            Act::FloodStderr(bytes) => io::stderr().write_all(&vec![b'.'; bytes]).unwrap(),
            Act::EndlessLine => loop {
                write(&[b'x'; 1 << 16]);
            },
            Act::Hang => {
                while !self.cancelled {
                    self.receive();
                }
            }
            Act::IgnoreCancel => sleep_forever(),
            Act::Crash(last_words) => crash(&last_words),
            Act::Fail(message) => {
                fail(&self.open.take().expect("the turn has already ended"), -32603, &message);
            }
            Act::Stop(reason) => self.stop(&reason),
        }
    }

    /// Gives the command's stdout. Its stderr is the agent's.
    fn run(&self, serial: usize, command: &str) -> String {
        let id = format!("call-{serial}");
        update(json!({
            "sessionUpdate": "tool_call", "toolCallId": id,
            "title": command, "kind": "execute", "status": "in_progress",
        }));
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", command]).current_dir(self.cwd).stderr(Stdio::inherit());
        let output = shell.output().unwrap();
        let status = if output.status.success() { "completed" } else { "failed" };
        update(json!({"sessionUpdate": "tool_call_update", "toolCallId": id, "status": status}));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    fn ask(&mut self, serial: usize, title: &str) {
        let params = json!({
            "sessionId": SESSION,
            "toolCall": {"toolCallId": format!("call-{serial}"), "title": title},
            "options": [
                {"optionId": "yes", "name": "Allow", "kind": "allow_once"},
                {"optionId": "no", "name": "Reject", "kind": "reject_once"},
            ],
        });
        send(json!({"id": serial, "method": "session/request_permission", "params": params}));
        let reply = loop {
            let message = self.receive();
            if message["id"] == serial && message["method"].is_null() {
                break message;
            }
        };
        let outcome = &reply["result"]["outcome"];
        let chosen = outcome["optionId"].as_str().or(outcome["outcome"].as_str());
        say(&format!("permission: {}", chosen.unwrap_or("error")));
    }

    fn receive(&mut self) -> Value {
        let message = receive();
        self.cancelled |= message["method"] == "session/cancel";
        message
    }

    fn stop(&mut self, reason: &str) {
        if let Some(id) = self.open.take() {
            answer(&id, json!({"stopReason": reason}));
        }
    }
}

fn say(text: &str) {
    chunk("agent_message_chunk", text);
}

fn chunk(kind: &str, text: &str) {
    update(json!({"sessionUpdate": kind, "content": {"type": "text", "text": text}}));
}

fn update(update: Value) {
    send(json!({"method": "session/update", "params": {"sessionId": SESSION, "update": update}}));
}
