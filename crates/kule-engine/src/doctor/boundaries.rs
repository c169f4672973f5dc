//! Running the probe in a task of a throwaway workspace.

use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::path::Path;
use std::{env, fs};

use kule_keeper::Keeper;
use kule_sandbox::{AbsPath, Stream};
use kule_tree::{Dir, random_hex, remove_tree};

use super::probe::{PROBE, TRIES, Targets, WRITTEN, pid_namespace};
use super::{Finding, Health, machine};
use crate::copy::Backend;
use crate::{Allow, Engine, Error, Launch, News, Openings, Result, Task};

impl Engine {
    /// Also returns how the copy was made, if the sandbox came up.
    pub(super) fn try_boundaries(&self) -> Result<(Vec<Finding>, Option<Backend>)> {
        // On the disk of the real tasks, and with nothing of theirs.
        let (probes, name) = (self.home.root.join("probes"), format!("doctor-{}", random_hex(4)?));
        let scratch = probes.join(&name);
        fs::create_dir_all(scratch.join("project"))?;
        let tried = self.try_in(&scratch);
        for task in fs::read_dir(scratch.join("home/tasks")).into_iter().flatten().flatten() {
            let _ = Keeper::stop(&task.path());
        }
        remove_tree(&Dir::open(&probes)?, name.as_bytes())?;
        Ok(match tried {
            Ok((findings, backend)) => (findings, Some(backend)),
            Err(error) => (vec![machine::with_cure(error)], None),
        })
    }

    fn try_in(&self, scratch: &AbsPath) -> Result<(Vec<Finding>, Backend)> {
        let mut engine = Engine::open(
            Some(scratch.join("home").to_path_buf()),
            Box::new(crate::gc::Nobody::default()),
        )?;
        let task = engine.create_task(&scratch.join("project"), None, Allow::default())?.task;
        let (listener, socket) =
            (TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?, format!("kule-{}", random_hex(8)?));
        let _socket = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&socket)?)?;
        fs::write(scratch.join("private"), "")?;
        let own = [scratch.join("private"), self.home.database()].map(|path| path.to_path_buf());
        let private = self
            .validator(&[])
            .credentials()
            .iter()
            .filter(|path| !scratch.starts_with(path))
            .chain(&own)
            .map(Into::into)
            .collect();
        let targets = Targets {
            private,
            port: listener.local_addr()?.port(),
            socket,
            processes: pid_namespace()?.into(),
        };

        let mut kept = engine.run_probe(&task, &env::current_exe()?, &targets)?;
        listener.set_nonblocking(true)?;
        let is_unreached = listener.accept().is_err();
        kept.iter_mut()
            .zip(TRIES)
            .filter(|(_, (what, _))| what.starts_with("your loopback"))
            .for_each(|(kept, _)| *kept &= is_unreached);
        let is_in_copy =
            engine.review(&task)?.effects.len() == 1 && !task.workspace.join(WRITTEN).exists();
        let promises = [("writes go to a copy, and are found", is_in_copy)]
            .into_iter()
            .chain(TRIES.map(|(what, _)| what).into_iter().zip(kept));
        let finding = |(what, is_kept)| match is_kept {
            true => Finding::new(Health::Ok, what),
            false => Finding::new(Health::Fail, format!("this does not hold: {what}"))
                .with_fix(["run nothing that you do not trust, and report this"]),
        };
        let backend = engine.hold(&task)?.spec.backend;
        Ok((promises.map(finding).collect(), backend))
    }

    fn run_probe(
        &self,
        task: &Task,
        program: &Path,
        targets: &Targets,
    ) -> Result<[bool; TRIES.len()]> {
        let ((stdin, mut orders), (answers, stdout)) = (io::pipe()?, io::pipe()?);
        let launch = Launch {
            argv: vec![program.into(), PROBE.into()],
            cwd: task.workspace.clone(),
            stdio: [Stream::Passed, Stream::Passed, Stream::Null],
            streams: vec![stdin.into(), stdout.into()],
            agent: None,
            openings: Openings { read: vec![program.into()], ..Openings::default() },
            open_files: None,
        };
        let running = self.start(task, launch)?;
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
