//! Locks in the state folder. The system frees them when their holder ends, however it ends.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

use super::{private_file, private_folder};

/// The locks that this process holds. The system does not say who holds one.
static HELD: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

pub struct Lock {
    _file: File,
    path: PathBuf,
}

impl Lock {
    /// `None` if another process holds it.
    pub fn take(folder: &Path, name: &str) -> io::Result<Option<Lock>> {
        let file = open(folder, name)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Lock::held(file, Lock::file(folder, name)))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// It makes no file, and two who ask at once do not take each other for the holder.
    pub fn is_held(folder: &Path, name: &str) -> bool {
        let path = Lock::file(folder, name);
        let file = path.is_file().then(|| File::open(path).ok()).flatten();
        file.is_some_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub fn file(folder: &Path, name: &str) -> PathBuf {
        folder.join(format!("{name}.lock"))
    }

    pub fn wait(folder: &Path, name: &str) -> io::Result<Lock> {
        let file = open(folder, name)?;
        file.lock()?;
        Ok(Lock::held(file, Lock::file(folder, name)))
    }

    /// Whether this process holds it.
    pub fn is_ours(folder: &Path, name: &str) -> bool {
        held().contains(&Lock::file(folder, name))
    }

    fn held(file: File, path: PathBuf) -> Lock {
        held().push(path.clone());
        Lock { _file: file, path }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        held().retain(|path| *path != self.path);
    }
}

fn held() -> MutexGuard<'static, Vec<PathBuf>> {
    HELD.lock().unwrap_or_else(PoisonError::into_inner)
}

fn open(folder: &Path, name: &str) -> io::Result<File> {
    private_folder(folder)?;
    let path = Lock::file(folder, name);
    fs::File::open(&path).or_else(|_| private_file().create(true).open(&path))
}
