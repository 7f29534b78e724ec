//! How a breach, and what was done about it, is put in the log, in Claude Code and in notifications.

use super::{Action, Breach, Rule, Subject, plan::PlannedOrder};
use crate::{
    guard::{Ban, Scope},
    model::tree::{AgentIndex, Tree},
    view::{
        Content,
        format::{local, short},
    },
};

/// Says which budget was passed, by whom. It holds no task or other text of a model's, since a model will read it.
pub fn reason(tree: &Tree, breach: &Breach, content: Content) -> String {
    let session = short(&tree.sessions[breach.session].id);
    let agent = |agent: AgentIndex| content.agent_id(&tree.agents[agent].id);
    let subject = match breach.subject {
        Subject::Round(round) => {
            format!("round {} of agent {}", tree.rounds[round].number, agent(tree.rounds[round].agent))
        }
        Subject::Agent(index) => format!("agent {}", agent(index)),
        Subject::Turn(turn) => format!("turn {} of session {session}", tree.turns[turn].number),
        Subject::Session => format!("session {session}"),
        Subject::Period(_) => format!("{}'s spend", period(breach.rule)),
        Subject::UsageLimit { window, .. } => format!("the use of the {} limit", window.adjective()),
    };
    let unit = match breach.rule {
        Rule::SpawnsPerMinute | Rule::SpawnsPerTurn => " spawns",
        Rule::RoundsPerAgent => " rounds",
        _ if breach.spent.is_some() && !tree.unpriced.is_empty() => " with a stand-in price",
        _ => "",
    };
    format!("{subject} reached {}{unit}, past {}", breach.reached, budget(tree, breach, content))
}

/// For a period's breach.
pub fn reason_without_sum(tree: &Tree, breach: &Breach, content: Content) -> String {
    format!("{}'s spend went past {}", period(breach.rule), budget(tree, breach, content))
}

fn budget(tree: &Tree, breach: &Breach, content: Content) -> String {
    let location = tree.sessions[breach.session].location();
    let whose = match breach.project.and_then(|project| project.name_in(&location)) {
        Some(project) => format!("project {}'s", content.name(project)),
        None => "the".to_owned(),
    };
    format!("{whose} budget {} of {}", breach.rule.name(), breach.limit)
}

/// What the orders in `placed` do, and what they leave going.
pub fn outcome(tree: &Tree, breach: &Breach, placed: &[PlannedOrder], content: Content) -> String {
    let effects: Vec<String> = placed.iter().map(|planned| effect(tree, breach, planned, content)).collect();
    let mut outcome = match breach.action {
        Action::Warn => return "this budget only warns".to_owned(),
        _ if effects.is_empty() => "no new order is needed".to_owned(),
        _ => effects.join(", "),
    };
    if let Some(until) = breach.subject.until().filter(|_| !effects.is_empty()) {
        outcome += &format!(", until {}", local(until));
    }
    if breach.action == Action::Stop && breach.rule.counts_main() {
        outcome += "; the main conversation goes on, since only `halt` ends it";
    }
    outcome
}

/// The calendar period of a rule that has one.
fn period(rule: Rule) -> &'static str {
    match rule {
        Rule::WeekUsd => "the week",
        Rule::MonthUsd => "the month",
        _ => "the day",
    }
}

fn effect(tree: &Tree, breach: &Breach, planned: &PlannedOrder, content: Content) -> String {
    let agent = content.agent_id(planned.target);
    // A shared budget's reason names no session.
    let session = match breach.subject.until() {
        Some(_) => format!("session {}", short(planned.target)),
        None => "the session".to_owned(),
    };
    let has_agents = breach.rounds.iter().any(|&round| tree.rounds[round].work.busy);
    let is_idle = breach.turns.iter().all(|&turn| !tree.turns[turn].work.busy);
    match (planned.ban, planned.scope) {
        (Ban::Work, Scope::Agent) => format!("stopping agent {agent}"),
        (Ban::Work, Scope::Session) if has_agents => format!("stopping {session}'s agents"),
        (Ban::Work, Scope::Session) => format!("denying {session}'s spawns (no agent is running)"),
        (Ban::SpawnsUntil(_), _) if breach.rule == Rule::SpawnsPerMinute => "denying spawns for a minute".to_owned(),
        (Ban::SpawnsUntil(_), _) => format!("denying {session}'s spawns"),
        (Ban::SpawnsThisTurn, Scope::Agent) => format!("denying the spawns of agent {agent}"),
        (Ban::SpawnsThisTurn, Scope::Session) => "denying spawns for the rest of the turn".to_owned(),
        (Ban::Halt, _) if is_idle => "halting the main conversation from its next turn on".to_owned(),
        (Ban::Halt | Ban::HaltUntilPrompt, _) => "ending the main conversation's turn".to_owned(),
    }
}
