//! Who did what: gives each line that several files hold to the one that wrote it first, and joins an agent's files.

use std::{
    collections::{BTreeMap, BTreeSet, hash_map::Entry},
    time::Duration,
};

use super::seniority::Seniority;
use crate::model::{
    fact::{Opening, OpeningKind, Usage},
    tree::{
        BySession, Facts, SessionIndex,
        facts::Teammate,
        transcript::{CallRecord, Kind, Mark, MarkKind, Moment, ResultRecord, ToolRecord, Transcript},
    },
    units::{Key, Map, Set, Str, Time, Window},
};

#[derive(Default)]
pub struct Conversations {
    pub all: Vec<Conversation>,
    /// The conversation in each session's main file: its main conversation, or a teammate in a pane.
    pub leads: BySession<usize>,
    pub by_id: Map<Str, usize>,
    /// When each session's own work began.
    pub began: BySession<Time>,
    /// When a new process last took each session over.
    pub resumed: BySession<Time>,
    /// The session whose history each session took over.
    pub forked_from: BySession<Option<SessionIndex>>,
    /// For each session that was sent to the background, the one in which it went on.
    pub continued_in: BySession<Option<SessionIndex>>,
    /// The usage of calls whose copies say more than the original.
    pub raised: Map<Key, Usage>,
    /// The agents without a transcript.
    pub absent: BTreeSet<usize>,
    /// Where the original of each step lies.
    pub originals: Map<Key, StepPlace>,
    /// The calls that have the key of another, and are no copies of it.
    pub lookalikes: Set<StepPlace>,
    /// By transcript, up to where it holds copies under other keys than their originals'.
    pub rekeyed_until: Map<usize, Moment>,
    /// For each transcript, how much of it is in a conversation.
    pub taken: Vec<Option<Taken>>,
    /// The times at which a session can get a new step without a change to the fields above or to the remainders.
    pub steady: BySession<Window>,
}

/// A main conversation or an agent.
#[derive(Default)]
pub struct Conversation {
    /// `None` for a main conversation.
    pub id: Option<Str>,
    /// The name of a teammate in a pane.
    pub pane: Option<Teammate>,
    pub session: SessionIndex,
    pub steps: Vec<Step>,
    pub transcripts: Vec<usize>,
    /// The latest of its lines that another file holds too.
    pub last_shared: Option<Moment>,
}

/// A call, or a line that begins or ends work.
#[derive(Clone, Copy)]
pub struct Step {
    pub place: StepPlace,
    pub at: Moment,
    /// The session under which it was written.
    pub session: SessionIndex,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct StepPlace {
    pub transcript: u32,
    /// Among the transcript's calls, or among its marks.
    pub index: u32,
    pub is_call: bool,
}

#[derive(Clone, Copy)]
pub enum StepKind<'f> {
    Mark(&'f Mark),
    Call(&'f CallRecord),
}

#[derive(Clone, Copy, Default)]
pub struct Taken {
    pub conversation: usize,
    pub marks: usize,
    pub calls: usize,
}

impl StepPlace {
    pub fn transcript(self, facts: &Facts) -> &Transcript {
        &facts.transcripts[self.transcript as usize]
    }

    /// It must be a call's.
    pub fn call(self, facts: &Facts) -> &CallRecord {
        &self.transcript(facts).calls[self.index as usize]
    }
}

impl Step {
    pub fn kind(self, facts: &Facts) -> StepKind<'_> {
        match self.place.is_call {
            true => StepKind::Call(self.place.call(facts)),
            false => StepKind::Mark(&self.place.transcript(facts).marks[self.place.index as usize]),
        }
    }

    pub fn key(self, facts: &Facts) -> Key {
        match self.kind(facts) {
            StepKind::Mark(mark) => mark.key,
            StepKind::Call(call) => call.key,
        }
    }

    pub fn is_prompt(self, facts: &Facts) -> bool {
        matches!(
            self.kind(facts),
            StepKind::Mark(Mark { kind: MarkKind::Opening(Opening { kind: OpeningKind::Prompt, .. }), .. })
        )
    }

    pub fn is_resumption(self, facts: &Facts) -> bool {
        matches!(self.kind(facts), StepKind::Mark(Mark { kind: MarkKind::Resumed, .. }))
    }
}

impl Conversations {
    pub fn of(facts: &Facts) -> Conversations {
        let (sessions, Seniority { ranks, steady }) = (facts.sessions.len(), Seniority::of(facts));
        let mut conversations = Conversations {
            leads: vec![0; sessions].into(),

            began: vec![Time::NEVER; sessions].into(),

            forked_from: vec![None; sessions].into(),
            continued_in: vec![None; sessions].into(),

            taken: vec![None; facts.transcripts.len()],
            rekeyed_until: rekeyed_copies(facts),
            steady,
            ..Conversations::default()
        };
        conversations.add_conversations(facts, &ranks);
        conversations.share_out(facts, &ranks);
        conversations.narrow_steady(facts);
        let last_resumption = |&lead: &usize| {
            let last = conversations.all[lead].steps.iter().rfind(|step| step.is_resumption(facts));
            last.map_or(Time::MIN, |step| step.at.order)
        };
        conversations.resumed = conversations.leads.iter().map(last_resumption).collect();
        conversations
    }

