//! The command line. Each command is a thin wiring of the modules that do the work.

pub(super) mod access;
mod arguments;
mod backfill;
mod backup;
mod demo;
mod doctor;
pub(super) mod export;
mod forget;
pub mod hook;
mod log;
mod loose;
mod man;
mod notify;
mod open;
mod pane;
mod plugin;
mod prices;
mod report;
mod session_monitor;
mod statusline;
mod stop;
mod unpack;
mod usage;

use std::{collections::BTreeMap, io, path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use tracing::{error, warn};

use crate::{
    app::{
        config::{Flags, Settings},
        run, service,
    },
    base::{PROGRAM, Secret},
    store,
};

#[derive(Parser)]
#[command(version, about, args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Follow the transcripts, serve metrics and the page, and send traces (the default)
    Serve,
    /// Open the page of the running `serve` in a browser
    Open(open::Request),
    /// Play a made-up session, to try the page and the dashboards without Claude Code
    Demo,
    /// Send all closed work that the endpoint has not taken yet, and exit
    Export(export::Request),
    /// Run a command such as `claude -p` within the budgets, and send its traces
    Run(run::Request),
    /// Write the counters' history as OpenMetrics, for promtool to load
    Backfill(backfill::Request),
    /// Show what it all cost and why, and who called whom
    Report(Box<crate::present::report::Request>),
    /// Order an agent, and all that it started, to stop
    Stop(stop::Request),
    /// Try the targets in the config's [notify]
    Notify(notify::Request),
    /// Have the system start `serve` at each login
    Service(service::Request),
    /// Install the Claude Code plugin: the pane, stops and usage limits
    #[command(subcommand)]
    Plugin(plugin::Request),
    /// Feed the band and the pane; Claude Code's plugin calls this
    Pane(pane::Request),
    /// Carry out the orders; Claude Code's plugin calls this
    Hook,
    /// Print one line for Claude Code's status line, given its JSON on standard input
    Statusline,
    /// Check the folders, the store, the prices and the endpoint, and say what to do
    Doctor,
    /// Import prices for models such as GLM, DeepSeek, Kimi and GPT
    #[command(subcommand)]
    Prices(prices::Command),
    /// Copy the store to a new file, also while `serve` runs
    Backup {
        /// The file to write; it must not exist yet
        file: PathBuf,
    },
    /// Remove old history, or one project, from the store
    Forget(forget::Request),
    /// Write out the dashboards, the alert rules, the service files and the plugin
    Unpack {
        /// Where to put them
        #[arg(default_value = PROGRAM)]
        folder: PathBuf,
        /// Overwrite files that differ
        #[arg(long)]
        force: bool,
    },
    /// Write the man pages
    Man {
        /// Where to put them
        folder: PathBuf,
    },
    /// Print the completion script for a shell
    Completions {
        /// The shell that will load it
        shell: clap_complete::Shell,
    },
}

/// The commands and their flags, for the man pages, the completions and the reference.
pub fn documented() -> clap::Command {
    usage::documented(Cli::command())
}

/// `otel` holds the `OTEL_*` variables that the program was started with.
pub fn main(otel: BTreeMap<String, Secret>) -> ExitCode {
    crate::base::memory::tune();
    let (Cli { command }, flags) = arguments::parse::<Cli>();
    if !matches!(command, Command::Statusline) {
        log::start(matches!(command, Command::Serve | Command::Demo));
    }
    match run(command, flags, otel) {
        Ok(code) => code,
        Err(failure) if is_closed_pipe(&failure) => ExitCode::SUCCESS,
        Err(failure) => {
            error!("{}", store::explain(&failure));
            ExitCode::FAILURE
        }
    }
}

fn is_closed_pipe(failure: &anyhow::Error) -> bool {
    failure.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe)
}

fn run(command: Command, flags: Flags, otel: BTreeMap<String, Secret>) -> Result<ExitCode> {
    // Stopping and the status line work with a broken config too.
    let settings = Settings::new(flags.clone(), otel.clone());
    let mut _links = None;
    let settings = settings.and_then(|mut settings| {
        if let Some(warning) = settings.options.since.and_then(|since| since.minutes_warning("--since")) {
            warn!("{warning}");
        }
        _links = loose::stand_in(&mut settings)?;
        Ok(settings)
    });
    match command {
        Command::Report(request) => return report::run(&settings?.with_asked_account()?, *request),
        Command::Serve => crate::app::serve::run(settings?)?,
        Command::Demo => demo::run(flags, otel)?,
        Command::Export(request) => return export::run(&settings?, &request),
        // `ExitCode` holds a byte, and codes on Windows are wider.
        Command::Run(request) => std::process::exit(run::run(&settings?, &request)?),
        Command::Notify(request) => return notify::run(&settings?, &request),
        Command::Service(request) => return service::run(settings, &request),
        Command::Open(request) => open::run(&settings?, &request)?,
        Command::Backfill(request) => backfill::run(&settings?, request)?,
        Command::Stop(request) => stop::run(settings, &request)?,
        Command::Doctor => return doctor::run(&settings?),
        Command::Prices(command) => prices::run(&settings?, &command)?,
        Command::Backup { file } => backup::run(&settings?, &file)?,
        Command::Forget(request) => forget::run(&settings?, &request)?,
        Command::Unpack { folder, force } => unpack::run(&folder, force)?,
        Command::Man { folder } => man::run(&folder)?,
        Command::Completions { shell } => {
            // The generator panics on a closed pipe.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut documented(), PROGRAM, &mut script);
            io::Write::write_all(&mut io::stdout(), &script)?;
        }
        Command::Plugin(request) => plugin::run(&request)?,
        Command::Pane(request) => pane::run(settings, &request)?,
        Command::Hook => return Ok(hook::run()),
        Command::Statusline => statusline::run(settings.ok().as_ref()),
    }
    Ok(ExitCode::SUCCESS)
}
