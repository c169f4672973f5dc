//! Conversations, and their events.

use super::Store;
use super::values::{json, to_json};
use crate::{Result, Thread, now};

impl Store {
    pub fn thread(&self, task: &str) -> Result<Option<Thread>> {
        self.one(
            "SELECT agent, title, updated, session, rules, turn, state FROM threads WHERE task = ?",
            [task],
            |row| {
                Ok(Thread {
                    agent: row.get(0)?,
                    title: row.get(1)?,
                    updated: row.get(2)?,
                    session: row.get(3)?,
                    rules: row.get(4)?,
                    turn: row.get(5)?,
                    state: json(row, 6)?,
                })
            },
        )
    }

    pub fn set_thread(
        &self,
        task: &str,
        Thread { agent, title, session, rules, turn, state, .. }: &Thread,
    ) -> Result<()> {
        self.execute(
            "REPLACE INTO threads VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (task, agent, title, now(), turn, to_json(state)?, session, rules),
        )
    }

    pub fn add_event(&self, task: &str, number: u32, json: &str) -> Result<()> {
        self.execute("INSERT INTO events VALUES (?, ?, ?, ?)", (task, number, now(), json))
    }

    pub fn last_event(&self, task: &str) -> Result<u32> {
        let sql = "SELECT coalesce(max(number), 0) FROM events WHERE task = ?";
        Ok(self.one(sql, [task], |row| row.get(0))?.unwrap_or_default())
    }

    pub fn events(&self, task: &str, after: u32, most: u32) -> Result<Vec<(u32, String)>> {
        let sql = "SELECT number, event FROM events WHERE task = ? AND number > ? ORDER BY number LIMIT ?";
        self.all(sql, (task, after, most), |row| Ok((row.get(0)?, row.get(1)?)))
    }
}
