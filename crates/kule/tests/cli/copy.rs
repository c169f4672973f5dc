//! The copy: what it holds, that it holds still, and what counts as an effect.

use std::os::unix::fs::MetadataExt;

use kule_testkit::{Terminal, is_root, until};

use crate::fixture::*;

#[test]
fn holds_still_whatever_happens_outside() {
    let world = git_task("mkdir src; echo a > src/a.txt; echo b > b.txt");
    let mut shell = Live::shell(&world, "t");
    let look = format!("{{ {LIST}; git rev-parse HEAD; }} | md5sum");
    let before = shell.ask(&look);

    world.sh("git checkout -qb other; echo changed > src/a.txt; git rm -q b.txt; touch new.txt; git add -A; git commit -qm other; git gc -q --prune=now");
    world
        .sh("kule exec -q --name u -- sh -c 'rm -r src; touch from-u.txt'; kule commit u; kule gc");
    world.await_sweeps();

    assert_eq!(shell.ask(&look), before);
    assert_eq!(shell.ask("git fsck 2>&1; git status --short; echo end"), "end");
    assert_eq!(world.effects("t"), NOTHING);
}

#[test]
fn each_new_task_sees_the_folder_as_it_is_then() {
    let world =
        task("mkdir -p a/b c; seq 9 | xargs -I N touch a/N a/b/N; echo 1 > c/f; ln -s c link");
    let changes = [
        "echo 2 > c/f",
        "rm -r a/b",
        "mkdir a/b; touch a/b/new",
        "rm -r c; echo file > c",
        "rm c link; mkdir c link",
        "chmod 700 a",
        "seq 200 | xargs touch",
        "mv a z",
    ];
    for change in changes {
        world.sh(change);
        assert_eq!(world.in_task("", LIST), world.sh(LIST), "{change}");
    }
}

#[test]
fn later_tasks_share_the_snapshot() {
    let world = task("head -c 4000000 /dev/urandom > big.bin; echo a > a.txt; sleep 0.05");
    world.sh("kule new; echo b > a.txt; kule new");
    assert_eq!(world.sh("find ~/.kule/snapshots -name big.bin | wc -l"), "1\n");
}

#[test]
fn a_folder_whose_time_was_put_back_or_that_was_copied_empty_is_listed_again() {
    let world = task(
        r#"mkdir .kule data src; touch data/set.csv src/old.c; echo 'copy.read_only = ["data"]' > .kule/project.toml; sleep 0.05"#,
    );
    world.sh(
        "touch -r src ../time; mv src/old.c src/new.c; touch -r ../time src; rm .kule/project.toml",
    );
    assert_eq!(world.sh("kule exec -q -- find data src -type f"), "data/set.csv\nsrc/new.c\n");
}

#[test]
fn many_small_changes_do_not_copy_a_large_file_again() {
    let world = task("head -c 40M /dev/zero > film.mp4; sleep 0.05");
    world.sh("touch $(seq 100); kule new");
    assert_eq!(world.sh("find ~/.kule/snapshots -name film.mp4 | wc -l"), "1\n");
}

#[test]
fn an_edit_in_the_same_tick_is_seen_and_never_overwritten() {
    let world = world("");
    for round in 0..20 {
        // Size and modification time stay the same, as they do within one tick of a coarse clock.
        let save = |text: &str| format!("echo {text} > a.txt; touch -d 2020-01-01 a.txt");
        assert_eq!(
            world.sh(&format!(
                "{}; kule new --name a{round} > /dev/null; {}; kule exec -q -- cat a.txt",
                save("old"),
                save("new")
            )),
            "new\n"
        );
        world.in_task(&format!("a{round}"), "echo its > a.txt");
        world.run(&format!("kule commit a{round}")).failed(4, "a.txt changed in both");
        assert_eq!(world.sh("cat a.txt"), "new\n");
    }
}

#[test]
fn folders_can_be_renamed_and_review_shows_moves() {
    let world = git_task(
        "mkdir -p src/locked docs one other; echo a > src/a.rs; echo b > src/locked/b.rs; echo d > docs/d.md; echo 1 > one/1.txt; echo 2 > other/2.txt; chmod 555 src/locked; touch -d 2001-01-01 src src/a.rs",
    );
    let exchange = "import ctypes; assert ctypes.CDLL(None).renameat2(-100, b\"one\", -100, b\"other\", 2) == 0";
    world.inside(&format!("python3 -c 'import os; os.rename(\"src\", \"lib\")'; git mv docs manual; python3 -c '{exchange}'"));
    assert_eq!(
        world.inside("stat -c '%n %a' lib/locked; date -r lib +%Y; date -r lib/a.rs +%Y"),
        "lib/locked 555\n2001\n2001\n"
    );
    assert_eq!(
        world.effects(""),
        [
            "pass moved src/a.rs → lib/a.rs",
            "pass moved src/locked/b.rs → lib/locked/b.rs",
            "pass moved docs/d.md → manual/d.md",
            "pass moved other/2.txt → one/2.txt",
            "pass moved one/1.txt → other/1.txt",
            "pass deleted git staged docs/d.md",
            "pass created git staged manual/d.md",
        ]
    );
    world.sh("kule commit");
    assert_eq!(world.sh("stat -c %a lib/locked; ls"), "555\nlib\nmanual\none\nother\n");
}

