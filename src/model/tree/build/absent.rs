//! Agents whose transcripts are absent. What their parents were told gives their rounds, without calls.

use std::{collections::BTreeMap, ops::Range, time::Duration};

use itertools::Itertools;

use super::{
    Dirty, Growth, Outline,
    names::Names,
    spawns::Spawns,
    stretch::{Delegation, Rest, Stretch, Stretches},
    wakes::Wakes,
    workflows::Launch,
};
use crate::model::{
    fact::{Effect, Intent, Listed, Outcome, Recipient},
    tree::{
        Answer, Facts, Place, Reported, Round, SessionIndex, ToolCallIndex, Trigger, facts::MailRecord,
        lists::index_at, transcript::ResultRecord,
    },
    units::{Map, Name, Str, Time},
};

/// A transcript that begins this soon after a spawn, and that no tool call is known to have started, may be its agent's.
const SPAWN_DELAY: Duration = Duration::from_secs(60);

/// For this long around a spawn, a missing transcript is taken to be on its way.
const GRACE: Duration = Duration::from_secs(2);

/// The agent that a delegation is about.
struct Subject {
    id: Str,
    /// Its transcript would go by this id.
    is_files_name: bool,
}

/// Each absent agent, with the delegations that started its rounds.
type Agents = BTreeMap<Str, Vec<ToolCallIndex>>;

pub struct Absent {
    agents: Agents,
    /// For each teammate whose name another has taken over, when that was.
    renamed: Map<Str, Time>,
    /// When an agent will next count as absent with time alone.
    pub changes_at: Option<Time>,
}

/// What is known of one round.
struct Told {
    start: Time,
    /// Its last activity that anybody heard of.
    end: Time,
    rest: Rest,
    reported: Reported,
}

pub fn add(facts: &Facts, absent: &Absent, outline: &mut Outline, dirty: &mut Dirty) -> Growth {
    let Outline { conversations, stretches, links } = outline;

    let mut before = std::mem::take(&mut conversations.absent);
    for (id, tools) in &absent.agents {
        let spawn = &stretches.delegations[&tools[0]];
        let until = absent.renamed.get(id).copied().unwrap_or(Time::NEVER);
        let (session, mail) = (stretches.all[spawn.stretch].session, mail_from(facts, id, spawn, until));
        let known = conversations.by_id.get(id).copied();
        let conversation = known.unwrap_or_else(|| conversations.add_conversation(Some(id.clone()), None, session));
        conversations.absent.insert(conversation);
        before.remove(&conversation);

        let rounds = tools.iter().enumerate().map(|(earlier, tool)| {
            let delegation = &stretches.delegations[tool];
            let next = tools.get(earlier + 1).map_or(Time::NEVER, |next| stretches.delegations[next].start);
            let mail = mail_within(&mail, delegation.start..next);
            let told = match Launch::of(facts, delegation) {
                Some(launch) => told_by_workflow(facts, id, &launch),
                None if is_teammate(spawn) => told_by_mail(delegation.start, model_of(delegation), mail),
                None => told_to_parent(facts, id, delegation, next, mail),
            };
            let trigger = if delegation.is_wake() { Trigger::Message } else { Trigger::Spawn };
            stretch(id, earlier + 1, session, trigger, told)
        });
        let rounds: Vec<Stretch> = rounds.collect();
        for position in 0..tools.len().max(stretches.all.of(conversation).len()) {
            links.set(index_at(conversation, position), tools.get(position).copied(), dirty);
        }
        if stretches.all.of(conversation) != rounds {
            *stretches.all.of_mut(conversation) = rounds;
            dirty.mark(index_at(conversation, 0));
        }
    }
    // A conversation cannot be taken away again.
    dirty.require(before.into_iter().all(|conversation| !conversations.is_absent(conversation)))
}

