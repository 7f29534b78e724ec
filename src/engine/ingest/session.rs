//! Keeps one session's tree current from its own files, for a process that neither scans everything nor waits for
//! `serve`: the status line, a hook, or the pane.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Result;

use super::{
    Ingester, LOCK,
    piece::{self, Parsed},
};
use crate::{
    base::Lock,
    engine::{
        billing,
        trees::{LiveTree, Snapshot},
        watch::{Folder, FolderKind, Found, LineReader, Root, Scan},
    },
    model::{
        fact::session_key,
        pricing::BillingIndex,
        tree::{Context, Detail, Facts, FolderId},
        units::{Key, Map, Str, Time},
    },
    sources::{self, Folders, SessionFiles},
    store::{Cursor, LastRead, Store},
};

/// Less than this is parsed again sooner than it is committed.
const WORTH_KEEPING: u64 = 256 << 10;
/// How many of a fork's originals are looked for.
const MOST_ORIGINALS: usize = 8;

pub struct SessionFollower {
    /// The session's main transcript, then those of the sessions that it was copied from.
    transcripts: Vec<PathBuf>,
    originals: Vec<Str>,
    /// What the store has of the family from these is left out.
    hidden_folders: BTreeSet<FolderId>,
    /// Of the folder that the session lies in.
    billing: BillingIndex,
    tree: LiveTree,
    /// By the key of each file's path, how far it has been read and its stamp then.
    cursors: Map<Key, Cursor>,
    stamps: Map<Key, LastRead>,
    /// The path of each file id that was read here. Those that the store does not know have negative numbers.
    paths: Map<i64, PathBuf>,
    /// The files that held more than the store does, and how many bytes that was.
    unstored: Vec<Found>,
    unstored_bytes: u64,
    folders_seen: Vec<Folder>,
}

impl SessionFollower {
    /// Takes what the store has of the session's family, and reads what the files hold beyond that.
    pub fn open(
        transcript: &Path,
        session: &str,
        store: Option<&Store>,
        context: &Context,
        detail: Detail,
    ) -> Result<SessionFollower> {
        let home = sources::session_files(transcript).map(|files| files.home.path);
        let mut follower = SessionFollower {
            transcripts: Vec::new(),
            originals: Vec::new(),
            hidden_folders: context.visibility.hidden.clone(),
            billing: home.map(|home| billing::of_home(&context.prices, &home)).unwrap_or_default(),
            tree: LiveTree::new(detail),
            cursors: Map::default(),
            stamps: Map::default(),
            paths: Map::default(),
            unstored: Vec::new(),
            unstored_bytes: 0,
            folders_seen: Vec::new(),
        };
        follower.add_session(transcript, session, store)?;
        follower.add_originals(store)?;
        Ok(follower)
    }

    /// Reads what is new at or below these paths, or with `None` in all of the session's files. Returns whether any
    /// file had changed.
    pub fn read(&mut self, paths: Option<&BTreeSet<PathBuf>>) -> Result<bool> {
        let found = self.scan(&self.transcripts[0].clone(), paths);
        found.iter().for_each(|file| _ = self.read_file(file));
        self.add_originals(None)?;
        Ok(!found.is_empty())
    }

    pub fn facts(&self) -> &Facts {
        &self.tree.facts
    }

    /// The tree of all that has been read.
    pub fn refresh(&mut self, context: &Context) -> Arc<Snapshot> {
        self.tree.refresh(context)
    }

    /// By the key of each file's path, how far it has been read.
    pub fn cursors(&self) -> &Map<Key, Cursor> {
        &self.cursors
    }

    /// The folders that the last read saw. They are the ones to watch for events.
    pub fn take_folders(&mut self) -> Vec<Folder> {
        std::mem::take(&mut self.folders_seen)
    }

    /// The file behind a [`Place`](crate::model::tree::Place), unless only the store knows it.
    pub fn file_path(&self, file_id: i64) -> Option<&Path> {
        self.paths.get(&file_id).map(PathBuf::as_path)
    }

    /// Stores what [`SessionFollower::open`] had to parse, if that was much and nobody else ingests.
    pub fn keep(&self, store: &Store, folders: &Folders, now: Time) -> Result<()> {
        if self.unstored_bytes >= WORTH_KEEPING
            && let Some(_alone) = Lock::take(store.folder(), LOCK)?
        {
            let mut ingester = Ingester::with_stamps(store, folders.clone(), Map::default())?;
            ingester.homes = folders.homes();
            ingester.read(store, &self.unstored, now, &mut |_, _| true)?;
        }
        Ok(())
    }

