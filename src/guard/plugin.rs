//! Whether Claude Code will call the hook at all.

use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::{
    base::{PROGRAM, read_text},
    claude::plugins::{INSTALLED_PLUGINS, USER_SETTINGS, has_hooks},
};

/// Its name and its marketplace's. Claude Code refuses a plugin whose name begins with `claude-`.
const PLUGIN: &str = "stop-agents@claude-agent-exporter";

pub const PLUGIN_MISSING: &str = "Claude Code's plugin is not installed or is turned off, and without it no stop order or \
    budget has any effect; add this program's repository with `claude plugin marketplace add`, then run \
    `claude plugin install stop-agents@claude-agent-exporter`";

/// `homes` are Claude Code's folders. `None` if there is none, or if its files cannot be read. `--plugin-dir` and a
/// project's own hooks cannot be seen from here.
pub fn plugin_is_installed(homes: &[PathBuf]) -> Option<bool> {
    let in_home = |home: &PathBuf| {
        let (installed, settings) = (document(&home.join(INSTALLED_PLUGINS))?, document(&home.join(USER_SETTINGS))?);
        Some(has_hooks(&installed, &settings, PLUGIN, &format!("{PROGRAM} hook")))
    };
    let found: Vec<Option<bool>> = homes.iter().filter(|home| home.is_dir()).map(in_home).collect();
    if found.contains(&Some(true)) { Some(true) } else { found.into_iter().min()? }
}

/// A file that does not exist says nothing, which is an answer too.
fn document(path: &Path) -> Option<Value> {
    match path.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Some(Value::Null),
        Ok(file) if file.is_file() => serde_json::from_str(&read_text(path).ok()?).ok(),
        _ => None,
    }
}
