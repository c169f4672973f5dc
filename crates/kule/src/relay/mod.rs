//! Making a sandboxed command feel like a child of the user's shell.

mod pipes;
pub mod signals;
mod terminal;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use kule_engine::{Exit, News, Order, Result, Running};
use signal_hook::consts::{
    SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2, SIGWINCH,
};

pub use self::pipes::Pipes;
pub use self::terminal::Terminal;
use crate::asker::Stage;

/// Relays the terminal and signals until the command ends.
pub fn attend(running: &Running, stage: &Arc<Stage>) -> Result<Exit> {
    let terminal = &stage.terminal;
    let is_suspending = Arc::new(AtomicBool::new(false));
    let _signals = signals::catch(
        &[SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT, SIGWINCH],
        {
            let (order, stage, is_suspending) =
                (running.remote(), stage.clone(), is_suspending.clone());
            move |signal| {
                if matches!(signal, SIGCONT | SIGWINCH) {
                    stage.terminal.get().inspect(|terminal| terminal.take_over());
                }
                is_suspending.fetch_or(signal == SIGTSTP, SeqCst);
                if signal != SIGWINCH {
                    order(Order::Signal(signal));
                }
            }
        },
    )?;
    let follow = || loop {
        match running.wait()? {
            News::Terminal(master) => {
                let _ = terminal.set(Terminal::attach(master)?);
                running.remote()(Order::Go);
            }
            News::Stopped
                if is_suspending.swap(false, SeqCst)
                    || terminal.get().is_some_and(Terminal::is_raw) =>
            {
                terminal.get().inspect(|terminal| terminal.give_back());
                signal_hook::low_level::emulate_default_handler(SIGTSTP)?;
            }
            News::Started | News::Stopped => {}
            News::Ended(exit) => return Ok(exit),
        }
    };
    let ended = follow();
    stage.is_over.store(true, SeqCst);
    terminal.get().inspect(|terminal| terminal.finish());
    ended
}
