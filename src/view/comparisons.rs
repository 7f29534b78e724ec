//! Whether a change has paid: the turns before and after the latest change of a model, a cache lifetime or a setup.

use std::{cmp::Reverse, collections::BTreeMap};

use schemars::JsonSchema;
use serde::Serialize;

use super::{Timestamp, Usd, format};
use crate::{
    engine::history::{Streak, Summary},
    model::{
        tree::MAIN,
        units::{Money, Spend, Str, named},
    },
};

/// A single turn with another setting is a try, and no change.
const FEWEST_WORKS: u64 = 2;
/// Setups vary a little from session to session. They differ if they are this many tokens apart, and by a tenth.
const SETUP_NOISE: u32 = 2_000;

named!(#[derive(Default)] Setting { #[default] Model = "model", CacheLifetime = "cache_lifetime", SetupSize = "setup_size" });

/// The work on the two sides was not the same, so this is evidence and no proof.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Comparison<'s> {
    pub project: &'s str,
    /// Or `(main)`.
    pub agent_type: &'s str,
    /// What has changed.
    pub setting: Setting,
    /// Of the first call after the change.
    pub time: Timestamp,
    pub before: Side,
    pub after: Side,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Side {
    /// The model, `5m` or `1h`, or the setup's tokens, such as `21.4k`.
    pub value: String,
    /// How many turns the figures rest on. For an agent type, how many rounds.
    pub turns: u64,
    pub calls: u64,
    /// The mean of their own costs.
    pub turn_cost_usd: Usd,
    pub call_cost_usd: Usd,
    /// The costs are known to be too low.
    pub incomplete: bool,
}

/// The latest change of each setting, for each project and agent type. Main conversations come first,
/// since an agent's model is often chosen anew at each spawn, and then the most recent.
pub fn comparisons(sessions: &[Summary]) -> Vec<Comparison<'_>> {
    comparisons_in(sessions.iter().map(|session| (&session.project, &session.streaks)))
}

/// The same, from streaks by project.
pub(super) fn comparisons_in<'s>(all: impl IntoIterator<Item = (&'s Str, &'s Vec<Streak>)>) -> Vec<Comparison<'s>> {
    let mut series: BTreeMap<(&str, &str), Vec<&Streak>> = BTreeMap::new();
    for (project, streaks) in all {
        for streak in streaks {
            series.entry((project, &streak.agent_type)).or_default().push(streak);
        }
    }
    let mut found = Vec::new();
    for ((project, agent_type), mut streaks) in series {
        streaks.sort_by_key(|streak| streak.start);
        for &setting in Setting::ALL {
            let known: Vec<&Streak> =
                streaks.iter().copied().filter(|streak| setting.value(streak).is_some()).collect();
            let is_same = |one: &&Streak, other: &&Streak| setting.is_same(one, other);
            let lasting =
                known.chunk_by(is_same).filter(|run| run.iter().map(|one| one.works).sum::<u64>() >= FEWEST_WORKS);
            let lasting: Vec<&Streak> = lasting.flatten().copied().collect();
            let mut runs = lasting.chunk_by(is_same).rev();
            if let (Some(after), Some(before)) = (runs.next(), runs.next()) {
                let (time, [before, after]) =
                    (Timestamp(after[0].start), [before, after].map(|run| Side::of(setting, run)));
                found.push(Comparison { project, agent_type, setting, time, before, after });
            }
        }
    }
    found.sort_by_key(|comparison| (comparison.agent_type != MAIN, Reverse(comparison.time)));
    found
}

impl Setting {
    fn value(self, streak: &Streak) -> Option<String> {
        match self {
            Setting::Model => Some(streak.model.to_string()),
            Setting::CacheLifetime => streak.has_hour_cache.map(|is_hour| if is_hour { "1h" } else { "5m" }.into()),
            Setting::SetupSize => streak.setup_tokens.map(|tokens| format::tokens(tokens.into())),
        }
    }

    fn is_same(self, one: &Streak, other: &Streak) -> bool {
        match self {
            Setting::Model => one.model == other.model,
            Setting::CacheLifetime => one.has_hour_cache == other.has_hour_cache,
            Setting::SetupSize => (one.setup_tokens.zip(other.setup_tokens))
                .is_none_or(|(one, other)| one.abs_diff(other) < SETUP_NOISE.max(one.max(other) / 10)),
        }
    }
}

impl Side {
    fn of(setting: Setting, run: &[&Streak]) -> Side {
        let (turns, spend): (u64, Spend) =
            (run.iter().map(|one| one.works).sum(), run.iter().map(|one| one.spend).sum());
        Side {
            value: run.last().and_then(|last| setting.value(last)).unwrap_or_default(),
            turns,
            calls: spend.calls,
            turn_cost_usd: Usd(Money(spend.cost.0 / turns.max(1))),
            call_cost_usd: Usd(Money(spend.cost.0 / spend.calls.max(1))),
            incomplete: spend.is_incomplete(),
        }
    }
}
