//! Whatever a task does to files: the folder is untouched until commit, equals the copy after it, and equals the original after undo.

use proptest::prelude::*;

use crate::fixture::*;

/// Few names, so that operations often meet.
fn path() -> impl Strategy<Value = String> {
    let name = prop::sample::select(&["a", "b", "c.txt", "'d e'", "$'\\xff'"][..]);
    prop::collection::vec(name, 1..4).prop_map(|names| names.join("/"))
}

fn operation() -> impl Strategy<Value = String> {
    prop_oneof![
        4 => (path(), 0..4).prop_map(|(path, text)| format!("mkdir -p \"$(dirname {path})\"; echo {text} > {path}")),
        1 => path().prop_map(|path| format!("echo more >> {path}")),
        1 => path().prop_map(|path| format!(": > {path}")),
        2 => path().prop_map(|path| format!("mkdir -p {path}")),
        2 => path().prop_map(|path| format!("rm -r {path}")),
        3 => (path(), path()).prop_map(|(from, to)| format!("mv -T {from} {to}")),
        1 => (path(), path()).prop_map(|(from, to)| format!("cp -aT {from} {to}")),
        1 => (path(), path()).prop_map(|(target, path)| format!("ln -sT {target} {path}")),
        1 => (path(), prop::sample::select(&["700", "755", "555", "775"][..])).prop_map(|(path, mode)| format!("chmod {mode} {path}")),
    ]
}

/// Operations that cannot be done are skipped.
fn script() -> impl Strategy<Value = String> {
    prop::collection::vec(operation(), 0..25).prop_map(|operations| {
        format!("set +e\n{{ :\n{}\n}} < /dev/null 2> /dev/null; true", operations.join("\n"))
    })
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn commit_and_undo_are_exact(start in script(), first in script(), second in script()) {
        let world = task(&start);
        let (original, listed) = (world.tree(true), world.sh(LIST));
        prop_assert_eq!(&world.inside(LIST), &listed);
        let mut commits = 0;
        for work in [first, second] {
            let before = world.tree(true);
            let copy = world.inside(&format!("{work}\n{LIST}"));
            world.sh("kule status; kule diff");
            prop_assert_eq!(world.tree(true), before);
            commits += usize::from(!world.json("commit --approve")["commit"].is_null());
            prop_assert_eq!(world.sh(LIST), copy);
            prop_assert_eq!(world.effects(""), NOTHING);
        }
        let copy = world.inside(LIST);
        world.sh(&"kule undo\n".repeat(commits));
        prop_assert_eq!(world.tree(true), original);
        let saved = world.json("rollback")["saved_in"].clone();
        prop_assert_eq!(world.inside(LIST), listed);
        world.sh(&format!("kule rewind --to {saved}"));
        prop_assert_eq!(world.inside(LIST), copy);
    }
}
