//! The limit on open files.

use std::{fs::File, io};

/// Raises this process's limit as far as it needs and may, and returns it. macOS starts programs with only 256.
pub fn raise_limit() -> usize {
    const ENOUGH: u64 = 1024;
    #[cfg(unix)]
    {
        use rustix::process::{Resource::Nofile, Rlimit, getrlimit, setrlimit};
        let Rlimit { current, maximum } = getrlimit(Nofile);
        if current.is_some_and(|current| current < ENOUGH) {
            let _ = setrlimit(Nofile, Rlimit { current: Some(maximum.unwrap_or(ENOUGH).min(ENOUGH)), maximum });
        }
        getrlimit(Nofile).current.map_or(usize::MAX, |limit| limit as usize)
    }
    #[cfg(not(unix))]
    return ENOUGH as usize;
}

/// Whether only a few more files can be opened. SQLite does not pass on why it could not open one.
pub fn are_scarce() -> bool {
    let probes: io::Result<Vec<File>> = (0..16).map(|_| File::open("/dev/null")).collect();
    probes.is_err_and(|error| is_exhaustion(&error))
}

pub fn is_exhaustion(error: &io::Error) -> bool {
    #[cfg(unix)]
    return matches!(error.raw_os_error(), Some(libc::ENFILE | libc::EMFILE));
    // Windows's ERROR_TOO_MANY_OPEN_FILES.
    #[cfg(not(unix))]
    return error.raw_os_error() == Some(4);
}
