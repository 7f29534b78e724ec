//! `run`: wraps one command, as in a CI job. It keeps a store of its own, which ends with it.

mod child;
pub mod session_list;
mod sessions;

use std::{
    env,
    ffi::OsString,
    io::ErrorKind,
    path::Path,
    process::Command,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context as _, Result, ensure};
use child::Child;
use clap::Args;
use session_list::SessionList;
use sessions::Sessions;
use tracing::{error, info, warn};

use crate::{
    app::{
        commands::access::Access,
        config::Settings,
        senders::{Senders, Sending},
        serve::Follower,
    },
    base::{Locked, PROGRAM, Stop, clock, programs},
    engine::history::History,
    export::traces::TraceParent,
    guard::{
        Monitor,
        notify::{Sender, WEBHOOK_VARIABLE},
    },
    model::{
        text::counted,
        tree::{Context, Liveness, Process, QUIET},
        units::{Money, Time, Window},
    },
    sources::{self, claude},
    store::{self, Store},
};

const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// How long the notifications get once the command has ended.
const PATIENCE: Duration = Duration::from_secs(15);
/// A shell's exit codes for a command that it cannot start.
const CANNOT_EXECUTE: i32 = 126;
const NOT_FOUND: i32 = 127;
/// As for `report --fail-over`.
const HALTED: i32 = 3;

