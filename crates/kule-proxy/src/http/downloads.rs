//! Telling a request that only fetches from one that could publish.

use hyper::body::Body;
use hyper::header::{CONTENT_TYPE, UPGRADE};
use hyper::{Method, Request};

const AUDITS: [&str; 3] = [
    "/-/npm/v1/security/advisories/bulk",
    "/-/npm/v1/security/audits/quick",
    "/-/npm/v1/security/audits",
];

/// GET and HEAD, a git fetch, and npm's audit.
pub(super) fn is_download(request: &Request<impl Body>) -> bool {
    let (path, query) = (request.uri().path(), request.uri().query());
    let is_of_type = |wanted: &str| {
        request
            .headers()
            .get_all(CONTENT_TYPE)
            .iter()
            .map(|found| found.as_bytes().starts_with(wanted.as_bytes()))
            .eq([true])
    };
    // Some servers let a header or a parameter stand for the method.
    let is_disguised =
        request.headers().keys().any(|name| name == UPGRADE || name.as_str().contains("method"))
            || query.is_some_and(|query| {
                query.contains("_method") || query.contains("git-receive-pack")
            });
    !is_disguised
        && match *request.method() {
            Method::GET | Method::HEAD => request.body().is_end_stream(),
            Method::POST if query.is_some() => false,
            Method::POST if path.ends_with("/git-upload-pack") => {
                is_of_type("application/x-git-upload-pack-request")
            }
            Method::POST => {
                AUDITS.iter().any(|audit| path.ends_with(audit)) && is_of_type("application/json")
            }
            _ => false,
        }
}
