//! The calls that the app makes to show a task.

use std::io::{self, Error, Result};
use std::time::Instant;

use serde_json::{Value, json};

use crate::timer::{Sample, Timer};
use crate::tour::repeated;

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

    pub fn calls(&self) -> Result<Vec<(&'static str, Sample)>> {
        // A process starts with its parent's peak of memory, so this one holds no large answer.
        let status = r#""$KULE" status work --json | python3 -c 'import json, sys; it = json.load(sys.stdin); print(it["task"], it["digest"])'"#;
        let status = self.timer.sh(status)?;
        let (task, digest) = status.trim().split_once(' ').unwrap_or_default();
        let seen = json!({"task": task, "digest": digest});
        let given = json!({"task": task, "seen": seen, "effect": 0, "part": "own/1"});
        let time = |name: &'static str| {
            let once = || {
                let start = Instant::now();
                self.call(name, &given).map(|_| Sample { time: start.elapsed(), peak: 0 })
            };
            Ok((name, repeated(once)?))
        };
        ["tasks", "review", "review/diff", "timeline", "tasks/files"]
            .into_iter()
            .map(time)
            .collect()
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
