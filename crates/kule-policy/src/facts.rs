//! Turns what is judged into the attributes that the schema declares.

use crate::{Change, Connection, Context, FileEffect, FileKind, GitEffect, GitKind};

/// The values of `kind` and `part`, in the order of their enums.
pub(crate) const FILE_KINDS: [&str; 4] = ["file", "folder", "symlink", "special"];
pub(crate) const GIT_PARTS: [&str; 8] =
    ["hook", "redirect", "config", "branch", "tag", "ref", "head", "staged"];
const _: () = assert!(FileKind::Special as usize + 1 == FILE_KINDS.len());
const _: () = assert!(GitKind::Staged as usize + 1 == GIT_PARTS.len());

pub(crate) type Attributes<'a> = Vec<(&'static str, Value<'a>)>;

pub(crate) struct Facts<'a> {
    pub action: &'static str,
    pub resource: &'static str,
    pub attributes: Attributes<'a>,
    pub context: Attributes<'a>,
}

#[derive(Clone, Copy)]
pub(crate) enum Value<'a> {
    Flag(bool),
    Number(i64),
    Text(&'a str),
    /// The set of names in this path.
    Folders(&'a str),
}

impl<'a> Facts<'a> {
    pub fn file(effect: &FileEffect<'_>, folded_path: &'a str, context: &Context) -> Self {
        let (parent, name) = folded_path.rsplit_once('/').unwrap_or(("", folded_path));
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        let hidden = folded_path.starts_with('.') || folded_path.contains("/.");
        Facts {
            action: match effect.change {
                Change::Created => "create",
                Change::Modified => "modify",
                Change::Deleted => "delete",
            },
            resource: "File",
            attributes: vec![
                ("path", Value::Text(folded_path)),
                ("name", Value::Text(name)),
                ("extension", Value::Text(extension)),
                ("folders", Value::Folders(parent)),
                ("hidden", Value::Flag(hidden)),
                ("kind", Value::Text(FILE_KINDS[effect.kind as usize])),
                ("gains_exec", Value::Flag(effect.gains_exec)),
                ("setid", Value::Flag(effect.setid)),
            ],
            context: review(context),
        }
    }

    pub fn git(effect: &GitEffect<'_>, folded_name: &'a str, context: &Context) -> Self {
        Facts {
            action: "git",
            resource: "Git",
            attributes: vec![
                ("part", Value::Text(GIT_PARTS[effect.kind as usize])),
                ("name", Value::Text(folded_name)),
                ("forward", Value::Flag(effect.forward)),
                ("contents_pass", Value::Flag(effect.contents_pass)),
            ],
            context: review(context),
        }
    }

    pub fn connection(connection: &'a Connection) -> Self {
        Facts {
            action: "connect",
            resource: "Host",
            attributes: vec![
                ("host", Value::Text(connection.host.as_str())),
                ("port", Value::Number(connection.port.into())),
                ("agent_host", Value::Flag(connection.agent_host)),
                ("registry", Value::Flag(connection.registry)),
            ],
            context: Vec::new(),
        }
    }
}

impl Value<'_> {
    pub fn folders(path: &str) -> impl Iterator<Item = &str> {
        path.split_terminator('/')
    }
}

fn review(context: &Context) -> Attributes<'static> {
    vec![
        ("allow_git", Value::Flag(context.allow_git)),
        ("allow_ci", Value::Flag(context.allow_ci)),
        ("deleted_files", Value::Number(context.deleted_files.try_into().unwrap_or(i64::MAX))),
        ("has_git", Value::Flag(context.has_git)),
    ]
}
