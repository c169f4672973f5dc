//! The main loop, and how commands find their task.

use insta::assert_snapshot;

use crate::fixture::*;

#[test]
fn the_main_loop() {
    let world = world("mkdir src; echo 'fn main() {}' > src/main.rs");
    assert_snapshot!(world.transcript(&[
        "kule list",
        "kule exec -- sh -c 'echo hello > NOTES.md; mv src lib; echo made'",
        "kule exec -c -- sh -c 'echo all: > Makefile; exit 7'",
        "ls",
        "kule list",
        "kule commit",
        "kule commit --approve",
        "ls",
        "kule status",
        "kule undo",
        "ls",
        "kule rollback",
        "kule log",
    ]), @"
    $ kule list
    no tasks; `kule run PROMPT` or `kule exec -- COMMAND` starts one
    $ kule exec -- sh -c 'echo hello > NOTES.md; mv src lib; echo made'
    made
    ! task 11111111: 2 changes
    ! Passing
    !   pass  created   NOTES.md  (text-files)
    !   pass  moved     src/main.rs → lib/main.rs  (source-files)
    ! next: kule diff 11111111, then kule commit 11111111
    $ kule exec -c -- sh -c 'echo all: > Makefile; exit 7'
    ! If it works outside, --explain lists what the sandbox kept from it.
    ! task 11111111: 3 changes
    ! Passing
    !   pass  created   NOTES.md  (text-files)
    !   pass  moved     src/main.rs → lib/main.rs  (source-files)
    ! Waiting for you: A build tool, test runner or shell runs it without being asked to.
    !   ask   created   Makefile  (run-unasked)
    ! next: kule diff 11111111, then kule commit 11111111 --approve
    [exit 7]
    $ ls
    src
    $ kule list
    /world/project
      11111111  0000-00-00 00:00:00  4 files pending
    $ kule commit
    ! kule: the policy holds 1 effect, so nothing was applied
    !   ask   Makefile  (run-unasked)
    ! hint: look with `kule diff 11111111`; then add --approve, which applies all that is not denied
    [exit 3]
    $ kule commit --approve
    committed 4 files (commit 22222222 of task 11111111)
    $ ls
    Makefile
    NOTES.md
    lib
    $ kule status
    task 11111111: no changes
    $ kule undo
    took back 4 files (commit 22222222 of task 11111111)
    $ ls
    src
    $ kule rollback
    rolled back 4 files; `kule rewind 11111111 --to 2` takes that back
    $ kule log
    0000-00-00 00:00:00  created
    0000-00-00 00:00:00  started sh -c 'echo hello > NOTES.md; mv src lib; echo made'
    0000-00-00 00:00:00  ended with code 0
    0000-00-00 00:00:00  step 1, 3 files: sh -c 'echo hello > NOTES.md; mv src lib; echo made'
    0000-00-00 00:00:00  started sh -c 'echo all: > Makefile; exit 7'
    0000-00-00 00:00:00  ended with code 7
    0000-00-00 00:00:00  step 2, 1 file: sh -c 'echo all: > Makefile; exit 7'
    0000-00-00 00:00:00  commit 22222222, 4 files
    0000-00-00 00:00:00  undo of commit 22222222
    0000-00-00 00:00:00  rollback, 4 files
    0000-00-00 00:00:00  step 3, 4 files: rollback
    ");
}

#[test]
fn status_in_json_has_the_promised_fields() {
    let world = git_task("echo a > a.txt; echo b > b.txt; echo c > c.txt");
    world.inside("mv a.txt moved.txt; rm b.txt; echo more >> c.txt; touch .envrc; git tag v1");
    assert_snapshot!(world.transcript(&["kule status --json | python3 -m json.tool --indent 1 --no-ensure-ascii"]), @r#"
    $ kule status --json | python3 -m json.tool --indent 1 --no-ensure-ascii
    {
     "task": "11111111",
     "name": "t",
     "workspace": "/world/project",
     "digest": "22222222",
     "verdict": "ask",
     "effects": [
      {
       "path": ".envrc",
       "change": "created",
       "verdict": "ask",
       "rules": [
        "run-unasked",
        "dot-paths"
       ],
       "notes": []
      },
      {
       "path": "b.txt",
       "change": "deleted",
       "verdict": "pass",
       "rules": [
        "text-files"
       ],
       "notes": []
      },
      {
       "path": "c.txt",
       "change": "modified",
       "verdict": "pass",
       "rules": [
        "text-files"
       ],
       "notes": []
      },
      {
       "path": "moved.txt",
       "from": "a.txt",
       "change": "moved",
       "verdict": "pass",
       "rules": [
        "text-files"
       ],
       "notes": []
      },
      {
       "git": "tag v1",
       "repository": ".git",
       "meaning": "at ec1c590",
       "change": "created",
       "verdict": "ask",
       "rules": [
        "git-refs"
       ],
       "notes": []
      }
     ],
     "ignored": [],
     "conflicts": [],
     "merged": [],
     "shared": [],
     "checks": {
      "results": [],
      "is_stale": false
     },
     "network": [],
     "home": []
    }
    "#);
}

#[test]
fn a_new_task_that_holds_nothing_is_removed() {
    let world = world("echo a > a.txt; echo '*.log' > .gitignore");
    world.sh("kule exec -- cat a.txt; kule exec -- sh -c 'echo a > a.txt; touch /tmp/scratch'");
    assert_eq!(world.json("list"), serde_json::json!([]));
    world.sh("kule exec -- touch new.txt; kule exec -- touch ignored.log; kule exec -- sh -c 'touch ~/.profile'");
    assert_eq!(world.json("list").as_array().unwrap().len(), 3);
}

#[test]
fn never_guesses_between_tasks_with_work() {
    let world = world("kule new --name old; kule new --name mid; kule new --name new");
    assert_eq!(world.json("status")["name"], "new");
    world.in_task("old", "touch a.txt");
    assert_eq!(world.json("status")["name"], "old");
    world.in_task("mid", "touch b.txt c.txt");
    assert_snapshot!(world.transcript(&["kule commit", "kule exec -c -- true", "KULE_TASK=mid kule diff --stat", "kule exec -- true"]), @"
    $ kule commit
    ! kule: 2 tasks of this folder have work pending
    !   11111111 (old)  1 file pending
    !   22222222 (mid)  2 files pending
    ! hint: name the one that you mean
    [exit 2]
    $ kule exec -c -- true
    ! kule: 2 tasks of this folder have work pending
    !   11111111 (old)  1 file pending
    !   22222222 (mid)  2 files pending
    ! hint: name the one that you mean
    [exit 125]
    $ KULE_TASK=mid kule diff --stat
    pass  created   b.txt  +0 -0
    pass  created   c.txt  +0 -0
    2 changes, 0 lines added, 0 removed
    $ kule exec -- true
    ! This is a new task; -c goes on in an old one: 11111111 (old) has 1 file pending, 22222222 (mid) has 2 files pending
    ! task 33333333: no changes
    ! The task held nothing, so it was removed.
    ");
}

#[test]
fn finds_a_task_by_id_prefix_or_name() {
    let world = task("");
    let id = world.json("status")["task"].as_str().unwrap().to_owned();
    world.sh("kule name t 'my task'; mkdir ../other; cd ../other; kule new --name 'my task'");
    for typed in [&id[..], &id[..7], &id.to_uppercase(), "'my task'"] {
        assert_eq!(world.json(&format!("status {typed}"))["task"], *id);
    }
    world.run("cd /; kule status 'my task'").failed(2, "could be several tasks");
    world.run("kule new --name 'my task'").failed(2, "already named");
    world.run("kule name 'my task' $'a\\e[2Jb'").failed(2, "cannot be a task's name");
}

#[test]
fn the_workspace_is_the_work_tree_and_commands_start_in_the_subfolder() {
    let world = world("git init -q; mkdir -p src/deep; echo a > src/a.txt");
    let seen = world.sh("cd src/deep; kule exec -q -- sh -c 'pwd; touch here.txt ../there.txt'; kule commit -- here.txt");
    assert!(seen.starts_with(world.folder.join("src/deep\n").to_str().unwrap()), "{seen}");
    assert_eq!(world.effects(""), ["pass created src/there.txt"]);
}

#[test]
fn a_repository_of_dotfiles_does_not_make_the_home_a_workspace() {
    let world = world("git init -q ~; mkdir ~/notes");
    let made = world.sh("cd ~/notes; kule new");
    assert!(made.ends_with("/home/notes\n"), "{made}");
}

#[test]
fn rm_keeps_work_unless_forced_and_commits_stay_undoable() {
    let world = task("echo a > a.txt; echo build > .gitignore");
    world.inside("echo b > a.txt; mkdir build; touch build/out ~/.bashrc");
    assert_snapshot!(world.transcript(&[
        "kule rm t",
        "kule commit",
        "kule rm t",
        "kule gc > /dev/null; kule undo; cat a.txt",
        "kule redo; cat a.txt",
        "kule exec -q --name u -- touch lost.txt; kule rm --force u",
    ]), @"
    $ kule rm t
    ! kule: task 11111111 (t) has 1 file pending
    ! hint: see them with `kule diff 11111111`, or throw them away with `kule rm --force 11111111`
    [exit 2]
    $ kule commit
    committed 1 file (commit 22222222 of task 11111111)
    $ kule rm t
    removed task 11111111 (t), with ignored changes (build/) and changes in its home (~/.bashrc)
    $ kule gc > /dev/null; kule undo; cat a.txt
    took back 1 file (commit 22222222 of task 11111111)
    a
    $ kule redo; cat a.txt
    applied again 1 file (commit 22222222 of task 11111111)
    b
    $ kule exec -q --name u -- touch lost.txt; kule rm --force u
    removed task 33333333 (u), with 1 file pending
    ");
}

#[test]
fn rm_ends_a_run_only_when_forced() {
    let world = task("");
    let mut shell =
        Live::start(&world, "exec kule exec -q t -- sh -c 'echo ready; read line' 2>/dev/null");
    assert_eq!(shell.line(), "ready");
    assert_eq!(world.json("list")[0]["running"], true);
    world.run("kule rm t").failed(2, "is running");
    world.sh("kule rm --force t");
    assert_eq!(shell.line(), "");
}

#[test]
fn a_damaged_task_stops_no_other() {
    let world = world(
        "kule exec -q --name gone -- touch a.txt; kule exec -q --name garbled -- touch b.txt; kule exec -q --name sound -- touch c.txt",
    );
    let gone = world.json("status gone")["task"].as_str().unwrap().to_owned();
    world.sh(&format!("mv ~/.kule/tasks/{gone} ../gone"));
    let database = rusqlite::Connection::open(world.kule_home().join("kule.db")).unwrap();
    database
        .execute_batch("UPDATE tasks SET spec = x'ff' WHERE name = 'garbled'; DELETE FROM pending")
        .unwrap();

    assert_eq!(world.sh("kule list | grep -c damaged"), "2\n");
    world.run("kule status garbled").failed(2, "is damaged");
    world.sh("kule commit; test -f c.txt; kule rm --force gone garbled; kule gc");
}
