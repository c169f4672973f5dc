//! A login that is a live SQLite database, as Kiro's is. Only its table of tokens is shared: the rest holds every
//! project's conversations.

use std::io::{self, Read};
use std::path::Path;

use rusqlite::{Connection, OpenFlags};

use super::{MAX_LOGIN, Side};

const TOKENS: &str = "auth_kv";
/// Without these, the agent would not take a new copy for its own.
const KEPT: [&str; 3] = [TOKENS, "migrations", "state"];

type Rows = Vec<(String, String)>;

pub(super) fn is_one(side: &Side) -> bool {
    let mut header = [0; 16];
    side.folder.open_file(&side.name).and_then(|(mut file, _)| file.read_exact(&mut header)).is_ok()
        && header == *b"SQLite format 3\0"
}

/// Its tokens, as JSON.
pub(super) fn read(side: &Side) -> Option<Vec<u8>> {
    let database = open(side).ok()?;
    // A view of that name could run for ever.
    tables(&database).ok()?.iter().find(|name| *name == TOKENS)?;
    let sql = format!(
        "SELECT key, value FROM {TOKENS} WHERE length(key) + length(value) < {MAX_LOGIN} ORDER BY key LIMIT 64"
    );
    let mut query = database.prepare(&sql).ok()?;
    let rows: Rows =
        query.query_map([], |row| row.try_into()).ok()?.collect::<Result<_, _>>().ok()?;
    serde_json::to_vec(&rows).ok()
}

/// Removes no token. Where `side` has no database, it gets a copy of `source`, made at `draft`.
pub(super) fn write(side: &Side, tokens: &[u8], source: &Side, draft: &Path) -> io::Result<()> {
    if read(side).is_none() {
        let _ = std::fs::remove_file(draft);
        copy(source, draft).map_err(io::Error::other)?;
        side.remove();
        side.write(&std::fs::read(draft)?)?;
        return std::fs::remove_file(draft);
    }
    let rows: Rows = serde_json::from_slice(tokens)?;
    let replace = || {
        let mut database = open(side)?;
        let transaction = database.transaction()?;
        let sql = format!("REPLACE INTO {TOKENS} (key, value) VALUES (?, ?)");
        rows.iter()
            .try_for_each(|(key, value)| transaction.execute(&sql, [key, value]).map(drop))?;
        transaction.commit()
    };
    replace().map_err(io::Error::other)
}

fn copy(source: &Side, draft: &Path) -> rusqlite::Result<()> {
    open(source)?.execute("VACUUM INTO ?", [draft.to_string_lossy()])?;
    let copy = guarded(Connection::open(draft)?)?;
    for table in tables(&copy)?.iter().filter(|table| !KEPT.contains(&table.as_str())) {
        copy.execute(&format!("DELETE FROM \"{}\"", table.replace('"', "\"\"")), [])?;
    }
    copy.execute_batch("VACUUM")
}

fn tables(database: &Connection) -> rusqlite::Result<Vec<String>> {
    database
        .prepare("SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage > 0")?
        .query_map([], |row| row.get(0))?
        .collect()
}

fn open(side: &Side) -> rusqlite::Result<Connection> {
    if !is_one(side) {
        return Err(rusqlite::Error::InvalidQuery);
    }
    guarded(Connection::open_with_flags(
        &side.path,
        OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NOFOLLOW,
    )?)
}

/// A task may have written it.
fn guarded(database: Connection) -> rusqlite::Result<Connection> {
    use rusqlite::config::DbConfig::*;
    for (setting, value) in [
        (SQLITE_DBCONFIG_DEFENSIVE, true),
        (SQLITE_DBCONFIG_ENABLE_TRIGGER, false),
        (SQLITE_DBCONFIG_TRUSTED_SCHEMA, false),
    ] {
        database.set_db_config(setting, value)?;
    }
    Ok(database)
}
