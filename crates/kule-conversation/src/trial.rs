//! One turn in an empty folder, to see what a profile lacks.

use std::sync::Arc;
use std::time::Duration;

use kule_agent::Update;
use kule_engine::{Agent, Engine, Limits, Openings, Result, Wishes};

use parking_lot::Mutex;

use crate::{Conversation, Event, Numbered, Prompt, Setup};

pub struct Trial {
    /// The agent's own text: escape it before showing it.
    pub answer: Result<String>,
    pub wishes: Wishes,
}

const PATIENCE: Duration = Duration::from_secs(120);
const PROMPT: &str = "Reply with the word ok, and use no tools.";
const MAX_ANSWER: usize = 300;

/// `agent` comes from [`Engine::agent_on_trial`].
pub fn try_agent(engine: &Engine, agent: &Agent) -> Result<Trial> {
    let scratch = engine.scratch()?;
    let limits = Limits { time: Some(PATIENCE), ..Limits::default() };
    let openings = Openings { explain: true, limits, ..Openings::default() };
    let setup =
        Setup { openings, is_bare: true, ..Setup::new(scratch.task.clone(), agent.clone()) };
    let answer = Arc::<Mutex<String>>::default();
    let said = answer.clone();
    let conversation = Conversation::start(engine, setup, move |Numbered { event, .. }| {
        if let Event::Agent(Update::Text { text }) = event {
            let mut said = said.lock();
            let room = MAX_ANSWER.saturating_sub(said.len());
            said.extend(text.chars().take(room));
        }
    })?;
    let (outcome, ran) = conversation.only_turn(Prompt::typed(PROMPT)?);
    Ok(Trial {
        answer: outcome.map(|_| answer.lock().clone()),
        wishes: engine.wishes(&scratch.task, agent, &ran)?,
    })
}
