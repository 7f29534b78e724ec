//! What some runs have in common: medians, 95th percentiles and failures.

use std::{cmp::Reverse, collections::BTreeMap};

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::Run;
use crate::{
    model::{tree::Status, units::Money},
    view::Usd,
};

/// `p95` is the smallest value that 95% of the runs do not exceed. It and `median` are null if no run counts: runs that
/// still go on count for none of them, and runs without a transcript only for the duration.
#[derive(Default, Serialize, JsonSchema)]
pub struct Statistics {
    pub agent_type: String,
    /// A run is one agent, with all of its rounds. It has the status of its last round.
    pub runs: u64,
    /// The runs with this status, as in the next three fields.
    running: u64,
    pub failed: u64,
    stopped: u64,
    abandoned: u64,
    /// The runs whose transcript is absent.
    absent: u64,
    /// From 0 to 1, of the runs that have ended.
    failed_share: Option<f64>,
    /// Of a run's own calls.
    pub cost_usd: Spread<Usd>,
    /// One of the costs in `cost_usd` is known to be too low.
    pub incomplete: bool,
    /// With the cost of the agents that it started.
    pub tree_cost_usd: Spread<Usd>,
    /// One of the costs in `tree_cost_usd` is known to be too low.
    pub tree_incomplete: bool,
    /// Without the time between a run's rounds.
    pub duration_seconds: Spread<f64>,
    /// A run's own model responses.
    pub calls: Spread<f64>,
    /// The input of a run's largest call.
    pub context_tokens: Spread<f64>,
}

#[derive(Default, PartialEq, Serialize, JsonSchema)]
#[schemars(inline)]
pub struct Spread<T> {
    median: Option<T>,
    p95: Option<T>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct FailingTool<'r> {
    pub agent_type: &'r str,
    /// Its name.
    pub tool: &'r str,
    /// How often the runs used it.
    pub calls: u64,
    /// How many of those ended in an error.
    pub failed: u64,
}

impl Statistics {
    pub fn of(runs: &[&Run]) -> Statistics {
        let with = |status| runs.iter().filter(|run| run.status == status).count() as u64;
        let ended = || runs.iter().filter(|run| run.status != Status::Running);
        let measured = || ended().filter(|run| !run.is_absent);
        let cost = |of: fn(&Run) -> Money| Spread::of(measured().map(|run| of(run).0), |cost| Usd(Money(cost as u64)));
        Statistics {
            agent_type: runs.first().map(|run| run.agent_type.to_string()).unwrap_or_default(),
            runs: runs.len() as u64,
            running: with(Status::Running),
            failed: with(Status::Failed),
            stopped: with(Status::Stopped),
            abandoned: with(Status::Abandoned),
            absent: runs.iter().filter(|run| run.is_absent).count() as u64,
            failed_share: ended().next().map(|_| with(Status::Failed) as f64 / ended().count() as f64),
            cost_usd: cost(|run| run.spend.cost),
            incomplete: measured().any(|run| run.spend.is_incomplete()),
            tree_cost_usd: cost(|run| run.tree_cost),
            tree_incomplete: measured().any(|run| run.tree_incomplete),
            duration_seconds: Spread::of(ended().map(|run| run.duration.as_millis() as u64), |millis| millis / 1e3),
            calls: Spread::of(measured().map(|run| run.spend.calls), |calls| calls),
            context_tokens: Spread::of(measured().map(|run| run.largest_context), |tokens| tokens),
        }
    }

    pub fn ended(&self) -> u64 {
        self.runs - self.running
    }

    /// The counts that have no column.
    pub fn remarks(&self) -> String {
        let counts = [
            (self.stopped, "stopped"),
            (self.abandoned, "abandoned"),
            (self.running, "still running"),
            (self.absent, "with no transcript"),
        ];
        counts.iter().filter(|(count, _)| *count > 0).map(|(count, how)| format!("{count} {how}")).join(", ")
    }
}

impl<T: Copy> Spread<T> {
    fn of(values: impl Iterator<Item = u64>, unit: impl Fn(f64) -> T) -> Spread<T> {
        let sorted = values.sorted_unstable().collect_vec();
        let (count, at) = (sorted.len(), |index: usize| sorted[index] as f64);
        Spread {
            median: (count > 0).then(|| unit(at((count - 1) / 2).midpoint(at(count / 2)))),
            p95: (count > 0).then(|| unit(at((count * 95).div_ceil(100) - 1))),
        }
    }

    pub fn shown(&self, show: impl Fn(T) -> String) -> String {
        self.median.zip(self.p95).map_or("-".into(), |(median, p95)| format!("{} / {}", show(median), show(p95)))
    }
}

/// The tools that failed at least once, those with the most failures first.
pub fn failing_tools<'r>(runs: &[&'r Run]) -> Vec<FailingTool<'r>> {
    let mut tools: BTreeMap<&str, FailingTool> = BTreeMap::new();
    for (tool, count) in runs.iter().flat_map(|run| &run.tools) {
        let sum =
            tools.entry(tool).or_insert(FailingTool { agent_type: &runs[0].agent_type, tool, calls: 0, failed: 0 });
        sum.calls += count.calls;
        sum.failed += count.failed;
    }
    tools.into_values().filter(|tool| tool.failed > 0).sorted_by_key(|tool| Reverse(tool.failed)).collect()
}