#[derive(Args, Clone, Debug)]
pub struct Request {
    /// Put the turns below this span, given in W3C's form [default: $TRACEPARENT]
    #[arg(long, value_name = "00-TRACE-SPAN-01")]
    traceparent: Option<TraceParent>,
    /// The command and its arguments, after --
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// Returns the command's exit code, unless it was halted. Once the command has started, no failure of ours ends it or changes that code.
pub fn run(settings: &Settings, request: &Request) -> Result<i32> {
    let flag = claude::NO_TRANSCRIPT_FLAG;
    ensure!(
        settings.options.budgets.is_empty() || request.command.iter().all(|word| word != flag),
        "no budget can hold with {flag}, since costs are read from the transcript; leave that flag out"
    );
    let registry = settings.registry();
    let mut signals = Senders::of(settings, request.traceparent.or_else(inherited_parent), Some(&registry))?;
    signals.deliveries.iter_mut().for_each(|delivery| delivery.hurry());
    let senders = settings.notification_senders()?;
    if let Some(usual) = settings.replaced_config.as_ref().filter(|file| matches!(file.table("budgets"), Ok(Some(_)))) {
        warn!(
            "the budgets in {} do not hold here; to keep them, name it with a further --config",
            usual.path.display()
        );
    }
    settings.ignored_variables().into_iter().for_each(|note| warn!("{note}"));

    let folder = tempfile::Builder::new().prefix("claude-agent-run-").tempdir();
    let folder = folder.context("cannot make a temporary folder")?;
    let (store, started) = (Store::open(&folder.path().join("store"))?, clock::now());
    let session_list = SessionList::at(folder.path());
    let follower = Follower::new(&store, settings, &registry, started)?.monitored(monitor(settings, started)?);
    let mut sessions = Sessions::new(follower, settings, &session_list, started);
    let child = match Child::start(&mut command(settings, request, folder.path())?) {
        Ok(child) => child,
        Err(failure) => {
            error!("cannot run {}: {failure}", request.command[0].display());
            return Ok(if failure.kind() == ErrorKind::NotFound { NOT_FOUND } else { CANNOT_EXECUTE });
        }
    };

    let has_ended = AtomicBool::new(false);
    thread::scope(|scope| {
        for sender in senders {
            scope.spawn(|| notify(sender, &has_ended));
        }
        let (context, stop) = (Mutex::default(), Stop::default());
        let sending = Sending {
            state_dir: store.folder(),
            since: Some(started),
            registry: &registry,
            context: &context,
            stop: &stop,
        };
        let code = signals.beside(&sending, || follow(child, &mut sessions, &context));
        let context = conclude(&mut sessions, &store, settings, started);
        has_ended.store(true, Ordering::Relaxed);
        signals.deliveries.iter_mut().for_each(|delivery| delivery.since = started);
        let if_not = "`export` can send them from the transcripts";
        let sent = context.and_then(|context| signals.drain(&History::new(&store, context), Some(&registry), if_not));
        let _ = sent.inspect_err(|failure| error!("{}", store::explain(failure)));
        if sessions.has_halted {
            error!("the command was halted or passed a limit that halts, so its work may be unfinished");
            return Ok(HALTED);
        }
        code
    })
}

/// W3C asks that a malformed parent be ignored.
fn inherited_parent() -> Option<TraceParent> {
    let text = env::var("TRACEPARENT").ok().filter(|text| !text.trim().is_empty())?;
    text.parse().inspect_err(|why| warn!("TRACEPARENT is ignored: {why}")).ok()
}

/// The budgets over all sessions begin from what this machine has spent so far. Only the hooks see what other sessions
/// spend from then on, so with such budgets they are not relieved.
fn monitor(settings: &Settings, now: Time) -> Result<Monitor> {
    let mut monitor = settings.monitor(now);
    if monitor.needs_history_since(now).is_none() {
        return Ok(monitor.relieving_hooks(settings.monitor_fingerprint()));
    }
    let mut access = Access::to_look(settings)?;
    access.catch_up()?;
    monitor.prepare(&access.history()?, &[])?;
    Ok(monitor)
}

fn command(settings: &Settings, request: &Request, folder: &Path) -> Result<Command> {
    let program = env::current_exe().context("cannot find this program's own path")?;
    let plugin = claude::inject_hooks(&folder.join("plugin"), &program, &["hook", session_list::FLAG]);
    let mut command = programs::command(&request.command[0]);
    command.args(&request.command[1..]).envs([plugin.context("cannot write the hooks for Claude Code")?]);
    command.env(session_list::VARIABLE, folder).env_remove(WEBHOOK_VARIABLE);
    // They were taken out of this process's environment at its start, and may be meant for Claude Code.
    command.envs(settings.otel.iter().map(|(name, value)| (name, &value.0)));
    // Should this process die or fall behind, the hook goes on with the same budgets.
    let files = settings.own_config_files().map(|file| Ok(std::path::absolute(file)?.into_os_string()));
    command.env("CLAUDE_AGENT_EXPORTER_CONFIG", files.collect::<Result<Vec<_>>>()?.join(",".as_ref()));
    Ok(command)
}

/// Returns when the command has ended.
fn follow(mut child: Child, sessions: &mut Sessions, context: &Mutex<Option<Context>>) -> Result<i32> {
    let mut can_follow = true;
    loop {
        let (began, code) = (Instant::now(), child.poll().context("cannot wait for the command")?);
        sessions.look_at_processes(&mut child, clock::now());
        if can_follow && let Err(failure) = sessions.step(clock::now()) {
            error!("{}. The command goes on, and its hooks hold the budgets", store::explain(&failure));
            can_follow = false;
        }
        *context.locked() = can_follow.then(|| sessions.follower.context.clone());
        sessions.look_for_halts(clock::now());
        if let Some(code) = code {
            child.stop_catching();
            return Ok(code);
        }
        thread::sleep((4 * began.elapsed()).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
    }
}

fn notify(mut sender: Sender, has_ended: &AtomicBool) {
    while !has_ended.load(Ordering::Relaxed) {
        sender.step(clock::now());
        thread::sleep(Sender::TICK);
    }
    if !sender.drain(PATIENCE, true) {
        warn!("notifications still wait for the {}; `{PROGRAM} notify --flush` tries again", sender.name());
    }
}

/// Says what the command cost, and returns the context in which all of its work has closed.
fn conclude(sessions: &mut Sessions, store: &Store, settings: &Settings, started: Time) -> Result<Context> {
    // No line is on its way any more, so the usual wait for one is skipped.
    let last_line = History::new(store, sessions.follower.context.clone()).summaries()?.iter().map(|one| one.end).max();
    sessions.step(clock::now().max(last_line.unwrap_or_default()) + QUIET + Duration::from_secs(1))?;
    let mut history = History::new(store, sessions.follower.context.clone());
    // Work can be left without an ending, and without a process that would tell that it is over.
    let open = sources::processes(&sessions.follower.ingester.homes);
    let mut unfinished = history.summaries()?;
    unfinished.retain(|session| session.busy && open.iter().all(|process| process.session != session.id));
    let gone =
        unfinished.into_iter().map(|one| Process { session: one.id, started: Time(0), liveness: Liveness::Gone });
    history.context.processes = gone.chain(open).collect();

    let own = Context { window: Window { since: started, ..Window::ALL }, ..history.context.clone() };
    let summaries = History::new(store, own).summaries()?;
    if summaries.is_empty() {
        warn!("the command left no transcript of a Claude Code session, so nothing was followed");
    } else {
        let (bill, turns): (Money, u64) =
            (summaries.iter().map(|one| one.bill()).sum(), summaries.iter().map(|one| one.turns).sum());
        let cost = settings.currency().cost(bill, summaries.iter().any(|one| one.incomplete));
        let lack = if summaries.iter().any(|one| one.lacks_side_calls) { ", with side calls missing" } else { "" };
        info!("{} in {} cost {cost}{lack}", counted(turns, "turn"), counted(summaries.len() as u64, "session"));
    }
    Ok(history.context)
}
