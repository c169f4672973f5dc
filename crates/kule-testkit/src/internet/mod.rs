//! A loopback upstream proxy that stands in for remote hosts. It never dials or resolves anything.

mod authority;
mod http;

use std::collections::HashMap;
use std::io::{self, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;

use tempfile::NamedTempFile;

use authority::Authority;
pub use http::{Request, Response};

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
        self.shared.hosts.lock().unwrap().insert(name.to_ascii_lowercase(), Arc::new(handler));
        self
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
            let Some(handler) = self.hosts.lock().unwrap().get(&host).cloned() else {
                return Response::new(502, "no such host\n").write(&request, &mut client);
            };
            if request.method == "CONNECT" {
                return self.serve_tunnel(client.into_inner(), &host, &*handler);
            }
            self.answer(Request { host, ..request }, &*handler, &mut client)?;
        }
        Ok(())
    }

    fn serve_tunnel(
        &self,
        mut client: TcpStream,
        host: &str,
        handler: &dyn Handler,
    ) -> io::Result<()> {
        const TLS_HANDSHAKE: u8 = 22;
        client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")?;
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
