use std::io::{Write, read_to_string};
use std::net::{Shutdown, TcpStream};
use std::process::Command;

use kule_testkit::{Internet, Model, Reply};
use serde_json::{Value, json};

fn first_block(internet: &Internet, request: &Value) -> Value {
    let body = request.to_string();
    let mut proxy = TcpStream::connect(internet.address()).unwrap();
    let head =
        format!("POST http://model.test/v1/messages HTTP/1.1\r\ncontent-length: {}", body.len());
    write!(proxy, "{head}\r\n\r\n{body}").unwrap();
    proxy.shutdown(Shutdown::Write).unwrap();
    let response = read_to_string(proxy).unwrap();
    let message: Value = serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap();
    message["content"][0].clone()
}

#[test]
fn the_history_alone_chooses_the_reply() {
    let model = Model::anthropic("go", vec![Reply::tool("Bash", json!({})), Reply::text("Done.")]);
    let internet = Internet::start().host("model.test", model);
    let ask =
        |messages: Value| first_block(&internet, &json!({"tools": [{}], "messages": messages}));
    let prompt = json!({"role": "user", "content": "please go"});
    let result = json!({"role": "user", "content": [{"type": "tool_result"}, {"text": "go"}]});

    assert_eq!(first_block(&internet, &json!({"messages": [prompt]}))["type"], "text");
    assert_eq!(ask(json!([{"role": "user", "content": "stay"}]))["type"], "text");
    assert_eq!(ask(json!([prompt, {"role": "assistant"}, result]))["text"], "Done.");
    assert_eq!(ask(json!([prompt]))["name"], "Bash");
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
