//! A session in figures: all that lists and tables need, small enough to keep for every session.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::{
    model::{
        tree::{Balance, Origin, Owner, Remainder, Tree, UNATTRIBUTED, UNKNOWN},
        units::{Money, Spend, Str, Time},
    },
    store::FamilyId,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    #[serde(skip)]
    pub family: FamilyId,
    pub id: Str,
    pub project: Str,
    pub title: Option<Str>,
    pub directory: Option<Str>,
    pub start: Time,
    pub end: Time,
    pub turns: u64,
    /// Each agent's id and task.
    pub agents: Vec<(Str, Option<Str>)>,
    pub running_agents: u64,
    /// Its main conversation or one of its agents is running.
    pub busy: bool,
    /// Of its main conversation and its agents.
    pub spend: Spend,
    pub unattributed: Money,
    /// The bill is known to be too low.
    pub incomplete: bool,
    pub shares: Vec<Share>,
    pub runs: Vec<Runs>,
    pub installed: Vec<(Str, Origin)>,
    /// The models without a price, in this session or in one related to it.
    pub unpriced: Vec<Str>,
    pub releases: Vec<Str>,
    pub balance: Option<Balance>,
}

/// The spend of one kind of agent on one model in one day. The remainder's share has tokens but no calls.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Share {
    /// Year, month and day in the local time zone.
    pub day: (i16, i8, i8),
    pub agent_type: Str,
    pub origin: Str,
    pub model: Str,
    pub spend: Spend,
}

/// The agents of one definition.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Runs {
    pub agent_type: Str,
    pub origin: Origin,
    pub agents: u64,
    pub rounds: u64,
    pub last: Time,
}

impl Share {
    /// Those of one turn's or round's own calls within the window. A round without a transcript has one without calls.
    pub fn of(tree: &Tree, owner: Owner, zone: &TimeZone) -> Vec<Share> {
        let mut shares = Shares::default();
        shares.add_work(tree, owner, zone);
        shares.into_list()
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ShareKey<'t> {
    day: (i16, i8, i8),
    agent_type: &'t str,
    origin: &'t str,
    model: &'t str,
}

#[derive(Default)]
struct Shares<'t>(BTreeMap<ShareKey<'t>, Spend>);

impl<'t> Shares<'t> {
    fn add_work(&mut self, tree: &'t Tree, owner: Owner, zone: &TimeZone) {
        let (party, work) = (tree.party(owner), tree.work(owner));
        let (agent_type, origin) = (tree.type_of(party), tree.origin_of(party));
        for call in tree.calls_of(work) {
            self.add(
                ShareKey { day: day(call.time, zone), agent_type, origin, model: call.model.as_str() },
                call.spend(),
            );
        }
        if work.spend.absent_rounds > 0 && tree.in_window(work) {
            let day = day(work.start.max(tree.window.since), zone);
            self.add(ShareKey { day, agent_type, origin, model: UNKNOWN }, work.spend);
        }
    }

    fn add_remainder(&mut self, left: &'t Remainder, zone: &TimeZone) {
        let unpriced_tokens = if left.priced { 0 } else { left.tokens.total() };
        let key =
            ShareKey { day: day(left.time, zone), agent_type: UNATTRIBUTED, origin: UNATTRIBUTED, model: &left.model };
        self.add(key, Spend { tokens: left.tokens, cost: left.cost, unpriced_tokens, ..Spend::default() });
    }

    fn add(&mut self, key: ShareKey<'t>, spend: Spend) {
        *self.0.entry(key).or_default() += spend;
    }

    fn into_list(self) -> Vec<Share> {
        let share = |(ShareKey { day, agent_type, origin, model }, spend)| Share {
            day,
            agent_type: agent_type.into(),
            origin: origin.into(),
            model: model.into(),
            spend,
        };
        self.0.into_iter().map(share).collect()
    }
}

fn day(time: Time, zone: &TimeZone) -> (i16, i8, i8) {
    let date = zone.to_datetime(time.timestamp()).date();
    (date.year(), date.month(), date.day())
}

impl Summary {
    pub fn of(tree: &Tree, zone: &TimeZone) -> Vec<Summary> {
        let mut shares: Vec<Shares> = tree.sessions.iter().map(|_| Shares::default()).collect();
        tree.owners().for_each(|owner| shares[tree.session_of(tree.party(owner))].add_work(tree, owner, zone));
        tree.remainders.iter().for_each(|left| shares[left.session].add_remainder(left, zone));
        let mut summaries: Vec<Summary> =
            shares.into_iter().map(|shares| Summary { shares: shares.into_list(), ..Summary::default() }).collect();
        for turn in tree.turns.iter().filter(|turn| tree.in_window(&turn.work)) {
            summaries[turn.session].turns += 1;
        }

        let mut runs: BTreeMap<_, (u64, u64, Time)> = BTreeMap::new();
        for agent in &tree.agents {
            let rounds = tree.rounds_of(agent).filter(|round| tree.in_window(&round.work)).count() as u64;
            if rounds > 0 {
                let (summary, last) = (&mut summaries[agent.session], &tree.last_round(agent).work);
                summary.agents.push((agent.id.clone(), agent.description.clone()));
                let sum = runs.entry((agent.session, &agent.agent_type, agent.origin)).or_default();
                *sum = (sum.0 + 1, sum.1 + rounds, sum.2.max(last.end));
            }
        }
        for ((session, agent_type, origin), (agents, rounds, last)) in runs {
            summaries[session].runs.push(Runs { agent_type: agent_type.clone(), origin, agents, rounds, last });
        }

        let listed = tree.listed_sessions().map(|(index, session)| Summary {
            id: session.id.clone(),
            project: session.project.clone(),
            directory: session.directory.clone(),
            start: session.start,
            end: session.end,
            spend: [session.main, session.agents].into_iter().sum(),
            unattributed: session.unattributed,
            incomplete: session.incomplete,
            running_agents: session.running_agents,
            busy: session.busy,
            title: session.title.clone(),
            installed: session.installed.clone(),
            unpriced: tree.unpriced.iter().map(|model| model.as_str().into()).collect(),
            releases: session.releases.clone(),
            balance: session.balance,
            ..std::mem::take(&mut summaries[index])
        });
        listed.collect()
    }

    /// What Claude Code would call the session's cost.
    pub fn bill(&self) -> Money {
        self.spend.cost + self.unattributed
    }
}
