use std::io::{self, Read, Write};
use std::sync::{Arc, Mutex};

use kule_agent::{AgentError, Client, MESSAGE_LIMIT, StopReason, Timeouts, Update};
use serde_json::{Value, json};

use crate::peer::{PATIENT, Peer, SOON, chunk, one_turn, session, talk, text, update_line};

/// The updates of a turn that ends normally after `during`.
fn updates_of(during: impl FnOnce(&mut Peer) + Send) -> Vec<Update> {
    let agent = |mut agent: Peer| {
        let prompt = agent.expect("session/prompt");
        during(&mut agent);
        agent.stop(&prompt, "end_turn");
    };
    let (stop, updates) = talk(PATIENT, agent, one_turn);
    assert_eq!(stop.unwrap(), StopReason::EndTurn);
    updates
}

/// Checks an ACP update against its stored form, which must also read back.
#[track_caller]
fn check(acp: Value, stored: Value) {
    let updates = updates_of(|agent| agent.update(acp));
    assert_eq!(json!(updates), json!([stored]));
    assert_eq!(serde_json::from_str::<Update>(&stored.to_string()).unwrap(), updates[0]);
}

#[test]
fn known_updates_survive_nulls_and_extra_fields() {
    check(chunk("hi"), json!({"type": "text", "text": "hi"}));
    check(
        json!({"sessionUpdate": "agent_thought_chunk", "content": {"text": "hm", "new": 1}}),
        json!({"type": "thought", "text": "hm"}),
    );
    check(
        json!({"sessionUpdate": "tool_call", "toolCallId": "1", "title": "ls", "kind": null}),
        json!({"type": "tool_call", "id": "1", "title": "ls", "kind": "other", "status": "pending"}),
    );
    check(
        json!({"sessionUpdate": "tool_call_update", "toolCallId": "1", "title": null, "status": "odd"}),
        json!({"type": "tool_update", "id": "1", "title": null, "status": "unknown"}),
    );
    check(
        json!({"sessionUpdate": "plan", "entries": [{"content": "a", "status": "in_progress"}]}),
        json!({"type": "plan", "entries": [{"text": "a", "status": "in_progress"}]}),
    );
    let cost = json!({"amount": 0.5, "currency": "USD"});
    check(
        json!({"sessionUpdate": "usage_update", "used": 1, "size": 9, "cost": cost, "_meta": null}),
        json!({"type": "usage", "used": 1, "size": 9, "cost": cost}),
    );
}

#[test]
fn other_updates_are_kept_raw() {
    let image = json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "image"}});
    for raw in [json!({"sessionUpdate": "novelty", "n": [1]}), image, json!(null)] {
        check(raw.clone(), json!({"type": "other", "raw": raw}));
    }
    let large = json!({"sessionUpdate": "novelty", "n": "x".repeat(2 << 20)});
    check(large.clone(), json!({"type": "other", "raw": large.to_string()}));
}

#[test]
fn noise_crlf_and_a_10_mb_message_do_not_end_the_turn() {
    let large = "x".repeat(10_000_000);
    let updates = updates_of(|agent| {
        agent.write(b"\xff\xfe not text\n\n[1]\nnull\n{\"jsonrpc\":\n");
        agent.send(json!({"id": 99, "result": {"stopReason": "refusal"}}));
        agent.send(json!({"method": "_vendor/news"}));
        agent.write(update_line(chunk("a")) + "\r\n");
        agent.update(chunk(&large));
    });
    assert!(updates == [text("a"), text(&large)]);
}

#[test]
fn a_line_may_be_as_long_as_the_limit() {
    let updates = updates_of(|agent| {
        agent.write(" ".repeat(MESSAGE_LIMIT - 1) + "{\r\n");
        agent.update(chunk("after"));
    });
    assert_eq!(updates, [text("after")]);
}

#[test]
fn an_endless_line_is_a_named_error() {
    let client = Client::new(io::repeat(b'x'), io::sink());
    assert!(matches!(one_turn(client).0, Err(AgentError::MessageTooLong)));
}

