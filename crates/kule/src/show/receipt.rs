//! What a commit, an undo, a redo, a rollback or a rewind did.

use kule_engine::{Pending, Receipt, Task, TreePath, count, escape, path_text};
use serde_json::{Value, json};

use super::style::few;

pub fn json(receipt: &Receipt) -> Value {
    json!({
        "commit": receipt.commit.id,
        "task": receipt.commit.task,
        "workspace": path_text(&receipt.commit.workspace),
        "paths": paths(&receipt.paths),
        "merged": paths(&receipt.merged),
        "kept": paths(&receipt.kept),
        "git": receipt.git,
        "branch": receipt.branch,
    })
}

pub fn json_or_none(receipt: Option<&Receipt>, task: &Task) -> Value {
    receipt.map_or_else(|| json!({"commit": null, "task": task.id, "paths": []}), json)
}

pub fn paths<'a>(paths: impl IntoIterator<Item = &'a TreePath>) -> Vec<String> {
    paths.into_iter().map(|path| path_text(path.as_path())).collect()
}

/// `verb` is such as `committed`.
pub fn text(verb: &str, receipt: &Receipt) -> String {
    let (id, task) = (&receipt.commit.id, &receipt.commit.task);
    let what = match &receipt.branch {
        Some(branch) if receipt.paths.is_empty() => format!("branch {}", escape(branch)),
        Some(branch) => {
            format!("{} to branch {}", count(receipt.paths.len(), "file"), escape(branch))
        }
        None if receipt.commit.area.home().is_some() => {
            format!("{} in your home", amount(receipt.paths.len(), receipt.git))
        }
        None => amount(receipt.paths.len(), receipt.git),
    };
    let mut lines = vec![format!("{verb} {what} (commit {id} of task {task})")];
    lines.extend(
        (!receipt.merged.is_empty())
            .then(|| format!("merged with your own changes: {}", few(&receipt.merged))),
    );
    lines.extend((!receipt.kept.is_empty()).then(|| {
        format!(
            "kept, for what else they hold: {}",
            few(receipt.kept.iter().map(|path| format!("{path}/")))
        )
    }));
    lines.join("\n")
}

pub fn amount(files: usize, git: bool) -> String {
    Pending { files, git, on_branch: false }.amount()
}
