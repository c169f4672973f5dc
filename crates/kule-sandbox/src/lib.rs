//! A sandbox plan as data, and its executor.
