//! What a run may see of the files.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use kule_registry::NPMRC;
use kule_sandbox::{AbsPath, HAS_NAMESPACES, Mount, Plan, Role, Source, system_mounts};
use kule_tools::{Cover, Kind, Kit};

use super::Launch;
use super::environment::{environment, shell, user_name};
use super::network::Directions;
use crate::copy::{Area, Held, clone_of};
use crate::home_layer::COMMANDS;
use crate::settings::Project;
use crate::tools::refusal;
use crate::{Engine, Error, Result, Task, shown};

/// The folders that a task has to itself, and where they appear.
const PRIVATE: [(&str, &str); 3] = [("tmp", "/tmp"), ("var-tmp", "/var/tmp"), ("run", "/run")];

impl Engine {
    /// Where a task's commands find a path of its workspace.
    pub fn inside(&self, task: &Task, path: &Path) -> PathBuf {
        match path.strip_prefix(&task.workspace) {
            Ok(rest) if !HAS_NAMESPACES => {
                clone_of(&self.home.task(&task.id)).join(rest).to_path_buf()
            }
            _ => path.into(),
        }
    }
}

impl Held<'_> {
    /// What a launch gets of the user's machine.
    pub(super) fn kit(&self, launch: &Launch) -> Result<Kit> {
        let copied: Vec<PathBuf> =
            self.spec.folders.iter().map(|(real, _)| real.to_path_buf()).collect();
        let mut kit =
            self.engine.kit(&[copied, vec![self.engine.project_around(self.task)]].concat())?;
        if let Some(agent) = launch.agent.as_ref().filter(|agent| agent.is_trusted) {
            agent.add_own_files(&mut kit, &self.engine.inside(self.task, &self.task.workspace));
        }
        for path in &launch.openings.read {
            kit.add(path, "--read").map_err(|why| refusal(path, &why))?;
        }
        for path in launch.agent.iter().flat_map(|agent| &agent.needs) {
            kit.add_need(path, "the agent").map_err(|why| {
                Error::new(
                    format!("the agent is installed in {}, which {why}", shown(path)),
                    "install it in a folder of its own",
                )
            })?;
        }
        // One that has become a link could lead anywhere.
        let shown_as_they_are = self
            .spec
            .settings
            .read_only
            .iter()
            .map(|path| self.task.workspace.join(path.as_path()));
        for path in shown_as_they_are
            .filter(|path| path.is_dir() && path.canonicalize().is_ok_and(|real| real == *path))
        {
            kit.add_part_of_workspace(&path);
        }
        Ok(kit.finish())
    }

    pub(super) fn plan(
        &self,
        launch: &Launch,
        kit: &Kit,
        project: &Project,
        directions: Directions,
    ) -> Result<Plan> {
        let own_home = launch.agent.as_ref().map_or(COMMANDS, |agent| &agent.profile.name);
        let mut mounts = self.mounts(kit, own_home)?;
        self.in_area(Area::Home(own_home.into())).seed(kit)?;
        mounts.extend(self.git_mounts(&directions.git_logins)?);
        for (at, text) in directions.files {
            if at == NPMRC && directions.is_for_bun_or_deno {
                mounts.extend(npmrc_in_home(kit, &text));
            }
            mounts.push(Mount::new(at, Source::File(text.into())));
            mounts.extend((at == NPMRC).then(|| self.npmrc_for_yarn(kit)).flatten());
        }
        let revealed = launch.agent.iter().filter(|agent| agent.is_trusted && !HAS_NAMESPACES);
        let revealed = revealed.flat_map(|agent| &agent.profile.reveal_on_macos);
        mounts.extend(revealed.filter_map(|place| {
            let at = AbsPath::new(kit.place(place))?;
            Some(Mount { source: Source::ReadOnly(AbsPath::real(&at).ok()?), at })
        }));

        Ok(Plan {
            mounts,
            argv: if launch.argv.is_empty() { vec![shell(kit)] } else { launch.argv.clone() },
            env: environment(self.task, launch, kit, project, directions.env),
            cwd: absolute(&launch.cwd)?,
            stdio: launch.stdio,
            own_network: launch.openings.no_network,
            ports: Default::default(),
            umask: self.engine.user.umask,
            open_files: launch.open_files,
            nested: launch.openings.nested,
            explain: launch.openings.explain,
            limits: Default::default(),
            role: Role::Command,
        })
    }

    /// Yarn 1 takes no further `.npmrc` from a variable, but reads that of each folder between the root and the project.
    fn npmrc_for_yarn(&self, kit: &Kit) -> Option<Mount> {
        let top: PathBuf = self.task.workspace.iter().take(2).collect();
        let is_taken =
            kit.shows(&top) || kit.validator.is_copied(&top) || top == kit.validator.home;
        let at = AbsPath::new(top.join(".npmrc")).filter(|_| HAS_NAMESPACES && !is_taken)?;
        Some(Mount { at, source: Source::Link(NPMRC.into()) })
    }

    fn mounts(&self, kit: &Kit, own_home: &str) -> Result<Vec<Mount>> {
        let home = absolute(&kit.validator.home)?;
        let granted: Vec<&Path> =
            kit.grants.keys().map(|path| &**path).filter(|path| kit.shows(path)).collect();
        let mut mounts =
            system_mounts(&user_name(), &home, &granted, &[&self.engine.home.root, &home]);
        let private = PRIVATE.map(|(name, at)| (self.folder().join(name), AbsPath::literal(at)));
        for (folder, at) in private.into_iter().chain([(self.home_folder(own_home), home)]) {
            mounts.push(Mount { at, source: own_folder(folder)? });
        }
        mounts.push(Mount::new("/var/run", Source::Link("/run".into())));
        let copies = self.spec.folders.iter().enumerate();
        mounts.extend(
            copies.map(|(tree, (real, _))| Mount { at: real.clone(), source: Source::Copy(tree) }),
        );

        for (path, grant) in &kit.grants {
            let at = absolute(path)?;
            let has_covers = kit
                .covers
                .range(path.clone()..)
                .next()
                .is_some_and(|(cover, _)| cover.starts_with(path));
            mounts.push(Mount { source: self.source_of(at.clone(), grant.kind, has_covers)?, at });
        }
        let links = kit.links.iter().map(|(name, target)| (name, Source::Link(target.into())));
        let covers = kit.covers.iter().map(|(path, cover)| match cover {
            Cover::Hidden => (path, Source::Hidden),
            Cover::Masked(text) => (path, Source::File(text.clone())),
        });
        let settings =
            kit.own_settings().filter(|setting| !setting.path.starts_with(&kit.validator.home));
        let settings =
            settings.filter_map(|setting| Some((&setting.path, Source::File(setting.masked()?))));
        let stand_ins = kit
            .stand_ins
            .iter()
            .map(|(at, text)| (at, text.clone().map_or(Source::Empty, Source::File)));
        mounts.extend(
            links
                .chain(covers)
                .chain(settings)
                .chain(stand_ins)
                .filter_map(|(at, source)| Some(Mount { at: AbsPath::new(at)?, source })),
        );
        Ok(mounts)
    }

    fn source_of(&self, real: AbsPath, kind: Kind, has_covers: bool) -> Result<Source> {
        let store = self.folder().join("layers").join(crate::home::key(&real));
        let otherwise = match kind {
            Kind::Private => return own_folder(store.join("own")),
            Kind::Cache => Source::Writable(store.join("own")),
            Kind::Toolchain | Kind::ReadOnly => Source::ReadOnly(real.clone()),
        };
        // When the user saves a file by renaming, a cover on the real one falls off. One on an overlay's stays.
        Ok(if !real.is_dir() || (kind == Kind::ReadOnly && !has_covers) {
            Source::ReadOnly(real)
        } else {
            Source::Layered {
                real,
                store,
                is_writable: kind != Kind::ReadOnly,
                otherwise: otherwise.into(),
            }
        })
    }
}

/// The user's masked `~/.npmrc` and then the restated one. Placeholders last one run, so this covers the home's copy.
fn npmrc_in_home(kit: &Kit, restated: &str) -> Option<Mount> {
    let at = AbsPath::new(kit.validator.home.join(".npmrc")).filter(|_| HAS_NAMESPACES)?;
    let own = kit.own_settings().find(|setting| setting.path == *at)?.masked()?;
    Some(Mount { at, source: Source::File([&own[..], b"\n", restated.as_bytes()].concat()) })
}

pub(crate) fn own_folder(folder: AbsPath) -> Result<Source> {
    DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    Ok(Source::Writable(folder))
}

fn absolute(path: &Path) -> Result<AbsPath> {
    AbsPath::new(path).ok_or_else(|| {
        Error::new(format!("{} is not a plain absolute path", shown(path)), "give it without `..`")
    })
}
