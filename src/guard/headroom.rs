//! How much the work that is going on can spend before a budget needs another look.

use super::{Amount, Breach, Budgets, Rule, Subject};
use crate::model::{tree::Tree, units::Money};

/// The least that any dollar limit has left. Those that were passed already do not count.
pub fn headroom(tree: &Tree, budgets: &Budgets) -> Money {
    let rounds = tree.rounds.iter().filter(|round| round.work.busy);
    let rounds =
        rounds.map(|round| (Rule::RoundUsd, Some(&*tree.agents[round.agent].agent_type), round.work.tree_cost));
    let turns = tree.turns.iter().filter(|turn| turn.work.busy).map(|turn| (Rule::TurnUsd, None, turn.work.tree_cost));
    let mut sessions = vec![Money::ZERO; tree.sessions.len()];
    tree.turns.iter().for_each(|turn| sessions[turn.session] += turn.work.tree_cost);
    let sessions = sessions.into_iter().map(|spent| (Rule::SessionUsd, None, spent));

    let left = rounds.chain(turns).chain(sessions).flat_map(|(rule, agent_type, spent)| {
        budgets.limits(rule, agent_type).filter_map(move |limit| match limit.amount {
            Amount::Usd(limit) if spent <= limit => Some(limit - spent),
            _ => None,
        })
    });
    left.min().unwrap_or(Money::MAX)
}

/// Whether a single call could take the breach further.
pub fn can_go_further(tree: &Tree, breach: &Breach) -> bool {
    match breach.subject {
        Subject::Round(round) => tree.rounds[round].work.busy,
        Subject::Agent(agent) => tree.last_round(&tree.agents[agent]).work.busy,
        Subject::Turn(turn) => breach.rule == Rule::TurnUsd && tree.turns[turn].work.busy,
        Subject::Session => breach.rule == Rule::SessionUsd,
        Subject::Period(_) | Subject::UsageLimit { .. } => true,
    }
}
