//! The definition of done: after a turn that changed the copy, the checks run, and the agent hears what fails.

use kule_agent::{AgentError, Client, Part, Session, StopReason};
use kule_engine::{Checked, Engine, Errand, Task, Verification, Which};

use crate::Event;
use crate::scribe::Scribe;

pub(crate) struct Pursuit<'a> {
    pub engine: &'a Engine,
    pub task: &'a Task,
    pub follow_ups: u32,
    pub client: &'a mut Client,
    pub session: &'a Session,
    pub scribe: &'a mut Scribe,
    pub errand: Errand<'a>,
    /// For changes that no tool call accounts for.
    pub label: &'a str,
}

impl Pursuit<'_> {
    /// Runs a turn and its follow-ups, and says whether checks then fail. Nothing more is sent after a cancel or an error.
    pub fn run(self, mut parts: Vec<Part>) -> Result<(StopReason, bool), AgentError> {
        let Self { engine, task, mut follow_ups, client, session, scribe, errand, label } = self;
        let mut is_red = false;
        loop {
            // A client that was still resting when the cancel came has passed over it.
            if (errand.is_cancelled)() {
                return Ok((StopReason::Cancelled, is_red));
            }
            let before = scribe.noting(engine.content_to_check(task)).flatten();
            let reason =
                client.prompt(session, &parts, &mut |update| scribe.hear(engine, update))?;
            scribe.save_step(engine, label, None);
            if reason != StopReason::EndTurn {
                return Ok((reason, is_red));
            }
            let has_changed = before != scribe.noting(engine.content_to_check(task)).flatten();
            // A failure can be mended by what is no change, such as an install.
            if !has_changed && !is_red {
                return Ok((reason, false));
            }
            if has_changed {
                scribe.noting(engine.after_turn(task, errand));
            }
            let verified = engine.verify(task, Which::Due, errand, &mut |name| {
                scribe.tell(Event::Checking { name: name.into() });
            });
            let verification = match scribe.noting(verified) {
                Some(Some(verification)) => verification,
                Some(None) => return Ok((StopReason::Cancelled, is_red)),
                None => return Ok((reason, is_red)),
            };
            is_red = !verification.is_green();
            let text = follow_up(&verification);
            scribe.tell(Event::Checked(verification));
            if !is_red || !has_changed || follow_ups == 0 || scribe.check_budget().is_err() {
                return Ok((reason, is_red));
            }
            follow_ups -= 1;
            parts = vec![Part::Text(text.clone())];
            scribe.tell(Event::FollowUp { text });
        }
    }
}

fn follow_up(verification: &Verification) -> String {
    let failures = verification.failures().map(|failed| format!("\n\n{}", for_model(failed)));
    format!(
        "This is Kule, not the user. These checks of the project pass without your changes, and fail with them. Fix the cause, and leave the checks as they are.{}",
        failures.collect::<String>()
    )
}

pub(crate) fn for_model(Checked { name, command, summary, output, .. }: &Checked) -> String {
    let summary = if summary.is_empty() { String::new() } else { format!(": {summary}") };
    format!(
        "{name} (`{command}`){summary}{}",
        output.iter().map(|line| format!("\n{line}")).collect::<String>()
    )
}
