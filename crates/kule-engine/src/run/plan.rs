//! What a run may see of the files.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use kule_git::UserConfig;
use kule_sandbox::{AbsPath, HAS_NAMESPACES, Mount, Plan, Role, Source, system_mounts};
use kule_tools::{Cover, Kind, Kit};

use super::Launch;
use super::environment::{GIT_CONFIG, environment, shell, user_name};
use super::network::Directions;
use crate::copy::{Area, Held, clone_of};
use crate::home_layer::COMMANDS;
use crate::settings::Project;
use crate::tools::refusal;
use crate::{Engine, Error, Result, Task, shown};

const GIT_EXCLUDES: &str = "/run/kule/gitignore";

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
        let (mut mounts, config) = (self.mounts(kit, own_home)?, self.user_config());
        self.in_area(Area::Home(own_home.into())).seed(kit)?;
        let files = directions.files.into_iter().map(|(at, text)| (at, text.into_bytes()));
        let excludes = self.git_excludes(&config.excludes)?;
        let git = [git_config(&config, excludes.as_ref()), directions.git_config.into()].concat();
        let files = files.chain([(GIT_CONFIG, git)]);
        mounts.extend(files.map(|(at, text)| Mount::new(at, Source::File(text))).chain(excludes));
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

    /// A real file, since git's settings name it by the path at which the run finds it.
    fn git_excludes(&self, text: &[u8]) -> Result<Option<Mount>> {
        if text.is_empty() {
            return Ok(None);
        }
        let file = self.folder().join("gitignore");
        if !std::fs::read(&file).is_ok_and(|old| old == text) {
            crate::history::replace_file(&file, text)?;
        }
        Ok(Some(Mount::new(GIT_EXCLUDES, Source::ReadOnly(file))))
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

pub(crate) fn own_folder(folder: AbsPath) -> Result<Source> {
    DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    Ok(Source::Writable(folder))
}

fn absolute(path: &Path) -> Result<AbsPath> {
    AbsPath::new(path).ok_or_else(|| {
        Error::new(format!("{} is not a plain absolute path", shown(path)), "give it without `..`")
    })
}

/// The system's git settings, with the user's name and ignore rules. A repack that nobody asked for would copy the whole history into the task.
fn git_config(config: &UserConfig, excludes: Option<&Mount>) -> Vec<u8> {
    let mut text =
        b"[include]\npath = /etc/gitconfig\n[gc]\nauto = 0\n[maintenance]\nauto = false\n".to_vec();
    let settings = [
        ("user", "name", config.name.as_ref().map(|name| &name[..])),
        ("user", "email", config.email.as_ref().map(|email| &email[..])),
        (
            "core",
            "excludesFile",
            excludes.map(|file| file.seen_at().as_os_str().as_encoded_bytes()),
        ),
    ];
    for (section, key, value) in settings {
        let Some(value) = value else { continue };
        text.extend(format!("[{section}]\n{key} = \"").bytes());
        for &byte in value.iter().filter(|byte| !byte.is_ascii_control()) {
            text.extend(matches!(byte, b'"' | b'\\').then_some(b'\\').into_iter().chain([byte]));
        }
        text.extend(b"\"\n");
    }
    text
}
