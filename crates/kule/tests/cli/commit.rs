//! Approval, partial commits, undo and redo.

use insta::assert_snapshot;

use crate::fixture::*;

#[test]
fn approval_covers_only_what_was_shown_as_it_is_now() {
    let world = task("");
    world.inside("echo one: > Makefile; echo a > a.txt");
    world.run("kule commit --approve").failed(3, "you have not been shown 1 effect");
    world.sh("kule diff -- a.txt");
    world.run("kule commit --approve").failed(3, "you have not been shown");
    world.sh("kule status");
    world.inside("echo two: > Makefile");
    world.run("kule commit --approve").failed(3, "you have not been shown");
    assert!(world.tree(false).is_empty());
    assert_eq!(world.run("kule status --exit-code").code, 3);
    assert_eq!(world.sh("kule commit --approve > /dev/null; cat Makefile a.txt"), "two:\na\n");
}

#[test]
fn a_digest_names_exactly_one_review() {
    let world = task("");
    world.inside("echo one: > Makefile");
    let digest = world.json("status")["digest"].as_str().unwrap().to_owned();
    world.run(&format!("kule commit --reviewed {digest}")).failed(3, "the policy holds");
    world.inside("touch passing.txt");
    world
        .run(&format!("kule commit --approve --reviewed {digest}"))
        .failed(3, "has changed since that review");
    world.inside("rm passing.txt");
    assert_eq!(
        world.sh(&format!("kule commit --approve --reviewed {digest} > /dev/null; ls")),
        "Makefile\n"
    );
}

