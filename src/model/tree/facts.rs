//! Gathers a family's facts as they come. Within a file they must come in order; across files any order will do.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::{
    CallDetail, Place,
    transcript::{CallRecord, MarkKind, Moment, Transcript},
};
use crate::model::{
    fact::{Batch, Fact, FactKind, Notice, Outcome, Profile, Reply, Speaker, Stop, Total, Usage},
    units::{Key, Map, Name, Str, Time},
};

/// How much is kept of calls and tool calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Detail {
    #[default]
    Figures,
    /// With their ids and places.
    Full,
}

#[derive(Debug, Default)]
pub struct Facts {
    pub(super) sessions: Vec<SessionFacts>,
    pub(super) transcripts: Vec<Transcript>,
    pub(super) agents: Map<Str, AgentFacts>,
    /// What each agent's own replies say that it is.
    pub(super) agent_types: Map<Str, Str>,
    pub(super) runs: Map<Str, RunFacts>,
    /// By the agent's or the workflow's task id.
    pub(super) notices: Map<Str, Vec<(Time, Notice)>>,
    /// Which session took each message from another, and when.
    pub(super) received: Map<Key, (usize, Time)>,
    detail: Detail,
    heard: u32,
    /// The transcripts and calls heard of since they were last taken. `None` once anything but routine has been heard.
    routine: Option<Vec<(usize, usize)>>,
    session_index: Map<Str, usize>,
    transcript_index: Map<(usize, Option<Str>, bool), usize>,
    readings: Map<(i64, usize), Reading>,
    /// For each line of a chain, the chain's first line.
    chains: Map<Key, Key>,
    latest_chain: Map<i64, Key>,
    compaction_requests: Map<Key, (Option<Str>, Name, Time)>,
    names: Map<Str, Name>,
}

#[derive(Debug, Default)]
pub(super) struct SessionFacts {
    pub id: Str,
    /// The main conversation's first; failing that, an agent's.
    pub directory: Option<(bool, Time, Str)>,
    pub releases: BTreeSet<Str>,
    pub created: Option<Time>,
    pub teammate: Option<(Str, Str)>,
    pub copied_from: BTreeSet<Str>,
    pub installed: BTreeMap<Str, bool>,
    /// Each with the time of the line before it, since it has none of its own. Oldest first.
    pub totals: Vec<(Time, Total)>,
}

#[derive(Debug, Default)]
pub(super) struct AgentFacts {
    pub profile: Option<Profile>,
    /// The sessions that hold its profile.
    pub homes: BTreeSet<usize>,
    pub started_by: Vec<Key>,
    pub run: Option<Str>,
    pub plugin: bool,
    pub label: Option<Str>,
    pub phase: Option<Str>,
    pub journal: Option<Outcome>,
}

#[derive(Debug, Default)]
pub(super) struct RunFacts {
    pub name: Option<Str>,
    pub ended: Option<Time>,
}

/// A call after which its caller goes on as before.
pub struct RoutineCall {
    /// The agent's id or, for a main conversation, the session's.
    pub caller: Str,
    pub key: Key,
    pub time: Time,
    pub model: Name,
    pub usage: Usage,
}

/// What one file has said so far of one transcript.
#[derive(Debug, Default)]
struct Reading {
    latest: Time,
    /// When the model was last given something to answer.
    asked: Option<Time>,
    requests: VecDeque<(Key, Time)>,
    call: Option<usize>,
    forking: bool,
}

impl Facts {
    pub fn new(detail: Detail) -> Facts {
        Facts { detail, ..Facts::default() }
    }

