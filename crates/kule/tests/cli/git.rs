//! Git as a repository: effects by meaning, and a real repository that stays sound.

use insta::assert_snapshot;
use kule_testkit::World;

use crate::fixture::*;

/// All that git says of a repository, after checking that it is sound.
pub const STATE: &str = "git fsck --no-dangling --no-progress 2>&1; git status --short --branch; git for-each-ref; git ls-files --stage; git stash list --format='%H %gs'";

/// Does `work` in a task, and checks that commit gives the folder the task's repository, and undo its own back.
#[track_caller]
pub fn round_trip(world: &World, work: &str, state: &str) {
    let (before, files) = (world.sh(state), world.tree(true));
    world.inside(work);
    let wanted = world.inside(state);
    assert_ne!(wanted, before, "{work}");
    assert_eq!(world.tree(true), files, "{work}");
    for (command, expected) in [
        ("commit --approve", &wanted),
        ("undo", &before),
        ("redo", &wanted),
        ("undo", &before),
        ("commit --approve", &wanted),
    ] {
        world.sh(&format!("kule status; kule {command}"));
        assert_eq!(world.sh(state), *expected, "{command} of {work}");
        assert_eq!(world.effects("").is_empty(), *expected == wanted, "{command} of {work}");
    }
}

#[test]
fn commits_are_shown_by_meaning() {
    let world = git_task("echo a > a.txt");
    world.inside("echo b > a.txt; git commit -qam 'Change a'; echo c > c.txt; git add c.txt; git commit -qm 'Add c'; git tag v1; echo s > staged.txt; git add staged.txt; git config alias.x status");
    assert_snapshot!(world.transcript(&["kule status", "kule commit --approve", "git log --format=%s; git status --short", "kule undo", "git log --format=%s; git status --short"]), @"
    $ kule status
    task 11111111 (t): 7 changes
    Passing
      pass  modified  a.txt  (text-files)
      pass  created   c.txt  (text-files)
      pass  created   staged.txt  (text-files)
      pass  created   git staged staged.txt  (staged-passing-files)
    Waiting for you: Git's settings can name programs for it to run.
      ask   modified  git config  (git-config)
    Waiting for you: It changes a branch, a tag or what is checked out.
      ask   modified  git branch main a3d269c → d4cb076, fast-forward, 2 commits  (git-refs)
                      d4cb076 Add c
                      6ca00e6 Change a
      ask   created   git tag v1 at d4cb076, 2 commits  (git-refs)
    next: kule diff 11111111, then kule commit 11111111 --approve
    $ kule commit --approve
    committed 3 files and git changes (commit 22222222 of task 11111111)
    $ git log --format=%s; git status --short
    Add c
    Change a
    start
    A  staged.txt
    $ kule undo
    took back 3 files and git changes (commit 22222222 of task 11111111)
    $ git log --format=%s; git status --short
    start
    ");
}

#[test]
fn every_kind_of_move_commits_and_undoes() {
    let works = [
        "echo b > a.txt; git commit -qam next",
        "git checkout -qb topic/deep.sample; git rm -q a.txt; git commit -qm gone",
        "git reset -q --hard HEAD~",
        "git commit -q --amend -m reworded",
        "git checkout -q --detach HEAD~",
        "git branch -qD old; git tag -d v0; git tag -am note v1; git tag blob HEAD:a.txt; git update-ref refs/tool/tree HEAD~^{tree}",
        "git branch -m old older",
        "echo staged > a.txt; git add a.txt; echo unstaged > a.txt",
        "echo b > a.txt; git commit -qam next; git gc -q --prune=now",
        "git checkout -q old; echo o > o.txt; git add .; git commit -qm side; git checkout -q main; git merge -q --no-edit old",
        "echo 1 > a.txt; git stash -q; echo 2 > z.txt; git stash -q",
        "git stash pop -q",
        "git stash clear",
        "git stash drop -q stash@{1}",
        "git branch -m old old/deeper",
        "git branch -m deep/er/still deep",
    ];
    for (number, work) in works.into_iter().enumerate() {
        let packing = if number % 2 == 0 {
            "git gc -q"
        } else {
            "git pack-refs --all; mkdir -p .git/refs/heads/deep/er"
        };
        let world = task(&format!(
            "git init -q; echo a > a.txt; git add .; git commit -qm first; git branch old; git tag -am note v0; echo z > z.txt; git add .; git commit -qm second; git branch deep/er/still; for n in 1 2; do echo $n >> a.txt; git stash -qm own$n; done; {packing}"
        ));
        round_trip(&world, work, STATE);
    }
}

#[test]
fn housekeeping_is_no_effect() {
    let world = git_task("echo a > a.txt");
    world.inside("touch a.txt; git status; git gc -q --prune=now; git pack-refs --all; git commit-graph write --reachable; git update-server-info; git log > /dev/null");
    assert_eq!(world.effects(""), NOTHING);
    assert_eq!(world.json("steps"), serde_json::json!([]));
}

#[test]
fn a_linked_worktree() {
    let world = world(
        "git init -q ../main; cd ../main; echo a > a.txt; git add .; git commit -qm start; git worktree add -q ../project -b topic; cd ../project; kule new",
    );
    let real = world.sh(&format!("cd ../main; {LIST}"));
    assert_eq!(world.inside("git branch scratch; git branch -qD scratch; ls ../main"), "");
    assert_eq!(world.sh(&format!("cd ../main; {LIST}")), real);
    round_trip(&world, "echo b > a.txt; git commit -qam next", STATE);

    world.inside("git update-ref refs/heads/main HEAD; touch ../main/.git/hooks/pre-push");
    assert_eq!(
        world.effects(""),
        ["ask modified git branch main", "deny created git hook pre-push"]
    );
    world.run("kule commit --approve").failed(4, "main is checked out");
}

#[test]
fn a_worktree_of_a_bare_repository() {
    let world = task(
        "git init -q ../origin; git -C ../origin commit -q --allow-empty -m start; git clone -q --bare ../origin ../bare; git -C ../bare worktree add -q ../project main",
    );
    world.inside("git commit -q --allow-empty -m next; git switch -qc topic");
    assert_eq!(world.sh("kule status > /dev/null; kule commit --approve > /dev/null; git switch -q -; git branch --show-current; git log --format=%s"), "main\nnext\nstart\n");
}

#[test]
fn a_partial_clone_stays_sound_after_a_fetch() {
    let world = task(
        "git init -q ../origin; git -C ../origin commit -q --allow-empty -m start; git -C ../origin config uploadpack.allowFilter true; git clone -q --filter=blob:none file://$PWD/../origin .; mv ../origin .; git remote set-url origin file://$PWD/origin; echo origin > .git/info/exclude; (cd origin; echo a > a.txt; git add .; git commit -qm next)",
    );
    world.inside("git fetch -q");
    world.sh("kule status; kule commit --approve; rm -rf origin; git fsck; git repack -qad");
}

#[test]
fn a_git_file_cannot_open_another_repository_to_a_task() {
    let world = task(
        "git init -q ../private; echo 'gitdir: ../private/.git' > .git; git rev-parse --git-dir",
    );
    world.inside("test ! -e ../private");
}

#[test]
fn submodules() {
    let setup = "git init -q ../library; (cd ../library; echo l > l.txt; git add .; git commit -qm library); git init -q; git submodule -q add ../library vendor/lib; git commit -qm start";
    let work =
        "cd vendor/lib; echo m > l.txt; git commit -qam inner; cd ../..; git commit -qam outer";
    round_trip(&task(setup), work, &format!("{STATE}; cd vendor/lib; {STATE}"));

    let world = world(setup);
    world.sh("cd vendor/lib; kule exec -q --pass-env GIT_COMMITTER_DATE -- sh -c 'echo m > l.txt; git commit -qam inner'; kule status; kule commit --approve");
    assert_eq!(
        world.sh("cd vendor/lib; git fsck; git status --short; git log --format=%s"),
        "inner\nlibrary\n"
    );
}

#[test]
fn nested_repositories_with_and_without_commits() {
    let world = git_task("echo a > a.txt; echo nested > .git/info/exclude; git init -q nested");
    world.sh("kule rm t; : > .git/info/exclude; kule new");
    round_trip(
        &world,
        "cd nested; echo n > n.txt; git add .; git commit -qm first",
        &format!("cd nested; {{ {STATE}; }} | grep -v notice"),
    );
    world.inside("touch nested/.git/hooks/post-checkout; echo /elsewhere > nested/.git/objects/info/alternates");
    assert_eq!(
        world.effects(""),
        ["deny created git hook post-checkout", "deny created git objects/info/alternates"]
    );
}

#[test]
fn a_repository_that_the_task_made() {
    let world = task("echo a > a.txt");
    let original = world.tree(true);
    let wanted =
        world.inside(&format!("git init -q -b main; git add .; git commit -qm first; for n in $(seq 101); do printf 'commit refs/heads/many\\ncommitter A <a@b> 0 +0000\\ndata 0\\n'; done | git fast-import --quiet; {STATE}"));
    world.sh("kule status; kule commit --approve; ls .git/objects/pack/*.pack");
    assert_eq!(world.sh(STATE), wanted);
    world.sh("touch a.txt.new; git status; rm a.txt.new; kule undo");
    assert_eq!(world.tree(true), original);
    world.sh("kule redo; git commit -q --allow-empty -m mine");
    world.run("kule undo").failed(4, "the repository has new commits");
}

#[test]
fn a_shallow_clone_and_lfs_pointers() {
    let pointer = r"printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%064d\nsize 1\n' 0 > big.bin; echo '*.bin filter=lfs -text' > .gitattributes";
    let origin = format!(
        "git init -q ../origin; cd ../origin; {pointer}; git add .; git commit -qm one; git commit -q --allow-empty -m two; cd ../project"
    );
    let world = task(&format!("{origin}; git clone -q --depth 1 file://$PWD/../origin ."));
    round_trip(&world, "echo a > a.txt; git add .; git commit -qm three", STATE);
}

#[test]
fn objects_that_no_ref_reaches_go_in_with_the_file_that_needs_them() {
    let origin = "git init -q ../origin; (cd ../origin; for n in 1 2; do git commit -q --allow-empty -m $n; done)";
    let world = task(&format!(
        "{origin}; git clone -q --depth 1 file://$PWD/../origin .; cp -a ../origin .; echo origin > .git/info/exclude"
    ));
    round_trip(
        &world,
        "git fetch -q --unshallow ./origin",
        "git fsck --no-dangling; git log --format=%s",
    );

    world.inside("git -C origin commit -q --amend --allow-empty -m 3; git fetch -q --depth 1 ./origin; git switch -qc cut FETCH_HEAD");
    world.run("kule status; kule commit --approve --branch topic").failed(2, "a shallow fetch");

    let world = task(TWO_BRANCHES);
    world.inside("echo dirty > b.txt; git rebase --autostash side || true");
    world.sh("kule status; kule commit --approve; git rebase --abort");
    assert_eq!(world.sh("cat b.txt"), "dirty\n");
}

#[test]
fn staging_passes_though_git_converts_line_ends() {
    let world = git_task("echo '*.txt eol=crlf' > .gitattributes");
    world.inside(r"printf 'a\r\n' > a.txt; git add a.txt");
    assert_eq!(world.effects(""), ["pass created a.txt", "pass created git staged a.txt"]);
}

#[test]
fn a_repository_that_hashes_with_sha256() {
    round_trip(
        &task(
            "git init -q --object-format=sha256; echo a > a.txt; git add .; git commit -qm start",
        ),
        "echo b > a.txt; git commit -qam next",
        STATE,
    );
}

#[test]
fn a_ref_format_that_kule_cannot_read_is_named_and_files_still_commit() {
    // Made by hand, since only a recent git can.
    let world =
        git_task("echo a > a.txt; mkdir .git/reftable; echo 1.ref > .git/reftable/tables.list");
    world.inside("echo b > a.txt; echo 2.ref >> .git/reftable/tables.list");
    assert_snapshot!(world.transcript(&["kule status", "kule commit --approve", "cat a.txt .git/reftable/tables.list"]), @"
    $ kule status
    task 11111111 (t): 2 changes
    Passing
      pass  modified  a.txt  (text-files)
    Denied: Kule cannot apply it, so it stays in the task.
      deny  modified  git repository cannot be applied: it keeps its refs in the reftable format, which Kule cannot read  (unreadable-repository)
    next: kule diff 11111111, then kule commit 11111111 --approve
    $ kule commit --approve
    committed 1 file (commit 22222222 of task 11111111)
    left in the task, since it is denied or goes with something that is:
      deny  modified  git repository cannot be applied: it keeps its refs in the reftable format, which Kule cannot read  (unreadable-repository)
    $ cat a.txt .git/reftable/tables.list
    b
    1.ref
    ");
}

#[test]
fn nothing_that_a_task_configures_is_run() {
    let mut world = git_task("echo a > a.txt");
    let mark = format!("touch {}/marker", world.root.display());
    world.inside(&format!(
        "mkdir hooks; printf '#!/bin/sh\\n{mark}' > hooks/post-index-change; cp hooks/post-index-change hooks/reference-transaction; chmod +x hooks/*; echo b > a.txt; git commit -qam next
         git config core.fsmonitor '{mark}'; git config core.hooksPath hooks; git config filter.x.clean '{mark}'; echo '* filter=x' > .gitattributes"
    ));
    world.sh("git init -q ../decoy");
    world.set("GIT_DIR", world.root.join("decoy/.git"));
    assert!(world.effects("").contains(&"ask modified git config".to_owned()));
    world.sh("kule diff; kule commit --branch topic --approve; kule commit --approve; kule sync; kule undo; kule commit --approve");
    assert!(!world.root.join("marker").exists());
    assert_eq!(world.sh("git for-each-ref; unset GIT_DIR; touch a.txt; git status > /dev/null 2>&1; ls ../marker"), "../marker\n", "the control");
}

#[test]
fn a_commit_is_made_unsigned_and_review_says_so() {
    let world = git_task("echo a > a.txt");
    world.sh("kule rm t; git config commit.gpgSign true; kule new");
    assert_eq!(
        world.inside("git commit -q --allow-empty -m next; git log -1 --format='%an %G?'"),
        "Test N\n"
    );
    assert!(world.sh("kule status").contains("unsigned, though your git config signs commits"));
}

#[test]
fn review_shows_what_commits_hold_beyond_the_files() {
    let world = git_task("echo a > a.txt");
    world.inside("mkdir -p .github/workflows; echo on: push > .github/workflows/ci.yml; echo draft > a.txt; git add .; git commit -qm tidy; rm -r .github; echo final > a.txt");
    assert_snapshot!(world.transcript(&["kule commit --allow git", "kule status"]), @"
    $ kule commit --allow git
    ! kule: the policy holds 1 effect, so nothing was applied
    !   ask   git branch main  (git-refs)
    ! hint: look with `kule diff 11111111`; then add --approve, which applies all that is not denied
    [exit 3]
    $ kule status
    task 11111111 (t): 2 changes
    Passing
      pass  modified  a.txt  (text-files)
    Waiting for you: It changes a branch, a tag or what is checked out.
      ask   modified  git branch main a3d269c → 4158aab, fast-forward, 1 commit  (git-refs)
                      4158aab tidy
                      holds .github/workflows/ci.yml, which the reviewed files do not (ask: ci-and-deployment, dot-paths)
                      holds another version of a.txt, which the reviewed files do not
    next: kule diff 11111111, then kule commit 11111111 --approve
    ");
}

#[test]
fn allow_git_and_ci_pass_what_the_user_asked_for() {
    let world = git_task("echo a > a.txt");
    world.in_task("t --allow git", "git checkout -qb topic; echo b > a.txt; git commit -qam next");
    assert_eq!(
        world.effects(""),
        ["pass modified a.txt", "pass modified git HEAD", "pass created git branch topic"]
    );
    world.inside(
        "mkdir -p .github/workflows; touch .github/workflows/ci.yml; git add .; git commit -qm ci",
    );
    assert_eq!(world.json("status")["verdict"], "ask");
    world.sh("kule commit --allow ci");
    world.inside("git reset -q --hard HEAD~");
    assert_eq!(
        world.effects(""),
        ["pass deleted .github/workflows/ci.yml", "ask modified git branch topic"]
    );
}

#[test]
fn what_is_denied_as_a_file_does_not_go_in_as_a_commit() {
    let world = git_task(
        "mkdir .kule; echo 'forbid (principal, action, resource is File) when { resource.extension == \"pem\" };' > .kule/policy.cedar",
    );
    world.inside("touch key.pem a.txt; git add .; git commit -qm key; git tag v1; rm key.pem");
    world.sh("kule status; kule commit --approve");
    assert_eq!(world.sh("git log --all --format=%s; git status --short"), "start\n?? a.txt\n");
}

#[test]
fn a_damaged_or_removed_repository_never_reaches_the_folder() {
    let forge = "git commit -q --allow-empty -m next; object=.git/objects/$(git rev-parse HEAD | sed 's|..|&/|'); git commit -q --amend --allow-empty -m other; cp -f $object .git/objects/$(git rev-parse HEAD | sed 's|..|&/|')";
    for damage in
        [forge, "echo nonsense > .git/refs/heads/main", "echo nonsense > .git/index", "rm -rf .git"]
    {
        let world = git_task("echo a > a.txt");
        let before = world.sh(STATE);
        world.inside(damage);
        assert_eq!(world.effects(""), ["deny modified git repository"], "{damage}");
        world.run("kule commit --approve").failed(3, "denied");
        world.sh("kule rollback");
        assert_eq!((world.sh(STATE), world.inside(STATE)), (before.clone(), before), "{damage}");
    }
}

#[test]
fn a_commit_of_some_paths_leaves_git_pending() {
    let world = git_task("echo a > a.txt");
    world.inside("echo b > a.txt; git commit -qam next");
    assert_eq!(world.sh("kule commit -- . > /dev/null; git status --short"), " M a.txt\n");
    assert_eq!(world.effects(""), ["ask modified git branch main"]);
    assert_eq!(
        world.sh("kule commit --approve > /dev/null; git status --short; git log --format=%s"),
        "next\nstart\n"
    );
}

pub const TWO_BRANCHES: &str = "git init -q; echo a > a.txt; echo b > b.txt; git add .; git commit -qm start; git checkout -qb side; echo side > a.txt; git commit -qam side; git checkout -q main; echo main > a.txt; git commit -qam main";

#[test]
fn a_worktree_that_the_task_added_stays_behind_whole() {
    let world = git_task("echo a > a.txt");
    world.inside("git worktree add -qb topic /tmp/elsewhere; git worktree add -q --detach inner");
    world.sh("kule status; kule commit --approve; git checkout -q topic; test ! -e .git/worktrees; test ! -e inner/.git");
}

#[test]
fn a_shared_repository_stays_shared_and_the_users_ignore_rules_hold_inside() {
    let world = task(
        "mkdir -p ~/.config/git; echo '*.swp' > ~/.config/git/ignore; git init -q --shared=group; git commit -q --allow-empty -m start",
    );
    world.inside("touch a.txt a.swp; git add -A; git commit -qm next; git branch topic/deep");
    assert_eq!(world.sh("kule status > /dev/null; kule commit --approve > /dev/null; git ls-files; find .git/objects .git/refs .git/logs ! -perm -g+w ! -perm 444"), "a.txt\n");
}

#[test]
fn a_split_index() {
    let world = task(
        "git init -q; git config core.splitIndex true; git config splitIndex.maxPercentChange 100; touch a.txt b.txt c.txt; git add .; git commit -qm start; git update-index --split-index",
    );
    world.inside("touch a.txt; git status; git update-index --split-index");
    assert_eq!(world.effects(""), NOTHING);
    round_trip(&world, "echo b > b.txt; echo 0 > 0.txt; rm a.txt; git add -A", STATE);
}

#[test]
fn a_patch_that_the_task_left_half_applied_can_be_aborted() {
    let world = task(TWO_BRANCHES);
    world.inside("git format-patch -1 --stdout side | git am || true");
    world.sh("git update-ref ORIG_HEAD HEAD~; kule status; kule commit --approve; git am --abort");
    assert_eq!(world.sh("git status --short; git log --format=%s"), "main\nstart\n");
}

#[test]
fn a_merge_that_is_under_way_goes_in_only_with_its_index() {
    let world = task(TWO_BRANCHES);
    world.inside("git merge side || echo nonsense > .git/index");
    world.sh("kule status; kule commit --approve; ! ls .git/MERGE_*");
}

#[test]
fn the_reflog_of_head_follows_its_branch() {
    let world = git_task("echo a > a.txt; git commit -q --allow-empty -m first");
    world.inside("git commit -q --allow-empty -m task");
    world.sh("kule status; kule commit --approve");
    assert_eq!(world.sh("git show -s --format=%s HEAD@{1}"), "start\n");
}

#[test]
fn a_worktree_in_an_ignored_folder_keeps_its_files_with_its_branch() {
    let world = task(
        "git init -q; printf '.trees\\n*.log\\n' > .gitignore; git add .; git commit -qm start; git worktree add -q .trees/topic",
    );
    world.inside("cd .trees/topic; touch a.txt a.log ../notes.txt; git add .; git commit -qm next");
    world.sh("kule status; kule commit --approve; test ! -e .trees/notes.txt");
    assert_eq!(world.sh("cd .trees/topic; git status --short; ls"), "a.txt\n");
}

#[test]
fn a_new_task_says_when_git_will_not_work_as_usual() {
    let world = world(
        "git init -q; mkdir part; git init -q --separate-git-dir ../apart separate; git init -q table; mkdir table/.git/reftable; git clone -q --shared table borrower; git init -q ../real; mkdir link; ln -s ../../real/.git link",
    );
    for (folder, words) in [
        ("part", "has no git"),
        ("separate", "has no git"),
        ("table", "reftable"),
        ("borrower", "borrows"),
        ("link", "has no git"),
    ] {
        assert!(world.sh(&format!("kule new {folder} 2>&1")).contains(words), "{folder}");
    }
    world
        .run("cd link; kule exec -qc -- touch a.txt; kule commit --branch topic")
        .failed(2, "has no git");
}

#[test]
fn review_tells_of_a_submodules_commit_that_would_stay_behind() {
    let world = git_task(
        "git init -q ../library; git -C ../library commit -q --allow-empty -m start; git submodule -q add ../library",
    );
    world.inside("git switch -qc topic; git -C library switch -q --detach; git -C library commit -q --allow-empty -m inner; git commit -qam outer");
    assert!(!world.sh("kule status").contains("would stay in the task"));
    world.inside("git switch -q main; git submodule -q update");
    assert!(world.sh("kule status").contains("would stay in the task"));
}

#[test]
fn git_needs_no_refresh_after_a_commit_or_an_undo() {
    let world = git_task("echo a > a.txt; echo b > b.txt");
    world.inside(
        "echo task > a.txt; ln -s a.txt link; git add .; git commit -qm next; echo task > b.txt",
    );
    assert_eq!(
        world.sh("kule status > /dev/null; for verb in 'commit --approve' undo; do kule $verb > /dev/null; echo $(git diff-index --name-only HEAD); done"),
        "b.txt\n\n"
    );
}
