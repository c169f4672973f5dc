//! Making a task on a folder.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use kule_git::Layout;
use kule_policy::Policy;
use kule_sandbox::AbsPath;
use kule_tree::{Dir, LeftOut, Request, TreePath, Why, random_hex};

use crate::copy::{Backend, Spec, restamper};
use crate::gc::Sweep;
use crate::settings::{CopySettings, Project};
use crate::store::{Durability, pack};
use crate::trees::{Trees, top_of};
use crate::{
    Allow, Engine, Error, Happening, Pending, Result, SecretFile, Task, escape, few, now, shown,
};

pub struct Created {
    pub task: Task,
    /// What the folder holds and the task does not.
    pub left_out: Vec<LeftOut>,
    pub secret_files: Vec<SecretFile>,
    /// What names the workspace by its path, where the copy has another.
    pub tied: Vec<PathBuf>,
    pub git_shortfall: Option<&'static str>,
}

impl Created {
    /// Those of its files outside git's folder.
    pub(crate) fn masked_keys(&self) -> impl Iterator<Item = (&SecretFile, &String)> {
        let files = self.secret_files.iter();
        let masked = files.filter(|file| !file.is_tracked && !kule_git::is_in_git(&file.path));
        masked.flat_map(|file| file.keys.iter().map(move |key| (file, key)))
    }

    /// What of the folder the task does not have, in lines that are safe to print.
    pub fn notes(&self) -> Vec<String> {
        let reasons = [
            (Why::Special, "sockets, FIFOs and devices"),
            (Why::Unreadable, "not readable"),
            (Why::Mount, "on another disk"),
            (
                Why::BigCache,
                "build caches over 2 GiB; `keep` under [copy] in .kule/project.toml copies one",
            ),
        ];
        let left_out = reasons.map(|(why, reason)| {
            let paths =
                few(self.left_out.iter().filter(|left| left.why == why).map(|left| &left.path));
            (format!("left out of the task ({reason}): "), paths, "")
        });
        let named = |is_tracked: bool| {
            let files = self.secret_files.iter().filter(|file| file.is_tracked == is_tracked);
            few(files.map(|file| format!("{} ({})", file.path, few(file.keys.iter().map(escape)))))
        };
        let in_history =
            few(self.secret_files.iter().flat_map(|file| &file.in_history).map(escape));
        let secrets = [
            (
                "masked in the task: ".into(),
                named(false),
                "\n  `kule secrets add NAME --host HOST` lets tasks use one unseen; `kule secrets reveal NAME` shows it",
            ),
            ("not masked, since git tracks it: ".into(), named(true), ""),
            (
                "git's history holds the masked value of ".into(),
                in_history,
                ", and the task can read it there",
            ),
        ];
        let tied = (
            "these still refer to your folder, which the task cannot see: ".into(),
            few(self.tied.iter().map(|path| shown(path))),
            "\n  on macOS the copy has another path, so make them anew in the task",
        );
        let notes = left_out
            .into_iter()
            .chain(secrets)
            .chain([tied])
            .filter(|(_, names, _)| !names.is_empty());
        let notes = notes.map(|(before, names, after)| format!("{before}{names}{after}"));
        notes.chain(self.git_shortfall.map(Into::into)).collect()
    }
}

impl Engine {
    pub fn create_task(
        &mut self,
        folder: &Path,
        name: Option<&str>,
        allow: Allow,
    ) -> Result<Created> {
        if !self.store.is_on_disk() {
            self.check_for_task(folder, name)?;
            self.settle()?;
        }
        self.make_task(folder, name, allow)
    }

    /// Finds bad input before the home is made for it.
    fn check_for_task(&self, folder: &Path, name: Option<&str>) -> Result<(PathBuf, CopySettings)> {
        let workspace = self.checked_workspace(folder)?;
        name.map(|name| self.check_name(&workspace, name)).transpose()?;
        Policy::new(&self.policy_sources(&workspace)?)?;
        let (settings, _) = (Project::in_folder(&workspace)?.copy, Backend::forced()?);
        check_read_only(&workspace, &settings)?;
        Dir::open(&workspace)?;
        Ok((workspace, settings))
    }

