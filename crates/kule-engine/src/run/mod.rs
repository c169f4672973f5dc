//! Running a command or an agent in a task.

mod connections;
mod environment;
mod explain;
mod git;
mod hatch;
mod limits;
mod network;
mod openings;
mod output;
mod plan;
mod running;
mod services;

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;

use kule_sandbox::{Exceeded, Mount, Order, Stream};
use kule_tree::Lock;
use parking_lot::Mutex;

pub use self::connections::Tally;
use self::explain::Explainer;
pub use self::explain::{KeptAway, Remedy};
pub use self::hatch::Hatch;
pub(crate) use self::hatch::{PROGRAM, own_program};
pub(crate) use self::limits::cgroup_for;
pub use self::limits::{InForce, USUAL_PROCESSES};
pub(crate) use self::network::upstream;
pub use self::openings::{MAX_PATIENCE, Openings};
pub use self::output::Tail;
pub(crate) use self::output::{Captured, Unattended};
pub(crate) use self::plan::own_folder;
pub use self::running::{News, Ran, Running};
use crate::settings::Project;
use crate::store::Durability;
use crate::{Agent, Engine, Errand, Happening, Limits, Result, Task, escape, quoted};

pub struct Launch {
    /// With none, the user's shell runs.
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

impl Engine {
    pub fn start(&self, task: &Task, launch: Launch) -> Result<Running> {
        self.start_with(task, launch, Vec::new())
    }

    pub(crate) fn start_with(
        &self,
        task: &Task,
        launch: Launch,
        mounts: Vec<Mount>,
    ) -> Result<Running> {
        let limits = launch.openings.limits.or(self.config()?.limits);
        self.prove_boundaries()?;
        self.start_unproved(task, launch, mounts, limits)
    }

    pub(crate) fn start_unproved(
        &self,
        task: &Task,
        mut launch: Launch,
        mounts: Vec<Mount>,
        limits: Limits,
    ) -> Result<Running> {
        // This may ask package managers, so it comes before the lock.
        let (network, directions) = self.network(task, &launch)?;
        let mut held = self.hold(task)?;
        let (keeper, folder) = (held.keeper(), held.folder());
        let live = Lock::shared(&folder.join("running"))?;
        // The keeper gets ready while the plan is made.
        let keeper = keeper.wake()?;
        let (kit, project) = (held.kit(&launch)?, Project::in_base(&held.base_view()?)?);
        if !launch.openings.no_setup && self.needs_setup(task, &project.hooks) {
            drop(held);
            self.set_up(task, Errand { openings: &launch.openings, is_cancelled: &|| false })?;
            held = self.hold(task)?;
        }
        let mut _services = None;
        if !(project.services.is_empty() || launch.openings.no_services || network.is_none()) {
            // They can take a while, and other commands need not wait.
            drop(held);
            _services = Some(self.serve(task, &project, &launch)?);
            held = self.hold(task)?;
        }
        let (mut plan, cgroup) =
            (held.plan(&launch, &kit, &project, directions)?, cgroup_for(limits));
        let (own, shared) = launch
            .agent
            .as_ref()
            .map(|agent| held.agent_files(agent, &kit))
            .transpose()?
            .unwrap_or_default();
        // What protects a file of the state lies on top of it.
        plan.mounts.splice(0..0, own);
        plan.mounts.extend(
            mounts.into_iter().chain(launch.agent.iter().flat_map(|agent| agent.mounts.clone())),
        );
        plan.limits = limits::of_sandbox(limits);
        plan.limits.cgroup = cgroup.as_ref().map(|cgroup| cgroup.path().clone());
        self.store.transaction(Durability::Relaxed, || {
            self.store.forget_pending(&task.id)?;
            self.store.note(&task.id, &Happening::Started { command: launch.label() })
        })?;
        let most_on_disk =
            limits.disk.map(|growth| crate::gc::disk_use(&folder).saturating_add(growth));
        let run =
            Arc::new(keeper.run(plan, network, shared, &std::mem::take(&mut launch.streams))?);

        let (logged, database, id) = (run.clone(), self.home.database(), task.id.clone());
        let listener = launch.openings.notices.take();
        let log = move || connections::follow(&logged, &database, &id, listener);
        let exceeded = Arc::new(Mutex::new(None));
        let (watched, why) = (run.clone(), exceeded.clone());
        let end = move || {
            *why.lock() = Some(Exceeded::Disk);
            watched.order(Order::Kill);
        };
        let explainer = || Explainer {
            validator: kit.validator,
            workspace: task.workspace.clone(),
            skipped: held
                .spec
                .settings
                .skip
                .iter()
                .map(|path| task.workspace.join(path.as_path()))
                .collect(),
        };
        Ok(Running {
            run,
            program: escape(
                launch
                    .argv
                    .first()
                    .map_or(&b"your shell"[..], |program| program.as_encoded_bytes()),
            ),
            connections: Some(std::thread::Builder::new().spawn(log)?),
            in_force: InForce { limits, cgroup: cgroup.is_some() },
            cgroup,
            exceeded,
            explainer: launch.openings.explain.then(explainer),
            wanted: Mutex::default(),
            _disk_watch: most_on_disk
                .map(|most| limits::watch_disk(folder.to_path_buf(), most, end))
                .transpose()?,
            _live: live,
        })
    }
}

impl Launch {
    /// The command line, or the agent's name.
    pub fn label(&self) -> String {
        let words = self.argv.iter().map(|word| quoted(&word.to_string_lossy()));
        let line = match self.agent.as_ref().and_then(|agent| agent.label.clone()) {
            Some(name) => name,
            None if self.argv.is_empty() => "a shell".into(),
            None => words.collect::<Vec<_>>().join(" "),
        };
        line[..line.floor_char_boundary(1000)].to_owned()
    }
}
