//! Arranges stretches into turns and rounds, in the order in which they began.
//!
//! Whether a stretch continues the last turn or round depends only on the transcripts' own times, so following live and
//! reading afterwards agree.

use super::{
    Facts, Owner, Party, QUIET, Round, Status, Tree, Trigger, Turn, Work,
    conversations::Conversations,
    identity,
    links::Names,
    order::in_order,
    stretch::{Rest, Stretch, Stretches},
};
use crate::model::{
    causes::Causes,
    fact::Outcome,
    units::{Money, Spend, Time},
};

/// Where each stretch and conversation ended up.
pub struct Arrangement {
    pub owners: Vec<Option<Owner>>,
    pub agents: Vec<Option<usize>>,
    /// Until when each turn is kept open, by its own work or by any of its rounds.
    pub turn_holds: Vec<Time>,
    /// Until when each round is kept open by its own work.
    pub round_holds: Vec<Time>,
}

pub struct Arranger<'a, 'f> {
    pub facts: &'f Facts,
    pub conversations: &'a Conversations<'f>,
    pub stretches: &'a Stretches<'f>,
    pub names: &'a Names<'f>,
    pub context: &'a super::Context,
    pub tree: &'a mut Tree,
    placed: Arrangement,
    /// For each session, its latest turn and its latest turn of warm-ups.
    latest: Vec<[Option<usize>; 2]>,
    /// For each session, its latest turn of either kind.
    newest: Vec<Option<usize>>,
}

impl<'a, 'f> Arranger<'a, 'f> {
    pub fn run(
        facts: &'f Facts,
        conversations: &'a Conversations<'f>,
        stretches: &'a Stretches<'f>,
        names: &'a Names<'f>,
        context: &'a super::Context,
        tree: &'a mut Tree,
    ) -> Arrangement {
        let placed = Arrangement {
            owners: vec![None; stretches.all.len()],
            agents: vec![None; conversations.all.len()],
            turn_holds: Vec::new(),
            round_holds: Vec::new(),
        };
        let (latest, newest) = (vec![[None; 2]; facts.sessions.len()], vec![None; facts.sessions.len()]);
        let mut arranger = Arranger { facts, conversations, stretches, names, context, tree, placed, latest, newest };
        for index in in_order(stretches) {
            let stretch = &stretches.all[index];
            let is_work = !stretch.calls.is_empty()
                || stretch.status == Status::Running
                || (!stretch.is_unanswered() && stretch.trigger != Trigger::Warmup);
            if is_work {
                let owner = if conversations.all[stretch.conversation].id.is_none() {
                    arranger.turn_for(stretch)
                } else {
                    arranger.round_for(stretch)
                };
                arranger.extend(owner, stretch);
                arranger.placed.owners[index] = Some(owner);
            }
        }
        arranger.placed
    }

    fn turn_for(&mut self, stretch: &Stretch) -> Owner {
        // Work that goes on in the background is written under another session, and stays in its turn.
        let session = self.conversations.all[stretch.conversation].session;
        let latest = self.latest[session][0].filter(|&turn| !stretch.fresh && self.is_open(turn, stretch.start));
        Owner::Turn(latest.unwrap_or_else(|| self.new_turn(session, stretch.trigger, stretch, Work::new(stretch))))
    }

    fn round_for(&mut self, stretch: &Stretch) -> Owner {
        let known = self.placed.agents[stretch.conversation];
        let last = known.and_then(|agent| self.tree.agents[agent].rounds.last().copied());
        let (parent, started_by) = match last.filter(|_| !stretch.fresh) {
            Some(round) if self.round_is_open(round, stretch.start) => return Owner::Round(round),
            // Nobody asked for it, and what has closed must not grow: it lies directly in a turn.
            Some(round) => {
                let Round { turn, agent, .. } = self.tree.rounds[round];
                let turn = if self.is_open(turn, stretch.start) {
                    turn
                } else {
                    self.unprompted_turn(self.home(stretch), stretch)
                };
                (Owner::Turn(turn), Party::Agent(agent))
            }
            None => {
                let parent = self.starter(stretch, known.is_none());
                (parent, self.tree.party(parent))
            }
        };
        let turn = self.tree.turn_of(parent);
        let agent = known.unwrap_or_else(|| identity::add_agent(self, stretch, turn, started_by));
        self.placed.agents[stretch.conversation] = Some(agent);

        let round = self.tree.rounds.len();
        self.tree.agents[agent].rounds.push(round);
        self.tree.turns[turn].rounds.push(round);
        self.tree.work_mut(parent).started.push(round);
        self.placed.round_holds.push(stretch.start);
        self.tree.rounds.push(Round {
            agent,
            number: self.tree.agents[agent].rounds.len(),
            turn,
            parent,
            started_by,
            tool: stretch.started_by.map(|delegation| self.stretches.delegations[delegation].tool),
            outermost: true,
            stop_requested: false,
            reported: stretch.reported.clone(),
            work: Work::new(stretch),
        });
        Owner::Round(round)
    }

