//! Arranges stretches into turns and rounds, in the order in which they began.
//!
//! Whether a stretch continues the last turn or round depends only on the transcripts' own times, so following live and
//! reading afterwards agree.

use std::{iter::successors, ops::Range};

use typed_index_collections::TiVec;

use super::{
    Dirty, Growth, Linked,
    dirty::NO_CALL,
    endings::Endings,
    identity,
    order::{Timed, in_order},
    rewinding::{Placement, Shape},
    stretch::Rest,
};
use crate::model::{
    fact::Outcome,
    tree::{
        AgentIndex, Indexing, Owner, Party, QUIET, Round, RoundIndex, SessionIndex, Status, StretchIndex, Tree,
        Trigger, Turn, TurnIndex, Work, lists::conversation_of,
    },
    units::{Key, Map, Time},
};

/// Where each stretch and conversation ended up.
#[derive(Default)]
pub struct Arrangement {
    /// In the order in which they were made.
    pub placements: Vec<Placement>,
    /// Each stretch's place in that list.
    pub positions: Map<StretchIndex, usize>,
    /// By conversation.
    pub agents: Map<usize, AgentIndex>,
    pub turns: TiVec<TurnIndex, Extent>,
    pub rounds: TiVec<RoundIndex, Extent>,
    /// Until when each turn is kept open, by its own work or by any of its rounds.
    pub turn_holds: TiVec<TurnIndex, Time>,
    has_cycle: bool,
}

/// The stretches of a turn or round.
pub struct Extent {
    /// The stretch for which it was made. For a turn, that can be an agent's.
    pub opener: StretchIndex,
    /// Its own, among some that are no work.
    pub stretches: Range<StretchIndex>,
    /// Until when they keep it open.
    pub holds_until: Time,
}

struct Arranger<'a> {
    linked: Linked<'a>,
    endings: &'a Endings,
    placed: &'a mut Arrangement,
    tree: &'a mut Tree,
    dirty: &'a mut Dirty,
}

impl Arrangement {
    /// Takes back the placements that a dirty stretch can alter, and places all that has no place.
    pub fn update(&mut self, linked: Linked, endings: &Endings, tree: &mut Tree, dirty: &mut Dirty) -> Growth {
        dirty.require(!self.has_cycle)?;
        let rewound = self.rewind(linked, endings, tree, dirty)?;
        let mut unplaced: Vec<StretchIndex> = dirty.stretches(linked.stretches).chain(rewound.stretches).collect();
        unplaced.retain(|&index| linked.stretches.all.get(index).is_some() && !self.positions.contains_key(&index));
        unplaced.sort_unstable();
        unplaced.dedup();
        let order = in_order(linked, &unplaced, |index| self.placements[self.positions[&index]].time);
        self.has_cycle = order.has_cycle;
        dirty.require(!self.has_cycle)?;

        let (turns, rounds) = (tree.turns.next_key(), tree.rounds.next_key());
        let mut arranger = Arranger { linked, endings, placed: self, tree, dirty };
        order.stretches.into_iter().for_each(|next| arranger.place(next));
        let mut gone = rewound.keys;
        if !gone.is_empty() {
            let turns = tree.turns[turns..].iter().map(|turn| &turn.work);
            turns
                .chain(tree.rounds[rounds..].iter().map(|round| &round.work))
                .for_each(|work| _ = gone.remove(&work.key));
        }
        tree.changes.has_removals |= !gone.is_empty();
        Ok(())
    }

    /// `None` if it is no work, or has no place yet.
    pub fn owner(&self, stretch: StretchIndex) -> Option<Owner> {
        self.placements[*self.positions.get(&stretch)?].owner
    }

    pub fn extent(&self, owner: Owner) -> &Extent {
        match owner {
            Owner::Turn(turn) => &self.turns[turn],
            Owner::Round(round) => &self.rounds[round],
        }
    }

    pub fn extent_mut(&mut self, owner: Owner) -> &mut Extent {
        match owner {
            Owner::Turn(turn) => &mut self.turns[turn],
            Owner::Round(round) => &mut self.rounds[round],
        }
    }