#[test]
fn a_big_rename_that_is_killed_leaves_the_folder_whole() {
    // The second way kills the keeper too, as the end of a session would.
    for kills_keeper in [false, true] {
        let world = task("mkdir big; cd big; seq 3000 | xargs touch; cd ..");
        let mut run = Live::start(
            &world,
            "exec kule exec -q t -- python3 -c 'import os; os.rename(\"big\", \"moved\"); input()' 2> /dev/null",
        );
        until("the rename is under way", || {
            world.run("cd ~/.kule/tasks/*/copy/files; test -e .kule-renaming/1 -o -e moved").code
                == 0
        });
        if kills_keeper {
            let lock = world.sh("echo -n ~/.kule/tasks/*/keeper.alive");
            world.run(&format!("for fd in /proc/[0-9]*/fd/*; do test $fd -ef {lock} && kill -KILL $(cut -d/ -f3 <<< $fd); done"));
        }
        run.child.kill().unwrap();
        let effects = world.effects("t").len();
        assert!(effects == 0 || effects == 3000, "{effects} effects");
        assert_eq!(world.inside("ls -A | wc -l; ls * | wc -l"), "1\n3000\n");
    }
}

#[test]
fn remade_folders_and_swaps_commit_and_undo_exactly() {
    let world = task(
        "mkdir -p remade/deep was-folder; echo 1 > remade/deep/1.txt; echo 2 > remade/kept.txt; echo 3 > was-folder/3.txt; echo 4 > was-file; echo 5 > back.txt; chmod 750 remade/deep; chmod 600 was-file; touch -d 2001-02-03 remade/deep/1.txt was-file was-folder",
    );
    let original = world.tree(true);
    world.inside("rm -r remade was-folder was-file back.txt; mkdir remade was-file back.txt empty; echo 2 > remade/kept.txt; echo x > was-folder; echo y > was-file/y.txt; rmdir back.txt; echo 5 > back.txt");
    assert_eq!(
        world.effects(""),
        [
            "pass created empty",
            "pass deleted remade/deep/1.txt",
            "ask modified was-file",
            "pass created was-file/y.txt",
            "ask modified was-folder",
            "pass deleted was-folder/3.txt"
        ]
    );
    assert_eq!(world.tree(true), original);
    world.sh("kule commit --approve");
    assert_eq!(world.sh(LIST), world.inside(LIST));
    world.sh("kule undo");
    assert_eq!(world.tree(true), original);
    assert_eq!(world.sh("date -r was-folder +%F"), "2001-02-03\n");
}

#[test]
fn only_content_and_modes_count() {
    let world = task("echo a > a.txt; echo b > b.sh; ln -s a.txt link");
    world.inside("echo a > a.txt; touch b.sh; ln -sfn a.txt link; touch gone.txt; rm gone.txt");
    assert_eq!(world.effects(""), NOTHING);
    world.inside("chmod +x b.sh; ln -sfn /etc/passwd link; printf x > $'odd\\xff\\n.txt'; touch -r a.txt stamp; echo z > a.txt; touch -r stamp a.txt; rm stamp");
    assert_eq!(
        world.effects(""),
        [
            "pass modified a.txt",
            "ask modified b.sh",
            "ask modified link",
            "pass created odd\\xff\\n.txt"
        ]
    );
    world.sh("kule commit --approve");
    assert_eq!(world.sh(LIST), world.inside(LIST));
}

#[test]
fn what_a_task_made_unreadable_is_still_reviewed() {
    let world = task("");
    world.inside("mkdir hidden; echo x > hidden/x.txt; chmod 0 hidden/x.txt hidden");
    assert_eq!(world.effects(""), ["pass created hidden/x.txt"]);
    assert_eq!(world.inside("stat -c %a hidden"), "0\n");
    world.sh("kule rollback");
    assert_eq!(world.inside("ls -A"), "");
}

