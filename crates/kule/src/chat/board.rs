//! What the chat has to show: lines that scroll away, and the state above the input.

use std::collections::VecDeque;
use std::sync::OnceLock;
use std::time::Instant;

use kule_conversation::{Event, Permission, Update, as_permission};
use kule_engine::{Engine, Error, Notice, Result, Task};
use parking_lot::{Condvar, Mutex};
use reedline::RepaintSignal;

use super::menu::Menu;
use crate::show::stream::{self, Stream};
use crate::show::style::{DIM, YELLOW};
use crate::{console, permits};

#[derive(Default)]
pub struct Board {
    agent: String,
    state: Mutex<State>,
    drained: Condvar,
    pub repaint: OnceLock<RepaintSignal>,
}

#[derive(Default)]
struct State {
    stream: Stream,
    lines: Vec<String>,
    /// The line that the agent is still writing.
    partial: String,
    /// The first is on the screen, since `asked_at`.
    asks: VecDeque<(Subject, Permission)>,
    asked_at: Option<Instant>,
    menu: Menu,
    /// A failure has been shown as an event, so its outcome need not be.
    has_complained: bool,
    is_let_go: bool,
}

#[derive(Clone, PartialEq)]
pub enum Subject {
    Request(u64),
    Connection(String),
}

/// Past this, the agent waits for the terminal.
const MAX_LINES: usize = 2000;
const MAX_PARTIAL: usize = 2000;
const RECALLED_EVENTS: u32 = 5000;

impl Board {
    pub fn new(agent: String) -> Self {
        Self { agent, ..Self::default() }
    }

    /// Prints the end of the stored conversation.
    pub fn recall(&self, engine: &Engine, task: &Task) -> Result<()> {
        let (mut stream, after) =
            (Stream::default(), engine.last_event(task)?.saturating_sub(RECALLED_EVENTS));
        engine.replay(task, after, &mut |_, event| match &event {
            Event::Prompt { text, .. } => stream::write(&stream.prompt(text)),
            event => stream::write(&stream.text(event)),
        })?;
        stream::write(&stream.end_line());
        Ok(())
    }

    pub fn hear(&self, event: &Event) {
        self.change(|state| {
            let text = state.stream.text(event);
            state.write(&text);
            match event {
                Event::Agent(Update::Settings { settings }) => {
                    state.menu.settings.clone_from(settings)
                }
                Event::Agent(Update::Commands { commands }) => {
                    state.menu.commands.clone_from(commands)
                }
                Event::Agent(Update::PermissionAsked(permission)) => {
                    state.ask(Subject::Request(permission.request), permission.clone())
                }
                event if let Some(request) = event.settles() => {
                    state.settle(&Subject::Request(request))
                }
                Event::Checked(verification) => crate::show::checks::lines(verification, false)
                    .iter()
                    .for_each(|line| state.line(line)),
                Event::Failed { message, details, hint } => {
                    state.line(&console::complaint(
                        &Error::new(message, hint).with_details(details),
                    ));
                    state.has_complained = true;
                }
                _ => {}
            }
        });
        self.drained.wait_while(&mut self.state.lock(), |state| {
            state.lines.len() > MAX_LINES && !state.is_let_go
        });
    }

    pub fn notice(&self, notice: Notice) {
        self.change(|state| match notice {
            Notice::Asked(question) => {
                state.ask(Subject::Connection(question.id.clone()), as_permission(&question))
            }
            Notice::Settled(id) => state.settle(&Subject::Connection(id)),
            Notice::Published(port) => state.line(&crate::commands::published(port)),
            Notice::Connection(_) => {}
        });
    }

    pub fn served(&self, failure: Option<Error>) {
        self.change(|state| {
            if let Some(error) = failure.filter(|_| !std::mem::take(&mut state.has_complained)) {
                state.line(&console::complaint(&error));
            }
        });
    }

    pub fn say(&self, line: &str) {
        self.change(|state| state.line(line));
    }

