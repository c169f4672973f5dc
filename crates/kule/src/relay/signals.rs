//! Catching signals for as long as something lasts.

use std::io;
use std::sync::{Arc, OnceLock};

use kule_engine::host::is_ignored;
use parking_lot::Mutex;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::{Handle, Signals};

/// The newest that lasts gets a signal. With none, it acts as it usually does.
pub struct Catching(Arc<Catcher>);

struct Catcher {
    signals: &'static [i32],
    on: Box<dyn Fn(i32) + Send + Sync>,
}

static CATCHERS: Mutex<Vec<Arc<Catcher>>> = Mutex::new(Vec::new());
static CAUGHT: Mutex<Option<Handle>> = Mutex::new(None);

/// Leaves out those that this process was started to ignore, as under `nohup`.
pub fn catch(
    signals: &'static [i32],
    on: impl Fn(i32) + Send + Sync + 'static,
) -> io::Result<Catching> {
    let catching = Catching(Arc::new(Catcher { signals, on: Box::new(on) }));
    CATCHERS.lock().push(catching.0.clone());
    let mut caught = CAUGHT.lock();
    let handle = caught.take().map_or_else(listen, Ok)?;
    let handle = caught.insert(handle);
    let mut wanted = signals.iter().filter(|&&signal| !is_ignored(signal));
    wanted.try_for_each(|&signal| handle.add_signal(signal)).map(|()| catching)
}

fn listen() -> io::Result<Handle> {
    let mut caught = Signals::new([0; 0])?;
    let handle = caught.handle();
    std::thread::Builder::new().spawn(move || {
        for signal in &mut caught {
            let newest = CATCHERS.lock().iter().rfind(|one| one.signals.contains(&signal)).cloned();
            match newest {
                Some(catcher) => (catcher.on)(signal),
                None => drop(signal_hook::low_level::emulate_default_handler(signal)),
            }
        }
    })?;
    Ok(handle)
}

impl Drop for Catching {
    fn drop(&mut self) {
        CATCHERS.lock().retain(|other| !Arc::ptr_eq(other, &self.0));
    }
}

/// Notes a signal that asks Kule to end, so that it can end in good order.
pub struct Interruption {
    signal: Arc<OnceLock<i32>>,
    _catching: Catching,
}

impl Interruption {
    pub fn catch(on: impl Fn() + Send + Sync + 'static) -> io::Result<Self> {
        let signal = Arc::new(OnceLock::new());
        let first = signal.clone();
        let _catching = catch(&[SIGINT, SIGTERM, SIGHUP], move |signal| {
            first.get_or_init(|| signal);
            on()
        })?;
        Ok(Self { signal, _catching })
    }

    /// What a shell would give, if a signal has come.
    pub fn exit_code(&self) -> Option<u8> {
        self.signal.get().map(|signal| 128 + *signal as u8)
    }
}
