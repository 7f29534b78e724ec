//! Holds one session's spawns to their budgets exactly.
//!
//! Transcripts show a spawn only after it has happened, and a burst all at once. So the mod asks here before each.

use std::collections::VecDeque;

use super::{Amount, Budgets, Rule, breach::MINUTE};
use crate::model::{
    text::counted,
    units::{Map, Str, Time},
};

/// The asker's number for one spawn.
pub type Ticket = u64;
type TurnNumber = u64;

pub struct SpawnGate {
    budgets: Budgets,
    latest_turn: TurnNumber,
    /// The turn that each agent's latest round belongs to.
    turn_of: Map<Str, TurnNumber>,
    spawns_in: Map<TurnNumber, usize>,
    /// Oldest first.
    last_minute: VecDeque<Admission>,
    /// Those that have been let through and have not started yet.
    starting: Map<Ticket, TurnNumber>,
}

struct Admission {
    ticket: Ticket,
    time: Time,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpawnDenial {
    pub rule: Rule,
    /// A clause, such as "the budget spawns_per_turn allows 5 agents in this turn".
    pub reason: String,
}

impl SpawnGate {
    pub fn new(budgets: &Budgets) -> SpawnGate {
        SpawnGate {
            budgets: budgets.clone(),
            latest_turn: 0,
            turn_of: Map::default(),
            spawns_in: Map::default(),
            last_minute: VecDeque::new(),
            starting: Map::default(),
        }
    }

    /// The agents of earlier turns go on counting towards those.
    pub fn begin_turn(&mut self) {
        self.latest_turn += 1;
    }

    /// Counts the spawn if it may happen. `parent` is `None` for the main conversation.
    pub fn admit(&mut self, ticket: Ticket, parent: Option<&str>, now: Time) -> Result<(), SpawnDenial> {
        let turn = self.turn_of(parent);
        self.last_minute.retain(|admission| now.since(admission.time) < MINUTE);
        self.check(Rule::SpawnsPerTurn, self.spawns_in.get(&turn).copied().unwrap_or(0), "in this turn")?;
        self.check(Rule::SpawnsPerMinute, self.last_minute.len(), "within a minute")?;
        *self.spawns_in.entry(turn).or_default() += 1;
        self.last_minute.push_back(Admission { ticket, time: now });
        self.starting.insert(ticket, turn);
        Ok(())
    }

    /// What came of an admitted spawn: the new agent, or `None` if Claude Code started none after all.
    pub fn settle(&mut self, ticket: Ticket, agent: Option<&str>) {
        let Some(turn) = self.starting.remove(&ticket) else { return };
        if let Some(agent) = agent {
            self.turn_of.insert(agent.into(), turn);
        } else {
            self.spawns_in.entry(turn).and_modify(|count| *count -= 1);
            self.last_minute.retain(|admission| admission.ticket != ticket);
        }
    }

    /// A round belongs to the turn of whoever started it.
    pub fn wake(&mut self, agent: &str, by: Option<&str>) {
        self.turn_of.insert(agent.into(), self.turn_of(by));
    }

    fn turn_of(&self, agent: Option<&str>) -> TurnNumber {
        agent.and_then(|agent| self.turn_of.get(agent)).copied().unwrap_or(self.latest_turn)
    }

    fn check(&self, rule: Rule, started: usize, span: &str) -> Result<(), SpawnDenial> {
        if self.budgets.limits(rule, None).any(|limit| limit.action.stops() && Amount::Count(started) >= limit.amount) {
            let (agents, budget) = (counted(started as u64, "agent"), rule.name());
            return Err(SpawnDenial { rule, reason: format!("the budget {budget} allows {agents} {span}") });
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gate(budgets: &str) -> SpawnGate {
        SpawnGate::new(&toml::from_str(budgets).unwrap())
    }

    fn admitted(gate: &mut SpawnGate, tickets: std::ops::Range<Ticket>, parent: Option<&str>, now: Time) -> usize {
        tickets.filter(|&ticket| gate.admit(ticket, parent, now).is_ok()).count()
    }

    #[test]
    fn a_burst_gets_exactly_the_limit_and_a_warning_denies_nothing() {
        assert_eq!(admitted(&mut gate("spawns_per_turn = { stop = 5 }"), 0..30, None, Time(0)), 5);
        assert_eq!(admitted(&mut gate("spawns_per_turn = { warn = 5 }"), 0..30, None, Time(0)), 30);
    }

    #[test]
    fn a_spawn_that_failed_leaves_its_place_to_another() {
        let mut gate = gate("spawns_per_turn = { stop = 1 }\nspawns_per_minute = { stop = 1 }");
        assert_eq!(admitted(&mut gate, 0..2, None, Time(0)), 1);
        gate.settle(0, None);
        gate.settle(1, None);
        assert_eq!(admitted(&mut gate, 2..5, None, Time(0)), 1);
    }

    #[test]
    fn an_agent_spawns_in_its_own_turn_until_a_later_one_wakes_it() {
        let mut gate = gate("spawns_per_turn = { stop = 2 }");
        admitted(&mut gate, 0..1, None, Time(0));
        gate.settle(0, Some("a1"));
        gate.begin_turn();
        assert_eq!(admitted(&mut gate, 1..5, Some("a1"), Time(0)), 1);
        gate.wake("a1", None);
        assert_eq!(admitted(&mut gate, 5..9, Some("a1"), Time(0)), 2);
    }

    #[test]
    fn the_minute_slides() {
        let mut gate = gate("spawns_per_minute = { stop = 3 }");
        assert_eq!(admitted(&mut gate, 0..2, None, Time(0)), 2);
        assert_eq!(admitted(&mut gate, 2..9, None, Time(59_999)), 1);
        assert_eq!(admitted(&mut gate, 9..20, None, Time(60_000)), 2);
    }
}
