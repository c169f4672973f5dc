use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use kule_agent::{AgentError, Client, Opening, Profile, Session, Timeouts};
use serde_json::json;

use crate::peer::{PATIENT, Peer, SOON, session, talk};

fn open(mut client: Client) -> Result<Session, AgentError> {
    open_in(Path::new("/project"), &mut client)
}

fn open_in(cwd: &Path, client: &mut Client) -> Result<Session, AgentError> {
    let profile = &Profile { mode: Some("free".into()), ..Profile::default() };
    client.open(
        Opening { cwd, profile, method: None, servers: &[], resume: None, preferences: &[] },
        &mut |_| {},
    )
}

fn greet(agent: &mut Peer) {
    let hello = agent.answer("initialize", json!({"protocolVersion": 1}));
    assert_eq!(hello["clientCapabilities"], json!({}), "neither fs nor terminal is offered");
}

#[track_caller]
fn check(agent: impl FnOnce(&mut Peer) + Send, expected: &str) {
    let error = talk(PATIENT, |mut peer| agent(&mut peer), open).unwrap_err();
    assert!(error.to_string().starts_with(expected), "{error}");
}

#[test]
fn opens_a_session_in_the_folder_and_mode() {
    let agent = |mut agent: Peer| {
        agent.write("Welcome!\r\n\r\n{\"level\":\"warn\",\"error\":\"a log line\"}\n\x1b[0m");
        greet(&mut agent);
        let new = agent.answer("session/new", json!({"sessionId": "s", "modes": null}));
        assert_eq!(new, json!({"cwd": "/project", "mcpServers": []}));
        let mode = agent.answer("session/set_mode", json!(null));
        assert_eq!(mode, json!({"sessionId": "s", "modeId": "free"}));
    };
    assert_eq!(talk(PATIENT, agent, open).unwrap(), session());
}

#[test]
fn each_failure_has_its_own_error() {
    check(|_| {}, "the agent exited");
    check(
        |agent| drop(agent.answer("initialize", json!({"protocolVersion": 9}))),
        "the agent speaks ACP version 9",
    );
    check(
        |agent| drop(agent.answer("initialize", json!({}))),
        "the agent's answer to `initialize` is not valid ACP",
    );
    check(
        |agent| {
            agent.send(json!({"id": null, "error": {"code": -32700, "message": "Parse error"}}))
        },
        "the agent reported an error: Parse error",
    );
    let internal = json!({"code": -32603, "message": "Internal", "data": {"details": "no disk"}});
    check(
        |agent| agent.refuse("initialize", internal),
        "the agent reported an error: Internal: no disk",
    );
    check(
        |agent| {
            greet(agent);
            agent.refuse("session/new", json!({"code": -32000, "message": "Log in"}));
        },
        "the agent needs a sign-in: Log in",
    );
    check(
        |agent| {
            greet(agent);
            agent.answer("session/new", json!({"sessionId": "s"}));
            agent.refuse("session/set_mode", json!({"code": -32602, "message": "No"}));
        },
        "the agent refused the mode `free`: No",
    );
}

#[test]
fn an_agent_that_only_chatters_times_out() {
    let agent = |mut agent: Peer| {
        while std::io::Write::write_all(&mut agent.output, b"loading...\n").is_ok() {}
    };
    let outcome = talk(Timeouts { start: SOON, ..PATIENT }, agent, open);
    assert!(matches!(outcome, Err(AgentError::Silent { method: "initialize", .. })));
}

#[test]
fn a_cancel_ends_the_wait() {
    let agent = |mut agent: Peer| {
        agent.expect("initialize");
        agent.remote.cancel();
        agent
    };
    assert!(matches!(talk(PATIENT, agent, open), Err(AgentError::Cancelled)));
}

#[test]
fn a_folder_that_json_cannot_name_is_refused() {
    let folder = Path::new(OsStr::from_bytes(b"/caf\xe9"));
    let outcome = talk(PATIENT, |agent| agent, |mut client| open_in(folder, &mut client));
    assert!(matches!(outcome, Err(AgentError::PathNotUtf8 { .. })));
}
