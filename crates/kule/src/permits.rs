//! Putting an agent's requests for permission to the person at the terminal, one at a time.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};

use kule_conversation::{Event, Permission, Update};
use kule_engine::{Result, escape};
use parking_lot::Mutex;

use crate::console;
use crate::show::style::{BOLD, YELLOW, lines_of};

pub struct Permits {
    queue: Sender<Permission>,
    /// Whether each request that was heard of still waits.
    open: Arc<Mutex<HashMap<u64, bool>>>,
}

impl Permits {
    pub fn start(answer: impl Fn(u64, Option<String>) + Send + 'static) -> Result<Self> {
        let ((queue, requests), open) =
            (mpsc::channel::<Permission>(), Arc::<Mutex<HashMap<u64, bool>>>::default());
        let permits = Self { queue, open: open.clone() };
        std::thread::Builder::new().spawn(move || {
            for permission in requests {
                let is_open = || open.lock().get(&permission.request) == Some(&true);
                let _floor = console::FLOOR.lock();
                if is_open() {
                    answer(permission.request, ask(&permission, is_open));
                }
            }
        })?;
        Ok(permits)
    }

    pub fn hear(&self, event: &Event) {
        match event {
            Event::Agent(Update::PermissionAsked(permission)) => self.put(permission.clone()),
            event if let Some(request) = event.settles() => {
                _ = self.open.lock().insert(request, false)
            }
            _ => {}
        }
    }

    /// Unless it has been put, or settled, already.
    pub fn put(&self, permission: Permission) {
        if let Entry::Vacant(new) = self.open.lock().entry(permission.request) {
            new.insert(true);
            let _ = self.queue.send(permission);
        }
    }
}

pub const BY_AGENT: &str = "The agent asks for a permission:";

/// The id of the option that the user chose. There is no default.
fn ask(permission: &Permission, is_open: impl Fn() -> bool) -> Option<String> {
    console::tell(card(BY_AGENT, permission));
    std::thread::sleep(console::GRACE);
    loop {
        if let Some(option) = chosen(permission, &console::ask_while("Which one?", &is_open)?) {
            return Some(option);
        }
    }
}

pub fn card(who: &str, Permission { title, detail, options, .. }: &Permission) -> String {
    let detail = detail
        .iter()
        .flat_map(|detail| detail.lines())
        .map(|line| format!("\n  │ {}", lines_of(line)));
    let options = options
        .iter()
        .zip(1..)
        .map(|(option, number)| format!("\n  {number}  {}", escape(&option.name)));
    format!(
        "{YELLOW}{who}{YELLOW:#} {BOLD}{}{BOLD:#}{}",
        escape(title),
        detail.chain(options).collect::<String>()
    )
}

/// The id of the option with the number that was typed.
pub fn chosen(permission: &Permission, typed: &str) -> Option<String> {
    let number = typed.trim().parse::<usize>().ok()?;
    Some(permission.options.get(number.checked_sub(1)?)?.id.clone())
}