    /// If a question is on the screen and `line` is a number, the id of that option.
    pub fn answer(&self, line: &str) -> Result<Option<(Subject, String)>> {
        let mut state = self.state.lock();
        let Some(((subject, permission), _)) =
            state.asks.front().zip(line.trim().parse::<usize>().ok())
        else {
            return Ok(None);
        };
        let is_meant = state.asked_at.is_some_and(|asked_at| asked_at.elapsed() > console::GRACE);
        let unclear = || {
            Error::new(
                "that answers nothing",
                "read the question, and type the number of an option",
            )
        };
        let answer = (
            subject.clone(),
            permits::chosen(permission, line).filter(|_| is_meant).ok_or_else(unclear)?,
        );
        state.settle(&answer.0);
        Ok(Some(answer))
    }

    pub fn drain(&self) -> Vec<String> {
        let mut state = self.state.lock();
        self.drained.notify_all();
        if !state.asks.is_empty() {
            state.asked_at.get_or_insert_with(Instant::now);
        }
        std::mem::take(&mut state.lines)
    }

    /// What stands above the input.
    pub fn heading(&self, is_busy: bool, queued: usize) -> String {
        let state = self.state.lock();
        let mut parts = Vec::from_iter([self.agent.clone()].into_iter().chain(state.menu.chosen()));
        parts.extend(is_busy.then(|| "working; Esc cancels".into()));
        parts.extend((queued > 0).then(|| format!("{queued} queued")));
        let status = match state.asks.front() {
            Some((_, permission)) => format!(
                "{YELLOW}Answer with a number from 1 to {}{YELLOW:#}",
                permission.options.len()
            ),
            None => format!("{DIM}{}{DIM:#}", parts.join(" · ")),
        };
        let partial =
            if state.partial.is_empty() { String::new() } else { format!("{}\n", state.partial) };
        console::coloured(format!("\x1b[0m{partial}{status}\n"))
    }

    pub fn menu(&self) -> Menu {
        self.state.lock().menu.clone()
    }

    /// From now on nobody drains it, so it prints at once.
    pub fn let_go(&self) {
        self.change(|state| state.is_let_go = true);
        self.drained.notify_all();
    }

    /// Returns the titles of the requests that nobody answered.
    pub fn finish(&self) -> Vec<String> {
        self.say("");
        self.state.lock().stream.finish(false)
    }

    fn change(&self, edit: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        edit(&mut state);
        if state.is_let_go {
            state.lines.drain(..).for_each(|line| stream::write(&format!("{line}\n")));
        }
        self.repaint.get().inspect(|signal| signal.request_repaint());
    }
}

impl State {
    fn write(&mut self, text: &str) {
        for piece in text.split_inclusive('\n') {
            self.partial += piece.trim_end_matches('\n');
            if piece.ends_with('\n') || self.partial.len() > MAX_PARTIAL {
                self.lines.push(console::coloured(std::mem::take(&mut self.partial)));
            }
        }
    }

    fn line(&mut self, line: &str) {
        let end = self.stream.end_line();
        self.write(&format!("{end}{line}{}", if line.is_empty() { "" } else { "\n" }));
    }

    fn ask(&mut self, subject: Subject, permission: Permission) {
        self.asks.push_back((subject, permission));
        if self.asks.len() == 1 {
            self.show_ask();
        }
    }

    fn settle(&mut self, subject: &Subject) {
        let was_shown = self.asks.front().is_some_and(|(first, _)| first == subject);
        self.asks.retain(|(other, _)| other != subject);
        if was_shown {
            self.show_ask();
        }
    }

    fn show_ask(&mut self) {
        self.asked_at = None;
        if let Some((subject, permission)) = self.asks.front() {
            let who = if matches!(subject, Subject::Request(_)) {
                permits::BY_AGENT
            } else {
                "Kule holds a connection:"
            };
            self.line(&permits::card(who, permission));
        }
    }
}
