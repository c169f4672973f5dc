//! An ACP agent that does what its prompt says, for the cases that no real agent shows on demand.
//!
//! It shares no code with Kule's client, so the two cannot agree on a mistake by construction.

mod act;
mod mcp;
mod sign_in;
mod turn;

use std::io::{self, Write};
use std::path::PathBuf;
use std::{env, process, thread};

use serde_json::{Value, json};

pub use act::{Act, script};
use turn::Turn;

const SESSION: &str = "scripted-session";
const MODES: [&str; 2] = ["default", "bypassPermissions"];
const FLAGS: [&str; 6] =
    ["--no-mcp", "--banner", "--silent", "--crash", "--needs-sign-in", "--refuse-mode"];

/// The `scripted-agent` program. Its flags choose how start-up goes wrong:
/// `--no-mcp`, `--banner`, `--silent`, `--crash`, `--needs-sign-in` and `--refuse-mode`.
/// With `--login=FILE` it needs that file of its home, which it gets through a browser.
pub fn scripted_agent_main() {
    let flags: Vec<String> =
        env::args().filter(|arg| arg.starts_with("--") && !arg.contains('=')).collect();
    let login =
        env::args().find_map(|arg| Some(env::home_dir()?.join(arg.strip_prefix("--login=")?)));
    assert!(flags.iter().all(|flag| FLAGS.contains(&&**flag)), "the flags are {FLAGS:?}");
    let has = |flag: &str| flags.iter().any(|given| given == flag);
    if has("--banner") {
        print!("Welcome to the scripted agent!\r\n\r\n");
    }
    if has("--crash") {
        crash("scripted-agent: crashed at start-up");
    }
    if has("--silent") {
        eprintln!("scripted-agent: staying silent");
        sleep_forever();
    }

    let (mut cwd, mut server) = (PathBuf::new(), None);
    loop {
        let Value::Object(mut request) = receive() else { continue };
        let Some(id) = request.remove("id") else { continue };
        let params = request.remove("params").unwrap_or_default();
        match request.get("method").and_then(Value::as_str) {
            Some("initialize") => {
                let methods = Vec::from_iter(login.iter().map(|_| json!({"id": "oauth-personal"})));
                answer(
                    &id,
                    json!({"protocolVersion": 1, "agentCapabilities": {}, "authMethods": methods}),
                )
            }
            Some("authenticate") if let Some(login) = &login => {
                sign_in::through_browser(login);
                answer(&id, json!({}));
            }
            Some("session/new")
                if has("--needs-sign-in")
                    || login.as_ref().is_some_and(|login| !login.exists()) =>
            {
                eprintln!("scripted-agent: not signed in");
                fail(&id, -32000, "Authentication required");
            }
            Some("session/new") => {
                cwd = params["cwd"].as_str().expect("a session needs a cwd").into();
                if !has("--no-mcp") {
                    server = mcp::Server::start(&params["mcpServers"][0]);
                }
                let modes = MODES.map(|mode| json!({"id": mode, "name": mode}));
                let modes = json!({"currentModeId": MODES[0], "availableModes": modes});
                answer(&id, json!({"sessionId": SESSION, "modes": modes}));
            }
            Some("session/set_mode") => {
                if has("--refuse-mode") || !MODES.iter().any(|mode| params["modeId"] == *mode) {
                    fail(&id, -32602, "This mode is not available");
                } else {
                    answer(&id, json!({}));
                }
            }
            Some("session/prompt") => Turn::play(id, &cwd, &params["prompt"], server.as_mut()),
            Some(_) => fail(&id, -32601, "Method not found"),
            None => {}
        }
    }
}

/// The client's next message. Exits when there are no more.
fn receive() -> Value {
    let Some(line) = io::stdin().lines().next() else { process::exit(0) };
    serde_json::from_str(&line.unwrap()).expect("the client sent a line that is not JSON")
}

fn send(mut message: Value) {
    message["jsonrpc"] = json!("2.0");
    write(format!("{message}\n").as_bytes());
}

fn write(bytes: &[u8]) {
    if io::stdout().write_all(bytes).is_err() {
        crash("scripted-agent: the client stopped reading");
    }
}

fn answer(id: &Value, result: Value) {
    send(json!({"id": id, "result": result}));
}

fn fail(id: &Value, code: i64, message: &str) {
    send(json!({"id": id, "error": {"code": code, "message": message}}));
}

fn crash(last_words: &str) -> ! {
    eprintln!("{last_words}");
    process::exit(1)
}

fn sleep_forever() -> ! {
    loop {
        thread::park();
    }
}
