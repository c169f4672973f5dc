//! The engine's way to the user.

use kule_tree::{Progress, TreePath};

/// What the engine needs from a front end in the middle of its work.
pub trait Front: Send {
    /// Tells the user of something that they did not ask about.
    fn notice(&self, text: &str);

    /// Whether to spend `bytes` on a copy of a build cache. `None` if there is nobody to ask.
    fn keep_cache(&self, path: &TreePath, bytes: u64) -> Option<bool>;

    /// Shows what the user must know before a first use. With nobody to ask, the answer is yes.
    fn agrees(&self, notice: &str) -> bool;

    fn progress(&self) -> &Progress;
}

struct Unasked<Hear>(Hear, Progress);

/// A front with nobody to ask, whose notices go to `hear`.
pub(crate) fn unasked(hear: impl Fn(&str) + Send + 'static) -> Box<dyn Front> {
    Box::new(Unasked(hear, Progress::default()))
}

impl<Hear: Fn(&str) + Send> Front for Unasked<Hear> {
    fn notice(&self, text: &str) {
        self.0(text)
    }

    fn keep_cache(&self, _: &TreePath, _: u64) -> Option<bool> {
        None
    }

    fn agrees(&self, notice: &str) -> bool {
        self.notice(notice);
        true
    }

    fn progress(&self) -> &Progress {
        &self.1
    }
}
