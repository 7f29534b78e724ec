//! A subscription's usage limits.

use schemars::JsonSchema;
use serde::Serialize;

use super::Timestamp;
use crate::model::limits::{LimitWindow, UsageLimit};

/// The current window of one limit. It belongs to the account, so use on other machines counts too.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Limit {
    pub window: LimitWindow,
    /// From 0 to 1.
    pub used_ratio: f64,
    pub resets: Timestamp,
    /// When Claude Code first gave this figure.
    pub read: Timestamp,
    /// When it is used up at the recent pace. Null if it lasts until it resets.
    pub runs_out: Option<Timestamp>,
}

impl From<UsageLimit> for Limit {
    fn from(limit: UsageLimit) -> Limit {
        Limit {
            window: limit.window,
            used_ratio: limit.used,
            resets: Timestamp(limit.resets),
            read: Timestamp(limit.read),
            runs_out: limit.runs_out.map(Timestamp),
        }
    }
}
