//! Services on the host's loopback that a rule opens, at the same port on the task's.
//!
//! A port has one listener for all of a task's runs, so it belongs to none of them. The newest run
//! that has it opened judges its connections.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use kule_policy::{HostName, Judgement, Verdict};
use kule_proxy::{Judge, Proxy, Record, Upstream, clash};
use tokio::sync::watch;

use crate::judge::RunJudge;
use crate::protocol::Answer;
use crate::server::Shared;

/// Dropping it closes the listeners, and ends their connections.
pub(crate) type HostService = watch::Sender<()>;

impl Shared {
    /// Opens the services that live runs have rules for, and closes the rest.
    pub fn tend_host_services(self: &Arc<Self>) {
        if !kule_sandbox::HAS_NAMESPACES {
            return;
        }
        let runs = self.runs.lock().clone();
        let wanted: Vec<_> = runs
            .iter()
            .flat_map(|run| {
                run.named_ports(HostName::is_loopback).into_iter().map(move |named| (named, run))
            })
            .collect();
        let mut services = self.host_services.lock();
        services.retain(|port, _| wanted.iter().any(|((_, wanted), _)| wanted == port));
        for ((host, port), run) in wanted {
            if let std::collections::hash_map::Entry::Vacant(free) = services.entry(port) {
                let service = free.insert(watch::channel(()).0);
                if let Err(error) = self.open_service(&host, port, service) {
                    run.record(clash(&host, port, &error));
                }
            }
        }
    }

    fn open_service(
        self: &Arc<Self>,
        host: &HostName,
        port: u16,
        service: &HostService,
    ) -> std::io::Result<()> {
        let listeners = [self.listen((Ipv4Addr::LOCALHOST, port).into())?]
            .into_iter()
            .chain(self.listen((Ipv6Addr::LOCALHOST, port).into()));
        for listener in listeners {
            let judge = Arc::new(ServiceJudge { shared: self.clone(), port });
            let proxy: Answer<Proxy> =
                Proxy::new(Vec::new(), Upstream::default(), judge).map_err(Into::into);
            let (proxy, mut closed) = (
                proxy.map_err(std::io::Error::other)?.only_to(host.clone(), port),
                service.subscribe(),
            );
            self.runtime()?
                .spawn(proxy.serve(listener, async move { drop(closed.changed().await) }));
        }
        Ok(())
    }
}

impl RunJudge {
    /// Where the loopback is the host's, a run connects to these with no proxy between.
    pub fn host_ports(&self) -> impl Iterator<Item = u16> {
        let is_open = |(host, port): &(HostName, u16)| {
            self.judge(host, *port).verdict == Verdict::Pass
                && self.allows_private(host, *port)
                && !self.holds_to_downloads(host, *port)
        };
        self.named_ports(HostName::is_loopback).into_iter().filter(is_open).map(|(_, port)| port)
    }
}

struct ServiceJudge {
    shared: Arc<Shared>,
    port: u16,
}

impl ServiceJudge {
    fn run(&self) -> Option<Arc<RunJudge>> {
        let runs = self.shared.runs.lock().clone();
        runs.into_iter().rfind(|run| {
            run.named_ports(HostName::is_loopback).iter().any(|(_, port)| *port == self.port)
        })
    }
}

impl Judge for ServiceJudge {
    fn judge(&self, host: &HostName, port: u16) -> Judgement {
        self.run().map_or(Judgement { verdict: Verdict::Ask, rules: Vec::new() }, |run| {
            run.judge(host, port)
        })
    }

    fn allows_private(&self, host: &HostName, port: u16) -> bool {
        self.run().is_some_and(|run| run.allows_private(host, port))
    }

    fn holds_to_downloads(&self, host: &HostName, port: u16) -> bool {
        self.run().is_none_or(|run| run.holds_to_downloads(host, port))
    }

    fn record(&self, record: Record) {
        self.run()
            .or_else(|| self.shared.runs.lock().last().cloned())
            .inspect(|run| run.record(record));
    }
}
