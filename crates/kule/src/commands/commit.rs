use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use kule_engine::{
    Area, Choice, Chosen, Effect, Errand, Error, ErrorKind, Receipt, Result, Review, Task, Verdict,
    count,
};
use serde_json::json;

use super::launch::AllowArg;
use crate::console::{self, busy};
use crate::context::{Context, TaskArg};
use crate::show::{effects, receipt, style};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    task: TaskArg,
    /// Also apply what asks, as `status`, `diff` or a run's report showed it to you
    #[arg(long)]
    approve: bool,
    /// Apply nothing unless the task still has this digest, from `status --json`
    #[arg(long, value_name = "DIGEST")]
    reviewed: Option<String>,
    /// Also apply ignored paths: those named after `--`, or else all
    #[arg(long, conflicts_with_all = ["branch", "patch", "reviewed"])]
    include_ignored: bool,
    /// Choose hunk by hunk
    #[arg(short, long)]
    patch: bool,
    /// Put the work on a new git branch, and leave your files, index and HEAD alone
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// The message of the commit on that branch
    #[arg(short, long, value_parser = NonEmptyStringValueParser::new())]
    message: Option<String>,
    /// Do not run the project's before_commit hook
    #[arg(long)]
    no_verify: bool,
    #[command(flatten)]
    allow: AllowArg,
    /// Apply only these paths; the rest stays pending
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub fn run(args: Args, context: &Context) -> Result<u8> {
    if args.message.is_some() && args.branch.is_none() {
        return Err(Error::new(
            "`kule commit` writes the changes to your folder, and makes no git commit to give a message",
            "leave out -m and use git afterwards, or add --branch NAME for a commit on a new branch",
        ));
    }
    let (engine, mut task) = (&context.engine, context.task_before_paths(&args.task, "commit")?);
    let paths = context.paths(&task, &args.paths)?;
    engine.allow(&mut task, args.allow.get())?;
    if !args.no_verify {
        before_commit(context, &task)?;
    }
    let review = busy("looking for changes", || {
        if args.include_ignored {
            engine.review_with_ignored(&task, &paths)
        } else {
            engine.review(&task)
        }
    })?;
    let mut choice = Choice {
        approve: args.approve,
        reviewed: args.reviewed,
        for_branch: args.branch.is_some(),
        ..Choice::of(review.select(&paths)?)
    };
    if args.patch {
        choice.picks = super::hunks::pick(&review, &choice)?;
        // To pick an effect is to approve it. What comes with it must have been shown too.
        engine.mark_shown(&review, choice.picks.keys().map(|&number| &review.effects[number]))?;
        choice.approve = true;
    } else if !choice.approve && choice.reviewed.is_none() && context.can_ask() {
        ask_for_approval(&review, &mut choice)?;
    }
    let chosen = engine.choose(&review, &choice)?;
    let receipt = busy("committing", || match &args.branch {
        Some(branch) => engine.commit_to_branch(&chosen, branch, args.message.as_deref()),
        None => engine.commit(&chosen),
    })?;
    let json = || {
        let mut json = receipt::json_or_none(receipt.as_ref(), &task);
        json["denied"] = json!(chosen.refused);
        json
    };
    context.report(json, || text(&chosen, receipt.as_ref()))
}

pub fn before_commit(context: &Context, task: &Task) -> Result<()> {
    let errand =
        Errand { openings: &super::verify::attended(context, task)?, is_cancelled: &|| false };
    context.engine.before_commit(task, errand)
}

pub fn ask_for_approval(review: &Review, choice: &mut Choice) -> Result<()> {
    let chosen = review.chosen(choice)?;
    let waiting: Vec<&Effect> = chosen.asking().chain(chosen.refused.iter().copied()).collect();
    if waiting.is_empty() || chosen.taken.is_empty() {
        return Ok(());
    }
    console::tell(effects::list(review, waiting, usize::MAX).0.join("\n"));
    let but = if chosen.refused.is_empty() { "" } else { ", and leave what is denied" };
    let question =
        format!("Apply {}{but}? [y]es, [d]iff, [n]o:", count(chosen.taken.len(), "change"));
    loop {
        match console::ask(&question).as_deref() {
            Some("y" | "yes") => break,
            Some("d" | "diff") => {
                drop(super::diff::for_reading(review, chosen.taken.clone(), false)?)
            }
            None | Some("" | "n" | "no" | "q") => {
                let hint = match review.area {
                    Area::Workspace => format!(
                        "commit some paths with `kule commit {} -- PATH…`, or choose hunks with -p",
                        review.task.id
                    ),
                    Area::Home(_) => {
                        format!("apply some paths with `{} -- PATH…`", review.command("commit"))
                    }
                };
                return Err(Error::new("nothing was applied", hint).of_kind(ErrorKind::Held));
            }
            Some(_) => {}
        }
    }
    (choice.approve, choice.reviewed) = (true, Some(review.digest().into()));
    Ok(())
}

pub fn text(chosen: &Chosen<'_>, receipt: Option<&Receipt>) -> String {
    let review = chosen.review;
    let Some(receipt) = receipt else {
        return format!("nothing to commit in task {}", review.task);
    };
    let mut lines = vec![receipt::text(
        if review.area == Area::Workspace { "committed" } else { "applied" },
        receipt,
    )];
    lines.extend(
        (!review.included.is_empty())
            .then(|| format!("with ignored paths: {}", style::ignored(&review.included))),
    );
    if !chosen.refused.is_empty() {
        lines.push("left in the task, since it is denied or goes with something that is:".into());
        lines.extend(chosen.refused.iter().map(|effect| effects::entry(effect, "  ")));
    }
    let waiting = review
        .effects
        .iter()
        .filter(|effect| effect.verdict != Verdict::Deny)
        .count()
        .saturating_sub(chosen.taken.len() - chosen.in_part);
    lines.extend(
        (waiting > 0 && chosen.refused.is_empty())
            .then(|| format!("still pending: {}", count(waiting, "change"))),
    );
    let dependencies = chosen.dependencies_left_behind();
    if let Some(first) = dependencies.first().filter(|_| receipt.branch.is_none()) {
        let remedy = format!(
            "install them again, or `kule commit {} --include-ignored -- {}`",
            review.task.id, first.path
        );
        lines.push(format!(
            "dependencies stay in the task: {}; {remedy}",
            style::ignored(&dependencies)
        ));
    }
    lines.join("\n")
}
