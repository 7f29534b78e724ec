//! The signs of a runaway: those that the alert rules name, read straight from a tree.
//!
//! Each has a key that makes it one event for its round or its turn, however long it goes on.

use std::{cmp::Reverse, time::Duration};

use super::{
    Amount,
    budgets::breach::MINUTE,
    costs::{Costs, call_cost},
    notify::Thresholds,
};
use crate::{
    model::{
        text::counted,
        tree::{AgentIndex, Owner, Party, SessionIndex, Tree, Turn, TurnIndex},
        units::{Key, Map, Money, Time},
    },
    view::{Content, format},
};

pub const FIVE_MINUTES: Duration = Duration::from_secs(5 * 60);
/// An agent that is often woken is in a loop only if it has sent this many messages to one recipient.
const PING_PONG_MESSAGES: usize = 5;

pub struct Sign {
    key: Key,
    pub rule: &'static str,
    pub party: Party,
    /// The sign is about the whole session, and `party` is who contributed most.
    pub is_of_session: bool,
    pub measurement: Measurement,
    /// A few words, such as "114 identical calls".
    pub label: String,
    /// What the party or the session did, as a sentence without its subject.
    pub behaviour: String,
}

#[derive(Clone, Copy)]
pub struct Measurement {
    pub figure: Amount,
    pub threshold: Amount,
}

#[derive(Default)]
pub struct Findings {
    pub signs: Vec<Sign>,
    /// The rounds at work, each with its start. They become signs by the clock alone, without a new line.
    pub rounds_at_work: Vec<RoundAtWork>,
    /// One for each session at work.
    pub spenders: Vec<RecentSpend>,
}

/// What a session has spent in the last five minutes, and who spent most of it.
pub struct RecentSpend {
    pub party: Party,
    pub spent: Money,
}

pub struct RoundAtWork {
    pub start: Time,
    /// It becomes a sign when it has lasted longer than this.
    pub allowed: Duration,
    pub sign: Sign,
}

struct Search<'a> {
    tree: &'a Tree,
    costs: Costs<'a>,
    thresholds: &'a Thresholds,
    content: Content,
    since: Time,
    now: Time,
}

/// Work whose last line lies before `since` is left out.
pub fn signs(tree: &Tree, thresholds: &Thresholds, content: Content, since: Time, now: Time) -> Findings {
    let search = Search { tree, costs: Costs::of(tree), thresholds, content, since, now };
    let mut found = Findings::default();
    for owner in tree.open.iter().copied().filter(|&owner| tree.work(owner).busy) {
        if tree.work(owner).tree_end >= since {
            found.signs.extend(search.spend(owner).into_iter().chain(search.repeated_tool_call(owner)));
        }
        found.rounds_at_work.extend(search.endless_round(owner));
    }
    let latest: Map<SessionIndex, &Turn> =
        tree.turns.iter().filter(|turn| turn.work.tree_end >= since).map(|turn| (turn.session, turn)).collect();
    for turn in latest.into_values() {
        let recent = search.recent_spend(turn.session);
        let burn = recent.as_ref().and_then(|recent| search.session_burn(turn, recent));
        let of_session = [burn, search.spawn_burst(turn), search.depth(turn)].into_iter().flatten();
        found.signs.extend(of_session.map(|sign| Sign { is_of_session: true, ..sign }));
        found.spenders.extend(recent);
    }
    found.signs.extend(tree.agents.keys().filter_map(|agent| search.ping_pong(agent)));
    found.signs.extend(search.lost_messages());
    found
}

/// How much more can be spent before that alone makes a new sign.
pub fn headroom(tree: &Tree, thresholds: &Thresholds, since: Time, now: Time) -> Option<Money> {
    let (found, costs) = (signs(tree, thresholds, Content::default(), since, now), Costs::of(tree));
    let has_sign = |key: Key| found.signs.iter().any(|sign| (sign.key, sign.rule) == (key, "spend"));
    let unsigned = tree.open.iter().filter(|&&owner| !has_sign(tree.work(owner).key));
    let most = unsigned.map(|&owner| costs.tree_cost(owner)).max().unwrap_or_default();
    let burn = thresholds.session_burn.usd().map(|limit| {
        limit - found.spenders.iter().map(|one| one.spent).filter(|&spent| spent <= limit).max().unwrap_or_default()
    });
    burn.into_iter().chain(thresholds.spend.usd().map(|limit| limit - most)).min()
}

