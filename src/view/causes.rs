//! Why something cost what it did.

use std::cmp::Reverse;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Id, Saving, Timestamp, Usd, savings};
use crate::model::{
    causes::{self, CONTEXT_SIZES, Cause, Causes},
    fact::{MissReason, OfferKind},
};

/// What one cause cost. The causes of anything add up to its `cost_usd`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CauseCost<'t> {
    pub cause: Cause,
    /// For `tools`, the tool or its MCP server. For `cache_miss`, the reason.
    pub detail: Option<&'t str>,
    pub cost_usd: Usd,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Why<'t> {
    /// The costliest first, as in the lists below.
    pub causes: Vec<CauseCost<'t>>,
    pub token_costs: TokenCosts,
    /// The ranges that have calls, from small to large. They add up to the cost.
    pub context_sizes: Vec<ContextSize>,
    pub largest_context_tokens: u32,
    /// The id of the session that had it.
    pub largest_context_session: Option<&'t str>,
    pub unused: Vec<UnusedOffer<'t>>,
    pub costly_results: Vec<CostlyResult<'t>>,
    pub cache_misses: Vec<CacheMiss<'t>>,
    /// They overlap, so they must not be added up.
    pub savings: Vec<Saving<'t>>,
}

/// The same cost by kind of token.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TokenCosts {
    pub input_usd: Usd,
    pub output_usd: Usd,
    pub cache_read_usd: Usd,
    pub cache_write_usd: Usd,
    /// Web searches and advisors.
    pub fees_usd: Usd,
}

/// The calls whose context lay within one range of sizes.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct ContextSize {
    pub from_tokens: u32,
    /// The first size beyond the range. Null for the last.
    pub to_tokens: Option<u32>,
    pub calls: u64,
    pub cost_usd: Usd,
    /// A part of `cost_usd`.
    pub cache_read_usd: Usd,
}

/// A skill, an MCP server or an agent that is still in the setup, and that none of the sessions has used.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct UnusedOffer<'t> {
    pub kind: OfferKind,
    pub name: &'t str,
    /// How many had it in their setup.
    pub sessions: u64,
    /// An estimate from the size of its description. Null if no transcript has that.
    pub tokens: Option<u32>,
    /// What those tokens cost in the calls of the main conversations.
    pub cost_usd: Option<Usd>,
}

/// A tool's result, with what it cost for as long as it stayed in the context.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct CostlyResult<'t> {
    pub session: &'t str,
    /// An agent's id, or `main`.
    pub agent: &'t str,
    /// The tool, or its MCP server.
    pub tool: &'t str,
    pub tool_call: Id,
    /// Its file or command. Null unless the transcript was read for it.
    pub subject: Option<String>,
    /// Of the first call that read it.
    pub time: Timestamp,
    pub tokens: u64,
    /// How many calls read it after the first.
    pub read_again: u64,
    pub cost_usd: Usd,
}

/// A call that did not read from the cache what the call before had left there.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct CacheMiss<'t> {
    pub session: &'t str,
    /// An agent's id, or `main`.
    pub agent: &'t str,
    pub call: Id,
    pub time: Timestamp,
    pub reason: MissReason,
    pub tokens: u64,
    /// Since the call before began.
    pub idle_seconds: u64,
    /// What the tokens cost beyond the cache-read rate.
    pub cost_usd: Usd,
}

impl<'t> CauseCost<'t> {
    /// The costliest first.
    pub fn list(causes: &'t Causes) -> Vec<CauseCost<'t>> {
        let each = causes.iter().map(|(attribution, cost)| CauseCost {
            cause: attribution.cause,
            detail: attribution.detail.as_ref().map(|detail| detail.as_str()),
            cost_usd: Usd(cost),
        });
        each.sorted_by_key(|part| Reverse(part.cost_usd)).collect()
    }
}

impl<'t> Why<'t> {
    pub fn of(why: &'t causes::Why) -> Why<'t> {
        let costly_results = why.costly_results.iter().map(|result| CostlyResult {
            session: &result.session,
            agent: result.agent.as_deref().unwrap_or("main"),
            tool: &result.tool,
            tool_call: Id(result.tool_call),
            subject: None,
            time: Timestamp(result.time),
            tokens: result.tokens,
            read_again: result.read_again,
            cost_usd: Usd(result.cost),
        });
        let cache_misses = why.cache_misses.iter().map(|miss| CacheMiss {
            session: &miss.session,
            agent: miss.agent.as_deref().unwrap_or("main"),
            call: Id(miss.call),
            time: Timestamp(miss.time),
            reason: miss.reason,
            tokens: miss.tokens,
            idle_seconds: miss.idle_seconds,
            cost_usd: Usd(miss.premium),
        });
        let sizes = why.context_sizes.ranges.iter().enumerate().filter(|(_, range)| range.calls > 0);
        let sizes = sizes.map(|(at, range)| ContextSize {
            from_tokens: CONTEXT_SIZES[at],
            to_tokens: CONTEXT_SIZES.get(at + 1).copied(),
            calls: range.calls,
            cost_usd: Usd(range.cost),
            cache_read_usd: Usd(range.cache_reads),
        });
        let unused = why.savings.values().flat_map(|savings| savings.offers.unused()).map(|(kind, name, offer)| {
            let tokens = Some(offer.tokens).filter(|&tokens| tokens > 0);
            UnusedOffer { kind, name, sessions: offer.sessions, tokens, cost_usd: tokens.map(|_| Usd(offer.cost)) }
        });

        let (largest_context_tokens, session) = &why.context_sizes.largest;
        Why {
            context_sizes: sizes.collect(),
            largest_context_tokens: *largest_context_tokens,
            largest_context_session: Some(session.as_str()).filter(|id| !id.is_empty()),
            unused: unused.sorted_by_key(|offer| Reverse(offer.cost_usd)).collect(),
            causes: CauseCost::list(&why.causes),
            token_costs: why.token_costs.into(),
            costly_results: costly_results.collect(),
            cache_misses: cache_misses.collect(),
            savings: savings::list(&why.savings),
        }
    }
}

impl From<causes::TokenCosts> for TokenCosts {
    fn from(costs: causes::TokenCosts) -> TokenCosts {
        let [input_usd, output_usd, cache_read_usd, cache_write_usd, fees_usd] =
            costs.by_kind().map(|(_, cost)| Usd(cost));
        TokenCosts { input_usd, output_usd, cache_read_usd, cache_write_usd, fees_usd }
    }
}
