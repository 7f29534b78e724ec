use std::{iter::Sum, ops};

use derive_more::{AddAssign, SubAssign};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Money;

/// Token counts. `input` leaves out the cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Tokens {
    /// Neither read from the cache nor written to it.
    pub input: u64,
    /// Thinking included.
    pub output: u64,
    /// Input that was read from the cache.
    pub cache_read: u64,
    /// Input that was written to the cache.
    pub cache_write: u64,
}

impl Tokens {
    pub fn by_kind(self) -> [(&'static str, u64); 4] {
        [
            ("input", self.input),
            ("output", self.output),
            ("cache_read", self.cache_read),
            ("cache_write", self.cache_write),
        ]
    }

    /// All that the model was given to read.
    pub fn context(self) -> u64 {
        self.input + self.cache_read + self.cache_write
    }

    pub fn total(self) -> u64 {
        self.context() + self.output
    }

    pub fn zip(self, other: Tokens, each: impl Fn(u64, u64) -> u64) -> Tokens {
        Tokens {
            input: each(self.input, other.input),
            output: each(self.output, other.output),
            cache_read: each(self.cache_read, other.cache_read),
            cache_write: each(self.cache_write, other.cache_write),
        }
    }
}

impl ops::AddAssign for Tokens {
    fn add_assign(&mut self, other: Tokens) {
        *self = self.zip(other, u64::saturating_add);
    }
}

impl ops::SubAssign for Tokens {
    fn sub_assign(&mut self, other: Tokens) {
        *self = self.zip(other, u64::saturating_sub);
    }
}

/// What some calls add up to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, AddAssign, SubAssign)]
pub struct Spend {
    pub calls: u64,
    pub tokens: Tokens,
    pub cost: Money,
    pub unpriced_tokens: u64,
    pub partial_calls: u64,
    /// Calls whose cost lacks a surcharge that is not known.
    pub underpriced_calls: u64,
    /// The least number of calls that were made and left no line, beside those of absent rounds.
    pub missing_calls: u64,
    /// Rounds whose agent's transcript is absent, so that their calls are not known.
    pub absent_rounds: u64,
}

impl Spend {
    /// The part that belongs to a turn or round as a whole, and to none of its calls.
    pub fn without_calls(&self) -> Spend {
        Spend { missing_calls: self.missing_calls, absent_rounds: self.absent_rounds, ..Spend::default() }
    }

    /// Whether `cost` is known to be too low.
    pub fn is_incomplete(&self) -> bool {
        [self.unpriced_tokens, self.partial_calls, self.underpriced_calls, self.missing_calls, self.absent_rounds]
            != [0; 5]
    }
}

impl Sum for Spend {
    fn sum<I: Iterator<Item = Spend>>(parts: I) -> Spend {
        let mut sum = Spend::default();
        parts.for_each(|part| sum += part);
        sum
    }
}
