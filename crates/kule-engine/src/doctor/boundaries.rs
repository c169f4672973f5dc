//! Running the probe in a task of a throwaway workspace.

use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use kule_sandbox::Stream;
use kule_tree::random_hex;

use super::probe::{PROBE, TRIES, Targets, WRITTEN, pid_namespace};
use super::{Finding, Health, machine};
use crate::copy::Backend;
use crate::run::{PROGRAM, own_program};
use crate::{Engine, Error, Launch, News, Openings, Result, Task};

impl Engine {
    /// Also returns how the copy was made, if the sandbox came up.
    pub(super) fn try_boundaries(&self) -> (Vec<Finding>, Option<Backend>) {
        match self.scratch().and_then(|scratch| self.try_in(&scratch.task)) {
            Ok((findings, backend)) => (findings, Some(backend)),
            Err(error) => (vec![machine::with_cure(error)], None),
        }
    }

    fn try_in(&self, task: &Task) -> Result<(Vec<Finding>, Backend)> {
        let (listener, socket) =
            (TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?, format!("kule-{}", random_hex(8)?));
        let _socket = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&socket)?)?;
        let private = self
            .validator(&[])
            .credentials()
            .iter()
            .map(Into::into)
            .chain([self.home.database().as_os_str().into()])
            .collect();
        let targets = Targets {
            private,
            port: listener.local_addr()?.port(),
            socket,
            processes: pid_namespace()?.into(),
        };

        let mut kept = self.run_probe(task, &targets)?;
        listener.set_nonblocking(true)?;
        let is_unreached = listener.accept().is_err();
        kept.iter_mut()
            .zip(TRIES)
            .filter(|(_, (what, _))| what.starts_with("your loopback"))
            .for_each(|(kept, _)| *kept &= is_unreached);
        let is_in_copy =
            self.review(task)?.effects.len() == 1 && !task.workspace.join(WRITTEN).exists();
        let promises = [("writes go to a copy, and are found", is_in_copy)]
            .into_iter()
            .chain(TRIES.map(|(what, _)| what).into_iter().zip(kept));
        let finding = |(what, is_kept)| match is_kept {
            true => Finding::new(Health::Ok, what),
            false => Finding::new(Health::Fail, format!("this does not hold: {what}"))
                .with_fix(["run nothing that you do not trust, and report this"]),
        };
        let backend = self.hold(task)?.spec.backend;
        Ok((promises.map(finding).collect(), backend))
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
        let running = self.start_with(task, launch, vec![own_program()?])?;
        running.wait()?;
        orders.write_all(&serde_json::to_vec(targets).map_err(io::Error::from)?)?;
        drop(orders);
        let kept = serde_json::from_reader(answers);
        while !matches!(running.wait()?, News::Ended(_)) {}
        kept.map_err(|_| {
            Error::new(
                "the probe failed in the sandbox",
                "`kule exec --explain -- true` may say why",
            )
        })
    }
}
