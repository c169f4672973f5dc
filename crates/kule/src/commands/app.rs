use std::io::Write;
use std::path::PathBuf;
use std::process::Stdio;

use kule_engine::{Error, Result};
use serde_json::json;

use crate::console;
use crate::context::Context;

#[derive(clap::Args)]
pub struct Args {
    /// Print the app's address, with its token, and open nothing
    #[arg(long)]
    print_url: bool,
}

const DESKTOP: &str = "kule-desktop";

pub fn run(args: Args, context: &mut Context) -> Result<u8> {
    let address =
        console::busy("starting the daemon", || kule_daemon::find_or_start(&mut context.engine))?;
    let folder = context.engine.place_in(context.place.workspace()).ok();
    let url = |key: &str, value: &str| {
        kule_daemon::url(&address, (key, value), folder.as_ref().map(|place| place.workspace()))
    };
    let with_token = url("token", &address.token);
    if args.print_url {
        return context.report(
            || json!({"url": with_token, "port": address.port, "token": address.token}),
            || with_token.clone(),
        );
    }
    if ["DISPLAY", "WAYLAND_DISPLAY", "BROWSER"].iter().all(|name| std::env::var_os(name).is_none())
        && cfg!(target_os = "linux")
    {
        let hint = format!(
            "forward port {} over ssh, and open what `kule app --print-url` prints",
            address.port
        );
        return Err(Error::new("there is no display here to show the app on", hint));
    }
    let place = if let Some(window) = find_window() {
        let mut command = kule_daemon::in_own_session_as(&window);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        child.stdin.take().map(|mut input| input.write_all(with_token.as_bytes())).transpose()?;
        "its window"
    } else {
        let unopened = |error| {
            Error::new(
                format!("cannot open a browser: {error}"),
                "open what `kule app --print-url` prints",
            )
        };
        open::that_detached(url("ticket", &context.engine.issue_ticket()?)).map_err(unopened)?;
        "your browser"
    };
    context.report(|| json!({"port": address.port}), || format!("the app is open in {place}"))
}

/// Beside this program, or on `PATH`.
fn find_window() -> Option<PathBuf> {
    let beside = std::env::current_exe().ok().map(|program| program.with_file_name(DESKTOP));
    let path = std::env::var_os("PATH").unwrap_or_default();
    let on_path = std::env::split_paths(&path)
        .filter(|folder| folder.is_absolute())
        .map(|folder| folder.join(DESKTOP));
    beside.into_iter().chain(on_path).find(|program| program.is_file())
}
