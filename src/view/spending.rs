//! Where the money went in a period, over all sessions: by day and cause, with the savings.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Bill, CauseCost, Comparison, KnownSubjects, Why, comparisons::comparisons_in, first_prompts};
use crate::{
    engine::history::{Streak, Summary},
    model::{
        causes::{self, Causes},
        units::{Map, Str},
    },
    store::{FamilyId, Store},
};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Spending<'t> {
    /// How many worked in the period.
    pub sessions: usize,
    pub sessions_lacking_side_calls: usize,
    #[serde(flatten)]
    pub bill: Bill,
    /// Those with any calls or cost, oldest first. They add up to the period.
    pub days: Vec<DayCost<'t>>,
    #[serde(flatten)]
    pub why: Why<'t>,
    /// The latest change of each setting, for each project and agent type.
    pub comparisons: Vec<Comparison<'t>>,
    /// By id, for the sessions in `costly_results` and `cache_misses`: the title, or else how the first prompt begins.
    pub titles: BTreeMap<&'t str, String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct DayCost<'t> {
    /// Such as `2026-02-28`, in the exporter's time zone.
    pub date: String,
    #[serde(flatten)]
    pub bill: Bill,
    /// They add up to `cost_usd`.
    pub causes: Vec<CauseCost<'t>>,
}

/// Takes the sessions one at a time, so that they need not all be in memory.
#[derive(Default)]
pub struct SpendingSum {
    sessions: usize,
    sessions_lacking_side_calls: usize,
    /// By project.
    streaks: Map<Str, Vec<Streak>>,
    days: BTreeMap<Date, (Bill, Causes)>,
    why: causes::Why,
    /// The sessions that have been among the costliest results or misses.
    named: Map<Str, Named>,
}

struct Named {
    family: FamilyId,
    title: Option<Str>,
}

impl SpendingSum {
    pub fn add(&mut self, session: &Summary) {
        self.sessions += 1;
        self.sessions_lacking_side_calls += usize::from(session.lacks_side_calls);
        self.streaks.entry(session.project.clone()).or_default().extend_from_slice(&session.streaks);
        for share in &session.shares {
            let (bill, causes) = self.days.entry(share.day()).or_default();
            *bill += Bill::of_share(session, share);
            causes.add_all(&share.causes);
        }
        self.why.add(&session.why.get());
        if self.sessions_with_findings().any(|id| *id == session.id) {
            self.named.insert(session.id.clone(), Named { family: session.family, title: session.title.clone() });
        }
    }

    fn sessions_with_findings(&self) -> impl Iterator<Item = &Str> {
        let with_results = self.why.costly_results.iter().map(|result| &result.session);
        with_results.chain(self.why.cache_misses.iter().map(|miss| &miss.session))
    }
}

impl<'t> Spending<'t> {
    pub fn of(sum: &'t SpendingSum, store: &Store, known: &mut KnownSubjects) -> Result<Spending<'t>> {
        let named = sum.sessions_with_findings().filter_map(|id| Some((id.as_str(), sum.named.get(id)?)));
        let named: Vec<(&str, &Named)> = named.collect();
        let untitled = named.iter().filter(|(_, named)| named.title.is_none()).map(|&(id, named)| (named.family, id));
        let mut titles = BTreeMap::from_iter(first_prompts(store, untitled)?);
        titles.extend(named.iter().filter_map(|&(id, named)| Some((id, named.title.as_ref()?.to_string()))));
        let days = sum.days.iter();
        let days = days.map(|(day, (bill, causes))| DayCost {
            date: day.to_string(),
            bill: *bill,
            causes: CauseCost::list(causes),
        });
        Ok(Spending {
            sessions: sum.sessions,
            sessions_lacking_side_calls: sum.sessions_lacking_side_calls,
            comparisons: comparisons_in(&sum.streaks),
            bill: sum.days.values().map(|(bill, _)| *bill).sum(),
            days: days.collect(),
            why: Why::of(&sum.why).with_subjects(store, known)?,
            titles,
        })
    }
}
