//! A call's cost by kind of token.

use derive_more::AddAssign;
use serde::{Deserialize, Serialize};

use crate::model::{pricing::TokenRates, tree::Call, units::Money};

/// The parts add up to the cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, AddAssign)]
pub struct TokenCosts {
    pub input: Money,
    pub output: Money,
    pub cache_read: Money,
    pub cache_write: Money,
    /// Web searches and advisors.
    pub fees: Money,
}

impl TokenCosts {
    pub fn of(call: &Call, rates: &TokenRates) -> TokenCosts {
        let (counts, fees) = (call.counts, call.search_fees + call.extra_runs.iter().map(|run| run.spend.cost).sum());
        let hour = counts.cache_write_1h.min(counts.cache_write);
        let weights = [
            f64::from(counts.input) * rates.input,
            f64::from(counts.output) * rates.output,
            f64::from(counts.cache_read) * rates.cache_read,
            f64::from(counts.cache_write - hour) * rates.cache_write_5m + f64::from(hour) * rates.cache_write_1h,
        ];
        let mut parts = (call.cost - fees).split(weights.into_iter());
        let [input, output, cache_read, cache_write] = [(); 4].map(|()| parts.next().unwrap_or_default());
        TokenCosts { input, output, cache_read, cache_write, fees }
    }

    pub fn by_kind(self) -> [(&'static str, Money); 5] {
        [
            ("input", self.input),
            ("output", self.output),
            ("cache_read", self.cache_read),
            ("cache_write", self.cache_write),
            ("fees", self.fees),
        ]
    }
}