    /// A call's tool calls, the last one first, each with its result. An agent that moved on has written that in its next
    /// file.
    pub fn tools<'f>(
        &self,
        facts: &'f Facts,
        conversation: usize,
        call: StepPlace,
    ) -> impl Iterator<Item = (&'f ToolRecord, Option<&'f ResultRecord>)> {
        call.transcript(facts).tools_of(call.call(facts)).map(move |tool| {
            let mut elsewhere = self.all[conversation]
                .transcripts
                .iter()
                .map(|&transcript| &facts.transcripts[transcript].loose_results);
            (tool, tool.result.as_ref().or_else(|| elsewhere.find_map(|results| results.get(&tool.key))))
        })
    }

    /// See [`Tree::redated_copies`](crate::model::tree::Tree::redated_copies).
    pub fn redated_copies(&self, facts: &Facts) -> impl Iterator<Item = (Key, Time, SessionIndex)> {
        let is_fork = |(_, one): &(usize, &Transcript)| {
            one.agent.is_none() && !facts.sessions[one.session].copied_from.is_empty()
        };
        facts.transcripts.iter().enumerate().filter(is_fork).flat_map(move |(index, fork)| {
            let is_redated = move |call: &&CallRecord| match self.originals.get(&call.key) {
                Some(original) => original.is_call && original.call(facts).at.time != call.at.time,
                None => self.rekeyed_until.get(&index).is_some_and(|&until| call.at <= until),
            };
            fork.calls.iter().filter(is_redated).map(|call| (call.lasting_key(), call.at.time, fork.session))
        })
    }

    /// With what its copies say.
    pub fn usage<'a>(&'a self, call: &'a CallRecord) -> &'a Usage {
        self.raised.get(&call.key).unwrap_or(&call.usage)
    }

    /// Whether it is an agent without a transcript.
    pub fn is_absent(&self, conversation: usize) -> bool {
        conversation >= self.leads.len() && self.all[conversation].transcripts.is_empty()
    }

    /// Whether it is an agent that is known only from the lines that its parent's file repeats.
    pub fn is_echo(&self, facts: &Facts, conversation: usize) -> bool {
        self.all[conversation].transcripts.first().is_some_and(|&first| facts.transcripts[first].kind == Kind::Echo)
    }

    /// Breaks ties in a way that does not depend on when each conversation became known.
    pub fn rank(&self, conversation: usize) -> (usize, &Option<Str>) {
        (conversation.min(self.leads.len()), &self.all[conversation].id)
    }

    /// A total has no time of its own. It was written after one line of the main file, and before the next.
    pub fn next_line(&self, session: SessionIndex, after: Time) -> Time {
        let steps = &self.all[self.leads[session]].steps;
        steps.get(steps.partition_point(|step| step.at.order <= after)).map_or(Time::NEVER, |step| step.at.order)
    }

