//! Catching signals for as long as a run lasts.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use kule_engine::host::is_ignored;
use signal_hook::iterator::Signals;

/// When this is dropped, the signals act as they usually do again.
pub struct Catching(Arc<AtomicBool>);

/// Leaves out those that this process was started to ignore, as under `nohup`.
pub fn catch(signals: &[i32], on: impl Fn(i32) + Send + 'static) -> io::Result<Catching> {
    let mut caught = Signals::new(signals.iter().filter(|&&signal| !is_ignored(signal)))?;
    let is_over = Arc::new(AtomicBool::new(false));
    let catching = Catching(is_over.clone());
    std::thread::Builder::new().spawn(move || {
        for signal in &mut caught {
            if is_over.load(SeqCst) {
                drop(signal_hook::low_level::emulate_default_handler(signal))
            } else {
                on(signal)
            }
        }
    })?;
    Ok(catching)
}

impl Drop for Catching {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}