#[test]
fn denied_effects_never_go_in() {
    let world = git_task("touch keep.txt");
    world.inside("echo a > a.txt; echo x > .git/hooks/pre-push; mkfifo pipe; echo x > root.sh; chmod 4755 root.sh");
    assert_snapshot!(world.transcript(&["kule status", "kule commit", "kule commit --approve", "kule commit --approve", "ls . .git/hooks/pre-push", "kule rollback", "kule status"]), @"
    $ kule status
    task 11111111 (t): 4 changes
    Passing
      pass  created   a.txt  (text-files)
    Denied: Git would run it outside the sandbox, and no diff would show it.
      deny  created   git hook pre-push  (git-hooks)
    Denied: A setuid or setgid file runs with its owner's rights.
      deny  created   root.sh  (setuid)
                      mode 4755
    Denied: Devices, FIFOs and sockets are not content.
      deny  created   pipe  (special-files)
                      a FIFO
    next: kule diff 11111111, then kule commit 11111111 --approve
    $ kule commit
    ! kule: the policy holds 3 effects, so nothing was applied
    !   deny  pipe  (special-files)
    !   deny  root.sh  (setuid)
    !   deny  git hook pre-push  (git-hooks)
    ! hint: look with `kule diff 11111111`; then add --approve, which applies all that is not denied
    [exit 3]
    $ kule commit --approve
    committed 1 file (commit 22222222 of task 11111111)
    left in the task, since it is denied or goes with something that is:
      deny  created   pipe  (special-files)
                      a FIFO
      deny  created   root.sh  (setuid)
                      mode 4755
      deny  created   git hook pre-push  (git-hooks)
    $ kule commit --approve
    ! kule: all of it is denied, so nothing was applied
    !   deny  pipe  (special-files)
    !   deny  root.sh  (setuid)
    !   deny  git hook pre-push  (git-hooks)
    ! hint: throw it away with `kule rollback 11111111`
    [exit 3]
    $ ls . .git/hooks/pre-push
    .:
    a.txt
    keep.txt
    ! ls: cannot access '.git/hooks/pre-push': No such file or directory
    [exit 2]
    $ kule rollback
    rolled back 2 files and git changes; `kule rewind 11111111 --to 2` takes that back
    $ kule status
    task 11111111 (t): no changes
    ");
}

#[test]
fn some_paths_go_in_and_the_rest_stays_pending() {
    let world = task("mkdir old; echo 1 > old/1.txt; echo 2 > old/2.txt; echo m > m.txt");
    world.inside("rm -r old; mkdir -p new/deep; echo a > new/deep/a.txt; echo b > new/b.txt; mv m.txt moved.txt; touch Makefile");
    world.sh("kule commit -- new/deep old/1.txt m.txt");
    assert_eq!(world.sh("find . -type f | sort"), "./moved.txt\n./new/deep/a.txt\n./old/2.txt\n");
    assert_eq!(
        world.effects(""),
        ["ask created Makefile", "pass created new/b.txt", "pass deleted old/2.txt"]
    );
    world.sh("kule commit --approve");
    assert_eq!(world.sh(LIST), world.inside(LIST));
}

#[test]
fn chosen_hunks_go_in_and_the_rest_stays_pending() {
    let world = task("seq 30 > a.txt");
    world.inside("sed -i 's/^2$/two/; s/^15$/fifteen/; s/^29$/last/' a.txt; echo b > b.txt; echo c: > Makefile");
    assert_snapshot!(world.transcript(&["printf 'y\\ny\\nn\\n?\\ny\\nn\\n' | kule commit -p", "grep '[a-z]' a.txt Makefile", "kule diff --stat", "kule undo", "kule diff --stat"]), @r"
    $ printf 'y\ny\nn\n?\ny\nn\n' | kule commit -p
    committed 2 files (commit 11111111 of task 22222222)
    still pending: 2 changes
    ! ask   created   Makefile  (run-unasked)
    ! @@ -0,0 +1 @@
    ! +c:
    ! Commit this change? [y,n,a,d,q,?] 
    ! pass  modified  a.txt  (text-files)
    ! @@ -1,5 +1,5 @@
    !  1
    ! -2
    ! +two
    !  3
    !  4
    !  5
    ! Commit hunk 1 of 3? [y,n,a,d,q,?] 
    ! @@ -12,7 +12,7 @@
    !  12
    !  13
    !  14
    ! -15
    ! +fifteen
    !  16
    !  17
    !  18
    ! Commit hunk 2 of 3? [y,n,a,d,q,?] 
    ! @@ -26,5 +26,5 @@
    !  26
    !  27
    !  28
    ! -29
    ! +last
    !  30
    ! Commit hunk 3 of 3? [y,n,a,d,q,?] 
    ! y: yes   n: no   a: this and the rest of the file
    ! d: none of the rest of the file   q: commit what is chosen so far
    ! Commit hunk 3 of 3? [y,n,a,d,q,?] 
    ! pass  created   b.txt  (text-files)
    ! @@ -0,0 +1 @@
    ! +b
    ! Commit this change? [y,n,a,d,q,?] 
    $ grep '[a-z]' a.txt Makefile
    a.txt:two
    a.txt:last
    Makefile:c:
    $ kule diff --stat
    pass  modified  a.txt  +1 -1
    pass  created   b.txt  +1 -0
    2 changes, 2 lines added, 1 removed
    $ kule undo
    took back 2 files (commit 11111111 of task 22222222)
    $ kule diff --stat
    ask   created   Makefile  +1 -0
    pass  modified  a.txt     +3 -3
    pass  created   b.txt     +1 -0
    3 changes, 5 lines added, 3 removed
    ");
}

#[test]
fn a_file_made_committed_and_deleted_again_is_an_effect() {
    let world = task("");
    world.inside("mkdir new; echo a > new/a.txt");
    world.sh("kule commit");
    world.inside("rm -r new");
    assert_eq!(world.effects(""), ["pass deleted new/a.txt"]);
    assert_eq!(world.sh("kule commit > /dev/null; ls"), "");
}

#[test]
fn ignored_paths_stay_in_the_task_until_they_are_asked_for() {
    let world = git_task(
        "printf 'node_modules\\n*.log\\n' > .gitignore; echo '{}' > package.json; echo old > tracked.log; git add -f tracked.log",
    );
    world.inside(r#"mkdir -p node_modules/pad/.bin; echo x > node_modules/pad/index.js; ln -s ../index.js node_modules/pad/.bin/pad; echo '{"dependencies": {"pad": "1.0.0"}}' > package.json; echo new > tracked.log; echo x > debug.log"#);
    assert_snapshot!(world.transcript(&[
        "kule status",
        "kule commit --approve",
        "kule commit --include-ignored -- node_modules",
        "ls . node_modules/pad",
        "kule undo",
        "ls",
        "kule rollback; kule exec -qc -- ls",
    ]), @"
    $ kule status
    task 11111111 (t): 2 changes
    Passing
      pass  modified  tracked.log  (text-files)
    Waiting for you: It decides which packages are installed, and their install scripts run.
      ask   modified  package.json  (manifests)
                      adds a package: pad 1.0.0
    Ignored, and left in the task: debug.log, node_modules/
    next: kule diff 11111111, then kule commit 11111111 --approve
    $ kule commit --approve
    committed 2 files (commit 22222222 of task 11111111)
    dependencies stay in the task: node_modules/; install them again, or `kule commit 11111111 --include-ignored -- node_modules`
    $ kule commit --include-ignored -- node_modules
    committed 2 files (commit 33333333 of task 11111111)
    with ignored paths: node_modules/
    $ ls . node_modules/pad
    .:
    node_modules
    package.json
    tracked.log

    node_modules/pad:
    index.js
    $ kule undo
    took back 2 files (commit 33333333 of task 11111111)
    $ ls
    package.json
    tracked.log
    $ kule rollback; kule exec -qc -- ls
    nothing to roll back in task 11111111 (t)
    debug.log
    node_modules
    package.json
    tracked.log
    ");
}

#[test]
fn asking_for_an_ignored_folder_covers_the_repositories_in_it_and_no_other() {
    let world = git_task("echo deps > .gitignore");
    world.inside("git clone -q . deps/library; git tag v1");
    world.sh("kule commit --include-ignored -- deps; git -C deps/library fsck");
    assert_eq!(world.effects(""), ["ask created git tag v1"]);
}

#[test]
fn asking_for_an_ignored_path_approves_no_deletion_outside_it() {
    let world = task("echo build > .gitignore; echo all: > Makefile");
    world.inside("mkdir build; mv Makefile build");
    world.sh("kule commit --include-ignored -- build; cmp Makefile build/Makefile");
    assert_eq!(world.effects(""), ["ask deleted Makefile"]);
}

#[test]
fn a_rule_that_the_task_adds_hides_only_new_paths_and_asks() {
    let world = git_task("echo a > a.txt");
    world.sh("echo u > untracked.txt; kule rm t; kule new");
    world.inside("echo '*' > .gitignore; echo b > a.txt; echo v > untracked.txt; touch new.txt");
    assert_eq!(
        world.effects(""),
        ["ask created .gitignore", "pass modified a.txt", "pass modified untracked.txt"]
    );
    assert_eq!(world.json("status")["ignored"], serde_json::json!(["new.txt"]));
}

#[test]
fn no_link_is_followed_when_a_folder_is_swapped_for_one() {
    let setup = "mkdir src ../outside; echo a > src/a.txt; echo a > ../outside/a.txt; echo dummy-secret > ../outside/secret.txt";
    let world = task(setup);
    world.inside("echo b > src/a.txt; echo n > src/new.txt");
    world.sh("kule status; mv src ../was; ln -s ../outside src");
    world.run("kule commit").failed(4, "conflicts");
    assert_eq!(world.sh("cd ../outside; ls; cat a.txt"), "a.txt\nsecret.txt\na\n");

    let world = task(setup);
    world.inside("echo b > src/a.txt");
    world.sh("kule status");
    world.inside(&format!("rm -r src; ln -s {}/outside src", world.root.display()));
    assert_eq!(world.effects(""), ["ask modified src", "pass deleted src/a.txt"]);
    assert_eq!(world.run("kule diff | grep secret; grep -r dummy-secret ~/.kule").stdout, "");
    world.sh("kule commit --approve; kule undo");
    assert_eq!(
        world.sh("cat src/a.txt; cd ../outside; ls; cat a.txt"),
        "a\na.txt\nsecret.txt\na\n"
    );
}

#[test]
fn commit_does_not_end_or_wait_for_a_run() {
    let world = task("");
    let mut shell = Live::shell(&world, "t");
    shell.ask("echo one > a.txt; echo done");
    assert_eq!(world.sh("kule commit > /dev/null; cat a.txt"), "one\n");
    assert_eq!(shell.ask("echo two > a.txt; echo alive"), "alive");
    assert_eq!(world.effects(""), ["pass modified a.txt"]);
}

#[test]
fn undo_touches_only_the_commits_own_paths() {
    let world = git_task(
        "mkdir .kule; printf '[copy]\\nskip = [\"tmp\"]' > .kule/project.toml; echo '*.log' > .gitignore; echo a > a.txt; mkdir tmp; touch tmp/skipped old.log",
    );
    world.inside("echo b > a.txt; mkdir new; echo n > new/n.txt");
    world.sh("kule commit; touch new/mine.txt new/debug.log untracked.txt tmp/more");
    let mut expected = world.tree(true);
    assert!(world.sh("kule undo").contains("kept, for what else they hold: new/"));

    let mut found = world.tree(true);
    assert!(found.remove("a.txt").unwrap().ends_with(" a\\n"));
    expected.retain(|path, _| path != "a.txt" && path != "new/n.txt");
    assert_eq!(found, expected);
}

#[test]
fn undo_refuses_a_damaged_checkpoint() {
    let world = task("echo precious > a.txt; echo other > b.txt");
    world.inside("echo new > a.txt; echo new > b.txt");
    world.sh("kule commit; blob=$(grep -rl precious ~/.kule/blobs); chmod u+w $blob; echo prXcious > $blob");
    let before = world.tree(true);
    world.run("kule undo").failed(2, "the saved content of a.txt is damaged");
    assert_eq!(world.tree(true), before);
}

#[test]
fn any_older_commit_can_be_undone_and_redone() {
    let world = task("seq 20 > a.txt");
    world.inside("sed -i s/^1$/one/ a.txt; touch first.txt");
    let first = world.json("commit")["commit"].as_str().unwrap().to_owned();
    world.inside("sed -i s/^20$/twenty/ a.txt");
    world.sh(&format!("kule commit; sed -i s/^10$/ten/ a.txt; kule undo --commit {}", &first[..6]));
    assert_eq!(world.sh("grep '[a-z]' a.txt; ls"), "ten\ntwenty\na.txt\n");
    assert_eq!(world.sh("kule diff | grep '^[-+][a-z0-9]'"), "-1\n+one\n");
    world.run(&format!("kule undo --commit {first}")).failed(2, "already undone");

    assert_eq!(
        world.sh("kule redo > /dev/null; grep '[a-z]' a.txt; ls"),
        "one\nten\ntwenty\na.txt\nfirst.txt\n"
    );
    assert_eq!(world.effects(""), NOTHING);
}

#[test]
fn redo_after_a_rollback_leaves_no_reverse_change_pending() {
    let world = task("echo a > a.txt");
    world.inside("echo b > a.txt");
    world.sh("kule commit; kule undo; kule rollback; kule redo; kule commit");
    assert_eq!(world.sh("cat a.txt"), "b\n");
}

#[test]
fn an_undo_that_conflicts_changes_nothing_and_can_become_a_task() {
    let world = task("echo a > a.txt; echo b > b.txt");
    world.inside("echo task > a.txt; echo task > b.txt");
    assert_snapshot!(world.transcript(&[
        "kule commit; echo mine > a.txt",
        "kule undo",
        "cat a.txt b.txt",
        "kule undo --as-task",
        "kule exec -qc -- cat a.txt b.txt",
        "kule commit",
        "kule exec -qc -- sh -c 'echo resolved > a.txt'; kule commit; cat a.txt b.txt",
    ]), @"
    $ kule commit; echo mine > a.txt
    committed 2 files (commit 11111111 of task 22222222)
    $ kule undo
    ! kule: a.txt has changed since commit 11111111
    ! hint: `kule undo --as-task --commit 11111111` puts the reverse change to its files in a new task, with conflicts marked
    [exit 4]
    $ cat a.txt b.txt
    mine
    task
    $ kule undo --as-task
    task 33333333 holds the reverse of commit 11111111
      a.txt holds conflict markers
    $ kule exec -qc -- cat a.txt b.txt
    <<<<<<< as it is now (kule)
    mine
    =======
    a
    >>>>>>> before the commit (kule)
    b
    $ kule commit
    ! kule: a.txt holds conflict markers
    ! hint: resolve them in task 33333333, yourself or by asking the agent
    [exit 4]
    $ kule exec -qc -- sh -c 'echo resolved > a.txt'; kule commit; cat a.txt b.txt
    committed 2 files (commit 44444444 of task 33333333)
    resolved
    b
    ");
}

#[test]
fn a_file_larger_than_memory_commits_and_undoes() {
    let world =
        task("truncate -s 300M big.png; echo start | dd of=big.png conv=notrunc status=none");
    let sum = "cksum < big.png";
    let original = world.sh(sum);
    let changed = world.inside(&format!("echo end >> big.png; {sum}"));
    let limited =
        |command: &str| world.sh(&format!("ulimit -d 150000; kule {command} > /dev/null; {sum}"));
    assert_eq!(limited("commit"), changed);
    assert_eq!(limited("undo"), original);
}

#[test]
fn redo_knows_work_that_the_task_has_built_on() {
    let world = task("");
    world.inside("echo 1 > a.txt");
    world.sh("kule commit");
    world.inside("echo 2 > a.txt");
    assert_eq!(world.sh("{ kule undo; kule redo; kule commit; kule undo; kule undo; kule redo; kule redo; } > /dev/null; cat a.txt"), "2\n");
    assert_eq!(world.effects(""), NOTHING);
}

#[test]
fn an_ignored_path_that_changed_on_both_sides_can_be_merged() {
    let world = task(
        "printf 'build\\n*.o\\n' > .gitignore; mkdir build; echo base > build/out; touch old.o",
    );
    world.inside("echo task > build/out; rm old.o");
    assert!(world.sh("kule status").contains("build/, old.o (deleted)"));
    world
        .run("echo mine > build/out; kule commit --include-ignored -- build")
        .failed(4, "--include-ignored`");
    world.sh("kule sync --include-ignored");
    world.inside("grep mine build/out; echo both > build/out");
    assert_eq!(
        world.sh("kule commit --include-ignored -- build > /dev/null; cat build/out old.o"),
        "both\n"
    );
}

#[test]
fn redo_of_ignored_paths_can_be_built_on() {
    let world = task("echo dist > .gitignore; mkdir dist; echo 0 > dist/a");
    world.inside("echo 1 > dist/a");
    world.sh("kule commit --include-ignored; kule undo; kule redo");
    world.inside("echo 0 > dist/a");
    assert_eq!(world.sh("kule commit --include-ignored > /dev/null; cat dist/a"), "0\n");
}

#[test]
fn a_virtualenv_that_ignores_itself_is_no_effect() {
    let world = task("");
    world.inside("mkdir .venv; echo '*' > .venv/.gitignore; touch .venv/pyvenv.cfg");
    assert_eq!(world.effects(""), NOTHING);
}
