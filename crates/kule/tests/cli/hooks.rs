//! A project's hooks, and `run --commit`.

use kule_testkit::{Act, World};

use crate::fixture::*;

fn with(settings: &str, work: &str) -> World {
    let world = scripted("", [Act::run(work)]);
    world.sh(&format!("git init -q; echo deps > .gitignore; mkdir .kule; cat > .kule/project.toml <<'END'\n{settings}\nEND"));
    world
}

#[test]
fn setup_runs_in_the_sandbox_until_it_has_succeeded() {
    let world = with(
        "[hooks]\nsetup = 'echo ran >> deps; touch ~/made; ls /tmp/mended'",
        "cat deps > b.txt",
    );
    let ran = world.run("kule exec --name t -- touch /tmp/mended");
    assert!(
        ran.code == 0 && ran.stderr.contains("setup hook failed (exit code 2)\nkule: setup: ls:"),
        "{ran:?}"
    );
    world.sh("kule exec t --no-setup -- true; kule run t \"$PROMPT\"");
    assert_eq!(world.in_task("t", "cat b.txt deps"), "ran\n".repeat(4));
    assert!(!world.folder.join("deps").exists() && !world.home.join("made").exists());
}

#[test]
fn after_turn_runs_before_the_checks() {
    let world = with(
        "[hooks]\nafter_turn = 'sed -i s/b/B/ a.txt'\n[checks]\ntest = '! grep b a.txt'",
        "echo b > a.txt",
    );
    assert!(world.sh("kule run --commit \"$PROMPT\"; kule steps").contains("the after_turn hook"));
    assert_eq!(world.sh("cat a.txt"), "B\n");
}

#[test]
fn before_commit_stops_a_commit_and_cannot_slip_anything_into_one() {
    let world = with(
        "[hooks]\nbefore_commit = 'grep -v bad a.txt || { echo it is bad; exit 1; }; sh a.txt'",
        "echo bad > a.txt; : > .kule/project.toml",
    );
    world.sh("kule run \"$PROMPT\"");
    world.run("kule commit --approve").failed(5, "  it is bad");
    world.inside("echo 'touch Makefile' > a.txt");
    world.run("kule commit --approve").failed(3, "you have not been shown");
    world.inside("echo bad > a.txt");
    assert_eq!(world.sh("kule commit --no-verify -- a.txt > /dev/null; cat a.txt"), "bad\n");
}

#[test]
fn run_commits_only_what_passes_and_is_green() {
    let check = "[checks]\ntest = 'grep a a.txt'";
    for (work, code) in [("echo b > a.txt", 5), ("touch b.txt Makefile", 3), ("touch b.txt", 0)] {
        let world = with(check, work);
        assert_eq!(world.run("kule run --follow-ups 0 --commit \"$PROMPT\"").code, code);
        assert_eq!(
            (world.sh("cat a.txt"), world.folder.join("b.txt").exists()),
            ("a\n".into(), code == 0)
        );
    }
    let world = with(check, "true");
    world
        .run("kule exec -- sh -c 'echo b > a.txt'; kule run -c --commit \"$PROMPT\"")
        .failed(5, "not green");
}

#[test]
fn a_misspelt_hook_is_named() {
    with("[hooks]\nafter-turn = 'true'", "")
        .run("kule new")
        .failed(2, "expected one of `setup`, `after_turn`");
}

#[test]
fn no_setup_holds_for_the_try_of_a_check_on_the_base() {
    let settings = "[hooks]\nsetup = 'touch deps'\n[checks]\ntest = 'test -e deps'";
    let said = with(settings, "touch b.txt").sh("kule run --no-setup \"$PROMPT\"");
    assert!(said.contains("it fails without the task's changes too"), "{said}");
}
