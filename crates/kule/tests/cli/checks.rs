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
        said.contains("The turn was cancelled.") && !said.contains("Checks") && code == Some(0),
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
