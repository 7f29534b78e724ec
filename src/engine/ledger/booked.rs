//! Books what a tree holds beyond what has been booked for its family. Nothing is ever taken back.

use super::{Accounts, Amounts, Book, Booking, DURATION_BUCKETS};
use crate::{
    engine::ledger::Trip,
    model::{
        tree::{Call, Owner, Party, QUIET, Round, ToolOutcome, Tree, Trigger, UNATTRIBUTED, UNKNOWN},
        units::{Key, Map, Money, Set, Time, Tokens},
    },
};

#[derive(Default)]
pub struct Booked {
    /// Calls of it were forgotten, and would now pass for a remainder.
    pub has_gaps: bool,
    counted: Set<Key>,
    /// What can still rise, with the account that it stays in.
    spent: Map<Key, (u32, Amounts)>,
    /// Since when each thing has been held back, in the hope of better knowledge.
    held: Map<Key, Time>,
}

/// One look at one tree.
pub struct Entry<'a> {
    pub booked: &'a mut Booked,
    pub accounts: &'a mut Accounts,
    pub tree: &'a Tree,
    pub now: Time,
    /// None of the family's files has grown for a while.
    pub quiet: bool,
    pub new: Vec<Booking>,
}

impl Booked {
    pub fn remember(&mut self, booking: &Booking, book: Book) {
        if matches!(book, Book::Spend | Book::UnpricedTokens) {
            let (_, amounts) = self.spent.entry(booking.key).or_insert((booking.account, Amounts::default()));
            *amounts = std::array::from_fn(|at| amounts[at].saturating_add(booking.amounts[at]));
        } else {
            self.counted.insert(booking.key);
        }
        self.held.remove(&booking.key);
    }

    /// By how much `to` exceeds what has been booked, if at all.
    pub fn rise(&self, key: Key, to: Amounts) -> Option<Amounts> {
        let before = self.spent.get(&key).map_or_else(Amounts::default, |&(_, amounts)| amounts);
        Some(std::array::from_fn(|at| to[at].saturating_sub(before[at]))).filter(|rise| *rise != Amounts::default())
    }

    /// A thing that has been booked before keeps its account, whatever `labels` say now.
    pub fn enter(
        &mut self,
        accounts: &mut Accounts,
        key: Key,
        time: Time,
        book: Book,
        labels: &[&str],
        amounts: Amounts,
    ) -> Booking {
        let account = self.spent.get(&key).map_or_else(|| accounts.find(book, labels), |&(account, _)| account);
        let booking = Booking { key, time, account, amounts };
        self.remember(&booking, book);
        accounts.add(&booking);
        booking
    }

    /// When something that is held back will have waited long enough.
    pub fn next_release(&self, now: Time) -> Option<Time> {
        self.held.values().map(|&since| since + QUIET).filter(|&release| release > now).min()
    }
}

