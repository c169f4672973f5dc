//! Writing the rules into the files that agents read by themselves.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::settings::read_text;
use crate::{Engine, Error, Result, escape, shown};

pub struct RuleFile {
    pub reader: &'static str,
    pub path: &'static str,
    /// What a new file starts with, so that it is always read.
    heading: &'static str,
}

#[derive(Serialize)]
pub struct Exported {
    pub path: &'static str,
    /// `created`, `updated` or `unchanged`.
    pub change: &'static str,
}

pub const RULE_FILES: [RuleFile; 7] = [
    RuleFile { reader: "claude-code", path: "CLAUDE.md", heading: "" },
    RuleFile { reader: "codex", path: "AGENTS.md", heading: "" },
    RuleFile { reader: "gemini", path: "GEMINI.md", heading: "" },
    RuleFile {
        reader: "kiro",
        path: ".kiro/steering/kule.md",
        heading: "---\ninclusion: always\n---\n",
    },
    RuleFile {
        reader: "antigravity",
        path: ".agents/rules/kule.md",
        heading: "---\ntrigger: always_on\n---\n",
    },
    RuleFile {
        reader: "cursor",
        path: ".cursor/rules/kule.mdc",
        heading: "---\nalwaysApply: true\n---\n",
    },
    RuleFile { reader: "copilot", path: ".github/copilot-instructions.md", heading: "" },
];

const BEGIN: &str = "<!-- kule:begin";
const END: &str = "<!-- kule:end -->";

impl Engine {
    /// With no `readers`, for all. It writes nothing unless it can read every file.
    pub fn export_rules(&self, workspace: &Path, readers: &[String]) -> Result<Vec<Exported>> {
        if let Some(unknown) =
            readers.iter().find(|name| RULE_FILES.iter().all(|file| file.reader != *name))
        {
            let known = RULE_FILES.map(|file| file.reader).join(", ");
            return Err(Error::new(
                format!("Kule knows no rules file of `{}`", escape(unknown)),
                format!("choose from {known}"),
            ));
        }
        let (rules, workspace) =
            (self.rules_for_agents(workspace)?, self.checked_workspace(workspace)?);
        if [BEGIN, END].iter().any(|marker| rules.contains(marker)) {
            return Err(Error::new(
                ".kule/rules.md holds the markers of an exported block",
                "keep only your own rules in it",
            ));
        }
        let _between_commits =
            self.store.is_on_disk().then(|| self.between_commits(&workspace)).transpose()?;
        let files = RULE_FILES
            .iter()
            .filter(|file| readers.is_empty() || readers.iter().any(|name| name == file.reader));
        let plan = |file: &'static RuleFile| {
            let place = place_of(&workspace, file.path)?;
            let old = read_text(&place)?;
            let new = with_block(old.as_deref().unwrap_or(file.heading), &rules, file.path)?;
            Ok((file.path, place, old, new))
        };
        let write = |(path, place, old, new): (_, PathBuf, Option<String>, String)| {
            let change = match old {
                Some(old) if old == new => return Ok(Exported { path, change: "unchanged" }),
                Some(_) => "updated",
                None => "created",
            };
            replace(&place, &new).map_err(|error| {
                Error::new(
                    format!("cannot write {}: {error}", shown(&place)),
                    "check that you may write there",
                )
            })?;
            Ok(Exported { path, change })
        };
        files.map(plan).collect::<Result<Vec<_>>>()?.into_iter().map(write).collect()
    }
}

/// Where a path leads. A link may only lead to another Markdown file, or a folder, of the project.
fn place_of(workspace: &Path, path: &str) -> Result<PathBuf> {
    let named = workspace.join(path);
    let there = named.ancestors().find(|part| part.symlink_metadata().is_ok()).unwrap_or(workspace);
    let real = there
        .canonicalize()
        .ok()
        .zip(named.strip_prefix(there).ok())
        .map(|(real, rest)| real.components().chain(rest.components()).collect::<PathBuf>());
    let is_fit = |real: &PathBuf| {
        real.strip_prefix(workspace).is_ok_and(|inner| {
            inner.iter().all(|name| name != ".git") && inner != Path::new(".kule/rules.md")
        }) && real.extension().is_some_and(|ending| ending == "md" || ending == "mdc")
    };
    real.filter(is_fit).ok_or_else(|| {
        Error::new(
            format!("{path} is behind a link that leads to no rules file of this project"),
            "remove the link, or name the other agents with --for",
        )
    })
}

fn with_block(old: &str, rules: &str, path: &str) -> Result<String> {
    let newline = if old.contains("\r\n") { "\r\n" } else { "\n" };
    let block = format!("{BEGIN}: `kule context export` rewrites this block. Put your own rules in .kule/rules.md. -->\n{rules}{END}").replace('\n', newline);
    let starts = |marker: &str| Vec::from_iter(old.match_indices(marker).map(|(at, _)| at));
    match (&starts(BEGIN)[..], &starts(END)[..]) {
        ([], []) => {
            let gap = if old.trim_start_matches('\u{feff}').is_empty() {
                0
            } else if old.ends_with('\n') {
                1
            } else {
                2
            };
            Ok(format!("{old}{}{block}{newline}", newline.repeat(gap)))
        }
        (&[begin], &[end]) if begin < end => {
            Ok(format!("{}{block}{}", &old[..begin], &old[end + END.len()..]))
        }
        _ => Err(Error::new(
            format!(
                "the markers of Kule's block in {path} are not one pair, so nothing was written"
            ),
            format!("leave one `{BEGIN} … -->` and one `{END}` after it, or remove them all"),
        )),
    }
}

/// By rename, so that a full disk cannot cost the user's own text.
fn replace(path: &Path, text: &str) -> std::io::Result<()> {
    fs::create_dir_all(path.with_file_name(""))?;
    let draft = path.with_added_extension(kule_tree::random_hex(4)?);
    let written = fs::File::create_new(&draft).and_then(|mut file| {
        path.metadata().map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
        file.write_all(text.as_bytes())?;
        file.sync_all()?;
        fs::rename(&draft, path)
    });
    written.inspect_err(|_| drop(fs::remove_file(&draft)))
}
