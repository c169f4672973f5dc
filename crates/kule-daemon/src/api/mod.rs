//! The calls under `/api/`. Each takes JSON by POST, and one that only reads also takes a query by GET.

mod agents;
mod conversation;
mod diff;
mod extensions;
mod review;
mod settings;
mod tasks;
mod timeline;
#[cfg(test)]
mod typescript;

use std::sync::Arc;

use axum::extract::rejection::{JsonRejection, QueryRejection};
use axum::extract::{DefaultBodyLimit, Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use kule_engine::{Engine, Error, ErrorKind, Result, Task, escape};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::Daemon;

pub use self::tasks::Names;

type Handler<Given, Answer> = fn(&Daemon, &mut Engine, Given) -> Result<Answer>;

trait Wire: TS + Send + 'static {}
impl<T: TS + Send + 'static> Wire for T {}

/// Takes the table of calls, to serve it or to write its types.
trait Table {
    fn add<Given: Wire + DeserializeOwned, Answer: Wire + Serialize>(
        &mut self,
        name: &str,
        only_reads: bool,
        handler: Handler<Given, Answer>,
    );
}

fn list(table: &mut impl Table) {
    const READ: bool = true;
    const WRITE: bool = false;
    table.add("tasks", READ, tasks::list);
    table.add("tasks/new", WRITE, tasks::new);
    table.add("tasks/fork", WRITE, tasks::fork);
    table.add("tasks/rename", WRITE, tasks::rename);
    table.add("tasks/remove", WRITE, tasks::remove);
    table.add("tasks/stop", WRITE, tasks::stop);
    table.add("tasks/files", READ, tasks::files);
    table.add("folders", READ, tasks::folders);
    table.add("conversation/open", WRITE, conversation::open);
    table.add("conversation/send", WRITE, conversation::send);
    table.add("conversation/choose", WRITE, conversation::choose);
    table.add("conversation/withdraw", WRITE, conversation::withdraw);
    table.add("conversation/cancel", WRITE, conversation::cancel);
    table.add("conversation/permit", WRITE, conversation::permit);
    table.add("questions/answer", WRITE, conversation::answer);
    table.add("review", READ, review::show);
    table.add("review/diff", READ, diff::show);
    table.add("review/commit", WRITE, review::commit);
    table.add("review/rollback", WRITE, review::rollback);
    table.add("review/sync", WRITE, review::sync);
    table.add("review/verify", WRITE, review::verify);
    table.add("timeline", READ, timeline::show);
    table.add("timeline/rewind", WRITE, timeline::rewind);
    table.add("timeline/undo", WRITE, timeline::undo);
    table.add("timeline/publish", WRITE, timeline::publish);
    table.add("agents", READ, agents::list);
    table.add("agents/registry", WRITE, agents::registry);
    table.add("agents/add", WRITE, agents::add);
    table.add("agents/try", WRITE, agents::trial);
    table.add("agents/grant", WRITE, agents::grant);
    table.add("agents/approve", WRITE, agents::approve);
    table.add("agents/revoke", WRITE, agents::revoke);
    table.add("agents/remove", WRITE, agents::remove);
    table.add("extensions", READ, extensions::list);
    table.add("extensions/install", WRITE, extensions::install);
    table.add("extensions/approve", WRITE, extensions::approve);
    table.add("extensions/revoke", WRITE, extensions::revoke);
    table.add("extensions/remove", WRITE, extensions::remove);
    table.add("policy", READ, settings::policy);
    table.add("policy/allow", WRITE, settings::allow);
    table.add("policy/forget", WRITE, settings::forget);
    table.add("secrets", READ, settings::secrets);
    table.add("secrets/add", WRITE, settings::add_secret);
    table.add("secrets/remove", WRITE, settings::remove_secret);
    table.add("context", READ, settings::context);
    table.add("context/export", WRITE, settings::export);
    table.add("preferences", READ, settings::preferences);
    table.add("preferences/set", WRITE, settings::set_preferences);
}

#[derive(Deserialize, TS)]
struct Nothing {}

#[derive(Deserialize, TS)]
struct OfTask {
    task: String,
}

#[derive(Deserialize, TS)]
struct Named {
    name: String,
}

/// An approval names what the user saw.
#[derive(Deserialize, TS)]
struct Approval {
    name: String,
    digest: String,
}

#[derive(Serialize, TS)]
struct Failure {
    message: String,
    details: Vec<String>,
    hint: String,
}

/// A prompt may have 8 MiB, and JSON can spell a byte with six.
const MAX_BODY: usize = 64 << 20;

pub fn router() -> Router<Arc<Daemon>> {
    let mut router = Router::new();
    list(&mut router);
    router.layer(DefaultBodyLimit::max(MAX_BODY))
}

impl Table for Router<Arc<Daemon>> {
    fn add<Given: Wire + DeserializeOwned, Answer: Wire + Serialize>(
        &mut self,
        name: &str,
        only_reads: bool,
        handler: Handler<Given, Answer>,
    ) {
        let work = move |given: std::result::Result<Given, String>| -> Work {
            Box::new(move |daemon| {
                let given = given.map_err(|why| Error::new(why, "reload the page"))?;
                let answer = handler(daemon, &mut (daemon.open_engine)()?, given)?;
                Ok(Json(answer).into_response())
            })
        };
        let mut methods =
            post(move |State(daemon), given: std::result::Result<Json<Given>, JsonRejection>| {
                call(daemon, work(given.map(|Json(given)| given).map_err(|why| why.body_text())))
            });
        if only_reads {
            methods = methods.get(
                move |State(daemon), given: std::result::Result<Query<Given>, QueryRejection>| {
                    call(
                        daemon,
                        work(given.map(|Query(given)| given).map_err(|why| why.body_text())),
                    )
                },
            );
        }
        *self = std::mem::take(self).route(&format!("/api/{name}"), methods);
    }
}

type Work = Box<dyn FnOnce(&Daemon) -> Result<Response> + Send>;

/// The work goes on to its end even if the window closes.
async fn call(daemon: Arc<Daemon>, work: Work) -> Response {
    let in_use = daemon.requests.clone();
    match tokio::task::spawn_blocking(move || (work(&daemon), in_use).0).await {
        Ok(Ok(response)) => response,
        Ok(Err(error)) if matches!(error.kind, ErrorKind::Failed) => {
            refusal(StatusCode::BAD_REQUEST, &error)
        }
        Ok(Err(error)) => refusal(StatusCode::CONFLICT, &error),
        Err(error) => refusal(
            StatusCode::INTERNAL_SERVER_ERROR,
            &Error::new(error, "try again, and report this if it stays"),
        ),
    }
}

pub fn refusal(status: StatusCode, error: &Error) -> Response {
    let details = error.details.iter().take(40).map(escape).collect();
    (status, Json(Failure { message: escape(&error.message), details, hint: escape(&error.hint) }))
        .into_response()
}

/// By its whole id.
pub fn find(engine: &Engine, id: &str) -> Result<Task> {
    engine.task(id)?.ok_or_else(|| {
        Error::new(format!("there is no task `{}`", escape(id)), "it may have been removed")
    })
}

fn changed_since_shown(what: &str) -> Error {
    Error::new(format!("{what} has changed since it was shown, so nothing was done"), "look again")
        .of_kind(ErrorKind::Held)
}
