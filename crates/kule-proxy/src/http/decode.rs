//! Undoes the compression of a server that was asked for none, so that the reply can be searched.

use std::io::{self, Write};
use std::mem;

use flate2::write::{MultiGzDecoder, ZlibDecoder};
use hyper::HeaderMap;
use hyper::body::Bytes;
use hyper::header::{CONTENT_ENCODING, TRANSFER_ENCODING};

use super::message::tokens;
use crate::refusal::Refusal;

/// Deflate expands about a thousand times at most, so this bounds one step's output near 1 MiB.
const STEP: usize = 1 << 10;

pub(super) enum Decoder {
    Gzip(Box<MultiGzDecoder<Vec<u8>>>),
    Zlib(Box<ZlibDecoder<Vec<u8>>>),
}

impl Decoder {
    /// `None` if the body is not encoded.
    pub fn for_reply(headers: &HeaderMap) -> Result<Option<Decoder>, Refusal> {
        let mut transfer = tokens(headers, TRANSFER_ENCODING);
        // hyper has undone this one.
        transfer.pop_if(|coding| coding == "chunked");
        let codings = [tokens(headers, CONTENT_ENCODING), transfer].concat();
        match Vec::from_iter(codings.iter().map(String::as_str).filter(|&c| c != "identity"))[..] {
            [] => Ok(None),
            ["gzip" | "x-gzip"] => Ok(Some(Decoder::Gzip(MultiGzDecoder::new(Vec::new()).into()))),
            ["deflate"] => Ok(Some(Decoder::Zlib(ZlibDecoder::new(Vec::new()).into()))),
            _ => Err(Refusal::bad_gateway("the reply's encoding cannot be searched for secrets")),
        }
    }

    /// Takes bytes from the front of `input`.
    pub fn decode_some(&mut self, input: &mut Bytes) -> io::Result<Vec<u8>> {
        let input = input.split_to(input.len().min(STEP));
        let feed =
            |decoder: &mut dyn Write| decoder.write_all(&input).and_then(|()| decoder.flush());
        match self {
            Decoder::Gzip(decoder) => feed(decoder).map(|()| mem::take(decoder.get_mut())),
            Decoder::Zlib(decoder) => feed(decoder).map(|()| mem::take(decoder.get_mut())),
        }
    }

    pub fn finish(self) -> io::Result<Vec<u8>> {
        match self {
            Decoder::Gzip(decoder) => decoder.finish(),
            Decoder::Zlib(decoder) => decoder.finish(),
        }
    }
}
