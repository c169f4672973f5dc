//! Running a command or an agent in a task.

mod network;
mod plan;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;

use kule_agent::{Installed, Profile};
use kule_keeper::{KeeperError, Notice, Outcome, Run};
use kule_sandbox::{Exit, Order, Report, Stream};
use kule_tree::Lock;
use serde::Serialize;

pub(crate) use self::network::upstream;
pub use self::network::{MAX_PATIENCE, Openings};
use crate::store::{Durability, Store};
use crate::{Connection, Engine, Error, ErrorKind, Happening, Result, Task, escape};

pub struct Launch {
    pub argv: Vec<OsString>,
    /// A folder of the workspace.
    pub cwd: PathBuf,
    pub stdio: [Stream; 3],
    /// One for each stream that is passed.
    pub streams: Vec<OwnedFd>,
    /// The agent whose hosts, keys and home the run gets.
    pub agent: Option<Agent>,
    pub openings: Openings,
    /// The limit on open files that the user's own commands have.
    pub open_files: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct Agent {
    pub profile: Profile,
    pub installed: Installed,
}

/// A run. Dropping it ends all of its processes.
pub struct Running {
    run: Arc<Run>,
    program: String,
    connections: Option<JoinHandle<Vec<Tally>>>,
    _live: Lock,
}

pub enum News {
    /// The master side of the run's terminal. The command starts at [`Order::Go`].
    Terminal(OwnedFd),
    Started,
    /// The command was suspended.
    Stopped,
    Ended(Exit),
}

/// The connections to one host that ended one way.
#[derive(Clone, Debug, Serialize)]
pub struct Tally {
    #[serde(flatten)]
    pub sum: Connection,
    pub count: usize,
}

impl Agent {
    /// The installed agent with this name, or the default one.
    pub fn find(name: Option<&str>) -> Result<Self> {
        let name = name.unwrap_or(kule_agent::DEFAULT_AGENT);
        let unknown = || {
            Error::new(
                format!("there is no agent `{}`", escape(name)),
                format!("Kule knows {}", Profile::names().join(", ")),
            )
        };
        let profile = Profile::built_in(name).ok_or_else(unknown)?;
        let installed = profile
            .locate(&std::env::var_os("PATH").unwrap_or_default())
            .map_err(|error| Error::new(&error, error.hint()))?;
        Ok(Self { profile, installed })
    }
}

impl Engine {
    pub fn start(&self, task: &Task, mut launch: Launch) -> Result<Running> {
        // This may ask package managers, so it comes before the lock.
        let (network, directions) = self.network(task, &launch)?;
        let held = self.hold(task)?;
        let keeper = held.keeper();
        let live = Lock::shared(&held.folder().join("running"))?;
        // The keeper gets ready while the plan is made.
        keeper.wake()?;
        let plan = held.plan(&launch, directions)?;
        self.store.transaction(Durability::Relaxed, || {
            self.store.forget_pending(&task.id)?;
            self.store.note(&task.id, &Happening::Started { command: launch.label() })
        })?;
        let run = Arc::new(keeper.run(plan, network, &std::mem::take(&mut launch.streams))?);
        let (logged, database, id) = (run.clone(), self.home.database(), task.id.clone());
        let listener = launch.openings.notices.take();
        let log = move || {
            let store = std::cell::LazyCell::new(|| Store::open(&database));
            let hear = |notice| match notice {
                Notice::Connection(connection) => {
                    let _ = store
                        .as_ref()
                        .map(|store| store.note(&id, &Happening::Connection(connection.clone())));
                    Some(connection)
                }
                notice => {
                    listener.as_ref().and_then(|listener| listener.send(notice).ok()).and(None)
                }
            };
            tally(std::iter::from_fn(|| logged.notice()).filter_map(hear))
        };
        let program =
            escape(launch.argv.first().map_or(&[][..], |program| program.as_encoded_bytes()));
        Ok(Running {
            run,
            program,
            connections: Some(std::thread::Builder::new().spawn(log)?),
            _live: live,
        })
    }

