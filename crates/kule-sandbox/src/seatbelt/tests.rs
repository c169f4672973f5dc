use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use super::layout::Access::{self, Hidden, Read, Write};
use super::{Layout, profile, refusals, stage};
use crate::{AbsPath, Mount, Plan, Ports, Role, Site, Source, Stream, Tree};

/// An agent's run, on a machine whose root folder is `top`.
fn lay_out(top: &Path, change: impl FnOnce(&mut Plan)) -> (Plan, Layout) {
    let real = |path: &str| AbsPath::new(top).unwrap().join(path);
    let task = |path: &str| real("Users/me/.kule/tasks/1").join(path);
    let mount = |at: &str, source| Mount { at: real(at), source };
    let cache = Source::Writable(task("layers/registry"));
    let layered = |path: &str, otherwise: Source| {
        let store = task("layers");
        mount(
            path,
            Source::Layered {
                real: real(path),
                store,
                is_writable: true,
                otherwise: otherwise.into(),
            },
        )
    };
    let mounts = vec![
        Mount::read_only(real("opt")),
        mount("opt/homebrew/var", Source::Hidden),
        mount("etc", Source::Link("private/etc".into())),
        Mount::new("/tmp", Source::Writable(task("tmp"))),
        mount("Users/me", Source::Writable(task("home"))),
        mount("opt/app", Source::Copy(0)),
        Mount::read_only(real("opt/app/data")),
        mount("opt/app/data/.env", Source::File("KEY=masked".into())),
        layered("Users/me/.cargo/bin", Source::ReadOnly(real("Users/me/.cargo/bin"))),
        layered("Users/me/.cargo/registry", cache),
        mount("Users/me/.claude", Source::Writable(task("state"))),
        mount("Users/me/.claude/settings.json", Source::File("{}".into())),
        mount("Users/me/.claude/hooks", Source::Empty),
        mount("Users/me/crates", Source::Link(real("Users/me/.cargo/registry").as_os_str().into())),
        Mount::new("/run/kule/gitconfig", Source::File("[user]".into())),
    ];
    let text = |path: &str| real(path).to_string_lossy().into_owned();
    let path = [text("opt/app/bin"), text("Users/me/.cargo/bin"), "/usr/bin".into()].join(":");
    let env = [
        ("HOME", &*text("Users/me")),
        ("PATH", &path),
        ("TMPDIR", "/tmp"),
        ("GIT_CONFIG_SYSTEM", "/run/kule/gitconfig"),
        ("HTTPS_PROXY", "http://127.0.0.1:50000"),
    ];
    let mut plan = Plan {
        mounts,
        argv: [
            "cat".into(),
            text("opt/app/a.txt"),
            text("opt/app/data/.env"),
            text("Users/me/.kule/tasks/1/copy/b.txt"),
        ]
        .map(Into::into)
        .into(),
        env: env.map(|(name, value)| (name.into(), value.into())).into(),
        cwd: real("opt/app/src"),
        stdio: [Stream::Null; 3],
        own_network: false,
        ports: Ports { connect: vec![50000, 3000], listen: vec![3000] },
        umask: 0o022,
        open_files: None,
        nested: false,
        explain: false,
        limits: Default::default(),
        role: Role::Command,
    };
    change(&mut plan);
    let site = Site { trees: vec![Tree { view: task("copy"), overlay: None }], scaffold: task("") };
    let layout = Layout::of(&mut plan, &site, &task("stage"));
    (plan, layout)
}

fn usual(change: impl FnOnce(&mut Plan)) -> (Plan, Layout) {
    lay_out("/".as_ref(), change)
}

