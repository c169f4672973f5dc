//! The first MCP server that the client names.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

pub struct Server {
    process: Child,
    output: BufReader<ChildStdout>,
    calls: u64,
}

impl Server {
    pub fn start(named: &Value) -> Option<Server> {
        let mut command = Command::new(named["command"].as_str()?);
        command.args(named["args"].as_array()?.iter().filter_map(Value::as_str));
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(process.stdout.take().unwrap());
        let mut server = Server { process, output, calls: 0 };
        let client = json!({"name": "scripted-agent", "version": "1"});
        server.call(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}),
        );
        server.send(json!({"method": "notifications/initialized"}));
        Some(server)
    }

    /// What a model would get. A picture is its type and the start of its data.
    pub fn tool(&mut self, name: &str, arguments: Value) -> String {
        let result = self.call("tools/call", json!({"name": name, "arguments": arguments}));
        let part = |part: &Value| match part["text"].as_str() {
            Some(text) => format!("{text}\n"),
            None => format!(
                "{} {:.4}\n",
                part["mimeType"].as_str().unwrap(),
                part["data"].as_str().unwrap()
            ),
        };
        let parts = result["content"].as_array().unwrap().iter().map(part);
        (result["isError"] == true).then(|| "error: ".to_owned()).into_iter().chain(parts).collect()
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        self.send(json!({"id": self.calls, "method": method, "params": params}));
        let line = (&mut self.output).lines().next().expect("the MCP server ended").unwrap();
        serde_json::from_str::<Value>(&line).unwrap()["result"].take()
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        writeln!(self.process.stdin.as_ref().unwrap(), "{message}").unwrap();
    }
}
