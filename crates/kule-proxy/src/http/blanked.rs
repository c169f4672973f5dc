//! A reply with secrets blanked, as it streams.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use http_body_util::BodyExt;
use hyper::body::{Body as _, Bytes, Frame, Incoming};
use hyper::ext::ReasonPhrase;
use hyper::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use hyper::{HeaderMap, Response};

use super::decode::Decoder;
use super::{Body, BodyError, message};
use crate::gate::Passage;
use crate::keys::{Blanker, Needles};
use crate::refusal::Refusal;

pub(super) fn inward(
    passage: &Arc<Passage>,
    response: Response<Incoming>,
    needles: Arc<Needles>,
) -> Result<Response<Body>, Refusal> {
    let is_empty = response.body().is_end_stream();
    let decoder = if is_empty { None } else { Decoder::for_reply(response.headers())? };
    let (mut head, source) = message::inward(passage, response).into_parts();
    head.extensions.remove::<ReasonPhrase>();
    head.headers = needles.blank_headers(&head.headers);
    if decoder.is_some() {
        head.headers.remove(CONTENT_ENCODING);
        head.headers.remove(CONTENT_LENGTH);
    }
    let blanker = Blanker::new(needles.clone());
    let body = Blanked {
        source,
        unread: Bytes::new(),
        decoder,
        blanker,
        needles,
        trailers: None,
        has_ended: is_empty,
    };
    Ok(Response::from_parts(head, body.boxed_unsync()))
}

struct Blanked {
    source: Body,
    /// Taken from `source`, and not yet decoded.
    unread: Bytes,
    decoder: Option<Decoder>,
    blanker: Blanker,
    needles: Arc<Needles>,
    /// They wait for the end of the body.
    trailers: Option<HeaderMap>,
    has_ended: bool,
}

impl Blanked {
    fn next_piece(&mut self) -> Result<Vec<u8>, BodyError> {
        Ok(match &mut self.decoder {
            Some(decoder) => self.blanker.push(&decoder.decode_some(&mut self.unread)?),
            None => self.blanker.push(&std::mem::take(&mut self.unread)),
        })
    }

    fn last_piece(&mut self) -> Result<Vec<u8>, BodyError> {
        self.has_ended = true;
        let rest = self.decoder.take().map(Decoder::finish).transpose()?.unwrap_or_default();
        Ok([self.blanker.push(&rest), self.blanker.finish()].concat())
    }
}

impl hyper::body::Body for Blanked {
    type Data = Bytes;
    type Error = BodyError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BodyError>>> {
        while !self.has_ended {
            let piece = if !self.unread.is_empty() {
                self.next_piece()?
            } else if let Some(frame) = ready!(Pin::new(&mut self.source).poll_frame(context)) {
                match frame?.into_data() {
                    Ok(data) => self.unread = data,
                    Err(frame) => {
                        self.trailers = frame
                            .trailers_ref()
                            .map(|trailers| self.needles.blank_headers(trailers))
                    }
                }
                continue;
            } else {
                self.last_piece()?
            };
            if !piece.is_empty() {
                return Poll::Ready(Some(Ok(Frame::data(piece.into()))));
            }
        }
        Poll::Ready(self.trailers.take().map(|trailers| Ok(Frame::trailers(trailers))))
    }

    fn is_end_stream(&self) -> bool {
        self.has_ended && self.trailers.is_none()
    }
}
