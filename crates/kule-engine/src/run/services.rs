//! Starting a project's services before a run.

use std::io::{Read, Seek, SeekFrom};
use std::os::fd::AsFd;

use kule_keeper::{Service, Starting};
use kule_sandbox::{HAS_NAMESPACES, Role, Stream};
use kule_tree::{Dir, Lock, TreePath};

use super::output::last_lines;
use super::{Launch, Openings};
use crate::settings::{self, Project};
use crate::{Engine, Limits, Result, Task, shown};

/// Runs `$2` with its output in the log `$1` of the folder `$0`. With `$3`, leaves it running and succeeds when that does.
const SCRIPT: &str = r#"mkdir -p "$0" && exec > "$0/$1.log" 2>&1 || exit
[ -n "$3" ] || exec /bin/sh -c "$2"
/bin/sh -c "$2" &
until /bin/sh -c "$3" > /dev/null 2>&1; do
    kill -0 $! 2> /dev/null || wait $! || exit
    sleep 0.05
done"#;

const LOGS: &str = "/run/services";
const TAIL_BYTES: u64 = 2048;
const TAIL_LINES: usize = 5;

impl Engine {
    /// Waits until the services are ready. They stay while the result does, and then as long as the task is live.
    ///
    /// One that fails is told of, and does not stop the run, which may be meant to mend it.
    pub(super) fn serve(&self, task: &Task, project: &Project, first: &Launch) -> Result<Starting> {
        // They outlive the run that starts them, so they get none of its openings.
        let launch = Launch {
            argv: project.services.values().map(|service| service.run.clone().into()).collect(),
            cwd: task.workspace.clone(),
            stdio: [Stream::Null; 3],
            streams: Vec::new(),
            agent: None,
            openings: Openings { patience: first.openings.patience, ..Openings::default() },
            open_files: first.open_files,
        };
        let (network, directions) = self.network(task, &launch)?;
        let held = self.hold(task)?;
        let mut plan = held.plan(&launch, &held.kit(&launch)?, project, directions)?;
        plan.limits = super::limits::of_sandbox(Limits { time: None, ..self.config()?.limits });
        let service = |(name, settings::Service { run, ready }): (&String, &settings::Service)| {
            let mut plan = plan.clone();
            plan.argv =
                ["/bin/sh", "-c", SCRIPT, LOGS, name, run, ready.as_deref().unwrap_or_default()]
                    .map(Into::into)
                    .into();
            plan.role = if ready.is_some() { Role::ServiceThatTells } else { Role::Service };
            Service { name: name.clone(), plan }
        };
        self.store.forget_pending(&task.id)?;
        let serving = Lock::shared(&held.folder().join("serving"))?;
        let services = project.services.iter().map(service).collect();
        let starting = held.keeper().start_services(
            services,
            network.unwrap_or_default(),
            serving.file().as_fd(),
        )?;
        drop((held, serving));

        let logs =
            if HAS_NAMESPACES { LOGS.into() } else { shown(&self.home.task(&task.id).join(LOGS)) };
        for trouble in starting.wait() {
            let name = &trouble.name;
            self.front.notice(&format!(
                "service {name} {}; its output is in {logs}/{name}.log in the task",
                trouble.what
            ));
            self.log_tail(task, name)
                .iter()
                .flatten()
                .for_each(|line| self.front.notice(&format!("{name}: {line}")));
        }
        Ok(starting)
    }

    fn log_tail(&self, task: &Task, name: &str) -> Option<Vec<String>> {
        let folder = Dir::open(&self.home.task(&task.id))
            .ok()?
            .descend(&TreePath::new("run/services")?)
            .ok()?;
        let ((mut log, stat), mut tail) =
            (folder.open_file(format!("{name}.log").as_bytes()).ok()?, Vec::new());
        log.seek(SeekFrom::Start(stat.size.saturating_sub(TAIL_BYTES))).ok()?;
        log.take(TAIL_BYTES).read_to_end(&mut tail).ok()?;
        Some(last_lines(&tail, TAIL_LINES))
    }
}
