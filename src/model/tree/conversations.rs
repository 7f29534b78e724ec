//! Who did what: gives each line that several files hold to the one that wrote it first, and joins an agent's files.

use std::{
    collections::{BTreeMap, hash_map::Entry},
    time::Duration,
};

use super::{
    Facts,
    facts::Teammate,
    transcript::{CallRecord, Kind, Mark, MarkKind, Moment, ResultRecord, ToolRecord, Transcript},
};
use crate::model::{
    fact::{Opening, OpeningKind, Usage},
    units::{Key, Map, Str, Time},
};

pub struct Conversations<'f> {
    pub all: Vec<Conversation<'f>>,
    /// For each session, the conversation whose file is the main one: its main conversation, or a teammate in a pane.
    pub leads: Vec<usize>,
    pub by_id: Map<Str, usize>,
    /// For each session, when its own work began.
    pub began: Vec<Time>,
    /// For each session, the one whose history it took over.
    pub forked_from: Vec<Option<usize>>,
    /// For each session that was sent to the background, the one in which it went on.
    pub continued_in: Vec<Option<usize>>,
    /// The usage of calls whose copies say more than the original.
    pub raised: Map<Key, Usage>,
    /// The steps that survive only in a fork, each with the session that it was copied from.
    returned: Map<Key, usize>,
    /// For each transcript, its tool calls in the order of their calls.
    tool_order: Vec<Vec<u32>>,
    pub facts: &'f Facts,
}

/// A main conversation or an agent.
pub struct Conversation<'f> {
    /// `None` for a main conversation.
    pub id: Option<Str>,
    /// The name of a teammate in a pane.
    pub pane: Option<&'f Teammate>,
    pub session: usize,
    pub steps: Vec<Step<'f>>,
    transcripts: Vec<usize>,
}

#[derive(Clone, Copy)]
pub struct Step<'f> {
    pub transcript: u32,
    index: u32,
    pub kind: StepKind<'f>,
}

#[derive(Clone, Copy)]
pub enum StepKind<'f> {
    Mark(&'f Mark),
    Call(&'f CallRecord),
}

impl Step<'_> {
    fn key(&self) -> Key {
        match self.kind {
            StepKind::Mark(mark) => mark.key,
            StepKind::Call(call) => call.key,
        }
    }

    pub fn at(&self) -> Moment {
        match self.kind {
            StepKind::Mark(mark) => mark.at,
            StepKind::Call(call) => call.at,
        }
    }
}

