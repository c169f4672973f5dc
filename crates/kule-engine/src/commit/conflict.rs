//! What stands in a change's way, and how that is told.

use kule_tree::{Change, Conflict, Node, Reason, Text, TreePath, count_markers, try_map};
use serde::Serialize;

use crate::{Area, Chosen, Error, ErrorKind, Result, Review, count, path_text};

/// Something in the user's folder that is in a change's way.
#[derive(Clone, Debug)]
pub struct Clashing {
    pub path: TreePath,
    /// `None` if it has just changed on both sides.
    pub why: Option<String>,
}

const NOT_EMPTY: &str = "should become a file, and is a folder with other things in it";
pub(super) const GONE: &str = "your folder has moved, or is gone";
pub(super) const MARKED: &str = "holds conflict markers";
pub(super) const SECRETS: &str = "has real secrets, and ";

impl Clashing {
    pub(crate) fn new(path: &TreePath, why: impl ToString) -> Self {
        Self { path: path.clone(), why: Some(why.to_string()) }
    }

    /// Whether the conflict is already in the task, as markers.
    pub fn is_marked(&self) -> bool {
        self.why.as_deref() == Some(MARKED)
    }

    /// Whether the user's folder is no longer there.
    pub fn is_of_whole_folder(&self) -> bool {
        self.why.as_deref() == Some(GONE)
    }

    pub fn describe(&self, changed: &str) -> String {
        if self.is_of_whole_folder() {
            return GONE.into();
        }
        let gap = if self.why.is_some() && kule_git::is_in_git(&self.path) { ":" } else { "" };
        format!("{}{gap} {}", self.path, self.why.as_deref().unwrap_or(changed))
    }
}

impl From<Conflict> for Clashing {
    fn from(Conflict { path, reason }: Conflict) -> Self {
        match reason {
            Reason::Changed => Self { path, why: None },
            Reason::NoFolder => Self::new(&path, "is no longer a folder"),
            Reason::NotEmpty => Self::new(&path, NOT_EMPTY),
        }
    }
}

impl std::fmt::Display for Clashing {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.describe("changed on both sides"))
    }
}

impl Serialize for Clashing {
    fn serialize<S: serde::Serializer>(
        &self,
        serializer: S,
    ) -> std::result::Result<S::Ok, S::Error> {
        serializer
            .collect_map([("path", path_text(self.path.as_path())), ("reason", self.to_string())])
    }
}

/// The chosen files that hold conflict markers from a sync.
pub(super) fn marked(chosen: &Chosen<'_>) -> Result<Vec<Clashing>> {
    if !chosen.review.was_marked {
        return Ok(Vec::new());
    }
    let markers = |change: &Change, node: &Option<Node>| {
        std::io::Result::Ok(
            Text::of(chosen.review.contents(), &change.path, node.as_ref())?
                .map_or(0, |text| count_markers(&text)),
        )
    };
    let check = |change: &Change| {
        let now = markers(change, &change.after)?;
        std::io::Result::Ok(
            (now > 0 && now > markers(change, &change.before)?)
                .then(|| Clashing::new(&change.path, MARKED)),
        )
    };
    Ok(try_map(&chosen.changes, check)?.into_iter().flatten().collect())
}

pub(super) fn check_markers(chosen: &Chosen<'_>) -> Result<()> {
    let clashes = marked(chosen)?;
    let hint =
        format!("resolve them in task {}, yourself or by asking the agent", chosen.review.task.id);
    if clashes.is_empty() { Ok(()) } else { Err(conflict_error(clashes, "", hint)) }
}

pub(super) fn commit_conflict(review: &Review, clashes: Vec<Clashing>) -> Error {
    let id = &review.task.id;
    if review.area != Area::Workspace {
        let hint = format!(
            "make that change in your home yourself, and drop the task's with `{} -- PATH`",
            review.command("rollback")
        );
        return conflict_error(
            clashes,
            &format!("differs in both your home and task {id}'s"),
            hint,
        );
    }
    let any = |is_so: &dyn Fn(&Clashing) -> bool| clashes.iter().any(is_so);
    let hint = if any(&|clash| clash.why.as_ref().is_some_and(|why| why.starts_with(SECRETS))) {
        format!(
            "make that change in your folder yourself, and drop the task's with `kule rollback {id} -- PATH`"
        )
    } else if any(&|clash| kule_git::is_in_git(&clash.path)) {
        format!(
            "bring your changes in with `kule sync {id}`, put the work on a branch with `--branch NAME`, or commit only the files with `-- .`"
        )
    } else if any(&|clash| clash.why.as_deref() == Some(NOT_EMPTY)) {
        "move those things away; if they are ignored and the task deleted them, --include-ignored deletes them too".to_owned()
    } else {
        format!(
            "merge them with `kule sync {id}{}`",
            if any(&|clash| review.is_included(&clash.path)) { " --include-ignored" } else { "" }
        )
    };
    conflict_error(clashes, &format!("changed in both your folder and task {id}"), hint)
}

/// `changed` says what is wrong with a path that has no reason of its own.
pub(super) fn conflict_error(clashes: Vec<Clashing>, changed: &str, hint: String) -> Error {
    let mut lines: Vec<String> = clashes.iter().map(|clash| clash.describe(changed)).collect();
    let message = if lines.len() == 1 {
        lines.remove(0)
    } else {
        format!("there are {}", count(lines.len(), "conflict"))
    };
    Error::new(message, hint).with_details(lines).of_kind(ErrorKind::Conflict)
}
