//! Commits, open journals and the history.

use std::path::{Path, PathBuf};

use rusqlite::Params;

use super::values::{bytes, packed, path};
use super::{Store, pack};
use crate::commit::{OpenJournal, Record};
use crate::{Area, Commit, Result};

impl Store {
    /// Adds a commit, or notes that it was undone or applied again.
    pub fn put_commit(&self, commit: &Commit, record: &Record) -> Result<()> {
        self.execute(
            "REPLACE INTO commits VALUES (?, ?, ?, (SELECT coalesce(max(turn), 0) + 1 FROM commits), ?, ?, ?)",
            (&commit.id, &commit.task, bytes(&commit.workspace), commit.undone, commit.area.home(), pack(record)?),
        )
    }

    pub fn newest_commit_in(&self, workspace: &Path, undone: bool) -> Result<Option<Commit>> {
        Ok(self
            .commits_where(
                "workspace = ? AND undone = ? AND home IS NULL ORDER BY turn DESC LIMIT 1",
                (bytes(workspace), undone),
            )?
            .pop())
    }

    /// The commits of the tasks whose id starts so, newest first.
    pub fn commits_of(&self, task: &str) -> Result<Vec<Commit>> {
        self.commits_where("task >= ?1 AND task < ?1 || 'g' ORDER BY turn DESC", [task])
    }

    /// The commits whose id starts so.
    pub fn commits_matching(&self, prefix: &str) -> Result<Vec<Commit>> {
        self.commits_where("id >= ?1 AND id < ?1 || 'g'", [prefix])
    }

    fn commits_where(&self, condition: &str, params: impl Params) -> Result<Vec<Commit>> {
        self.all(
            &format!("SELECT id, task, workspace, undone, home FROM commits WHERE {condition}"),
            params,
            |row| {
                Ok(Commit {
                    id: row.get(0)?,
                    task: row.get(1)?,
                    workspace: path(row, 2)?,
                    undone: row.get(3)?,
                    area: row.get::<_, Option<String>>(4)?.map_or(Area::Workspace, Area::Home),
                })
            },
        )
    }

    /// A commit's record, if it is as `commit` says.
    pub fn record(&self, commit: &Commit) -> Result<Option<Record>> {
        self.one(
            "SELECT record FROM commits WHERE id = ? AND undone = ?",
            (&commit.id, commit.undone),
            |row| packed(row, 0),
        )
    }

    pub fn each_record(&self, mut visit: impl FnMut(Record)) -> Result<()> {
        self.all("SELECT record FROM commits", [], |row| packed(row, 0).map(&mut visit)).map(drop)
    }

    pub fn open_journal(&self, workspace: &Path, journal: &OpenJournal) -> Result<()> {
        self.execute(
            "INSERT INTO journals VALUES (?, FALSE, ?)",
            (bytes(workspace), pack(journal)?),
        )
    }

    pub fn set_applied(&self, workspace: &Path) -> Result<()> {
        self.execute("UPDATE journals SET applied = TRUE WHERE workspace = ?", [bytes(workspace)])
    }

    pub fn close_journal(&self, workspace: &Path) -> Result<()> {
        self.execute("DELETE FROM journals WHERE workspace = ?", [bytes(workspace)])
    }

    /// A workspace's open journal, and whether all of it was applied and recorded.
    pub fn journal(&self, workspace: &Path) -> Result<Option<(OpenJournal, bool)>> {
        self.one(
            "SELECT journal, applied FROM journals WHERE workspace = ?",
            [bytes(workspace)],
            |row| Ok((packed(row, 0)?, row.get(1)?)),
        )
    }

    pub fn journalled_workspaces(&self) -> Result<Vec<PathBuf>> {
        self.all("SELECT workspace FROM journals", [], |row| path(row, 0))
    }

    /// Each entry as it is stored, with its signature.
    pub fn history(&self) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        let stored = |row: &rusqlite::Row<'_>, column| {
            Ok::<_, rusqlite::Error>(row.get_ref(column)?.as_bytes().unwrap_or_default().to_vec())
        };
        self.all("SELECT entry, signature FROM history ORDER BY number", [], |row| {
            Ok((stored(row, 0)?, stored(row, 1)?))
        })
    }

    pub fn last_of_history(&self) -> Result<Option<(u32, Vec<u8>)>> {
        self.one(
            "SELECT number, CAST(entry AS BLOB) FROM history ORDER BY number DESC",
            [],
            |row| Ok((row.get(0)?, row.get(1)?)),
        )
    }

    pub fn add_to_history(&self, number: u32, entry: &str, signature: &[u8]) -> Result<()> {
        self.execute("INSERT INTO history VALUES (?, ?, ?)", (number, entry, signature))
    }
}
