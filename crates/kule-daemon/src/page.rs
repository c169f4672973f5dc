//! The page's files, which are in the program.

use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use kule_engine::{Error, Result};

const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/page.rs"));

const TYPES: [(&str, &str); 4] = [
    (".html", "text/html; charset=utf-8"),
    (".js", "text/javascript; charset=utf-8"),
    (".css", "text/css; charset=utf-8"),
    (".svg", "image/svg+xml"),
];

pub fn check() -> Result<()> {
    let hint = "install Node, and build Kule again without --no-default-features";
    if cfg!(feature = "app") {
        Ok(())
    } else {
        Err(Error::new("this Kule was built without the app", hint))
    }
}

pub async fn file(uri: Uri) -> Response {
    let wanted = if uri.path() == "/" { "index.html" } else { uri.path().trim_start_matches('/') };
    let (file, kind) = (
        FILES.iter().find(|(name, _)| *name == wanted),
        TYPES.iter().find(|(ending, _)| wanted.ends_with(ending)),
    );
    match file.zip(kind) {
        Some(((_, content), (_, kind))) => {
            ([(header::CONTENT_TYPE, *kind)], *content).into_response()
        }
        None => StatusCode::NOT_FOUND.into_response(),
    }
}
