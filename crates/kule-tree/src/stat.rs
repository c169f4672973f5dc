//! What the file system says of an entry.

use std::time::Duration;

use rustix::fs::{FileType, Mode, RawMode};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stat {
    pub kind: Kind,
    /// Permission bits, with setuid, setgid and sticky.
    pub mode: u32,
    pub size: u64,
    /// The bytes on disk, which are fewer than `size` if the file has holes.
    pub allocated: u64,
    pub mtime: Time,
    pub ctime: Time,
    pub dev: u64,
    pub ino: u64,
    pub uid: u32,
    pub gid: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Kind {
    File,
    Folder,
    Symlink,
    Fifo,
    Socket,
    Device,
    /// Device 0:0, which in an overlay's layer stands for a deletion.
    Whiteout,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Time {
    pub secs: i64,
    pub nanos: u32,
}

/// Kernels stamp files from a clock that ticks every 10 ms or less.
pub(crate) const TICK: Duration = Duration::from_millis(20);

impl Stat {
    /// Whether nothing has touched the entry since `earlier`. Device numbers do not survive a reboot.
    pub(crate) fn unchanged_since(&self, earlier: &Self) -> bool {
        let stamp =
            |stat: &Self| (stat.kind, stat.mode, stat.size, stat.mtime, stat.ctime, stat.ino);
        stamp(self) == stamp(earlier)
    }

    /// Whether a write after `now` could leave this entry's times as they are.
    pub(crate) fn is_racy(&self, now: Time) -> bool {
        // FAT keeps only even seconds.
        let tick = if self.ctime.nanos == 0 { 2_000_000_000 } else { TICK.as_nanos() as i128 };
        self.ctime.as_nanos() + tick >= now.as_nanos()
    }
}

#[allow(clippy::unnecessary_cast, reason = "its type differs between platforms")]
pub(crate) fn as_mode(mode: u32) -> Mode {
    Mode::from_raw_mode(mode as RawMode)
}

impl From<rustix::fs::Stat> for Stat {
    #[allow(clippy::unnecessary_cast, reason = "the fields' types differ between platforms")]
    fn from(stat: rustix::fs::Stat) -> Self {
        let kind = match FileType::from_raw_mode(stat.st_mode) {
            FileType::RegularFile => Kind::File,
            FileType::Directory => Kind::Folder,
            FileType::Symlink => Kind::Symlink,
            FileType::Fifo => Kind::Fifo,
            FileType::Socket => Kind::Socket,
            FileType::CharacterDevice if stat.st_rdev == 0 => Kind::Whiteout,
            _ => Kind::Device,
        };
        Self {
            kind,
            mode: stat.st_mode as u32 & 0o7777,
            size: stat.st_size as u64,
            allocated: stat.st_blocks as u64 * 512,
            mtime: Time { secs: stat.st_mtime as i64, nanos: stat.st_mtime_nsec as u32 },
            ctime: Time { secs: stat.st_ctime as i64, nanos: stat.st_ctime_nsec as u32 },
            dev: stat.st_dev as u64,
            ino: stat.st_ino as u64,
            uid: stat.st_uid,
            gid: stat.st_gid,
        }
    }
}

impl Time {
    pub fn now() -> Self {
        let now = rustix::time::clock_gettime(rustix::time::ClockId::Realtime);
        Self { secs: now.tv_sec, nanos: now.tv_nsec as u32 }
    }

    fn as_nanos(self) -> i128 {
        i128::from(self.secs) * 1_000_000_000 + i128::from(self.nanos)
    }

    pub(crate) fn as_mtime(self) -> rustix::fs::Timestamps {
        rustix::fs::Timestamps {
            last_access: rustix::fs::Timespec { tv_sec: 0, tv_nsec: rustix::fs::UTIME_OMIT },
            last_modification: rustix::fs::Timespec {
                tv_sec: self.secs,
                tv_nsec: self.nanos.into(),
            },
        }
    }
}