    fn add_session(&mut self, transcript: &Path, session: &str, store: Option<&Store>) -> Result<()> {
        self.transcripts.push(transcript.to_owned());
        let found = self.scan(transcript, None);
        if let Some(store) = store {
            // The facts and the cursors must be of the same moment.
            store.read(|| {
                let mut paths = found.iter().map(|file| Found::key_of(&file.path));
                paths.try_for_each(|path| {
                    store.cursor(path).map(|cursor| self.cursors.extend(cursor.map(|cursor| (path, cursor))))
                })?;
                let is_outdated = found.iter().any(|file| {
                    let cursor = self.cursors.get(&Found::key_of(&file.path));
                    cursor.is_some_and(|cursor| cursor.parser < file.source().parser_version())
                });
                // An older parser's facts would win over those that are read here.
                match store.family_with(session_key(session))?.filter(|_| !is_outdated) {
                    Some(family) => store.each_batch(family.id, 0, |stored| {
                        if !self.hidden_folders.contains(&stored.folder) {
                            self.tree.facts.add_under(self.billing, stored.file_id, stored.decode()?);
                        }
                        Ok(())
                    }),
                    None => {
                        found.iter().for_each(|file| _ = self.cursors.remove(&Found::key_of(&file.path)));
                        Ok(())
                    }
                }
            })?;
        }
        for file in found {
            if let Some(bytes) = self.read_file(&file) {
                self.unstored_bytes += bytes;
                self.unstored.push(file);
            }
        }
        Ok(())
    }

    /// Without its original, a fork's copied calls would count as its own.
    fn add_originals(&mut self, store: Option<&Store>) -> Result<()> {
        while let Some(original) =
            { self.tree.facts.missing_originals().find(|&id| !self.originals.contains(id)).cloned() }
            && self.originals.len() < MOST_ORIGINALS
        {
            if let Some(path) =
                sources::ALL.iter().find_map(|source| source.original_of(&self.transcripts[0], &original))
            {
                self.add_session(&path, &original, store)?;
            }
            self.originals.push(original);
        }
        Ok(())
    }

    fn scan(&mut self, transcript: &Path, paths: Option<&BTreeSet<PathBuf>>) -> Vec<Found> {
        let Some(SessionFiles { home, root, folder }) = sources::session_files(transcript) else { return Vec::new() };
        let (root, mut scan) = (Root { coding_agent: home.coding_agent, path: root }, Scan::new(&self.stamps));
        match paths {
            Some(paths) => {
                let own = paths.iter().filter(|path| *path == transcript || path.starts_with(&folder));
                own.for_each(|path| scan.visit(&root, path));
            }
            None => [transcript, &folder].into_iter().for_each(|path| scan.visit(&root, path)),
        }
        let Scan { mut found, folders, .. } = scan;
        found.sort_unstable_by(|one, other| one.path.cmp(&other.path));
        found.dedup_by(|one, other| one.path == other.path);
        self.folders_seen = folders;
        self.folders_seen.extend(transcript.parent().map(|project| Folder {
            path: project.to_owned(),
            kind: FolderKind::Project,
            changed: Time::NEVER,
        }));
        found
    }

    /// Returns how many bytes it read, or `None` if the file is as it was.
    fn read_file(&mut self, file: &Found) -> Option<u64> {
        let path = Found::key_of(&file.path);
        let known = self.cursors.get(&path).cloned();
        if let Some(cursor) = known.as_ref().filter(|cursor| cursor.stamp == file.stamp) {
            self.stamps.insert(path, cursor.last_read());
            return None;
        }
        let (mut reader, mut bytes) = (LineReader::default(), 0);
        let mut cursor = file.cursor_at_start(-1 - self.paths.len() as i64);
        for piece in piece::pieces(file, known) {
            cursor = piece.cursor.clone().filter(|_| piece.is_first).unwrap_or(cursor);
            // The next scan finds the file again.
            let add = |batch, _| self.tree.facts.add_under(self.billing, cursor.file_id, batch);
            let Parsed { read_to, state, .. } = piece.read(&mut reader, false, add).ok()?;
            cursor.state = state;
            (cursor.offset, cursor.checksum) = read_to.unwrap_or((cursor.offset, cursor.checksum));
            self.cursors.insert(path, cursor.clone());
            self.paths.insert(cursor.file_id, file.path.clone());
            bytes += piece.range.end - piece.range.start;
        }
        cursor.stamp = file.stamp;
        self.stamps.insert(path, cursor.last_read());
        self.cursors.insert(path, cursor);
        Some(bytes)
    }
}
