//! A session's spend, cut by everything that a report can group by.

use std::{collections::BTreeMap, ops::Range};

use jiff::{
    civil::{Date, DateTime},
    tz::TimeZone,
};
use serde::{Deserialize, Serialize};

use super::{Grain, Subset};
use crate::model::{
    causes::{Causes, Split, TokenCosts},
    fact::Lines,
    tree::{Call, Commits, MAIN, Owner, Remainder, SplitCall, Tool, Tree, UNATTRIBUTED, UNKNOWN},
    units::{Key, Name, Spend, Str, Time},
};

/// Year, month, day and hour in the local time zone.
type LocalHour = (i16, i8, i8, i8);

/// The spend of the calls that agree in all else that a share names. The remainder's share has tokens but no calls, and
/// a round without a transcript has a share with neither.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Share {
    hour: LocalHour,
    pub agent_type: Str,
    pub origin: Str,
    pub model: Str,
    pub branch: Option<Name>,
    pub pull_request: Option<Str>,
    pub skill: Option<Name>,
    /// The id of the commit that the calls led to, or [`UNKNOWN`].
    pub commit: Option<Str>,
    /// Set at [`Grain::Work`], except for the remainder.
    pub work: Option<Box<WorkName>>,
    pub spend: Spend,
    /// They add up to `spend.cost`, as the causes do. The remainder has neither.
    pub token_costs: TokenCosts,
    pub causes: Causes,
    pub lines: Lines,
}

/// The turn and the agent that a share belongs to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkName {
    pub turn: Key,
    pub turn_number: usize,
    pub turn_start: Time,
    /// The id and title of the turn's session, where an agent has worked on in a later session than its own.
    pub later_session: Option<(Str, Option<Str>)>,
    pub agent: Option<Str>,
    pub task: Option<Str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spender {
    Main,
    Agents,
    Remainder,
}

impl Share {
    /// An empty one, in the hour of this local time.
    pub fn at(time: DateTime) -> Share {
        Share { hour: (time.year(), time.month(), time.day(), time.hour()), ..Share::default() }
    }

    pub fn day(&self) -> Date {
        Date::new(self.hour.0, self.hour.1, self.hour.2).unwrap_or_default()
    }

    /// From 0 to 23.
    pub fn hour(&self) -> i8 {
        self.hour.3
    }

    /// Whether its calls are known to have led to one.
    pub fn has_commit(&self) -> bool {
        self.commit.as_ref().is_some_and(|id| id != UNKNOWN)
    }

    /// When its hour began, in the zone that it was summed up in. `None` if the clocks repeat or skip a part of it.
    pub fn start(&self, zone: &TimeZone) -> Option<Time> {
        let [first, last] = [0, 59].map(|minute| self.day().at(self.hour(), minute, 0, 0));
        zone.to_ambiguous_timestamp(last).unambiguous().ok()?;
        zone.to_ambiguous_timestamp(first).unambiguous().ok().map(Time::from)
    }

    /// Also true for an advisor's run, which counts as no call.
    pub fn has_calls(&self) -> bool {
        self.spender() != Spender::Remainder && self.spend != self.spend.without_calls()
    }

    pub fn spender(&self) -> Spender {
        match &*self.agent_type {
            MAIN => Spender::Main,
            UNATTRIBUTED => Spender::Remainder,
            _ => Spender::Agents,
        }
    }
}

/// Gathers the shares of one session.
pub struct Shares<'t> {
    tree: &'t Tree,
    grain: Grain,
    calendar: Calendar<'t>,
    commits: Option<&'t Commits<'t>>,
    subset: Option<&'t Subset>,
    /// Only their figures are filled in.
    sums: BTreeMap<ShareKey<'t>, Share>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct ShareKey<'t> {
    owner: Option<Owner>,
    hour: LocalHour,
    agent_type: &'t str,
    origin: &'t str,
    model: &'t str,
    branch: Option<&'t Name>,
    pull_request: Option<&'t Str>,
    skill: Option<&'t Name>,
    commit: Option<&'t Str>,
}

