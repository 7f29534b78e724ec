//! A session's status without `serve`. Between two builds of its tree, the last status is kept up from the new lines.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::SessionStatus;
use crate::{
    engine::{
        Setup,
        ingest::{Checkpoint, Step},
        running_total,
        session::FollowedSession,
    },
    guard::{Note, Orders},
    model::{
        fact::ToolKind,
        tree::{Background, Detail, Owner, SessionIndex, Status, Tool, Tree},
        units::{Map, Money, Str, Time},
    },
};

/// A session as its status line is given it.
pub struct Asked<'a> {
    pub transcript: &'a Path,
    pub session: &'a str,
    /// Claude Code's own figure.
    pub running_total: Option<Money>,
    pub now: Time,
}

/// What one status line leaves for the next.
#[derive(Serialize, Deserialize)]
struct LastStatus {
    checkpoint: Checkpoint,
    status: SessionStatus,
    /// The agents that are running, by their ids, and the main conversation under the empty one. Each has whether it
    /// works for the latest turn.
    running: Map<Str, bool>,
    /// The main conversation's own lines say when its turn ends.
    is_main_alone: bool,
}

impl Asked<'_> {
    /// Also returns why the store could not be used. Without `orders`, nothing is left for a later call.
    pub fn status(&self, setup: &Setup, orders: Option<&Orders>) -> Result<(SessionStatus, Option<anyhow::Error>)> {
        if let Some(orders) = orders
            && let Some(mut last) = self.advanced(setup, orders)
        {
            let status = last.status.clone();
            let is_current = self.record_total(setup, &mut last.status);
            self.leave(orders, is_current.then_some(last));
            return Ok((status, None));
        }
        let mut followed = FollowedSession::open(setup, self.transcript, self.session, Detail::Figures)?;
        followed.look_around(orders.map(Orders::history).unwrap_or_default(), self.now);
        let tree = &followed.refresh(self.now).tree;
        let session = tree.session_with(self.session);
        let status = session.map(|index| SessionStatus::of(tree, &tree.sessions[index])).unwrap_or_default();
        if let Some(orders) = orders {
            let mut next = status.clone();
            let is_current = self.record_total(setup, &mut next) && followed.store_fault.is_none();
            // That only saves a later call some time.
            let _ = followed.keep(self.now);
            let checkpoint = followed.checkpoint(tree, self.session, None).ok().filter(|_| is_current);
            self.leave(orders, session.zip(checkpoint).map(|(index, one)| LastStatus::of(tree, index, next, one)));
        }
        Ok((status, followed.store_fault))
    }

    /// Stores the running total if it is news. Returns whether the status is still current after that: a running total
    /// counts once its turn has ended.
    pub fn record_total(&self, setup: &Setup, status: &mut SessionStatus) -> bool {
        let Some(total) = self.running_total.filter(|&total| status.lacks(total, self.now)) else { return true };
        // A failure only leaves the estimate of side calls as it was.
        let _ = running_total::record(setup, self.transcript, self.session, total, self.now);
        status.running_total = Some((self.now, total));
        status.is_busy
    }

    fn advanced(&self, setup: &Setup, orders: &Orders) -> Option<LastStatus> {
        let mut last: LastStatus = orders.read_note(self.session, Note::LastStatus)?;
        let progress = last.checkpoint.advance(setup, self.transcript, self.session, self.now)?;
        (last.status.is_busy || !progress.has_stored_news).then_some(())?;
        for step in &progress.steps {
            match step.running_work() {
                Some(work) => last.add_calls(step, work.end)?,
                None => last.change_turn(step).filter(|()| !progress.has_stored_news)?,
            }
            last.checkpoint.expire_at(step.after.changes_at);
        }
        Some(last)
    }

    /// Without the note, the next call builds the tree.
    fn leave(&self, orders: &Orders, last: Option<LastStatus>) {
        if last.is_none_or(|last| orders.write_note(self.session, Note::LastStatus, &last).is_err()) {
            let _ = orders.remove_note(self.session, Note::LastStatus);
        }
    }
}

impl LastStatus {
    fn of(tree: &Tree, session: SessionIndex, status: SessionStatus, mut checkpoint: Checkpoint) -> LastStatus {
        checkpoint.expire_at(tree.changes_at);
        let latest = tree.sessions[session].turns.last().copied();
        let is_own = |&owner: &Owner| tree.session_of(tree.party(owner)) == session;
        let running =
            tree.open.iter().copied().filter(is_own).filter(|&owner| tree.work(owner).status == Status::Running);
        let running = running.filter_map(|owner| {
            let (agent, is_latest) = (tree.agent_of(tree.party(owner)), Some(tree.turn_of(owner)) == latest);
            (agent.is_some() || is_latest).then(|| (agent.map(|agent| agent.id.clone()).unwrap_or_default(), is_latest))
        });
        let goes_on = |tool: &Tool| {
            tool.kind == ToolKind::Spawn || matches!(tool.background.as_deref(), Some(Background::Running))
        };
        let is_alone = |&owner: &Owner| {
            tree.round(owner).is_none() && !tree.tools[tree.work(owner).tools.clone()].iter().any(goes_on)
        };
        let is_main_alone = latest.is_some() && tree.open.iter().all(is_alone);
        LastStatus { checkpoint, status, running: running.collect(), is_main_alone }
    }

    /// Takes new lines that stay within one turn or round, up to `end`.
    fn add_calls(&mut self, step: &Step, end: Time) -> Option<()> {
        let is_of_latest_turn = *self.running.get(step.agent.as_deref().unwrap_or_default())?;
        let (status, [before, after]) = (&mut self.status, step.spends());
        // Whether a figure is marked as too low rests on all of its calls.
        let is_marked = status.is_incomplete && (status.is_turn_incomplete || !is_of_latest_turn);
        let stays_marked = is_marked && after.partial_calls >= before.partial_calls;
        (stays_marked || !(before.is_incomplete() || after.is_incomplete())).then_some(())?;
        let cost = Money(after.cost.0.checked_sub(before.cost.0)?);
        status.bill += cost;
        if step.agent.is_some() {
            status.agents_cost += cost;
        }
        if is_of_latest_turn {
            status.turn_cost += cost;
            status.last_response = status.last_response.max(Some(end).filter(|_| after.calls > 0));
        }
        Some(())
    }

    /// Takes new lines with which the main conversation's turn begins or ends.
    fn change_turn(&mut self, step: &Step) -> Option<()> {
        (self.is_main_alone && step.agent.is_none()).then_some(())?;
        let [before, after] = [&step.before, &step.after].map(|tree| SessionStatus::of(tree, &tree.sessions.raw[0]));
        let (status, new_turns) = (&mut self.status, step.after.turns.len().checked_sub(step.before.turns.len())?);
        // The end of a turn lets its running totals count.
        let only_begins = !before.is_busy && after.is_busy && new_turns == 1;
        let is_complete = !before.is_incomplete && !after.is_incomplete;
        (before.is_busy == status.is_busy && is_complete && (only_begins || status.running_total.is_none()))
            .then_some(())?;
        let cost = Money(after.bill.0.checked_sub(before.bill.0)?);
        (status.turn_cost, status.is_turn_incomplete) = if new_turns == 0 {
            (status.turn_cost + cost, status.is_turn_incomplete)
        } else {
            (after.turn_cost, false)
        };
        (status.bill, status.is_busy) = (status.bill + cost, after.is_busy);
        status.last_response = status.last_response.max(after.last_response);
        self.running = Map::from_iter(after.is_busy.then(|| (Str::default(), true)));
        Some(())
    }
}
