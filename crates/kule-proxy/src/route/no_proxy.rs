use std::net::IpAddr;

use kule_policy::HostName;
use serde::{Deserialize, Serialize};

use super::address::is_within;
use crate::target::{Target, split_port};

/// The targets that go around the user's proxy.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct NoProxy(Vec<Entry>);

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Entry {
    Everything,
    Network(IpAddr, u32),
    Domain(HostName, Option<u16>),
}

impl NoProxy {
    /// The list has no standard, so an entry meant for some other tool is skipped.
    pub fn parse(list: &str) -> NoProxy {
        NoProxy(list.split([',', ' ', '\t']).filter_map(Entry::parse).collect())
    }

    pub fn covers(&self, target: &Target) -> bool {
        self.0.iter().any(|entry| entry.covers(target))
    }
}

impl Entry {
    fn parse(text: &str) -> Option<Entry> {
        if text == "*" {
            return Some(Entry::Everything);
        }
        if let Some((network, prefix)) = text.split_once('/') {
            return Some(Entry::Network(network.parse().ok()?, prefix.parse().ok()?));
        }
        let (host, port) = split_port(text.trim_start_matches(['*', '.']));
        Some(Entry::Domain(host.parse().ok()?, port.map(str::parse).transpose().ok()?))
    }

    fn covers(&self, target: &Target) -> bool {
        match self {
            Entry::Everything => true,
            Entry::Network(network, prefix) => {
                target.host.ip().is_some_and(|address| is_within(address, *network, *prefix))
            }
            Entry::Domain(domain, port) => {
                let before = target.host.as_str().strip_suffix(domain.as_str());
                before.is_some_and(|before| before.is_empty() || before.ends_with('.'))
                    && port.is_none_or(|port| port == target.port)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_match_whole_labels_ports_and_networks() {
        let list = NoProxy::parse("A.test, .b.test,*.c.test d.test:81,10.0.0.0/8,::1,<local>,");
        let covers = |target| list.covers(&Target::parse(target, Some(80)).unwrap());
        for target in ["a.test", "x.a.test", "b.test", "x.c.test", "d.test:81", "10.9.9.9", "[::1]"]
        {
            assert!(covers(target), "{target}");
        }
        for target in ["xa.test", "a.test.e.test", "d.test", "11.0.0.1"] {
            assert!(!covers(target), "{target}");
        }
    }
}
