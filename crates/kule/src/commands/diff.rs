use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;

use kule_engine::{Effect, Result, Review, Subject, Verdict, count};
use serde_json::json;

use crate::console::{self, busy, unless_unread};
use crate::context::{Context, TaskArg};
use crate::show::pager::Pager;
use crate::show::{diff, effects, style};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    task: TaskArg,
    /// Show only how many lines changed
    #[arg(long)]
    stat: bool,
    /// Show only these paths
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub fn run(args: Args, context: &Context) -> Result<u8> {
    let task = context.task_before_paths(&args.task, "diff")?;
    let paths = context.paths(&task, &args.paths)?;
    let review = busy("looking for changes", || context.engine.review(&task))?;
    let selected: Vec<&Effect> =
        review.select(&paths)?.into_iter().map(|number| &review.effects[number]).collect();
    let shown = if context.json {
        as_json(&review, selected)?
    } else if args.stat {
        as_stat(&review, selected)?
    } else {
        as_text(&review, selected, !paths.is_empty())?
    };
    context.engine.mark_shown(&review, shown).map(|()| 0)
}

/// Like the other forms, this returns the effects that it showed.
pub fn as_text<'a>(
    review: &Review,
    selected: Vec<&'a Effect>,
    in_full: bool,
) -> Result<Vec<&'a Effect>> {
    if io::stdout().is_terminal() {
        for_reading(review, selected, in_full)
    } else {
        as_patch(review, selected)
    }
}

pub fn for_reading<'a>(
    review: &Review,
    selected: Vec<&'a Effect>,
    in_full: bool,
) -> Result<Vec<&'a Effect>> {
    if selected.is_empty() {
        console::tell(format!("task {}: no changes", review.task));
    }
    let (mut pager, mut shown) = (Pager::new(), Vec::new());
    let page = (|| {
        for group in effects::groups(review, selected) {
            let mut heading = Some(group.heading + "\n\n");
            for effect in group.effects {
                if pager
                    .write(&format!(
                        "{}{}\n",
                        heading.take().unwrap_or_default(),
                        diff::effect(review, effect, in_full)?
                    ))
                    .is_err()
                {
                    return Ok(());
                }
                shown.push(effect);
            }
        }
        Result::Ok(())
    })();
    pager.finish()?;
    page.map(|()| shown)
}

fn as_patch<'a>(review: &Review, selected: Vec<&'a Effect>) -> Result<Vec<&'a Effect>> {
    let fits = |effect: &&Effect| {
        effect.verdict != Verdict::Deny
            && matches!(&effect.subject, Subject::File(difference) if difference.fits_in_patch())
    };
    let (inside, left_out): (Vec<&Effect>, Vec<_>) = selected.iter().copied().partition(fits);
    let mut out = BufWriter::new(io::stdout().lock());
    let written = review
        .write_patch(inside.iter().filter_map(|effect| effect.difference()), &mut out)
        .and_then(|()| out.flush());
    let is_read = written.is_ok();
    unless_unread(written)?;
    if !left_out.is_empty() {
        console::tell(format!(
            "Not in the patch:\n{}",
            left_out.iter().map(|effect| effects::entry(effect, "  ") + "\n").collect::<String>()
        ));
    }
    Ok(if is_read { selected } else { left_out })
}

fn as_stat<'a>(review: &Review, selected: Vec<&'a Effect>) -> Result<Vec<&'a Effect>> {
    let width =
        selected.iter().map(|effect| effect.to_string().chars().count()).max().unwrap_or(0).min(60);
    let (mut lines, mut added, mut removed) = (Vec::new(), 0, 0);
    for effect in &selected {
        let (mut amount, more, fewer) = effect
            .difference()
            .map(|difference| diff::stat(review, difference))
            .transpose()?
            .unwrap_or_default();
        if let Subject::Git(git) = &effect.subject {
            amount += &git.meaning;
        }
        lines.push(
            format!(
                "{}  {:8}  {:width$}  {amount}",
                style::verdict(effect.verdict),
                effect.change(),
                effect.to_string()
            )
            .trim_end()
            .to_owned(),
        );
        (added, removed) = (added + more, removed + fewer);
    }
    lines.push(format!(
        "{}, {} added, {removed} removed",
        count(selected.len(), "change"),
        count(added, "line")
    ));
    console::print(lines.join("\n")).map(|()| selected)
}

pub fn with_patches(review: &Review, selected: &[&Effect]) -> Result<Vec<serde_json::Value>> {
    let entry = |effect: &&Effect| {
        let (mut entry, mut patch) = (json!(effect), Vec::new());
        review.write_patch(effect.difference(), &mut patch)?;
        entry["patch"] = String::from_utf8_lossy(&patch).into();
        Ok(entry)
    };
    selected.iter().map(entry).collect()
}

fn as_json<'a>(review: &Review, selected: Vec<&'a Effect>) -> Result<Vec<&'a Effect>> {
    let effects = with_patches(review, &selected)?;
    console::print_json(
        &json!({"task": review.task.id, "digest": review.digest(), "effects": effects}),
    )
    .map(|()| selected)
}