impl<'f> Conversations<'f> {
    pub fn of(facts: &'f Facts) -> Conversations<'f> {
        let sessions = facts.sessions.len();
        let mut conversations = Conversations {
            all: Vec::new(),
            leads: vec![0; sessions],
            by_id: Map::default(),
            began: vec![Time::NEVER; sessions],
            forked_from: vec![None; sessions],
            continued_in: vec![None; sessions],
            raised: Map::default(),
            returned: Map::default(),
            tool_order: facts.transcripts.iter().map(tools_by_call).collect(),
            facts,
        };
        let seniority = seniority(facts);
        conversations.add_conversations(&seniority);
        conversations.share_out(&seniority);
        conversations
    }

    /// A call's tool calls, each with its result, which an agent that moved on has written in its next file.
    pub fn tools(
        &self,
        conversation: usize,
        step: Step,
    ) -> impl Iterator<Item = (&'f ToolRecord, Option<&'f ResultRecord>)> {
        let (transcripts, order) = (&self.facts.transcripts, &self.tool_order[step.transcript as usize]);
        let tools = &transcripts[step.transcript as usize].tools;
        let first = order.partition_point(|&tool| tools[tool as usize].call < step.index);
        let own =
            order[first..].iter().map(|&tool| &tools[tool as usize]).take_while(move |tool| tool.call == step.index);
        own.map(move |tool| {
            let mut elsewhere =
                self.all[conversation].transcripts.iter().map(|&transcript| &transcripts[transcript].loose_results);
            (tool, tool.result.as_ref().or_else(|| elsewhere.find_map(|results| results.get(&tool.key))))
        })
    }

    /// How many calls and tool calls there are at most.
    pub fn sizes(&self) -> (usize, usize) {
        let transcripts = || self.facts.transcripts.iter();
        (
            transcripts().map(|transcript| transcript.calls.len()).sum(),
            transcripts().map(|transcript| transcript.tools.len()).sum(),
        )
    }

    pub fn session_of(&self, step: Step) -> usize {
        self.returned.get(&step.key()).copied().unwrap_or(self.facts.transcripts[step.transcript as usize].session)
    }

    /// In an order that does not depend on the order in which the files were read.
    fn add_conversations(&mut self, seniority: &[usize]) {
        let facts = self.facts;
        let mut sessions: Vec<usize> = (0..facts.sessions.len()).collect();
        sessions.sort_by_key(|&session| seniority[session]);
        for session in sessions {
            let pane = facts.sessions[session].teammate.as_ref();
            let id = pane.map(|pane| match pane.address.clone() {
                id if self.by_id.contains_key(&id) => format!("{id}@{}", facts.sessions[session].id).into(),
                id => id,
            });
            self.leads[session] = self.add_conversation(id, pane, session);
        }
        let mut agents: BTreeMap<&Str, Vec<usize>> = BTreeMap::new();
        for (index, transcript) in facts.transcripts.iter().enumerate() {
            match &transcript.agent {
                None => self.all[self.leads[transcript.session]].transcripts.push(index),
                Some(_)
                    if transcript.marks.is_empty()
                        && transcript.calls.is_empty()
                        && transcript.loose_results.is_empty() => {}
                Some(_) if transcript.kind == Kind::Compaction => {}
                Some(agent) => agents.entry(agent).or_default().push(index),
            }
        }
        for (id, mut transcripts) in agents {
            // An echo matters only where the agent's own file is gone.
            if transcripts.iter().any(|&transcript| facts.transcripts[transcript].kind != Kind::Echo) {
                transcripts.retain(|&transcript| facts.transcripts[transcript].kind != Kind::Echo);
            }
            transcripts.sort_by_key(|&transcript| seniority[facts.transcripts[transcript].session]);
            let conversation = self.add_conversation(Some(id.clone()), None, facts.transcripts[transcripts[0]].session);
            self.all[conversation].transcripts = transcripts;
        }
        for (index, compaction) in
            facts.transcripts.iter().enumerate().filter(|(_, transcript)| transcript.kind == Kind::Compaction)
        {
            let compacted = self.compacted_by(compaction);
            self.all[compacted].transcripts.push(index);
        }
    }

    /// The conversation that was compacted soonest after the file's last call, or else the main one.
    fn compacted_by(&self, compaction: &Transcript) -> usize {
        const LONGEST_COMPACTION: Duration = Duration::from_secs(10 * 60);
        let called = compaction.calls.iter().map(|call| call.at.time).max().unwrap_or_default();
        let beside = self.facts.transcripts.iter().filter(|transcript| transcript.session == compaction.session);
        let times = beside.flat_map(|transcript| transcript.compactions.iter().map(|&time| (time, &transcript.agent)));
        let next = times.filter(|&(time, _)| (called..called + LONGEST_COMPACTION).contains(&time)).min();
        next.and_then(|(_, agent)| self.by_id.get(agent.as_ref()?).copied()).unwrap_or(self.leads[compaction.session])
    }

    pub fn add_conversation(&mut self, id: Option<Str>, pane: Option<&'f Teammate>, session: usize) -> usize {
        self.by_id.extend(id.clone().map(|id| (id, self.all.len())));
        self.all.push(Conversation { id, pane, session, steps: Vec::new(), transcripts: Vec::new() });
        self.all.len() - 1
    }

    fn share_out(&mut self, seniority: &[usize]) {
        let facts = self.facts;
        let mut transcripts: Vec<(usize, usize)> = Vec::new();
        for (index, conversation) in self.all.iter().enumerate() {
            transcripts.extend(conversation.transcripts.iter().map(|&transcript| (index, transcript)));
        }
        // A replay of an agent's calls has no profile, and the agent itself has.
        let unannounced =
            |transcript: &Transcript| transcript.agent.as_ref().map(|agent| !facts.agents.contains_key(agent));
        transcripts.sort_by_key(|&(conversation, index)| {
            let transcript = &facts.transcripts[index];
            (
                seniority[transcript.session],
                transcript.kind == Kind::Compaction,
                unannounced(transcript),
                steps(transcript, index).map(|step| step.at().time).min(),
                conversation,
            )
        });

        let mut first: Map<Key, (u32, u32)> = Map::default();
        first.reserve(facts.transcripts.iter().map(|transcript| transcript.marks.len() + transcript.calls.len()).sum());
        let mut last_copy: Vec<Option<Moment>> = vec![None; facts.sessions.len()];
        let mut copied_calls = vec![false; self.all.len()];
        for (conversation, index) in transcripts {
            let transcript = &facts.transcripts[index];
            self.all[conversation].steps.reserve(transcript.marks.len() + transcript.calls.len());
            let mut copied_until = None;
            for step in steps(transcript, index) {
                let (writer, position) = match first.entry(step.key()) {
                    Entry::Occupied(known) => *known.get(),
                    Entry::Vacant(new) => {
                        new.insert((step.transcript, step.index));
                        self.all[conversation].steps.push(step);
                        continue;
                    }
                };
                let writer = &facts.transcripts[writer as usize];
                if transcript.agent.is_none() && last_copy[transcript.session] < Some(step.at()) {
                    last_copy[transcript.session] = Some(step.at());
                    self.forked_from[transcript.session] = Some(writer.session);
                }
                // A gateway's calls can look alike by chance, but a prompt's id cannot.
                let is_own_history = writer.agent == transcript.agent;
                if let (StepKind::Mark(mark), true) = (step.kind, is_own_history) {
                    copied_until = copied_until.max(Some((mark.at, writer.session)));
                }
                if let (StepKind::Call(copy), Some(original)) = (step.kind, writer.calls.get(position as usize)) {
                    if is_own_history && copy.at.time == original.at.time {
                        copied_until = copied_until.max(Some((copy.at, writer.session)));
                    }
                    copied_calls[conversation] = true;
                    if copy.request == original.request && copy.usage != original.usage {
                        self.raised
                            .entry(copy.key)
                            .or_insert_with(|| original.usage.clone())
                            .merge(&copy.usage, copy.is_firm.cmp(&original.is_firm));
                    }
                }
            }
            copied_until.into_iter().for_each(|(until, original)| self.give_back(conversation, index, until, original));
        }
        let mut sessions: Vec<usize> =
            (0..facts.sessions.len()).filter(|&session| facts.sessions[session].in_background).collect();
        sessions.sort_by_key(|&session| seniority[session]);
        sessions.into_iter().for_each(|session| self.continue_turn(session, last_copy[session]));
        for step in self.all.iter().flat_map(|conversation| &conversation.steps) {
            let session = self.session_of(*step);
            self.began[session] = self.began[session].min(step.at().time);
        }
        for (conversation, copied) in self.all.iter_mut().zip(copied_calls) {
            if copied
                && conversation.id.is_some()
                && !conversation.steps.iter().any(|step| matches!(step.kind, StepKind::Call(_)))
            {
                conversation.steps.clear();
            }
            let rank = |step: &Step| seniority[facts.transcripts[step.transcript as usize].session];
            conversation.steps.sort_by_key(|step| (step.at().order, rank(step), step.at().sequence));
        }
    }

    /// A session that is sent to the background goes on in a new file, behind a copy of its lines. What it does there
    /// before the next prompt belongs to the turn that was under way.
    fn continue_turn(&mut self, session: usize, last_copy: Option<Moment>) {
        let Some((original, last_copy)) =
            self.forked_from[session].filter(|&original| original != session).zip(last_copy)
        else {
            return;
        };
        let prompts = |conversation: usize| {
            let is_prompt = |step: &&Step| {
                matches!(
                    step.kind,
                    StepKind::Mark(Mark { kind: MarkKind::Opening(Opening { kind: OpeningKind::Prompt, .. }), .. })
                )
            };
            self.all[conversation]
                .steps
                .iter()
                .filter(is_prompt)
                .map(|step| step.at().order)
                .filter(|&time| time > last_copy.order)
                .min()
        };
        let (from, to) = (self.leads[session], self.leads[original]);
        let until = prompts(from).into_iter().chain(prompts(to)).min().unwrap_or(Time::NEVER);
        let rest: Vec<Step> = self.all[from].steps.extract_if(.., |step| step.at().order < until).collect();
        // The new process takes over work that is under way, and abandons nothing.
        self.all[to].steps.extend(
            rest.into_iter().filter(|step| !matches!(step.kind, StepKind::Mark(Mark { kind: MarkKind::Resumed, .. }))),
        );
        self.continued_in[original] = Some(session);
    }

    /// What lies before a fork's last copy is a copy too, of a line that was removed from the original or damaged there.
    fn give_back(&mut self, conversation: usize, transcript: usize, until: Moment, original: usize) {
        let is_copy = |step: &mut Step| step.transcript as usize == transcript && step.at() < until;
        let copies: Vec<Step> = self.all[conversation].steps.extract_if(.., is_copy).collect();
        self.returned.extend(copies.iter().map(|step| (step.key(), original)));
        let writer =
            if self.facts.transcripts[transcript].agent.is_none() { self.leads[original] } else { conversation };
        self.all[writer].steps.extend(copies);
    }
}

fn steps(transcript: &Transcript, index: usize) -> impl Iterator<Item = Step<'_>> {
    let marks = transcript.marks.iter().map(StepKind::Mark).zip(0..);
    let calls = transcript.calls.iter().map(StepKind::Call).zip(0..);
    marks.chain(calls).map(move |(kind, position)| Step { transcript: index as u32, index: position, kind })
}

