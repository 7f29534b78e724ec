//! What a call costs, on the terms on which it was made.

use super::{BillingIndex, Endpoint, Prices, Rates};
use crate::model::{
    fact::{CodingAgent, Counts, ServiceTier, Tally},
    units::{Money, Time, Tokens},
};

/// For every Claude model in LiteLLM's copy of AWS's prices.
const GOVERNMENT_MULTIPLIER: f64 = 1.2;

/// All that a call's rates depend on, beside its model and the size of its context.
#[derive(Clone, Copy, Debug, Default)]
pub struct Terms<'a> {
    /// The model's id as the coding agent spelt it.
    pub asked: &'a str,
    pub time: Time,
    pub coding_agent: CodingAgent,
    pub billing: BillingIndex,
    pub endpoint: Endpoint,
    pub tier: ServiceTier,
    pub us_only: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Charge {
    pub cost: Money,
    pub unpriced_tokens: u64,
    /// A surcharge may apply that is not known, and not in `cost`.
    pub underpriced: bool,
}

/// What one token of each kind costs, in the units of [`Money`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TokenRates {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write_5m: f64,
    pub cache_write_1h: f64,
}

/// In all these, `name` comes from [`Prices::name`].
impl Prices {
    /// What the tokens of one run of a model cost.
    pub fn charge(&self, name: &str, counts: Counts, terms: Terms) -> Charge {
        match self.quote(name, counts.tokens().context(), terms) {
            Some((rates, underpriced)) => {
                Charge { cost: cost(rates, counts.tally(0)), unpriced_tokens: 0, underpriced }
            }
            None => Charge { unpriced_tokens: counts.tokens().total(), ..Charge::default() },
        }
    }

    /// The rates of a call with this much context. All zero for a model without a price.
    pub fn rates(&self, name: &str, context_tokens: u64, terms: Terms) -> TokenRates {
        let Some((rates, _)) = self.quote(name, context_tokens, terms) else { return TokenRates::default() };
        let rates = rates.times(Money::PER_USD / 1e6);
        TokenRates {
            input: rates.input.0,
            output: rates.output.0,
            cache_read: rates.cache_read.0,
            cache_write_5m: rates.cache_write_5m.0,
            cache_write_1h: rates.cache_write_1h.0,
        }
    }

    /// What a sum of calls costs. Their contexts are not known, so no long-context rate applies.
    pub fn tally(&self, name: &str, tally: Tally, terms: Terms) -> Money {
        let tokens = self.quote(name, 0, terms).map_or(Money::ZERO, |(rates, _)| cost(rates, tally));
        tokens + self.searches(tally.web_searches, terms)
    }

    pub fn is_priced(&self, name: &str, terms: Terms) -> bool {
        self.quote(name, 0, terms).is_some()
    }

    pub fn searches(&self, count: u64, terms: Terms) -> Money {
        Money::from_usd(count as f64 * self.web_search_usd * self.multiplier(terms))
    }

    /// The rates with every surcharge and discount, and whether a surcharge may be missing from them.
    fn quote(&self, name: &str, context_tokens: u64, terms: Terms) -> Option<(Rates, bool)> {
        let agreed = self.contract(terms).filter(|_| !self.own_models.contains(name));
        if let Some(rates) = agreed.and_then(|contract| contract.rates(terms.asked, name)) {
            return Some((rates.times(self.multiplier(terms)), false));
        }
        let listing = self.listing(name)?.at(terms.time);
        let regional_endpoints = self.regional_endpoints.or(self.billing(terms.billing).regional_endpoints);
        let (location, is_location_unknown) = match (terms.endpoint, regional_endpoints) {
            _ if terms.us_only => (self.us_only_multiplier, false),
            (Endpoint::Government, _) => (GOVERNMENT_MULTIPLIER, false),
            (Endpoint::Regional, _) | (Endpoint::Cloud, Some(true)) => (listing.regional_multiplier(), false),
            (Endpoint::Global, _) | (Endpoint::Cloud, Some(false)) => (1.0, false),
            (Endpoint::Cloud, None) => (1.0, listing.regional_multiplier() > 1.0),
        };
        let rates = listing.rates(context_tokens, terms.tier).times(location * self.multiplier(terms));
        Some((rates, is_location_unknown || !listing.has_rates_for(terms.tier)))
    }

    /// The user's discount takes the place of a contract's multiplier, since it is most likely that same contract.
    fn multiplier(&self, terms: Terms) -> f64 {
        self.after_discount.or(self.contract(terms).map(|contract| contract.multiplier)).unwrap_or(1.0)
    }
}

fn cost(rates: Rates, tally: Tally) -> Money {
    let Tokens { input, output, cache_read, cache_write } = tally.tokens;
    let hour = tally.cache_write_1h.min(cache_write);
    let parts = [
        (input, rates.input),
        (output, rates.output),
        (cache_read, rates.cache_read),
        (cache_write - hour, rates.cache_write_5m),
        (hour, rates.cache_write_1h),
    ];
    Money::from_usd(parts.iter().map(|&(count, rate)| count as f64 * rate.0).sum::<f64>() / 1e6)
}