#[test]
fn odd_entries_are_left_out_and_named() {
    let world = world(
        "mkdir mounted locked; echo a > locked/a.txt; chmod 555 locked; echo s > secret; chmod 0 secret; mkfifo fifo; ln -s nowhere dangling",
    );
    let _socket = std::os::unix::net::UnixListener::bind(world.folder.join("socket")).unwrap();
    let script = "mount -t tmpfs none mounted; touch mounted/file; exec setpriv --inh-caps=-all --ambient-caps=-all kule new --name t";
    let flags = if is_root() { "--mount" } else { "--mount --map-current-user --keep-caps" };
    let made = world.run(&format!("unshare {flags} sh -ec '{script}'"));
    let unreadable = if is_root() { "" } else { "left out of the task (not readable): secret\n" };
    assert_eq!(
        made.stderr,
        format!(
            "left out of the task (sockets, FIFOs and devices): fifo, socket\n{unreadable}left out of the task (on another disk): mounted\n"
        )
    );

    world.in_task(
        "t",
        "test -L dangling; test ! -e fifo; test ! -e mounted/file; echo b > locked/a.txt",
    );
    assert_eq!(world.effects("t"), ["pass modified locked/a.txt"]);
    assert_eq!(
        world.sh("kule commit t > /dev/null; cat locked/a.txt; stat -c %a locked; ls"),
        "b\n555\ndangling\nfifo\nlocked\nmounted\nsecret\nsocket\n"
    );
    world.sh("mkdir later; touch later/secret later/b.txt; chmod 0 later/secret; kule sync t");
    world.in_task("t", "test -e later/b.txt");
}

#[test]
fn commit_keeps_groups_and_owners() {
    let world = world("");
    let own = world.sh("id -g");
    let group = if is_root() {
        Some("4242".to_owned())
    } else {
        world.sh("id -G").split_whitespace().find(|group| *group != own.trim()).map(str::to_owned)
    };
    let group = group.expect(
        "this test needs a user with a second group, as scripts/test gives when run as root",
    );
    let owner = if is_root() { "4242" } else { "" };
    world.sh(&format!(
        "mkdir team; echo a > team/a.txt; chown -R {owner}:{group} team; chmod g+s team; kule new"
    ));
    world.inside("echo b > team/a.txt; mkdir team/new; echo n > team/new/n.txt");
    world.sh("kule commit");
    let team = world.folder.join("team").metadata().unwrap();
    for path in ["team/a.txt", "team/new", "team/new/n.txt"] {
        let found = world.folder.join(path).metadata().unwrap();
        assert_eq!((found.uid(), found.gid()), (team.uid(), team.gid()), "{path}");
    }
}

#[test]
fn a_hard_link_outside_is_never_written_through() {
    let world = task("echo a > a.txt; ln a.txt ../twin");
    world.inside("echo b > a.txt");
    assert_eq!(world.sh("kule commit > /dev/null; cat a.txt ../twin"), "b\na\n");
}

#[test]
fn git_inside_need_not_read_the_files_again() {
    let world = world(
        "git init -q; for n in 1 2 3; do echo $n > $n.txt; done; touch -d 2020-01-01 *; sleep 0.05; git add -A; git commit -qm start; echo edited > 3.txt; sleep 0.05; kule new",
    );
    // `diff-files` trusts the index, and lists each file that it would have to read.
    assert_eq!(world.inside("git diff-files --name-only"), "3.txt\n");
    assert_eq!(world.effects(""), NOTHING);
}

#[test]
fn copy_settings_skip_paths_and_show_others_as_they_are() {
    let world = task(
        "mkdir .kule tmp data; touch tmp/junk; echo old > data/set.csv; printf '[copy]\\nskip = [\"tmp\"]\\nread_only = [\"data\"]' > .kule/project.toml",
    );
    world.sh("echo new > data/set.csv");
    assert_eq!(
        world.inside(
            "ls; cat data/set.csv; ! touch data/more 2> /dev/null; mkdir tmp; touch tmp/own"
        ),
        "data\nnew\n"
    );
    assert_eq!(world.effects(""), NOTHING);
    world.run("kule commit --include-ignored -- tmp/own").failed(2, "under [copy]");
    world.await_sweeps();
    assert_eq!(world.sh("kule sync > /dev/null; find ~/.kule -name junk -o -name set.csv; kule commit --include-ignored > /dev/null; ls tmp"), "junk\n");
}

#[test]
fn a_big_build_cache_is_copied_only_if_the_user_says_so() {
    // Space that is reserved and never written counts as used, and takes no time to make.
    let world = world(
        "mkdir target; echo 'Signature: 8a477f597d28d172789f06886806bc55' > target/CACHEDIR.TAG; fallocate -l 2100M target/big",
    );
    let has_reflinks = world.run("cp --reflink=always target/CACHEDIR.TAG ../probe").code == 0;
    let unattended = world.run("kule exec -- ls");
    assert_eq!(unattended.stdout, if has_reflinks { "target\n" } else { "" });
    assert_eq!(unattended.stderr.contains("build caches over 2 GiB"), !has_reflinks);

    let mut terminal = Terminal::open(&world, "kule new; kule new; echo finished");
    if !has_reflinks {
        terminal.expect("target/ is a build cache of 2.05 GiB");
        terminal.expect("[y/n]");
        terminal.press("n\r");
    }
    assert!(!terminal.expect("finished").contains("Copy it once"), "it asked twice");
    world.sh("mkdir .kule; printf '[copy]\\nkeep = [\"target\"]' > .kule/project.toml");
    assert_eq!(world.sh("kule exec -q -- ls target"), "CACHEDIR.TAG\nbig\n");
}
