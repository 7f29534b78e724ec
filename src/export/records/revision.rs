//! Orders the versions of one record, also those of stores that know nothing of each other.
//!
//! A revision is a number of 63 bits. The upper ones say how much its store knew, and the lower ones when. So a store
//! that has lost files or prices is outranked, and among stores that know the same, the latest prices and names hold.

use serde::{Deserialize, Serialize};

use super::cutting::{Subject, UsageRecord};
use crate::{
    model::{
        causes::Cause,
        tree::{Basis, Owner, Status, Tree, UNKNOWN},
        units::{Money, Time},
    },
    view::usage_record::quarter,
};

/// Tenths of a second since 2020.
const TIME_BITS: u32 = 35;
const TIME_ZERO: Time = Time(1_577_836_800_000);
const DETAIL_BITS: u32 = 4;
const USAGE_BITS: u32 = 23;
const PRICED: u64 = 1 << (USAGE_BITS + DETAIL_BITS);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Revision(pub u64);

/// From the highest bit down: whether all tokens have a price, how much of the usage was seen, and how many details of
/// whose it was. A store with fewer lines, files or prices than another never has more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Knowledge(u64);

impl Revision {
    pub fn new(knowledge: Knowledge, now: Time) -> Revision {
        let tenths = (now.since(TIME_ZERO).as_millis() / 100) as u64;
        // Half of the range is left for a store to count on in, should its clock be far ahead.
        Revision(knowledge.0 << TIME_BITS | tenths.min(1 << (TIME_BITS - 1)))
    }

    /// The revision with which the store that made this one corrects it. That outranks it even with less to show, as
    /// when a late file moves a call to another record. `None` if the store has lost what it knew: a price, or with
    /// `has_lost_sessions`, facts.
    pub fn next(self, knowledge: Knowledge, has_lost_sessions: bool, now: Time) -> Option<Revision> {
        let before = Knowledge(self.0 >> TIME_BITS);
        let has_lost = before.0 & PRICED > knowledge.0 & PRICED || (has_lost_sessions && knowledge < before);
        (!has_lost).then(|| Revision::new(knowledge.max(before), now).max(Revision(self.0 + 1)))
    }
}

impl Knowledge {
    /// Of a store that has seen a record's calls go to another record.
    pub const FULL: Knowledge = Knowledge(2 * PRICED - 1);

    pub fn of(tree: &Tree, record: &UsageRecord, has_definition: bool, knows_labels: bool) -> Knowledge {
        let (session, spend) = (&tree.sessions[record.session], record.share.spend);
        let of_session = [
            session.project != UNKNOWN,
            session.repository.is_some(),
            tree.has_originals_of(session),
            !record.is_incomplete(tree),
            knows_labels,
            !record.lacks_side_calls,
        ];
        let (usage, details) = match record.subject {
            Subject::Work(owner) => {
                let seen = 2 * spend.calls - spend.partial_calls + spend.tokens.output;
                (coarse(seen), u64::from(has_definition) + details_of_work(tree, owner, record))
            }
            // The more calls a store knows, the less of a total is left.
            Subject::Remainder(Basis::Total { unexplained }) => ((1 << USAGE_BITS) - 1 - coarse(unexplained), 0),
            Subject::Remainder(Basis::RunningTotal(time)) => (coarse(time.since(quarter(record.time)).as_secs()), 0),
            Subject::Remainder(Basis::MissingOriginal) => (0, 0),
            Subject::Copy => return Knowledge::FULL,
        };
        let priced = if spend.unpriced_tokens == 0 { PRICED } else { 0 };
        Knowledge(priced | usage << DETAIL_BITS | (details + count(of_session)))
    }
}

fn details_of_work(tree: &Tree, owner: Owner, record: &UsageRecord) -> u64 {
    let (work, turn) = (tree.work(owner), &tree.turns[tree.turn_of(owner)].work);
    count([
        !matches!(work.status, Status::Running | Status::Abandoned),
        work.opening.is_some(),
        turn.opening.is_some(),
        tree.agent_of(tree.party(owner)).is_none_or(|agent| agent.identified),
        record.share.pull_request.is_some(),
        record.share.causes.of(Cause::Unknown) == Money::ZERO,
    ])
}

fn count<const N: usize>(known: [bool; N]) -> u64 {
    known.into_iter().map(u64::from).sum()
}

/// Fits any number into [`USAGE_BITS`] and keeps the order: a float's bits rise with its value.
fn coarse(number: u64) -> u64 {
    u64::from((number as f32).to_bits() >> (31 - USAGE_BITS))
}
