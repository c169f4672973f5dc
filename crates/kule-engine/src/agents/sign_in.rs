//! The user's browser, for an agent that signs in from a sandbox.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use kule_keeper::{LiveKeeper, Port};
use kule_sandbox::{AbsPath, Mount, Source};
use kule_tree::Dir;
use ureq::http::Uri;

use super::Agent;
use crate::{Engine, Result, Task};

/// Hears of the pages that an agent wants opened.
pub struct Browser {
    task: PathBuf,
    hosts: Vec<String>,
    /// How many have been handed on.
    seen: usize,
}

const OPENERS: &str = "/run/kule/bin";
const OPENER: &str = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
const SCRIPT: &str = "#!/bin/sh\nprintf '%s\\n' \"$1\" >> \"${KULE_PAGES:-/run/pages}\"\n";
const MAX_PAGES: usize = 3;

impl Agent {
    /// What it saves is then kept for `workspace`.
    pub fn signing_in(mut self, workspace: &Path, with_browser: bool) -> Self {
        // With a key, it would see no need to sign in.
        self.profile.keys.clear();
        // With a method in its settings, Gemini signs in before it speaks ACP, and eats the greeting.
        let method = self.profile.login_method.clone().filter(|_| !with_browser);
        let agent = Self {
            state_of: Some(workspace.into()),
            method,
            is_signed_out: true,
            is_by_key: false,
            ..self
        };
        if with_browser { agent.with_browser() } else { agent.without_browser() }
    }

    fn without_browser(mut self) -> Self {
        self.profile.env.insert("NO_BROWSER".into(), "1".into());
        self
    }

    fn with_browser(mut self) -> Self {
        let opener = format!("{OPENERS}/{OPENER}");
        self.mounts.push(Mount {
            at: AbsPath::literal(OPENERS).join(OPENER),
            source: Source::File(SCRIPT.into()),
        });
        let path = format!("{OPENERS}:{}", std::env::var("PATH").unwrap_or_default());
        // Some look for a display before they try a browser. None is in reach.
        let env = [
            ("BROWSER", &*opener),
            ("PATH", &path),
            ("DISPLAY", ":none"),
            ("KULE_PAGES", "/run/pages"),
        ];
        self.profile.env.extend(env.map(|(name, value)| (name.into(), value.into())));
        self
    }
}

impl Engine {
    /// When the user's login for an agent was last saved.
    pub fn login_time(&self, agent: &Agent) -> Result<Option<SystemTime>> {
        let kit = self.kit(&[])?;
        let files =
            agent.profile.login.iter().flat_map(|login| [login.clone(), format!("{login}-wal")]);
        Ok(files.filter_map(|file| kit.place(&file).metadata().ok()?.modified().ok()).max())
    }

    pub fn browser(&self, task: &Task, agent: &Agent) -> Browser {
        let vendors = agent.profile.vendor().into_iter().flat_map(|vendor| &vendor.sign_in_pages);
        Browser {
            task: self.home.task(&task.id).to_path_buf(),
            hosts: agent.profile.hosts.iter().chain(vendors).cloned().collect(),
            seen: 0,
        }
    }
}

impl Browser {
    /// The next page, and whether it is on one of the agent's own hosts. If so, the port that it calls back on is open by now.
    pub fn next_page(&mut self) -> Option<(String, bool)> {
        let (file, _) = Dir::open(&self.task.join("run")).ok()?.open_file(b"pages").ok()?;
        let mut text = String::new();
        file.take(64 << 10).read_to_string(&mut text).ok()?;
        let page = text.split_inclusive('\n').take(MAX_PAGES).nth(self.seen)?.strip_suffix('\n')?;
        self.seen += 1;
        let is_own = |url: &Uri| {
            url.scheme_str() == Some("https")
                && url
                    .authority()
                    .is_some_and(|host| self.hosts.iter().any(|own| own == host.as_str()))
        };
        let url = page.parse::<Uri>().ok().filter(is_own);
        if let Some((port, keeper)) =
            url.as_ref().and_then(callback_port).zip(LiveKeeper::of(&self.task))
        {
            let _ = keeper.publish(Port { inside: port, outside: Some(port) });
        }
        Some((page.into(), url.is_some()))
    }
}

fn callback_port(page: &Uri) -> Option<u16> {
    let encoded = page.query()?.split('&').find_map(|pair| pair.strip_prefix("redirect_uri="))?;
    let callback: Uri =
        percent_encoding::percent_decode_str(encoded).decode_utf8().ok()?.parse().ok()?;
    callback.port_u16().filter(|_| matches!(callback.host(), Some("localhost" | "127.0.0.1")))
}
