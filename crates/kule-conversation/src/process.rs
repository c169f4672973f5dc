//! An agent in a task's sandbox, with a client on its pipes.

use std::io;
use std::path::PathBuf;

use kule_agent::{AgentError, Client};
use kule_engine::{
    Agent, Engine, Error, Launch, News, Openings, Order, Ran, Result, Running, Stream, Tail, Task,
};

pub(crate) struct Process<'a> {
    pub engine: &'a Engine,
    pub task: &'a Task,
    pub agent: Agent,
    stderr: Tail,
    running: Running,
}

impl<'a> Process<'a> {
    pub fn start(
        engine: &'a Engine,
        task: &'a Task,
        agent: Agent,
        cwd: PathBuf,
        openings: Openings,
        open_files: Option<u64>,
    ) -> Result<(Self, Client)> {
        let ((stdin, to_agent), (from_agent, stdout), (complaints, stderr)) =
            (io::pipe()?, io::pipe()?, io::pipe()?);
        let launch = Launch {
            argv: agent.argv.clone(),
            cwd,
            stdio: [Stream::Passed; 3],
            streams: vec![stdin.into(), stdout.into(), stderr.into()],
            agent: Some(agent.clone()),
            openings,
            open_files,
        };
        let running = engine.start(task, launch)?;
        running.wait()?;
        let process = Self { engine, task, agent, stderr: Tail::follow(complaints)?, running };
        Ok((process, Client::new(from_agent, to_agent)))
    }

    /// Ends the agent with all that it started. An error gets the end of its stderr.
    pub fn end<T>(self, outcome: std::result::Result<T, AgentError>) -> (Result<T>, Ran) {
        let Self { engine, task, agent, stderr, running } = self;
        running.remote()(Order::Kill);
        let exit = std::iter::from_fn(|| running.wait().ok())
            .find_map(|news| if let News::Ended(exit) = news { Some(exit) } else { None });
        let ran = engine.finish(task, running, exit);
        let failure = |error| -> Error { agent.failure(&error).with_details(stderr.lines(10)) };
        (outcome.map_err(failure), ran)
    }
}
