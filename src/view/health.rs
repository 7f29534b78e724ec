//! Whether the figures are current.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;

use super::Timestamp;
use crate::{engine::trees::Freshness, model::units::Time};

/// The follower ends a pass every second, unless it has much to read.
const LONGEST_PASS: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Health {
    /// When the transcripts were last read to their ends. Null before the first time.
    pub as_of: Option<Timestamp>,
    /// Why the figures stand still. Null while they are current.
    pub stale_reason: Option<String>,
}

impl Health {
    pub fn of(Freshness { as_of, fault }: Freshness, now: Time) -> Health {
        let delay = match as_of {
            None => Some("the transcripts are being read for the first time"),
            Some(as_of) if now.since(as_of) > LONGEST_PASS => {
                Some("the exporter is busy with a large read, or is waiting for the disk or the store")
            }
            Some(_) => None,
        };
        Health { as_of: as_of.map(Timestamp), stale_reason: fault.or(delay.map(String::from)) }
    }
}