fn tools_by_call(transcript: &Transcript) -> Vec<u32> {
    let mut order: Vec<u32> = (0..transcript.tools.len() as u32).collect();
    order.sort_by_key(|&tool| transcript.tools[tool as usize].call);
    order
}

/// Ranks the sessions so that an original comes before its forks.
///
/// Some releases mark no copy. The original is then the file that was made first, or failing that the session that
/// first did something of its own.
fn seniority(facts: &Facts) -> Vec<usize> {
    let count = facts.sessions.len();
    if count == 1 {
        return vec![0];
    }
    let index: Map<&Str, usize> = facts.sessions.iter().map(|session| &session.id).zip(0..).collect();
    let mut generation = vec![0; count];
    // Bounded, so that sessions which name each other end it too.
    for _ in 0..count.min(64) {
        let of = |id| index.get(id).map_or(1, |&original: &usize| generation[original] + 1);
        let next: Vec<usize> =
            facts.sessions.iter().map(|session| session.copied_from.iter().map(of).max().unwrap_or(0)).collect();
        if std::mem::replace(&mut generation, next) == generation {
            break;
        }
    }

    let all_steps =
        || facts.transcripts.iter().flat_map(|transcript| steps(transcript, 0).map(|step| (transcript.session, step)));
    let mut sole_holder: Map<Key, Option<usize>> = Map::default();
    for (session, step) in all_steps() {
        let holder = sole_holder.entry(step.key()).or_insert(Some(session));
        *holder = holder.filter(|&known| known == session);
    }
    let (mut first_own, mut last) = (vec![None; count], vec![Time(0); count]);
    for (session, step) in all_steps() {
        last[session] = last[session].max(step.at().time);
        if sole_holder[&step.key()].is_some() {
            first_own[session] = first_own[session].into_iter().chain([step.at().time]).min();
        }
    }
    // A file that is younger than its last line was restored from elsewhere, and its age says nothing.
    let created = |session: usize| facts.sessions[session].created.filter(|&created| created <= last[session]);
    let mut order: Vec<usize> = (0..count).collect();
    let dated = order.iter().any(|&session| created(session).is_some());
    order.sort_by_key(|&session| {
        let born = facts.sessions[session].created.filter(|_| dated);
        (generation[session], born, first_own[session], &facts.sessions[session].id)
    });
    let mut rank = vec![0; count];
    order.into_iter().enumerate().for_each(|(position, session)| rank[session] = position);
    rank
}
