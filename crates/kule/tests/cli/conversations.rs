//! Going on in a conversation, choosing its model, and answering the agent's requests.

use kule_testkit::{Act, Terminal, install_scripted_agent};

use crate::fixture::*;

const RUN: &str = "env --default-signal kule run \"$PROMPT\"; echo code $?";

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
    let shown = terminal.expect("code 0");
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
