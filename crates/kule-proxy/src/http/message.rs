//! Rewrites a request or a reply for its next hop, and counts its bytes.

use std::sync::Arc;

use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::header::{
    CONNECTION, CONTENT_LENGTH, HOST, HeaderName, HeaderValue, TE, TRANSFER_ENCODING,
};
use hyper::{HeaderMap, Method, Request, Response, Uri, Version};

use super::downloads::is_download;
use super::{Body, websocket};
use crate::gate::{Counter, Passage};
use crate::refusal::Refusal;

const HOP_BY_HOP: [&str; 10] = [
    "connection",
    "expect",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// The request as its server should see it. Refused unless it names the passage's target, and the passage allows its kind.
pub(super) fn outward(
    passage: &Arc<Passage>,
    request: Request<Incoming>,
    default_port: u16,
) -> Result<Request<Body>, Refusal> {
    let malformed = || Refusal::bad_request("the request's address is malformed");
    passage.target.check_named_by(&request, default_port)?;
    if passage.downloads_only && !is_download(&request) {
        return Err(Refusal::downloads_only(&passage.target));
    } else if request.method() == Method::CONNECT {
        return Err(Refusal::upgrade());
    }
    let (mut head, body) = request.into_parts();
    let query = head.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    let path = format!("{}{query}", head.uri.path());
    if !path.starts_with('/') {
        return Err(malformed());
    }
    passage.sent.add(path.len() + size(&head.headers));
    let (wants_websocket, wants_trailers) =
        (websocket::is_wanted(&head.headers), tokens(&head.headers, TE) == ["trailers"]);
    strip_hop_by_hop(&mut head.headers);
    let host = passage.target.authority(default_port);
    if head.version == Version::HTTP_2 {
        head.uri = Uri::try_from(format!("https://{host}{path}")).map_err(|_| malformed())?;
        head.headers.remove(HOST);
        // gRPC insists on it.
        head.headers.extend(wants_trailers.then(|| (TE, HeaderValue::from_static("trailers"))));
    } else {
        (head.uri, head.version) =
            (Uri::try_from(path).map_err(|_| malformed())?, Version::HTTP_11);
        head.headers.insert(HOST, host.try_into().map_err(|_| malformed())?);
        if wants_websocket {
            websocket::announce(&mut head.headers);
        }
    }
    Ok(Request::from_parts(head, counted(body, passage, |passage| &passage.sent)))
}

pub(super) fn inward(passage: &Arc<Passage>, response: Response<Incoming>) -> Response<Body> {
    let (mut head, body) = response.into_parts();
    passage.received.add(size(&head.headers));
    head.version = Version::HTTP_11;
    strip_hop_by_hop(&mut head.headers);
    Response::from_parts(head, counted(body, passage, |passage| &passage.received))
}

/// The members of a header that is a list, in lower case.
pub(super) fn tokens(headers: &HeaderMap, name: HeaderName) -> Vec<String> {
    let members =
        headers.get_all(name).into_iter().flat_map(|v| v.as_bytes().split(|&b| b == b','));
    let members = members.map(<[u8]>::trim_ascii).filter(|member| !member.is_empty());
    members.map(|member| String::from_utf8_lossy(member).to_lowercase()).collect()
}

fn strip_hop_by_hop(headers: &mut HeaderMap) {
    // The body was framed by chunks, so a length beside them could smuggle a second message.
    if headers.contains_key(TRANSFER_ENCODING) {
        headers.remove(CONTENT_LENGTH);
    }
    for name in tokens(headers, CONNECTION).iter().map(String::as_str).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
}

fn size(headers: &HeaderMap) -> usize {
    headers.iter().map(|(name, value)| name.as_str().len() + value.len() + ": \r\n".len()).sum()
}

/// The body keeps the passage, so the record waits for its last byte.
fn counted(body: Incoming, passage: &Arc<Passage>, counter: fn(&Passage) -> &Counter) -> Body {
    let (passage, noted) = (passage.clone(), passage.clone());
    body.inspect_frame(move |frame| counter(&passage).add(frame.data_ref().map_or(0, |d| d.len())))
        .inspect_err(move |error| noted.note(&Refusal::failed("a body was cut short", error)))
        .map_err(Into::into)
        .boxed_unsync()
}
