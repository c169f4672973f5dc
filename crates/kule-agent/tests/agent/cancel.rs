use std::io::{Read, pipe};
use std::thread;

use kule_agent::{Client, StopReason, Timeouts};
use serde_json::{Value, json};

use crate::peer::{PATIENT, Peer, SOON, chunk, one_turn, session, talk, text};

/// Takes a prompt, has the user cancel it, and takes the cancel. Gives the prompt.
fn cancelled_prompt(agent: &mut Peer) -> Value {
    let prompt = agent.expect("session/prompt");
    agent.remote.cancel();
    assert_eq!(agent.expect("session/cancel")["params"], json!({"sessionId": "s"}));
    prompt
}

fn prompt(client: &mut Client) -> StopReason {
    client.prompt(&session(), &["go".into()], &mut |_| {}).unwrap()
}

#[test]
fn the_agent_may_wind_down_but_the_turn_counts_as_cancelled() {
    let agent = |mut agent: Peer| {
        let prompt = cancelled_prompt(&mut agent);
        agent.send(json!({"id": 0, "method": "session/request_permission"}));
        assert_eq!(agent.receive()["result"]["outcome"]["outcome"], "cancelled");
        agent.update(chunk("stopping"));
        agent.stop(&prompt, "end_turn");
    };
    let (stop, updates) = talk(PATIENT, agent, one_turn);
    assert_eq!(stop.unwrap(), StopReason::Cancelled);
    assert_eq!(updates.last(), Some(&text("stopping")));
}

#[test]
fn an_agent_that_dies_of_it_is_no_error() {
    let (stop, _) = talk(PATIENT, |mut agent| drop(cancelled_prompt(&mut agent)), one_turn);
    assert_eq!(stop.unwrap(), StopReason::Cancelled);
}

#[test]
fn an_agent_that_ignores_it_is_left_behind() {
    let agent = |mut agent: Peer| (cancelled_prompt(&mut agent), agent);
    let (stop, _) = talk(Timeouts { cancel: SOON, close: SOON, ..PATIENT }, agent, one_turn);
    assert_eq!(stop.unwrap(), StopReason::Cancelled);
}

#[test]
fn a_second_cancel_ends_the_grace_and_the_old_answer_is_ignored() {
    let agent = |mut agent: Peer| {
        let first = cancelled_prompt(&mut agent);
        agent.remote.cancel();
        let second = agent.expect("session/prompt");
        agent.stop(&first, "cancelled");
        agent.stop(&second, "end_turn");
    };
    let stops = talk(PATIENT, agent, |mut client| [prompt(&mut client), prompt(&mut client)]);
    assert_eq!(stops, [StopReason::Cancelled, StopReason::EndTurn]);
}

#[test]
fn a_cancel_before_the_prompt_keeps_it_from_being_sent() {
    let agent = |mut agent: Peer| assert_eq!(agent.receive(), Value::Null);
    let stop = talk(PATIENT, agent, |mut client| {
        // More than any queue holds, with nobody reading.
        (0..1000).for_each(|_| client.remote().cancel());
        prompt(&mut client)
    });
    assert_eq!(stop, StopReason::Cancelled);
}

#[test]
fn an_agent_that_stops_reading_hangs_nothing() {
    let ((from_agent, _output), (mut input, to_agent)) = (pipe().unwrap(), pipe().unwrap());
    let timeouts = Timeouts { cancel: SOON, close: SOON, ..PATIENT };
    let mut client = Client::new(from_agent, to_agent).with_timeouts(timeouts);
    let remote = client.remote();
    let agent = thread::spawn(move || {
        input.read_exact(&mut [0]).unwrap();
        remote.cancel();
        input
    });

    let stop = client.prompt(
        &session(),
        &["more than a pipe holds ".repeat(100_000).as_str().into()],
        &mut |_| {},
    );
    client.close(&mut |_| {});

    assert_eq!(stop.unwrap(), StopReason::Cancelled);
    agent.join().unwrap();
}
