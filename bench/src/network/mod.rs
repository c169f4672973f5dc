//! Kule's proxy beside direct loopback, squid and tinyproxy.

pub mod load;
mod peers;

use std::fs;
use std::io::{BufRead, BufReader, Error, Result};
use std::process::{Child, Command, Stdio};

use self::load::Load;
use self::peers::Peer;
use crate::timer::{Timer, output};

const CERTIFY: &str = r#"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 \
    -subj /CN=localhost -addext subjectAltName=DNS:localhost -addext basicConstraints=critical,CA:FALSE \
    -keyout "$SCRATCH/key.pem" -out "$SSL_CERT_FILE""#;
const ADD_SECRET: &str = r#"echo dummy-value | "$KULE" secrets add DUMMY --host localhost"#;

/// The timer's tree is an empty folder.
pub fn table(timer: Timer) -> Result<()> {
    let (lab, bench) = (Lab(timer), std::env::current_exe()?);
    fs::create_dir(lab.0.scratch().join("user"))?;
    let client = lab.0.tree.join("kule-bench");
    fs::copy(bench, &client)?;
    rows(&lab).inspect(|()| println!()).and(fs::remove_file(client))
}

fn rows(lab: &Lab) -> Result<()> {
    lab.sh(CERTIFY)?;
    lab.sh(r#""$KULE" new --name load"#)?;
    let (squid, tinyproxy) = (Peer::squid(lab)?, Peer::tinyproxy(lab)?);
    let routes = [
        Some(Route::Task),
        squid.as_ref().map(Route::Through),
        tinyproxy.as_ref().map(Route::Through),
    ];
    let row = |name: &str, target: &str, measure: Measure<'_>, cell: Cell| -> Result<()> {
        let direct = measure(Route::Direct)?;
        let mut line = format!("| {name} | {}", cell(direct, None));
        for route in routes {
            line += " | ";
            line += &match route.map(measure).transpose()? {
                Some(figure) => format!("{}, {:.2}x", cell(figure, Some(direct)), figure / direct),
                None => "not installed".into(),
            };
        }
        println!("{line} | {target} |");
        Ok(())
    };
    println!("| Network | Direct | Kule | squid | tinyproxy | Target |\n|---|---|---|---|---|---|");
    row("Tunnel throughput", "0.6x", &|route| lab.load(route, Load::Download), |bytes, _| {
        format!("{:.0} MB/s", bytes / 1e6)
    })?;
    row(
        &format!("New tunnels, {} clients", load::CLIENTS),
        "0.3x",
        &|route| lab.load(route, Load::Exchanges),
        |tunnels, _| format!("{tunnels:.0}/s"),
    )?;
    // Only now, since Kule opens every connection to a host that has a secret.
    lab.sh(ADD_SECRET)?;
    row(
        "Delay of a streamed event (only Kule opens the TLS)",
        "adds under 1 ms",
        &|route| lab.events(route),
        |delay, direct| match direct {
            Some(direct) => format!("{:+.3} ms", delay - direct),
            None => format!("{delay:.3} ms"),
        },
    )
}

type Measure<'a> = &'a dyn Fn(Route<'_>) -> Result<f64>;
/// Shows a figure, given the direct one unless it is that.
type Cell = fn(f64, Option<f64>) -> String;

#[derive(Clone, Copy)]
enum Route<'a> {
    Direct,
    Task,
    Through(&'a Peer),
}

/// Runs commands away from the user's own home, proxy and keyring.
struct Lab(Timer);

impl Lab {
    fn load(&self, route: Route<'_>, load: Load) -> Result<f64> {
        // A port for each run, so that none meets the closed connections of the one before.
        let port = load.serve()?;
        self.figure(route, port, &["./kule-bench", "--load", load.name()])
    }

    /// The median delay in milliseconds.
    fn events(&self, route: Route<'_>) -> Result<f64> {
        let mut server = self.command(&["python3", "-c", include_str!("event_server.py")]);
        // The server sees the secret's value only if Kule did open the TLS.
        server.arg(if matches!(route, Route::Task) { "dummy-value" } else { "none" });
        let mut server = Started(server.stdout(Stdio::piped()).spawn()?);
        let mut port = String::new();
        if let Some(output) = server.0.stdout.take() {
            BufReader::new(output).read_line(&mut port)?;
        }
        let port = port.trim().parse().map_err(|_| Error::other("the TLS server did not start"))?;
        self.figure(route, port, &["python3", "-c", include_str!("event_client.py")])
    }

    /// Runs a client that takes the server's port, follows `HTTPS_PROXY` and prints one number.
    fn figure(&self, route: Route<'_>, port: u16, client: &[&str]) -> Result<f64> {
        let mut command = self.command(client);
        match route {
            Route::Direct => {}
            Route::Task => {
                self.sh(&format!(r#""$KULE" rules allow localhost:{port}"#))?;
                command = self.command(&[&["kule", "exec", "-q", "load", "--"], client].concat());
            }
            Route::Through(peer) => {
                command.env("HTTPS_PROXY", format!("http://127.0.0.1:{}", peer.port));
            }
        }
        let name = match route {
            Route::Direct => "the direct client",
            Route::Task => "the client in a task",
            Route::Through(_) => "the client of a peer",
        };
        output(name, command.arg(port.to_string()))?.trim().parse().map_err(Error::other)
    }

    fn sh(&self, script: &str) -> Result<()> {
        output(&format!("`{script}`"), &mut self.command(&["bash", "-ec", script])).map(drop)
    }

    fn command(&self, argv: &[&str]) -> Command {
        let mut command = self.0.command(argv);
        for (name, _) in std::env::vars_os() {
            let upper = name.to_string_lossy().to_uppercase();
            if upper.ends_with("_PROXY") || upper.starts_with("XDG_") {
                command.env_remove(name);
            }
        }
        command
            .env_remove("DBUS_SESSION_BUS_ADDRESS")
            .env_remove("DUMMY")
            .env("HOME", self.0.scratch().join("user"))
            .env("SSL_CERT_FILE", self.0.scratch().join("certificate.pem"));
        command
    }
}

/// Dropping it stops the process.
struct Started(Child);

impl Drop for Started {
    fn drop(&mut self) {
        if matches!(self.0.try_wait(), Ok(None)) {
            // Not `Child::kill`: after SIGKILL, squid leaves its shared memory behind.
            let kill = format!("kill {}", self.0.id());
            let _ = Command::new("/bin/sh").env_clear().args(["-c", &kill]).status();
            let _ = self.0.wait();
        }
    }
}
