use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hyper::HeaderMap;
use hyper::header::HeaderValue;

use super::Secret;

/// A server stores or repeats other headers, where the sandbox might read the value back.
const CREDENTIAL_HEADERS: [&str; 9] = [
    "authorization",
    "api-key",
    "apikey",
    "private-token",
    "x-access-token",
    "x-api-key",
    "x-api-token",
    "x-auth-token",
    "x-goog-api-key",
];

/// Returns whether the placeholder was there.
pub(super) fn credentials(headers: &mut HeaderMap, placeholder: &str, secret: &Secret) -> bool {
    let mut is_used = false;
    for (name, value) in headers.iter_mut() {
        if CREDENTIAL_HEADERS.contains(&name.as_str())
            && let Some(mut filled) = filled(value, placeholder, secret)
        {
            filled.set_sensitive(true);
            *value = filled;
            is_used = true;
        }
    }
    is_used
}

fn filled(value: &HeaderValue, placeholder: &str, secret: &Secret) -> Option<HeaderValue> {
    let replace = |text: &str| {
        text.contains(placeholder).then(|| text.replacen(placeholder, secret.expose(), 1))
    };
    let value = value.to_str().ok()?;
    let filled = match value.split_once(' ') {
        Some((scheme, token))
            if scheme.eq_ignore_ascii_case("basic") && !token.contains(placeholder) =>
        {
            let login = String::from_utf8(BASE64_STANDARD.decode(token.trim()).ok()?).ok()?;
            format!("{scheme} {}", BASE64_STANDARD.encode(replace(&login)?))
        }
        _ => replace(value)?,
    };
    filled.try_into().ok()
}
