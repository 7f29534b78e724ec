//! SQLite. Facts, read positions, counters and deliveries commit together, and outlive the transcripts.

mod cursors;
mod definition_edits;
mod deliveries;
mod errors;
mod families;
mod folders;
mod forgetting;
mod identity;
mod ledger;
mod migrations;
mod older_facts;
mod provenances;
mod record;
mod rereading;
mod summaries;
mod surroundings;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
pub use cursors::{Cursor, LastRead, Skipped};
pub use definition_edits::DefinitionEdit;
pub use deliveries::{DeliveryCounts, Progress};
pub use errors::{OlderWriter, Refusal, explain, is_disk_full};
pub use families::{Family, FamilyId};
pub use folders::StoredFolder;
pub use provenances::{Provenance, ProvenanceId};
pub use record::{Encoded, Packed, Record, decode};
pub use rereading::Reread;
use rusqlite::{
    Connection, OptionalExtension, Params, Row, ToSql, Transaction, TransactionBehavior,
    types::{Assign, FromSql, FromSqlResult, ValueRef},
};
pub use summaries::Grain;

use crate::{
    base::{private_file, private_folder, programs::ScratchFolder},
    model::units::{Key, Time},
};

/// The lock of the one process that ingests.
pub const INGEST_LOCK: &str = "ingest";
/// The lock of the one `serve`.
pub const SERVE_LOCK: &str = "serve";
/// The setting in which `serve` says who it is.
pub const SERVING: &str = "serving";
const FILE: &str = "store.sqlite";

pub struct Store {
    db: Connection,
    folder: PathBuf,
}

impl Store {
    /// Makes the store if there is none.
    pub fn open(folder: &Path) -> Result<Store> {
        let open = || -> Result<Store> {
            private_folder(folder)?;
            // SQLite gives its other files this one's permissions. Closing a second handle would drop its locks.
            if let Err(error) = private_file().create_new(true).open(folder.join(FILE))
                && !folder.join(FILE).exists()
            {
                return Err(error.into());
            }
            let store = Store { db: Connection::open(folder.join(FILE))?, folder: folder.to_owned() };
            store.db.busy_timeout(Duration::from_secs(30))?;
            store.db.set_prepared_statement_cache_capacity(64);
            store.migrate()?;
            // A power cut can undo the last commits, but each only as a whole: their lines are then read again.
            store.db.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 8388608")?;
            Ok(store)
        };
        open().with_context(|| format!("cannot open the store in {}", folder.display()))
    }

    pub fn open_existing(folder: &Path) -> Result<Store> {
        ensure!(Store::exists(folder), "there is no store in {}; name its folder with --state-dir", folder.display());
        Store::open(folder)
    }

    /// A thread's own connection, which is opened at its first use.
    pub fn open_once<'s>(own: &'s mut Option<Store>, folder: &Path) -> Result<&'s Store> {
        let store = own.take().map_or_else(|| Store::open(folder), Ok)?;
        Ok(own.insert(store))
    }

    pub fn exists(folder: &Path) -> bool {
        Store::file(folder).exists()
    }

    pub fn file(folder: &Path) -> PathBuf {
        folder.join(FILE)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// For a write that may as well fail as wait for another process.
    pub fn wait_at_most(&self, patience: Duration) -> Result<()> {
        Ok(self.db.busy_timeout(patience)?)
    }

    /// Empties SQLite's cache, after a large write.
    pub fn release_memory(&self) -> Result<()> {
        Ok(self.db.release_memory()?)
    }

    /// Commits all that `change` does, or none of it.
    pub fn write<T>(&self, change: impl FnOnce() -> Result<T>) -> Result<T> {
        let transaction = Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)?;
        let outcome = change()?;
        transaction.commit()?;
        Ok(outcome)
    }

    /// Lets `look` see one state of the store, whatever is committed meanwhile.
    pub fn read<T>(&self, look: impl FnOnce() -> Result<T>) -> Result<T> {
        let _snapshot = self.db.is_autocommit().then(|| self.db.unchecked_transaction()).transpose()?;
        look()
    }

    /// Checks every page of the database for damage.
    pub fn verify(&self) -> Result<()> {
        match self.db.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0))? {
            verdict if verdict == "ok" => Ok(()),
            fault => Err(Refusal::Damaged(fault.replace('\n', " ")).into()),
        }
    }

    /// Writes a whole and consistent copy, also while `serve` runs. A failure leaves no file, and replaces none.
    pub fn copy_to(&self, path: &Path) -> Result<()> {
        let path = std::path::absolute(path)?;
        // SQLite puts a journal beside the draft.
        let scratch = ScratchFolder::new_in(path.parent().unwrap_or(&path))?;
        let draft = tempfile::NamedTempFile::new_in(scratch.path())?;
        self.run("VACUUM INTO ?", [draft.path().to_str().context("its path is not UTF-8")?])?;
        draft.as_file().sync_all()?;
        Ok(draft.persist_noclobber(&path).map(drop).map_err(|failure| failure.error)?)
    }

    pub fn setting<T: FromSql>(&self, name: &str) -> Result<Option<T>> {
        self.value("SELECT value FROM settings WHERE name = ?", [name])
    }

    pub fn set(&self, name: &str, value: impl ToSql) -> Result<()> {
        self.run("REPLACE INTO settings VALUES (?, ?)", (name, value))
    }

    fn run(&self, sql: &str, params: impl Params) -> Result<()> {
        Ok(self.db.prepare_cached(sql)?.execute(params).map(drop)?)
    }

    fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        map: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.db.prepare_cached(sql)?.query_row(params, map).optional()?)
    }

    /// The first column of the first row.
    fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        self.one(sql, params, |row| row.get(0))
    }

    /// The same as `all`, for rows that hold a record.
    fn records<T, C: FromIterator<T>>(&self, sql: &str, map: impl FnMut(&Row) -> Result<T>) -> Result<C> {
        self.db.prepare_cached(sql)?.query_and_then([], map)?.collect()
    }

    fn all<T, C: FromIterator<T>>(
        &self,
        sql: &str,
        params: impl Params,
        map: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<C> {
        Ok(self.db.prepare_cached(sql)?.query_map(params, map)?.collect::<Result<C, _>>()?)
    }

    fn each(&self, sql: &str, params: impl Params, mut take: impl FnMut(&Row) -> Result<()>) -> Result<()> {
        let mut statement = self.db.prepare_cached(sql)?;
        let mut rows = statement.query(params)?;
        while let Some(row) = rows.next()? {
            take(row)?;
        }
        Ok(())
    }
}

impl ToSql for Key {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        self.0.cast_signed().to_sql(to)
    }
}

impl FromSql for Key {
    fn column_result(value: ValueRef) -> FromSqlResult<Key> {
        value.as_i64().map(|number| Key(number.cast_unsigned()))
    }
}

impl ToSql for Time {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        self.0.to_sql(to)
    }
}

impl FromSql for Time {
    fn column_result(value: ValueRef) -> FromSqlResult<Time> {
        value.as_i64().map(Time)
    }
}
