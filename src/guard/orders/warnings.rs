//! What a budget has to tell the user, left for the session that it concerns.
//!
//! ```text
//! warnings/SESSION/TRIP          waits to be shown
//! warnings/SESSION/TRIP.shown    keeps another process from leaving it again
//! ```

use std::{fs, path::PathBuf, time::Duration};

use super::{Orders, is_file_name, read, write};
use crate::{
    base::{Lock, private_folder, remove_older},
    model::{
        text::plain,
        units::{Key, Time},
    },
};

/// Longer than any budget's period.
const KEPT: Duration = Duration::from_secs(35 * 24 * 60 * 60);
const SHOWN: &str = "shown";

impl Orders {
    /// Each warning is returned once, to the hook or the mod, whichever asks first.
    pub fn take_warnings(&self, session: &str) -> Vec<String> {
        let files = self.warnings_of(session).into_iter().flat_map(fs::read_dir).flatten().flatten();
        let waiting = files.filter(|file| file.file_name().to_str().is_some_and(is_file_name)).map(|file| file.path());
        let take = |path: PathBuf| read(&path).filter(|_| fs::rename(&path, path.with_extension(SHOWN)).is_ok());
        let mut warnings: Vec<String> = waiting.filter_map(take).collect();
        warnings.sort();
        warnings
    }

    /// Includes the warnings that [`Orders::take_warnings`] has returned. Each is returned here once.
    pub(crate) fn take_all_warnings(&self, session: &str) -> Vec<String> {
        self.take_warnings(session);
        let files = self.warnings_of(session).into_iter().flat_map(fs::read_dir).flatten().flatten();
        // The emptied file still keeps the warning from being left again.
        let take = |path: PathBuf| read(&path).filter(|_| fs::write(&path, "").is_ok());
        let mut warnings: Vec<String> = files.map(|file| file.path()).filter_map(take).collect();
        warnings.sort();
        warnings
    }

    /// Leaves a warning, unless the session has had one with the same text.
    pub fn warn_once(&self, session: &str, text: &str, now: Time) -> Option<()> {
        self.leave_warning(session, Key::of(text), &plain(text), now)
    }

    /// A failure is not reported, since the log has the same text.
    pub(crate) fn leave_warning(&self, session: &str, trip: Key, text: &str, now: Time) -> Option<()> {
        let folder = self.warnings_of(session)?;
        let path = folder.join(trip.to_string());
        let _alone = Lock::wait(&self.folder, "orders").ok()?;
        // The old name is tested first, so that a file that is being renamed is seen under one of the two.
        if path.exists() || path.with_extension(SHOWN).exists() {
            return None;
        }
        remove_older(folder.parent()?, now - KEPT);
        // The hook reads nothing unless `standing` exists.
        private_folder(&self.folder.join("standing")).and_then(|()| private_folder(&folder)).ok()?;
        write(&path, &text).ok()
    }

    fn warnings_of(&self, session: &str) -> Option<PathBuf> {
        is_file_name(session).then(|| self.folder.join("warnings").join(session))
    }
}
