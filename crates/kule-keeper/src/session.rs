//! Serving one client of the keeper.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use kule_sandbox::{Channel, HAS_NAMESPACES, Plan, borrow_all};
use serde::Serialize;

use crate::logins::Syncing;
use crate::opened::open;
use crate::protocol::{Answer, KeeperError, Request};
use crate::server::Shared;
use crate::{HostRule, Network, Port, Question, services};

/// What the keeper does when a client has been served.
#[derive(Clone, Copy)]
pub(crate) enum Then {
    Stay,
    Leave,
}

const GATHERING: Duration = Duration::from_millis(5);

pub(crate) fn serve(shared: &Arc<Shared>, client: &Channel) -> Then {
    let served = match client.receive() {
        Ok(Some((Request::Run(plan, network, files), fds))) => {
            let unshared = |error| {
                KeeperError::new(
                    format!("cannot share the agent's file {error}"),
                    "check that it is a file that you may read and write",
                )
            };
            Syncing::start(files).map_err(unshared).and_then(|_syncing| match network {
                Some(network) => run(shared, client, *plan, *network, fds),
                None => shared.start(*plan, fds).and_then(|()| hold(client, &[])),
            })
        }
        Ok(Some((Request::Services(wanted, network), lock))) => {
            services::serve(shared, client, wanted, &network, lock.into())
        }
        Ok(Some((Request::Edit, pipes))) => edit(shared, client, pipes),
        Ok(Some((Request::Questions, _))) => reply(
            client,
            shared
                .questions
                .lock()
                .iter()
                .map(|waiting| waiting.question.clone())
                .collect::<Vec<_>>(),
        ),
        Ok(Some((Request::Answer { id, allow }, _))) => {
            shared.answer(|question| (question.id == id).then_some(allow));
            reply(client, ())
        }
        Ok(Some((Request::Rules(rules), _))) => {
            remember(shared, rules);
            reply(client, ())
        }
        Ok(Some((Request::Publish(port), _))) => {
            publish(shared, port).and_then(|port| reply(client, port))
        }
        Ok(Some((Request::Published, _))) => reply(
            client,
            Vec::from_iter(
                shared.published.lock().iter().filter_map(|open| Some(open.upgrade()?.port)),
            ),
        ),
        Ok(Some((Request::Stop, _))) => return Then::Leave,
        Ok(None) => Ok(()),
        Err(error) => Err(KeeperError::new(
            format!("the task's keeper cannot read the request: {error}"),
            "if Kule was just upgraded, end the task's other commands first",
        )),
    };
    // A client that gets no answer starts another keeper, which is the cure for a killed holder.
    if let Err(error) = served
        && !shared.has_lost_holder()
    {
        let _ = client.send(&Answer::<()>::Err(error), &[]);
    }
    if shared.is_sound() { Then::Stay } else { Then::Leave }
}

fn reply(client: &Channel, value: impl Serialize) -> Answer {
    Ok(client.send(&Answer::Ok(value), &[])?)
}

fn run(
    shared: &Arc<Shared>,
    client: &Channel,
    plan: Plan,
    network: Network,
    fds: Vec<OwnedFd>,
) -> Answer {
    let finished = Channel::from(client.as_fd().try_clone_to_owned()?);
    let stop = async { drop(tokio::task::spawn_blocking(move || finished.receive::<()>()).await) };
    let run = open(shared, plan, network, fds, false, stop)?;
    reply(client, ())?;
    // An install makes thousands of connections in a second, and waking the client costs as much as one.
    let (mut is_over, mut last) = (false, None);
    while !is_over && let Ok(first) = run.notices.recv() {
        if last.is_some_and(|last: Instant| last.elapsed() < GATHERING) {
            std::thread::sleep(GATHERING);
        }
        let batch: Vec<_> = std::iter::once(first).chain(run.notices.try_iter()).collect();
        is_over = batch.iter().any(Option::is_none);
        let _ = client.send(&Vec::from_iter(batch.into_iter().flatten()), &[]);
        last = Some(Instant::now());
    }
    Ok(())
}

fn remember(shared: &Arc<Shared>, rules: Vec<HostRule>) {
    let known = std::mem::replace(&mut *shared.remembered.lock(), rules.clone());
    // An older rule has had its say: a question in spite of it is the workspace's, which no rule lifts.
    let answer = |Question { host, port, .. }: &Question| {
        rules
            .iter()
            .rfind(|rule| rule.covers(host, *port) && !known.contains(rule))
            .map(|rule| rule.allow)
    };
    shared.answer(answer);
    shared.tend_host_services();
}

fn publish(shared: &Arc<Shared>, port: Port) -> Answer<Port> {
    let runs = shared.runs.lock();
    runs.iter().find(|run| !run.is_service).ok_or_else(KeeperError::not_live)?;
    if !HAS_NAMESPACES {
        return Err(KeeperError::new(
            "on macOS a run's ports are fixed when it starts",
            "start it with `kule exec -c --publish PORT -- COMMAND`",
        ));
    }
    let published = shared.publish(port)?;
    shared.published_for_all.lock().push(published.clone());
    Ok(published.port)
}

fn edit(shared: &Shared, client: &Channel, pipes: Vec<OwnedFd>) -> Answer {
    let mut fds = shared.holder()?.edit(&borrow_all(&pipes))?;
    drop(pipes);
    fds.push(shared.lock.try_clone()?);
    hold(client, &fds)
}

/// Says yes, and keeps the keeper alive until the client is done.
fn hold(client: &Channel, fds: &[OwnedFd]) -> Answer {
    client.send(&Answer::Ok(()), &borrow_all(fds))?;
    let _ = client.receive::<()>();
    Ok(())
}
