//! Blocking HTTP/1.1, as much as a test server needs.

use std::io::{self, BufRead, BufReader, Read, Write};

use serde_json::Value;

/// A request as its host received it.
#[derive(Clone, Debug)]
pub struct Request {
    /// The host that the proxy was asked for, whatever the `Host` header says.
    pub host: String,
    pub method: String,
    /// With the query.
    pub path: String,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| &**value)
    }

    /// The body as JSON, or null.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// `None` once the client has closed.
    pub(super) fn read(client: &mut BufReader<impl Read + Write>) -> io::Result<Option<Request>> {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            if client.read_until(b'\n', &mut head)? == 0 {
                return Ok(None);
            }
        }
        let mut headers = [httparse::EMPTY_HEADER; 128];
        let mut parsed = httparse::Request::new(&mut headers);
        parsed.parse(&head).map_err(io::Error::other)?;
        let pair = |header: &httparse::Header| {
            (header.name.to_ascii_lowercase(), String::from_utf8_lossy(header.value).into_owned())
        };
        let mut request = Request {
            host: String::new(),
            method: parsed.method.unwrap_or_default().into(),
            path: parsed.path.unwrap_or_default().into(),
            headers: parsed.headers.iter().map(pair).collect(),
            body: Vec::new(),
        };
        request.read_body(client)?;
        Ok(Some(request))
    }

    fn read_body(&mut self, client: &mut BufReader<impl Read + Write>) -> io::Result<()> {
        if self.header("expect") == Some("100-continue") {
            client.get_mut().write_all(b"HTTP/1.1 100 Continue\r\n\r\n")?;
        }
        if self.header("transfer-encoding") != Some("chunked") {
            let length = self.header("content-length").unwrap_or("0").parse();
            client.take(length.map_err(io::Error::other)?).read_to_end(&mut self.body)?;
            return Ok(());
        }
        loop {
            let mut line = String::new();
            client.read_line(&mut line)?;
            let size = u64::from_str_radix(line.trim(), 16).map_err(io::Error::other)?;
            client.take(size).read_to_end(&mut self.body)?;
            client.skip_until(b'\n')?;
            if size == 0 {
                return Ok(());
            }
        }
    }

    /// The host and port that a proxy is asked for. Leaves the path as the host would see it.
    pub(super) fn take_proxy_target(&mut self) -> Option<(String, u16)> {
        let mut authority = self.path.clone();
        if self.method != "CONNECT" {
            let rest = self.path.strip_prefix("http://")?;
            let (before, path) = rest.split_once('/').unwrap_or((rest, ""));
            (authority, self.path) = (before.into(), format!("/{path}"));
        }
        let with_port =
            authority.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
        let (host, port) = with_port.unwrap_or((&authority, 80));
        Some((host.to_ascii_lowercase(), port))
    }
}

#[derive(Clone, Debug)]
pub struct Response {
    status: u16,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
    hangs: bool,
}

impl Response {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Response {
        Response { status, headers: Vec::new(), body: body.into(), hangs: false }
    }

    pub fn ok(body: impl Into<Vec<u8>>) -> Response {
        Response::new(200, body)
    }

    pub fn json(status: u16, body: &Value) -> Response {
        Response::new(status, body.to_string()).header("content-type", "application/json")
    }

    pub fn header(mut self, name: &str, value: &str) -> Response {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sends the body as the start of a stream that stays open until the client goes away.
    pub fn then_hang(self) -> Response {
        Response { hangs: true, ..self }
    }

    pub(super) fn write(
        &self,
        request: &Request,
        client: &mut BufReader<impl Read + Write>,
    ) -> io::Result<()> {
        let mut out = Vec::new();
        write!(out, "HTTP/1.1 {} \r\n", self.status)?;
        for (name, value) in &self.headers {
            write!(out, "{name}: {value}\r\n")?;
        }
        let length = self.body.len();
        if self.status == 101 {
            // After an upgrade, the body is a greeting, and all that the client sends comes back.
            out.extend([b"\r\n", &self.body[..]].concat());
            while !out.is_empty() {
                client.get_mut().write_all(&out)?;
                client.get_mut().flush()?;
                out = client.fill_buf()?.to_vec();
                client.consume(out.len());
            }
            return Ok(());
        }
        if self.hangs {
            write!(out, "transfer-encoding: chunked\r\n\r\n")?;
            // An empty chunk would end the stream.
            if length > 0 {
                out.extend([format!("{length:x}\r\n").as_bytes(), &self.body, b"\r\n"].concat());
            }
        } else {
            write!(out, "content-length: {length}\r\n\r\n")?;
            if request.method != "HEAD" {
                out.extend(&self.body);
            }
        }
        client.get_mut().write_all(&out)?;
        client.get_mut().flush()?;
        if self.hangs {
            io::copy(client, &mut io::sink())?;
        }
        Ok(())
    }
}
