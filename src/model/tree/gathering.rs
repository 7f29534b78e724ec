//! Adds facts to a family as they come. Within a file they must come in order; across files any order will do.

use std::sync::Arc;

use super::{
    CallDetail, CallInput, Detail, Facts, Place, Received, SessionIndex, UNKNOWN,
    facts::{AgentFacts, MailRecord, NoticeRecord, SessionFacts, TranscriptAdditions},
    file_pass::{FilePass, is_step},
    transcript::{CallRecord, Kind, MarkKind, Moment, SinceLastLine, Transcript},
};
use crate::model::{
    causes::{Attribution, Cause},
    fact::{Batch, Effect, Fact, FactKind, Input, InputKind, Mail, Reply, Speaker, Stop},
    pricing::{BillingIndex, Endpoint},
    units::{Key, Map, Name, Str, Time},
};

/// What is needed only while facts are being added.
#[derive(Debug, Default)]
pub struct Gathering {
    /// How many facts have been added.
    count: u32,
    transcript_index: Map<(SessionIndex, Option<Str>, Kind), usize>,
    /// By file id and transcript.
    passes: Map<(i64, usize), FilePass>,
    /// For each line of a chain, the chain's first line.
    chains: Map<Key, Key>,
    /// For each file id, the first line of the chain that it last added to.
    latest_chain: Map<i64, Key>,
    /// By the first line of their chain.
    compaction_requests: Map<Key, CompactionRequest>,
    names: Names,
}

#[derive(Clone, Debug)]
struct CompactionRequest {
    agent: Option<Str>,
    model: Name,
    time: Time,
}

/// Lets thousands of calls share one copy of a name.
#[derive(Debug, Default)]
struct Names(Map<Str, Name>);

impl Facts {
    /// `file_id` names one pass over one file.
    pub fn add(&mut self, file_id: i64, batch: Batch) {
        self.add_under(BillingIndex::default(), file_id, batch);
    }

    /// For a file whose folder may have rates of its own. They also price its session's copies in other folders.
    pub fn add_under(&mut self, billing: BillingIndex, file_id: i64, batch: Batch) {
        let session = *self.session_index.entry(batch.session.clone()).or_insert_with(|| {
            self.additions = None;
            let (id, coding_agent) = (batch.session.clone(), batch.coding_agent);
            self.sessions.push_and_get_key(SessionFacts { id, coding_agent, ..SessionFacts::default() })
        });
        if billing > self.sessions[session].billing {
            (self.sessions[session].billing, self.additions) = (billing, None);
        }
        if let (Some(agent), Some(run)) = (&batch.agent, &batch.run)
            && self.agents.get(agent).is_none_or(|known| known.run != batch.run)
        {
            self.join_run(agent, run);
        }
        let own = self.transcript(session, batch.agent.clone(), Kind::Own);
        for fact in batch.facts {
            if fact.speaker != Speaker::Owner || needs_full_rebuild(&fact.kind) {
                self.additions = None;
            }
            let transcript = match (&fact.speaker, &fact.kind) {
                // 1.0 writes an agent's chain right before its result, so no later line goes on with it.
                (Speaker::Owner, FactKind::ToolResult(_)) => {
                    self.gathering.latest_chain.remove(&file_id);
                    own
                }
                (Speaker::Owner, _) => own,
                (Speaker::Agent(agent), _) => self.transcript(session, Some(agent.clone()), Kind::Own),
                (Speaker::Echo(agent), _) => self.transcript(session, Some(agent.clone()), Kind::Echo),
                (Speaker::Compactor, FactKind::Reply(_) | FactKind::WorkingDirectory(_)) => {
                    self.transcript(session, batch.agent.clone(), Kind::Compaction)
                }
                (Speaker::Compactor, _) => continue,
                (Speaker::Chain { follows }, _) => match self.follow_chain(file_id, session, &fact, *follows) {
                    Some(transcript) => transcript,
                    None => continue,
                },
            };
            self.add_fact(file_id, transcript, batch.run.as_ref(), fact);
        }
    }

