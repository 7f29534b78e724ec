//! Flags over variables over the config files, checked once and turned into settings.

mod files;
mod flags;
mod folders;
mod options;
mod watch;

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail};
use etcetera::BaseStrategy;
pub use files::{ConfigFile, imported_prices_file, read_imported_prices};
pub use flags::{Flags, VARIABLE_PREFIX};
pub use folders::unfollowed_hints;
pub use options::Options;
pub use watch::ConfigWatch;

use crate::{
    base::{PROGRAM, Secret},
    engine::{Setup, privacy},
    export::{
        metrics::{Identity, Policy, Registry},
        otlp::{self, Endpoint, Signal},
        traces::Style,
    },
    guard::{
        Lookout, Monitor, Orders, RecordedLimits,
        notify::{EventBuilder, Notifier, Sender, WEBHOOK_VARIABLE},
    },
    model::{
        pricing::Prices,
        text::plain,
        units::{Key, Time},
    },
    present::web::PageSettings,
    sources::{Folders, Home, claude},
    store::Store,
    view::Currency,
};

/// Labels that the exporter, or Prometheus, sets itself.
#[rustfmt::skip]
const RESERVED_LABELS: &[&str] = &[
    "job", "instance", "le", "quantile", "store_id", "user", "project_name", "agent_type", "origin", "model", "type",
    "parent_type", "status", "from_type", "to_type", "outcome", "tool", "agent_id", "session_id", "parent_id", "task",
    "workflow", "phase", "trace_id", "from", "to", "reason", "version", "rule", "action", "late_history",
    "cause", "detail", "title", "branch", "window", "coding_agent",
];

#[derive(Clone, Debug)]
pub struct Settings {
    pub options: Options,
    pub folders: Folders,
    /// They are the user's own, and not some that a flag points at.
    pub are_own_folders: bool,
    pub state_dir: PathBuf,
    /// The config that is the user's to edit, whether or not it exists.
    pub config_file: PathBuf,
    /// Every config that was looked for, the system's first.
    pub config_files: Vec<ConfigFile>,
    /// The user's usual config, if another has taken its place.
    pub replaced_config: Option<ConfigFile>,
    pub flags: Flags,
    pub prices: Arc<Prices>,
    /// `--user` and `--label`.
    pub labels: BTreeMap<String, String>,
    /// Where stop orders lie.
    pub orders_dir: PathBuf,
    /// The `OTEL_EXPORTER_OTLP_*` variables that the program was started with.
    pub otel: BTreeMap<String, Secret>,
}

impl Settings {
    pub fn new(flags: Flags, otel: BTreeMap<String, Secret>) -> Result<Settings> {
        let base = user_folders()?;
        let config_files = ConfigFile::all(&flags.over(Options::default())?, &base);
        let config_file = config_files.last().map(|file| file.path.clone()).unwrap_or_default();
        let replaced_config = ConfigFile::replaced(&config_files, &base);
        let file = files::read(&config_files, replaced_config.as_ref(), base.home_dir())?;
        let own = folders::of(&file, base.home_dir())?;
        let mut options = flags.over(file)?;
        let webhook = env::var(WEBHOOK_VARIABLE).ok().filter(|address| !address.trim().is_empty());
        options.notify.webhook = webhook.map(Secret).or(options.notify.webhook);

        let folders = folders::of(&options, base.home_dir())?;
        let state_dir = options.state_dir.clone().unwrap_or_else(|| default_state_dir(&base));
        let prices = Prices::with_imported(read_imported_prices(&config_files)?, &options.prices)
            .with_context(|| format!("{}: [prices]", config_file.display()))?;
        // The hook also prices a session of the user's own folder where the config does not follow that.
        let homes = [claude::own_homes(&folders.homes()), claude::default_folders(base.home_dir())].concat();
        Ok(Settings {
            prices: claude::Policy::of_machine().apply(prices, homes).into(),
            are_own_folders: folders::are_own(&folders, &own, base.home_dir()),
            folders,
            state_dir,
            labels: labels(&options)?,
            orders_dir: orders_dir(base.home_dir()),
            config_file,
            config_files,
            replaced_config,
            flags,
            options,
            otel,
        })
    }

