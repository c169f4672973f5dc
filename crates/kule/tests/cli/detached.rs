//! `run --detach`, with `attach`, `wait` and `stop`.

use kule_testkit::{Act, until};

use crate::fixture::*;

const UNTIL_GO: &str = "until [ -e /tmp/go ]; do sleep 0.02; done";

#[test]
fn a_detached_run_has_its_callers_environment_and_can_be_followed_and_awaited() {
    let world = scripted(
        "",
        [
            Act::say("Before.\n"),
            Act::run(UNTIL_GO),
            Act::run("echo $WORD > Makefile"),
            Act::say("After."),
        ],
    );
    let said =
        world.sh("echo \"$PROMPT\" | WORD=mine kule run --detach --name t --pass-env WORD -");
    assert!(said.contains("(t) runs in the background"), "{said}");
    let mut leaves = Live::start(&world, "exec kule attach");
    leaves.until("• until");
    drop(leaves);
    world.inside("touch /tmp/go");
    until("it has ended", || world.json("list")[0]["running"] == false);
    world.run("kule commit --approve").failed(3, "you have not been shown");
    assert!(world.sh("kule wait").contains("ask   created   Makefile"));
    assert_eq!(world.sh("kule attach | grep -cx 'Before.\\|After.'; kule commit --approve > /dev/null; cat Makefile"), "2\nmine\n");
}

#[test]
fn wait_exits_as_the_run_would_have() {
    for (last, options, code, says) in [
        (Act::run("touch b.txt"), "--commit", 0, "committed 1 file"),
        (Act::run("touch Makefile"), "--commit", 3, "the policy holds 1 effect"),
        (Act::run("rm a.txt"), "--follow-ups 0", 5, "fail  test"),
        (Act::Crash("out of cheese".into()), "", 2, "out of cheese"),
    ] {
        let world = scripted("", [last]);
        world.sh(&format!("mkdir .kule; printf '[checks]\\ntest = \"cat a.txt\"' > .kule/project.toml; kule run --detach {options} \"$PROMPT\""));
        let waited = world.run("kule wait 2>&1");
        assert!(waited.code == code && waited.stdout.contains(says), "{waited:?}");
    }
}

#[test]
fn a_bad_start_is_an_error_at_once_and_leaves_no_task() {
    let world = scripted("--needs-sign-in", []);
    world.run("kule run --detach hello").failed(2, "needs a sign-in");
    assert!(world.json("list")[0].is_null());
}

#[test]
fn stop_ends_an_agent_or_a_command_from_anywhere_and_keeps_the_work() {
    let mut world = scripted("", []);
    let sleep = long_sleep(&world);
    world.set("PROMPT", kule_testkit::script([Act::run(&format!("touch b.txt; sleep {sleep}"))]));
    world.sh("kule run --detach \"$PROMPT\"");
    let _command = Live::start(
        &world,
        &format!("exec kule exec -qc -- sh -c 'exec sleep {sleep}' 2> /dev/null"),
    );
    until("both run", || processes_with(&sleep) == 2);
    assert!(world.sh("kule stop").starts_with("stopped task"));
    until("both have ended", || processes_with(&sleep) == 0);
    assert!(world.sh("kule wait; kule stop").contains("nothing runs"));
    assert_eq!(world.effects(""), ["pass created b.txt"]);
}
