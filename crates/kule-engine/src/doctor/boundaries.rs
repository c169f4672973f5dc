//! Running the probe in a task of a throwaway workspace.

use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;

use kule_sandbox::Stream;

use super::probe::{Bait, LOOPBACK, PROBE, TRIES, Targets, WRITTEN};
use super::{Finding, Health, machine};
use crate::copy::Backend;
use crate::run::{PROGRAM, own_program};
use crate::{Engine, Error, Launch, Limits, News, Openings, Result, Task};

/// Holds the machine, its system and the Kule with which every promise was last kept.
const PROVED: &str = "boundaries proved";
const IF_BROKEN: &str = "run nothing that you do not trust, and report this";

/// Each with whether it was kept.
type Promises = Vec<(&'static str, bool)>;

impl Engine {
    /// Refuses to run anything on a machine where the sandbox has not been seen to hold.
    pub(crate) fn prove_boundaries(&self) -> Result<()> {
        if self.store.fact(PROVED)? == Some(this_machine()) {
            return Ok(());
        }
        let (promises, _) = self.try_promises()?;
        match promises.into_iter().find(|(_, is_kept)| !is_kept) {
            None => Ok(()),
            Some((what, _)) => Err(Error::new(
                format!("nothing was run, since on this machine this does not hold: {what}"),
                "`kule doctor` tries each boundary again; report what it prints",
            )),
        }
    }

    /// Also returns how the copy was made, if the sandbox came up.
    pub(super) fn try_boundaries(&self) -> (Vec<Finding>, Option<Backend>) {
        let finding = |(what, is_kept)| match is_kept {
            true => Finding::new(Health::Ok, what),
            false => Finding::new(Health::Fail, format!("this does not hold: {what}"))
                .with_fix([IF_BROKEN]),
        };
        match self.try_promises() {
            Ok((promises, backend)) => (promises.into_iter().map(finding).collect(), Some(backend)),
            Err(error) => (vec![machine::with_cure(error)], None),
        }
    }

    fn try_promises(&self) -> Result<(Promises, Backend)> {
        let scratch = self.scratch()?;
        let promises = self.try_in(&scratch.task)?;
        let is_proved = promises.iter().all(|(_, is_kept)| *is_kept);
        self.store.set_fact(PROVED, &if is_proved { this_machine() } else { String::new() })?;
        Ok((promises, self.hold(&scratch.task)?.spec.backend))
    }

    fn try_in(&self, task: &Task) -> Result<Promises> {
        let (listener, folder) =
            (TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?, self.home.task(&task.id));
        let (bait, _set_out) = Bait::set_out(&folder)?;
        let kit = self.kit(&[])?;
        // The folders on the way to what a task is given show in part.
        let is_on_the_way = |path: &Path| {
            folder.starts_with(path) || kit.grants.keys().any(|grant| grant.starts_with(path))
        };
        let credentials = kit.validator.credentials().iter().filter(|path| !is_on_the_way(path));
        let private =
            credentials.map(Into::into).chain([self.home.database().as_os_str().into()]).collect();
        let targets = Targets { private, port: listener.local_addr()?.port(), bait };

        let kept = self.run_probe(task, &targets)?;
        listener.set_nonblocking(true)?;
        let is_unreached = listener.accept().is_err();
        let is_in_copy =
            self.review(task)?.effects.len() == 1 && !task.workspace.join(WRITTEN).exists();
        let tried = TRIES
            .into_iter()
            .zip(kept)
            .map(|((what, _), is_kept)| (what, is_kept && (what != LOOPBACK || is_unreached)));
        Ok([("writes go to a copy, and are found", is_in_copy)].into_iter().chain(tried).collect())
    }

    fn run_probe(&self, task: &Task, targets: &Targets) -> Result<[bool; TRIES.len()]> {
        let ((stdin, mut orders), (answers, stdout)) = (io::pipe()?, io::pipe()?);
        let launch = Launch {
            argv: vec![PROGRAM.into(), PROBE.into()],
            cwd: task.workspace.clone(),
            stdio: [Stream::Passed, Stream::Passed, Stream::Null],
            streams: vec![stdin.into(), stdout.into()],
            agent: None,
            openings: Openings { without_secrets: true, ..Openings::default() },
            open_files: None,
        };
        let running = self.start_unproved(task, launch, vec![own_program()?], Limits::default())?;
        running.wait()?;
        orders.write_all(&serde_json::to_vec(targets).map_err(io::Error::from)?)?;
        drop(orders);
        let kept = serde_json::from_reader(answers);
        while !matches!(running.wait()?, News::Ended(_)) {}
        kept.map_err(|_| Error::new("Kule's own probe failed in the sandbox", IF_BROKEN))
    }
}

fn this_machine() -> String {
    format!("{:?} {}", rustix::system::uname(), env!("CARGO_PKG_VERSION"))
}
