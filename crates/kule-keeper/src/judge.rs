//! The verdict on a connection.

use std::collections::HashMap;
use std::fs::File;
use std::io::read_to_string;
use std::pin::Pin;
use std::sync::mpsc::Sender;
use std::sync::{Arc, OnceLock};

use kule_policy::{Connection, HostName, Judgement, Policy, PolicyError, Verdict};
use kule_proxy::{Answer, Judge, Record, checks};
use parking_lot::Mutex;

use crate::server::Shared;
use crate::{HostRule, Network, Notice};

#[derive(Clone)]
pub struct Ruling {
    pub judgement: Judgement,
    /// It may be at a private address.
    pub private: bool,
    /// It passes only as a package registry.
    pub downloads_only: bool,
}

impl Network {
    /// `policy` is what `self.policy` parses to. The newest answer on a host counts.
    pub fn judge(
        &self,
        policy: &Policy,
        remembered: &[HostRule],
        host: &HostName,
        port: u16,
    ) -> Result<Ruling, PolicyError> {
        let covering =
            || remembered.iter().chain(&self.allowed).filter(|rule| rule.covers(host, port));
        let as_registry = |registry| {
            let judgement = policy.judge_connection(&Connection {
                host: host.clone(),
                port,
                agent_host: self.agent_hosts.contains(host),
                registry,
            })?;
            Ok(match covering().next_back() {
                Some(rule) if rule.allow => policy.lift(judgement),
                Some(_) if judgement.verdict == Verdict::Ask => {
                    Judgement { verdict: Verdict::Deny, rules: vec![checks::REFUSED.into()] }
                }
                _ => judgement,
            })
        };
        let is_registry =
            self.registries.iter().any(|registry| (&registry.host, registry.port) == (host, port));
        let plain = as_registry(false)?;
        let downloads_only = is_registry && plain.verdict != Verdict::Pass;
        let private = is_registry || covering().any(|rule| rule.private);
        Ok(Ruling {
            judgement: if downloads_only { as_registry(true)? } else { plain },
            private,
            downloads_only,
        })
    }
}

impl HostRule {
    pub(crate) fn covers(&self, host: &HostName, port: u16) -> bool {
        let is_same = self.host == *host || (self.host.is_loopback() && host.is_loopback());
        is_same && self.port.map_or(matches!(port, 80 | 443), |only| only == port)
    }
}

pub(crate) struct RunJudge {
    pub network: Network,
    pub is_service: bool,
    pub shared: Arc<Shared>,
    /// `None` says that there will be no more.
    pub notices: Sender<Option<Notice>>,
    /// Parsed at the first connection, which most runs never make.
    pub policy: OnceLock<Result<Policy, PolicyError>>,
    pub rulings: Mutex<Rulings>,
}

/// Rulings so far, which stand while the user's answers do.
#[derive(Default)]
pub(crate) struct Rulings {
    answers: Vec<HostRule>,
    by_target: HashMap<(HostName, u16), Ruling>,
    /// The news hosts that have had their one refusal.
    spared: Vec<HostName>,
}

const MAX_RULINGS: usize = 1024;

impl RunJudge {
    pub fn tell(&self, notice: Notice) {
        let _ = self.notices.send(Some(notice));
    }

    /// The ports that rules and registries name for the hosts that `is_wanted` picks.
    pub fn named_ports(&self, is_wanted: impl Fn(&HostName) -> bool) -> Vec<(HostName, u16)> {
        let remembered = self.shared.remembered.lock();
        let rules = remembered
            .iter()
            .chain(&self.network.allowed)
            .filter(|rule| rule.allow)
            .filter_map(|rule| Some((&rule.host, rule.port?)));
        let named = rules
            .chain(self.network.registries.iter().map(|registry| (&registry.host, registry.port)));
        named.filter(|(host, _)| is_wanted(host)).map(|(host, port)| (host.clone(), port)).collect()
    }

    pub fn rule(&self, host: &HostName, port: u16) -> Ruling {
        let (mut known, answers) = (self.rulings.lock(), self.shared.remembered.lock());
        if known.answers != *answers || known.by_target.len() >= MAX_RULINGS {
            (known.answers, known.by_target) = (answers.clone(), HashMap::new());
        }
        let ruling = known.by_target.entry((host.clone(), port));
        ruling.or_insert_with(|| self.rule_anew(&answers, host, port)).clone()
    }

    /// The daemon may start after the run, so this is read each time.
    fn is_daemons(&self, port: u16) -> bool {
        let is_its = |file: File| {
            read_to_string(&file).is_ok_and(|text| text.parse() == Ok(port))
                && file.try_lock_shared().is_err()
        };
        File::open(&self.network.daemon_lock).is_ok_and(is_its)
    }

    fn rule_anew(&self, answers: &[HostRule], host: &HostName, port: u16) -> Ruling {
        let policy = self.policy.get_or_init(|| Policy::new(&self.network.policy)).as_ref().ok();
        let ruling = policy.and_then(|policy| self.network.judge(policy, answers, host, port).ok());
        let refusal = || Judgement { verdict: Verdict::Deny, rules: vec!["policy-error".into()] };
        ruling.unwrap_or_else(|| Ruling {
            judgement: refusal(),
            private: false,
            downloads_only: true,
        })
    }
}

impl Judge for RunJudge {
    fn judge(&self, host: &HostName, port: u16) -> Judgement {
        let Ruling { judgement, private, .. } = self.rule(host, port);
        if (private || host.is_loopback()) && self.is_daemons(port) {
            return Judgement { verdict: Verdict::Deny, rules: vec![checks::DAEMON.into()] };
        }
        if judgement.verdict == Verdict::Ask && self.network.news_hosts.contains(host) {
            let spared = &mut self.rulings.lock().spared;
            if !spared.contains(host) {
                spared.push(host.clone());
                return Judgement { verdict: Verdict::Deny, rules: vec![checks::NEWS.into()] };
            }
        }
        judgement
    }

    fn ask(&self, host: &HostName, port: u16) -> Pin<Box<dyn Future<Output = Answer> + Send>> {
        Box::pin(crate::questions::ask(self, host, port))
    }

    fn allows_private(&self, host: &HostName, port: u16) -> bool {
        self.rule(host, port).private && !self.is_daemons(port)
    }

    fn holds_to_downloads(&self, host: &HostName, port: u16) -> bool {
        self.network.registries.iter().any(|registry| registry.host == *host)
            && self.rule(host, port).downloads_only
    }

    fn download_hosts(&self) -> Vec<HostName> {
        self.network.registries.iter().map(|registry| registry.host.clone()).collect()
    }

    fn ports_of(&self, host: &HostName) -> Vec<u16> {
        self.named_ports(|named| named == host).into_iter().map(|(_, port)| port).collect()
    }

    fn record(&self, record: Record) {
        self.tell(Notice::Connection(record));
    }
}
