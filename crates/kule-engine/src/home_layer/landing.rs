//! Where a change in a task's home would land in the user's, and the verdicts that no policy lifts there.

use std::collections::BTreeMap;
use std::path::PathBuf;

use kule_policy::{Judgement, Verdict};
use kule_sandbox::AbsPath;
use kule_tools::Validator;
use kule_tree::{Change, Edit, Node, TreePath};

use crate::Clashing;

pub(crate) struct Landing {
    pub validator: Validator,
    /// Folders on the user's `PATH`.
    programs: Vec<PathBuf>,
}

const START_UP: &str = "runs-at-start-up";
const PROTECTED: &str = "protected-path";
const ELSEWHERE: &str = "linked-elsewhere";

pub(crate) fn reason(rule: &str) -> Option<&'static str> {
    Some(match rule {
        START_UP => "A shell, your desktop or a tool runs it at start-up, outside the sandbox.",
        PROTECTED => "Your credentials, or Kule's own files, belong there.",
        ELSEWHERE => "Your own is a link to a place outside your home, or into the workspace.",
        _ => return None,
    })
}

impl Landing {
    pub fn new(validator: Validator) -> Self {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let programs = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
        Self {
            validator,
            programs: programs
                .filter_map(|folder| Some(AbsPath::resolved(&folder).ok()?.to_path_buf()))
                .collect(),
        }
    }

    /// People keep their dotfiles behind links, and a change goes where those lead. `None` if that is outside the home.
    pub fn of(&self, Change { path, before, after }: &Change) -> Option<TreePath> {
        let home = &self.validator.home;
        let is_about_link =
            [before, after].into_iter().flatten().any(|node| matches!(node, Node::Symlink { .. }));
        let real = if is_about_link || after.is_none() {
            AbsPath::resolved(&home.join(path.parent().as_path()))
                .map(|above| above.join(TreePath::root().join(path.name()).as_path()))
        } else {
            AbsPath::resolved(&home.join(path.as_path()))
        };
        // What cannot be resolved is in the way, and the commit says so.
        let Ok(real) = real else { return Some(path.clone()) };
        let rest = real.strip_prefix(home).ok().filter(|_| !self.validator.is_copied(&real))?;
        TreePath::new(rest.as_os_str().as_encoded_bytes()).filter(|path| !path.is_root())
    }

    /// Also returns those that would land on another.
    pub fn edits(&self, changes: &[Change]) -> (Vec<Edit>, Vec<Clashing>) {
        let (mut landed, mut clashes) = (BTreeMap::new(), Vec::new());
        for change in changes {
            // Only a folder on the way to what is denied can lead outside.
            let Some(path) = self.of(change) else { continue };
            let edit = Edit::from(Change { path: path.clone(), ..change.clone() });
            let is_folder = change.after.as_ref().is_some_and(Node::is_folder);
            if landed.insert(path.clone(), edit).is_some() && !is_folder {
                clashes.push(Clashing::new(
                    &change.path,
                    format!("goes to ~/{path}, as another change does"),
                ));
            }
        }
        (landed.into_values().collect(), clashes)
    }

    pub fn judge(&self, change: &Change) -> Option<Judgement> {
        let judgement = |verdict, rule: &str| Some(Judgement { verdict, rules: vec![rule.into()] });
        let Some(landing) = self.of(change) else { return judgement(Verdict::Deny, ELSEWHERE) };
        let names = [change.path.as_path(), landing.as_path()];
        let reals = names.map(|name| self.validator.home.join(name));
        let is_on_path = || self.programs.iter().any(|folder| reals[1].parent() == Some(folder));
        if reals.iter().any(|real| self.validator.is_protected(real)) {
            judgement(Verdict::Deny, PROTECTED)
        } else if names.into_iter().any(kule_tools::runs_at_start) || is_on_path() {
            judgement(Verdict::Ask, START_UP)
        } else {
            None
        }
    }
}
