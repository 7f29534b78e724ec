//! Joins `watch`, the sources and `store`: new lines in, facts and read positions committed together.

mod checkpoint;
mod definitions;
mod piece;
mod session;

use std::{
    collections::{BTreeMap, BTreeSet},
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Result;
pub use checkpoint::{Checkpoint, Progress, Step};
pub use definitions::{DefinitionCache, EPOCH as DEFINITIONS_EPOCH};
use piece::{Parsed, Piece};
pub use session::SessionFollower;
use tracing::warn;

pub use crate::store::{INGEST_LOCK as LOCK, SERVING};
use crate::{
    base::{PROGRAM, parallel},
    engine::{
        limits, privacy,
        watch::{Folder, Found, LineReader, Root, Scan},
    },
    model::{
        fact::session_key,
        limits::LimitReading,
        text::plain,
        tree::Definitions,
        units::{Key, Map, Time},
    },
    sources::{self, FileForm, Folders, Home},
    store::{Cursor, FamilyId, LastRead, Reread, Store},
};

/// A commit takes in at most this much, so that a first read that is killed keeps most of its work.
const BYTES_PER_COMMIT: u64 = 512 << 20;
const JOBS_PER_COMMIT: usize = 256;
/// Most files are small, and waking a thread for each would cost as much as reading it.
const BYTES_PER_JOB: u64 = 4 << 20;
const PIECES_PER_JOB: usize = 64;
/// How many files that cannot be read get a warning of their own.
const NAMED_UNREADABLE: usize = 10;

/// The setting that is true between the commits of one long read, when any session may lack some of its files.
pub const HALF_READ: &str = "half_read";

/// Only the holder of the store's ingest lock may have one. After an error it no longer matches the store: make a new one.
#[derive(Default)]
pub struct Ingester {
    pub folders: Folders,
    pub homes: Vec<Home>,
    /// What cannot be read at present, and why.
    pub unreadable: BTreeMap<PathBuf, String>,
    /// How many files the last full scan saw.
    pub files: usize,
    /// Those that the store has been told of.
    noted_homes: Vec<Home>,
    definition_cache: DefinitionCache,
    stamps: Map<Key, LastRead>,
    folders_seen: Vec<Folder>,
    has_skipped: bool,
    /// The keys by which the current commit's batches join families.
    ties: Vec<(Key, FamilyId)>,
    /// Where the current commit leaves each file, by the key of its path.
    moved: Map<Key, Cursor>,
    /// The readings of the commit under way whose windows have not reset, by their folder.
    limits: BTreeMap<Home, Vec<LimitReading>>,
    /// The lines of the commit under way, if the store holds facts of an older parser.
    reread: Option<Reread>,
}

/// Is called with the bytes that have been read and their total, and returns whether to go on.
pub type OnProgress<'a> = &'a mut dyn FnMut(u64, u64) -> bool;

impl Ingester {
    pub fn new(store: &Store, folders: Folders) -> Result<Ingester> {
        let mut ingester = Ingester::with_stamps(store, folders, store.last_reads()?)?;
        ingester.definition_cache.apply_new_rules(store, || ingester.folders.homes())?;
        Ok(ingester)
    }

    fn with_stamps(store: &Store, folders: Folders, stamps: Map<Key, LastRead>) -> Result<Ingester> {
        Ok(Ingester {
            folders,

            definition_cache: DefinitionCache::load(store)?,
            stamps,

            reread: store.begin_reading(sources::parser_generation())?.then(Reread::default),
            ..Ingester::default()
        })
    }

    pub fn definitions(&self) -> Arc<Definitions> {
        self.definition_cache.definitions.clone()
    }

    /// The folders that the last scan saw.
    pub fn take_folders(&mut self) -> Vec<Folder> {
        std::mem::take(&mut self.folders_seen)
    }

    /// Whether a line was skipped since this was last asked.
    pub fn take_skipped(&mut self) -> bool {
        std::mem::take(&mut self.has_skipped)
    }

    /// The files that have changed, anywhere.
    pub fn scan_all(&mut self) -> Vec<Found> {
        self.homes = self.folders.homes();
        let all: Vec<PathBuf> = self.homes.iter().map(Home::root).collect();
        let (found, files, failed) = self.scan_paths(&all);
        self.files = files;
        self.unreadable.retain(|path, _| failed.contains(path) || found.iter().any(|file| file.path == *path));
        found
    }

    /// The files that have changed at or below these paths.
    pub fn scan(&mut self, paths: &BTreeSet<PathBuf>) -> Vec<Found> {
        self.scan_paths(paths).0
    }

    fn scan_paths<'p>(
        &mut self,
        paths: impl IntoIterator<Item = &'p PathBuf> + Clone,
    ) -> (Vec<Found>, usize, BTreeSet<PathBuf>) {
        let mut scan = Scan::new(&self.stamps);
        // The first scan is waited for. Later ones run in the background.
        scan.uses_every_core = self.files == 0;
        for root in self.homes.iter().map(Root::of) {
            paths.clone().into_iter().for_each(|path| scan.visit(&root, path));
        }
        let Scan { mut found, unreadable, files, folders, .. } = scan;
        self.folders_seen = folders;
        unreadable.iter().for_each(|(path, error)| self.cannot_read(path, error));
        // A session's files stay together, and so do its rows in the store.
        found.sort_unstable_by(|one, other| one.path.as_os_str().cmp(other.path.as_os_str()));
        found.dedup_by(|one, other| one.path.as_os_str() == other.path.as_os_str());
        (found, files, unreadable.into_iter().map(|(path, _)| path).collect())
    }

    /// Stores what is new in these files.
    pub fn read(&mut self, store: &Store, found: &[Found], now: Time, on_progress: OnProgress) -> Result<()> {
        if self.noted_homes != self.homes {
            privacy::note_folders(store, &self.homes)?;
            self.noted_homes.clone_from(&self.homes);
        }
        let mut pieces = Vec::new();
        store.read(|| {
            found.iter().try_for_each(|file| {
                store.cursor(Found::key_of(&file.path)).map(|cursor| pieces.extend(piece::pieces(file, cursor)))
            })
        })?;
        let size = |piece: &Piece| piece.range.end - piece.range.start;
        let (mut done, total) = (0, pieces.iter().map(size).sum());

        let jobs = into_jobs(pieces, size, BYTES_PER_JOB, PIECES_PER_JOB);
        let lists_lines = self.reread.is_some();
        let parse = |reader: &mut LineReader, job| -> Vec<_> {
            Vec::into_iter(job).map(|piece: Piece| (piece.parse(reader, lists_lines), piece)).collect()
        };
        // The workers go on parsing while this thread commits.
        parallel::in_order(jobs, parse, |results| {
            let (mut results, mut cursor) = (results.peekable(), None);
            while on_progress(done, total) && results.peek().is_some() {
                // Commits shrink towards the end, since nothing is parsed during the last one.
                let commit_at = done + ((total - done) * 2 / 3).clamp(BYTES_PER_COMMIT / 8, BYTES_PER_COMMIT);
                store.write(|| {
                    self.definition_cache.look_at_user(store, &self.homes, now)?;
                    for job in results.by_ref().take(JOBS_PER_COMMIT) {
                        for (parsed, piece) in job {
                            done += size(&piece);
                            self.take(store, &piece, parsed, &mut cursor, now)?;
                        }
                        if !on_progress(done, total) || done >= commit_at {
                            break;
                        }
                    }
                    if done < total {
                        store.set(HALF_READ, true)?;
                    }
                    for (home, readings) in std::mem::take(&mut self.limits) {
                        limits::record(store.folder(), &home, readings)?;
                    }
                    store.move_cursors(std::mem::take(&mut self.moved))?;
                    store.tie(std::mem::take(&mut self.ties))?;
                    self.reread.iter_mut().try_for_each(|reread| store.replace_older_facts(&std::mem::take(reread)))
                })?;
            }
            anyhow::Ok(())
        })?;
        if done == total && store.setting(HALF_READ)? == Some(true) {
            store.set(HALF_READ, false)?;
        }
        self.definition_cache.look_at_unread(store, &self.homes, now)?;
        self.hold_incomplete(store, now)
    }

    /// `cursor` belongs to the piece's file, and becomes `None` once a piece of that file could not be read.
    fn take(
        &mut self,
        store: &Store,
        piece: &Piece,
        parsed: std::io::Result<Parsed>,
        cursor: &mut Option<Cursor>,
        now: Time,
    ) -> Result<()> {
        match parsed {
            Ok(parsed) => return self.keep(store, piece, parsed, cursor, now),
            // The file vanished or shrank while it was read. The next scan finds its new state.
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::UnexpectedEof) => {}
            Err(error) => self.cannot_read(&piece.file.path, &error),
        }
        *cursor = None;
        Ok(())
    }

    /// A session counts as still growing while a file of it cannot be read. Otherwise that file's calls would be
    /// booked as a remainder and later again as calls, and its turns would be sent without them.
    fn hold_incomplete(&self, store: &Store, now: Time) -> Result<()> {
        // A broken link has no content that could arrive later.
        for path in self.unreadable.keys().filter(|path| !path.is_symlink()) {
            let session_in = |home: &Home| home.source().session_at(path.strip_prefix(home.root()).ok()?);
            if let Some(session) = self.homes.iter().find_map(session_in) {
                store.keep_growing(session_key(session), now)?;
            }
        }
        Ok(())
    }

    /// Scans everything, and stores what is new.
    pub fn read_all(&mut self, store: &Store, now: Time, on_progress: OnProgress) -> Result<()> {
        let found = self.scan_all();
        self.read(store, &found, now, on_progress)
    }

    fn keep(
        &mut self,
        store: &Store,
        piece: &Piece,
        parsed: Parsed,
        cursor: &mut Option<Cursor>,
        now: Time,
    ) -> Result<()> {
        let Found { path, len, stamp, changed, .. } = piece.file;
        if piece.is_first {
            let start = || store.new_file_id(path).map(|file_id| piece.file.cursor_at_start(file_id));
            *cursor = Some(piece.cursor.clone().map_or_else(start, Ok)?);
            piece.cursor.iter().try_for_each(|cursor| store.name_file(cursor.file_id, path))?;
            self.unreadable.remove(path);
        }
        // The file was replaced while it was read. The next scan reads it from its start.
        cursor.take_if(|cursor| parsed.read_from.is_some_and(|from| from != (cursor.offset, cursor.checksum)));
        let Some(cursor) = cursor else { return Ok(()) };
        for batch in &parsed.batches {
            let family = store.add_batch(cursor.file_id, batch.session, &batch.packed, now.min(*changed))?;
            self.ties.extend(batch.ties.iter().map(|&key| (key, family)));
        }
        if let Some(reread) = &mut self.reread {
            parsed.lines.iter().for_each(|line| reread.add_line(line.session, line.agent.as_deref(), line.key));
            if let Some((older, batch)) =
                piece.older_file_id.zip(parsed.batches.first()).filter(|_| piece.file.form == FileForm::Document)
            {
                reread.add_document(batch.session, older);
            }
        }
        for directory in &parsed.directories {
            self.definition_cache.look_at(store, directory, now)?;
        }
        let current: Vec<LimitReading> = parsed.limits.into_iter().filter(|reading| reading.resets > now).collect();
        if let Some(home) = self.homes.iter().rfind(|home| !current.is_empty() && path.starts_with(home.root())) {
            self.limits.entry(home.clone()).or_default().extend(current);
        }
        self.has_skipped |= !parsed.skipped.is_empty();
        for (line, skip) in parsed.skipped {
            let by_path = || piece.file.source().session_at(piece.file.as_source_file().inner).map(session_key);
            let session = parsed.batches.last().map(|batch| batch.session).or_else(by_path).unwrap_or_default();
            store.skip_line(line, skip.name(), cursor.file_id, session)?;
        }
        (cursor.offset, cursor.checksum) = parsed.read_to.unwrap_or((cursor.offset, cursor.checksum));
        cursor.state = parsed.state;
        cursor.stamp = if piece.range.end == *len { *stamp } else { Key::default() };
        self.stamps.insert(Found::key_of(path), cursor.last_read());
        self.moved.insert(Found::key_of(path), cursor.clone());
        Ok(())
    }

    fn cannot_read(&mut self, path: &Path, error: &std::io::Error) {
        if self.unreadable.insert(path.to_owned(), error.to_string()).is_some() {
            return;
        }
        match self.unreadable.len() {
            ..=NAMED_UNREADABLE => warn!(
                "cannot read {}: {error}; its session's spans wait, and it is tried again at each scan",
                plain(&path.to_string_lossy())
            ),
            count if count == NAMED_UNREADABLE + 1 => {
                warn!("more files cannot be read; `{PROGRAM} doctor` counts them")
            }
            _ => {}
        }
    }
}

/// Groups consecutive items into jobs. A job ends once it has `bytes`, or `most` items.
fn into_jobs<T>(items: Vec<T>, size: impl Fn(&T) -> u64, bytes: u64, most: usize) -> Vec<Vec<T>> {
    let (mut runs, mut filled): (Vec<Vec<T>>, u64) = (Vec::new(), 0);
    for item in items {
        if runs.last().is_none_or(|run| filled >= bytes || run.len() >= most) {
            runs.push(Vec::new());
            filled = 0;
        }
        filled += size(&item);
        runs.last_mut().expect("one was just added").push(item);
    }
    runs
}
