//! Cuts a tree's bill into records.
//!
//! A record is named after its first call, which is the same in every copy of a transcript. The session and the turn
//! are not: a fork whose original is gone takes the copied calls for its own, and may begin in the middle of a turn.

use std::{iter, ptr, time::Duration};

use itertools::Itertools;
use jiff::tz::TimeZone;

use crate::{
    engine::history::{Grain, Share, Shares},
    model::{
        fact::Lines,
        tree::{Basis, Call, Owner, Remainder, SessionIndex, SplitCall, Tool, Tree},
        units::{Key, Map, Name, Set, Time},
    },
    view::usage_record::quarter,
};

pub struct UsageRecord {
    pub id: Key,
    /// Of its first call. It lies in the same quarter of an hour for every revision of the id, since readers choose a
    /// range of time before they compare revisions.
    pub time: Time,
    pub session: SessionIndex,
    pub subject: Subject,
    pub share: Share,
    pub produced: Produced,
    /// Only a session's latest record of each hour says so: any day's report finds one, and a total revises few.
    pub lacks_side_calls: bool,
}

/// By the tool calls of a record's calls.
#[derive(Clone, Copy, Default)]
pub struct Produced {
    /// An amend is none.
    pub commits: u64,
    pub lines: Lines,
}

#[derive(Clone, Copy)]
pub enum Subject {
    Work(Owner),
    Remainder(Basis),
    /// It holds nothing, and outranks what a store without the original has sent for a copied call.
    Copy,
}

/// Calls in a row that go into one record for each model.
struct Series<'t> {
    owner: Owner,
    first: &'t Call,
    last: &'t Call,
    /// Each with its record's id.
    models: Vec<(&'t Name, Key, Produced)>,
    shares: Shares<'t>,
}

/// Together, the records are the tree's whole bill.
pub fn records(tree: &Tree) -> Vec<UsageRecord> {
    let mut records = Vec::new();
    for party in tree.parties() {
        let mut open: Option<Series> = None;
        let mut tools = tree.owners_of(party).flat_map(|owner| tree.tools_of(tree.work(owner))).peekable();
        tree.split_calls(party, |call| {
            records.extend(open.take_if(|series| !series.takes(&call)).into_iter().flat_map(|series| series.end(tree)));
            let own_tools = iter::from_fn(|| tools.next_if(|tool| ptr::eq(&tree.calls[tool.call], call.call)));
            open.get_or_insert_with(|| Series::new(tree, &call)).add(&call, own_tools);
        });
        records.extend(open.into_iter().flat_map(|series| series.end(tree)));
    }
    records.extend(tree.owners().filter_map(|owner| of_work_without_calls(tree, owner)));
    let lacking = records.iter_mut().filter(|record| tree.sessions[record.session].lacks_side_calls);
    let by_hour = lacking.into_grouping_map_by(|record| (record.session, record.time.floor(Duration::from_hours(1))));
    let latest = by_hour.max_by_key(|_, record| (record.time, record.id));
    latest.into_values().for_each(|record| record.lacks_side_calls = true);
    // An empty remainder outranks what a store that knows less has sent under its key.
    let mut keys = Set::default();
    let of_agents = inherited_from_agents(tree);
    let remainders =
        tree.remainders.iter().chain(&tree.empty_remainders).chain(&of_agents).filter(|left| keys.insert(left.key));
    records.extend(remainders.flat_map(|left| of_remainder(tree, left)));
    let of_copy = |&(key, time, session): &(Key, _, _)| {
        UsageRecord::new(key.and(0), time, session, Subject::Copy, Share::at(Default::default()))
    };
    records.extend(tree.redated_copies.iter().map(of_copy));
    records
}

impl UsageRecord {
    fn new(id: Key, time: Time, session: SessionIndex, subject: Subject, share: Share) -> UsageRecord {
        UsageRecord { id, time, session, subject, share, produced: Produced::default(), lacks_side_calls: false }
    }

    /// Whether its cost is known to be too low.
    pub fn is_incomplete(&self, tree: &Tree) -> bool {
        matches!(self.subject, Subject::Remainder(Basis::MissingOriginal))
            || (tree.sessions[self.session].incomplete && self.share.spend.is_incomplete())
    }
}

