//! A project's own settings, in `.kule/project.toml`.

use std::collections::BTreeMap;
use std::path::Path;

use kule_tree::{TreePath, View};

use serde::{Deserialize, Serialize};
use toml::Value;

use super::structure::Structure;
use super::{Check, parse, read_text, text_in_base};
use crate::{Error, Result, escape};

#[derive(Default)]
pub(crate) struct Project {
    pub copy: CopySettings,
    pub env: BTreeMap<String, String>,
    pub services: BTreeMap<String, Service>,
    pub checks: Vec<Check>,
    /// It has a `[checks]` table, so Kule looks for no others.
    pub names_checks: bool,
    pub hooks: Hooks,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Hooks {
    pub setup: Option<String>,
    pub after_turn: Option<String>,
    pub before_commit: Option<String>,
}

/// The `[copy]` table.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct CopySettings {
    pub skip: Vec<TreePath>,
    /// Build caches to copy whatever their size.
    pub keep: Vec<TreePath>,
    /// Folders that are shown as they are, and never copied.
    pub read_only: Vec<TreePath>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Service {
    pub run: String,
    /// A command that succeeds once the service can be used.
    pub ready: Option<String>,
}

pub(super) const FILE: &str = ".kule/project.toml";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Typed {
    copy: TypedCopy,
    services: BTreeMap<String, Value>,
    env: BTreeMap<String, Value>,
    checks: Option<toml::Table>,
    measures: toml::Table,
    structure: toml::Table,
    hooks: Hooks,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct TypedCopy {
    skip: Vec<String>,
    keep: Vec<String>,
    read_only: Vec<String>,
}

impl Project {
    pub fn in_folder(workspace: &Path) -> Result<Self> {
        Self::parse(read_text(&workspace.join(FILE))?)
    }

    /// A task runs by its base's settings, so that it cannot change them for itself.
    pub fn in_base(base: &View) -> Result<Self> {
        Self::parse(text_in_base(base, &TreePath::root().join(FILE))?)
    }

    fn parse(text: Option<String>) -> Result<Self> {
        let Some(text) = text else { return Ok(Self::default()) };
        let hint = "correct it; [checks], [hooks] and [services] take NAME = \"COMMAND\", [env] and [structure] take strings, and [copy] takes lists such as skip = [\"tmp\"]";
        let Typed { copy, services, env, checks, measures, structure, hooks } =
            parse(FILE, &text, hint)?;
        let paths =
            |typed: Vec<String>| typed.iter().map(|path| parse_path(path)).collect::<Result<_>>();
        Ok(Self {
            copy: CopySettings {
                skip: paths(copy.skip)?,
                keep: paths(copy.keep)?,
                read_only: paths(copy.read_only)?,
            },
            names_checks: checks.is_some(),
            checks: Check::parse_all(
                checks.unwrap_or_default(),
                measures,
                Structure::parse(structure)?,
            )?,
            hooks,
            env: env.into_iter().map(parse_variable).collect::<Result<_>>()?,
            services: services.into_iter().map(parse_service).collect::<Result<_>>()?,
        })
    }
}

fn parse_path(typed: &str) -> Result<TreePath> {
    let names: Vec<&str> =
        typed.trim().split('/').filter(|name| !matches!(*name, "" | ".")).collect();
    let path = TreePath::new(names.join("/")).filter(|path| {
        !path.is_root() && !kule_git::is_in_git(path) && !typed.contains(['*', '\\'])
    });
    path.ok_or_else(|| {
        Error::new(
            format!("{FILE}: {typed:?} under [copy] is not a path in the project"),
            "write it from the top of the project, with `/`, without `..` or `*`, and outside .git",
        )
    })
}

pub(super) fn is_name(name: &str) -> bool {
    !name.is_empty()
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

fn parse_variable((name, value): (String, Value)) -> Result<(String, String)> {
    let text = match value {
        Value::String(text) => Some(text),
        Value::Integer(number) => Some(number.to_string()),
        Value::Boolean(flag) => Some(flag.to_string()),
        _ => None,
    };
    match text.filter(|text| is_name(&name) && !text.contains('\0')) {
        Some(text) => Ok((name, text)),
        None => Err(Error::new(
            format!("{FILE}: `{}` under [env] is not a variable with a value", escape(name)),
            "write it as NAME = \"value\"",
        )),
    }
}

fn parse_service((name, value): (String, Value)) -> Result<(String, Service)> {
    let service = match value {
        Value::String(run) => Ok(Service { run, ready: None }),
        table => table.try_into().map_err(|error: toml::de::Error| error.message().to_owned()),
    };
    let why = match service {
        _ if !is_name(&name) => "a name has only letters, digits, `_` and `-`".into(),
        Ok(service) if service.run.trim().is_empty() => "its command is empty".into(),
        Ok(service) => return Ok((name, service)),
        Err(why) => why,
    };
    Err(Error::new(
        format!("{FILE}: `{}` under [services] is not a service: {why}", escape(name)),
        "write it as db = \"COMMAND\", or db = { run = \"COMMAND\", ready = \"COMMAND\" }",
    ))
}
