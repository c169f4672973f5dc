//! The few settings that Kule takes from git's configuration files.

use std::io;
use std::path::{Path, PathBuf};

use bstr::BString;
use gix::config::file::{Metadata, includes, init};
use gix::config::{File, Source, path::interpolate};
use kule_tree::View;

/// The user's own settings for one repository. No task wrote them.
#[derive(Debug, Default)]
pub struct UserConfig {
    pub name: Option<BString>,
    pub email: Option<BString>,
    pub signs_commits: bool,
    /// The user's ignore rules for all repositories.
    pub excludes: Vec<u8>,
}

impl UserConfig {
    /// A file that git itself would refuse counts as empty.
    pub fn load(home: &Path, git_dir: Option<&Path>) -> Self {
        let variable =
            |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let folder =
            variable("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config")).join("git");
        let own = variable("GIT_CONFIG_GLOBAL").map_or_else(
            || vec![folder.join("config"), home.join(".gitconfig")],
            |file| vec![file],
        );
        let files = [PathBuf::from("/etc/gitconfig")]
            .into_iter()
            .chain(own)
            .chain(git_dir.map(|dir| dir.join("config")));
        let files = files.map(|path| Metadata::from(Source::User).at(path));

        let context = interpolate::Context { home_dir: Some(home), ..Default::default() };
        let includes = includes::Options::follow(
            context,
            includes::conditional::Context {
                git_dir,
                hostname: Some(&includes::conditional::hostname),
                ..Default::default()
            },
        );
        let options = init::Options { includes, ..Default::default() };
        let config =
            File::from_paths_metadata_buf(&mut files.into_iter(), &mut Vec::new(), false, options)
                .ok()
                .flatten()
                .unwrap_or_default();

        let excludes =
            config.path("core.excludesFile").and_then(|path| path.interpolate(context).ok());
        Self {
            name: config.string("user.name"),
            email: config.string("user.email"),
            signs_commits: config.boolean("commit.gpgSign").is_ok_and(|signs| signs == Some(true)),
            excludes: std::fs::read(excludes.unwrap_or_else(|| folder.join("ignore")))
                .unwrap_or_default(),
        }
    }
}

/// One value of a git folder's own `config`, following no include.
pub(crate) fn setting(git_dir: &View, key: &str) -> io::Result<Option<BString>> {
    let text = git_dir.read(b"config", 1 << 20)?.unwrap_or_default();
    Ok(File::from_bytes_no_includes(&text, Metadata::from(Source::Local), Default::default())
        .ok()
        .and_then(|config| config.string(key)))
}

pub(crate) fn hash_kind(git_dir: &View) -> io::Result<gix::hash::Kind> {
    let is_sha256 =
        setting(git_dir, "extensions.objectFormat")?.is_some_and(|format| format == "sha256");
    Ok(if is_sha256 { gix::hash::Kind::Sha256 } else { gix::hash::Kind::Sha1 })
}
