//! Finds the tool call that set off each round, and whom each message was for.

use std::time::Duration;

use super::{
    Facts, QUIET, Trigger, absent,
    conversations::Conversations,
    stretch::{Delegation, Stretch, Stretches},
};
use crate::model::{
    fact::{Effect, Intent, OpeningKind, Recipient},
    units::{Key, Map, Time},
};

/// How much earlier than the tool call that caused it a line can be stamped.
const SKEW: Duration = Duration::from_secs(1);

/// The agents that go by each name, oldest first.
pub struct Names<'f>(Map<&'f str, Vec<(Time, usize)>>);

pub fn link<'f>(facts: &'f Facts, conversations: &mut Conversations<'f>, stretches: &mut Stretches<'f>) -> Names<'f> {
    let mut claimed = vec![false; stretches.delegations.len()];
    link_spawns(facts, conversations, stretches, &mut claimed);
    absent::add(facts, conversations, stretches, &claimed);
    let names = Names::of(facts, conversations, stretches);
    link_wakes(conversations, stretches, &names, &mut claimed);
    names
}

fn link_spawns(facts: &Facts, conversations: &Conversations, stretches: &mut Stretches, claimed: &mut [bool]) {
    let delegations = &stretches.delegations;
    let (mut by_key, mut by_run) = (Map::<Key, usize>::default(), Map::<&str, Vec<usize>>::default());
    let (mut by_agent, mut by_text) = (Map::<&str, Vec<usize>>::default(), Map::<Key, Vec<usize>>::default());
    for (index, delegation) in delegations.iter().enumerate() {
        if matches!(delegation.intent, Some(Intent::Resume { .. } | Intent::Send { .. })) {
            continue;
        }
        by_key.insert(delegation.key, index);
        match delegation.effect() {
            Some(Effect::Launched { agent, .. } | Effect::Returned { agent: Some(agent), .. }) => {
                by_agent.entry(agent).or_default().push(index);
            }
            Some(Effect::Workflow { run, .. }) => by_run.entry(run).or_default().push(index),
            _ => {}
        }
        if let Some(Intent::Spawn { text, .. }) = delegation.intent {
            by_text.entry(*text).or_default().push(index);
        }
    }
    // A team's name, and a resumed workflow's run id, can come up again.
    let latest = |candidates: Option<&Vec<usize>>, time: Time| {
        candidates?.iter().copied().min_by_key(|&delegation| {
            (delegations[delegation].start > time + SKEW, delegations[delegation].start.0.abs_diff(time.0))
        })
    };

    let mut unlinked = Vec::new();
    for (conversation, range) in conversations.all.iter().zip(&stretches.of_conversation) {
        let Some(id) = conversation.id.as_ref().filter(|_| !range.is_empty()) else { continue };
        let (known, stretch) = (facts.agents.get(id), &mut stretches.all[range.start]);
        let named = known.into_iter().flat_map(|known| {
            known.profile.iter().filter_map(|profile| profile.tool).chain(known.started_by.iter().copied())
        });
        let address = conversation.pane.map_or(id, |pane| &pane.address);
        stretch.started_by = named
            .clone()
            .find_map(|tool| by_key.get(&tool).copied())
            .or_else(|| latest(by_agent.get(&**address), stretch.start))
            .or_else(|| latest(by_run.get(&**known?.run.as_ref()?), stretch.start));
        match stretch.started_by {
            Some(delegation) => claimed[delegation] = true,
            None if named.count() == 0 => unlinked.push(range.start),
            None => {}
        }
    }

    // Without ids, an agent's first line is the prompt of the call that started it. Among equal prompts, the result
    // that came closest to the agent's end is the agent's.
    unlinked.sort_by_key(|&stretch| stretches.all[stretch].start);
    for &index in &unlinked {
        let stretch = &mut stretches.all[index];
        let candidates = stretch.opening.and_then(|(opening, _)| by_text.get(&opening.text)).into_iter().flatten();
        let distance = |delegation: &Delegation| {
            delegation.result.map_or(u64::MAX, |result| result.time.0.abs_diff(stretch.end.0))
        };
        let possible = |delegation: &Delegation| {
            let refused_before = delegation.result.is_some_and(|result| result.failed && result.time < stretch.start);
            delegation.start <= stretch.start + SKEW && !refused_before
        };
        let candidates =
            candidates.copied().filter(|&delegation| !claimed[delegation] && possible(&delegations[delegation]));
        stretch.started_by = candidates.min_by_key(|&delegation| distance(&delegations[delegation]));
        stretch.started_by.into_iter().for_each(|delegation| claimed[delegation] = true);
    }

    // Where the prompt is damaged, that closeness is all there is to go by.
    let is_nameless =
        |delegation: &Delegation| matches!(delegation.effect(), Some(Effect::Returned { agent: None, .. }));
    let mut nameless: Vec<usize> = by_text
        .into_values()
        .flatten()
        .filter(|&delegation| !claimed[delegation] && is_nameless(&delegations[delegation]))
        .collect();
    for index in unlinked {
        let stretch = &mut stretches.all[index];
        let distance = |delegation: &Delegation| Some(delegation.result?.time.0.abs_diff(stretch.end.0));
        let possible =
            nameless.iter().copied().filter(|&delegation| delegations[delegation].start <= stretch.start + SKEW);
        let nearest = possible.filter_map(|delegation| Some((distance(&delegations[delegation])?, delegation))).min();
        if let (None, Some((millis, delegation))) = (stretch.started_by, nearest)
            && Duration::from_millis(millis) < QUIET
        {
            (stretch.started_by, claimed[delegation]) = (Some(delegation), true);
            nameless.retain(|&other| other != delegation);
        }
    }
}

