//! The calls that the app makes to show a task.

use std::io::{Error, Result};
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
        let tasks: Vec<Value> = serde_json::from_slice(&self.call("tasks", &json!({}))?)?;
        let task = tasks.iter().find(|task| task["name"] == "work").map(|task| &task["id"]);
        let review: Value = serde_json::from_slice(&self.call("review", &json!({"task": task}))?)?;
        let seen = json!({"task": task, "digest": review["areas"][0]["digest"]});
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

    fn call(&self, name: &str, given: &Value) -> Result<Vec<u8>> {
        let token = self.address["token"].as_str().unwrap_or_default();
        self.client
            .post(format!("http://127.0.0.1:{}/api/{name}", self.address["port"]))
            .header("Authorization", format!("Bearer {token}"))
            .content_type("application/json")
            .send(given.to_string())
            .and_then(|mut answer| answer.body_mut().with_config().read_to_vec())
            .map_err(|error| Error::other(format!("/api/{name} failed: {error}")))
    }
}

impl Drop for Api<'_> {
    fn drop(&mut self) {
        let _ = self.timer.sh(r#""$KULE" daemon --stop"#);
    }
}
