//! `kule acp`: Kule as an editor's agent. Each of the editor's sessions is a task.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::{Arc, mpsc};

use kule_agent::{Asked, Editor, FromEditor, ListedSession};
use kule_conversation::Setup;
use kule_engine::{Error, MAX_PATIENCE, Result, path_text};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::talk;
use crate::context::{Context, TaskArg};
use crate::editor::{Asks, Session, refuse};
use crate::relay::signals;

struct Relay<'a> {
    args: talk::Args,
    context: &'a mut Context,
    editor: Arc<Editor>,
    asks: Arc<Asks>,
    sessions: HashMap<String, Session>,
    /// What the engine had to say while a session was being set up.
    notices: mpsc::Receiver<String>,
}

pub fn run(args: talk::Args, context: &mut Context) -> Result<u8> {
    let ((sender, messages), editor) = (mpsc::sync_channel(0), Arc::new(Editor::new(io::stdout())));
    let (reader, ender) = (editor.clone(), sender.clone());
    let _catching =
        signals::catch(&[SIGINT, SIGTERM, SIGHUP], move |_| drop(ender.send(Ok(None))))?;
    std::thread::Builder::new()
        .spawn(move || while sender.send(reader.receive(&mut io::stdin().lock())).is_ok() {})?;

    let (noticer, notices) = mpsc::channel();
    context.engine.settle()?;
    context.engine =
        context.engine.opener()()?.telling(move |text| drop(noticer.send(text.to_owned())));
    let asks = Arc::new(Asks::new(editor.clone()));
    let mut relay = Relay { args, context, editor, asks, sessions: HashMap::new(), notices };
    let ended = loop {
        match messages.recv() {
            Ok(Ok(Some(message))) => relay.serve(message),
            Ok(Err(_)) => {
                break Err(Error::new(
                    "the editor sent a message over the limit of 64 MiB",
                    "attach less",
                ));
            }
            _ => break Ok(0),
        }
    };
    relay.sessions.into_values().for_each(|session| session.close(&relay.context.engine));
    ended
}

impl Relay<'_> {
    fn serve(&mut self, message: FromEditor) {
        match message {
            FromEditor::Open { asked, cwd, session } => match self.open(&cwd, session) {
                Ok(session) => {
                    session.open(asked);
                    self.sessions.insert(session.id().into(), session);
                }
                Err(error) => refuse(&self.editor, asked, &error),
            },
            FromEditor::List { asked, cwd } => match self.list(cwd.as_deref()) {
                Ok(sessions) => self.editor.list(asked, sessions),
                Err(error) => refuse(&self.editor, asked, &error),
            },
            FromEditor::Prompt { asked, session, parts } => {
                self.with(&session, asked, |session, asked| session.prompt(asked, parts))
            }
            FromEditor::Choose { asked, session, preference } => {
                self.with(&session, asked, |session, asked| session.choose(asked, preference))
            }
            FromEditor::Cancel { session } => {
                self.sessions.get(&session).into_iter().for_each(Session::cancel)
            }
            FromEditor::Close { asked, session } => {
                self.close(&session);
                self.editor.closed(asked);
            }
            FromEditor::Answer { number, option } => {
                self.asks.answer(&mut self.context.engine, number, option)
            }
        }
    }

    fn open(&mut self, cwd: &Path, earlier: Option<String>) -> Result<Session> {
        if !cwd.is_absolute() {
            return Err(Error::new("the editor named no folder", "open a project's folder in it"));
        }
        self.context.place = self.context.engine.place_in(cwd)?;
        earlier.iter().for_each(|id| drop(self.sessions.remove(id)));
        let (mut setup, is_new) =
            self.args.set_up(&TaskArg { task: earlier.clone() }, self.context)?;
        setup.openings.patience = self.args.patience().unwrap_or(MAX_PATIENCE);
        let (setup, engine) = (Setup { asks: true, syncs: true, ..setup }, &self.context.engine);
        if earlier.as_ref().is_some_and(|id| *id != setup.task.id) {
            let _ = is_new.then(|| engine.remove_tasks(std::slice::from_ref(&setup.task), true));
            return Err(Error::new(
                "that conversation is with another agent",
                "open it with a `kule acp` that has no --agent",
            ));
        }
        let session =
            Session::start(engine, setup, is_new, self.editor.clone(), self.asks.clone())?;
        if earlier.is_some() {
            session.replay(engine)?;
        }
        self.notices.try_iter().for_each(|text| session.notice(text));
        Ok(session)
    }

    fn close(&mut self, id: &str) {
        self.sessions
            .remove(id)
            .into_iter()
            .for_each(|session| session.close(&self.context.engine));
    }

    fn list(&self, cwd: Option<&Path>) -> Result<Vec<ListedSession>> {
        let engine = &self.context.engine;
        let tasks =
            cwd.map_or_else(|| engine.tasks(), |cwd| engine.tasks_here(&engine.place_in(cwd)?))?;
        let mut threads: Vec<_> = tasks
            .into_iter()
            .filter_map(|task| Some((engine.thread(&task).ok()??, task)))
            .collect();
        threads.retain(|(thread, _)| {
            thread.session.is_some() && self.args.agent().is_none_or(|agent| agent == thread.agent)
        });
        threads.sort_by_key(|(thread, _)| thread.updated);
        let listed = threads.into_iter().rev().map(|(thread, task)| ListedSession {
            cwd: path_text(cwd.unwrap_or(&task.workspace)),
            id: task.id,
            title: thread.title,
            updated: jiff::Timestamp::from_second(thread.updated).unwrap_or_default().to_string(),
        });
        Ok(listed.collect())
    }

    fn with(&self, id: &str, asked: Asked, serve: impl FnOnce(&Session, Asked)) {
        match self.sessions.get(id) {
            Some(session) => serve(session, asked),
            None => refuse(
                &self.editor,
                asked,
                &Error::new("that session is not open", "start a new one"),
            ),
        }
    }
}
