//! The definition of done: after a turn that changed the copy, the checks run, and the agent hears what fails.

use kule_agent::{AgentError, Client, Session, StopReason};
use kule_engine::{Openings, Verification, Verifying};

use crate::Event;
use crate::scribe::Scribe;

pub(crate) struct Pursuit<'a> {
    pub client: &'a mut Client,
    pub session: &'a Session,
    /// For the checks.
    pub openings: &'a Openings,
    pub follow_ups: u32,
}

impl Pursuit<'_> {
    /// Runs a turn, and its follow-ups. Nothing more is sent after a cancel or an error.
    pub fn run(self, prompt: &str, scribe: &mut Scribe<'_>) -> Result<StopReason, AgentError> {
        let Self { client, session, openings, mut follow_ups } = self;
        let (engine, task, remote) = (scribe.engine, scribe.task, client.remote());
        let how = Verifying { all: false, openings, is_cancelled: &|| remote.is_cancelled() };
        let mut text = prompt.to_owned();
        loop {
            let before = scribe.noting(engine.content_to_check(task)).flatten();
            let reason = client.prompt(session, &text, &mut |update| scribe.hear(update))?;
            if reason != StopReason::EndTurn
                || before == scribe.noting(engine.content_to_check(task)).flatten()
            {
                return Ok(reason);
            }
            let verified = engine
                .verify(task, how, &mut |name| scribe.tell(Event::Checking { name: name.into() }));
            let verification = match scribe.noting(verified) {
                Some(Some(verification)) => verification,
                Some(None) => return Ok(StopReason::Cancelled),
                None => return Ok(reason),
            };
            scribe.is_red = !verification.is_green();
            text = follow_up(&verification);
            scribe.tell(Event::Checked(verification));
            if !scribe.is_red || follow_ups == 0 {
                return Ok(reason);
            }
            follow_ups -= 1;
            scribe.tell(Event::FollowUp { text: text.clone() });
        }
    }
}

fn follow_up(verification: &Verification) -> String {
    let failures = verification.failures().map(|failed| {
        format!(
            "\n\n{} (`{}`): {}\n{}",
            failed.name,
            failed.command,
            failed.summary,
            failed.output.join("\n")
        )
    });
    format!(
        "This is Kule, not the user. These checks of the project pass without your changes, and fail with them. Fix the cause, and leave the checks as they are.{}",
        failures.collect::<String>()
    )
}
