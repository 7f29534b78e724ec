//! Splits each call's cost by what put its tokens there. `docs/causes.md` has the method.

mod compaction;
mod context;
mod findings;
mod offers;
mod savings;
mod sizes;
mod token_costs;

use std::cmp::Ordering;

pub use compaction::THRESHOLDS;
pub use context::{ContextStack, Layer, Miss, NewInput, Split, USUAL_BYTES_PER_TOKEN};
pub use findings::{CacheMiss, CostlyResult, MOST_FINDINGS, Why};
pub use offers::{Offers, Uses};
pub use savings::{CacheTrades, CheaperModel, SETUP_STEP, Savings, Trade};
use serde::{Deserialize, Serialize};
pub use sizes::{CONTEXT_SIZES, ContextSizes};
pub use token_costs::TokenCosts;

use super::units::{Money, Name, named};

named!(
    /// What a part of a call's cost paid for.
    Cause {
        /// Writing the response, thinking included.
        Output = "output",
        /// The context of a conversation's first call: system prompt, tool definitions, CLAUDE.md, the first prompt.
        Setup = "setup",
        /// The conversation's own earlier responses, read again.
        Answers = "answers",
        /// Tools' results. The detail is the tool, or its MCP server.
        Tools = "tools",
        /// Later prompts and messages.
        Prompts = "prompts",
        /// What Claude Code adds: attachments, hook output, skills' text.
        Reminders = "reminders",
        /// The compaction call, and its summary for as long as that is read again.
        Compaction = "compaction",
        /// What tokens that had been cached cost beyond the cache-read rate. The detail is the reason.
        CacheMiss = "cache_miss",
        /// Web searches and advisors.
        Fees = "fees",
        /// History that was stored before sizes were kept, and whose transcript is gone.
        Unknown = "unknown",
    }
);

/// A cause with its detail.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Attribution {
    pub cause: Cause,
    pub detail: Option<Name>,
}

/// Some cost, split by cause. No part is zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Causes(Vec<(Attribution, Money)>);

impl From<Cause> for Attribution {
    fn from(cause: Cause) -> Attribution {
        Attribution { cause, detail: None }
    }
}

impl Attribution {
    /// The same as `cmp`. Details are short and mostly shared, so a call to `memcmp` would cost more than it saves.
    #[inline]
    fn order(&self, other: &Attribution) -> Ordering {
        self.cause.cmp(&other.cause).then_with(|| match (&self.detail, &other.detail) {
            (Some(own), Some(other)) if Name::ptr_eq(own, other) => Ordering::Equal,
            (Some(own), Some(other)) => own.bytes().cmp(other.bytes()),
            (own, other) => own.is_some().cmp(&other.is_some()),
        })
    }
}

impl Causes {
    pub fn with_capacity(parts: usize) -> Causes {
        Causes(Vec::with_capacity(parts))
    }

    pub fn add(&mut self, attribution: &Attribution, cost: Money) {
        self.add_from(0, attribution, cost);
    }

    pub fn add_all(&mut self, other: &Causes) {
        if self.0.is_empty() {
            return self.0.clone_from(&other.0);
        }
        // Both lists are sorted, and mostly have the same attributions.
        let mut next = 0;
        for (attribution, cost) in other.iter() {
            next = match self.0.get_mut(next).filter(|(known, _)| known.order(attribution).is_eq()) {
                Some((_, sum)) => {
                    *sum += cost;
                    next + 1
                }
                None => self.add_from(next, attribution, cost),
            };
        }
    }

    /// The attribution's place must not lie before `start`. Returns the place of the first attribution that sorts after it.
    fn add_from(&mut self, start: usize, attribution: &Attribution, cost: Money) -> usize {
        let place = start + self.0[start..].partition_point(|(known, _)| known.order(attribution).is_lt());
        match self.0.get_mut(place).filter(|(known, _)| known.order(attribution).is_eq()) {
            Some((_, sum)) => *sum += cost,
            None if cost > Money::ZERO => self.0.insert(place, (attribution.clone(), cost)),
            None => return place,
        }
        place + 1
    }

    /// Takes back what was added.
    pub fn remove_all(&mut self, other: &Causes) {
        for (attribution, cost) in other.iter() {
            if let Ok(known) = self.0.binary_search_by(|(known, _)| known.cmp(attribution)) {
                self.0[known].1 -= cost;
            }
        }
        self.0.retain(|(_, cost)| *cost > Money::ZERO);
    }

    /// In the order of [`Cause::ALL`], and then of the details.
    pub fn iter(&self) -> impl Iterator<Item = (&Attribution, Money)> {
        self.0.iter().map(|(attribution, cost)| (attribution, *cost))
    }

    /// With all of its details.
    pub fn of(&self, cause: Cause) -> Money {
        self.iter().filter(|(attribution, _)| attribution.cause == cause).map(|(_, cost)| cost).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn total(&self) -> Money {
        self.iter().map(|(_, cost)| cost).sum()
    }
}

impl<'a> FromIterator<&'a Causes> for Causes {
    fn from_iter<I: IntoIterator<Item = &'a Causes>>(parts: I) -> Causes {
        let mut sum = Causes::default();
        parts.into_iter().for_each(|part| sum.add_all(part));
        sum
    }
}
