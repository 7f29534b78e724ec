//! The one way in which sessions and their shares are added up.

use std::{collections::BTreeMap, iter::Sum, ops::AddAssign};

use schemars::JsonSchema;
use serde::Serialize;

use super::Usd;
use crate::{
    engine::history::{Share, Spender, Summary},
    model::units::{Money, Spend},
};

/// What some sessions cost, or a part of them.
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
#[serde(into = "Costs")]
#[schemars(with = "Costs")]
pub struct Bill {
    /// Of the calls in the transcripts.
    pub spend: Spend,
    pub unattributed: Money,
    /// The total is known to be too low. `spend` can lack calls without that, where the remainder makes up for them.
    pub incomplete: bool,
    pub lacks_side_calls: bool,
}

/// How a bill stands in JSON.
#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct Costs {
    /// Of the calls in the transcripts.
    cost_usd: Usd,
    /// What the coding agent counted beyond those calls.
    unattributed_cost_usd: Usd,
    /// The sum of the two costs is known to be too low.
    incomplete: bool,
    /// One of the sessions lacks side calls, so `unattributed_cost_usd` is too low.
    lacks_side_calls: bool,
}

/// Adds the sessions' shares up by a key. The sums together are the sessions' whole bill.
pub fn sum_by<'s, K: Ord>(
    sessions: impl IntoIterator<Item = &'s Summary>,
    key: impl Fn(&'s Summary, &'s Share) -> K,
) -> BTreeMap<K, Bill> {
    let mut sums = BTreeMap::new();
    for session in sessions {
        for share in &session.shares {
            *sums.entry(key(session, share)).or_default() += Bill::of_share(session, share);
        }
    }
    sums
}

impl Bill {
    pub fn of(session: &Summary) -> Bill {
        let &Summary { spend, unattributed, incomplete, lacks_side_calls, .. } = session;
        Bill { spend, unattributed, incomplete, lacks_side_calls }
    }

    pub fn of_share(session: &Summary, share: &Share) -> Bill {
        Bill::of_part(session, share, share.spend)
    }

    /// `spend` is a part of the share's.
    pub(super) fn of_part(session: &Summary, share: &Share, spend: Spend) -> Bill {
        let incomplete = session.incomplete && spend.is_incomplete();
        let marked = Bill { incomplete, lacks_side_calls: session.lacks_side_calls, ..Bill::default() };
        match share.spender() {
            Spender::Remainder => Bill { unattributed: spend.cost, ..marked },
            _ => Bill { spend, ..marked },
        }
    }

    pub fn total(&self) -> Money {
        self.spend.cost + self.unattributed
    }

    /// For a row whose remainder stands in another row, and so cannot make up for its missing calls.
    pub fn apart_from_remainder(self) -> Bill {
        let lacks_side_calls = self.lacks_side_calls && self.unattributed > Money::ZERO;
        Bill { incomplete: self.incomplete || self.spend.is_incomplete(), lacks_side_calls, ..self }
    }
}

impl AddAssign for Bill {
    fn add_assign(&mut self, other: Bill) {
        self.spend += other.spend;
        self.unattributed += other.unattributed;
        self.incomplete |= other.incomplete;
        self.lacks_side_calls |= other.lacks_side_calls;
    }
}

impl Sum for Bill {
    fn sum<I: Iterator<Item = Bill>>(parts: I) -> Bill {
        let mut sum = Bill::default();
        parts.for_each(|part| sum += part);
        sum
    }
}

impl From<Bill> for Costs {
    fn from(Bill { spend, unattributed, incomplete, lacks_side_calls }: Bill) -> Costs {
        Costs { cost_usd: Usd(spend.cost), unattributed_cost_usd: Usd(unattributed), incomplete, lacks_side_calls }
    }
}
