//! A live task: its sandbox, proxy and runs.
