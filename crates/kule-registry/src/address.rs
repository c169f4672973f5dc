//! A registry's address, as settings give it.

use percent_encoding::percent_decode_str;

use crate::Host;

pub(crate) struct Address<'a> {
    /// With `://`, and any prefix such as `sparse+`.
    scheme: &'a str,
    /// The user's name and password.
    pub login: Option<(String, String)>,
    /// From the host to the end.
    pub rest: &'a str,
    pub host: Host,
}

impl<'a> Address<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let text = text.trim();
        let (scheme, rest) = text.split_at(text.find("://")? + 3);
        let usual = [("https://", 443), ("http://", 80)]
            .into_iter()
            .find(|(name, _)| scheme.ends_with(name))?
            .1;
        let authority = rest.split('/').next()?;
        let (login, place) = authority
            .rsplit_once('@')
            .map_or((None, authority), |(login, place)| (Some(login), place));
        let host = match (place.parse(), place.rsplit_once(':')) {
            (Ok(host), _) => (host, usual),
            (_, split) => (split?.0.parse().ok()?, split?.1.parse().ok()?),
        };
        let login = login.map(split_login);
        Some(Self { scheme, login, rest: &rest[authority.len() - place.len()..], host })
    }

    /// The address with another login, or none.
    pub fn with_login(&self, login: Option<&str>) -> String {
        format!(
            "{}{}{}",
            self.scheme,
            login.map(|login| format!("{login}@")).unwrap_or_default(),
            self.rest
        )
    }
}

/// Reads `NAME` or `NAME:PASSWORD`, as an address has it.
pub(crate) fn split_login(login: &str) -> (String, String) {
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let (name, password) = login.split_once(':').unwrap_or((login, ""));
    (decoded(name), decoded(password))
}
