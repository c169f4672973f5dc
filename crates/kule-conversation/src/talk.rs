//! The state machine: no agent, an agent that waits, or an agent at work on a wish.

use kule_agent::{AgentError, Client, Opening, Part, Session, StopReason, Update};
use kule_engine::{
    Engine, Errand, Error, Openings, Ran, Result, Task, Thread, TurnState, count, few,
};

use crate::choices::Choices;
use crate::done::Pursuit;
use crate::mailbox::Letter;
use crate::process::Process;
use crate::scribe::Scribe;
use crate::tools::Desk;
use crate::{Event, Mailbox, Outcome, Prompt, Setup, Wish};

pub(crate) struct Talk {
    engine: Engine,
    setup: Setup,
    scribe: Scribe,
    mailbox: Mailbox,
    thread: Thread,
    choices: Choices,
    live: Option<Started>,
    ran: Ran,
}

/// An agent with an open session.
struct Started {
    process: Process,
    client: Client,
    session: Session,
    desk: Option<Desk>,
}

const MAX_TITLE: usize = 80;

impl Talk {
    pub fn new(engine: Engine, setup: Setup, scribe: Scribe) -> Result<Self> {
        let agent = setup.agent.profile.name.clone();
        let stored = engine.thread(&setup.task)?.filter(|thread| thread.agent == agent);
        let thread = stored.unwrap_or(Thread { agent, ..Thread::default() });
        Ok(Self {
            mailbox: setup.mailbox.clone(),
            choices: Choices::of(&engine, &setup),
            engine,
            setup,
            scribe,
            thread,
            live: None,
            ran: Ran::default(),
        })
    }

    pub fn run(mut self) -> Ran {
        loop {
            if let Some(letter) = self.mailbox.take() {
                self.serve(letter);
            } else if self.mailbox.is_over() {
                self.end(None);
                return self.ran;
            } else if let Some(live) = &mut self.live {
                if let Err(error) =
                    live.client.idle(&mut |update| self.scribe.hear(&self.engine, update))
                {
                    let Error { message, .. } = self.lose(error);
                    self.scribe.notice(format!("{message}; it starts again at the next prompt"));
                }
            } else {
                self.mailbox.wait();
            }
        }
    }

    fn serve(&mut self, Letter { wish, done }: Letter) {
        if self.mailbox.is_quit() {
            if let Wish::Prompt(Prompt { text, .. }) = wish {
                self.scribe.tell(Event::Unsent { text });
            }
            return done(Ok(Outcome::of(StopReason::Cancelled)));
        }
        if let Wish::Prompt(Prompt { text, .. }) = &wish {
            self.thread.turn = self
                .scribe
                .tell(Event::Prompt { agent: self.thread.agent.clone(), text: text.clone() });
            if self.thread.title.is_empty() {
                self.thread.title =
                    text.lines().next().unwrap_or_default().chars().take(MAX_TITLE).collect();
            }
            self.set_state(TurnState::Working);
        }
        let outcome = self.grant(&wish);
        let outcome = self.scribe.conclude(outcome, matches!(wish, Wish::Prompt(_)));
        if let Wish::Prompt(_) = wish {
            self.set_state(match &outcome {
                Ok(Outcome { reason: StopReason::Cancelled, .. }) => TurnState::Cancelled,
                Ok(Outcome { is_red: true, .. }) => TurnState::Red,
                Ok(_) => TurnState::Done,
                Err(_) => TurnState::Failed,
            });
        }
        // They were written for an agent that had done the last one.
        if outcome.is_err() && !matches!(wish, Wish::Choose(_)) {
            self.mailbox
                .withdraw(|_| true)
                .into_iter()
                .for_each(|text| _ = self.scribe.tell(Event::Unsent { text }));
        }
        self.mailbox.served(&wish);
        done(outcome);
    }

    fn set_state(&mut self, state: TurnState) {
        self.thread.state = state;
        self.scribe.noting(self.engine.set_thread(&self.setup.task, &self.thread));
    }

    fn grant(&mut self, wish: &Wish) -> Result<Outcome> {
        let mut outcome = Outcome::of(StopReason::EndTurn);
        self.scribe.check_budget()?;
        if self.live.is_none() {
            self.open()?;
        }
        let (parts, rules) = match wish {
            Wish::Prompt(prompt) if self.live.is_some() => self.prepare(prompt)?,
            _ => Default::default(),
        };
        let Self { engine, setup, scribe, mailbox, thread, choices, live: Some(live), .. } = self
        else {
            return Ok(Outcome { reason: StopReason::Cancelled, ..outcome });
        };
        let Started { client, session, process, desk } = live;
        let granted = match wish {
            Wish::Open => Ok(()),
            Wish::Choose(choice) => choices.make(choice.clone(), (client, session), engine, scribe),
            Wish::Prompt(prompt) => {
                let deadline = process.deadline;
                let is_cancelled = &|| mailbox.is_cancelled() || deadline.has_passed();
                let errand = Errand { openings: &setup.openings, is_cancelled };
                let pursuit = Pursuit {
                    engine,
                    task: &setup.task,
                    follow_ups: prompt.follow_ups.unwrap_or(setup.follow_ups),
                    client,
                    session,
                    scribe,
                    errand,
                    label: &prompt.text,
                };
                pursuit.run(parts).map(|ended| (outcome.reason, outcome.is_red) = ended)
            }
        };
        outcome.settings = client.settings();
        let has_worked = matches!(wish, Wish::Prompt(_))
            && granted.is_ok()
            && outcome.reason == StopReason::EndTurn;
        // Any other turn may have ended before the agent got the prompt.
        if has_worked && rules.is_some() {
            thread.rules = rules;
        }
        if has_worked && desk.as_mut().is_some_and(Desk::is_newly_missed) {
            scribe.notice("the agent did not connect to Kule's MCP server, so it has no kule_ tools; the sandbox and the checks do not depend on them".into());
        }
        match granted {
            Ok(()) if client.is_stuck() || process.deadline.has_passed() => {
                self.end(None).map_or(Ok(outcome), Err)
            }
            Ok(()) => Ok(outcome),
            // The agent goes on after these.
            Err(
                error @ (AgentError::Remote { .. }
                | AgentError::NotOffered { .. }
                | AgentError::NoImages),
            ) if !mailbox.is_over() => Err(setup.agent.failure(&error)),
            Err(AgentError::Cancelled) => Ok(Outcome { reason: StopReason::Cancelled, ..outcome }),
            Err(error) => Err(self.lose(error)),
        }
    }

