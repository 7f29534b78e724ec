//! `serve`'s hold on its state folder: the lock that keeps a second one out, and the check that it is still there.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail};
use thiserror::Error;

use crate::{
    base::Lock,
    engine::ingest,
    store::{OlderWriter, SERVE_LOCK, Store},
};

/// The store or a lock was deleted or replaced. What is open of them no longer reaches any other process.
#[derive(Debug, Error)]
#[error("the state folder {} was deleted or replaced", .0.display())]
pub struct StateRemoved(PathBuf);

/// The store and the locks, as they were when `serve` opened them.
pub struct StateFiles {
    folder: PathBuf,
    identities: [Option<u64>; 3],
}

/// `None` while the state folder cannot be used; the follower then says so, and tries again.
pub fn lock_for_serving(state_dir: &Path) -> Result<Option<Lock>> {
    let first = match Store::open(state_dir) {
        Ok(store) => match store.take_serve_lock() {
            Ok(None) => store.setting::<String>(ingest::SERVING).ok().flatten(),
            taken => return Ok(taken.ok().flatten()),
        },
        Err(error) => match error.downcast() {
            Ok(OlderWriter::Serve(first)) => Some(first),
            _ => return Ok(None),
        },
    };
    let first = first.map(|who| format!(" ({who})")).unwrap_or_default();
    bail!(
        "another `serve`{first} is using {}; stop it first, or give this one its own --state-dir",
        state_dir.display()
    )
}

/// A lock that cannot be opened is held by nobody, and the next start reports it.
pub fn wait_until_free(state_dir: &Path) {
    drop(Lock::wait(state_dir, SERVE_LOCK));
}

impl StateFiles {
    pub fn of(folder: &Path) -> StateFiles {
        let files = [Store::file(folder), Lock::file(folder, SERVE_LOCK), Lock::file(folder, ingest::LOCK)];
        StateFiles { folder: folder.to_owned(), identities: files.map(|file| identity(&file)) }
    }

    pub fn check(&self) -> Result<(), StateRemoved> {
        let now = StateFiles::of(&self.folder);
        if now.identities == self.identities { Ok(()) } else { Err(StateRemoved(now.folder)) }
    }
}

/// A file that is held open keeps its inode, so one that replaces it has another.
#[cfg(unix)]
fn identity(file: &Path) -> Option<u64> {
    fs::metadata(file).ok().as_ref().map(std::os::unix::fs::MetadataExt::ino)
}

/// Elsewhere an open file cannot be replaced.
#[cfg(not(unix))]
fn identity(file: &Path) -> Option<u64> {
    fs::metadata(file).ok().map(|_| 0)
}
