//! The user's own settings, in `config.toml` in Kule's home.

use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, de};
use toml::Value;

use super::{parse, read_text};
use crate::{Engine, Result, shown};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Config {
    pub limits: Limits,
    pub follow_ups: Option<u32>,
}

/// What one run may use. Sizes are in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    #[serde(alias = "timeout", deserialize_with = "time", serialize_with = "seconds")]
    pub time: Option<Duration>,
    #[serde(deserialize_with = "size")]
    pub memory: Option<u64>,
    #[serde(deserialize_with = "processes")]
    pub processes: Option<u64>,
    /// How much the task may grow.
    #[serde(deserialize_with = "size")]
    pub disk: Option<u64>,
}

type Parsed<T> = std::result::Result<T, &'static str>;

impl Engine {
    pub(crate) fn config(&self) -> Result<Config> {
        let path = self.home.root.join("config.toml");
        let hint = "correct it; [limits] takes time = \"30m\", memory = \"8G\", processes = 1000 and disk = \"20G\"";
        read_text(&path)?.map_or(Ok(Config::default()), |text| parse(&shown(&path), &text, hint))
    }
}

impl Limits {
    pub fn or(self, usual: Self) -> Self {
        Self {
            time: self.time.or(usual.time),
            memory: self.memory.or(usual.memory),
            processes: self.processes.or(usual.processes),
            disk: self.disk.or(usual.disk),
        }
    }

    /// Such as `1m 30s`.
    pub fn time_text(&self) -> String {
        format!(
            "{:#}",
            jiff::SignedDuration::try_from(self.time.unwrap_or_default()).unwrap_or_default()
        )
    }

    /// A bare number is seconds.
    pub fn parse_time(typed: &str) -> Parsed<Duration> {
        let typed = typed.trim().to_lowercase();
        let spelled = if typed.parse::<f64>().is_ok() { typed + "s" } else { typed };
        let time = spelled.parse::<jiff::SignedDuration>().ok().filter(|time| time.is_positive());
        time.map(|time| time.unsigned_abs()).ok_or("give a time such as 90s, 30m or 2h")
    }

    /// Each unit is 1024 of the one before, however it is spelled.
    pub fn parse_size(typed: &str) -> Parsed<u64> {
        let typed = typed.trim().to_lowercase();
        let number = typed.trim_end_matches(char::is_alphabetic);
        let unit = typed[number.len()..].trim_end_matches(['b', 'i']);
        let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == unit);
        let bytes = number.trim().parse::<f64>().ok().zip(power);
        let bytes = bytes.map(|(number, power)| (number * 1024f64.powi(power as i32)) as u64);
        bytes
            .filter(|&bytes| bytes >= 1 << 20)
            .ok_or("give a size of 1M or more, such as 512M or 8G")
    }

    pub fn parse_processes(typed: &str) -> Parsed<u64> {
        let number = typed.trim().parse().ok().filter(|number| (1..=4_000_000).contains(number));
        number.ok_or("give a number from 1 to 4000000")
    }
}

/// Reads a string or a number, as the flag for it would.
fn typed<'de, D: Deserializer<'de>, T>(
    from: D,
    parse: fn(&str) -> Parsed<T>,
) -> std::result::Result<Option<T>, D::Error> {
    let text = match Value::deserialize(from)? {
        Value::String(text) => text,
        Value::Integer(number) => number.to_string(),
        _ => String::new(),
    };
    parse(&text).map(Some).map_err(de::Error::custom)
}

fn time<'de, D: Deserializer<'de>>(from: D) -> std::result::Result<Option<Duration>, D::Error> {
    typed(from, Limits::parse_time)
}

fn size<'de, D: Deserializer<'de>>(from: D) -> std::result::Result<Option<u64>, D::Error> {
    typed(from, Limits::parse_size)
}

fn processes<'de, D: Deserializer<'de>>(from: D) -> std::result::Result<Option<u64>, D::Error> {
    typed(from, Limits::parse_processes)
}

fn seconds<S: serde::Serializer>(
    time: &Option<Duration>,
    to: S,
) -> std::result::Result<S::Ok, S::Error> {
    time.map(|time| time.as_secs_f64()).serialize(to)
}
