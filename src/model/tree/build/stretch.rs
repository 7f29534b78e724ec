//! A stretch is a conversation's work from a line that sets it going until it is at rest again.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use super::{conversations::StepPlace, cutting::Checkpoint};
use crate::model::{
    fact::{Effect, Intent, Opening, Outcome},
    tree::{
        CallIndex, Indexing, Lists, Place, Reported, SessionIndex, StretchIndex, ToolCallIndex, Trigger,
        lists::{index_at, position_of},
        transcript::ResultRecord,
    },
    units::{Key, Map, Str, Time},
};

/// The work of a family, not yet arranged into turns and rounds.
#[derive(Default)]
pub struct Stretches {
    pub all: Lists<StretchIndex, Stretch>,
    /// For each of the tree's calls.
    pub records: Lists<CallIndex, CallOrigin>,
    pub delegations: Map<ToolCallIndex, Delegation>,
    /// The delegations that started a workflow.
    pub workflows: BTreeSet<ToolCallIndex>,
    pub commands: BTreeMap<ToolCallIndex, Command>,
    /// By conversation.
    pub checkpoints: Map<usize, Checkpoint>,
}

/// Where a call comes from.
#[derive(Clone, Copy)]
pub struct CallOrigin {
    pub place: StepPlace,
    /// The session under which it was written.
    pub session: SessionIndex,
    /// The web searches of its tool calls.
    pub tool_searches: u16,
    /// One of its tool calls may have had a fee that is not known.
    pub may_have_fee: bool,
}

#[derive(Clone, Default, PartialEq)]
pub struct Stretch {
    /// The session under which it was last written.
    pub session: SessionIndex,
    pub key: Key,
    pub opening: Option<(Opening, Place)>,
    pub trigger: Trigger,
    /// It starts a turn or round whatever came before. Any other stretch continues the last one, unless that has closed.
    pub fresh: bool,
    pub start: Time,
    pub end: Time,
    pub calls: Range<CallIndex>,
    pub tools: Range<ToolCallIndex>,
    pub rest: Rest,
    pub ending: Option<Place>,
    pub ended_by_hook: bool,
    /// Set if the agent's transcript is absent.
    pub reported: Option<Box<Reported>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rest {
    #[default]
    Working,
    /// The last reply asks for no tool, but does not say that it is the answer.
    Perhaps,
    Ended(Outcome),
}

/// A tool call that concerns another agent.
#[derive(PartialEq)]
pub struct Delegation {
    pub tool: ToolCallIndex,
    pub key: Key,
    pub stretch: StretchIndex,
    pub start: Time,
    pub intent: Option<Box<Intent>>,
    pub result: Option<ResultRecord>,
}

/// A command that went on in the background.
pub struct Command {
    pub task: Str,
    pub stretch: StretchIndex,
    pub session: SessionIndex,
    /// Its tool call's own result is an error.
    pub has_failed: bool,
    pub may_commit: bool,
}

impl Stretch {
    /// A line that got no reply starts no work, unless a reply was due and the request failed or was stopped.
    pub fn is_unanswered(&self) -> bool {
        let was_due = matches!(self.trigger, Trigger::Notification | Trigger::Message | Trigger::Schedule);
        let broke_off = matches!(self.rest, Rest::Ended(Outcome::Failed | Outcome::Stopped));
        !self.fresh && self.calls.is_empty() && !(was_due && broke_off)
    }

    pub fn opening(&self) -> Option<&Opening> {
        self.opening.as_ref().map(|(opening, _)| opening)
    }
}

impl Delegation {
    pub fn intent(&self) -> Option<&Intent> {
        self.intent.as_deref()
    }

    pub fn effect(&self) -> Option<&Effect> {
        self.result.as_ref()?.effect.as_deref()
    }

    pub fn is_spawn(&self) -> bool {
        matches!(
            (self.intent(), self.effect()),
            (Some(Intent::Spawn { .. }), _) | (None, Some(Effect::Launched { .. }))
        )
    }

    /// Whether it is for an agent that exists already.
    pub fn is_wake(&self) -> bool {
        matches!(self.intent(), Some(Intent::Resume { .. } | Intent::Send { .. }))
    }

    /// Oldest first, in a way that does not depend on when each became known.
    pub fn rank(&self) -> (Time, usize, Key) {
        (self.start, position_of(self.tool), self.key)
    }
}

impl Stretches {
    /// The conversation's stretch that was the latest at `time`.
    pub fn at(&self, conversation: usize, time: Time) -> Option<StretchIndex> {
        let begun = self.all.of(conversation).partition_point(|stretch| stretch.start <= time);
        begun.checked_sub(1).map(|last| index_at(conversation, last))
    }

    /// When the conversation's next stretch began.
    pub fn next_start(&self, index: StretchIndex) -> Option<Time> {
        self.all.get(index.following()).map(|next| next.start)
    }
}
