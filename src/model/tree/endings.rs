//! Gives each stretch its status, from its own last line, from what its parent was told, or from its process.

use std::time::Duration;

use super::{
    Background, Context, Facts, Liveness, QUIET, SILENCE, SILENCE_IS_FINAL, Status, Trigger,
    conversations::{Conversations, StepKind},
    stretch::{Rest, Stretch, Stretches},
    transcript::MarkKind,
};
use crate::model::{
    fact::{Counts, Effect, Intent, Notice, OpeningKind, Outcome, Total},
    units::Time,
};

/// A notification can be stamped this much before the agent's last line.
const SKEW: Duration = Duration::from_millis(200);

/// What became of work that has no ending.
#[derive(Clone, Copy, PartialEq)]
enum Unfinished {
    Running,
    /// Nothing is known but a long silence, which a new line undoes.
    Silent,
    Gone,
    /// The user left the session.
    Left,
}

pub struct Endings<'a, 'f> {
    facts: &'f Facts,
    conversations: &'a Conversations<'f>,
    context: &'a Context,
    /// When a state will next change with time alone.
    pub changes_at: Time,
}

impl<'a, 'f> Endings<'a, 'f> {
    pub fn settle(
        facts: &'f Facts,
        conversations: &'a Conversations<'f>,
        context: &'a Context,
        stretches: &mut Stretches<'f>,
    ) -> Time {
        let mut endings = Endings { facts, conversations, context, changes_at: Time::NEVER };
        for range in stretches.of_conversation.clone() {
            let mut cause = None;
            for index in range.clone() {
                let next = (index + 1 < range.end).then(|| stretches.all[index + 1].start);
                let stretch = &stretches.all[index];
                if stretch.fresh {
                    cause = stretch.started_by;
                }
                let told = endings.told(stretches, stretch, cause, next);
                let (status, holds_until) = endings.status(stretch, told, next.is_some());
                let expected = index == range.start || is_expected(stretch, &stretches.all[index - 1]);
                let at_turn_limit = endings.is_at_turn_limit(stretches, stretch, cause, next);
                let stretch = &mut stretches.all[index];
                stretch.at_turn_limit = at_turn_limit;
                (stretch.status, stretch.holds_until) = (status, holds_until);
                if stretch.is_unanswered() && !(expected && stretch.trigger != Trigger::Prompt) {
                    stretch.status = Status::Completed;
                }
                endings.repair_last_call(stretches, index, cause, next);
            }
        }
        endings.hold_for_workflows(stretches);
        endings.give_up_on_commands(stretches);
        endings.changes_at
    }

    /// The status, and until when the stretch keeps its turn or round open.
    fn status(&mut self, stretch: &Stretch, told: Option<Outcome>, superseded: bool) -> (Status, Time) {
        let is_main = self.conversations.all[stretch.conversation].id.is_none();
        let status = match (stretch.rest, told) {
            (Rest::Ended(outcome), _) | (_, Some(outcome)) => outcome.into(),
            (Rest::Perhaps, _) if superseded => Status::Completed,
            // A prompt that is taken back before any reply leaves no mark.
            _ if superseded && is_main && stretch.calls.is_empty() => Status::Stopped,
            _ if superseded => Status::Abandoned,
            _ => match self.unfinished_state(
                stretch.conversation,
                stretch.session,
                stretch.end,
                stretch.rest == Rest::Perhaps,
            ) {
                Unfinished::Running => return (Status::Running, Time::NEVER),
                _ if stretch.rest == Rest::Perhaps => Status::Completed,
                Unfinished::Silent => return (Status::Abandoned, Time::NEVER),
                Unfinished::Gone => Status::Abandoned,
                Unfinished::Left => Status::Stopped,
            },
        };
        (status, stretch.end)
    }

    /// How the agent's parent was told that it ended. At a turn limit, and in old releases, its own file does not say.
    fn told(
        &self,
        stretches: &Stretches,
        stretch: &Stretch,
        cause: Option<usize>,
        next: Option<Time>,
    ) -> Option<Outcome> {
        if let Rest::Ended(_) = stretch.rest {
            return None;
        }
        let id = self.conversations.all[stretch.conversation].id.as_ref()?;
        let (known, delegation) =
            (self.facts.agents.get(id), cause.map(|delegation| &stretches.delegations[delegation]));
        let is_waited_for = known.and_then(|known| known.profile.as_ref()).is_some_and(|profile| profile.waited_for);
        let returned = delegation.and_then(|delegation| {
            match (delegation.result.filter(|result| result.time + SKEW >= stretch.end)?, delegation.effect()) {
                (_, Some(Effect::Returned { outcome, .. })) => Some(*outcome),
                (result, _) if result.failed => Some(Outcome::Failed),
                // A parent that is itself waited for writes the result without its particulars.
                (_, None) if is_waited_for && matches!(delegation.intent, Some(Intent::Spawn { .. })) => {
                    Some(Outcome::Completed)
                }
                _ => None,
            }
        });
        let journal = known.and_then(|known| known.journal).filter(|_| next.is_none());
        returned.or_else(|| Some(self.notice(stretch, next)?.outcome)).or(journal)
    }

