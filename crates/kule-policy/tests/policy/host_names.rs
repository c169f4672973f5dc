use kule_policy::HostName;
use proptest::prelude::*;

use crate::fixture::seeded;

fn parse(text: &str) -> Option<String> {
    text.parse::<HostName>().ok().map(String::from)
}

#[test]
fn each_host_has_one_spelling() {
    for (text, expected) in [
        ("Example.TEST.", "example.test"),
        ("_a.xn--bcher-kva.test", "_a.xn--bcher-kva.test"),
        ("192.0.2.1.", "192.0.2.1"),
        ("[2001:DB8:0::1]", "2001:db8::1"),
        ("::ffff:192.0.2.1", "192.0.2.1"),
    ] {
        assert_eq!(parse(text).as_deref(), Some(expected));
    }
    assert_eq!("::1".parse::<HostName>().unwrap().with_port(80), "[::1]:80");
}

#[test]
fn what_a_resolver_could_read_differently_is_refused() {
    let odd = ["", ".", "a..b", "a.b..", "a\0.b", "a\n", "a b", "a/b", "a@b", "a:80", "-a", "é.b"];
    let numeric = ["127.1", "2130706433", "0x7f000001", "010.0.0.1", "[1.2.3.4]", "fe80::1%eth0"];
    let long = ["a".repeat(64), "a.".repeat(127) + "a"];
    for text in odd.into_iter().chain(numeric).chain(long.iter().map(String::as_str)) {
        assert_eq!(parse(text), None, "{text:?}");
    }
}

#[test]
fn deserialising_validates() {
    let read = |text: &str| postcard::from_bytes::<HostName>(&postcard::to_vec(text).unwrap());
    assert_eq!(read("A.test").unwrap().as_str(), "a.test");
    assert!(read("a b").is_err());
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn an_accepted_name_is_plain_and_stable(text in "[a-fA-Fx0-9.:_\\[\\]%\\x00é-]{0,8}") {
        let parsed = parse(&text);
        prop_assert_eq!(&parsed, &parse(&text.to_ascii_uppercase()));
        if let Some(name) = parsed {
            prop_assert!(name.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b':' | b'.' | b'-' | b'_')));
            prop_assert_eq!(parse(&name), Some(name));
        }
    }
}
