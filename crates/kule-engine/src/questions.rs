//! Connections that wait for the user, and ports that the user opens, in tasks that are live.

use kule_keeper::{HostRule, KeeperError, LiveKeeper, Port, Question};
use serde::Serialize;

use crate::history::{Action, Entry};
use crate::store::Durability;
use crate::{Allowance, Engine, Error, Result, Scope, Task, escape};

#[derive(Clone, Debug, Serialize)]
pub struct Waiting {
    #[serde(flatten)]
    pub question: Question,
    #[serde(serialize_with = "id_of")]
    pub task: Task,
}

/// How long an answer holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lasting {
    /// For the connections that wait now.
    Once,
    Task,
    /// For every task of the workspace.
    Remembered,
}

impl Engine {
    pub fn questions(&self) -> Result<Vec<Waiting>> {
        let of_task = |task: Task| {
            self.questions_of(&task)
                .into_iter()
                .map(move |question| Waiting { question, task: task.clone() })
        };
        Ok(self.store.unsettled_tasks()?.into_iter().flat_map(of_task).collect())
    }

    pub fn questions_of(&self, task: &Task) -> Vec<Question> {
        self.live_keeper(task).map(LiveKeeper::questions).unwrap_or_default()
    }

    pub fn answer(&mut self, id: &str, allow: bool, lasting: Lasting) -> Result<Waiting> {
        let gone = || {
            Error::new(
                format!("no question `{}` is waiting", escape(id)),
                "`kule questions` lists them; `kule rules allow HOST:PORT` opens a host at any time",
            )
        };
        let waiting = self
            .questions()?
            .into_iter()
            .find(|waiting| waiting.question.id.eq_ignore_ascii_case(id))
            .ok_or_else(gone)?;
        let Waiting { question: Question { id, host, port }, task } = &waiting;
        let answer = Allowance::Host(HostRule {
            host: host.clone(),
            port: Some(*port),
            allow,
            private: false,
        });
        // The answer is on record before any connection goes on.
        match lasting {
            Lasting::Once => {
                let entry = Entry {
                    task: Some(task.id.clone()),
                    detail: Some(format!("{answer}, once")),
                    ..Entry::new(Action::Answer, Some(&task.workspace))
                };
                self.with_history(entry, Durability::Relaxed, || Ok(()))?;
            }
            Lasting::Task => drop(self.remember(Scope::Task(task), answer)?),
            Lasting::Remembered => drop(self.remember(Scope::Workspace(&task.workspace), answer)?),
        }
        LiveKeeper::of(&self.home.task(&task.id))
            .into_iter()
            .for_each(|keeper| keeper.answer(id, allow));
        Ok(waiting)
    }

    /// Opens a port of a live task on the host's loopback, until the task's last run ends.
    pub fn publish(&self, task: &Task, port: Port) -> Result<Port> {
        Ok(LiveKeeper::of(&self.home.task(&task.id))
            .ok_or_else(KeeperError::not_live)?
            .publish(port)?)
    }
}

/// Reads `PORT` or `PORT:HOST_PORT`.
pub fn parse_port(typed: &str) -> Result<Port> {
    let bad = || {
        Error::new(
            format!("`{}` is not PORT or PORT:HOST_PORT", escape(typed)),
            "give numbers from 1 to 65535, as in 3000 or 3000:8080",
        )
    };
    let number = |text: &str| text.parse().ok().filter(|&port| port != 0).ok_or_else(bad);
    let (inside, outside) =
        typed.split_once(':').map_or((typed, None), |(inside, outside)| (inside, Some(outside)));
    Ok(Port { inside: number(inside)?, outside: outside.map(number).transpose()? })
}

fn id_of<S: serde::Serializer>(task: &Task, serializer: S) -> std::result::Result<S::Ok, S::Error> {
    serializer.serialize_str(&task.id)
}
