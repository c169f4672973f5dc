//! Putting an agent's requests for permission to the person at the terminal, one at a time.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};

use kule_conversation::{Event, Permission, Remote, Update};
use kule_engine::{Result, escape};
use parking_lot::Mutex;

use crate::console;
use crate::show::style::{BOLD, YELLOW};

pub struct Permits {
    queue: Sender<Permission>,
    open: Arc<Mutex<HashSet<u64>>>,
}

impl Permits {
    pub fn start(remote: Remote) -> Result<Self> {
        let ((queue, requests), open) =
            (mpsc::channel::<Permission>(), Arc::<Mutex<HashSet<u64>>>::default());
        let permits = Self { queue, open: open.clone() };
        std::thread::Builder::new().spawn(move || {
            for permission in requests {
                let is_open = || open.lock().contains(&permission.request);
                let _floor = console::FLOOR.lock();
                if is_open() {
                    remote.answer(permission.request, ask(&permission, is_open));
                }
            }
        })?;
        Ok(permits)
    }

    pub fn hear(&self, event: &Event) {
        match event {
            Event::Agent(Update::PermissionAsked(permission)) => {
                self.open.lock().insert(permission.request);
                let _ = self.queue.send(permission.clone());
            }
            Event::Agent(Update::PermissionCancelled(Permission { request, .. })) => {
                self.open.lock().remove(request);
            }
            _ => {}
        }
    }
}

/// The id of the option that the user chose. There is no default.
fn ask(
    Permission { title, options, .. }: &Permission,
    is_open: impl Fn() -> bool,
) -> Option<String> {
    let lines = options
        .iter()
        .zip(1..)
        .map(|(option, number)| format!("\n  {number}  {}", escape(&option.name)));
    console::tell(format!(
        "{YELLOW}The agent asks for a permission:{YELLOW:#} {BOLD}{}{BOLD:#}{}",
        escape(title),
        lines.collect::<String>()
    ));
    std::thread::sleep(console::GRACE);
    loop {
        let typed = console::ask_while("Which one?", &is_open)?;
        let chosen =
            typed.parse::<usize>().ok().and_then(|number| options.get(number.checked_sub(1)?));
        if let Some(option) = chosen {
            return Some(option.id.clone());
        }
    }
}
