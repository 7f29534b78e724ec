//! "Allow more": raises the limit of a budget that has tripped, where lifting its order would take the limit away.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{KEPT, Order, Orders};
use crate::{
    base::{read_json, write_json},
    model::units::{Key, Money, Time},
    view::format::short,
};

/// What a halt suggests.
pub const USUAL_ALLOWANCE: Money = Money(5 * Money::PER_USD as u64);

/// What an order says of the budget in dollars that placed it, so that allowing more needs no config and no tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Overspend {
    /// The key of the breach's cause. All sessions under one day's budget have the same.
    pub cause: String,
    pub rule: String,
    /// The budget's figure when it was last checked.
    pub spent: Money,
}

/// By the key of the cause that each one answers.
#[derive(Default, Serialize, Deserialize)]
pub struct Allowances(BTreeMap<String, Allowance>);

#[derive(Serialize, Deserialize)]
struct Allowance {
    limit: Money,
    given: Time,
}

impl Allowances {
    /// The limit that takes the place of the one that was passed.
    pub fn raised_limit(&self, cause: Key) -> Option<Money> {
        self.0.get(&cause.to_string()).map(|allowance| allowance.limit)
    }
}

impl Orders {
    pub fn allowances(&self) -> Allowances {
        read_json(&self.allowances_file()).unwrap_or_default()
    }

    /// Lets each budget in dollars that has an order on `target` spend `more` beyond its present figure, and ends those
    /// orders. Returns what to tell the user.
    pub fn allow(&self, target: &str, more: Money, now: Time) -> Result<String> {
        let holding = self.in_force(now);
        let is_passed = |overspend: &&Overspend| {
            holding.iter().any(|order| order.target == target && cause_of(order) == Some(&overspend.cause))
        };
        let mut passed: Vec<&Overspend> = holding.iter().flat_map(|order| &order.overspend).filter(is_passed).collect();
        ensure!(!passed.is_empty(), "no budget in dollars has stopped {}, so there is nothing to raise", short(target));
        // Of the sessions that share a cause, the one that was checked last has the highest figure, and wins.
        passed.sort_by_key(|overspend| overspend.spent);
        let passed: BTreeMap<&String, &Overspend> = passed.into_iter().map(|one| (&one.cause, one)).collect();

        self.change(|| {
            let mut allowances = self.allowances();
            allowances.0.retain(|_, allowance| now.since(allowance.given) < KEPT);
            let raised =
                passed.values().map(|one| (one.cause.clone(), Allowance { limit: one.spent + more, given: now }));
            allowances.0.extend(raised);
            Ok(write_json(&self.allowances_file(), &allowances)?)
        })?;
        let is_answered = |order: &Order| cause_of(order).is_some_and(|cause| passed.contains_key(cause));
        let (answered, others): (Vec<Order>, Vec<Order>) = holding.iter().cloned().partition(is_answered);
        self.lift(&answered, now)?;

        let mut limits =
            passed.values().map(|one| format!("{} is now {}", one.rule, one.spent + more)).sorted().dedup();
        let left = others.iter().find(|order| order.target == target);
        let left = left.map(|order| format!(" Another order still stands: {}. {}", order.reason, order.remedy()));
        let has_ended_turn = !answered.iter().all(Order::goes_on_with_more);
        let next = if has_ended_turn { " The next turn has the config's limit again." } else { "" };
        Ok(format!("Allowed {more} more: {}.{next}{}", limits.join(", "), left.unwrap_or_default()))
    }

    fn allowances_file(&self) -> PathBuf {
        self.folder.join("allowances.json")
    }
}

fn cause_of(order: &Order) -> Option<&String> {
    order.overspend.as_ref().map(|overspend| &overspend.cause)
}
