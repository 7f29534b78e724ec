//! Ranks a family's sessions so that an original comes before its forks.
//!
//! Some releases mark no copy. The original is then the file that was made first, or failing that the session that
//! first did something of its own.

use super::conversations::{Taken, steps};
use crate::model::{
    tree::{BySession, Facts, SessionIndex},
    units::{Key, Map, Time, Window},
};

/// Ends the count of generations where sessions name each other as their originals.
const MOST_GENERATIONS: usize = 64;

pub struct Seniority {
    /// The most senior has 0.
    pub ranks: BySession<usize>,
    /// The times at which a new step of its own leaves the ranks as they are.
    pub steady: BySession<Window>,
}

impl Seniority {
    pub fn of(facts: &Facts) -> Seniority {
        let count = facts.sessions.len();
        if count == 1 {
            return Seniority { ranks: vec![0].into(), steady: vec![Window::ALL].into() };
        }
        let all_steps = || (0..facts.transcripts.len()).flat_map(|index| steps(facts, index, Taken::default()));
        let mut sole_holder: Map<Key, Option<SessionIndex>> = Map::default();
        for step in all_steps() {
            let holder = sole_holder.entry(step.key(facts)).or_insert(Some(step.session));
            *holder = holder.filter(|&known| known == step.session);
        }
        let (mut first_own, mut last) = (BySession::from(vec![None; count]), BySession::from(vec![Time(0); count]));
        for step in all_steps() {
            let session = step.session;
            last[session] = last[session].max(step.at.time);
            if sole_holder[&step.key(facts)].is_some() {
                first_own[session] = first_own[session].into_iter().chain([step.at.time]).min();
            }
        }
        // A file that is younger than its last line was restored from elsewhere, and its age says nothing.
        let created = |session: SessionIndex| facts.sessions[session].created;
        let is_dated =
            facts.sessions.keys().any(|session| created(session).is_some_and(|created| created <= last[session]));
        let (generations, mut order) = (generations(facts), facts.sessions.keys().collect::<Vec<_>>());
        order.sort_by_key(|&session| {
            let created = created(session).filter(|_| is_dated);
            (generations[session], created, first_own[session], &facts.sessions[session].id)
        });
        let mut ranks = BySession::from(vec![0; count]);
        order.into_iter().enumerate().for_each(|(rank, session)| ranks[session] = rank);
        let steady = facts.sessions.keys().map(|session| Window {
            since: first_own[session].unwrap_or(Time::NEVER),
            until: created(session).filter(|_| !is_dated).unwrap_or(Time::NEVER),
        });
        Seniority { ranks, steady: steady.collect() }
    }
}

/// For each session, how many copies lie between it and an original.
fn generations(facts: &Facts) -> BySession<usize> {
    let mut generations = BySession::from(vec![0; facts.sessions.len()]);
    for _ in 0..MOST_GENERATIONS.min(generations.len()) {
        let of = |id| facts.session_index.get(id).map_or(1, |&original: &SessionIndex| generations[original] + 1);
        let next: BySession<usize> =
            facts.sessions.iter().map(|session| session.copied_from.iter().map(of).max().unwrap_or(0)).collect();
        if std::mem::replace(&mut generations, next) == generations {
            break;
        }
    }
    generations
}
