//! `backup`: a copy of the store, which is the only record of transcripts that Claude Code has deleted.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use tracing::info;

use crate::{app::config::Settings, store::Store};

pub fn run(settings: &Settings, file: &Path) -> Result<()> {
    ensure!(!file.exists(), "{} exists already; name a new file", file.display());
    let store = Store::open_existing(&settings.state_dir)?;
    store.verify()?;
    // The cause is put into words here, or the advice would be about the state folder.
    store.copy_to(file).map_err(|cause| anyhow!("cannot write {}: {cause}", file.display()))?;
    info!("wrote {}; to restore it, put it into an empty state folder as store.sqlite", file.display());
    Ok(())
}