    /// After a cancel there is no agent, and no error.
    fn open(&mut self) -> Result<()> {
        let Self { engine, setup, scribe, mailbox, thread, choices, .. } = self;
        let (task, mut agent) = (&setup.task, setup.agent.clone());
        let was_set_up = engine.set_up(
            task,
            Errand { openings: &setup.openings, is_cancelled: &|| mailbox.is_cancelled() },
        );
        if was_set_up.map(|()| mailbox.is_cancelled())? {
            return Ok(());
        }
        let desk = (!setup.is_bare)
            .then(|| Desk::open(engine, task, &setup.openings, mailbox.clone(), &mut agent))
            .transpose()?;
        let openings = Openings { no_setup: true, ..setup.openings.clone() };
        let (process, client) =
            Process::start(engine, task, &agent, setup.cwd.clone(), openings, setup.open_files)?;
        let (asks, is_watched, followed) = (setup.asks, engine.watched(), mailbox.clone());
        let mut client = client
            .asking(move || asks || followed.has_answerer() || is_watched())
            .numbering_after(scribe.last_request);
        mailbox.connect(Some(client.remote()));
        let opening = Opening {
            cwd: &engine.inside(task, &setup.cwd),
            profile: &agent.profile,
            method: agent.method.as_deref(),
            servers: &agent.servers,
            resume: thread.session.as_deref(),
            preferences: &setup.preferences,
        };
        let (session, failure) =
            match client.open(opening, &mut |update| scribe.hear(engine, update)) {
                Ok(session) => {
                    let restored = choices.restore((&mut client, &session), engine, scribe);
                    (session, restored.err())
                }
                Err(error) => (Session::default(), Some(error)),
            };
        if failure.is_none() {
            if !session.is_resumed && thread.session.take().is_some() {
                thread.rules = None;
                scribe.tell(Event::Forgotten);
            }
            scribe.tell(Event::Opened { agent: thread.agent.clone(), session: session.id.clone() });
            scribe.tell(Event::Agent(Update::Settings { settings: client.settings() }));
        }
        self.live = Some(Started { process, client, session, desk });
        match failure {
            None => Ok(()),
            Some(AgentError::Cancelled) => self.end(None).map_or(Ok(()), Err),
            Some(error) => Err(self.lose(error)),
        }
    }

    /// What goes to the agent for a prompt, and the rules among that. From here on the session is worth resuming.
    fn prepare(&mut self, prompt: &Prompt) -> Result<(Vec<Part>, Option<String>)> {
        let Self { engine, setup: Setup { task, cwd, syncs, is_bare, .. }, thread, scribe, .. } =
            self;
        if *syncs {
            bring_edits(engine, task)?.into_iter().for_each(|text| scribe.notice(text));
        }
        let (mut parts, mut rules) = (prompt.parts(engine, task, cwd)?, None);
        // An agent takes all that follows one of its commands as that command's input.
        if !*is_bare && !prompt.is_command() {
            rules = engine
                .rules_to_tell(task, &thread.agent)?
                .filter(|rules| thread.rules.as_ref() != Some(rules));
            parts.extend(rules.iter().map(|rules| Part::Text(format!("\n\n{rules}"))));
        }
        thread.session = self.live.as_ref().map(|live| live.session.id.clone());
        engine.set_thread(task, thread).map(|()| (parts, rules))
    }

    /// Ends an agent that has failed.
    fn lose(&mut self, error: AgentError) -> Error {
        self.end(Some(&error)).unwrap_or_else(|| self.setup.agent.failure(&error))
    }

    /// Ends the agent with all that it started. Returns the limit that it passed, or else `cause` with the end of its stderr.
    fn end(&mut self, cause: Option<&AgentError>) -> Option<Error> {
        let Started { process, client, desk, .. } = self.live.take()?;
        let Self { engine, setup: Setup { task, agent, .. }, scribe, .. } = self;
        self.mailbox.connect(None);
        client.close(&mut |update| scribe.hear(engine, update));
        drop(desk);
        let (mut ran, stderr) = process.end(engine, task);
        ran.connections.splice(0..0, std::mem::take(&mut self.ran.connections));
        self.ran = ran;
        self.ran.failure(task).or_else(|| Some(agent.failure(cause?).with_details(stderr)))
    }
}

/// Returns what the user should know of it.
fn bring_edits(engine: &Engine, task: &Task) -> Result<Option<String>> {
    let conflicts = engine.try_commit(&engine.review(task)?)?.conflicts;
    if !conflicts.is_empty() {
        return Ok(Some(format!(
            "your newer edits are not in the task, since {}; /sync merges them",
            few(conflicts)
        )));
    }
    let files = engine.sync(task, None, false)?.paths.len();
    Ok((files > 0)
        .then(|| format!("brought your changes to {} into the task", count(files, "file"))))
}