impl Entry<'_> {
    pub fn book(&mut self, trips: &[Trip]) {
        let tree = self.tree;
        for owner in tree.owners() {
            let (party, work) = (tree.party(owner), tree.work(owner));
            for call in &tree.calls[work.calls.clone()] {
                self.call(call, party, work.closed);
            }
            for tool in &tree.tools[work.tools.clone()] {
                let outcome = if tool.outcome == Some(ToolOutcome::Ok) { "ok" } else { "error" };
                // A tool that never returned failed with its process.
                let sure = tool.outcome.is_some();
                if sure || work.closed {
                    self.count(tool.key, tool.start, sure, Book::Tools, &[server_of(&tool.name), outcome]);
                }
            }
            match owner {
                Owner::Turn(_) if work.trigger == Trigger::Prompt || work.closed => {
                    self.count(
                        work.key,
                        work.start,
                        work.trigger == Trigger::Prompt,
                        Book::Turns,
                        &[self.project(party)],
                    );
                }
                Owner::Turn(_) => {}
                Owner::Round(round) => self.round(&tree.rounds[round]),
            }
        }
        for message in &tree.messages {
            let (from, to) = (tree.type_of(message.from), message.to.map_or(UNKNOWN, |to| tree.type_of(to)));
            // Without its result it looks lost, but that may be in a part of the file that has not come yet.
            let sure = tree.tools[message.tool].outcome.is_some()
                && is_known(tree, message.from)
                && message.to.map_or(!message.delivered, |to| is_known(tree, to));
            let labels = [
                &*tree.sessions[message.session].project,
                from,
                to,
                if message.delivered { "delivered" } else { "lost" },
            ];
            self.count(tree.tools[message.tool].key, message.time, sure, Book::Messages, &labels);
        }
        for trip in trips {
            self.count(trip.key, trip.time, true, Book::BudgetTrips, &[trip.rule, trip.action]);
        }
        // While a file is still on its way, its calls would pass for a remainder.
        for left in tree.remainders.iter().filter(|_| self.quiet && !self.booked.has_gaps).collect::<Vec<_>>() {
            let labels = [&*tree.sessions[left.session].project, UNATTRIBUTED, UNATTRIBUTED, left.model.as_str()];
            self.raise(
                left.key.with(left.model.as_str()),
                left.time,
                true,
                Book::Spend,
                &labels,
                spend(0, left.cost, left.tokens),
            );
        }
    }

    fn call(&mut self, call: &Call, party: Party, closed: bool) {
        let tree = self.tree;
        // A blank call may yet turn out to be the first line of another, and a repair may rest on a file half read.
        let sure = is_known(tree, party) && !call.repaired && call.counts.context() != [0; 3];
        let labels = [self.project(party), tree.type_of(party), tree.origin_of(party), &call.model];
        self.raise(call.key, call.time, sure, Book::Spend, &labels, spend(1, call.cost, call.counts.tokens()));
        if call.unpriced_tokens > 0 {
            self.raise(
                call.key,
                call.time,
                sure,
                Book::UnpricedTokens,
                &[&call.model],
                only(call.unpriced_tokens.into()),
            );
        }
        if call.partial && closed {
            self.count(call.key, call.time, false, Book::PartialCalls, &[&call.model]);
        }
    }

    fn round(&mut self, round: &Round) {
        let (tree, work, party) = (self.tree, &round.work, Party::Agent(round.agent));
        let (agent, project) = (&tree.agents[round.agent], self.project(party));
        if round.is_spawn() {
            let sure = is_known(tree, party) && is_known(tree, round.started_by) && round.tool.is_some();
            // Not the round's key, which changes if a compaction is read before the agent's own file.
            self.count(
                Key::of(&agent.id),
                work.start,
                sure,
                Book::Spawns,
                &[project, tree.type_of(round.started_by), &agent.agent_type],
            );
        }
        let superseded = round.number < agent.rounds.len();
        if (work.closed || superseded) && !self.booked.counted.contains(&work.key.and(Book::Durations as u64)) {
            // While a file is still on its way, one round can pass for several that nobody asked for.
            let was_asked_for = |round: &Round| round.tool.is_some() && round.work.opening.is_some();
            let next = agent.rounds.get(round.number).map(|&next| &tree.rounds[next]);
            let sure = was_asked_for(round)
                && next.is_some_and(was_asked_for)
                && is_known(tree, party)
                && work.status != crate::model::tree::Status::Abandoned;
            self.count(work.key, work.end, sure, Book::Rounds, &[project, &agent.agent_type, work.status.name()]);
            let millis = work.duration().as_millis() as u64;
            let bucket = DURATION_BUCKETS.iter().find(|&&bound| millis <= u64::from(bound) * 1000);
            let labels = [&*agent.agent_type, &bucket.map_or("+Inf".into(), u32::to_string)];
            self.add(
                work.key.and(Book::Durations as u64),
                work.end,
                sure,
                Book::Durations,
                &labels,
                [1, millis, 0, 0, 0, 0],
            );
        }
    }

    fn count(&mut self, thing: Key, time: Time, sure: bool, book: Book, labels: &[&str]) {
        let key = thing.and(book as u64);
        if !self.booked.counted.contains(&key) {
            self.add(key, time, sure, book, labels, only(1));
        }
    }

    fn raise(&mut self, thing: Key, time: Time, sure: bool, book: Book, labels: &[&str], to: Amounts) {
        let key = thing.and(book as u64);
        if let Some(rise) = self.booked.rise(key, to) {
            self.add(key, time, sure, book, labels, rise);
        }
    }

    /// What is not `sure` waits until the files are quiet, or for as long as that takes when they are busy.
    fn add(&mut self, key: Key, time: Time, sure: bool, book: Book, labels: &[&str], amounts: Amounts) {
        if !sure && !self.quiet && self.now < *self.booked.held.entry(key).or_insert(self.now) + QUIET {
            return;
        }
        self.new.push(self.booked.enter(self.accounts, key, time, book, labels, amounts));
    }
}

impl<'a> Entry<'a> {
    fn project(&self, party: Party) -> &'a str {
        &self.tree.sessions[self.tree.session_of(party)].project
    }
}

/// Whether its labels are final.
pub fn is_known(tree: &Tree, party: Party) -> bool {
    tree.sessions[tree.session_of(party)].directory.is_some()
        && !matches!(party, Party::Agent(agent) if !tree.agents[agent].identified)
}

fn only(amount: u64) -> Amounts {
    [amount, 0, 0, 0, 0, 0]
}

pub fn spend(calls: u64, cost: Money, tokens: Tokens) -> Amounts {
    [calls, cost.0, tokens.input, tokens.output, tokens.cache_read, tokens.cache_write]
}

/// An MCP server can have hundreds of tools, so they count under `mcp__SERVER`.
fn server_of(tool: &str) -> &str {
    let server = tool.strip_prefix("mcp__").and_then(|named| named.find("__"));
    server.map_or(tool, |end| &tool[.."mcp__".len() + end])
}
