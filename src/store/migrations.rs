//! Brings a store to the present format, in one transaction: a kill leaves it whole, in the old format or the new.

use std::{thread, time::Duration};

use anyhow::Result;

use super::{INGEST_LOCK, OlderWriter, Refusal, SERVE_LOCK, SERVING, Store};
use crate::base::Lock;

/// The step from each format to the next. A released one is never edited.
const MIGRATIONS: [&str; 3] = [include_str!("v1.sql"), include_str!("v2.sql"), include_str!("v3.sql")];
pub const FORMAT: usize = MIGRATIONS.len();
/// "CAEX", in the file's header.
const APPLICATION_ID: i32 = 0x4341_4558;
/// An older `report` or `statusline` holds the ingest lock for a moment, so it is tried this often, 50 ms apart.
const TRIES: usize = 20;
const MIGRATION_LOCK: &str = "migrate";

impl Store {
    pub(super) fn migrate(&self) -> Result<()> {
        // A backup has no write-ahead log, and gets one once it is restored.
        let has_log =
            || self.db.pragma_query_value(None, "journal_mode", |row| row.get(0).map(|mode: String| mode == "wal"));
        if self.version()? == FORMAT && has_log()? {
            return Ok(());
        }
        // Turning the log on takes a lock that the busy handler does not wait for.
        let _alone = Lock::wait(&self.folder, MIGRATION_LOCK)?;
        let _no_writer = (1..FORMAT).contains(&self.version()?).then(|| self.exclude_older_writers()).transpose()?;
        let is_restored = !has_log()?;
        // Twice the usual size makes a first read faster. A store that has pages keeps their size.
        self.db.pragma_update(None, "page_size", 8192)?;
        self.db.pragma_update(None, "journal_mode", "WAL")?;
        self.write(|| {
            for step in &MIGRATIONS[self.version()?..] {
                self.db.execute_batch(step)?;
            }
            self.find_older_folders()?;
            if is_restored {
                self.note_folders_left_behind()?;
            }
            self.db.pragma_update(None, "user_version", FORMAT as i64)?;
            self.db.pragma_update(None, "application_id", APPLICATION_ID)?;
            self.run("INSERT OR IGNORE INTO settings VALUES ('store_id', lower(hex(randomblob(8))))", [])
        })
    }

    /// `None` if another process has it. A migration holds it too, but is waited for.
    pub fn take_serve_lock(&self) -> Result<Option<Lock>> {
        let _no_migration = Lock::wait(&self.folder, MIGRATION_LOCK)?;
        Ok(Lock::take(&self.folder, SERVE_LOCK)?)
    }

    fn version(&self) -> Result<usize> {
        let header = "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_schema)
                      FROM pragma_user_version, pragma_application_id";
        match self.db.query_row(header, [], |row| <(u32, i32, u32)>::try_from(row))? {
            (0, 0, 0) => Ok(0),
            (version, ..) if version as usize > FORMAT => Err(Refusal::Newer(version as usize).into()),
            (version @ 1.., APPLICATION_ID, _) => Ok(version as usize),
            _ => Err(Refusal::Damaged("it is some other program's database".into()).into()),
        }
    }

    /// A process of this release takes these locks only once the store is open, so their holder is of an older
    /// release, and could not read what is written from here on.
    fn exclude_older_writers(&self) -> Result<[Option<Lock>; 2]> {
        let serve = Lock::take(&self.folder, SERVE_LOCK)?;
        if serve.is_none() {
            let who = self.setting(SERVING)?.unwrap_or_else(|| "still starting".to_owned());
            return Err(OlderWriter::Serve(who).into());
        }
        for _ in 0..TRIES {
            if let Some(ingest) = Lock::take(&self.folder, INGEST_LOCK)? {
                return Ok([serve, Some(ingest)]);
            }
            thread::sleep(Duration::from_millis(50));
        }
        Err(OlderWriter::Command.into())
    }
}