    /// `source` names one pass over one file.
    pub fn add(&mut self, source: i64, batch: Batch) {
        let session = *self.session_index.entry(batch.session.clone()).or_insert_with(|| {
            self.sessions.push(SessionFacts { id: batch.session.clone(), ..SessionFacts::default() });
            self.sessions.len() - 1
        });
        if let (Some(agent), Some(run)) = (&batch.agent, &batch.run) {
            self.agent(agent).run = Some(run.clone());
        }
        let own = self.transcript(session, batch.agent.clone(), false);
        for fact in batch.facts {
            if fact.speaker != Speaker::Owner || !is_routine(&fact) {
                self.routine = None;
            }
            let transcript = match (&fact.speaker, &fact.kind) {
                // 1.0 writes an agent's chain right before its result, so no later line goes on with it.
                (Speaker::Owner, FactKind::ToolResult(_)) => {
                    self.latest_chain.remove(&source);
                    own
                }
                (Speaker::Owner, _) => own,
                (Speaker::Agent(agent), _) => self.transcript(session, Some(agent.clone()), false),
                (Speaker::Echo(agent), _) => self.transcript(session, Some(agent.clone()), true),
                (Speaker::Chain { follows }, _) => match self.follow_chain(source, session, &fact, *follows) {
                    Some(transcript) => transcript,
                    None => continue,
                },
            };
            self.add_fact(source, transcript, batch.run.as_ref(), fact);
        }
    }

    /// The calls heard of since this was last asked, if nothing else has happened but the use of ordinary tools.
    pub fn take_routine(&mut self) -> Option<Vec<RoutineCall>> {
        let calls = self.routine.replace(Vec::new())?.into_iter().map(|(transcript, call)| {
            let (transcript, call) = (&self.transcripts[transcript], &self.transcripts[transcript].calls[call]);
            RoutineCall {
                caller: transcript.agent.as_ref().unwrap_or(&self.sessions[transcript.session].id).clone(),
                key: call.key,
                time: call.at.time,
                model: call.model.clone(),
                usage: call.usage.clone(),
            }
        });
        Some(calls.collect())
    }

    /// The sessions that others were copied from, and of which nothing has been heard.
    pub fn missing_originals(&self) -> impl Iterator<Item = &Str> {
        let originals = self.sessions.iter().flat_map(|session| &session.copied_from);
        originals.filter(|&id| !self.session_index.contains_key(id))
    }

    /// Frees memory once no more facts will be added.
    pub fn sealed(mut self) -> Facts {
        self.transcripts.iter_mut().for_each(Transcript::seal);
        Facts { readings: Map::default(), chains: Map::default(), ..self }
    }

