//! Keeps within two limits that back ends do not announce: live traces, and the burst size of a rate limit.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

/// Tempo holds a trace as live for at most this long (`max_trace_live`).
const LIVE_FOR: Duration = Duration::from_secs(30);
/// About a dozen spans.
const SMALLEST_REQUEST: usize = 16_000;

/// Tempo answers 200 and then drops new traces while a tenant has too many live ones. Only the sender can avoid that.
#[derive(Default)]
pub struct LiveTraces {
    pub limit: usize,
    /// Oldest first.
    requests: VecDeque<SentTraces>,
}

struct SentTraces {
    at: Instant,
    count: usize,
}

impl LiveTraces {
    pub fn new(limit: Option<usize>) -> LiveTraces {
        LiveTraces { limit: limit.unwrap_or(usize::MAX), requests: VecDeque::new() }
    }

    /// How long to wait before `count` more traces may be sent, if at all.
    pub fn pause_before(&mut self, count: usize, now: Instant) -> Option<Duration> {
        while self.requests.front().is_some_and(|sent| sent.at + LIVE_FOR <= now) {
            self.requests.pop_front();
        }
        let mut live = count;
        let must_expire = self.requests.iter().rev().find(|sent| {
            live += sent.count;
            live > self.limit
        })?;
        Some(must_expire.at + LIVE_FOR - now)
    }

    pub fn add(&mut self, count: usize, now: Instant) {
        self.requests.push_back(SentTraces { at: now, count });
    }
}

/// A rate limit answers 429 both when it is used up and when a request could never fit its burst size. The second
/// shows as a 429 that waiting does not cure, and calls for smaller requests.
#[derive(Default)]
pub struct RequestSize {
    /// An upper bound on a request's bytes. `None` until a rate limit has called for one.
    pub limit: Option<usize>,
    was_throttled: bool,
}

impl RequestSize {
    pub fn accepted(&mut self) {
        self.was_throttled = false;
    }

    /// Returns whether the next requests will be smaller.
    pub fn throttled(&mut self, request_size: usize) -> bool {
        let shrinks = std::mem::replace(&mut self.was_throttled, true) && request_size > SMALLEST_REQUEST;
        if shrinks {
            self.limit = Some((request_size / 2).max(SMALLEST_REQUEST));
        }
        shrinks
    }

    /// For when a whole backlog has gone through: the rate limit may only have been used up by others.
    pub fn relax(&mut self) {
        self.limit = self.limit.and_then(|limit| limit.checked_mul(2));
    }
}
