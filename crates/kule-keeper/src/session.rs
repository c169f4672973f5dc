//! Serving one client of the keeper.

use std::net::TcpListener;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, OnceLock, mpsc};

use kule_proxy::{Proxy, Record};
use kule_sandbox::{Channel, Mount, Plan, Source, borrow_all};

use crate::Network;
use crate::judge::RunJudge;
use crate::protocol::{Answer, KeeperError, Request};
use crate::server::Shared;

/// What the keeper does when a client has been served.
#[derive(Clone, Copy)]
pub(crate) enum Then {
    Stay,
    Leave,
}

const PROXY_VARIABLES: [&str; 4] = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"];
const TRUST_VARIABLES: [&str; 6] = [
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "PIP_CERT",
];
const TRUST_FILE: &str = "/run/kule/trusted.pem";

pub(crate) fn serve(shared: &Shared, client: &Channel) -> Then {
    let served = match client.receive() {
        Ok(Some((Request::Run(plan, network), fds))) => {
            run(shared, client, *plan, network.map(|network| *network), fds)
        }
        Ok(Some((Request::Edit, pipes))) => edit(shared, client, pipes),
        Ok(Some((Request::Stop, _))) => return Then::Leave,
        Ok(None) => Ok(()),
        Err(error) => Err(KeeperError {
            message: format!("the task's keeper cannot read the request: {error}"),
            hint: "if Kule was just upgraded, end the task's other commands first".into(),
            part: None,
        }),
    };
    if let Err(error) = served {
        let _ = client.send(&Answer::Err(error), &[]);
    }
    if shared.is_sound() { Then::Stay } else { Then::Leave }
}

fn run(
    shared: &Shared,
    client: &Channel,
    mut plan: Plan,
    network: Option<Network>,
    fds: Vec<OwnedFd>,
) -> Answer {
    let proxy = network.map(|network| prepare(shared, network, &mut plan)).transpose()?;
    shared.holder()?.run(plan, &borrow_all(&fds))?;
    drop(fds);
    let Some(Prepared { proxy, listener, records, last }) = proxy else { return hold(client, &[]) };

    let finished = Channel::from(client.as_fd().try_clone_to_owned()?);
    shared.runtime()?.spawn(async move {
        let stop =
            async { drop(tokio::task::spawn_blocking(move || finished.receive::<()>()).await) };
        proxy.serve(listener, stop).await;
        let _ = last.send(None);
    });
    client.send(&Answer::Ok(()), &[])?;
    while let Ok(Some(record)) = records.recv() {
        let _ = client.send(&record, &[]);
    }
    Ok(())
}

struct Prepared {
    proxy: Proxy,
    listener: TcpListener,
    records: mpsc::Receiver<Option<Record>>,
    last: mpsc::Sender<Option<Record>>,
}

/// Makes the run's proxy, and tells the plan how to use it.
fn prepare(
    shared: &Shared,
    mut network: Network,
    plan: &mut Plan,
) -> Result<Prepared, KeeperError> {
    let (last, records) = mpsc::channel();
    let (keys, upstream) =
        (std::mem::take(&mut network.keys), std::mem::take(&mut network.upstream));
    let proxy = Proxy::new(
        keys,
        upstream,
        Arc::new(RunJudge { network, policy: OnceLock::new(), records: last.clone() }),
    )?;
    let listener = shared.holder()?.listen()?;

    let address = format!("http://{}", listener.local_addr()?);
    let mut set = |names: &[&str], value: &str| {
        plan.env.extend(names.iter().map(|name| (name.into(), value.into())))
    };
    set(&PROXY_VARIABLES, &address);
    set(&["NO_PROXY", "no_proxy"], "localhost,127.0.0.1,::1");

    if let Some(bundle) = proxy.trusted()? {
        set(&TRUST_VARIABLES, TRUST_FILE);
        plan.mounts.push(Mount::new(TRUST_FILE, Source::File(bundle.all.into_bytes())));
    }
    Ok(Prepared { proxy, listener, records, last })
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