#[test]
fn a_flood_waits_for_the_front_end() {
    /// An endless stream of updates, one for each read, which it counts.
    struct Flood(Arc<Mutex<usize>>);
    impl Read for Flood {
        fn read(&mut self, mut buffer: &mut [u8]) -> io::Result<usize> {
            *self.0.lock().unwrap() += 1;
            buffer.write((update_line(chunk("x")) + "\n").as_bytes())
        }
    }
    let sent = Arc::new(Mutex::new(0));
    let timeouts = Timeouts { cancel: SOON, ..PATIENT };
    let mut client = Client::new(Flood(sent.clone()), io::sink()).with_timeouts(timeouts);
    let (remote, mut seen) = (client.remote(), 0);

    let stop = client.prompt(&session(), &["go".into()], &mut |_| {
        seen += 1;
        std::thread::yield_now();
        assert!(*sent.lock().unwrap() < seen + 10, "the queue grows");
        if seen == 1000 {
            remote.cancel();
        }
    });

    assert_eq!(stop.unwrap(), StopReason::Cancelled);
}

#[test]
fn unread_answers_do_not_pile_up() {
    let agent = |mut agent: Peer| {
        let request = json!({"jsonrpc": "2.0", "id": "x".repeat(1 << 20), "method": "ping"});
        let line = format!("{request}\n");
        while agent.output.write_all(line.as_bytes()).is_ok() {}
    };
    let stop =
        talk(PATIENT, agent, |mut client| client.prompt(&session(), &["go".into()], &mut |_| {}));
    assert!(matches!(stop, Err(AgentError::NotReading)));
}

#[test]
fn unknown_requests_are_refused_even_with_the_id_of_ours() {
    let updates = updates_of(|agent| {
        for id in [json!(0), json!(1), json!("a")] {
            agent.send(json!({"id": id, "method": "fs/read_text_file", "params": {"path": "/a"}}));
            let reply = agent.receive();
            assert_eq!((&reply["id"], &reply["error"]["code"]), (&id, &json!(-32601)));
        }
    });
    assert_eq!(updates, []);
}

#[test]
fn permissions_are_cancelled_and_reported() {
    let updates = updates_of(|agent| {
        let options = json!([{"optionId": "y", "name": "Yes", "kind": "allow_once"}]);
        let asked = json!({"toolCall": {"toolCallId": "1", "title": "Push"}, "options": options});
        for params in [asked, json!(null)] {
            agent.send(json!({"id": 0, "method": "session/request_permission", "params": params}));
            assert_eq!(agent.receive()["result"], json!({"outcome": {"outcome": "cancelled"}}));
        }
    });
    let options = json!([{"id": "y", "name": "Yes", "kind": "allow_once"}]);
    let stored = json!({"type": "permission_cancelled", "request": 1, "id": "1", "title": "Push", "detail": null, "options": options});
    assert_eq!(json!(updates[0]), stored);
    assert!(matches!(updates[1], Update::PermissionCancelled { .. }));
}

#[test]
fn late_text_is_kept_and_the_agents_input_is_closed() {
    let agent = |mut agent: Peer| {
        let prompt = agent.answer("session/prompt", json!({"stopReason": "novelty"}));
        assert_eq!(prompt, json!({"sessionId": "s", "prompt": [{"type": "text", "text": "go"}]}));
        assert_eq!(agent.receive(), Value::Null);
        agent.write(update_line(chunk("late")));
    };
    let (stop, updates) = talk(PATIENT, agent, one_turn);
    assert_eq!(stop.unwrap(), StopReason::Other("novelty".into()));
    assert_eq!(updates, [text("late")]);
}

#[test]
fn a_crash_keeps_the_last_words() {
    let (stop, updates) = talk(PATIENT, |mut agent| agent.update(chunk("so")), one_turn);
    assert!(matches!(stop, Err(AgentError::Exited)));
    assert_eq!(updates, [text("so")]);
}
