//! Gets one batch to the endpoint: whole, or in parts if it is too large or holds a span that is refused.

use std::{ops::Range, time::Duration};

use anyhow::Result;

use super::batches::SpanBatch;
use crate::export::otlp::{Client, Verdict, parts_of};

/// How many single spans are tried before it is believed that the endpoint refuses everything.
const PROBES: usize = 8;
/// Fewer are tried where each try may take as long as the timeout.
const FAILING_PROBES: usize = 2;

/// Why spans are still waiting.
#[derive(Clone, Debug, PartialEq)]
pub struct Obstacle {
    pub why: String,
    pub after: Option<Duration>,
    /// Other spans may fare better.
    pub only_these: bool,
}

/// Hears that a part of the batch is done with: how many of its spans were refused, and why.
pub type Done<'a> = &'a mut dyn FnMut(Range<usize>, usize, &str) -> Result<()>;

/// A request that fails without a reason is taken apart only if it `keeps_failing`. None of its spans is given up.
pub fn send_batch(client: &Client, batch: &SpanBatch, keeps_failing: bool, done: Done) -> Result<Option<Obstacle>> {
    let count = batch.spans.len();
    let (why, probes, only_these) = match client.send(batch.request.clone()) {
        Verdict::Taken { rejected, why } => return done(0..count, rejected.min(count), &why).map(|()| None),
        Verdict::Wait { why, after } => return Ok(Some(Obstacle { why, after, only_these: false })),
        Verdict::Failed(why) if keeps_failing => (why, FAILING_PROBES.min(count), count <= FAILING_PROBES),
        Verdict::Failed(why) => return Ok(Some(Obstacle { why, after: None, only_these: false })),
        Verdict::TooLarge(why) | Verdict::Rejected(why) => {
            (format!("{why}. It refuses every span that is tried; check the address"), PROBES.min(count), true)
        }
    };

    // A span is given up only once the endpoint has taken another: a wrong port or tenant refuses them all.
    let part = parts_of(&batch.request)?;
    for probe in (0..probes).map(|number| number * (count - 1) / (probes - 1).max(1)) {
        match client.send(part(probe..probe + 1)) {
            Verdict::Taken { rejected, why } => {
                done(probe..probe + 1, rejected.min(1), &why)?;
                return in_halves(vec![probe + 1..count, 0..probe], |range| client.send(part(range)), done);
            }
            Verdict::Wait { why, after } => return Ok(Some(Obstacle { why, after, only_these: false })),
            Verdict::TooLarge(_) | Verdict::Rejected(_) | Verdict::Failed(_) => {}
        }
    }
    Ok(Some(Obstacle { why, after: None, only_these }))
}

fn in_halves(
    mut pending: Vec<Range<usize>>,
    send: impl Fn(Range<usize>) -> Verdict,
    done: Done,
) -> Result<Option<Obstacle>> {
    let (mut too_many, mut failed_in_a_row, mut obstacle) = (usize::MAX, 0, None);
    // Refused since the endpoint last took anything. A long row of them may be the endpoint's fault, and not theirs.
    let mut suspects: Vec<(Range<usize>, String)> = Vec::new();
    while let Some(range) = pending.pop() {
        let verdict = match range.len() {
            0 => continue,
            spans if spans >= too_many => Verdict::TooLarge(String::new()),
            _ => send(range.clone()),
        };
        match verdict {
            Verdict::Taken { rejected, why } => {
                failed_in_a_row = 0;
                suspects.drain(..).try_for_each(|(span, why)| done(span, 1, &why))?;
                done(range.clone(), rejected.min(range.len()), &why)?;
            }
            Verdict::Wait { why, after } => return Ok(Some(Obstacle { why, after, only_these: false })),
            Verdict::TooLarge(why) | Verdict::Rejected(why) if range.len() == 1 => suspects.push((range, why)),
            Verdict::Failed(why) if range.len() == 1 => {
                failed_in_a_row += 1;
                obstacle = Some(Obstacle { why, after: None, only_these: failed_in_a_row < PROBES });
                if failed_in_a_row == PROBES {
                    break;
                }
            }
            refused => {
                if !matches!(refused, Verdict::Rejected(_)) {
                    too_many = too_many.min(range.len().max(16));
                }
                let middle = range.start.midpoint(range.end);
                pending.extend([middle..range.end, range.start..middle]);
            }
        }
    }
    if let Some((_, why)) = suspects.get(PROBES) {
        return Ok(Some(Obstacle { why: why.clone(), after: None, only_these: true }));
    }
    suspects.into_iter().try_for_each(|(span, why)| done(span, 1, &why))?;
    Ok(obstacle)
}
