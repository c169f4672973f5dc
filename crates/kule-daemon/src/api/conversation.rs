//! Driving a conversation, and answering what waits.

use kule_conversation::{Knock, Mailbox, Preference, Prompt, Wish, answer_question};
use kule_engine::{Engine, Error, FOLLOW_UPS, Result, Task};
use serde::Deserialize;
use ts_rs::TS;

use super::{OfTask, find};
use crate::Daemon;

#[derive(Deserialize, TS)]
pub struct WithAgent {
    task: String,
    #[ts(optional)]
    agent: Option<String>,
}

#[derive(Deserialize, TS)]
pub struct Send {
    task: String,
    #[ts(optional)]
    agent: Option<String>,
    text: String,
    /// Whether the agent may be told of checks that fail.
    #[ts(optional)]
    follows_up: Option<bool>,
}

#[derive(Deserialize, TS)]
pub struct Choose {
    task: String,
    setting: String,
    value: String,
}

#[derive(Deserialize, TS)]
pub struct Withdraw {
    task: String,
    /// In the queue, from 0.
    place: usize,
}

#[derive(Deserialize, TS)]
pub struct Permit {
    task: String,
    request: u64,
    option: String,
}

#[derive(Deserialize, TS)]
pub struct Answer {
    question: String,
    option: String,
}

/// Starts the agent. Returns the id of its task, which is a fork if this one has another agent.
pub fn open(
    daemon: &Daemon,
    engine: &mut Engine,
    WithAgent { task, agent }: WithAgent,
) -> Result<String> {
    let (task, mailbox) = reach(daemon, engine, &task, agent.as_deref())?;
    mailbox.send(Wish::Open, drop);
    Ok(task.id)
}

/// Returns once the prompt is queued, with the id of its task.
pub fn send(
    daemon: &Daemon,
    engine: &mut Engine,
    Send { task, agent, text, follows_up }: Send,
) -> Result<String> {
    let mut prompt = Prompt::typed(&text)?;
    if let Some(is_on) = follows_up {
        prompt.follow_ups = Some(match (is_on, engine.usual_follow_ups()?) {
            (false, _) => 0,
            (true, 0) => FOLLOW_UPS,
            (true, usual) => usual,
        });
    }
    let (task, mailbox) = reach(daemon, engine, &task, agent.as_deref())?;
    mailbox.try_send(Wish::Prompt(prompt)).map(|()| task.id)
}

pub fn choose(
    daemon: &Daemon,
    engine: &mut Engine,
    Choose { task, setting, value }: Choose,
) -> Result<()> {
    reach(daemon, engine, &task, None)?.1.try_send(Wish::Choose(Preference { setting, value }))
}

/// Returns the prompt's whole text, unless it has been sent.
pub fn withdraw(
    daemon: &Daemon,
    _: &mut Engine,
    Withdraw { task, place }: Withdraw,
) -> Result<Option<String>> {
    Ok(daemon
        .conversations
        .mailbox(&task)
        .and_then(|mailbox| mailbox.withdraw(|at| at == place).pop()))
}

pub fn cancel(_: &Daemon, engine: &mut Engine, OfTask { task }: OfTask) -> Result<()> {
    Knock::Cancel.send(engine, &find(engine, &task)?);
    Ok(())
}

pub fn permit(
    _: &Daemon,
    engine: &mut Engine,
    Permit { task, request, option }: Permit,
) -> Result<()> {
    let gone = || Error::new("that request waits no longer", "send the agent a new prompt");
    Knock::Answer { request, option: Some(option) }
        .send(engine, &find(engine, &task)?)
        .map(drop)
        .ok_or_else(gone)
}

pub fn answer(_: &Daemon, engine: &mut Engine, Answer { question, option }: Answer) -> Result<()> {
    answer_question(engine, &question, Some(&option))
}

fn reach(
    daemon: &Daemon,
    engine: &mut Engine,
    task: &str,
    agent: Option<&str>,
) -> Result<(Task, Mailbox)> {
    daemon.conversations.open(engine, find(engine, task)?, agent, daemon.open_files)
}