    fn add_fact(&mut self, file_id: i64, index: usize, run: Option<&Str>, fact: Fact) {
        let Gathering { count, passes, names, .. } = &mut self.gathering;
        let pass = passes.entry((file_id, index)).or_default();
        let time = fact.time.unwrap_or(pass.latest);
        // Other lines overtake those that a stream holds back, and say nothing of their order.
        if is_step(&fact.kind) {
            pass.latest = pass.latest.max(time);
        }
        *count += 1;
        let at = Moment { order: pass.order_of(&fact, &self.transcripts[index]), sequence: *count, time };
        let coding_agent = self.sessions[self.transcripts[index].session].coding_agent;
        let place = Place { coding_agent, file_id, offset: fact.offset, line: fact.line };
        let transcript = &mut self.transcripts[index];
        let (home, agent) = (transcript.session, transcript.agent.clone());
        match fact.kind {
            FactKind::Reply(reply) => self.add_reply(index, &reply, at, place),
            FactKind::ToolResult(result) => {
                (pass.asked, pass.since_reply) = (Some(time), pass.since_reply.max(SinceLastLine::Result));
                let named = result.effect.as_deref().and_then(Effect::agent).cloned();
                let tool = transcript.group_of(result.tool).unwrap_or_else(|| names.get(UNKNOWN));
                pass.arrive(Attribution { cause: Cause::Tools, detail: Some(tool) }, Some(result.tool), result.bytes);
                let with_evidence = result.evidence.is_some().then_some(result.tool);
                let call = transcript.add_result(result, time, (self.detail == Detail::Full).then_some(place));
                if let Some(name) = with_evidence.and_then(|tool| transcript.pull_request_of(tool))
                    && self.sessions[home].add(FactKind::PullRequest(name), fact.time, at, agent.is_some())
                {
                    self.additions = None;
                }
                match call {
                    Some(call) => self.note_call(index, call),
                    None => self.note(index).into_iter().for_each(|noted| noted.has_loose_result = true),
                }
                named.into_iter().for_each(|agent| self.note_named(home, &agent));
            }
            FactKind::Input(Input { kind: InputKind::Summary, .. }) => {
                pass.input = CallInput { after_compaction: true, ..CallInput::default() };
                transcript.compactions.push(time);
            }
            FactKind::Input(Input { kind: InputKind::Reminder, bytes }) => {
                pass.arrive(Cause::Reminders.into(), None, bytes)
            }
            FactKind::Input(Input { kind, bytes }) => {
                pass.arrive(Cause::Prompts.into(), None, bytes);
                pass.input.after_prompt |= kind == InputKind::Prompt;
                pass.received.extend((self.detail == Detail::Full).then_some(Received { kind, time, place }));
                if kind == InputKind::Prompt {
                    pass.queued.retain(|later| later.time > time);
                    pass.delivered.clear();
                }
            }
            FactKind::Aside(_) if self.detail != Detail::Full => {}
            FactKind::Aside(aside) => pass.hear(aside, Received { kind: InputKind::Prompt, time, place }),
            FactKind::Opening(opening) => {
                (pass.asked, pass.since_reply) = (Some(time), SinceLastLine::Opening);
                self.add_mark(index, at, place, MarkKind::Opening(opening));
            }
            FactKind::Ending(outcome) => {
                (pass.asked, pass.since_reply) = (None, SinceLastLine::Opening);
                self.add_mark(index, at, place, MarkKind::Ending(outcome));
            }
            FactKind::EndedByHook => {
                (pass.asked, pass.since_reply) = (None, SinceLastLine::Opening);
                self.add_mark(index, at, place, MarkKind::EndedByHook);
            }
            FactKind::Follows(_) => {}
            FactKind::RunningTotal(total) => _ = self.sessions[home].running_totals.insert(time, total),
            FactKind::Mail(Mail { from, position, sent, rest }) => {
                let (arrived, time) = (time, sent.map_or(time, |sent| sent.min(time)));
                let record = MailRecord { time, arrived, transcript: index, place, position, rest };
                self.mail.entry(from).or_default().push(record);
            }
            FactKind::Listed { agent, listed } => self.agent(&agent).listed = Some((*listed, place)),
            FactKind::Resumed => self.add_mark(index, at, place, MarkKind::Resumed),
            FactKind::Request(key) => {
                pass.requests.truncate(7);
                pass.requests.push_front((key, time));
            }
            FactKind::StreamCut => {
                if let Some(call) = pass.call {
                    transcript.calls[call].cut = true;
                    self.note_call(index, call);
                }
            }
            FactKind::Fork => pass.forking = true,
            FactKind::AgentType(own) => {
                if let Some(agent) = agent.filter(|agent| self.agent_types.get(agent) != Some(&own)) {
                    self.note_agent(&agent, Time::MIN);
                    self.agent_types.insert(agent, own);
                }
            }
            FactKind::Notice(notice) => self.add_notice(NoticeRecord { time, place, notice }),
            FactKind::Received(receipt) => drop(self.received.entry(receipt).or_insert(home)),
            FactKind::Printed { task, commits } => {
                let known = self.printed.entry(task).or_insert((time, Vec::new()));
                for commit in commits {
                    if known.1.iter().all(|other| other.hash != commit.hash) {
                        known.0 = known.0.max(time);
                        known.1.push(commit);
                    }
                }
            }
            FactKind::Awaits(key) => _ = self.awaited.entry((key, time)).or_insert(index),
            FactKind::Started { agent, tool } => self.started(&agent, tool),
            FactKind::Profile(profile) => {
                let id = agent.unwrap_or_default();
                profile.tool.into_iter().for_each(|tool| self.name_agent_of(tool, &id));
                self.note_named(home, &id);
                let agent = self.agent(&id);
                agent.profile = Some(profile);
                agent.homes.insert(home);
            }
            FactKind::Journal { agent, label, phase, outcome } => {
                run.into_iter().for_each(|run| self.join_run(&agent, run));
                let agent = self.agent(&agent);
                agent.label = label.or(agent.label.take());
                agent.phase = phase.or(agent.phase.take());
                agent.journal = outcome.or(agent.journal);
            }
            FactKind::Workflow { name, ended, outcome, phases } => {
                let run = self.runs.entry(run.cloned().unwrap_or_default()).or_default();
                run.name = name.or(run.name.take());
                if ended.is_some() && ended >= run.ended {
                    (run.ended, run.outcome, run.phases) = (ended, outcome, phases);
                }
            }
            of_session => {
                if self.sessions[home].add(of_session, fact.time, at, agent.is_some()) {
                    self.additions = None;
                }
            }
        }
    }

