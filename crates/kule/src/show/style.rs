//! Colours, and the small forms that many reports share.

use anstyle::{AnsiColor, Style};
use kule_engine::{Ignored, Verdict, escape};
pub use kule_engine::{few, size};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

pub fn verdict(verdict: Verdict) -> String {
    let style = match verdict {
        Verdict::Pass => GREEN,
        Verdict::Ask => YELLOW,
        Verdict::Deny => RED,
    };
    format!("{style}{verdict:4}{style:#}")
}

/// In the user's time zone.
pub fn time(seconds: i64) -> String {
    let local = jiff::Timestamp::from_second(seconds)
        .map(|time| time.to_zoned_datetime(jiff::tz::TimeZone::system()));
    local
        .map_or_else(|_| seconds.to_string(), |time| time.strftime("%Y-%m-%d %H:%M:%S").to_string())
}

/// Text that is safe to print, with its line ends and tabs.
pub fn lines_of(text: &str) -> String {
    let line = |line: &str| {
        line.trim_end_matches('\r').split('\t').map(escape).collect::<Vec<_>>().join("\t")
    };
    text.split('\n').map(line).collect::<Vec<_>>().join("\n")
}

pub fn ignored(paths: &[Ignored]) -> String {
    few(paths.iter().map(|Ignored { path, is_folder, is_deleted }| {
        format!(
            "{path}{}{}",
            if *is_folder { "/" } else { "" },
            if *is_deleted { " (deleted)" } else { "" }
        )
    }))
}
