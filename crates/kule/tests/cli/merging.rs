//! When the folder has changed too.

use insta::assert_snapshot;

use crate::fixture::*;

#[test]
fn a_clean_merge_keeps_both_sides_and_is_never_reverted() {
    let world = task("seq 20 > a.txt");
    world.inside("sed -i s/^1$/task/ a.txt");
    world.sh("sed -i s/^20$/mine/ a.txt");
    assert_snapshot!(world.transcript(&["kule status --exit-code", "kule commit"]), @"
    $ kule status --exit-code
    task 11111111 (t): 1 change
    Passing
      pass  modified  a.txt  (text-files)
    Changed in your folder too, and will be merged: a.txt
    next: kule diff 11111111, then kule commit 11111111
    $ kule commit
    committed 1 file (commit 22222222 of task 11111111)
    merged with your own changes: a.txt
    ");
    world.inside("sed -i s/^10$/again/ a.txt");
    assert_eq!(world.sh("kule commit > /dev/null; grep '[a-z]' a.txt"), "task\nagain\nmine\n");
    assert_eq!(
        world.sh("kule undo > /dev/null; kule undo > /dev/null; grep '[a-z]' a.txt"),
        "mine\n"
    );
}

#[test]
fn a_conflict_is_resolved_in_the_task_and_markers_never_reach_the_folder() {
    let world = task("echo base > a.txt; echo b > b.txt");
    world.inside("echo task > a.txt; touch other.txt");
    world.sh("echo mine > a.txt; rm b.txt; echo c > c.txt");
    assert_snapshot!(world.transcript(&[
        "kule status --exit-code",
        "kule commit",
        "kule sync",
        "kule exec -qc -- sh -c 'ls; cat a.txt'",
        "kule commit --approve",
        "ls; cat a.txt",
        "kule exec -qc -- sh -c 'echo both > a.txt'; kule commit; cat a.txt",
        "kule sync",
    ]), @"
    $ kule status --exit-code
    task 11111111 (t): 2 changes
    Passing
      pass  modified  a.txt  (text-files)
      pass  created   other.txt  (text-files)
    Conflict: a.txt changed on both sides
    next: kule sync 11111111
    [exit 4]
    $ kule commit
    ! kule: a.txt changed in both your folder and task 11111111
    ! hint: merge them with `kule sync 11111111`
    [exit 4]
    $ kule sync
    brought 3 files into task 11111111 (t)
    conflict markers are in the task's a.txt; resolve them there, then commit
    $ kule exec -qc -- sh -c 'ls; cat a.txt'
    a.txt
    c.txt
    other.txt
    <<<<<<< in the task (kule)
    task
    =======
    mine
    >>>>>>> in the folder (kule)
    $ kule commit --approve
    ! kule: a.txt holds conflict markers
    ! hint: resolve them in task 11111111, yourself or by asking the agent
    [exit 4]
    $ ls; cat a.txt
    a.txt
    c.txt
    mine
    $ kule exec -qc -- sh -c 'echo both > a.txt'; kule commit; cat a.txt
    committed 2 files (commit 22222222 of task 11111111)
    both
    $ kule sync
    your folder has nothing new to bring into task 11111111 (t)
    ");
}

#[test]
fn what_markers_cannot_show_waits_for_a_choice() {
    for (side, expected) in [("task", "task\0task\n"), ("folder", "mine\0")] {
        let world = task("printf 'base\\0' > a.png; echo base > b.txt");
        world.inside("printf 'task\\0' > a.png; echo task > b.txt");
        world.sh("printf 'mine\\0' > a.png; rm b.txt; touch c.txt");
        world.run("kule sync").failed(4, "2 paths cannot be merged");
        world.inside("test -f c.txt");
        world.run("kule commit").failed(4, "2 conflicts");
        assert_eq!(
            world.sh(&format!(
                "kule sync --prefer {side} > /dev/null; kule commit > /dev/null; cat *"
            )),
            expected
        );
    }
}

#[test]
fn a_folder_that_the_user_removed_keeps_only_the_tasks_new_files() {
    let world = task("mkdir src; echo a > src/a.txt");
    world.inside("echo n > src/new.txt");
    world.sh("rm -r src; kule sync");
    assert_eq!(world.effects(""), ["pass created src/new.txt"]);
    assert_eq!(world.sh("kule commit > /dev/null; ls src"), "new.txt\n");
}

#[test]
fn status_names_paths_that_another_task_has_changed() {
    let world = world(
        "seq 9 > a.txt; kule exec -q --name one -- sed -i s/1/one/ a.txt; kule exec -q --name two -- sh -c 'sed -i s/9/nine/ a.txt; touch b.txt'",
    );
    assert_snapshot!(world.transcript(&["kule status one"]), @"
    $ kule status one
    task 11111111 (one): 1 change
    Passing
      pass  modified  a.txt  (text-files)
    Changed in task 22222222 (two) too: a.txt
    next: kule diff 11111111, then kule commit 11111111
    ");
}

#[test]
fn two_commits_at_once_both_land_or_one_conflicts() {
    for (second, expected) in
        [("s/^9$/two/", &["0 0 one two"][..]), ("s/^1$/two/", &["0 4 one", "4 0 two"])]
    {
        let world = world(&format!(
            "seq 9 > a.txt; kule exec -q --name one -- sed -i s/^1$/one/ a.txt; kule exec -q --name two -- sed -i {second} a.txt"
        ));
        let raced = world.run("kule commit one >&2 & job=$!; kule commit two >&2; two=$?; wait $job; echo -n $? $two $(grep '[a-z]' a.txt)");
        assert!(expected.contains(&&*raced.stdout), "{raced:?}");
    }
}

#[test]
fn a_rewind_past_a_sync_never_reverts_the_users_edits() {
    let world = task("seq 20 > a.txt");
    world.inside("sed -i s/^1$/task/ a.txt");
    world.sh(
        "sed -i s/^20$/mine/ a.txt; touch mine.txt; kule sync; kule rewind --to 1; kule commit",
    );
    assert_eq!(world.sh("grep '[a-z]' a.txt; ls"), "task\nmine\na.txt\nmine.txt\n");
}

#[test]
fn a_database_and_its_log_conflict_as_one() {
    // Leaving without closing keeps the changes in the log.
    let write = |statements: &str| {
        format!(
            "python3 -c 'import os, sqlite3; db = sqlite3.connect(\"app.db\"); db.executescript(\"{statements}\"); os._exit(0)'"
        )
    };
    let checkpoint = "PRAGMA wal_checkpoint(TRUNCATE)";
    let start = format!(
        "{}; rm app.db-*",
        write(&format!("PRAGMA journal_mode = WAL; CREATE TABLE t (v); {checkpoint}"))
    );
    let (in_log, in_file) = (
        write("INSERT INTO t VALUES (1)"),
        format!("{}; rm app.db-*", write(&format!("INSERT INTO t VALUES (2); {checkpoint}"))),
    );
    for (inside, outside) in [(&in_log, &in_file), (&in_file, &in_log), (&in_log, &in_log)] {
        let world = task(&start);
        world.inside(inside);
        world.sh(outside);
        let (before, copy) = (world.tree(true), world.inside(LIST));
        world.run("kule status; kule commit --approve").failed(4, "app.db");
        world.run("kule sync").failed(4, "app.db");
        assert_eq!((world.tree(true), world.inside(LIST)), (before, copy));
        world.sh("kule sync --prefer folder");
        assert_eq!(world.inside(LIST), world.sh(LIST));
    }
}

#[test]
fn bytes_that_nobody_changed_come_through_as_they_were() {
    let forms = [
        (r"", r"\r\n", r"\r\n"),
        (r"\xef\xbb\xbf", r"\n", r"\n"),
        (r"caf\xe9 ", r"\n", r"\n"),
        (r"", r"\n", r""),
        (r"a\rb", r"\r\n", r"\n"),
    ];
    for (start, newline, end) in forms {
        let write = |first: &str, last: &str| {
            format!(
                "printf '{start}top{newline}{first}{}{newline}{last}{newline}end{end}' > a.txt",
                format!("{newline}same").repeat(8)
            )
        };
        let world =
            task(&format!("{}; printf '\\0\\1\\2' > b.png; cp -r . ../patched", write("1", "2")));
        world.inside(&format!("{}; printf '\\0\\377\\2' > b.png", write("task", "2")));
        world.sh("kule diff > ../patch; cd ../patched; git apply --whitespace=nowarn ../patch");
        assert_eq!(
            world.sh(&format!("cd ../patched; {LIST}")),
            world.inside(LIST),
            "{start} {newline}"
        );

        world.sh(&format!(
            "{}; kule commit; cd ../patched; {}; diff -r . ../project",
            write("1", "mine"),
            write("task", "mine")
        ));
        world.sh(&format!(
            "kule undo; cd ../patched; {}; cmp a.txt ../project/a.txt",
            write("1", "mine")
        ));
    }
}

#[test]
fn a_watcher_inside_fires_for_an_edit_and_for_a_sync() {
    let watcher = "import ctypes, os\nlibc = ctypes.CDLL(None); fd = libc.inotify_init(); libc.inotify_add_watch(fd, b'src', 0x88); print('watching', flush=True)\n\
        while True: print(os.read(fd, 32)[16:].rstrip(b'\\0').decode(), flush=True)";
    let world = world("mkdir src; echo a > src/a.txt; echo b > src/b.txt");
    std::fs::write(world.folder.join("watch.py"), watcher).unwrap();
    let mut watch = Live::start(
        &world,
        "kule new --name t > /dev/null; exec kule exec -q t -- python3 watch.py",
    );
    assert_eq!(watch.line(), "watching");
    world.inside("echo task > src/a.txt");
    assert_eq!(watch.line(), "a.txt");
    world.sh("echo mine > src/b.txt; kule sync");
    assert_eq!(watch.line(), "b.txt");
}

#[test]
fn an_ignored_log_goes_with_its_database() {
    let sql = |code: &str| {
        format!(
            "python3 -c 'import os, sqlite3; run = sqlite3.connect(\"app.db\").executescript; {code}; os._exit(0)'"
        )
    };
    let write =
        sql("run(\"CREATE TABLE t (v); PRAGMA journal_mode = WAL; CREATE TABLE late (v)\")");
    for (rule, commit) in [
        ("app.db-*", "kule status; kule commit --approve"),
        ("app.db*", "kule commit --include-ignored -- app.db"),
    ] {
        let world = task(&format!("echo '{rule}' > .gitignore"));
        world.inside(&write);
        world.sh(commit);
        world.inside(&sql("run(\"CREATE TABLE later (v)\")"));
        world.sh(commit);
        world.sh(&sql("run(\"SELECT * FROM late, later\")"));
    }
}

#[test]
fn what_was_ignored_in_a_folder_that_the_user_removed_does_not_come_back() {
    let world = task("mkdir pkg; echo old.txt > pkg/.gitignore; touch pkg/old.txt");
    world.sh("rm -r pkg; kule sync");
    assert_eq!(world.effects(""), NOTHING);
}

#[test]
fn sync_brings_settings_that_git_ignores() {
    let world = task("echo .kule > .gitignore");
    world.sh("mkdir .kule; printf '[env]\\nNAME = \"new\"' > .kule/project.toml; kule sync");
    assert_eq!(world.inside("echo ${NAME-}"), "new\n");
}