impl<'t> Series<'t> {
    fn new(tree: &'t Tree, &SplitCall { owner, call, .. }: &SplitCall<'t, '_>) -> Series<'t> {
        Series { owner, first: call, last: call, models: Vec::new(), shares: shares(tree) }
    }

    fn takes(&self, &SplitCall { owner, call, .. }: &SplitCall) -> bool {
        // In a store with other files, the conversation or a turn can begin at these calls, and a compaction's call can
        // be missing. So that the ids agree, every store begins a record there.
        let may_begin_work = call.follows_a_break || call.is_at_compaction();
        let first = self.first;
        !may_begin_work
            && (owner, quarter(call.time)) == (self.owner, quarter(first.time))
            && (&call.branch, &call.skill) == (&first.branch, &first.skill)
    }

    fn add(&mut self, split_call: &SplitCall<'t, '_>, tools: impl Iterator<Item = &'t Tool>) {
        let call = split_call.call;
        for ((model, _), place) in call.by_model().zip(0..) {
            if self.models.iter().all(|&(known, ..)| known != model) {
                // The model's name stays out, since the config can change it.
                self.models.push((model, call.lasting_key.and(place), Produced::default()));
            }
        }
        if let Some((.., produced)) = self.models.iter_mut().find(|(model, ..)| **model == call.model) {
            for tool in tools {
                produced.commits += tool.commits().iter().filter(|commit| !commit.amends).count() as u64;
                produced.lines += tool.lines();
            }
        }
        self.shares.add_call(split_call);
        self.last = call;
    }

    fn end(self, tree: &Tree) -> impl Iterator<Item = UsageRecord> {
        let Series { owner, first, last, models, mut shares } = self;
        if tree.calls_of(tree.work(owner)).next_back().is_some_and(|of_work| ptr::eq(of_work, last)) {
            shares.add_missing(owner);
        }
        shares.into_list().into_iter().filter_map(move |share| {
            let &(_, id, produced) = models.iter().find(|(model, ..)| model.as_str() == share.model)?;
            Some(UsageRecord { produced, ..of_work(tree, owner, id, first.time, share) })
        })
    }
}

/// A fork inherits its original's total, and not its agents' files. Even before that total is known, these empty
/// remainders keep a store that has only the fork from counting the agents again.
fn inherited_from_agents(tree: &Tree) -> Vec<Remainder> {
    let mut found = Map::default();
    for owner in tree.owners().filter(|owner| matches!(owner, Owner::Round(_))) {
        let index = tree.turns[tree.turn_of(owner)].session;
        let session = &tree.sessions[index];
        let mut own_calls = session.turns.iter().flat_map(|&turn| tree.calls_of(&tree.turns[turn].work));
        let can_be_inherited = session.coding_agent.keeps_a_total() && tree.has_originals_of(session);
        let Some(first) = own_calls.next().filter(|_| can_be_inherited) else { continue };
        for call in tree.calls_of(tree.work(owner)) {
            found.entry((index, &call.asked)).or_insert_with(|| {
                let key = Remainder::inherited_key(first.lasting_key, &call.asked);
                Remainder::empty(key, index, first.time, call.model.clone(), Basis::Total { unexplained: 0 })
            });
        }
    }
    found.into_values().collect()
}

/// `None` unless it is known to have made calls, none of which is in a transcript.
fn of_work_without_calls(tree: &Tree, owner: Owner) -> Option<UsageRecord> {
    let work = Some(tree.work(owner)).filter(|work| work.spend.calls == 0 && work.spend.is_incomplete())?;
    let mut shares = shares(tree);
    shares.add_missing(owner);
    Some(of_work(tree, owner, work.key.and(work.start.0 as u64), work.start, shares.into_list().pop()?))
}

fn of_work(tree: &Tree, owner: Owner, id: Key, time: Time, share: Share) -> UsageRecord {
    UsageRecord::new(id, time, tree.session_of(tree.party(owner)), Subject::Work(owner), share)
}

fn of_remainder(tree: &Tree, left: &Remainder) -> Option<UsageRecord> {
    let mut shares = shares(tree);
    shares.add_remainder(left);
    let (subject, mut share) = (Subject::Remainder(left.basis), shares.into_list().pop()?);
    share.spend.missing_calls += u64::from(left.basis == Basis::MissingOriginal);
    Some(UsageRecord::new(left.key, left.time, left.session, subject, share))
}

fn shares(tree: &Tree) -> Shares<'_> {
    static UTC: TimeZone = TimeZone::UTC;
    Shares::new(tree, Grain::Work, &UTC)
}
