use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const MAX_NAME: usize = 253;
const MAX_LABEL: usize = 63;

/// A DNS name in lower case with no final dot, or an IP address in its one canonical form.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct HostName(String);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not a host name: {problem}")]
pub struct HostNameError {
    text: String,
    problem: &'static str,
}

impl HostName {
    /// An IPv6 address has no brackets here.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn ip(&self) -> Option<IpAddr> {
        self.0.parse().ok()
    }

    /// Whether this is one of the usual names of the machine itself.
    pub fn is_loopback(&self) -> bool {
        matches!(self.as_str(), "localhost" | "127.0.0.1" | "::1")
    }

    /// `host:port`, with an IPv6 address in brackets.
    pub fn with_port(&self, port: u16) -> String {
        if self.0.contains(':') { format!("[{self}]:{port}") } else { format!("{self}:{port}") }
    }
}

impl HostNameError {
    pub fn hint(&self) -> String {
        let hint = if self.text.contains('*') {
            "name each host; for a pattern, write a rule with `resource.host like` in policy.d"
        } else {
            "give a name such as example.com (an international one in its xn-- form) or an IP address"
        };
        hint.to_owned()
    }
}

impl FromStr for HostName {
    type Err = HostNameError;

    fn from_str(text: &str) -> Result<Self, HostNameError> {
        normalise(text).map(HostName).map_err(|problem| HostNameError {
            text: text.chars().take(MAX_NAME).collect(),
            problem,
        })
    }
}

fn normalise(text: &str) -> Result<String, &'static str> {
    let unbracketed = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    if let Ok(address) = unbracketed.unwrap_or(text).parse::<Ipv6Addr>() {
        // A mapped address would otherwise be a second spelling that slips past a rule.
        return Ok(address.to_canonical().to_string());
    }
    let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
    if name.parse::<Ipv4Addr>().is_ok() {
        return Ok(name);
    }
    if name.len() > MAX_NAME {
        return Err("it is longer than 253 characters");
    }
    name.split('.').try_for_each(check_label)?;
    // Resolvers read `2130706433`, `127.1` and `0x7f.1` as addresses.
    if name.rsplit('.').next().is_some_and(is_number) {
        return Err("it ends in a number, but is not a plain IP address");
    }
    Ok(name)
}

fn check_label(label: &str) -> Result<(), &'static str> {
    if !label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
        Err("only ASCII letters, digits, `-`, `_` and `.` are allowed")
    } else if label.is_empty() || label.len() > MAX_LABEL {
        Err("each part must have 1 to 63 characters")
    } else if label.starts_with('-') {
        Err("a part starts with `-`")
    } else {
        Ok(())
    }
}

fn is_number(label: &str) -> bool {
    match label.strip_prefix("0x") {
        Some(digits) => digits.bytes().all(|byte| byte.is_ascii_hexdigit()),
        None => label.bytes().all(|byte| byte.is_ascii_digit()),
    }
}

impl fmt::Display for HostName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl TryFrom<String> for HostName {
    type Error = HostNameError;

    fn try_from(text: String) -> Result<Self, HostNameError> {
        text.parse()
    }
}

impl From<HostName> for String {
    fn from(host: HostName) -> String {
        host.0
    }
}
