//! What those who follow a conversation from elsewhere learn through its mailbox.

use std::sync::Arc;
use std::time::Duration;

use kule_agent::{Permission, Update};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::Mailbox;
use crate::Event;

/// What a conversation is doing now, which its stored events do not say.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, TS)]
pub struct Live {
    pub is_busy: bool,
    /// The start of each prompt that waits.
    pub queued: Vec<String>,
    pub permissions: Vec<Permission>,
}

const MAX_SHOWN: usize = 300;

impl Mailbox {
    pub(crate) fn touch(&self) {
        self.changed(&mut self.0.state.lock());
    }

    pub(crate) fn hear(&self, event: &Event) {
        match event {
            Event::Agent(Update::PermissionAsked(permission)) => {
                self.0.state.lock().permissions.push(permission.clone())
            }
            event if let Some(request) = event.settles() => {
                self.0.state.lock().permissions.retain(|open| open.request != request)
            }
            _ => {}
        }
    }

    /// Waits until there is more than was `seen`, or time is up. `None` once the conversation has ended.
    pub(crate) fn await_change(&self, seen: &mut Option<u64>, patience: Duration) -> Option<Live> {
        let mut state = self.0.state.lock();
        self.0.changes.wait_while_for(&mut state, |state| Some(state.version) == *seen, patience);
        *seen = Some(state.version);
        let queued = state
            .queue
            .iter()
            .filter_map(|letter| Some(letter.prompt()?.chars().take(MAX_SHOWN).collect()));
        (!state.has_ended).then(|| Live {
            is_busy: state.has_work(),
            queued: queued.collect(),
            permissions: state.permissions.clone(),
        })
    }

    pub(crate) fn end(&self) {
        let mut state = self.0.state.lock();
        state.has_ended = true;
        self.changed(&mut state);
    }

    pub(crate) fn count_answerer(&self) -> Arc<()> {
        self.0.state.lock().answerers.clone()
    }

    pub(crate) fn has_answerer(&self) -> bool {
        Arc::strong_count(&self.0.state.lock().answerers) > 1
    }
}