    fn add_fact(&mut self, source: i64, index: usize, run: Option<&Str>, fact: Fact) {
        let reading = self.readings.entry((source, index)).or_default();
        let time = fact.time.unwrap_or(reading.latest);
        // Other lines overtake those that a stream holds back, and say nothing of their order.
        if matches!(
            fact.kind,
            FactKind::Opening(_)
                | FactKind::Reply(_)
                | FactKind::ToolResult(_)
                | FactKind::Ending(_)
                | FactKind::Resumed
        ) {
            reading.latest = reading.latest.max(time);
        }
        self.heard += 1;
        let at = Moment { order: reading.latest, heard: self.heard, time };
        let place = Place { source, offset: fact.offset, line: fact.line };
        let transcript = &mut self.transcripts[index];
        let (home, agent) = (transcript.session, transcript.agent.clone());
        let session = &mut self.sessions[home];
        match fact.kind {
            FactKind::Reply(reply) => self.add_reply(index, &reply, at, place),
            FactKind::ToolResult(result) => {
                reading.asked = Some(time);
                transcript.add_result(result, time, (self.detail == Detail::Full).then_some(place));
            }
            FactKind::Opening(opening) => {
                reading.asked = Some(time);
                transcript.mark(at, place, MarkKind::Opening(opening));
            }
            FactKind::Ending(outcome) => {
                reading.asked = None;
                transcript.mark(at, place, MarkKind::Ending(outcome));
            }
            FactKind::Resumed => transcript.mark(at, place, MarkKind::Resumed),
            FactKind::Request(key) => {
                reading.requests.truncate(7);
                reading.requests.push_front((key, time));
            }
            FactKind::StreamCut => reading.call.into_iter().for_each(|call| transcript.calls[call].cut = true),
            FactKind::Fork => reading.forking = true,
            FactKind::WorkingDirectory(directory) => {
                let heard = (agent.is_some(), fact.time.unwrap_or(Time::NEVER), directory);
                session.directory = session.directory.take().into_iter().chain([heard]).min();
            }
            FactKind::Release(release) => drop(session.releases.insert(release)),
            FactKind::FileCreated(created) => session.created = session.created.into_iter().chain([created]).min(),
            FactKind::Teammate { name, team } => session.teammate = Some((name, team)),
            FactKind::CopiedFrom(original) => drop(session.copied_from.insert(original)),
            FactKind::AgentType(own) => self.agent_types.extend(agent.map(|agent| (agent, own))),
            FactKind::Installed(types) => session.installed.extend(types),
            FactKind::Total(total) if session.totals.iter().any(|(_, known)| *known == total) => {}
            FactKind::Total(total) => {
                let place = session.totals.partition_point(|(after, _)| *after <= at.order);
                session.totals.insert(place, (at.order, total));
            }
            FactKind::Notice(notice) => {
                let known = self.notices.entry(notice.task.clone()).or_default();
                known.push((time, notice));
            }
            FactKind::Received(receipt) => drop(self.received.entry(receipt).or_insert((home, time))),
            FactKind::Started { agent, tool } => self.started(&agent, tool),
            FactKind::Profile(profile) => {
                let agent = self.agent(&agent.unwrap_or_default());
                agent.profile = Some(profile);
                agent.homes.insert(home);
            }
            FactKind::Journal { agent, label, phase, outcome } => {
                let agent = self.agent(&agent);
                agent.label = label.or(agent.label.take());
                agent.phase = phase.or(agent.phase.take());
                agent.journal = outcome.or(agent.journal);
            }
            FactKind::Workflow { name, ended } => {
                let run = self.runs.entry(run.cloned().unwrap_or_default()).or_default();
                *run = RunFacts { name: name.or(run.name.take()), ended: ended.max(run.ended) };
            }
            FactKind::Nothing | FactKind::CompactionRequest { .. } | FactKind::CompactionResponse { .. } => {}
        }
    }

    fn add_reply(&mut self, index: usize, reply: &Reply, at: Moment, place: Place) {
        let reading = self.readings.entry((place.source, index)).or_default();
        let transcript = &mut self.transcripts[index];
        let agent = transcript.agent.clone().unwrap_or_default();
        if std::mem::take(&mut reading.forking) {
            transcript.inherited.push(reply.key());
        }
        if transcript.inherited.contains(&reply.key()) {
            return reply.tools.iter().for_each(|tool| self.started(&agent, Key::of(&tool.id)));
        }
        let full = self.detail == Detail::Full;
        let asked = if reading.call.is_some_and(|call| transcript.calls[call].key == reply.key()) {
            None
        } else {
            reading.asked.take()
        };
        let call = transcript.known_call(reply).unwrap_or_else(|| {
            let request = reading.requests.iter().find(|(key, _)| Some(*key) == reply.attempt);
            let start = request.map(|(_, time)| *time).or(asked).map_or(at.time, |start| start.min(at.time));
            let detail = full.then(|| CallDetail {
                id: reply.id.clone(),
                request: reply.request.clone(),
                served_by: reply.served_by.clone(),
                text: Vec::new(),
            });
            let model = intern(&mut self.names, &reply.model);
            let call = CallRecord {
                request: reply.request.as_ref().map_or(Key::default(), Key::of),
                served_by: reply.served_by.as_ref().map(|model| intern(&mut self.names, model)),
                notice_repairs: reply.notice_repairs,
                detail: detail.map(Box::new),
                ..new_call(reply.key(), model, start, at)
            };
            transcript.add_call(Key::of(&reply.id), call)
        });
        reading.call = Some(call);
        self.routine.iter_mut().for_each(|calls| calls.push((index, call)));
        transcript.calls[call].add_line(reply, at.time, place);
        for tool in &reply.tools {
            transcript.add_tool(call, tool, intern(&mut self.names, &tool.name), at.time, full.then_some(place));
        }
        if reply.plugin {
            self.agent(&agent).plugin = true;
        }
    }

