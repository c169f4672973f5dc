//! One of an editor's sessions: a task, and the conversation in it.

mod asks;
mod mirror;

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread;

use kule_agent::{Asked, Editor};
use kule_conversation::{
    Conversation, Event, Numbered, Part, Preference, Prompt, Setup, StopReason, Wish,
};
use kule_engine::{Engine, Errand, Error, Openings, Result, Task};
use parking_lot::Mutex;

pub use self::asks::Asks;
use self::mirror::Mirror;
use crate::slash::{self, Slash};

pub struct Session {
    conversation: Conversation,
    is_new: bool,
    shared: Arc<Shared>,
}

struct Shared {
    task: Task,
    editor: Arc<Editor>,
    mirror: Arc<Mutex<Mirror>>,
    /// With an engine for its commands, which run beside the conversation.
    slash: Mutex<(Slash, Engine)>,
    openings: Openings,
    is_cancelled: AtomicBool,
}

impl Session {
    pub fn start(
        engine: &Engine,
        mut setup: Setup,
        is_new: bool,
        editor: Arc<Editor>,
        asks: Arc<Asks>,
    ) -> Result<Self> {
        let ((sender, notices), task) = (mpsc::channel(), setup.task.clone());
        setup.openings.notices = Some(sender);
        let mirror =
            Arc::new(Mutex::new(Mirror::new(editor.clone(), engine.opener()()?, task.clone())));
        let shared = Arc::new(Shared {
            slash: Mutex::new((Slash::new(task.clone()), engine.opener()()?)),
            task,
            editor,
            mirror: mirror.clone(),
            openings: setup.openings.clone(),
            is_cancelled: AtomicBool::new(false),
        });
        let (id, own_asks, mailbox) = (shared.task.id.clone(), asks.clone(), setup.mailbox.clone());
        let conversation =
            Conversation::start(engine, setup, move |Numbered { number, event }| {
                mirror.lock().show(*number, event);
                own_asks.hear(&id, &mailbox, event);
            })?;

        let (id, mirror) = (shared.task.id.clone(), shared.mirror.clone());
        thread::Builder::new().spawn(move || {
            notices.into_iter().for_each(|notice| asks.notice(&id, &mirror, notice))
        })?;
        Ok(Self { conversation, is_new, shared })
    }

    pub fn id(&self) -> &str {
        &self.shared.task.id
    }

    pub fn replay(&self, engine: &Engine) -> Result<()> {
        let mut mirror = self.shared.mirror.lock();
        engine.replay(&self.shared.task, 0, &mut |number, event| mirror.replay(number, &event))?;
        self.shared.editor.end_text(self.id());
        Ok(())
    }

    pub fn notice(&self, text: String) {
        self.shared.mirror.lock().show(0, &Event::Notice { text });
    }

    /// Starts the agent, and then answers.
    pub fn open(&self, asked: Asked) {
        let (shared, mailbox) = (self.shared.clone(), self.conversation.mailbox().clone());
        self.conversation.mailbox().send(Wish::Open, move |outcome| match outcome {
            Ok(outcome) => {
                shared.editor.offer(asked, &shared.task.id, &outcome.settings);
                shared.mirror.lock().open();
            }
            Err(error) => {
                mailbox.close();
                refuse(&shared.editor, asked, &error);
            }
        });
    }

    pub fn choose(&self, asked: Asked, preference: Preference) {
        let shared = self.shared.clone();
        self.conversation.mailbox().send(Wish::Choose(preference), move |outcome| match outcome {
            Ok(outcome) => shared.editor.offer(asked, &shared.task.id, &outcome.settings),
            Err(error) => refuse(&shared.editor, asked, &error),
        });
    }

    pub fn prompt(&self, asked: Asked, parts: Vec<Part>) {
        let shared = self.shared.clone();
        // The name of a file that the user attaches is not their own text.
        let is_command = matches!(parts.first(), Some(Part::Text(text)) if slash::split(text).is_some_and(|(name, _)| slash::is_own(name)));
        match Prompt::of_parts(parts) {
            Ok(prompt) if is_command => {
                shared.is_cancelled.store(false, SeqCst);
                thread::spawn(move || shared.command(asked, &prompt.text));
            }
            Ok(prompt) => {
                self.conversation.mailbox().send(Wish::Prompt(prompt), move |outcome| match outcome
                {
                    Ok(outcome) => shared.editor.end_turn(asked, &outcome.reason),
                    Err(error) => refuse(&shared.editor, asked, &error),
                })
            }
            Err(error) => refuse(&shared.editor, asked, &error),
        }
    }

    /// The editor expects an end to each prompt that it has sent.
    pub fn cancel(&self) {
        self.shared.is_cancelled.store(true, SeqCst);
        self.conversation.mailbox().withdraw(|_| true);
        self.conversation.mailbox().cancel();
    }

    pub fn close(self, engine: &Engine) {
        self.cancel();
        drop(self.conversation);
        let _between_commands = self.shared.slash.lock();
        // An editor opens a session whenever its panel does.
        let _ = self.is_new.then(|| engine.remove_if_unused(&self.shared.task));
    }
}

impl Shared {
    fn command(&self, asked: Asked, text: &str) {
        let (slash, engine) = &mut *self.slash.lock();
        let (command, is_cancelled) =
            (slash::split(text).unwrap_or_default(), &|| self.is_cancelled.load(SeqCst));
        let said = slash.run(engine, command, Errand { openings: &self.openings, is_cancelled });
        let language = if command.0 == "diff" && said.is_ok() { "diff" } else { "text" };
        self.mirror
            .lock()
            .block(language, &said.unwrap_or_else(|error| crate::console::complaint(&error)));
        self.editor.end_turn(
            asked,
            &if is_cancelled() { StopReason::Cancelled } else { StopReason::EndTurn },
        );
    }
}

pub fn refuse(editor: &Editor, asked: Asked, error: &Error) {
    editor.refuse(
        asked,
        &anstream::adapter::strip_str(&crate::console::complaint(error)).to_string(),
    );
}
