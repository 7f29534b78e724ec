//! The exporter's own metrics.

use std::collections::{BTreeMap, BTreeSet};

use super::{COUNTING_SINCE, COUNTING_SINCE_HELP, family::Families};
use crate::{
    export::{delivery::Feed, traces::Turns},
    model::units::{Clock, Money, Time},
    sources::Skip,
    store::DeliveryCounts,
};

#[derive(Clone, Debug, Default)]
pub struct Health {
    pub store_writable: bool,
    pub last_pass: Option<Time>,
    pub(super) counting_since: Option<Time>,
    pub unreadable_files: usize,
    pub skipped_lines: BTreeMap<String, u64>,
    /// By the item's name, such as `span`.
    pub deliveries: BTreeMap<String, DeliveryCounts>,
    /// Likewise.
    pub waiting: BTreeMap<&'static str, u64>,
    pub gauge_evictions: u64,
    /// What the counters hold both as a remainder and as calls.
    pub excess: Money,
}

impl Health {
    pub(super) fn add(&self, clock: &Clock, scanned: bool, families: &mut Families) {
        let version = [("version", env!("CARGO_PKG_VERSION"))];
        families.add_labelled("exporter_build_info", "The exporter's release.", [(version, 1.0)]);
        if scanned {
            let count = |reason: Skip| self.skipped_lines.get(reason.name()).copied().unwrap_or(0) as f64;
            let series = Skip::ALL.iter().map(|&reason| ([("reason", reason.name())], count(reason)));
            let help = "Lines that could not be read, whole or in part.";
            families.add_labelled("exporter_skipped_lines_total", help, series);
        }
        let mut add = |name: &str, help: &str, value: Option<f64>| {
            families.add_labelled(name, help, value.map(|value| ([], value)))
        };
        let once_scanned = |count: u64| scanned.then_some(count as f64);
        add("exporter_store_writable", "0 while the store cannot be written.", Some(self.store_writable.into()));
        let lag = self.last_pass.map(|last| clock.awake(last, clock.now).as_secs_f64());
        add("exporter_lag_seconds", "Time since the last pass over the files ended.", lag);
        let last_pass = self.last_pass.map(Time::seconds);
        add("exporter_last_scan_timestamp_seconds", "When the last pass over the files ended.", last_pass);
        add(COUNTING_SINCE, COUNTING_SINCE_HELP, self.counting_since.map(Time::seconds));
        let unreadable = once_scanned(self.unreadable_files as u64);
        add("exporter_unreadable_files", "Files and folders that cannot be read at present.", unreadable);
        let items = self.deliveries.keys().map(String::as_str).chain(self.waiting.keys().copied());
        for item in items.chain([Turns::ITEM]).collect::<BTreeSet<_>>() {
            let DeliveryCounts { sent, refused } = self.deliveries.get(item).copied().unwrap_or_default();
            let waiting = self.waiting.get(item).copied().unwrap_or(0);
            for (name, which, count) in [
                ("sent_total", "an endpoint has taken", sent),
                ("refused_total", "an endpoint has refused for good", refused),
                ("waiting", "are ready, and that the endpoint has not taken yet", waiting),
            ] {
                add(&format!("exporter_{item}s_{name}"), &format!("The {item}s that {which}."), once_scanned(count));
            }
        }
        let evictions = once_scanned(self.gauge_evictions);
        add("exporter_gauge_evictions_total", "Agents whose gauges the cap left out.", evictions);
        add(
            "cost_excess_usd",
            "Dollars that the counters hold twice because a file came late, until later remainders make up for them.",
            scanned.then(|| self.excess.usd()),
        );
    }
}