    /// For a command that only shows: `CLAUDE_CONFIG_DIR` asks for an account that the config's `claude_dir` lacks.
    /// For a sender, the config alone decides.
    pub fn with_asked_account(self) -> Result<Settings> {
        let Some(asked) = claude::named_folder().filter(|asked| claude::projects_in(asked).is_dir()) else {
            return Ok(self);
        };
        let is_followed = self.claude_homes().iter().any(|home| privacy::is_same_folder(home, &asked));
        if is_followed || !self.flags.over(Options::default())?.claude_dir.is_empty() {
            return Ok(self);
        }
        Settings::new(self.flags.with("claude-dir", asked), self.otel)
    }

    /// The user's config files that exist, for another process to read.
    pub fn own_config_files(&self) -> impl Iterator<Item = &Path> {
        self.config_files.iter().skip(1).map(|file| &*file.path).filter(|path| path.exists())
    }

    pub fn setup(&self) -> Setup {
        Setup {
            folders: self.folders.clone(),
            state_dir: self.state_dir.clone(),
            prices: self.prices.clone(),
            project_names: self.options.projects.clone(),
            privacy: self.options.privacy.clone(),
        }
    }

    /// Dollars, unless the user has named another.
    pub fn currency(&self) -> Currency {
        self.options.currency.clone().unwrap_or_default()
    }

    /// For `serve` and `run`. Only work done since `started` trips a budget.
    pub fn monitor(&self, started: Time) -> Monitor {
        Monitor::new(&self.options.budgets, Orders::at(&self.orders_dir), self.notifier(started), started)
            .of_config(self.config_key())
    }

    pub fn notification_senders(&self) -> Result<Vec<Sender>> {
        Sender::all(&self.options.notify, &self.options.privacy, &self.state_dir)
    }

    /// A target that is mistyped is reported by whoever sends to it.
    fn notifier(&self, now: Time) -> Option<Notifier> {
        Notifier::new(&self.options.notify, self.event_builder(), &self.state_dir, now).ok().flatten()
    }

    /// Equal in two processes that read the same config files, whatever those hold.
    pub fn config_key(&self) -> Key {
        let paths = self.config_files.iter().filter_map(|file| std::path::absolute(&file.path).ok());
        paths.fold(Key::default(), |key, path| key.with(path.as_os_str().as_encoded_bytes()))
    }

    /// Equal in two processes whose monitors would find the same in a session.
    pub fn monitor_fingerprint(&self) -> Key {
        let Options { budgets, notify, projects, .. } = &self.options;
        let periods = budgets.has_periods().then(|| {
            (&self.folders.named, jiff::tz::TimeZone::system().to_offset(crate::base::clock::now().timestamp()))
        });
        let rules =
            format!("{:?}", (env!("CARGO_PKG_VERSION"), budgets, periods, notify.has_targets(), notify.runaway));
        self.prices.fingerprint().and(projects.fingerprint().0).with(rules)
    }

    pub fn event_builder(&self) -> EventBuilder {
        let (content, user) = (self.options.content.unwrap_or_default(), self.labels.get("user").cloned());
        EventBuilder { content, user, ..EventBuilder::default() }
    }

    /// What every series has in common.
    pub fn identity(&self, store_id: Option<String>) -> Identity {
        let labels = self.labels.clone().into_iter().chain(store_id.map(|id| ("store_id".to_owned(), id)));
        Identity { labels: labels.collect(), content: self.options.content.unwrap_or_default() }
    }

    pub fn registry(&self) -> Registry {
        let policy = Policy { budgets: self.options.budgets.clone(), homes: self.claude_homes() };
        Registry::new(self.identity(None), &self.options.metrics, self.limits(), policy)
    }

    pub fn limits(&self) -> RecordedLimits {
        self.limits_beside(&self.state_dir)
    }

    /// For a store that may be a temporary one.
    pub fn limits_beside(&self, store_folder: &Path) -> RecordedLimits {
        let homes = [self.folders.homes(), self.folders.named.clone()].concat();
        RecordedLimits::of(&self.orders_dir, &self.claude_homes()).with_transcripts(store_folder, &homes)
    }

    /// Where the user has named Claude Code's folders, nothing of another is sent.
    pub fn may_send_from(&self) -> impl Fn(&Home) -> bool {
        let named = (!self.options.claude_dir.is_empty()).then(|| self.folders.homes());
        move |home| {
            named.as_ref().is_none_or(|all| all.iter().any(|one| privacy::is_same_folder(&one.path, &home.path)))
        }
    }

