//! An agent in a task's sandbox, with a client on its pipes.

use std::io;
use std::path::PathBuf;
use std::time::Instant;

use kule_agent::Client;
use kule_engine::{
    Agent, Engine, Exceeded, Launch, News, Openings, Order, Ran, Result, Running, Stream, Tail,
    Task,
};

pub(crate) struct Process {
    pub deadline: Deadline,
    stderr: Tail,
    running: Running,
}

/// When the run's time is up, which ends its checks too.
#[derive(Clone, Copy)]
pub(crate) struct Deadline(Option<Instant>);

impl Process {
    pub fn start(
        engine: &Engine,
        task: &Task,
        agent: &Agent,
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
        let deadline =
            Deadline(running.limits().time.and_then(|time| Instant::now().checked_add(time)));
        Ok((
            Self { deadline, stderr: Tail::follow(complaints)?, running },
            Client::new(from_agent, to_agent),
        ))
    }

    /// Ends the agent with all that it started. Also returns the end of its stderr.
    pub fn end(self, engine: &Engine, task: &Task) -> (Ran, Vec<String>) {
        let Self { deadline, stderr, running } = self;
        running.remote()(Order::Kill);
        let exit = std::iter::from_fn(|| running.wait().ok())
            .find_map(|news| if let News::Ended(exit) = news { Some(exit) } else { None });
        let mut ran = engine.finish(task, running, exit);
        ran.exceeded = ran.exceeded.or(deadline.has_passed().then_some(Exceeded::Time));
        (ran, stderr.lines(10))
    }
}

impl Deadline {
    pub fn has_passed(self) -> bool {
        self.0.is_some_and(|deadline| Instant::now() >= deadline)
    }
}
