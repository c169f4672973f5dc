//! A loopback upstream proxy that stands in for remote hosts. It never dials or resolves anything.

mod authority;
mod http;

use std::collections::HashMap;
use std::io::{self, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;

use tempfile::NamedTempFile;

use authority::Authority;
pub use http::{Request, Response};

const ESTABLISHED: &[u8] = b"HTTP/1.1 200 Connection established\r\n\r\n";

/// Serves the hosts it was given, on any port, and answers 502 for all others.
pub struct Internet {
    address: SocketAddr,
    /// Not shared, so that a thread that outlives the test does not leave it behind.
    ca_file: NamedTempFile,
    shared: Arc<Shared>,
}

/// One host's server: a closure over `&Request`, or a [`Model`](crate::Model).
pub trait Handler: Send + Sync + 'static {
    fn respond(&self, request: &Request) -> Response;
}

impl<F: Fn(&Request) -> Response + Send + Sync + 'static> Handler for F {
    fn respond(&self, request: &Request) -> Response {
        self(request)
    }
}

struct Shared {
    authority: Authority,
    hosts: Mutex<HashMap<String, Arc<dyn Handler>>>,
    programs: Mutex<HashMap<String, Command>>,
    /// The `Proxy-Authorization` that clients must send.
    login: Mutex<Option<String>>,
    requests: Mutex<Vec<Request>>,
    connections: Mutex<Vec<String>>,
    stopped: AtomicBool,
}

impl Internet {
    pub fn start() -> Internet {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let shared = Arc::new(Shared {
            authority: Authority::new(),
            hosts: Mutex::default(),
            programs: Mutex::default(),
            login: Mutex::default(),
            requests: Mutex::default(),
            connections: Mutex::default(),
            stopped: AtomicBool::new(false),
        });
        let internet = Internet {
            address: listener.local_addr().unwrap(),
            ca_file: shared.authority.write_certificate(),
            shared: shared.clone(),
        };
        thread::spawn(move || {
            for client in listener.incoming().take_while(|_| !shared.stopped.load(SeqCst)) {
                let shared = shared.clone();
                // A client may go away at any point, which fails no test.
                thread::spawn(move || shared.serve_proxy(client?));
            }
        });
        internet
    }

    #[must_use]
    pub fn host(self, name: &str, handler: impl Handler) -> Internet {
        self.serve(name, handler);
        self
    }

    /// The name `*` stands for every other host.
    pub fn serve(&self, name: &str, handler: impl Handler) {
        self.shared.hosts.lock().unwrap().insert(name.to_ascii_lowercase(), Arc::new(handler));
    }

    /// Starts `program` for each tunnel to `name`, with the tunnel as its input and output.
    pub fn serve_with(&self, name: &str, program: Command) {
        self.shared.programs.lock().unwrap().insert(name.into(), program);
    }

    pub fn require_login(&self, authorization: &str) {
        *self.shared.login.lock().unwrap() = Some(authorization.into());
    }

    /// The variables that send a process here, overriding any proxy settings that it inherits.
    pub fn env(&self) -> Vec<(String, String)> {
        let url = format!("http://{}", self.address);
        let mut env = vec![("SSL_CERT_FILE".into(), self.ca_file().display().to_string())];
        for (name, value) in [("HTTPS_PROXY", &*url), ("HTTP_PROXY", &*url), ("NO_PROXY", "")] {
            env.extend([name.into(), name.to_lowercase()].map(|name| (name, value.into())));
        }
        env
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The certificate that signs every host's, as PEM.
    pub fn ca_file(&self) -> &Path {
        self.ca_file.path()
    }

    /// Every request that reached a known host, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().unwrap().clone()
    }

    /// The `host:port` of every tunnel and plain request, known or not, oldest first.
    pub fn connections(&self) -> Vec<String> {
        self.shared.connections.lock().unwrap().clone()
    }
}

impl Drop for Internet {
    fn drop(&mut self) {
        self.shared.stopped.store(true, SeqCst);
        // Wakes the accepting thread.
        let _ = TcpStream::connect(self.address);
    }
}

impl Shared {
    fn serve_proxy(&self, client: TcpStream) -> io::Result<()> {
        client.set_nodelay(true)?;
        let mut client = BufReader::new(client);
        while let Some(mut request) = Request::read(&mut client)? {
            let Some((host, port)) = request.take_proxy_target() else {
                return Response::new(400, "not a proxy request\n").write(&request, &mut client);
            };
            self.connections.lock().unwrap().push(format!("{host}:{port}"));
            let login = self.login.lock().unwrap().clone();
            if login.is_some_and(|login| request.header("proxy-authorization") != Some(&login)) {
                return Response::new(407, "who is this?\n").write(&request, &mut client);
            }
            if self.programs.lock().unwrap().contains_key(&host) {
                return self.hand_over(client.into_inner(), &host);
            }
            let hosts = self.hosts.lock().unwrap().clone();
            let Some(handler) = hosts.get(&host).or(hosts.get("*")).cloned() else {
                return Response::new(502, "no such host\n").write(&request, &mut client);
            };
            if request.method == "CONNECT" {
                return self.serve_tunnel(client.into_inner(), &host, &*handler);
            }
            self.answer(Request { host, ..request }, &*handler, &mut client)?;
        }
        Ok(())
    }

    fn hand_over(&self, mut client: TcpStream, host: &str) -> io::Result<()> {
        client.write_all(ESTABLISHED)?;
        let mut programs = self.programs.lock().unwrap();
        let program = programs.get_mut(host).unwrap();
        let end = || client.try_clone().map(OwnedFd::from);
        let mut server = program.stdin(end()?).stdout(end()?).spawn()?;
        drop(programs);
        server.wait().and_then(|_| client.shutdown(Shutdown::Both))
    }

    fn serve_tunnel(
        &self,
        mut client: TcpStream,
        host: &str,
        handler: &dyn Handler,
    ) -> io::Result<()> {
        const TLS_HANDSHAKE: u8 = 22;
        client.write_all(ESTABLISHED)?;
        // Some clients tunnel plain HTTP too.
        let mut first = [0];
        client.peek(&mut first)?;
        if first != [TLS_HANDSHAKE] {
            return self.serve_host(client, host, handler);
        }
        let mut tls = rustls::StreamOwned::new(self.authority.server(host), client);
        self.serve_host(&mut tls, host, handler)?;
        tls.conn.send_close_notify();
        tls.flush()
    }

    fn serve_host(
        &self,
        client: impl Read + Write,
        host: &str,
        handler: &dyn Handler,
    ) -> io::Result<()> {
        let mut client = BufReader::new(client);
        while let Some(request) = Request::read(&mut client)? {
            let last = request.header("connection") == Some("close");
            self.answer(Request { host: host.into(), ..request }, handler, &mut client)?;
            if last {
                break;
            }
        }
        Ok(())
    }

    fn answer(
        &self,
        request: Request,
        handler: &dyn Handler,
        client: &mut BufReader<impl Read + Write>,
    ) -> io::Result<()> {
        self.requests.lock().unwrap().push(request.clone());
        handler.respond(&request).write(&request, client)
    }
}
