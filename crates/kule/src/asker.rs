//! Putting a run's questions to the person who started it.

use std::collections::VecDeque;
use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, TryRecvError};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use kule_engine::{Engine, Lasting, Notice, Question, Result};
use serde_json::json;

use crate::context::Context;
use crate::relay::Terminal;
use crate::show::style::{BOLD, YELLOW};
use crate::{console, desktop};

/// What a run shares with its asker.
#[derive(Default)]
pub struct Stage {
    /// The command's terminal, if it has one.
    pub terminal: OnceLock<Terminal>,
    pub is_over: AtomicBool,
}

struct Asker {
    notices: Receiver<Notice>,
    stage: Arc<Stage>,
    open_engine: Box<dyn Fn() -> Result<Engine> + Send>,
    task: String,
    json: bool,
    /// Those that have not been put on the terminal yet.
    unasked: VecDeque<Question>,
    /// Those that the terminal's title tells of.
    in_title: Vec<String>,
}

const TICK: Duration = Duration::from_millis(100);

/// Returns where the run should send its notices.
pub fn start(context: &Context, task: &str) -> Result<(Sender<Notice>, Arc<Stage>)> {
    let ((sender, notices), stage) = (mpsc::channel(), Arc::<Stage>::default());
    let asker = Asker {
        notices,
        stage: stage.clone(),
        open_engine: Box::new(context.engine.opener()),
        task: task.into(),
        json: context.json,
        unasked: VecDeque::new(),
        in_title: Vec::new(),
    };
    std::thread::Builder::new().spawn(|| asker.serve())?;
    Ok((sender, stage))
}

impl Asker {
    fn serve(mut self) {
        loop {
            let notice = if self.unasked.is_empty() {
                self.notices.recv().map_err(Into::into)
            } else {
                self.notices.recv_timeout(TICK)
            };
            match notice {
                Ok(notice) => self.hear(notice),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            let stage = self.stage.clone();
            match (self.unasked.front().cloned(), stage.terminal.get()) {
                (None, _) => {}
                (Some(question), None) => self.ask(&question),
                (Some(question), Some(terminal)) => {
                    if terminal.interject(|| self.ask(&question)).is_none()
                        && !self.in_title.contains(&question.id)
                    {
                        // The command has the whole screen. This saves the title, sets it and rings the bell.
                        terminal.signal(&format!(
                            "\x1b[22;2t\x1b]2;{}; kule answer {} allow\x07\x07",
                            self.headline(&question),
                            question.id
                        ));
                        self.in_title.push(question.id);
                    }
                }
            }
        }
    }

    fn hear(&mut self, notice: Notice) {
        match notice {
            Notice::Asked(question) => {
                desktop::notify(
                    &self.headline(&question),
                    &format!("kule answer {} allow", question.id),
                );
                self.unasked.push_back(question);
            }
            Notice::Settled(id) => {
                self.unasked.retain(|question| question.id != id);
                if self.in_title.extract_if(.., |shown| *shown == id).count() > 0 {
                    self.stage.terminal.get().inspect(|terminal| terminal.signal("\x1b[23;2t"));
                }
            }
            Notice::Published(port) if self.json => console::tell_json(
                &json!({"type": "published", "port": port.inside, "host_port": port.outside}),
            ),
            // The terminal may be raw by now.
            Notice::Published(port) => console::tell(
                crate::commands::published(port)
                    + if io::stderr().is_terminal() { "\r" } else { "" },
            ),
            Notice::Connection(_) => {}
        }
    }

    fn headline(&self, question: &Question) -> String {
        format!("task {} wants to connect to {}", self.task, question.host.with_port(question.port))
    }

    fn ask(&mut self, question: &Question) {
        let (id, headline) = (&question.id, self.headline(question));
        if self.json {
            console::tell_json(
                &json!({"type": "question", "id": id, "task": self.task, "host": question.host, "port": question.port}),
            );
        } else if !console::is_attended() {
            console::tell(format!(
                "kule: {headline}; it waits for `kule answer {id} allow` or `deny`"
            ));
        } else {
            let _floor = console::FLOOR.lock();
            // The command may have left any colour in force.
            console::tell(format!(
                "\x1b[0m\n{YELLOW}kule:{YELLOW:#} {BOLD}{headline}{BOLD:#} (question {id})"
            ));
            std::thread::sleep(console::GRACE);
            if let Some((allow, lasting)) = self.prompt(question)
                && let Err(error) =
                    (self.open_engine)().and_then(|mut engine| engine.answer(id, allow, lasting))
            {
                console::complain(&error);
            }
        }
        self.unasked.retain(|other| other.id != *id);
    }

    /// `None` if the user puts it off, or it is settled some other way.
    fn prompt(&mut self, question: &Question) -> Option<(bool, Lasting)> {
        loop {
            let choices = "Allow it? [y]es for this task, [o]nce, [a]lways in this folder, [n]o, or Enter for later:";
            return match console::ask_while(choices, || self.stands(question))?.as_str() {
                "y" | "yes" => Some((true, Lasting::Task)),
                "o" | "once" => Some((true, Lasting::Once)),
                "a" | "always" => Some((true, Lasting::Remembered)),
                "n" | "no" => Some((false, Lasting::Task)),
                "" => {
                    console::tell(format!(
                        "It waits for `kule answer {} allow` or `deny`.",
                        question.id
                    ));
                    None
                }
                _ => continue,
            };
        }
    }

    fn stands(&mut self, question: &Question) -> bool {
        loop {
            match self.notices.try_recv() {
                Ok(notice) => self.hear(notice),
                Err(TryRecvError::Empty) => {
                    return !self.stage.is_over.load(SeqCst) && self.unasked.contains(question);
                }
                Err(TryRecvError::Disconnected) => return false,
            }
        }
    }
}
