//! Budgets and notifications together, as `serve`, `run` and the hook use them.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Result;
use jiff::tz::TimeZone;

use super::{
    Action, Budgets, Enforcer, Orders, OutOfReach, PeriodSpend, PluginStatus, RecordedLimits, Rule,
    budgets::{
        Headroom,
        breach::usage_breaches,
        enforcer::{Handling, RECENT},
        gaps::gaps,
        periods::earliest_counted,
    },
    notify::Notifier,
    orders::Note,
};
use crate::{
    base::{Lock, folder_key},
    engine::{history::History, ingest::Step, ledger::Trip},
    model::{
        tree::{SessionIndex, Tree},
        units::{Clock, Key, Map, Money, Period, Str, Time},
    },
    sources::{Home, claude::OpenSession},
};

/// How often orders whose time has passed are cleared away.
const SWEEPS: Duration = Duration::from_secs(60);
/// How often the orders whose transcripts are gone are looked for, which can open every session's folder.
const CLEARINGS: Duration = Duration::from_secs(60 * 60);
const LIMIT_CHECKS: Duration = Duration::from_millis(500);
/// The hook leaves a session to another process only if that has checked it within this time.
const TRUSTED_FOR: Duration = Duration::from_secs(1);
/// By then a subscription's usage limits have been reported, if anything reports them.
const RESPONSES_BEFORE_LIMITS: u64 = 3;

#[derive(Default)]
pub struct Monitor {
    budgets: Budgets,
    orders: Orders,
    enforcer: Enforcer,
    notifier: Option<Notifier>,
    /// Whether it sees every session, as in `serve`.
    is_serving: bool,
    /// If set, it notes each check under this fingerprint of its settings.
    fingerprint: Option<Key>,
    /// By Claude Code folder, the locks that say that a `serve` notifies.
    notification_claims: Map<PathBuf, Lock>,
    /// The folders whose accounts' usage limits count.
    homes: Vec<PathBuf>,
    /// The usage limits that lie in transcripts, as those of Codex do.
    transcript_limits: RecordedLimits,
    /// A transcript of the current period that cannot be read.
    unreadable: Option<PathBuf>,
    has_usage_limits: bool,
    has_passed_halt: bool,
    swept: Time,
    cleared: Time,
    limits_read: Time,
}

impl Monitor {
    /// Only work done since `started` trips a budget, though what it spent before counts too.
    pub fn new(budgets: &Budgets, orders: Orders, notifier: Option<Notifier>, started: Time) -> Monitor {
        let enforcer = Enforcer::new(budgets, orders.clone(), started);
        Monitor { budgets: budgets.clone(), orders, enforcer, notifier, ..Monitor::default() }
    }

    /// Says that it will see every session in the folders given to `prepare`.
    pub fn serving(self) -> Monitor {
        Monitor { is_serving: true, ..self }
    }

    /// `config` stands for the paths of the config files that its budgets come from.
    pub fn of_config(mut self, config: Key) -> Monitor {
        self.enforcer.config = config;
        self
    }

    /// For a monitor that is not given its folders in `prepare`.
    pub fn in_folder(self, home: &Path) -> Monitor {
        Monitor { homes: vec![home.to_owned()], ..self }
    }

    /// Also takes the usage limits that the store has found in the transcripts of these folders.
    pub fn with_limits_in(self, store_folder: &Path, homes: &[Home]) -> Monitor {
        Monitor { transcript_limits: RecordedLimits::default().with_transcripts(store_folder, homes), ..self }
    }

    /// Events about these sessions reach only the desktop.
    pub fn keep_local(&mut self, sessions: impl IntoIterator<Item = Str>) {
        if let Some(notifier) = &mut self.notifier {
            notifier.local_sessions.extend(sessions);
        }
    }

