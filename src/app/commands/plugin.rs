//! `plugin install`: writes the plugin out, and has Claude Code install it.

use std::{
    env, fs,
    io::{self, ErrorKind, Write},
    path::Path,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail, ensure};
use clap::Subcommand;
use etcetera::BaseStrategy;
use tracing::{info, warn};

use super::unpack;
use crate::{
    app::config::user_folders,
    base::{
        PROGRAM,
        programs::{find_on_path, own_entry_on_path},
    },
    guard::{PLUGIN, PluginStatus},
    sources::claude::{
        default_folders,
        plugins::{self, CLAUDE_PROGRAM, Setup},
    },
};

#[derive(Subcommand, Clone, Debug)]
pub enum Request {
    /// Install the plugin, or bring it up to this release
    Install {
        /// Print Claude Code's commands, and neither write nor run anything
        #[arg(long)]
        dry_run: bool,
    },
}

pub fn run(&Request::Install { dry_run }: &Request) -> Result<()> {
    let base = user_folders()?;
    let (folder, homes) = (base.data_dir().join(PROGRAM).join("marketplace"), default_folders(base.home_dir()));
    let setup = homes.first().and_then(|home| Setup::read(home, None));
    let update = setup.and_then(|setup| setup.installed(PLUGIN)).map(|_| plugins::update_command(PLUGIN));
    let marketplace = folder.to_str().with_context(|| format!("{} is not UTF-8", folder.display()))?;
    let commands = plugins::install_commands(marketplace, PLUGIN).into_iter().chain(update);

    if !dry_run {
        write_marketplace(&folder)?;
        if own_entry_on_path().is_none() {
            let program = env::current_exe().context("cannot find this program's own path")?;
            plugins::call_by_path(&folder.join(unpack::PLUGIN), &program).context("cannot write the plugin")?;
            info!("the plugin calls {}; run this again if you move it", program.display());
        }
    }
    for words in commands {
        writeln!(io::stdout(), "{CLAUDE_PROGRAM} {}", words.join(" "))?;
        if !dry_run {
            run_claude(&words)?;
        }
    }
    match PluginStatus::of_install(&homes) {
        _ if dry_run => {}
        PluginStatus::Absent(why) => warn!("the plugin will not run: {why}"),
        _ => info!("restart Claude Code, or type /reload-plugins there; /agent-tree then opens the pane"),
    }
    Ok(())
}

/// Claude Code loads the plugin from this folder, so no file of an earlier release may stay in it.
fn write_marketplace(folder: &Path) -> Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() != ErrorKind::NotFound => bail!("cannot replace {}: {error}", folder.display()),
        _ => unpack::write_plugin(folder),
    }
}

fn run_claude(words: &[String]) -> Result<()> {
    let program = find_on_path(CLAUDE_PROGRAM).with_context(|| {
        format!(
            "cannot find `{CLAUDE_PROGRAM}` on the PATH; install Claude Code, or run the commands that --dry-run prints"
        )
    })?;
    let status = Command::new(&program).args(words).stdin(Stdio::null()).status();
    let status = status.with_context(|| format!("cannot run {}", program.display()))?;
    ensure!(status.success(), "`{CLAUDE_PROGRAM} {}` failed ({status})", words.join(" "));
    Ok(())
}
