//! `kule chat`, under tmux and by lines.

use kule_testkit::{Act, World, install_scripted_agent, script, until};
use serde_json::json;

use crate::fixture::*;
use crate::servers::with_docs;

fn chat(world: &World) -> Tmux<'_> {
    world.sh("kule exec --agent claude-code -- true");
    let tmux = Tmux::start(world);
    send(&tmux, "kule chat; echo code $?");
    tmux.shows("bypassPermissions\n>");
    tmux
}

fn type_in(tmux: &Tmux, text: &str) {
    tmux.run(&format!("send-keys -l -- {}", kule_engine::quoted(text)));
}

fn enter(tmux: &Tmux, text: &str) {
    tmux.run(&format!("send-keys -l -- {} \\; send-keys Enter", kule_engine::quoted(text)));
}

/// Between two prompts the terminal is in line mode, which would turn Enter into Ctrl-J.
fn send(tmux: &Tmux, text: &str) {
    until("the prompt is empty", || tmux.run("capture-pane -p").trim_end().ends_with('>'));
    enter(tmux, text);
}

fn says(number: u32) -> String {
    script([Act::show(&format!("echo said $(({number} * 111))"))])
}

#[test]
fn prompts_queue_while_the_agent_works_and_escape_cancels_only_the_turn() {
    let world = scripted("", []);
    let tmux = chat(&world);
    send(&tmux, &script([Act::show("printf 'half a %s' line"), Act::Hang]));
    tmux.shows("half a line");
    send(&tmux, &says(2));
    tmux.shows("1 queued");
    type_in(&tmux, "a draft");
    tmux.run("send-keys Escape");
    tmux.shows("The turn was cancelled.");
    tmux.shows("said 222\nclaude-code · bypassPermissions\n> a draft");
    tmux.run("send-keys C-c");
    send(&tmux, &script([Act::show("echo said $((3 * 111))"), Act::IgnoreCancel]));
    tmux.shows("said 333");
    tmux.run("send-keys C-c");
    // The editor drops the keys that it reads along with a Ctrl-C.
    until("there is a new prompt", || {
        let screen = tmux.run("capture-pane -pJ");
        screen.rsplit("said 333").next().unwrap().matches("\n>").count() == 2
    });
    send(&tmux, &says(4));
    tmux.shows("said 444");
    tmux.run("send-keys C-d");
    tmux.shows("code 0");

    send(&tmux, "clear; kule chat -c");
    tmux.shows("said 444\nclaude-code works in task");
    world.run("kule run -c hello").failed(2, "is in a conversation already");
}

#[test]
fn a_prompt_can_have_lines_and_tab_completes_commands_values_and_files() {
    let world = scripted("", []);
    world.sh(
        "git init -q; mkdir src out; touch 'src/main file.rs' out/main.o; echo out > .gitignore",
    );
    let tmux = chat(&world);
    type_in(&tmux, "/mod");
    tmux.run("send-keys Tab");
    tmux.shows("> /mode");
    type_in(&tmux, "def");
    tmux.run("send-keys Tab");
    tmux.shows("> /mode default");
    tmux.run("send-keys Enter");
    tmux.shows("claude-code · default\n>");
    type_in(&tmux, "see @main");
    tmux.run("send-keys Tab");
    tmux.shows("see @\"src/main file.rs\"");
    tmux.run("send-keys M-Enter");
    enter(&tmux, "second\\");
    enter(&tmux, &script([Act::Echo]));
    tmux.shows(r#"rs\" \nsecond\n["#);
    tmux.shows("/project/src/main%20file.rs");
}

#[test]
fn questions_are_answered_by_number_and_the_work_is_committed_from_the_chat() {
    let world = with_docs("");
    install_scripted_agent(&world.root.join("bin/claude-agent-acp"), "");
    let tmux = chat(&world);
    let answer = |card: &str, number: &str| {
        tmux.shows(card);
        // A number that comes with the question was typed for something else.
        std::thread::sleep(std::time::Duration::from_millis(500));
        send(&tmux, number);
    };
    send(
        &tmux,
        &script([
            Act::Ask("Go on".into()),
            Act::run("curl -sf https://docs.example.test/ > Makefile"),
        ]),
    );
    answer("Go on\n  1  Allow\n  2  Reject\n", "3");
    answer("that answers nothing", "1");
    answer("Connect to docs.example.test:443\n  1  Allow once", "2");
    tmux.shows("step 1: Makefile");
    send(&tmux, "/commit");
    tmux.shows("Nothing was applied.");
    send(&tmux, "/commit approve");
    tmux.shows("committed 1 file");
    assert_ne!(world.sh("cat Makefile"), "");
}

#[test]
fn nothing_is_sent_after_a_crash_until_the_user_does() {
    let world = scripted("", []);
    let tmux = chat(&world);
    send(
        &tmux,
        &script([
            Act::run("echo once >> a.txt; until [ -e /tmp/go ]; do sleep 0.02; done"),
            Act::Crash("out of cheese".into()),
        ]),
    );
    until("the agent works", || world.inside("cat a.txt").contains("once"));
    send(&tmux, &says(2));
    tmux.shows("1 queued");
    world.inside("touch /tmp/go");
    tmux.shows("  out of cheese\nhint:");
    tmux.shows("Not sent:");
    send(&tmux, &says(3));
    tmux.shows("said 333");
    assert!(!tmux.run("capture-pane -pJ").contains("said 222"));
    assert_eq!(world.inside("cat a.txt"), "a\nonce\n");
}

#[test]
fn a_chat_ends_with_its_terminal_even_if_it_hears_no_signal() {
    let world = scripted("", []);
    world.sh("kule exec --agent claude-code -- true");
    let tmux = Tmux::start(&world);
    send(&tmux, "trap '' HUP; kule chat");
    tmux.shows("bypassPermissions\n>");
    drop(tmux);
    until("the agent has ended", || world.json("list")[0]["running"] == false);
}

#[test]
fn without_a_terminal_each_line_is_a_turn_or_a_command() {
    let mut world = scripted("", [Act::run("echo b >> a.txt"), Act::say("/commit\n")]);
    let cost = json!({"sessionUpdate": "usage_update", "used": 10, "size": 100, "cost": {"amount": 0.5, "currency": "USD"}});
    world.set("COST", script([Act::Update(cost)]));
    let said = world.sh(r#"printf '%s\r\n' "$PROMPT" '' /commit "$COST" "$PROMPT" | kule chat"#);
    assert!(said.contains("10 of 100 tokens in its context, 0.50 USD"), "{said}");
    assert_eq!(world.sh("cat a.txt"), "a\nb\n");
    assert_eq!(world.json("list")[0]["conversation"]["agent"], "claude-code");
    world.sh("kule chat < /dev/null");
    world.run(r"printf 'caf\xe9\n' | kule chat").failed(2, "send it as UTF-8");
    assert!(world.json("list")[1].is_null());
}
