//! Homes that earlier versions wrote, opened by this one. `scripts/store-home` shows what each holds.
//!
//! Each is restored as from a backup: with other inodes and change times, for another user, in another boot.

use std::fs;

use kule_testkit::{Request, Response, World, install_scripted_agent};
use rusqlite::Connection;
use serde_json::Value;

use crate::fixture::*;

/// For each version of the store, a home of overlays and one of clones. None is ever changed or removed.
const HOMES: &[[&[u8]; 2]] =
    &[[include_bytes!("stored/1-overlay.tar.xz"), include_bytes!("stored/1-clone.tar.xz")]];

/// Stands in for `kule`, and shows it the world at /srv, where the homes were written.
const AT_SRV: &str = r#"#!/bin/sh
world=${HOME%/home}
HOME=/srv/home exec unshare --map-current-user --keep-caps --mount sh -c '
    mount --bind "$0" /srv && cd "/srv${PWD#"$0"}" &&
    exec setpriv --inh-caps=-all --ambient-caps=-all /srv/program "$@"' "$world" "$@"
"#;

const PENDING: [&str; 16] = [
    "ask modified .env",
    r"pass created caf\xe9.txt",
    "pass deleted deleted.txt",
    "pass modified edited.txt",
    "pass created empty",
    "ask created link",
    "pass deleted old/a.txt",
    "pass deleted remade/a.txt",
    "pass deleted remade/b.txt",
    "pass created remade/c.txt",
    "pass moved moved.txt → renamed.txt",
    "ask modified run.sh",
    "pass moved lib/a.txt → src/a.txt",
    "pass modified swapped.txt",
    "pass created swapped.txt/data.blob",
    "pass modified git branch main",
];

/// Prints what the task `pending` changed, and then [`AS_PENDING`].
const SHOW_PENDING: &str = "head -1 edited.txt; cat caf?.txt renamed.txt src/* remade/*; readlink link; stat -c %a run.sh
    od -An -tx1 swapped.txt/data.blob; ls -d empty deleted.txt moved.txt old lib 2> /dev/null || git log --format=%s";
const AS_PENDING: &str =
    "task\nodd\nmoved\nlib/a\nnew\nedited.txt\n755\n 00 01\nempty\nEdit\nStart\n";

