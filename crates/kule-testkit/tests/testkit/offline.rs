use std::fs;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::MetadataExt;
use std::process::{self, Command};

use kule_testkit::offline;

fn own_uid() -> u32 {
    fs::metadata("/proc/self").unwrap().uid()
}

#[test]
fn loopback_works_and_no_route_leads_out() {
    offline(|| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let routes = fs::read_to_string("/proc/net/route").unwrap();
        assert_eq!(routes.lines().skip(1).count(), 0, "{routes}");
    });
}

#[test]
fn the_user_stays_the_same_and_gains_nothing() {
    offline(|| {
        // Each line maps the first of a range of ids inside to the first outside.
        let map = fs::read_to_string("/proc/self/uid_map").unwrap();
        if own_uid() != 0 {
            let status = fs::read_to_string("/proc/self/status").unwrap();
            for set in ["CapInh", "CapPrm", "CapEff", "CapAmb"] {
                assert!(status.contains(&format!("{set}:\t0000000000000000")), "{status}");
            }
            let uid = own_uid().to_string();
            assert_eq!(Vec::from_iter(map.split_whitespace()), [&uid, &uid, "1"]);
        }
        assert!(Command::new("unshare").args(["-Urmn", "true"]).status().unwrap().success());
    });
}

#[test]
#[should_panic(expected = "failed offline")]
fn a_failing_body_fails_the_test() {
    offline(|| process::exit(1));
}

#[test]
#[should_panic(expected = "did not run to its end")]
fn an_unfinished_body_fails_the_test() {
    offline(|| process::exit(0));
}
