//! `demo`: `serve`, on a made-up session in a temporary folder.

use std::{
    collections::BTreeMap,
    env, fs,
    net::TcpListener,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use anyhow::{Context, Result};
use tracing::{error, info};

use crate::{
    app::{
        config::{Flags, Options, Settings, orders_dir},
        demo::Demo,
        serve::{self, DEFAULT_ADDRESS},
    },
    base::{PROGRAM, Secret, clock, programs::ScratchFolder},
    guard::Orders,
};

const TICK: Duration = Duration::from_millis(100);

pub fn run(mut flags: Flags, otel: BTreeMap<String, Secret>) -> Result<()> {
    let folder = ScratchFolder::new_in(&env::temp_dir()).context("cannot make a temporary folder for the demo")?;
    let home = folder.path();
    let mut demo = Demo::new(home, Orders::at(&orders_dir(home)), clock::now());
    demo.play_until(clock::now())?;

    // A config that the user did not name can hold their team's back end, where made-up costs must not land unasked.
    let empty = home.join("config.toml");
    fs::write(&empty, "")?;
    if flags.over(Options::default())?.config.is_empty() {
        flags = flags.with("config", &empty);
    }
    let flags = flags.with("system-config", &empty).with("claude-dir", demo.claude_dir());
    let flags = flags.with("state-dir", home.join("state"));
    let mut settings = Settings { orders_dir: orders_dir(home), ..Settings::new(flags, otel)? };
    settings.options.traces.readable_span_names.get_or_insert(true);
    let addresses = &mut settings.options.web.listen_address;
    if addresses.is_empty() && TcpListener::bind(DEFAULT_ADDRESS).is_err() {
        info!("{DEFAULT_ADDRESS} is in use, so the demo takes a free port");
        addresses.push("127.0.0.1:0".into());
    }

    info!("playing a made-up session; open the page, and stop the agent that runs away; Ctrl-C ends the demo");
    let folders = format!("--claude-dir {} --state-dir {}", demo.claude_dir().display(), settings.state_dir.display());
    info!("to see why it costs what it does, run in another terminal: {PROGRAM} report --why {folders}");
    info!("and to see what the money produced: {PROGRAM} report --outcomes {folders}");
    info!(
        "after `{PROGRAM} plugin install`, you can ask Claude about your own sessions: \"what did this branch cost?\""
    );
    let (playing, ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                if let Err(failure) = demo.play_until(clock::now()) {
                    return error!("{failure:#}");
                }
            }
        });
        let _until_serve_ends = playing;
        serve::run(settings)
    })
}
