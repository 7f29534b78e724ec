//! What depends on who makes and serves a model: how its cache works, and which endpoints cost more.

use std::time::Duration;

use super::model_id::without_provider;
use crate::model::fact::Counts;

pub const FIVE_MINUTES: Duration = Duration::from_secs(5 * 60);
pub const HOUR: Duration = Duration::from_secs(60 * 60);
const HALF_HOUR: Duration = Duration::from_secs(30 * 60);

/// A model's maker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    Anthropic,
    OpenAi,
    /// Reached through a gateway that speaks Anthropic's protocol.
    Other,
}

/// What a call leaves in the cache for the next one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cached {
    pub tokens: u64,
    pub lifetime: Duration,
}

/// Where a call was served.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Endpoint {
    /// The maker's own API, or a cloud's global endpoint.
    #[default]
    Global,
    /// An endpoint of Bedrock or Vertex that keeps data within one region.
    Regional,
    /// Bedrock in AWS GovCloud.
    Government,
    /// Bedrock or Vertex, with nothing to tell which kind of endpoint.
    Cloud,
}

impl Provider {
    /// `name` comes from [`Prices::name`](super::Prices::name).
    pub fn of(name: &str) -> Provider {
        let model = without_provider(name);
        match model {
            _ if model.starts_with("claude-") => Provider::Anthropic,
            _ if ["gpt-", "codex-", "o1", "o3", "o4"].iter().any(|start| model.starts_with(start)) => Provider::OpenAi,
            _ => Provider::Other,
        }
    }

    /// `earlier` is the lifetime of what the call read from the cache, which a read renews.
    pub fn cached_after(self, counts: Counts, earlier: Duration) -> Cached {
        // OpenAI caches all of a request unasked, and reports no writes for its older models.
        if self == Provider::OpenAi {
            return Cached { tokens: counts.tokens().context(), lifetime: HALF_HOUR };
        }
        let lifetime = match counts {
            _ if counts.cache_write_1h > 0 => HOUR,
            _ if counts.cache_write > 0 || earlier != HOUR => FIVE_MINUTES,
            _ => HOUR,
        };
        Cached { tokens: u64::from(counts.cache_read) + u64::from(counts.cache_write), lifetime }
    }

    /// Whether a user can choose between the five-minute and the one-hour cache.
    pub fn has_two_cache_lifetimes(self) -> bool {
        self == Provider::Anthropic
    }
}

impl Endpoint {
    /// Bedrock's model ids name their region, as `eu.anthropic.claude-…` does. Vertex's have an `@`, and name none.
    /// Where a transcript has only the model's plain name, the response's id still gives the cloud away.
    pub fn of(model_id: &str, response_id: &str) -> Endpoint {
        let before_maker = model_id.contains('.').then(|| Some(model_id.split_once("anthropic.claude-")?.0)).flatten();
        match before_maker.and_then(|before| before.strip_suffix('.')) {
            Some(region) if region.ends_with("global") => Endpoint::Global,
            Some(region) if region.ends_with("us-gov") => Endpoint::Government,
            Some(_) => Endpoint::Regional,
            None if before_maker.is_some() || model_id.contains('@') => Endpoint::Cloud,
            None if response_id.starts_with("msg_bdrk_") || response_id.starts_with("msg_vrtx_") => Endpoint::Cloud,
            None => Endpoint::Global,
        }
    }
}
