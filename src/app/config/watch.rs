//! Notices that the config has changed, for a process that runs long.

use std::{
    collections::BTreeMap,
    fs,
    path::PathBuf,
    time::{Duration, SystemTime},
};

use anyhow::Result;

use super::{ConfigFile, Flags, Options, Settings, imported_prices_file};
use crate::base::Secret;

/// For each file, its time and its length if it exists.
type Stamps = Vec<Option<(SystemTime, u64)>>;

pub struct ConfigWatch {
    flags: Flags,
    otel: BTreeMap<String, Secret>,
    files: Vec<PathBuf>,
    configs: Vec<ConfigFile>,
    /// What they said of privacy when they were last valid.
    privacy: Vec<Option<String>>,
    /// When the files were last read, and at the last look.
    read: Stamps,
    seen: Stamps,
}

impl ConfigWatch {
    /// How often [`ConfigWatch::look`] wants to be called.
    pub const TICK: Duration = Duration::from_millis(500);

    pub fn new(flags: Flags, otel: BTreeMap<String, Secret>) -> ConfigWatch {
        // No change to a file can mend a wrong variable or a missing home folder.
        let given = flags.over(Options::default()).ok().zip(etcetera::choose_base_strategy().ok());
        let mut configs = Vec::new();
        if let Some((given, base)) = given {
            configs = ConfigFile::all(&given, &base);
            configs.extend(ConfigFile::replaced(&configs, &base));
        }
        // A pipe gives its text only once.
        if configs.iter().any(|file| file.path.exists() && !file.path.is_file()) {
            configs.clear();
        }
        let files: Vec<PathBuf> =
            configs.iter().flat_map(|file| [imported_prices_file(&file.path), file.path.clone()]).collect();
        let privacy = privacy_texts(&configs);
        ConfigWatch { read: stamps(&files), seen: stamps(&files), flags, otel, files, configs, privacy }
    }

    /// The new settings, once for each change. An editor may be halfway through a file, so a change counts only when
    /// two looks have found the same.
    pub fn look(&mut self) -> Option<Result<Settings>> {
        let before = std::mem::replace(&mut self.seen, stamps(&self.files));
        (self.seen == before && self.seen != self.read).then(|| {
            self.read = before;
            Settings::new(self.flags.clone(), self.otel.clone())
                .inspect(|_| self.privacy = privacy_texts(&self.configs))
        })
    }

    /// Whether a change that is not valid concerns privacy.
    pub fn may_keep_more_local(&self) -> bool {
        privacy_texts(&self.configs) != self.privacy
    }
}

fn privacy_texts(configs: &[ConfigFile]) -> Vec<Option<String>> {
    configs.iter().map(ConfigFile::privacy_text).collect()
}

fn stamps(files: &[PathBuf]) -> Stamps {
    files.iter().map(|file| fs::metadata(file).and_then(|file| Ok((file.modified()?, file.len()))).ok()).collect()
}
