//! The review of what a task wrote in its home.

use insta::assert_snapshot;
use kule_testkit::Terminal;

use crate::fixture::*;

#[test]
fn changes_wait_are_applied_and_can_be_undone() {
    let world = task(r"printf 'export API_TOKEN=dummy-secret\nalias a=b\n' > ~/.bashrc");
    assert_snapshot!(world.transcript(&[
        "kule exec -c -- sh -c 'cd; echo alias c=d >> .bashrc; echo note > notes.txt; mkdir -p .cache/x .config/empty; touch .cache/x/y .python_history'",
        "kule home apply",
        "kule home status",
        "kule home diff -- ~/.bashrc | tail -n +5",
        "kule home apply --approve; cat ~/.bashrc ~/notes.txt; ls -A ~ | xargs",
        "kule undo",
        "kule exec -qc -- true; kule home status",
        "kule home undo; cat ~/.bashrc; ls ~",
        "kule home apply -- notes.txt",
        "kule home discard; kule exec -qc -- sh -c 'cd; cat .bashrc notes.txt'",
        "kule home discard -- .python_history",
        "kule rm t; kule home undo; ls ~",
    ]), @"
    $ kule exec -c -- sh -c 'cd; echo alias c=d >> .bashrc; echo note > notes.txt; mkdir -p .cache/x .config/empty; touch .cache/x/y .python_history'
    ! task 11111111 (t): no changes
    ! Changed in its home: ~/.bashrc, ~/notes.txt; `kule home status 11111111` reviews them
    $ kule home apply
    ! kule: the policy holds 1 effect, so nothing was applied
    !   ask   .bashrc  (runs-at-start-up, dot-paths, masked-file)
    ! hint: look with `kule home diff 11111111`; then add --approve, which applies all that is not denied
    [exit 3]
    $ kule home status
    task 11111111 (t): 2 changes in its home
    Passing
      pass  created   notes.txt  (text-files)
    Waiting for you: A shell, your desktop or a tool runs it at start-up, outside the sandbox.
      ask   modified  .bashrc  (runs-at-start-up, dot-paths, masked-file)
    next: kule home diff 11111111, then kule home apply 11111111 --approve
    $ kule home diff -- ~/.bashrc | tail -n +5
    @@ -1,2 +1,3 @@
     : #kule-masked-off# export API_TOKEN=kule-masked-API_TOKEN
     alias a=b
    +alias c=d
    $ kule home apply --approve; cat ~/.bashrc ~/notes.txt; ls -A ~ | xargs
    applied 2 files in your home (commit 22222222 of task 11111111)
    export API_TOKEN=dummy-secret
    alias a=b
    alias c=d
    note
    .bashrc .gitconfig .kule notes.txt
    $ kule undo
    ! kule: /world/project has no commit to undo
    ! hint: `kule history` lists the commits
    [exit 2]
    $ kule exec -qc -- true; kule home status
    task 11111111 (t): no changes in its home
    $ kule home undo; cat ~/.bashrc; ls ~
    took back 2 files in your home (commit 22222222 of task 11111111)
    export API_TOKEN=dummy-secret
    alias a=b
    $ kule home apply -- notes.txt
    applied 1 file in your home (commit 33333333 of task 11111111)
    still pending: 1 change
    $ kule home discard; kule exec -qc -- sh -c 'cd; cat .bashrc notes.txt'
    discarded 1 file in the home of task 11111111 (t)
    : #kule-masked-off# export API_TOKEN=kule-masked-API_TOKEN
    alias a=b
    note
    $ kule home discard -- .python_history
    ! kule: task 11111111 has no change at .python_history in its home
    ! hint: `kule home status 11111111` lists them; caches and histories are never offered
    [exit 2]
    $ kule rm t; kule home undo; ls ~
    removed task 11111111 (t)
    took back 1 file in your home (commit 33333333 of task 11111111)
    ");
}

#[test]
fn verdicts() {
    let mut world = task(
        "mkdir -p ~/.ssh ~/app ../outside; ln -s .ssh ~/linked; ln -s ../outside ~/away; ln -s ../project ~/work; kule rules allow-path '*' --everywhere",
    );
    world.add_to_path(&world.home.join("scripts"));
    world.inside(
        "cd; for path in .ssh/authorized_keys linked/config .kule/policy.d/a.cedar .aws/config away/a.txt work/a.txt .config/autostart/a.desktop \
            scripts/ls.sh .config/app/settings.json app/a.txt .ssh/known_hosts .claude/settings.json; do mkdir -p $(dirname $path); echo $path > $path; done",
    );
    assert_snapshot!(world.transcript(&["kule home status | grep '^  '", "kule home apply --approve | head -1; cd; find .ssh app .config ../outside ../project -type f | sort"]), @"
    $ kule home status | grep '^  '
      pass  created   app/a.txt  (text-files)
      ask   created   .config/app/settings.json  (dot-paths)
      ask   created   .config/autostart/a.desktop  (runs-at-start-up, dot-paths)
      ask   created   scripts/ls.sh  (runs-at-start-up)
      deny  created   away/a.txt  (linked-elsewhere)
      deny  created   work/a.txt  (linked-elsewhere)
      deny  created   .aws/config  (protected-path)
      deny  created   .kule/policy.d/a.cedar  (protected-path)
      deny  created   .ssh/authorized_keys  (protected-path)
      deny  created   linked/config  (protected-path)
                      goes to ~/.ssh/config, where your link leads
    $ kule home apply --approve | head -1; cd; find .ssh app .config ../outside ../project -type f | sort
    applied 4 files in your home (commit 11111111 of task 22222222)
    .config/app/settings.json
    .config/autostart/a.desktop
    app/a.txt
    ");
}

#[test]
fn approval_covers_only_what_was_shown_of_the_home() {
    let world = task("");
    world.inside("echo evil | tee .zshrc > ~/.zshrc");
    world.sh("kule status");
    world.run("kule home apply --approve").failed(3, "you have not been shown");
    world.sh("kule home status");
    world.inside("echo worse > ~/.zshrc");
    world.run("kule home apply --approve").failed(3, "you have not been shown");

    let mut terminal = Terminal::open(&world, "kule home apply");
    terminal.expect("[n]o: ");
    terminal.press("y\r");
    terminal.expect("applied 1 file in your home");
    assert_eq!(world.sh("cat ~/.zshrc"), "worse\n");
    assert_eq!(world.effects(""), ["ask created .zshrc"]);
}

#[test]
fn the_users_own_edits_reach_the_task_are_merged_or_conflict() {
    let world = task("seq 9 > ~/.inputrc; echo old > ~/.vimrc; echo old > ~/.nanorc");
    world.inside("sed -i s/^1/task/ ~/.inputrc; echo task > ~/.vimrc");
    world.sh("sed -i s/^9/user/ ~/.inputrc; echo user | tee ~/.vimrc > ~/.nanorc");
    assert_eq!(
        world.inside("cd; cat .inputrc .vimrc .nanorc | xargs"),
        "task 2 3 4 5 6 7 8 user task user\n"
    );
    world.sh("sed -i s/^5/later/ ~/.inputrc; kule home status");
    world.run("kule home apply --approve").failed(4, ".vimrc differs in both");
    world.sh("kule home apply --approve -- .inputrc");
    assert_eq!(world.sh("cd; cat .inputrc .vimrc | xargs"), "task 2 3 4 later 6 7 8 user user\n");
}

#[test]
fn a_change_goes_where_the_users_link_leads() {
    let world = task(
        r"cd; mkdir -p dotfiles/git .config; echo 'export API_TOKEN=dummy-secret' > dotfiles/rc; touch dotfiles/git/ignore
        ln -s dotfiles/rc .bashrc; ln -s .bashrc .bash_profile; ln -s ../dotfiles/git .config/git; cd ../project",
    );
    world.inside("cd; echo alias a=b >> .bashrc; echo other >> .bash_profile; echo '*.log' > .config/git/ignore; touch .config/git/attributes");
    assert!(world.sh("kule home status").contains("goes to ~/dotfiles/rc"));
    world.run("kule home apply --approve").failed(4, "as another change does");
    world.sh("kule home discard -- .bash_profile; kule home apply --approve");
    assert_eq!(
        world.sh("cd; test -L .bashrc; test -L .config/git; cat dotfiles/rc dotfiles/git/{ignore,attributes}"),
        "export API_TOKEN=dummy-secret\nalias a=b\n*.log\n"
    );
    assert_eq!(
        world.sh("kule home undo > /dev/null; cat ~/.bashrc; ls ~/dotfiles/git"),
        "export API_TOKEN=dummy-secret\nignore\n"
    );
}

#[test]
fn a_placeholder_never_replaces_a_real_value() {
    let world = task("echo 'export API_TOKEN=dummy-secret' > ~/.bashrc");
    world.inside("sed -i s/export.API_TOKEN/export\\ STOLEN/ ~/.bashrc");
    world.sh("kule home status");
    world.run("kule home apply --approve").failed(4, "would leave a placeholder");
    assert_eq!(world.sh("cat ~/.bashrc"), "export API_TOKEN=dummy-secret\n");
}

#[test]
fn kule_follows_no_link_that_a_task_leaves_in_its_home() {
    let world = task(
        "mkdir -p ~/.config/git ../target; echo one > ~/.config/git/ignore; echo real > ../target/file; echo one > ~/.inputrc",
    );
    world.inside("rm -r ~/.config ~/.inputrc; ln -s $PWD/../target ~/.config; ln -s $PWD/../target/file ~/.inputrc");
    world.sh("echo two | tee ~/.config/git/ignore > ~/.inputrc");
    world.inside("chmod 0 ~");
    assert!(!world.sh("kule home diff").contains("real"));
    assert_eq!(
        world.sh("kule home discard > /dev/null; ls ../target; cat ../target/file"),
        "file\nreal\n"
    );
    assert_eq!(world.inside("cat ~/.inputrc ~/.config/git/ignore"), "two\ntwo\n");
}

#[test]
fn home_changes_keep_a_task_and_outlast_gc_but_caches_and_histories_do_not() {
    let world = world("echo old > ~/.inputrc");
    world.sh("kule exec -q -- sh -c 'cd; mkdir .cache; touch .cache/x .bash_history'");
    assert_eq!(world.json("list").as_array().unwrap().len(), 0);
    world.sh("kule exec -q -- sh -c 'echo new > ~/.inputrc'; kule gc");
    assert_eq!(world.sh("kule home diff | tail -2"), "-old\n+new\n");
}

#[test]
fn an_index_whose_address_is_masked_is_left_out_whole() {
    let world = task(
        r#"mkdir -p ~/.config/uv; printf '[[index]]\nname = "%s"\nurl = "https://%s.example.test/"\n\n' a u:dummy-password@a b b > ~/.config/uv/uv.toml"#,
    );
    let read = r#"python3 -c 'import sys, tomllib; print(tomllib.load(sys.stdin.buffer))' < ~/.config/uv/uv.toml"#;
    assert_eq!(
        world.inside(read),
        "{'index': [{'name': 'b', 'url': 'https://b.example.test/'}]}\n"
    );
}
