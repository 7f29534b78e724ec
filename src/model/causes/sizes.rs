//! The cost by the size of the context.

use derive_more::AddAssign;
use serde::{Deserialize, Serialize};

use crate::model::{
    tree::Call,
    units::{Money, Str},
};

/// Where each range of sizes begins, in tokens.
pub const CONTEXT_SIZES: [u32; 5] = [0, 50_000, 100_000, 200_000, 400_000];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ContextSizes {
    /// One for each of [`CONTEXT_SIZES`].
    pub ranges: [SizeRange; CONTEXT_SIZES.len()],
    /// The largest context, and its session.
    pub largest: (u32, Str),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, AddAssign)]
pub struct SizeRange {
    pub calls: u64,
    pub cost: Money,
    /// A part of `cost`.
    pub cache_reads: Money,
}

impl ContextSizes {
    pub(super) fn add_call(&mut self, session: &Str, call: &Call, cache_reads: Money) {
        let range = CONTEXT_SIZES.partition_point(|&start| start <= call.context_tokens) - 1;
        self.ranges[range] += SizeRange { calls: 1, cost: call.cost, cache_reads };
        if call.context_tokens > self.largest.0 {
            self.largest.0 = call.context_tokens;
            self.largest.1.clone_from(session);
        }
    }

    pub(super) fn add(&mut self, other: &ContextSizes) {
        self.ranges.iter_mut().zip(other.ranges).for_each(|(own, other)| *own += other);
        if other.largest > self.largest {
            self.largest.clone_from(&other.largest);
        }
    }
}
