//! Prices each call.

use super::{Tree, conversations::Conversations, stretch::Stretches};
use crate::model::{
    fact::Usage,
    pricing::Prices,
    units::{Map, Name},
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
        for (call, (heard, _)) in stretches.calls.iter_mut().zip(&stretches.records) {
            if let Some(served_by) = &heard.served_by {
                let (asked, served_by) = (self.spelt(&heard.model), self.spelt(served_by));
                match !self.prices.knows(&asked) && self.prices.knows(&served_by) {
                    true => self.served_by.insert(asked, served_by),
                    false => self.served_by.remove(&asked),
                };
            }
            // The record of a compaction has only the name that was asked for, and goes by the calls before it.
            call.model = self.name(&heard.model);
            let usage = Usage {
                counts: call.counts,
                ..self.conversations.raised.get(&call.key).unwrap_or(&heard.usage).clone()
            };
            let charge = self.prices.call(&call.model, &usage);
            (call.cost, call.unpriced_tokens) = (charge.cost, charge.unpriced_tokens.try_into().unwrap_or(u32::MAX));
            if charge.unpriced_tokens > 0 && tree.window.contains(call.time) {
                let model = charge.unpriced_advisor.map_or_else(|| call.model.clone(), Name::new);
                tree.unpriced.insert(model);
            }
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
