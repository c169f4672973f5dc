//! The plain TCP loads: a server in this process, and a client that is a process of its own.

use std::io::{BufRead, BufReader, Error, Read, Result, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

pub const CLIENTS: usize = 16;
const DOWNLOAD_BYTES: u64 = 4 << 30;
/// A slow proxy's download is cut short.
const DOWNLOAD_TIME: Duration = Duration::from_secs(4);
const EXCHANGES_TIME: Duration = Duration::from_secs(2);
const PATIENCE: Duration = Duration::from_secs(5);
const BLOCK: usize = 256 << 10;
const MESSAGE: [u8; 64] = [b'.'; 64];

/// `kule-bench --load NAME PORT`. Prints bytes or tunnels a second.
pub fn client(name: &str, port: &str) -> Result<()> {
    let proxy = std::env::var("HTTPS_PROXY").ok();
    let proxy = proxy.map(|url| url.trim_start_matches("http://").trim_end_matches('/').parse());
    let server = Server {
        port: port.parse().map_err(Error::other)?,
        proxy: proxy.transpose().map_err(Error::other)?,
    };
    let rate = match [Load::Download, Load::Exchanges].into_iter().find(|load| load.name() == name)
    {
        Some(Load::Download) => server.download()?,
        Some(Load::Exchanges) => server.exchanges()?,
        None => return Err(Error::other(format!("there is no load `{name}`"))),
    };
    println!("{rate}");
    Ok(())
}

#[derive(Clone, Copy)]
pub enum Load {
    Download,
    Exchanges,
}

impl Load {
    pub fn name(self) -> &'static str {
        match self {
            Self::Download => "download",
            Self::Exchanges => "exchanges",
        }
    }

    /// Serves at the port returned until the process ends.
    pub fn serve(self) -> Result<u16> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        for _ in 0..CLIENTS {
            let listener = listener.try_clone()?;
            // It is the client that reports a failure.
            thread::spawn(move || {
                listener.incoming().flatten().for_each(|stream| drop(self.answer(stream)))
            });
        }
        Ok(listener.local_addr()?.port())
    }

    fn answer(self, mut stream: TcpStream) -> Result<()> {
        stream.read_exact(&mut [0; MESSAGE.len()])?;
        match self {
            Self::Download => {
                let block = vec![b'.'; BLOCK];
                (0..DOWNLOAD_BYTES / BLOCK as u64).try_for_each(|_| stream.write_all(&block))
            }
            Self::Exchanges => stream.write_all(&MESSAGE),
        }
    }
}

struct Server {
    port: u16,
    proxy: Option<SocketAddr>,
}

impl Server {
    fn download(&self) -> Result<f64> {
        let mut stream = self.ask()?;
        let (mut block, mut bytes, start) = (vec![0; BLOCK], 0, Instant::now());
        while bytes < DOWNLOAD_BYTES && start.elapsed() < DOWNLOAD_TIME {
            match stream.read(&mut block)? {
                0 => return Err(Error::other(format!("the download ended at byte {bytes}"))),
                read => bytes += read as u64,
            }
        }
        Ok(bytes as f64 / start.elapsed().as_secs_f64())
    }

    fn exchanges(&self) -> Result<f64> {
        // Not timed: Kule parses its policy at a run's first connection.
        self.exchange()?;
        let start = Instant::now();
        let client = || {
            let mut done = 0.0;
            while start.elapsed() < EXCHANGES_TIME {
                self.exchange()?;
                done += 1.0;
            }
            Ok(done)
        };
        let done: Result<f64> = thread::scope(|scope| {
            let clients: Vec<_> = (0..CLIENTS).map(|_| scope.spawn(client)).collect();
            let panicked = |_| Error::other("a client panicked");
            clients.into_iter().map(|client| client.join().map_err(panicked)?).sum()
        });
        Ok(done? / start.elapsed().as_secs_f64())
    }

    fn exchange(&self) -> Result<()> {
        self.ask()?.read_exact(&mut [0; MESSAGE.len()])
    }

    /// Connects, through the proxy if there is one, and sends the request.
    fn ask(&self) -> Result<TcpStream> {
        let direct = (Ipv4Addr::LOCALHOST, self.port).into();
        let mut stream = TcpStream::connect(self.proxy.unwrap_or(direct))?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        if self.proxy.is_some() {
            let target = format!("localhost:{}", self.port);
            let request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n\r\n");
            stream.write_all(request.as_bytes())?;
            // The server never speaks first, so the buffer takes nothing but the proxy's answer.
            let (mut reader, mut head) = (BufReader::new(&stream), String::new());
            while !head.ends_with("\r\n\r\n") && reader.read_line(&mut head)? > 0 {}
            if head.split(' ').nth(1) != Some("200") {
                return Err(Error::other(format!("the proxy answered {head:?}")));
            }
        }
        stream.write_all(&MESSAGE)?;
        Ok(stream)
    }
}
