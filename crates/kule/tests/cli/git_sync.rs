//! Bringing the user's git work into a task, and the advice that goes with it.

use kule_testkit::World;

use crate::fixture::*;
use crate::git::STATE;

#[test]
fn sync_brings_commits_refs_and_the_index() {
    let world = git_task("echo a > a.txt; echo b > b.txt");
    world.inside("echo task > a.txt");
    world.sh("echo mine > b.txt; git commit -qam mine; git tag v1; git gc -q --prune=now; touch staged.txt; git add staged.txt");
    world.sh("echo more > c.txt; git add c.txt; git commit -qm more c.txt; git maintenance run --task=loose-objects; git prune-packed; touch .git/refs/.DS_Store; kule sync; rm .git/refs/.DS_Store");
    assert_eq!(world.effects(""), ["pass modified a.txt"]);
    let inside = world.inside(STATE);
    assert_eq!(world.sh(&format!("kule commit > /dev/null; {STATE}")), inside);
}

#[test]
fn after_a_sync_nothing_staged_reverts_the_users_commit() {
    let world = git_task("seq 9 > a.txt");
    world.inside("sed -i s/1/task/ a.txt; git add a.txt");
    assert!(
        world
            .sh("echo mine >> a.txt; git commit -qam mine; kule sync")
            .contains("no longer staged")
    );
    assert_eq!(world.inside("git status --short; grep '[a-z]' a.txt"), " M a.txt\ntask\nmine\n");
}

#[test]
fn sync_follows_worktrees_and_repositories_that_come_and_go() {
    let world = task(
        "git init -q; git commit -q --allow-empty -m start; git branch a; git clone -q . idle; git clone -q . busy",
    );
    world.inside("git -C idle gc -q; git -C busy tag kept");
    world.sh("git worktree add -q inner; git worktree add -q ../outer; git branch -m a a/b; rm -rf idle busy/.git; kule sync");
    assert_eq!(world.effects(""), ["ask created git tag kept"]);
    assert_eq!(
        world.inside("git -C busy tag -d kept > /dev/null; ls . .git/worktrees"),
        ".:\nbusy\ninner\n\n.git/worktrees:\ninner\n"
    );
    world.inside("git -C inner commit -q --allow-empty -m next; git worktree remove inner");
    world.sh("kule status; kule commit --approve");
    assert_eq!(world.effects(""), NOTHING);
    assert_eq!(world.sh("git log --format=%s inner; ls"), "next\nstart\nbusy\n");
}

#[test]
fn sync_follows_a_submodule_whose_git_folder_moves() {
    let world = task(
        "git init -q; git init -q library; git -C library commit -q --allow-empty -m start; git submodule -q add ./library",
    );
    world.sh("git submodule -q absorbgitdirs; kule sync");
    assert_eq!(world.effects(""), NOTHING);
    assert_eq!(world.inside("git -C library log --format=%s"), "start\n");
}

#[test]
fn a_branch_that_moved_on_both_sides_is_rebased_in_the_task() {
    let world = git_task("echo a > a.txt; echo b > b.txt");
    world.inside("echo task > a.txt; git commit -qam task");
    world.sh("echo mine > b.txt; git commit -qam mine; kule status");
    world.run("kule commit --approve").failed(4, "main has moved");
    let synced = world.sh("kule sync");
    world.sh(synced.split('`').nth(1).expect(&synced));
    assert_eq!(world.sh("kule status > /dev/null; kule commit --approve > /dev/null; git fsck --no-dangling; git status --short; git log --format=%s"), "task\nmine\nstart\n");
}

#[test]
fn the_advice_of_sync_is_for_the_ref_and_the_repository_that_parted() {
    let world = task(
        "git init -q ../main; git -C ../main commit -q --allow-empty -m start; git -C ../main worktree add -q ../project; git clone -q ../main 'a clone'; git branch side",
    );
    let work = |name: &str| {
        format!(
            "git switch -q side; git commit -q --allow-empty -m {name}; git switch -q project; git -C 'a clone' commit -q --allow-empty -m {name}"
        )
    };
    world.inside(&format!("{}; git tag v1 side", work("task")));
    world.sh(&format!("git tag v1; {}", work("mine")));
    world.run("kule status; kule commit --approve").failed(4, "v1 has moved");
    world.sh("kule sync").split('`').skip(1).step_by(2).for_each(|line| drop(world.sh(line)));
    world.sh("kule status; kule commit --approve");
    assert_eq!(
        world.sh("git log --format=%s side; git log --format=%s project v1; git -C 'a clone' log --format=%s"),
        "task\nmine\nstart\nstart\ntask\nmine\nstart\n"
    );
}

