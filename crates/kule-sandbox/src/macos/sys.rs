//! macOS's calls that have no safe wrapper.

use std::ffi::{CStr, c_char, c_int};
use std::io;
use std::mem::MaybeUninit;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::ptr::null_mut;

use crate::sys::{Forked, SingleThreaded, check};

/// The keychain trusts Kule's program, and a run can start that. With this section, it cannot have
/// the loader add code of its own.
#[used]
#[unsafe(link_section = "__RESTRICT,__restrict")]
static RESTRICT: u8 = 0;

unsafe extern "C" {
    static SANDBOX_CHECK_NO_REPORT: c_int;
    fn sandbox_init(profile: *const c_char, flags: u64, error: *mut *mut c_char) -> c_int;
    fn sandbox_check(pid: c_int, operation: *const c_char, filter: c_int, ...) -> c_int;
}

pub(crate) fn fork(_: SingleThreaded) -> io::Result<Forked> {
    // SAFETY: there is no other thread that could hold a lock.
    Forked::of(unsafe { libc::fork() })
}

pub(super) fn before_exec(
    _: SingleThreaded,
    command: &mut Command,
    step: impl FnMut() -> io::Result<()> + Send + Sync + 'static,
) {
    // SAFETY: the child is a copy of a process with one thread, so it may allocate.
    unsafe { command.pre_exec(step) };
}

pub(super) fn enter_sandbox(profile: &CStr) -> Result<(), String> {
    let mut error = null_mut();
    // SAFETY: without flags the first argument is a profile's text. An error is null or a C string.
    unsafe {
        match sandbox_init(profile.as_ptr(), 0, &raw mut error) {
            0 => Ok(()),
            _ if error.is_null() => Err(io::Error::last_os_error().to_string()),
            _ => Err(format!("macOS says: {}", CStr::from_ptr(error).to_string_lossy().trim())),
        }
    }
}

/// Whether a process's sandbox lets it look up a service of this name. `None` if it has gone.
pub(super) fn may_look_up(pid: i32, service: &CStr) -> Option<bool> {
    const GLOBAL_NAME: c_int = 2;
    // SAFETY: this filter takes one C string, and the flag is a constant.
    let answer = unsafe {
        sandbox_check(
            pid,
            c"mach-lookup".as_ptr(),
            GLOBAL_NAME | SANDBOX_CHECK_NO_REPORT,
            service.as_ptr(),
        )
    };
    (answer >= 0).then_some(answer == 0)
}

/// Those of this user.
pub(super) fn pids() -> Vec<i32> {
    const OF_USER: u32 = 4;
    // No process has a higher number.
    let mut pids = vec![0; 100_000];
    let (user, size) = (rustix::process::geteuid().as_raw(), size_of_val(&pids[..]) as c_int);
    // SAFETY: the size is the buffer's, in bytes.
    let filled = unsafe { libc::proc_listpids(OF_USER, user, pids.as_mut_ptr().cast(), size) };
    pids.truncate(filled.max(0) as usize / size_of::<i32>());
    pids
}

pub(super) fn process_info(pid: i32) -> Option<libc::proc_taskallinfo> {
    let mut info = MaybeUninit::<libc::proc_taskallinfo>::uninit();
    let size = size_of_val(&info) as c_int;
    // SAFETY: the size is the structure's, which is read only if all of it was filled.
    unsafe {
        let filled =
            libc::proc_pidinfo(pid, libc::PROC_PIDTASKALLINFO, 0, info.as_mut_ptr().cast(), size);
        (filled == size).then(|| info.assume_init())
    }
}

/// The memory that is a process's own.
pub(super) fn footprint(pid: i32) -> Option<u64> {
    let mut usage = MaybeUninit::<libc::rusage_info_v2>::uninit();
    // SAFETY: the structure is of the version asked for, and is read only after a success.
    unsafe {
        check(libc::proc_pid_rusage(pid, libc::RUSAGE_INFO_V2, usage.as_mut_ptr().cast())).ok()?;
        Some(usage.assume_init().ri_phys_footprint)
    }
}

/// Whether the kernel would hand over a process's arguments and variables.
pub fn can_read_arguments(pid: i32) -> bool {
    let (mut name, mut text) = ([libc::CTL_KERN, libc::KERN_PROCARGS2, pid], [0u8; 4096]);
    let mut size = text.len();
    // SAFETY: the lengths are those of the name and the buffer.
    unsafe {
        libc::sysctl(name.as_mut_ptr(), 3, text.as_mut_ptr().cast(), &raw mut size, null_mut(), 0)
            == 0
    }
}

pub(super) fn setting(name: &CStr) -> Option<String> {
    let mut text = [0u8; 256];
    let mut size = text.len();
    // SAFETY: the length is the buffer's.
    check(unsafe {
        libc::sysctlbyname(name.as_ptr(), text.as_mut_ptr().cast(), &raw mut size, null_mut(), 0)
    })
    .ok()?;
    Some(CStr::from_bytes_until_nul(&text).ok()?.to_string_lossy().into())
}

pub(super) fn close_inherited() -> io::Result<()> {
    let names = std::fs::read_dir("/dev/fd")?.flatten().map(|entry| entry.file_name());
    let open = Vec::from_iter(names.filter_map(|name| name.to_str()?.parse::<c_int>().ok()));
    for fd in open.into_iter().filter(|&fd| fd > 2) {
        // SAFETY: nothing in a process that has just started owns such a descriptor.
        unsafe { libc::close(fd) };
    }
    Ok(())
}
