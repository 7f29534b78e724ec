//! How far each file has been read, and the lines that were passed over.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::Result;
use itertools::Itertools;
use rusqlite::Row;

use super::Store;
use crate::model::{
    tree::FolderId,
    units::{Key, Map},
};

/// A file belongs to the innermost of the folders that hold it.
const ADD_FILE: &str = "INSERT OR IGNORE INTO sources (id, path, folder)
    VALUES (?1, ?2, coalesce((SELECT id FROM folders WHERE instr(?2, path) = 1 ORDER BY path DESC), 0))";

#[derive(Clone, Debug, Default)]
pub struct Cursor {
    pub file_id: i64,
    /// All lines before this offset are in the store.
    pub offset: u64,
    /// Tells whether the bytes before `offset` are still the ones that were read.
    pub checksum: Key,
    /// The file's stamp, once it has been read to its end.
    pub stamp: Key,
    pub parser: u32,
    /// What the parser must remember to go on from `offset`.
    pub state: Vec<u8>,
}

/// How a file was when it was last read, and which version of its parser read it.
#[derive(Clone, Copy, Debug)]
pub struct LastRead {
    pub stamp: Key,
    pub parser: u32,
}

/// Formats 1 and 2 noted neither the folder nor the session, which are then 0.
pub struct Skipped {
    pub folder: FolderId,
    pub session: Key,
    pub reason: String,
    pub lines: u64,
}

impl Cursor {
    pub fn last_read(&self) -> LastRead {
        LastRead { stamp: self.stamp, parser: self.parser }
    }
}

impl Store {
    /// By the key of each file's path.
    pub fn last_reads(&self) -> Result<Map<Key, LastRead>> {
        let last_read = |row: &Row| Ok((row.get(0)?, LastRead { stamp: row.get(1)?, parser: row.get(2)? }));
        self.all("SELECT path, stamp, parser FROM cursors", [], last_read)
    }

    pub fn cursor(&self, path: Key) -> Result<Option<Cursor>> {
        self.one("SELECT source, offset, seal, stamp, parser, state FROM cursors WHERE path = ?", [path], |row| {
            let (file_id, offset, checksum, stamp, parser, state): (_, i64, _, _, _, _) = row.try_into()?;
            Ok(Cursor { file_id, offset: offset as u64, checksum, stamp, parser, state })
        })
    }

    /// By the key of each file's path.
    pub fn move_cursors(&self, cursors: Map<Key, Cursor>) -> Result<()> {
        // Keys are random. In order, each page is written once.
        cursors.iter().sorted_unstable_by_key(|(path, _)| path.0.cast_signed()).try_for_each(|(path, to)| {
            let values = (path, to.file_id, to.offset as i64, to.checksum, to.stamp, to.parser, &to.state);
            self.run("REPLACE INTO cursors VALUES (?, ?, ?, ?, ?, ?, ?)", values)
        })
    }

    pub fn new_file_id(&self, path: &Path) -> Result<i64> {
        self.run(ADD_FILE, (None::<i64>, path.to_string_lossy()))?;
        Ok(self.db.last_insert_rowid())
    }

    /// `forget` deletes a file id's path. If the file grows after that, its path is stored again.
    pub fn name_file(&self, file_id: i64, path: &Path) -> Result<()> {
        self.run(ADD_FILE, (file_id, path.to_string_lossy()))
    }

    pub fn file_path(&self, file_id: i64) -> Result<Option<PathBuf>> {
        self.one("SELECT path FROM sources WHERE id = ?", [file_id], |row| row.get::<_, String>(0).map(PathBuf::from))
    }

    pub fn skip_line(&self, line: Key, reason: &str, file_id: i64, session: Key) -> Result<()> {
        let sql = "INSERT INTO skipped SELECT ?, ?, folder, ? FROM sources WHERE id = ?
                   ON CONFLICT DO UPDATE SET folder = excluded.folder, session = excluded.session";
        self.run(sql, (line, reason, session, file_id))
    }

    /// By their reason.
    pub fn skipped_lines(&self) -> Result<BTreeMap<String, u64>> {
        let sql = "SELECT reason, count(*) FROM skipped GROUP BY reason";
        self.all(sql, [], |row| Ok((row.get(0)?, row.get::<_, i64>(1)? as u64)))
    }

    pub fn skipped_by_origin(&self) -> Result<Vec<Skipped>> {
        self.all("SELECT folder, session, reason, count(*) FROM skipped GROUP BY 1, 2, 3", [], |row| {
            let (folder, session, reason, lines): (_, _, _, i64) = row.try_into()?;
            Ok(Skipped { folder, session, reason, lines: lines as u64 })
        })
    }
}