    /// The turn or round that started this one.
    fn starter(&mut self, stretch: &Stretch, is_spawn: bool) -> Owner {
        if let Some(owner) =
            stretch.started_by.and_then(|delegation| self.placed.owners[self.stretches.delegations[delegation].stretch])
        {
            return owner;
        }
        // The tool call is held back with its reply, or a crash lost it: go by who was at work at the time.
        let session = self.home(stretch);
        let conversation = &self.conversations.all[stretch.conversation];
        let profile =
            conversation.id.as_ref().and_then(|id| self.facts.agents.get(id)?.profile.as_ref()).filter(|_| is_spawn);
        let parent = profile.and_then(|profile| self.conversations.by_id.get(profile.parent.as_ref()?).copied());
        let starter = parent
            .or_else(|| self.names.sender(self.conversations, stretch))
            .unwrap_or(self.conversations.leads[session]);
        let at_work = self.stretches.at(starter, stretch.start).filter(|_| stretch.trigger != Trigger::Warmup);
        let found = at_work.and_then(|index| Some((self.placed.owners[index]?, self.stretches.all[index].rest)));
        match found {
            Some((Owner::Turn(turn), Rest::Ended(Outcome::Completed) | Rest::Perhaps))
                if !self.is_open(turn, stretch.start) => {}
            Some((owner, _)) => return owner,
            None => {}
        }
        Owner::Turn(self.unprompted_turn(session, stretch))
    }

    /// The session whose turns an agent's stretch falls into. A teammate in a pane has a session, but no turns.
    fn home(&self, stretch: &Stretch) -> usize {
        let lead = self.placed.agents[self.conversations.leads[stretch.session]];
        lead.map_or(stretch.session, |teammate| self.tree.agents[teammate].session)
    }

    fn unprompted_turn(&mut self, session: usize, stretch: &Stretch) -> usize {
        let trigger = match stretch.trigger {
            Trigger::Spawn | Trigger::Resume => Trigger::Continuation,
            other => other,
        };
        let last = self.latest[session][usize::from(trigger == Trigger::Warmup)];
        let unprompted = last.filter(|&turn| self.tree.turns[turn].work.trigger != Trigger::Prompt);
        unprompted.filter(|&turn| self.is_open(turn, stretch.start)).unwrap_or_else(|| {
            let work =
                Work { key: stretch.key.with("turn"), opening: None, calls: 0..0, tools: 0..0, ..Work::new(stretch) };
            self.new_turn(session, trigger, stretch, work)
        })
    }

    fn new_turn(&mut self, session: usize, trigger: Trigger, stretch: &Stretch, work: Work) -> usize {
        let turn = self.tree.turns.len();
        let previous = self.newest[session].replace(turn);
        self.latest[session][usize::from(trigger == Trigger::Warmup)] = Some(turn);
        let number = previous.map_or(1, |previous| self.tree.turns[previous].number + 1);
        self.tree.turns.push(Turn {
            session,
            number,
            rounds: Vec::new(),
            previous,
            pull_request: None,
            work: Work { trigger, ..work },
        });
        self.tree.sessions[session].turns.push(turn);
        self.placed.turn_holds.push(stretch.start);
        turn
    }

    fn extend(&mut self, owner: Owner, stretch: &Stretch) {
        let turn = self.tree.turn_of(owner);
        self.placed.turn_holds[turn] = self.placed.turn_holds[turn].max(stretch.holds_until);
        if let Owner::Round(round) = owner {
            self.placed.round_holds[round] = self.placed.round_holds[round].max(stretch.holds_until);
        }
        let first_call = self.stretches.calls[stretch.calls.clone()].first().map_or(stretch.start, |call| call.start);
        let start = if stretch.opening.is_some() { stretch.start } else { stretch.start.min(first_call) };
        let work = self.tree.work_mut(owner);
        if work.stretches.is_empty() {
            (work.calls.start, work.tools.start, work.start) =
                (stretch.calls.start, stretch.tools.start, work.start.min(start));
        }
        (work.calls.end, work.tools.end) = (stretch.calls.end, stretch.tools.end);
        work.end = work.end.max(stretch.end);
        work.stretches.push((start, stretch.end));
        if stretch.trigger != Trigger::Compaction || work.stretches.len() == 1 {
            (work.status, work.ending, work.at_turn_limit) = (stretch.status, stretch.ending, stretch.at_turn_limit);
        }
    }

    fn is_open(&self, turn: usize, time: Time) -> bool {
        time < self.placed.turn_holds[turn] + QUIET
    }

    fn round_is_open(&self, round: usize, time: Time) -> bool {
        let mut pending = vec![round];
        while let Some(round) = pending.pop() {
            if time < self.placed.round_holds[round] + QUIET {
                return true;
            }
            pending.extend(&self.tree.rounds[round].work.started);
        }
        false
    }
}

impl Work {
    fn new(stretch: &Stretch) -> Work {
        Work {
            key: stretch.key,
            trigger: stretch.trigger,
            status: Status::Completed,
            start: stretch.start,
            end: stretch.start,
            tree_end: stretch.start,
            busy: false,
            closed: false,
            stretches: Vec::new(),
            opening: stretch.opening.map(|(_, place)| place),
            calls: stretch.calls.clone(),
            tools: stretch.tools.clone(),
            ending: None,
            at_turn_limit: false,
            causes: Causes::default(),
            spend: Spend::default(),
            tree_cost: Money::ZERO,
            tree_incomplete: false,
            context_tokens: 0,
            started: Vec::new(),
        }
    }
}
