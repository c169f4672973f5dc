//! An agent's turn, as it happens.

use std::collections::HashMap;
use std::io::Write;

use kule_conversation::{Event, Permission, StopReason, ToolStatus, Update};
use kule_engine::escape;

use super::style::{CYAN, DIM, RED, YELLOW, few};

#[derive(Default)]
pub struct Stream {
    /// The kind of text that the cursor is at the end of, unless it is at the start of a line.
    open: Option<Voice>,
    tools: HashMap<String, Tool>,
}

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
    pub fn show(&mut self, event: &Event) {
        match event {
            Event::Agent(Update::Text { text }) => self.speak(Voice::Answer, text),
            Event::Agent(Update::Thought { text }) => self.speak(Voice::Thought, text),
            Event::Agent(Update::ToolCall { id, title, status, .. }) => {
                self.tools.entry(id.clone()).or_default().title.clone_from(title);
                self.tool(id, false, Some(*status));
            }
            Event::Agent(Update::ToolUpdate { id, title, status }) => {
                title.iter().for_each(|title| {
                    self.tools.entry(id.clone()).or_default().title.clone_from(title)
                });
                self.tool(id, title.is_some(), *status);
            }
            Event::Agent(Update::Plan { entries }) => {
                for entry in entries {
                    self.line(&format!(
                        "{DIM}[{}] {}{DIM:#}",
                        if entry.status == ToolStatus::Completed { 'x' } else { ' ' },
                        one_line(&entry.text)
                    ));
                }
            }
            Event::Agent(Update::PermissionCancelled(Permission { title, .. })) => {
                self.line(&format!("{YELLOW}The agent asked for a permission, and the request was cancelled:{YELLOW:#} {}", one_line(title)));
            }
            Event::Agent(Update::PermissionAsked(_)) => self.end_line(),
            Event::Checking { name } => self.line(&super::checks::starting(name)),
            Event::FollowUp { text } => {
                self.line(&format!("{YELLOW}Kule:{YELLOW:#} not done yet, so the agent is told:"));
                self.speak(Voice::Thought, text);
                self.end_line();
            }
            Event::Forgotten => self.line(&format!(
                "{YELLOW}The agent could not resume this task's conversation, and starts a new one.{YELLOW:#}"
            )),
            Event::Step { step, paths, git } => {
                self.line(&format!(
                    "  {DIM}step {step}: {}{DIM:#}",
                    few(paths.iter().map(escape).chain(git.then(|| "git".to_owned())))
                ));
            }
            Event::Ended { reason: StopReason::EndTurn } | Event::Failed { .. } => self.end_line(),
            Event::Ended { reason } => {
                self.line(&format!("{YELLOW}{}{YELLOW:#}", why_stopped(reason)))
            }
            Event::Prompt { .. } | Event::Opened(_) | Event::Checked(_) | Event::Agent(Update::PermissionAnswered { .. } | Update::Usage { .. } | Update::Other { .. }) => {}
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
            self.end_line();
        }
        let line = |line: &str| {
            line.trim_end_matches('\r').split('\t').map(escape).collect::<Vec<_>>().join("\t")
        };
        let safe = text.split('\n').map(line).collect::<Vec<_>>().join("\n");
        write(&if voice == Voice::Thought { format!("{DIM}{safe}{DIM:#}") } else { safe });
        self.open = (!text.ends_with('\n')).then_some(voice);
    }

    fn line(&mut self, line: &str) {
        self.end_line();
        write(&format!("{line}\n"));
    }

    fn end_line(&mut self) {
        if self.open.take().is_some() {
            write("\n");
        }
    }
}

// The agent's work goes on even if nobody reads.
fn write(text: &str) {
    let mut out = anstream::stdout().lock();
    let _ = out.write_all(text.as_bytes()).and_then(|()| out.flush());
}

fn one_line(text: &str) -> String {
    let line = escape(text.trim());
    if line.chars().count() > 160 { format!("{line:.160}…") } else { line }
}

fn why_stopped(reason: &StopReason) -> String {
    match reason {
        StopReason::EndTurn => String::new(),
        StopReason::Cancelled => "The turn was cancelled.".into(),
        StopReason::MaxTokens => "The agent stopped at its limit on tokens.".into(),
        StopReason::MaxTurnRequests => "The agent stopped at its limit on requests.".into(),
        StopReason::Refusal => "The agent refused to go on.".into(),
        StopReason::Other(reason) => format!("The agent stopped: {}", one_line(reason)),
    }
}
