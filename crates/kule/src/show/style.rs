//! Colours, and the small forms that many reports share.

use std::fmt::Display;

use anstyle::{AnsiColor, Style};
use kule_engine::{Ignored, Verdict};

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

pub fn size(bytes: u64) -> String {
    indicatif::HumanBytes(bytes).to_string().replace(".00 ", " ")
}

/// In the user's time zone.
pub fn time(seconds: i64) -> String {
    let local = jiff::Timestamp::from_second(seconds)
        .map(|time| time.to_zoned_datetime(jiff::tz::TimeZone::system()));
    local
        .map_or_else(|_| seconds.to_string(), |time| time.strftime("%Y-%m-%d %H:%M:%S").to_string())
}

/// `a, b, c and 4 more`
pub fn few(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items = items.into_iter();
    let first = items.by_ref().take(5).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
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
