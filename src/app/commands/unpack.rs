//! `unpack`: the dashboards and the deployment files, for someone who has only the binary.

use std::{fs, path::Path};

use anyhow::{Context, Result, bail};
use include_dir::{Dir, include_dir};
use tracing::info;

use crate::model::text::counted;

static DEPLOY: Dir = include_dir!("$CARGO_MANIFEST_DIR/deploy");

macro_rules! embedded {
    ($($path:literal),*) => { [$(($path, include_str!(concat!("../../../", $path)))),*] };
}

const OTHERS: [(&str, &str); 5] = embedded![
    "dashboards/claude-agents-cost.json",
    "dashboards/claude-agents-messages.json",
    "dashboards/claude-agents-running.json",
    "dashboards/claude-agents-team.json",
    ".claude-plugin/marketplace.json"
];

/// The layout is the repository's, so the files' references to each other hold.
pub fn run(folder: &Path, force: bool) -> Result<()> {
    let mut files: Vec<(std::path::PathBuf, &[u8])> =
        OTHERS.iter().map(|(path, text)| (folder.join(path), text.as_bytes())).collect();
    let mut pending = vec![&DEPLOY];
    while let Some(inner) = pending.pop() {
        files.extend(inner.files().map(|file| (folder.join("deploy").join(file.path()), file.contents())));
        pending.extend(inner.dirs());
    }
    if let Some((edited, _)) =
        files.iter().find(|(path, ours)| !force && fs::read(path).is_ok_and(|theirs| theirs != *ours))
    {
        bail!(
            "{} exists and differs, so nothing was written; choose another folder, or give --force",
            edited.display()
        );
    }
    for (path, contents) in &files {
        let write = || fs::create_dir_all(path.with_file_name("")).and_then(|()| fs::write(path, contents));
        write().with_context(|| format!("cannot write {}", path.display()))?;
    }
    info!("wrote {} to {}: see dashboards/ and deploy/ there", counted(files.len() as u64, "file"), folder.display());
    Ok(())
}
