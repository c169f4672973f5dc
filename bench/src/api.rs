//! The calls that the app makes to show a task, and to act on it.

use std::io::{self, Error, Result};
use std::time::Instant;

use serde_json::{Value, json};

use crate::timer::{Sample, Timer};
use crate::tour::repeated;

pub type Calls = Vec<(&'static str, Sample)>;

/// A daemon, which ends when this is dropped.
pub struct Api<'a> {
    timer: &'a Timer,
    client: ureq::Agent,
    address: Value,
}

impl<'a> Api<'a> {
    pub fn start(timer: &'a Timer) -> Result<Self> {
        let address = serde_json::from_str(&timer.sh(r#""$KULE" app --print-url --json"#)?)?;
        Ok(Self {
            timer,
            client: ureq::Agent::config_builder().proxy(None).build().into(),
            address,
        })
    }

    pub fn reading(&self) -> Result<Calls> {
        let given = self.about_work(json!({"effect": 0, "part": "own/1"}))?;
        ["tasks", "review", "review/diff", "timeline", "tasks/files"]
            .into_iter()
            .map(|name| Ok((name, repeated(|| self.time(name, &given))?)))
            .collect()
    }

    /// A commit or a rollback takes the first effect.
    pub fn writing(&self) -> Result<Calls> {
        let once = |name, given| Ok((name, self.time(name, &self.about_work(given)?)?));
        let newest_commit =
            || self.timer.sh(r#""$KULE" history | grep -oP 'commit \K[0-9a-f]{8}' | tail -1"#);
        [
            once("tasks/new", json!({"folder": self.timer.tree})),
            once("tasks/fork", json!({})),
            once("review/sync", json!({})),
            once("review/commit", json!({"picks": [[0, null]], "approve": true})),
            once("timeline/undo", json!({"commit": newest_commit()?.trim(), "redo": false})),
            once("review/rollback", json!({"effects": [0], "along": true})),
            once("timeline/rewind", json!({"step": 1})),
            once("tasks/remove", json!({"force": true})),
        ]
        .into_iter()
        .collect()
    }

    /// Adds the task, and its review as it is now.
    fn about_work(&self, mut given: Value) -> Result<Value> {
        // A process starts with its parent's peak of memory, so this one holds no large answer.
        let status = r#""$KULE" status work --json | python3 -c 'import json, sys; it = json.load(sys.stdin); print(it["task"], it["digest"])'"#;
        let status = self.timer.sh(status)?;
        let (task, digest) = status.trim().split_once(' ').unwrap_or_default();
        (given["task"], given["seen"]) = (task.into(), json!({"task": task, "digest": digest}));
        Ok(given)
    }

    fn time(&self, name: &str, given: &Value) -> Result<Sample> {
        let start = Instant::now();
        self.call(name, given).map(|_| Sample { time: start.elapsed(), peak: 0 })
    }

    fn call(&self, name: &str, given: &Value) -> Result<u64> {
        let token = self.address["token"].as_str().unwrap_or_default();
        self.client
            .post(format!("http://127.0.0.1:{}/api/{name}", self.address["port"]))
            .header("Authorization", format!("Bearer {token}"))
            .content_type("application/json")
            .send(given.to_string())
            .and_then(|mut answer| {
                Ok(io::copy(&mut answer.body_mut().as_reader(), &mut io::sink())?)
            })
            .map_err(|error| Error::other(format!("/api/{name} failed: {error}")))
    }
}

impl Drop for Api<'_> {
    fn drop(&mut self) {
        let _ = self.timer.sh(r#""$KULE" daemon --stop"#);
    }
}
