//! The settings that a run's git has in place of the system's.

use std::collections::BTreeMap;

use kule_git::UserConfig;
use kule_keeper::Key;
use kule_sandbox::{Mount, Source};

use crate::Result;
use crate::copy::Held;

pub(super) const GIT_CONFIG: &str = "/run/kule/gitconfig";
const GIT_EXCLUDES: &str = "/run/kule/gitignore";

impl Held<'_> {
    /// `logins` come from [`git_logins`].
    pub(super) fn git_mounts(&self, logins: &str) -> Result<Vec<Mount>> {
        let config = self.user_config();
        let excludes = self.git_excludes(&config.excludes)?;
        let text = [git_config(&config, excludes.as_ref()), logins.into()].concat();
        Ok(excludes.into_iter().chain([Mount::new(GIT_CONFIG, Source::File(text))]).collect())
    }

    /// A real file, since git's settings name it by the path at which the run finds it.
    fn git_excludes(&self, text: &[u8]) -> Result<Option<Mount>> {
        if text.is_empty() {
            return Ok(None);
        }
        let file = self.folder().join("gitignore");
        if !std::fs::read(&file).is_ok_and(|old| old == text) {
            crate::home::replace_file(&file, text)?;
        }
        Ok(Some(Mount::new(GIT_EXCLUDES, Source::ReadOnly(file))))
    }
}

/// Has git offer each secret to its hosts. A task has no ssh key, so those of a fetch-only secret are reached by HTTPS.
pub(super) fn git_logins(keys: &BTreeMap<String, Key>) -> String {
    let mut text = String::new();
    for Key { placeholder, hosts, fetch_only, .. } in keys.values() {
        for host in hosts.iter().filter(|host| !host.as_str().contains(':')) {
            text += &format!(
                "[credential \"https://{host}\"]\nhelper = \"!printf 'username=x-access-token\\\\npassword={placeholder}\\\\n' #\"\n"
            );
            if *fetch_only {
                text += &format!(
                    "[url \"https://{host}/\"]\ninsteadOf = git@{host}:\ninsteadOf = ssh://git@{host}/\n"
                );
            }
        }
    }
    text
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
