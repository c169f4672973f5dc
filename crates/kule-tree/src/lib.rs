//! Paths, snapshots, changes, blobs and journalled apply.