    /// Notes how a run ended, and returns its connections.
    pub fn finish(&self, task: &Task, mut running: Running, exit: Option<Exit>) -> Vec<Tally> {
        running.run.close_network();
        let tallies =
            running.connections.take().and_then(|log| log.join().ok()).unwrap_or_default();
        // The timeline is not worth failing a command that has run.
        let _ = exit.map(|exit| self.store.note(&task.id, &Happening::Ended { code: exit.code() }));
        tallies
    }

    /// All of a task's connections.
    pub fn connections(&self, task: &Task) -> Result<Vec<Tally>> {
        let connection = |(_, happening)| {
            if let Happening::Connection(connection) = happening { Some(connection) } else { None }
        };
        Ok(tally(self.timeline(task)?.into_iter().filter_map(connection)))
    }
}

impl Launch {
    /// The command line, or the agent's name.
    pub fn label(&self) -> String {
        let word = |word: &OsString| match word.to_string_lossy() {
            word if !word.is_empty()
                && word
                    .chars()
                    .all(|letter| letter.is_alphanumeric() || "-_./=:,+@%".contains(letter)) =>
            {
                word.into_owned()
            }
            word => format!("'{}'", word.replace('\'', r"'\''")),
        };
        let line = self.agent.as_ref().map_or_else(
            || self.argv.iter().map(word).collect::<Vec<_>>().join(" "),
            |agent| agent.profile.name.clone(),
        );
        line[..line.floor_char_boundary(1000)].to_owned()
    }
}

impl Running {
    /// Waits for what happens next. After an error or the end, there is no more.
    pub fn wait(&self) -> Result<News> {
        let gone = || {
            Error::new(
                "the sandbox ended unexpectedly",
                "the task's changes are kept; run the command again",
            )
        };
        match self.run.report().ok_or_else(gone)? {
            (Report::Terminal, mut master) => master.pop().map(News::Terminal).ok_or_else(gone),
            (Report::Started, _) => Ok(News::Started),
            (Report::Stopped, _) => Ok(News::Stopped),
            (Report::Ended(exit), _) => Ok(News::Ended(exit)),
            (Report::Failed(error), _) => Err(KeeperError::from(error).into()),
            (Report::NotStarted(errno), _) => Err(match io::Error::from_raw_os_error(errno) {
                error if error.kind() == io::ErrorKind::NotFound => {
                    let hint = "a task sees the system's programs and the workspace, and not those in your home folder";
                    Error::new(format!("{}: command not found", self.program), hint)
                        .of_kind(ErrorKind::NotFound)
                }
                error => Error::new(
                    format!("cannot run {}: {error}", self.program),
                    "check that it is a program, and executable",
                )
                .of_kind(ErrorKind::CannotRun),
            }),
        }
    }

    /// A way to give the run orders from any thread.
    pub fn remote(&self) -> impl Fn(Order) + Send + Sync + use<> {
        let run = self.run.clone();
        move |order| run.order(order)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.run.order(Order::Kill);
        self.run.close_network();
    }
}

fn tally(connections: impl Iterator<Item = Connection>) -> Vec<Tally> {
    let mut tallies: BTreeMap<_, Tally> = BTreeMap::new();
    for connection in connections {
        let key = (
            connection.outcome == Outcome::Passed,
            connection.host.clone(),
            connection.port,
            connection.outcome.as_str(),
            connection.rule.clone(),
        );
        let Tally { sum, count } = tallies.entry(key).or_insert_with(|| Tally {
            sum: Connection { sent: 0, received: 0, ..connection.clone() },
            count: 0,
        });
        (sum.sent, sum.received, *count) =
            (sum.sent + connection.sent, sum.received + connection.received, *count + 1);
    }
    tallies.into_values().collect()
}
