//! Prices a call, under the name of the model that is charged for it.

use std::sync::Arc;

use super::{Linked, stretch::CallOrigin};
use crate::model::{
    fact::{Iterations, ServiceTier},
    pricing::{Charge, Prices, Terms},
    tree::{
        Call, CallIndex, ExtraRun,
        lists::{conversation_of, position_of},
        transcript::CallRecord,
    },
    units::{Map, Name, Spend, Str, Time, Tokens},
};

pub struct Pricer {
    pub prices: Arc<Prices>,
    /// The name under which each spelling is priced.
    names: Map<Str, Name>,
    /// A profile's ARN or a gateway's alias names no model, but the responses to it do.
    aliases: Map<Name, Meaning>,
}

/// What an alias stood for in the latest response to it.
struct Meaning {
    time: Time,
    model: Name,
}

impl Pricer {
    pub fn new(prices: Arc<Prices>) -> Pricer {
        Pricer { prices, names: Map::default(), aliases: Map::default() }
    }

    /// Notes which model has answered. Returns whether that gives an alias a new meaning.
    pub fn learn(&mut self, record: &CallRecord) -> bool {
        let Some(model) = self.answered_by(record) else { return false };
        let (asked, time) = (self.spelt(&record.model), record.at.time);
        if self.aliases.get(&asked).is_some_and(|known| (time, &model) < (known.time, &known.model)) {
            return false;
        }
        let before = self.aliases.insert(asked.clone(), Meaning { time, model: model.clone() });
        before.map_or(asked, |before| before.model) != model
    }

    pub fn price(&mut self, linked: Linked, index: CallIndex, call: &mut Call) {
        let CallOrigin { place, tool_searches, may_have_fee, .. } = linked.stretches.records[index];
        let recorded = linked.conversations.usage(place.call(linked.facts));
        let (asked, iterations) = (self.model_of(linked, index), recorded.iterations.as_deref());
        let fallback = iterations.and_then(|all| all.fallback.as_ref());
        call.model = fallback.map_or_else(|| asked.clone(), |model| self.spelt(model));
        let (runs, has_doubtful_run) = iterations.map(|all| self.extra_runs(all, &asked, call)).unwrap_or_default();

        // Each iteration meets the long-context threshold by itself, if they account for the whole call.
        let parts = iterations.map(|all| &all.messages[..]).filter(|parts| {
            let sum = parts.iter().fold(Tokens::default(), |sum, part| sum.zip(part.tokens(), u64::saturating_add));
            sum == call.counts.tokens()
        });
        let terms = if fallback.is_some() { Terms { asked: &call.model, ..call.terms() } } else { call.terms() };
        let search_fees = self.prices.searches(recorded.web_searches.saturating_add(tool_searches).into(), terms);
        let mut sum = Charge { cost: search_fees, unpriced_tokens: 0, underpriced: has_doubtful_run || may_have_fee };
        for &part in parts.unwrap_or(&[call.counts]) {
            let charge = self.prices.charge(&call.model, part, terms);
            sum.cost += charge.cost;
            sum.unpriced_tokens += charge.unpriced_tokens;
            sum.underpriced |= charge.underpriced;
        }
        call.cost = sum.cost + runs.iter().map(|run| run.spend.cost).sum();
        call.unpriced_tokens = sum.unpriced_tokens.try_into().unwrap_or(u32::MAX);
        (call.search_fees, call.underpriced, call.extra_runs) = (search_fees, sum.underpriced, runs);
    }

    /// Also returns whether an attempt was declined before any output. The API bills that only for some kinds of
    /// refusal, and the usage does not say which it was.
    fn extra_runs(&mut self, iterations: &Iterations, asked: &Name, call: &Call) -> (Box<[ExtraRun]>, bool) {
        let (billed, doubtful): (Vec<_>, Vec<_>) = iterations.declined.iter().partition(|run| run.counts.output > 0);
        let advisors = iterations.advisors.iter().map(|advisor| (Some(&advisor.model), advisor.counts));
        let compactions = iterations.compactions.iter().map(|&counts| (None, counts));
        let declined = billed.into_iter().map(|attempt| (attempt.model.as_ref(), attempt.counts));
        let runs = advisors.chain(compactions).chain(declined).map(|(spelling, counts)| {
            let (model, terms) = match spelling {
                Some(spelling) => {
                    (self.spelt(spelling), Terms { asked: spelling, tier: ServiceTier::Standard, ..call.terms() })
                }
                None => (asked.clone(), call.terms()),
            };
            let Charge { cost, unpriced_tokens, .. } = self.prices.charge(&model, counts, terms);
            ExtraRun { model, spend: Spend { tokens: counts.tokens(), cost, unpriced_tokens, ..Spend::default() } }
        });
        (runs.collect(), !doubtful.is_empty())
    }

    /// The model that is charged for this spelling, where no response says.
    pub fn name(&mut self, spelling: &str) -> Name {
        let name = self.spelt(spelling);
        self.aliases.get(&name).map_or(name, |meaning| meaning.model.clone())
    }

    /// The record of a compaction has only the name that was asked for, and goes by the calls before it.
    fn model_of(&mut self, linked: Linked, index: CallIndex) -> Name {
        let origins = &linked.stretches.records.of(conversation_of(index))[..=position_of(index)];
        let mut records = origins.iter().rev().map(|origin| origin.place.call(linked.facts));
        let own = records.next().expect("the call itself is among them");
        let answered = match own.compaction {
            true => records.take_while(|earlier| earlier.model == own.model).find(|earlier| !earlier.compaction),
            false => Some(own),
        };
        answered.and_then(|record| self.answered_by(record)).unwrap_or_else(|| self.name(&own.model))
    }

    /// `None` if the response names no model of its own.
    fn answered_by(&mut self, record: &CallRecord) -> Option<Name> {
        let (served_by, asked) = (self.spelt(record.served_by.as_ref()?), self.spelt(&record.model));
        Some(if !self.prices.knows(&asked) && self.prices.knows(&served_by) { served_by } else { asked })
    }

    fn spelt(&mut self, spelling: &str) -> Name {
        if let Some(known) = self.names.get(spelling) {
            return known.clone();
        }
        self.names.entry(spelling.into()).or_insert(Name::new(self.prices.name(spelling))).clone()
    }
}
