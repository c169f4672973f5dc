//! Masked values, and a task's git.

use crate::fixture::*;
use crate::git::STATE;

#[test]
fn git_is_never_given_placeholders_to_write_over_real_values() {
    let world =
        task("git init -q; git commit -q --allow-empty -m start; echo API_KEY=dummy-secret > .env");
    let before = world.sh(STATE);
    for work in [
        "git add .",
        "git stash -qu",
        "git switch -qc topic; git add .; git commit -qm all; git switch -q main",
    ] {
        world.inside(work);
        world.run("kule status; kule commit --approve").failed(3, "placeholders");
        world.sh("kule rollback");
    }
    assert_eq!(world.sh(STATE), before);
}

#[test]
fn placeholders_in_an_earlier_commit_have_a_way_out() {
    let world =
        task("git init -q; git commit -q --allow-empty -m start; echo API_KEY=dummy-secret > .env");
    world.inside(
        "touch a.txt; git add .; git commit -qm all; git rm -q --cached .env; git commit -qm fix",
    );
    let status = world.sh("kule status");
    world.inside(status.split('`').nth(1).expect(&status));
    assert_eq!(world.effects(""), ["pass created a.txt"]);
}

#[test]
fn the_users_edits_do_not_vanish_into_a_stash_that_stays_behind() {
    let world = task(
        "git init -q; touch a.txt; git add .; git commit -qm start; echo API_KEY=dummy-secret > .env; echo mine | tee a.txt > b.txt",
    );
    world.inside("git stash -qu; echo task > c.txt");
    assert!(world.sh("kule status").contains("drops your uncommitted edit"));
    assert_eq!(world.sh("kule commit --approve > /dev/null; cat *.txt"), "mine\nmine\ntask\n");
}

#[test]
fn review_names_a_lost_login_and_not_the_empty_file_of_rerere() {
    let world =
        git_task("touch a.txt; git remote add origin https://me:dummy-secret@git.example/a");
    world.inside(
        "git -c rerere.enabled=true commit -q --allow-empty -m next; git remote set-url origin https://git.example/b",
    );
    assert_eq!(world.effects(""), ["ask modified git branch main", "ask modified git config"]);
    assert!(world.sh("kule status").contains("a login of yours"));
}
