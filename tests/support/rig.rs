//! A scratch home in which the binary runs, or the library with a made-up clock.
//!
//! Give it times in the past: a file counts as having grown at the earlier of `now` and its own change time.

use std::{
    collections::BTreeMap,
    env,
    fs::{self, OpenOptions},
    io::Write as _,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use claude_agent_exporter::{
    app::{
        config,
        config::{Options, Settings},
        serve::Follower,
    },
    base::PROGRAM,
    engine::{history::History, ingest::Ingester},
    export::{
        metrics::Registry,
        traces::{Style, Tracer},
    },
    model::{
        pricing::Prices,
        tree::{Detail, Tree},
        units::Time,
    },
    present::report::{Report, Request},
    sources::{Folders, claude},
    store::Store,
};
use opentelemetry_sdk::trace::SpanData;
use serde_json::Value;
use tempfile::TempDir;

use super::{Scrape, Write};

pub struct Rig {
    home: TempDir,
    /// They name the places that the binary finds by itself in this home.
    pub settings: Settings,
}

/// One run of `serve`, a step at a time.
pub struct Serving<'a> {
    pub follower: Follower<'a>,
    pub registry: &'a Registry,
    pub store: &'a Store,
}

impl Rig {
    pub fn new() -> Rig {
        let home = TempDir::new().unwrap();
        let path = home.path();
        fs::create_dir_all(path.join(".claude/projects")).unwrap();
        let settings = Settings {
            replaced_config: None,
            options: Options::default(),
            folders: Folders { named: vec![claude::home(path.join(".claude"))], assumed: Vec::new() },
            are_own_folders: true,
            state_dir: path.join(".local/state").join(PROGRAM),
            config_file: path.join(".config").join(PROGRAM).join("config.toml"),
            config_files: Vec::new(),
            flags: Default::default(),
            prices: Arc::default(),
            labels: BTreeMap::new(),
            orders_dir: config::orders_dir(path),
            otel: BTreeMap::new(),
        };
        Rig { home, settings }
    }

    pub fn holding(writes: &[Write]) -> Rig {
        let rig = Rig::new();
        rig.write(writes);
        rig
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn claude_dir(&self) -> PathBuf {
        self.home().join(".claude")
    }

    /// Saves a config file for the binary, and takes it on for the library.
    pub fn configure(&mut self, config: &str) {
        put(&self.settings.config_file, config.as_bytes());
        self.settings.options = toml::from_str(config).unwrap();
        self.settings.prices = Prices::with(&self.settings.options.prices).unwrap().into();
        self.settings.labels = self.settings.options.labels.clone();
    }

    /// Writes a file, given from the home folder on.
    pub fn put(&self, path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        put(&self.home().join(path), bytes.as_ref());
    }

    pub fn write(&self, writes: &[Write]) {
        for write in writes {
            let path = self.claude_dir().join(&write.path);
            if write.replace {
                let temporary = path.with_extension("json.tmp.0");
                put(&temporary, &write.bytes);
                fs::rename(temporary, path).unwrap();
            } else {
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                OpenOptions::new().create(true).append(true).open(path).unwrap().write_all(&write.bytes).unwrap();
            }
        }
    }

    /// The binary, in UTC and with no inherited variable that it could act on.
    pub fn command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_claude-agent-exporter"));
        command.env_clear().current_dir(self.home()).env("TZ", "UTC");
        command.envs(["PATH", "SYSTEMROOT", "LLVM_PROFILE_FILE"].iter().filter_map(|&k| Some((k, env::var_os(k)?))));
        command.envs(["HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"].map(|name| (name, self.home())));
        command
    }

    pub fn store(&self) -> Store {
        Store::open(&self.settings.state_dir).unwrap()
    }

    /// How many spans were sent, and how many refused.
    pub fn span_counts(&self) -> (u64, u64) {
        self.store().delivery_counts().unwrap().get("span").map_or((0, 0), |counts| (counts.sent, counts.refused))
    }

    /// Calling it again is a restart.
    pub fn serve<T>(&self, started: Time, run: impl FnOnce(&mut Serving) -> T) -> T {
        let (store, registry) = (self.store(), self.settings.registry());
        let follower = Follower::new(&store, &self.settings, &registry, started).unwrap().enforcing_budgets();
        run(&mut Serving { follower, registry: &registry, store: &store })
    }

    /// Reads what is new, as `report` does, and shows the history as of `now`.
    pub fn look<T>(&self, now: Time, look: impl FnOnce(&mut History) -> T) -> T {
        let store = self.store();
        let mut ingester = Ingester::new(&store, self.settings.folders.clone()).unwrap();
        ingester.read_all(&store, now, &mut |_, _| true).unwrap();
        look(&mut self.settings.setup().history(&store, now).unwrap())
    }

    /// `report --json`.
    pub fn report(&self, now: Time) -> Value {
        self.look(now, |history| {
            let (request, mut out) = (Request { json: true, ..Request::default() }, Vec::new());
            Report::new(history, &request).unwrap().write(&mut out).unwrap();
            serde_json::from_slice(&out).unwrap()
        })
    }

    /// Oldest first.
    pub fn trees(&self, now: Time) -> Vec<Tree> {
        self.look(now, |history| {
            let families = history.store.families(Time(i64::MIN)).unwrap();
            let mut trees: Vec<Tree> = families.iter().map(|one| history.tree(one.id, Detail::Full).unwrap()).collect();
            trees.sort_by_key(|tree| tree.turns.first().map(|turn| turn.work.start));
            trees
        })
    }

    /// The spans of every turn that has closed.
    pub fn spans(&self, now: Time) -> Vec<SpanData> {
        let (style, mut spans) = (self.settings.span_style(), Vec::new());
        for tree in &self.trees(now) {
            let tracer = Tracer::new(tree, &style);
            for turn in tree.turns.keys().filter(|&turn| tree.turns[turn].work.closed) {
                let plan = tracer.plan(turn);
                spans.extend((0..plan.nodes.len()).map(|node| tracer.span(&plan, node)));
            }
        }
        spans
    }
}

impl Serving<'_> {
    /// Reads and books what is new, and is then scraped.
    pub fn scrape(&mut self, now: Time) -> Scrape {
        self.follower.catch_up(now).unwrap();
        Scrape::parse(String::from_utf8(self.registry.scrape(now)).unwrap())
    }
}

fn put(path: &Path, bytes: &[u8]) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}
