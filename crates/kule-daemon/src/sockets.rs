//! The streams of a window: all tasks, one conversation, and a terminal.

use std::sync::{Arc, Weak};
use std::time::Duration;

use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::extract::{Query, State};
use axum::response::Response;
use kule_conversation::{Event, Follower, Live};
use kule_engine::{Result, Watching};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::{Sender, channel};
use tokio::task::spawn_blocking;
use ts_rs::TS;

use crate::Daemon;
use crate::api::find;
use crate::survey::Survey;

#[derive(Deserialize)]
pub struct Following {
    task: String,
    /// The number of the last event that the window has.
    after: u32,
}

/// What a window that follows a conversation is sent.
#[derive(Serialize, TS)]
pub struct Progress {
    events: Vec<(u32, Event)>,
    /// More events come at once, and `live` is not yet true of these.
    is_partial: bool,
    live: Option<Live>,
    /// The daemon holds it, and no terminal or editor.
    is_here: bool,
}

#[derive(Deserialize)]
pub struct Opening {
    /// For a shell.
    task: Option<String>,
    /// For a sign-in.
    agent: Option<String>,
    #[serde(default)]
    device_code: bool,
    rows: u16,
    columns: u16,
}

/// Keys come as binary messages, and these as text.
#[derive(Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum TerminalOrder {
    Resize(u16, u16),
    HangUp,
}

const BATCH: usize = 500;
/// How often a follower looks for someone who holds the conversation.
const VACANT: Duration = Duration::from_millis(100);

fn accept<Served: Future<Output = ()> + Send + 'static>(
    upgrade: WebSocketUpgrade,
    serve: impl FnOnce(WebSocket) -> Served + Send + 'static,
) -> Response {
    upgrade.protocols(["kule"]).on_upgrade(serve)
}

pub async fn watch(State(daemon): State<Arc<Daemon>>, upgrade: WebSocketUpgrade) -> Response {
    accept(upgrade, |mut socket| async move {
        let mut tasks = daemon.tasks.subscribe();
        let Ok(Ok((_watching, mut json))) = spawn_blocking(move || open_window(&daemon)).await
        else {
            return;
        };
        while socket.send(Message::text(json)).await.is_ok() {
            tokio::select! {
                _ = tasks.changed() => json = tasks.borrow_and_update().clone(),
                _ = socket.recv() => return,
            }
        }
    })
}

/// Tells commands that the app is there to ask in, and returns the tasks as they are.
fn open_window(daemon: &Daemon) -> Result<(Arc<Watching>, String)> {
    static WATCHING: Mutex<Weak<Watching>> = Mutex::new(Weak::new());
    let (engine, mut survey) = ((daemon.open_engine)()?, Survey::default());
    let mut shared = WATCHING.lock();
    let watching = shared.upgrade().map_or_else(|| engine.watch().map(Arc::new), Ok)?;
    *shared = Arc::downgrade(&watching);
    drop(shared);
    survey.refresh(&engine)?;
    Ok((watching, survey.json()?))
}

pub async fn follow(
    State(daemon): State<Arc<Daemon>>,
    Query(following): Query<Following>,
    upgrade: WebSocketUpgrade,
) -> Response {
    accept(upgrade, |mut socket| async move {
        let (sender, mut messages) = channel(2);
        spawn_blocking(move || relay(&daemon, &following, &sender));
        loop {
            tokio::select! {
                message = messages.recv() => match message {
                    Some(json) => drop(socket.send(Message::text(json)).await),
                    None => return,
                },
                _ = socket.recv() => return,
            }
        }
    })
}

fn relay(
    daemon: &Daemon,
    Following { task, after }: &Following,
    window: &Sender<String>,
) -> Result<()> {
    let engine = (daemon.open_engine)()?;
    let (mut follower, mut told) = (Follower::new(find(&engine, task)?, *after, false), None);
    let send = |progress: Progress| {
        drop(serde_json::to_string(&progress).map(|json| window.blocking_send(json)))
    };
    while !window.is_closed() {
        let mut events = Vec::new();
        let live = follower.next(&engine, &mut |number, event| {
            events.push((number, event));
            if events.len() >= BATCH {
                send(Progress {
                    events: std::mem::take(&mut events),
                    is_partial: true,
                    live: None,
                    is_here: false,
                });
                told = None;
            }
        })?;
        let now = Some((live.clone(), daemon.conversations.mailbox(task).is_some()));
        if let Some((live, is_here)) = now.clone().filter(|_| told != now || !events.is_empty()) {
            send(Progress { events, is_partial: false, live, is_here });
        }
        told = now;
        live.is_none().then(|| std::thread::sleep(VACANT));
    }
    Ok(())
}

pub async fn terminal(
    State(daemon): State<Arc<Daemon>>,
    Query(opening): Query<Opening>,
    upgrade: WebSocketUpgrade,
) -> Response {
    accept(upgrade, |mut socket| async move {
        let terminal = match spawn_blocking(move || open_terminal(&daemon, &opening)).await {
            Ok(Ok(terminal)) => terminal,
            Ok(Err(error)) => {
                return drop(
                    socket.send(Message::binary(kule_engine::escape(error.message))).await,
                );
            }
            Err(_) => return,
        };
        let mut output = terminal.watch();
        loop {
            tokio::select! {
                bytes = output.recv() => match bytes {
                    Some(bytes) => drop(socket.send(Message::binary(bytes)).await),
                    None => return drop(socket.send(Message::Close(None)).await),
                },
                message = socket.recv() => match message {
                    Some(Ok(Message::Binary(keys))) => terminal.press(keys.into()),
                    Some(Ok(Message::Text(order))) => match serde_json::from_str(&order) {
                        Ok(TerminalOrder::Resize(rows, columns)) => terminal.resize((rows, columns)),
                        Ok(TerminalOrder::HangUp) => terminal.hang_up(),
                        Err(_) => {}
                    },
                    Some(Ok(_)) => {}
                    _ => return,
                },
            }
        }
    })
}

fn open_terminal(daemon: &Daemon, opening: &Opening) -> Result<Arc<crate::terminals::Terminal>> {
    let engine = (daemon.open_engine)()?;
    let name;
    let mut arguments = if let Some(agent) = &opening.agent {
        name = engine.agent(agent)?.name;
        vec!["agents", "login", &name]
    } else {
        name = find(&engine, opening.task.as_deref().unwrap_or_default())?.id;
        vec!["shell", &name]
    };
    arguments.extend(opening.device_code.then_some("--device-code"));
    Ok(daemon.terminals.open(&engine.home_path(), &arguments, (opening.rows, opening.columns))?)
}