/// Adds each sender of mail that is no known agent, as when the file begins after its spawn. Nothing tells when such
/// an agent was set to work, so a round begins when its first mail arrives.
pub fn add_senders(facts: &Facts, names: &Names, outline: &mut Outline, dirty: &mut Dirty) -> Growth {
    let Outline { conversations, stretches, .. } = outline;

    let unknown =
        facts.mail.iter().filter(|(sender, _)| names.find(conversations, sender, Time::NEVER, None).is_none());
    let unknown: BTreeMap<&Str, &Vec<MailRecord>> = unknown.collect();
    dirty.require(unknown.is_empty())?;
    for (id, records) in unknown {
        let recipient = |record: &MailRecord| Some(conversations.taken[record.transcript]?.conversation);
        let mut mail: Vec<&MailRecord> = records.iter().filter(|record| recipient(record).is_some()).collect();
        // A fork has a copy of the line, and ranks after its original.
        let line = |record: &MailRecord| (record.arrived, record.place.line, record.position);
        mail.sort_by_key(|record| (line(record), recipient(record).map(|one| conversations.rank(one))));
        mail.dedup_by_key(|record| line(record));
        let rounds = mail.chunk_by(|last, next| last.rest.is_none() || last.arrived == next.arrived).zip(1..);
        let rounds = rounds.map(|(mail, number)| {
            let trigger = if number == 1 { Trigger::Spawn } else { Trigger::Message };
            let session = facts.transcripts[mail[0].transcript].session;
            stretch(id, number, session, trigger, told_by_mail(mail[0].arrived, None, mail))
        });
        let rounds: Vec<Stretch> = rounds.collect();
        if let Some(first) = rounds.first() {
            let conversation = conversations.add_conversation(Some(id.clone()), None, first.session);
            conversations.absent.insert(conversation);
            *stretches.all.of_mut(conversation) = rounds;
            dirty.mark(index_at(conversation, 0));
        }
    }
    Ok(())
}

pub fn find(facts: &Facts, outline: &Outline, spawns: &Spawns, wakes: &Wakes, now: Time) -> Absent {
    let Outline { conversations, stretches, links } = outline;

    let is_absent = |id: &Str| conversations.by_id.get(id).is_none_or(|&known| conversations.is_absent(known));
    let of_absent = |tool: &ToolCallIndex| {
        let delegation = &stretches.delegations[tool];
        subject(facts, delegation).filter(|subject| is_absent(&subject.id)).map(|subject| (delegation, subject))
    };
    let mut agents = of_workflows(facts, stretches, is_absent);
    let mut candidates: Vec<(&Delegation, Subject)> = spawns.unclaimed.iter().filter_map(of_absent).collect();
    let on_their_way =
        candidates.extract_if(.., |(spawn, _)| (spawn.start - GRACE..spawn.start + GRACE).contains(&now));
    let changes_at = on_their_way.map(|(spawn, _)| spawn.start + GRACE).min();
    let Some(earliest) = candidates.iter().map(|(spawn, _)| spawn.start).min() else {
        return Absent { agents, renamed: Map::default(), changes_at };
    };
    let later_wakes = || wakes.all.iter().filter(|sent| sent.time >= earliest);
    candidates.extend(later_wakes().filter_map(|sent| of_absent(&sent.tool)));
    candidates.sort_by_key(|(delegation, _)| delegation.rank());

    let unlinked = spawns.unlinked_starts(stretches, links);
    for (delegation, Subject { id, is_files_name }) in candidates {
        let may_be_present =
            || unlinked.iter().any(|start| (delegation.start..delegation.start + SPAWN_DELAY).contains(start));
        if agents.contains_key(&id) || (delegation.is_spawn() && (is_files_name || !may_be_present())) {
            agents.entry(id).or_default().push(delegation.tool);
        }
    }
    let mut sent: Vec<&Delegation> = later_wakes().map(|sent| &stretches.delegations[&sent.tool]).collect();
    sent.sort_by_key(|delegation| delegation.rank());
    let renamed = renamed(stretches, &agents);
    for (id, tools) in &mut agents {
        add_wakes(facts, stretches, &sent, id, tools, renamed.get(id).copied().unwrap_or(Time::NEVER));
    }
    Absent { agents, renamed, changes_at }
}

/// A later team can have members of the same names.
fn renamed(stretches: &Stretches, agents: &Agents) -> Map<Str, Time> {
    let spawns = agents.iter().map(|(id, tools)| (id, &stretches.delegations[&tools[0]]));
    let teammates: Vec<(&Str, &Delegation)> = spawns.filter(|(_, spawn)| is_teammate(spawn)).collect();
    if teammates.is_empty() {
        return Map::default();
    }
    let named = stretches.delegations.values().filter(|spawn| is_teammate(spawn));
    let by_name = named.filter_map(|spawn| Some((given_name(spawn)?, spawn))).into_group_map();
    let taken_over = |(id, spawn): (&Str, &Delegation)| {
        let is_successor =
            |other: &&&Delegation| other.start > spawn.start && other.effect().and_then(Effect::agent) != Some(id);
        Some((id.clone(), by_name.get(given_name(spawn)?)?.iter().filter(is_successor).map(|other| other.start).min()?))
    };
    teammates.into_iter().filter_map(taken_over).collect()
}

