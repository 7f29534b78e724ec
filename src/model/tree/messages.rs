//! Each SendMessage call, with who got it.

use super::{
    Facts, Message, Owner, Party, Status, Tree, arrange::Arrangement, conversations::Conversations, links::Names,
    stretch::Stretches,
};
use crate::model::{
    fact::{Effect, Intent, Recipient},
    units::{Map, Time},
};

pub fn add(
    facts: &Facts,
    conversations: &Conversations,
    stretches: &Stretches,
    names: &Names,
    placed: &Arrangement,
    tree: &mut Tree,
) {
    let woken: Map<usize, Owner> = stretches
        .all
        .iter()
        .zip(&placed.owners)
        .filter_map(|(stretch, &owner)| stretch.started_by.zip(owner))
        .collect();
    // Whatever the recipient was working on when it arrived, or else turned to next.
    let received_in = |conversation: usize, time: Time| {
        let range = stretches.of_conversation[conversation].clone();
        let past = stretches.all[range.clone()]
            .partition_point(|stretch| stretch.status != Status::Running && stretch.end < time);
        placed.owners[range].get(past).copied().flatten()
    };
    for (index, delegation) in stretches.delegations.iter().enumerate() {
        let (Some(Intent::Send { to, .. }), Some(sent_in)) = (delegation.intent, placed.owners[delegation.stretch])
        else {
            continue;
        };
        let delivered = match (delegation.result, delegation.effect()) {
            (_, Some(Effect::Sent { delivered, .. })) => *delivered,
            (Some(result), _) => !result.failed,
            _ if woken.contains_key(&index) => true,
            _ if stretches.all[delegation.stretch].holds_until == Time::NEVER => continue,
            _ => false,
        };
        let session = tree.turns[tree.turn_of(sent_in)].session;
        let abroad = match delegation.effect() {
            Some(Effect::Sent { receipt: Some(receipt), .. }) => facts.received.get(receipt),
            _ => None,
        };
        let conversation = match (abroad, to) {
            (Some(&elsewhere), _) => Some(conversations.leads[elsewhere]),
            (_, Recipient::Main) => Some(conversations.leads[session]),
            _ => names.recipient(conversations, delegation),
        };
        let party = |conversation: usize| match conversations.all[conversation].id {
            None => Some(Party::Main(conversations.all[conversation].session)),
            Some(_) => placed.agents[conversation].map(Party::Agent),
        };
        tree.messages.push(Message {
            time: delegation.start,
            session,
            tool: delegation.tool,
            from: tree.party(sent_in),
            to: conversation.and_then(party),
            address: if let Recipient::Named(name) = to { Some(name.clone()) } else { None },
            delivered,
            sent_in,
            received_in: woken
                .get(&index)
                .copied()
                .or_else(|| received_in(conversation.filter(|_| delivered)?, delegation.start)),
        });
    }
    tree.messages.sort_by_key(|message| (message.time, message.tool));
}
