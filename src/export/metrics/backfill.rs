//! The counters' history as OpenMetrics. It replays the ledger itself, so it ends where the live series begin.

use std::{collections::BTreeMap, io::Write};

use anyhow::Result;
use prometheus::proto::LabelPair;

use super::{
    Identity,
    counters::{COUNTERS, FIRST_HELP},
    family::PREFIX,
};
use crate::{
    engine::ledger::{Account, Amounts, Booking},
    model::units::Window,
    store::Store,
};

/// Prometheus looks back five minutes for a sample.
const STEP: i64 = 240;

/// Returns how many samples it wrote.
pub fn write_backfill(store: &Store, identity: &Identity, window: Window, out: &mut dyn Write) -> Result<u64> {
    // Steps are counted back from the end, so that the last sample is at the end itself.
    let end = window.until.0 / 1000;
    let step_at = |millis: i64| end - (end * 1000 - millis.max(window.since.0)).div_euclid(STEP * 1000) * STEP;
    let (accounts, rises) = store.read(|| {
        let accounts: Vec<Account> = store.accounts()?;
        let mut rises: Vec<BTreeMap<i64, Amounts>> = vec![BTreeMap::new(); accounts.len()];
        store.bookings(None, |booking: Booking| {
            if let Some(steps) = rises.get_mut(booking.account as usize).filter(|_| booking.time.0 <= end * 1000) {
                add(steps.entry(step_at(booking.time.0)).or_default(), &booking.amounts);
            }
        })?;
        Ok((accounts, rises))
    })?;

    let mut samples = 0;
    for (counter, is_first) in COUNTERS.iter().flat_map(|counter| [(counter, false), (counter, true)]) {
        let (family, name, kind, help) = match is_first {
            false => (counter.stem.to_owned(), counter.name(), "counter", counter.help),
            true => (counter.first_name(), counter.first_name(), "gauge", FIRST_HELP),
        };
        writeln!(out, "# HELP {PREFIX}{family} {help}\n# TYPE {PREFIX}{family} {kind}")?;
        for (account, rises) in accounts.iter().zip(&rises) {
            let Some(&first_step) = rises.keys().next() else { continue };
            for (labels, at) in counter.series(account, identity) {
                let series = format!("{PREFIX}{name}{{{}}}", labels.iter().map(label).collect::<Vec<_>>().join(","));
                let mut amounts = Amounts::default();
                for step in (first_step..=end).step_by(STEP as usize) {
                    rises.get(&step).into_iter().for_each(|rise| add(&mut amounts, rise));
                    let value = if is_first { account.first.seconds() } else { counter.value(&amounts, at) };
                    writeln!(out, "{series} {value} {step}")?;
                    samples += 1;
                }
            }
        }
    }
    writeln!(out, "# EOF")?;
    Ok(samples)
}

fn add(sum: &mut Amounts, rise: &Amounts) {
    sum.iter_mut().zip(rise).for_each(|(sum, rise)| *sum = sum.saturating_add(*rise));
}

fn label(pair: &LabelPair) -> String {
    format!("{}=\"{}\"", pair.name(), pair.value().replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}