/// The agents that a workflow's summary, journal or profiles name. While it runs, their files may be on their way.
fn of_workflows(facts: &Facts, stretches: &Stretches, is_absent: impl Fn(&Str) -> bool) -> Agents {
    let launches = stretches.workflows.iter().filter_map(|tool| Launch::of(facts, &stretches.delegations[tool]));
    let mut over: Vec<Launch> = launches.filter(|launch| launch.has_died() || launch.ended().is_some()).collect();
    over.sort_by_key(|launch| launch.delegation.rank());
    let mut agents = BTreeMap::new();
    for launch in over {
        for id in facts.runs.get(launch.run).into_iter().flat_map(|run| &run.agents).filter(|id| is_absent(id)) {
            agents.entry(id.clone()).or_insert_with(|| vec![launch.delegation.tool]);
        }
    }
    agents
}

/// No result says that a message woke a teammate, so a message or a broadcast to an idle teammate starts its next round.
fn add_wakes(
    facts: &Facts,
    stretches: &Stretches,
    sent: &[&Delegation],
    id: &Str,
    tools: &mut Vec<ToolCallIndex>,
    until: Time,
) {
    let spawn = &stretches.delegations[&tools[0]];
    if !is_teammate(spawn) {
        return;
    }
    let (mail, mut began) = (mail_from(facts, id, spawn, until), spawn.start);
    for message in sent.iter().filter(|message| spawn.start < message.start && message.start < until) {
        let is_for_it = match message.intent() {
            Some(Intent::Send { to: Recipient::Named(to), .. }) => [Some(id), given_name(spawn)].contains(&Some(to)),
            // Only its later mail shows that it was still in the team.
            Some(Intent::Send { to: Recipient::Nobody, .. }) => !mail_within(&mail, message.start..until).is_empty(),
            _ => false,
        };
        let has_arrived = matches!(message.effect(), Some(Effect::Sent { delivered: true, woke: false, .. }));
        if is_for_it
            && has_arrived
            && mail_within(&mail, began..message.start).last().is_some_and(|last| last.rest.is_some())
        {
            began = message.start;
            tools.push(message.tool);
        }
    }
    tools.sort_by_key(|tool| stretches.delegations[tool].rank());
}

fn subject(facts: &Facts, delegation: &Delegation) -> Option<Subject> {
    let named = facts.agents_by_tool.get(&delegation.key);
    let has_started = |outcome, has_run| match outcome {
        Outcome::Stopped => {
            has_run && delegation.result.as_ref().is_some_and(|result| result.time > delegation.start + GRACE)
        }
        _ => true,
    };
    let (id, is_files_name) = match delegation.effect() {
        Some(Effect::Launched { agent, teammate, .. }) => (agent.clone(), !teammate),
        Some(Effect::Returned { agent: Some(agent), .. } | Effect::Sent { agent: Some(agent), woke: true, .. }) => {
            (agent.clone(), true)
        }
        // 1.0 gives its agents no ids, and no release names one that broke off.
        Some(Effect::Returned { outcome, has_run, .. }) if named.is_none() && has_started(*outcome, *has_run) => {
            (format!("a{}", delegation.key).into(), false)
        }
        _ => (named?.clone(), true),
    };
    Some(Subject { id, is_files_name })
}

fn is_teammate(spawn: &Delegation) -> bool {
    matches!(spawn.effect(), Some(Effect::Launched { teammate: true, .. }))
}

fn given_name(spawn: &Delegation) -> Option<&Str> {
    if let Intent::Spawn { name, .. } = spawn.intent()? { name.as_ref() } else { None }
}

/// What an agent sent under its id or its name `until` then, oldest first.
fn mail_from<'f>(facts: &'f Facts, id: &Str, spawn: &Delegation, until: Time) -> Vec<&'f MailRecord> {
    let senders = [Some(id), given_name(spawn).filter(|&name| name != id)].into_iter().flatten();
    let mut mail: Vec<&MailRecord> = senders.filter_map(|sender| facts.mail.get(sender)).flatten().collect();
    mail.retain(|record| record.time < until);
    mail.sort_by_key(|record| (record.time, record.position, record.place.line));
    mail
}

fn mail_within<'m, 'f>(mail: &'m [&'f MailRecord], span: Range<Time>) -> &'m [&'f MailRecord] {
    let later = &mail[mail.partition_point(|record| record.time < span.start)..];
    &later[..later.partition_point(|record| record.time < span.end)]
}

