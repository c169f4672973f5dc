use std::fs;
use std::time::Duration;

use kule_agent::{AgentError, StopReason, Timeouts, ToolStatus, Update};
use kule_testkit::{Act, install_scripted_agent, script};
use tempfile::TempDir;

use crate::process::{Agent, command, said};

const NEVER: Duration = Duration::from_secs(3600);

fn start(flag: &str, timeouts: Timeouts) -> (TempDir, Agent) {
    let folder = TempDir::new().unwrap();
    install_scripted_agent(&folder.path().join("claude-agent-acp"), flag);
    let mut agent = Agent::start(&mut command(folder.path()));
    agent.client = agent.client.with_timeouts(timeouts);
    (folder, agent)
}

fn patient() -> Timeouts {
    Timeouts { start: NEVER, cancel: NEVER, close: NEVER }
}

/// The error that ends a turn, and the agent's stderr.
fn failure(flag: &str, acts: &[Act]) -> (String, String) {
    let (folder, mut agent) = start(flag, patient());
    let error = agent.turn(folder.path(), &script(acts.to_vec())).unwrap_err();
    (error.to_string(), agent.finish().1)
}

#[test]
fn follows_its_script() {
    let (folder, mut agent) = start("--banner", patient());
    let acts = [
        Act::Think("hm".into()),
        Act::FloodStderr(1 << 20),
        Act::Raw("not JSON".into()),
        Act::run("echo hi > a; false"),
        Act::show("cat a"),
        Act::Ask("Push?".into()),
        Act::Stop("max_tokens".into()),
        Act::say(", late"),
    ];

    assert_eq!(agent.turn(folder.path(), &script(acts)).unwrap(), StopReason::MaxTokens);

    let (updates, stderr) = agent.finish();
    assert_eq!(updates[0], Update::Thought { text: "hm".into() });
    assert!(matches!(updates[2], Update::ToolUpdate { status: Some(ToolStatus::Failed), .. }));
    assert_eq!(said(&updates), "hi\npermission: cancelled, late");
    assert_eq!(fs::read_to_string(folder.path().join("a")).unwrap(), "hi\n");
    assert_eq!(stderr.len(), 1 << 20);
}

#[test]
fn each_failure_has_its_own_message() {
    let check = |flag, acts: &[Act], error: &str, stderr: &str| {
        let failure = failure(flag, acts);
        assert!(failure.0.contains(error) && failure.1.contains(stderr), "{failure:?}");
    };
    check("--crash", &[], "exited", "crashed at start-up");
    check("--needs-sign-in", &[], "needs a sign-in", "not signed in");
    check("--refuse-mode", &[], "refused the mode `bypassPermissions`", "");
    check("", &[Act::Crash("out of luck".into())], "exited", "out of luck");
    check("", &[Act::Fail("no credit".into())], "reported an error: no credit", "");
    check("", &[Act::EndlessLine], "64 MiB", "");
}

#[test]
fn can_stay_silent() {
    let start_up = Duration::from_millis(50);
    let (folder, mut agent) = start("--silent", Timeouts { start: start_up, ..patient() });
    assert!(matches!(agent.open(folder.path()), Err(AgentError::Silent { .. })));
}

#[test]
fn hangs_until_cancelled_or_for_ever() {
    for (act, cancel) in [(Act::Hang, NEVER), (Act::IgnoreCancel, Duration::from_millis(50))] {
        let (folder, mut agent) = start("", Timeouts { cancel, ..patient() });
        let session = agent.open(folder.path()).unwrap();
        let prompt = script([Act::say("working"), act, Act::say("not reached")]);
        assert_eq!(agent.cancelled_turn(&session, &prompt), StopReason::Cancelled);
        assert_eq!(said(&agent.updates), "working");
    }
}
