//! What the user is asked when they leave a new task's shell or interactive command.

use kule_engine::{Choice, Result, Review};

use super::{commit, diff, rm};
use crate::console::{self, busy};
use crate::context::Context;
use crate::show::style::DIM;

/// Returns whether the task was removed. The command's own code stands, so a commit that fails is only told of.
pub fn offer(context: &Context, review: Review) -> Result<bool> {
    let (engine, task) = (&context.engine, review.task.clone());
    loop {
        match console::ask("[c]ommit, [d]iff, [k]eep, or [x] discard?").as_deref() {
            Some("c" | "commit") => match commit_all(context, &review) {
                Ok(()) => return Ok(false),
                Err(error) => console::complain(&error),
            },
            Some("d" | "diff") => engine.mark_shown(
                &review,
                diff::for_reading(&review, review.effects.iter().collect(), false)?,
            )?,
            Some("x" | "discard") => {
                if console::ask("That cannot be undone. Remove the task? [y/n]")
                    .is_some_and(|answer| answer.starts_with('y'))
                {
                    drop(review);
                    let removed = busy("removing", || {
                        engine.remove_tasks(std::slice::from_ref(&task), true)
                    })?;
                    console::tell(
                        removed
                            .iter()
                            .map(|removed| rm::line((&task, removed)))
                            .collect::<String>(),
                    );
                    return Ok(true);
                }
            }
            None | Some("" | "k" | "keep" | "q") => {
                console::tell(format!(
                    "{DIM}Kept. `kule shell {0}` goes back in, and `kule commit {0}` applies it.{DIM:#}",
                    task.id
                ));
                return Ok(false);
            }
            Some(_) => {}
        }
    }
}

fn commit_all(context: &Context, review: &Review) -> Result<()> {
    commit::before_commit(context, &review.task)?;
    // The hook may have changed the copy.
    let review = &context.engine.review(&review.task)?;
    let mut choice = Choice::of(0..review.effects.len());
    commit::ask_for_approval(review, &mut choice)?;
    let chosen = context.engine.choose(review, &choice)?;
    let receipt = busy("committing", || context.engine.commit(&chosen))?;
    console::tell(commit::text(&chosen, receipt.as_ref()));
    Ok(())
}