/// `next` is when the agent's next round began.
fn told_to_parent(facts: &Facts, id: &Str, delegation: &Delegation, next: Time, mail: &[&MailRecord]) -> Told {
    let (start, effect) = (delegation.start, delegation.effect());
    let notices = facts.notices_within(id, start, next).iter().filter(|record| record.time < next);
    let notice = notices.min_by_key(|record| (!record.notice.stamped_at_end, record.time));
    let has_returned = |result: &&ResultRecord| result.failed || matches!(effect, Some(Effect::Returned { .. }));
    let returned = delegation.result.as_ref().filter(has_returned).map(|result| result.time);
    let (tool_calls, last_call) = match effect {
        Some(Effect::Returned { tool_calls, last_call, .. }) => (*tool_calls, *last_call),
        _ => (None, None),
    };
    // A notification can wait long for its delivery.
    let length = notice
        .filter(|record| !record.notice.stamped_at_end && delegation.is_spawn())
        .and_then(|record| record.notice.millis);
    let latest = length.map_or(Time::NEVER, |millis| start + Duration::from_millis(millis.into()));
    let ended = returned.or(notice.map(|record| record.time.min(latest)));
    let noted_tokens = notice.and_then(|record| record.notice.total_tokens).map(u64::from);
    let reported = Reported {
        tool_calls: tool_calls.or(notice.and_then(|record| record.notice.tool_calls).filter(|_| delegation.is_spawn())),
        model: model_of(delegation),
        context_tokens: last_call.map(|counts| counts.tokens().context()).or(noted_tokens),
        task: None,
        answer: notice.map(|record| Answer::Notice(record.place)).or(returned.map(|_| Answer::Result)),
        end_unknown: ended.is_none(),
    };
    Told { start, end: ended.or(mail.last().map(|last| last.time)).unwrap_or(start), rest: Rest::Working, reported }
}

/// A teammate's round ends when it says that it is idle. After any other mail it may have ended too.
fn told_by_mail(start: Time, model: Option<Name>, mail: &[&MailRecord]) -> Told {
    let rest = match mail.last() {
        Some(last) => last.rest.map_or(Rest::Perhaps, Rest::Ended),
        None => Rest::Working,
    };
    let end_unknown = !matches!(rest, Rest::Ended(_));
    let answer = mail.last().filter(|_| !end_unknown).map(|last| Answer::Mail(last.place, last.position));
    let reported = Reported { model, answer, end_unknown, ..Reported::default() };
    Told { start, end: mail.last().map_or(start, |last| last.time), rest, reported }
}

/// Only a workflow's summary has its agents' times. An agent without an outcome ended with its workflow.
fn told_by_workflow(facts: &Facts, id: &Str, launch: &Launch) -> Told {
    let known = facts.agents.get(id);
    let (listed, summary) = known.and_then(|known| known.listed.clone()).unzip();
    let (listed, [task, answer]) =
        (listed.unwrap_or_default(), Listed::text_keys(id).map(|line| Some(Place { line, ..summary? })));
    let start = listed.start.unwrap_or(Time::MIN).max(launch.delegation.start);
    let was_stopped = facts.runs.get(launch.run).is_some_and(|run| run.outcome == Some(Outcome::Stopped));
    let outcome = known.and_then(|known| known.journal);
    let reported = Reported {
        tool_calls: listed.tool_calls,
        model: listed.model.map(|model| Name::new(model.into())),
        context_tokens: listed.context_tokens.map(u64::from),
        task,
        answer: answer.map(Answer::Notice),
        end_unknown: listed.end.is_none(),
    };
    let rest = Rest::Ended(outcome.unwrap_or(if was_stopped { Outcome::Stopped } else { Outcome::Abandoned }));
    Told { start, end: listed.end.unwrap_or(start), rest, reported }
}

fn model_of(delegation: &Delegation) -> Option<Name> {
    let (Effect::Returned { model, .. } | Effect::Launched { model, .. }) = delegation.effect()? else { return None };
    Some(Name::new(model.as_ref()?.to_string()))
}

fn stretch(id: &Str, number: usize, session: SessionIndex, trigger: Trigger, told: Told) -> Stretch {
    Stretch {
        session,
        key: Round::key_while_absent(id, number),
        trigger,
        fresh: true,
        start: told.start,
        end: told.end.max(told.start),

        rest: told.rest,
        reported: Some(Box::new(told.reported)),
        ..Stretch::default()
    }
}
