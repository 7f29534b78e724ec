//! Counts a made-up conversation's tokens as the API would, with a prompt cache that expires.

use std::time::Duration;

use crate::model::units::{Time, Tokens};

const CACHE_LIFETIME: Duration = Duration::from_secs(5 * 60);
const BYTES_PER_TOKEN: u64 = 4;
/// What wraps each message.
const FRAMING: u64 = 24;
/// The tokens after the last cache breakpoint.
const UNCACHED: u64 = 3;
/// Claude Code compacts a conversation at about this size.
const NEARLY_FULL: u64 = 165_000;

pub struct Meter {
    setup: u64,
    /// What the next call will read.
    context: u64,
    cached: u64,
    cached_until: Time,
}

impl Meter {
    pub fn new(setup: u64) -> Meter {
        Meter { setup, context: setup, cached: 0, cached_until: Time(0) }
    }

    /// Adds a prompt or a tool's result to the context.
    pub fn add(&mut self, text: &str) {
        self.context += tokens_in(text);
    }

    /// The usage of a call that is made at `now` and writes `response`.
    pub fn call(&mut self, now: Time, response: &str, thinking: u64) -> Tokens {
        let cache_read = if now <= self.cached_until { self.cached } else { 0 };
        (self.cached, self.cached_until) = (self.context - UNCACHED, now + CACHE_LIFETIME);
        let output = tokens_in(response) + thinking;
        self.context += output;
        Tokens { input: UNCACHED, output, cache_read, cache_write: self.cached - cache_read }
    }

    pub fn is_nearly_full(&self) -> bool {
        self.context > NEARLY_FULL
    }

    /// Drops all but the setup.
    pub fn compact(&mut self) {
        (self.context, self.cached) = (self.setup, self.cached.min(self.setup));
    }
}

fn tokens_in(text: &str) -> u64 {
    FRAMING + text.len() as u64 / BYTES_PER_TOKEN
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_context_grows_by_what_was_said_and_is_written_again_after_a_pause() {
        let mut meter = Meter::new(10_003);
        let mut call_at = |minute: u32, result: &str| {
            meter.add(result);
            let tokens = meter.call(Time(0) + minute * Duration::from_secs(60), "", 76);
            (tokens.cache_read, tokens.cache_write)
        };
        assert_eq!(call_at(1, ""), (0, 10_024));
        assert_eq!(call_at(2, &"x".repeat(4_000)), (10_024, 100 + 1_024));
        assert_eq!(call_at(8, ""), (0, 11_148 + 100 + 24));
    }
}
