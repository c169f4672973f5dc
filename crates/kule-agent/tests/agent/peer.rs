//! The agent's end of the pipes, played by a thread.

use std::io::{BufRead, BufReader, PipeReader, PipeWriter, Write, pipe};
use std::thread;
use std::time::Duration;

use kule_agent::{AgentError, Client, Remote, Session, StopReason, Timeouts, Update};
use serde_json::{Value, json};

const NEVER: Duration = Duration::from_secs(3600);
pub const SOON: Duration = Duration::from_millis(20);
/// So that no test passes by a timeout that it did not ask for.
pub const PATIENT: Timeouts = Timeouts { start: NEVER, cancel: NEVER, close: NEVER };

pub struct Peer {
    input: BufReader<PipeReader>,
    pub output: PipeWriter,
    pub remote: Remote,
}

/// Runs both sides, and fails if either does. The agent's pipes close when it returns, unless
/// it returns its `Peer`: then they stay open and unread until the client is done.
pub fn talk<T, Kept: Send>(
    timeouts: Timeouts,
    agent: impl FnOnce(Peer) -> Kept + Send,
    user: impl FnOnce(Client) -> T,
) -> T {
    let ((from_agent, output), (input, to_agent)) = (pipe().unwrap(), pipe().unwrap());
    let client = Client::new(from_agent, to_agent).with_timeouts(timeouts);
    let peer = Peer { input: BufReader::new(input), output, remote: client.remote() };
    thread::scope(|scope| {
        let agent = scope.spawn(|| agent(peer));
        let outcome = user(client);
        agent.join().unwrap();
        outcome
    })
}

pub fn session() -> Session {
    Session { id: "s".into(), is_resumed: false }
}

/// Sends one prompt, and closes.
pub fn one_turn(mut client: Client) -> (Result<StopReason, AgentError>, Vec<Update>) {
    let mut updates = Vec::new();
    let stop = client.prompt(&session(), &["go".into()], &mut |update| updates.push(update));
    client.close(&mut |update| updates.push(update));
    (stop, updates)
}

pub fn text(text: &str) -> Update {
    Update::Text { text: text.into() }
}

pub fn chunk(text: &str) -> Value {
    json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}})
}

pub fn update_line(update: Value) -> String {
    let params = json!({"sessionId": "s", "update": update});
    json!({"jsonrpc": "2.0", "method": "session/update", "params": params}).to_string()
}

impl Peer {
    /// Null once the client has closed.
    pub fn receive(&mut self) -> Value {
        let line = (&mut self.input).lines().next();
        line.map_or(Value::Null, |line| serde_json::from_str(&line.unwrap()).unwrap())
    }

    pub fn expect(&mut self, method: &str) -> Value {
        let message = self.receive();
        assert_eq!(message["method"], method);
        message
    }

    pub fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.output.write_all(bytes.as_ref()).unwrap();
    }

    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        self.write(format!("{message}\n"));
    }

    pub fn update(&mut self, update: Value) {
        self.write(update_line(update) + "\n");
    }

    /// Answers the next request, which must be for `method`. Gives its parameters.
    pub fn answer(&mut self, method: &str, result: Value) -> Value {
        let request = self.expect(method);
        self.send(json!({"id": request["id"], "result": result}));
        request["params"].clone()
    }

    pub fn refuse(&mut self, method: &str, error: Value) {
        let request = self.expect(method);
        self.send(json!({"id": request["id"], "error": error}));
    }

    pub fn stop(&mut self, prompt: &Value, reason: &str) {
        self.send(json!({"id": prompt["id"], "result": {"stopReason": reason}}));
    }
}