fn restored(archive: &[u8]) -> World {
    let world = world("");
    fs::write(world.root.join("stored.tar.xz"), archive).unwrap();
    fs::write(world.root.join("at-srv"), AT_SRV).unwrap();
    install_scripted_agent(&world.root.join("bin/claude-agent-acp"), "");
    world.sh("cd ..; tar -xpf stored.tar.xz --no-same-owner --xattrs --xattrs-include='user.*'
        mv bin/kule program; install at-srv bin/kule");
    world
}

#[allow(clippy::print_stdout, reason = "a failed test shows which home it had")]
fn with_each_home(check: impl Fn(&World)) {
    for (version, archives) in (1..).zip(HOMES) {
        for (backend, archive) in ["overlay", "clone"].iter().zip(archives) {
            println!("version {version}, {backend}");
            check(&restored(archive));
        }
    }
}

/// The values at these JSON pointers, as one line for each item of a list.
fn fields(list: &Value, pointers: &[&str]) -> Vec<String> {
    let line = |item: &Value| {
        let values = pointers.iter().filter_map(|pointer| item.pointer(pointer));
        let words = values.filter(|value| !value.is_null()).map(Value::to_string);
        words.collect::<Vec<_>>().join(" ").replace('"', "")
    };
    list.as_array().unwrap().iter().map(line).collect()
}

fn database(world: &World) -> Connection {
    Connection::open(world.kule_home().join("kule.db")).unwrap()
}

fn rows(db: &Connection, sql: &str) -> Vec<String> {
    db.prepare(sql).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

#[test]
fn each_version_has_a_stored_home_with_something_in_each_table() {
    let version = |world: &World| -> u32 {
        database(world).pragma_query_value(None, "user_version", |row| row.get(0)).unwrap()
    };
    assert_eq!(
        version(&task("")) as usize,
        HOMES.len(),
        "run scripts/store-home, and add to HOMES"
    );
    for (expected, archives) in (1..).zip(HOMES) {
        for world in archives.map(restored) {
            assert_eq!(version(&world), expected);
            let db = database(&world);
            for table in rows(&db, "SELECT name FROM sqlite_schema WHERE type = 'table'") {
                assert_eq!(rows(&db, &format!("SELECT '' FROM {table} LIMIT 1")), [""], "{table}");
            }
        }
    }
}

#[test]
fn an_opened_home_has_the_schema_of_a_new_one() {
    const SCHEMA: &str =
        "SELECT concat_ws(' ', s.type, s.name, c.name, c.type, c.\"notnull\", c.dflt_value, c.pk)
        FROM sqlite_schema s LEFT JOIN pragma_table_info(s.name) c ORDER BY s.name, c.cid";
    let new = rows(&database(&task("")), SCHEMA);
    with_each_home(|world| {
        world.sh("kule list");
        assert_eq!(rows(&database(world), SCHEMA), new, "a change of schema takes a migration");
    });
}

#[test]
fn tasks_are_listed_and_a_half_made_commit_is_taken_back() {
    with_each_home(|world| {
        assert_eq!(world.sh("cat ../crashed/*"), "new\nold\n");
        assert_eq!(
            fields(&world.json("list"), &["/name", "/workspace", "/damaged", "/pending"]),
            [
                "crashed /srv/crashed false {files:2,git:false,on_branch:false}",
                "committed /srv/project false {files:1,git:false,on_branch:false}",
                "delivered /srv/project false {files:1,git:false,on_branch:true}",
                "marked /srv/project false {files:1,git:false,on_branch:false}",
                "pending /srv/project false {files:17,git:true,on_branch:false}",
                "fork /srv/project false {files:2,git:true,on_branch:false}",
                "talk /srv/project false {files:1,git:false,on_branch:false}",
            ]
        );
        assert_eq!(world.sh("cd ../crashed; ls -A; cat *"), "a.txt\nb.txt\nold\nold\n");
        assert_eq!(world.sh("cd ../crashed; kule commit > /dev/null; cat *"), "new\nnew\n");
    });
}

#[test]
fn pending_changes_are_reviewed_and_seen_by_commands() {
    with_each_home(|world| {
        assert_eq!(world.effects("pending"), PENDING);
        assert_eq!(
            world.effects("fork"),
            ["pass modified edited.txt", "pass created fork.txt", "pass modified git branch main"]
        );
        assert_eq!(world.effects("committed"), ["pass modified undone.txt"]);
        assert_eq!(world.in_task("pending", SHOW_PENDING), AS_PENDING);
        assert_eq!(
            world.in_task("pending", "cat .env build/out /var/tmp/lasts; git fsck --no-dangling"),
            "PORT=2\nDB_PASSWORD=kule-masked-DB_PASSWORD\nSHOWN_KEY=made-up-and-revealed\nADDED=1\nbuilt\nlasts\n"
        );

        world.sh("sed -i s/made-up-in-the-folder/kule-masked-DB_PASSWORD/ .env; kule diff pending | git apply
            mkdir empty; git commit -qm Edit edited.txt");
        assert_eq!(world.sh(SHOW_PENDING), AS_PENDING);
    });
}

#[test]
fn what_was_shown_is_committed_undone_and_redone() {
    with_each_home(|world| {
        let files = "find . -path ./.git -prune -o -printf '%p %y %m\n' -type f -exec cat {} + | sort; git log";
        let before = world.sh(files);
        world.sh("sed -i s/9/mine/ edited.txt; kule commit pending --approve");
        assert_eq!(world.sh(SHOW_PENDING), AS_PENDING);
        assert_eq!(
            world.sh("tail -1 edited.txt; cat .env; test ! -e build"),
            "mine\nPORT=2\nDB_PASSWORD=made-up-in-the-folder\nSHOWN_KEY=made-up-and-revealed\nADDED=1\n"
        );
        assert_eq!(world.effects("pending"), NOTHING);
        world.sh("kule undo; sed -i s/mine/9/ edited.txt");
        assert_eq!(world.sh(files), before);
        world.sh("kule redo; kule commit pending --include-ignored -- build");
        assert_eq!(
            world.sh(&format!("{SHOW_PENDING}; cat build/out")),
            format!("{AS_PENDING}built\n")
        );

        world.run("kule commit marked").failed(4, "clash.txt");
        world.in_task("marked", "echo settled > clash.txt");
        assert_eq!(world.sh("kule commit marked > /dev/null; cat clash.txt"), "settled\n");
    });
}

#[test]
fn steps_are_rewound_to_and_forked_from() {
    with_each_home(|world| {
        assert_eq!(
            fields(&world.json("steps pending"), &["/number", "/git", "/paths"]),
            [
                "1 true [edited.txt]",
                "2 false [deleted.txt,lib/a.txt,moved.txt,old/a.txt,remade/a.txt,remade/b.txt,remade/c.txt,renamed.txt,src/a.txt]",
                "3 false [empty,link,run.sh,swapped.txt,swapped.txt/data.blob]",
                r"4 false [.env,caf\\xe9.txt]",
            ]
        );
        world.sh("kule rewind pending --to 1");
        assert_eq!(
            world.effects("pending"),
            ["pass modified edited.txt", "pass modified git branch main"]
        );
        world.sh("kule rewind pending --to 0");
        assert_eq!(world.effects("pending"), NOTHING);
        world.sh("kule new --from pending --step 4 --name again; kule rewind pending --to 4");
        for task in ["pending", "again"] {
            assert_eq!(world.effects(task), PENDING);
            assert_eq!(world.in_task(task, SHOW_PENDING), AS_PENDING);
        }
    });
}

#[test]
fn gc_frees_nothing_that_an_undo_or_a_redo_needs() {
    with_each_home(|world| {
        let removed = fields(&world.json("history -- retired.txt"), &["/commit"]).concat();
        world.sh("kule rm --force pending fork talk marked; kule gc");
        assert_eq!(world.sh("kule redo > /dev/null; cat undone.txt"), "task\n");
        world.sh("kule undo committed; kule undo committed; kule undo delivered; kule home undo committed");
        world.sh(&format!("kule undo --commit {removed}; test ! -e ~/applied.txt"));
        assert_eq!(
            world.sh("git status --short; git branch; head -2 .env"),
            " M clash.txt\n* main\nPORT=1\nDB_PASSWORD=made-up-in-the-folder\n"
        );
        assert_eq!(
            world.effects("committed"),
            ["ask modified .env", "pass modified kept.txt", "pass modified undone.txt"]
        );
    });
}

#[test]
fn the_history_verifies_and_goes_on() {
    with_each_home(|world| {
        world.sh("kule history --verify; kule redo; kule history --verify");
        assert_eq!(
            fields(&world.json("history"), &["/action", "/paths", "/detail"]),
            [
                "answer [] allow host api.example.test, ports 80 and 443",
                "answer [] allow path *.blob",
                "answer [] reveal SHOWN_KEY",
                "answer [] read /srv/library",
                "approve [] agent own",
                "approve [] extension notes",
                "commit [removed.txt,retired.txt]",
                "commit [.env,kept.txt]",
                "commit [applied.txt]",
                "commit [undone.txt]",
                "undo [undone.txt]",
                "commit [delivered.txt] branch delivered",
                "redo [undone.txt]",
            ]
        );
        assert_eq!(
            fields(&world.json("log committed"), &["/type"]).join(" "),
            "created started ended step commit home_apply started ended step commit undo redo"
        );
    });
}

#[test]
fn answers_secrets_and_approvals_hold_for_a_new_task() {
    with_each_home(|world| {
        world.internet.serve("api.example.test", |_: &Request| Response::ok("served\n"));
        let script = r#"cat /srv/library/a.txt; grep SHOWN .env; curl -s -H "x-api-key: $API_TOKEN" https://api.example.test/"#;
        assert_eq!(world.in_task("", script), "library\nSHOWN_KEY=made-up-and-revealed\nserved\n");
        assert_eq!(world.internet.requests()[0].header("x-api-key"), Some("made-up-in-the-store"));
        let agents = fields(&world.json("agents"), &["/name", "/is_approved", "/held"]);
        assert!(agents.ends_with(&["own true".into(), "noter true".into()]), "{agents:?}");
    });
}

#[test]
fn changes_in_a_tasks_home_are_applied() {
    with_each_home(|world| {
        assert_eq!(
            fields(&world.json("home status pending")["effects"], &["/change", "/path"]),
            ["modified .bashrc", "created note.txt"]
        );
        assert_eq!(
            world.sh("kule home apply pending --approve > /dev/null; cat ~/.bashrc ~/note.txt"),
            "export EDITOR=vi\nexport DEPLOY_TOKEN=made-up-in-the-home\nalias l=ls\nnote\n"
        );
    });
}

#[test]
fn a_conversation_is_read_back_and_goes_on() {
    with_each_home(|world| {
        let attached = world.sh("kule attach talk --json");
        let events: Value =
            attached.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect();
        assert_eq!(
            fields(&events, &["/type"]).join(" "),
            "prompt opened settings text tool_call tool_update step checking checked ended report"
        );
        assert_eq!(events[3]["text"], "Stored words.");
        let report = &events[10];
        assert_eq!(fields(&report["checks"]["results"], &["/name", "/state"]), ["test passed"]);
        assert_eq!(
            fields(&report["network"], &["/host", "/outcome"]),
            ["refused.example.test refused"]
        );
        let said = world.sh(r#"kule run talk '[{"show":"cat ~/.own/memory agent.txt"}]'"#);
        assert!(said.contains("memory\nagent\n"), "{said}");
    });
}

#[test]
fn a_home_can_be_moved() {
    with_each_home(|world| {
        world.sh("mv ~/.kule ../moved; export KULE_HOME=/srv/moved
            kule exec pending -- test -e link; kule commit pending --approve; kule history --verify");
        assert_eq!(world.sh(SHOW_PENDING), AS_PENDING);
    });
}

#[test]
fn deletions_that_a_backup_without_attributes_lost_are_told_of_and_mended() {
    for [overlays, _] in HOMES {
        let world = restored(overlays);
        world.sh("cd ..; rm -rf home/.kule; tar -xpf stored.tar.xz --no-same-owner --no-xattrs home/.kule");
        let said = world.run("kule status pending").stderr;
        assert!(said.contains("2 paths") && said.contains("--to 4"), "{said}");
        world.sh("kule rewind pending --to 4");
        assert_eq!(world.effects("pending"), PENDING);
    }
}
