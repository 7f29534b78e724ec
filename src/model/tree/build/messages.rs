//! Each SendMessage call, with who got it, and the messages that are known only from their arrival.

use std::collections::BTreeSet;

use super::{Dirty, Growth, Linked, arrange::Arrangement, endings::Endings, stretch::Delegation};
use crate::model::{
    fact::{Effect, Intent, Recipient},
    tree::{
        Message, MessageRecord, Party, Status, StretchIndex, ToolCallIndex, Tree, facts::MailRecord, lists::index_at,
    },
    units::Time,
};

#[derive(Default)]
pub struct Messages {
    /// Those that have no result yet, or that their recipient has not come to. They are looked at in every pass.
    provisional: BTreeSet<ToolCallIndex>,
    has_arrivals: bool,
}

struct Tracer<'a> {
    linked: Linked<'a>,
    endings: &'a Endings,
    placed: &'a Arrangement,
}

impl Messages {
    pub fn update(
        &mut self,
        linked: Linked,
        endings: &Endings,
        placed: &Arrangement,
        tree: &mut Tree,
        dirty: &Dirty,
    ) -> Growth {
        let (tracer, mut first_change) = (Tracer { linked, endings, placed }, usize::MAX);
        let arrivals = tracer.arrivals(tree);
        // These are found in sessions that were copied or shared, and so seldom grow.
        dirty.require(arrivals.is_empty() && !self.has_arrivals)?;
        let mut tools = std::mem::take(&mut self.provisional);
        tools.extend(dirty.delegations.iter().map(|changed| changed.tool).chain(dirty.relinked.iter().copied()));
        if !dirty.rewound.is_empty() {
            tools.extend(tree.messages.iter().filter(|message| was_rewound(message, dirty)).filter_map(Message::tool));
        }
        let delegations = &linked.stretches.delegations;
        let mut sends: Vec<&Delegation> = tools.iter().map(|tool| &delegations[tool]).collect();
        sends.retain(|delegation| matches!(delegation.intent(), Some(Intent::Send { .. })));
        sends.sort_by_key(|delegation| delegation.rank());

        for delegation in sends {
            let (message, is_final) = tracer.trace(tree, delegation).unzip();
            self.provisional.extend((is_final != Some(true)).then_some(delegation.tool));
            let by_rank = |known: &Message| {
                let rank = || known.tool().map(|tool| delegations[&tool].rank());
                known.time.cmp(&delegation.start).then_with(|| rank().cmp(&Some(delegation.rank())))
            };
            let found = tree.messages.binary_search_by(by_rank);
            match (found, message) {
                (Ok(index), Some(message)) if tree.messages[index] != message => tree.messages[index] = message,
                (Err(index), Some(message)) => tree.messages.insert(index, message),
                (Ok(index), None) => {
                    tree.messages.remove(index);
                    tree.changes.has_removals = true;
                }
                _ => continue,
            }
            first_change = first_change.min(found.unwrap_or_else(|index| index));
        }
        if !arrivals.is_empty() {
            (self.has_arrivals, first_change) = (true, 0);
            tree.messages.extend(arrivals);
            tree.messages.sort_by_key(|message| message.time);
        }
        tree.changes.first_message = first_change.min(tree.messages.len());
        Ok(())
    }
}

fn was_rewound(message: &Message, dirty: &Dirty) -> bool {
    let is_to_removed =
        matches!((message.to, dirty.first_rewound_agent), (Some(Party::Agent(to)), Some(first)) if to >= first);
    is_to_removed
        || [Some(message.sent_in), message.received_in].iter().flatten().any(|owner| dirty.rewound.contains(owner))
}

