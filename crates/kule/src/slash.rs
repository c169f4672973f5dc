//! Kule's own commands in a conversation. Only what the user types is ever read as one.

use kule_conversation::SlashCommand;
use kule_engine::{Choice, Effect, Engine, Errand, Error, Result, Review, Task, TreePath, Verdict};

use crate::commands::{commit, rollback, sync};
use crate::show::report::{Length, Report};
use crate::show::style::DIM;
use crate::show::{checks, diff, effects, receipt};

pub struct Slash {
    task: Task,
    /// The digest of the last review that the user saw whole.
    shown: Option<String>,
}

const COMMANDS: [(&str, &str); 7] = [
    ("status", "Show the task's changes, with the verdict on each"),
    ("diff", "Show what changed, in all files or in those named"),
    ("commit", "Apply the changes to your folder"),
    ("undo", "Take the task's last commit back"),
    ("rollback", "Throw the changes away, in all files or in those named"),
    ("sync", "Bring your folder's newer changes into the task"),
    ("verify", "Run the project's checks"),
];

const MAX_DIFF: usize = 1 << 20;

/// Kule's commands, and then those of the agent's that have other names.
pub fn with_own(agents: &[SlashCommand]) -> Vec<SlashCommand> {
    let own = COMMANDS.map(|(name, about)| SlashCommand {
        name: name.into(),
        description: format!("Kule: {about}"),
    });
    own.into_iter().chain(agents.iter().filter(|command| !is_own(&command.name)).cloned()).collect()
}

/// The name after the `/` that starts a text, and the rest.
pub fn split(text: &str) -> Option<(&str, &str)> {
    let line = text.trim().strip_prefix('/')?;
    Some(
        line.split_once(char::is_whitespace).map_or((line, ""), |(name, rest)| (name, rest.trim())),
    )
}

pub fn is_own(name: &str) -> bool {
    COMMANDS.iter().any(|(own, _)| *own == name)
}

impl Slash {
    pub fn new(task: Task) -> Self {
        Self { task, shown: None }
    }

    /// Returns what to show, with colours.
    pub fn run(
        &mut self,
        engine: &Engine,
        (name, rest): (&str, &str),
        errand: Errand<'_>,
    ) -> Result<String> {
        let (task, place) = (&self.task.clone(), engine.place_in(&self.task.workspace)?);
        let paths = || {
            rest.split_whitespace()
                .map(|typed| place.path_in(&task.workspace, typed.trim_start_matches('@').as_ref()))
                .collect::<Result<Vec<_>>>()
        };
        match (name, rest) {
            ("status", "") => self.status(engine),
            ("diff", _) => self.diff(&engine.review(task)?, &paths()?),
            ("commit", "" | "approve" | "--approve") => {
                engine.before_commit(task, errand)?;
                self.commit(engine, !rest.is_empty())
            }
            ("undo", "") => Ok(receipt::text(
                "took back",
                &engine.undo(&engine.find_commit(Some(&task.id), None, false, &place)?)?,
            )),
            ("rollback", _) => Ok(rollback::text(task, &engine.rollback(task, &paths()?)?)),
            ("sync", "") => {
                let synced = engine.sync(task, None, false)?;
                sync::settled(&synced).map(|()| sync::text(task, &synced))
            }
            ("verify", "") => {
                Ok(checks::lines(&engine.verify_all(task, errand, &mut |_| {})?, true).join("\n"))
            }
            _ => Err(Error::new(
                format!("/{name} is Kule's own command, and does not take that"),
                format!("send it alone, or see `kule {name} --help` for more ways"),
            )),
        }
    }

    fn status(&mut self, engine: &Engine) -> Result<String> {
        let review = &engine.review(&self.task)?;
        let (outlook, connections) = (&engine.outlook(review)?, &engine.connections(&self.task)?);
        self.shown = Some(review.digest().into());
        Ok(Report { review, outlook, connections, with_next_move: false }.text(Length::Whole).0)
    }

    fn diff(&mut self, review: &Review, paths: &[TreePath]) -> Result<String> {
        let (selected, mut text) = (review.select(paths)?, String::new());
        for number in &selected {
            text += &diff::effect(review, &review.effects[*number], !paths.is_empty())?;
            if text.len() > MAX_DIFF {
                text.truncate(text.floor_char_boundary(MAX_DIFF));
                return Ok(format!(
                    "{text}\x1b[0m\n{DIM}It goes on: see `{}`{DIM:#}",
                    review.command("diff")
                ));
            }
        }
        if selected.len() == review.effects.len() {
            self.shown = Some(review.digest().into());
        }
        Ok(if selected.is_empty() { format!("task {}: no changes", self.task) } else { text })
    }

    fn commit(&mut self, engine: &Engine, approves: bool) -> Result<String> {
        let review = &engine.review(&self.task)?;
        let waiting: Vec<&Effect> =
            review.effects.iter().filter(|effect| effect.verdict != Verdict::Pass).collect();
        let approve = approves && self.shown.as_deref() == Some(review.digest());
        if !waiting.is_empty() && !approve {
            let why = if approves {
                "You have not seen this as it is now, so nothing was applied."
            } else {
                "Nothing was applied."
            };
            self.shown = Some(review.digest().into());
            let listed = effects::list(review, waiting, usize::MAX).0.join("\n");
            return Ok(format!(
                "{listed}\n{why} /diff shows it, and `/commit approve` applies all that is not denied."
            ));
        }
        let choice = Choice {
            approve,
            reviewed: Some(review.digest().into()),
            ..Choice::of(0..review.effects.len())
        };
        let chosen = engine.choose(review, &choice)?;
        Ok(commit::text(&chosen, engine.commit(&chosen)?.as_ref()))
    }
}
