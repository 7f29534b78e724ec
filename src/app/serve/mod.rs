//! `serve`: one thread follows the files, one sends each signal, and this one answers HTTP.

mod connections;
mod follower;
mod following;
mod http;
mod reloading;
mod scrapes;
mod threads;

use std::{
    io::ErrorKind,
    net::TcpListener,
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Context as _, Result, anyhow, ensure};
use connections::Connections;
pub use follower::Follower;
use reloading::ConfigChanged;
use scrapes::Scrapes;
use threads::Threads;
use tracing::{info, warn};

use crate::{
    app::{
        config::{ConfigWatch, Settings},
        senders::{Senders, Sending},
    },
    base::{LARGEST_SETTINGS_FILE, Locked, Secret, Stop, clock, descriptors, read_text},
    engine::{
        serving::{Hold, StateRemoved},
        trees::Trees,
        watch::Events,
    },
    export::{
        metrics::{Pusher, Registry},
        otlp::Signal,
    },
    guard::notify::Sender,
    model::tree::Context,
    present::web::{Link, Page},
    store,
};

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:10094";
/// How long the threads get to finish what they are doing. Whatever is cut off is done again at the next start.
const FAREWELL: Duration = Duration::from_secs(3);

struct Shared {
    settings: Arc<Settings>,
    registry: Registry,
    scrapes: Scrapes,
    /// What the follower publishes for the page and the API.
    trees: Arc<Trees>,
    metrics_token: Option<Secret>,
    /// For a second `serve` to name.
    who: String,
    /// The follower's, as of its last step.
    context: Mutex<Option<Context>>,
    stop: Stop,
}

/// Runs until Ctrl-C, SIGTERM or SIGHUP.
pub fn run(settings: Settings) -> Result<()> {
    let mut watch = ConfigWatch::new(settings.flags.clone(), settings.otel.clone());
    let (mut settings, mut listeners) = (Arc::new(settings), Vec::new());
    loop {
        // Each thread, and the page, holds something of the settings and the state folder, so all of them start again.
        match serve(&settings, &mut listeners, &mut watch) {
            Err(fault) if fault.is::<StateRemoved>() => {}
            Err(fault) => settings = fault.downcast::<ConfigChanged>()?.settle(settings),
            Ok(()) => return Ok(()),
        }
    }
}

/// `listeners` are opened the first time, and stay open from one start to the next.
fn serve(settings: &Arc<Settings>, listeners: &mut Vec<TcpListener>, watch: &mut ConfigWatch) -> Result<()> {
    let connections = Connections::new(descriptors::raise_limit());
    let registry = settings.registry();
    let Senders { deliveries, metrics } = Senders::of(settings, None, Some(&registry))?;
    let senders = settings.notification_senders()?;
    let metrics_token = settings.options.web.metrics_token_file.as_deref().map(read_token).transpose()?;
    let hold = Hold::take(&settings.state_dir)?;
    if listeners.is_empty() {
        *listeners = listen(settings)?;
    }
    let addresses = listeners.iter().map(TcpListener::local_addr).collect::<Result<Vec<_>, _>>()?;
    let who = format!("process {}, on {}", std::process::id(), addresses[0]);
    let events = Events::new(settings.options.no_file_events != Some(true));
    let shared = Arc::new(Shared {
        trees: Arc::new(Trees::waking(events.waker())),
        settings: settings.clone(),
        registry,
        scrapes: Scrapes::default(),
        metrics_token,
        who,
        context: Mutex::default(),
        stop: Stop::default(),
    });
    let page = Page::new(settings.page(), shared.trees.clone())
        .inspect_err(|fault| warn!("there is no page until the next start: {}", store::explain(fault)))
        .ok();

    let page_address = addresses.iter().copied().find(|address| page.is_some() && address.ip().is_loopback());
    if let Err(fault) = Link::announce(&settings.state_dir, page_address) {
        warn!("`open` will not find the page: {fault:#}");
    }

    settings.folders.named.iter().for_each(|folder| info!("watching {}", folder.path.display()));
    for address in &addresses {
        info!("metrics at http://{address}/metrics");
        page.iter()
            .filter(|_| address.ip().is_loopback())
            .for_each(|page| info!("the page is at {}", page.link(*address)));
    }
    deliveries.iter().for_each(|delivery| info!("{}s go to {}", delivery.item, delivery.endpoint()));
    if settings.endpoint(Signal::Traces)?.is_none() {
        info!("spans go nowhere; to send them, give --otlp-endpoint");
    }
    metrics.iter().for_each(|pusher| info!("metrics are pushed to {}", pusher.client.endpoint));
    senders.iter().for_each(|sender| info!("notifications go to the {}", sender.name()));
    settings.ignored_variables().into_iter().for_each(|note| warn!("{note}"));

    let waker = events.waker();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let _entered = runtime.enter();
    let mut signal = std::pin::pin!(signal()?);
    let mut threads = Threads::new();
    threads.spawn("following the transcripts", {
        let shared = shared.clone();
        move || following::run(&shared, events, hold)
    });
    let mut spawn = |task: &str, work: Box<dyn FnOnce(&Shared) + Send>| {
        let shared = shared.clone();
        threads.spawn(task, move || {
            work(&shared);
            Ok(())
        });
    };
    for delivery in deliveries {
        spawn(&format!("sending {}s", delivery.item), Box::new(|shared| shared.sending().deliver(&mut { delivery })));
    }
    if let Some(pusher) = metrics {
        spawn("pushing metrics", Box::new(|shared| push_metrics(shared, pusher)));
    }
    for sender in senders {
        spawn("notifying", Box::new(|shared| notify(shared, sender)));
    }
    for (listener, address) in listeners.iter().zip(addresses) {
        listener.set_nonblocking(true)?;
        let router = http::router(&shared, page.as_ref().filter(|_| address.ip().is_loopback()).map(Page::router));
        let listener = tokio::net::TcpListener::from_std(listener.try_clone()?)?;
        threads.spawn_task("answering HTTP", http::accept(listener, router, connections.clone()));
    }
    let outcome = runtime.block_on(async {
        tokio::select! {
            () = &mut signal => Ok(()),
            change = reloading::next_change(watch) => Err(change),
            failure = threads.first_failure() => Err(failure),
        }
    });

    shared.stop.set();
    waker.now();
    threads.join(FAREWELL);
    // A signal that came meanwhile must not be lost to a new start.
    let is_signalled = || runtime.block_on(tokio::time::timeout(Duration::from_millis(1), signal)).is_ok();
    let is_change = outcome.as_ref().is_err_and(|fault| fault.is::<ConfigChanged>());
    let outcome = if is_change && is_signalled() { Ok(()) } else { outcome };
    runtime.shutdown_background();
    outcome.inspect(|()| info!("stopped"))
}