    fn add_mark(&mut self, transcript: usize, at: Moment, place: Place, kind: MarkKind) {
        if self.transcripts[transcript].add_mark(at, place, kind) {
            self.note(transcript);
        } else {
            self.additions = None;
        }
    }

    fn join_run(&mut self, agent: &Str, run: &Str) {
        self.agent(agent).run = Some(run.clone());
        self.runs.entry(run.clone()).or_default().agents.insert(agent.clone());
    }

    /// A file that passed for a compaction's is an agent's after all.
    fn note_named(&mut self, session: SessionIndex, agent: &Str) {
        if self.gathering.transcript_index.contains_key(&(session, Some(agent.clone()), Kind::Compaction)) {
            self.additions = None;
        }
    }

    fn add_notice(&mut self, record: NoticeRecord) {
        let (task, time) = (record.notice.task.clone(), record.time);
        record.notice.tool.into_iter().for_each(|tool| self.name_agent_of(tool, &task));
        let records = self.notices.entry(task.clone()).or_default();
        // A notification that is stamped with the task's end replaces those stamped with their delivery.
        let displaces = record.notice.stamped_at_end && !records.iter().any(|known| known.notice.stamped_at_end);
        records.insert(records.partition_point(|known| known.time <= time), record);
        self.note_agent(&task, if displaces { Time::MIN } else { time });
    }

