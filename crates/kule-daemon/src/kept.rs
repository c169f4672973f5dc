//! The last result of some slow work, for the calls that follow at once.

use std::sync::Arc;
use std::time::{Duration, Instant};

use kule_engine::Result;
use parking_lot::Mutex;

pub struct Kept<T>(Mutex<Option<(Instant, Arc<T>)>>);

const UNUSED: Duration = Duration::from_secs(3);

impl<T> Kept<T> {
    /// The one that is kept if it `fits`, and else a new one.
    pub fn get(
        &self,
        fits: impl FnOnce(&T) -> bool,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        let kept = self.0.lock().clone().map(|(_, value)| value).filter(|value| fits(value));
        let value = kept.map_or_else(|| make().map(Arc::new), Ok)?;
        *self.0.lock() = Some((Instant::now(), value.clone()));
        Ok(value)
    }

    pub fn expire(&self) {
        self.0.lock().take_if(|(used, _)| used.elapsed() > UNUSED);
    }

    pub fn forget(&self) {
        self.0.lock().take();
    }
}

impl<T> Default for Kept<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}
