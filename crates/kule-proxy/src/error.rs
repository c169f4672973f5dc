use std::io;
use std::path::PathBuf;

/// Why a proxy cannot be set up. Never holds a password or a key.
#[derive(Debug, thiserror::Error)]
pub enum ProxyError {
    #[error("{variable} is not a proxy that Kule can use: {problem}")]
    Upstream { variable: String, problem: &'static str },
    #[error("{name} is empty, or holds a character that cannot be sent in a header")]
    Key { name: String },
    #[error("cannot read certificates from {}: {cause}", path.display())]
    Roots { path: PathBuf, cause: io::Error },
    #[error("cannot make this run's certificates and placeholders: {0}")]
    Crypto(String),
}

impl ProxyError {
    pub fn hint(&self) -> String {
        match self {
            Self::Upstream { variable, .. } => format!(
                "unset {variable}, or set it to http://USER:PASSWORD@HOST:PORT with special \
                 characters percent-encoded (https:// and socks5:// work too)"
            ),
            Self::Key { name } => format!("look for a stray line break in {name}"),
            Self::Roots { .. } => {
                "make it readable, or unset the variable that names it, such as SSL_CERT_FILE"
                    .into()
            }
            Self::Crypto(_) => "check the system's clock and its source of randomness".into(),
        }
    }

    pub(crate) fn crypto(cause: impl ToString) -> Self {
        Self::Crypto(cause.to_string())
    }
}
