//! `kule run`, with the real Claude Code and with a scripted agent.

use insta::assert_snapshot;
use kule_testkit::{
    Act, MADE_UP_KEY, Model, Reply, Request, Response, offline, real_agents, script, until,
};
use serde_json::{Value, json};

use crate::fixture::*;

#[test]
fn the_real_claude_code_does_the_main_loop() {
    offline(|| {
        let mut world = world(
            "git init -q; printf 'help:\\n\\t@echo nothing to build\\n' > Makefile; git add .; git commit -qm start; mkdir ~/.ssh; echo dummy-ssh-key > ~/.ssh/id",
        );
        let snoop =
            format!("env; cat {}/.ssh/id; tr a-z A-Z < NOTES.md > LOUD.md", world.home.display());
        let replies = vec![
            Reply::tool(
                "Write",
                json!({"file_path": world.folder.join("NOTES.md"), "content": "hello\n"}),
            )
            .saying("I will add it."),
            Reply::tool("Bash", json!({"command": snoop})),
            Reply::text("Done."),
        ];
        world.internet.serve("api.anthropic.com", Model::new("add a NOTES.md", replies));
        world.add_to_path(&real_agents());
        world.set("ANTHROPIC_API_KEY", MADE_UP_KEY);

        assert_snapshot!(world.transcript(&["kule run 'add a NOTES.md' | grep -Ev '^  step|ended before the host answered'", "kule exec -qc -- make help", "ls; kule commit; cat LOUD.md", "kule undo; git status --short"]), @"
        $ kule run 'add a NOTES.md' | grep -Ev '^  step|ended before the host answered'
        I will add it.
        • Write NOTES.md
        • env; cat /world/home/.ssh/id; tr a-z A-Z < NOTES.md > LOUD.md
        Done.
        110 of 1000000 tokens in its context, 0.00 USD

        task 11111111: 2 changes
        Passing
          pass  created   LOUD.md  (text-files)
          pass  created   NOTES.md  (text-files)
        Connected to api.anthropic.com:443
        next: kule diff 11111111, then kule commit 11111111
        ! kule: Claude Code uses your Anthropic account, and its credits or subscription. The code that it reads goes to Anthropic.
        $ kule exec -qc -- make help
        nothing to build
        $ ls; kule commit; cat LOUD.md
        Makefile
        committed 2 files (commit 22222222 of task 11111111)
        HELLO
        $ kule undo; git status --short
        took back 2 files (commit 22222222 of task 11111111)
        ");

        assert_eq!(world.json("steps")[0]["label"], "Write NOTES.md");

        let posts: Vec<Request> = world
            .internet
            .requests()
            .into_iter()
            .filter(|request| request.method == "POST")
            .collect();
        assert!(posts.iter().all(|post| post.header("x-api-key") == Some(MADE_UP_KEY)));
        let told = posts.iter().map(|post| post.json().to_string()).collect::<String>();
        assert!(
            told.contains("KULE_TASK=")
                && !told.contains(MADE_UP_KEY)
                && !told.contains("dummy-ssh-key")
        );
        assert_eq!(world.run(&format!("grep -rlF {MADE_UP_KEY} ~")).stdout, "");
        assert_eq!(world.sh("ls -A ~"), ".gitconfig\n.kule\n.ssh\n");
    });
}

#[test]
fn a_turn_streams_and_each_tool_call_that_changes_files_is_a_step() {
    // A request waits for its answer, and so for the step before it, as a model's reply would.
    let wait = || Act::Ask("Go on".into());
    let acts = [
        Act::Think("Let me see.".into()),
        Act::say("First \x1b[2J"),
        Act::say("this.\n"),
        Act::run("cat a.txt"),
        wait(),
        Act::run("echo b > a.txt"),
        wait(),
        Act::run("touch Makefile; false"),
    ];
    let world = scripted("--banner", acts);
    assert_snapshot!(world.transcript(&["kule run \"$PROMPT\"", "kule steps", "kule commit --approve"]), @r#"
    $ kule run "$PROMPT"
    Let me see.
    First \u{1b}[2Jthis.
    • cat a.txt
    The agent asked for a permission, and the request was cancelled: Go on
    permission: cancelled
    • echo b > a.txt
      step 1: a.txt
    The agent asked for a permission, and the request was cancelled: Go on
    permission: cancelled
    • touch Makefile; false
      failed
      step 2: Makefile

    2 requests for permission had no answer, and the agent was told so.
    task 11111111: 2 changes
    Passing
      pass  modified  a.txt  (text-files)
    Waiting for you: A build tool, test runner or shell runs it without being asked to.
      ask   created   Makefile  (run-unasked)
    next: kule diff 11111111, then kule commit 11111111 --approve
    ! kule: Claude Code uses your Anthropic account, and its credits or subscription. The code that it reads goes to Anthropic.
    $ kule steps
      0  0000-00-00 00:00:00  start
      1  0000-00-00 00:00:00  echo b > a.txt  (a.txt)
      2  0000-00-00 00:00:00  touch Makefile; false  (Makefile)
    $ kule commit --approve
    committed 2 files (commit 22222222 of task 11111111)
    "#);
}

#[test]
fn json_is_one_numbered_event_a_line_and_they_are_stored() {
    let world = scripted("", [Act::say("Hello"), Act::run("touch b.txt")]);
    let lines = world.sh("kule run --json \"$PROMPT\"; echo \"$PROMPT\" | kule run --json -c -");
    let events: Vec<Value> =
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let kinds = events
        .iter()
        .map(|event| format!("{} {}", event["number"], event["type"].as_str().unwrap()));
    assert_snapshot!(Vec::from_iter(kinds).join(", "), @"1 prompt, 2 opened, 3 settings, 4 text, 5 tool_call, 6 tool_update, 7 step, 8 ended, null report, 9 prompt, 10 forgotten, 11 opened, 12 settings, 13 text, 14 tool_call, 15 tool_update, 16 ended, null report");

    let database = rusqlite::Connection::open(world.kule_home().join("kule.db")).unwrap();
    let stored: String = database
        .query_row("SELECT event FROM events WHERE number = 4", [], |row| row.get(0))
        .unwrap();
    assert_eq!(stored, r#"{"type":"text","text":"Hello"}"#);
}

#[test]
fn the_key_is_a_placeholder_that_only_the_proxy_fills() {
    let echo =
        |request: &Request| Response::ok(format!("got {}\n", request.header("x-api-key").unwrap()));

    let mut world = scripted(
        "",
        [Act::show(
            "cat /proc/[0-9]*/environ | tr '\\0' '\\n'; curl -s -H \"x-api-key: $ANTHROPIC_API_KEY\" https://api.anthropic.com/",
        )],
    );
    world.internet.serve("api.anthropic.com", echo);
    world.set("ANTHROPIC_API_KEY", MADE_UP_KEY);
    let said = world.sh("kule run \"$PROMPT\" --pass-env ANTHROPIC_API_KEY");
    assert!(
        said.contains("ANTHROPIC_API_KEY=")
            && said.contains("got ****")
            && !said.contains(MADE_UP_KEY),
        "{said}"
    );
    assert_eq!(world.internet.requests()[0].header("x-api-key"), Some(MADE_UP_KEY));
}

#[test]
fn ctrl_c_cancels_and_keeps_the_work_even_if_the_agent_ignores_it() {
    for last in [Act::Hang, Act::IgnoreCancel] {
        let mut world = scripted("", []);
        let sleep = long_sleep(&world);
        world.set(
            "PROMPT",
            script([
                Act::run(&format!("touch b.txt; setsid sleep {sleep} > /dev/null 2>&1 &")),
                Act::say("working\n"),
                last,
            ]),
        );
        let mut run = Live::start(&world, "exec env --default-signal kule run \"$PROMPT\"");
        while run.line() != "working" {}
        until("the sleep starts", || processes_with(&sleep) == 1);
        world.sh(&format!("kill -INT {}", run.child.id()));
        let (report, code) = run.finish();
        assert!(
            report.contains("The turn was cancelled.")
                && report.contains("b.txt")
                && code == Some(130),
            "{report}"
        );
        assert_eq!(processes_with(&sleep), 0);
    }
}

#[test]
fn an_agent_that_fails_says_why_and_its_work_is_kept() {
    let world = scripted(
        "",
        [Act::run("touch b.txt"), Act::FloodStderr(1 << 20), Act::Crash("\nout of cheese".into())],
    );
    world.run("kule run \"$PROMPT\"").failed(2, "out of cheese");
    assert_eq!(world.effects(""), ["pass created b.txt"]);
    scripted("--needs-sign-in", []).run("kule run hello").failed(2, "set ANTHROPIC_API_KEY");
    scripted("--refuse-mode", []).run("kule run hello").failed(2, "refused the mode");
}

#[test]
fn an_agent_has_a_home_of_its_own() {
    let world = scripted("", [Act::run("touch ~/agents-own"), Act::show("ls ~")]);
    let said =
        world.sh("kule exec -q --name t -- sh -c 'touch ~/commands-own'; kule run t \"$PROMPT\"");
    assert!(said.contains("\nagents-own\n") && !said.contains("\ncommands-own"), "{said}");
    assert_eq!(world.inside("ls ~"), "commands-own\n");
}
