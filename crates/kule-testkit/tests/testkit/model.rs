use std::io::{Write, read_to_string};
use std::net::{Shutdown, TcpStream};
use std::path::Path;
use std::process::Command;

use kule_testkit::{Internet, Model, Reply};
use serde_json::{Value, json};

/// The whole response to a request for `path`, which has `headers` and `body`.
fn post(path: &str, headers: &str, body: &Value) -> String {
    let replies = vec![
        Reply::write(Path::new("/notes"), "one\ntwo\n").saying("First."),
        Reply::shell("make"),
        Reply::text("Done."),
    ];
    let internet = Internet::start().host("model.test", Model::new("go", replies));
    let body = body.to_string();
    let mut proxy = TcpStream::connect(internet.address()).unwrap();
    let head = format!("POST http://model.test{path} HTTP/1.1\r\n{headers}");
    write!(proxy, "{head}content-length: {}\r\n\r\n{body}", body.len()).unwrap();
    proxy.shutdown(Shutdown::Write).unwrap();
    read_to_string(proxy).unwrap()
}

/// Plays the script as an agent would, whose history `field` grows by `round` with each call.
#[track_caller]
fn check(path: &str, field: &str, prompt: Value, round: &[Value], [write, shell]: [&str; 2]) {
    let mut history = vec![prompt];
    let toolless = post(path, "", &json!({field: history}));
    assert!(toolless.contains("No reply is scripted"), "{toolless}");
    for expected in [write, shell, "Done.", "No reply is scripted"] {
        let response = post(path, "", &json!({"tools": [{}], field: history}));
        assert!(response.contains(expected), "no {expected} in {response}");
        history.extend_from_slice(round);
    }
}

fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

#[test]
fn speaks_anthropic_messages() {
    let result = json!({"role": "user", "content": [{"type": "tool_result"}, {"text": "go"}]});
    let round = [json!({"role": "assistant"}), result];
    check("/v1/messages?beta=true", "messages", user("please go"), &round, ["Write", "Bash"]);
}

#[test]
fn speaks_chat_completions() {
    let round = [json!({"role": "assistant"}), json!({"role": "tool", "content": "go"})];
    let calls = ["write_file", "run_shell_command"];
    check("/compatible-mode/v1/chat/completions", "messages", user("go"), &round, calls);
}

#[test]
fn speaks_responses() {
    let round = [
        json!({"role": "assistant"}),
        json!({"type": "custom_tool_call"}),
        json!({"type": "custom_tool_call_output", "output": "go"}),
    ];
    let calls = [r"Add File: /notes\\n+one\\n+two\\n*** End", "exec_command"];
    check("/v1/responses", "input", user("go"), &round, calls);
}

#[test]
fn speaks_gemini() {
    let prompt = json!({"role": "user", "parts": [{"text": "go"}]});
    let result = json!({"role": "user", "parts": [{"functionResponse": {}}, {"text": "go"}]});
    let round = [json!({"role": "model"}), result];
    let path = "/v1beta/models/any:streamGenerateContent?alt=sse";
    check(path, "contents", prompt, &round, ["write_file", "run_shell_command"]);
}

#[test]
fn another_prompt_starts_no_script() {
    let request = json!({"tools": [{}], "messages": [user("stay")]});
    assert!(post("/v1/messages", "", &request).contains("No reply is scripted"));
}

#[test]
fn refuses_websockets_and_unknown_paths() {
    let upgrade = post("/v1/responses", "upgrade: websocket\r\n", &Value::Null);
    assert!(upgrade.starts_with("HTTP/1.1 426"));
    assert!(post("/v1/models", "", &Value::Null).starts_with("HTTP/1.1 404"));
}

#[test]
fn the_program_exits_as_its_command_did() {
    let code = |args: &[&str]| {
        Command::new(env!("CARGO_BIN_EXE_scripted-model"))
            .args(args)
            .output()
            .unwrap()
            .status
            .code()
    };
    assert_eq!(code(&["/", "--", "sh", "-c", "exit 7"]), Some(7));
    assert_eq!(code(&["/", "--", "sh", "-c", "kill -INT $PPID; kill -INT $$"]), Some(130));
    assert_eq!(code(&["/", "true"]), Some(2));
}