    /// A hook inherits `CLAUDE_CONFIG_DIR` from whichever account runs it, which tells nothing of the user's wishes. So
    /// unless the config names the folders, those of the latest `serve` decide.
    pub fn hook_may_send_from(&self, home: Home) -> bool {
        self.folders.homes().iter().any(|followed| privacy::is_same_folder(&followed.path, &home.path))
            && (!self.options.claude_dir.is_empty() || !privacy::is_served_without(&self.state_dir, &[home]))
    }

    /// Whether the usual folder has sessions too, and neither the config nor a `serve` has said which account is meant.
    pub fn is_undecided_account(&self, home: &Path) -> bool {
        let usual = etcetera::home_dir().map(|user_home| claude::usual_folder(&user_home));
        self.options.claude_dir.is_empty()
            && claude::named_folder().is_some()
            && !privacy::was_ever_served(&self.state_dir)
            && usual.is_ok_and(|usual| claude::projects_in(&usual).is_dir() && !privacy::is_same_folder(&usual, home))
    }

    /// Claude Code's folders, with those that hold no transcript yet.
    pub fn claude_homes(&self) -> Vec<PathBuf> {
        let homes = claude::own_homes(&self.folders.homes());
        if homes.is_empty() { claude::own_homes(&self.folders.named) } else { homes }
    }

    pub fn span_style(&self) -> Style {
        Style {
            content: self.options.content.unwrap_or_default(),
            labels: self.labels.clone(),
            no_call_spans: self.options.traces.no_call_spans.unwrap_or(false),
            readable_names: self.options.traces.readable_span_names.unwrap_or(false),
            parent: None,
        }
    }

    /// `None` unless the user has named one.
    pub fn endpoint(&self, signal: Signal) -> Result<Option<Endpoint>> {
        Endpoint::of(&self.options.otlp, &self.otel, signal)
    }

    /// A warning, if the environment names an endpoint or headers that are not used.
    pub fn ignored_variables(&self) -> Option<String> {
        otlp::ignored_variables(&self.options.otlp, &self.otel)
    }

    pub fn lookout(&self) -> Lookout {
        Lookout::new(&self.options.budgets, self.options.notify.runaway, Orders::at(&self.orders_dir))
            .with_limits(self.limits())
    }

    pub fn page(&self) -> PageSettings {
        PageSettings {
            setup: self.setup(),
            orders_dir: self.orders_dir.clone(),
            homes: self.claude_homes(),
            currency: self.currency(),
            lookout: self.lookout(),
            labels: self.labels.clone(),
            trace_url: self.options.web.trace_url.clone(),
        }
    }
}

/// The user's home, and the folders in it where programs keep their files.
pub fn user_folders() -> Result<impl BaseStrategy> {
    etcetera::choose_base_strategy().context("cannot find the home folder; set HOME")
}

fn default_state_dir(base: &impl BaseStrategy) -> PathBuf {
    // Windows has no such folder. Its roaming one may be a network share, so only a store that is there already stays.
    let on_windows = || if Store::exists(&base.data_dir().join(PROGRAM)) { base.data_dir() } else { base.cache_dir() };
    base.state_dir().unwrap_or_else(on_windows).join(PROGRAM)
}

/// It depends on the home folder alone, so that a shell, a service and Claude Code's hook always agree on it.
pub fn orders_dir(home: &Path) -> PathBuf {
    home.join(".local").join("state").join(PROGRAM).join("orders")
}

fn labels(options: &Options) -> Result<BTreeMap<String, String>> {
    let mut labels = options.labels.clone();
    for pair in &options.label {
        let (key, value) = pair.split_once('=').with_context(|| format!("--label {pair:?} is not KEY=VALUE"))?;
        labels.insert(key.trim().to_owned(), value.trim().to_owned());
    }
    for (key, value) in &labels {
        let valid = key.starts_with(|c: char| c.is_ascii_alphabetic())
            && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        match &**key {
            "user" => bail!("the label \"user\" is built in; set it with --user"),
            _ if RESERVED_LABELS.contains(&&**key) => bail!("the label {key:?} is built in; choose another name"),
            _ if !valid => bail!("{key:?} is no label name; use letters, digits and _, beginning with a letter"),
            _ if value.is_empty() => bail!("the label {key:?} has no value; give it one, or leave it out"),
            _ => {}
        }
    }
    let user = options.user.as_deref().map(str::trim).filter(|user| !user.is_empty());
    labels.extend(user.map(|user| ("user".into(), user.into())));
    Ok(labels.into_iter().map(|(key, value)| (key, plain(&value).into_owned())).collect())
}
