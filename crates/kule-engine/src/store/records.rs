//! Timelines, results of checks, remembered answers, secrets and facts.

use std::path::Path;

use serde::Serialize;

use super::Store;
use super::values::{bytes, json, to_json};
use crate::{Allowance, Happening, Remembered, Result, SecretInfo, Tally, now};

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

    /// Newest first, without connections.
    pub fn latest(&self, task: &str, most: u32) -> Result<Vec<(i64, Happening)>> {
        let sql = r#"SELECT time, happening FROM timeline WHERE task = ? AND happening NOT GLOB '{"type":"connection"*' ORDER BY number DESC LIMIT ?"#;
        self.all(sql, (task, most), |row| Ok((row.get(0)?, json(row, 1)?)))
    }

    pub fn tallies(&self, task: &str) -> Result<Vec<Tally>> {
        self.all("SELECT tally FROM tallies WHERE task = ?", [task], |row| json(row, 0))
    }

    /// Adds to the task's tally of that kind. Does nothing if the task has been removed.
    pub fn add_tally(&self, task: &str, more: Tally) -> Result<()> {
        let kind = to_json(&more.kind())?;
        let sql = "SELECT tally FROM tallies WHERE task = ? AND kind = ?";
        let sum = more.added_to(self.one(sql, [task, &kind], |row| json(row, 0))?);
        self.execute(
            "REPLACE INTO tallies SELECT id, ?, ? FROM tasks WHERE id = ?",
            (kind, to_json(&sum)?, task),
        )
    }

    pub fn revisions(&self) -> Result<Vec<(String, i64)>> {
        let sql = "SELECT id, coalesce((SELECT max(number) FROM timeline WHERE task = id), 0) + coalesce((SELECT turn FROM threads WHERE task = id), 0) FROM tasks";
        self.all(sql, [], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    pub fn checks(&self, task: &str) -> Result<Option<String>> {
        self.one("SELECT results FROM checks WHERE task = ?", [task], |row| row.get(0))
    }

    pub fn set_checks(&self, task: &str, results: &impl Serialize) -> Result<()> {
        self.execute("REPLACE INTO checks VALUES (?, ?)", (task, to_json(results)?))
    }

    /// With a `task`, leaves out the rules of other tasks.
    pub fn rules(&self, workspace: &Path, task: Option<&str>) -> Result<Vec<Remembered>> {
        let sql = "SELECT id, workspace IS NULL, task, allowance FROM rules WHERE (workspace IS NULL OR workspace = ?1) AND coalesce(task = ?2, TRUE) ORDER BY id";
        self.all(sql, (bytes(workspace), task), |row| {
            Ok(Remembered {
                id: row.get(0)?,
                everywhere: row.get(1)?,
                task: row.get(2)?,
                allowance: json(row, 3)?,
            })
        })
    }

    /// Returns the rule's id. One that was there becomes the newest.
    pub fn add_rule(
        &self,
        workspace: Option<&Path>,
        task: Option<&str>,
        allowance: &Allowance,
    ) -> Result<i64> {
        let rule = (workspace.map(bytes), task, to_json(allowance)?);
        self.execute(
            "DELETE FROM rules WHERE workspace IS ? AND task IS ? AND allowance = ?",
            rule.clone(),
        )?;
        self.execute("INSERT INTO rules (workspace, task, allowance) VALUES (?, ?, ?)", rule)?;
        Ok(self.db.last_insert_rowid())
    }

    pub fn secrets(&self) -> Result<Vec<SecretInfo>> {
        self.all("SELECT info FROM secrets ORDER BY name", [], |row| json(row, 0))
    }

    pub fn put_secret(&self, info: &SecretInfo) -> Result<()> {
        self.execute("REPLACE INTO secrets VALUES (?, ?)", (&info.name, to_json(info)?))
    }

    pub fn remove_secret(&self, name: &str) -> Result<()> {
        self.execute("DELETE FROM secrets WHERE name = ?", [name])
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
