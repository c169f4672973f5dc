//! Which agent works in which task. Each has a conversation and changes of its own.

use kule_engine::{Agent, Engine, Face, Result, Task};

pub struct Pairing {
    pub agent: Agent,
    pub task: Task,
    /// Set if the task that was meant has another agent, so that `task` is a fork. Safe to print.
    pub why_forked: Option<String>,
}

/// The agent with this name, or else the task's own, ready to start. This may install it.
pub fn pair(engine: &mut Engine, task: Task, name: Option<&str>) -> Result<Pairing> {
    let own = engine.thread(&task)?.map(|thread| (thread.agent, thread.session.is_some()));
    let agent = engine.ready_agent(
        name.or(own.as_ref().map(|(own, _)| own.as_str())),
        Face::Acp,
        &task.workspace,
    )?;
    let Some((own, _)) = own.filter(|(own, has_begun)| *has_begun && *own != agent.profile.name)
    else {
        return Ok(Pairing { agent, task, why_forked: None });
    };
    let fork = engine.fork(&task, None, None)?;
    let why = format!(
        "Task {task} has a conversation with {own}, so {} works in a fork, task {fork}.",
        agent.profile.name
    );
    Ok(Pairing { agent, task: fork, why_forked: Some(why) })
}
