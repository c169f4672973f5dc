//! A headless Chromium, driven over a pipe.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use std::{env, thread};

use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Browser {
    process: Child,
    messages: Receiver<Value>,
    /// Those that came while a call was open.
    events: VecDeque<Value>,
    calls: u64,
    /// The page that calls go to, once there is one.
    session: Option<String>,
    _profile: TempDir,
}

const NAMES: [&str; 4] = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable"];
const IN_PLAYWRIGHT: [&str; 2] = ["chrome-linux64/chrome", "chrome-linux/chrome"];
const PATIENCE: Duration = Duration::from_secs(25);

const FLAGS: [&str; 9] = [
    "--headless",
    "--remote-debugging-pipe",
    // It is in Kule's sandbox, which refuses the namespaces that its own would take.
    "--no-sandbox",
    "--disable-gpu",
    "--no-first-run",
    "--hide-scrollbars",
    "--disable-background-networking",
    "--disable-features=AutofillServerCommunication",
    // Its own calls home would each become a question to the user. Only the page gets a way out.
    "--proxy-server=127.0.0.1:9",
];

impl Browser {
    /// Starts it with an empty page.
    pub fn start() -> Result<Self, String> {
        let program =
            find().ok_or("Chromium is not installed. The user can install it, or Playwright's.")?;
        let failed = |error: std::io::Error| format!("Chromium did not start: {error}");
        let profile = tempfile::tempdir().map_err(failed)?;
        // It speaks on descriptors 3 and 4. With a home of its own, it leaves nothing to review.
        let mut process = Command::new("/bin/sh")
            .args(["-c", r#"exec "$0" "$@" 3<&0 4>&1 < /dev/null > /dev/null 2>&1"#])
            .arg(program)
            .args(FLAGS)
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .envs(
                ["HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME"]
                    .map(|name| (name, profile.path())),
            )
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .map_err(failed)?;
        let ((sender, messages), output) = (mpsc::sync_channel(64), process.stdout.take());
        thread::spawn(move || {
            let texts = output
                .into_iter()
                .flat_map(|output| BufReader::new(output).split(0))
                .map_while(Result::ok);
            texts
                .filter_map(|text| serde_json::from_slice(&text).ok())
                .try_for_each(|message| sender.send(message))
        });
        let mut browser = Self {
            process,
            messages,
            events: VecDeque::new(),
            calls: 0,
            session: None,
            _profile: profile,
        };
        let context =
            browser.call("Target.createBrowserContext", json!({"proxyServer": "direct://"}))?;
        let page = json!({"url": "about:blank", "browserContextId": context["browserContextId"]});
        let target = browser.call("Target.createTarget", page)?;
        let attached = browser.call(
            "Target.attachToTarget",
            json!({"targetId": target["targetId"], "flatten": true}),
        )?;
        browser.session = attached["sessionId"].as_str().map(Into::into);
        Ok(browser)
    }

    pub fn call(&mut self, method: &str, params: Value) -> Result<Value, String> {
        self.send(method, params);
        let (id, deadline) = (self.calls, Instant::now() + PATIENCE);
        while let Some(mut message) = self.receive(deadline) {
            if message["id"] == id {
                return message["error"]["message"]
                    .as_str()
                    .map(|why| format!("Chromium: {why}"))
                    .map_or(Ok(message["result"].take()), Err);
            }
            if self.events.len() < 10_000 {
                self.events.push_back(message);
            }
        }
        Err(format!("Chromium ended, or the page hangs: there was no answer to {method}."))
    }

    pub fn event(&mut self, deadline: Instant) -> Option<Value> {
        self.events.pop_front().or_else(|| self.receive(deadline))
    }

    fn send(&mut self, method: &str, params: Value) {
        self.calls += 1;
        let mut message = json!({"id": self.calls, "method": method, "params": params});
        self.session.iter().for_each(|session| message["sessionId"] = session.as_str().into());
        let _ = self
            .process
            .stdin
            .as_ref()
            .map(|mut input| input.write_all(format!("{message}\0").as_bytes()));
    }

    fn receive(&mut self, deadline: Instant) -> Option<Value> {
        let message =
            self.messages.recv_timeout(deadline.checked_duration_since(Instant::now())?).ok()?;
        // An alert would hold the page for ever.
        if message["method"] == "Page.javascriptDialogOpening" {
            self.send("Page.handleJavaScriptDialog", json!({"accept": false}));
        }
        Some(message)
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

fn find() -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let on_path = env::split_paths(&path).flat_map(|folder| NAMES.map(|name| folder.join(name)));
    let browsers = env::var_os("PLAYWRIGHT_BROWSERS_PATH")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cache/ms-playwright")));
    let builds =
        browsers.into_iter().filter_map(|folder| folder.read_dir().ok()).flatten().flatten();
    on_path
        .chain(builds.flat_map(|build| IN_PLAYWRIGHT.map(|name| build.path().join(name))))
        .find(|program| program.is_file())
}
