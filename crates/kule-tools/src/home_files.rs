//! What a file that a task wrote in its home is to the user.

use std::path::Path;

use crate::catalogue::{Part, TOOLS};

/// Caches, histories, and the state of programs that a task has run.
#[rustfmt::skip]
const CACHES: &[&str] = &[
    ".cache",  ".local/share/fish", ".local/share/nvim", ".local/share/zoxide", ".local/share/pki",
    ".local/share/virtualenv", ".config/fish/fish_variables", ".config/go/telemetry", ".config/chromium", ".config/google-chrome",
    ".config/configstore", ".config/procps", ".pki", ".dbus", ".java", ".ssh/known_hosts", ".ssh/known_hosts.old", ".yarn/berry",
    ".mamba", ".local/share/man", ".lesshst", ".viminfo", ".wget-hsts", ".sudo_as_admin_successful", ".z",
    "Library/Caches", "Library/Logs", ".zsh_sessions", ".bash_sessions", ".CFUserTextEncoding",
];
/// An agent that ran without its profile has left its state there.
const AGENTS: [&str; 5] = [".claude", ".codex", ".gemini", ".qwen", ".kiro"];
const STARTS: [&str; 2] = [".zcompdump", ".claude.json"];
const ENDINGS: [&str; 3] = ["_history", "-history", ".histfile"];

/// A shell, a desktop, an editor or a build tool runs these, or a program that they name, unasked.
#[rustfmt::skip]
pub(crate) const START_UP: &[&str] = &[
    ".profile", ".bash_profile", ".bash_login", ".bash_logout", ".bashrc", ".bashrc.d", ".bash_aliases", ".bash_completion",
    ".zshenv", ".zprofile", ".zshrc", ".zlogin", ".zlogout", ".config/zsh", ".p10k.zsh", ".fzf.bash", ".fzf.zsh", ".cshrc", ".tcshrc", ".kshrc",
    ".config/fish", ".config/nushell", ".config/starship.toml", ".config/direnv", ".envrc", ".inputrc", ".pam_environment",
    ".xprofile", ".xinitrc", ".xsession", ".xsessionrc", ".config/autostart", ".config/systemd", ".config/environment.d",
    ".local/share/systemd", ".local/share/applications", ".local/share/bash-completion", ".local/share/dbus-1",
    "bin", ".local/bin", ".gitconfig", ".config/git", ".vimrc", ".vim", ".config/nvim", ".emacs", ".emacs.d", ".config/emacs",
    ".config/Code", ".tmux.conf", ".config/tmux", ".gdbinit", ".config/gdb", ".ipython", ".pythonrc", ".irbrc", ".Rprofile",
    ".cargo", ".npmrc", ".yarnrc", ".yarnrc.yml", ".bunfig.toml", ".deno/env", ".node_modules", ".config/pip", ".pip", ".config/mise", ".m2", ".gradle",
    "Library/LaunchAgents",
];

/// `ZDOTDIR` can put these in any folder.
pub(crate) const ZSH: [&str; 3] = [".zshenv", ".zprofile", ".zshrc"];

/// Whether a change at `path`, which starts at the home, is worth a review. A toolchain's settings are, and the rest of it is not.
pub fn is_offered(path: &Path) -> bool {
    !is_cache(path) && !AGENTS.iter().chain(&[".local/state"]).any(|top| path.starts_with(top))
}

/// Whether it is a cache, a history or a part of a toolchain.
pub fn is_cache(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_in_tool = |place: &str, parts: &[Part]| {
        let Ok(rest) = path.strip_prefix(place) else { return false };
        // Tools that share their folder with others own only their parts of it.
        let is_shared = [".local", ".vim", "go"].contains(&place);
        let is_named = |wanted: fn(&Part) -> Option<&str>| {
            parts.iter().filter_map(wanted).any(|part| rest.starts_with(part))
        };
        if is_shared {
            is_named(|part| {
                if let Part::Programs(part) | Part::Cache(part) = part { Some(part) } else { None }
            })
        } else {
            let has_settings = parts.iter().any(|part| matches!(part, Part::Setting(_)));
            !(has_settings && rest == Path::new("")
                || is_named(|part| if let Part::Setting(part) = part { Some(part) } else { None }))
        }
    };
    CACHES.iter().any(|top| path.starts_with(top))
        || STARTS.iter().any(|start| name.starts_with(start))
        || (name.starts_with('.') && ENDINGS.iter().any(|end| name.ends_with(end)))
        || TOOLS.iter().any(|tool| tool.places.iter().any(|place| is_in_tool(place, tool.parts)))
}

pub fn runs_at_start(path: &Path) -> bool {
    START_UP.iter().any(|top| path.starts_with(top)) || ZSH.iter().any(|name| path.ends_with(name))
}
