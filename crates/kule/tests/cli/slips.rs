//! The slips that a new user makes, each answered with what they meant.

use insta::assert_snapshot;
use kule_testkit::{Act, Terminal, script};

use crate::fixture::*;

#[test]
fn a_word_in_the_place_of_a_task() {
    let world = task("echo a > a.txt");
    world.inside("echo b > a.txt");
    assert_snapshot!(world.transcript(&[
        "kule diff a.txt",
        "kule commit 'my notes.txt'",
        "kule rollback .",
        "kule home apply .bashrc",
        "kule run fix it",
        "kule chat 'fix it'",
        "kule run $(kule list | grep -oE '[0-9a-f]{8}')",
        "kule commit -m done",
    ]), @r#"
    $ kule diff a.txt
    ! kule: there is no task `a.txt`
    ! hint: a path goes after `--`: `kule diff -- a.txt`; `kule list` shows the tasks
    [exit 2]
    $ kule commit 'my notes.txt'
    ! kule: there is no task `my notes.txt`
    ! hint: a path goes after `--`: `kule commit -- 'my notes.txt'`; `kule list` shows the tasks
    [exit 2]
    $ kule rollback .
    ! kule: there is no task `.`
    ! hint: a path goes after `--`: `kule rollback -- .`; `kule list` shows the tasks
    [exit 2]
    $ kule home apply .bashrc
    ! kule: there is no task `.bashrc`
    ! hint: a path goes after `--`: `kule home apply -- .bashrc`; `kule list` shows the tasks
    [exit 2]
    $ kule run fix it
    ! kule: there is no task `fix`
    ! hint: `kule list` shows the tasks; put a prompt of several words in quotes: kule run "fix the failing test"
    [exit 2]
    $ kule chat 'fix it'
    ! kule: there is no task `fix it`
    ! hint: `kule list` shows the tasks; to start with a prompt, use `kule run PROMPT`
    [exit 2]
    $ kule run $(kule list | grep -oE '[0-9a-f]{8}')
    ! kule: 11111111 is a task, and there is no prompt
    ! hint: add one: `kule run 11111111 PROMPT`; or talk with `kule chat 11111111`
    [exit 2]
    $ kule commit -m done
    ! kule: `kule commit` writes the changes to your folder, and makes no git commit to give a message
    ! hint: leave out -m and use git afterwards, or add --branch NAME for a commit on a new branch
    [exit 2]
    "#);
    assert_eq!(world.effects("t"), ["pass modified a.txt"]);

    let commit = world.json("commit")["commit"].as_str().unwrap().to_owned();
    world.run(&format!("kule undo {commit}")).failed(2, &format!("`kule undo --commit {commit}`"));
    assert_eq!(world.sh("cat a.txt"), "b\n");
    assert_eq!(world.json("name greeting")["name"], "greeting");
    assert_eq!(world.json("status")["name"], "greeting");
}

#[test]
fn a_line_for_a_shell_as_the_command() {
    let world = task("");
    for line in ["'ls | wc'", "MODE=1 env", "source x"] {
        world.run(&format!("kule exec t -- {line}")).failed(127, "sh -c 'LINE'");
    }
    world.run("kule exec t -- no-such-program").failed(127, "--explain");
}

#[test]
fn an_install_and_then_no_dash_c() {
    let world = world("echo /packages > .gitignore");
    assert_snapshot!(world.transcript(&[
        "kule exec -- install -D /bin/true packages/tool",
        "kule exec -- packages/tool",
        "kule exec -c -- packages/tool",
    ]), @"
    $ kule exec -- install -D /bin/true packages/tool
    ! task 11111111: no changes
    ! Ignored, and left in the task: packages/
    ! `kule exec 11111111 -- COMMAND` goes on in this task.
    $ kule exec -- packages/tool
    ! This ran in a new task. Task 11111111 has packages/; `kule exec 11111111 -- COMMAND` runs there.
    ! kule: packages/tool: command not found
    ! hint: if you have it outside, --explain names what the sandbox keeps from it
    [exit 127]
    $ kule exec -c -- packages/tool
    ! task 11111111: no changes
    ! Ignored, and left in the task: packages/
    ");
}

#[test]
fn a_variable_that_is_not_exported() {
    let told = task("").sh("MODE=fast; kule exec -qc --pass-env MODE -- true 2>&1");
    assert_eq!(told, "kule: --pass-env MODE passes nothing: it is not set, or not exported\n");
}

#[test]
fn a_limit_under_the_name_of_its_flag() {
    let world = task("");
    world.sh(r#"printf '[limits]\ntimeout = "30m"' > ~/.kule/config.toml"#);
    assert!(world.sh("kule exec t -- true 2>&1").contains("Limits: time 30m"));
}

#[test]
fn kule_in_a_task() {
    let world = task("cp ../bin/kule .");
    for command in ["diff", "commit t", "undo", "list"] {
        let told = world.inside(&format!("./kule {command} 2>&1 || true"));
        assert!(told.contains("this is inside a task"), "{told}");
    }
    world.run("KULE_TASK=other kule diff").failed(2, "`kule list` shows the tasks");
}

#[test]
fn a_folder_that_has_moved() {
    let mut world = git_task("echo a > a.txt");
    world.inside("echo b > a.txt");
    world.sh("mv ../project ../renamed");
    world.folder = world.root.join("renamed");
    assert_snapshot!(world.transcript(&[
        "kule status",
        "kule list",
        "kule status t",
        "kule diff t | git apply; cat a.txt",
    ]), @"
    $ kule status
    ! kule: /world/renamed has no task
    !   task 11111111 (t) has 1 file pending for /world/project, which is gone
    ! hint: if you have moved this folder, move it back, or take the work with `kule diff TASK | git apply`; `kule new` starts a task here
    [exit 2]
    $ kule list
    /world/project  (moved, or gone)
      11111111 (t)  0000-00-00 00:00:00  1 file pending
    $ kule status t
    task 11111111 (t): 1 change
    Passing
      pass  modified  a.txt  (text-files)
    Conflict: your folder has moved, or is gone
    next: put the folder back, or where it is now: kule diff 11111111 | git apply
    $ kule diff t | git apply; cat a.txt
    b
    ");
}

#[test]
fn a_large_folder_that_git_does_not_ignore() {
    let mut world = git_task("echo '*.pyc' > .gitignore");
    let build = "mkdir -p .venv/lib .venv-notes; touch .venv/lib/{1..101}.py .venv/a.pyc b.pyc .venv-notes/a main.py; mkfifo .venv/pipe";
    world.set("BUILD", build);
    assert_snapshot!(world.transcript(&["kule exec t -- bash -c \"$BUILD\""]), @r#"
    $ kule exec t -- bash -c "$BUILD"
    ! task 11111111 (t): 104 changes
    ! Passing
    !   pass  created   main.py  (source-files)
    ! Waiting for you: Tools read their settings from names that start with a dot.
    !   ask   created   .venv-notes/a  (dot-paths)
    ! Denied: Devices, FIFOs and sockets are not content.
    !   deny  created   .venv/pipe  (special-files)
    !                   a FIFO
    ! New folders, too large to list
    !   ask   created   .venv/  (101 changes)
    !   `kule diff 11111111 --stat` lists them. To leave a folder in the task,
    !   add it to .gitignore there.
    ! Ignored, and left in the task: b.pyc
    ! next: kule diff 11111111, then kule commit 11111111 --approve
    "#);
    let mut terminal = Terminal::open(&world, "NO_COLOR=1 kule status");
    assert!(terminal.expect("next:").contains(".venv/  (101 changes)"));
    world.run("kule commit --approve").failed(3, "you have not been shown 101 effects");
    assert_eq!(world.sh("kule status | grep -c .venv/lib/"), "101\n");

    world.inside("rm .venv/pipe; echo /.venv/ >> .gitignore");
    let rest = ["ask modified .gitignore", "ask created .venv-notes/a", "pass created main.py"];
    assert_eq!(world.effects("t"), rest);
}

#[test]
fn a_report_of_a_build_leaves_its_output_on_the_screen() {
    let world = task("");
    let report = world.sh("kule exec t -- bash -c 'touch {1..30}.{o,h} .{1..30} Makefile' 2>&1");
    assert_eq!(report.lines().filter(|line| line.contains(" created ")).count(), 25, "{report}");
    assert!(report.contains("Makefile") && report.matches("and 22 more").count() == 3, "{report}");
}

#[test]
fn checks_of_committed_work_are_not_called_stale() {
    let world = task(r#"mkdir .kule; printf '[checks]\ntest = "true"' > .kule/project.toml"#);
    world.inside("touch a.txt");
    assert!(world.sh("kule verify > /dev/null; kule status").contains("Checks"));
    assert!(world.sh("kule commit > /dev/null; kule status").ends_with("no changes\n"));
}

#[test]
fn a_long_title_keeps_to_its_line() {
    let world = scripted("", [Act::say(&"word ".repeat(30))]);
    world.sh("kule run \"$PROMPT\"");
    let shown = Terminal::open(&world, "NO_COLOR=1 kule list").expect("…");
    assert_eq!(shown.lines().last().unwrap().chars().count(), 80, "{shown}");
}

#[test]
fn a_command_line_that_does_not_parse() {
    assert_snapshot!(world("").transcript(&[
        "kule add .",
        "kule reset --hard",
        "kule 'fix the bug'",
        "kule stauts",
        "kule help x",
        "kule secrets lst",
        "kule secrets add TOKEN",
        "kule commit -am done",
        "kule commit --aprove",
        "kule diff --cached",
        "kule diff a.txt b.txt",
        "kule history a.txt",
        "kule rewind 1",
        "kule exec make -j2",
        "kule exec --rm -- make",
        "kule exec --allow example.test -- make",
        "kule shell -- make test",
    ]), @r"
    $ kule add .
    ! kule: unrecognized subcommand 'add'
    ! hint: nothing is staged; `kule commit` applies all changes, and `kule commit -- PATH…` some
    [exit 2]
    $ kule reset --hard
    ! kule: unrecognized subcommand 'reset'
    ! hint: `kule rollback` throws a task's changes away, and `kule rewind` goes back to a step
    [exit 2]
    $ kule 'fix the bug'
    ! kule: unrecognized subcommand 'fix the bug'
    ! hint: for a prompt, use `kule run 'fix the bug'`
    [exit 2]
    $ kule stauts
    ! kule: unrecognized subcommand 'stauts'
    ! hint: did you mean `kule status`?
    [exit 2]
    $ kule help x
    ! kule: unrecognized subcommand 'x'
    ! hint: see `kule --help`
    [exit 2]
    $ kule secrets lst
    ! kule: unrecognized subcommand 'lst'
    ! hint: did you mean `kule secrets list`?
    [exit 2]
    $ kule secrets add TOKEN
    ! kule: missing --host <HOST>...
    ! hint: see `kule secrets add --help`
    [exit 2]
    $ kule commit -am done
    ! kule: unexpected argument '-a' found
    ! hint: `kule commit` applies all changes by itself
    [exit 2]
    $ kule commit --aprove
    ! kule: unexpected argument '--aprove' found
    ! hint: did you mean --approve?
    [exit 2]
    $ kule diff --cached
    ! kule: unexpected argument '--cached' found
    ! hint: see `kule diff --help`
    [exit 2]
    $ kule diff a.txt b.txt
    ! kule: unexpected argument 'b.txt' found
    ! hint: paths go after `--`; see `kule diff --help`
    [exit 2]
    $ kule history a.txt
    ! kule: unexpected argument 'a.txt' found
    ! hint: paths go after `--`; see `kule history --help`
    [exit 2]
    $ kule rewind 1
    ! kule: missing --to <STEP>
    ! hint: give a step from `kule steps`, as in `kule rewind --to 1`
    [exit 2]
    $ kule exec make -j2
    ! kule: unexpected argument '-j' found
    ! hint: put the command after `--`, as in `kule exec -- make test`; see `kule exec --help`
    [exit 125]
    $ kule exec --rm -- make
    ! kule: unexpected argument '--rm' found
    ! hint: see `kule exec --help`
    [exit 125]
    $ kule exec --allow example.test -- make
    ! kule: invalid value 'example.test' for '--allow <git,ci>' [possible values: git, ci]
    ! hint: for a host, use --allow-host
    [exit 125]
    $ kule shell -- make test
    ! kule: unexpected argument 'test' found
    ! hint: `kule exec -- COMMAND` runs one command
    [exit 125]
    ");
}

#[test]
fn help_fits_the_terminal() {
    let world = world("");
    let help = Terminal::open(&world, "NO_COLOR=1 kule exec --help; echo END").expect("END");
    assert!(help.contains("--allow-host"), "{help}");
    assert!(help.lines().all(|line| line.chars().count() <= 80), "{help}");
}

#[test]
fn ctrl_c_at_the_question_on_checks_leaves_no_task() {
    let mut world = scripted("", []);
    world.sh(r"printf 'test:\n\ttrue\n' > Makefile; kule exec --agent claude-code -- true");
    let mut terminal = Terminal::open(&world, "trap : INT; kule run hello; echo code $?");
    terminal.expect("when work is done? [Y/n]");
    terminal.press("\x03");
    terminal.expect("code 2");
    assert!(world.json("list")[0].is_null());

    // Once the question is over, Ctrl-C cancels the turn, and a script does not go on.
    world.set("PROMPT", script([Act::say("working"), Act::Hang]));
    let mut terminal = Terminal::open(&world, r#"trap : INT; kule run "$PROMPT"; echo code $?"#);
    for (shown, keys) in [("[Y/n]", "y\r"), ("working", "\x03"), ("was cancelled", "")] {
        terminal.expect(shown);
        terminal.press(keys);
    }
    terminal.expect("code 130");
}

#[test]
fn a_misspelt_key_to_reveal() {
    let world = world("echo API_KEY=made-up-value > .env");
    world.run("kule secrets reveal API_KY").failed(2, "name one of API_KEY");
    world.sh("kule secrets reveal API_KEY; kule secrets reveal API_KEY");
    assert_eq!(world.sh("kule rules list | wc -l; kule list --json"), "1\n[]\n");
}