    fn notice(&self, stretch: &Stretch, next: Option<Time>) -> Option<&'f Notice> {
        let notices = self.facts.notices.get(self.conversations.all[stretch.conversation].id.as_ref()?)?;
        // A late delivery could pass for the end of a later round.
        let any_timely = notices.iter().any(|record| record.notice.timely);
        let fits =
            |time: Time| time + SKEW >= stretch.end && time >= stretch.start && next.is_none_or(|next| time <= next);
        let candidates = notices.iter().filter(|record| record.notice.timely == any_timely && fits(record.time));
        candidates.min_by_key(|record| (record.time, record.notice.outcome)).map(|record| &record.notice)
    }

    fn is_at_turn_limit(
        &self,
        stretches: &Stretches,
        stretch: &Stretch,
        cause: Option<usize>,
        next: Option<Time>,
    ) -> bool {
        let returned = cause.and_then(|delegation| stretches.delegations[delegation].effect());
        let notices =
            self.conversations.all[stretch.conversation].id.as_ref().and_then(|id| self.facts.notices.get(id));
        let within = |time: Time| time + SKEW >= stretch.end && next.is_none_or(|next| time <= next);
        matches!(returned, Some(Effect::Returned { at_turn_limit: true, .. }))
            || notices.into_iter().flatten().any(|record| record.notice.at_turn_limit && within(record.time))
    }

    /// A server that was started in the background never ends, so its notification is not waited for without limit.
    fn give_up_on_commands(&mut self, stretches: &mut Stretches) {
        for tool in &mut stretches.tools {
            let session = stretches.records[tool.call].session;
            if let Some(background @ Background::Running) = tool.background.as_deref_mut()
                && self.unfinished_state(usize::MAX, session, tool.end, true) != Unfinished::Running
            {
                *background = Background::Unknown;
            }
        }
    }

    /// An agent's last output count may be a placeholder in its own file, and whole in what its parent was told.
    fn repair_last_call(&self, stretches: &mut Stretches, index: usize, cause: Option<usize>, next: Option<Time>) {
        let stretch = &stretches.all[index];
        let Some(last) = stretch.calls.clone().last().filter(|_| stretch.status == Status::Completed) else { return };
        let (call, record) = (&mut stretches.calls[last], stretches.records[last].record);
        let returned = cause.and_then(|delegation| stretches.delegations[delegation].effect());
        if let Some(Effect::Returned { last_call: Some(exact), .. }) = returned
            && exact.context() == call.counts.context()
            && !exact.is_blank()
        {
            (call.counts.output, call.partial) = (call.counts.output.max(exact.output), false);
        } else if record.notice_repairs
            && record.stop <= crate::model::fact::Stop::Unsaid
            && stretch.rest != Rest::Working
            && let Some(total) = self.notice(stretch, next).and_then(|notice| notice.total_tokens)
            && let Some(output) = u64::from(total).checked_sub(call.counts.tokens().context())
            && output >= call.counts.output.into()
            && (Counts { output: output as u32, ..call.counts }).is_plausible()
            && !call.counts.is_blank()
        {
            (call.counts.output, call.partial, call.repaired) = (output as u32, false, true);
        }
    }

    /// A workflow may pause between its agents, and its turn must wait for it.
    fn hold_for_workflows(&mut self, stretches: &mut Stretches) {
        for (index, delegation) in stretches.delegations.iter().enumerate() {
            let Some(Effect::Workflow { run, task, .. }) = delegation.effect() else { continue };
            let notices = task.as_ref().and_then(|task| self.facts.notices.get(task)).into_iter().flatten();
            let summary = self.facts.runs.get(run).and_then(|run| run.ended).filter(|&ended| ended >= delegation.start);
            let died = notices.clone().any(|record| record.notice.outcome == Outcome::Abandoned);
            let ended = notices.map(|record| record.time).chain(summary).min().filter(|_| !died);
            let agents = stretches.all.iter().filter(|stretch| stretch.started_by == Some(index));
            let last = agents.map(|stretch| stretch.end).fold(delegation.start, Time::max);
            let stretch = &mut stretches.all[delegation.stretch];
            let running = ended.is_none()
                && !died
                && self.unfinished_state(usize::MAX, stretch.session, last, true) == Unfinished::Running;
            stretch.holds_until = stretch.holds_until.max(if running { Time::NEVER } else { ended.unwrap_or(last) });
        }
    }

    /// `doubtful` work may well be over, so a living process does not keep it running.
    fn unfinished_state(&mut self, conversation: usize, session: usize, last: Time, doubtful: bool) -> Unfinished {
        let session = self.moved_to(conversation, last).unwrap_or(session);
        let is_lead = self.conversations.leads[session] == conversation;
        let session = self.conversations.continued_in[session].filter(|_| is_lead).unwrap_or(session);
        let id = &self.facts.sessions[session].id;
        let processes = || self.context.processes.iter().filter(|process| process.session == *id);
        let any = |wanted: &[Liveness], before: Time| {
            processes().any(|process| wanted.contains(&process.liveness) && process.started <= before)
        };
        let alive: &[Liveness] = if is_lead { &[Liveness::Busy] } else { &[Liveness::Busy, Liveness::Idle] };
        let maybe_alive = any(&[Liveness::Busy, Liveness::Idle, Liveness::Unknown], last);

        // The dead process's file can be deleted, which must not bring its work back to life.
        let has_died = self.context.deaths.get(id).is_some_and(|&noticed| last <= noticed);
        if !maybe_alive && (any(&[Liveness::Gone], last) || self.resumed_after(session, last)) {
            return Unfinished::Gone;
        }
        if let Some(total) = self.total_after(session, last) {
            return if total.since <= last { Unfinished::Left } else { Unfinished::Gone };
        }
        if has_died && !maybe_alive {
            return Unfinished::Gone;
        }
        if any(alive, Time::NEVER) && !doubtful {
            return Unfinished::Running;
        }
        if processes().count() > 0 && processes().all(|process| process.liveness == Liveness::Gone) {
            return Unfinished::Gone;
        }
        let clock = &self.context.clock;
        for (silence, state) in [(SILENCE, Unfinished::Running), (SILENCE_IS_FINAL, Unfinished::Silent)] {
            let until = clock.after(last, silence);
            if clock.now < until {
                self.changes_at = self.changes_at.min(until);
                return state;
            }
        }
        Unfinished::Gone
    }

    /// `/clear` and `/branch` take running agents along, and at first only their profiles show it.
    fn moved_to(&self, conversation: usize, last: Time) -> Option<usize> {
        let homes = &self.facts.agents.get(self.conversations.all.get(conversation)?.id.as_ref()?)?.homes;
        let later = homes.iter().copied().filter(|&session| self.conversations.began[session] > last);
        later.max_by_key(|&session| self.conversations.began[session])
    }

    fn resumed_after(&self, session: usize, time: Time) -> bool {
        let steps = &self.conversations.all[self.conversations.leads[session]].steps;
        let mut later = steps.iter().rev().take_while(|step| step.at().order > time);
        later.any(|step| matches!(step.kind, StepKind::Mark(mark) if matches!(mark.kind, MarkKind::Resumed)))
    }

    /// The first total that Claude Code wrote after `time`, on leaving the session.
    fn total_after(&self, session: usize, time: Time) -> Option<&'f Total> {
        let totals = &self.facts.sessions[session].totals;
        let earlier = totals.partition_point(|record| next_line(self.conversations, session, record.after) <= time);
        totals.get(earlier).map(|record| &record.total)
    }
}

/// A total has no time of its own. It was written after one line of the main file, and before the next.
pub fn next_line(conversations: &Conversations, session: usize, after: Time) -> Time {
    let steps = &conversations.all[conversations.leads[session]].steps;
    let later = &steps[steps.partition_point(|step| step.at().order <= after)..];
    later.first().map_or(Time::NEVER, |step| step.at().order)
}

/// Whether the model is likely to answer. Many a note is written between turns that it never does.
fn is_expected(stretch: &Stretch, before: &Stretch) -> bool {
    let is_note =
        stretch.opening.is_some_and(|(opening, _)| matches!(opening.kind, OpeningKind::Other | OpeningKind::Command));
    !is_note || stretch.start.since(before.end) < QUIET
}
