//! Books what a tree holds beyond what has been booked for its family.

use super::{
    Accounts, Amounts, Book, Booked, Booking, Trip, add_amounts,
    booked::{Unbooked, cost_in, minus, only, spend},
    durations::bucket_of,
};
use crate::model::{
    causes::Cause,
    tree::{
        Background, Call, CallIndex, IndexRange, Indexing, Message, Owner, Party, Round, RoundIndex, Status, Tool,
        ToolOutcome, Tree, Trigger, UNATTRIBUTED, UNKNOWN,
    },
    units::{Key, Map, Money, Time},
};

/// The `cause` under which the remainder counts, so that the causes add up to the whole bill.
const REMAINDER: &str = "unattributed";
/// The `detail` of a cause that has none.
const NO_DETAIL: &str = "(none)";

/// One comparison of a tree with its family's bookings. It looks at what has changed in the tree, and at what was held
/// back last time.
pub struct Entry<'a> {
    booked: &'a mut Booked,
    accounts: &'a mut Accounts,
    tree: &'a Tree,
    now: Time,
    /// None of the family's files has grown for a while.
    quiet: bool,
    /// Something has been held back since this was last cleared.
    has_held: bool,
    pub new: Vec<Booking>,
}

/// Whether a thing's labels and counts are final. One that is not waits until the files are quiet, or for ten seconds.
#[derive(Clone, Copy, PartialEq)]
enum Certainty {
    Sure,
    Unsure,
}

impl Certainty {
    fn of(is_sure: bool) -> Certainty {
        if is_sure { Certainty::Sure } else { Certainty::Unsure }
    }
}

impl<'a> Entry<'a> {
    pub fn new(booked: &'a mut Booked, accounts: &'a mut Accounts, tree: &'a Tree, now: Time, quiet: bool) -> Self {
        Entry { booked, accounts, tree, now, quiet, has_held: false, new: Vec::new() }
    }

    pub fn book(&mut self, trips: &[Trip]) {
        let tree = self.tree;
        let Unbooked { mut works, first_message } = std::mem::take(&mut self.booked.unbooked);
        for round in self.take_endings_to_look_at() {
            works.entry(Owner::Round(round)).or_insert(CallIndex::MAX);
        }
        works.retain(|&owner, _| tree.has(owner));
        for (&owner, &call) in &tree.changes.works {
            works.entry(owner).and_modify(|first| *first = call.min(*first)).or_insert(call);
        }
        works.into_iter().for_each(|(owner, first_call)| self.work(owner, first_call));
        let first_message = tree.changes.first_message.min(first_message.unwrap_or(usize::MAX));
        for (index, message) in tree.messages.iter().enumerate().skip(first_message) {
            self.message(message);
            if std::mem::take(&mut self.has_held) {
                self.booked.unbooked.first_message.get_or_insert(index);
            }
        }
        for trip in trips {
            self.count(trip.key, trip.time, Certainty::Sure, Book::BudgetTrips, &[trip.rule, trip.action]);
        }
        // While a file is still on its way, its calls would pass for a remainder.
        if self.quiet && !self.booked.has_gaps {
            self.remainders();
        }
        self.causes();
    }

    /// How much more remainder has been booked than the tree has. A file that turned up late has explained that part,
    /// and its calls were booked too.
    pub fn excess(&self) -> Money {
        let own: Money = self.tree.remainders.iter().map(|left| left.cost).sum();
        if self.booked.has_gaps { Money::ZERO } else { cost_in(self.booked.remainder) - own }
    }

    fn take_endings_to_look_at(&mut self) -> Vec<RoundIndex> {
        let (tree, last_look) = (self.tree, std::mem::replace(&mut self.booked.as_of, self.now));
        if self.quiet || self.booked.next_release(last_look).is_some_and(|release| release <= self.now) {
            return self.booked.held_endings.drain().collect();
        }
        let changed = tree.changes.works.keys().filter_map(|&owner| tree.round(owner));
        let earlier = changed.filter_map(|round| tree.agents[round.agent].rounds.get(round.number.checked_sub(2)?));
        earlier.copied().filter(|round| self.booked.held_endings.remove(round)).collect()
    }

