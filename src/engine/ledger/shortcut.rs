//! Books the routine calls of running work without building its tree again, so that what a line costs does not
//! grow with its session. The next build finds them booked, and adds whatever else those lines said.

use std::time::Duration;

use super::{Accounts, Book, Booked, Booking, booked::spend, entry::is_known};
use crate::model::{
    tree::{Context, RoutineCall, Status, Tree},
    units::{Map, Money, Str, Time},
};

/// Below this many calls and rounds, building the tree again costs less than reading the line did.
const WORTH_IT: usize = 500;
/// How long tool counts and the gauges other than cost can lag behind.
const LONGEST: Duration = Duration::from_secs(5);

pub struct Shortcut {
    /// The tree is built again by then.
    pub until: Time,
    context: Context,
    /// The project, type and origin of each caller that is running.
    labels: Map<Str, [Str; 3]>,
    /// What may still be spent before the budgets need the tree.
    headroom: Money,
}

/// What a [`RoutineCall`] added.
pub struct Rise {
    pub caller: Str,
    pub time: Time,
    pub cost: Money,
    pub context_tokens: u64,
}

impl Shortcut {
    /// `due` is when the family must be looked at in any case.
    pub fn after(tree: &Tree, context: &Context, due: Option<Time>, headroom: Money) -> Option<Shortcut> {
        (tree.calls.len() + tree.rounds.len() >= WORTH_IT).then_some(())?;
        let running = tree.owners().filter(|&owner| tree.work(owner).status == Status::Running);
        let labels = running.map(|owner| tree.party(owner)).filter(|&party| is_known(tree, party)).map(|party| {
            let project = &*tree.sessions[tree.session_of(party)].project;
            (tree.caller(party).clone(), [project, tree.type_of(party), tree.origin_of(party)].map(Str::from))
        });
        let until = due.unwrap_or(Time::NEVER).min(context.clock.now + LONGEST);
        Some(Shortcut { until, context: context.clone(), labels: labels.collect(), headroom })
    }

    /// Whether nothing but these calls has happened that the tree or a budget could care about.
    pub fn admit(&mut self, calls: &[RoutineCall], context: &Context) -> bool {
        // Each line of a call uses up its whole cost, which errs on the safe side.
        let is_plain = |call: &RoutineCall| {
            let charge = context.prices.call(&context.prices.name(&call.model), &call.usage);
            self.headroom = self.headroom - charge.cost;
            self.labels.contains_key(&call.caller) && charge.unpriced_tokens == 0
        };
        (self.context.clock.now..self.until).contains(&context.clock.now)
            && (&context.processes, &context.stops) == (&self.context.processes, &self.context.stops)
            && calls.iter().all(is_plain)
            && self.headroom > Money::ZERO
    }

    pub fn book(&self, call: RoutineCall, booked: &mut Booked, accounts: &mut Accounts) -> Option<(Booking, Rise)> {
        let (prices, [project, agent_type, origin]) = (&self.context.prices, self.labels.get(&call.caller)?);
        let (model, tokens) = (prices.name(&call.model), call.usage.counts.tokens());
        let key = call.key.and(Book::Spend as u64);
        let rise = booked.rise(key, spend(1, prices.call(&model, &call.usage).cost, tokens))?;
        let booking = booked.enter(accounts, key, call.time, Book::Spend, &[project, agent_type, origin, &model], rise);
        let cost = Money(rise[1]);
        Some((booking, Rise { caller: call.caller, time: call.time, cost, context_tokens: tokens.context() }))
    }
}
