//! Follows each conversation's calls, to split their cost by cause.

use super::{Call, Owner, Party, Tree};
use crate::model::{
    causes::{Causes, ContextStack, Split},
    units::{Key, Map},
};

/// One call of a conversation, with its split and the context that it read.
pub struct SplitCall<'a> {
    pub owner: Owner,
    pub call: &'a Call,
    pub split: &'a Split,
    pub context: &'a ContextStack,
}

impl Tree {
    /// Shows `each` the calls of a main conversation or an agent in order, those outside the window too.
    pub fn split_calls(&self, party: Party, mut each: impl FnMut(SplitCall)) {
        let mut context = self.inherited.get(&party).cloned().unwrap_or_default();
        for owner in self.owners_of(party) {
            for call in &self.calls[self.work(owner).calls.clone()] {
                let split = context.advance(call, &self.prices);
                each(SplitCall { owner, call, split: &split, context: &context });
            }
        }
    }
}

/// Gives each turn and round its causes, and each call its miss. `parties` has originals before their forks, and `forks`
/// holds for a call's key the conversations that began with that call's context.
pub fn add(tree: &mut Tree, parties: impl Iterator<Item = Party>, forks: &Map<Key, Vec<Party>>) {
    for party in parties {
        let mut context = tree.inherited.get(&party).cloned().unwrap_or_default();
        for owner in tree.owners_of(party).collect::<Vec<_>>() {
            let mut causes = Causes::default();
            for index in tree.work(owner).calls.clone() {
                let call = &mut tree.calls[index];
                let split = context.advance(call, &tree.prices);
                call.miss = split.miss.map(Box::new);
                if tree.window.contains(call.time) {
                    causes.add_all(&split.causes);
                }
                tree.inherited.extend(forks.get(&call.key).into_iter().flatten().map(|&fork| (fork, context.clone())));
            }
            tree.work_mut(owner).causes = causes;
        }
    }
}
