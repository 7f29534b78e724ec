//! The labels that were set when some work was done. A person who changes teams does not take past spend along.

use std::{collections::BTreeMap, time::Duration};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::{model::units::Time, store::Store, view::usage_record::USER};

const SETTING: &str = "label_history";
/// Labels that are changed this soon were mistyped.
const TIME_TO_CORRECT: Duration = Duration::from_secs(7 * 24 * 60 * 60);

pub type Labels = BTreeMap<String, String>;

/// Oldest first, and never empty.
pub struct LabelHistory(Vec<Period>);

/// The first and the last time at which a sender had these labels.
#[derive(Serialize, Deserialize)]
struct Period {
    first: Time,
    last: Time,
    labels: Labels,
}

impl LabelHistory {
    /// Stores that `labels` are set now.
    pub fn note(store: &Store, labels: &Labels, now: Time) -> Result<LabelHistory> {
        let stored = store.setting::<String>(SETTING)?.unwrap_or("[]".into());
        let mut periods: Vec<Period> = serde_json::from_str(&stored)?;
        let is_same_period = |period: &&mut Period| period.labels == *labels || now < period.first + TIME_TO_CORRECT;
        match periods.last_mut().filter(is_same_period) {
            Some(period) => (period.last, period.labels) = (period.last.max(now), labels.clone()),
            None => periods.push(Period { first: now, last: now, labels: labels.clone() }),
        }
        let text = serde_json::to_string(&periods)?;
        if text != stored {
            store.set(SETTING, text)?;
        }
        // The user is the same person under any name, and a label that was added later holds for the past too.
        let mut later = labels.clone();
        for period in periods.iter_mut().rev() {
            period.labels.remove(USER);
            later.append(&mut period.labels);
            period.labels = later.clone();
        }
        Ok(LabelHistory(periods))
    }

    pub fn at(&self, time: Time) -> &Labels {
        &self.0.iter().find(|period| time <= period.last).unwrap_or(&self.0[self.0.len() - 1]).labels
    }

    /// Whether this store knows the user and the labels of that time, and does not only assume its first ones.
    pub fn covers(&self, time: Time) -> bool {
        self.0[0].first <= time
    }
}
