//! `unpack`: the dashboards and the deployment files, for someone who has only the binary.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use include_dir::{Dir, include_dir};
use tracing::info;

use crate::model::text::counted;

pub const PLUGIN: &str = "deploy/claude-plugin";

static DEPLOY: Dir = include_dir!("$CARGO_MANIFEST_DIR/deploy");

macro_rules! embedded {
    ($($path:literal),*) => { [$(($path, include_str!(concat!("../../../", $path)))),*] };
}

const OTHERS: [(&str, &str); 7] = embedded![
    "dashboards/claude-agents-causes.json",
    "dashboards/claude-agents-cost.json",
    "dashboards/claude-agents-messages.json",
    "dashboards/claude-agents-running.json",
    "dashboards/claude-agents-team-counters.json",
    "dashboards/claude-agents-team.json",
    ".claude-plugin/marketplace.json"
];

struct File {
    /// As in the repository, so that the files' references to each other hold.
    path: PathBuf,
    contents: &'static [u8],
}

pub fn run(folder: &Path, force: bool) -> Result<()> {
    let files = files();
    let is_edited = |file: &&File| fs::read(folder.join(&file.path)).is_ok_and(|theirs| theirs != file.contents);
    if let Some(edited) = files.iter().find(is_edited).filter(|_| !force) {
        let path = folder.join(&edited.path);
        bail!("{} exists and differs, so nothing was written; choose another folder, or give --force", path.display());
    }
    files.iter().try_for_each(|file| file.write(folder))?;
    info!("wrote {} to {}: see dashboards/ and deploy/ there", counted(files.len() as u64, "file"), folder.display());
    Ok(())
}

/// The plugin alone, as a marketplace that Claude Code can add.
pub fn write_plugin(folder: &Path) -> Result<()> {
    let is_plugin = |file: &&File| [".claude-plugin", PLUGIN].iter().any(|own| file.path.starts_with(own));
    files().iter().filter(is_plugin).try_for_each(|file| file.write(folder))
}

fn files() -> Vec<File> {
    let mut files = Vec::from(OTHERS.map(|(path, text)| File { path: path.into(), contents: text.as_bytes() }));
    let mut pending = vec![&DEPLOY];
    while let Some(inner) = pending.pop() {
        files.extend(
            inner.files().map(|file| File { path: Path::new("deploy").join(file.path()), contents: file.contents() }),
        );
        pending.extend(inner.dirs());
    }
    files
}

impl File {
    fn write(&self, folder: &Path) -> Result<()> {
        let path = folder.join(&self.path);
        let write = || {
            fs::create_dir_all(path.with_file_name(""))?;
            fs::write(&path, self.contents)?;
            let mut inner = self.path.ancestors().filter(|inner| !inner.as_os_str().is_empty());
            inner.try_for_each(|inner| let_all_read(&folder.join(inner)))
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }
}

/// Whatever the umask: the containers read these files as users of their own.
#[cfg(unix)]
fn let_all_read(path: &Path) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    let wanted = if path.is_dir() { 0o755 } else { 0o644 };
    fs::set_permissions(path, fs::Permissions::from_mode(path.metadata()?.permissions().mode() | wanted))
}

#[cfg(not(unix))]
fn let_all_read(_: &Path) -> io::Result<()> {
    Ok(())
}