#[test]
fn a_task_follows_the_user_to_another_branch() {
    let world = git_task("seq 9 > a.txt");
    world.inside("echo task >> a.txt; git commit -qam task");
    let synced =
        world.sh("git branch -m other; sed -i s/1/mine/ a.txt; git commit -qam mine; kule sync");
    assert!(synced.contains("its commits stay on main"), "{synced}");
    assert_eq!(
        world.sh("kule status > /dev/null; kule commit --approve > /dev/null; git status -sb; git log --format=%s main"),
        "## other\n M a.txt\ntask\nstart\n"
    );
}

#[test]
fn what_the_task_has_pruned_comes_back_with_the_refs_that_need_it() {
    const PRUNE: &str = "git stash drop -q; git gc -q --prune=now";
    let world = task(
        "git init -q; touch a.txt; git add a.txt; git commit -qm start; echo a > a.txt; git stash -q",
    );
    world.inside(PRUNE);
    world.sh("kule status; kule commit --approve; kule undo; kule rollback");
    world.inside(&format!("git fsck; {PRUNE}"));
    world.sh("git branch kept stash; kule sync");
    world.inside("git fsck");
}

#[test]
fn the_advice_of_sync_leads_to_a_clean_commit() {
    let cases = [
        ("echo task > a.txt; git commit -qam task", "both"),
        ("git checkout -qb topic; echo task > b.txt; git commit -qam task", "mine"),
    ];
    for (work, resolved) in cases {
        let world = git_task("echo a > a.txt; echo b > b.txt");
        world.inside(work);
        let synced = world.sh("echo mine > a.txt; git commit -qam mine; kule sync");
        world.sh(synced.split('`').nth(1).expect(&synced));
        world.inside(&format!("echo {resolved} > a.txt; git commit -qam resolved || true"));
        assert_eq!(world.sh("kule status > /dev/null; kule commit --approve > /dev/null; git status --short; git stash list; git log --format=%s HEAD~"), "mine\nstart\n");
    }
}

#[test]
fn refs_whose_names_cannot_stand_together_do_not_stop_a_sync() {
    let world = git_task("echo a > a.txt");
    world.inside("git branch fix; git update-ref refs/remotes/origin/fix/login HEAD");
    world.sh("git branch fix/login; git update-ref refs/remotes/origin/fix HEAD; kule status");
    world.run("kule commit --approve").failed(4, "fix cannot stand beside fix/login");
    assert!(world.sh("kule sync").contains("rename one"));
    world.inside("git branch -m fix other");
    world.sh("kule status; kule commit --approve; git rev-parse other fix/login");
}

/// Syncs after the user's `work`, and runs the line that sync advises.
fn follow_advice(world: &World, work: &str) {
    let synced = world.sh(&format!("({work}) > /dev/null; kule sync"));
    world.sh(synced.split('`').nth(1).expect(&synced));
}

#[test]
fn after_the_advised_rebase_review_shows_only_the_tasks_commits() {
    let world = git_task("echo a > a.txt; echo b > b.txt");
    world.inside("echo task > a.txt; git commit -qam task");
    follow_advice(&world, "echo mine > b.txt; git commit -qam mine");
    let status = world.sh("kule status");
    assert!(status.contains("fast-forward, 1 commit") && !status.contains("b.txt"), "{status}");
}

#[test]
fn sync_advises_no_rebase_that_would_conflict() {
    let world = git_task("echo a > a.txt");
    world.inside("echo 1 >> a.txt; git commit -qam one; echo 2 >> a.txt; git commit -qam two");
    follow_advice(
        &world,
        "kule status; kule commit --approve --branch work; git merge -q --squash work; git commit -qm squashed",
    );
    assert_eq!(world.effects(""), NOTHING);
    world.inside("echo 3 >> a.txt; git commit -qam three");
    follow_advice(
        &world,
        "echo new > b.txt; git add b.txt; git commit -qm mine; echo more >> b.txt",
    );
    assert_eq!(world.effects(""), ["pass modified a.txt"]);
}

#[test]
fn sync_leads_on_when_both_have_switched_branch() {
    let world = git_task("echo a > a.txt; echo b > b.txt");
    world.inside("git switch -qc topic; echo task > a.txt; git commit -qam task");
    follow_advice(&world, "git switch -qc side; echo mine > b.txt; git commit -qam mine");
    world.sh("kule status; kule commit --approve");
    assert_eq!(world.sh("git status -sb; git log --format=%s"), "## topic\ntask\nmine\nstart\n");
}
