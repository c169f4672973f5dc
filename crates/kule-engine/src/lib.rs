//! Tasks, the store, review, commit and steps.
