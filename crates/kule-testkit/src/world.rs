//! A throwaway user: a home, a workspace, and a shell with Kule on its `PATH`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

use kule_tree::{Dir, Lock, escape, remove_tree};
use serde_json::Value;

use crate::Internet;

pub struct World {
    pub root: PathBuf,
    /// The workspace, where commands start.
    pub folder: PathBuf,
    /// The user's home.
    pub home: PathBuf,
    /// The user's own proxy, so that nothing reaches the real network.
    pub internet: Internet,
    env: BTreeMap<String, OsString>,
}

#[derive(Debug)]
pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

const GIT_CONFIG: &str = "[user]\nname = Test\nemail = test@example.test\n[init]\ndefaultBranch = main\n\
    [protocol \"file\"]\nallow = always\n[advice]\ndetachedHead = false\n[gc]\nautoDetach = false\n";
/// Fixed, so that commits have the same ids in every run.
const GIT_DATE: &str = "2020-01-01T00:00:00Z";

/// The tests' scripts use GNU's tools.
const PATH: &str = if cfg!(target_os = "macos") {
    "/opt/homebrew/opt/coreutils/libexec/gnubin:/opt/homebrew/opt/findutils/libexec/gnubin:\
     /opt/homebrew/opt/gnu-sed/libexec/gnubin:/opt/homebrew/bin:/usr/bin:/bin"
} else {
    "/usr/local/bin:/usr/bin:/bin"
};

/// An agent's first run asks each for its registries, which takes seconds. So at first they only fail.
const MANAGERS: [&str; 3] = ["npm", "pip3", "mvn"];

impl World {
    /// `KULE_COPY` and `TMPDIR` choose the backend and the disk.
    pub fn new(kule: &str) -> World {
        let root = tempfile::Builder::new()
            .prefix("kule-")
            .tempdir()
            .unwrap()
            .keep()
            .canonicalize()
            .unwrap();
        let [folder, home, bin] = ["project", "home", "bin"].map(|name| root.join(name));
        [&folder, &home, &bin].into_iter().for_each(|path| fs::create_dir(path).unwrap());
        fs::write(home.join(".gitconfig"), GIT_CONFIG).unwrap();
        std::os::unix::fs::symlink(kule, bin.join("kule")).unwrap();
        for name in MANAGERS {
            std::os::unix::fs::symlink("/usr/bin/false", bin.join(name)).unwrap();
        }
        let internet = Internet::start();
        let env = internet.env().into_iter().map(|(name, value)| (name, value.into())).collect();
        let mut world = World { root, folder, home: home.clone(), internet, env };
        world.set("HOME", home);
        world.set("PATH", format!("{}:{PATH}", bin.display()));
        world.set("KULE_COPY", env::var_os("KULE_COPY").unwrap_or_default());
        for (name, value) in [
            ("LANG", "C.UTF-8"),
            ("TZ", "UTC"),
            ("GIT_AUTHOR_DATE", GIT_DATE),
            ("GIT_COMMITTER_DATE", GIT_DATE),
        ] {
            world.set(name, value);
        }
        world
    }

    /// Gives the user the machine's package managers.
    pub fn install_managers(&self) {
        MANAGERS.iter().for_each(|name| fs::remove_file(self.root.join("bin").join(name)).unwrap());
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.insert(name.into(), value.into());
    }

    pub fn add_to_path(&mut self, folder: &Path) {
        let path = format!("{}:{}", self.env["PATH"].display(), folder.display());
        self.set("PATH", path);
    }

    pub fn prepend_to_path(&mut self, folder: &Path) {
        let path = format!("{}:{}", folder.display(), self.env["PATH"].display());
        self.set("PATH", path);
    }

    pub fn kule_home(&self) -> PathBuf {
        self.home.join(".kule")
    }

    pub fn uses_overlay(&self) -> bool {
        self.env["KULE_COPY"] != "clone"
    }

    /// A shell in the workspace, with nothing of the real environment.
    pub fn command(&self, script: &str) -> Command {
        self.command_through(&[], script)
    }

    /// The same, started by a program such as `setsid`.
    pub fn command_through(&self, starter: &[&str], script: &str) -> Command {
        let script = format!("umask 022\n{script}");
        let argv = [starter, &["/bin/bash", "--norc", "-c", &script]].concat();
        let mut command = Command::new(argv[0]);
        command
            .args(&argv[1..])
            .current_dir(&self.folder)
            .env_clear()
            .envs(&self.env)
            .stdin(Stdio::null());
        command
    }

    pub fn run(&self, script: &str) -> Outcome {
        Outcome::of(&mut self.command(script))
    }

