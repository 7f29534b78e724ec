//! Finds the sessions whose bill lacks side calls, because neither a total nor an estimate covers one of their turns.

use super::{Linked, estimates::is_covered};
use crate::model::tree::{ESTIMATED, IndexRange, SessionIndex, Tree, Work};

pub fn mark(linked: Linked, tree: &mut Tree) {
    for session in tree.sessions.keys() {
        tree.sessions[session].lacks_side_calls = are_missing(linked, tree, session);
    }
}

fn are_missing(linked: Linked, tree: &Tree, index: SessionIndex) -> bool {
    let session = &tree.sessions[index];
    if !session.coding_agent.keeps_a_total() {
        // The one side call of such a coding agent makes the title, in the first turn.
        let first = session.turns.first().map(|&turn| &tree.turns[turn].work);
        return session.title.is_some() && first.is_some_and(|work| tree.in_window(work));
    }
    let has_estimate = tree.remainders.iter().any(|left| left.session == index && *left.model == ESTIMATED);
    let estimated_until = session.running_total.filter(|_| has_estimate).map(|(time, _)| time);
    // The next running total is on its way while a turn runs.
    let is_estimated = |work: &Work| estimated_until.is_some_and(|until| work.busy || work.start <= until);
    let is_uncounted = |work: &Work| {
        let last = work.calls.each().next_back();
        last.is_some_and(|call| !is_covered(linked, linked.stretches.records[call].session, tree.calls[call].time))
    };
    let mut turns = session.turns.iter().rev().map(|&turn| &tree.turns[turn].work);
    turns.any(|work| tree.in_window(work) && (session.has_short_total || (!is_estimated(work) && is_uncounted(work))))
}
