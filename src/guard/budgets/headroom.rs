//! How much more can be spent before any budget in dollars needs another look at the whole tree.

use serde::{Deserialize, Serialize};

use super::{Amount, Budgets, Limit, Rule, SharedBreach, breach::raised, periods::PeriodFigure};
use crate::{
    guard::{costs::Costs, orders::Allowances},
    model::{
        tree::{Owner, Party, SessionIndex, Tree},
        units::{Key, Money, Window},
    },
};

#[derive(Serialize, Deserialize)]
pub struct Headroom {
    /// For the session's own calls.
    own: Money,
    /// For the calls of all sessions.
    shared: Money,
    pub periods: Vec<PeriodFigure>,
}

const UNLIMITED: Money = Money(u64::MAX);

impl Headroom {
    /// `periods` has each period's figure, with the config's limit. `None` past a limit that stops.
    pub fn of(
        tree: &Tree,
        index: SessionIndex,
        budgets: &Budgets,
        allowances: &Allowances,
        mut periods: Vec<SharedBreach>,
    ) -> Option<Headroom> {
        let (session, costs) = (&tree.sessions[index], Costs::of(tree));
        let left = |rule, subject: Key, spent: Money, agent_type| {
            let limits = budgets.limits_in(&session.location(), rule, agent_type).into_iter();
            limits
                .map(|limit| left_of(raised(subject, rule, limit, allowances), spent))
                .min()
                .unwrap_or(Some(UNLIMITED))
        };
        let total = tree.owners_of(Party::Main(index)).map(|turn| costs.tree_cost(turn)).sum();
        let next_turn = left(Rule::TurnUsd, Key::default(), Money::ZERO, None)?;
        let mut own = next_turn.min(left(Rule::SessionUsd, Key::of(&session.id), total, None)?);
        for owner in tree.open.iter().copied().chain(session.turns.last().copied().map(Owner::Turn)) {
            let agent_type = tree.agent_of(tree.party(owner)).map(|agent| &*agent.agent_type);
            let rule = if agent_type.is_some() { Rule::RoundUsd } else { Rule::TurnUsd };
            own = own.min(left(rule, tree.work(owner).key, costs.since_start(owner), agent_type)?);
        }

        periods.retain(|period| period.limit.holds_in(&session.location()));
        let mut shared = UNLIMITED;
        for period in &periods {
            let limit = raised(period.subject_key(), period.rule, period.limit, allowances);
            shared = shared.min(left_of(limit, PeriodFigure::of(period)?.spent)?);
        }
        Some(Headroom { own, shared, periods: periods.iter().filter_map(PeriodFigure::of).collect() })
    }

    /// For a threshold that is no budget's.
    pub fn limit_to(&mut self, most: Money) {
        self.own = self.own.min(most);
    }

    pub fn holds_on(&self, day: Window) -> bool {
        self.periods.iter().all(|period| day.until <= period.until)
    }

    /// Counts a further cost. `None` if there is no room for it, or it is not known in which periods it counts.
    pub fn take(&mut self, cost: Money, is_own: bool, is_of_today: bool) -> Option<()> {
        // Another session's project is not known here.
        let is_placed = |period: &PeriodFigure| is_of_today && (is_own || period.project.is_none());
        (cost <= self.shared && (cost <= self.own || !is_own) && self.periods.iter().all(is_placed)).then_some(())?;
        (self.shared, self.own) = (self.shared - cost, if is_own { self.own - cost } else { self.own });
        self.periods.iter_mut().for_each(|period| period.spent += cost);
        Some(())
    }
}

/// A limit that only warns has done so, once it is passed.
fn left_of(limit: Limit, spent: Money) -> Option<Money> {
    match limit.amount {
        Amount::Usd(amount) if spent <= amount => Some(amount - spent),
        _ => (!limit.action.stops()).then_some(UNLIMITED),
    }
}
