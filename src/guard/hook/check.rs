//! Enforces the budgets and looks for runaways from within the hook, where no `serve` or `run` has just done so.
//!
//! It takes the first way that works: from the last check's headroom and the new lines, from the store, or from the
//! transcripts alone.

use std::{
    fs::File,
    path::Path,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::{lineage::Lineage, responses::Responses};
use crate::{
    base::{Lock, clock, within},
    engine::{
        Setup,
        ingest::{self, Checkpoint},
        session::FollowedSession,
    },
    guard::{
        Budgets, Monitor, Order, Orders,
        budgets::Headroom,
        notify::{EventBuilder, Notifier, Notify},
        orders::Note,
    },
    model::{
        tree::{Detail, Tree},
        units::{Key, Time},
    },
    sources::claude::{self, HookEvent, HookInput, Purpose, lineage::Pane},
};

// With the time for the settings, they stay below the ten seconds after which Claude Code ends the hook without a word.
const WITH_STORE: Duration = Duration::from_secs(3);
const WITHOUT_STORE: Duration = Duration::from_secs(4);
/// Claude Code has written a response by then.
const LATEST_LINE: Duration = Duration::from_millis(1500);
/// The lead of a team has written a line within this time.
const LONGEST_TEAM: Duration = Duration::from_secs(7 * 24 * 60 * 60);
/// An agent that outlived `/clear` has written to its former session's folder within this time.
const LONGEST_STEP: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone)]
pub struct Check {
    pub input: HookInput,
    pub orders: Orders,
    pub setup: Setup,
    pub budgets: Budgets,
    pub notify: Notify,
    pub event_builder: EventBuilder,
    /// Stands for the paths of the config files.
    pub config: Key,
    /// Equal in two processes whose monitors would find the same in a session.
    pub fingerprint: Key,
}

/// What one check leaves for the next.
#[derive(Serialize, Deserialize)]
struct LastCheck {
    fingerprint: Key,
    checkpoint: Checkpoint,
    headroom: Headroom,
    responses: Responses,
}

impl Check {
    /// A quick test, which needs no config.
    pub fn may_be_due(input: &HookInput, orders: &Orders) -> bool {
        let is_before_tool = matches!(input.event, Some(HookEvent::BeforeTool(_))) && orders.were_ever_placed();
        is_due(input, orders) || (is_before_tool && callers_orders(input, orders).any(|order| order.budget.is_some()))
    }

    /// Returns whether notifications wait that no process is sending.
    pub fn run(&self) -> Result<bool> {
        // A failure shows when the orders go on to hold.
        let has_withdrawn = self.withdraw_outdated_orders().unwrap_or(false);
        let is_due = has_withdrawn || (is_due(&self.input, &self.orders) && !self.is_done_elsewhere());
        if !is_due || (self.budgets.is_empty() && !self.notify.has_targets()) {
            return Ok(false);
        }
        let (mut setup, home) = (self.setup.clone(), claude::home(self.input.home()?));
        let is_followed = setup.folders.homes().contains(&home);
        let needs_store = self.budgets.has_periods() || Pane::of(self.input.transcript()?).is_some();
        if is_followed || !needs_store {
            let check = self.clone();
            let observe = move || check.observe_new_lines().map_or_else(|| check.observe(&check.setup), Ok);
            if let Ok(needs_sender) = within(WITH_STORE, observe) {
                return Ok(needs_sender);
            }
        }
        // The store may be damaged, locked or behind, or not for this folder. The transcripts have all that counts.
        let (check, scratch) = (self.clone(), TempDir::new().context("cannot make a temporary store")?);
        setup.state_dir = scratch.path().to_owned();
        setup.folders.named.extend((!is_followed).then_some(home));
        within(WITHOUT_STORE, move || check.observe(&setup))
    }

    /// A prompt is rare enough for a look at all orders, which finds those on agents that call no tool.
    fn withdraw_outdated_orders(&self) -> Result<bool> {
        let orders = match self.input.event {
            _ if !self.orders.were_ever_placed() => Vec::new(),
            Some(HookEvent::Prompt) => self.orders.standing(),
            _ => callers_orders(&self.input, &self.orders).collect(),
        };
        self.orders.withdraw_outdated(orders, self.config, &self.budgets, clock::now())
    }

    fn is_done_elsewhere(&self) -> bool {
        // Many agents write at once, and nobody would ever have seen the last line of all.
        let transcript = self.input.transcript.as_ref().filter(|_| self.input.agent.is_none());
        let written = transcript.and_then(|path| path.metadata().and_then(|file| file.modified()).ok()).map(Time::from);
        Monitor::keeps_up(&self.orders, &self.input.session, self.fingerprint, written, clock::now())
    }

