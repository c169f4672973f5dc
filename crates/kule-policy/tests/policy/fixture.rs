use kule_policy::*;
use proptest::test_runner::{Config, RngSeed};

pub fn source(name: &str, text: &str) -> Source {
    Source { name: name.to_owned(), text: text.to_owned() }
}

pub fn default_policy() -> Policy {
    Policy::new(&Sources::default()).unwrap()
}

pub fn added(text: &str) -> Sources {
    Sources { added: vec![source("extra.cedar", text)], ..Sources::default() }
}

pub fn replaced(text: &str) -> Sources {
    Sources { main: Some(source("policy.cedar", text)), ..Sources::default() }
}

pub fn created(path: &(impl AsRef<[u8]> + ?Sized)) -> FileEffect<'_> {
    FileEffect {
        path: path.as_ref(),
        change: Change::Created,
        kind: FileKind::File,
        gains_exec: false,
        setid: false,
    }
}

pub fn connection(host: &str, port: u16) -> Connection {
    Connection { host: host.parse().unwrap(), port, agent_host: false, registry: false }
}

/// As in `ask manifests`.
pub fn said(judgement: Result<Judgement, PolicyError>) -> String {
    let judgement = judgement.unwrap();
    format!("{} {}", judgement.verdict, judgement.rules.join(" "))
}

pub fn judge_path(policy: &Policy, path: &str) -> String {
    said(policy.judge_file(&created(path), &Context::default()))
}

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
