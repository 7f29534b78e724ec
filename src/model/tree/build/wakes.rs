//! Finds the message or `resume` that woke an agent. The line that wakes it does not name the call that sent it, so
//! they are matched by recipient, text and time.

use std::collections::BTreeMap;

use super::{
    Dirty, Outline,
    conversations::Conversations,
    links::{Links, SKEW},
    names::Names,
    stretch::{Delegation, Stretches},
};
use crate::model::{
    fact::{Effect, Intent, OpeningKind},
    tree::{
        IndexRange, Indexing, QUIET, StretchIndex, ToolCallIndex,
        lists::{conversation_of, index_at},
    },
    units::{Map, Set, Time},
};

#[derive(Default)]
pub struct Wakes {
    /// Every message and `resume`.
    pub all: Vec<Sent>,
    /// By recipient, oldest first. Lost messages are left out.
    inboxes: Map<usize, Vec<Sent>>,
    recipients: Map<ToolCallIndex, usize>,
}

#[derive(Clone, Copy)]
pub struct Sent {
    pub time: Time,
    pub tool: ToolCallIndex,
}

struct Matcher<'a> {
    conversations: &'a Conversations,
    stretches: &'a Stretches,
    names: &'a Names,
    inbox: &'a [Sent],
}

impl Wakes {
    pub fn note_new(&mut self, stretches: &Stretches, dirty: &Dirty) {
        let new = dirty.delegations.iter().filter(|changed| changed.is_new);
        let wakes = new.map(|changed| &stretches.delegations[&changed.tool]).filter(|one| one.is_wake());
        self.all.extend(wakes.map(|one| Sent { time: one.start, tool: one.tool }));
    }

    pub fn link(&mut self, outline: &mut Outline, names: &Names, dirty: &mut Dirty) {
        let filed = self.file_changed(outline, names, dirty);
        let Outline { conversations, stretches, links } = outline;
        let mut from: BTreeMap<usize, StretchIndex> =
            dirty.conversations.iter().map(|(&conversation, from)| (conversation, from.stretch)).collect();
        for (recipient, sent) in filed {
            let earlier = stretches.all.of(recipient).iter().take_while(|stretch| stretch.start + SKEW < sent);
            let first: StretchIndex = index_at(recipient, earlier.count());
            from.entry(recipient).and_modify(|known| *known = first.min(*known)).or_insert(first);
        }
        for (conversation, from) in from.into_iter().filter(|&(one, _)| !conversations.is_absent(one)) {
            let from = from.max(index_at(conversation, 1));
            let inbox = self.inboxes.get(&conversation).map_or(&[][..], Vec::as_slice);
            let mut causes: Map<StretchIndex, Option<ToolCallIndex>> =
                links.within(from..index_at(conversation + 1, 0)).map(|stretch| (stretch, None)).collect();
            if !inbox.is_empty() {
                causes.extend(Matcher { conversations, stretches, names, inbox }.causes(from, links));
            }
            causes.into_iter().for_each(|(stretch, cause)| links.set(stretch, cause, dirty));
        }
    }

    /// Puts what is new into the inboxes. Returns those that have changed, each with the time of its earliest change.
    fn file_changed(&mut self, outline: &Outline, names: &Names, dirty: &Dirty) -> Map<usize, Time> {
        let Outline { conversations, stretches, .. } = outline;

        let changed = dirty.delegations.iter().map(|changed| &stretches.delegations[&changed.tool]);
        let mut changed: Vec<&Delegation> = changed.filter(|one| one.is_wake()).collect();
        changed.sort_by_key(|one| one.start);
        let mut earliest: Map<usize, Time> = Map::default();
        for delegation @ &Delegation { tool, start: time, .. } in changed {
            if let Some(before) = self.recipients.remove(&tool) {
                let inbox = self.inboxes.entry(before).or_default();
                inbox.iter().rposition(|sent| sent.tool == tool).map(|position| inbox.remove(position));
                earliest.entry(before).or_insert(time);
            }
            let is_lost = matches!(delegation.effect(), Some(Effect::Sent { delivered: false, .. }));
            if let Some(recipient) = names.recipient(conversations, delegation).filter(|_| !is_lost) {
                let inbox = self.inboxes.entry(recipient).or_default();
                inbox.insert(inbox.partition_point(|sent| sent.time <= time), Sent { time, tool });
                self.recipients.insert(tool, recipient);
                earliest.entry(recipient).or_insert(time);
            }
        }
        earliest
    }
}

impl Matcher<'_> {
    /// For a conversation's stretches from `from` on. The earlier ones keep the causes that they have.
    fn causes(&self, from: StretchIndex, links: &Links) -> Vec<(StretchIndex, Option<ToolCallIndex>)> {
        let (all, mut causes, mut claimed) = (&self.stretches.all, Vec::new(), Set::default());
        let mut round_began = all.of(conversation_of(from)).first().map_or(Time(0), |first| first.start);
        for index in all.indexes(conversation_of(from)).each().skip(1) {
            let (before, stretch) = (&all[index.previous()], &all[index]);
            let Some(opening) = stretch.opening().filter(|_| stretch.fresh) else { continue };
            // The clock was set back between the two.
            if stretch.start < before.end {
                round_began = round_began.min(stretch.start - QUIET);
            }
            if index >= from {
                let is_free = |tool| {
                    !claimed.contains(&tool)
                        && links
                            .started_by(tool)
                            .iter()
                            .all(|&one| one >= from || conversation_of(one) != conversation_of(from))
                };
                let cause = self.cause(index, round_began, is_free);
                claimed.extend(cause);
                causes.push((index, cause));
            }
            // Mail can wait for several rounds before it is read.
            if !matches!(opening.kind, OpeningKind::Mail { .. }) {
                round_began = stretch.start;
            }
        }
        causes
    }

    /// The likeliest among those that were sent between `since` and the stretch's start.
    fn cause(
        &self,
        index: StretchIndex,
        since: Time,
        is_free: impl Fn(ToolCallIndex) -> bool,
    ) -> Option<ToolCallIndex> {
        let (before, stretch) = (&self.stretches.all[index.previous()], &self.stretches.all[index]);
        let (opening, sender) = (stretch.opening()?, self.names.sender(self.conversations, stretch));
        let rating = |delegation: &Delegation| {
            let same_text = matches!(delegation.intent(), Some(Intent::Send { text, .. } | Intent::Resume { text, .. }) if *text == opening.text);
            let woke = matches!(delegation.effect(), Some(Effect::Sent { woke: true, .. }));
            let while_at_rest =
                delegation.start + SKEW >= before.end || matches!(opening.kind, OpeningKind::Mail { .. });
            let from_sender = sender.is_none_or(|sender| conversation_of(delegation.stretch) == sender);
            let rating = (delegation.start <= stretch.start, same_text, woke, delegation.rank());
            (from_sender && (same_text || woke || while_at_rest)).then_some(rating)
        };
        let first = self.inbox.partition_point(|sent| sent.time + SKEW < since);
        let end = self.inbox.partition_point(|sent| sent.time <= stretch.start + SKEW);
        let free = self.inbox.get(first..end)?.iter().map(|sent| sent.tool).filter(|&tool| is_free(tool));
        free.filter_map(|tool| Some((rating(&self.stretches.delegations[&tool])?, tool))).max().map(|(_, tool)| tool)
    }
}
