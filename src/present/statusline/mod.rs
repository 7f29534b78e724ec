//! The line for Claude Code's status line.

mod current;
mod posted;

pub use current::Asked;
pub use posted::PostedStatuses;
use serde::{Deserialize, Serialize};

use crate::{
    engine::running_total::WHILE_BUSY,
    model::{
        text::counted,
        tree::{LEAST_ESTIMATE, Session, Tree},
        units::{Money, Time},
    },
    view::Currency,
};

/// All that the line is made from. The default is a session before its first prompt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SessionStatus {
    running_agents: u64,
    /// Of the latest turn, with all that it started.
    turn_cost: Money,
    is_turn_incomplete: bool,
    agents_cost: Money,
    bill: Money,
    is_incomplete: bool,
    has_unpriced: bool,
    lacks_side_calls: bool,
    /// About when the model last answered in it.
    pub last_response: Option<Time>,
    is_busy: bool,
    running_total: Option<(Time, Money)>,
}

impl SessionStatus {
    pub fn of(tree: &Tree, session: &Session) -> SessionStatus {
        let mut turns = session.turns.iter().rev().map(|&turn| &tree.turns[turn].work);
        let latest = turns.clone().next();
        SessionStatus {
            running_agents: session.running_agents,
            turn_cost: latest.map_or(Money::ZERO, |turn| turn.tree_cost),
            is_turn_incomplete: latest.is_some_and(|turn| turn.tree_incomplete),
            agents_cost: session.agents.cost,
            bill: session.bill(),
            is_incomplete: session.incomplete,
            lacks_side_calls: session.lacks_side_calls,
            is_busy: session.busy,
            running_total: session.running_total,
            has_unpriced: session.main.unpriced_tokens + session.agents.unpriced_tokens > 0,
            last_response: turns.find(|turn| turn.spend.calls > 0).map(|turn| turn.tree_end),
        }
    }

    /// Whether Claude Code's running total says enough that is new to be stored.
    fn lacks(&self, running_total: Money, now: Time) -> bool {
        self.running_total
            .is_none_or(|(time, known)| known != running_total && (!self.is_busy || now.since(time) >= WHILE_BUSY))
    }

    /// Whether Claude Code has counted more, and no estimate could be made of that. While a turn runs, one is on its way.
    fn is_short_of_side_calls(&self) -> bool {
        self.lacks_side_calls
            && !self.is_busy
            && self.running_total.is_some_and(|(_, total)| total >= self.bill + LEAST_ESTIMATE)
    }

    pub fn line(&self, currency: &Currency) -> String {
        let share = if self.bill == Money::ZERO { 0.0 } else { 100.0 * self.agents_cost.usd() / self.bill.usd() };
        let bill = if self.has_unpriced {
            format!("{} + unpriced", currency.cost(self.bill, false))
        } else {
            currency.cost(self.bill, self.is_incomplete || self.is_short_of_side_calls())
        };
        let turn = currency.cost(self.turn_cost, self.is_turn_incomplete);
        format!("{} running · turn {turn} · agents {share:.0}% of {bill}", counted(self.running_agents, "agent"))
    }
}
