//! What an agent keeps, what it shares with the user's home, and what it cannot change there.

use kule_testkit::{Act, World, until};

use crate::fixture::*;

const LOGIN: &str = "~/.claude/.credentials.json";

fn as_claude(world: &World, script: &str) -> String {
    let exec = "kule exec -q --agent claude-code -- bash -c \"$0\" 2> /dev/null";
    kule_testkit::Outcome::of(world.command(exec).arg(script)).stdout
}

#[test]
fn two_tasks_refresh_a_token_that_works_once_and_all_stay_signed_in() {
    let world = world(&format!(
        "mkdir ~/.claude; echo '[0]' > {LOGIN}; kule new --name a; kule new --name b"
    ));
    let mut tasks =
        ["a", "b"].map(|task| Live::shell(&world, &format!("{task} --agent claude-code")));
    for (turn, token) in ["[1]", "[2]", "[3]"].into_iter().enumerate() {
        tasks[turn % 2]
            .ask(&format!("echo '{token}' > ~/.claude/new; mv ~/.claude/new {LOGIN}; echo"));
        until("the user has it", || world.sh(&format!("cat {LOGIN}")).trim() == token);
        until("the other task has it", || {
            tasks[1 - turn % 2].ask(&format!("cat {LOGIN}")) == token
        });
    }
    let [first, mut second] = tasks;
    first.finish();
    world.sh("kule rollback a");
    assert_eq!(second.ask(&format!("cat {LOGIN}")), "[3]");
    assert_eq!(
        world.sh(&format!("cat {LOGIN}; kule exec -q a --agent claude-code -- cat {LOGIN}")),
        "[3]\n[3]\n"
    );

    world.sh(&format!("echo '[4]' > {LOGIN}"));
    until("the user's own refresh arrives", || second.ask(&format!("cat {LOGIN}")) == "[4]");
}

#[test]
fn a_login_is_never_replaced_by_a_link_a_placeholder_or_rubbish() {
    let mut world =
        world(&format!("mkdir ~/.claude; echo '[0]' > {LOGIN}; echo '[9]' > ~/private.json"));
    world.set("ANTHROPIC_API_KEY", kule_testkit::MADE_UP_KEY);
    for spoil in ["rm", "ln -sf ~/private.json", "echo '{' >", "echo \\\"$ANTHROPIC_API_KEY\\\" >"]
    {
        assert_eq!(
            as_claude(&world, &format!("cat {LOGIN} && {spoil} {LOGIN} && echo did")),
            "[0]\ndid\n"
        );
        assert_eq!(world.sh(&format!("cat {LOGIN} ~/private.json")), "[0]\n[9]\n", "{spoil}");
    }
}

#[test]
fn a_login_is_hidden_from_commands_and_from_other_agents() {
    let world = world(&format!("mkdir ~/.claude; echo '[0]' > {LOGIN}"));
    assert_eq!(as_claude(&world, &format!("cat {LOGIN}")), "[0]\n");
    for other in ["", "--agent codex"] {
        world.sh(&format!("kule exec -q {other} -- test ! -e {LOGIN}"));
    }
}

#[test]
fn protected_files_cannot_be_made_changed_or_moved_away() {
    let world = world(
        "mkdir -p ~/.claude/skills/mine; echo skill > ~/.claude/skills/mine/SKILL.md
        echo '{\"model\": \"mine\", \"env\": {\"GITHUB_TOKEN\": \"dummy-token-of-mine-0123\"}}' > ~/.claude/settings.json",
    );
    let home = || world.sh(&format!("cd ~/.claude; {LIST}; ls -A ~ | grep -v kule"));
    let before = home();
    let tries = "cd ~/.claude; cat skills/mine/SKILL.md; grep -c mine\\\" settings.json; grep -c dummy settings.json
        for try in 'echo x > CLAUDE.md' 'echo x > settings.json' 'rm settings.json' 'touch hooks/x' 'touch skills/x' \
            'mv hooks old' 'mv skills old' 'mv ~/.claude ~/old' 'touch x && mv x CLAUDE.md'
        do bash -c \"$try\" && echo \"could $try\"; done; touch settings.local.json";
    assert_eq!(as_claude(&world, tries), "skill\n1\n0\n");
    assert_eq!(home(), before);
}

#[test]
fn state_outlives_a_task_and_stays_with_its_workspace() {
    let world = world(
        "mkdir -p ~/.claude/projects/other ../second; touch ~/.claude/projects/other/transcript
        echo '{\"theme\": \"dark\", \"projects\": {\"/elsewhere\": {}}}' > ~/.claude.json",
    );
    let seen = as_claude(
        &world,
        "find ~/.claude -name transcript; tr -d ' \\n' < ~/.claude.json; echo noted > ~/.claude/memory; echo '[1]' > ~/new; mv ~/new ~/.claude.json",
    );
    assert!(
        seen.contains("dark") && !seen.contains("elsewhere") && !seen.contains("transcript"),
        "{seen}"
    );
    assert_eq!(as_claude(&world, "cat ~/.claude/memory ~/.claude.json"), "noted\n[1]\n");
    world.sh("cd ../second; kule exec -q --agent claude-code -- test ! -e ~/.claude/memory");
    assert_eq!(world.sh("ls ~/.claude; grep -c dark ~/.claude.json"), "projects\n1\n");
}

#[test]
fn the_notice_comes_once_and_a_no_starts_nothing() {
    let world = scripted("", [Act::run("touch b.txt")]);
    let mut terminal = kule_testkit::Terminal::open(&world, "kule run \"$PROMPT\"; echo code $?");
    terminal.expect("Go on? [Y/n]");
    terminal.press("n\r");
    terminal.expect("code 2");
    assert_eq!(world.sh("kule --json list"), "[]\n");
    let notices = world
        .sh("for run in 1 2; do kule run \"$PROMPT\"; done 2>&1 | grep -c 'goes to Anthropic'");
    assert_eq!(notices, "1\n");
}
