//! Sums many sessions up into a few summaries, from which the overview comes out the same.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use super::{Runs, Share, Summary};
use crate::model::{causes::Why, units::Str};

/// How many sessions of each block stay themselves.
pub const COSTLIEST_KEPT: usize = 10;

pub fn condense(mut sessions: Vec<Summary>) -> Vec<Summary> {
    let mut ranked: Vec<&Summary> = sessions.iter().collect();
    ranked.sort_unstable_by_key(|&session| (Reverse((session.bill(), session.end)), session.start, &session.id));
    let (costliest, rest) = ranked.split_at(ranked.len().min(COSTLIEST_KEPT));
    // A share's cost is marked as too low only if its session's is, so the two kinds are not mixed.
    let (incomplete, complete): (Vec<&Summary>, Vec<&Summary>) = rest.iter().partition(|session| session.incomplete);
    let sums: Vec<Summary> = [complete, incomplete].iter().filter_map(|sessions| Summary::sum(sessions)).collect();
    let kept: BTreeSet<Str> = costliest.iter().map(|session| session.id.clone()).collect();
    sessions.retain(|session| kept.contains(&session.id));
    sessions.extend(sums);
    sessions
}

impl Summary {
    /// It has the sessions' counts and costs, their causes, their runs, and their shares by day, agent type and model.
    /// All that belongs to a single session, such as an id or a project, is left empty.
    pub fn sum(sessions: &[&Summary]) -> Option<Summary> {
        let each = || sessions.iter();
        let unpriced: BTreeSet<&Str> = each().flat_map(|session| &session.unpriced).collect();
        Some(Summary {
            start: each().map(|session| session.start).min()?,
            end: each().map(|session| session.end).max()?,
            summed_sessions: Some(each().map(|session| session.session_count()).sum()),
            turns: each().map(|session| session.turns).sum(),
            running_agents: each().map(|session| session.running_agents).sum(),
            absent_agents: each().map(|session| session.absent_agents).sum(),
            spend: each().map(|session| session.spend).sum(),
            unattributed: each().map(|session| session.unattributed).sum(),
            incomplete: each().any(|session| session.incomplete),
            shares: sum_of_shares(each().flat_map(|session| &session.shares)),
            why: Why { causes: each().map(|session| &session.why.causes).collect(), ..Why::default() },
            runs: sum_of_runs(each().flat_map(|session| &session.runs)),
            unpriced: unpriced.into_iter().cloned().collect(),
            ..Summary::default()
        })
    }
}

fn sum_of_shares<'s>(shares: impl Iterator<Item = &'s Share>) -> Vec<Share> {
    let mut sums = BTreeMap::new();
    for share in shares {
        let add = |sum: &mut Share| {
            sum.spend += share.spend;
            sum.token_costs += share.token_costs;
        };
        let first = || Share { hour: 0, branch: None, pull_request: None, skill: None, ..share.clone() };
        sums.entry((share.day, &share.agent_type, &share.origin, &share.model)).and_modify(add).or_insert_with(first);
    }
    sums.into_values().collect()
}

fn sum_of_runs<'s>(all: impl Iterator<Item = &'s Runs>) -> Vec<Runs> {
    let mut sums = BTreeMap::new();
    for runs in all {
        let add = |sum: &mut Runs| {
            sum.agents += runs.agents;
            sum.rounds += runs.rounds;
            sum.last = sum.last.max(runs.last);
        };
        sums.entry((&runs.agent_type, runs.origin)).and_modify(add).or_insert_with(|| runs.clone());
    }
    sums.into_values().collect()
}
