//! The waits between retries.

use std::time::Duration;

const FIRST: Duration = Duration::from_millis(500);
const LONGEST: Duration = Duration::from_secs(30);
/// A longer `Retry-After` is taken for a mistake.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);

/// Doubles the wait, with jitter so that a team's laptops do not all come back at once.
#[derive(Debug, Default)]
pub struct Backoff {
    pub failures: u32,
}

impl Backoff {
    pub fn next(&mut self, retry_after: Option<Duration>) -> Duration {
        let own = (FIRST * 2u32.pow(self.failures.min(8))).min(LONGEST);
        self.failures += 1;
        let jitter = 0.75 + f64::from(getrandom::u32().unwrap_or(0)) / f64::from(u32::MAX) / 4.0;
        own.mul_f64(jitter).max(retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER))
    }
}
