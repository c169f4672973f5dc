//! One upstream proxy.

use std::io;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_socks::tcp::Socks5Stream;
use tokio_util::either::Either;

use super::{Link, direct};
use crate::Secret;
use crate::refusal::Refusal;
use crate::target::{HTTP_PORT, HTTPS_PORT, Target};
use crate::trust::Trust;

const SOCKS_PORT: u16 = 1080;
const MAX_REPLY_HEAD: usize = 16 << 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Hop {
    scheme: Scheme,
    address: Target,
    /// A user name is often a token, so it is as secret as the password.
    login: Option<(Secret, Secret)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Scheme {
    Http,
    Https,
    Socks5,
}

impl Hop {
    /// The error never quotes the address, which may hold a password.
    pub(super) fn parse(url: &str) -> Result<Hop, &'static str> {
        let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
        let (scheme, port) = match scheme.to_ascii_lowercase().as_str() {
            "http" => (Scheme::Http, HTTP_PORT),
            "https" => (Scheme::Https, HTTPS_PORT),
            "socks" | "socks5" | "socks5h" => (Scheme::Socks5, SOCKS_PORT),
            _ => return Err("its scheme is not http, https or socks5"),
        };
        let (login, address) = rest.rsplit_once('@').map_or((None, rest), |(l, a)| (Some(l), a));
        let address = Target::parse(address.trim_end_matches('/'), Some(port));
        let login = login.map(|login| {
            let decode = |text| Secret::new(percent_decode_str(text).decode_utf8_lossy().into());
            let (user, password) = login.split_once(':').unwrap_or((login, ""));
            (decode(user), decode(password))
        });
        Ok(Hop { scheme, address: address.ok_or("its host or port is malformed")?, login })
    }

    pub(super) fn speaks_http(&self) -> bool {
        self.scheme != Scheme::Socks5
    }

    /// What follows `Basic` in `Proxy-Authorization`.
    pub fn basic_token(&self) -> Option<String> {
        let (user, password) = self.login.as_ref()?;
        Some(BASE64_STANDARD.encode(format!("{}:{}", user.expose(), password.expose())))
    }

    pub fn refused(&self, status: u16) -> Refusal {
        let advice = if status == 407 { "; check its user name and password" } else { "" };
        Refusal::bad_gateway(format!("your proxy {} answered {status}{advice}", self.address))
    }

    /// The user chose this address, so it may be a private one.
    pub(super) async fn dial(&self, trust: &Trust) -> Result<Link, Refusal> {
        let stream = direct::connect(&self.address, direct::resolve(&self.address).await?).await?;
        Ok(match self.scheme {
            Scheme::Https => {
                Either::Right(trust.connect(&self.address.host, stream, false).await?.into())
            }
            Scheme::Http | Scheme::Socks5 => Either::Left(stream),
        })
    }

    pub(super) async fn tunnel(&self, target: &Target, trust: &Trust) -> Result<Link, Refusal> {
        let mut link = self.dial(trust).await?;
        let step = format!("your proxy {}", self.address);
        if !self.speaks_http() {
            return self.ask_socks(link, target).await.map_err(|e| Refusal::failed(&step, &e));
        }
        match self.ask_http(&mut link, target).await.map_err(|e| Refusal::failed(&step, &e))? {
            200..300 => Ok(link),
            status => Err(self.refused(status)),
        }
    }

    async fn ask_socks(&self, link: Link, target: &Target) -> tokio_socks::Result<Link> {
        let target = (target.host.as_str(), target.port);
        let stream = match &self.login {
            Some((user, password)) => {
                let (user, password) = (user.expose(), password.expose());
                Socks5Stream::connect_with_password_and_socket(link, target, user, password).await
            }
            None => Socks5Stream::connect_with_socket(link, target).await,
        };
        Ok(stream?.into_inner())
    }

    /// The status of the reply to a CONNECT.
    async fn ask_http(&self, link: &mut Link, target: &Target) -> io::Result<u16> {
        let login =
            self.basic_token().map(|token| format!("Proxy-Authorization: Basic {token}\r\n"));
        let login = login.unwrap_or_default();
        let request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{login}\r\n");
        link.write_all(request.as_bytes()).await?;
        link.flush().await?;
        // A byte at a time, because the server's first words may be right behind the head.
        let mut head = Vec::new();
        while !(head.ends_with(b"\n\r\n") || head.ends_with(b"\n\n")) {
            if head.len() == MAX_REPLY_HEAD {
                return Err(io::Error::other("its reply is too long"));
            }
            head.push(link.read_u8().await?);
        }
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut reply = httparse::Response::new(&mut headers);
        reply.parse(&head).map_err(io::Error::other)?;
        reply.code.ok_or_else(|| io::Error::other("its reply is not HTTP"))
    }
}
