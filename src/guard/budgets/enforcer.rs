//! Turns the breaches of work that is going on into orders, log lines and warnings.

use std::{path::PathBuf, time::Duration};

use anyhow::Result;
use tracing::warn;

use super::{
    Action, Amount, Breach, Budgets, Headroom, PeriodSpend, Rule, SharedBreach, Subject,
    breach::{Known, breaches_given, may_be_busy, raised},
    periods::PeriodFigure,
    plan::{PlannedOrder, outdated, passed_limit, plan_orders},
    spawn_gate::denied_spawns,
    wording,
};
use crate::{
    engine::ledger::Trip,
    guard::{Ban, Order, Orders, OutOfReach, PluginStatus, orders::Note},
    model::{
        tree::{SessionIndex, Tree, Work},
        units::{Key, Map, Money, Time},
    },
    view::Content,
};

/// Work older than this is history, even if its files arrive only now.
pub const RECENT: Duration = Duration::from_secs(15 * 60);

#[derive(Default)]
pub struct Enforcer {
    budgets: Budgets,
    orders: Orders,
    started: Time,
    tripped: Map<Key, TripState>,
    /// `None` where only one session is in view, so that the budgets over all sessions cannot be judged.
    pub spending: Option<PeriodSpend>,
    /// The usage limits that are past `limit_percent`.
    pub usage_breaches: Vec<SharedBreach>,
    /// Claude Code's folders, which tell whether the plugin runs. Empty if the caller knows that it does.
    pub homes: Vec<PathBuf>,
    /// An order that the last tree called for could not be written.
    pub has_failed: bool,
    /// The last tree called for orders.
    has_orders: bool,
    /// Stands for the paths of the config files that the budgets come from.
    pub config: Key,
}

/// What the enforcer did about a breach. A listener is told each time that the breach's tree is checked.
pub enum Handling<'a> {
    /// These orders are new to this enforcer. Empty if the budget only warns.
    Placed(&'a [PlannedOrder<'a>]),
    /// Orders were placed, but nothing in that session will carry them out.
    NoPlugin,
    /// It stops or halts, and the session takes no orders.
    OutOfReach,
    /// Its orders could not be written.
    Failed,
    /// The work was done before the enforcer started, so no order is placed.
    BeforeStart,
}

/// What the enforcer remembers of a breach between two checks.
struct TripState {
    /// The breach's time and figure when it was first found.
    time: Time,
    reached: Amount,
    /// When any process first acted on it.
    noticed: Time,
    has_failed: bool,
    /// The main conversation's spend after the breach, as last logged.
    main_logged: Money,
}

impl Enforcer {
    /// Only work done since `started` trips a budget, though what it spent before counts too.
    pub fn new(budgets: &Budgets, orders: Orders, started: Time) -> Enforcer {
        Enforcer { budgets: budgets.clone(), orders, started, ..Enforcer::default() }
    }

    /// Returns the trips to count. A later call may or may not return the same trip again.
    pub fn enforce(&mut self, tree: &Tree, now: Time) -> Vec<Trip> {
        self.enforce_with_listener(tree, now, &mut |_, _| {})
    }

    pub fn enforce_with_listener(
        &mut self,
        tree: &Tree,
        now: Time,
        listener: &mut dyn FnMut(&Breach, Handling),
    ) -> Vec<Trip> {
        if self.budgets.is_empty() {
            return Vec::new();
        }
        // The clock may have been set back since the start.
        (self.started, self.has_failed, self.has_orders) = (self.started.min(now), false, false);
        let breaches = self.breaches(tree, now);
        self.retire_orders(tree, &breaches, now);
        let mut trips = Vec::new();
        for breach in breaches {
            if self.tripped.contains_key(&breach.key) || self.is_current(tree, &breach, now) {
                trips.push(self.act(tree, breach, now, listener));
            } else {
                listener(&breach, Handling::BeforeStart);
            }
        }
        trips
    }

    /// After the last check of this tree. `None` while it calls for orders, since they follow each new line.
    pub fn headroom(&self, tree: &Tree, session: SessionIndex, now: Time) -> Option<Headroom> {
        // A session without a call has no breach of a shared budget, even if that is passed.
        (!self.has_orders && tree.sessions[session].main.calls > 0).then_some(())?;
        let periods = self.spending.iter().flat_map(|spending| spending.figures(&self.budgets, now)).collect();
        Headroom::of(tree, session, &self.budgets, &self.orders.allowances(), periods)
    }

