//! An agent's turn, as it happens.

use std::collections::HashMap;
use std::io::Write;

use kule_conversation::{Cost, Event, Numbered, Permission, StopReason, ToolStatus, Update};
use kule_engine::escape;

use super::style::{BOLD, CYAN, DIM, RED, YELLOW, few, lines_of};
use crate::console;

#[derive(Default)]
pub struct Stream {
    /// The kind of text that the cursor is at the end of, unless it is at the start of a line.
    open: Option<Voice>,
    tools: HashMap<String, Tool>,
    /// What was used so far, unless that has been shown.
    usage: Option<String>,
    /// The titles of the requests for permission that were cancelled.
    unanswered: Vec<String>,
    /// What the event in hand has added.
    out: String,
}

/// An agent may leave any number of calls and requests open.
const MOST_KEPT: usize = 1024;

const FORGOTTEN: &str =
    "The agent could not resume this task's conversation, and starts a new one.";
const CANCELLED: &str = "The agent asked for a permission, and the request was cancelled:";

#[derive(Clone, Copy, PartialEq)]
enum Voice {
    Answer,
    Thought,
}

#[derive(Default)]
struct Tool {
    title: String,
    is_told: bool,
}

impl Stream {
    pub fn print(&mut self, numbered: &Numbered, json: bool) {
        match (&numbered.event, self.text(&numbered.event)) {
            _ if json => drop(console::print_json(numbered)),
            (Event::Notice { .. }, text) => {
                write(if text.starts_with('\n') { "\n" } else { "" });
                console::tell(text.trim_start());
            }
            (_, text) => write(&text),
        }
    }

    /// Ends the last line. Returns the titles of the requests for permission that nobody answered.
    pub fn finish(&mut self, json: bool) -> Vec<String> {
        write(&if json { String::new() } else { self.end_line() });
        std::mem::take(&mut self.unanswered)
    }

    /// What it takes to be at the start of a line.
    pub fn end_line(&mut self) -> String {
        self.break_line();
        std::mem::take(&mut self.out)
    }

    /// A prompt that was not typed just now, on lines of its own.
    pub fn prompt(&mut self, text: &str) -> String {
        format!("{}{BOLD}> {}{BOLD:#}\n", self.end_line(), lines_of(text))
    }

    /// What an event adds to the screen.
    pub fn text(&mut self, event: &Event) -> String {
        if self.tools.len() > MOST_KEPT {
            self.tools.clear();
        }
        match event {
            Event::Agent(update) => self.update(update),
            Event::Notice { text } => self.line(&format!("kule: {}", escape(text))),
            Event::Unsent { text } => self.warn("Not sent:", &lines_of(text)),
            Event::Checking { name } => self.line(&super::checks::starting(name)),
            Event::FollowUp { text } => {
                self.warn("Kule:", "not done yet, so the agent is told:");
                self.speak(Voice::Thought, text);
                self.break_line();
            }
            Event::Forgotten => self.line(&format!("{YELLOW}{FORGOTTEN}{YELLOW:#}")),
            Event::Step { step, paths, git, .. } => {
                let changed = few(paths.iter().map(escape).chain(git.then(|| "git".to_owned())));
                self.line(&format!("  {DIM}step {step}: {changed}{DIM:#}"));
            }
            Event::Failed { .. } => self.break_line(),
            Event::Ended { reason } => {
                self.break_line();
                why_stopped(reason).inspect(|why| self.line(&format!("{YELLOW}{why}{YELLOW:#}")));
                self.usage.take().inspect(|usage| self.line(&format!("{DIM}{usage}{DIM:#}")));
            }
            Event::Prompt { .. } | Event::Opened { .. } | Event::Checked(_) => {}
        }
        std::mem::take(&mut self.out)
    }

