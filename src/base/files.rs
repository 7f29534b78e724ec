//! Reading small files, and making private ones.

use std::{
    fs,
    io::{Read, Seek, SeekFrom},
    path::Path,
};

use anyhow::{Context, Result, anyhow};

use crate::model::units::Time;

/// A text file as an editor saves it.
pub fn read_text(path: &Path) -> Result<String> {
    let text = fs::read_to_string(path).map_err(|error| match error.kind() {
        std::io::ErrorKind::InvalidData => anyhow!("it is not UTF-8; save it as UTF-8"),
        _ => error.into(),
    });
    Ok(text.with_context(|| format!("cannot read {}", path.display()))?.trim_start_matches('\u{feff}').to_owned())
}

/// The first `most` bytes. `None` for anything but a readable regular file, since opening a pipe would never end.
pub fn read_head(path: &Path, most: u64) -> Option<Vec<u8>> {
    let mut head = Vec::new();
    path.is_file().then(|| fs::File::open(path).ok())??.take(most).read_to_end(&mut head).ok()?;
    Some(head)
}

/// The last `most` bytes, or a few more if the file is growing.
pub fn read_tail(path: &Path, most: u64) -> Option<Vec<u8>> {
    let (mut file, mut tail) = (path.is_file().then(|| fs::File::open(path).ok())??, Vec::new());
    file.seek(SeekFrom::Start(file.metadata().ok()?.len().saturating_sub(most))).ok()?;
    file.take(2 * most).read_to_end(&mut tail).ok()?;
    Some(tail)
}

/// Removes the files and folders in `folder` that were last changed before `time`, as far as it can.
pub fn remove_older(folder: &Path, time: Time) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.metadata().and_then(|entry| entry.modified()).is_ok_and(|changed| Time::from(changed) < time) {
            let _ = fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path()));
        }
    }
}

/// Makes a folder, and those above it, that only the user can enter.
pub fn private_folder(folder: &Path) -> std::io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

/// Opens a file for writing that, if it is new, only the user can read.
pub fn private_file() -> fs::OpenOptions {
    let mut options = fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true);
    options
}
