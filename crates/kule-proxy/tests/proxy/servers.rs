//! Servers on loopback, each of which keeps what it was sent.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, LazyLock, Mutex};
use std::thread;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use tempfile::NamedTempFile;

/// The user's own CA, which signs the test's TLS servers.
pub static USER_CA: LazyLock<CertifiedIssuer<'static, KeyPair>> = LazyLock::new(|| {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, "Test CA");
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
});

pub struct Server {
    pub port: u16,
    log: Log,
}

#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<String>>);

pub trait Stream: Read + Write {}
impl<T: Read + Write> Stream for T {}

/// Writes the reply to a request, given its head and body.
pub trait Reply: Fn(&str, &mut dyn Stream) -> io::Result<()> + Send + Sync + 'static {}
impl<T: Fn(&str, &mut dyn Stream) -> io::Result<()> + Send + Sync + 'static> Reply for T {}

impl Log {
    pub fn add(&self, text: &str) {
        self.0.lock().unwrap().push_str(text);
    }
}

impl Server {
    pub fn raw(serve: impl Fn(TcpStream, Log) -> io::Result<()> + Send + Sync + 'static) -> Server {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Server { port: listener.local_addr().unwrap().port(), log: Log::default() };
        let (serve, log) = (Arc::new(serve), server.log.clone());
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                log.add("(connection)\n");
                let (serve, log) = (serve.clone(), log.clone());
                thread::spawn(move || serve(stream, log));
            }
        });
        server
    }

    pub fn http(reply: impl Reply) -> Server {
        Server::raw(move |stream, log| answer(stream, &log, &reply))
    }

    pub fn https(reply: impl Reply) -> Server {
        Server::raw(move |stream, log| answer(with_tls(stream), &log, &reply))
    }

    /// An upstream proxy that sends every tunnel to `port`, if given the password.
    pub fn upstream(port: u16) -> Server {
        Server::raw(move |mut client, log| {
            let head = read_head(&mut client)?;
            log.add(&head);
            if !head.contains(&format!("Basic {TOKEN}\r\n")) {
                return client.write_all(b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n");
            }
            if !head.starts_with("CONNECT") {
                let length = head.len();
                return write!(client, "HTTP/1.1 503 No\r\nContent-Length: {length}\r\n\r\n{head}");
            }
            client.write_all(b"HTTP/1.0 200 Connection established\r\n\r\n")?;
            join(client, TcpStream::connect(("127.0.0.1", port))?)
        })
    }

    pub fn target(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn proxy_url(&self, scheme: &str) -> String {
        format!("{scheme}://me:p%40ss@{}/", self.target())
    }

    pub fn seen(&self) -> String {
        self.log.0.lock().unwrap().clone()
    }
}

/// `me:p@ss`
pub const TOKEN: &str = "bWU6cEBzcw==";

pub fn echo(request: &str, stream: &mut dyn Stream) -> io::Result<()> {
    write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{request}", request.len())
}

pub fn write_chunk(stream: &mut dyn Stream, bytes: &[u8]) -> io::Result<()> {
    stream.write_all(&[format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat())?;
    stream.flush()
}

fn answer(mut stream: impl Stream, log: &Log, reply: &impl Reply) -> io::Result<()> {
    loop {
        let mut request = read_head(&mut stream)?;
        let length = header(&request, "content-length").map_or(0, |n| n.parse().unwrap());
        (&mut stream).take(length).read_to_string(&mut request)?;
        log.add(&request);
        reply(&request, &mut stream)?;
        stream.flush()?;
    }
}

pub fn header<'a>(head: &'a str, name: &str) -> Option<&'a str> {
    let mut headers = head.lines().filter_map(|line| line.split_once(": "));
    headers.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
}

pub fn read_head(stream: &mut (impl Read + ?Sized)) -> io::Result<String> {
    read_until(stream, "\r\n\r\n")
}

pub fn read_until(stream: &mut (impl Read + ?Sized), end: &str) -> io::Result<String> {
    let (mut text, mut byte) = (String::new(), [0]);
    while !text.ends_with(end) {
        stream.read_exact(&mut byte)?;
        text.push(byte[0].into());
    }
    Ok(text)
}

pub fn join(one: TcpStream, other: TcpStream) -> io::Result<()> {
    let pump = |mut from: &TcpStream, mut to: &TcpStream| {
        io::copy(&mut from, &mut to).and(to.shutdown(Shutdown::Write))
    };
    thread::scope(|scope| {
        scope.spawn(|| pump(&one, &other));
        pump(&other, &one)
    })
}

pub fn with_tls(stream: TcpStream) -> impl Stream {
    let key = KeyPair::generate().unwrap();
    let names = ["api.test", "other.test", "127.0.0.1"].map(String::from);
    let certificate = CertificateParams::new(names).unwrap().signed_by(&key, &USER_CA).unwrap();
    let key = PrivatePkcs8KeyDer::from(key.serialize_der());
    let config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate.into()], key.into())
        .unwrap();
    StreamOwned::new(ServerConnection::new(config.into()).unwrap(), stream)
}

#[allow(deprecated, reason = "it is the provider that the proxy uses")]
pub fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

pub fn pem_file(pem: &str) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(pem.as_bytes()).unwrap();
    file
}

pub fn path_of(file: &NamedTempFile) -> String {
    file.path().to_str().unwrap().to_owned()
}
