//! Why some conversations cost what they did: their causes, the single things that cost most, and the savings.

use std::{cmp::Reverse, collections::BTreeMap};

use serde::{Deserialize, Serialize};

use super::{
    Causes, ContextSizes, Offers, Split, TokenCosts, Uses,
    savings::{Estimator, Savings},
};
use crate::model::{
    fact::{CodingAgent, MissReason},
    tree::{Call, Party, Session, SplitCall, Tree},
    units::{Key, Money, Name, Str, Time},
};

/// How many costly results, and how many misses, are kept.
pub const MOST_FINDINGS: usize = 10;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Why {
    pub causes: Causes,
    pub token_costs: TokenCosts,
    pub context_sizes: ContextSizes,
    /// The costliest first.
    pub costly_results: Vec<CostlyResult>,
    /// The costliest first.
    pub cache_misses: Vec<CacheMiss>,
    /// Of all misses, not only those listed.
    pub miss_counts: BTreeMap<MissReason, u64>,
    /// Apart, since each coding agent has its own settings.
    pub savings: BTreeMap<CodingAgent, Savings>,
}

/// A tool's result, with what it cost for as long as it stayed in the context.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CostlyResult {
    pub session: Str,
    /// `None` for the main conversation.
    pub agent: Option<Str>,
    /// The tool, or its MCP server.
    pub tool: Name,
    pub tool_call: Key,
    /// Of the first call that read it.
    pub time: Time,
    pub tokens: u64,
    /// How many calls read it after the first.
    pub read_again: u64,
    pub cost: Money,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CacheMiss {
    pub session: Str,
    /// `None` for the main conversation.
    pub agent: Option<Str>,
    pub call: Key,
    pub time: Time,
    pub reason: MissReason,
    pub tokens: u64,
    /// Since the call before began.
    pub idle_seconds: u64,
    pub premium: Money,
}

impl Why {
    /// Adds those of a conversation's calls within the tree's window for which `take` is true.
    pub fn add_conversation<'t>(
        &mut self,
        tree: &'t Tree,
        party: Party,
        mut take: impl FnMut(&SplitCall<'t, '_>) -> bool,
    ) {
        let (session, agent) = (&tree.sessions[tree.session_of(party)].id, tree.agent_of(party).map(|agent| &agent.id));
        let (mut results, mut estimator) = (CarriedResults::default(), Estimator::new(tree, party));
        let coding_agent = tree.sessions[tree.session_of(party)].coding_agent;
        tree.split_calls(party, |step| {
            let (call, split, counts) = (step.call, step.split, tree.window.contains(step.call.time) && take(&step));
            results.advance(call, split, counts);
            estimator.advance(call, split, step.context, counts.then(|| self.savings.entry(coding_agent).or_default()));
            if !counts {
                return;
            }
            self.causes.add_all(&split.causes);
            self.token_costs += split.token_costs;
            self.context_sizes.add_call(session, call, split.token_costs.cache_read);
            if let Some(miss) = &split.miss {
                *self.miss_counts.entry(miss.reason).or_default() += 1;
                self.cache_misses.push(CacheMiss {
                    session: session.clone(),
                    agent: agent.cloned(),
                    call: call.key,
                    time: call.time,
                    reason: miss.reason,
                    tokens: miss.tokens,
                    idle_seconds: miss.idle.as_secs(),
                    premium: miss.premium,
                });
                if self.cache_misses.len() > 2 * MOST_FINDINGS {
                    self.keep_the_costliest();
                }
            }
        });
        results.close();
        self.costly_results.extend(results.costliest.into_iter().map(|result| CostlyResult {
            session: session.clone(),
            agent: agent.cloned(),
            ..result
        }));
        self.keep_the_costliest();
    }

    /// Prices what was in the setup of the one session whose conversations have been added.
    pub fn add_offers(&mut self, session: &Session, uses: &Uses) {
        for savings in self.savings.values_mut().filter(|savings| savings.setup_token > Money::ZERO) {
            savings.offers = Offers::of_session(session, savings.setup_token, uses);
        }
    }

    pub fn add(&mut self, other: &Why) {
        self.causes.add_all(&other.causes);
        self.token_costs += other.token_costs;
        self.context_sizes.add(&other.context_sizes);
        self.costly_results.extend(other.costly_results.iter().cloned());
        self.cache_misses.extend(other.cache_misses.iter().cloned());
        other.miss_counts.iter().for_each(|(&reason, count)| *self.miss_counts.entry(reason).or_default() += count);
        other.savings.iter().for_each(|(&whose, savings)| self.savings.entry(whose).or_default().add(savings));
        self.keep_the_costliest();
    }

    fn keep_the_costliest(&mut self) {
        self.costly_results.sort_by_key(|result| (Reverse(result.cost), result.time, result.tool_call));
        self.costly_results.truncate(MOST_FINDINGS);
        self.cache_misses.sort_by_key(|miss| (Reverse(miss.premium), miss.time, miss.call));
        self.cache_misses.truncate(MOST_FINDINGS);
    }
}

/// The results that are in the context. Running sums spare each call a visit to every one of them.
#[derive(Default)]
struct CarriedResults {
    open: Vec<OpenResult>,
    sums: Sums,
    /// Of those that have left the context, the costliest first. Their session and agent are not filled in.
    costliest: Vec<CostlyResult>,
}

struct OpenResult {
    tool: Name,
    tool_call: Key,
    time: Time,
    tokens: u64,
    first_cost: Money,
    /// As they stood after the first call that read it.
    start: Sums,
}

#[derive(Clone, Copy)]
struct Sums {
    /// What is left of a token that has been there since the last compaction.
    left: f64,
    /// What that token has cost.
    cost: f64,
    calls: u64,
}

impl Default for Sums {
    fn default() -> Sums {
        Sums { left: 1.0, cost: 0.0, calls: 0 }
    }
}

impl CarriedResults {
    /// `counts` is whether the call lies within the window.
    fn advance(&mut self, call: &Call, split: &Split, counts: bool) {
        self.sums.left *= split.kept;
        if self.sums.left < 1e-6 {
            self.close();
        }
        let counts = counts && split.pause.is_some() && call.input.is_some();
        if counts {
            (self.sums.cost, self.sums.calls) = (self.sums.cost + self.sums.left * split.old_rate, self.sums.calls + 1);
        }
        for new in &split.new {
            let Some((tool_call, tool)) = new.tool_call.zip(new.attribution.detail.clone()) else { continue };
            let first_cost = Money(if counts { new.tokens * split.new_rate } else { 0.0 } as u64);
            let tokens = new.tokens.round() as u64;
            self.open.push(OpenResult { tool, tool_call, time: call.time, tokens, first_cost, start: self.sums });
        }
    }

    fn close(&mut self) {
        let end = std::mem::take(&mut self.sums);
        for OpenResult { tool, tool_call, time, tokens, first_cost, start } in self.open.drain(..) {
            let cost = first_cost + Money((tokens as f64 * (end.cost - start.cost) / start.left) as u64);
            let rank = self.costliest.partition_point(|known| known.cost >= cost);
            if rank < MOST_FINDINGS && cost > Money::ZERO {
                let (session, read_again) = (Str::default(), end.calls - start.calls);
                let result = CostlyResult { session, agent: None, tool, tool_call, time, tokens, read_again, cost };
                self.costliest.insert(rank, result);
                self.costliest.truncate(MOST_FINDINGS);
            }
        }
    }
}