    pub(crate) fn make_task(
        &self,
        folder: &Path,
        name: Option<&str>,
        allow: Allow,
    ) -> Result<Created> {
        let (workspace, settings) = self.check_for_task(folder, name)?;

        let held_off = self.home.hold_off_gc()?;
        let backend = Backend::forced()?.map_or_else(|| self.probe_backend(), Ok)?;
        let linked = Layout::of(workspace.clone())
            .linked
            .filter(|linked| !self.home.root.starts_with(linked));
        let layout = Layout { workspace: workspace.clone(), linked };
        let trees = Trees::of_user(&layout)?;
        let masker = self.masker(&layout, &trees)?;
        let (mut spec, mut left_out) =
            (Spec { backend, folders: Vec::new(), settings }, Vec::new());
        let mut is_replaced = false;
        // A commit that is under way must not be copied half done.
        let between_commits = self.between_commits(&workspace)?;
        for (tree, real) in [&workspace].into_iter().chain(&layout.linked).enumerate() {
            let taken = self.home.snapshots(real).take(&Request {
                workspace: &trees.0[tree],
                exclusions: &spec.settings.exclusions(tree, &masker),
                keep_cache: &|path, bytes| {
                    spec.settings.keep.contains(path) || self.keeps_cache(real, path, bytes)
                },
                restamp: &restamper(),
                boot: &self.epoch(),
                progress: self.front.progress(),
            })?;
            is_replaced |= taken.replaces_another;
            left_out.extend(
                taken
                    .left_out
                    .into_iter()
                    .map(|left| LeftOut { path: top_of(tree).join(left.path.as_bytes()), ..left }),
            );
            spec.folders.push((AbsPath::real(real)?, taken.generation));
        }
        drop(between_commits);
        self.note_npmrcs(&workspace, &masker)?;
        let task = self.add_task(&spec, name, allow, None)?;
        drop(held_off);
        if is_replaced {
            self.sweep_later(Sweep::Layers);
        }
        let git_shortfall = self.git_shortfall(&layout);
        let mut tied = Vec::new();
        if !kule_sandbox::HAS_NAMESPACES {
            tied.extend(
                kule_tools::tied_to(&workspace)
                    .into_iter()
                    .chain(layout.linked.map(|_| ".git".into())),
            );
        }
        Ok(Created {
            task,
            left_out,
            secret_files: self.secret_files(&masker),
            tied,
            git_shortfall,
        })
    }

    pub(super) fn add_task(
        &self,
        spec: &Spec,
        name: Option<&str>,
        allow: Allow,
        from: Option<&str>,
    ) -> Result<Task> {
        let mut id = random_hex(4)?;
        while self.home.task(&id).exists() || !self.store.commits_of(&id)?.is_empty() {
            id = random_hex(4)?;
        }
        let task = Task {
            id,
            name: name.map(str::to_owned),
            workspace: spec.layout().workspace,
            created: now(),
            allow,
            spec: pack(spec)?,
        };
        let (folder, id) = (self.home.task(&task.id), &task.id);
        let modes: Vec<u32> = spec
            .folders
            .iter()
            .map(|(real, _)| real.metadata().map_or(0o755, |top| top.mode() & 0o7777))
            .collect();
        let add = || {
            self.lay_out(&folder, spec, &modes)?;
            // `gc` frees a task's folder if the task is not on record.
            self.store.transaction(Durability::Durable, || {
                self.store.add_task(&task, &self.epoch())?;
                self.store.set_pending(id, "", Pending::default(), &[])?;
                self.store.note(id, &Happening::Created { from: from.map(str::to_owned) })
            })
        };
        add()
            .inspect_err(|_| drop(self.home.discard(&folder).and_then(|()| self.empty_trash())))?;
        Ok(task)
    }

    /// The user is asked once about each cache.
    fn keeps_cache(&self, workspace: &Path, path: &TreePath, bytes: u64) -> bool {
        let key = format!("keep {}", shown(&workspace.join(path.as_path())));
        if let Ok(Some(answer)) = self.store.fact(&key) {
            return answer == "true";
        }
        let answer = self.front.keep_cache(path, bytes);
        answer
            .inspect(|answer| drop(self.store.set_fact(&key, &answer.to_string())))
            .unwrap_or(false)
    }
}

fn check_read_only(workspace: &Path, settings: &CopySettings) -> Result<()> {
    let is_no_folder = |path: &&TreePath| {
        let real = workspace.join(path.as_path());
        real.symlink_metadata().is_ok()
            && !(real.is_dir() && real.canonicalize().is_ok_and(|found| found == real))
    };
    match settings.read_only.iter().find(is_no_folder) {
        Some(path) => Err(Error::new(
            format!(".kule/project.toml: {path} under `read_only` is a file or a link"),
            "name a real folder of the project",
        )),
        None => Ok(()),
    }
}
