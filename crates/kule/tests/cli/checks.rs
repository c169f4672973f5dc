//! The definition of done: `kule verify`, and the follow-ups of `kule run`.

use insta::assert_snapshot;
use kule_testkit::{Act, MADE_UP_KEY, Model, Reply, World, offline, script};

use crate::fixture::*;

const PROJECT: &str = r#"mkdir .kule; echo good > a.txt; echo 90% > coverage.txt; cat > .kule/project.toml <<'END'
[checks]
test = "echo ran >> /tmp/runs; cat a.txt; grep -q good a.txt"
old = "false"
web = { run = "true", when = ["web/**"] }

[measures.coverage]
run = "cat coverage.txt; echo noise >&2"
min = 80
END"#;

fn doing(acts: impl IntoIterator<Item = Act>) -> World {
    let world = scripted("", acts);
    world.sh(&format!("{PROJECT}\nkule exec --agent claude-code -- true"));
    world
}

#[test]
fn verify_runs_the_checks_and_status_knows_when_they_are_stale() {
    let world = task(PROJECT);
    assert_snapshot!(world.transcript(&[
        "kule verify 2> /dev/null",
        "kule exec -q t -- sh -c 'echo bad > a.txt; echo 70 > coverage.txt'; kule status | grep Checks",
        "kule verify 2> /dev/null",
        "kule status | grep -A4 Checks; kule list | wc -l",
    ]), @"
    $ kule verify 2> /dev/null
    Checks
      fail  old  (exit code 1, and it fails without the task's changes too)
      pass  test
      pass  web
      pass  coverage  (90)
    $ kule exec -q t -- sh -c 'echo bad > a.txt; echo 70 > coverage.txt'; kule status | grep Checks
    Checks, stale: the copy has changed since; `kule verify` runs them
    $ kule verify 2> /dev/null
    Checks
      fail  old  (exit code 1, and it fails without the task's changes too)
      fail  test  (exit code 1)
            bad
      pass  web
      fail  coverage  (70, under 80)
            70
            noise
    [exit 5]
    $ kule status | grep -A4 Checks; kule list | wc -l
    Checks
      fail  old  (exit code 1, and it fails without the task's changes too)
      fail  test  (exit code 1)
      pass  web
      fail  coverage  (70, under 80)
    2
    ");
    task("").run("kule verify").failed(2, "has no checks");
}

#[test]
fn checks_run_once_for_a_content_and_only_where_due() {
    let mut world = doing([Act::run("echo very good > a.txt")]);
    let said = world.sh("kule run \"$PROMPT\"");
    assert!(
        said.contains("pass  test") && !said.contains("web") && !said.contains("Kule:"),
        "{said}"
    );
    world.set("PROMPT", script([Act::say("Nothing to do.")]));
    assert!(!world.sh("kule run -c \"$PROMPT\"").contains("checking"));
    world.inside("touch b.txt");
    world.set("PROMPT", script([Act::run("rm b.txt")]));
    world.sh("kule run -c \"$PROMPT\"");
    assert_eq!(world.inside("cat /tmp/runs"), "ran\n");
    world.set("PROMPT", script([Act::run("mkdir web; touch web/a.txt")]));
    assert!(world.sh("kule run -c \"$PROMPT\"").contains("pass  web"));
}

#[test]
fn neither_a_claim_nor_an_edit_of_the_checks_turns_one_green() {
    let world = doing([
        Act::run("echo bad > a.txt; echo '[checks]' > .kule/project.toml"),
        Act::say("All tests pass."),
    ]);
    for run in [
        "kule run --follow-ups 0 \"$PROMPT\"",
        "echo follow_ups = 0 > ~/.kule/config.toml; kule run \"$PROMPT\"",
    ] {
        let ran = world.run(run);
        assert!(
            ran.code == 5
                && ran.stdout.contains("fail  test  (exit code 1)\n")
                && !ran.stdout.contains("Kule:"),
            "{ran:?}"
        );
    }
}

#[test]
fn follow_ups_stop_at_the_limit() {
    // The scripted agent finds its script in the output that the follow-up quotes.
    let again = script([Act::run("cat /proc/sys/kernel/random/uuid >> a.txt")]);
    let mut world = doing([Act::run("cp again.txt a.txt")]);
    world.set("AGAIN", again);
    let ran = world.run("echo \"$AGAIN\" > again.txt; kule run \"$PROMPT\"");
    assert_eq!((ran.code, ran.stdout.matches("Kule: ").count()), (5, 3), "{ran:?}");
}

#[test]
fn a_cancel_ends_a_check_and_nothing_follows() {
    let world = scripted("", [Act::run("touch b.txt")]);
    let sleep = long_sleep(&world);
    world.sh(&format!("mkdir .kule; echo 'checks.slow = \"sleep {sleep}\"' > .kule/project.toml"));
    let run = Live::start(&world, "exec env --default-signal kule run \"$PROMPT\"");
    kule_testkit::until("the check starts", || processes_with(&sleep) == 1);
    world.sh(&format!("kill -INT {}", run.child.id()));
    let (said, code) = run.finish();
    assert!(
        said.contains("The turn was cancelled.") && !said.contains("Checks") && code == Some(130),
        "{said}"
    );
    assert_eq!(processes_with(&sleep), 0);
}

#[test]
fn a_mistake_in_the_checks_is_named() {
    for (text, why) in [
        ("checks.test = { cmd = \"x\" }", "unknown field `cmd`"),
        ("checks.test = \" \"", "its command is empty"),
        ("measures.size = \"x\"", "has a `min` or a `max`"),
    ] {
        world(&format!("mkdir .kule; echo '{text}' > .kule/project.toml"))
            .run("kule new")
            .failed(2, why);
    }
}

#[test]
fn the_real_claude_code_breaks_a_test_hears_of_it_and_ends_green() {
    offline(|| {
        let mut world = with_real_agents(PROJECT);
        let model =
            Model::new("change it", vec![Reply::shell("echo bad > a.txt"), Reply::text("Done.")])
                .and(
                    "exit code 1\nbad",
                    vec![Reply::shell("echo good again > a.txt"), Reply::text("Mended.")],
                );
        world.internet.serve("api.anthropic.com", model);
        world.set("ANTHROPIC_API_KEY", MADE_UP_KEY);
        assert_snapshot!(world.transcript(&["kule run 'change it' 2>&1 | grep -Ev '^  step|^kule:|ended before the host'"]), @"
        $ kule run 'change it' 2>&1 | grep -Ev '^  step|^kule:|ended before the host'
        • echo bad > a.txt
        Done.
        checking old
        checking test
        checking coverage
        Kule: not done yet, so the agent is told:
        This is Kule, not the user. These checks of the project pass without your changes, and fail with them. Fix the cause, and leave the checks as they are.

        test (`echo ran >> /tmp/runs; cat a.txt; grep -q good a.txt`): exit code 1
        bad
        • echo good again > a.txt
        Mended.
        checking old
        checking test
        checking coverage
        110 of 1000000 tokens in its context, 0.00 USD

        task 11111111: 1 change
        Passing
          pass  modified  a.txt  (text-files)
        Checks
          fail  old  (exit code 1, and it fails without the task's changes too)
          pass  test
          pass  coverage  (90)
        Connected to api.anthropic.com:443
        next: kule diff 11111111, then kule commit 11111111
        ");
    });
}

fn results(world: &World) -> Vec<String> {
    let verified: serde_json::Value =
        serde_json::from_str(&world.run("kule verify --json").stdout).unwrap();
    let line = |result: &serde_json::Value| {
        format!("{} {}", result["name"].as_str().unwrap(), result["state"].as_str().unwrap())
    };
    verified["results"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn a_failure_is_new_even_if_only_the_task_has_the_packages() {
    let world = task(
        "echo node_modules > .gitignore; echo good > a.txt; mkdir .kule
        printf '[checks]\\ntest = \"sh node_modules/runner/run\"' > .kule/project.toml",
    );
    assert_eq!(results(&world), ["test failed_before"]);
    world.inside("mkdir -p node_modules/runner; echo grep good a.txt > node_modules/runner/run; echo bad > a.txt");
    assert_eq!(results(&world), ["test failed"]);
    assert!(world.json("list")[1].is_null());
}

#[test]
fn new_files_are_held_to_the_structure() {
    let world = task(
        r#"mkdir .kule src; touch src/OldName.rs; cat > .kule/project.toml <<'END'
[structure]
"src/**/*.rs" = "snake_case"
"./web/*.tsx" = "Pascal case"
"docs/**" = "kebab-case"
"docs/ADR/*" = "any"
END"#,
    );
    world.inside("mkdir -p src/a web docs/ADR; echo 1 > src/OldName.rs; touch src/a/good_1.rs web/Good.test.tsx docs/a-b.md docs/ADR/A_b.md Other.txt");
    assert_eq!(results(&world), ["structure passed"]);
    world.inside("touch src/BadName.rs web/bad.tsx docs/a_b.md stray.rs");
    assert_snapshot!(world.transcript(&["kule verify 2> /dev/null"]), @"
    $ kule verify 2> /dev/null
    Checks
      fail  structure
            docs/a_b.md: a name in docs/** is kebab-case
            src/BadName.rs: a name in src/**/*.rs is snake_case
            stray.rs: such a file goes in src/**/*.rs
            web/bad.tsx: a name in /web/*.tsx is PascalCase
    [exit 5]
    ");
    world
        .run("echo '\"*.js\" = \"spongeCase\"' >> .kule/project.toml; kule new")
        .failed(2, "the styles are snake_case");
}

#[test]
fn the_usual_checks_are_found_without_settings() {
    let found = |files: &str| {
        let rules = world(files).sh("kule context show");
        rules.lines().filter_map(|line| line.strip_prefix("  - ")).collect::<Vec<_>>().join("; ")
    };
    let node =
        r#"printf '\xef\xbb\xbf{"scripts": {"test": "vitest", "lint": "eslint"}}' > package.json"#;
    assert_snapshot!([
        found("touch Cargo.toml; printf 'test:\\n' > Makefile"),
        found(&format!("{node}; touch pnpm-lock.yaml go.mod")),
        found(r#"echo '{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}' > package.json"#),
        found("printf '[tool.ruff]\\n[tool.pytest]' > pyproject.toml; touch uv.lock"),
        found("printf 'lint := no\\r\\nall check: a\\r\\n\\techo test: no' > Makefile"),
        found("touch Cargo.toml; mkdir .kule; echo '[checks]' > .kule/project.toml"),
    ].join("\n"), @"
    build: `cargo build --workspace`; lint: `cargo clippy --workspace`; test: `cargo test --workspace`
    build: `go build -o /dev/null ./...`; lint: `pnpm run lint`; lint-go: `go vet ./...`; test: `CI=true pnpm run test`; test-go: `go test ./...`

    lint: `uv run python -B -m ruff check`; test: `uv run python -B -m pytest`
    build: `make all`; test: `make check`
    ");
}

#[test]
fn found_checks_come_from_the_base_and_are_confirmed_once_on_a_terminal() {
    let makefile = "echo good > a.txt; printf 'test:\\n\\tgrep good a.txt' > Makefile";
    let world = task(makefile);
    world.inside("echo bad > a.txt");
    assert_eq!(results(&world), ["test failed"]);
    for (answer, code) in [("\r", "code 0 0"), ("n\r", "code 2 2")] {
        let world = task(makefile);
        let mut terminal = kule_testkit::Terminal::open(
            &world,
            "kule verify; first=$?; kule verify; echo code $first $?",
        );
        assert!(terminal.expect("[Y/n]").contains("test = \"make test\""));
        terminal.press(answer);
        terminal.expect(code);
    }
}

#[test]
fn a_timeout_ends_the_checks_too() {
    let world = scripted("", [Act::run("touch b.txt")]);
    world.sh("mkdir .kule; printf '[checks]\\none = \"sleep 600\"\\ntwo = \"sleep 600\"' > .kule/project.toml");
    let ran = world.run("kule run --timeout 3s \"$PROMPT\"");
    assert!(!ran.stdout.contains("checking two"));
    ran.failed(2, "it ran for over 3s");
}

#[test]
fn the_base_is_tried_unseen_with_the_hosts_that_the_task_was_allowed() {
    let world = crate::servers::with_docs("echo good > a.txt; mkdir .kule; cat > .kule/project.toml <<'END'
[checks]
test = 'curl -sf https://docs.example.test/ && grep good a.txt && until [ -e ~/go/now ]; do sleep 0.02; done'
END
mkdir ~/go; kule tools add ~/go");
    world.inside("echo bad > a.txt");
    let mut terminal = kule_testkit::Terminal::open(&world, "kule verify; echo code $?");
    terminal.expect("Allow it?");
    terminal.press("o\r");
    kule_testkit::until("the base is tried", || world.internet.requests().len() == 2);
    assert!(world.json("list")[1].is_null());
    world.sh("touch ~/go/now");
    terminal.expect("code 5");
}