    /// Takes all files and folders that cannot be read at present.
    pub fn note_unreadable<'p>(&mut self, paths: impl IntoIterator<Item = &'p PathBuf>, now: Time) {
        let may_count = |path: &&PathBuf| {
            let Some(since) = earliest_counted(&self.budgets, now, &TimeZone::system()) else { return false };
            path.metadata()
                .is_ok_and(|file| file.is_dir() || file.modified().is_ok_and(|time| Time::from(time) >= since))
        };
        self.unreadable = paths.into_iter().find(may_count).cloned();
    }

    /// From now on, a hook whose settings have the same fingerprint leaves a session to it while it keeps up.
    pub fn relieving_hooks(self, fingerprint: Key) -> Monitor {
        Monitor { fingerprint: Some(fingerprint), ..self }
    }

    /// Whether a monitor in another process, with settings of this fingerprint, has only just checked the session,
    /// and after the line that was `written` last.
    pub fn keeps_up(orders: &Orders, session: &str, fingerprint: Key, written: Option<Time>, now: Time) -> bool {
        let checked = orders.note_time(session, Note::Checked(fingerprint));
        checked >= written && checked.is_some_and(|checked| (now - TRUSTED_FOR..now + TRUSTED_FOR).contains(&checked))
    }

    /// Whether a `serve` sends notifications about this Claude Code folder.
    pub fn serve_notifies(orders: &Orders, home: &Path) -> bool {
        Lock::is_held(&orders.folder, &claim_name(home))
    }

    /// If there is a period budget whose spend so far must be loaded, the time from which work counts towards it.
    pub fn needs_history_since(&self, now: Time) -> Option<Time> {
        let loaded = self.enforcer.spending.as_ref().map(|spending| spending.earliest);
        let earliest = self.budgets.has_periods().then(|| earliest_counted(&self.budgets, now, &TimeZone::system()))?;
        // That differs once a new period has begun, or the clock has been set to another.
        earliest.filter(|_| earliest != loaded)
    }

    /// Whether one of these sessions is halted, or a limit that halts has been passed in any session since the start.
    pub fn has_halted<'s>(&self, sessions: impl IntoIterator<Item = &'s Str>, now: Time) -> bool {
        self.has_passed_halt || sessions.into_iter().any(|session| self.orders.halt_of(session, now).is_some())
    }

    /// The session's new warnings, without those of trips that this monitor has logged.
    pub fn take_unlogged_warnings(&self, session: &str) -> Vec<String> {
        self.orders.take_warnings_to_print(session, |key| !self.enforcer.has_tripped(key))
    }

    /// Whether the session is halted, but has no hook that would end its turn. Only a signal can then end it.
    pub fn must_interrupt(&self, home: &Path, session: &OpenSession, now: Time) -> bool {
        self.orders.halt_of(&session.id, now).is_some()
            && !matches!(PluginStatus::of_open(&self.orders, home, session), PluginStatus::Mod | PluginStatus::Hooks)
    }

    /// Call this before each batch of trees. `homes` are the Claude Code folders that they come from.
    pub fn prepare(&mut self, history: &History, homes: &[PathBuf]) -> Result<()> {
        let now = history.context.clock.now;
        if let Some(earliest) = self.needs_history_since(now) {
            let spending =
                PeriodSpend::new(&history.summaries()?, earliest, self.orders.clone(), TimeZone::system(), now);
            self.enforcer.spending = Some(spending);
        }
        if self.is_serving && !self.cleared.is_within(CLEARINGS, now) {
            self.cleared = now;
            // `stop --list` tries too, and reports a failure.
            let _ = self.orders.clear_away(homes, now);
            // So does the hook.
            let _ = self.orders.withdraw_outdated(self.orders.standing(), self.enforcer.config, &self.budgets, now);
        }
        if let Some(notifier) = &mut self.notifier {
            notifier.event_builder.hides_sums = history.context.visibility.withholds_shown_work();
        }
        if !homes.is_empty() {
            homes.clone_into(&mut self.homes);
        }
        if self.is_serving {
            homes.clone_into(&mut self.enforcer.homes);
        }
        for home in homes.iter().filter(|_| self.is_serving && self.notifier.is_some()) {
            if !self.notification_claims.contains_key(home)
                && let Ok(Some(lock)) = Lock::take(&self.orders.folder, &claim_name(home))
            {
                self.notification_claims.insert(home.clone(), lock);
            }
        }
        Ok(())
    }

    /// Enforces the budgets, says in each session what keeps them from holding, and looks for signs of a runaway.
    pub fn observe(&mut self, tree: &Tree, now: Time) -> Vec<Trip> {
        if self.budgets.is_empty() && self.notifier.is_none() {
            return Vec::new();
        }
        self.notifier.iter_mut().for_each(|notifier| notifier.note_signs(tree, now));
        let trips = self.enforce(tree, now);
        self.has_passed_halt |= trips.iter().any(|trip| trip.action == Action::Halt.name());
        for (index, session) in tree.sessions.iter_enumerated() {
            let is_at_work =
                || session.end >= now - RECENT || self.orders.last_heartbeat(&session.id) >= Some(now - RECENT);
            if OutOfReach::of(session.coding_agent).is_some() || !is_at_work() {
                continue;
            }
            self.gaps(tree, index).iter().for_each(|gap| self.orders.warn_once(&session.id, gap));
            if let Some(fingerprint) = self.fingerprint.filter(|_| !self.enforcer.has_failed) {
                // Without the note, the hook checks for itself.
                let _ = self.orders.touch_note(&session.id, Note::Checked(fingerprint), now);
            }
        }
        trips
    }

    /// What the session can spend after [`Monitor::observe`] has seen this tree, before it must see another.
    pub fn headroom(&self, tree: &Tree, session: &str, now: Time) -> Option<Headroom> {
        let session = tree.session_with(session)?;
        let mut headroom = self.enforcer.headroom(tree, session, now)?;
        if let Some(notifier) = &self.notifier {
            (notifier.failure.is_none() && tree.sessions[session].end >= notifier.began).then_some(())?;
            notifier.headroom(tree, now).into_iter().for_each(|most| headroom.limit_to(most));
        }
        Some(headroom)
    }

    /// Takes new lines out of the session's headroom. `None` if [`Monitor::observe`] could find anything in them.
    pub fn observe_steps(&mut self, steps: &[Step], session: &str, headroom: &mut Headroom, now: Time) -> Option<()> {
        self.read_limits(now);
        let lacks_limits = self.budgets.has(Rule::LimitPercent) && !self.has_usage_limits;
        let has_news =
            !self.enforcer.usage_breaches.is_empty() || self.notifier.as_ref().is_some_and(Notifier::has_news);
        let today = Period::Day.around(now, &TimeZone::system());
        (!lacks_limits && !has_news && headroom.holds_on(today)).then_some(())?;
        for step in steps {
            let (is_own, [before, after]) = (step.session == session, step.spends());
            let may_be_sign = self.notifier.as_ref().is_some_and(|notifier| notifier.may_find_sign(step));
            let has_gap = step.after.calls.iter().any(|call| call.cost == Money::ZERO);
            (!is_own || !(has_gap || may_be_sign)).then_some(())?;
            headroom.take(after.cost - before.cost, is_own, step.first_change() >= today.since)?;
        }
        if !headroom.periods.is_empty() {
            // They are only shown.
            let _ = self.orders.write_note(session, Note::PeriodFigures, &headroom.periods);
        }
        Some(())
    }

    fn gaps(&self, tree: &Tree, session: SessionIndex) -> Vec<String> {
        let mut gaps = if self.budgets.has_dollars() { gaps(tree, session) } else { Vec::new() };
        let has_worked = tree.sessions[session].main.calls >= RESPONSES_BEFORE_LIMITS;
        if self.budgets.has(Rule::LimitPercent) && !self.has_usage_limits && has_worked {
            gaps.push(
                "The budget limit_percent does not hold, since no usage limit has been reported. That takes a \
                 subscription, and the plugin's mod or the status line."
                    .to_owned(),
            );
        }
        let uncounted = |path: &PathBuf| {
            format!("{} cannot be read, so no budget for a day, week or month counts it.", path.display())
        };
        gaps.extend(self.unreadable.as_ref().map(uncounted));
        let failure = self.notifier.as_ref().and_then(|notifier| notifier.failure.as_ref());
        gaps.extend(failure.map(|failure| format!("Nobody is notified of budgets and runaways: {failure}.")));
        gaps
    }

    fn enforce(&mut self, tree: &Tree, now: Time) -> Vec<Trip> {
        self.read_limits(now);
        let Some(notifier) = &mut self.notifier else { return self.enforcer.enforce(tree, now) };
        let mut tell = |breach: &_, handling: Handling| notifier.note_trip(tree, breach, &handling, now);
        let trips = self.enforcer.enforce_with_listener(tree, now, &mut tell);
        // Events are queued before the store marks this tree as checked, so that a crash in between loses none.
        notifier.queue(now);
        trips
    }

    /// Does what is due by the clock alone. Call it about once a second.
    pub fn tick(&mut self, clock: &Clock) {
        self.read_limits(clock.now);
        if let Some(notifier) = &mut self.notifier {
            notifier.note_overruns(clock);
            notifier.queue(clock.now);
        }
        if !self.budgets.is_empty() && !self.swept.is_within(SWEEPS, clock.now) {
            self.swept = clock.now;
            let mut expired = self.orders.standing();
            expired.retain(|order| !order.holds(clock.now));
            // A failure is ignored, since an expired order has no effect.
            let _ = self.orders.retire(&expired, clock.now);
        }
    }

    /// Whether notifications wait that no process is sending.
    pub fn needs_sender(&self) -> bool {
        self.notifier.as_ref().is_some_and(Notifier::needs_sender)
    }

    fn read_limits(&mut self, now: Time) {
        let is_wanted = self.notifier.is_some() || self.budgets.has(Rule::LimitPercent);
        if is_wanted && !self.limits_read.is_within(LIMIT_CHECKS, now) {
            let mut limits = RecordedLimits::of(&self.orders.folder, &self.homes).current(now);
            self.has_usage_limits = !limits.is_empty();
            limits.extend(self.transcript_limits.current(now));
            (self.enforcer.usage_breaches, self.limits_read) = (usage_breaches(&limits, &self.budgets), now);
            self.notifier.iter_mut().for_each(|notifier| notifier.note_limits(&limits, now));
        }
    }
}

fn claim_name(home: &Path) -> String {
    format!("notifies-{}", folder_key(home))
}
