//! One order, as it is stored.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::allowances::{Overspend, USUAL_ALLOWANCE};
use crate::{
    base::PROGRAM,
    guard::{Action, Amount, Rule},
    model::{
        text::{clipped, plain},
        tree::Location,
        units::{Key, Str, Time, named},
    },
};

const LONGEST_REASON: usize = 300;
/// An order that was placed further ahead than this was placed by a clock that has since been set back.
const CLOCK_SLACK: Duration = Duration::from_secs(60 * 60);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Order {
    pub scope: Scope,
    /// The agent's or the session's id.
    pub target: Str,
    pub ban: Ban,
    /// The agent, its parent and the user all read it.
    pub reason: String,
    pub placed: Time,
    /// The key of the trip that placed it, if a budget did.
    pub trip: Option<String>,
    /// The agents are to be ended at once, without a chance to report.
    #[serde(default)]
    pub now: bool,
    /// When it ends by itself, as a day's budget does at midnight.
    #[serde(default)]
    pub until: Option<Time>,
    /// Set if a budget in dollars placed it.
    #[serde(default)]
    pub overspend: Option<Overspend>,
    /// Set if a budget placed it.
    #[serde(default)]
    pub budget: Option<PassedLimit>,
}

/// Enough of a breach to tell, without its tree, whether a changed config still calls for its orders.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PassedLimit {
    /// Stands for the paths of the config files. Another process may have other budgets, and must leave the order alone.
    pub config: Key,
    pub rule: Rule,
    pub action: Action,
    pub amount: Amount,
    pub session: Str,
    pub location: Location,
    pub agent_type: Option<Str>,
}

named!(Scope {
    /// With all that it started.
    Agent = "agent",
    Session = "session",
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ban {
    /// A stop order.
    Work,
    SpawnsUntil(Time),
    SpawnsThisTurn,
    /// Each turn of a session's main conversation ends at its first tool call.
    Halt,
    HaltUntilPrompt,
}

impl Order {
    pub fn new(scope: Scope, target: &str, ban: Ban, reason: &str, placed: Time) -> Order {
        let (target, reason) = (target.into(), plain(&clipped(reason.trim(), LONGEST_REASON)).into_owned());
        Order { scope, target, ban, reason, placed, trip: None, now: false, until: None, overspend: None, budget: None }
    }

    pub fn holds(&self, now: Time) -> bool {
        self.end() == Time::NEVER || (self.placed - CLOCK_SLACK..self.end()).contains(&now)
    }

    /// When it ends by the clock. [`Time::NEVER`] if it does not.
    pub fn end(&self) -> Time {
        match self.ban {
            Ban::SpawnsUntil(until) => until,
            _ => self.until.unwrap_or(Time::NEVER),
        }
    }

    /// Whether allowing more helps. A halt has ended the turn that a higher `turn_usd` would hold for.
    pub fn goes_on_with_more(&self) -> bool {
        let ends_turn = |passed: &PassedLimit| (passed.rule, passed.action) == (Rule::TurnUsd, Action::Halt);
        self.overspend.is_some() && !self.budget.as_ref().is_some_and(ends_turn)
    }

    /// The command that lets the work go on. For a budget in dollars it is one that leaves a limit in place.
    pub fn remedy(&self) -> String {
        let (flag, target) = (if self.scope == Scope::Session { "--session " } else { "" }, &self.target);
        match (self.ban, USUAL_ALLOWANCE.usd()) {
            (Ban::HaltUntilPrompt, _) => "To go on, send another prompt.".to_owned(),
            (_, usd) if self.overspend.is_some() => {
                format!("To allow ${usd} more: {PROGRAM} stop --allow {usd} {flag}{target}")
            }
            (Ban::Halt, _) => format!("To go on: {PROGRAM} stop --lift {flag}{target}"),
            _ => format!("To lift the order: {PROGRAM} stop --lift {flag}{target}"),
        }
    }

    /// Whether both ban the same thing to the same target, for the same trip or both by hand.
    pub(super) fn is_same_as(&self, other: &Order) -> bool {
        (&self.target, self.ban.extension(), &self.trip) == (&other.target, other.ban.extension(), &other.trip)
    }
}

impl Ban {
    /// One of each kind.
    pub(super) const KINDS: [Ban; 5] =
        [Ban::Work, Ban::SpawnsUntil(Time::NEVER), Ban::SpawnsThisTurn, Ban::Halt, Ban::HaltUntilPrompt];

    pub(super) fn extension(self) -> &'static str {
        match self {
            Ban::Work => "stop",
            Ban::SpawnsUntil(_) => "minute",
            Ban::SpawnsThisTurn => "turn",
            Ban::Halt => "halt",
            Ban::HaltUntilPrompt => "pause",
        }
    }
}
