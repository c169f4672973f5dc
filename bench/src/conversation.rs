//! How soon an agent's updates reach each front end, and what a million of them cost.

use std::io::{BufRead, BufReader, BufWriter, Error, Result, Write};
use std::process::Stdio;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use crate::timer::Timer;

/// Before the number in a prompt, it makes every second update a tool call.
const MIXED: &str = "mixed ";
const AGENT: &str = "bin/claude-agent-acp";
const PACED: usize = 1000;
const PAUSE: Duration = Duration::from_millis(2);

pub fn table(timer: &Timer) -> Result<()> {
    let (path, agent) = (install_agent(timer)?, timer.scratch().join(AGENT));
    let with_agent = |arguments: &str| format!(r#"exec env '{path}' "$KULE" {arguments}"#);

    println!("| Delay of an update | Median | 99th percentile |\n|---|---|---|");
    for (name, command, speaks_acp) in [
        ("Straight from the agent", agent.display().to_string(), true),
        ("`kule run`", with_agent("run paced"), false),
        ("`kule run --json`", with_agent("run --json paced"), false),
        ("`kule acp`", with_agent("acp"), true),
    ] {
        let delays = delays(timer, &command, speaks_acp)?;
        let at = |share: usize| delays[PACED * share / 100].as_secs_f64() * 1000.0;
        println!("| {name} | {:.2} ms | {:.2} ms |", at(50), at(99));
    }
    println!("\n| Updates in one turn of `kule run --json` | Time | Peak memory |\n|---|---|---|");
    for updates in [100_000, 1_000_000] {
        let run = timer.once(&["sh", "-c", &with_agent(&format!("run --json {updates}"))])?;
        println!("| {updates} | {run} | {} MB |", run.peak);
    }
    println!();
    Ok(())
}

/// Puts this program in Claude Code's place. Returns the `PATH=…` that leads there.
pub fn install_agent(timer: &Timer) -> Result<String> {
    let bench = std::env::current_exe()?;
    timer
        .sh(&format!(r#"install -D <(echo '#!{} --agent') "$SCRATCH/{AGENT}""#, bench.display()))?;
    Ok(format!("PATH={}/bin:/usr/bin:/bin", timer.scratch().display()))
}

/// In order of length.
fn delays(timer: &Timer, command: &str, speaks_acp: bool) -> Result<Vec<Duration>> {
    let mut front = timer
        .command(&["sh", "-c", command])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let (mut input, output) =
        front.stdin.take().zip(front.stdout.take()).ok_or_else(|| Error::other("no pipes"))?;
    let mut lines = BufReader::new(output).lines().map_while(Result::ok);
    if speaks_acp {
        send(&mut input, json!({"id": 1, "method": "session/new", "params": {"cwd": timer.tree}}))?;
        let opened: Value = serde_json::from_str(&lines.next().unwrap_or_default())?;
        let params = json!({"sessionId": opened["result"]["sessionId"], "prompt": [{"type": "text", "text": "paced"}]});
        send(&mut input, json!({"id": 2, "method": "session/prompt", "params": params}))?;
    }
    let mut delays: Vec<Duration> =
        lines.by_ref().filter_map(|line| since_stamp(&line)).take(PACED).collect();
    drop(input);
    lines.for_each(drop);
    front.wait()?;
    delays.sort();
    if delays.len() < PACED {
        Err(Error::other(format!("`{command}` lost updates")))
    } else {
        Ok(delays)
    }
}

fn since_stamp(line: &str) -> Option<Duration> {
    let stamp = line.split_once("at ")?.1.split(|letter: char| !letter.is_ascii_digit()).next()?;
    now().checked_sub(Duration::from_nanos(stamp.parse().ok()?))
}

/// An agent that says the time: as often as its prompt says and at once, or else at a steady pace.
pub fn agent() -> Result<()> {
    let mut out = BufWriter::new(std::io::stdout().lock());
    for line in std::io::stdin().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        if let Some(prompt) = request["params"]["prompt"][0]["text"].as_str() {
            let flood = prompt.trim_start_matches(MIXED).parse().ok();
            for number in 0..flood.unwrap_or(PACED) {
                let content = json!({"type": "text", "text": format!("at {}\n", now().as_nanos())});
                let update = match prompt.starts_with(MIXED) && number % 2 == 1 {
                    true => {
                        json!({"sessionUpdate": "tool_call", "toolCallId": number.to_string(), "title": "Read a file"})
                    }
                    false => json!({"sessionUpdate": "agent_message_chunk", "content": content}),
                };
                send(&mut out, json!({"method": "session/update", "params": {"update": update}}))?;
                if flood.is_none() {
                    out.flush()?;
                    std::thread::sleep(PAUSE);
                }
            }
        }
        let result = json!({"protocolVersion": 1, "sessionId": "bench", "stopReason": "end_turn"});
        send(&mut out, json!({"id": request["id"], "result": result}))?;
        out.flush()?;
    }
    Ok(())
}

fn send(out: &mut impl Write, mut message: Value) -> Result<()> {
    message["jsonrpc"] = "2.0".into();
    out.write_all(format!("{message}\n").as_bytes())
}

fn now() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}
