//! What a run may see: its files and its environment.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;

use kule_git::UserConfig;
use kule_sandbox::{AbsPath, Mount, Plan, Source, system_mounts};
use rustix::fs::Mode;

use super::Launch;
use super::network::Directions;
use crate::copy::Held;

use crate::{Error, Result, shown};

/// The user's variables that say how to behave, and hold no secret. Those that start with `LC_` pass too.
const PASSED: [&str; 17] = [
    "PATH",
    "LANG",
    "LANGUAGE",
    "TZ",
    "TERM",
    "COLORTERM",
    "TERM_PROGRAM",
    "NO_COLOR",
    "FORCE_COLOR",
    "CLICOLOR",
    "CLICOLOR_FORCE",
    "COLUMNS",
    "LINES",
    "EDITOR",
    "VISUAL",
    "PAGER",
    "CI",
];
const USUAL_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
const GIT_CONFIG: &str = "/run/kule/gitconfig";

const GIT_EXCLUDES: &str = "/run/kule/gitignore";

/// The folders that a task has to itself, and where they appear.
const PRIVATE: [(&str, &str); 3] = [("tmp", "/tmp"), ("var-tmp", "/var/tmp"), ("run", "/run")];

impl Held<'_> {
    pub(super) fn plan(&self, launch: &Launch, directions: Directions) -> Result<Plan> {
        let absolute = |path: &std::path::Path| {
            AbsPath::new(path).ok_or_else(|| {
                Error::new(
                    format!("{} is not a plain absolute path", shown(path)),
                    "give it without `..`",
                )
            })
        };
        let home = absolute(self.engine.user.home_inside())?;
        let user = ["USER", "LOGNAME"].iter().find_map(|name| std::env::var(name).ok());
        let user = user
            .filter(|name| name != "root" && !name.is_empty() && !name.contains([':', '\n']))
            .unwrap_or_else(|| "kule".into());
        // The call that reads the mask also sets it.
        let umask = rustix::process::umask(Mode::WGRP | Mode::WOTH);
        rustix::process::umask(umask);
        let (mut mounts, mut env, config) = (
            self.mounts(launch, &user, &home)?,
            self.environment(launch, &user, &home),
            self.user_config(),
        );
        env.extend(directions.env.into_iter().map(|(name, value)| (name.into(), value.into())));
        mounts.extend(
            directions
                .files
                .into_iter()
                .map(|(at, text)| Mount::new(at, Source::File(text.into()))),
        );
        mounts.push(Mount::new(
            GIT_CONFIG,
            Source::File([git_config(&config), directions.git_config.into()].concat()),
        ));
        mounts.extend(
            (!config.excludes.is_empty())
                .then(|| Mount::new(GIT_EXCLUDES, Source::File(config.excludes))),
        );
        Ok(Plan {
            mounts,
            argv: launch.argv.clone(),
            env: env.into_iter().collect(),
            cwd: absolute(&launch.cwd)?,
            stdio: launch.stdio,
            own_network: launch.openings.no_network,
            umask: umask.bits(),
            open_files: launch.open_files,
        })
    }

    fn mounts(&self, launch: &Launch, user: &str, home: &AbsPath) -> Result<Vec<Mount>> {
        let (folder, workspace) = (self.folder(), &self.task.workspace);
        let needs = launch
            .agent
            .iter()
            .flat_map(|agent| &agent.installed.needs)
            .filter(|path| !path.starts_with(workspace));
        let tools: Vec<AbsPath> = needs.filter_map(AbsPath::new).collect();
        if let Some(broad) = tools
            .iter()
            .find(|tool| home.starts_with(tool) || self.engine.home.root.starts_with(tool))
        {
            return Err(Error::new(
                format!(
                    "the agent is installed directly in {}, which a task must not see",
                    shown(broad)
                ),
                "install it in a folder of its own",
            ));
        }
        let mut mounts = system_mounts(user, home, &tools, &[&self.engine.home.root, home]);

        let own_home = format!(
            "homes/{}",
            launch.agent.as_ref().map_or("commands", |agent| &agent.profile.name)
        );
        for (name, at) in PRIVATE
            .map(|(name, at)| (name, AbsPath::literal(at)))
            .into_iter()
            .chain([(&*own_home, home.clone())])
        {
            DirBuilder::new().recursive(true).mode(0o700).create(folder.join(name))?;
            mounts.push(Mount { at, source: Source::Writable(folder.join(name)) });
        }
        mounts.push(Mount::new("/var/run", Source::Link("/run".into())));
        mounts.extend(
            self.spec
                .folders
                .iter()
                .enumerate()
                .map(|(tree, (real, _))| Mount { at: real.clone(), source: Source::Copy(tree) }),
        );
        let shown_as_it_is =
            self.spec.settings.read_only.iter().map(|path| workspace.join(path.as_path()));
        // One that has become a link could lead anywhere.
        mounts.extend(
            shown_as_it_is
                .filter_map(|path| {
                    AbsPath::real(&path).ok().filter(|real| **real == *path && real.is_dir())
                })
                .map(Mount::read_only),
        );
        Ok(mounts)
    }

    fn environment(
        &self,
        launch: &Launch,
        user: &str,
        home: &AbsPath,
    ) -> BTreeMap<OsString, OsString> {
        let profile = launch.agent.as_ref().map(|agent| &agent.profile);
        let asked_for = || {
            launch
                .openings
                .pass_env
                .iter()
                .chain(profile.iter().flat_map(|profile| &profile.pass_env))
        };
        let is_key = |name: &str| profile.is_some_and(|profile| profile.keys.contains_key(name));
        let passes = |name: &str| {
            !is_key(name)
                && (PASSED.contains(&name)
                    || name.starts_with("LC_")
                    || asked_for().any(|asked| asked == name))
        };
        let mut env: BTreeMap<OsString, OsString> = [("PATH".into(), USUAL_PATH.into())].into();
        env.extend(std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(passes)));
        let shell = std::env::var("SHELL")
            .ok()
            .filter(|shell| shell.starts_with("/usr/") || shell.starts_with("/bin/"));
        let own = [
            ("USER", user),
            ("LOGNAME", user),
            ("SHELL", shell.as_deref().unwrap_or("/bin/bash")),
            ("TMPDIR", "/tmp"),
            ("KULE_TASK", &self.task.id),
            ("GIT_CONFIG_SYSTEM", GIT_CONFIG),
            // No signing key is in reach. Only the environment overrules a repository's own settings.
            ("GIT_CONFIG_COUNT", "2"),
            ("GIT_CONFIG_KEY_0", "commit.gpgSign"),
            ("GIT_CONFIG_VALUE_0", "false"),
            ("GIT_CONFIG_KEY_1", "tag.gpgSign"),
            ("GIT_CONFIG_VALUE_1", "false"),
        ];
        env.extend(own.map(|(name, value)| (name.into(), value.into())));
        env.insert("HOME".into(), home.as_os_str().into());
        env.extend(
            profile
                .iter()
                .flat_map(|profile| &profile.env)
                .map(|(name, value)| (name.into(), value.into())),
        );
        env
    }
}

/// The system's git settings, with the user's name and ignore rules. A repack that nobody asked for would copy the whole history into the task.
fn git_config(config: &UserConfig) -> Vec<u8> {
    let mut text =
        b"[include]\npath = /etc/gitconfig\n[gc]\nauto = 0\n[maintenance]\nauto = false\n[user]\n"
            .to_vec();
    for (key, value) in [("name", &config.name), ("email", &config.email)] {
        let Some(value) = value else { continue };
        text.extend(format!("{key} = \"").bytes());
        for &byte in value.iter().filter(|byte| !byte.is_ascii_control()) {
            text.extend(matches!(byte, b'"' | b'\\').then_some(b'\\').into_iter().chain([byte]));
        }
        text.extend(b"\"\n");
    }
    if !config.excludes.is_empty() {
        text.extend(format!("[core]\nexcludesFile = {GIT_EXCLUDES}\n").bytes());
    }
    text
}
