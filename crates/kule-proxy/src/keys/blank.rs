//! Overwrites secrets with `*`. Lengths stay the same, so a reply's framing stays true.

use std::mem;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hyper::HeaderMap;
use hyper::header::{HeaderName, HeaderValue};
use memchr::memmem::Finder;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const BLANK: u8 = b'*';
const ESCAPED_IN_URLS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Every spelling in which a server is likely to repeat some secrets.
pub(crate) struct Needles(Vec<Finder<'static>>);

/// Blanks a stream. It holds back only bytes that could be the start of a secret, so an event
/// that ends in a line break is never delayed.
pub(crate) struct Blanker {
    needles: Arc<Needles>,
    held: Vec<u8>,
    /// `held`, with what is already known to be secret blanked.
    held_blanked: Vec<u8>,
}

impl Needles {
    pub fn of<'a>(secrets: impl IntoIterator<Item = &'a str>) -> Needles {
        let mut all: Vec<String> = secrets.into_iter().flat_map(spellings).collect();
        all.retain(|spelling| !spelling.is_empty());
        all.sort();
        all.dedup();
        Needles(all.iter().map(|spelling| Finder::new(spelling).into_owned()).collect())
    }

    pub fn blank_headers(&self, headers: &HeaderMap) -> HeaderMap {
        let blanked = |value: &HeaderValue| {
            let mut bytes = value.as_bytes().to_vec();
            self.blank(value.as_bytes(), &mut bytes);
            HeaderValue::try_from(bytes).ok()
        };
        (headers.iter().filter(|(name, _)| !self.is_in_name(name)))
            .filter_map(|(name, value)| Some((name.clone(), blanked(value)?)))
            .collect()
    }

    fn is_in_name(&self, name: &HeaderName) -> bool {
        let name = name.as_str().as_bytes();
        self.0.iter().map(Finder::needle).any(|needle| {
            name.windows(needle.len()).any(|window| window.eq_ignore_ascii_case(needle))
        })
    }

    /// Searches `original` and writes to `copy`, so that overlapping secrets are all found.
    fn blank(&self, original: &[u8], copy: &mut [u8]) {
        for finder in &self.0 {
            let mut start = 0;
            while let Some(offset) = finder.find(&original[start..]) {
                copy[start + offset..][..finder.needle().len()].fill(BLANK);
                start += offset + 1;
            }
        }
    }

    /// The length of the longest end of `bytes` that more bytes could turn into a secret.
    fn unfinished(&self, bytes: &[u8]) -> usize {
        let longest = |needle: &[u8]| {
            let tail = &bytes[bytes.len().saturating_sub(needle.len() - 1)..];
            let starts = memchr::memchr_iter(needle[0], tail).map(|start| &tail[start..]);
            starts.into_iter().find(|end| needle.starts_with(end)).map(<[u8]>::len)
        };
        self.0.iter().map(Finder::needle).filter_map(longest).max().unwrap_or(0)
    }
}

fn spellings(secret: &str) -> [String; 7] {
    let in_json = secret.replace('\\', "\\\\").replace('"', "\\\"");
    [
        secret.to_owned(),
        utf8_percent_encode(secret, ESCAPED_IN_URLS).to_string(),
        in_json.replace('/', "\\/"),
        in_json,
        in_base64(secret, 0),
        in_base64(secret, 1),
        in_base64(secret, 2),
    ]
}

/// The characters that depend on the secret alone, when it starts `offset` bytes into a group of
/// three. A Basic header can put it at any offset.
fn in_base64(secret: &str, offset: usize) -> String {
    let encoded = BASE64_STANDARD.encode([&[0; 2][..offset], secret.as_bytes()].concat());
    let (first_bit, end_bit) = (offset * 8, (offset + secret.len()) * 8);
    encoded.get(first_bit.div_ceil(6)..end_bit / 6).unwrap_or_default().to_owned()
}

impl Blanker {
    pub fn new(needles: Arc<Needles>) -> Blanker {
        Blanker { needles, held: Vec::new(), held_blanked: Vec::new() }
    }

    /// What is safe to pass on now.
    pub fn push(&mut self, chunk: &[u8]) -> Vec<u8> {
        self.held.extend(chunk);
        let mut safe = mem::take(&mut self.held_blanked);
        safe.extend(chunk);
        self.needles.blank(&self.held, &mut safe);
        let length = safe.len() - self.needles.unfinished(&self.held);
        self.held.drain(..length);
        self.held_blanked = safe.split_off(length);
        safe
    }

    /// The rest, once the stream has ended whole.
    pub fn finish(&mut self) -> Vec<u8> {
        self.held.clear();
        mem::take(&mut self.held_blanked)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn blank(secrets: &[&str], chunks: &[impl AsRef<[u8]>]) -> String {
        let mut blanker = Blanker::new(Arc::new(Needles::of(secrets.iter().copied())));
        let mut bytes: Vec<u8> = chunks.iter().flat_map(|c| blanker.push(c.as_ref())).collect();
        bytes.extend(blanker.finish());
        String::from_utf8(bytes).unwrap()
    }

    #[test]
    fn escaped_spellings_are_blanked() {
        assert_eq!(blank(&["ab/c+d"], &[r"ab%2Fc%2Bd ab\/c+d ab/c"]), "********** ******* ab/c");
    }

    #[test]
    fn only_a_possible_start_is_held_back() {
        let mut blanker = Blanker::new(Arc::new(Needles::of(["sk-dummy"])));
        assert_eq!(blanker.push(b"data: sk-\n\n"), b"data: sk-\n\n");
        assert_eq!(blanker.push(b"data: sk-d"), b"data: ");
        assert_eq!(blanker.push(b"o\n\n"), b"sk-do\n\n");
    }

    proptest! {
        #![proptest_config(Config {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn exactly_the_secrets_go_however_they_are_split(
            secrets in ["[01]{3,6}", "[01]{3,6}"],
            chunks in prop::collection::vec("[01]{0,5}", 0..12),
        ) {
            let text = chunks.concat();
            let mut expected = text.clone();
            for secret in &secrets {
                for start in (0..text.len()).filter(|&start| text[start..].starts_with(secret)) {
                    expected.replace_range(start..start + secret.len(), &"*".repeat(secret.len()));
                }
            }
            prop_assert_eq!(blank(&[&secrets[0], &secrets[1]], &chunks), expected);
        }

        #[test]
        fn a_basic_login_is_blanked(user in "[a-z]{0,5}", secret in "[!-~]{12,20}") {
            let token = BASE64_STANDARD.encode(format!("{user}:{secret}"));
            let blanks = blank(&[&secret], &[token]).matches('*').count();
            prop_assert!(blanks >= secret.len() * 8 / 6 - 1);
        }
    }
}
