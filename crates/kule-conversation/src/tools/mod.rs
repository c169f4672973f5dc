//! Kule's side of the tools that agents get. The server itself runs in the sandbox.

mod replies;

use std::collections::HashMap;
use std::io;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use kule_engine::{
    Agent, CheckKind, Content, Engine, Errand, Error, Hatch, Openings, Result, Task, Which,
};
use kule_mcp::hatch::{self, Reply, Request};
use parking_lot::{Mutex, RwLock};

use crate::Mailbox;
use crate::listener::Listening;

/// Answers the hatch of one run of an agent. Dropping it ends the checks that the agent started.
pub struct Desk {
    clerk: Arc<Clerk>,
    _listening: Listening,
    _hatch: Hatch,
}

struct Clerk {
    open_engine: Box<dyn Fn() -> Result<Engine> + Send + Sync>,
    task: Task,
    openings: Openings,
    mailbox: Mailbox,
    rules: Option<String>,
    is_accounted_for: AtomicBool,
    is_closed: AtomicBool,
    /// Each run of checks holds this to read.
    at_work: RwLock<()>,
    unclaimed: Mutex<HashMap<Request, Unclaimed>>,
}

/// Checks that outlasted their call, and the content that they started on.
type Unclaimed = (Option<Content>, Receiver<Reply>);

/// Some agents give up on a call after a minute.
const PATIENCE: Duration = Duration::from_secs(55);

/// If an agent started this process as its MCP server, serves it.
pub fn serve_if_tools() -> Option<io::Result<()>> {
    let mut words = std::env::args_os().skip(1);
    words.next().filter(|word| word == kule_mcp::SERVE)?;
    Some(kule_mcp::serve(words.next()?.into()))
}

impl Desk {
    /// Gives `agent` the server. A cancel through `mailbox` ends the checks that it has started.
    pub fn open(
        engine: &Engine,
        task: &Task,
        openings: &Openings,
        mailbox: Mailbox,
        agent: &mut Agent,
    ) -> Result<Self> {
        let (listener, _hatch) = engine.open_hatch(task, agent, kule_mcp::SERVE)?;
        // In its own interface, an agent gets no prompt from Kule that the rules could go with.
        let rules = match agent.terminal {
            Some(_) => engine.rules_to_tell(task, &agent.profile.name)?,
            None => None,
        };
        let clerk = Arc::new(Clerk {
            open_engine: Box::new(engine.opener()),
            task: task.clone(),
            openings: openings.clone(),
            mailbox,
            rules: rules.and_then(|rules| agent.take_rules(rules)),
            is_accounted_for: AtomicBool::new(false),
            is_closed: AtomicBool::new(false),
            at_work: RwLock::new(()),
            unclaimed: Mutex::default(),
        });
        let own = clerk.clone();
        Ok(Self {
            clerk,
            _hatch,
            _listening: Listening::start(listener, move |stream| drop(own.clone().serve(&stream)))?,
        })
    }

    /// True once, if the agent has not started the server by now.
    pub(crate) fn is_newly_missed(&mut self) -> bool {
        !self.clerk.is_accounted_for.swap(true, SeqCst)
    }
}

impl Drop for Desk {
    fn drop(&mut self) {
        self.clerk.is_closed.store(true, SeqCst);
        drop(self.clerk.at_work.write());
    }
}

impl Clerk {
    fn serve(self: Arc<Self>, stream: &UnixStream) -> io::Result<()> {
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        hatch::answer(stream, |request| {
            let which = match request {
                Request::Hello => {
                    self.is_accounted_for.store(true, SeqCst);
                    return Ok(self.rules.clone().unwrap_or_default());
                }
                Request::Status => {
                    return (self.open_engine)()
                        .and_then(|engine| replies::status(&engine, &self.task))
                        .map_err(told);
                }
                Request::Build => Which::OfKind(CheckKind::Build),
                Request::Test => Which::OfKind(CheckKind::Test),
                Request::Quality => Which::OfKind(CheckKind::Quality),
                Request::Verify => Which::Due,
            };
            self.check(request, which).map_err(told)?
        })
    }

    fn check(self: &Arc<Self>, request: Request, which: Which) -> Result<Reply> {
        let engine = (self.open_engine)()?;
        let content = engine.content_to_check(&self.task)?;
        let earlier = self.unclaimed.lock().remove(&request).filter(|(of, _)| *of == content);
        let reply =
            earlier.map_or_else(|| self.start_checks(engine, which), |(_, reply)| Ok(reply))?;
        Ok(reply.recv_timeout(PATIENCE).unwrap_or_else(|_| {
            self.unclaimed.lock().insert(request, (content, reply));
            Ok("It is still running. Call this tool again to wait for the result.".into())
        }))
    }

    fn start_checks(self: &Arc<Self>, engine: Engine, which: Which) -> Result<Receiver<Reply>> {
        let ((sender, reply), clerk, cancels) =
            (mpsc::channel(), self.clone(), self.mailbox.cancels());
        thread::Builder::new().spawn(move || {
            let _at_work = clerk.at_work.read();
            let is_cancelled =
                &|| clerk.is_closed.load(SeqCst) || clerk.mailbox.cancels() != cancels;
            let verified = engine.verify(
                &clerk.task,
                which,
                Errand { openings: &clerk.openings, is_cancelled },
                &mut |_| {},
            );
            sender.send(verified.map_err(told).and_then(replies::checks))
        })?;
        Ok(reply)
    }
}

/// A hint is for the user.
fn told(error: Error) -> String {
    format!("Kule could not do that: {}", error.message)
}
