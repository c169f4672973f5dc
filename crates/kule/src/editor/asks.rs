//! What waits for the user, as an editor's requests for permission: the agent's own, and connections.

use std::collections::HashMap;
use std::sync::Arc;

use kule_agent::Editor;
use kule_conversation::{
    Event, Mailbox, Permission, ToolStatus, Update, answer_question, as_permission,
};
use kule_engine::{Engine, Notice};
use parking_lot::Mutex;

use super::mirror::Mirror;

pub struct Asks {
    editor: Arc<Editor>,
    /// The last number, and those that wait.
    open: Mutex<(u64, Waiting)>,
}

/// Each with its session.
type Waiting = HashMap<u64, (String, Subject)>;

enum Subject {
    Request(u64, Mailbox),
    /// The question's id, and that of the tool call that stands for it.
    Connection(String, String),
}

impl Asks {
    pub fn new(editor: Arc<Editor>) -> Self {
        Self { editor, open: Mutex::default() }
    }

    pub(super) fn hear(&self, session: &str, mailbox: &Mailbox, event: &Event) {
        match event {
            Event::Agent(Update::PermissionAsked(permission)) => {
                self.ask(session, permission, Subject::Request(permission.request, mailbox.clone()))
            }
            event if let Some(request) = event.settles() => self.withdraw(
                session,
                |subject| matches!(subject, Subject::Request(own, _) if *own == request),
            ),
            _ => {}
        }
    }

    pub(super) fn notice(&self, session: &str, mirror: &Mutex<Mirror>, notice: Notice) {
        match notice {
            Notice::Asked(question) => {
                let permission = as_permission(&question);
                let (id, title) = (permission.id.clone(), permission.title.clone());
                self.editor.update(
                    session,
                    &Update::ToolCall {
                        id,
                        title,
                        kind: "fetch".into(),
                        status: ToolStatus::Pending,
                        detail: None,
                    },
                );
                self.ask(
                    session,
                    &permission,
                    Subject::Connection(question.id, permission.id.clone()),
                );
            }
            Notice::Settled(id) => self.withdraw(
                session,
                |subject| matches!(subject, Subject::Connection(own, _) if *own == id),
            ),
            Notice::Published(port) => {
                mirror.lock().show(0, &Event::Notice { text: crate::commands::published(port) })
            }
            Notice::Connection(_) => {}
        }
    }

    pub fn answer(&self, engine: &mut Engine, number: u64, option: Option<String>) {
        let Some((session, subject)) = self.open.lock().1.remove(&number) else { return };
        match subject {
            Subject::Request(request, mailbox) => mailbox.answer(request, option),
            Subject::Connection(question, call) => {
                let trouble = answer_question(engine, &question, option.as_deref()).err();
                self.end_call(&session, call, trouble.map(|error| error.message));
            }
        }
    }

    fn ask(&self, session: &str, permission: &Permission, subject: Subject) {
        let (last, open) = &mut *self.open.lock();
        *last += 1;
        open.insert(*last, (session.into(), subject));
        self.editor.ask(session, *last, permission);
    }

    fn withdraw(&self, session: &str, is_meant: impl Fn(&Subject) -> bool) {
        let open = &mut self.open.lock().1;
        for (number, (_, subject)) in
            open.extract_if(|_, (own, subject)| own == session && is_meant(subject))
        {
            self.editor.withdraw(number);
            if let Subject::Connection(_, call) = subject {
                self.end_call(session, call, None);
            }
        }
    }

    fn end_call(&self, session: &str, id: String, trouble: Option<String>) {
        let status =
            Some(if trouble.is_some() { ToolStatus::Failed } else { ToolStatus::Completed });
        self.editor
            .update(session, &Update::ToolUpdate { id, title: None, status, detail: trouble });
    }
}
