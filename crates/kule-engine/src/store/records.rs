//! Timelines, conversations, remembered answers and facts.

use std::path::Path;

use serde::Serialize;

use super::Store;
use super::values::{bytes, json, to_json};
use crate::{Allowance, Happening, Remembered, Result, now};

impl Store {
    /// Does nothing if the task has been removed.
    pub fn note(&self, task: &str, happening: &Happening) -> Result<()> {
        self.execute(
            "INSERT INTO timeline (task, time, happening) SELECT id, ?, ? FROM tasks WHERE id = ?",
            (now(), to_json(happening)?, task),
        )
    }

    pub fn timeline(&self, task: &str) -> Result<Vec<(i64, Happening)>> {
        self.all(
            "SELECT time, happening FROM timeline WHERE task = ? ORDER BY number",
            [task],
            |row| Ok((row.get(0)?, json(row, 1)?)),
        )
    }

    /// Returns the event's number.
    pub fn add_event(&self, task: &str, event: &impl Serialize) -> Result<u32> {
        let sql = "INSERT INTO events SELECT ?1, coalesce(max(number), 0) + 1, ?2, ?3 FROM events WHERE task = ?1 RETURNING number";
        Ok(self
            .all(sql, (task, now(), to_json(event)?), |row| row.get(0))?
            .pop()
            .unwrap_or_default())
    }

    pub fn rules(&self, workspace: &Path) -> Result<Vec<Remembered>> {
        self.all("SELECT id, workspace IS NULL, allowance FROM rules WHERE workspace IS NULL OR workspace = ? ORDER BY id", [bytes(workspace)], |row| {
            Ok(Remembered { id: row.get(0)?, everywhere: row.get(1)?, allowance: json(row, 2)? })
        })
    }

    /// Returns the rule's id, which is the old one if the rule was there.
    pub fn add_rule(&self, workspace: Option<&Path>, allowance: &Allowance) -> Result<i64> {
        let rule = (workspace.map(bytes), to_json(allowance)?);
        if let Some(id) = self.one(
            "SELECT id FROM rules WHERE workspace IS ? AND allowance = ?",
            rule.clone(),
            |row| row.get(0),
        )? {
            return Ok(id);
        }
        self.execute("INSERT INTO rules (workspace, allowance) VALUES (?, ?)", rule)?;
        Ok(self.db.last_insert_rowid())
    }

    pub fn remove_rule(&self, id: i64) -> Result<()> {
        self.execute("DELETE FROM rules WHERE id = ?", [id])
    }

    pub fn fact(&self, key: &str) -> Result<Option<String>> {
        self.one("SELECT value FROM facts WHERE key = ?", [key], |row| row.get(0))
    }

    pub fn set_fact(&self, key: &str, value: &str) -> Result<()> {
        self.execute("REPLACE INTO facts VALUES (?, ?)", [key, value])
    }
}