    /// A chain is an agent without an id, or the record of a compaction. Returns the agent's transcript.
    fn follow_chain(&mut self, source: i64, session: usize, fact: &Fact, follows: Option<Key>) -> Option<usize> {
        let known = self.chains.get(&fact.line).copied();
        // Where a line of the chain was lost, the nearest one in the file stands in for it.
        let earlier = follows.and_then(|line| self.chains.get(&line).or(self.latest_chain.get(&source)).copied());
        let first = if let FactKind::CompactionRequest { .. } = fact.kind {
            fact.line
        } else {
            known.or(earlier).unwrap_or(fact.line)
        };
        self.chains.insert(fact.line, first);
        self.latest_chain.insert(source, first);
        let time = fact.time.unwrap_or_default();
        match &fact.kind {
            FactKind::CompactionRequest { agent, model } => {
                self.compaction_requests.insert(first, (agent.clone(), intern(&mut self.names, model), time));
            }
            FactKind::CompactionResponse { request, usage, whole } => {
                let unknown = || (None, intern(&mut self.names, super::UNKNOWN), time);
                let (agent, model, start) = self.compaction_requests.get(&first).cloned().unwrap_or_else(unknown);
                let key = request.as_ref().map_or(fact.line, Key::of);
                let detail = CallDetail { request: request.clone(), ..CallDetail::default() };
                let call = CallRecord {
                    usage: usage.clone(),
                    stop: if *whole { Stop::Answered } else { Stop::Streaming },
                    compaction: true,
                    detail: (self.detail == Detail::Full).then(|| Box::new(detail)),
                    ..new_call(key, model, start.min(time), Moment { order: time, heard: 0, time })
                };
                let transcript = self.transcript(session, agent, false);
                if !self.transcripts[transcript].has_call(key) {
                    self.transcripts[transcript].add_call(key, call);
                }
            }
            _ => return Some(self.transcript(session, Some(format!("a{first}").into()), false)),
        }
        None
    }

    fn transcript(&mut self, session: usize, agent: Option<Str>, echo: bool) -> usize {
        *self.transcript_index.entry((session, agent.clone(), echo)).or_insert_with(|| {
            self.transcripts.push(Transcript::new(session, agent, echo));
            self.transcripts.len() - 1
        })
    }

    fn agent(&mut self, id: &Str) -> &mut AgentFacts {
        self.agents.entry(id.clone()).or_default()
    }

    fn started(&mut self, agent: &Str, tool: Key) {
        let tools = &mut self.agent(agent).started_by;
        if !tools.contains(&tool) {
            tools.push(tool);
        }
    }
}

/// Whether it leaves every round, status and message as it was.
fn is_routine(fact: &Fact) -> bool {
    match &fact.kind {
        FactKind::Reply(reply) => {
            let is_blank = reply.usage.counts.context() == [0; 3];
            reply.stop != Stop::Answered && !is_blank && reply.tools.iter().all(|tool| tool.intent.is_none())
        }
        FactKind::ToolResult(result) => result.effect.is_none() && !result.failed,
        kind => matches!(
            kind,
            FactKind::Request(_) | FactKind::Release(_) | FactKind::WorkingDirectory(_) | FactKind::AgentType(_)
        ),
    }
}

fn new_call(key: Key, model: Name, start: Time, at: Moment) -> CallRecord {
    CallRecord {
        key,
        request: Key::default(),
        model,
        served_by: None,
        usage: Usage::default(),
        start,
        at,
        end: at.time,
        stop: Stop::Streaming,
        cut: false,
        has_text: false,
        notice_repairs: false,
        compaction: false,
        detail: None,
    }
}

fn intern(names: &mut Map<Str, Name>, name: &str) -> Name {
    if let Some(known) = names.get(name) {
        return known.clone();
    }
    names.entry(name.into()).or_insert(Name::new(name.to_owned())).clone()
}
