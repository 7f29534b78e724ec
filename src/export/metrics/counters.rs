//! The ledger's accounts as counters, each with the time of its first event.

use std::collections::BTreeMap;

use prometheus::proto::{Bucket, Histogram, LabelPair, Metric, MetricType};

use super::family::{Families, Identity};
use crate::{
    engine::ledger::{Account, Amounts, Book, DURATION_BUCKETS},
    model::units::{Money, Tokens},
};

pub struct Counter {
    /// Without `_total`.
    pub stem: &'static str,
    pub help: &'static str,
    pub book: Book,
    /// Which of an account's amounts it shows.
    pub amounts: std::ops::Range<usize>,
}

const fn counter(stem: &'static str, book: Book, amounts: std::ops::Range<usize>, help: &'static str) -> Counter {
    Counter { stem, help, book, amounts }
}

pub const COUNTERS: [Counter; 11] = [
    counter("cost_usd", Book::Spend, 1..2, "Cost at list price, in US dollars."),
    counter("calls", Book::Spend, 0..1, "Model responses."),
    counter("tokens", Book::Spend, 2..6, "Tokens by type. Input leaves out the cache."),
    counter("turns", Book::Turns, 0..1, "Turns: a prompt and all that it sets off."),
    counter("spawns", Book::Spawns, 0..1, "Agents started."),
    counter("rounds", Book::Rounds, 0..1, "Rounds of agents' work that have ended."),
    counter("messages", Book::Messages, 0..1, "Messages sent with SendMessage."),
    counter("tool_calls", Book::Tools, 0..1, "Tool calls. An MCP tool counts under its server."),
    counter(
        "unpriced_tokens",
        Book::UnpricedTokens,
        0..1,
        "Tokens of models that had no price when they were counted.",
    ),
    counter("partial_calls", Book::PartialCalls, 0..1, "Calls whose final output count never reached the transcript."),
    counter("budget_trips", Book::BudgetTrips, 0..1, "Budgets that were exceeded."),
];

pub const FIRST_HELP: &str = "Transcript time of the first event of the counter with the same labels.";

impl Counter {
    pub fn name(&self) -> String {
        format!("{}_total", self.stem)
    }

    pub fn first_name(&self) -> String {
        format!("{}_first_timestamp_seconds", self.stem.trim_end_matches("_usd"))
    }

    /// The series that an account gives, each with the place of its amount.
    pub fn series(&self, account: &Account, identity: &Identity) -> impl Iterator<Item = (Vec<LabelPair>, usize)> {
        let kinds = Tokens::default().by_kind().map(|(kind, _)| ("type", kind));
        // The remainder is made of calls that nobody can count.
        let shown =
            account.book == self.book && !account.is_closed() && (self.stem != "calls" || account.amounts[0] > 0);
        self.amounts.clone().filter(move |_| shown).map(move |at| {
            let own = self.book.label_names().iter().copied().zip(account.labels.iter().map(|label| &**label));
            (identity.labels(own.chain((self.amounts.len() > 1).then(|| kinds[at - self.amounts.start]))), at)
        })
    }

    pub fn value(&self, amounts: &Amounts, at: usize) -> f64 {
        if self.stem == "cost_usd" { Money(amounts[at]).usd() } else { amounts[at] as f64 }
    }
}

pub fn add<'a>(accounts: impl IntoIterator<Item = &'a Account>, families: &mut Families) {
    let identity = families.identity;
    let mut sorted: Vec<&Account> = accounts.into_iter().collect();
    sorted.sort_by_key(|account| (account.book, &account.labels));
    for counter in &COUNTERS {
        let series = sorted
            .iter()
            .flat_map(|&account| counter.series(account, identity).map(move |(labels, at)| (account, labels, at)));
        let (values, firsts): (Vec<_>, Vec<_>) = series
            .map(|(account, labels, at)| {
                ((labels.clone(), counter.value(&account.amounts, at)), (labels, account.first.seconds()))
            })
            .unzip();
        families.add(&counter.name(), counter.help, values);
        families.add(&counter.first_name(), FIRST_HELP, firsts);
    }

    let mut by_type: BTreeMap<&str, Vec<&Account>> = BTreeMap::new();
    for account in sorted.into_iter().filter(|account| account.book == Book::Durations) {
        by_type.entry(&account.labels[0]).or_default().push(account);
    }
    let histograms = by_type.into_iter().map(|(agent_type, buckets)| {
        let mut metric = Metric::from_label(identity.labels([("agent_type", agent_type)]));
        metric.set_histogram(histogram(&buckets));
        metric
    });
    families.add_metrics(
        "round_duration_seconds",
        "How long rounds took.",
        MetricType::HISTOGRAM,
        histograms.collect(),
    );
}

fn histogram(buckets: &[&Account]) -> Histogram {
    let up_to = |bound: u32| {
        let within = buckets.iter().filter(|account| account.labels[1].parse().is_ok_and(|own: u32| own <= bound));
        let mut bucket = Bucket::default();
        bucket.set_upper_bound(bound.into());
        bucket.set_cumulative_count(within.map(|account| account.amounts[0]).sum());
        bucket
    };
    let mut histogram = Histogram::default();
    histogram.set_bucket(DURATION_BUCKETS.map(up_to).into());
    histogram.set_sample_count(buckets.iter().map(|account| account.amounts[0]).sum());
    histogram.set_sample_sum(buckets.iter().map(|account| account.amounts[1]).sum::<u64>() as f64 / 1e3);
    histogram
}
