//! Signing in as OAuth does: a page for the browser, which calls back to a port on loopback.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

pub(super) fn through_browser(login: &Path) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let callback = format!("http%3A%2F%2Flocalhost%3A{}%2F", listener.local_addr().unwrap().port());
    for host in ["elsewhere.example.test", "accounts.google.com"] {
        let page = format!("https://{host}/auth?state=s&redirect_uri={callback}");
        assert!(Command::new("xdg-open").arg(page).status().unwrap().success());
    }
    let mut browser = listener.accept().unwrap().0;
    let lines = BufReader::new(&browser).lines().map(Result::unwrap);
    let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
    browser.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").unwrap();
    fs::write(login, serde_json::json!({"request": head[0]}).to_string()).unwrap();
}
