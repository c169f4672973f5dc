//! Notifications on the user's desktop.

use std::process::{Command, Stdio};

/// Does nothing where there is no desktop.
pub fn notify(headline: &str, body: &str) {
    if ["DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY"]
        .iter()
        .any(|name| std::env::var_os(name).is_some())
    {
        let mut notify = Command::new("notify-send");
        notify
            .args(["--app-name", "Kule", "--", headline, body])
            .current_dir("/")
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let _ = std::thread::Builder::new().spawn(move || notify.status());
    }
}
