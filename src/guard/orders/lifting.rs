//! Ends orders before their time: when the user takes them back, or has changed the budget that placed them.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{Ending, Order, Orders, PassedLimit};
use crate::{
    guard::Budgets,
    model::units::{Key, Time},
    view::format::short,
};

impl Order {
    /// Of one target's orders, those that a request to lift them means, and the rest. The user's own go first: whoever
    /// undoes a stop by hand has not asked to be rid of a budget.
    pub fn meant_by_lift(orders: Vec<Order>) -> (Vec<Order>, Vec<Order>) {
        let has_own = orders.iter().any(|order| order.trip.is_none());
        orders.into_iter().partition(|order| !has_own || order.trip.is_none())
    }
}

impl Orders {
    /// Lifts the orders, and tells each session that thereby loses a budget's limit. Returns those clauses.
    pub fn take_back(&self, orders: &[Order], now: Time) -> Result<BTreeSet<String>> {
        self.lift(orders, now)?;
        let lost = orders.iter().filter_map(|order| {
            let (PassedLimit { rule, session, .. }, scope) = (order.budget.as_ref()?, order.scope.name());
            let (rule, target) = (rule.name(), short(&order.target));
            let clause = format!("the limit of {rule} that {scope} {target} passed no longer holds there");
            self.warn_once(session, &format!("Budget: {clause}, since its order was lifted."));
            Some(clause)
        });
        Ok(lost.collect())
    }

    /// Ends those of the `orders` whose limit has since been raised in this `config`, or removed from it. Returns
    /// whether there were any.
    pub fn withdraw_outdated(&self, mut orders: Vec<Order>, config: Key, budgets: &Budgets, now: Time) -> Result<bool> {
        let is_outdated = |passed: &PassedLimit| {
            let limits = budgets.limits_in(&passed.location, passed.rule, passed.agent_type.as_deref());
            !limits.iter().any(|limit| limit.action == passed.action && limit.amount <= passed.amount)
        };
        orders
            .retain(|order| order.budget.as_ref().is_some_and(|passed| passed.config == config && is_outdated(passed)));
        self.end(&orders, now, Ending::Withdrawn).map(|()| !orders.is_empty())
    }
}
