//! Token counts: of one call, and Claude Code's own totals.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use super::since_v3;
use crate::model::units::{Str, Time, Tokens};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub counts: Counts,
    pub web_searches: u16,
    pub tier: ServiceTier,
    pub us_only: bool,
    /// Only where they bear on the price.
    pub iterations: Option<Box<Iterations>>,
}

/// How fast a call was served, which decides its rates. Formats 1 and 2 have a `bool` here, which is stored as the
/// first two are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum ServiceTier {
    #[default]
    Standard,
    /// Anthropic's fast mode, or OpenAI's priority tier.
    Fast,
    Ultrafast,
    Flex,
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub input: u32,
    pub output: u32,
    pub cache_read: u32,
    pub cache_write: u32,
    /// The part of `cache_write` that is kept for an hour.
    pub cache_write_1h: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Iterations {
    /// The parts of the call's own counts.
    pub messages: Vec<Counts>,
    /// Other models that were consulted, on top of the call's own counts.
    pub advisors: Vec<Advisor>,
    /// The API's own compactions of the context. Like the declined attempts, they are billed on top of the call's counts,
    /// and are missing from the coding agent's total.
    #[serde(deserialize_with = "since_v3")]
    pub compactions: Vec<Counts>,
    #[serde(deserialize_with = "since_v3")]
    pub declined: Vec<Attempt>,
    /// The model that answered in place of the one that was asked for. The call's counts are its own.
    #[serde(deserialize_with = "since_v3")]
    pub fallback: Option<Str>,
}

/// A model's run that declined the request, which the API then gave to another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    /// `None` is the model that was asked for.
    pub model: Option<Str>,
    pub counts: Counts,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Advisor {
    pub model: Str,
    pub counts: Counts,
}

/// Claude Code's own count for a session, written when it is left.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Total {
    /// Since when it counts. A resumed or forked session goes on counting from the same moment.
    pub since: Time,
    pub usd: f64,
    pub models: Vec<ModelTotal>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelTotal {
    pub model: Str,
    pub tally: Tally,
}

/// The usage of many calls to one model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub tokens: Tokens,
    pub cache_write_1h: u64,
    pub web_searches: u64,
}

/// The most tokens of one kind in one call: fifty times the largest context window.
const MOST_TOKENS: u32 = 50_000_000;
pub const MOST_SEARCHES: u16 = 1000;
/// The most that Claude Code's total for one session may be, in dollars, and in tokens of one model.
pub(super) const MOST_TOTAL_USD: f64 = 100_000.0;
const MOST_TOTAL_TOKENS: Tokens =
    Tokens { input: 10_000_000_000, output: 1_000_000_000, cache_read: 100_000_000_000, cache_write: 10_000_000_000 };
const MOST_TOTAL_SEARCHES: u64 = 1_000_000;

impl Total {
    /// Counters never fall, so a figure that cannot be real must not reach them.
    pub fn is_plausible(&self) -> bool {
        let fits = |tally: Tally| {
            tally.tokens.zip(MOST_TOTAL_TOKENS, u64::min) == tally.tokens && tally.web_searches <= MOST_TOTAL_SEARCHES
        };
        self.usd <= MOST_TOTAL_USD && self.models.iter().all(|model| fits(model.tally))
    }
}

impl Counts {
    pub fn is_plausible(self) -> bool {
        self.context().into_iter().chain([self.output]).all(|count| count <= MOST_TOKENS)
    }

    /// Whether it says nothing of the call's input. No real call has none.
    pub fn is_blank(self) -> bool {
        self.context() == [0; 3]
    }

    pub fn tokens(self) -> Tokens {
        Tokens {
            input: self.input.into(),
            output: self.output.into(),
            cache_read: self.cache_read.into(),
            cache_write: self.cache_write.into(),
        }
    }

    /// The counts of the call's input.
    pub fn context(self) -> [u32; 3] {
        [self.input, self.cache_read, self.cache_write]
    }

    pub fn tally(self, web_searches: u16) -> Tally {
        let cache_write_1h = self.cache_write_1h.min(self.cache_write).into();
        Tally { tokens: self.tokens(), cache_write_1h, web_searches: web_searches.into() }
    }
}

impl Usage {
    pub fn is_plausible(&self) -> bool {
        let parts = self.iterations.iter().flat_map(|all| {
            let advisors = all.advisors.iter().map(|advisor| &advisor.counts);
            let declined = all.declined.iter().map(|attempt| &attempt.counts);
            all.messages.iter().chain(&all.compactions).chain(advisors).chain(declined).copied()
        });
        parts.chain([self.counts]).all(Counts::is_plausible) && self.web_searches <= MOST_SEARCHES
    }

    pub fn advisors(&self) -> &[Advisor] {
        self.iterations.as_ref().map_or(&[], |iterations| &iterations.advisors)
    }

    /// The size of the conversation when the call ended. Each iteration reads all of it again, and `counts` adds those up.
    pub fn context_tokens(&self) -> u64 {
        let last = self.iterations.iter().flat_map(|iterations| &iterations.messages).rfind(|part| !part.is_blank());
        last.unwrap_or(&self.counts).tokens().context()
    }

    /// Takes in another line of the same call. The output count grows from line to line, so the largest is right.
    ///
    /// `firmness` says whether the other line's input counts are more final than these. Behind a proxy, the lines
    /// before a reply's end can carry an estimate, which the finished line replaces. A blank line replaces nothing.
    pub fn merge(&mut self, other: &Usage, firmness: Ordering) {
        let (own, seen) = (&mut self.counts, other.counts);
        if other.iterations.is_some() && (self.iterations.is_none() || seen.output > own.output) {
            self.iterations.clone_from(&other.iterations);
        }
        let pick = match firmness {
            _ if own.is_blank() || seen.is_blank() => u32::max,
            Ordering::Greater => |_, seen| seen,
            Ordering::Equal => u32::max,
            Ordering::Less => |own, _| own,
        };
        *own = Counts {
            input: pick(own.input, seen.input),
            output: own.output.max(seen.output),
            cache_read: pick(own.cache_read, seen.cache_read),
            cache_write: pick(own.cache_write, seen.cache_write),
            // The last event of a stream does not repeat how the writes split by lifetime.
            cache_write_1h: own.cache_write_1h.max(seen.cache_write_1h),
        };
        self.web_searches = self.web_searches.max(other.web_searches);
        self.tier = self.tier.max(other.tier);
        self.us_only |= other.us_only;
    }
}

impl Tally {
    pub fn zip(self, other: Tally, each: impl Fn(u64, u64) -> u64) -> Tally {
        Tally {
            tokens: self.tokens.zip(other.tokens, &each),
            cache_write_1h: each(self.cache_write_1h, other.cache_write_1h),
            web_searches: each(self.web_searches, other.web_searches),
        }
    }
}
