//! The process that lives in a task's namespaces, keeps its copy mounted and starts each run.

use std::io;
use std::net::{SocketAddr, TcpListener, UdpSocket};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::net::{AddressFamily, SocketType};
use rustix::thread::UnshareFlags;
use serde::{Deserialize, Serialize};

use super::init::Init;
use super::overlay::Layered;
use super::rebuild::Rebuilder;
use super::supervisor::Need;
use super::sys::{self, Forked, SingleThreaded};
use super::{namespaces, overlay};
use crate::borrow_all;
use crate::error::During;
use crate::{Channel, Identity, Part, Plan, Report, SetupError, Site};

/// The handle on a holder. Dropping it ends the holder and all its runs.
pub struct Holder(Channel);

#[derive(Serialize, Deserialize)]
enum Request {
    /// The answer is an error number, or comes with the socket.
    Socket(Socket),
    /// Comes with the two pipes of a pause.
    Edit,
    /// Comes with the run's channel and its passed streams.
    Run(Box<Plan>),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Socket {
    Listener(SocketAddr),
    Datagrams(SocketAddr),
    /// For the caller to connect.
    Unconnected {
        is_v6: bool,
    },
}

impl Socket {
    fn open(self) -> io::Result<OwnedFd> {
        match self {
            Self::Listener(address) => {
                let listener = TcpListener::bind(address)?;
                // A package manager opens hundreds of connections at once.
                rustix::net::listen(&listener, 4096)?;
                Ok(listener.into())
            }
            Self::Datagrams(address) => UdpSocket::bind(address).map(Into::into),
            Self::Unconnected { is_v6 } => Ok(rustix::net::socket(
                if is_v6 { AddressFamily::INET6 } else { AddressFamily::INET },
                SocketType::STREAM,
                None,
            )?),
        }
    }
}

type Answer = Result<(), SetupError>;

impl Holder {
    /// Forks the holder. The caller has one thread, and has read no secret: each run's init is a copy of it.
    ///
    /// Descriptors that are open now stay open until the copy is unmounted.
    pub fn start(site: &Site) -> Result<Self, SetupError> {
        let single = SingleThreaded::check().during(Part::Process)?;
        let (ours, theirs) = Channel::pair().during(Part::Process)?;
        let outside = Identity {
            uid: rustix::process::geteuid().as_raw(),
            gid: rustix::process::getegid().as_raw(),
        };
        let inside = Identity::inside();
        if let Forked::Child = single.fork(namespaces::OF_TASK).during(Part::Namespaces)? {
            drop(ours);
            sys::exit_after(|| {
                let ready = namespaces::furnish(outside, inside)
                    .and_then(|()| mount(site).during(Part::Copy));
                let _ = theirs.send(&ready.as_ref().map(drop), &[]);
                if let Ok(views) = ready {
                    Inside {
                        single,
                        site,
                        views,
                        keeper: theirs,
                        runs: Vec::new(),
                        layered: Layered::default(),
                        as_root: outside.uid == 0,
                    }
                    .serve();
                }
            });
        }
        drop(theirs);
        let holder = Self(ours);
        holder.answer().map(|_| holder)
    }

    pub fn is_alive(&self) -> bool {
        // The holder never speaks first, so all there can be to read is its end.
        poll(&mut [PollFd::new(&self.0, PollFlags::IN)], Some(&Default::default())) == Ok(0)
    }

    /// A socket in the task's network.
    pub fn socket(&mut self, socket: Socket) -> io::Result<OwnedFd> {
        self.0.send(&Request::Socket(socket), &[])?;
        let (errno, mut fds) = self.0.receive::<i32>()?.ok_or(io::ErrorKind::BrokenPipe)?;
        fds.pop().ok_or_else(|| io::Error::from_raw_os_error(errno))
    }