impl Tracer<'_> {
    /// The message, and whether it is final. `None` while nothing says whether it was delivered.
    fn trace(&self, tree: &Tree, delegation: &Delegation) -> Option<(Message, bool)> {
        let Linked { facts, conversations, stretches, links, names, .. } = self.linked;
        let (Some(Intent::Send { to, .. }), Some(sent_in)) =
            (delegation.intent(), self.placed.owner(delegation.stretch))
        else {
            return None;
        };
        let woken = links.started_by(delegation.tool).iter().find_map(|&stretch| self.placed.owner(stretch));
        let delivered = match (&delegation.result, delegation.effect()) {
            (_, Some(Effect::Sent { delivered, .. })) => *delivered,
            (Some(result), _) => !result.failed,
            _ if woken.is_some() => true,
            _ if self.endings.of[delegation.stretch].holds_until == Time::NEVER => return None,
            _ => false,
        };
        let session = tree.session_served_by(sent_in);
        let other_session = match delegation.effect() {
            Some(Effect::Sent { receipt: Some(receipt), .. }) => facts.received.get(receipt),
            _ => None,
        };
        let recipient = match (other_session, to) {
            (Some(&other), _) => Some(conversations.leads[other]),
            (_, Recipient::Main) => Some(conversations.leads[session]),
            _ => names.recipient(conversations, delegation),
        };
        let reached = recipient.filter(|_| delivered).and_then(|recipient| self.reached(recipient, delegation.start));
        let message = Message {
            time: delegation.start,
            session,
            key: delegation.key,
            record: MessageRecord::Sent(delegation.tool),
            from: tree.party(sent_in),
            to: recipient.and_then(|recipient| self.party(recipient)),
            address: if let Recipient::Named(name) = to { Some(name.clone()) } else { None },
            delivered,
            sent_in,
            received_in: woken.or_else(|| self.placed.owner(reached?)),
        };
        let has_arrived = woken.is_some()
            || (message.received_in.is_some() && reached.is_some_and(|index| stretches.all[index].end >= message.time));
        let is_final = delegation.result.is_some()
            && (recipient.is_none() || (message.to.is_some() && (has_arrived || !delivered)));
        Some((message, is_final))
    }

    /// What absent agents sent, oldest first.
    fn arrivals(&self, tree: &Tree) -> Vec<Message> {
        let Linked { facts, conversations, .. } = self.linked;
        if conversations.absent.is_empty() {
            return Vec::new();
        }
        let mail = facts.mail.iter().flat_map(|(sender, records)| records.iter().map(move |record| (sender, record)));
        let mut found: Vec<_> = mail
            .filter_map(|(sender, record)| {
                let recipient = conversations.taken[record.transcript]?.conversation;
                let order = (record.time, record.place.line, record.position, conversations.rank(recipient));
                Some((order, self.arrival(tree, sender, record, recipient)?))
            })
            .collect();
        found.sort_by_key(|&(order, _)| order);
        // A fork has a copy of the line, and ranks after its original.
        found.dedup_by_key(|(_, message)| message.key);
        found.into_iter().map(|(_, message)| message).collect()
    }

    fn arrival(&self, tree: &Tree, sender: &str, record: &MailRecord, recipient: usize) -> Option<Message> {
        let Linked { conversations, stretches, links, names, .. } = self.linked;
        let sender =
            names.find(conversations, sender, record.time, None).filter(|&sender| conversations.is_absent(sender));
        let sender = sender.filter(|_| record.rest.is_none())?;
        let is_spawned = links.cause(index_at(sender, 0)).is_some();
        let sent_in =
            self.placed.owner(stretches.at(sender, if is_spawned { record.time } else { record.arrived })?)?;
        Some(Message {
            time: record.time,
            session: tree.session_served_by(sent_in),
            key: record.place.line.and(record.position.into()),
            record: MessageRecord::Arrived(record.place, record.position),
            from: tree.party(sent_in),
            to: self.party(recipient),
            address: names.of(recipient).cloned(),
            delivered: true,
            sent_in,
            received_in: self.reached(recipient, record.arrived).and_then(|stretch| self.placed.owner(stretch)),
        })
    }

    /// What the recipient was working on when a message arrived, or else turned to next.
    fn reached(&self, recipient: usize, time: Time) -> Option<StretchIndex> {
        let (stretches, endings) = (self.linked.stretches.all.of(recipient), self.endings.of.of(recipient));
        let past = stretches.partition_point(|stretch| stretch.end < time);
        // Only the last can be running.
        let running = endings.last().filter(|last| last.status == Status::Running).map(|_| endings.len() - 1);
        let position = running.map_or(past, |running| running.min(past));
        (position < stretches.len()).then(|| index_at(recipient, position))
    }

    fn party(&self, conversation: usize) -> Option<Party> {
        match self.linked.conversations.all[conversation].id {
            None => Some(Party::Main(self.linked.conversations.all[conversation].session)),
            Some(_) => self.placed.agents.get(&conversation).copied().map(Party::Agent),
        }
    }
}
