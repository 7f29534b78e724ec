//! A session in figures: all that lists and tables need, small enough to keep for every session.

use std::{
    cell::LazyCell,
    collections::{BTreeMap, BTreeSet},
};

use itertools::Itertools;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::{Grain, Share, Spender, Streak, Subset, shares::Shares, streaks::Streaks};
use crate::{
    model::{
        causes::{Causes, Uses, Why},
        fact::CodingAgent,
        pricing::PriceBasis,
        tree::{Balance, BySession, Commit, Commits, Location, Origin, Owner, Party, Tree, TurnIndex},
        units::{Money, Set, Spend, Str, Time},
    },
    store::{Encoded, FamilyId, Record},
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    pub family: FamilyId,
    pub id: Str,
    pub coding_agent: CodingAgent,
    pub price_basis: PriceBasis,
    pub project: Str,
    pub repository: Option<Str>,
    pub title: Option<Str>,
    pub directory: Option<Str>,
    pub start: Time,
    pub end: Time,
    pub turns: u64,
    /// Each agent's id and task.
    pub agents: Vec<(Str, Option<Str>)>,
    pub running_agents: u64,
    /// Its agents that have no transcript.
    pub absent_agents: u64,
    /// Its main conversation or one of its agents is running.
    pub busy: bool,
    /// Of its main conversation and its agents.
    pub spend: Spend,
    pub unattributed: Money,
    /// The bill is known to be too low.
    pub incomplete: bool,
    pub lacks_side_calls: bool,
    pub shares: Vec<Share>,
    /// Of its main conversation and its agents.
    pub causes: Causes,
    /// The same causes, with all else that explains them.
    pub why: Encoded<Why>,
    /// All that it has made, whatever the window and the subset. Oldest first.
    pub commits: Vec<Commit>,
    /// Those that it linked, each with its branch, where that is certain.
    pub pull_requests: Vec<(Str, Str)>,
    pub streaks: Vec<Streak>,
    pub runs: Vec<Runs>,
    pub installed: Vec<(Str, Origin)>,
    /// The models without a price, in this session or in one related to it.
    pub unpriced: Vec<Str>,
    pub releases: Vec<Str>,
    pub balance: Option<Balance>,
}

/// A summary is only a cache: raise this when the same facts give another, or when its shape changes.
impl Record for Summary {
    const VERSION: u8 = 8;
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

impl Summary {
    pub fn location(&self) -> Location {
        Location { project: self.project.clone(), directory: self.directory.clone() }
    }

    pub fn of(tree: &Tree, zone: &TimeZone) -> Vec<Summary> {
        Summary::of_family(0, tree, &Subset::default(), Grain::Session, zone)
    }

