//! Turns the breaches of work that is going on into orders, log lines and warnings.

use std::{
    mem::{self, Discriminant},
    path::PathBuf,
    time::Duration,
};

use tracing::warn;

use super::{
    Action, Amount, Ban, Breach, Budgets, Order, Orders, Reach, Rule, SharedBreach, Spending,
    breach::breaches,
    remedy::{Remedy, outdated, remedies},
    wording,
};
use crate::{
    engine::ledger::Trip,
    model::{
        tree::Tree,
        units::{Key, Map, Money, Set, Str, Time},
    },
    view::Content,
};

/// Work older than this is history, even if its files arrive only now.
pub const RECENT: Duration = Duration::from_secs(15 * 60);

pub struct Enforcer {
    budgets: Budgets,
    orders: Orders,
    started: Time,
    tripped: Map<Key, Tripped>,
    /// `None` where only one session is in view, so that the budgets over all sessions cannot be judged.
    pub spending: Option<Spending>,
    /// The usage limits that are past `limit_percent`.
    pub usage_breaches: Vec<SharedBreach>,
    /// Claude Code's folders, which tell whether the plugin runs. Empty where it is known to.
    pub homes: Vec<PathBuf>,
}

/// What came of a breach, as a listener hears it each time that its tree is judged.
pub enum Handling<'a> {
    /// These orders were placed just now. There are none if it only warns, or if they stood already.
    Placed(&'a [Remedy<'a>]),
    /// Orders were placed, but nothing in that session will carry them out.
    Unheard,
    /// Its orders could not be written.
    Failed,
    /// Its work lies before the start, so no order is placed.
    TooLate,
}

struct Tripped {
    /// The breach's time, as first seen.
    time: Time,
    reached: Amount,
    noticed: Time,
    /// The orders that it has had placed, by target and kind.
    served: Set<(Str, Discriminant<Ban>)>,
    has_failed: bool,
    /// What the main conversation had spent since, when the log last said so.
    main_logged: Money,
}

impl Enforcer {
    /// Only work done since `started` trips a budget, though what it spent before counts too.
    pub fn new(budgets: &Budgets, orders: Orders, started: Time) -> Enforcer {
        let budgets = budgets.clone();
        Enforcer {
            budgets,
            orders,
            started,
            tripped: Map::default(),
            spending: None,
            usage_breaches: Vec::new(),
            homes: Vec::new(),
        }
    }

    pub fn enforce(&mut self, tree: &Tree, now: Time) -> Vec<Trip> {
        self.enforce_telling(tree, now, &mut |_, _| {})
    }

    pub fn enforce_telling(
        &mut self,
        tree: &Tree,
        now: Time,
        listener: &mut dyn FnMut(&Breach, Handling),
    ) -> Vec<Trip> {
        if self.budgets.is_empty() {
            return Vec::new();
        }
        let breaches = self.breaches(tree, now);
        self.retire_orders(tree, &breaches, now);
        let since = self.started.max(now - RECENT);
        let mut trips = Vec::new();
        for breach in breaches {
            if breach.latest >= since || self.tripped.contains_key(&breach.key) {
                trips.push(self.act(tree, breach, now, listener));
            } else {
                listener(&breach, Handling::TooLate);
            }
        }
        trips
    }

    fn breaches(&mut self, tree: &Tree, now: Time) -> Vec<Breach> {
        let mut shared = self.usage_breaches.clone();
        if let Some(spending) = &mut self.spending {
            spending.update(tree, now);
            shared.extend(spending.breaches(&self.budgets, now));
        }
        shared.retain(|breach| breach.subject.until() > Some(now));
        let mut all = breaches(tree, &self.budgets);
        let mut denied = self.orders.denied_spawns(tree, &self.budgets);
        denied.retain(|breach| all.iter().all(|known| known.key != breach.key));
        all.extend(denied);
        all.extend(shared.iter().flat_map(|breach| breach.in_sessions(tree)));
        all
    }

