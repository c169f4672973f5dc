//! The verdict on a connection.

use std::sync::OnceLock;
use std::sync::mpsc::Sender;

use kule_policy::{Connection, HostName, Judgement, Policy, PolicyError, Verdict};
use kule_proxy::{Judge, Record};

use crate::{Allowed, Network};

impl Network {
    /// `policy` is what `self.policy` parses to.
    pub fn judge(
        &self,
        policy: &Policy,
        host: &HostName,
        port: u16,
    ) -> Result<Judgement, PolicyError> {
        let agent_host = self.agent_hosts.contains(host);
        let judgement = policy.judge_connection(&Connection {
            host: host.clone(),
            port,
            agent_host,
            registry: false,
        })?;
        Ok(if self.allowing(host, port).next().is_some() {
            policy.lift(judgement)
        } else {
            judgement
        })
    }

    fn allowing(&self, host: &HostName, port: u16) -> impl Iterator<Item = &Allowed> {
        let covers = move |allowed: &&Allowed| {
            allowed.host == *host
                && allowed.port.map_or(matches!(port, 80 | 443), |only| only == port)
        };
        self.allowed.iter().filter(covers)
    }
}

pub(crate) struct RunJudge {
    pub(crate) network: Network,
    /// Parsed at the first connection, which most runs never make.
    pub(crate) policy: OnceLock<Result<Policy, PolicyError>>,
    pub(crate) records: Sender<Option<Record>>,
}

impl Judge for RunJudge {
    fn judge(&self, host: &HostName, port: u16) -> Judgement {
        let policy = self.policy.get_or_init(|| Policy::new(&self.network.policy)).as_ref().ok();
        let judgement = policy.and_then(|policy| self.network.judge(policy, host, port).ok());
        judgement.unwrap_or_else(|| Judgement {
            verdict: Verdict::Deny,
            rules: vec!["policy-error".into()],
        })
    }

    fn allows_private(&self, host: &HostName, port: u16) -> bool {
        self.network.allowing(host, port).any(|allowed| allowed.private)
    }

    fn record(&self, record: Record) {
        let _ = self.records.send(Some(record));
    }
}
