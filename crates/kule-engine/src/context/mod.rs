//! The rules that every agent gets: Kule's own, and the project's.

mod export;

use std::path::Path;

use kule_tree::{Dir, Node, TreePath, View};

pub use self::export::{Exported, RULE_FILES, RuleFile};
use crate::settings::{Project, text_in_base};
use crate::{Engine, Result, Task};

const COMMON: &str = "\
## Rules for working in this project

- Use git only to read, unless the user asks for more: no commits, branches, tags or pushes.
- Leave CI and deployment files alone, unless the user asks.
- Never print, copy or move a secret. Leave any placeholder for one as it is.
- If you have tools named `kule_…`, you are in Kule's sandbox, on a copy that the user will review. \
`kule_status` says what you have changed, and why a connection was refused. Do not work around a refusal: tell the user.
";

impl Engine {
    /// As a new task on this folder would get them.
    pub fn rules_for_agents(&self, workspace: &Path) -> Result<String> {
        let workspace = self.checked_workspace(workspace)?;
        self.rules_in(&workspace, &View::plain(Dir::open(&workspace)?))
    }

    /// `None` if the agent's own rules file holds them.
    pub fn rules_to_tell(&self, task: &Task, agent: &str) -> Result<Option<String>> {
        let base = self.hold(task)?.base_view()?;
        let rules = self.rules_in(&task.workspace, &base)?;
        let own = RULE_FILES.iter().find(|file| file.reader == agent).and_then(|file| {
            let mut path = TreePath::new(file.path)?;
            // Many projects link one such file to another.
            if let Some(Node::Symlink { target }) = base.node_at(&path).ok()? {
                path = TreePath::new(target).filter(|_| path.parent().is_root())?;
            }
            text_in_base(&base, &path).ok()?
        });
        Ok(Some(rules)
            .filter(|rules| own.is_none_or(|own| !own.replace("\r\n", "\n").contains(rules))))
    }

    fn rules_in(&self, workspace: &Path, tree: &View) -> Result<String> {
        let Project { checks, hooks, .. } = self.with_found_checks(workspace, tree)?;
        let mut text = COMMON.to_owned();
        if !checks.is_empty() {
            text += "- Work is done when these pass. `kule_verify` runs them, if you have it. Never weaken one to make it pass.\n";
        }
        for check in checks {
            let (least, most) = (
                check.min.map(|min| format!(", at least {min}")),
                check.max.map(|max| format!(", at most {max}")),
            );
            match check.structure {
                None => {
                    text += &format!(
                        "  - {}: `{}`{}\n",
                        check.name,
                        check.run,
                        least.into_iter().chain(most).collect::<String>()
                    )
                }
                Some(structure) => text.extend(structure.0.iter().map(|(pattern, style)| {
                    format!("  - new files in `{pattern}`, style of names: {style}\n")
                })),
            }
        }
        for (when, hook) in [
            ("To set the project up", hooks.setup),
            ("After a change", hooks.after_turn),
            ("Before a commit", hooks.before_commit),
        ] {
            text.extend(
                hook.map(|hook| format!("- {when}: `{hook}`. In Kule it runs by itself.\n")),
            );
        }
        let own = text_in_base(tree, &TreePath::root().join(".kule/rules.md"))?;
        let own = own
            .map(|own| own.trim_start_matches('\u{feff}').replace("\r\n", "\n").trim().to_owned());
        text.extend(own.filter(|own| !own.is_empty()).map(|own| format!("\n{own}\n")));
        Ok(text)
    }
}
