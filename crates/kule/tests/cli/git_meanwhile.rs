//! Git, when the user works in the repository too.

use crate::fixture::*;
use crate::git::{STATE, TWO_BRANCHES, round_trip};

#[test]
fn the_users_own_staged_work_is_kept() {
    let world = git_task("echo a > a.txt; echo b > b.txt");
    world.inside("echo task > a.txt; git commit -qam next");
    world.sh("echo mine > b.txt; git add b.txt; kule status; kule commit --approve");
    assert_eq!(
        world.sh("git status --short; kule undo > /dev/null; git status --short"),
        "M  b.txt\nM  b.txt\n"
    );
}

#[test]
fn undo_never_rewinds_a_branch_that_has_moved_or_been_pushed() {
    for (then, reason) in [
        ("git commit -q --allow-empty -m mine", "main has moved"),
        ("git push -q origin main", "has been pushed"),
        ("git checkout -qb other", "switched to other"),
    ] {
        let world = git_task(
            "git init -q --bare ../origin; git remote add origin ../origin; echo a > a.txt",
        );
        world.inside("echo b > a.txt; git commit -qam next");
        world.sh(&format!("kule status; kule commit --approve; {then}"));
        let before = world.tree(true);
        world.run("kule undo").failed(4, reason);
        assert_eq!(world.tree(true), before);
    }
}

#[test]
fn no_switch_lands_on_a_branch_that_has_moved_since() {
    let world = git_task("echo a > a.txt");
    let advance = |branch: &str| {
        format!("git switch -q {branch}; echo mine >> a.txt; git commit -qam mine; git switch -q -")
    };
    world.sh("git branch side; kule sync");
    world.inside("git switch -q side");
    world.sh(&advance("side"));
    world.run("kule status; kule commit --approve").failed(4, "side has moved");
    let synced = world.sh("kule sync");
    assert_eq!(world.inside("git status --short"), "");
    world.sh(synced.split('`').nth(1).expect(&synced));
    assert_eq!(
        world.sh(
            "kule status > /dev/null; kule commit --approve > /dev/null; git status -sb; cat a.txt"
        ),
        "## side\na\nmine\n"
    );
    world.run(&format!("{}; kule undo", advance("main"))).failed(4, "main has moved");
}

#[test]
fn a_branch_is_not_moved_under_a_rebase() {
    let world = task(TWO_BRANCHES);
    world.inside("git branch -f side main");
    world.run("git rebase main side; kule status; kule commit --approve").failed(4, "under way");
    world.sh("git rebase --abort; git switch -q main; kule rollback");
    world.inside("git rebase side || true");
    world.run("echo mine > b.txt; git commit -qam mine; kule sync").failed(4, "is rebasing main");
    world.inside("git rebase --abort");
    world.sh("kule sync");
    assert_eq!(world.effects(""), NOTHING);
}

#[test]
fn undo_leaves_a_new_repository_that_the_user_has_added_to() {
    let world = task("echo a > a.txt");
    world.inside("git init -q; git add a.txt; git commit -qm start");
    world.sh("kule status; kule commit --approve; echo mine > b.txt; git add b.txt; rm b.txt");
    world.run("kule undo").failed(4, "the repository has new objects");
    assert_eq!(world.sh("git show :b.txt"), "mine\n");
}

#[test]
fn commit_waits_for_git_and_for_the_users_checkout() {
    for (meanwhile, reason) in [
        ("touch .git/index.lock", "git is at work"),
        ("git checkout -qb other", "switched to other"),
    ] {
        let world = git_task("echo a > a.txt");
        world.inside("echo b > a.txt; git commit -qam next");
        world.run(&format!("{meanwhile}; kule status; kule commit --approve")).failed(4, reason);
        assert_eq!(world.sh("cat a.txt; git log --format=%s main"), "a\nstart\n");
    }
}

#[test]
fn a_task_that_starts_while_git_is_at_work_does_not_inherit_its_lock() {
    let world = task("git init -q; touch a.txt .git/index.lock");
    assert_eq!(world.inside("git add a.txt; git ls-files"), "a.txt\n");
}

#[test]
fn the_users_other_worktrees_are_left_alone() {
    let world = task(
        "git init -q; git commit -q --allow-empty -m start; git worktree add -q ../other; git worktree add -q --detach ../third",
    );
    world.inside("echo 'ref: refs/heads/elsewhere' > .git/worktrees/third/HEAD; git commit -q --allow-empty -m next; touch .git/worktrees/third/locked; git worktree prune; rm .git/worktrees/third/locked; test ! -e .git/worktrees/other");
    assert_eq!(world.effects(""), ["ask modified git branch main"]);
    assert_eq!(world.sh("kule commit --approve > /dev/null; git -C ../other status --short --branch; git -C ../third log --format=%s"), "## other\nstart\n");
}

#[test]
fn undo_refuses_once_git_has_pruned_what_it_would_bring_back() {
    for (start, work) in [
        ("", "git commit -q --amend -m reworded"),
        ("echo staged > a.txt; git add a.txt", "echo more >> a.txt; git add a.txt"),
    ] {
        let world = task(&format!("{TWO_BRANCHES}\n{start}"));
        world.inside(work);
        world.sh("kule status; kule commit --approve; git reflog expire --expire=now --all; git gc -q --prune=now");
        let before = world.sh(STATE);
        world.run("kule undo").failed(4, "git has pruned");
        assert_eq!(world.sh(STATE), before);
    }
}

