//! Where the money went in a period, over all sessions: by day and cause, with the savings.

use std::collections::BTreeMap;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::{CauseCost, Usd, Why, prompts::first_prompt_of};
use crate::{
    engine::history::{Day, Summary},
    model::{
        causes::{self, Causes},
        tree::UNATTRIBUTED,
        units::{Map, Money, Str},
    },
    store::{FamilyId, Store},
};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Spending<'t> {
    /// How many worked in the period.
    pub sessions: usize,
    pub cost_usd: Usd,
    pub unattributed_cost_usd: Usd,
    /// The sum of the two costs is known to be too low.
    pub incomplete: bool,
    /// Those with any calls or cost, oldest first. They add up to the period.
    pub days: Vec<DayCost<'t>>,
    #[serde(flatten)]
    pub why: Why<'t>,
    /// By id, for the sessions in `costly_results` and `cache_misses`: the title, or else how the first prompt begins.
    pub titles: BTreeMap<&'t str, String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct DayCost<'t> {
    /// Such as `2026-02-28`, in the exporter's time zone.
    pub date: String,
    pub cost_usd: Usd,
    pub unattributed_cost_usd: Usd,
    /// The sum of the two costs is known to be too low.
    pub incomplete: bool,
    /// They add up to `cost_usd`.
    pub causes: Vec<CauseCost<'t>>,
}

/// Takes the sessions one at a time, so that they need not all be in memory.
#[derive(Default)]
pub struct SpendingSum {
    sessions: usize,
    days: BTreeMap<Day, DaySum>,
    why: causes::Why,
    /// The sessions that have been among the costliest results or misses.
    named: Map<Str, Named>,
}

#[derive(Default)]
struct DaySum {
    causes: Causes,
    unattributed: Money,
    incomplete: bool,
}

struct Named {
    family: FamilyId,
    title: Option<Str>,
}

impl SpendingSum {
    pub fn add(&mut self, session: &Summary) {
        self.sessions += 1;
        for (day, causes) in &session.daily_causes {
            self.days.entry(*day).or_default().causes.add_all(causes);
        }
        for share in &session.shares {
            let day = self.days.entry(share.day).or_default();
            day.incomplete |= session.incomplete && share.spend.is_incomplete();
            if share.agent_type == UNATTRIBUTED {
                day.unattributed += share.spend.cost;
            }
        }
        self.why.add(&session.why);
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
    pub fn of(sum: &'t SpendingSum, store: &Store) -> Result<Spending<'t>> {
        let mut titles = BTreeMap::new();
        for id in sum.sessions_with_findings() {
            let Some(Named { family, title }) = sum.named.get(id).filter(|_| !titles.contains_key(&**id)) else {
                continue;
            };
            let title = match title {
                Some(title) => Some(title.to_string()),
                None => first_prompt_of(store, *family, id)?,
            };
            titles.extend(title.map(|title| (id.as_str(), title)));
        }
        let days = sum.days.iter().map(|((year, month, day), sum)| DayCost {
            date: format!("{year:04}-{month:02}-{day:02}"),
            cost_usd: Usd(sum.causes.total()),
            unattributed_cost_usd: Usd(sum.unattributed),
            incomplete: sum.incomplete,
            causes: CauseCost::list(&sum.causes),
        });
        Ok(Spending {
            sessions: sum.sessions,
            cost_usd: Usd(sum.why.causes.total()),
            unattributed_cost_usd: Usd(sum.days.values().map(|day| day.unattributed).sum()),
            incomplete: sum.days.values().any(|day| day.incomplete),
            days: days.collect(),
            why: Why::of(&sum.why).with_subjects(store)?,
            titles,
        })
    }
}
