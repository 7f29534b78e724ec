//! The facts of one session as they are this instant, without a scan of everything and without waiting for `serve`.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Ingester, LOCK, piece};
use crate::{
    base::Lock,
    claude::{Folders, SessionPaths, lineage::is_session_id},
    engine::watch::{Found, LineReader, Scan},
    model::{
        fact::session_key,
        tree::{Detail, Facts},
        units::{Map, Time},
    },
    store::{Cursor, Store},
};

/// Less than this is parsed again sooner than it is committed.
const WORTH_KEEPING: u64 = 256 << 10;

/// How many of a fork's originals are looked for.
const MOST_ORIGINALS: usize = 8;

/// A session's main transcript, and the files in its folder.
pub struct SessionFiles {
    transcript: PathBuf,
    found: Vec<Found>,
}

impl SessionFiles {
    pub fn of(transcript: &Path) -> SessionFiles {
        let mut files = SessionFiles { transcript: transcript.to_owned(), found: Vec::new() };
        files.add(transcript);
        files
    }

    /// What the store has of the session's family, and all that the files hold beyond it. The files of a session that
    /// it was copied from join them, unless the store has that.
    pub fn facts(&mut self, session: &str, store: Option<&Store>) -> Result<Facts> {
        let mut facts = Facts::new(Detail::Brief);
        self.add_facts(0, session, store, &mut facts)?;
        let mut tried = Vec::new();
        while let Some(original) = { facts.missing_originals().find(|&id| !tried.contains(id)).cloned() }
            && tried.len() < MOST_ORIGINALS
        {
            let known = self.found.len();
            if is_session_id(&original) {
                self.add(&SessionPaths(&self.transcript).sibling(&original));
                self.add_facts(known, &original, store, &mut facts)?;
            }
            tried.push(original);
        }
        Ok(facts.sealed())
    }

    fn add(&mut self, transcript: &Path) {
        let nothing_known = Map::default();
        let mut scan = Scan::new(&nothing_known);
        let paths = SessionPaths(transcript);
        if let Some(projects) = paths.projects() {
            scan.visit(projects, transcript);
            scan.visit(projects, &paths.folder());
        }
        self.found.extend(scan.found);
    }

    /// One session, whose files are those from `first` on.
    fn add_facts(&self, first: usize, session: &str, store: Option<&Store>, facts: &mut Facts) -> Result<()> {
        let cursors = match store {
            Some(store) => store.read(|| {
                if let Some(family) = store.family_with(session_key(session))? {
                    store.batches(family.id, 0, |source, batch| facts.add(source, batch))?;
                }
                self.cursors(store)
            })?,
            None => vec![None; self.found.len()],
        };
        let mut reader = LineReader::default();
        for ((file, cursor), unstored) in self.found.iter().zip(cursors).zip(1..).skip(first) {
            if cursor.is_some_and(|cursor| cursor.stamp == file.stamp) {
                continue;
            }
            for piece in piece::pieces(file, cursor) {
                let source = piece.cursor.map_or(-unstored, |cursor| cursor.source);
                piece.batches(&mut reader).into_iter().flatten().for_each(|batch| facts.add(source, batch));
            }
        }
        Ok(())
    }

    /// Stores what is new, if there is much of it and nobody else ingests, so that the next look need not parse it.
    pub fn keep(mut self, store: &Store, folders: &Folders, now: Time) -> Result<()> {
        let mut cursors = store.read(|| self.cursors(store))?.into_iter();
        let mut unread = 0;
        self.found.retain(|file| {
            let cursor = cursors.next().flatten().unwrap_or_default();
            let is_changed = cursor.stamp != file.stamp;
            unread += if is_changed { file.len.abs_diff(cursor.offset) } else { 0 };
            is_changed
        });
        if unread >= WORTH_KEEPING
            && let Some(_alone) = Lock::take(store.folder(), LOCK)?
        {
            let mut ingester = Ingester::knowing(store, folders.clone(), Map::default())?;
            ingester.homes = folders.homes();
            ingester.read(store, &self.found, now, &mut |_, _| true)?;
        }
        Ok(())
    }

    fn cursors(&self, store: &Store) -> Result<Vec<Option<Cursor>>> {
        self.found.iter().map(|file| store.cursor(Found::key_of(&file.path))).collect()
    }
}
