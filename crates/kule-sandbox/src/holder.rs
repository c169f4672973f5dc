//! The process that starts each run. On Linux it lives in the task's namespaces, and keeps its copy mounted.

use std::io;
use std::net::{SocketAddr, TcpListener, UdpSocket};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::net::{AddressFamily, SocketType};
use serde::{Deserialize, Serialize};

use crate::error::During;
use crate::os::{self, Room};
use crate::run::Init;
use crate::sys::{self, Forked, SingleThreaded};
use crate::{Channel, Identity, Part, Plan, Report, SetupError, Site, borrow_all};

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
        let (outside, inside) = (Identity::outside(), Identity::inside());
        if let Forked::Child = os::fork_holder(single).during(Part::Namespaces)? {
            drop(ours);
            sys::exit_after(|| {
                let room = Room::furnish(site, outside, inside);
                let _ = theirs.send(&room.as_ref().map(drop), &[]);
                if let Ok(room) = room {
                    Inside { single, site, room, keeper: theirs, runs: Vec::new() }.serve();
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
        let sent = self.0.send(&Request::Run(Box::new(plan)), fds);
        sent.and_then(|()| self.0.await_receipt()).during(Part::Process)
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

pub(crate) struct Inside<'a> {
    pub single: SingleThreaded,
    pub site: &'a Site,
    pub room: Room,
    pub keeper: Channel,
    /// A channel to the init of each live run, which ends the run when it closes.
    pub runs: Vec<Channel>,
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
            Request::Run(plan) => {
                self.keeper.give_receipt();
                return self.run(*plan, fds);
            }
            Request::Socket(socket) => match socket.open() {
                Ok(socket) => self.keeper.send(&0, &[socket.as_fd()]),
                Err(error) => self.keeper.send(&error.raw_os_error().unwrap_or(libc::EINVAL), &[]),
            },
            Request::Edit => {
                self.runs.iter().for_each(|run| drop(run.send(&(), &borrow_all(&fds))));
                self.keeper.send(&Answer::Ok(()), &borrow_all(&self.room.views))
            }
        };
        self
    }

    fn run(mut self, mut plan: Plan, mut fds: Vec<OwnedFd>) -> Self {
        if fds.is_empty() {
            return self;
        }
        let owner = Channel::from(fds.remove(0));
        self.room.settle(&mut plan, self.site);
        let fork = || io::Result::Ok((Channel::pair()?, os::fork_init(self.single, &plan)?));
        match fork().during(Part::Namespaces) {
            Ok(((ours, _), Forked::Parent)) => self.runs.push(ours),
            Ok(((ours, holder), Forked::Child)) => {
                let (init, as_root) = (Init { site: self.site, owner, holder }, self.room.as_root);
                drop((ours, self));
                sys::exit_after(|| init.live(plan, as_root, fds));
            }
            Err(error) => drop(owner.send(&Report::Failed(error), &[])),
        }
        self
    }
}