impl<'t> Shares<'t> {
    pub fn new(tree: &'t Tree, grain: Grain, zone: &'t TimeZone) -> Shares<'t> {
        let calendar = Calendar { zone, minute: Range::default(), hour: LocalHour::default() };
        Shares { tree, grain, calendar, commits: None, subset: None, sums: BTreeMap::new() }
    }

    /// Tells the shares apart by the commits that they led to, and takes only the subset's calls.
    pub(super) fn within(self, commits: &'t Commits<'t>, subset: &'t Subset) -> Shares<'t> {
        Shares { commits: Some(commits), subset: Some(subset), ..self }
    }

    /// Returns whether the subset has it.
    pub fn add_call(&mut self, &SplitCall { owner, call, split, .. }: &SplitCall<'t, '_>) -> bool {
        let key = self.key_of_call(owner, call);
        if !self.takes(&key) {
            return false;
        }
        let (mut by_model, mut advisors) = (call.by_model(), Causes::default());
        let Some((model, own)) = by_model.next() else { return true };
        // An advisor's fee lies in the share of the advisor's model, and not in that of the call.
        for (model, advice) in by_model {
            let fee_cause = Split::cause_of_fees(call).into();
            let Share { spend, token_costs, causes, .. } = self.sums.entry(ShareKey { model, ..key }).or_default();
            *spend += advice;
            token_costs.fees += advice.cost;
            causes.add(&fee_cause, advice.cost);
            advisors.add(&fee_cause, advice.cost);
        }
        let Share { spend, token_costs, causes, .. } = self.sums.entry(ShareKey { model, ..key }).or_default();
        *spend += own;
        *token_costs += TokenCosts { fees: call.search_fees, ..split.token_costs };
        causes.add_all(&split.causes);
        if !advisors.is_empty() {
            causes.remove_all(&advisors);
        }
        true
    }

    /// Every commit gets a share, though the calls that led to it may all count under one that the same command made.
    pub(super) fn add_product(&mut self, owner: Owner, tool: &'t Tool) {
        let call = &self.tree.calls[tool.call];
        let key = ShareKey { model: &call.model, ..self.key_of_call(owner, call) };
        let of_commits =
            tool.commits().iter().map(|commit| (ShareKey { commit: Some(&commit.id), ..key }, Lines::default()));
        for (key, lines) in of_commits.chain([(key, tool.lines())]) {
            if self.tree.window.contains(call.time) && self.takes(&key) {
                self.sums.entry(key).or_default().lines += lines;
            }
        }
    }

    pub fn add_missing(&mut self, owner: Owner) {
        let (work, agent) = (self.tree.work(owner), self.tree.agent_of(self.tree.party(owner)));
        let key = match self.tree.calls_of(work).next_back() {
            Some(last) => ShareKey { model: &last.model, ..self.key_of_call(owner, last) },
            None => {
                let model = agent.and_then(|agent| agent.model.as_ref()).map_or(UNKNOWN, |model| model);
                ShareKey { model, ..self.key(owner, work.start.max(self.tree.window.since)) }
            }
        };
        if self.takes(&key) {
            self.sums.entry(key).or_default().spend += work.spend.without_calls();
        }
    }

    pub fn add_remainder(&mut self, left: &'t Remainder) {
        let (hour, unpriced_tokens) =
            (self.calendar.hour(left.time), if left.priced { 0 } else { left.tokens.total() });
        let key = ShareKey {
            hour,
            agent_type: UNATTRIBUTED,
            origin: UNATTRIBUTED,
            model: &left.model,
            ..ShareKey::default()
        };
        self.sums.entry(key).or_default().spend +=
            Spend { tokens: left.tokens, cost: left.cost, unpriced_tokens, ..Spend::default() };
    }

    pub fn into_list(self) -> Vec<Share> {
        let shares = self.sums.into_iter().map(|(key, sums)| Share {
            hour: key.hour,
            agent_type: key.agent_type.into(),
            origin: key.origin.into(),
            model: key.model.into(),
            branch: key.branch.cloned(),
            pull_request: key.pull_request.cloned(),
            skill: key.skill.cloned(),
            commit: key.commit.cloned(),
            work: key.owner.map(|owner| Box::new(WorkName::of(self.tree, owner))),
            ..sums
        });
        shares.collect()
    }

    fn takes(&self, key: &ShareKey) -> bool {
        let [pull_request, commit] = [key.pull_request, key.commit].map(|name| name.map(Str::as_str));
        self.subset.is_none_or(|subset| subset.has_call(key.branch.map(|branch| branch.as_str()), pull_request, commit))
    }

    fn key_of_call(&mut self, owner: Owner, call: &'t Call) -> ShareKey<'t> {
        let key = ShareKey { branch: call.branch.as_ref(), skill: call.skill.as_ref(), ..self.key(owner, call.time) };
        let of_branch = || {
            let (links, session) = (self.subset?.links.as_ref()?, self.tree.session_of(self.tree.party(owner)));
            let session = &self.tree.sessions[session];
            links.get(session.repository.as_ref().unwrap_or(&session.project), key.branch?)
        };
        ShareKey { pull_request: key.pull_request.or_else(of_branch), ..key }
    }

    fn key(&mut self, owner: Owner, time: Time) -> ShareKey<'t> {
        let (tree, party) = (self.tree, self.tree.party(owner));
        ShareKey {
            owner: (self.grain == Grain::Work).then_some(owner),
            hour: self.calendar.hour(time),
            agent_type: tree.type_of(party),
            origin: tree.origin_of(party),
            pull_request: tree.turns[tree.turn_of(owner)].pull_request.as_ref(),
            commit: self.commits.and_then(|commits| commits.led_to(owner, time)),
            ..ShareKey::default()
        }
    }
}

impl WorkName {
    fn of(tree: &Tree, owner: Owner) -> WorkName {
        let (turn, agent) = (&tree.turns[tree.turn_of(owner)], tree.agent_of(tree.party(owner)));
        WorkName {
            turn: turn.work.key,
            turn_number: turn.number,
            turn_start: turn.work.start,
            later_session: tree.later_session_of(owner).map(|session| (session.id.clone(), session.title.clone())),
            agent: agent.map(|agent| agent.id.clone()),
            task: agent.and_then(|agent| agent.description.clone()),
        }
    }
}

/// Gives times their local hour. That is slow, and calls come in order, so it remembers the last minute.
struct Calendar<'z> {
    zone: &'z TimeZone,
    minute: Range<Time>,
    hour: LocalHour,
}

impl Calendar<'_> {
    fn hour(&mut self, time: Time) -> LocalHour {
        if !self.minute.contains(&time) {
            let (local, start) = (self.zone.to_datetime(time.timestamp()), time.0 - time.0.rem_euclid(60_000));
            self.minute = Time(start)..Time(start + 60_000);
            self.hour = (local.year(), local.month(), local.day(), local.hour());
        }
        self.hour
    }
}
