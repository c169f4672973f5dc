//! Tells the public internet from the user's machine and network.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use kule_policy::HostName;

const NOT_PUBLIC_V4: [([u8; 4], u32); 14] = [
    ([0, 0, 0, 0], 8),        // "this network", which reaches loopback
    ([10, 0, 0, 0], 8),       // private
    ([100, 64, 0, 0], 10),    // carrier NAT, and overlay VPNs
    ([127, 0, 0, 0], 8),      // loopback
    ([168, 63, 129, 16], 32), // Azure's host agent
    ([169, 254, 0, 0], 16),   // link-local, with cloud metadata
    ([172, 16, 0, 0], 12),    // private
    ([192, 0, 0, 0], 24),     // protocol assignments
    ([192, 0, 2, 0], 24),     // documentation
    ([192, 168, 0, 0], 16),   // private
    ([198, 18, 0, 0], 15),    // benchmarking
    ([198, 51, 100, 0], 24),  // documentation
    ([203, 0, 113, 0], 24),   // documentation
    ([224, 0, 0, 0], 3),      // multicast, reserved and broadcast
];

pub(super) fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(_) => {
            !NOT_PUBLIC_V4.iter().any(|&(net, bits)| is_within(address, net.into(), bits))
        }
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    let carried = |high: u16, low: u16| {
        is_public(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)).into())
    };
    match address.segments() {
        // NAT64, 6to4 and ISATAP deliver to the IPv4 address inside.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => carried(high, low),
        [_, _, _, _, 0 | 0x200, 0x5efe, high, low] if !carried(high, low) => false,
        // Teredo and other protocol assignments, and documentation.
        [0x2001, 0..0x200 | 0xdb8, ..] | [0x3fff, 0..0x1000, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

pub(super) fn is_private_by_name(host: &HostName) -> bool {
    match host.ip() {
        Some(address) => !is_public(address),
        None => host.as_str().rsplit('.').next() == Some("localhost"),
    }
}

pub(super) fn is_within(address: IpAddr, network: IpAddr, prefix: u32) -> bool {
    let shared_bits = match (address.to_canonical(), network) {
        (IpAddr::V4(a), IpAddr::V4(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
        (IpAddr::V6(a), IpAddr::V6(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
        _ => return false,
    };
    shared_bits >= prefix
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(addresses: &str, expected: bool) {
        for address in addresses.split_whitespace() {
            assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
        }
    }

    #[test]
    fn local_ranges_are_not_public() {
        check("0.0.0.0 10.1.2.3 100.64.0.0 100.127.255.255 127.9.9.9 169.254.169.254", false);
        check("172.16.0.0 172.31.255.255 192.168.1.1 198.19.0.1 224.0.0.1 255.255.255.255", false);
        check(":: ::1 fe80::1 fec0::1 fc00::1 fd00:ec2::254 ff02::1 2001:db8::1", false);
    }

    #[test]
    fn nor_are_their_mapped_and_translated_forms() {
        check("::ffff:127.0.0.1 ::127.0.0.1 ::ffff:0:10.0.0.1 64:ff9b::169.254.169.254", false);
        check("64:ff9b:1::1 2002:7f00:1:: 2001::1 2600::5efe:10.0.0.1", false);
    }

    #[test]
    fn their_neighbours_are() {
        check("9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0", true);
        check("223.255.255.255 2600::1 2001:200::1 ::ffff:11.0.0.1 64:ff9b::11.0.0.1", true);
    }
}