    fn add_reply(&mut self, index: usize, reply: &Reply, at: Moment, place: Place) {
        let Gathering { passes, names, .. } = &mut self.gathering;
        let pass = passes.entry((place.file_id, index)).or_default();
        let transcript = &mut self.transcripts[index];
        let agent = transcript.agent.clone().unwrap_or_default();
        if std::mem::take(&mut pass.forking) {
            transcript.inherited.push(reply.key());
        }
        if transcript.inherited.contains(&reply.key()) {
            pass.inherited = Some(reply.key());
            return reply.tools.iter().for_each(|tool| self.started(&agent, Key::of(&tool.id)));
        }
        let full = self.detail == Detail::Full;
        let known = transcript.known_call(reply, pass.call, std::mem::take(&mut pass.since_reply));
        // Input between two lines of one reply belongs to the next call. Input before a repeated call is a repeat too.
        let (asked, input, received) = if known.is_some() && known == pass.call {
            Default::default()
        } else {
            pass.output_bytes = 0;
            // Each call keeps this list, so its spare room would add up.
            pass.input.arrivals.shrink_to_fit();
            // The queue's lines can overtake those of an earlier call.
            let due = pass.delivered.extract_if(.., |(delivered, _)| *delivered <= at.time);
            pass.received.extend(due.map(|(_, prompt)| prompt));
            (pass.asked.take(), std::mem::take(&mut pass.input), std::mem::take(&mut pass.received))
        };
        let call = known.unwrap_or_else(|| {
            let request = pass.requests.iter().find(|(key, _)| Some(*key) == reply.attempt);
            let start = request.map(|(_, time)| *time).or(asked).map_or(at.time, |start| start.min(at.time));
            let detail = || CallDetail {
                id: reply.id.as_str().into(),
                request: reply.request.as_deref().map(Str::from),
                served_by: reply.served_by.clone(),
                text: Vec::new(),
                received,
            };
            let call = CallRecord {
                request: reply.request.as_ref().map_or(Key::default(), Key::of),
                follows: pass.call.map(|before| transcript.calls[before].key).or(pass.inherited),
                endpoint: Endpoint::of(&reply.model, &reply.id),
                served_by: reply.served_by.as_ref().map(|model| names.get(model)),
                branch: reply.branch.as_ref().map(|branch| names.get(branch)),
                skill: reply.skill.as_ref().map(|skill| names.get(skill)),
                input: reply.bytes.map(|_| Arc::new(input)),
                notice_repairs: reply.notice_repairs,
                compaction: transcript.kind == Kind::Compaction,
                detail: full.then(|| Box::new(detail())),
                ..CallRecord::new(reply.key(), names.get(&reply.model), start, at)
            };
            let reused_ids = transcript.reuses_ids;
            let call = transcript.add_call(Key::of(&reply.id), call);
            // Calls that passed for copies may be calls of their own.
            self.additions.take_if(|_| transcript.reuses_ids != reused_ids);
            call
        });
        pass.call = Some(call);
        pass.output_bytes = pass.output_bytes.saturating_add(reply.bytes.unwrap_or(0));
        transcript.calls[call].add_line(reply, at.time, place, pass.output_bytes);
        let mut first_call = call;
        for tool in &reply.tools {
            let name = names.get(&tool.name);
            let group = tool.server.as_ref().map_or_else(|| name.clone(), |server| names.get(server));
            first_call = transcript.add_tool(call, tool, [name, group], at.time, full.then_some(place)).min(first_call);
        }
        self.note_call(index, first_call);
        if reply.plugin && self.agents.get(&agent).is_none_or(|known| !known.plugin) {
            self.agent(&agent).plugin = true;
        }
    }

