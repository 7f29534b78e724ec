//! `man`: writes the man pages, one for the program and one for each command.

use std::{fs, path::Path};

use anyhow::{Context, Result};
use tracing::info;

use crate::base::PROGRAM;

pub fn run(folder: &Path) -> Result<()> {
    let write = || fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(super::documented(), folder));
    write().with_context(|| format!("cannot write to {}", folder.display()))?;
    info!("wrote the man pages; read them with `man {}`", folder.join(format!("{PROGRAM}.1")).display());
    Ok(())
}
