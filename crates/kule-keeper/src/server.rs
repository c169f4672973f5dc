//! The keeper's process: it accepts clients until it has been idle for a moment.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, OnceLock, Weak};

use kule_sandbox::{Channel, Holder, Plan, Site, Socket, borrow_all, host};
use parking_lot::{Mutex, MutexGuard};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tokio::runtime::Runtime;

use crate::host_services::HostService;
use crate::judge::RunJudge;
use crate::publish::Published;
use crate::questions::Waiting;
use crate::services::Started;
use crate::session::{self, Then};
use crate::{HostRule, KeeperError};

/// Long enough for the next command of a script to find the sandbox warm.
const LINGER: Timespec = Timespec { tv_sec: 2, tv_nsec: 0 };

pub(crate) struct Shared {
    holder: Result<Mutex<Holder>, KeeperError>,
    runtime: OnceLock<io::Result<Runtime>>,
    /// The task's lock. Whatever holds the copy holds this too, since a second mount would break both.
    pub(crate) lock: OwnedFd,
    /// The live runs that have a network, oldest first.
    pub runs: Mutex<Vec<Arc<RunJudge>>>,
    pub remembered: Mutex<Vec<HostRule>>,
    pub questions: Mutex<Vec<Waiting>>,
    pub host_services: Mutex<HashMap<u16, HostService>>,
    pub services: Mutex<HashMap<String, Arc<Started>>>,
    pub published: Mutex<Vec<Weak<Published>>>,
    /// Those that stay open until the last run ends.
    pub published_for_all: Mutex<Vec<Arc<Published>>>,
    /// How many addresses of the task's loopback have been handed out.
    pub addresses: AtomicU32,
}

/// Is the keeper. Standard input brings the site, the socket to accept on, and the lock.
pub fn serve() -> io::Result<()> {
    host::start_afresh()?;
    rustix::process::setsid()?;
    let _ = host::allow_open_files(None);

    let starter = Channel::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (site, lock) = receive::<Site>(&starter)?;
    let holder = Holder::start(&site).map(Mutex::new).map_err(KeeperError::from);
    // Only now, so that the holder has no copy of it to keep it open.
    let listener = UnixListener::from(receive::<()>(&starter)?.1);
    starter.give_receipt();
    // From here on this process holds keys, which no core dump should.
    host::forbid_core_dumps()?;
    let shared = Arc::new(Shared {
        holder,
        runtime: OnceLock::new(),
        lock,
        runs: Mutex::default(),
        remembered: Mutex::default(),
        questions: Mutex::default(),
        host_services: Mutex::default(),
        services: Mutex::default(),
        published: Mutex::default(),
        published_for_all: Mutex::default(),
        addresses: AtomicU32::new(0),
    });
    let result = accept(&listener, &shared);
    // A new client starts another keeper, which waits for this one to leave.
    drop(listener);
    shared.end_services();
    // A lookup may still be blocking one of the runtime's threads, so nothing is waited for.
    std::mem::forget(shared);
    result
}

fn receive<T: serde::de::DeserializeOwned>(starter: &Channel) -> io::Result<(T, OwnedFd)> {
    starter
        .receive()?
        .and_then(|(message, mut fds)| Some((message, fds.pop()?)))
        .ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
}

fn accept(listener: &UnixListener, shared: &Arc<Shared>) -> io::Result<()> {
    let (ended, endings) = UnixStream::pair()?;
    let (ended, mut clients) = (Arc::new(ended), 0);
    loop {
        let mut polled =
            [PollFd::new(&endings, PollFlags::IN), PollFd::new(listener, PollFlags::IN)];
        if rustix::io::retry_on_intr(|| poll(&mut polled, (clients == 0).then_some(&LINGER)))? == 0
        {
            return Ok(());
        }
        if !polled[0].revents().is_empty() {
            let mut then = [0];
            (&endings).read_exact(&mut then)?;
            if then == [Then::Leave as u8] {
                return Ok(());
            }
            clients -= 1;
        } else if let Ok((client, _)) = listener.accept() {
            let (shared, ended) = (shared.clone(), ended.clone());
            let serve =
                move || drop((&*ended).write_all(&[session::serve(&shared, &client.into()) as u8]));
            clients += usize::from(std::thread::Builder::new().spawn(serve).is_ok());
        }
    }
}

impl Shared {
    pub(crate) fn holder(&self) -> Result<MutexGuard<'_, Holder>, KeeperError> {
        Ok(self.holder.as_ref().map_err(Clone::clone)?.lock())
    }

    pub(crate) fn start(&self, plan: Plan, fds: Vec<OwnedFd>) -> Result<(), KeeperError> {
        Ok(self.holder()?.run(plan, &borrow_all(&fds))?)
    }

    pub(crate) fn socket(&self, socket: Socket) -> io::Result<OwnedFd> {
        self.holder().map_err(io::Error::other)?.socket(socket)
    }

    pub(crate) fn listen(&self, address: SocketAddr) -> io::Result<TcpListener> {
        self.socket(Socket::Listener(address)).map(Into::into)
    }

    /// Whether a run could still start. If not, a new keeper should try afresh.
    pub(crate) fn is_sound(&self) -> bool {
        self.holder().is_ok_and(|holder| holder.is_alive())
    }

    pub(crate) fn has_lost_holder(&self) -> bool {
        self.holder.is_ok() && !self.is_sound()
    }

    pub(crate) fn runtime(&self) -> io::Result<&Runtime> {
        let threads = || std::thread::available_parallelism().map_or(2, |cores| cores.get().min(4));
        let build = || {
            tokio::runtime::Builder::new_multi_thread()
                .worker_threads(threads())
                .enable_all()
                .build()
        };
        self.runtime
            .get_or_init(build)
            .as_ref()
            .map_err(|error| io::Error::new(error.kind(), error.to_string()))
    }
}