    /// A chain is an agent without an id, or the record of a compaction. Returns the agent's transcript.
    fn follow_chain(
        &mut self,
        file_id: i64,
        session: SessionIndex,
        fact: &Fact,
        follows: Option<Key>,
    ) -> Option<usize> {
        let Gathering { chains, latest_chain, compaction_requests, names, .. } = &mut self.gathering;
        let known = chains.get(&fact.line).copied();
        // Where a line of the chain was lost, the nearest one in the file stands in for it.
        let earlier = follows.and_then(|line| chains.get(&line).or(latest_chain.get(&file_id)).copied());
        let first = if let FactKind::CompactionRequest { .. } = fact.kind {
            fact.line
        } else {
            known.or(earlier).unwrap_or(fact.line)
        };
        chains.insert(fact.line, first);
        latest_chain.insert(file_id, first);
        let time = fact.time.unwrap_or_default();
        match &fact.kind {
            FactKind::CompactionRequest { agent, model } => {
                compaction_requests
                    .insert(first, CompactionRequest { agent: agent.clone(), model: names.get(model), time });
            }
            FactKind::CompactionResponse { request, usage, whole } => {
                let unknown = || CompactionRequest { agent: None, model: names.get(UNKNOWN), time };
                let asked = compaction_requests.get(&first).cloned().unwrap_or_else(unknown);
                // Neither line has a date that can be real, so the call cannot be placed.
                let time = fact.time.or(Some(asked.time).filter(|&asked| asked > Time(0)))?;
                let start = Some(asked.time).filter(|asked| (Time(1)..time).contains(asked)).unwrap_or(time);
                let key = request.as_ref().map_or(fact.line, Key::of);
                let detail = CallDetail { request: request.clone(), ..CallDetail::default() };
                let call = CallRecord {
                    usage: usage.clone(),
                    stop: if *whole { Stop::Answered } else { Stop::Streaming },
                    compaction: true,
                    detail: (self.detail == Detail::Full).then(|| Box::new(detail)),
                    ..CallRecord::new(key, asked.model, start, Moment { order: time, sequence: 0, time })
                };
                let transcript = self.transcript(session, asked.agent, Kind::Own);
                if !self.transcripts[transcript].has_call(key) {
                    self.transcripts[transcript].add_call(key, call);
                }
            }
            _ => return Some(self.transcript(session, Some(format!("a{first}").into()), Kind::Own)),
        }
        None
    }

    fn transcript(&mut self, session: SessionIndex, agent: Option<Str>, kind: Kind) -> usize {
        *self.gathering.transcript_index.entry((session, agent.clone(), kind)).or_insert_with(|| {
            self.transcripts.push(Transcript::new(session, agent, kind));
            self.transcripts.len() - 1
        })
    }

    /// For a change to what is known of an agent.
    fn agent(&mut self, id: &Str) -> &mut AgentFacts {
        self.note_agent(id, Time::MIN);
        self.agents.entry(id.clone()).or_default()
    }

    fn started(&mut self, agent: &Str, tool: Key) {
        self.name_agent_of(tool, agent);
        let tools = &mut self.agent(agent).started_by;
        if !tools.contains(&tool) {
            tools.push(tool);
        }
    }

    /// Of several agents the least id wins, whatever the order of the files.
    fn name_agent_of(&mut self, tool: Key, agent: &Str) {
        if self.agents_by_tool.get(&tool).is_none_or(|known| agent < known) {
            self.agents_by_tool.insert(tool, agent.clone());
        }
    }

    fn note(&mut self, transcript: usize) -> Option<&mut TranscriptAdditions> {
        Some(self.additions.as_mut()?.transcripts.entry(transcript).or_default())
    }

    fn note_call(&mut self, transcript: usize, call: usize) {
        if let Some(noted) = self.note(transcript) {
            noted.first_call = Some(noted.first_call.map_or(call, |first| first.min(call)));
        }
    }

    fn note_agent(&mut self, id: &Str, since: Time) {
        if let Some(additions) = &mut self.additions {
            additions.agents.entry(id.clone()).and_modify(|known| *known = since.min(*known)).or_insert(since);
        }
    }
}

impl Names {
    fn get(&mut self, name: &str) -> Name {
        if let Some(known) = self.0.get(name) {
            return known.clone();
        }
        self.0.entry(name.into()).or_insert(Name::new(name.to_owned())).clone()
    }
}

/// Whether such a fact can alter parts of the tree that lie far from it. All of these are rare.
fn needs_full_rebuild(kind: &FactKind) -> bool {
    matches!(
        kind,
        FactKind::Resumed
            | FactKind::Received(_)
            | FactKind::Awaits(_)
            | FactKind::Workflow { .. }
            | FactKind::Input(Input { kind: InputKind::Summary, .. })
    )
}
