//! One turn in an empty folder, to see what a profile lacks.

use std::time::Duration;

use kule_agent::Update;
use kule_engine::{Agent, Engine, Limits, Openings, Result, Wishes};

use crate::{Conversation, Ending, Event, Numbered};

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
    let (task, openings) =
        (&scratch.task, Openings { explain: true, limits, ..Openings::default() });
    let conversation =
        Conversation::start(engine, task, agent.clone(), task.workspace.clone(), openings, None)?;
    let mut answer = String::new();
    let Ending { outcome, ran, .. } =
        conversation.only_turn(PROMPT, &Default::default(), &mut |Numbered { event, .. }| {
            if let Event::Agent(Update::Text { text }) = event {
                answer.extend(text.chars().take(MAX_ANSWER.saturating_sub(answer.len())));
            }
        });
    Ok(Trial { answer: outcome.map(|_| answer), wishes: engine.wishes(task, agent, &ran)? })
}
