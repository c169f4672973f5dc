//! The user's settings files, of which a task's home starts with masked copies.

use std::path::{Path, PathBuf};

use kule_mask::Format;

use crate::covers::{expand, holds_unmaskable_login, read};
use crate::home_files::ZSH;
use crate::places::locate;
use crate::{Kit, Refusal};

#[derive(Clone, Debug)]
pub struct Setting {
    /// Where programs look for it.
    pub path: PathBuf,
    pub real: PathBuf,
    pub format: Format,
}

#[rustfmt::skip]
const SETTINGS: &[&str] = &[
    ".profile", ".bash_profile", ".bashrc", ".bash_aliases", ".zshenv", ".zprofile", ".zshrc", ".p10k.zsh", ".fzf.bash",
    ".fzf.zsh", ".config/fish/config.fish", ".config/starship.toml", ".inputrc", ".dircolors",
    ".vimrc", ".nanorc", ".editorconfig", ".tmux.conf", ".config/tmux/tmux.conf", ".gdbinit", ".config/gdb/gdbinit",
    ".config/git/ignore", ".config/git/attributes",
    ".tool-versions", ".config/mise/config.toml", ".python-version", ".nvmrc", ".node-version", ".ruby-version",
    ".npmrc", ".yarnrc", ".yarnrc.yml", ".config/pnpm/rc", ".config/pnpm/config.yaml", ".bunfig.toml",
    ".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml",
    ".config/pypoetry/config.toml", ".config/ruff/ruff.toml", ".condarc", ".config/go/env", ".gemrc",
    ".rustfmt.toml", ".config/rustfmt/rustfmt.toml",
];
const GIT_SETTINGS: [&str; 2] = [".gitconfig", ".config/git/config"];
/// The keys of git's settings that name another file.
const GIT_FILES: [&str; 4] = ["path", "excludesfile", "attributesfile", "template"];

impl Kit {
    pub(crate) fn add_settings(&mut self) {
        let home = self.validator.home.clone();
        for place in SETTINGS {
            if let Some(path) = self.validator.places.find(place) {
                self.add_setting(&path);
            }
        }
        for pattern in ["conf.d/*.fish", "functions/*.fish"] {
            expand(&locate(&home, ".config/fish"), pattern)
                .iter()
                .for_each(|file| self.add_setting(file));
        }
        if let Some(folder) = self.validator.places.find(".bashrc.d") {
            expand(&folder, "*").iter().for_each(|file| self.add_sourced(file));
        }
        let zsh = self.pass("ZDOTDIR");
        if let Some(folder) = &zsh {
            ZSH.iter().for_each(|name| self.add_setting(&folder.join(name)));
        }
        // This also visits those that it adds.
        let mut next = 0;
        while let Some(setting) = self.settings.get(next).cloned() {
            self.add_sourced_by(&setting, zsh.as_deref().unwrap_or(&home));
            next += 1;
        }
        // People switch these off with /dev/null.
        let named = self.pass("GIT_CONFIG_GLOBAL").filter(|file| file.is_file());
        for file in GIT_SETTINGS.iter().map(|place| locate(&home, place)).chain(named) {
            self.add_git_settings(&file, 3);
        }
    }

    /// Those that the task needs a copy of, since nothing else shows them.
    pub fn own_settings(&self) -> impl Iterator<Item = &Setting> {
        self.settings.iter().filter(|Setting { path, .. }| {
            !self.shows(path)
                && !self.validator.is_copied(path)
                && !path.ancestors().any(|top| self.links.contains_key(top))
        })
    }

    pub(crate) fn add_setting(&mut self, path: &Path) {
        let path = self.respelled(path);
        let is_new = self.settings.iter().all(|known| known.path != path);
        // A workspace of dotfiles holds the real files, and they are masked like any others.
        let real = self.validator.judge(&path).or_else(|why| match why {
            Refusal::Copied if !self.validator.is_copied(&path) => {
                path.canonicalize().map_err(|_| why)
            }
            _ => Err(why),
        });
        match real {
            Ok(real) if holds_unmaskable_login(&path) => {
                self.hide(&real);
                self.refuse(&path, "settings", Refusal::Credentials);
            }
            Ok(real) if is_new && real.is_file() => {
                let format =
                    Format::of_setting(path.file_name().unwrap_or_default().as_encoded_bytes());
                self.settings.push(Setting { path, real, format });
            }
            Ok(_) => {}
            Err(why) => self.pass_over(&path, "settings", &why),
        }
    }

    fn add_sourced_by(&mut self, setting: &Setting, zsh: &Path) {
        let text = (setting.format == Format::Shell)
            .then(|| read(&setting.real))
            .flatten()
            .unwrap_or_default();
        let text = String::from_utf8_lossy(&text);
        let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        let words: Vec<&str> = lines
            .flat_map(str::split_whitespace)
            .map(|word| word.trim_matches(['"', ';']))
            .collect();
        for pair in words.windows(2).filter(|pair| ["source", ".", "\\."].contains(&pair[0])) {
            let Some((top, rest)) = pair[1].split_once('/') else { continue };
            let path = match top.trim_matches(['$', '{', '}', '"']) {
                "~" | "HOME" => self.validator.home.join(rest),
                "ZDOTDIR" | "ZDOTDIR:-$HOME" => zsh.join(rest),
                // Installers spell the home out.
                "" if top.is_empty() => self.respelled(pair[1].as_ref()),
                _ => continue,
            };
            if !top.is_empty() || path.starts_with(&self.validator.home) {
                self.add_sourced(&path);
            }
        }
    }

    /// People keep their keys in a file of their own, and name it so. That one is left out.
    fn add_sourced(&mut self, path: &Path) {
        const SIGNS: [&str; 8] =
            ["secret", "token", "key", "cred", "pass", "private", "local", "env"];
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        if !SIGNS.iter().any(|sign| name.contains(sign)) && !self.shows(path) {
            let known = self.settings.len();
            self.add_setting(path);
            self.settings[known..].iter_mut().for_each(|added| added.format = Format::Shell);
        }
    }

    /// Without the files that it includes, a task could commit under the wrong name.
    fn add_git_settings(&mut self, file: &Path, depth: u32) {
        self.add_setting(file);
        let text = read(file).filter(|_| depth > 0).unwrap_or_default();
        for (key, value) in
            String::from_utf8_lossy(&text).lines().filter_map(|line| line.split_once('='))
        {
            if GIT_FILES.contains(&&*key.trim().to_ascii_lowercase()) {
                let value = match value.trim().strip_prefix('"') {
                    Some(quoted) => quoted.split('"').next(),
                    None => value.split(['#', ';']).next().map(str::trim),
                };
                let value = value.unwrap_or_default();
                let named = value.strip_prefix("~/").map_or_else(
                    || file.with_file_name("").join(value),
                    |rest| self.validator.home.join(rest),
                );
                self.add_git_settings(&named, depth - 1);
            }
        }
    }
}

impl Setting {
    /// Its text as a task may see it.
    pub fn masked(&self) -> Option<Vec<u8>> {
        Some(kule_mask::mask(self.format, &read(&self.real)?, &[]).text)
    }
}
