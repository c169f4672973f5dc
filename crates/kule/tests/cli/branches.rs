//! `commit --branch`.

use insta::assert_snapshot;

use crate::fixture::*;

#[test]
fn three_tasks_become_three_branches_and_the_checkout_is_untouched() {
    let world = git_task("seq 20 > a.txt; echo gone > gone.txt; git init -q --bare ../origin");
    world.sh("kule rm t; sed -i s/^20$/uncommitted/ a.txt; touch staged.txt; git add staged.txt; for name in one two three; do kule new --name $name; done");
    world.in_task("one", "sed -i s/^1$/one/ a.txt");
    world.in_task(
        "two",
        "rm gone.txt; mkdir new; echo x > new/run.sh; chmod +x new/run.sh; ln -s a.txt link",
    );
    world.in_task("three", "echo 3 > three.txt; git add three.txt; git commit -qm 'Its own' three.txt; echo more >> three.txt");
    let checkout = || {
        Vec::from_iter(world.tree(true).into_iter().filter(|(path, _)| {
            !path.starts_with(".git/") || path == ".git/index" || path == ".git/HEAD"
        }))
    };
    let before = checkout();
    assert_snapshot!(world.transcript(&[
        "kule commit one --branch first -m 'Name the first line'",
        "kule commit two --branch second",
        "kule status two > /dev/null; kule commit two --branch second --approve",
        "kule status three > /dev/null; kule commit three --branch topic/third --approve",
        "git fsck --no-dangling; git push -q ../origin --all",
        "for branch in first second topic/third; do git log --format=%s --stat --summary main..$branch; done",
        "kule commit one --branch first",
        "kule commit one --branch 'no good'",
        "kule list; kule rm one",
        "kule undo; git branch",
    ]), @"
    $ kule commit one --branch first -m 'Name the first line'
    committed 1 file to branch first (commit 11111111 of task 22222222)
    $ kule commit two --branch second
    ! kule: the policy holds 2 effects, so nothing was applied
    !   ask   link  (symlinks)
    !   ask   new/run.sh  (new-executable)
    ! hint: look with `kule diff 33333333`; then add --approve, which applies all that is not denied
    [exit 3]
    $ kule status two > /dev/null; kule commit two --branch second --approve
    committed 3 files to branch second (commit 44444444 of task 33333333)
    $ kule status three > /dev/null; kule commit three --branch topic/third --approve
    committed 1 file to branch topic/third (commit 55555555 of task 66666666)
    $ git fsck --no-dangling; git push -q ../origin --all
    $ for branch in first second topic/third; do git log --format=%s --stat --summary main..$branch; done
    Name the first line

     a.txt | 2 +-
     1 file changed, 1 insertion(+), 1 deletion(-)
    two

     gone.txt   | 1 -
     link       | 1 +
     new/run.sh | 1 +
     3 files changed, 2 insertions(+), 1 deletion(-)
     delete mode 100644 gone.txt
     create mode 120000 link
     create mode 100755 new/run.sh
    three

     three.txt | 1 +
     1 file changed, 1 insertion(+)
    Its own

     three.txt | 1 +
     1 file changed, 1 insertion(+)
     create mode 100644 three.txt
    $ kule commit one --branch first
    ! kule: there is already a branch first
    ! hint: choose another name
    [exit 2]
    $ kule commit one --branch 'no good'
    ! kule: `no good` cannot be a branch's name
    ! hint: choose one such as fix-login
    [exit 2]
    $ kule list; kule rm one
    /world/project
      22222222 (one)    0000-00-00 00:00:00  1 file on a branch
      33333333 (two)    0000-00-00 00:00:00  3 files on a branch
      66666666 (three)  0000-00-00 00:00:00  1 file and git changes on a branch
    removed task 22222222 (one)
    $ kule undo; git branch
    took back branch topic/third (commit 55555555 of task 66666666)
      first
    * main
      second
    ");
    assert_eq!(checkout(), before);
}

#[test]
fn the_commit_is_signed_and_filtered_as_the_users_config_says() {
    let world =
        git_task("echo '*.txt text' > .gitattributes; ssh-keygen -q -t ed25519 -N '' -f ~/key");
    world.sh("git config gpg.format ssh; git config user.signingKey ~/key; git config commit.gpgSign true");
    world.inside("printf 'a\\r\\n' > a.txt");
    assert_eq!(world.sh("kule commit --branch topic > /dev/null; git cat-file commit topic | grep -c '^gpgsig'; git cat-file blob topic:a.txt"), "1\na\n");
    world.run("rm ~/key; kule commit --branch unsigned").failed(2, "`git commit-tree` failed");
    assert_eq!(world.sh("git branch --format='%(refname:short)'"), "main\ntopic\n");
}

#[test]
fn the_tip_holds_only_what_was_reviewed() {
    let world = git_task("echo a > a.txt");
    world.inside("touch Makefile; echo b > a.txt; git add .; git commit -qm next; rm Makefile");
    assert_eq!(world.sh("kule status > /dev/null; kule commit --branch topic --approve > /dev/null; git ls-tree --name-only topic"), "a.txt\n");
}

#[test]
fn work_that_the_branch_cannot_hold_stays_pending() {
    let world = git_task(
        "echo .env > .gitignore; echo API_KEY=dummy-secret > .env; echo a > a.txt; git init -q ../library; git -C ../library commit -q --allow-empty -m start; git submodule -q add ../library",
    );
    let others = [
        "git -C library commit -q --allow-empty -m inner",
        "echo PORT=1 >> .env",
        "git checkout -qb side; git commit -q --allow-empty -m side; git checkout -q main",
        "echo stashed > a.txt; git stash -q",
    ];
    for (number, other) in others.into_iter().enumerate() {
        world.in_task("t", &format!("{other}; echo b > a.txt"));
        world.sh(&format!("kule commit t --branch topic{number}"));
        world.run("kule rm t").failed(2, "pending");
        world.sh("kule rollback t");
    }
}

#[test]
fn a_repository_with_no_commit_gets_its_first() {
    let world = task("git init -q");
    world.inside("echo a > a.txt");
    assert_eq!(
        world.sh("kule commit --branch topic -m First > /dev/null; git log --format=%s topic; ls"),
        "First\n"
    );
    world.run("kule commit --branch main").failed(4, "main is checked out");
}

#[test]
fn a_branch_holds_what_git_add_would() {
    let world = git_task(
        r#"mkdir was-folder kept; touch was-file was-folder/a.txt kept/a.txt kept/b.txt
        printf '*.up filter=upper\n*.id ident\n*.txt text=auto\n' > .gitattributes"#,
    );
    world.sh("git config filter.upper.clean 'tr a-z A-Z'");
    let work = r#"rm -r was-file was-folder; mkdir was-file; echo a > was-file/a.txt; echo b > was-folder
        chmod 700 kept; rm kept/a.txt; echo small > a.up; echo '$Id: 1 $' > a.id; printf 'a\r\n' > dos.txt
        seq 300000 | tee large.txt > large.up; printf '\0\r\n' > a.bin
        echo odd > "$(printf '"odd\n\377.txt')"; for n in $(seq 150); do echo $n > $n.txt; done"#;
    world.inside(work);
    world.sh("kule status; kule commit --branch topic --approve; git fsck --no-dangling");
    assert_eq!(
        world.sh("git for-each-ref --format='%(refname)'"),
        "refs/heads/main\nrefs/heads/topic\n"
    );
    let by_git = world.sh(&format!("{work}; git add -A; git write-tree"));
    assert_eq!(world.sh("git rev-parse topic^{tree}"), by_git);
}

#[test]
fn a_branch_can_be_empty_and_cannot_hold_what_git_forbids() {
    let world = git_task("echo a > a.txt");
    world.inside("git ls-files -z | xargs -0 rm");
    assert_eq!(world.sh("kule commit --branch none > /dev/null; git ls-tree none"), "");
    world.inside("touch 'git~1'");
    world
        .run("kule status; kule commit --branch odd --approve")
        .failed(2, "git forbids the path git~1");
}

#[test]
fn a_branch_changes_only_what_the_task_did() {
    let world = task(
        r"git init -q; seq 9 | tee mode.txt own.txt unix.txt | sed 's/$/\r/' > dos.txt; git add .; git commit -qm start
        git config core.autocrlf true; git config core.fileMode false; chmod +x mode.txt
        sed -i s/9/mine/ own.txt unix.txt; sed -i 's/$/\r/' unix.txt",
    );
    world.inside("git commit -q --allow-empty -m next; sed -i s/1/task/ *.txt");
    world.sh("kule status; kule commit --branch topic --approve");
    assert_eq!(
        world.sh("git diff --numstat --summary main topic"),
        "1\t1\tdos.txt\n1\t1\tmode.txt\n1\t1\town.txt\n1\t1\tunix.txt\n"
    );
}

#[test]
fn a_branch_keeps_the_files_that_a_sparse_checkout_leaves_out() {
    let world = task(
        "git init -q; mkdir near far; touch near/a.txt far/a.txt; git add .; git commit -qm start; git switch -qc side; echo side > far/a.txt; git commit -qam side; git switch -q main; git sparse-checkout set --sparse-index near",
    );
    world.inside("git merge -q side; git sparse-checkout set other");
    world.sh("kule status; kule commit --branch topic --approve");
    assert_eq!(world.sh("git diff --stat side topic"), "");
}

#[test]
fn a_remotes_branch_does_not_vouch_for_denied_commits() {
    let world = git_task(
        "mkdir .kule; echo 'forbid (principal, action, resource is File) when { resource.extension == \"pem\" };' > .kule/policy.cedar",
    );
    world.inside("touch key.pem a.txt; git add .; git commit -qm key; rm key.pem; git update-ref refs/remotes/origin/main HEAD");
    world.sh("kule status; kule commit --branch topic --approve");
    assert_eq!(world.sh("git log --format=%s topic"), "t\nstart\n");
}

#[test]
fn lfs_objects_go_with_the_commits_and_stay_through_an_undo() {
    for flag in ["--branch topic", ""] {
        let world = git_task("echo a > a.txt");
        world.inside("mkdir -p .git/lfs/objects/ab; touch .git/lfs/objects/ab/cd; git commit -q --allow-empty -m next");
        world.sh(&format!(
            "kule status; kule commit --approve {flag}; kule undo; ls .git/lfs/objects/ab/cd"
        ));
    }
}

#[test]
fn a_branch_gets_no_part_of_a_synced_commit_that_it_lacks() {
    let world = git_task("seq 9 > a.txt");
    world.inside("git switch -qc topic; sed -i s/9/task/ a.txt; git commit -qam task; sed -i s/5/more/ a.txt");
    world.sh("sed -i s/1/mine/ a.txt; git commit -qam mine; kule sync; kule status; kule commit --approve --branch work");
    assert_eq!(world.sh("git grep -h '[a-z]' work"), "more\ntask\n");
}

#[test]
fn a_branch_keeps_the_work_that_a_reset_left_in_the_files() {
    let world = git_task("git commit -q --allow-empty -m first; echo kept > a.txt");
    world.inside("git reset -q HEAD~; echo task > b.txt");
    world.sh("kule status; kule commit --approve --branch work");
    assert_eq!(world.sh("git grep -h . work"), "kept\ntask\n");
}
