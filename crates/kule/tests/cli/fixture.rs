use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::process::{Child, ChildStdout, Stdio};

use kule_testkit::{Act, World, install_scripted_agent, real_agents, script, until};
use proptest::test_runner::{Config, RngSeed};

pub const NOTHING: [&str; 0] = [];

/// A world whose workspace `script` has filled.
pub fn world(script: &str) -> World {
    let world = World::new(env!("CARGO_BIN_EXE_kule"));
    world.sh(script);
    world
}

/// The same, with a task named `t`.
pub fn task(script: &str) -> World {
    world(&format!("{script}\nkule new --name t"))
}

/// A world whose user has the machine's package managers.
pub fn with_managers(script: &str) -> World {
    let world = world("");
    world.install_managers();
    world.sh(script);
    world
}

/// A task on a workspace with all of it committed to git.
pub fn git_task(script: &str) -> World {
    task(&format!("git init -q\n{script}\ngit add -A; git commit -qm start"))
}

/// Prints each entry with its kind, mode and content, the same way inside a task and outside.
pub const LIST: &str =
    r"find . -mindepth 1 -printf '%p %y %m %l\n' | sort; find . -type f -exec md5sum {} + | sort";

pub fn seeded(cases: u32) -> Config {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 60,
        ..Config::default()
    }
}

/// A command that goes on while the test does other things.
pub struct Live {
    pub child: Child,
    output: BufReader<ChildStdout>,
}

impl Live {
    pub fn start(world: &World, script: &str) -> Live {
        let mut child =
            world.command(script).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Live { output: BufReader::new(child.stdout.take().unwrap()), child }
    }

    /// A shell in a task, to [`Live::ask`].
    pub fn shell(world: &World, task: &str) -> Live {
        let mut shell = Live::start(world, &format!("exec kule exec -q {task} -- bash"));
        assert_eq!(shell.ask("echo ready"), "ready");
        shell
    }

    /// Sends a line, and returns the next line of output.
    pub fn ask(&mut self, line: &str) -> String {
        self.send(line);
        self.line()
    }

    pub fn send(&self, line: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    /// Empty at the end of the output.
    pub fn line(&mut self) -> String {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        line.trim_end().to_owned()
    }

    /// Returns the lines before the first that holds `text`.
    #[track_caller]
    pub fn until(&mut self, text: &str) -> Vec<String> {
        let mut before = Vec::new();
        for line in (&mut self.output).lines().map(Result::unwrap) {
            if line.contains(text) {
                return before;
            }
            before.push(line);
        }
        panic!("the output ended without {text:?}: {before:#?}");
    }

    /// Closes the input, and returns the rest of the output with the exit code.
    pub fn finish(mut self) -> (String, Option<i32>) {
        self.child.stdin = None;
        (std::io::read_to_string(&mut self.output).unwrap(), self.child.wait().unwrap().code())
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// How many processes have `word` as an argument.
pub fn processes_with(word: &str) -> usize {
    let lines = std::fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| std::fs::read(entry.ok()?.path().join("cmdline")).ok());
    lines
        .filter(|line| line.split(|&byte| byte == 0).any(|argument| argument == word.as_bytes()))
        .count()
}

/// An argument for `sleep` that no other test's process has.
pub fn long_sleep(world: &World) -> String {
    let digits: String =
        world.root.to_str().unwrap().bytes().rev().take(6).map(|byte| byte.to_string()).collect();
    format!("600.{digits}")
}

/// A shell under tmux, which knows what a full-screen program leaves on the screen.
pub struct Tmux<'a>(&'a World, Live);

impl Tmux<'_> {
    pub fn start(world: &World) -> Tmux<'_> {
        let tmux = Tmux(world, Live::start(world, "exec tmux -S ../tmux -f /dev/null -D"));
        // A client that is refused starts a second server.
        until("tmux listens", || UnixStream::connect(world.root.join("tmux")).is_ok());
        tmux.run("new-session -d -x 120 -y 40 \"PS1='ready> ' bash --norc\"");
        tmux.shows("ready>");
        tmux
    }

    pub fn run(&self, words: &str) -> String {
        self.0.sh(&format!("tmux -S ../tmux {words}"))
    }

    #[track_caller]
    pub fn shows(&self, text: &str) {
        until(&format!("tmux shows {text:?}"), || self.run("capture-pane -pJ").contains(text));
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        let screen =
            self.0.run("tmux -S ../tmux capture-pane -pJ; tmux -S ../tmux kill-server").stdout;
        let _ = self.1.child.wait();
        if std::thread::panicking() {
            #[allow(clippy::print_stderr)]
            {
                eprintln!("tmux shows:\n{screen}");
            }
        }
    }
}

/// A world where `kule run "$PROMPT"` has a scripted agent do `acts`.
pub fn scripted(flag: &str, acts: impl IntoIterator<Item = Act>) -> World {
    let mut world = world("echo a > a.txt");
    install_scripted_agent(&world.root.join("bin/claude-agent-acp"), flag);
    world.set("PROMPT", script(acts));
    world
}

/// A world with the real agents on its `PATH`. Use it only `offline`.
pub fn with_real_agents(script: &str) -> World {
    let mut world = world(script);
    world.add_to_path(&real_agents());
    world
}

/// A world's daemon, which ends with this.
pub struct Daemon<'a> {
    world: &'a World,
    pub port: u64,
    pub token: String,
}

impl Daemon<'_> {
    pub fn start(world: &World) -> Daemon<'_> {
        let address = world.json("app --print-url");
        Daemon {
            world,
            port: address["port"].as_u64().unwrap(),
            token: address["token"].as_str().unwrap().into(),
        }
    }
}

impl Drop for Daemon<'_> {
    fn drop(&mut self) {
        self.world.run("kule daemon --stop");
    }
}
