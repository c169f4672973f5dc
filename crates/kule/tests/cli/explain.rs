//! `--explain` and `doctor`: what gets in a task's way, and what would open it.

use insta::assert_snapshot;

use crate::fixture::*;

#[test]
fn lists_what_the_sandbox_kept_away_and_each_line_opens_it() {
    let world = task(
        r#"mkdir -p ~/.ssh ~/data ../lib/src ../python/bin .kule tmp src; touch ~/.ssh/id ~/data/{a,b}.csv "$HOME/my notes" ../lib/{Cargo.toml,src/lib.rs} tmp/log src/a.txt
        cp /bin/true ../python/bin/python; echo '#!'$PWD/../python/bin/python > script; chmod +x script; ln -s ~/data/b.csv linked.csv
        printf '[copy]\nskip = ["tmp"]\n' > .kule/project.toml"#,
    );
    assert_snapshot!(world.transcript(&[
        "kule exec -c -- cat ../lib/src/lib.rs",
        r#"kule exec -qc --explain -- sh -c 'cat ../lib/src/lib.rs ~/.ssh/id ~/data/a.csv linked.csv ~/my\ notes tmp/log ~/nowhere 2> /dev/null'"#,
        "kule exec -qc --explain -- ./script",
        r#"kule exec -qc --explain --read ../lib --read ~/data --read ../python/bin/python -- sh -c './script; cat ../lib/src/lib.rs linked.csv'"#,
        "kule exec -qc --explain --read ../lib -- sh -c 'touch ../lib/new 2> /dev/null'",
    ]), @r"
    $ kule exec -c -- cat ../lib/src/lib.rs
    ! cat: ../lib/src/lib.rs: No such file or directory
    ! If it works outside, --explain lists what the sandbox kept from it.
    ! task 11111111 (t): no changes
    [exit 1]
    $ kule exec -qc --explain -- sh -c 'cat ../lib/src/lib.rs ~/.ssh/id ~/data/a.csv linked.csv ~/my\ notes tmp/log ~/nowhere 2> /dev/null'
    ! The sandbox kept these from the run
    !   /world/home/my notes
    !     `--read '/world/home/my notes'` opens it; `kule tools add '/world/home/my notes'` does so for good
    !   /world/home/data/a.csv, /world/home/data/b.csv
    !     `--read /world/home/data` opens it; `kule tools add /world/home/data` does so for good
    !   /world/lib/src/lib.rs
    !     `--read /world/lib` opens it; `kule tools add /world/lib` does so for good
    !   /world/project/tmp/log
    !     closed, since `skip` under [copy] in .kule/project.toml leaves it out
    !   /world/home/.ssh/id
    !     closed, since it holds credentials or private data
    [exit 1]
    $ kule exec -qc --explain -- ./script
    ! The sandbox kept these from the run
    !   /world/python/bin/python
    !     `--read /world/python/bin/python` opens it; `kule tools add /world/python/bin/python` does so for good
    ! kule: ./script: command not found
    ! hint: if you have it outside, --explain names what the sandbox keeps from it
    [exit 127]
    $ kule exec -qc --explain --read ../lib --read ~/data --read ../python/bin/python -- sh -c './script; cat ../lib/src/lib.rs linked.csv'
    ! The sandbox kept no file from the run.
    $ kule exec -qc --explain --read ../lib -- sh -c 'touch ../lib/new 2> /dev/null'
    ! The sandbox kept these from the run
    !   /world/lib/new
    !     closed, since a task can only read there
    [exit 1]
    ");
    // Folders still move while calls are traced.
    let moved = world.run("kule --json exec -c --explain -- python3 -c 'import os; os.rename(\"src\", \"app\"); os.path.exists(\"../lib/src\")'");
    let report: serde_json::Value = serde_json::from_str(&moved.stderr).unwrap();
    assert_eq!(report["effects"][0]["change"], "moved");
    assert_eq!(report["kept_away"][0]["read"], world.root.join("lib").to_str().unwrap());
}

#[test]
fn doctor_tries_each_boundary_and_lists_what_a_project_would_miss() {
    let world = world(
        r#"git init -q; git remote add origin git@git.example.test:team/app.git; mkdir -p ../lib ../seen ~/.ssh target; touch ../lib/Cargo.toml ~/.ssh/id
        printf '[dependencies]\nlib = { path = "../lib" }\nseen = { path = "../seen" }\n' > Cargo.toml; echo STRIPE_KEY=dummy-secret > .env; kule tools add ../seen"#,
    );
    assert_snapshot!(world.transcript(&["kule doctor | sed '/^This machine/,/^Project/ { /^Project/!d }'; kule list"]), @"
    $ kule doctor | sed '/^This machine/,/^Project/ { /^Project/!d }'; kule list
    Sandbox
      ok    writes go to a copy, and are found
      ok    your credentials and other folders are out of sight
      ok    the system is read-only
      ok    Landlock stands behind the view
      ok    your environment stays outside
      ok    your processes and sockets are out of reach
      ok    the network has only its own loopback
      ok    your loopback is closed, through the proxy too
      ok    commands have no privileges
      ok    seccomp filters system calls
    Project /world/project
      note  STRIPE_KEY in .env is masked
            kule secrets add STRIPE_KEY --host HOST
            or, to show it to tasks: kule secrets reveal STRIPE_KEY
      note  the project refers to /world/lib, which tasks cannot see
            kule tools add /world/lib
      note  git reaches git.example.test with a key or a login that tasks do not have
            kule secrets add GIT_TOKEN --host git.example.test --fetch-only
            kule rules allow git.example.test
    no tasks; `kule run PROMPT` or `kule exec -- COMMAND` starts one
    ");
    let machine = world.json("doctor")["machine"].to_string();
    let backend = if world.uses_overlay() { "copies are overlays" } else { "copies are clones" };
    assert!(
        machine.contains(backend) && machine.contains("claude-code will be installed"),
        "{machine}"
    );
    world.sh("kule tools add ../lib; echo dummy-secret | kule secrets add GIT_TOKEN --host git.example.test --fetch-only; kule secrets reveal STRIPE_KEY");
    assert_eq!(
        world.json("doctor")["project"][0]["what"],
        "nothing here would get in a task's way"
    );
}

#[test]
fn doctor_notices_a_boundary_that_only_seems_to_be_set_up() {
    let world = world("");
    let outcome =
        world.run("strace -f -o /dev/null -e inject=landlock_restrict_self:retval=0 kule doctor");
    let failed: Vec<&str> = outcome.stdout.lines().filter(|line| line.contains("FAIL")).collect();
    assert_eq!(
        (outcome.code, &failed[..]),
        (2, &["  FAIL  this does not hold: Landlock stands behind the view"][..])
    );
}

#[test]
fn nothing_runs_on_a_machine_until_its_boundaries_are_proved() {
    let world = task("");
    let broken = "strace -f -o /dev/null -e inject=landlock_restrict_self:retval=0";
    let refused = || {
        let outcome = world.run(&format!("{broken} kule exec t -- touch started"));
        outcome.failed(125, "this does not hold: Landlock stands behind the view");
        assert_eq!(world.effects("t"), NOTHING);
    };
    refused();
    refused();
    let sandboxes = "strace -f -o ../calls -e pivot_root kule exec -q t -- true; grep -c 'pivot_root(' ../calls";
    assert_eq!([world.sh(sandboxes), world.sh(sandboxes)], ["2\n", "1\n"]);
    // What doctor finds broken is not trusted again.
    world.run(&format!("{broken} kule doctor"));
    refused();
    assert_eq!(world.json("list").as_array().unwrap().len(), 1);
}

#[test]
fn a_program_installed_beside_an_agents_login_fails_no_probe() {
    let mut world =
        world("mkdir -p ~/.claude/local; touch ~/.claude/{.credentials.json,local/claude}");
    world.add_to_path(&world.home.join(".claude/local"));
    assert_eq!(world.sh("kule exec -q -- ls -A ~/.claude"), "local\n");
}

#[test]
fn doctor_gives_the_fix_for_a_machine_that_refuses_namespaces() {
    let world = world(
        "mkdir -p ../kernel/random; echo 1 > ../kernel/apparmor_restrict_unprivileged_userns",
    );
    let refused = "strace -f -o /dev/null -e inject=mount:error=EACCES";
    world.run(&format!("{refused} kule exec -- true")).failed(125, "`kule doctor` gives the fix");
    let in_container = world.run(&format!("container=podman {refused} kule doctor"));
    assert!(
        in_container.code == 2 && in_container.stdout.contains("--security-opt seccomp=unconfined"),
        "{in_container:?}"
    );

    let script = format!("mount --bind ../kernel /proc/sys/kernel; {refused} kule doctor");
    let on_ubuntu = kule_testkit::Outcome::of(
        &mut world.command_through(&["unshare", "--mount", "--map-root-user"], &script),
    );
    let profile = format!(
        "profile kule \"{}\" flags=(unconfined) {{\n  userns,\n  include if exists <local/kule>\n}}\nEND\n",
        std::fs::canonicalize(env!("CARGO_BIN_EXE_kule")).unwrap().display()
    );
    assert!(on_ubuntu.stdout.contains(&profile), "{on_ubuntu:?}");
}
