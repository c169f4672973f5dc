//! The model, mode and effort that the user chooses in a conversation. They outlast its process.

use kule_agent::{AgentError, Client, Preference, Session, Update};
use kule_engine::{Engine, Task, escape};

use crate::scribe::Scribe;
use crate::{Event, Setup};

pub(crate) struct Choices {
    task: Task,
    agent: String,
    all: Vec<Preference>,
}

impl Choices {
    /// Without those that this run's own flags overrule.
    pub fn of(engine: &Engine, Setup { task, agent, preferences, .. }: &Setup) -> Self {
        let mut all = engine.choices(task, &agent.profile.name);
        all.retain(|choice| preferences.iter().all(|flag| flag.setting != choice.setting));
        Self { task: task.clone(), agent: agent.profile.name.clone(), all }
    }

    pub fn make(
        &mut self,
        mut choice: Preference,
        (client, session): (&mut Client, &Session),
        engine: &Engine,
        scribe: &mut Scribe,
    ) -> Result<(), AgentError> {
        client.choose(session, &choice, &mut |update| scribe.hear(engine, update))?;
        let settings = client.settings();
        // Agents have their own ids for it, and `--effort` must find it under one.
        if settings.iter().any(|setting| setting.id == choice.setting && setting.kind == "effort") {
            choice.setting = "effort".into();
        }
        scribe.noting(engine.keep_choice(&self.task, &self.agent, choice.clone()));
        choice.put_in(&mut self.all);
        scribe.tell(Event::Agent(Update::Settings { settings }));
        Ok(())
    }

    /// One that the agent no longer takes stops nothing, or the user could never choose another.
    pub fn restore(
        &self,
        (client, session): (&mut Client, &Session),
        engine: &Engine,
        scribe: &mut Scribe,
    ) -> Result<(), AgentError> {
        for choice @ Preference { setting, value } in &self.all {
            match client.choose(session, choice, &mut |update| scribe.hear(engine, update)) {
                Err(AgentError::NotOffered { .. } | AgentError::Remote { .. }) => {
                    scribe.notice(escape(format!(
                        "the agent no longer offers the {setting} `{value}`, so it uses its usual one"
                    )))
                }
                outcome => outcome?,
            }
        }
        Ok(())
    }
}
