//! Usage by model, and how one such sum is taken out of another. Nothing goes below zero.

use std::{cmp::Reverse, collections::BTreeMap};

use crate::model::{
    fact::Tally,
    units::{Money, Name, Time},
};

#[derive(Clone, Default)]
pub struct Tallies {
    pub models: BTreeMap<Name, Tally>,
    /// The web searches of tool calls. A total holds them under the model of a side call, which no transcript names.
    pub tool_searches: u64,
    /// Of the calls that were added up.
    pub cost: Money,
    /// When the last of them ended.
    pub last: Time,
}

impl Tallies {
    pub fn add(&mut self, model: Name, tally: Tally) {
        let sum = self.models.entry(model).or_default();
        *sum = sum.zip(tally, u64::saturating_add);
    }

    pub fn merge(&mut self, other: &Tallies, each: impl Fn(u64, u64) -> u64) {
        for (model, &tally) in &other.models {
            let own = self.models.entry(model.clone()).or_default();
            *own = own.zip(tally, &each);
        }
        self.tool_searches = each(self.tool_searches, other.tool_searches);
        (self.cost, self.last) = (self.cost + other.cost, self.last.max(other.last));
    }

    /// By how much each of its models exceeds `other`.
    pub fn above(&self, other: &Tallies) -> BTreeMap<Name, Tally> {
        self.models.iter().map(|(model, &tally)| (model.clone(), less(tally, other.of(model)))).collect()
    }

    /// Whether it has fewer tokens than `part`, in all or of one model. Output is left out, since a transcript's counts
    /// of it can be placeholders.
    pub fn is_short_of(&self, part: &Tallies, may_be_alias: impl Fn(&str) -> bool) -> bool {
        let sum = |tallies: &Tallies| tallies.models.values().map(|tally| tally.tokens.context()).sum::<u64>();
        let lacks_some =
            || self.models.iter().any(|(model, own)| own.tokens.context() < part.of(model).tokens.context());
        sum(self) < sum(part) || (!self.models.keys().any(|model| may_be_alias(model)) && lacks_some())
    }

    pub fn holds(&self, part: &Tallies) -> bool {
        part.models.iter().all(|(model, &tally)| holds(self.of(model), tally))
    }

    pub fn take(&mut self, part: &Tallies) {
        self.models.iter_mut().for_each(|(model, left)| *left = less(*left, part.of(model)));
        let mut searches = part.tool_searches;
        for left in self.models.values_mut() {
            let taken = searches.min(left.web_searches);
            (left.web_searches, searches) = (left.web_searches - taken, searches - taken);
        }
    }

    /// A total names the model that was asked for, and 2.1.291's replies only the one that answered. So usage that is
    /// not found under its model's name is taken from the aliases, starting with the smallest alias that has room for it.
    pub fn take_under_any_name(&mut self, part: &Tallies, may_be_alias: impl Fn(&str) -> bool) {
        let is_alias = |name: &&Name| may_be_alias(name) && !part.models.contains_key(*name);
        let mut aliases: Vec<Name> = self.models.keys().filter(is_alias).cloned().collect();
        let mut missing: Vec<_> =
            part.models.iter().map(|(model, &tally)| (model, less(tally, self.of(model)))).collect();
        missing.sort_by_key(|(_, tally)| Reverse(tally.tokens.total()));
        self.take(part);

        let mut meanings: BTreeMap<Name, Vec<&Name>> = BTreeMap::new();
        for (model, mut tally) in missing {
            aliases.sort_by_key(|alias| (!holds(self.of(alias), tally), self.of(alias).tokens.total()));
            for alias in &aliases {
                let left = self.of(alias);
                if tally.zip(left, u64::min).tokens.total() > 0 {
                    self.models.insert(alias.clone(), less(left, tally));
                    meanings.entry(alias.clone()).or_default().push(model);
                    tally = less(tally, left);
                }
            }
        }
        // What is left of an alias has a price if it stood for one model alone.
        for (alias, models) in meanings {
            if let [model] = models[..] {
                let left = self.models.remove(&alias).unwrap_or_default();
                self.add(model.clone(), left);
            }
        }
    }

    fn of(&self, model: &Name) -> Tally {
        self.models.get(model).copied().unwrap_or_default()
    }
}

fn less(whole: Tally, part: Tally) -> Tally {
    whole.zip(part, u64::saturating_sub)
}

fn holds(whole: Tally, part: Tally) -> bool {
    less(part, whole).tokens.total() == 0
}