    /// Runs a script in which every command must succeed, and returns its output.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.run(&format!("set -eo pipefail\n{script}")).succeeded(script)
    }

    /// The same, in this folder's task.
    #[track_caller]
    pub fn inside(&self, script: &str) -> String {
        self.in_task("-c", script)
    }

    #[track_caller]
    pub fn in_task(&self, task: &str, script: &str) -> String {
        let exec = format!(
            "kule exec -q {task} --pass-env GIT_AUTHOR_DATE --pass-env GIT_COMMITTER_DATE -- bash -eo pipefail -c \"$0\""
        );
        Outcome::of(self.command(&exec).arg(script)).succeeded(script)
    }

    /// Runs `kule ARGUMENTS --json`.
    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.sh(&format!("kule --json {arguments}"))).unwrap()
    }

    /// One line for each effect that `kule status TASK` gives.
    #[track_caller]
    pub fn effects(&self, task: &str) -> Vec<String> {
        let line = |effect: &Value| {
            let text = |key: &str| effect[key].as_str().map(str::to_owned);
            let subject = text("git").map(|git| format!("git {git}")).or(text("path")).unwrap();
            let from = text("from").map(|from| format!("{from} → ")).unwrap_or_default();
            format!("{} {} {from}{subject}", text("verdict").unwrap(), text("change").unwrap())
        };
        self.json(&format!("status {task}"))["effects"]
            .as_array()
            .unwrap()
            .iter()
            .map(line)
            .collect()
    }

    /// Each line with both its streams and its exit code. Ids, times and this world's place are made the same in every run.
    pub fn transcript(&self, lines: &[&str]) -> String {
        let mut text = String::new();
        for line in lines {
            let Outcome { code, stdout, stderr } = self.run(line);
            // This depends on how soon a sweep in the background ends.
            let stderr = stderr.replace("kule: waiting for other Kule commands to finish\n", "");
            text += &format!("$ {line}\n{stdout}");
            text.extend(stderr.lines().map(|line| format!("! {line}\n")));
            text.extend((code != 0).then(|| format!("[exit {code}]\n")));
        }
        fixed(&text.replace(self.root.to_str().unwrap(), "/world"))
    }

    /// Each entry of the workspace with its mode and content, and with `times` when files were written.
    pub fn tree(&self, times: bool) -> BTreeMap<String, String> {
        let mut entries = BTreeMap::new();
        let mut folders = vec![self.folder.clone()];
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                let found = path.symlink_metadata().unwrap();
                let content = match fs::read_link(&path) {
                    Ok(target) => format!("→ {target:?}"),
                    Err(_) if found.is_file() => escape(fs::read(&path).unwrap()),
                    Err(_) => String::new(),
                };
                let time = if times && !found.is_dir() {
                    format!(" {}.{}", found.mtime(), found.mtime_nsec())
                } else {
                    String::new()
                };
                let name =
                    escape(path.strip_prefix(&self.folder).unwrap().as_os_str().as_encoded_bytes());
                entries.insert(name, format!("{:o}{time} {content}", found.mode()));
                folders.extend(found.is_dir().then_some(path));
            }
        }
        entries
    }

    /// Waits until Kule has finished freeing disk in the background.
    pub fn await_sweeps(&self) {
        let _ = Lock::exclusive(&self.kule_home().join("locks/sweeping"));
    }
}

impl Drop for World {
    fn drop(&mut self) {
        self.await_sweeps();
        let parent = Dir::open(self.root.parent().unwrap()).unwrap();
        let _ = remove_tree(&parent, self.root.file_name().unwrap().as_encoded_bytes());
    }
}

impl Outcome {
    pub fn of(command: &mut Command) -> Outcome {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let code = output.status.code().unwrap_or_else(|| 128 + output.status.signal().unwrap());
        Outcome { code, stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    #[track_caller]
    pub fn succeeded(self, what: &str) -> String {
        assert_eq!(self.code, 0, "{what}\n{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// Checks the code, that stderr says this, and that it gives a hint.
    #[track_caller]
    pub fn failed(self, code: i32, says: &str) {
        assert!(
            self.code == code && self.stderr.contains(says) && self.stderr.contains("\nhint: "),
            "wanted {code} and {says:?}: {self:#?}"
        );
    }
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// Waits for something that is sure to happen. The limit only ends a test that has failed.
#[track_caller]
pub fn until(what: &str, mut has_happened: impl FnMut() -> bool) {
    let limit = Instant::now() + Duration::from_secs(60);
    while !has_happened() {
        assert!(Instant::now() < limit, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn fixed(text: &str) -> String {
    let mut ids: Vec<&str> = Vec::new();
    let mut fixed = String::new();
    for piece in text.split_inclusive(|letter: char| !letter.is_ascii_alphanumeric()) {
        let word = piece.trim_end_matches(|letter: char| !letter.is_ascii_alphanumeric());
        if matches!(word.len(), 8 | 32) && word.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            ids.extend((!ids.contains(&word)).then_some(word));
            let number = 1 + ids.iter().position(|id| *id == word).unwrap();
            fixed += &piece.replacen(word, &format!("{number:x}").repeat(8), 1);
        } else {
            fixed += piece;
        }
    }
    const TIME: &[u8] = b"0000-00-00 00:00:00";
    let mut bytes = fixed.into_bytes();
    for start in 0..bytes.len().saturating_sub(TIME.len() - 1) {
        let window = &mut bytes[start..start + TIME.len()];
        if window
            .iter()
            .zip(TIME)
            .all(|(byte, form)| if *form == b'0' { byte.is_ascii_digit() } else { byte == form })
        {
            window.copy_from_slice(TIME);
        }
    }
    String::from_utf8(bytes).unwrap()
}