    fn update(&mut self, update: &Update) {
        match update {
            Update::Text { text } => self.speak(Voice::Answer, text),
            Update::Thought { text } => self.speak(Voice::Thought, text),
            Update::ToolCall { id, title, status, .. } => {
                self.tools.entry(id.clone()).or_default().title.clone_from(title);
                self.tool(id, false, Some(*status));
            }
            Update::ToolUpdate { id, title, status, .. } => {
                if let Some(title) = title {
                    self.tools.entry(id.clone()).or_default().title.clone_from(title);
                }
                self.tool(id, title.is_some(), *status);
            }
            Update::Plan { entries } => {
                for entry in entries {
                    let mark = if entry.status == ToolStatus::Completed { 'x' } else { ' ' };
                    self.line(&format!("{DIM}[{mark}] {}{DIM:#}", one_line(&entry.text)));
                }
            }
            Update::PermissionAsked(_) => self.break_line(),
            Update::PermissionCancelled(Permission { title, .. }) => {
                self.warn(CANCELLED, &one_line(title));
                if self.unanswered.len() < MOST_KEPT {
                    self.unanswered.push(one_line(title));
                }
            }
            Update::Usage { used, size, cost } => {
                let mut usage = format!("{used} of {size} tokens in its context");
                if let Some(Cost { amount, currency }) = cost {
                    usage += &format!(", {amount:.2} {:.8}", escape(currency));
                }
                self.usage = Some(usage);
            }
            Update::PermissionAnswered { .. } | Update::Other { .. } => {}
            Update::Settings { .. } | Update::Commands { .. } => {}
        }
    }

    /// A call's first title is often only the tool's name, so its line waits for a better one, or for the call to start.
    fn tool(&mut self, id: &str, is_retitled: bool, status: Option<ToolStatus>) {
        let Some(tool) = self.tools.get_mut(id) else { return };
        let has_started = status.is_some_and(|status| status != ToolStatus::Pending);
        if (is_retitled || has_started) && !std::mem::replace(&mut tool.is_told, true) {
            let line = format!("{CYAN}•{CYAN:#} {}", one_line(&tool.title));
            self.line(&line);
        }
        if status == Some(ToolStatus::Failed) {
            self.line(&format!("  {RED}failed{RED:#}"));
        }
        if matches!(status, Some(ToolStatus::Completed | ToolStatus::Failed)) {
            self.tools.remove(id);
        }
    }

    fn speak(&mut self, voice: Voice, text: &str) {
        if text.is_empty() {
            return;
        }
        if self.open != Some(voice) {
            self.break_line();
        }
        let style = if voice == Voice::Thought { DIM } else { anstyle::Style::new() };
        // Each line has its own colours, since a chat prints them one by one.
        let line = |line: &str| {
            if line.is_empty() { String::new() } else { format!("{style}{line}{style:#}") }
        };
        self.out += &lines_of(text).split('\n').map(line).collect::<Vec<_>>().join("\n");
        self.open = (!text.ends_with('\n')).then_some(voice);
    }

    fn warn(&mut self, what: &str, text: &str) {
        self.line(&format!("{YELLOW}{what}{YELLOW:#} {text}"));
    }

    fn line(&mut self, line: &str) {
        self.break_line();
        self.out += &format!("{line}\n");
    }

    fn break_line(&mut self) {
        self.out.extend(self.open.take().map(|_| '\n'));
    }
}

// The agent's work goes on even if nobody reads.
pub fn write(text: &str) {
    if text.is_empty() {
        return;
    }
    let mut out = anstream::stdout().lock();
    let _ = out.write_all(text.as_bytes()).and_then(|()| out.flush());
}

fn one_line(text: &str) -> String {
    let line = escape(text.trim());
    if line.chars().count() > 160 { format!("{line:.160}…") } else { line }
}

fn why_stopped(reason: &StopReason) -> Option<String> {
    Some(match reason {
        StopReason::EndTurn => return None,
        StopReason::Cancelled => "The turn was cancelled.".into(),
        StopReason::MaxTokens => "The agent stopped at its limit on tokens.".into(),
        StopReason::MaxTurnRequests => "The agent stopped at its limit on requests.".into(),
        StopReason::Refusal => "The agent refused to go on.".into(),
        StopReason::Other(reason) => format!("The agent stopped: {}", one_line(reason)),
    })
}
