//! Bad input gets a clear error with a hint, and changes nothing.

use insta::assert_snapshot;

use crate::fixture::*;

#[test]
fn before_there_is_a_home() {
    let world = world("touch file");
    assert_snapshot!(world.transcript(&[
        "kule new missing",
        "kule new file",
        "kule new ~",
        "kule new /",
        "kule new --home inner/kule",
        "kule status",
        "kule status nope",
        "kule undo",
        "kule exec nope -- true",
        "kule exec make",
        "kule exec --allow-host 'a b' -- true",
        "kule exec --pass-env TOKEN=secret -- true",
        "kule run fix the test",
        "kule run ' '",
        "kule run hello --agent nobody",
        "kule comit",
        "kule new --allow everything",
        "KULE_COPY=fast kule new",
        "ls -A ~ .",
    ]), @r#"
    $ kule new missing
    ! kule: missing does not exist
    ! hint: run Kule in a project's own folder, or name one: `kule new FOLDER`
    [exit 2]
    $ kule new file
    ! kule: file is not a folder
    ! hint: run Kule in a project's own folder, or name one: `kule new FOLDER`
    [exit 2]
    $ kule new ~
    ! kule: /world/home is your home folder, which cannot be a workspace
    ! hint: run Kule in a project's own folder, or name one: `kule new FOLDER`
    [exit 2]
    $ kule new /
    ! kule: / holds your home folder, so it cannot be a workspace
    ! hint: run Kule in a project's own folder, or name one: `kule new FOLDER`
    [exit 2]
    $ kule new --home inner/kule
    ! kule: /world/project holds Kule's home, so it cannot be a workspace
    ! hint: run Kule in a project's own folder, or name one: `kule new FOLDER`
    [exit 2]
    $ kule status
    ! kule: /world/project has no task
    ! hint: start one with `kule run PROMPT`, `kule exec -- COMMAND` or `kule new`
    [exit 2]
    $ kule status nope
    ! kule: there is no task `nope`
    ! hint: `kule list` shows the tasks
    [exit 2]
    $ kule undo
    ! kule: /world/project has no commit to undo
    ! hint: `kule history` lists the commits
    [exit 2]
    $ kule exec nope -- true
    ! kule: there is no task `nope`
    ! hint: `kule list` shows the tasks
    [exit 125]
    $ kule exec make
    ! kule: missing <COMMAND>...
    ! hint: put the command after `--`, as in `kule exec -- make test`; see `kule exec --help`
    [exit 125]
    $ kule exec --allow-host 'a b' -- true
    ! kule: "a b" is not a host name: only ASCII letters, digits, `-`, `_` and `.` are allowed
    ! hint: give a name such as example.com (an international one in its xn-- form) or an IP address
    [exit 125]
    $ kule exec --pass-env TOKEN=secret -- true
    ! kule: `TOKEN=…` is not a variable's name
    ! hint: set the variable in your shell, and give --pass-env only its name
    [exit 125]
    $ kule run fix the test
    ! kule: the prompt must be one argument
    ! hint: put it in quotes: kule run "fix the failing test"
    [exit 2]
    $ kule run ' '
    ! kule: the prompt is empty
    ! hint: say what to do: kule run "fix the failing test"
    [exit 2]
    $ kule run hello --agent nobody
    ! kule: no agent nobody
    ! hint: check the name with `kule agents`
    [exit 2]
    $ kule comit
    ! kule: unrecognized subcommand 'comit'
    ! hint: did you mean `kule commit`?
    [exit 2]
    $ kule new --allow everything
    ! kule: invalid value 'everything' for '--allow <git,ci>' [possible values: git, ci]
    ! hint: see `kule new --help`
    [exit 2]
    $ KULE_COPY=fast kule new
    ! kule: KULE_COPY is `fast`
    ! hint: set it to `overlay` or `clone`, or unset it
    [exit 2]
    $ ls -A ~ .
    .:
    file

    /world/home:
    .gitconfig
    "#);
}

#[test]
fn in_a_task() {
    let world = task("echo a > a.txt; echo '*.log' > .gitignore");
    world.inside("echo b > a.txt; touch out.log");
    let before = world.tree(true);
    assert_snapshot!(world.transcript(&[
        "kule commit -- a.txt nope.txt",
        "kule commit -- ../elsewhere",
        "kule commit -- out.log",
        "kule commit --reviewed 0123",
        "kule commit --branch topic",
        "kule rollback -- nope.txt",
        "kule rollback -- ''",
        "kule rewind --to 9",
        "kule new --from t --step 9",
        "kule undo --commit abc",
        "kule redo",
        "kule rules allow example.com:http",
        "kule rules allow-path '!x'",
        "kule rules forget 5",
    ]), @"
    $ kule commit -- a.txt nope.txt
    ! kule: task 11111111 has no change at nope.txt
    ! hint: `kule status 11111111` lists its changes
    [exit 2]
    $ kule commit -- ../elsewhere
    ! kule: `../elsewhere` is not in the workspace /world/project
    ! hint: give a path inside it, starting from the current folder
    [exit 2]
    $ kule commit -- out.log
    ! kule: out.log is ignored, so it stays in task 11111111
    ! hint: `kule commit 11111111 --include-ignored -- out.log` applies it
    [exit 2]
    $ kule commit --reviewed 0123
    ! kule: task 11111111 has changed since that review, so nothing was applied
    ! hint: look again with `kule diff 11111111`
    [exit 3]
    $ kule commit --branch topic
    ! kule: /world/project is not the top of a git repository
    ! hint: commit without --branch
    [exit 2]
    $ kule rollback -- nope.txt
    ! kule: task 11111111 has no change at nope.txt
    ! hint: `kule status 11111111` lists its changes
    [exit 2]
    $ kule rollback -- ''
    ! kule: a value is required for '[PATH]...' but none was supplied
    ! hint: see `kule rollback --help`
    [exit 2]
    $ kule rewind --to 9
    ! kule: task 11111111 has no step 9
    ! hint: `kule steps 11111111` lists them
    [exit 2]
    $ kule new --from t --step 9
    ! kule: task 11111111 has no step 9
    ! hint: `kule steps 11111111` lists them
    [exit 2]
    $ kule undo --commit abc
    ! kule: there is no commit `abc`
    ! hint: `kule history` lists the commits
    [exit 2]
    $ kule redo
    ! kule: /world/project has no commit to redo
    ! hint: `kule history` lists the commits
    [exit 2]
    $ kule rules allow example.com:http
    ! kule: `http` is not a port
    ! hint: give a number from 1 to 65535, as in example.com:443
    [exit 2]
    $ kule rules allow-path '!x'
    ! kule: `!x` is not a pattern of paths
    ! hint: write it as in .gitignore, in quotes: 'data/*.parquet'
    [exit 2]
    $ kule rules forget 5
    ! kule: this folder has no remembered answer 5
    ! hint: `kule rules list` shows them
    [exit 2]
    ");
    world.run("kule commit --branch topic -m ''").failed(2, "a value is required");
    world.run("kule rules allow '*.example.com'").failed(2, "`resource.host like`");
    assert_eq!(world.tree(true), before);
    assert_eq!(world.effects("t"), ["pass modified a.txt"]);
}

#[test]
fn a_home_that_is_not_kules_is_left_as_it_is() {
    let world = world(
        "mkdir notes garbage sqlite; echo mine > notes/todo; echo nonsense > garbage/kule.db; mkdir ../work",
    );
    let other = rusqlite::Connection::open(world.folder.join("sqlite/kule.db")).unwrap();
    other.execute_batch("CREATE TABLE tasks (id)").unwrap();
    let before = world.tree(true);
    for home in ["notes", "garbage", "sqlite"] {
        world.run(&format!("kule new ../work --home {home}")).failed(2, "is not Kule's home");
    }
    world.run("KULE_HOME=notes/todo kule list").failed(2, "is not a folder");
    assert_eq!(world.tree(true), before);
}

#[test]
fn a_newer_kules_home_is_refused() {
    let world = task("");
    rusqlite::Connection::open(world.kule_home().join("kule.db"))
        .unwrap()
        .pragma_update(None, "user_version", 1000)
        .unwrap();
    let before = world.sh("md5sum ~/.kule/kule.db");
    world.run("kule list").failed(2, "a newer Kule made this home");
    assert_eq!(world.sh("md5sum ~/.kule/kule.db"), before);
}

#[test]
fn the_home_is_private_even_if_the_user_made_it() {
    let world = task("mkdir -p ~/.kule/policy.d");
    assert_eq!(world.sh("stat -c %a ~/.kule"), "700\n");
}

#[test]
fn many_first_commands_at_once_share_one_home() {
    let world = world(
        "echo a > a.txt; for n in 1 2 3 4 5 6; do kule new & jobs+=($!); done; for job in ${jobs[@]}; do wait $job; done",
    );
    assert_eq!(world.json("list").as_array().unwrap().len(), 6);
}

#[test]
fn a_broken_policy_refuses() {
    let world = task("");
    world.inside("touch a.txt");
    world.sh("echo 'permit (principal, action' > ~/.kule/policy.cedar");
    for (command, code) in [
        ("new", 2),
        ("status", 2),
        ("commit --approve", 2),
        ("policy check", 2),
        ("exec -c -- touch ran.txt", 125),
    ] {
        world.run(&format!("kule {command}")).failed(code, "policy.cedar:");
    }
    assert!(world.tree(false).is_empty());
    world.sh("rm ~/.kule/policy.cedar");
    assert_eq!(world.effects(""), ["pass created a.txt"]);
}

#[test]
fn project_settings_as_people_save_them() {
    let world = world("mkdir .kule tmp; touch tmp/junk");
    let with = |text: &str| {
        world.run(&format!("printf '{text}' > .kule/project.toml; kule exec -q -- ls"))
    };
    for clean in [
        r#"[copy]\nskip = ["tmp"]"#,
        r#"\xef\xbb\xbf[copy]\r\nskip = ["./tmp/"]\r\n"#,
        r#"[checks]\ntest = "make"\n[copy]\nskip = ["/tmp",]\n"#,
    ] {
        assert_eq!(with(clean).succeeded(clean), "");
    }
    with(r#"[copy]\nskip = "tmp""#).failed(125, "project.toml:2: invalid type");
    with(r#"[copy]\nskipp = ["tmp"]"#).failed(125, "unknown field `skipp`");
    with(r#"[Copy]\nskip = ["tmp"]"#).failed(125, "unknown field `Copy`");
    with(r#"[copy]\nskip = ["../tmp"]"#).failed(125, "is not a path in the project");
    with(r"\xff\xfe[\0c\0").failed(125, "is not UTF-8");
    world
        .run("head -c 2000000 /dev/zero > .kule/project.toml; kule new")
        .failed(2, "over the limit of 1 MiB");
}

#[test]
fn work_outlives_its_folder() {
    let world = task("echo a > a.txt");
    world.inside("echo b > a.txt");
    world.sh("mkdir ../other; echo a > ../other/a.txt");
    let script = "cd ..; mv project moved; ln -s other project; kule diff t; kule commit t; code=$?; rm project; mv moved project; exit $code";
    let outcome = world.run(script);
    assert!(outcome.stdout.contains("+b"), "{outcome:?}");
    outcome.failed(2, "is gone, or has become a link");
    assert_eq!(world.sh("cat a.txt ../other/a.txt"), "a\na\n");
}
