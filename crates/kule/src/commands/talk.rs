//! What the commands that hold a conversation share.

use std::time::Duration;

use kule_conversation::{Pairing, Preference, Setup, pair};
use kule_engine::{Face, Ran, Result, Review, Task, count};

use super::launch::{self, Options, Written};
use crate::console::{self, busy};
use crate::context::{Context, TaskArg};
use crate::show::ending;
use crate::show::style::{DIM, YELLOW};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The agent to run [default: the task's own, else claude-code]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// One of the models that the agent offers
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// One of its modes [default: the one that asks for no permissions]
    #[arg(long, value_name = "NAME")]
    mode: Option<String>,
    /// One of its levels of reasoning
    #[arg(long, value_name = "NAME")]
    effort: Option<String>,
    /// Tell the agent of failing checks at most this often in a turn [default: 3]
    #[arg(long, value_name = "NUMBER")]
    follow_ups: Option<u32>,
    /// Stop when the agent reports this cost, in its own currency
    #[arg(long, value_name = "AMOUNT", value_parser = parse_amount)]
    budget: Option<f64>,
    #[command(flatten)]
    pub options: Options,
}

impl Args {
    pub fn agent(&self) -> Option<&str> {
        self.agent.as_deref()
    }

    /// How long the user wants a connection held, if they have said.
    pub fn patience(&self) -> Option<Duration> {
        self.options.wait.map(Duration::from_secs)
    }

    /// Finds the task and the agent. Also says whether the task was made just for this.
    pub fn set_up(&self, typed: &TaskArg, context: &mut Context) -> Result<(Setup, bool)> {
        let openings = self.options.openings(context)?;
        let follow_ups = self.follow_ups.map_or_else(|| context.engine.usual_follow_ups(), Ok)?;
        let (Pairing { agent, task, why_forked }, is_new) = if self.options.goes_on(typed) {
            let task = self.options.task(typed, context, false)?.0;
            (
                busy(launch::INSTALLING, || {
                    pair(&mut context.engine, task, self.agent.as_deref())
                })?,
                false,
            )
        } else {
            let agent = launch::agent(context, self.agent.as_deref(), Face::Acp)?;
            (
                Pairing {
                    agent,
                    task: self.options.task(typed, context, false)?.0,
                    why_forked: None,
                },
                true,
            )
        };
        why_forked.iter().filter(|_| !context.json).for_each(console::tell);
        let is_new = is_new || why_forked.is_some();
        super::verify::confirm_found(context, &task)
            .inspect_err(|_| drop(is_new.then(|| context.engine.remove_if_unused(&task))))?;
        let preferences = [("model", &self.model), ("effort", &self.effort), ("mode", &self.mode)]
            .into_iter()
            .filter_map(|(setting, value)| {
                Some(Preference { setting: setting.into(), value: value.clone()? })
            });
        let setup = Setup {
            cwd: context.place.within(&task.workspace).to_owned(),
            openings,
            open_files: context.open_files,
            preferences: preferences.collect(),
            follow_ups,
            budget: self.budget,
            ..Setup::new(task, agent)
        };
        Ok((setup, is_new))
    }
}

/// How a conversation is reported when it is over.
pub struct Closing<'a> {
    pub task: &'a Task,
    pub ran: &'a Ran,
    pub is_new: bool,
    /// For changes that came after the last turn.
    pub label: &'a str,
    /// The titles of the requests for permission that nobody answered.
    pub unanswered: &'a [String],
    pub with_next_move: bool,
}

impl<'a> Closing<'a> {
    pub fn of(task: &'a Task, ran: &'a Ran, unanswered: &'a [String]) -> Self {
        let label = "after the last turn";
        Self { task, ran, is_new: false, label, unanswered, with_next_move: true }
    }

    /// Returns what was reported, unless there was nothing to report on.
    pub fn report(self, context: &Context) -> Result<Option<Review>> {
        let Self { task, ran, is_new, label, unanswered, with_next_move } = self;
        if !context.json {
            console::tell(ending::sandbox(ran, true, false));
        }
        if ran.has_filled_disk() {
            return Ok(None);
        }
        let (review, _) = busy("looking for changes", || context.engine.review_after(task, label))?;
        let is_unused = is_new
            && context.engine.thread(task)?.is_none_or(|thread| thread.session.is_none())
            && review.effects.is_empty();
        if !is_unused || !ran.connections.is_empty() {
            launch::report(context, &review, ran, with_next_move, |written| match written {
                Written::Text(text) if unanswered.is_empty() => console::print(format!("\n{text}")),
                Written::Text(text) => console::print(format!(
                    "\n{YELLOW}{} for permission had no answer, and the agent was told so.{YELLOW:#}\n{text}",
                    count(unanswered.len(), "request")
                )),
                Written::Json(mut json) => {
                    (json["type"], json["unanswered"]) = ("report".into(), unanswered.into());
                    console::print_json(&json)
                }
            })?;
        }
        if !is_unused {
            return Ok(Some(review));
        }
        drop(review);
        if context.engine.remove_if_unused(task)? && !ran.connections.is_empty() && !context.json {
            console::tell(format!("{DIM}The task held nothing, so it was removed.{DIM:#}"));
        }
        Ok(None)
    }
}

fn parse_amount(typed: &str) -> std::result::Result<f64, &'static str> {
    let number = typed.trim().trim_start_matches(['$', '€', '£']).trim_end_matches(['$', '€', '£']);
    number
        .parse()
        .ok()
        .filter(|amount: &f64| amount.is_finite() && *amount > 0.0)
        .ok_or("give an amount above 0, such as 5 or 2.50")
}
