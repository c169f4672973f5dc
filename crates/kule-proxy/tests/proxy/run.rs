//! A running proxy, and ways to be its client.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use kule_policy::{HostName, Judgement, Verdict};
use kule_proxy::{Judge, Key, Proxy, Record, Secret, Upstream};
use tempfile::NamedTempFile;
use tokio::sync::oneshot;

use crate::servers::{pem_file, read_head};

pub const KEY: &str = "sk-Dummy/0123456789";

/// Passes everything but `denied.test`, `unlisted.test` and port 1.
#[derive(Default)]
pub struct TestJudge {
    pub refuses_private: bool,
    pub records: Mutex<Vec<Record>>,
}

impl Judge for TestJudge {
    fn judge(&self, host: &HostName, port: u16) -> Judgement {
        let (verdict, rule) = match (host.as_str(), port) {
            ("denied.test", _) | (_, 1) => (Verdict::Deny, "never"),
            ("unlisted.test", _) => (Verdict::Ask, "unlisted"),
            _ => (Verdict::Pass, "listed"),
        };
        Judgement { verdict, rules: vec![rule.to_owned()] }
    }

    fn allows_private(&self, _: &HostName, _: u16) -> bool {
        !self.refuses_private
    }

    fn record(&self, record: Record) {
        self.records.lock().unwrap().push(record);
    }
}

#[derive(Default)]
pub struct Setup {
    pub env: Vec<(&'static str, String)>,
    pub key_host: Option<&'static str>,
    pub refuses_private: bool,
}

pub struct Run {
    pub address: SocketAddr,
    pub placeholder: String,
    pub bundle: NamedTempFile,
    judge: Arc<TestJudge>,
    stop: oneshot::Sender<()>,
    serving: JoinHandle<Vec<Record>>,
}

pub fn key(value: &str, host: &str) -> Key {
    Key::new("API_KEY", Secret::new(value.to_owned()), vec![host.parse().unwrap()], false).unwrap()
}

pub fn upstream_from(env: &[(&str, String)]) -> Result<Upstream, kule_proxy::ProxyError> {
    Upstream::from_env(|name| env.iter().find(|(key, _)| *key == name).map(|(_, v)| v.clone()))
}

/// As the keeper receives it.
fn sent<T: serde::Serialize + serde::de::DeserializeOwned>(value: &T) -> T {
    postcard::from_bytes(&postcard::to_vec(value).unwrap()).unwrap()
}

impl Setup {
    pub fn start(self) -> Run {
        let judge = TestJudge { refuses_private: self.refuses_private, ..TestJudge::default() };
        let judge = Arc::new(judge);
        let keys = Vec::from_iter(self.key_host.map(|host| key(KEY, host)));
        let upstream = upstream_from(&self.env).unwrap();
        let proxy = Proxy::new(sent(&keys), sent(&upstream), judge.clone()).unwrap();
        let placeholder = keys.first().map(|key| key.placeholder.clone()).unwrap_or_default();
        let bundle =
            pem_file(&proxy.trusted().unwrap().map(|trusted| trusted.all).unwrap_or_default());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let (stop, stopped) = oneshot::channel();
        let told = judge.clone();
        let serving = thread::spawn(move || {
            let runtime =
                tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            let serve = runtime.spawn(proxy.serve(listener, async { stopped.await.unwrap_or(()) }));
            runtime.block_on(serve).unwrap();
            // Read while the runtime lives: dropping it would record what `serve` had not.
            sent(&*told.records.lock().unwrap())
        });
        Run { address, placeholder, bundle, judge, stop, serving }
    }
}

impl Run {
    pub fn direct() -> Run {
        Setup::default().start()
    }

    /// All that curl prints, heads included.
    pub fn curl(&self, arguments: &[&str]) -> String {
        let output = Command::new("curl")
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .args(["-qsSi", "--max-time", "60", "--proxy", &self.address.to_string(), "--cacert"])
            .arg(self.bundle.path())
            .args(arguments)
            .output()
            .expect("these tests need curl");
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()
    }

    pub fn send(&self, bytes: impl AsRef<[u8]>) -> TcpStream {
        let mut stream = TcpStream::connect(self.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        stream.write_all(bytes.as_ref()).unwrap();
        stream
    }

    /// The head of the reply to a CONNECT.
    pub fn connect(&self, target: &str) -> (String, TcpStream) {
        let mut stream = self.send(format!("CONNECT {target} HTTP/1.1\r\n\r\n"));
        (read_head(&mut stream).unwrap(), stream)
    }

    pub fn tunnel(&self, target: &str) -> TcpStream {
        let (head, stream) = self.connect(target);
        assert_has(&head, "HTTP/1.1 200");
        stream
    }

    pub fn recorded_so_far(&self) -> usize {
        self.judge.records.lock().unwrap().len()
    }

    pub fn records(self) -> Vec<Record> {
        self.stop.send(()).unwrap();
        self.serving.join().unwrap()
    }

    /// Sorted lines such as `a.test passed listed`.
    pub fn outcomes(self) -> Vec<String> {
        let line = |r: Record| format!("{} {} {}", r.host, r.outcome.as_str(), r.rule);
        let mut lines = Vec::from_iter(self.records().into_iter().map(line));
        lines.sort();
        lines
    }
}

pub fn read_all(mut stream: impl Read) -> String {
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "{part:?} in:\n{text}");
}