    fn act(&mut self, tree: &Tree, mut breach: Breach, now: Time, listener: &mut dyn FnMut(&Breach, Handling)) -> Trip {
        let Breach { key, rule, action, .. } = breach;
        let session = &*tree.sessions[breach.session].id;
        let is_new = !self.tripped.contains_key(&key);
        let tripped = self.tripped.entry(key).or_insert_with(|| Tripped::new(&breach, session, &self.orders, now));
        if breach.subject.until().is_some() {
            (breach.time, breach.reached) = (tripped.time, tripped.reached);
        }
        let reason = wording::reason(tree, &breach, Content::Descriptions);
        let had_failed = tripped.has_failed;
        let placed = tripped.place(&self.orders, remedies(tree, &breach, tripped.noticed, now), |remedy| Order {
            trip: Some(key.to_string()),
            now: breach.is_instant,
            until: breach.subject.until(),
            ..Order::new(remedy.scope, remedy.target, remedy.ban, &reason, now)
        });
        let may_be_unheard = placed.as_ref().is_ok_and(|placed| !placed.is_empty()) && !self.homes.is_empty();
        match (placed, may_be_unheard.then(|| Reach::of_session(&self.orders, &self.homes, session))) {
            (_, Some(Reach::Absent(why))) => {
                warn!("{reason}, but nothing will be stopped: {why}");
                listener(&breach, Handling::Unheard);
            }
            (Ok(placed), _) => {
                if is_new || !placed.is_empty() {
                    let news = format!("{reason}: {}", wording::outcome(tree, &breach, &placed, Content::Descriptions));
                    warn!("{news}");
                    // A halt speaks for itself in Claude Code, and so does an order that the user has lifted.
                    // The mod tells of a spawn as it denies it.
                    let is_told =
                        matches!(rule, Rule::SpawnsPerTurn | Rule::SpawnsPerMinute) && self.orders.has_mod(session);
                    if action == Action::Warn || (action == Action::Stop && !placed.is_empty() && !is_told) {
                        self.orders.leave_warning(session, key, &format!("Budget: {news}."), now);
                    }
                }
                listener(&breach, Handling::Placed(&placed));
            }
            (Err(error), _) => {
                if !had_failed {
                    warn!("{reason}, but nothing was stopped: {error:#}; it is tried again with each new line");
                }
                listener(&breach, Handling::Failed);
            }
        }
        tripped.log_main_spend(tree, &breach, &reason);
        Trip { key, time: breach.time, rule: rule.name(), action: action.name() }
    }

    fn retire_orders(&self, tree: &Tree, breaches: &[Breach], now: Time) {
        let mut passed: Vec<Order> =
            breaches.iter().flat_map(|breach| outdated(tree, breach, &self.orders, now)).collect();
        let mut seen = Set::default();
        passed.retain(|order| seen.insert((order.target.clone(), mem::discriminant(&order.ban))));
        if let Err(error) = self.orders.retire(&passed, now) {
            warn!("cannot end a budget's order: {error:#}");
        }
    }
}

impl Tripped {
    fn new(breach: &Breach, session: &str, orders: &Orders, now: Time) -> Tripped {
        // Another process, or this one before a restart, may have noticed it first.
        let bans = [Ban::SpawnsThisTurn, Ban::SpawnsUntil(now)].into_iter().filter_map(|ban| orders.find(session, ban));
        let own = bans.filter(|order| order.trip == Some(breach.key.to_string()));
        let noticed = own.map(|order| order.placed).min().unwrap_or(now);
        Tripped {
            time: breach.time,
            reached: breach.reached,
            noticed,
            served: Set::default(),
            has_failed: false,
            main_logged: Money::ZERO,
        }
    }

    /// Returns the orders that are new.
    fn place<'t>(
        &mut self,
        orders: &Orders,
        wanted: Vec<Remedy<'t>>,
        order: impl Fn(&Remedy) -> Order,
    ) -> anyhow::Result<Vec<Remedy<'t>>> {
        let (mut placed, mut failure) = (Vec::new(), None);
        for remedy in wanted {
            let entry = (Str::from(remedy.target), mem::discriminant(&remedy.ban));
            if self.served.contains(&entry) {
                continue;
            }
            match orders.place(order(&remedy)) {
                Ok(true) => placed.push(remedy),
                // Another trip's order is in its place, and may end sooner.
                Ok(false) if remedy.ban != Ban::Work && orders.find(remedy.target, remedy.ban).is_some() => continue,
                Ok(false) => {}
                Err(error) => {
                    failure = Some(error);
                    continue;
                }
            }
            self.served.insert(entry);
        }
        self.has_failed = failure.is_some();
        failure.map_or(Ok(placed), Err)
    }

    /// The log says it once the sum has reached a tenth of the limit, and then each time that it has doubled.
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
