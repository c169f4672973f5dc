//! The MCP tools that every agent gets.

use insta::assert_snapshot;
use kule_testkit::{Act, World, script, until};
use serde_json::{Value, json};

use crate::fixture::*;
use crate::servers::logged;

/// What the agent says in a turn, without its tool calls and the report.
fn said(world: &mut World, acts: impl IntoIterator<Item = Act>) -> String {
    world.set("PROMPT", script(acts));
    let lines = world.run("kule run --json --follow-ups 0 t \"$PROMPT\"").stdout;
    let events = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    events
        .filter(|event| event["type"] == "text")
        .map(|event| event["text"].as_str().unwrap().to_owned())
        .collect()
}

fn project(script: &str) -> World {
    let world = scripted("", []);
    world.sh(&format!("{script}\nkule new --name t"));
    world
}

const CHECKS: &str = r#"mkdir .kule; cat > .kule/project.toml <<'END'
[checks]
build = "echo built >> /tmp/runs"
lint = "false"
unit = "seq 1000; grep -q a a.txt"
[structure]
"src/**/*.rs" = "snake_case"
END"#;

#[test]
fn the_tools_run_the_projects_own_checks_which_then_need_not_run_again() {
    let mut world = project(CHECKS);
    let tools = ["kule_build", "kule_test", "kule_quality"].map(Act::tool);
    let told = said(
        &mut world,
        [Act::run("echo b > a.txt; touch Main.rs; echo '[checks]' > .kule/project.toml")]
            .into_iter()
            .chain(tools),
    );
    assert_eq!(told.lines().filter(|line| line.parse::<u32>().is_ok()).count(), 40);
    assert_snapshot!(told.lines().filter(|line| line.parse::<u32>().is_err()).collect::<Vec<_>>().join("\n"), @"
    PASSED build (`echo built >> /tmp/runs`)
    FAILED unit (`seq 1000; grep -q a a.txt`): exit code 1
    FAILED structure (`[structure] in .kule/project.toml`)
    Main.rs: such a file goes in src/**/*.rs

    FAILED, as it does without your changes: lint (`false`): exit code 1
    ");
    assert_eq!(world.in_task("t", "cat /tmp/runs"), "built\n");
    assert!(
        said(&mut world, [Act::run("echo a > a.txt; rm Main.rs"), Act::tool("kule_verify")])
            .contains("PASSED unit")
    );
    assert_eq!(world.in_task("t", "cat /tmp/runs"), "built\nbuilt\n");
    assert!(said(&mut project(""), [Act::tool("kule_test")]).starts_with("Nothing ran"));
}

#[test]
fn status_tells_the_agent_why_and_counts_as_shown_to_nobody() {
    let world = project("git init -q");
    let acts = [
        Act::run("touch b.txt Makefile .git/hooks/pre-push; curl -s https://docs.example.test/"),
        Act::run("until [ -e /tmp/go ]; do sleep 0.02; done"),
        Act::tool("kule_status"),
        Act::say("END\n"),
        Act::Hang,
    ];
    let mut run = Live::start(&world, &format!("exec kule run t '{}'", script(acts)));
    // No connection waits for its entry in the log.
    until("the refusal is logged", || !logged(&world, "host").is_empty());
    world.in_task("t", "touch /tmp/go");
    let lines = run.until("END").into_iter();
    assert_snapshot!(lines.skip_while(|line| !line.contains("changes.")).collect::<Vec<_>>().join("\n"), @"
    3 changes. `pass` needs no approval, `ask` needs the user's, and `deny` never reaches their folder.
    deny created git hook pre-push: Git would run it outside the sandbox, and no diff would show it.
    ask created Makefile: A build tool, test runner or shell runs it without being asked to.
    pass created b.txt
    Refused docs.example.test:443: it needs the user's approval, which `kule rules allow docs.example.test:443` gives.
    ");
    world.run("kule commit t --approve").failed(3, "you have not been shown");
}

#[test]
fn the_hatch_takes_only_its_words_and_only_from_the_agents_run() {
    let mut world = project(
        r#"cat > ask.py <<'END'
import socket, sys
for word in ['"status"', '"commit"', '{"answer": 1}', 'x' * 100000]:
    hatch = socket.socket(socket.AF_UNIX)
    try:
        hatch.connect("/run/kule/hatch/socket"); hatch.sendall(word.encode()); hatch.shutdown(socket.SHUT_WR)
        print(hatch.recv(6) == b'{"Ok":')
    except OSError:
        print(False)
END
mkdir .kule; printf '[checks]\ntest = "python3 ask.py > /tmp/from-check"' > .kule/project.toml"#,
    );
    assert_eq!(
        said(&mut world, [Act::show("python3 ask.py; touch b.txt")]),
        "True\nFalse\nFalse\nFalse\n"
    );
    assert_eq!(world.in_task("t", "cat /tmp/from-check"), "False\n".repeat(4));
    assert!(said(&mut world, [Act::tool("kule_commit")]).starts_with("error: Kule has no tool"));
}

#[test]
fn a_database_is_read_and_left_as_it_is() {
    let mut world = project("");
    let db = rusqlite::Connection::open(world.folder.join("app #1.db")).unwrap();
    db.execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE users (name TEXT, photo BLOB); INSERT INTO users VALUES ('one', x'0102'), (NULL, NULL)").unwrap();
    drop(db);
    world.sh("kule sync t");
    let kules = world.kule_home().join("kule.db");
    let query = |query: &str| {
        Act::Tool("kule_database".into(), json!({"path": "app #1.db", "query": query}))
    };
    let told = said(
        &mut world,
        [
            query(""),
            query("SELECT * FROM users"),
            query("DELETE FROM users"),
            query("VACUUM INTO 'copy.db'"),
            query("ATTACH 'other.db' AS other"),
            Act::Tool("kule_database".into(), json!({"path": "a.txt"})),
            Act::Tool("kule_database".into(), json!({"path": kules})),
            Act::tool("kule_database"),
        ],
    );
    assert_snapshot!(told.replace(world.root.to_str().unwrap(), ""), @"
    CREATE TABLE users (name TEXT, photo BLOB);
    name | photo
    one | (2 bytes)
    NULL | NULL
    error: Only a statement that reads may run.
    error: Only a statement that reads may run.
    error: app #1.db: too many attached databases - max 0
    error: a.txt: file is not a database
    error: /home/.kule/kule.db: unable to open database file: file:///home/.kule/kule.db?immutable=1
    error: The arguments are wrong: missing field `path`
    ");
    let endless = said(
        &mut world,
        [query("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n")],
    );
    assert!(endless.ends_with("\n100\n(more than 100 rows)\n"));
    assert_eq!(world.effects("t"), NOTHING);
}

#[test]
fn a_page_is_seen_in_chromium_with_its_errors() {
    let mut world = project(
        r#"cat > index.html <<'END'
<title>Shop</title><h1>Hello</h1><img src="gone.png"><form><input name="email"><input type="password"></form>
<script src="https://cdn.example.test/x.js"></script>
<script>alert(1); console.error("no", 42); document.querySelector("h1").innerText += " there"; missing()</script>
END"#,
    );
    let visit = |url: &str| Act::Tool("kule_web".into(), json!({"url": url}));
    let told = said(
        &mut world,
        [
            visit("localhost:8000"),
            Act::run(
                "python3 -m http.server 8000 > /dev/null 2>&1 & until curl -s localhost:8000 > /dev/null; do sleep 0.05; done",
            ),
            visit("http://localhost:8000/"),
            visit("file:///etc/passwd"),
        ],
    );
    let mut lines = Vec::from_iter(told.lines().map(|line| {
        if line.starts_with("- net::") { line.rsplit(' ').next().unwrap() } else { line }
    }));
    lines.sort();
    assert_snapshot!(lines.join("\n"), @"
        at http://localhost:8000/:3:96
    - 404 http://localhost:8000/gone.png
    - Uncaught ReferenceError: missing is not defined
    - no 42
    Console errors:
    Failed requests:
    Hello there
    Text:
    Title: Shop
    error: Give the address of a server in this task, such as http://localhost:3000.
    error: http://localhost:8000 did not load: net::ERR_CONNECTION_REFUSED. Is its server running?
    https://cdn.example.test/x.js
    image/jpeg /9j/
    ");
    let status = world.json("status t");
    assert_eq!(
        Vec::from_iter(status["network"].as_array().unwrap().iter().map(|tally| &tally["host"])),
        ["cdn.example.test"]
    );
    assert_eq!([&status["effects"], &status["home"]], [&json!([]); 2]);
}

#[test]
fn an_agent_that_never_connects_is_told_of_and_still_checked() {
    let world = scripted("--no-mcp", [Act::run("echo b > a.txt")]);
    world.sh(CHECKS);
    let ran = world.run("kule run --follow-ups 0 \"$PROMPT\"");
    assert!(
        ran.code == 5 && ran.stderr.contains("did not connect to Kule's MCP server"),
        "{ran:?}"
    );
}
