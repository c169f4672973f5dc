//! Reading a SQLite file, and leaving it as it is.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags};
use serde::Deserialize;

use crate::clipped;

#[derive(Deserialize)]
pub struct Query {
    path: PathBuf,
    query: Option<String>,
}

const MAX_ROWS: usize = 100;
const MAX_CELL: usize = 200;
const MAX_TEXT: usize = 20_000;
const PATIENCE: Duration = Duration::from_secs(10);

pub fn look(Query { path, query }: &Query) -> Result<String, String> {
    let read = || {
        let db = open(path)?;
        match query.as_deref().filter(|query| !query.trim().is_empty()) {
            Some(query) => rows(&db, query),
            None => schema(&db),
        }
    };
    read().map(|text| clipped(&text, MAX_TEXT)).map_err(|error| match error {
        rusqlite::Error::InvalidQuery => "Only a statement that reads may run.".into(),
        _ if error.sqlite_error_code() == Some(rusqlite::ErrorCode::OperationInterrupted) => {
            format!("The query took over {PATIENCE:?}.")
        }
        _ => format!("{}: {error}", path.display()),
    })
}

fn open(path: &Path) -> rusqlite::Result<Connection> {
    // Even a reader makes files beside a database in WAL mode, and they would count as changes.
    let path = &std::path::absolute(path).unwrap_or_default();
    let is_in_use = ["-wal", "-journal"]
        .iter()
        .any(|ending| Path::new(&format!("{}{ending}", path.display())).exists());
    let escaped =
        path.to_string_lossy().replace('%', "%25").replace('?', "%3f").replace('#', "%23");
    let uri = format!("file://{escaped}?immutable={}", u8::from(!is_in_use));
    let mut db = Connection::open_with_flags(
        uri,
        OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
    )?;
    db.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
    let deadline = Instant::now() + PATIENCE;
    db.progress_handler(10_000, Some(move || Instant::now() > deadline))?;
    Ok(db)
}

fn schema(db: &Connection) -> rusqlite::Result<String> {
    let mut statement = db.prepare(
        "SELECT sql || ';' FROM sqlite_schema WHERE sql NOT NULL ORDER BY tbl_name, type DESC",
    )?;
    let all: Vec<String> = statement.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
    Ok(if all.is_empty() { "It has no tables.".into() } else { all.join("\n") })
}

fn rows(db: &Connection, query: &str) -> rusqlite::Result<String> {
    let mut statement = db.prepare(query)?;
    if !statement.readonly() {
        return Err(rusqlite::Error::InvalidQuery);
    }
    let (columns, mut lines) =
        (statement.column_count(), vec![Vec::from_iter(statement.column_names()).join(" | ")]);
    let mut rows = statement.query([])?;
    while let Some(row) = rows.next()? {
        if lines.len() > MAX_ROWS {
            lines.push(format!("(more than {MAX_ROWS} rows)"));
            break;
        }
        lines.push(
            (0..columns)
                .map(|at| row.get_ref(at).map(cell))
                .collect::<Result<Vec<_>, _>>()?
                .join(" | "),
        );
    }
    lines.extend((lines.len() == 1).then(|| "(no rows)".into()));
    Ok(lines.join("\n"))
}

fn cell(value: ValueRef<'_>) -> String {
    match value {
        ValueRef::Null => "NULL".into(),
        ValueRef::Integer(number) => number.to_string(),
        ValueRef::Real(number) => number.to_string(),
        ValueRef::Text(text) => {
            clipped(&String::from_utf8_lossy(text), MAX_CELL).replace('\n', "\\n")
        }
        ValueRef::Blob(bytes) => format!("({} bytes)", bytes.len()),
    }
}
