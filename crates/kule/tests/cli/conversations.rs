//! Going on in a conversation, choosing its model, and answering the agent's requests.

use kule_testkit::{Act, Terminal, install_scripted_agent};

use serde_json::json;

use crate::fixture::*;

const RUN: &str = "kule run \"$PROMPT\"; echo code $?";

fn asking(acts: impl IntoIterator<Item = Act>) -> (kule_testkit::World, Terminal) {
    let world = scripted("", acts);
    world.sh("kule exec --agent claude-code -- true");
    let terminal = Terminal::open(&world, &format!("trap : INT; {RUN}"));
    (world, terminal)
}

#[test]
fn a_permission_shows_the_agents_own_options_and_has_no_default() {
    let (_world, mut terminal) =
        asking([Act::Ask("Delete \x1b[2J".into()), Act::Ask("Go on".into())]);
    let shown = terminal.expect("Which one?");
    assert!(
        shown.contains("Delete \\u{1b}[2J") && shown.contains("\n  1  Allow\n  2  Reject\n"),
        "{shown}"
    );
    for unclear in ["\r", "y\r", "3\r"] {
        terminal.press(unclear);
        terminal.expect("Which one?");
    }
    terminal.press("2\r");
    terminal.expect("permission: no");
    terminal.expect("Which one?");
    terminal.press("1\r");
    terminal.expect("permission: yes");
    terminal.expect("code 0");
}

#[test]
fn a_cancel_answers_the_open_request_and_keeps_the_copy() {
    let (world, mut terminal) =
        asking([Act::run("touch b.txt"), Act::Ask("Go on".into()), Act::run("touch c.txt")]);
    terminal.expect("Which one?");
    terminal.press("\x03");
    let shown = terminal.expect("code 130");
    assert!(
        shown.contains("permission: cancelled") && shown.contains("The turn was cancelled."),
        "{shown}"
    );
    assert_eq!(world.effects(""), ["pass created b.txt"]);
}

#[test]
fn an_agent_that_cannot_resume_starts_anew_and_says_so() {
    let world = scripted("", [Act::say("Hello.")]);
    assert!(!world.sh("kule run \"$PROMPT\"").contains("could not"));
    assert!(world.sh("kule run -c \"$PROMPT\"").starts_with("The agent could not resume"));
}

#[test]
fn a_task_keeps_its_agent_and_another_gets_a_fork() {
    let world = scripted(
        "",
        [Act::run(
            "ls -A ~/.mine > /dev/null 2>&1 && echo mine >> who.txt || echo claude >> who.txt",
        )],
    );
    install_scripted_agent(&world.root.join("bin/my-agent"), "");
    world.sh("mkdir -m 700 ~/.kule; printf '[[agent]]\\nname = \"mine\"\\ncommand = [\"my-agent\"]\\nstate = [\".mine\"]' > ~/.kule/agents.toml
        kule agents approve mine; kule run --name t --agent mine \"$PROMPT\"; kule run t \"$PROMPT\"");
    let said = world.sh("kule run t --agent claude-code \"$PROMPT\" 2>&1");
    let fork = said.split_once("works in a fork, task ").unwrap().1;
    assert_eq!(world.in_task("t", "cat who.txt"), "mine\nmine\n");
    assert_eq!(world.in_task(&fork[..8], "cat who.txt"), "mine\nmine\nclaude\n");
}

#[test]
fn a_choice_that_is_not_offered_gets_the_list() {
    let world = scripted("", [Act::say("Hello.")]);
    world
        .run("kule run --mode wild \"$PROMPT\"")
        .failed(2, "choose one of default, bypassPermissions");
    world.run("kule run --effort high \"$PROMPT\"").failed(2, "leave --effort out");
    assert!(world.sh("kule run --mode Default \"$PROMPT\"").starts_with("Hello."));
}

#[test]
fn with_nobody_to_ask_a_request_is_cancelled_and_the_report_says_so() {
    let world = scripted("", [Act::Ask("Go on".into())]);
    assert!(world.sh("kule run \"$PROMPT\"").contains("1 request for permission had no answer"));
    assert!(
        world.sh("kule run --json \"$PROMPT\" | tail -1").contains(r#""unanswered":["Go on"]"#)
    );
}

#[test]
fn a_budget_ends_the_run_or_is_said_to_have_no_effect() {
    let cost = |amount: f64| {
        Act::Update(
            json!({"sessionUpdate": "usage_update", "used": 1, "size": 2, "cost": {"amount": amount, "currency": "USD"}}),
        )
    };
    let world = scripted("", [cost(0.5), Act::run("touch b.txt"), cost(2.75), Act::Hang]);
    world
        .run("kule run --budget '$2.50' \"$PROMPT\"")
        .failed(2, "a cost of 2.75 USD, and the budget is 2.5");
    assert_eq!(world.effects(""), ["pass created b.txt"]);
    world.run("kule run --budget 2,50 hello").failed(2, "such as 5 or 2.50");
    assert!(
        scripted("", []).sh("kule run --budget 1 \"$PROMPT\" 2>&1").contains("reports no cost")
    );
}

#[test]
fn noise_does_not_stop_a_turn_and_an_endless_line_is_named() {
    let odd = r#"{"jsonrpc":"2.0","method":"session/update","params":{"update":{"sessionUpdate":"new_kind","x":null}},"more":1}"#;
    let large = r#"printf '{"jsonrpc":"2.0","method":"session/update","params":{"update":{"sessionUpdate":"agent_message_chunk","content":{"text":"%s"}}}}\r\n' $(head -c 10000000 /dev/zero | tr '\0' x) > /proc/$PPID/fd/1"#;
    let world = scripted(
        "--banner",
        [
            Act::Raw(format!("{odd}\r")),
            Act::Raw("null".into()),
            Act::FloodStderr(5 << 20),
            Act::run(large),
            Act::Flood(20_000),
            Act::say("Done."),
        ],
    );
    let said = world.sh("kule run \"$PROMPT\"");
    assert!(said.contains(&"x".repeat(10_000_000)) && said.contains("\n19999\nDone.\n"));
    scripted("", [Act::EndlessLine])
        .run("kule run \"$PROMPT\"")
        .failed(2, "over the limit of 64 MiB");
}

#[test]
fn what_comes_after_the_turn_is_kept_and_is_not_approved() {
    let late = Act::run("until [ -e /tmp/go ]; do sleep 0.02; done; echo late > Makefile");
    let world = scripted(
        "",
        [
            Act::run("echo early > Makefile"),
            Act::Stop("end_turn".into()),
            late,
            Act::say("Late text.\n"),
        ],
    );
    let mut chat = Live::start(&world, "exec kule chat");
    chat.send(&world.sh("printf %s \"$PROMPT\""));
    chat.until("step 1");
    world.sh("kule status; kule exec -qc -- touch /tmp/go");
    chat.until("Late text.");
    world.run("kule commit --approve").failed(3, "you have not been shown");
}
