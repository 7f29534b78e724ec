//! A session's spend, cut by everything that a report can group by.

use std::{collections::BTreeMap, ops::Range};

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::model::{
    causes::TokenCosts,
    tree::{Owner, Remainder, Tree, UNATTRIBUTED, UNKNOWN},
    units::{Name, Spend, Str, Time},
};

/// Year, month and day in the local time zone.
pub type Day = (i16, i8, i8);

/// The spend of the calls that agree in all else that a share names. The remainder's share has tokens but no calls.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Share {
    pub day: Day,
    /// From 0 to 23, in the local time zone.
    pub hour: i8,
    pub agent_type: Str,
    pub origin: Str,
    pub model: Str,
    pub branch: Option<Name>,
    pub pull_request: Option<Str>,
    pub skill: Option<Name>,
    pub spend: Spend,
    /// They add up to `spend.cost`, but are all zero for the remainder.
    pub token_costs: TokenCosts,
}

impl Share {
    /// Those of one turn's or round's own calls within the window. A round without a transcript has one without calls.
    pub fn of(tree: &Tree, owner: Owner, zone: &TimeZone) -> Vec<Share> {
        let mut shares = Shares::new(zone);
        shares.add_work(tree, owner);
        shares.into_list()
    }
}

pub(super) struct Shares<'t> {
    calendar: Calendar<'t>,
    sums: BTreeMap<ShareKey<'t>, (Spend, TokenCosts)>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct ShareKey<'t> {
    /// The day and the hour.
    time: (Day, i8),
    agent_type: &'t str,
    origin: &'t str,
    model: &'t str,
    branch: Option<&'t Name>,
    pull_request: Option<&'t Str>,
    skill: Option<&'t Name>,
}

impl<'t> Shares<'t> {
    pub fn new(zone: &'t TimeZone) -> Shares<'t> {
        Shares { calendar: Calendar::new(zone), sums: BTreeMap::new() }
    }

    pub fn add_work(&mut self, tree: &'t Tree, owner: Owner) {
        let (party, work, turn) = (tree.party(owner), tree.work(owner), &tree.turns[tree.turn_of(owner)]);
        let of_work = ShareKey {
            agent_type: tree.type_of(party),
            origin: tree.origin_of(party),
            pull_request: turn.pull_request.as_ref(),
            ..ShareKey::default()
        };
        for call in tree.calls_of(work) {
            let key = ShareKey {
                time: self.calendar.local(call.time),
                branch: call.branch.as_ref(),
                skill: call.skill.as_ref(),
                ..of_work
            };
            let own = TokenCosts { fees: call.search_fees, ..TokenCosts::of(call, &call.rates(&tree.prices)) };
            for (number, (model, spend)) in call.by_model().enumerate() {
                self.add(
                    ShareKey { model, ..key },
                    spend,
                    if number == 0 { own } else { TokenCosts { fees: spend.cost, ..TokenCosts::default() } },
                );
            }
        }
        if work.spend.absent_rounds > 0 {
            let time = self.calendar.local(work.start.max(tree.window.since));
            let model = tree.agent_of(party).and_then(|agent| agent.model.as_ref()).map_or(UNKNOWN, |model| model);
            self.add(ShareKey { time, model, ..of_work }, work.spend, TokenCosts::default());
        }
    }

    pub fn add_remainder(&mut self, left: &'t Remainder) {
        let unpriced_tokens = if left.priced { 0 } else { left.tokens.total() };
        let time = self.calendar.local(left.time);
        let key = ShareKey {
            time,
            agent_type: UNATTRIBUTED,
            origin: UNATTRIBUTED,
            model: &left.model,
            ..ShareKey::default()
        };
        self.add(
            key,
            Spend { tokens: left.tokens, cost: left.cost, unpriced_tokens, ..Spend::default() },
            TokenCosts::default(),
        );
    }

    pub fn into_list(self) -> Vec<Share> {
        let shares = self.sums.into_iter().map(|(key, (spend, token_costs))| Share {
            day: key.time.0,
            hour: key.time.1,
            agent_type: key.agent_type.into(),
            origin: key.origin.into(),
            model: key.model.into(),
            branch: key.branch.cloned(),
            pull_request: key.pull_request.cloned(),
            skill: key.skill.cloned(),
            spend,
            token_costs,
        });
        shares.collect()
    }

    fn add(&mut self, key: ShareKey<'t>, spend: Spend, token_costs: TokenCosts) {
        let sum = self.sums.entry(key).or_default();
        sum.0 += spend;
        sum.1 += token_costs;
    }
}

/// Gives times their local day and hour. That is slow, and calls come in order, so it remembers the last minute.
pub(super) struct Calendar<'z> {
    zone: &'z TimeZone,
    minute: Range<Time>,
    local: (Day, i8),
}

impl<'z> Calendar<'z> {
    pub fn new(zone: &'z TimeZone) -> Calendar<'z> {
        Calendar { zone, minute: Range::default(), local: Default::default() }
    }

    pub fn local(&mut self, time: Time) -> (Day, i8) {
        if !self.minute.contains(&time) {
            let (local, start) = (self.zone.to_datetime(time.timestamp()), time.0 - time.0.rem_euclid(60_000));
            (self.minute, self.local) =
                (Time(start)..Time(start + 60_000), ((local.year(), local.month(), local.day()), local.hour()));
        }
        self.local
    }
}
