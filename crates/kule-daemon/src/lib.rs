//! The daemon: the app's page, its API and its event streams. It decides nothing that the engine does not.

mod api;
mod conversations;
mod guard;
mod kept;
mod page;
mod process;
mod sockets;
mod starter;
mod survey;
mod terminals;
mod watcher;

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::routing::get;
use kule_engine::{DaemonAddress, Engine, Error, Result, Review};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::kept::Kept;
pub use crate::process::{find_or_start, stop, url};
pub use crate::starter::{in_own_session, in_own_session_as, serve_if_starter};

struct Daemon {
    address: DaemonAddress,
    open_engine: Box<dyn Fn() -> Result<Engine> + Send + Sync>,
    /// The limit that the user's commands get.
    open_files: Option<u64>,
    conversations: conversations::Conversations,
    terminals: terminals::Terminals,
    /// So that its files open without another look. It holds off `gc`.
    reviews: Kept<Review>,
    names: Kept<api::Names>,
    /// All tasks, as JSON. Each receiver is a window.
    tasks: watch::Sender<String>,
    /// Each request holds a clone.
    requests: Arc<()>,
    last_used: Mutex<Instant>,
}

/// Is the daemon, until it has been idle for so long. `notify` gets a headline and a body for the desktop.
pub fn serve(
    engine: &mut Engine,
    idle: Duration,
    open_files: Option<u64>,
    notify: fn(&str, &str),
    announce: impl FnOnce(u16),
) -> Result<()> {
    page::check()?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let taken = || {
        Error::new(
            "this home has a daemon already",
            "`kule app` opens it, and `kule daemon --stop` ends it",
        )
    };
    let seat = engine.take_seat(listener.local_addr()?.port())?.ok_or_else(taken)?;
    let daemon = Arc::new(Daemon {
        address: seat.address.clone(),
        open_engine: Box::new(engine.opener()),
        open_files,
        conversations: Default::default(),
        terminals: Default::default(),
        reviews: Kept::default(),
        names: Kept::default(),
        tasks: watch::Sender::new(String::new()),
        requests: Arc::default(),
        last_used: Mutex::new(Instant::now()),
    });
    let router = api::router()
        .route("/api/watch", get(sockets::watch))
        .route("/api/follow", get(sockets::follow))
        .route("/api/terminal", get(sockets::terminal))
        .route(guard::TICKET, axum::routing::post(guard::redeem))
        .fallback(get(page::file))
        .layer(axum::middleware::from_fn_with_state(daemon.clone(), guard::guard))
        .with_state(daemon.clone());
    listener.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    std::thread::Builder::new().spawn(move || {
        runtime.block_on(async {
            let listener = axum::serve::ListenerExt::tap_io(
                tokio::net::TcpListener::from_std(listener)?,
                |stream| drop(stream.set_nodelay(true)),
            );
            axum::serve(listener, router).await
        })
    })?;
    announce(daemon.address.port);
    watcher::watch(&daemon, engine, idle, notify)
}
