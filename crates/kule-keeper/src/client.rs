//! Reaching a task's keeper, and starting it if need be.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use kule_sandbox::host::{at_socket, own_program};
use kule_sandbox::{Channel, Order, Plan, Report, Site, borrow_all};

use crate::protocol::{Answer, KeeperError, Request};
use crate::{HostRule, Network, Notice, Port, Question, SERVE, Service, SharedFile, Trouble};

pub struct Keeper {
    /// Holds the keeper's socket and locks.
    pub folder: PathBuf,
    pub site: Site,
}

/// A run that has been handed to the sandbox. Dropping it ends the run.
pub struct Run {
    control: Channel,
    keeper: Channel,
}

/// The task's copy, open for writing. Its processes are paused until this is dropped.
pub struct Editing {
    /// The top folder of each of the site's trees.
    pub trees: Vec<OwnedFd>,
    _held: (Channel, Option<OwnedFd>, io::PipeWriter),
}

impl Keeper {
    /// Starts the keeper if it is not running, so that it gets ready while the caller plans.
    pub fn wake(&self) -> Result<Awake<'_>, KeeperError> {
        Ok(Awake(self, self.connect()?))
    }

    /// Starts those that are not running. The keeper holds `lock` for as long as any does.
    pub fn start_services(
        &self,
        services: Vec<Service>,
        network: Network,
        lock: BorrowedFd<'_>,
    ) -> Result<Starting, KeeperError> {
        Ok(Starting(self.wake()?.ask(&Request::Services(services, network.into()), &[lock])?.0))
    }

    pub fn edit(&self) -> Result<Editing, KeeperError> {
        let ((mut paused, stopping), (held, hold)) = (io::pipe()?, io::pipe()?);
        let (keeper, mut trees) =
            self.wake()?.ask(&Request::Edit, &[stopping.as_fd(), held.as_fd()])?;
        drop(stopping);
        paused.read_to_end(&mut Vec::new())?;
        Ok(Editing { _held: (keeper, trees.pop(), hold), trees })
    }

    /// Ends the keeper in `folder` and its runs, and waits until the copy is unmounted.
    pub fn stop(folder: &Path) -> io::Result<()> {
        let _starting = lock(folder, STARTING)?;
        let _ = dial(folder).map(|keeper| keeper.send(&Request::Stop, &[]));
        lock(folder, ALIVE).map(drop)
    }

    fn connect(&self) -> io::Result<Channel> {
        if let Ok(keeper) = dial(&self.folder) {
            return Ok(keeper);
        }
        let _starting = lock(&self.folder, STARTING)?;
        dial(&self.folder).or_else(|_| self.start().and_then(|()| dial(&self.folder)))
    }

    fn start(&self) -> io::Result<()> {
        let alive = lock(&self.folder, ALIVE)?;
        let _ = fs::remove_file(self.folder.join(SOCKET));
        let listener = at_socket(&self.folder, SOCKET, UnixListener::bind)?;
        let (ours, theirs) = Channel::pair()?;
        let mut keeper = Command::new(own_program());
        keeper
            .arg0("kule")
            .arg(SERVE)
            .env_clear()
            .current_dir("/")
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let mut child = keeper.stdin(theirs.as_fd().try_clone_to_owned()?).spawn()?;
        drop((keeper, theirs));
        ours.send(&self.site, &[alive.as_fd()])?;
        ours.send(&(), &[listener.as_fd()])?;
        ours.await_receipt()?;
        std::thread::Builder::new().spawn(move || child.wait()).map(drop)
    }
}

/// A keeper, and a connection to it for one request.
pub struct Awake<'a>(&'a Keeper, Channel);

impl Awake<'_> {
    /// `streams` are those that the plan marks as passed.
    pub fn run(
        self,
        plan: Plan,
        network: Option<Network>,
        shared: Vec<SharedFile>,
        streams: &[OwnedFd],
    ) -> Result<Run, KeeperError> {
        let (control, theirs) = Channel::pair()?;
        let fds = [vec![theirs.as_fd()], borrow_all(streams)].concat();
        let (keeper, _) =
            self.ask(&Request::Run(Box::new(plan), network.map(Box::new), shared), &fds)?;
        Ok(Run { control, keeper })
    }

    fn ask(
        self,
        request: &Request,
        fds: &[BorrowedFd<'_>],
    ) -> Result<(Channel, Vec<OwnedFd>), KeeperError> {
        let Self(keeper, mut channel) = self;
        // A keeper that is just leaving drops the connection without having read it.
        for _ in 0..5 {
            if channel.send(request, fds).is_ok()
                && let Some((answer, fds)) = channel.receive::<Answer>()?
            {
                return answer.map(|()| (channel, fds));
            }
            channel = keeper.connect()?;
        }
        Err(io::Error::other("the task's keeper ends as soon as it starts").into())
    }
}

/// A connection to a keeper that was running anyway, for one request. If it has just left, nothing is live.
pub struct LiveKeeper(Channel);

impl LiveKeeper {
    pub fn of(folder: &Path) -> Option<Self> {
        dial(folder).ok().map(Self)
    }

    pub fn questions(self) -> Vec<Question> {
        self.ask(&Request::Questions).unwrap_or_default()
    }

    /// For the connections that wait on it now.
    pub fn answer(self, id: &str, allow: bool) {
        let _ = self.ask::<()>(&Request::Answer { id: id.into(), allow });
    }

    /// Also settles the questions that the new ones answer.
    pub fn set_rules(self, rules: Vec<HostRule>) {
        let _ = self.ask::<()>(&Request::Rules(rules));
    }

    pub fn publish(self, port: Port) -> Answer<Port> {
        self.ask(&Request::Publish(port))
    }

    pub fn published(self) -> Vec<Port> {
        self.ask(&Request::Published).unwrap_or_default()
    }

    fn ask<T: serde::de::DeserializeOwned>(self, request: &Request) -> Answer<T> {
        let answer = self.0.send(request, &[]).and_then(|()| self.0.receive());
        answer.ok().flatten().map_or_else(|| Err(KeeperError::not_live()), |(answer, _)| answer)
    }
}

/// Keeps the keeper, and so its services, until it is dropped.
pub struct Starting(Channel);

impl Starting {
    /// Waits until each service is ready or has failed.
    pub fn wait(&self) -> Vec<Trouble> {
        self.0.receive().ok().flatten().map(|(troubles, _)| troubles).unwrap_or_default()
    }
}

impl Run {
    /// Waits for the run's next report. `None` if the sandbox has gone without a word.
    pub fn report(&self) -> Option<(Report, Vec<OwnedFd>)> {
        self.control.receive().ok()?
    }

    pub fn order(&self, order: Order) {
        let _ = self.control.send(&order, &[]);
    }

    /// Waits for the next notices. `None` after [`Run::close_network`], once all connections are reported.
    pub fn notices(&self) -> Option<Vec<Notice>> {
        Some(self.keeper.receive().ok()??.0)
    }

    pub fn close_network(&self) {
        self.keeper.finish();
    }
}

const SOCKET: &str = "keeper.sock";
/// Held by one client at a time, while it starts or stops the keeper.
const STARTING: &str = "keeper.starting";
/// Held for as long as the copy is mounted.
const ALIVE: &str = "keeper.alive";

fn lock(folder: &Path, name: &str) -> io::Result<File> {
    let file = File::options().append(true).create(true).open(folder.join(name))?;
    file.lock().map(|()| file)
}

fn dial(folder: &Path) -> io::Result<Channel> {
    at_socket(folder, SOCKET, UnixStream::connect).map(Channel::from)
}