fn push_metrics(shared: &Shared, mut pusher: Pusher) {
    shared.sending().push_metrics(&mut pusher);
    pusher.step(&shared.registry);
}

fn notify(shared: &Shared, mut sender: Sender) {
    while !shared.stop.wait(Sender::TICK) {
        sender.step(clock::now());
    }
}

fn listen(settings: &Settings) -> Result<Vec<TcpListener>> {
    let named = &settings.options.web.listen_address;
    let addresses = if named.is_empty() { &[DEFAULT_ADDRESS.to_owned()][..] } else { named };
    let bind = |address: &String| {
        // Prometheus's exporters write all interfaces as ":PORT".
        let full = address.trim().strip_prefix(':').map_or(address.trim().to_owned(), |port| format!("0.0.0.0:{port}"));
        TcpListener::bind(&full).map_err(|error| match error.kind() {
            ErrorKind::AddrInUse => anyhow!(
                "{full} is already in use; stop the program that has it, or choose another with --web.listen-address"
            ),
            _ => anyhow!(
                "cannot listen on {full}: {error}; give --web.listen-address as HOST:PORT, such as {DEFAULT_ADDRESS}"
            ),
        })
    };
    addresses.iter().map(bind).collect()
}

fn read_token(file: &Path) -> Result<Secret> {
    let token = read_text(file, LARGEST_SETTINGS_FILE).context("--web.metrics-token-file")?.trim().to_owned();
    ensure!(!token.is_empty(), "{} is empty; put the token for /metrics in it", file.display());
    Ok(Secret(token))
}

/// The handlers are in place once this returns.
#[cfg(unix)]
fn signal() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let hangup = (!is_ignored(libc::SIGHUP)).then(|| signal(SignalKind::hangup())).transpose()?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            Some(()) = async { hangup?.recv().await } => {}
        }
    })
}

/// As SIGHUP is under `nohup`. A handler would undo that.
#[cfg(unix)]
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: `sigaction` is plain data, and without a new action the call only reads the present one into it.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

#[cfg(not(unix))]
fn signal() -> Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { interrupt.recv().await.unwrap_or_default() })
}

impl Shared {
    fn publish(&self, context: &Context) {
        *self.context.locked() = Some(context.clone());
    }

    fn sending(&self) -> Sending<'_> {
        let since = self.settings.options.since.map(|asked| asked.start);
        Sending {
            state_dir: &self.settings.state_dir,
            since,
            registry: &self.registry,
            context: &self.context,
            stop: &self.stop,
        }
    }
}
