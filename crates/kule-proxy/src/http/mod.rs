//! Requests that the proxy reads and passes on: plain ones, and those inside opened TLS.

mod blanked;
mod decode;
mod downloads;
mod forward;
mod message;
mod opened;
mod websocket;

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::combinators::UnsyncBoxBody;
use hyper::Response;
use hyper::body::Bytes;
use hyper::server::conn::http1;
use hyper_util::rt::TokioTimer;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};

pub(crate) use self::forward::Forwarder;
pub(crate) use self::opened::{serve_opened, serve_unencrypted};
use crate::gate::{Gate, Passage};
use crate::refusal::Refusal;

const MAX_HEAD: usize = 64 << 10;
const LINGER_TIME: Duration = Duration::from_secs(1);

type BodyError = Box<dyn Error + Send + Sync>;
pub(crate) type Body = UnsyncBoxBody<Bytes, BodyError>;

/// Why a request has no reply from its server.
pub(crate) enum Failure {
    Refused(Refusal),
    /// The server closed a kept-alive connection as the request went out.
    Stale(hyper::Error),
}

/// Runs HTTP/2's streams as tasks that end with the run.
#[derive(Clone)]
struct Spawner(Arc<Gate>);

impl<F: Future<Output: Send> + Send + 'static> hyper::rt::Executor<F> for Spawner {
    fn execute(&self, task: F) {
        self.0.spawn(task);
    }
}

/// `patience` is for each request's head, the wait for its first byte included.
pub(crate) fn server(patience: Duration) -> http1::Builder {
    let mut server = http1::Builder::new();
    server.timer(TokioTimer::new()).header_read_timeout(patience);
    server.max_buf_size(MAX_HEAD).max_header_size(MAX_HEAD);
    server.preserve_header_case(true).auto_date_header(false);
    server
}

/// Closing with bytes unread sends a reset, which can overtake a refusal.
pub(crate) async fn linger(mut stream: impl AsyncRead + AsyncWrite + Unpin) {
    let drain = async {
        stream.shutdown().await?;
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
    };
    let _ = tokio::time::timeout(LINGER_TIME, drain).await;
}

impl Failure {
    pub fn answer(self, passage: &Passage) -> Result<Response<Body>, hyper::Error> {
        match self {
            Failure::Refused(refusal) => {
                passage.note(&refusal);
                Ok(refusal.into_response())
            }
            // Closing too lets the client decide whether to try again, as it would with no proxy.
            Failure::Stale(error) => {
                passage.note(&Refusal::failed("the server closed an idle connection", &error));
                Err(error)
            }
        }
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Failure {
        Failure::Refused(refusal)
    }
}
