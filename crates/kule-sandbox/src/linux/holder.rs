//! The process that lives in a task's namespaces, keeps its copy mounted and starts each run.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::thread::UnshareFlags;
use serde::{Deserialize, Serialize};

use super::init::{Init, Need};
use super::rebuild::Rebuilder;
use super::sys::{self, Forked, SingleThreaded};
use super::{namespaces, overlay};
use crate::error::During;
use crate::{Channel, Identity, Overlay, Part, Plan, Report, SetupError};

/// The handle on a holder. Dropping it ends the holder and all its runs.
pub struct Holder(Channel);

#[derive(Serialize, Deserialize)]
enum Request {
    Listen,
    View,
    /// Comes with the run's channel and its passed streams.
    Run(Box<Plan>),
}

type Answer = Result<(), SetupError>;

impl Holder {
    /// Forks the holder. The caller has one thread, and has read no secret: each run's init is a copy of it.
    ///
    /// Descriptors that are open now stay open until the copy is unmounted.
    pub fn start(overlay: &Overlay) -> Result<Self, SetupError> {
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
                let ready = namespaces::furnish(outside, inside).and_then(|()| {
                    let view = overlay::mount(overlay).during(Part::Copy)?;
                    Rebuilder { overlay, view: view.as_fd() }
                        .finish_interrupted()
                        .during(Part::Copy)?;
                    Ok(view)
                });
                let _ = theirs.send(&ready.as_ref().map(drop), &[]);
                if let Ok(view) = ready {
                    Inside {
                        single,
                        overlay,
                        view,
                        keeper: theirs,
                        runs: Vec::new(),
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

    /// A socket that listens on the task's loopback.
    pub fn listen(&mut self) -> Result<TcpListener, SetupError> {
        self.fetch(&Request::Listen).map(TcpListener::from)
    }

    /// The top folder of the mounted copy.
    pub fn view(&mut self) -> Result<OwnedFd, SetupError> {
        self.fetch(&Request::View)
    }

    /// Starts a run. `fds` are the channel on which it reports, then its passed streams.
    pub fn run(&mut self, plan: Plan, fds: &[BorrowedFd<'_>]) -> Result<(), SetupError> {
        self.0.send(&Request::Run(Box::new(plan)), fds).during(Part::Process)
    }

    fn fetch(&self, request: &Request) -> Result<OwnedFd, SetupError> {
        self.0.send(request, &[]).during(Part::Process)?;
        self.answer()?.pop().ok_or("a descriptor did not arrive").during(Part::Process)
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

struct Inside<'a> {
    single: SingleThreaded,
    overlay: &'a Overlay,
    view: OwnedFd,
    keeper: Channel,
    /// A channel to the init of each live run, which ends the run when it closes.
    runs: Vec<Channel>,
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
        let wanted: Result<OwnedFd, SetupError> = match request {
            Request::Run(plan) => return self.run(&plan, fds),
            Request::Listen => {
                TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map(Into::into).during(Part::Network)
            }
            Request::View => self.view.try_clone().during(Part::Copy),
        };
        let _ = self
            .keeper
            .send(&wanted.as_ref().map(drop), wanted.as_ref().map(AsFd::as_fd).ok().as_slice());
        self
    }

    fn run(mut self, plan: &Plan, mut fds: Vec<OwnedFd>) -> Self {
        if fds.is_empty() {
            return self;
        }
        let owner = Channel::from(fds.remove(0));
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
                    Init { plan, overlay: self.overlay, as_root: self.as_root, owner, holder };
                drop((ours, self));
                sys::exit_after(|| init.live(fds));
            }
            Err(error) => drop(owner.send(&Report::Failed(error), &[])),
        }
        self
    }

    /// Readies folders for a held rename. That can take a while, and must outlast a run that is killed.
    fn help(self, Need { call, mut folders }: Need, listener: Vec<OwnedFd>) -> Self {
        let rebuilder = Rebuilder { overlay: self.overlay, view: self.view.as_fd() };
        let resume = || listener.iter().for_each(|listener| sys::resume_call(listener, call));
        folders.retain(|folder| rebuilder.is_stuck(folder.as_ref()));
        match (!folders.is_empty()).then(|| self.single.fork(UnshareFlags::empty())) {
            Some(Ok(Forked::Parent)) => {}
            Some(Ok(Forked::Child)) => {
                drop((self.keeper, self.runs));
                sys::exit_after(|| {
                    // After a failure the rename fails as it would have, and `mv` falls back to copying.
                    let _ =
                        folders.iter().try_for_each(|folder| rebuilder.rebuild(folder.as_ref()));
                    resume();
                });
            }
            _ => resume(),
        }
        self
    }
}
