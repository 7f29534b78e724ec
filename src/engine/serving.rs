//! `serve`'s hold on its state folder: the lock that keeps a second one out, the check that the folder is still there,
//! and what follows when the store fails.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use thiserror::Error;
use tracing::error;

use super::{ingest, privacy};
use crate::{
    base::{Lock, Stop},
    sources::Folders,
    store::{self, OlderWriter, Refusal, SERVE_LOCK, Store},
};

const RETRY: Duration = Duration::from_secs(2);
/// Lets whoever is deleting the state folder finish, before it is made again.
const DELETION: Duration = Duration::from_millis(300);

pub struct Hold {
    folder: PathBuf,
    /// `None` while the state folder cannot be used.
    serve_lock: Option<Lock>,
    is_verified: bool,
    /// Those of the store and the locks, as they were when `serve` opened them.
    identities: Option<[Option<u64>; 3]>,
    /// It is logged once, however often it comes again.
    last_fault: Option<String>,
}

/// The store or a lock was deleted or replaced. What is open of them no longer reaches any other process.
#[derive(Debug, Error)]
#[error("the state folder {} was deleted or replaced", .0.display())]
pub struct StateRemoved(PathBuf);

impl Hold {
    /// Fails only if another `serve` has the folder.
    pub fn take(folder: &Path) -> Result<Hold> {
        let serve_lock = lock_for_serving(folder)?;
        Ok(Hold { folder: folder.to_owned(), serve_lock, is_verified: false, identities: None, last_fault: None })
    }

    /// Gives `follow` the store, and again after each fault. Returns when told to stop, or with an error that trying
    /// again cannot mend. `who` is for a second `serve` to name.
    pub fn keep(
        mut self,
        who: &str,
        folders: &Folders,
        stop: &Stop,
        mut follow: impl FnMut(&Store, &mut Hold) -> Result<()>,
        note: impl Fn(&anyhow::Error),
    ) -> Result<()> {
        while !stop.is_set() {
            let outcome = self.open(who, folders).and_then(|(store, _ingesting)| follow(&store, &mut self));
            match outcome.with_context(|| format!("cannot keep the store in {}", self.folder.display())) {
                Ok(()) => {}
                Err(fault) if Refusal::is_cause_of(&fault) => return Err(fault),
                Err(fault) if fault.is::<StateRemoved>() => {
                    note(&fault);
                    error!("{}; starting again from what is there now, and from the transcripts", fault.root_cause());
                    return if stop.wait(DELETION) { Ok(()) } else { Err(fault) };
                }
                Err(fault) => {
                    note(&fault);
                    let fault = store::explain(&fault);
                    if self.last_fault.replace(fault.clone()).as_ref() != Some(&fault) {
                        error!("{fault}. Nothing is lost: reading goes on from here once it can be written");
                    }
                    stop.wait(RETRY);
                }
            }
        }
        Ok(())
    }

    /// The store, and the lock for ingesting. An error releases that lock. Other commands then meet the error
    /// themselves, instead of waiting for this process.
    fn open(&mut self, who: &str, folders: &Folders) -> Result<(Store, Lock)> {
        self.check()?;
        let store = Store::open(&self.folder)?;
        if self.serve_lock.is_none() {
            self.serve_lock = lock_for_serving(&self.folder)?;
        }
        // Nothing is written to a damaged store.
        if !self.is_verified {
            store.verify()?;
            self.is_verified = true;
        }
        store.set(ingest::SERVING, who)?;
        privacy::note_served(&self.folder, folders)?;
        let ingesting = Lock::wait(&self.folder, ingest::LOCK)?;
        self.identities = Some(identities(&self.folder));
        Ok((store, ingesting))
    }

    pub fn check(&self) -> Result<(), StateRemoved> {
        let is_replaced = self.identities.is_some_and(|opened| opened != identities(&self.folder));
        if is_replaced { Err(StateRemoved(self.folder.clone())) } else { Ok(()) }
    }

    /// Notes that the store works, and returns whether it had failed before.
    pub fn recover(&mut self) -> bool {
        self.last_fault.take().is_some()
    }
}

/// `None` while the state folder cannot be used; [`Hold::keep`] then says so, and tries again.
fn lock_for_serving(state_dir: &Path) -> Result<Option<Lock>> {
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

fn identities(folder: &Path) -> [Option<u64>; 3] {
    [Store::file(folder), Lock::file(folder, SERVE_LOCK), Lock::file(folder, ingest::LOCK)].map(|file| identity(&file))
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
