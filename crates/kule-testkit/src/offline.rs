//! Runs a test where it cannot reach the network.

use std::process::{Command, Stdio};
use std::{env, fs, thread};

/// Set in the child, to the network namespace that it must have left.
const PARENT_NETWORK: &str = "KULE_TEST_PARENT_NETWORK";
const FINISHED: &str = "[the offline body finished]";

/// Raising loopback is all that the capabilities of a new user namespace are kept for.
const ENTER: &str = r#"PATH="$PATH:/usr/sbin:/sbin" ip link set lo up &&
    exec setpriv --inh-caps=-all --ambient-caps=-all "$@""#;

/// Runs `body` as the same user, in a network namespace that has only loopback.
///
/// The calling test is run again in a child process, so make this call the whole test.
pub fn offline(body: impl FnOnce()) {
    let network = fs::read_link("/proc/self/ns/net").unwrap();
    if let Some(parents) = env::var_os(PARENT_NETWORK) {
        assert_ne!(network.as_os_str(), parents, "still in the network of the parent");
        body();
        println!("{FINISHED}");
        return;
    }

    let thread = thread::current();
    let test = thread.name().expect("call `offline` on the test's own thread");
    let output = Command::new("unshare")
        .args(unshare_flags())
        .args(["sh", "-c", ENTER, "sh"])
        .arg(env::current_exe().unwrap())
        .args([test, "--exact", "--include-ignored", "--nocapture"])
        .env(PARENT_NETWORK, network)
        .output()
        .expect("offline tests need `unshare` and `setpriv` (util-linux), and `ip` (iproute2)");
    let stdout = String::from_utf8_lossy(&output.stdout);
    print!("{stdout}");
    eprint!("{}", String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "`{test}` failed offline: {}", output.status);
    assert!(stdout.contains(FINISHED), "the offline body of `{test}` did not run to its end");
}

/// Root needs no user namespace, and is only really root without one.
fn unshare_flags() -> &'static [&'static str] {
    let probe = Command::new("unshare").args(["--net", "true"]).stderr(Stdio::null()).status();
    if probe.is_ok_and(|status| status.success()) {
        &["--net"]
    } else {
        &["--net", "--user", "--map-current-user", "--keep-caps"]
    }
}
