//! Text merges and hunks. The rest of this crate is tested through the `kule` command.

#![allow(clippy::unwrap_used)]

use std::process::Command;

use kule_tree::{Text, count_markers, merge};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// What one side does at each line of the base: keep it, drop it, replace it, or add a line before it.
fn side() -> impl Strategy<Value = Vec<u8>> {
    prop::collection::vec(
        prop_oneof![20 => Just(0_u8), 1 => Just(1), 2 => 2..4_u8, 1 => 4..6_u8],
        12,
    )
}

/// No two lines are alike, so there is one right diff, and git and Kule must agree.
fn text(edits: &[u8], newline: &str, is_ended: bool) -> Text {
    let lines = edits.iter().enumerate().flat_map(|(at, edit)| match edit {
        0 => vec![format!("line {at}")],
        1 => vec![],
        2 | 3 => vec![format!("line {at} as {edit}")],
        _ => vec![format!("{edit} before {at}"), format!("line {at}")],
    });
    Text((Vec::from_iter(lines).join(newline) + if is_ended { newline } else { "" }).into())
}

/// `None` for a conflict.
fn merged_by_git(texts: [&Text; 3]) -> Option<Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    let names = ["base", "one", "other"];
    names
        .iter()
        .zip(texts)
        .for_each(|(name, text)| std::fs::write(folder.path().join(name), &text.0).unwrap());
    let git = Command::new("git")
        .args(["merge-file", "-p", "one", "base", "other"])
        .current_dir(&folder)
        .output()
        .unwrap();
    assert!(git.stderr.is_empty(), "{git:?}");
    git.status.success().then_some(git.stdout)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 600, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn merges_as_git_does(one in side(), other in side(), newline in prop::sample::select(&["\n", "\r\n"][..]), is_ended: bool) {
        let [base, one, other] = [&[0; 12][..], &one, &other].map(|edits| text(edits, newline, is_ended));
        let merged = merge(&base, &one, &other, ["one", "other"]);
        prop_assert_eq!(count_markers(&Text(merged.text.clone())) > 0, merged.marked);
        prop_assert_eq!((!merged.marked).then_some(merged.text), merged_by_git([&base, &one, &other]));
    }

    #[test]
    fn a_merge_never_loses_a_new_line(base in "[abc\n]{0,40}", one in "[abc\n]{0,40}", other in "[abc\n]{0,40}") {
        let merged = merge(&Text(base.clone().into()), &Text(one.clone().into()), &Text(other.clone().into()), ["one", "other"]);
        let merged = String::from_utf8(merged.text).unwrap();
        for line in one.lines().chain(other.lines()).filter(|line| base.lines().all(|old| old != *line)) {
            prop_assert!(merged.lines().any(|kept| kept == line), "{:?} is not in {:?}", line, merged);
        }
    }

    #[test]
    fn hunks_add_up_to_the_new_text(old in "[ab\r\n]{0,80}", new in "[ab\r\n]{0,80}") {
        let (old, new) = (Text(old.into()), Text(new.into()));
        prop_assert_eq!(&old.with_hunks(&old.hunks(&new)).0, &new.0);
        prop_assert_eq!(&old.with_hunks([]).0, &old.0);
    }
}