    pub fn of_family(family: FamilyId, tree: &Tree, subset: &Subset, grain: Grain, zone: &TimeZone) -> Vec<Summary> {
        let parties = || tree.parties().filter(|&party| subset.has_party(tree, party));
        let (commits, uses) = (Commits::of(tree), LazyCell::new(|| Uses::of(tree)));
        let new_shares = || Shares::new(tree, grain, zone).within(&commits, subset);
        let mut shares: BySession<Shares> = tree.sessions.iter().map(|_| new_shares()).collect();
        let mut streaks: BySession<Streaks> = tree.sessions.iter().map(|_| Streaks::default()).collect();
        let mut whys: BySession<Why> = tree.sessions.iter().map(|_| Why::default()).collect();
        let mut with_calls: Set<Owner> = Set::default();
        let mut summaries: BySession<Summary> = tree.sessions.iter().map(|_| Summary::default()).collect();
        for party in parties() {
            let session = tree.session_of(party);
            whys[session].add_conversation(tree, party, |call| {
                let is_taken = shares[session].add_call(call);
                if is_taken {
                    streaks[session].add_call(tree, call);
                    with_calls.extend(subset.cuts_work().then_some(call.owner));
                }
                is_taken
            });
        }
        let owners = || parties().flat_map(|party| tree.owners_of(party));
        for owner in owners() {
            let tools = tree.tools[tree.work(owner).tools.clone()].iter().filter(|tool| tool.product.is_some());
            tools.for_each(|tool| shares[tree.session_of(tree.party(owner))].add_product(owner, tool));
        }
        for owner in owners().filter(|&owner| tree.work(owner).spend.without_calls().is_incomplete()) {
            shares[tree.session_of(tree.party(owner))].add_missing(owner);
        }
        for left in tree.remainders.iter().filter(|_| subset.is_whole()) {
            shares[left.session].add_remainder(left);
        }
        for ((index, session), (shares, streaks)) in
            tree.sessions.iter_enumerated().zip(shares.into_iter().zip(streaks))
        {
            let summary = &mut summaries[index];
            (summary.shares, summary.streaks) = (shares.into_list(), streaks.into_list());
            summary.commits = commits.made_by(Party::Main(index)).cloned().collect();
            let with_branch =
                |(name, time): &(Str, Time)| Some((name.clone(), commits.branch_at(index, *time)?.into()));
            summary.pull_requests = session.pull_requests.iter().filter_map(with_branch).collect();
            if !session.offers.is_empty() {
                whys[index].add_offers(session, &uses);
            }
            summary.why = Encoded::of(&whys[index]);
            summary.causes = std::mem::take(&mut whys[index].causes);
        }
        let counts = |owner: &Owner| !subset.cuts_work() || with_calls.contains(owner);
        let turns: BTreeSet<TurnIndex> = owners().filter(counts).map(|owner| tree.turn_of(owner)).collect();
        for turn in turns.into_iter().map(|turn| &tree.turns[turn]).filter(|turn| tree.in_window(&turn.work)) {
            summaries[turn.session].turns += 1;
        }

        let mut runs: BTreeMap<_, (u64, u64, Time)> = BTreeMap::new();
        for agent in parties().filter_map(|party| tree.agent_of(party)) {
            let rounds = agent.rounds.iter().map(|&round| Owner::Round(round)).filter(counts);
            let rounds = rounds.filter(|&round| tree.in_window(tree.work(round))).count() as u64;
            if rounds > 0 {
                let (summary, last) = (&mut summaries[agent.session], &tree.last_round(agent).work);
                summary.agents.push((agent.id.clone(), agent.description.clone()));
                summary.absent_agents += u64::from(tree.is_absent(agent));
                let sum = runs.entry((agent.session, &agent.agent_type, agent.origin)).or_default();
                *sum = (sum.0 + 1, sum.1 + rounds, sum.2.max(last.end));
            }
        }
        for ((session, agent_type, origin), (agents, rounds, last)) in runs {
            summaries[session].runs.push(Runs { agent_type: agent_type.clone(), origin, agents, rounds, last });
        }

        let listed = tree.listed_sessions().map(|(index, session)| Summary {
            family,
            id: session.id.clone(),
            coding_agent: session.coding_agent,
            price_basis: session.price_basis,
            project: session.project.clone(),
            repository: session.repository.clone(),
            directory: session.directory.clone(),
            start: session.start,
            end: session.end,
            spend: [session.main, session.agents].into_iter().sum(),
            unattributed: session.unattributed,
            incomplete: session.incomplete,
            lacks_side_calls: session.lacks_side_calls,
            running_agents: session.running_agents,
            busy: session.busy,
            title: session.title.clone(),
            installed: session.installed.clone(),
            unpriced: tree.unpriced.iter().map(|model| model.as_str().into()).collect(),
            releases: session.releases.clone(),
            balance: session.balance,
            ..std::mem::take(&mut summaries[index])
        });
        listed.map(|session| if subset.is_whole() { session } else { session.without_other_calls() }).collect()
    }

    /// The totals of a subset are those of its shares.
    pub fn without_other_calls(self) -> Summary {
        let spend: Spend = self.shares.iter().map(|share| share.spend).sum();
        Summary { spend, unattributed: Money::ZERO, incomplete: spend.is_incomplete(), lacks_side_calls: false, ..self }
    }

    /// Each once, in the order of their first sessions.
    pub fn families<'s>(sessions: impl IntoIterator<Item = &'s Summary>) -> Vec<FamilyId> {
        sessions.into_iter().map(|session| session.family).unique().collect()
    }

    pub fn spend_of(&self, spender: Spender) -> Spend {
        self.shares.iter().filter(|share| share.spender() == spender).map(|share| share.spend).sum()
    }

    pub fn agent_count(&self) -> u64 {
        self.runs.iter().map(|runs| runs.agents).sum()
    }

    /// Oldest first.
    pub fn by_age(one: &Summary, other: &Summary) -> std::cmp::Ordering {
        (one.start, &one.id).cmp(&(other.start, &other.id))
    }

    /// What Claude Code would call the session's cost.
    pub fn bill(&self) -> Money {
        self.spend.cost + self.unattributed
    }
}
