//! Brings a store up to date with the latest work only, for a hook that needs the spend of all sessions.

use std::{
    fs::File,
    path::PathBuf,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};

use super::{
    Setup,
    ingest::{Ingester, LOCK},
    watch::{Found, Root, Scan},
};
use crate::{
    base::Lock,
    model::units::{Key, Map, Time},
    store::{Cursor, Store},
};

/// A process that ingests, and keeps up, has stored a change by then.
const PATIENCE: Duration = Duration::from_millis(500);

/// How far the store has read the files that have changed `since` then, by the key of each one's path.
pub struct RecentFiles {
    pub(super) since: Time,
    pub(super) cursors: Map<Key, Cursor>,
    /// Those of them, and the folders, that cannot be opened.
    pub unreadable: Vec<PathBuf>,
}

impl Setup {
    pub fn recent_files(&self, store: &Store, since: Time) -> Result<RecentFiles> {
        let (nothing_known, mut cursors) = (Map::default(), Map::default());
        let mut scan = Scan::new(&nothing_known);
        self.folders.homes().iter().map(Root::of).for_each(|root| scan.visit(&root, &root.path));
        let mut unreadable: Vec<PathBuf> = scan.unreadable.into_iter().map(|(path, _)| path).collect();
        for file in scan.found.into_iter().filter(|file| file.changed >= since) {
            let (key, cursor) = (Found::key_of(&file.path), store.cursor(Found::key_of(&file.path))?);
            if cursor.as_ref().is_none_or(|cursor| cursor.stamp != file.stamp) && File::open(&file.path).is_err() {
                unreadable.push(file.path);
            }
            cursors.extend(cursor.map(|cursor| (key, cursor)));
        }
        Ok(RecentFiles { since, cursors, unreadable })
    }

    /// Reads the files that have changed `since` then. It fails if another process ingests, and has fallen behind.
    pub fn store_with_work_since(&self, since: Time, now: Time) -> Result<Store> {
        let (store, began) = (Store::open(&self.state_dir)?, Instant::now());
        let changed_files = |ingester: &mut Ingester| {
            let mut found = ingester.scan_all();
            found.retain(|file| file.changed >= since);
            found
        };
        let mut awaited = None;
        loop {
            if let Some(_alone) = Lock::take(store.folder(), LOCK)? {
                let mut ingester = Ingester::new(&store, self.folders.clone())?;
                let found = changed_files(&mut ingester);
                ingester.read(&store, &found, now, &mut |_, _| true)?;
                return Ok(store);
            }
            let awaited = match &mut awaited {
                Some(awaited) => awaited,
                None => awaited.insert(changed_files(&mut Ingester::new(&store, self.folders.clone())?)),
            };
            awaited.retain(|file| is_awaited(&store, file));
            if awaited.is_empty() {
                return Ok(store);
            }
            ensure!(began.elapsed() < PATIENCE, "the process that fills the store does not keep up");
            thread::sleep(Duration::from_millis(10));
        }
    }
}

/// Whether the store lacks lines that the file had when it was found. Nobody can store a file that cannot be opened.
fn is_awaited(store: &Store, file: &Found) -> bool {
    let cursor = store.cursor(Found::key_of(&file.path)).ok().flatten();
    !cursor.is_some_and(|cursor| cursor.stamp == file.stamp || cursor.offset >= file.len)
        && File::open(&file.path).is_ok()
}
