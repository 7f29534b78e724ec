//! Locks in the state folder. The system frees them when their holder ends, however it ends.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::Path,
};

use super::{private_file, private_folder};

pub struct Lock(#[expect(dead_code, reason = "held for its lock")] File);

impl Lock {
    /// `None` if another process holds it.
    pub fn take(folder: &Path, name: &str) -> io::Result<Option<Lock>> {
        let file = open(folder, name)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Lock(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    pub fn wait(folder: &Path, name: &str) -> io::Result<Lock> {
        let file = open(folder, name)?;
        file.lock()?;
        Ok(Lock(file))
    }
}

fn open(folder: &Path, name: &str) -> io::Result<File> {
    private_folder(folder)?;
    let path = folder.join(format!("{name}.lock"));
    fs::File::open(&path).or_else(|_| private_file().create(true).open(&path))
}
