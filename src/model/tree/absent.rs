//! Agents whose transcripts are absent. What their parents were told gives their rounds, without calls.

use std::time::Duration;

use super::{
    Facts, Reported, Round, Status, Trigger,
    conversations::Conversations,
    stretch::{Delegation, Rest, Stretch, Stretches},
    transcript::ResultRecord,
};
use crate::model::{
    fact::{Effect, Intent, Outcome},
    units::{Key, Map, Name, Str, Time},
};

/// A transcript that begins this soon after a spawn, and that no tool call is known to have started, may be its agent's.
const SPAWN_DELAY: Duration = Duration::from_secs(60);

/// `claimed` says which delegations have started an agent that has a transcript.
pub fn add<'f>(
    facts: &'f Facts,
    conversations: &mut Conversations<'f>,
    stretches: &mut Stretches<'f>,
    claimed: &[bool],
) {
    let unclaimed = || stretches.delegations.iter().enumerate().filter(|&(index, _)| !claimed[index]);
    if !unclaimed().any(|(_, delegation)| is_spawn(delegation)) {
        return;
    }
    let by_tool = agents_by_tool(facts);
    let firsts = conversations
        .all
        .iter()
        .zip(&stretches.of_conversation)
        .filter(|(one, range)| one.id.is_some() && !range.is_empty());
    let firsts = firsts.map(|(_, range)| &stretches.all[range.start]);
    let unlinked: Vec<Time> = firsts
        .filter(|first| first.started_by.is_none() && first.trigger != Trigger::Warmup)
        .map(|first| first.start)
        .collect();

    let mut rounds: Vec<(Str, Vec<usize>)> = Vec::new();
    let mut known: Map<Str, usize> = Map::default();
    let mut in_order: Vec<(usize, &Delegation)> = unclaimed().collect();
    in_order.sort_by_key(|(_, delegation)| (delegation.start, delegation.key));
    for (index, delegation) in in_order {
        let named = by_tool.get(&delegation.key).copied();
        let (id, is_files_name) = match (delegation.intent, delegation.effect()) {
            (_, Some(Effect::Launched { agent, teammate, .. })) => (Some(agent.clone()), !teammate),
            (
                _,
                Some(Effect::Returned { agent: Some(agent), .. } | Effect::Sent { agent: Some(agent), woke: true, .. }),
            ) => (Some(agent.clone()), true),
            // 1.0 gives its agents no ids.
            (_, Some(Effect::Returned { outcome: Outcome::Completed, .. })) if named.is_none() => {
                (Some(format!("a{}", delegation.key).into()), false)
            }
            (Some(_), _) => (named.cloned(), true),
            (None, _) => continue,
        };
        let Some(id) = id.filter(|id| !conversations.by_id.contains_key(id)) else { continue };
        let may_be_present =
            || unlinked.iter().any(|start| (delegation.start..delegation.start + SPAWN_DELAY).contains(start));
        match known.get(&id) {
            Some(&agent) => rounds[agent].1.push(index),
            None if is_spawn(delegation) && (is_files_name || !may_be_present()) => {
                known.insert(id.clone(), rounds.len());
                rounds.push((id, vec![index]));
            }
            None => {}
        }
    }

    for (id, delegations) in rounds {
        let session = stretches.all[stretches.delegations[delegations[0]].stretch].session;
        let (conversation, first) =
            (conversations.add_conversation(Some(id.clone()), None, session), stretches.all.len());
        for (number, &index) in delegations.iter().enumerate() {
            let next = delegations.get(number + 1).map_or(Time::NEVER, |&next| stretches.delegations[next].start);
            let round = round(facts, &id, &stretches.delegations[index], next);
            let key = Round::key_while_absent(&id, number + 1);
            stretches.all.push(Stretch { conversation, key, started_by: Some(index), session, ..round });
        }
        stretches.of_conversation.push(first..stretches.all.len());
    }
}

fn is_spawn(delegation: &Delegation) -> bool {
    matches!(
        (delegation.intent, delegation.effect()),
        (Some(Intent::Spawn { .. }), _) | (None, Some(Effect::Launched { .. }))
    )
}

/// The agent that a profile, a progress line or a notification names for each tool call.
fn agents_by_tool(facts: &Facts) -> Map<Key, &Str> {
    let announced = facts.agents.iter().flat_map(|(id, known)| {
        known
            .profile
            .iter()
            .filter_map(|profile| profile.tool)
            .chain(known.started_by.iter().copied())
            .map(move |tool| (tool, id))
    });
    let notified = facts
        .notices
        .iter()
        .flat_map(|(id, records)| records.iter().filter_map(move |record| Some((record.notice.tool?, id))));
    let mut by_tool: Map<Key, &Str> = Map::default();
    for (tool, id) in announced.chain(notified) {
        // The same whatever the order of the maps.
        by_tool.entry(tool).and_modify(|known| *known = id.min(known)).or_insert(id);
    }
    by_tool
}

/// `next` is when the agent's next round began.
fn round<'f>(facts: &Facts, id: &Str, delegation: &Delegation, next: Time) -> Stretch<'f> {
    let (start, effect) = (delegation.start, delegation.effect());
    let notices = facts.notices.get(id).into_iter().flatten().filter(|record| (start..next).contains(&record.time));
    let notice = notices.min_by_key(|record| (!record.notice.timely, record.time));
    let has_returned = |result: &&ResultRecord| result.failed || matches!(effect, Some(Effect::Returned { .. }));
    let end = delegation.result.filter(has_returned).map(|result| result.time).or(notice.map(|record| record.time));
    let (tool_calls, model) = match effect {
        Some(Effect::Returned { tool_calls, model, .. }) => (*tool_calls, model.as_ref()),
        Some(Effect::Launched { model, .. }) => (None, model.as_ref()),
        _ => (None, None),
    };
    let reported = Reported {
        tool_calls: tool_calls.or(notice.and_then(|record| record.notice.tool_calls).filter(|_| is_spawn(delegation))),
        model: model.map(|model| Name::new(model.to_string())),
        notice: notice.map(|record| record.place),
    };
    Stretch {
        conversation: 0,
        session: 0,
        key: Key::default(),
        opening: None,
        trigger: match delegation.intent {
            Some(Intent::Send { .. }) => Trigger::Message,
            Some(Intent::Resume { .. }) => Trigger::Resume,
            _ => Trigger::Spawn,
        },
        fresh: true,
        start,
        end: end.unwrap_or(start).max(start),
        calls: 0..0,
        tools: 0..0,
        // Nobody is told when a teammate comes to rest.
        rest: if let Some(Effect::Launched { teammate: true, .. }) = effect { Rest::Perhaps } else { Rest::Working },
        ending: None,
        at_turn_limit: false,
        reported: Some(Box::new(reported)),
        started_by: None,
        status: Status::Running,
        holds_until: Time::NEVER,
    }
}