#[test]
fn stashes_made_on_both_sides_are_all_kept() {
    let world = git_task("echo a > a.txt");
    world.inside("echo task > a.txt; git stash -qm task");
    world.sh("echo mine > a.txt; git stash -qm mine; kule status; kule commit --approve");
    assert_eq!(
        world.sh("git stash list --format=%gs; kule undo > /dev/null; git stash list --format=%gs"),
        "On main: task\nOn main: mine\nOn main: mine\n"
    );
}

#[test]
fn a_task_can_finish_a_rebase_that_the_user_began() {
    for ending in [
        "git rebase --abort",
        "echo both > a.txt; git add a.txt; GIT_EDITOR=true git rebase --continue",
    ] {
        let world = task(&format!("{TWO_BRANCHES}; git checkout -q side; git rebase main || true"));
        round_trip(&world, ending, &format!("{STATE}; git status | grep -c rebas || true"));
    }
    let world = task(&format!("{TWO_BRANCHES}; git checkout -q side; git rebase main || true"));
    assert_eq!(
        world.sh("git rebase --abort; kule sync > /dev/null; git status"),
        world.inside("git status")
    );
    world.sh("git rebase main || true; kule sync");
    round_trip(
        &world,
        "git rebase --abort",
        &format!("{STATE}; git status | grep -c rebas || true"),
    );
}

#[test]
fn commit_does_not_move_head_under_the_users_merge() {
    let world = task(TWO_BRANCHES);
    world.inside("echo task > b.txt; git commit -qam task");
    world
        .run("git merge side; kule status; kule commit --approve")
        .failed(4, "a merge or rebase is under way");
}

#[test]
fn markers_never_reach_the_folder_in_a_commit_either() {
    let world = git_task("echo a > a.txt");
    world.inside("echo task > a.txt");
    world.sh("echo mine > a.txt; kule sync");
    world.inside("git commit -qam wip; echo both > a.txt");
    assert_eq!(world.effects(""), ["pass modified a.txt", "deny modified git branch main"]);
    world.inside("git commit -qa --amend -m resolved");
    assert_eq!(
        world.sh("kule status > /dev/null; kule commit --approve > /dev/null; git show HEAD:a.txt"),
        "both\n"
    );
}

#[test]
fn config_merges_by_key_and_never_gets_markers() {
    let world = git_task("echo a > a.txt");
    world.inside("git config core.abbrev 9; git config alias.x status");
    world.sh("git remote add origin /nowhere; kule sync; git config pull.rebase true; kule status; kule commit --approve");
    assert_eq!(
        world.sh("git config --local --get-regexp 'abbrev|alias|url|pull' | sort"),
        "alias.x status\ncore.abbrev 9\npull.rebase true\nremote.origin.url /nowhere\n"
    );
    world.inside("git config alias.y task");
    world.run("git config alias.y mine; kule sync").failed(4, ".git/config");
    assert_eq!(world.inside("git config alias.y"), "task\n");
}

#[test]
fn commit_brings_back_no_commit_that_the_user_dropped() {
    for work in ["git commit -qm task", "git commit -q --amend -m task"] {
        let world = task(
            "git init -q; git commit -q --allow-empty -m start; touch a.txt; git add .; git commit -qm dropped; git commit -q --allow-empty -m last",
        );
        world.inside(&format!("touch b.txt; git add b.txt; {work}"));
        world
            .run("git reset -q --hard HEAD~2; kule status; kule commit --approve")
            .failed(4, "main has moved");
        let synced = world.sh("kule sync");
        world.sh(synced.split('`').nth(1).expect(&synced));
        world.sh("kule status; kule commit --approve");
        assert_eq!(world.sh("git status --short; git log --format=%s"), "task\nstart\n");
    }
    let world = git_task("touch a.txt; git commit -q --allow-empty -m first");
    world.inside("git switch -qc topic");
    world
        .run("git reset -q --hard HEAD~; kule status; kule commit --approve")
        .failed(4, "moved on");
}

#[test]
fn undo_does_not_rewind_a_fast_forward_that_has_been_pushed() {
    let world = task(
        "git init -q; git init -q --bare ../origin; git remote add origin ../origin; git commit -q --allow-empty -m start; git switch -qc topic; git commit -q --allow-empty -m next; git switch -q main",
    );
    world.inside("git merge -q topic");
    world.sh("kule status; kule commit --approve; git push -q origin main");
    world.run("kule undo").failed(4, "has been pushed");
}

#[test]
fn undo_does_not_rewind_what_the_task_has_pushed() {
    let world = git_task(
        "git init -q --bare origin; echo origin > .gitignore; git remote add origin ./origin",
    );
    world.inside("git commit -q --allow-empty -m next; git push -q origin main");
    world.sh("kule status; kule commit --approve");
    world.run("kule undo").failed(4, "has been pushed");
}
