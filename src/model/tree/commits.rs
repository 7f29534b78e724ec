//! Which commit each call led to. `docs/report.md` has the rule.

use std::iter::successors;

use super::{Commit, Owner, Party, Product, SessionIndex, Tree, TurnIndex, UNKNOWN};
use crate::model::units::{Map, Set, Str, Time};

static UNKNOWN_COMMIT: Str = Str::const_new(UNKNOWN);

/// A tree's commits, and the work that each lies within.
pub struct Commits<'t> {
    tree: &'t Tree,
    /// A turn or round has those of all that it started too.
    by_work: Map<Owner, Made<'t>>,
    /// An agent has its own, and a main conversation all of its session's.
    by_party: Map<Party, Made<'t>>,
    /// The turns in which a commit may have been made unseen, and for each session the last time of that.
    turns_in_doubt: Set<TurnIndex>,
    last_doubts: Map<SessionIndex, Time>,
}

#[derive(Default)]
struct Made<'t> {
    /// Oldest first, each with the turn or round that made it.
    commits: Vec<(&'t Commit, Owner)>,
    last_edit: Time,
}

impl<'t> Commits<'t> {
    pub fn of(tree: &'t Tree) -> Commits<'t> {
        let (by_work, by_party, turns_in_doubt, last_doubts) = Default::default();
        let mut all = Commits { tree, by_work, by_party, turns_in_doubt, last_doubts };
        for owner in tree.owners() {
            let (party, work) = (tree.party(owner), tree.work(owner));
            let reported = tree.round(owner).and_then(|round| round.reported.as_ref());
            if reported.is_some_and(|reported| reported.tool_calls != Some(0)) || !work.absent_workflows.is_empty() {
                all.add_doubt(owner, work.end);
            }
            for tool in tree.tools[work.tools.clone()].iter().filter(|tool| tool.product.is_some()) {
                if tool.product.as_deref() == Some(&Product::PerhapsCommits) {
                    all.add_doubt(owner, tool.start);
                    continue;
                }
                let commits = || tool.commits().iter().map(|commit| (commit, owner));
                for around in all.upwards(owner) {
                    let made = all.by_work.entry(around).or_default();
                    made.commits.extend(commits());
                    made.last_edit = made.last_edit.max(if tool.commits().is_empty() { tool.start } else { Time(0) });
                }
                all.by_party.entry(Party::Main(tree.session_of(party))).or_default().commits.extend(commits());
                if let Party::Agent(_) = party {
                    all.by_party.entry(party).or_default().commits.extend(commits());
                }
            }
        }
        for made in all.by_work.values_mut().chain(all.by_party.values_mut()) {
            made.commits.sort_by_key(|(commit, _)| commit.start);
        }
        all
    }

    /// Those of a session's main conversation and agents, or of one agent. Oldest first.
    pub fn made_by(&self, party: Party) -> impl Iterator<Item = &'t Commit> {
        self.by_party.get(&party).into_iter().flat_map(|made| made.commits.iter().map(|&(commit, _)| commit))
    }

    /// The id of the commit that a call of this turn or round, made at `time`, led to. It is [`UNKNOWN`] if the call
    /// led to none that was seen, and may have led to another.
    pub fn led_to(&self, owner: Owner, time: Time) -> Option<&'t Str> {
        self.seen_after(owner, time).map(|commit| &commit.id).or_else(|| {
            let last_doubt = *self.last_doubts.get(&self.tree.session_of(self.tree.party(owner)))?;
            (time <= last_doubt || self.turns_in_doubt.contains(&self.tree.turn_of(owner))).then_some(&UNKNOWN_COMMIT)
        })
    }

    /// The branch that a session was on, where its calls around that time and its last commit leave no doubt.
    pub fn branch_at(&self, session: SessionIndex, time: Time) -> Option<&'t str> {
        let tree = self.tree;
        let calls = || tree.sessions[session].turns.iter().flat_map(|&turn| tree.calls_of(&tree.turns[turn].work));
        let [before, after] =
            [calls().take_while(|call| call.time <= time).last(), calls().find(|call| call.time > time)]
                .map(|call| Some(call?.branch.as_ref()?.as_str()));
        match self.made_by(Party::Main(session)).take_while(|commit| commit.start <= time).last() {
            Some(commit) => commit.branch.as_deref().filter(|&branch| [before, after].contains(&Some(branch))),
            None => before.filter(|_| after.is_none() || after == before),
        }
    }

    fn add_doubt(&mut self, owner: Owner, time: Time) {
        self.turns_in_doubt.insert(self.tree.turn_of(owner));
        let last = self.last_doubts.entry(self.tree.session_of(self.tree.party(owner))).or_insert(time);
        *last = time.max(*last);
    }

    fn seen_after(&self, owner: Owner, time: Time) -> Option<&'t Commit> {
        let (tree, party) = (self.tree, self.tree.party(owner));
        let of_session =
            self.by_party.get(&Party::Main(tree.session_of(party))).filter(|all| !all.commits.is_empty())?;
        let own = self.by_work.get(&owner).and_then(|own| own.next(time, |_| true).or(own.wrapped_up()));
        let Owner::Round(_) = owner else { return own.or_else(|| of_session.next(time, |_| true)) };
        // An agent that worked at the same time did other work, unless this one worked for it.
        let end = tree.work(owner).end.max(time);
        let follows = |maker: Owner| tree.work(maker).start >= end || self.upwards(owner).any(|above| above == maker);
        let of_turn = self.by_work.get(&Owner::Turn(tree.turn_of(owner)));
        own.or_else(|| self.by_party.get(&party)?.next(time, |_| true))
            .or_else(|| of_turn?.next(time, follows).or(of_turn?.wrapped_up()))
            .or_else(|| of_session.next(time, follows))
    }

    /// A turn or round, and then each that it lies within.
    fn upwards(&self, owner: Owner) -> impl Iterator<Item = Owner> + use<'t> {
        let tree = self.tree;
        successors(Some(owner), move |&inner| tree.round(inner).map(|round| round.parent))
    }
}

impl<'t> Made<'t> {
    fn next(&self, time: Time, by: impl Fn(Owner) -> bool) -> Option<&'t Commit> {
        let later = &self.commits[self.commits.partition_point(|(commit, _)| commit.start < time)..];
        later.iter().find(|&&(_, maker)| by(maker)).map(|&(commit, _)| commit)
    }

    /// The last commit, if no edit came after it. The calls that follow it only push it or tell of it.
    fn wrapped_up(&self) -> Option<&'t Commit> {
        self.commits.last().map(|&(commit, _)| commit).filter(|commit| commit.start >= self.last_edit)
    }
}