    fn work(&mut self, owner: Owner, first_call: CallIndex) {
        let (tree, party, work) = (self.tree, self.tree.party(owner), self.tree.work(owner));
        let (calls, tools) = tree.since_call(work, first_call);
        for (index, call) in calls.each().zip(&tree.calls[calls]) {
            // A proxy's estimate has no cache counts, and the line that replaces it can be minutes away.
            let may_be_estimate = call.finish.is_none() && call.counts.cache_read == 0 && call.counts.cache_write == 0;
            match may_be_estimate && work.status == Status::Running && index.following() == work.calls.end {
                true => self.has_held = true,
                false => self.call(call, party, work.closed),
            }
            self.come_back_if_held(owner, index);
        }
        for tool in tools {
            self.tool(tool, party, work.closed);
            self.come_back_if_held(owner, tool.call);
        }
        match owner {
            Owner::Turn(_) if work.trigger == Trigger::Prompt || work.closed => {
                let certainty = Certainty::of(work.trigger == Trigger::Prompt);
                self.count(work.key, work.start, certainty, Book::Turns, &[self.project(party)]);
            }
            Owner::Turn(_) => {}
            Owner::Round(round) => self.round(&tree.rounds[round]),
        }
        self.come_back_if_held(owner, work.calls.end);
    }

    fn come_back_if_held(&mut self, owner: Owner, call: CallIndex) {
        if std::mem::take(&mut self.has_held) {
            self.booked.unbooked.works.entry(owner).and_modify(|first| *first = call.min(*first)).or_insert(call);
        }
    }

    fn call(&mut self, call: &Call, party: Party, is_closed: bool) {
        let tree = self.tree;
        // A later line can replace an unfinished one's counts, a repair may rest on a file that is half read, and
        // whose a compaction is may show only afterwards.
        let is_final = call.finish.is_some() && !call.repaired && !call.counts.is_blank() && !call.compaction;
        let certainty = Certainty::of(is_final && is_known(tree, party));
        let was_booked_early = self.booked.amounts(call.first_key.and(Book::Spend as u64)) != Amounts::default();
        let call_key = if was_booked_early { call.first_key } else { call.key };
        // Format 1 booked an advisor's cost with its caller's.
        let mut paid_ahead = Money::ZERO;
        for (number, (model, part)) in call.by_model().enumerate() {
            let key = if number == 0 { call_key } else { call_key.with("advisor").and(number as u64) };
            let labels = [self.project(party), tree.type_of(party), tree.origin_of(party), model];
            let amounts = spend(part.calls, part.cost - paid_ahead, part.tokens);
            self.raise(key, call.time, certainty, Book::Spend, &labels, amounts);
            if part.unpriced_tokens > 0 {
                self.raise(key, call.time, certainty, Book::UnpricedTokens, &[model], only(part.unpriced_tokens));
            }
            if !call.extra_runs.is_empty() {
                paid_ahead = paid_ahead + cost_in(self.booked.amounts(key.and(Book::Spend as u64))) - part.cost;
            }
        }
        if let Some(miss) = &call.miss
            && (call.finish.is_some() || is_closed)
        {
            self.count(call_key, call.time, certainty, Book::CacheMisses, &[miss.reason.name()]);
        }
        if call.partial && is_closed {
            self.count(call_key, call.time, Certainty::Unsure, Book::PartialCalls, &[&call.model]);
        }
    }

    fn tool(&mut self, tool: &Tool, party: Party, is_closed: bool) {
        // A tool that never returned failed with its process.
        let outcome = tool.outcome.or(is_closed.then_some(ToolOutcome::Error));
        if let Some(outcome) = outcome.filter(|_| !matches!(tool.background.as_deref(), Some(Background::Running))) {
            let is_unknown = outcome == ToolOutcome::Ok && tool.background.as_deref() == Some(&Background::Unknown);
            let labels = [tool.group.as_str(), if is_unknown { "unknown" } else { outcome.name() }];
            self.count(tool.key, tool.start, Certainty::of(tool.outcome.is_some()), Book::Tools, &labels);
            if outcome == ToolOutcome::Error {
                let certainty = Certainty::of(tool.outcome.is_some() && is_known(self.tree, party));
                let labels = [self.tree.type_of(party), &tool.group];
                self.count(tool.key, tool.start, certainty, Book::ToolFailures, &labels);
            }
        }
    }