#[test]
fn the_profile_of_an_agents_run() {
    let text = profile(&usual(|_| {}).1, "kule.run.1", Some("/dev/ttys004".as_ref()));
    insta::assert_snapshot!(text.replace(include_str!("base.sb"), "; base.sb"), @r#"
    (version 1)
    (deny default (with message "kule.run.1"))
    (allow mach-lookup (global-name "kule.run.1"))

    ; base.sb
    (allow file-read* file-write* file-ioctl (literal "/dev/ttys004"))
    (allow file-read* (subpath "/Users/me/.cargo/bin"))
    (allow file-read* file-write* (subpath "/Users/me/.kule/tasks/1/copy"))
    (deny file-write-unlink (literal "/Users/me/.kule/tasks/1/copy"))
    (allow network-bind network-inbound (local unix-socket (subpath "/Users/me/.kule/tasks/1/copy")))
    (allow network-outbound (remote unix-socket (subpath "/Users/me/.kule/tasks/1/copy")))
    (allow file-read* file-write* (subpath "/Users/me/.kule/tasks/1/home"))
    (deny file-write-unlink (literal "/Users/me/.kule/tasks/1/home"))
    (allow network-bind network-inbound (local unix-socket (subpath "/Users/me/.kule/tasks/1/home")))
    (allow network-outbound (remote unix-socket (subpath "/Users/me/.kule/tasks/1/home")))
    (allow file-read* file-write* (subpath "/Users/me/.kule/tasks/1/layers/registry"))
    (deny file-write-unlink (literal "/Users/me/.kule/tasks/1/layers/registry"))
    (allow network-bind network-inbound (local unix-socket (subpath "/Users/me/.kule/tasks/1/layers/registry")))
    (allow network-outbound (remote unix-socket (subpath "/Users/me/.kule/tasks/1/layers/registry")))
    (allow file-read* (subpath "/Users/me/.kule/tasks/1/stage"))
    (allow file-read* file-write* (subpath "/Users/me/.kule/tasks/1/state"))
    (deny file-write-unlink (literal "/Users/me/.kule/tasks/1/state"))
    (allow network-bind network-inbound (local unix-socket (subpath "/Users/me/.kule/tasks/1/state")))
    (allow network-outbound (remote unix-socket (subpath "/Users/me/.kule/tasks/1/state")))
    (deny file-write* (subpath "/Users/me/.kule/tasks/1/state/hooks") (with message "kule.run.1"))
    (deny file-write* (subpath "/Users/me/.kule/tasks/1/state/settings.json") (with message "kule.run.1"))
    (allow file-read* file-write* (subpath "/Users/me/.kule/tasks/1/tmp"))
    (deny file-write-unlink (literal "/Users/me/.kule/tasks/1/tmp"))
    (allow network-bind network-inbound (local unix-socket (subpath "/Users/me/.kule/tasks/1/tmp")))
    (allow network-outbound (remote unix-socket (subpath "/Users/me/.kule/tasks/1/tmp")))
    (allow file-read* (subpath "/opt"))
    (deny file-read* file-write* (subpath "/opt/app") (with message "kule.run.1"))
    (allow file-read* (subpath "/opt/app/data"))
    (deny file-read* file-write* (subpath "/opt/app/data/.env") (with message "kule.run.1"))
    (deny file-read* file-write* (subpath "/opt/homebrew/var") (with message "kule.run.1"))
    (allow file-read-metadata
      (literal "/")
      (literal "/Users")
      (literal "/Users/me")
      (literal "/Users/me/.cargo")
      (literal "/Users/me/.kule")
      (literal "/Users/me/.kule/tasks")
      (literal "/Users/me/.kule/tasks/1")
      (literal "/Users/me/.kule/tasks/1/layers")
      (literal "/Users/me/.kule/tasks/1/state")
      (literal "/etc")
      (literal "/opt")
      (literal "/opt/app"))
    (allow file-read-data
      (literal "/")
      (literal "/Users")
      (literal "/Users/me")
      (literal "/Users/me/.kule")
      (literal "/Users/me/.kule/tasks")
      (literal "/Users/me/.kule/tasks/1"))
    (allow network-outbound (remote tcp "localhost:50000"))
    (allow network-outbound (remote tcp "localhost:3000"))
    (allow network-bind network-inbound (local tcp "localhost:3000"))
    "#);
}

#[test]
fn the_base_allows_nothing_everywhere_but_starting_programs_and_terminals() {
    let rules = include_str!("base.sb").lines().filter(|line| line.starts_with("(allow"));
    let unfiltered = rules.filter(|rule| rule.ends_with(')') && rule.matches('(').count() == 1);
    assert_eq!(
        Vec::from_iter(unfiltered),
        ["(allow process-exec process-fork)", "(allow pseudo-tty)"]
    );
}

#[test]
fn the_command_and_its_variables_get_real_paths() {
    let (Plan { argv, env, cwd, .. }, _) = usual(|_| {});
    let env = env.iter().map(|(name, value)| format!("{}={}\n", name.display(), value.display()));
    insta::assert_snapshot!(format!("{}{cwd:?}\n{argv:#?}", String::from_iter(env)), @r#"
    HOME=/Users/me/.kule/tasks/1/home
    PATH=/Users/me/.kule/tasks/1/copy/bin:/Users/me/.cargo/bin:/usr/bin
    TMPDIR=/Users/me/.kule/tasks/1/tmp
    GIT_CONFIG_SYSTEM=/Users/me/.kule/tasks/1/stage/gitconfig
    HTTPS_PROXY=http://127.0.0.1:50000
    "/Users/me/.kule/tasks/1/copy/src"
    [
        "cat",
        "/Users/me/.kule/tasks/1/copy/a.txt",
        "/Users/me/.kule/tasks/1/stage/6",
        "/Users/me/.kule/tasks/1/copy/b.txt",
    ]
    "#);
}

#[test]
fn only_what_a_view_would_show_can_be_read() {
    let (_, layout) = usual(|_| {});
    let check =
        |path: &str, access: Access| assert_eq!(layout.access(path.as_ref()), access, "{path}");
    check("/opt/homebrew/bin/git", Read);
    check("/opt/homebrew/var/postgres", Hidden);
    check("/opt/app/.env", Hidden);
    check("/opt/app/data/big.csv", Read);
    check("/opt/app/data/.env", Hidden);
    check("/tmp/other", Hidden);
    check("/Users/me/.ssh/id_ed25519", Hidden);
    check("/Users/me/.cargo/credentials.toml", Hidden);
    check("/Users/me/.cargo/registry/index", Hidden);
    check("/Users/me/.cargo/bin/cargo", Read);
    check("/Users/me/.claude/settings.json", Hidden);
    check("/Users/me/.kule/kule.db", Hidden);
    check("/Users/me/.kule/tasks/1/keeper.sock", Hidden);
    check("/Users/me/.kule/tasks/1/copy/a.txt", Write);
    check("/Users/me/.kule/tasks/1/stage/gitconfig", Read);
    check("/Users/me/.kule/tasks/1/state/memory.md", Write);
    check("/Users/me/.kule/tasks/1/state/settings.json", Read);
    check("/Users/me/.kule/tasks/1/state/hooks/new.sh", Read);
}

#[test]
fn ports_and_the_keychain_open_only_if_the_plan_says_so() {
    let text = |change: fn(&mut Plan)| profile(&usual(change).1, "kule.run.1", None);
    assert!(!text(|plan| plan.own_network = true).contains("localhost"));
    assert!(!text(|_| {}).contains("SecurityServer"));
    let reveal = |plan: &mut Plan| {
        plan.mounts.push(Mount::read_only(AbsPath::literal("/Users/me/Library/Keychains")))
    };
    assert!(text(reveal).contains("SecurityServer"));
    assert!(!text(|plan| plan.mounts.clear()).contains("file-read-data"));
}

#[test]
fn a_name_stays_text_in_a_profile() {
    let add = |plan: &mut Plan| {
        plan.mounts.push(Mount::read_only(AbsPath::literal(r#"/a\"))(allow default)(""#)))
    };
    let text = profile(&usual(add).1, "kule.run.1", None);
    assert!(
        text.contains(r#"(allow file-read* (subpath "/a\\\"))(allow default)(\""))"#),
        "{text}"
    );
}

#[test]
fn staging_makes_the_view_and_follows_nothing_that_a_task_left() {
    let top = tempfile::tempdir().unwrap();
    let (top, task) = (top.path(), top.path().join("Users/me/.kule/tasks/1"));
    let (outside, (_, layout)) = (top.join("outside"), lay_out(top, |_| {}));
    for folder in ["stage", "home", "state", "copy/data"] {
        fs::create_dir_all(task.join(folder)).unwrap();
    }
    fs::create_dir(&outside).unwrap();
    fs::write(outside.join("file"), "the user's").unwrap();
    symlink(&outside, task.join("home/.cargo")).unwrap();
    symlink(&outside, task.join("state/hooks")).unwrap();
    fs::hard_link(outside.join("file"), task.join("state/settings.json")).unwrap();

    for _run in 0..2 {
        stage(&layout).unwrap();
        let leads = |link: &str| fs::read_link(task.join(link)).unwrap();
        assert_eq!(leads("home/.cargo/bin"), top.join("Users/me/.cargo/bin"));
        assert_eq!(leads("home/crates"), task.join("layers/registry"));
        assert_eq!(leads("copy/data"), top.join("opt/app/data"));
        assert!(
            task.join("home/.cargo/registry").is_dir() && !task.join("state/hooks").is_symlink()
        );
        assert_eq!(fs::read_to_string(task.join("home/.claude/settings.json")).unwrap(), "{}");
        assert_eq!(fs::read_to_string(task.join("stage/gitconfig")).unwrap(), "[user]");
    }
    assert_eq!(fs::read_dir(&outside).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(outside.join("file")).unwrap(), "the user's");
}

#[test]
fn refusals_are_read_from_the_log() {
    let log = "Timestamp               Ty Process[PID:TID]
2027-01-02 10:00:00.000 E  kernel[0:1a] (Sandbox) Sandbox: cat(71) deny(1) file-read-data /Users/me/my notes.txt
kule.run.1
2027-01-02 10:00:00.001 E  kernel[0:1a] (Sandbox) 2 duplicate reports for Sandbox: cat(71) deny(1) file-read-data /Users/me/my notes.txt
2027-01-02 10:00:00.002 E  kernel[0:1b] (Sandbox) Sandbox: Code Helper (GPU)(72) deny(1) file-write-create /opt/new
2027-01-02 10:00:00.003 E  kernel[0:1b] (Sandbox) Sandbox: sh(73) deny(1) file-write-data /Users/me/other/log
2027-01-02 10:00:00.004 E  kernel[0:1c] (Sandbox) Sandbox: curl(74) deny(1) network-outbound remote:*:443
2027-01-02 10:00:00.005 E  kernel[0:1c] (Sandbox) Sandbox: open(75) deny(1) mach-lookup com.apple.pasteboard.1";
    let wanted = refusals(log, &usual(|_| {}).1);
    assert_eq!(
        Vec::from_iter(
            wanted.iter().map(|wanted| (wanted.path.to_str().unwrap(), wanted.is_write))
        ),
        [("/Users/me/my notes.txt", false), ("/Users/me/other/log", false), ("/opt/new", true)]
    );
}
