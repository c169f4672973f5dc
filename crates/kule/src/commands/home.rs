use std::collections::BTreeSet;
use std::path::PathBuf;

use kule_engine::{
    Choice, Effect, Error, Result, Review, Task, TreePath, Verdict, count, no_change_at,
};
use serde_json::{Value, json};

use super::{commit, diff};
use crate::console::{self, busy};
use crate::context::{Context, TaskArg};
use crate::show::style::{BOLD, DIM, RED};
use crate::show::{effects, receipt};

#[derive(clap::Subcommand)]
pub enum Args {
    /// Show what a task wrote in its home, with the verdict on each change
    Status(Which),
    /// Show those changes; into a pipe, as a patch
    Diff(Which),
    /// Apply them to your home
    Apply {
        #[command(flatten)]
        which: Which,
        /// Also apply what asks, as `home status` or `home diff` showed it to you
        #[arg(long)]
        approve: bool,
    },
    /// Throw them away, for good
    Discard(Which),
    /// Take back the newest apply
    Undo {
        /// Of this task [default: $KULE_TASK, else of any]
        task: Option<String>,
    },
}

#[derive(clap::Args)]
pub struct Which {
    #[command(flatten)]
    task: TaskArg,
    /// Only these paths, which start at your home
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

/// One of a task's homes, and the numbers of the effects that were asked for.
type Selected = (Review, BTreeSet<usize>);

pub fn run(args: Args, context: &Context) -> Result<u8> {
    let engine = &context.engine;
    match args {
        Args::Status(which) => status(context, which.select(context, "status")?),
        Args::Diff(which) => {
            let (task, homes) = which.select(context, "diff")?;
            if homes.is_empty() && !context.json {
                console::tell(nothing(&task));
            }
            let mut patches = Vec::new();
            for home @ (review, _) in &homes {
                let shown = if context.json {
                    patches.extend(diff::with_patches(review, &picked(home))?);
                    picked(home)
                } else {
                    diff::as_text(review, picked(home), !which.paths.is_empty())?
                };
                engine.mark_shown(review, shown)?;
            }
            context.report(|| json!({"task": task.id, "effects": patches}), String::new)
        }
        Args::Apply { which, approve } => apply(context, which.select(context, "apply")?, approve),
        Args::Discard(which) => {
            let task = context.task_before_paths(&which.task, "home discard")?;
            let paths = engine.discard_in_homes(&task, None, &which.paths(context)?)?;
            let text = || match paths.len() {
                0 => nothing(&task),
                files => format!("discarded {} in the home of task {task}", count(files, "file")),
            };
            context.report(|| json!({"task": task.id, "paths": receipt::paths(&paths)}), text)
        }
        Args::Undo { task } => {
            let commit =
                engine.find_home_commit(TaskArg { task }.name().as_deref(), &context.place)?;
            let receipt = busy("undoing", || engine.undo(&commit))?;
            context.report(|| receipt::json(&receipt), || receipt::text("took back", &receipt))
        }
    }
}

impl Which {
    fn paths(&self, context: &Context) -> Result<Vec<TreePath>> {
        self.paths.iter().map(|path| context.engine.path_in_home(path)).collect()
    }

    fn select(&self, context: &Context, verb: &str) -> Result<(Task, Vec<Selected>)> {
        let task = context.task_before_paths(&self.task, &format!("home {verb}"))?;
        let paths = self.paths(context)?;
        let reviews = busy("looking for changes", || context.engine.review_homes(&task))?;
        if let Some(path) = paths
            .iter()
            .find(|path| reviews.iter().all(|review| review.under(path).next().is_none()))
        {
            return Err(no_change_at(&task, path));
        }

        let select = |review: Review| {
            let numbers: BTreeSet<usize> = match paths.is_empty() {
                true => (0..review.effects.len()).collect(),
                false => paths.iter().flat_map(|path| review.under(path)).collect(),
            };
            (!numbers.is_empty()).then_some((review, numbers))
        };
        Ok((task, reviews.into_iter().filter_map(select).collect()))
    }
}

fn picked((review, numbers): &Selected) -> Vec<&Effect> {
    numbers.iter().map(|&number| &review.effects[number]).collect()
}

fn nothing(task: &Task) -> String {
    format!("task {task}: no changes in its home")
}

fn status(context: &Context, (task, homes): (Task, Vec<Selected>)) -> Result<u8> {
    let (mut lines, mut entries, mut conflicts, mut verdict) =
        (Vec::new(), Vec::<Value>::new(), Vec::new(), Verdict::Pass);
    for home @ (review, numbers) in &homes {
        let whose =
            review.area.agent().map_or("its home".into(), |agent| format!("the home of {agent}"));
        lines.push(format!(
            "{BOLD}task {task}{BOLD:#}: {} in {whose}",
            count(numbers.len(), "change")
        ));
        lines.extend(effects::list(review, picked(home), usize::MAX).0);
        for conflict in context.engine.try_commit(review)?.conflicts {
            lines.push(format!("{RED}Conflict{RED:#}: {conflict}"));
            conflicts.push(conflict);
        }
        for effect in picked(home) {
            let mut entry = json!(effect);
            entry["agent"] = json!(review.area.agent());
            entries.push(entry);
            verdict = verdict.max(effect.verdict);
        }
    }
    let (id, approve) = (&task.id, if verdict == Verdict::Pass { "" } else { " --approve" });
    lines.push(match homes.is_empty() {
        true => nothing(&task),
        false => {
            format!("{DIM}next:{DIM:#} kule home diff {id}, then kule home apply {id}{approve}")
        }
    });
    context.report(
        || json!({"task": id, "verdict": verdict, "effects": entries, "conflicts": conflicts}),
        || lines.join("\n"),
    )?;
    homes.iter().try_for_each(|home| context.engine.mark_shown(&home.0, picked(home))).map(|()| 0)
}

/// Each home is a commit of its own, and none is made unless all may be.
fn apply(context: &Context, (task, homes): (Task, Vec<Selected>), approve: bool) -> Result<u8> {
    let choose = |(review, numbers): &'_ Selected| {
        let mut choice = Choice { approve, ..Choice::of(numbers.iter().copied()) };
        if !approve && context.can_ask() {
            commit::ask_for_approval(review, &mut choice)?;
        }
        Ok::<_, Error>(choice)
    };
    let chosen = homes
        .iter()
        .map(|home| context.engine.choose(&home.0, &choose(home)?))
        .collect::<Result<Vec<_>>>()?;
    let mut commits = Vec::new();
    for chosen in &chosen {
        let receipt = busy("applying", || context.engine.commit(chosen))?;
        commits.extend(receipt.as_ref().map(receipt::json));
        if !context.json {
            console::print(commit::text(chosen, receipt.as_ref()))?;
        }
    }
    let denied: Vec<&Effect> = chosen.iter().flat_map(|chosen| chosen.refused.clone()).collect();
    context.report(
        || json!({"task": task.id, "commits": commits, "denied": denied}),
        || if homes.is_empty() { nothing(&task) } else { String::new() },
    )
}
