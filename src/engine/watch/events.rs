//! File events. They only hasten a scan: some file systems send none, and a new folder's first files raise none.

use std::{
    collections::BTreeSet,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc::{self, Receiver, SyncSender},
    },
    time::Duration,
};

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tracing::warn;

use crate::model::units::Time;

/// Linux needs a watch for each folder. They are scarce, and editors need them too.
const MOST_WATCHES: usize = 1024;
/// Elsewhere one watch covers all that lies below a folder.
const BY_FOLDER: bool = cfg!(target_os = "linux");
const QUEUE: usize = 4096;

pub struct Events {
    watcher: Option<RecommendedWatcher>,
    watched: BTreeSet<PathBuf>,
    paths: Receiver<Option<PathBuf>>,
    wake: Wake,
    dropped: Arc<AtomicBool>,
    at_limit: bool,
}

/// Ends a wait for events.
#[derive(Clone)]
pub struct Wake(SyncSender<Option<PathBuf>>);

impl Wake {
    pub fn now(&self) {
        // A full queue wakes the reader anyway.
        let _ = self.0.try_send(None);
    }
}

impl Events {
    /// Unless `enabled`, there are none, and only scans find changes.
    pub fn new(enabled: bool) -> Events {
        let (send, paths) = mpsc::sync_channel(QUEUE);
        let (wake, dropped) = (Wake(send.clone()), Arc::new(AtomicBool::new(false)));
        let overflow = dropped.clone();
        let handler = move |event: notify::Result<notify::Event>| {
            let event = event.ok().filter(|event| !event.need_rescan());
            if !event.is_some_and(|event| event.paths.into_iter().all(|path| send.try_send(Some(path)).is_ok())) {
                overflow.store(true, Ordering::Relaxed);
            }
        };
        // The default also reports our own reads.
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        let watcher = enabled.then(|| RecommendedWatcher::new(handler, config).inspect_err(unavailable).ok()).flatten();
        Events { watcher, watched: BTreeSet::new(), paths, wake, dropped, at_limit: false }
    }

    pub fn waker(&self) -> Wake {
        self.wake.clone()
    }

    pub fn are_working(&self) -> bool {
        self.watcher.is_some() && !self.at_limit
    }

    /// Whether events were lost since this was last asked.
    pub fn overflowed(&self) -> bool {
        self.dropped.swap(false, Ordering::Relaxed)
    }

    /// Watches the most recently changed of these folders, and no others. Returns those that are new.
    pub fn watch(&mut self, mut folders: Vec<(Time, PathBuf)>) -> BTreeSet<PathBuf> {
        folders.sort_by_key(|(changed, _)| std::cmp::Reverse(*changed));
        folders.truncate(MOST_WATCHES);
        if let Some(watcher) = &mut self.watcher {
            let wanted: BTreeSet<&PathBuf> = folders.iter().map(|(_, folder)| folder).collect();
            for folder in self.watched.extract_if(.., |folder| !wanted.contains(folder)) {
                // It fails only if the folder is gone, and its watch with it.
                let _ = watcher.unwatch(&folder);
            }
        }
        self.watch_too(folders)
    }

    /// Returns those that are new.
    pub fn watch_too(&mut self, mut folders: Vec<(Time, PathBuf)>) -> BTreeSet<PathBuf> {
        let mut new = BTreeSet::new();
        let Some(watcher) = &mut self.watcher else { return new };
        folders.sort_by(|one, other| one.1.as_os_str().cmp(other.1.as_os_str()));
        for (_, folder) in folders {
            let covered = folder
                .ancestors()
                .take(if BY_FOLDER { 1 } else { usize::MAX })
                .any(|above| self.watched.contains(above));
            if covered || self.watched.len() >= 2 * MOST_WATCHES {
                continue;
            }
            match watcher.watch(&folder, if BY_FOLDER { RecursiveMode::NonRecursive } else { RecursiveMode::Recursive })
            {
                Ok(()) => {
                    self.watched.insert(folder.clone());
                    new.insert(folder);
                }
                Err(error) if matches!(error.kind, notify::ErrorKind::MaxFilesWatch) && !self.at_limit => {
                    self.at_limit = true;
                    unavailable(&error);
                }
                Err(_) => {}
            }
        }
        new
    }

    /// Waits for something to happen, and returns the paths that it happened to.
    pub fn wait(&mut self, at_most: Duration) -> BTreeSet<PathBuf> {
        let first = self.paths.recv_timeout(at_most).ok();
        let paths: BTreeSet<PathBuf> = first.into_iter().chain(self.paths.try_iter().take(QUEUE)).flatten().collect();
        // A folder that was replaced needs a new watch, and so do those below it.
        for path in paths.iter().filter(|&path| self.watched.contains(path)).collect::<Vec<_>>() {
            self.watched.retain(|folder| !folder.starts_with(path));
        }
        paths
    }
}

fn unavailable(error: &notify::Error) {
    warn!(
        "no file events ({error}); changes are found by scanning, a little later. On Linux, raise fs.inotify.max_user_watches"
    );
}
