//! What one pass of the builder must work out again. Each stage adds to it for the stages that follow.

use std::collections::BTreeMap;

use super::{Outline, stretch::Stretches};
use crate::model::{
    fact::Effect,
    tree::{
        AgentIndex, CallIndex, IndexRange, Owner, StretchIndex, ToolCallIndex,
        facts::Additions,
        lists::{conversation_of, index_at},
    },
    units::Set,
};

/// The tree cannot grow by what was added, and must be built anew.
#[derive(Debug)]
pub struct NeedsRebuild;

pub type Growth<T = ()> = Result<T, NeedsRebuild>;

/// Stands for the first changed call where none has changed.
pub const NO_CALL: CallIndex = CallIndex::MAX;

#[derive(Default)]
pub struct Dirty {
    /// The tree is being built from nothing.
    pub is_build: bool,
    pub conversations: BTreeMap<usize, DirtyFrom>,
    /// The delegations that are new, or have got their result.
    pub delegations: Vec<DirtyDelegation>,
    /// The delegations that now start other work than before.
    pub relinked: Vec<ToolCallIndex>,
    /// The turns and rounds that lost a stretch or were removed, by the indexes that they had.
    pub rewound: Set<Owner>,
    /// The agents from this one on were removed.
    pub first_rewound_agent: Option<AgentIndex>,
    /// The agents that lost a round.
    pub shortened_agents: Vec<AgentIndex>,
    /// Each with the first of its calls that may have changed.
    pub works: BTreeMap<Owner, CallIndex>,
}

/// A conversation is dirty from this stretch and this call to its end.
#[derive(Clone, Copy)]
pub struct DirtyFrom {
    pub stretch: StretchIndex,
    pub call: CallIndex,
}

#[derive(Clone, Copy)]
pub struct DirtyDelegation {
    pub tool: ToolCallIndex,
    pub is_new: bool,
}

pub fn require(condition: bool) -> Growth {
    if condition { Ok(()) } else { Err(NeedsRebuild) }
}

impl Dirty {
    pub fn in_build() -> Dirty {
        Dirty { is_build: true, ..Dirty::default() }
    }

    /// A condition for growth. A build has no earlier results that it could contradict.
    pub fn require(&self, condition: bool) -> Growth {
        require(self.is_build || condition)
    }

    pub fn mark(&mut self, stretch: StretchIndex) {
        self.mark_call(stretch, NO_CALL);
    }

    pub fn mark_call(&mut self, stretch: StretchIndex, call: CallIndex) {
        let from = self.conversations.entry(conversation_of(stretch)).or_insert(DirtyFrom { stretch, call });
        *from = DirtyFrom { stretch: stretch.min(from.stretch), call: call.min(from.call) };
    }

    pub fn mark_work(&mut self, owner: Owner, call: CallIndex) {
        self.works.entry(owner).and_modify(|first| *first = call.min(*first)).or_insert(call);
    }

    pub fn has(&self, stretch: StretchIndex) -> bool {
        self.conversations.get(&conversation_of(stretch)).is_some_and(|from| from.stretch <= stretch)
    }

    pub fn stretches<'a>(&'a self, stretches: &'a Stretches) -> impl Iterator<Item = StretchIndex> + 'a {
        self.conversations
            .iter()
            .flat_map(|(&conversation, from)| (from.stretch..stretches.all.end(conversation)).each())
    }

    /// The conversations whose first stretch is dirty.
    pub fn beginnings(&self) -> impl Iterator<Item = usize> {
        let is_beginning = |&(&conversation, from): &(&usize, &DirtyFrom)| from.stretch == index_at(conversation, 0);
        self.conversations.iter().filter(is_beginning).map(|(&conversation, _)| conversation)
    }

    /// Marks the agents that a profile, a notification or a tool's result has said something about.
    pub fn mark_concerned(&mut self, outline: &Outline, additions: &Additions) -> Growth {
        let Outline { conversations, stretches, links } = outline;

        for (id, &since) in &additions.agents {
            let Some(&conversation) = conversations.by_id.get(id) else { continue };
            // A profile can decide which of two agents a call belongs to.
            require(conversations.all[conversation].last_shared.is_none())?;
            let later = stretches.all.of(conversation).iter().skip(1);
            self.mark(index_at(conversation, later.take_while(|next| next.start < since).count()));
        }
        for DirtyDelegation { tool, .. } in self.delegations.clone() {
            links.started_by(tool).iter().for_each(|&stretch| self.mark(stretch));
            if let Some(agent) = stretches.delegations[&tool].effect().and_then(Effect::agent) {
                conversations.by_id.get(agent).into_iter().for_each(|&named| self.mark(index_at(named, 0)));
            }
        }
        Ok(())
    }
}