    pub fn has_tripped(&self, key: Key) -> bool {
        self.tripped.contains_key(&key)
    }

    /// A step can take hours without a line. The hook's call at its end shows that the session is still at work.
    fn is_current(&self, tree: &Tree, breach: &Breach, now: Time) -> bool {
        let since = self.started.max(now - RECENT);
        let can_go_on = match breach.subject {
            Subject::Round(round) => may_be_busy(&tree.rounds[round].work),
            Subject::Agent(agent) => may_be_busy(&tree.last_round(&tree.agents[agent]).work),
            Subject::Turn(turn) => may_be_busy(&tree.turns[turn].work),
            _ => breach.rule != Rule::SpawnsPerMinute,
        };
        breach.latest >= since
            || (can_go_on && self.orders.last_heartbeat(&tree.sessions[breach.session].id) >= Some(since))
    }

    fn breaches(&mut self, tree: &Tree, now: Time) -> Vec<Breach> {
        let (allowances, mut shared) = (self.orders.allowances(), self.usage_breaches.clone());
        if let Some(spending) = &mut self.spending {
            spending.update(tree, now);
            shared.extend(spending.figures(&self.budgets, now));
            self.note_periods(tree, &shared, now);
        }
        shared.iter_mut().for_each(|one| one.limit = raised(one.subject_key(), one.rule, one.limit, &allowances));
        shared.retain(|one| one.reached > one.limit.amount && one.subject.until() > Some(now));
        let look_up = |key, subject, action| match self.tripped.get(&key) {
            _ if self.is_settled(tree, key, subject, action, now) => Known::Settled,
            Some(tripped) => Known::Tripped(tripped.time, tripped.reached),
            None => Known::Nothing,
        };
        let mut all = breaches_given(tree, &self.budgets, &allowances, &look_up);
        let mut denied = denied_spawns(tree, &self.budgets, &self.orders);
        denied.retain(|breach| all.iter().all(|known| known.key != breach.key));
        all.extend(denied);
        all.extend(shared.iter().flat_map(|breach| breach.in_sessions(tree, &look_up)));
        all
    }

    /// The figures are only shown, so a failure to write them is ignored.
    fn note_periods(&self, tree: &Tree, shared: &[SharedBreach], now: Time) {
        let figures: Vec<PeriodFigure> = shared.iter().filter_map(PeriodFigure::of).collect();
        for session in tree.sessions.iter().filter(|session| session.end >= now - RECENT) {
            if self.orders.read_note(&session.id, Note::PeriodFigures).as_ref() != Some(&figures) {
                let _ = self.orders.write_note(&session.id, Note::PeriodFigures, &figures);
            }
        }
    }

    /// Whether a breach needs no further look. The tree is checked at each new line, so these must cost little.
    fn is_settled(&self, tree: &Tree, key: Key, subject: Subject, action: Action, now: Time) -> bool {
        let has_tripped = self.tripped.contains_key(&key);
        let is_history = |work: &Work| work.closed && work.tree_end < now - RECENT;
        match (action, subject) {
            // The order that ends the turn outlasts the round or turn that called for it.
            (Action::Halt, _) => false,
            (Action::Warn, _) if has_tripped => true,
            (Action::Warn, Subject::Turn(turn)) => is_history(&tree.turns[turn].work),
            (_, Subject::Round(round)) => {
                let work = &tree.rounds[round].work;
                is_history(work) || (work.closed && has_tripped)
            }
            _ => false,
        }
    }