impl Sign {
    /// The same for as long as the sign lasts.
    pub fn id(&self) -> Key {
        self.key.with(self.rule)
    }

    pub fn sentence(&self, tree: &Tree, content: Content) -> String {
        let subject = match self.party {
            party if self.is_of_session => {
                format!("Session {}", format::short(&tree.sessions[tree.session_of(party)].id))
            }
            Party::Main(_) => "The main conversation".to_owned(),
            party => format!("Agent {}", content.agent_id(tree.id_of(party))),
        };
        format!("{subject} {}.", self.behaviour)
    }
}

impl Search<'_> {
    /// Rounds below `owner` that are runaways themselves are left out, or all their ancestors would be reported too.
    fn spend(&self, owner: Owner) -> Option<Sign> {
        let (tree, work, limit) = (self.tree, self.tree.work(owner), self.thresholds.spend.usd()?);
        let below = work.started.iter().map(|&round| self.costs.tree_cost(Owner::Round(round)));
        let spent = self.costs.tree_cost(owner);
        let own = spent - below.filter(|&cost| cost > limit).sum();
        (own > limit).then_some(())?;
        let unit = if let Owner::Turn(_) = owner { "turn" } else { "round" };
        let behaviour = format!("has spent {spent} in one {unit} and is still running");
        Some(sign("spend", work.key, tree.party(owner), dollars(spent, limit), behaviour))
    }

    fn repeated_tool_call(&self, owner: Owner) -> Option<Sign> {
        let (tree, work, limit) = (self.tree, self.tree.work(owner), self.thresholds.repeated_tool_call.count()?);
        let repeats = tree.repeated_tool_calls(work);
        let tool = tree.tools[work.tools.clone()].last().filter(|_| repeats >= limit)?;
        let behaviour = format!(
            "has made the same {} call {repeats} times in a row",
            self.content.tool(tree.coding_agent(), tool.name.as_str())
        );
        Some(sign("repeated_tool_call", work.key, tree.party(owner), counts(repeats, limit), behaviour))
    }

    /// The main conversation is left out: it may be waiting for its user.
    fn endless_round(&self, owner: Owner) -> Option<RoundAtWork> {
        let (tree, work, limit) = (self.tree, self.tree.work(owner), self.thresholds.endless_round.count()?);
        let is_waiting = work.started.iter().any(|&round| tree.rounds[round].work.busy);
        (matches!(owner, Owner::Round(_)) && !(is_waiting && work.ended().is_some())).then_some(())?;
        let behaviour = format!("has been in one round for over {}", format::duration(MINUTE * limit as u32));
        let sign = sign("endless_round", work.key, tree.party(owner), counts(limit, limit), behaviour);
        Some(RoundAtWork { start: work.start, allowed: MINUTE * limit as u32, sign })
    }

    fn recent_spend(&self, session: SessionIndex) -> Option<RecentSpend> {
        let (tree, from) = (self.tree, self.now - FIVE_MINUTES);
        let mut shares: Map<Party, Money> = Map::default();
        let recent = tree.owners().filter(|&owner| tree.work(owner).end >= from);
        for owner in recent.filter(|&owner| tree.session_of(tree.party(owner)) == session) {
            let calls = tree.calls_of(tree.work(owner)).rev().take_while(|call| call.end >= from);
            calls.for_each(|call| *shares.entry(tree.party(owner)).or_default() += call_cost(call));
        }
        Some(RecentSpend { spent: shares.values().copied().sum(), party: largest(shares)? })
    }

    fn session_burn(&self, turn: &Turn, &RecentSpend { party, spent }: &RecentSpend) -> Option<Sign> {
        let limit = self.thresholds.session_burn.usd().filter(|&limit| spent > limit)?;
        let behaviour = format!("spent {spent} in five minutes");
        Some(sign("session_burn", turn.work.key, party, dollars(spent, limit), behaviour))
    }

    fn spawn_burst(&self, turn: &Turn) -> Option<Sign> {
        let (tree, limit) = (self.tree, self.thresholds.spawn_burst.count()?);
        let spawns = tree.rounds.iter().filter(|round| round.is_spawn() && round.work.start >= self.now - MINUTE);
        let mut shares: Map<Party, usize> = Map::default();
        for round in spawns.filter(|round| tree.agents[round.agent].session == turn.session) {
            *shares.entry(round.started_by).or_default() += 1;
        }
        let count = Some(shares.values().sum()).filter(|&count| count > limit)?;
        let behaviour = format!("spawned {count} agents in one minute");
        Some(sign("spawn_burst", turn.work.key, largest(shares)?, counts(count, limit), behaviour))
    }

    fn depth(&self, turn: &Turn) -> Option<Sign> {
        let (tree, limit) = (self.tree, self.thresholds.depth.count()?);
        let rounds = tree.open.iter().filter_map(|&owner| tree.round(owner));
        let open = rounds.map(|round| (round.agent, &tree.agents[round.agent]));
        let running = open.filter(|(_, agent)| agent.session == turn.session && agent.busy);
        let (index, agent) =
            running.max_by_key(|&(index, agent)| (agent.depth, index)).filter(|(_, agent)| agent.depth > limit)?;
        let behaviour = format!("has agents nested {} deep", agent.depth);
        Some(sign("depth", turn.work.key, Party::Agent(index), counts(agent.depth, limit), behaviour))
    }

    fn ping_pong(&self, index: AgentIndex) -> Option<Sign> {
        let (tree, agent) = (self.tree, &self.tree.agents[index]);
        let limit = self.thresholds.ping_pong.count().filter(|&limit| agent.rounds.len() >= limit)?;
        let recent = tree.rounds_of(agent).filter(|round| round.work.start >= self.now - FIVE_MINUTES);
        let (wakes, last) = (recent.filter(|round| round.is_woken_by_agent()).count(), tree.last_round(agent));
        if wakes < limit || last.work.end < self.since {
            return None;
        }
        let mut sent: Map<Party, usize> = Map::default();
        let own = tree.messages.iter().filter(|message| message.from == Party::Agent(index) && message.delivered);
        own.filter_map(|message| message.to).for_each(|to| *sent.entry(to).or_default() += 1);
        sent.retain(|_, count| *count >= PING_PONG_MESSAGES);
        let to = self.content.agent_id(tree.id_of(largest(sent)?));
        let behaviour = format!("was woken {wakes} times in five minutes and keeps writing to {to}");
        let key = tree.turns[last.turn].work.key.with(&agent.id);
        Some(sign("ping_pong", key, Party::Agent(index), counts(wakes, limit), behaviour))
    }

    fn lost_messages(&self) -> Vec<Sign> {
        let (tree, Some(limit)) = (self.tree, self.thresholds.lost_messages.count()) else { return Vec::new() };
        let mut lost: Map<(TurnIndex, Party), usize> = Map::default();
        // Until its call has a result, a message may still turn out to have arrived.
        let undelivered = tree.messages.iter().filter(|message| !message.delivered && message.time >= self.since);
        for message in
            undelivered.filter(|message| message.tool().is_some_and(|tool| tree.tools[tool].outcome.is_some()))
        {
            *lost.entry((tree.turn_of(message.sent_in), message.from)).or_default() += 1;
        }
        let signs = lost.into_iter().filter(|&(_, count)| count >= limit).map(|((turn, sender), count)| {
            let behaviour = format!("sent {} that reached nobody", counted(count as u64, "message"));
            let key = tree.turns[turn].work.key.with(tree.id_of(sender));
            sign("lost_messages", key, sender, counts(count, limit), behaviour)
        });
        signs.collect()
    }
}

fn sign(rule: &'static str, key: Key, party: Party, measurement: Measurement, behaviour: String) -> Sign {
    let unit = match rule {
        "spend" => "and still running",
        "repeated_tool_call" => "identical calls",
        "endless_round" => "minutes in one round",
        "session_burn" => "in five minutes",
        "spawn_burst" => "spawns in a minute",
        "depth" => "agents deep",
        "ping_pong" => "wakes in five minutes",
        _ => "undelivered",
    };
    Sign {
        key,
        rule,
        party,
        is_of_session: false,
        measurement,
        label: format!("{} {unit}", measurement.figure),
        behaviour,
    }
}

/// The party with the largest share. A tie goes to the main conversation, or else to the oldest agent.
pub(super) fn largest<T: Ord>(shares: Map<Party, T>) -> Option<Party> {
    shares.iter().max_by_key(|&(&party, share)| (share, Reverse(party))).map(|(&party, _)| party)
}

fn counts(figure: usize, threshold: usize) -> Measurement {
    Measurement { figure: Amount::Count(figure), threshold: Amount::Count(threshold) }
}

fn dollars(figure: Money, threshold: Money) -> Measurement {
    Measurement { figure: Amount::Usd(figure), threshold: Amount::Usd(threshold) }
}