/// The line that wakes an agent does not name the call that sent it, so they are matched by recipient, text and time.
fn link_wakes(conversations: &Conversations, stretches: &mut Stretches, names: &Names, claimed: &mut [bool]) {
    let mut inbox: Map<usize, Vec<usize>> = Map::default();
    for (index, delegation) in stretches.delegations.iter().enumerate() {
        let lost = matches!(delegation.effect(), Some(Effect::Sent { delivered: false, .. }));
        if let Some(recipient) = names.recipient(conversations, delegation).filter(|_| !lost) {
            inbox.entry(recipient).or_default().push(index);
        }
    }
    for (conversation, mut inbox) in inbox {
        let delegations = &stretches.delegations;
        inbox.sort_by_key(|&delegation| delegations[delegation].start);
        let range = stretches.of_conversation[conversation].clone();
        let mut round_began = stretches.all.get(range.start).map_or(Time(0), |first| first.start);
        for index in range.skip(1) {
            let (before, stretch) = (&stretches.all[index - 1], &stretches.all[index]);
            let Some((opening, _)) = stretch.opening.filter(|_| stretch.fresh) else { continue };
            let sender = names.sender(conversations, stretch);
            let evidence = |delegation: &Delegation| {
                let same_text = matches!(delegation.intent, Some(Intent::Send { text, .. } | Intent::Resume { text, .. }) if *text == opening.text);
                let woke = matches!(delegation.effect(), Some(Effect::Sent { woke: true, .. }));
                let while_at_rest =
                    delegation.start + SKEW >= before.end || matches!(opening.kind, OpeningKind::Mail { .. });
                let from_sender = sender.is_none_or(|sender| stretches.all[delegation.stretch].conversation == sender);
                (from_sender && (same_text || woke || while_at_rest)).then_some((same_text, woke))
            };
            // The clock was set back between the two.
            if stretch.start < before.end {
                round_began = round_began.min(stretch.start - QUIET);
            }
            let since = inbox.partition_point(|&delegation| delegations[delegation].start + SKEW < round_began);
            let until = inbox.partition_point(|&delegation| delegations[delegation].start <= stretch.start + SKEW);
            let candidates =
                inbox.get(since..until).unwrap_or_default().iter().copied().filter(|&delegation| !claimed[delegation]);
            let rated = candidates.filter_map(|delegation| {
                let sent = delegations[delegation].start;
                Some((sent <= stretch.start, evidence(&delegations[delegation])?, sent, delegation))
            });
            let cause = rated.max().map(|(.., delegation)| delegation);
            // Mail can wait for several rounds before it is read.
            if !matches!(opening.kind, OpeningKind::Mail { .. }) {
                round_began = stretch.start;
            }
            let Some(delegation) = cause else { continue };
            claimed[delegation] = true;
            let stretch = &mut stretches.all[index];
            stretch.started_by = cause;
            if let Some(Intent::Resume { .. }) = delegations[delegation].intent {
                stretch.trigger = Trigger::Resume;
            }
        }
    }
}

