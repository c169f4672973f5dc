//! The conversation with an agent in a task.
