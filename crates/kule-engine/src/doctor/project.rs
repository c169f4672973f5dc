//! What a project has that its tasks would not.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use kule_git::Layout;
use kule_tools::{files_in, installation_of};
use kule_tree::Why;

use super::{Finding, Health};
use crate::masking::is_npmrc;
use crate::settings::read_text;
use crate::{Allow, Created, Engine, Result, path_text, quoted};

/// Files that can name another project, by its path or its repository.
const MANIFESTS: [&str; 14] = [
    "Cargo.toml",
    "package.json",
    "pnpm-workspace.yaml",
    "tsconfig.json",
    "pyproject.toml",
    "requirements.txt",
    "go.mod",
    "go.work",
    "Gemfile",
    "composer.json",
    "settings.gradle",
    "pom.xml",
    "Makefile",
    ".gitmodules",
];

pub(crate) fn has_manifest(folder: &Path) -> bool {
    MANIFESTS.iter().chain(&[".git", ".kule"]).any(|sign| folder.join(sign).exists())
}

impl Engine {
    pub(super) fn check_project(&mut self, workspace: &Path) -> Vec<Finding> {
        let mut check = || {
            // The next task uses the snapshot that this makes.
            let created = self.try_task(workspace)?;
            let (paths, remotes) = named_by(workspace);
            Ok([
                self.check_copy(&created),
                self.check_siblings(workspace, paths)?,
                self.check_remotes(remotes)?,
            ]
            .into_iter()
            .flatten()
            .collect())
        };
        match check().unwrap_or_else(|error| vec![Finding::of_error(error)]) {
            findings if findings.is_empty() => {
                vec![Finding::new(Health::Ok, "nothing here would get in a task's way")]
            }
            findings => findings,
        }
    }

    /// Makes a task and removes it, to see what one would get of the workspace.
    pub(crate) fn try_task(&mut self, workspace: &Path) -> Result<Created> {
        let created = self.create_task(workspace, None, Allow::default())?;
        self.remove_if_unused(&created.task).map(|_| created)
    }

    fn check_copy(&self, created: &Created) -> Vec<Finding> {
        // npm's logins are filled in without the user's help.
        let masked =
            created.masked_keys().filter(|(file, _)| !is_npmrc(&file.path)).map(|(file, key)| {
                let name = quoted(key);
                Finding::new(Health::Note, format!("{key} in {} is masked", file.path)).with_fix([
                    format!("kule secrets add {name} --host HOST"),
                    format!("or, to show it to tasks: kule secrets reveal {name}"),
                ])
            });
        let caches = created.left_out.iter().filter(|left| left.why == Why::BigCache).map(|left| {
            Finding::new(
                Health::Note,
                format!("{}/ is a build cache over 2 GiB, and is left out", left.path),
            )
            .with_fix([format!(
                "in .kule/project.toml, under [copy]: keep = [{:?}]",
                left.path.to_string()
            )])
        });
        let tied = created.tied.iter().map(|path| {
            Finding::new(
                Health::Note,
                format!("{} refers to your folder, and the copy has another path", path_text(path)),
            )
            .with_fix(["make it anew in the task"])
        });
        let git = created.git_shortfall.map(|words| Finding::new(Health::Note, words));
        masked.chain(caches).chain(tied).chain(git).collect()
    }

    fn check_siblings(&self, workspace: &Path, paths: BTreeSet<PathBuf>) -> Result<Vec<Finding>> {
        let kit = self.kit(&[workspace.into()])?.finish();
        let missed = paths
            .iter()
            .filter_map(|path| kit.validator.judge(path).ok())
            .filter(|real| !kit.shows(real));
        let project = |real: PathBuf| {
            installation_of(&real, &kit.validator.home)
                .filter(|top| !workspace.starts_with(top))
                .unwrap_or(real)
        };
        let siblings: BTreeSet<PathBuf> =
            missed.filter(|real| !workspace.starts_with(real)).map(project).collect();
        let finding = |sibling: PathBuf| {
            Finding::new(
                Health::Note,
                format!("the project refers to {}, which tasks cannot see", path_text(&sibling)),
            )
            .with_fix([format!("kule tools add {}", quoted(&path_text(&sibling)))])
        };
        Ok(siblings.into_iter().map(finding).collect())
    }

    fn check_remotes(&self, mut hosts: BTreeSet<String>) -> Result<Vec<Finding>> {
        let secrets = self.secrets()?;
        hosts.retain(|host| {
            !secrets.iter().flat_map(|secret| &secret.hosts).any(|known| known.as_str() == host)
        });
        let finding = |host: String| {
            let name: String = host.chars().take_while(char::is_ascii_alphabetic).collect();
            let name = if name.is_empty() { "GIT".into() } else { name.to_uppercase() };
            Finding::new(
                Health::Note,
                format!("git reaches {host} with a key or a login that tasks do not have"),
            )
            .with_fix([
                format!("kule secrets add {name}_TOKEN --host {host} --fetch-only"),
                format!("kule rules allow {host}"),
            ])
        };
        Ok(hosts.into_iter().map(finding).collect())
    }
}

/// The paths that a project's links and manifests lead to, and the hosts of its private repositories.
fn named_by(workspace: &Path) -> (BTreeSet<PathBuf>, BTreeSet<String>) {
    let (mut paths, mut hosts) = (BTreeSet::new(), BTreeSet::new());
    let git_config = Layout::of(workspace.into()).main_git_dir().map(|dir| dir.join("config"));
    let is_manifest = |file: &Path| MANIFESTS.iter().any(|name| file.ends_with(name));
    for file in files_in(workspace).into_iter().chain(git_config.clone()) {
        if file.is_symlink() {
            paths.insert(file);
        } else if is_manifest(&file) || Some(&file) == git_config.as_ref() {
            let text = read_text(&file).ok().flatten().unwrap_or_default();
            for word in text
                .split(|letter: char| letter.is_whitespace() || "\"'=,()[]{}<>".contains(letter))
            {
                let path = ["file:", "link:", "portal:"]
                    .iter()
                    .find_map(|scheme| word.strip_prefix(scheme));
                if let Some(path) = path.or(word.starts_with("../").then_some(word)) {
                    paths.insert(file.with_file_name("").join(path.trim_end_matches('*')));
                }
                hosts.extend(private_host(word));
            }
        }
    }
    (paths, hosts)
}

/// The host of an ssh address, or of a web address with a login.
fn private_host(word: &str) -> Option<String> {
    let rest = match word.split_once("://") {
        Some((scheme, rest)) if scheme.ends_with("ssh") => rest,
        Some((scheme, rest))
            if scheme.ends_with("https") && rest.split('/').next()?.contains('@') =>
        {
            rest
        }
        None if word.starts_with("git@") && word.contains(':') => word,
        _ => return None,
    };
    let host = rest.split('/').next()?.rsplit('@').next()?.split(':').next()?;
    Some(host.parse::<kule_policy::HostName>().ok()?.as_str().into())
}
