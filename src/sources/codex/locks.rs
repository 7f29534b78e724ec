//! Which threads a Codex has loaded. It holds `thread-writer-locks/THREAD.lock` for each, and a kill leaves the file.
//!
//! Codex refuses a thread whose lock is taken, even for a moment. So the files are never opened: the kernel's list of
//! locks says which are held.

use std::{
    cell::LazyCell,
    collections::BTreeSet,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Mutex,
};

use crate::{
    base::Locked,
    model::tree::{Liveness, Process},
};

pub fn processes(home: &Path) -> Vec<Process> {
    /// The locks whose holders the list has shown.
    static SEEN_HELD: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

    // The files are listed first, so that a lock which is taken meanwhile is seen.
    let entries: Vec<_> = fs::read_dir(home.join("thread-writer-locks")).into_iter().flatten().flatten().collect();
    let locks = LazyCell::new(|| fs::read_to_string("/proc/locks").ok());
    let mut seen_held = SEEN_HELD.locked();
    let process = |entry: &fs::DirEntry| {
        let session = super::name(entry.file_name().to_str()?.strip_suffix(".lock")?);
        let (locks, file) = (locks.as_ref()?, entry.metadata().ok()?);
        // As in `2: FLOCK  ADVISORY  WRITE 4026 fe:00:9995768 0 EOF`. Some file systems list another device there.
        let inode = format!(":{} ", file.ino());
        let liveness = match locks.lines().any(|lock| lock.contains("FLOCK") && lock.contains(&inode)) {
            true => {
                seen_held.insert(entry.path());
                Liveness::Busy
            }
            false if seen_held.contains(&entry.path()) || lists_every_holder(file.dev()) => Liveness::Gone,
            false => Liveness::Unknown,
        };
        Some(Process { session, started: file.modified().ok()?.into(), liveness })
    };
    entries.iter().filter_map(process).filter(|process| !process.session.starts_with('.')).collect()
}

/// The list lacks the locks of other machines, and in a container those of the processes outside it.
fn lists_every_holder(device: u64) -> bool {
    const FIRST_NAMESPACE: &str = "pid:[4026531836]";
    let is_on_a_disk = libc::major(device) != 0;
    let is_in_no_container = || fs::read_link("/proc/self/ns/pid").is_ok_and(|own| own.as_os_str() == FIRST_NAMESPACE);
    fs::metadata("/").is_ok_and(|root| root.dev() == device) || (is_on_a_disk && is_in_no_container())
}
