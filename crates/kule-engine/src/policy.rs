//! The policy in force for a workspace.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use kule_git::{Globs, Layout, is_in_git, read_repositories};
use kule_keeper::Network;
use kule_policy::{Context, HostName, Judgement, Memo, Policy, Rule, Source, Sources};
use kule_tree::{At, Change, Hash, Node, TreePath, View, read_sealed, write_sealed};
use serde::Serialize;

use crate::review::Judge;
use crate::rules::parse_host;
use crate::settings::read_text;
use crate::{Allow, Engine, Place, Result, path_text, shown};

/// Something to ask the policy about.
pub enum Inquiry {
    Path(TreePath),
    Host(HostName, u16),
}

#[derive(Serialize)]
pub struct Explanation {
    pub subject: String,
    #[serde(flatten)]
    pub judgement: Judgement,
    /// The rules that decided, in full.
    pub because: Vec<Rule>,
}

/// The last policy's judgements.
const JUDGED: &str = "judged";

impl Engine {
    /// Every rule in force. This checks the user's files too.
    pub fn policy_rules(&self, workspace: &Path) -> Result<Vec<Rule>> {
        Ok(Policy::new(&self.policy_sources(workspace)?)?.rules()?)
    }

    /// The verdict on a change to a path, or on a connection.
    pub fn explain(&mut self, workspace: &Path, inquiry: &Inquiry) -> Result<Explanation> {
        let layout = Layout::of(workspace.to_owned());
        let judge = self.judge(&layout, Allow::default())?;
        let (subject, judgement) = match inquiry {
            Inquiry::Host(host, port) => {
                let registries = self
                    .all_registries(workspace)?
                    .into_iter()
                    .map(|known| known.registry)
                    .collect();
                let ruling = Network { registries, ..Network::default() }.judge(
                    &judge.policy,
                    &self.host_rules(workspace, "")?,
                    host,
                    *port,
                )?;
                (host.with_port(*port), ruling.judgement)
            }
            Inquiry::Path(path) => (path_text(path.as_path()), judge_path(&judge, &layout, path)?),
        };
        let mut because = judge.policy.rules()?;
        because.retain(|rule| judgement.rules.contains(&rule.name));
        Ok(Explanation { subject, judgement, because })
    }

    pub(crate) fn judge(&self, layout: &Layout, allow: Allow) -> Result<Judge> {
        let sources = self.policy_sources(&layout.workspace)?;
        let program = fs::metadata(kule_sandbox::host::own_program())?;
        let stamp =
            Hash::of_value(&(&sources, program.ino(), program.ctime(), program.ctime_nsec()))?;
        let judged = read_sealed::<(Hash, Memo)>(&self.home.root.join(JUDGED));
        Ok(Judge {
            policy: Policy::new(&sources)?
                .recalling(judged.and_then(|(of, memo)| (of == stamp).then_some(memo))),
            stamp,
            allowed: Globs::new(&self.allowed_paths(&layout.workspace)?),
            context: Context {
                allow_git: allow.git,
                allow_ci: allow.ci,
                deleted_files: 0,
                has_git: layout.main_git_dir().is_some(),
            },
        })
    }

    /// This only saves work later.
    pub(crate) fn keep_judgements(&self, Judge { policy, stamp, .. }: &Judge) {
        policy
            .learned()
            .inspect(|memo| drop(write_sealed(&self.home.root.join(JUDGED), &(stamp, memo))));
    }

    pub(crate) fn policy_sources(&self, workspace: &Path) -> Result<Sources> {
        let read =
            |path: &Path| Ok(read_text(path)?.map(|text| Source { name: shown(path), text }));
        let folder = self.home.root.join("policy.d");
        let mut added = match fs::read_dir(&folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            listing => listing
                .and_then(|listing| listing.map(|entry| Ok(entry?.path())).collect())
                .at(shown(&folder))?,
        };
        // Editors keep their lock files under names that start with a dot.
        added.retain(|path| {
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cedar"))
                && path.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."))
        });
        added.sort();
        Ok(Sources {
            main: read(&self.home.root.join("policy.cedar"))?,
            added: added.iter().filter_map(|path| read(path).transpose()).collect::<Result<_>>()?,
            workspace: read(&workspace.join(".kule/policy.cedar"))?,
        })
    }
}

/// Judges an edit to what is at `path`, or a new file there.
fn judge_path(judge: &Judge, layout: &Layout, path: &TreePath) -> Result<Judgement> {
    let file = Node::File { mode: 0o644, size: 0, hash: Hash::of(b"") };
    let before = layout.real(path).symlink_metadata().ok().map(|found| match found {
        _ if found.is_dir() => Node::Folder { mode: 0o755 },
        _ if found.is_symlink() => Node::Symlink { target: "".into() },
        _ => file.clone(),
    });
    let change = Change { path: path.clone(), after: before.clone().or(Some(file)), before };
    if is_in_git(path) {
        let nothing = View::default();
        let found =
            read_repositories(layout, &nothing, &nothing, &mut vec![change.clone()], &|_, _| true)?;
        let role =
            found.iter().flat_map(|repository| &repository.files).map(|(role, _)| *role).next();
        let meaning = || {
            crate::Error::new(
                format!("{path} is judged by what it means, not as a file"),
                "`kule status` gives the verdict on each branch, tag and staged change",
            )
        };
        return judge.git_file(role.ok_or_else(meaning)?, path);
    }
    judge.file(&change, None, false)
}

impl Inquiry {
    /// Text is a host if it has a port or a scheme, or if it ends as only hosts do and no such file exists.
    pub fn parse(typed: &Path, place: &Place) -> Result<Self> {
        const ENDINGS: [&str; 12] = [
            "com",
            "org",
            "net",
            "io",
            "dev",
            "ai",
            "app",
            "co",
            "edu",
            "gov",
            "test",
            "localhost",
        ];
        let text = typed.to_str().unwrap_or_default();
        if let Ok((host, port)) = parse_host(text)
            && !typed.exists()
            && (port.is_some()
                || host.ip().is_some()
                || ENDINGS.contains(&host.as_str().rsplit('.').next().unwrap_or_default()))
        {
            return Ok(Self::Host(host, port.unwrap_or(443)));
        }
        place.path_in(place.workspace(), typed).map(Self::Path)
    }
}
