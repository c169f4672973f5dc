//! What a change under .git means.
