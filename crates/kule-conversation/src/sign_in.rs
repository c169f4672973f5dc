//! Having an agent sign in, in a way that it offers over ACP.

use std::time::Duration;

use kule_agent::{SignInMethod, Timeouts};
use kule_engine::{Agent, Engine, Error, Openings, Result, Task, escape};

use crate::process::Process;

const PATIENCE: Duration = Duration::from_secs(10 * 60);

/// Returns the agent as it must be run on the user's terminal, if that is how it signs in.
pub fn sign_in(
    engine: &Engine,
    task: &Task,
    agent: &Agent,
    openings: Openings,
    method: Option<&str>,
) -> Result<Option<Agent>> {
    let (process, mut client) =
        Process::start(engine, task, agent, task.workspace.clone(), openings, None)?;
    let chosen = client.sign_in_methods().map(|offered| choose(agent, &offered, method));
    let mut client = client.with_timeouts(Timeouts { start: PATIENCE, ..Timeouts::default() });
    let outcome = chosen.and_then(|chosen| match chosen {
        Ok(SignInMethod { kind, args, env, .. }) if kind.as_deref() == Some("terminal") => {
            let mut agent = agent.clone();
            agent.argv.extend(args.into_iter().map(Into::into));
            agent.profile.env.extend(env);
            Ok(Ok(Some(agent)))
        }
        Ok(method) => client.authenticate(&method.id, &mut drop).map(|()| Ok(None)),
        Err(error) => Ok(Err(error)),
    });
    client.close(&mut drop);
    let stderr = process.end(engine, task).1;
    outcome.map_err(|error| agent.failure(&error).with_details(stderr))?
}

fn choose(agent: &Agent, offered: &[SignInMethod], typed: Option<&str>) -> Result<SignInMethod> {
    let name = &agent.profile.name;
    let found = match (typed.or(agent.profile.login_method.as_deref()), offered) {
        (_, []) => {
            return Err(Error::new(
                format!("{name} offers no way to sign in"),
                format!("run its own command for that, with `kule exec --agent {name} -- COMMAND`"),
            ));
        }
        (Some(id), _) => offered.iter().find(|method| method.id == id),
        (None, [only]) => Some(only),
        (None, _) => None,
    };
    found.cloned().ok_or_else(|| {
        let ids: Vec<String> = offered.iter().map(|method| escape(&method.id)).collect();
        Error::new(format!("{name} signs in by {}", ids.join(", ")), "choose one with --method")
    })
}
