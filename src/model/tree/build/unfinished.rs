//! What became of work whose transcript has no ending, as far as its process and the clock can tell.

use super::Linked;
use crate::model::{
    fact::Total,
    tree::{Liveness, SILENCE, SILENCE_IS_FINAL, SessionIndex},
    units::Time,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Unfinished {
    Running,
    /// Nothing is known but a long silence, which a new line undoes.
    Silent,
    Gone,
    /// The user left the session.
    Left,
}

/// Work without an ending.
pub struct Pending {
    /// `None` for a command or a workflow.
    pub conversation: Option<usize>,
    pub session: SessionIndex,
    /// Its last activity.
    pub last: Time,
    /// The work may have ended without a mark, so a living process does not keep it running.
    pub is_doubtful: bool,
}

impl Pending {
    /// Lowers `changes_at` to when the state will change with time alone.
    pub fn state(&self, linked: Linked, changes_at: &mut Time) -> Unfinished {
        let (Linked { facts, conversations, context, .. }, last) = (linked, self.last);
        let session = self.moved_to(linked).unwrap_or(self.session);
        let is_lead = Some(conversations.leads[session]) == self.conversation;
        let session = conversations.continued_in[session].filter(|_| is_lead).unwrap_or(session);
        let id = &facts.sessions[session].id;
        let processes = || context.processes.iter().filter(|process| process.session == *id);
        let any = |wanted: &[Liveness], before: Time| {
            processes().any(|process| wanted.contains(&process.liveness) && process.started <= before)
        };
        let alive: &[Liveness] = if is_lead { &[Liveness::Busy] } else { &[Liveness::Busy, Liveness::Idle] };
        let maybe_alive = any(&[Liveness::Busy, Liveness::Idle, Liveness::Unknown], last);

        if !maybe_alive && (any(&[Liveness::Gone], last) || conversations.resumed[session] > last) {
            return Unfinished::Gone;
        }
        if let Some(total) = total_after(linked, session, last) {
            return if total.since <= last { Unfinished::Left } else { Unfinished::Gone };
        }
        // The dead process's file can be deleted, or tell another reader nothing, which must not bring its work back to life.
        if !any(&[Liveness::Busy, Liveness::Idle], last)
            && context.deaths.get(id).is_some_and(|&noticed| last <= noticed)
        {
            return Unfinished::Gone;
        }
        if any(alive, Time::NEVER) && !self.is_doubtful {
            return Unfinished::Running;
        }
        if processes().count() > 0 && processes().all(|process| process.liveness == Liveness::Gone) {
            return Unfinished::Gone;
        }
        for (silence, state) in [(SILENCE, Unfinished::Running), (SILENCE_IS_FINAL, Unfinished::Silent)] {
            let until = context.clock.after(last, silence);
            if context.clock.now < until {
                *changes_at = until.min(*changes_at);
                return state;
            }
        }
        Unfinished::Gone
    }

    /// `/clear` and `/branch` take running agents along, and at first only their profiles show it.
    fn moved_to(&self, Linked { facts, conversations, .. }: Linked) -> Option<SessionIndex> {
        let homes = &facts.agents.get(conversations.all[self.conversation?].id.as_ref()?)?.homes;
        let later = homes.iter().copied().filter(|&session| conversations.began[session] > self.last);
        later.max_by_key(|&session| conversations.began[session])
    }
}

/// The first total that Claude Code wrote after `time`, on leaving the session.
fn total_after(linked: Linked<'_>, session: SessionIndex, time: Time) -> Option<&Total> {
    let totals = &linked.facts.sessions[session].totals;
    let earlier = totals.partition_point(|record| linked.conversations.next_line(session, record.after) <= time);
    totals.get(earlier).map(|record| &record.total)
}