    fn round(&mut self, round: &Round) {
        let (tree, work, party) = (self.tree, &round.work, Party::Agent(round.agent));
        let (agent, project) = (&tree.agents[round.agent], self.project(party));
        let is_present = round.reported.is_none();
        // An agent that is known only from its mail would count again, under another id, if its file turned up.
        if !is_present && round.tool.is_none() {
            return;
        }
        // An absent agent can turn up under another id, but the tool call that started it stays the same. A
        // workflow's agents share that call, and keep their ids.
        let spawned_by =
            round.tool.filter(|_| round.is_spawn() && agent.workflow.is_none()).map(|tool| tree.tools[tool].key);
        let [spawn_mark, round_mark] =
            ["absent spawn", "absent round"].map(|what| spawned_by.map(|key| key.with(what)));
        let spawn_labels = [project, tree.type_of(round.started_by), &agent.agent_type];
        if round.is_spawn() && !spawn_mark.is_some_and(|mark| self.booked.is_counted(mark)) {
            let certainty = Certainty::of(
                is_present && is_known(tree, party) && is_known(tree, round.started_by) && round.tool.is_some(),
            );
            // Not the round's key, which changes if a compaction is read before the agent's own file.
            self.count(Key::of(&agent.id), work.start, certainty, Book::Spawns, &spawn_labels);
            if !is_present && self.booked.is_counted(Key::of(&agent.id).and(Book::Spawns as u64)) {
                self.leave_mark(spawn_mark, work.start, &spawn_labels);
            }
        }
        let has_ended = work.closed || round.number < agent.rounds.len();
        let is_counted = |key: Key| self.booked.is_counted(key.and(Book::Durations as u64));
        let was_counted_while_absent = is_counted(Round::key_while_absent(&agent.id, round.number))
            || round_mark.is_some_and(|mark| self.booked.is_counted(mark));
        if !has_ended || is_counted(work.key) || was_counted_while_absent {
            return;
        }
        // While a file is still on its way, one round can pass for several that no tool call started.
        let was_asked_for = |round: &Round| round.tool.is_some() && round.work.opening.is_some();
        let next = agent.rounds.get(round.number).map(|&next| &tree.rounds[next]);
        let is_sure = was_asked_for(round) && next.is_some_and(was_asked_for) && work.status != Status::Abandoned;
        let certainty = Certainty::of(is_sure && is_known(tree, party));
        let holds_spawn = self.has_held;
        self.count(work.key, work.end, certainty, Book::Rounds, &[project, &agent.agent_type, work.status.name()]);
        let millis = work.duration().as_millis() as u64;
        let labels = [&*agent.agent_type, &bucket_of(millis)];
        let key = work.key.and(Book::Durations as u64);
        self.add(key, work.end, certainty, Book::Durations, &labels, [1, millis, 0, 0, 0, 0]);
        if !is_present && self.booked.is_counted(key) {
            self.leave_mark(round_mark, work.end, &spawn_labels);
        }
        if next.is_none() && !holds_spawn && std::mem::take(&mut self.has_held) {
            self.booked.held_endings.insert(agent.rounds[round.number - 1]);
        }
    }

    /// A booking of nothing, which only records that something has been counted under another key.
    fn leave_mark(&mut self, mark: Option<Key>, time: Time, spawn_labels: &[&str]) {
        if let Some(key) = mark {
            self.add(key, time, Certainty::Sure, Book::Spawns, spawn_labels, Amounts::default());
        }
    }

    fn message(&mut self, message: &Message) {
        // A message that is known only from its arrival would count again, under its tool call, if the file turned up.
        let Some((tree, tool)) = message.tool().map(|tool| (self.tree, &self.tree.tools[tool])) else { return };
        let (from, to) = (tree.type_of(message.from), message.to.map_or(UNKNOWN, |to| tree.type_of(to)));
        // Without its result it looks lost, but the result may be in a part of the file that has not come yet.
        let is_sure = tool.outcome.is_some()
            && is_known(tree, message.from)
            && message.to.map_or(!message.delivered, |to| is_known(tree, to));
        let labels =
            [&*tree.sessions[message.session].project, from, to, if message.delivered { "delivered" } else { "lost" }];
        self.count(tool.key, message.time, Certainty::of(is_sure), Book::Messages, &labels);
    }

    /// A remainder is booked only as far as the family's remainders together exceed what has been booked. So nothing
    /// counts again when a model is renamed, and later remainders are cut by any excess.
    fn remainders(&mut self) {
        let tree = self.tree;
        let amounts = tree.remainders.iter().map(|left| spend(0, left.cost, left.tokens));
        let mut all = Amounts::default();
        amounts.clone().for_each(|one| add_amounts(&mut all, &one));
        let mut room = minus(all, self.booked.remainder);
        // Book the newest remainder first. An older one may be short on purpose, to offset cost that was counted twice.
        for (left, amounts) in tree.remainders.iter().zip(amounts).rev() {
            let key = left.key.with(left.model.as_str()).and(Book::Spend as u64);
            let rise = self.booked.rise(key, amounts).unwrap_or_default();
            let rise = minus(rise, minus(rise, room));
            if rise != Amounts::default() {
                room = minus(room, rise);
                let labels = [&*tree.sessions[left.session].project, UNATTRIBUTED, UNATTRIBUTED, left.model.as_str()];
                self.add(key, left.time, Certainty::Sure, Book::Spend, &labels, rise);
                self.add_cause(Key::of(REMAINDER), left.time, [REMAINDER, NO_DETAIL], cost_in(rise));
            }
        }
    }

