//! Fixtures, a scripted agent and a scripted model server.
