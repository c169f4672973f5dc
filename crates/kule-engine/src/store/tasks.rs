//! Tasks, and what is known of each.

use std::path::Path;

use kule_tree::{Hash, TreePath};
use rusqlite::Params;

use super::values::{bytes, packed, path};
use super::{Durability, Store, pack};
use crate::task::Standing;
use crate::{Allow, Pending, Result, Task};

impl Store {
    pub fn add_task(&self, task: &Task, boot: &str) -> Result<()> {
        self.execute(
            "INSERT INTO tasks (id, name, workspace, created, spec, allow_git, allow_ci, boot) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (&task.id, &task.name, bytes(&task.workspace), task.created, &task.spec, task.allow.git, task.allow.ci, boot),
        )
    }

    pub fn remove_task(&self, id: &str) -> Result<()> {
        self.execute("DELETE FROM tasks WHERE id = ?", [id])
    }

    pub fn task(&self, id: &str) -> Result<Option<Task>> {
        Ok(self.tasks_where("id = ?", [id])?.pop())
    }

    /// Like every list of tasks, oldest first.
    pub fn tasks(&self) -> Result<Vec<Task>> {
        self.tasks_where("TRUE", [])
    }

    pub fn tasks_in(&self, workspace: &Path) -> Result<Vec<Task>> {
        self.tasks_where("workspace = ?", [bytes(workspace)])
    }

    /// Those with this name, or whose id starts so.
    pub fn tasks_matching(&self, typed: &str) -> Result<Vec<Task>> {
        self.tasks_where("name = ?1 OR (id >= lower(?1) AND id < lower(?1) || 'g')", [typed])
    }

    /// Those that may be live, since a run forgets what was pending.
    pub fn unsettled_tasks(&self) -> Result<Vec<Task>> {
        self.tasks_where("id NOT IN (SELECT task FROM pending)", [])
    }

    /// Leaves out those that are known to have nothing pending.
    pub fn changed_tasks_in(&self, workspace: &Path) -> Result<Vec<Task>> {
        let condition = "workspace = ? AND NOT EXISTS (SELECT 1 FROM pending WHERE task = id AND files = 0 AND NOT git)";
        self.tasks_where(condition, [bytes(workspace)])
    }

    fn tasks_where(&self, condition: &str, params: impl Params) -> Result<Vec<Task>> {
        let sql = format!(
            "SELECT id, name, workspace, created, allow_git, allow_ci, spec FROM tasks WHERE {condition} ORDER BY +number"
        );
        self.all(&sql, params, |row| {
            Ok(Task {
                id: row.get(0)?,
                name: row.get(1)?,
                workspace: path(row, 2)?,
                created: row.get(3)?,
                allow: Allow { git: row.get(4)?, ci: row.get(5)? },
                spec: row.get(6).unwrap_or_default(),
            })
        })
    }

    pub fn set_name(&self, id: &str, name: &str) -> Result<()> {
        self.execute("UPDATE tasks SET name = ? WHERE id = ?", [name, id])
    }

    pub fn set_allow(&self, id: &str, allow: Allow) -> Result<()> {
        self.execute(
            "UPDATE tasks SET allow_git = ?, allow_ci = ? WHERE id = ?",
            (allow.git, allow.ci, id),
        )
    }

    pub fn standing(&self, id: &str) -> Result<Option<Standing>> {
        self.one("SELECT base, boot, rewinding FROM tasks WHERE id = ?", [id], |row| {
            Ok(Standing { base: row.get(0)?, boot: row.get(1)?, rewinding: row.get(2)? })
        })
    }

    /// Whether it has a step, a commit or a conversation.
    pub fn has_past(&self, id: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM steps WHERE task = ?1 UNION ALL SELECT 1 FROM commits WHERE task = ?1 UNION ALL SELECT 1 FROM threads WHERE task = ?1 AND session NOT NULL";
        Ok(self.one(sql, [id], |_| Ok(()))?.is_some())
    }

    pub fn set_boot(&self, id: &str, boot: &str) -> Result<()> {
        self.execute("UPDATE tasks SET boot = ? WHERE id = ?", [boot, id])
    }

    pub fn set_rewinding(&self, id: &str, step: Option<u32>) -> Result<()> {
        self.execute("UPDATE tasks SET rewinding = ? WHERE id = ?", (step, id))
    }

    pub fn set_delivered(&self, id: &str, digest: Option<&str>) -> Result<()> {
        self.execute("UPDATE tasks SET delivered = ? WHERE id = ?", (digest, id))
    }

    /// What the task had pending when it was last looked at, if nothing can have changed since.
    pub fn pending(&self, id: &str) -> Result<Option<Pending>> {
        let sql = "SELECT files, git, digest IS delivered FROM pending JOIN tasks ON task = id WHERE id = ?";
        self.one(sql, [id], |row| {
            Ok(Pending {
                files: row.get::<_, u32>(0)? as usize,
                git: row.get(1)?,
                on_branch: row.get(2)?,
            })
        })
    }

    pub fn pending_paths(&self, id: &str) -> Result<Option<Vec<TreePath>>> {
        self.one("SELECT paths FROM pending WHERE task = ?", [id], |row| packed(row, 0))
    }

    pub fn pending_digest(&self, id: &str) -> Result<Option<String>> {
        self.one("SELECT digest FROM pending WHERE task = ?", [id], |row| row.get(0))
    }

    pub fn set_pending(
        &self,
        id: &str,
        digest: &str,
        pending: Pending,
        paths: &[&TreePath],
    ) -> Result<()> {
        self.execute(
            "REPLACE INTO pending VALUES (?, ?, ?, ?, ?)",
            (id, digest, pending.files as u32, pending.git, pack(&paths)?),
        )
    }

    pub fn forget_pending(&self, id: &str) -> Result<()> {
        self.execute("DELETE FROM pending WHERE task = ?", [id])
    }

    pub fn has_mark(&self, id: &str, mark: Hash) -> Result<bool> {
        Ok(self
            .one("SELECT 1 FROM marks WHERE task = ? AND mark = ?", (id, mark.0), |_| Ok(()))?
            .is_some())
    }

    pub fn add_marks(&self, id: &str, marks: &[Hash]) -> Result<()> {
        if marks.is_empty() {
            return Ok(());
        }
        let add = |mark: &Hash| {
            self.execute(
                "INSERT OR IGNORE INTO marks SELECT id, ? FROM tasks WHERE id = ?",
                (mark.0, id),
            )
        };
        self.transaction(Durability::Relaxed, || marks.iter().try_for_each(add))
    }
}
