//! A workspace on a disk that takes `readme` for `README`, as a Mac's does. `KULE_TEST_CASELESS` names a folder on one.

use kule_testkit::World;
use tempfile::TempDir;

use crate::fixture::*;

fn caseless(script: &str) -> (World, TempDir) {
    let (mut world, disk) = (world(""), std::env::var_os("KULE_TEST_CASELESS"));
    let folder = tempfile::tempdir_in(disk.as_ref().unwrap_or(&world.root.clone().into())).unwrap();
    world.folder = folder.path().into();
    world.sh(&format!("{script}; kule new --name t"));
    if disk.is_some() {
        world.sh("test -e README.MD");
    }
    (world, folder)
}

const CONTENTS: &str = "grep -r . | sort";

#[test]
fn a_rename_that_changes_only_case_commits_and_undoes() {
    let (world, _folder) =
        caseless("mkdir src; echo 1 > readme.md; echo 2 > src/a.txt; echo 3 > Notes.txt");
    let before = world.sh(CONTENTS);
    world.inside("mv readme.md README.md; mv src Src; mv Notes.txt notes.txt; echo 4 >> notes.txt");
    world.sh("kule status; kule commit --approve");
    assert_eq!(world.sh(CONTENTS), "README.md:1\nSrc/a.txt:2\nnotes.txt:3\nnotes.txt:4\n");
    assert_eq!(world.effects(""), NOTHING);
    world.sh("kule undo");
    assert_eq!(world.sh(CONTENTS), before);
}

#[test]
fn a_new_file_never_replaces_one_of_another_case() {
    let (world, _folder) = caseless("echo 1 > readme.md");
    world.inside("echo theirs > NEW.txt");
    world.sh("echo mine > new.txt; kule status");
    let code = world.run("kule commit --approve").code;
    let (kept, is_caseless) = (world.sh(CONTENTS), world.run("test -e README.MD").code == 0);
    let theirs = if is_caseless { "" } else { "NEW.txt:theirs\n" };
    assert_eq!(
        (code, kept),
        (if is_caseless { 4 } else { 0 }, format!("{theirs}new.txt:mine\nreadme.md:1\n"))
    );
}
