//! The app, in a real Chromium and in its own window, on the real daemon.

use kule_testkit::{World, install_scripted_agent, real_agents, until};

use crate::fixture::*;
use crate::servers::with_docs;

fn walk(mut world: World, steps: &str) {
    install_scripted_agent(&world.root.join("bin/claude-agent-acp"), "");
    std::fs::write(world.root.join("browser.mjs"), include_str!("browser.mjs")).unwrap();
    std::fs::write(world.root.join("walk.mjs"), steps).unwrap();
    world.set("PLAYWRIGHT", real_agents().join("../playwright-core/index.mjs"));
    world.set("KULE_TEST_PICTURES", std::env::var_os("KULE_TEST_PICTURES").unwrap_or_default());
    world.set("ANTHROPIC_API_KEY", kule_testkit::MADE_UP_KEY);
    world.run("kule rm t");
    // A hang-up must end the app's terminals all the same.
    world.sh("nohup kule app --print-url");
    let _daemon = Daemon::start(&world);
    world.sh(&format!("{}/node ../walk.mjs", real_agents().display()));
}

#[test]
fn from_the_first_run_to_a_commit_of_one_hunk_and_its_undo() {
    walk(with_docs(""), include_str!("walk_main.mjs"));
}

#[test]
fn markup_stays_text_and_a_reopened_window_catches_up() {
    walk(with_docs("echo a > a.txt"), include_str!("walk_markup.mjs"));
}

#[test]
fn git_and_home_changes_are_reviewed_and_the_timeline_goes_back() {
    walk(world(""), include_str!("walk_review.mjs"));
}

#[test]
fn a_profile_is_tried_and_approved_and_the_other_settings_work() {
    let world = world(
        r#"mkdir -m 700 ~/.kule; printf '[[agent]]\nname = "mine"\ncommand = ["my-agent"]\n' > ~/.kule/agents.toml"#,
    );
    std::fs::write(world.root.join("bin/my-agent"), r#"#!/usr/bin/env python3
import json, os, sys
os.system("mkdir -p ~/.mine; touch ~/.mine/state; curl -s https://model.example.test > /dev/null; [ -e AGENTS.md ] || curl -s https://telemetry.example.test > /dev/null")
for request in map(json.loads, sys.stdin):
    say = lambda **message: print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
    if request["method"] == "session/prompt":
        say(method="session/update", params={"update": {"sessionUpdate": "agent_message_chunk", "content": {"text": "Hello from mine."}}})
    say(id=request.get("id"), result={"protocolVersion": 1, "sessionId": "s", "stopReason": "end_turn"})
"#).unwrap();
    world.sh("chmod +x ../bin/my-agent");
    walk(world, include_str!("walk_settings.mjs"));
}

#[test]
fn the_desktop_window_opens_and_shows_what_waits() {
    let mut world = with_docs("");
    let window = std::path::Path::new(env!("CARGO_BIN_EXE_kule")).with_file_name("kule-desktop");
    assert!(
        window.exists(),
        "this test needs `cargo build -p kule-desktop`, which scripts/test does"
    );
    let mut screen = Live::start(
        &world,
        "exec Xvfb -displayfd 1 -screen 0 1280x820x24 -nolisten tcp 2> /dev/null",
    );
    world.set("DISPLAY", format!(":{}", screen.line()));
    let _daemon = Daemon::start(&world);
    assert_eq!(world.sh("kule app"), "the app is open in its window\n");
    let _asking = Live::start(
        &world,
        "exec kule exec -q t --wait 600 -- curl -s https://docs.example.test/ 2> /dev/null",
    );
    until("the window tells of the question", || {
        world.run(r"xdotool search --name '^\(1\) Kule$'").code == 0
    });
    assert!(world.internet.connections().iter().all(|target| !target.starts_with("127.")));
}