    /// The causes are booked up to the cost that has been booked, and no further: a split that is revised cannot take
    /// back what it gave to a cause.
    fn causes(&mut self) {
        let tree = self.tree;
        let last =
            tree.sessions.iter().map(|session| session.end).max().filter(|&end| end > Time(0)).unwrap_or(self.now);
        let remainder = cost_in(self.booked.remainder) - Money(self.booked.amounts(Key::of(REMAINDER))[0]);
        self.add_cause(Key::of(REMAINDER), last, [REMAINDER, NO_DETAIL], remainder.min(self.room_for_causes()));
        let waiting = Key::of("causes");
        if self.room_for_causes() == Money::ZERO {
            return self.booked.release(waiting);
        }

        // Causes are booked for each hour and not for each call, which would double the store's size.
        let mut last_calls: Map<Time, Time> = Map::default();
        for work in tree.changes.works.keys().map(|&owner| tree.work(owner)) {
            let last = last_calls.entry(work.hour()).or_insert(work.start);
            *last = tree.calls[work.calls.clone()].last().map_or(*last, |call| call.time.max(*last));
        }
        let sums = tree.hourly_causes.iter().flat_map(|(&hour, causes)| causes.iter().map(move |sum| (hour, sum)));
        let rises = sums.map(|(hour, (attribution, sum))| {
            let labels = [attribution.cause.name(), attribution.detail.as_ref().map_or(NO_DETAIL, |detail| detail)];
            let key = Key::of(labels[0]).with(labels[1]).and(hour.0 as u64);
            (key, last_calls.get(&hour).copied().unwrap_or(last), labels, sum - Money(self.booked.amounts(key)[0]))
        });
        let rises: Vec<_> = rises.filter(|(.., rise)| *rise > Money::ZERO).collect();
        // They differ while a call is held back.
        let is_exact = rises.iter().map(|(.., rise)| *rise).sum::<Money>() == self.room_for_causes();
        if !is_exact && !self.quiet && self.booked.hold(waiting, self.now) {
            return;
        }
        self.booked.release(waiting);
        for (key, time, labels, rise) in rises {
            self.add_cause(key, time, labels, rise.min(self.room_for_causes()));
        }
        // Calls that the tree no longer holds, or that were booked at a higher price.
        let unknown = Cause::Unknown.name();
        self.add_cause(Key::of(unknown), last, [unknown, NO_DETAIL], self.room_for_causes());
    }

    fn room_for_causes(&self) -> Money {
        self.booked.call_cost + cost_in(self.booked.remainder) - self.booked.cause_cost
    }

    fn add_cause(&mut self, key: Key, time: Time, labels: [&str; 2], cost: Money) {
        if cost > Money::ZERO {
            self.add(key, time, Certainty::Sure, Book::Causes, &labels, only(cost.0));
        }
    }

    fn count(&mut self, thing: Key, time: Time, certainty: Certainty, book: Book, labels: &[&str]) {
        let key = thing.and(book as u64);
        if !self.booked.is_counted(key) {
            self.add(key, time, certainty, book, labels, only(1));
        }
    }

    fn raise(&mut self, thing: Key, time: Time, certainty: Certainty, book: Book, labels: &[&str], to: Amounts) {
        let key = thing.and(book as u64);
        if let Some(rise) = self.booked.rise(key, to) {
            self.add(key, time, certainty, book, labels, rise);
        }
    }

    fn add(&mut self, key: Key, time: Time, certainty: Certainty, book: Book, labels: &[&str], amounts: Amounts) {
        if certainty == Certainty::Sure || self.quiet || !self.booked.hold(key, self.now) {
            let labels = match self.tree.coding_agent().label() {
                Some(coding_agent) => &[labels, &[coding_agent]].concat(),
                None => labels,
            };
            self.new.push(self.booked.enter(self.accounts, key, time, book, labels, amounts));
        } else {
            self.has_held = true;
        }
    }

    fn project(&self, party: Party) -> &'a str {
        &self.tree.sessions[self.tree.session_of(party)].project
    }
}

/// Whether its labels are final.
fn is_known(tree: &Tree, party: Party) -> bool {
    tree.sessions[tree.session_of(party)].directory.is_some()
        && tree.agent_of(party).is_none_or(|agent| agent.identified)
}