    /// The session whose turns hold the work that was written under `session`. A teammate in a pane has a session, but
    /// no turns.
    pub fn home(&self, linked: Linked, tree: &Tree, session: SessionIndex) -> SessionIndex {
        self.agents.get(&linked.conversations.leads[session]).map_or(session, |&teammate| tree.agents[teammate].session)
    }
}

impl Arranger<'_> {
    fn place(&mut self, Timed { stretch: index, time }: Timed) {
        let (stretch, holds_until) = (&self.linked.stretches.all[index], self.endings.of[index].holds_until);
        let (shape, turns, rounds) =
            (Shape::of(self.linked, self.endings, index), self.tree.turns.next_key(), self.tree.rounds.next_key());
        let is_main = self.linked.agent_id(index).is_none();
        let owner = shape.is_work.then(|| if is_main { self.turn_for(index) } else { self.round_for(index) });
        if let Some(owner) = owner {
            let turn = &mut self.placed.turn_holds[self.tree.turn_of(owner)];
            *turn = holds_until.max(*turn);
            let extent = self.placed.extent_mut(owner);
            extent.stretches =
                if extent.stretches.is_empty() { index } else { extent.stretches.start }..index.following();
            extent.holds_until = extent.holds_until.max(holds_until);
            self.dirty.mark_work(owner, stretch.calls.start);
        }
        let latest = self.placed.placements.last().map_or(time, |last| last.latest.max(time));
        self.placed.positions.insert(index, self.placed.placements.len());
        let end = stretch.end;
        self.placed.placements.push(Placement {
            stretch: index,
            time,
            latest,
            shape,
            end,
            holds_until,
            owner,
            turns,
            rounds,
        });
    }

    fn turn_for(&mut self, index: StretchIndex) -> Owner {
        // Work that goes on in the background is written under another session, and stays in its turn.
        let (session, stretch) =
            (self.linked.conversations.all[conversation_of(index)].session, &self.linked.stretches.all[index]);
        let latest =
            self.latest_turn(session, false).filter(|&turn| !stretch.fresh && self.is_open(turn, stretch.start));
        Owner::Turn(latest.unwrap_or_else(|| self.new_turn(session, index, stretch.key, stretch.trigger)))
    }

    fn round_for(&mut self, index: StretchIndex) -> Owner {
        let (conversation, stretch) = (conversation_of(index), &self.linked.stretches.all[index]);
        let known = self.placed.agents.get(&conversation).copied();
        let last = known.and_then(|agent| self.tree.agents[agent].rounds.last().copied());
        let (parent, started_by) = match last.filter(|_| !stretch.fresh) {
            Some(round) if self.round_is_open(round, stretch.start) => return Owner::Round(round),
            // No tool call started this round, and the one before it has closed. Attach it to a turn.
            Some(round) => {
                let Round { turn, agent, .. } = self.tree.rounds[round];
                let turn = if self.is_open(turn, stretch.start) { turn } else { self.unprompted_turn(index) };
                (Owner::Turn(turn), Party::Agent(agent))
            }
            None => {
                let parent = self.starter(index, known.is_none());
                (parent, self.tree.party(parent))
            }
        };
        let (turn, round) = (self.tree.turn_of(parent), self.tree.rounds.next_key());
        let agent = known.unwrap_or_else(|| identity::add_agent(self.linked, self.tree, index, turn, started_by));
        self.placed.agents.insert(conversation, agent);
        let outermost = !self.lies_within(parent, agent);

        self.tree.agents[agent].rounds.push(round);
        self.tree.turns[turn].rounds.push(round);
        self.tree.work_mut(parent).started.push(round);
        self.placed.rounds.push(Extent { opener: index, stretches: Range::default(), holds_until: stretch.start });
        self.tree.rounds.push(Round {
            agent,
            number: self.tree.agents[agent].rounds.len(),
            turn,
            parent,
            started_by,
            tool: self.linked.links.cause(index),
            outermost,
            stop_requested: false,
            reported: None,
            is_echo: self.linked.conversations.is_echo(self.linked.facts, conversation),
            work: empty_work(stretch.key, self.linked.trigger(index), stretch.start),
        });
        Owner::Round(round)
    }

    /// The turn or round that started this one.
    fn starter(&mut self, index: StretchIndex, is_spawn: bool) -> Owner {
        let Linked { conversations, stretches, names, .. } = self.linked;
        if let Some(owner) = self.linked.cause(index).and_then(|delegation| self.placed.owner(delegation.stretch)) {
            return owner;
        }
        // The tool call is held back with its reply, or a crash lost it: go by who was at work at the time.
        let stretch = &stretches.all[index];
        let starter = identity::named_parent(self.linked, index)
            .filter(|_| is_spawn)
            .or_else(|| names.sender(conversations, stretch))
            .or_else(|| identity::awaited_by(self.linked, conversation_of(index)))
            .unwrap_or(conversations.leads[self.placed.home(self.linked, self.tree, stretch.session)]);
        let at_work = stretches.at(starter, stretch.start).filter(|_| stretch.trigger != Trigger::Warmup);
        match at_work.and_then(|at_work| Some((self.placed.owner(at_work)?, stretches.all[at_work].rest))) {
            Some((Owner::Turn(turn), Rest::Ended(Outcome::Completed) | Rest::Perhaps))
                if !self.is_open(turn, stretch.start) => {}
            Some((owner, _)) => return owner,
            None => {}
        }
        Owner::Turn(self.unprompted_turn(index))
    }

    /// A turn for an agent's stretch that no open turn has started.
    fn unprompted_turn(&mut self, index: StretchIndex) -> TurnIndex {
        let stretch = &self.linked.stretches.all[index];
        let session = self.placed.home(self.linked, self.tree, stretch.session);
        let trigger = match self.linked.trigger(index) {
            Trigger::Spawn | Trigger::Resume => Trigger::Continuation,
            other => other,
        };
        self.latest_turn(session, trigger == Trigger::Warmup)
            .filter(|&turn| self.tree.turns[turn].work.trigger != Trigger::Prompt && self.is_open(turn, stretch.start))
            .unwrap_or_else(|| self.new_turn(session, index, stretch.key.with("turn"), trigger))
    }

    fn new_turn(&mut self, session: SessionIndex, opener: StretchIndex, key: Key, trigger: Trigger) -> TurnIndex {
        let (turn, start) = (self.tree.turns.next_key(), self.linked.stretches.all[opener].start);
        let earlier = &mut self.tree.sessions[session].turns;
        let (number, previous, work) = (earlier.len() + 1, earlier.last().copied(), empty_work(key, trigger, start));
        earlier.push(turn);
        self.tree.turns.push(Turn { session, number, rounds: Vec::new(), previous, pull_request: None, work });
        self.placed.turns.push(Extent { opener, stretches: Range::default(), holds_until: start });
        self.placed.turn_holds.push(start);
        self.dirty.mark_work(Owner::Turn(turn), NO_CALL);
        turn
    }

    /// Warm-ups have turns of their own, beside the others.
    fn latest_turn(&self, session: SessionIndex, of_warmups: bool) -> Option<TurnIndex> {
        let is_of_kind = |&turn: &TurnIndex| (self.tree.turns[turn].work.trigger == Trigger::Warmup) == of_warmups;
        self.tree.sessions[session].turns.iter().copied().rfind(is_of_kind)
    }

    fn is_open(&self, turn: TurnIndex, time: Time) -> bool {
        time < self.placed.turn_holds[turn] + QUIET
    }

    fn round_is_open(&self, round: RoundIndex, time: Time) -> bool {
        let mut pending = vec![round];
        while let Some(round) = pending.pop() {
            if time < self.placed.rounds[round].holds_until + QUIET {
                return true;
            }
            pending.extend(&self.tree.rounds[round].work.started);
        }
        false
    }

    /// When two agents wake each other, each one's rounds lie inside one another, and must be counted once.
    fn lies_within(&self, parent: Owner, agent: AgentIndex) -> bool {
        let Some(&first) = self.tree.agents[agent].rounds.first() else { return false };
        let as_round = |owner: Owner| if let Owner::Round(round) = owner { Some(round) } else { None };
        let ancestors = successors(as_round(parent), |&round| as_round(self.tree.rounds[round].parent));
        ancestors.take_while(|&round| round >= first).any(|round| self.tree.rounds[round].agent == agent)
    }
}

/// Later stages fill it in.
fn empty_work(key: Key, trigger: Trigger, start: Time) -> Work {
    Work { key, trigger, status: Status::Completed, start, end: start, tree_end: start, ..Work::default() }
}