    /// Pauses every run, and returns the top folder of each mounted tree.
    ///
    /// `pipes` are a write end, which each run closes when it has stopped, and a read end, whose end lets them go on.
    pub fn edit(&mut self, pipes: &[BorrowedFd<'_>]) -> Result<Vec<OwnedFd>, SetupError> {
        self.ask(&Request::Edit, pipes)
    }

    /// Starts a run. `fds` are the channel on which it reports, then its passed streams.
    pub fn run(&mut self, plan: Plan, fds: &[BorrowedFd<'_>]) -> Result<(), SetupError> {
        self.0.send(&Request::Run(Box::new(plan)), fds).during(Part::Process)
    }

    fn ask(&self, request: &Request, fds: &[BorrowedFd<'_>]) -> Result<Vec<OwnedFd>, SetupError> {
        self.0.send(request, fds).during(Part::Process)?;
        self.answer()
    }

    fn answer(&self) -> Result<Vec<OwnedFd>, SetupError> {
        let (answer, fds) = self
            .0
            .receive::<Answer>()
            .during(Part::Process)?
            .ok_or("the holder has ended")
            .during(Part::Process)?;
        answer.map(|()| fds)
    }
}

fn mount(site: &Site) -> io::Result<Vec<OwnedFd>> {
    let views = site.trees.iter().map(overlay::mount).collect::<io::Result<Vec<_>>>()?;
    for rebuilder in (0..views.len()).filter_map(|tree| rebuilder(site, &views, tree)) {
        rebuilder.finish_interrupted()?;
    }
    Ok(views)
}

fn rebuilder<'a>(site: &'a Site, views: &'a [OwnedFd], tree: usize) -> Option<Rebuilder<'a>> {
    Some(Rebuilder {
        overlay: site.trees.get(tree)?.overlay.as_ref()?,
        view: views.get(tree)?.as_fd(),
    })
}

struct Inside<'a> {
    single: SingleThreaded,
    site: &'a Site,
    views: Vec<OwnedFd>,
    keeper: Channel,
    /// A channel to the init of each live run, which ends the run when it closes.
    runs: Vec<Channel>,
    layered: Layered,
    as_root: bool,
}

impl Inside<'_> {
    fn serve(mut self) {
        sys::ignore_children();
        loop {
            let mut polled: Vec<_> = self
                .runs
                .iter()
                .chain([&self.keeper])
                .map(|channel| PollFd::new(channel, PollFlags::IN))
                .collect();
            if rustix::io::retry_on_intr(|| poll(&mut polled, None)).is_err() {
                return;
            }
            let Some(ready) = polled.iter().position(|fd| !fd.revents().is_empty()) else {
                continue;
            };
            self = match self.runs.get(ready).map(Channel::receive) {
                Some(Ok(Some((need, fds)))) => self.help(need, fds),
                Some(_) => {
                    self.runs.swap_remove(ready);
                    self
                }
                None => match self.keeper.receive() {
                    Ok(Some((request, fds))) => self.answer(request, fds),
                    _ => return,
                },
            };
        }
    }

    fn answer(self, request: Request, fds: Vec<OwnedFd>) -> Self {
        let _ = match request {
            Request::Run(plan) => return self.run(*plan, fds),
            Request::Socket(socket) => match socket.open() {
                Ok(socket) => self.keeper.send(&0, &[socket.as_fd()]),
                Err(error) => self.keeper.send(&error.raw_os_error().unwrap_or(libc::EINVAL), &[]),
            },
            Request::Edit => {
                self.runs.iter().for_each(|run| drop(run.send(&(), &borrow_all(&fds))));
                self.keeper.send(&Answer::Ok(()), &borrow_all(&self.views))
            }
        };
        self
    }

    fn run(mut self, mut plan: Plan, mut fds: Vec<OwnedFd>) -> Self {
        if fds.is_empty() {
            return self;
        }
        let owner = Channel::from(fds.remove(0));
        plan.mounts.iter_mut().for_each(|mount| self.layered.settle(&mut mount.source, self.site));
        let network = if plan.own_network { UnshareFlags::NEWNET } else { UnshareFlags::empty() };
        let fork = || {
            io::Result::Ok((
                Channel::pair()?,
                self.single.fork(UnshareFlags::NEWNS | UnshareFlags::NEWPID | network)?,
            ))
        };
        match fork().during(Part::Namespaces) {
            Ok(((ours, _), Forked::Parent)) => self.runs.push(ours),
            Ok(((ours, holder), Forked::Child)) => {
                let init =
                    Init { plan: &plan, site: self.site, as_root: self.as_root, owner, holder };
                drop((ours, self));
                sys::exit_after(|| init.live(fds));
            }
            Err(error) => drop(owner.send(&Report::Failed(error), &[])),
        }
        self
    }

    /// Readies folders for a held rename. That can take a while, and must outlast a run that is killed.
    fn help(self, Need { call, folders }: Need, listener: Vec<OwnedFd>) -> Self {
        let resume = || listener.iter().for_each(|listener| sys::resume_call(listener, call));
        let folders = folders
            .iter()
            .filter_map(|(tree, folder)| Some((rebuilder(self.site, &self.views, *tree)?, folder)));
        let folders: Vec<_> =
            folders.filter(|(rebuilder, folder)| rebuilder.is_stuck(folder.as_ref())).collect();
        match (!folders.is_empty()).then(|| self.single.fork(UnshareFlags::empty())) {
            Some(Ok(Forked::Parent)) => {}
            Some(Ok(Forked::Child)) => {
                drop((self.keeper, self.runs));
                sys::exit_after(|| {
                    // After a failure the rename fails as it would have, and `mv` falls back to copying.
                    let _ = folders
                        .iter()
                        .try_for_each(|(rebuilder, folder)| rebuilder.rebuild(folder.as_ref()));
                    resume();
                });
            }
            _ => resume(),
        }
        self
    }
}