    fn act(&mut self, tree: &Tree, breach: Breach, now: Time, listener: &mut dyn FnMut(&Breach, Handling)) -> Trip {
        let Breach { key, rule, action, .. } = breach;
        let session = &*tree.sessions[breach.session].id;
        let is_new = !self.tripped.contains_key(&key);
        let tripped = self.tripped.entry(key).or_insert_with(|| TripState::new(&breach, session, &self.orders, now));
        let reason = wording::reason(tree, &breach, Content::Descriptions);
        let trip = Trip { key, time: breach.time, rule: rule.name(), action: action.name() };
        if let Some(why) = OutOfReach::of(tree.sessions[breach.session].coding_agent).filter(|_| action.stops()) {
            if is_new {
                warn!("{reason}, but {why}");
            }
            listener(&breach, Handling::OutOfReach);
            return trip;
        }
        let planned = plan_orders(tree, &breach, tripped.noticed, now);
        self.has_orders |= !planned.is_empty();
        let budget = || Some(passed_limit(tree, &breach, self.config));
        let order = |planned: &PlannedOrder| Order { budget: budget(), ..planned.order(&breach, &reason, now) };
        let placed = place(&self.orders, planned, is_new, order);
        let had_failed = std::mem::replace(&mut tripped.has_failed, placed.is_err());
        self.has_failed |= placed.is_err();
        let may_lack_plugin = placed.as_ref().is_ok_and(|placed| !placed.is_empty()) && !self.homes.is_empty();
        match (placed, may_lack_plugin.then(|| PluginStatus::of_session(&self.orders, &self.homes, session))) {
            (_, Some(PluginStatus::Absent(why))) => {
                warn!("{reason}, but nothing will be stopped: {why}");
                listener(&breach, Handling::NoPlugin);
            }
            (Ok(placed), _) => {
                if is_new || !placed.is_empty() {
                    let outcome =
                        format!("{reason}: {}", wording::outcome(tree, &breach, &placed, Content::Descriptions));
                    warn!("{outcome}");
                    // The hook shows a halt by itself, and a stop that places no order is nothing new.
                    // The mod tells of a spawn as it denies it.
                    let is_told =
                        matches!(rule, Rule::SpawnsPerTurn | Rule::SpawnsPerMinute) && self.orders.has_mod(session);
                    if action == Action::Warn || (action == Action::Stop && !placed.is_empty() && !is_told) {
                        self.orders.leave_warning(session, key, &format!("Budget: {outcome}."));
                    }
                }
                listener(&breach, Handling::Placed(&placed));
            }
            (Err(error), _) => {
                if !had_failed {
                    let failure = format!("{reason}, but {error:#}. Only the plugin's hooks can act on that");
                    warn!("{failure}");
                    self.orders.leave_warning(session, key.with("failed"), &format!("Budget: {failure}."));
                }
                listener(&breach, Handling::Failed);
            }
        }
        tripped.log_main_spend(tree, &breach, &reason);
        trip
    }

    fn retire_orders(&self, tree: &Tree, breaches: &[Breach], now: Time) {
        let passed: Vec<Order> = breaches.iter().flat_map(|breach| outdated(tree, breach, &self.orders, now)).collect();
        if let Err(error) = self.orders.retire(&passed, now) {
            warn!("cannot end a budget's order: {error:#}");
        }
    }
}

impl TripState {
    fn new(breach: &Breach, session: &str, orders: &Orders, now: Time) -> TripState {
        // Another process, or this one before a restart, may have noticed it first.
        let bans = [Ban::SpawnsThisTurn, Ban::SpawnsUntil(now)].into_iter().flat_map(|ban| orders.on(session, ban));
        let own = bans.filter(|order| order.trip == Some(breach.key.to_string()));
        let noticed = own.map(|order| order.placed).min().unwrap_or(now);
        TripState { time: breach.time, reached: breach.reached, noticed, has_failed: false, main_logged: Money::ZERO }
    }

    /// Logs what the main conversation has spent after the breach: first at a tenth of the limit, then at each doubling.
    fn log_main_spend(&mut self, tree: &Tree, breach: &Breach, reason: &str) {
        let Amount::Usd(limit) = breach.limit else { return };
        if breach.action.stops() && breach.rule.counts_main() {
            let spent: Money = breach.main_calls_after(tree).map(|call| tree.calls[call].cost).sum();
            if spent > Money::ZERO && spent >= Money(limit.0 / 10).max(self.main_logged + self.main_logged) {
                self.main_logged = spent;
                let remark = if breach.action == Action::Stop { "; `stop` cannot end it, `halt` can" } else { "" };
                warn!("the main conversation has spent {spent} since {reason}{remark}");
            }
        }
    }
}

/// Returns the orders that are new. For a trip that `is_new` here, that includes those which another process placed.
fn place<'t>(
    orders: &Orders,
    wanted: Vec<PlannedOrder<'t>>,
    is_new: bool,
    order: impl Fn(&PlannedOrder) -> Order,
) -> Result<Vec<PlannedOrder<'t>>> {
    let (mut placed, mut failure) = (Vec::new(), None);
    for planned in wanted {
        let order = order(&planned);
        let stands = || orders.on(planned.target, planned.ban).iter().any(|standing| standing.trip == order.trip);
        match orders.place(order.clone()) {
            Ok(is_placed) => placed.extend((is_placed || (is_new && stands())).then_some(planned)),
            Err(error) => failure = Some(error),
        }
    }
    failure.map_or(Ok(placed), Err)
}
