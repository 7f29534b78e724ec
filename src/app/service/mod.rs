//! `service`: has the system start `serve` for this user at each login.
//!
//! The `service-manager` crate does not serve here: it quotes no paths for systemd, cannot show what it would write,
//! and on Windows installs a system service, which cannot read the user's transcripts.

mod launchd;
mod systemd;
mod windows;

use std::{
    env, fs,
    io::{Write, stdout},
    path::{Path, PathBuf},
    process::{Command, ExitCode, Stdio},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Args, Subcommand, ValueEnum};
use etcetera::BaseStrategy;
use tracing::warn;

use crate::{
    app::config::{Options, Settings, VARIABLE_PREFIX, user_folders},
    base::{Lock, PROGRAM, programs::own_entry_on_path},
    export::otlp::Signal,
    model::fact::CodingAgent,
    sources::claude,
};

/// What `systemctl status` answers for a service that does not run.
const NOT_RUNNING: u8 = 3;
const NOTICE: &str = "Written by `claude-agent-exporter service install`, which replaces this file.";

#[derive(Args, Clone, Debug)]
pub struct Request {
    #[command(subcommand)]
    action: Action,
    /// The service manager [default: this system's]
    #[arg(long, global = true)]
    manager: Option<Kind>,
}

#[derive(Subcommand, Clone, Debug)]
enum Action {
    /// Start `serve` now and at each login, with this binary and your config
    Install {
        /// Print the file and the commands, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Say whether the service is installed and running
    Status,
    /// Stop the service and remove it; the store and the config stay
    Uninstall {
        /// Print the commands, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
}

#[derive(ValueEnum, Clone, Copy, Debug)]
enum Kind {
    Systemd,
    Launchd,
    Windows,
}

/// Gives the service file's text, for the program and its arguments.
type Render = Box<dyn Fn(&[String]) -> Result<String>>;

/// All that differs between service managers.
struct Manager {
    file: PathBuf,
    render: Render,
    encode: fn(&str) -> Vec<u8>,
    start: Vec<Step>,
    stop: Vec<Step>,
    /// Run once the file is gone.
    forget: Vec<Step>,
    query: Step,
    /// A line of what `query` prints for a service that runs.
    running: &'static str,
    /// Where the log is, and whatever else is worth knowing.
    advice: String,
}

struct Step {
    words: Vec<String>,
    on_failure: OnFailure,
}

#[derive(Clone, Copy, PartialEq)]
enum OnFailure {
    GiveUp,
    /// It fails if there is nothing to do.
    GoOn,
    /// The step before it ends in the background.
    Retry,
}

/// Only `install` needs the config to be sound.
pub fn run(settings: Result<Settings>, request: &Request) -> Result<ExitCode> {
    let base = user_folders()?;
    let manager = match request.manager.unwrap_or(Kind::OWN) {
        Kind::Systemd => systemd::manager(&base.config_dir()),
        Kind::Launchd => launchd::manager(base.home_dir()),
        Kind::Windows => windows::manager(&base.data_dir()),
    };
    let (text, code) = match request.action {
        Action::Install { dry_run } => {
            let settings = settings?;
            let text = (manager.render)(&serve_command(&settings, base.home_dir())?)?;
            if !dry_run && Lock::is_held(&settings.state_dir, "serve") && !manager.is_running().unwrap_or(false) {
                warn!("a `serve` is running already; the service cannot start until you have stopped that one");
            }
            (if dry_run { manager.preview(&text) } else { manager.install(&text)? }, ExitCode::SUCCESS)
        }
        Action::Uninstall { dry_run } => (manager.uninstall(dry_run)?, ExitCode::SUCCESS),
        Action::Status => manager.status(),
    };
    writeln!(stdout(), "{text}")?;
    Ok(code)
}

impl Kind {
    const OWN: Kind = match () {
        () if cfg!(target_os = "macos") => Kind::Launchd,
        () if cfg!(windows) => Kind::Windows,
        () => Kind::Systemd,
    };
}

/// A service does not see the shell's variables, so the folders that they chose are named. Those that the config file
/// chose are not, so that an edit there takes effect.
fn serve_command(settings: &Settings, home: &Path) -> Result<Vec<String>> {
    // The service would only fail at each start.
    settings.options.notify.targets()?;
    for signal in Signal::ALL {
        settings.endpoint(signal)?;
    }
    let mut words = vec![as_word(&own_path()?)?, "serve".into()];
    let mut add = |flag: &str, path: &Path| as_word(path).map(|path| words.extend([flag.to_owned(), path]));
    let flags = settings.flags.over(Options::default())?;
    settings.own_config_files().try_for_each(|file| add("--config", file))?;
    let named = claude::own_homes(&settings.folders.named);
    let is_moved = settings.options.claude_dir.is_empty() && !named.contains(&home.join(".claude"));
    let folders = if is_moved { &named } else { &flags.claude_dir };
    folders.iter().try_for_each(|folder| add("--claude-dir", folder))?;
    // A service gets neither this command's flags nor $CODEX_HOME.
    let is_configured = flags.codex_dir.is_empty() && flags.codex.is_none() && env::var_os("CODEX_HOME").is_none();
    let mut of_codex =
        settings.folders.named.iter().filter(|home| home.coding_agent == CodingAgent::Codex && !is_configured);
    of_codex.try_for_each(|home| add("--codex-dir", &home.path))?;
    if flags.state_dir.is_some() || (settings.options.state_dir.is_none() && env::var_os("XDG_STATE_HOME").is_some()) {
        add("--state-dir", &settings.state_dir)?;
    }
    let names = env::vars_os().filter(|(_, value)| !value.is_empty()).filter_map(|(name, _)| name.into_string().ok());
    let is_lost = |name: &String| {
        name.strip_prefix(VARIABLE_PREFIX).is_some_and(|key| !["CONFIG", "CLAUDE_DIR", "STATE_DIR"].contains(&key))
    };
    for name in names.filter(is_lost) {
        warn!("the service will not see {name}; put that setting in {}", settings.config_file.display());
    }
    Ok(words)
}

/// Prefers a link on the `PATH` that leads to this program. Homebrew's link outlasts an upgrade, and its target does not.
fn own_path() -> Result<PathBuf> {
    let program = env::current_exe().context("cannot find this program's own path")?;
    if program.components().any(|folder| folder.as_os_str() == "_npx") {
        warn!(
            "this program lies in npx's cache, which npm may clear; `npm install -g {PROGRAM}` gives it a lasting place"
        );
    }
    Ok(own_entry_on_path().unwrap_or(program))
}

fn as_word(path: &Path) -> Result<String> {
    let word = std::path::absolute(path)?.into_os_string().into_string().ok();
    let word = word.filter(|word| !word.contains(char::is_control));
    word.with_context(|| format!("a service file cannot hold the path {path:?}; use one of plain text"))
}

impl Manager {
    fn preview(&self, text: &str) -> String {
        format!("Would write {}:\n\n{text}\nWould run:\n{}", self.file.display(), listed(&self.start))
    }

    fn install(&self, text: &str) -> Result<String> {
        let before = fs::read(&self.file).ok();
        // NULs are dropped, since the file for Windows is in UTF-16.
        let is_ours = |bytes: &[u8]| String::from_utf8_lossy(bytes).replace('\0', "").contains(NOTICE);
        if let Some(own) = before.as_deref().filter(|&bytes| !is_ours(bytes)) {
            let copy = self.file.with_added_extension("bak");
            fs::write(&copy, own).with_context(|| format!("cannot write {}", copy.display()))?;
            warn!("{} was not written by this command; it is kept as {}", self.file.display(), copy.display());
        }
        let written =
            fs::create_dir_all(self.file.with_file_name("")).and_then(|()| fs::write(&self.file, (self.encode)(text)));
        written.with_context(|| format!("cannot write {}", self.file.display()))?;
        if let Err(error) = self.start.iter().try_for_each(Step::run) {
            // A file that stays would pass for an installed service.
            before.map_or_else(|| fs::remove_file(&self.file), |bytes| fs::write(&self.file, bytes))?;
            bail!("{error:#}\nThe service is not installed. `{PROGRAM} serve` does the same work in the foreground");
        }
        Ok(format!("Installed {} and started the service.\n{}", self.file.display(), self.advice))
    }

    fn uninstall(&self, dry_run: bool) -> Result<String> {
        if !self.file.exists() {
            return Ok("The service is not installed.".to_owned());
        }
        if dry_run {
            return Ok(format!("Would run:\n{}\nWould remove {}", listed(&self.stop), self.file.display()));
        }
        self.stop.iter().try_for_each(Step::run)?;
        fs::remove_file(&self.file).with_context(|| format!("cannot remove {}", self.file.display()))?;
        self.forget.iter().try_for_each(Step::run)?;
        Ok(format!("Stopped the service and removed {}. The store and the config stay.", self.file.display()))
    }

    fn is_running(&self) -> Result<bool> {
        Ok(self.query.output()?.lines().any(|line| line.trim() == self.running))
    }

    fn status(&self) -> (String, ExitCode) {
        if !self.file.exists() {
            return (
                format!("The service is not installed; `{PROGRAM} service install` does that."),
                NOT_RUNNING.into(),
            );
        }
        let (state, code) = match self.is_running() {
            Ok(true) => ("running".to_owned(), ExitCode::SUCCESS),
            Ok(false) => ("not running".to_owned(), NOT_RUNNING.into()),
            Err(error) => (format!("not running ({error:#})"), NOT_RUNNING.into()),
        };
        (format!("The service in {} is {state}.\n{}", self.file.display(), self.advice), code)
    }
}

impl Step {
    fn new(words: &[&str], on_failure: OnFailure) -> Step {
        Step { words: words.iter().map(|&word| word.to_owned()).collect(), on_failure }
    }

    fn run(&self) -> Result<()> {
        let mut outcome = self.output();
        for _ in 0..10 {
            if outcome.is_err() && self.on_failure == OnFailure::Retry {
                thread::sleep(Duration::from_millis(500));
                outcome = self.output();
            }
        }
        if self.on_failure == OnFailure::GoOn { Ok(()) } else { outcome.map(drop) }
    }

    fn output(&self) -> Result<String> {
        let output = Command::new(&self.words[0]).args(&self.words[1..]).stdin(Stdio::null()).output();
        let output = output.map_err(|error| anyhow!("cannot run {}: {error}", self.words[0]))?;
        let said = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "`{}` failed: {}", self.words.join(" "), said.trim());
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

fn listed(steps: &[Step]) -> String {
    steps.iter().map(|step| format!("  {}", step.words.join(" "))).collect::<Vec<_>>().join("\n")
}

fn utf8(text: &str) -> Vec<u8> {
    text.as_bytes().to_vec()
}
