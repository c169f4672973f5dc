//! The stash, which is a list: its ref names only the newest entry, and its reflog holds them all.

use std::io;

use bstr::{BString, ByteSlice};
use kule_tree::{TreePath, View};
use serde::{Deserialize, Serialize};

use crate::{Id, MAX_FILE, Refs, damaged};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stashed {
    pub id: Id,
    /// Who and when, a tab, and the message.
    entry: BString,
}

pub(crate) const REF: &str = "refs/stash";
pub(crate) const LOG: &str = "logs/refs/stash";

impl Stashed {
    pub fn message(&self) -> &[u8] {
        self.entry.split_once_str("\t").map_or(b"", |(_, message)| message)
    }
}

/// Oldest first.
pub(crate) fn read(dir: &View, refs: &Refs) -> io::Result<Vec<Stashed>> {
    let Some(top) = refs.resolve(&TreePath::root().join(REF)) else { return Ok(Vec::new()) };
    let log = TreePath::root().join(LOG);
    let text = dir.descend(&log.parent())?.read(log.name(), MAX_FILE)?.unwrap_or_default();
    let parse = |line: &[u8]| {
        let mut fields = line.splitn_str(3, " ").skip(1);
        Some(Stashed { id: Id::from_hex(fields.next()?)?, entry: fields.next()?.into() })
    };
    let mut list: Vec<Stashed> = ByteSlice::lines(&text[..])
        .map(parse)
        .collect::<Option<_>>()
        .ok_or_else(|| damaged("its list of stashes is damaged"))?;
    if list.last().is_none_or(|last| last.id != top) {
        list.push(Stashed { id: top, entry: "Kule <kule@localhost> 0 +0000\tstash".into() });
    }
    Ok(list)
}

pub(crate) fn to_log(list: &[Stashed]) -> Vec<u8> {
    let line = |(at, Stashed { id, entry }): (usize, &Stashed)| {
        let previous = at.checked_sub(1).map_or(Id(id.0.kind().null()), |at| list[at].id);
        [format!("{previous} {id} ").as_bytes(), entry, b"\n"].concat()
    };
    list.iter().enumerate().flat_map(line).collect()
}

/// The entries of `list` that `other` does not have.
pub fn stashed_only_in<'a>(
    list: &'a [Stashed],
    other: &'a [Stashed],
) -> impl Iterator<Item = &'a Stashed> {
    list.iter().filter(|entry| !other.contains(entry))
}

/// What `now` becomes when it gains and loses what `new` does against `old`. Lists always merge.
pub(crate) fn merged(now: &[Stashed], old: &[Stashed], new: &[Stashed]) -> Vec<Stashed> {
    if now == old {
        return new.to_vec();
    }
    let kept = now.iter().filter(|entry| new.contains(entry) || !old.contains(entry));
    kept.chain(stashed_only_in(new, old).filter(|entry| !now.contains(entry))).cloned().collect()
}
