//! The database. All of Kule's SQL is in this module.

mod commits;
mod conversations;
mod records;
mod steps;
mod tasks;
mod values;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use kule_tree::{At, random_hex};
use rusqlite::config::DbConfig;
use rusqlite::{
    Connection, OpenFlags, OptionalExtension, Params, Row, Transaction, TransactionBehavior,
};

pub(crate) use self::values::{pack, unpack};
use crate::{Error, Result, shown};

pub(crate) struct Store {
    db: Connection,
    /// The write-ahead log of a store on disk.
    log: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Durability {
    /// On disk before the transaction returns.
    Durable,
    /// A power cut may lose it, whole.
    Relaxed,
}

/// Each brings the database from the version that is its index to the next.
const MIGRATIONS: [&str; 1] = [include_str!("schema.sql")];
const APPLICATION_ID: [u8; 4] = *b"Kule";

/// Each process reads the log whole when it opens the database, so the log stays short.
const MAX_LOG: u64 = 256 << 10;
const PATIENCE: Duration = Duration::from_secs(60);

impl Store {
    /// Reads the file's header itself, since SQLite may write to a database that it opens.
    ///
    /// Closing a file drops the process's locks on it, so call this before [`Store::open`].
    pub fn is_kules(path: &Path) -> io::Result<bool> {
        let mut header = [0; 72];
        match File::open(path).and_then(|mut file| file.read_exact(&mut header)) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                Err(error).at(shown(path))
            }
            read => Ok(read.is_ok()
                && header.starts_with(b"SQLite format 3\0")
                && header.ends_with(&APPLICATION_ID)),
        }
    }

    /// Makes a database, which gets its name only when it is whole. One that is there stays.
    pub fn create(path: &Path) -> Result<()> {
        let draft = path.with_added_extension(random_hex(4)?);
        let build = || {
            let store = Self { db: Connection::open(&draft)?, log: None };
            store.db.execute_batch("PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF")?;
            store.db.pragma_update(None, "application_id", i32::from_be_bytes(APPLICATION_ID))?;
            store.migrate()?;
            store.db.pragma_update(None, "journal_mode", "WAL")?;
            drop(store);
            File::open(&draft)?.sync_all()?;
            match fs::hard_link(&draft, path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
                linked => Ok(linked
                    .and_then(|()| File::open(path.with_file_name("."))?.sync_all())
                    .at(shown(path))?),
            }
        };
        let built = build();
        let _ = fs::remove_file(&draft);
        built
    }

    pub fn open(path: &Path) -> Result<Self> {
        let db = Connection::open_with_flags(
            path,
            OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX,
        )?;
        // A checkpoint waits for the disk, which most commands have no need to.
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        db.busy_timeout(PATIENCE)?;
        let mut store = Self { db, log: None };
        store.migrate()?;
        // On macOS, a plain sync leaves data in the disk's own cache.
        store.db.execute_batch(
            "PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA fullfsync = ON",
        )?;
        store.log = Some(path.with_extension("db-wal"));
        Ok(store)
    }

    /// Stands in for a home that is not made yet.
    pub fn in_memory() -> Result<Self> {
        let store = Self { db: Connection::open_in_memory()?, log: None };
        store.migrate().map(|()| store)
    }

    pub fn data_version(&self) -> Result<i64> {
        Ok(self.db.pragma_query_value(None, "data_version", |row| row.get(0))?)
    }

    pub fn is_on_disk(&self) -> bool {
        self.log.is_some()
    }

    fn migrate(&self) -> Result<()> {
        let version = || {
            self.db
                .pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))
                .map(|version| version as usize)
        };
        match MIGRATIONS.get(version()?..) {
            None => Err(Error::new(
                "a newer Kule made this home",
                "upgrade Kule, or give this one another home with --home or KULE_HOME",
            )),
            Some([]) => Ok(()),
            Some(_) => self.transaction(Durability::Relaxed, || {
                MIGRATIONS
                    .iter()
                    .skip(version()?)
                    .try_for_each(|migration| self.db.execute_batch(migration))?;
                Ok(self.db.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?)
            }),
        }
    }

    /// Does all of `work` or none. Inside another transaction, it is part of that.
    pub fn transaction<T>(
        &self,
        durability: Durability,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        if !self.db.is_autocommit() {
            return work();
        }
        let sync = |level| {
            if durability == Durability::Durable {
                self.db.pragma_update(None, "synchronous", level)
            } else {
                Ok(())
            }
        };
        sync("FULL")?;
        let run = || {
            let transaction = Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)?;
            let value = work()?;
            transaction.commit()?;
            Ok(value)
        };
        let result = run();
        let _ = sync("NORMAL");
        result
    }

    fn execute(&self, sql: &str, params: impl Params) -> Result<()> {
        self.db.prepare_cached(sql)?.execute(params)?;
        Ok(())
    }

    fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.db.prepare_cached(sql)?.query_row(params, read).optional()?)
    }

    fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self
            .db
            .prepare_cached(sql)?
            .query_map(params, read)?
            .collect::<rusqlite::Result<_>>()?)
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        if self
            .log
            .as_ref()
            .and_then(|log| log.metadata().ok())
            .is_some_and(|log| log.len() > MAX_LOG)
        {
            let _ = self.db.busy_timeout(Duration::ZERO);
            let _ = self.db.pragma_update(None, "wal_checkpoint", "TRUNCATE");
        }
    }
}
