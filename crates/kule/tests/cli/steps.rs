//! Steps, rollback, rewind and forks.

use insta::assert_snapshot;

use crate::fixture::*;

#[test]
fn each_command_that_changes_files_is_a_step_to_rewind_to() {
    let world = git_task("echo 0 > a.txt");
    assert_snapshot!(world.transcript(&[
        "kule exec -qc -- sh -c 'echo 1 > a.txt'",
        "kule exec -qc -- git status --short",
        "kule exec -qc -- sh -c 'rm a.txt; touch b.txt'",
        "kule exec -qc -- git branch topic",
        "kule rewind --to 1",
        "kule exec -qc -- sh -c 'ls; cat a.txt; git branch'",
        "kule steps",
        "kule rewind --to 3",
        "kule exec -qc -- sh -c 'ls; git branch'",
        "kule rewind --to 0; kule status",
    ]), @"
    $ kule exec -qc -- sh -c 'echo 1 > a.txt'
    $ kule exec -qc -- git status --short
     M a.txt
    $ kule exec -qc -- sh -c 'rm a.txt; touch b.txt'
    $ kule exec -qc -- git branch topic
    $ kule rewind --to 1
    task 11111111 (t) is at step 1; `kule rewind 11111111 --to 3` takes that back
    $ kule exec -qc -- sh -c 'ls; cat a.txt; git branch'
    a.txt
    1
    * main
    $ kule steps
      0  0000-00-00 00:00:00  start
      1  0000-00-00 00:00:00  sh -c 'echo 1 > a.txt'  (a.txt)
      2  0000-00-00 00:00:00  sh -c 'rm a.txt; touch b.txt'  (a.txt, b.txt)
      3  0000-00-00 00:00:00  git branch topic  (git)
      4  0000-00-00 00:00:00  rewind to step 1  (a.txt, b.txt, git)
    $ kule rewind --to 3
    task 11111111 (t) is at step 3; `kule rewind 11111111 --to 4` takes that back
    $ kule exec -qc -- sh -c 'ls; git branch'
    b.txt
    * main
      topic
    $ kule rewind --to 0; kule status
    task 11111111 (t) is at step 0; `kule rewind 11111111 --to 5` takes that back
    task 11111111 (t): no changes
    ");
}

#[test]
fn rollback_by_path_can_be_taken_back() {
    let world = task("mkdir src; echo a > src/a.txt; echo b > src/b.txt; echo m > m.txt");
    world.inside("rm -r src; mkdir new; echo n > new/n.txt; mv m.txt moved.txt; touch kept.txt");
    let before = world.inside(LIST);
    let saved = world.json("rollback -- src/a.txt new/n.txt moved.txt")["saved_in"].clone();
    assert_eq!(world.effects(""), ["pass created kept.txt", "pass deleted src/b.txt"]);
    world.sh(&format!("kule gc; kule rewind --to {saved}"));
    assert_eq!(world.inside(LIST), before);
}

#[test]
fn rollback_after_a_commit_goes_back_to_what_was_committed() {
    let world = task("echo 0 > a.txt");
    world.inside("echo 1 > a.txt; echo 1 > b.txt");
    world.sh("kule commit");
    world.inside("echo 2 > a.txt; rm b.txt");
    world.sh("kule rollback");
    assert_eq!(world.inside("cat a.txt b.txt"), "1\n1\n");
}

#[test]
fn work_that_was_undone_is_pending_at_every_step() {
    let world = task("");
    world.inside("touch a.txt");
    world.sh("kule commit");
    world.inside("touch b.txt");
    world.inside("touch c.txt");
    world.sh("kule undo; kule rewind --to 2");
    assert_eq!(world.effects(""), ["pass created a.txt", "pass created b.txt"]);
}

#[test]
fn they_leave_ignored_paths_alone() {
    let world = task("echo build > .gitignore; mkdir build; echo old > build/out");
    world.inside("echo new > build/out; mkdir -p src/build; touch src/build/out src/a.txt");
    world.sh("kule rewind --to 0");
    assert_eq!(
        world.inside("cat build/out; find src -type f; touch b.txt"),
        "new\nsrc/build/out\n"
    );
    world.sh("kule rollback");
    assert_eq!(world.inside("cat build/out"), "new\n");
    assert_eq!(world.effects(""), NOTHING);
}

#[test]
fn rollback_of_an_ignore_rule_saves_what_it_hid() {
    let world = task("");
    world.inside("echo hidden > .gitignore; echo precious > hidden");
    world.sh("kule rollback");
    assert_eq!(world.inside("ls -A"), "");
    world.sh("kule rewind --to 2");
    assert_eq!(world.inside("cat hidden"), "precious\n");
}

#[test]
fn they_work_in_a_live_task_and_save_its_unsaved_work() {
    let world = task("echo 0 > a.txt");
    let mut shell = Live::shell(&world, "t");
    shell.ask("set -m; sleep 600 & sleep 601 & kill -STOP $!; wait $!; echo 1 > a.txt; echo done");
    assert_eq!(world.json("rollback")["saved_in"], 1);
    assert_eq!(shell.ask("cat a.txt"), "0");
    world.sh("kule rewind --to 1");
    assert_eq!(shell.ask("cat a.txt"), "1");
    // The job that was running runs on, and the one that was suspended stays so.
    assert_eq!(
        shell.ask("echo $(for job in $(jobs -p); do grep -c stopped /proc/$job/status; done)"),
        "0 1"
    );
}

#[test]
fn a_write_through_a_mapping_is_reviewed_though_a_step_trusted_the_files_times() {
    let world = task("");
    let mapping = r#"import mmap, sys, time
file = open("a.txt", "w+b", 0); file.write(b"-\n"); shared = mmap.mmap(file.fileno(), 0)
for line in sys.stdin: shared[0] = ord(line[0]); time.sleep(0.05); print("written", flush=True)"#;
    let mut writer = Live::start(&world, &format!("exec kule exec -q t -- python3 -c '{mapping}'"));
    for letter in ["a", "b"] {
        writer.ask(letter);
        world.inside("true");
        assert!(world.sh("kule diff t").ends_with(&format!("+{letter}\n")));
    }
    writer.ask("c");
    writer.finish();
    world.sh(&format!("kule rewind t --to {}", world.json("rollback t")["saved_in"]));
    assert_eq!(world.inside("cat a.txt"), "c\n");
}

#[test]
fn a_fork_goes_its_own_way() {
    let world = git_task("seq 9 > a.txt");
    world.inside("sed -i s/1/one/ a.txt; git commit -qam one");
    world.inside("touch later.txt");
    world.sh("kule new --from t --name now; kule new --from t --step 1 --name early; kule rm --force t; kule gc");
    assert_eq!(
        world.effects("now"),
        ["pass modified a.txt", "pass created later.txt", "ask modified git branch main"]
    );
    assert_eq!(
        world.in_task("early", "git fsck; git status --short; git log --format=%s; ls"),
        "one\nstart\na.txt\n"
    );
    world.in_task("early", "touch own.txt");
    assert_eq!(world.in_task("now", "ls"), "a.txt\nlater.txt\n");
}

#[test]
fn what_a_copy_of_the_home_lost_is_noticed_without_a_restart() {
    let world = task("echo a > a.txt");
    world.inside("echo b > b.txt");
    world.sh("flock ~/.kule/tasks/*/keeper.alive true");
    world.await_sweeps();
    world
        .sh("chmod -R u+r ~/.kule; cp -a ~/.kule ../copied; rm ../copied/tasks/*/copy/files/b.txt");
    let said = world.run("kule --home ../copied status").stderr;
    assert!(said.contains("home was copied") && said.contains("--to 1"), "{said}");
    assert_eq!(world.run("kule status").stderr, "");
}

#[test]
fn after_a_restart_lost_writes_are_noticed_and_mended() {
    let world = task("");
    world.inside("echo precious > a.txt");
    world.sh("kule status; flock ~/.kule/tasks/*/keeper.alive truncate -s 0 ~/.kule/tasks/*/copy/files/a.txt");
    rusqlite::Connection::open(world.kule_home().join("kule.db"))
        .unwrap()
        .execute("UPDATE tasks SET boot = 'an earlier one'", [])
        .unwrap();
    assert!(world.run("kule status").stderr.contains("the machine has restarted"));
    world.sh("kule rewind --to 1");
    assert_eq!(world.inside("cat a.txt"), "precious\n");
}

#[test]
fn rewind_puts_back_what_a_later_ignore_rule_hid() {
    let world = task("");
    world.inside("echo one > a.txt");
    world.inside("echo '*.txt' > .gitignore; echo two > a.txt; touch b.txt");
    world.sh("kule rewind --to 1");
    assert_eq!(world.inside("ls -A; cat a.txt"), "a.txt\none\n");
    world.sh("kule rewind --to 3");
    assert_eq!(world.inside("ls; cat a.txt"), "a.txt\nb.txt\ntwo\n");
}

#[test]
fn a_fork_from_a_step_has_the_ignored_paths_that_were_committed() {
    let world = task("echo dist > .gitignore; mkdir dist; echo old > dist/a");
    world.inside("echo new > dist/a; echo new > dist/b");
    world.sh("kule commit --include-ignored");
    world.inside("touch a.txt");
    world.sh("kule new --from t --step 1 --name fork; kule commit fork --include-ignored");
    assert_eq!(world.sh("cat dist/*"), "new\nnew\n");
}

#[test]
fn taking_a_rollback_back_leaves_committed_work_committed() {
    let world = task("");
    world.inside("touch a.txt b.txt");
    let said = world.sh("kule commit -- a.txt > /dev/null; kule rollback");
    world.sh(said.split('`').nth(1).unwrap());
    assert_eq!(world.effects(""), ["pass created b.txt"]);
}
