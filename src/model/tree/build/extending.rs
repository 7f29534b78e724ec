//! Adds new steps to the ends of conversations. Anything else that happens to a transcript needs a new build.

use super::{
    Growth, NeedsRebuild,
    conversations::{Conversations, Step, Taken, rekeyed_copies, steps},
    require,
};
use crate::model::{
    tree::{
        Facts,
        facts::{Additions, TranscriptAdditions},
    },
    units::Time,
};

impl Conversations {
    /// Returns the conversations that have new steps, or whose last call has changed.
    pub fn extend(&mut self, facts: &Facts, additions: &Additions) -> Growth<Vec<usize>> {
        require(self.rekeyed_until == rekeyed_copies(facts))?;
        self.taken.resize(facts.transcripts.len(), None);
        let mut extended = Vec::new();
        for (&index, added) in &additions.transcripts {
            let taken = self.taken[index].map_or_else(|| self.add_transcript(facts, index), Ok)?;
            self.check_changes(facts, index, taken, added)?;
            let mut new: Vec<Step> = steps(facts, index, taken).collect();
            new.sort_by_key(|step| step.at);
            new.into_iter().try_for_each(|step| self.append(facts, taken.conversation, step))?;
            self.taken[index] = Some(Taken::all(&facts.transcripts[index], taken.conversation));
            extended.push(taken.conversation);
        }
        Ok(extended)
    }

    /// A step must come after every session's beginning, and after all that the totals of its session cover.
    pub fn narrow_steady(&mut self, facts: &Facts) {
        let last_beginning = self.began.iter().copied().filter(|&began| began != Time::NEVER).max();
        for (session, known) in facts.sessions.iter_enumerated() {
            let covered =
                known.totals.iter().map(|record| self.next_line(session, record.after).max(record.total.since));
            let since = covered.chain(last_beginning).fold(self.began[session], Time::max);
            self.steady[session].since = self.steady[session].since.max(since);
        }
    }

    /// It must be an agent's first transcript. The agent may be known as an absent one.
    fn add_transcript(&mut self, facts: &Facts, index: usize) -> Growth<Taken> {
        let transcript = &facts.transcripts[index];
        let id = transcript.agent.as_ref().ok_or(NeedsRebuild)?;
        let conversation = match self.by_id.get(id) {
            Some(&known) => require(self.is_absent(known)).map(|()| known)?,
            None => self.add_conversation(Some(id.clone()), None, transcript.session),
        };
        self.all[conversation].session = transcript.session;
        self.all[conversation].transcripts.push(index);
        Ok(Taken { conversation, ..Taken::default() })
    }

    /// Of the steps that were taken before, only the conversation's last call may have changed.
    fn check_changes(&mut self, facts: &Facts, index: usize, taken: Taken, added: &TranscriptAdditions) -> Growth {
        let conversation = &self.all[taken.conversation];
        require(!added.has_loose_result || conversation.transcripts == [index])?;
        let Some(changed) = added.first_call.filter(|&call| call < taken.calls) else { return Ok(()) };
        let last = *conversation.steps.iter().rfind(|step| step.place.is_call).ok_or(NeedsRebuild)?;
        require((last.place.transcript as usize, last.place.index as usize) == (index, changed))?;
        require(changed + 1 == taken.calls)?;
        self.claim(facts, taken.conversation, last)
    }

    fn append(&mut self, facts: &Facts, conversation: usize, step: Step) -> Growth {
        let is_before = |last: &Step| match last.place.transcript == step.place.transcript {
            true => last.at < step.at,
            false => last.at.order < step.at.order,
        };
        require(self.all[conversation].steps.last().is_none_or(is_before))?;
        // A prompt ends the turn that a session in the background has gone on with.
        let is_main = self.all[conversation].id.is_none();
        require(!(is_main && step.is_prompt(facts) && self.continued_in.iter().any(Option::is_some)))?;
        self.claim(facts, conversation, step)?;
        self.all[conversation].steps.push(step);
        Ok(())
    }

    /// The step must be in no other file.
    fn claim(&mut self, facts: &Facts, conversation: usize, step: Step) -> Growth {
        let conversation = &self.all[conversation];
        require(conversation.last_shared.is_none_or(|shared| conversation.id.is_none() && shared < step.at))?;
        require(self.steady[step.session].contains(step.at.time))?;
        require(*self.originals.entry(step.key(facts)).or_insert(step.place) == step.place)
    }
}
