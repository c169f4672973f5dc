//! Who may talk to the daemon: its own page, with this start's token.
//!
//! The token is a header and no cookie, since cookies ignore ports and a task's server is on localhost too.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use kule_engine::Error;
use subtle::ConstantTimeEq;

use crate::Daemon;
use crate::api::refusal;

pub const TICKET: &str = "/api/ticket";

const HEADERS: [(HeaderName, &str); 4] = [
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::CACHE_CONTROL, "no-store"),
    (header::X_DNS_PREFETCH_CONTROL, "off"),
];

pub async fn guard(State(daemon): State<Arc<Daemon>>, request: Request, next: Next) -> Response {
    let headers = request.headers().clone();
    let header =
        |name: HeaderName| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let (port, path) = (daemon.address.port, request.uri().path());
    // Any other name could be a stranger's, pointed at this machine.
    let host = header(header::HOST).filter(|host| {
        ["127.0.0.1", "localhost"].iter().any(|name| *host == format!("{name}:{port}"))
    });
    let Some(host) = host.filter(|host| {
        header(header::ORIGIN).is_none_or(|origin| origin == format!("http://{host}"))
    }) else {
        return refusal(
            StatusCode::FORBIDDEN,
            &Error::new("this is not the app's own page", "open it with `kule app`"),
        );
    };
    // A page cannot give a WebSocket any other header.
    let in_protocols =
        || header(header::SEC_WEBSOCKET_PROTOCOL)?.strip_prefix("kule,").map(str::trim);
    let token = header(header::AUTHORIZATION)
        .and_then(|value| value.strip_prefix("Bearer "))
        .or_else(in_protocols);
    let is_known = token.is_some_and(|token| are_same(token, &daemon.address.token));
    if !is_known && path.starts_with("/api") && path != TICKET {
        return refusal(StatusCode::UNAUTHORIZED, &unknown());
    }
    // A remote picture would carry data past the proxy.
    let policy = format!(
        "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; connect-src 'self' ws://{host}; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    );
    let _in_use = is_known.then(|| daemon.requests.clone());
    let mut response = next.run(request).await;
    if is_known {
        *daemon.last_used.lock() = Instant::now();
    }
    response
        .headers_mut()
        .extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response.headers_mut().extend(
        HeaderValue::try_from(policy).map(|policy| (header::CONTENT_SECURITY_POLICY, policy)),
    );
    response
}

/// Gives the token for a ticket.
pub async fn redeem(State(daemon): State<Arc<Daemon>>, given: String) -> Response {
    match (daemon.open_engine)() {
        Ok(engine) if engine.redeem_ticket(|ticket| are_same(ticket, &given)) => {
            daemon.address.token.clone().into_response()
        }
        _ => refusal(StatusCode::UNAUTHORIZED, &unknown()),
    }
}

fn unknown() -> Error {
    Error::new("this window has no key to the daemon", "open it again with `kule app`")
}

fn are_same(one: &str, other: &str) -> bool {
    one.as_bytes().ct_eq(other.as_bytes()).into()
}