impl<'f> Names<'f> {
    fn of(facts: &'f Facts, conversations: &Conversations<'f>, stretches: &Stretches<'f>) -> Names<'f> {
        let mut names: Map<&str, Vec<(Time, usize)>> = Map::default();
        for (conversation, range) in stretches.of_conversation.iter().enumerate().filter(|(_, range)| !range.is_empty())
        {
            if let Some(name) = name_of(facts, conversations, stretches, conversation) {
                names.entry(name).or_default().push((stretches.all[range.start].start, conversation));
            }
        }
        names.values_mut().for_each(|agents| agents.sort());
        Names(names)
    }

    /// The agent that a message or a `resume` is for.
    pub fn recipient(&self, conversations: &Conversations, delegation: &Delegation) -> Option<usize> {
        let named = match (delegation.intent?, delegation.effect()) {
            (Intent::Send { .. }, Some(Effect::Sent { agent: Some(agent), .. }))
                if conversations.by_id.contains_key(agent) =>
            {
                agent
            }
            (Intent::Send { .. }, Some(Effect::Sent { receipt: Some(_), agent: None, .. })) => return None,
            (Intent::Send { to: Recipient::Named(name), .. } | Intent::Resume { agent: name, .. }, _) => name,
            _ => return None,
        };
        self.find(conversations, named, delegation.start)
    }

    /// The agent that the stretch's first line says it came from.
    pub fn sender(&self, conversations: &Conversations, stretch: &Stretch) -> Option<usize> {
        match &stretch.opening?.0.kind {
            OpeningKind::Message { from: Some(from) } | OpeningKind::Mail { from, .. } => {
                self.find(conversations, from, stretch.start)
            }
            _ => None,
        }
    }

    fn find(&self, conversations: &Conversations, id_or_name: &str, time: Time) -> Option<usize> {
        conversations.by_id.get(id_or_name).copied().or_else(|| {
            let agents = self.0.get(id_or_name).or_else(|| self.0.get(id_or_name.split_once('@')?.0))?;
            Some(agents[agents.partition_point(|&(start, _)| start <= time).saturating_sub(1)].1)
        })
    }
}

/// The name that others address an agent by, if it has one.
pub fn name_of<'f>(
    facts: &'f Facts,
    conversations: &Conversations<'f>,
    stretches: &Stretches<'f>,
    conversation: usize,
) -> Option<&'f str> {
    let profile =
        facts.agents.get(conversations.all[conversation].id.as_ref()?).and_then(|known| known.profile.as_ref());
    let spawn = stretches.all[stretches.of_conversation[conversation].start]
        .started_by
        .and_then(|delegation| stretches.delegations[delegation].intent);
    let given = if let Some(Intent::Spawn { name, .. }) = spawn { name.as_deref() } else { None };
    conversations.all[conversation]
        .pane
        .map(|pane| &*pane.name)
        .or(profile.and_then(|profile| profile.name.as_deref()))
        .or(given)
}
