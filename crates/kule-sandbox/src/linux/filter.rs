//! The seccomp filter: a table of rules, and its translation to BPF.

use libc::{EAFNOSUPPORT, ENOSYS, EPERM, c_long, sock_filter};

enum Rule {
    Refuse(i32),
    /// Hold the call until init has looked at it.
    Notify,
    RefuseBits {
        argument: u32,
        bits: i32,
    },
    RefuseValues {
        argument: u32,
        values: &'static [u32],
    },
    AllowValues {
        argument: u32,
        values: &'static [i32],
        errno: i32,
    },
}

#[cfg(target_arch = "x86_64")]
pub(super) const RENAMES: &[c_long] = &[libc::SYS_rename, libc::SYS_renameat, libc::SYS_renameat2];
#[cfg(target_arch = "aarch64")]
pub(super) const RENAMES: &[c_long] = &[libc::SYS_renameat, libc::SYS_renameat2];

#[cfg(target_arch = "x86_64")]
const ARCH: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const ARCH: u32 = 0xc000_00b7;

/// A new user namespace gives back every capability, and with them much more of the kernel.
const NO_NESTING: (&[c_long], Rule) = (
    &[libc::SYS_clone, libc::SYS_unshare],
    Rule::RefuseBits { argument: 0, bits: libc::CLONE_NEWUSER },
);

/// Overlayfs cannot move a folder of the snapshot until it has been rebuilt.
const HELD_RENAMES: (&[c_long], Rule) = (RENAMES, Rule::Notify);

const RULES: &[(&[c_long], Rule)] = &[
    // Its flags are in memory, where no filter can look. The C library then uses `clone`.
    (&[libc::SYS_clone3], Rule::Refuse(ENOSYS)),
    // These type into a terminal.
    (
        &[libc::SYS_ioctl],
        Rule::RefuseValues { argument: 1, values: &[libc::TIOCSTI as u32, libc::TIOCLINUX as u32] },
    ),
    // Other families, vsock among them, reach past the network namespace.
    (
        &[libc::SYS_socket, libc::SYS_socketpair],
        Rule::AllowValues {
            argument: 0,
            values: &[libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK],
            errno: EAFNOSUPPORT,
        },
    ),
    // A ring makes system calls that no filter sees. Runtimes do without when it is missing.
    (
        &[libc::SYS_io_uring_setup, libc::SYS_io_uring_enter, libc::SYS_io_uring_register],
        Rule::Refuse(ENOSYS),
    ),
    // The user's keyrings, and the kernel's log, belong to no namespace.
    (
        &[libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key, libc::SYS_syslog],
        Rule::Refuse(EPERM),
    ),
    // The view is fixed.
    (
        &[
            libc::SYS_mount,
            libc::SYS_umount2,
            libc::SYS_pivot_root,
            libc::SYS_fsopen,
            libc::SYS_fspick,
            libc::SYS_open_tree,
            libc::SYS_move_mount,
            libc::SYS_mount_setattr,
            libc::SYS_setns,
            libc::SYS_open_by_handle_at,
        ],
        Rule::Refuse(EPERM),
    ),
    // Development needs none of these, and kernel exploits often do.
    (&[libc::SYS_bpf, libc::SYS_perf_event_open, libc::SYS_userfaultfd], Rule::Refuse(EPERM)),
];

/// Where `struct seccomp_data` has the call's number, its architecture, and the low half of its first argument.
const NUMBER: u32 = 0;
const ARCHITECTURE: u32 = 4;
const ARGUMENTS: u32 = 16;
/// Marks a call of the x32 interface, which has numbers of its own.
const X32: u32 = 0x4000_0000;

pub(super) fn program(hold_renames: bool, nested: bool) -> Vec<sock_filter> {
    let optional = [hold_renames.then_some(&HELD_RENAMES), (!nested).then_some(&NO_NESTING)];
    translated(optional.into_iter().flatten().chain(RULES))
}

/// A second filter, which only holds calls.
pub(super) fn tracing(hold_renames: bool) -> Vec<sock_filter> {
    let traced: Vec<c_long> = super::trace::traced_calls().collect();
    translated(
        [&(&traced[..], Rule::Notify)].into_iter().chain(hold_renames.then_some(&HELD_RENAMES)),
    )
}

fn translated<'a>(rules: impl Iterator<Item = &'a (&'a [c_long], Rule)>) -> Vec<sock_filter> {
    let mut program = vec![
        load(ARCHITECTURE),
        jump(libc::BPF_JEQ, ARCH, 1, 0),
        answer(libc::SECCOMP_RET_KILL_PROCESS),
        load(NUMBER),
        jump(libc::BPF_JGE, X32, 0, 1),
        refuse(ENOSYS),
    ];
    for (calls, rule) in rules {
        let body = rule.body();
        for (at, &call) in calls.iter().enumerate() {
            let later = calls.len() - 1 - at;
            program.push(jump(
                libc::BPF_JEQ,
                call as u32,
                later,
                if later == 0 { body.len() } else { 0 },
            ));
        }
        program.extend(body);
    }
    program.push(answer(libc::SECCOMP_RET_ALLOW));
    program
}

impl Rule {
    /// Instructions that end in an answer on every path.
    fn body(&self) -> Vec<sock_filter> {
        let allow = answer(libc::SECCOMP_RET_ALLOW);
        let choose = |argument: u32, test: u32, values: Vec<u32>, matched, otherwise| {
            let tests = values
                .iter()
                .enumerate()
                .map(|(at, &value)| jump(test, value, values.len() - at, 0));
            [load(ARGUMENTS + 8 * argument)]
                .into_iter()
                .chain(tests)
                .chain([otherwise, matched])
                .collect()
        };
        match *self {
            Self::Refuse(errno) => vec![refuse(errno)],
            Self::Notify => vec![answer(libc::SECCOMP_RET_USER_NOTIF)],
            Self::RefuseBits { argument, bits } => {
                choose(argument, libc::BPF_JSET, vec![bits as u32], refuse(EPERM), allow)
            }
            Self::RefuseValues { argument, values } => {
                choose(argument, libc::BPF_JEQ, values.to_vec(), refuse(EPERM), allow)
            }
            Self::AllowValues { argument, values, errno } => choose(
                argument,
                libc::BPF_JEQ,
                values.iter().map(|&value| value as u32).collect(),
                allow,
                refuse(errno),
            ),
        }
    }
}

fn load(offset: u32) -> sock_filter {
    sock_filter {
        code: (libc::BPF_LD | libc::BPF_W | libc::BPF_ABS) as u16,
        jt: 0,
        jf: 0,
        k: offset,
    }
}

/// Skips `yes` instructions if the test holds, and `no` if not.
fn jump(test: u32, value: u32, yes: usize, no: usize) -> sock_filter {
    sock_filter {
        code: (libc::BPF_JMP | test | libc::BPF_K) as u16,
        jt: yes as u8,
        jf: no as u8,
        k: value,
    }
}

fn answer(action: u32) -> sock_filter {
    sock_filter { code: (libc::BPF_RET | libc::BPF_K) as u16, jt: 0, jf: 0, k: action }
}

fn refuse(errno: i32) -> sock_filter {
    answer(libc::SECCOMP_RET_ERRNO | errno as u32)
}