    /// In an order that does not depend on the order in which the files were read.
    fn add_conversations(&mut self, facts: &Facts, seniority: &BySession<usize>) {
        let mut sessions: Vec<SessionIndex> = facts.sessions.keys().collect();
        sessions.sort_by_key(|&session| seniority[session]);
        for session in sessions {
            let pane = facts.sessions[session].teammate.as_ref();
            let id = pane.map(|pane| match pane.address.clone() {
                id if self.by_id.contains_key(&id) => format!("{id}@{}", facts.sessions[session].id).into(),
                id => id,
            });
            self.leads[session] = self.add_conversation(id, pane.cloned(), session);
        }
        let compactions = compactions(facts);
        let compactors: Set<&Option<Str>> = compactions.iter().map(|&(_, compaction)| &compaction.agent).collect();
        let mut agents: BTreeMap<&Str, Vec<usize>> = BTreeMap::new();
        for (index, transcript) in facts.transcripts.iter().enumerate() {
            match &transcript.agent {
                None => self.all[self.leads[transcript.session]].transcripts.push(index),
                Some(_) if transcript.is_empty() || transcript.kind == Kind::Compaction => {}
                Some(_) if compactors.contains(&transcript.agent) => {}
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
        for (index, compaction) in compactions {
            let compacted = self.compacted_by(facts, compaction);
            self.all[compacted].transcripts.push(index);
        }
    }

    /// The conversation that was compacted soonest after the file's last call, or else the main one.
    fn compacted_by(&self, facts: &Facts, compaction: &Transcript) -> usize {
        const LONGEST_COMPACTION: Duration = Duration::from_secs(10 * 60);
        let called = compaction.calls.iter().map(|call| call.at.time).max().unwrap_or_default();
        let beside = facts.transcripts.iter().filter(|transcript| transcript.session == compaction.session);
        let times = beside.flat_map(|transcript| transcript.compactions.iter().map(|&time| (time, &transcript.agent)));
        let next = times.filter(|&(time, _)| (called..called + LONGEST_COMPACTION).contains(&time)).min();
        next.and_then(|(_, agent)| self.by_id.get(agent.as_ref()?).copied()).unwrap_or(self.leads[compaction.session])
    }

    pub fn add_conversation(&mut self, id: Option<Str>, pane: Option<Teammate>, session: SessionIndex) -> usize {
        self.by_id.extend(id.clone().map(|id| (id, self.all.len())));
        self.all.push(Conversation { id, pane, session, ..Conversation::default() });
        self.all.len() - 1
    }

    fn share_out(&mut self, facts: &Facts, seniority: &BySession<usize>) {
        self.originals.reserve(facts.transcripts.iter().map(|one| one.marks.len() + one.calls.len()).sum());
        let mut last_copy: BySession<Option<Moment>> = vec![None; facts.sessions.len()].into();
        let reuses_ids = facts.transcripts.iter().any(|transcript| transcript.reuses_ids);
        let mut copied_calls = vec![false; self.all.len()];
        for (conversation, index) in self.originals_first(facts, seniority) {
            let transcript = &facts.transcripts[index];
            self.taken[index] = Some(Taken::all(transcript, conversation));
            self.all[conversation].steps.reserve_exact(transcript.marks.len() + transcript.calls.len());
            let (mut copied_until, rekeyed_until) = (None, self.rekeyed_until.get(&index).copied());
            for step in steps(facts, index, Taken::default()).filter(|step| rekeyed_until < Some(step.at)) {
                let original = match self.originals.entry(step.key(facts)) {
                    Entry::Occupied(known) => *known.get(),
                    Entry::Vacant(new) => {
                        new.insert(step.place);
                        self.all[conversation].steps.push(step);
                        continue;
                    }
                };
                if reuses_ids && is_lookalike(facts, step.place, original) {
                    self.lookalikes.insert(step.place);
                    self.all[conversation].steps.push(step);
                    continue;
                }
                let writer = original.transcript(facts);
                if transcript.agent.is_none() && last_copy[transcript.session] < Some(step.at) {
                    last_copy[transcript.session] = Some(step.at);
                    self.forked_from[transcript.session] = Some(writer.session);
                }
                copied_calls[conversation] |= step.place.is_call;
                if self.take_copy(facts, conversation, step, original) && writer.agent == transcript.agent {
                    copied_until = copied_until.max(Some((step.at, writer.session)));
                }
            }
            if let Some((until, original)) = copied_until {
                self.give_back(facts, conversation, index, until, original);
            }
        }
        let mut sessions: Vec<SessionIndex> =
            facts.sessions.keys().filter(|&session| facts.sessions[session].in_background).collect();
        sessions.sort_by_key(|&session| seniority[session]);
        sessions.into_iter().for_each(|session| self.continue_turn(facts, session, last_copy[session]));
        for step in self.all.iter().flat_map(|conversation| &conversation.steps) {
            let began = &mut self.began[step.session];
            *began = step.at.time.min(*began);
        }
        for (conversation, copied) in self.all.iter_mut().zip(copied_calls) {
            if copied && conversation.id.is_some() && !conversation.steps.iter().any(|step| step.place.is_call) {
                conversation.steps.clear();
            }
            let rank = |step: &Step| seniority[step.place.transcript(facts).session];
            conversation.steps.sort_by_key(|step| (step.at.order, rank(step), step.at.sequence));
        }
    }

    /// Each conversation's transcripts, in the order in which they get to claim a line.
    fn originals_first(&self, facts: &Facts, seniority: &BySession<usize>) -> Vec<(usize, usize)> {
        let mut transcripts: Vec<(usize, usize)> = Vec::new();
        for (index, conversation) in self.all.iter().enumerate() {
            transcripts.extend(conversation.transcripts.iter().map(|&transcript| (index, transcript)));
        }
        transcripts.sort_by_cached_key(|&(conversation, index)| {
            let transcript = &facts.transcripts[index];
            // A replay of an agent's calls has no profile, and the agent itself has.
            let lacks_profile = transcript.agent.as_ref().map(|agent| !facts.agents.contains_key(agent));
            let first_line = steps(facts, index, Taken::default()).map(|step| step.at.time).min();
            let is_compaction = transcript.kind == Kind::Compaction;
            (seniority[transcript.session], is_compaction, lacks_profile, first_line, conversation)
        });
        transcripts
    }

    /// Returns whether the step is surely a copy. A gateway's calls can look alike by chance, but a prompt's id cannot.
    fn take_copy(&mut self, facts: &Facts, conversation: usize, step: Step, original: StepPlace) -> bool {
        let writer = self.taken[original.transcript as usize].map(|taken| taken.conversation);
        for holder in writer.into_iter().chain([conversation]) {
            self.all[holder].last_shared = self.all[holder].last_shared.max(Some(step.at));
        }
        if !(step.place.is_call && original.is_call) {
            return !step.place.is_call;
        }
        let (copy, original) = (step.place.call(facts), original.call(facts));
        if let Some(writer) = writer {
            self.all[writer].last_shared = self.all[writer].last_shared.max(Some(original.at));
        }
        if copy.request == original.request && copy.usage != original.usage {
            let raised = self.raised.entry(copy.key).or_insert_with(|| original.usage.clone());
            raised.merge(&copy.usage, copy.is_firm.cmp(&original.is_firm));
        }
        copy.at.time == original.at.time
    }

    /// A session that is sent to the background goes on in a new file, behind a copy of its lines. What it does there
    /// before the next prompt belongs to the turn that was under way.
    fn continue_turn(&mut self, facts: &Facts, session: SessionIndex, last_copy: Option<Moment>) {
        let Some((original, last_copy)) =
            self.forked_from[session].filter(|&original| original != session).zip(last_copy)
        else {
            return;
        };
        let next_prompt = |conversation: usize| {
            let prompts = self.all[conversation].steps.iter().filter(|step| step.is_prompt(facts));
            prompts.map(|step| step.at.order).filter(|&time| time > last_copy.order).min()
        };
        let (from, to) = (self.leads[session], self.leads[original]);
        let until = next_prompt(from).into_iter().chain(next_prompt(to)).min();
        let rest: Vec<Step> =
            self.all[from].steps.extract_if(.., |step| until.is_none_or(|until| step.at.order < until)).collect();
        // The new process takes over work that is under way, and abandons nothing.
        self.all[to].steps.extend(rest.into_iter().filter(|step| !step.is_resumption(facts)));
        self.continued_in[original] = Some(session);
        match until {
            Some(until) => self.steady[session].since = self.steady[session].since.max(until),
            None => {
                let own = self.taken.iter_mut().flatten().filter(|taken| taken.conversation == from);
                own.for_each(|taken| taken.conversation = to);
            }
        }
    }

    /// Moves a fork's steps before its last known copy to the original. They are copies too, of lines that the original has lost.
    fn give_back(
        &mut self,
        facts: &Facts,
        conversation: usize,
        transcript: usize,
        until: Moment,
        original: SessionIndex,
    ) {
        let is_copy = |step: &mut Step| step.place.transcript as usize == transcript && step.at < until;
        let copies: Vec<Step> = self.all[conversation].steps.extract_if(.., is_copy).collect();
        let writer = if facts.transcripts[transcript].agent.is_none() { self.leads[original] } else { conversation };
        self.all[writer].steps.extend(copies.into_iter().map(|step| Step { session: original, ..step }));
    }
}

impl Taken {
    pub fn all(transcript: &Transcript, conversation: usize) -> Taken {
        Taken { conversation, marks: transcript.marks.len(), calls: transcript.calls.len() }
    }
}

/// A file that may be a compaction's or an agent's gives a transcript of each kind. Only one of the two counts.
fn compactions(facts: &Facts) -> Vec<(usize, &Transcript)> {
    let is_agents = |transcript: &Transcript| transcript.agent.as_ref().is_some_and(|id| facts.is_agent(id));
    let all = facts.transcripts.iter().enumerate();
    all.filter(|(_, transcript)| transcript.kind == Kind::Compaction && !is_agents(transcript)).collect()
}

/// Lines without ids get their keys from the first session in their line of forks, which a fork of a fork need not
/// name. Its copy then shows only in calls that repeat the counts of its original's, from the first on.
pub fn rekeyed_copies(facts: &Facts) -> Map<usize, Moment> {
    let forks = facts.sessions.iter_enumerated().filter_map(|(fork, known)| {
        let main = |session| facts.transcripts.iter().position(|one| one.session == session && one.agent.is_none());
        let (original, fork) = (main(*facts.session_index.get(known.copied_from.first()?)?)?, main(fork)?);
        let pairs = facts.transcripts[fork].calls.iter().zip(&facts.transcripts[original].calls);
        let is_copy = |(own, other): &(&CallRecord, &CallRecord)| {
            own.key != other.key && own.usage.counts == other.usage.counts && own.request == Key::default()
        };
        let (last, _) = pairs.take_while(is_copy).filter(|(own, _)| !own.usage.counts.is_blank()).last()?;
        Some((fork, last.at))
    });
    forks.collect()
}

/// Behind a gateway that reuses one message id, only their times tell apart two agents' calls with equal counts.
fn is_lookalike(facts: &Facts, one: StepPlace, other: StepPlace) -> bool {
    let is_of_agent =
        one.transcript(facts).agent.is_some() && one.transcript(facts).agent != other.transcript(facts).agent;
    let differ = |one: &CallRecord, other: &CallRecord| one.request == Key::default() && one.at.time != other.at.time;
    one.is_call && other.is_call && is_of_agent && differ(one.call(facts), other.call(facts))
}

/// A transcript's marks and then its calls, as far as they have not been taken.
pub fn steps(facts: &Facts, index: usize, taken: Taken) -> impl Iterator<Item = Step> {
    let transcript = &facts.transcripts[index];
    let step = move |position: usize, at: Moment, is_call: bool| Step {
        place: StepPlace { transcript: index as u32, index: position as u32, is_call },
        at,
        session: transcript.session,
    };
    let marks = (taken.marks..transcript.marks.len()).map(move |mark| step(mark, transcript.marks[mark].at, false));
    marks.chain((taken.calls..transcript.calls.len()).map(move |call| step(call, transcript.calls[call].at, true)))
}
