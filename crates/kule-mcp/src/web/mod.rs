//! Looking at a page that the task serves.

mod browser;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Value, json};

use self::browser::Browser;
use crate::clipped;

#[derive(Deserialize)]
pub struct Visit {
    url: String,
    width: Option<u32>,
    height: Option<u32>,
}

pub struct Seen {
    pub text: String,
    /// In base64.
    pub jpeg: String,
}

/// What a page did while it loaded.
#[derive(Default)]
struct Log {
    /// The address of each request that is under way.
    open: HashMap<String, String>,
    is_loaded: bool,
    errors: Vec<String>,
    failures: Vec<String>,
}

const PATIENCE: Duration = Duration::from_secs(15);
/// A page has settled when it has been this long without news.
const QUIET: Duration = Duration::from_millis(400);
/// After its load, a page that polls or streams gets only this long.
const SETTLING: Duration = Duration::from_secs(3);
const MAX_LINES: usize = 20;

pub fn look(Visit { url, width, height }: &Visit) -> Result<Seen, String> {
    let url =
        if url.contains("://") { url.trim().to_owned() } else { format!("http://{}", url.trim()) };
    if !is_local(&url) {
        return Err(
            "Give the address of a server in this task, such as http://localhost:3000.".into()
        );
    }
    let (mut browser, mut log) = (Browser::start()?, Log::default());
    let [width, height] =
        [width.unwrap_or(1280), height.unwrap_or(800)].map(|pixels| pixels.clamp(200, 2000));
    browser.call(
        "Emulation.setDeviceMetricsOverride",
        json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}),
    )?;
    for domain in ["Page", "Runtime", "Network"] {
        browser.call(&format!("{domain}.enable"), json!({}))?;
    }
    if let Some(why) = browser.call("Page.navigate", json!({"url": url}))?["errorText"].as_str() {
        return Err(format!("{url} did not load: {why}. Is its server running?"));
    }
    let mut deadline = Instant::now() + PATIENCE;
    loop {
        let is_calm = log.is_loaded && log.open.is_empty();
        let Some(event) =
            browser.event(if is_calm { deadline.min(Instant::now() + QUIET) } else { deadline })
        else {
            break;
        };
        log.hear(&event);
        if log.is_loaded {
            deadline = deadline.min(Instant::now() + SETTLING);
        }
    }
    let read = json!({"expression": "[document.title, document.body?.innerText.slice(0, 4000)]", "returnByValue": true});
    let page = browser.call("Runtime.evaluate", read)?["result"]["value"].take();
    let jpeg = text(
        &browser.call("Page.captureScreenshot", json!({"format": "jpeg", "quality": 80}))?["data"],
    );
    let list = |lines: Vec<String>| {
        if lines.is_empty() {
            " none".to_owned()
        } else {
            lines.iter().map(|line| format!("\n- {line}")).collect()
        }
    };
    let late = if log.is_loaded { "" } else { "It had not finished loading.\n" };
    let (title, body) = (clipped(&text(&page[0]), 200), clipped(&text(&page[1]), 2000));
    let text = format!(
        "{late}Title: {title}\nConsole errors:{}\nFailed requests:{}\nText:\n{body}",
        list(log.errors),
        list(log.failures)
    );
    Ok(Seen { text, jpeg })
}

impl Log {
    fn hear(&mut self, event: &Value) {
        let (params, request) = (&event["params"], text(&event["params"]["requestId"]));
        match event["method"].as_str().unwrap_or_default() {
            "Page.loadEventFired" => self.is_loaded = true,
            "Network.requestWillBeSent" => {
                drop(self.open.insert(request, text(&params["request"]["url"])))
            }
            "Network.loadingFinished" => drop(self.open.remove(&request)),
            "Network.loadingFailed" => {
                if let Some(url) = self.open.remove(&request).filter(|_| params["canceled"] != true)
                {
                    note(&mut self.failures, format!("{} {url}", text(&params["errorText"])));
                }
            }
            "Network.responseReceived" if params["response"]["status"].as_u64() >= Some(400) => {
                // The browser asks for that by itself.
                if let Some(url) =
                    self.open.remove(&request).filter(|url| !url.ends_with("/favicon.ico"))
                {
                    note(&mut self.failures, format!("{} {url}", params["response"]["status"]));
                }
            }
            "Runtime.exceptionThrown" => {
                let details = &params["exceptionDetails"];
                note(
                    &mut self.errors,
                    format!("{} {}", text(&details["text"]), described(&details["exception"])),
                );
            }
            "Runtime.consoleAPICalled"
                if params["type"] == "error" || params["type"] == "assert" =>
            {
                let words: Vec<String> =
                    params["args"].as_array().into_iter().flatten().map(described).collect();
                note(&mut self.errors, words.join(" "));
            }
            _ => {}
        }
    }
}

fn note(lines: &mut Vec<String>, line: String) {
    let line = clipped(&line, 400);
    if lines.len() < MAX_LINES && !lines.contains(&line) {
        lines.push(line);
    }
}

fn described(object: &Value) -> String {
    object["description"]
        .as_str()
        .or(object["value"].as_str())
        .map_or_else(|| object["value"].to_string(), Into::into)
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

/// This only keeps the tool to its job. The proxy judges whatever else a page asks for.
fn is_local(url: &str) -> bool {
    let authority = url
        .strip_prefix("http://")
        .and_then(|rest| rest.split(['/', '?', '#']).next())
        .unwrap_or_default();
    let host = authority
        .rsplit_once(':')
        .filter(|(_, port)| port.parse::<u16>().is_ok())
        .map_or(authority, |(host, _)| host);
    ["localhost", "127.0.0.1", "0.0.0.0", "[::1]"].contains(&host) || host.ends_with(".localhost")
}
