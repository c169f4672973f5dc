//! A project's definition of done: its `[checks]`, `[measures]` and `[structure]`.

use serde::Deserialize;
use toml::Value;

use super::project::{FILE, is_name};
use super::structure::Structure;
use crate::{Error, Result, escape};

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Check {
    #[serde(skip)]
    pub name: String,
    pub run: String,
    /// Patterns, as in `.gitignore`. With any, it runs only if such a path has changed.
    #[serde(default)]
    pub when: Vec<String>,
    /// With either it is a measure, whose last line is a number.
    pub min: Option<f64>,
    pub max: Option<f64>,
    /// Kule checks this itself, and runs nothing.
    #[serde(skip)]
    pub structure: Option<Structure>,
}

/// What a check is about, going by its name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CheckKind {
    Build,
    Test,
    Quality,
}

const STRUCTURE: &str = "structure";

impl Check {
    pub fn is_measure(&self) -> bool {
        self.min.is_some() || self.max.is_some()
    }

    pub fn kind(&self) -> CheckKind {
        const QUALITY: [&str; 8] =
            ["lint", "fmt", "format", "clippy", "type", "style", "vet", STRUCTURE];
        let name = self.name.to_lowercase();
        let has = |words: &[&str]| {
            name.split(['-', '_'])
                .any(|part| words.iter().any(|word| part.starts_with(word) || part.ends_with(word)))
        };
        if self.is_measure() || (has(&QUALITY) && !has(&["test"])) {
            CheckKind::Quality
        } else if has(&["build", "compile"]) && !has(&["test"]) {
            CheckKind::Build
        } else {
            CheckKind::Test
        }
    }

    /// The structure, then checks and then measures, in the order of their names.
    pub(super) fn parse_all(
        checks: toml::Table,
        measures: toml::Table,
        structure: Structure,
    ) -> Result<Vec<Self>> {
        let mut all = Vec::from_iter((!structure.0.is_empty()).then(|| Self {
            name: STRUCTURE.into(),
            run: format!("[{STRUCTURE}] in {FILE}"),
            structure: Some(structure),
            ..Self::default()
        }));
        for (table, is_measure) in [(checks, false), (measures, true)] {
            for (name, value) in table {
                let is_taken = all.iter().any(|check| check.name == name);
                all.push(Self::parse(name, value, is_measure, is_taken)?);
            }
        }
        Ok(all)
    }

    fn parse(name: String, value: Value, is_measure: bool, is_taken: bool) -> Result<Self> {
        let check = match value {
            Value::String(run) => Ok(Self { run, ..Self::default() }),
            table => table.try_into().map_err(|error: toml::de::Error| error.message().to_owned()),
        };
        let why = match check {
            _ if !is_name(&name) => "a name has only letters, digits, `_` and `-`".into(),
            _ if is_taken => "a check has that name".into(),
            Ok(check) if check.run.trim().is_empty() => "its command is empty".into(),
            Ok(check) if check.is_measure() == is_measure => return Ok(Self { name, ..check }),
            Ok(_) => "a measure, and only a measure, has a `min` or a `max`".into(),
            Err(why) => why,
        };
        let (table, hint) = match is_measure {
            true => ("measures", "write it as coverage = { run = \"COMMAND\", min = 80 }"),
            false => (
                "checks",
                "write it as test = \"COMMAND\", or test = { run = \"COMMAND\", when = [\"src/**\"] }",
            ),
        };
        Err(Error::new(format!("{FILE}: `{}` under [{table}]: {why}", escape(name)), hint))
    }
}
