//! Bases and steps.

use kule_tree::{Change, Overrides};

use super::values::{packed, tree_path};
use super::{Store, pack};
use crate::copy::{Area, Base};
use crate::{Result, Step};

impl Store {
    pub fn base(&self, id: Option<i64>) -> Result<Base> {
        let Some(id) = id else { return Ok(Base::default()) };
        Ok(self
            .one("SELECT base FROM bases WHERE id = ?", [id], |row| packed(row, 0))?
            .ok_or(rusqlite::Error::QueryReturnedNoRows)?)
    }

    /// Those of one area, or of all.
    pub fn bases(&self, task: &str, area: Option<&Area>) -> Result<Vec<(i64, Base)>> {
        let sql = "SELECT id, base FROM bases WHERE task = ? AND (? OR home IS ?)";
        self.all(sql, (task, area.is_none(), area.and_then(Area::home)), |row| {
            Ok((row.get(0)?, packed(row, 1)?))
        })
    }

    pub fn home_base(&self, task: &str, home: &str) -> Result<Option<i64>> {
        self.one("SELECT id FROM bases WHERE task = ? AND home = ?", [task, home], |row| row.get(0))
    }

    /// In a home, it takes the place of the one before.
    pub fn add_base(&self, task: &str, area: &Area, base: &Base) -> Result<i64> {
        self.execute("DELETE FROM bases WHERE task = ? AND home = ?", (task, area.home()))?;
        self.execute(
            "INSERT INTO bases (task, home, base) VALUES (?, ?, ?)",
            (task, area.home(), pack(base)?),
        )?;
        Ok(self.db.last_insert_rowid())
    }

    /// Gives a task another base, and drops its old one unless a step has it.
    pub fn set_base(&self, task: &str, base: Option<i64>) -> Result<()> {
        self.execute("UPDATE tasks SET base = ? WHERE id = ?", (base, task))?;
        self.execute("DELETE FROM bases WHERE task = ?1 AND home IS NULL AND id IS NOT ?2 AND id NOT IN (SELECT base FROM steps WHERE task = ?1 AND base NOT NULL)", (task, base))?;
        self.forget_pending(task)
    }

    /// Replaces a base wherever the task uses it. The new one has a new id, so a review of the old one is seen to be stale.
    pub fn replace_base(&self, task: &str, area: &Area, old: i64, base: &Base) -> Result<()> {
        let new = self.add_base(task, area, base)?;
        self.execute("UPDATE steps SET base = ? WHERE task = ? AND base = ?", (new, task, old))?;
        self.execute("UPDATE tasks SET base = ? WHERE id = ? AND base = ?", (new, task, old))?;
        self.execute("DELETE FROM bases WHERE id = ?", [old])?;
        self.forget_pending(task)
    }

    pub fn steps(&self, task: &str) -> Result<Vec<Step>> {
        self.steps_between(task, 0, u32::MAX)
    }

    pub fn steps_between(&self, task: &str, first: u32, last: u32) -> Result<Vec<Step>> {
        self.all("SELECT number, time, label, git, base, changes FROM steps WHERE task = ? AND number BETWEEN ? AND ? ORDER BY number", (task, first, last), |row| {
            Ok(Step { number: row.get(0)?, time: row.get(1)?, label: row.get(2)?, git: row.get(3)?, base: row.get(4)?, changes: packed(row, 5)? })
        })
    }

    pub fn last_step(&self, task: &str) -> Result<u32> {
        Ok(self
            .one("SELECT number FROM steps WHERE task = ? ORDER BY number DESC", [task], |row| {
                row.get(0)
            })?
            .unwrap_or(0))
    }

    /// The copy at the task's last step.
    pub fn stepped(&self, task: &str) -> Result<Overrides> {
        let sql = "SELECT path, node FROM stepped WHERE task = ?";
        Ok(self
            .all(sql, [task], |row| Ok((tree_path(row, 0)?, packed(row, 1)?)))?
            .into_iter()
            .collect())
    }

    pub fn add_step(&self, task: &str, step: &Step) -> Result<()> {
        self.execute(
            "INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?, ?)",
            (task, step.number, step.time, &step.label, step.git, step.base, pack(&step.changes)?),
        )?;
        step.changes.iter().try_for_each(|Change { path, after, .. }| {
            self.execute(
                "REPLACE INTO stepped VALUES (?, ?, ?)",
                (task, path.as_bytes(), pack(after)?),
            )
        })
    }
}
