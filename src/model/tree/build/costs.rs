//! Follows each conversation's calls, to price them and to split their cost by cause.

use std::{ops::Range, sync::Arc};

use super::{Dirty, Growth, Linked, arrange::Arrangement, pricer::Pricer, require};
use crate::model::{
    causes::{Causes, ContextStack, Split},
    pricing::Prices,
    tree::{
        CallIndex, Detail, IndexRange, Indexing, Lists, StretchIndex, Tree,
        lists::{conversation_of, index_at},
    },
    units::{Key, Map, Spend},
};

pub struct Costs {
    pub pricer: Pricer,
    /// For each stretch, the sum of its conversation's calls up to its end.
    running_sums: Lists<StretchIndex, Sum>,
    /// By conversation.
    checkpoints: Map<usize, Checkpoint>,
    /// For a call's key, the first calls of the forks that began with its context.
    forks: Map<Key, Vec<CallIndex>>,
}

/// Of the calls within the window.
#[derive(Clone, Default)]
pub struct Sum {
    pub spend: Spend,
    pub causes: Causes,
}

/// How things stood before a conversation's last call, which can still change.
struct Checkpoint {
    stretch: StretchIndex,
    call: CallIndex,
    context: ContextStack,
    sum: Sum,
}

impl Costs {
    pub fn new(prices: Arc<Prices>) -> Costs {
        Costs {
            pricer: Pricer::new(prices),
            running_sums: Lists::default(),
            checkpoints: Map::default(),
            forks: Map::default(),
        }
    }

    pub fn update(&mut self, linked: Linked, placed: &Arrangement, tree: &mut Tree, dirty: &mut Dirty) -> Growth {
        let mut conversations: Vec<usize> = dirty.conversations.keys().copied().collect();
        conversations.iter().try_for_each(|&conversation| self.survey(linked, conversation, dirty))?;
        // Originals come before their forks.
        conversations.sort_by_key(|conversation| placed.agents.get(conversation));
        conversations.into_iter().try_for_each(|conversation| self.follow(linked, conversation, tree, dirty))
    }

    /// Whether the call lies before its conversation's checkpoint.
    pub fn is_final(&self, call: CallIndex) -> bool {
        call < self.first_open_call(conversation_of(call))
    }

    /// The stretches must be of one conversation.
    pub fn sum(&self, stretches: Range<StretchIndex>) -> Sum {
        let Some(last) = stretches.each().next_back() else { return Sum::default() };
        let mut sum = self.running_sums[last].clone();
        if let Some(before) = self.running_sums.before(stretches.start) {
            sum.spend -= before.spend;
            sum.causes.remove_all(&before.causes);
        }
        sum
    }

    fn first_open_call(&self, conversation: usize) -> CallIndex {
        self.checkpoints.get(&conversation).map_or(index_at(conversation, 0), |checkpoint| checkpoint.call)
    }

    /// Notes what a conversation's new calls mean for other conversations: an alias's meaning, and a fork.
    fn survey(&mut self, linked: Linked, conversation: usize, dirty: &Dirty) -> Growth {
        let (origins, first) = (&linked.stretches.records, index_at(conversation, 0));
        for origin in &origins[self.first_open_call(conversation)..origins.end(conversation)] {
            dirty.require(!self.pricer.learn(origin.place.call(linked.facts)))?;
        }
        let follows = origins.get(first).and_then(|origin| origin.place.call(linked.facts).follows);
        if let Some(original) = follows.filter(|_| !self.checkpoints.contains_key(&conversation)) {
            // Its original's context at that call is no longer at hand.
            require(dirty.is_build)?;
            self.forks.entry(original).or_default().push(first);
        }
        Ok(())
    }

    fn follow(&mut self, linked: Linked, conversation: usize, tree: &mut Tree, dirty: &mut Dirty) -> Growth {
        let first = index_at(conversation, 0);
        let Checkpoint { stretch: first_stretch, call: first_call, mut context, mut sum } =
            self.checkpoints.remove(&conversation).unwrap_or_else(|| {
                let context = tree.inherited.get(&first).cloned().unwrap_or_default();
                Checkpoint { stretch: index_at(conversation, 0), call: first, context, sum: Sum::default() }
            });
        dirty.conversations.entry(conversation).and_modify(|from| from.call = from.call.min(first_call));
        self.running_sums.truncate(first_stretch);
        let end = tree.calls.end(conversation);
        // A fork's split goes on from its original's.
        let splits = linked.facts.detail != Detail::Totals || !self.forks.is_empty();
        for stretch in (first_stretch..linked.stretches.all.end(conversation)).each() {
            let calls = &linked.stretches.all[stretch].calls;
            for index in (calls.start.max(first_call)..calls.end).each() {
                if index.following() == end {
                    let checkpoint = Checkpoint { stretch, call: index, context: context.clone(), sum: sum.clone() };
                    self.checkpoints.insert(conversation, checkpoint);
                }
                let call = &mut tree.calls[index];
                self.pricer.price(linked, index, call);
                let split = if splits { context.advance(call, &tree.prices) } else { Split::default() };
                call.miss = split.miss.map(Box::new);
                if tree.window.contains(call.time) {
                    sum.spend += call.spend();
                    sum.causes.add_all(&split.causes);
                    let unpriced = call.by_model().filter(|(_, spend)| spend.unpriced_tokens > 0);
                    tree.unpriced.extend(unpriced.map(|(model, _)| model.clone()));
                }
                for &fork in self.forks.get(&call.key).into_iter().flatten() {
                    dirty.require(tree.inherited.insert(fork, context.clone()).as_ref() == Some(&context))?;
                }
            }
            self.running_sums.of_mut(conversation).push(sum.clone());
        }
        Ok(())
    }
}