    /// `None` if the whole tree is needed. At its end a session is read whole, and so gets into the store.
    fn observe_new_lines(&self) -> Option<bool> {
        let (Check { input, orders, .. }, now) = (self, clock::now());
        let mut last: LastCheck = orders.read_note(&input.session, Note::LastCheck)?;
        (last.fingerprint == self.fingerprint && input.event != Some(HookEvent::SessionEnd)).then_some(())?;
        let steps = last.checkpoint.advance(&self.setup, input.transcript().ok()?, &input.session, now)?.steps;
        let mut monitor = self.monitor(input.home().ok()?, now);
        monitor.observe_steps(&steps, &input.session, &mut last.headroom, now)?;
        for step in steps.iter().filter(|step| step.session == input.session) {
            let [before, after] = step.spends();
            last.responses.add(step.agent.as_ref(), after.calls.checked_sub(before.calls)?);
        }
        if !self.budgets.is_empty() {
            (!last.responses.lack_one(input, orders)).then_some(())?;
            last.responses.settle(input, orders);
        }
        // Without it, the next check reads the same lines again.
        let _ = orders.write_note(&input.session, Note::LastCheck, &last);
        Some(monitor.needs_sender())
    }

    fn observe(&self, setup: &Setup) -> Result<bool> {
        let (mut session, responses) = self.read_session(setup)?;
        let (id, now) = (&self.input.session, clock::now());
        session.look_around(self.orders.history(), now);
        let (tree, mut monitor) = (&session.refresh(now).tree, self.monitor(self.input.home()?, now));
        monitor.keep_local(session.sessions_kept_local());
        monitor.observe(tree, now);
        // The session's own budgets went first, since this can take long.
        let mut recent = None;
        if let Some(since) = monitor.needs_history_since(now) {
            let store = setup.store_with_work_since(since, now)?;
            monitor.note_unreadable(&recent.insert(setup.recent_files(&store, since)?).unreadable, now);
            monitor.prepare(&setup.history(&store, now)?, &[])?;
            monitor.observe(tree, now);
        }
        // All the rest only saves the next check some time.
        let _ = (session.keep(now), self.orders.remove_note(id, Note::LastCheck));
        if let Some(headroom) = monitor.headroom(tree, id, now).filter(|_| setup.state_dir == self.setup.state_dir)
            && let Ok(checkpoint) = session.checkpoint(tree, id, recent)
        {
            let last = LastCheck { fingerprint: self.fingerprint, checkpoint, headroom, responses };
            let _ = self.orders.write_note(id, Note::LastCheck, &last);
        }
        Ok(monitor.needs_sender())
    }

    fn read_session(&self, setup: &Setup) -> Result<(FollowedSession, Responses)> {
        let (Check { input, orders, .. }, transcript) = (self, self.input.transcript()?);
        if transcript.is_file() {
            File::open(transcript).with_context(|| format!("cannot read {}", transcript.display()))?;
        }
        // Only a store ties a teammate in a pane to its lead, and an agent to its lines from before `/clear`.
        let open = |tied_within: Option<Duration>| {
            tied_within.map(|span| setup.store_with_work_since(clock::now() - span, clock::now())).transpose()?;
            let session = FollowedSession::open(setup, transcript, &input.session, Detail::Figures)?;
            ensure!(tied_within.is_none() || session.store.is_some(), "the store cannot be used");
            Ok(session)
        };
        let is_pane = Pane::of(transcript).is_some();
        let mut session = open(is_pane.then_some(LONGEST_TEAM))?;
        if has_agent_without_beginning(&session.refresh(clock::now()).tree) {
            drop(session);
            session = open(Some(LONGEST_STEP))?;
        }
        let began = Instant::now();
        loop {
            let responses = Responses::of(&session.refresh(clock::now()).tree, is_pane);
            if self.budgets.is_empty() {
                return Ok((session, responses));
            }
            if !responses.lack_one(input, orders) || began.elapsed() > LATEST_LINE {
                responses.settle(input, orders);
                return Ok((session, responses));
            }
            thread::sleep(Duration::from_millis(20));
            session.files.read(None)?;
        }
    }

    fn monitor(&self, home: &Path, now: Time) -> Monitor {
        // A queue takes each event once, but a `serve` with another state folder has queues of its own.
        let state_dir = &self.setup.state_dir;
        let would_repeat = Monitor::serve_notifies(&self.orders, home) && !Lock::is_held(state_dir, ingest::LOCK);
        let notifier = Notifier::new(&self.notify, self.event_builder.clone(), state_dir, now).ok().flatten();
        // Each call of the hook is a new process, so all recent work counts as current.
        Monitor::new(&self.budgets, self.orders.clone(), notifier.filter(|_| !would_repeat), Time(0))
            .of_config(self.config)
            .in_folder(home)
    }
}

fn is_due(input: &HookInput, orders: &Orders) -> bool {
    match input.event {
        Some(HookEvent::AfterResponse(_) | HookEvent::Prompt | HookEvent::SessionEnd) => true,
        // An earlier call could leave no ban on spawns.
        Some(HookEvent::BeforeTool(Purpose::Spawn)) => orders.lost_heartbeat(&input.session),
        _ => false,
    }
}

fn callers_orders(input: &HookInput, orders: &Orders) -> impl Iterator<Item = Order> {
    let Lineage { agents, session } = Lineage::of(input.agent.as_ref(), input, orders);
    agents.into_iter().chain([session]).flat_map(|target| orders.all_on(&target))
}

fn has_agent_without_beginning(tree: &Tree) -> bool {
    let mut open = tree.open.iter().filter_map(|&owner| tree.round(owner));
    open.any(|round| round.is_spawn() && round.work.opening.is_none() && round.work.spend.calls > 0)
}
