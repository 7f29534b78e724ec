//! Prices each call.

use super::{
    Advice, Tree,
    conversations::Conversations,
    stretch::{Origin, Stretches},
};
use crate::model::{
    fact::Usage,
    pricing::{Charge, Prices},
    units::{Map, Name, Spend},
};

pub struct Pricer<'a, 'f> {
    pub conversations: &'a Conversations<'f>,
    pub prices: &'a Prices,
    /// The name under which each spelling is priced.
    names: Map<&'f str, Name>,
    /// A profile's ARN or a gateway's alias names no model, but the responses to it do.
    served_by: Map<Name, Name>,
}

impl<'a, 'f> Pricer<'a, 'f> {
    pub fn new(conversations: &'a Conversations<'f>, prices: &'a Prices) -> Self {
        Pricer { conversations, prices, names: Map::default(), served_by: Map::default() }
    }

    pub fn price_calls(&mut self, stretches: &mut Stretches<'f>, tree: &mut Tree) {
        for (call, &Origin { record, tool_searches, .. }) in stretches.calls.iter_mut().zip(&stretches.records) {
            if let Some(served_by) = &record.served_by {
                let (asked, served_by) = (self.spelt(&record.model), self.spelt(served_by));
                match !self.prices.knows(&asked) && self.prices.knows(&served_by) {
                    true => self.served_by.insert(asked, served_by),
                    false => self.served_by.remove(&asked),
                };
            }
            // The record of a compaction has only the name that was asked for, and goes by the calls before it.
            call.model = self.name(&record.model);
            let recorded = self.conversations.raised.get(&call.key).unwrap_or(&record.usage);
            let web_searches = recorded.web_searches.saturating_add(tool_searches);
            let charge =
                self.prices.call(&call.model, &Usage { counts: call.counts, web_searches, ..recorded.clone() });
            let advisors = recorded.advisors().iter().map(|advisor| {
                let model = Name::new(self.prices.name(&advisor.model));
                let Charge { cost, unpriced_tokens } = self
                    .prices
                    .call(&model, &Usage { counts: advisor.counts, us_only: call.us_only, ..Usage::default() });
                Advice {
                    model,
                    spend: Spend { tokens: advisor.counts.tokens(), cost, unpriced_tokens, ..Spend::default() },
                }
            });
            call.advisors = advisors.collect();
            call.cost = charge.cost + call.advisors.iter().map(|advice| advice.spend.cost).sum();
            call.search_fees = self.prices.searches(web_searches.into());
            call.unpriced_tokens = charge.unpriced_tokens.try_into().unwrap_or(u32::MAX);
            let unpriced =
                call.by_model().filter(|(_, spend)| spend.unpriced_tokens > 0 && tree.window.contains(call.time));
            tree.unpriced.extend(unpriced.map(|(model, _)| model.clone()));
        }
        for reported in tree.rounds.iter_mut().filter_map(|round| round.reported.as_mut()) {
            reported.model = reported.model.as_ref().map(|model| Name::new(self.prices.name(model)));
        }
    }

    /// The model that is charged for this spelling.
    pub fn name(&mut self, spelling: &'f str) -> Name {
        let name = self.spelt(spelling);
        self.served_by.get(&name).cloned().unwrap_or(name)
    }

    fn spelt(&mut self, spelling: &'f str) -> Name {
        self.names.entry(spelling).or_insert_with(|| Name::new(self.prices.name(spelling))).clone()
    }
}
