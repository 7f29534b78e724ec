//! SQLite. Facts, read positions, counters and deliveries commit together, and outlive the transcripts.

mod blob;
mod cursors;
mod deliveries;
mod families;
mod forgetting;
mod ledger;
mod surroundings;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
pub use blob::Packed;
pub use cursors::Cursor;
pub use deliveries::Progress;
pub use families::{Family, FamilyId};
use rusqlite::{
    Connection, ErrorCode, OptionalExtension, Params, Row, ToSql, Transaction, TransactionBehavior,
    types::{Assign, FromSql, FromSqlResult, ValueRef},
};

use crate::{
    base::{Lock, private_file, private_folder},
    model::units::{Key, Time},
};

/// The step from each version of the schema to the next. A released one is never edited.
const MIGRATIONS: [&str; 1] = [include_str!("v1.sql")];
/// "CAEX", in the file's header.
const APPLICATION_ID: i32 = 0x4341_4558;
const FILE: &str = "store.sqlite";

pub struct Store {
    db: Connection,
    folder: PathBuf,
}

/// The store cannot be used, and trying again will not help.
#[derive(Debug)]
pub enum Refusal {
    Damaged(String),
    Newer(usize),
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
            store.db.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 4194304")?;
            Ok(store)
        };
        open().with_context(|| format!("cannot open the store in {}", folder.display()))
    }

    pub fn open_existing(folder: &Path) -> Result<Store> {
        ensure!(Store::exists(folder), "there is no store in {}; name its folder with --state-dir", folder.display());
        Store::open(folder)
    }

    pub fn exists(folder: &Path) -> bool {
        folder.join(FILE).exists()
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Made up once. It keeps two stores' series apart.
    pub fn id(&self) -> Result<String> {
        self.setting("store_id")?.context(Refusal::Damaged("it has no id".into()))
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

    /// Reads every page.
    pub fn verify(&self) -> Result<()> {
        match self.db.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0))? {
            verdict if verdict == "ok" => Ok(()),
            fault => Err(Refusal::Damaged(fault.replace('\n', " ")).into()),
        }
    }

    /// Writes a whole and consistent copy, also while `serve` runs. A failure leaves no file, and replaces none.
    pub fn copy_to(&self, path: &Path) -> Result<()> {
        let path = std::path::absolute(path)?;
        let draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        self.run("VACUUM INTO ?", [draft.path().to_str().context("its path is not UTF-8")?])?;
        draft.as_file().sync_all()?;
        Ok(draft.persist_noclobber(&path).map(drop).map_err(|failure| failure.error)?)
    }

    pub fn setting<T: FromSql>(&self, name: &str) -> Result<Option<T>> {
        self.one("SELECT value FROM settings WHERE name = ?", [name], |row| row.get(0))
    }

    pub fn set(&self, name: &str, value: impl ToSql) -> Result<()> {
        self.run("REPLACE INTO settings VALUES (?, ?)", (name, value)).map(drop)
    }

    fn migrate(&self) -> Result<()> {
        // A backup has no log, and gets one once it is restored.
        let has_log =
            || self.db.pragma_query_value(None, "journal_mode", |row| row.get(0).map(|mode: String| mode == "wal"));
        if self.version()? == MIGRATIONS.len() && has_log()? {
            return Ok(());
        }
        // Turning the log on takes a lock that the busy handler does not wait for.
        let _alone = Lock::wait(&self.folder, "migrate")?;
        self.db.pragma_update(None, "journal_mode", "WAL")?;
        self.write(|| {
            for step in &MIGRATIONS[self.version()?..] {
                self.db.execute_batch(step)?;
            }
            self.db.pragma_update(None, "user_version", MIGRATIONS.len() as i64)?;
            self.db.pragma_update(None, "application_id", APPLICATION_ID)?;
            self.run("INSERT OR IGNORE INTO settings VALUES ('store_id', lower(hex(randomblob(8))))", []).map(drop)
        })
    }

    fn version(&self) -> Result<usize> {
        let header = "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_schema)
                      FROM pragma_user_version, pragma_application_id";
        match self.db.query_row(header, [], |row| <(u32, i32, u32)>::try_from(row))? {
            (0, 0, 0) => Ok(0),
            (version, ..) if version as usize > MIGRATIONS.len() => Err(Refusal::Newer(version as usize).into()),
            (version @ 1.., APPLICATION_ID, _) => Ok(version as usize),
            _ => Err(Refusal::Damaged("it is some other program's database".into()).into()),
        }
    }

    fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.db.prepare_cached(sql)?.execute(params)?)
    }

    fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        map: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.db.prepare_cached(sql)?.query_row(params, map).optional()?)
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

impl Refusal {
    pub fn is_cause_of(error: &anyhow::Error) -> bool {
        error.is::<Refusal>() || matches!(code(error), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
    }
}

impl std::error::Error for Refusal {}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Refusal::Damaged(how) => write!(f, "the store is damaged: {how}"),
            Refusal::Newer(version) => {
                write!(f, "a newer release wrote it (format {version}; this one knows up to {})", MIGRATIONS.len())
            }
        }
    }
}

/// An error with its causes and, if the store is one of them, what to do about it.
pub fn explain(error: &anyhow::Error) -> String {
    let mut causes: Vec<String> =
        error.chain().filter(|cause| !cause.is::<rusqlite::ffi::Error>()).map(ToString::to_string).collect();
    causes.dedup();
    [Some(&*causes.join(": ")), remedy(error)].into_iter().flatten().collect::<Vec<_>>().join(". ")
}

fn remedy(error: &anyhow::Error) -> Option<&'static str> {
    use std::io::ErrorKind::{PermissionDenied, QuotaExceeded, ReadOnlyFilesystem, StorageFull};
    let opening = error.chain().any(|cause| cause.to_string().starts_with("cannot open the store"));
    let io = error.downcast_ref::<std::io::Error>().map(std::io::Error::kind).filter(|_| opening);
    Some(match (error.downcast_ref(), code(error), io) {
        (Some(Refusal::Newer(_)), ..) => {
            "It was left as it is. Upgrade claude-agent-exporter, or use another --state-dir"
        }
        _ if Refusal::is_cause_of(error) => {
            "The damaged store was left as it is. Restore store.sqlite from a backup, or move the state folder aside to start again from the transcripts that still exist"
        }
        (_, Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure), _) | (.., Some(StorageFull | QuotaExceeded)) => {
            "Free some room on the disk that holds the state folder"
        }
        (_, Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen), _)
        | (.., Some(PermissionDenied | ReadOnlyFilesystem)) => {
            "Make the state folder writable, or use another --state-dir"
        }
        _ => return None,
    })
}

fn code(error: &anyhow::Error) -> Option<ErrorCode> {
    error.downcast_ref::<rusqlite::Error>()?.sqlite_error_code()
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
