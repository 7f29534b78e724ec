//! A session's runaway signs, budgets and halt, for the band, the pane and the page. It only reads.

use std::collections::BTreeMap;

use super::{
    Action, Amount, Ban, Budgets, Limit, Orders, RecordedLimits, Rule,
    budgets::{
        ProjectKey,
        breach::{MINUTE, raised},
        enforcer::RECENT,
        periods::PeriodFigure,
    },
    costs::Costs,
    notify::Thresholds,
    orders::Note,
    signs::signs,
};
use crate::{
    model::{
        tree::{Agent, Owner, Party, SessionIndex, Tree},
        units::{Key, Money, Time},
    },
    view::{BudgetUnit, BudgetUse, Content, Guarding, Halt, Id, RunawaySign, Timestamp},
};

#[derive(Clone, Debug)]
pub struct Lookout {
    budgets: Budgets,
    thresholds: Thresholds,
    orders: Orders,
    limits: RecordedLimits,
}

/// What a rule counts, for one subject.
struct Figure<'t> {
    subject: Key,
    used: Amount,
    agent: Option<&'t Agent>,
    /// Set for a period: the project whose sessions it adds up, if not all. It belongs only to that project's limits.
    sum_for: Option<Option<ProjectKey>>,
}

impl<'t> Figure<'t> {
    fn new(subject: Key, used: Amount, agent: Option<&'t Agent>) -> Figure<'t> {
        Figure { subject, used, agent, sum_for: None }
    }
}

impl Lookout {
    pub fn new(budgets: &Budgets, thresholds: Thresholds, orders: Orders) -> Lookout {
        Lookout { budgets: budgets.clone(), thresholds, orders, limits: RecordedLimits::default() }
    }

    pub fn with_limits(self, limits: RecordedLimits) -> Lookout {
        Lookout { limits, ..self }
    }

    pub fn guarding(&self, tree: &Tree, session: SessionIndex, now: Time) -> Guarding {
        let id = &*tree.sessions[session].id;
        Guarding {
            signs: self.signs(tree, session, now),
            budgets: self.fullest_budgets(tree, session, now),
            halt: self.orders.halt_of(id, now).map(|order| Halt {
                until: order.until.map(Timestamp),
                ends_at_prompt: order.ban == Ban::HaltUntilPrompt,
                reason: order.reason,
            }),
            can_allow: self.orders.all_on(id).iter().any(|order| order.holds(now) && order.goes_on_with_more()),
            stand_in: !tree.unpriced.is_empty(),
        }
    }

    pub fn signs(&self, tree: &Tree, session: SessionIndex, now: Time) -> Vec<RunawaySign> {
        if !tree.sessions[session].busy {
            return Vec::new();
        }
        let found = signs(tree, &self.thresholds, Content::Descriptions, now - RECENT, now);
        let overdue = found.rounds_at_work.into_iter().filter(|round| now.since(round.start) > round.allowed);
        let all = found.signs.into_iter().chain(overdue.map(|round| round.sign));
        let mut signs: Vec<RunawaySign> = all
            .filter(|sign| tree.session_of(sign.party) == session)
            .map(|sign| RunawaySign {
                id: Id(sign.id()),
                rule: sign.rule,
                agent: tree.agent_of(sign.party).map(|agent| agent.id.to_string()),
                // On the screen, agents go by their tasks.
                text: match tree.agent_of(sign.party).and_then(|agent| agent.description.as_ref()) {
                    Some(task) if !sign.is_of_session => format!("“{task}” {}.", sign.behaviour),
                    _ => sign.sentence(tree, Content::Descriptions),
                },
                label: sign.label,
            })
            .collect();
        // The band has room for one, and a lost message is the least urgent.
        signs.sort_by_key(|sign| (sign.rule == "lost_messages", sign.rule, sign.id.0));
        signs
    }

    /// Each limit that is passed, once for every agent that has passed it.
    pub fn passed_budgets(&self, tree: &Tree, session: SessionIndex, now: Time) -> Vec<BudgetUse> {
        let mut passed = Vec::new();
        self.each_budget(tree, session, now, |_, found| passed.extend((found.used >= found.limit).then_some(found)));
        passed
    }

    /// One for each rule and action.
    fn fullest_budgets(&self, tree: &Tree, session: SessionIndex, now: Time) -> Vec<BudgetUse> {
        let mut fullest: BTreeMap<_, BudgetUse> = BTreeMap::new();
        self.each_budget(tree, session, now, |kind, found| {
            if fullest.get(&kind).is_none_or(|known| found.used / found.limit > known.used / known.limit) {
                fullest.insert(kind, found);
            }
        });
        fullest.into_values().collect()
    }

    fn each_budget(
        &self,
        tree: &Tree,
        session: SessionIndex,
        now: Time,
        mut take: impl FnMut((Rule, Action), BudgetUse),
    ) {
        if self.budgets.is_empty() {
            return;
        }
        let (allowances, costs, location) =
            (self.orders.allowances(), Costs::of(tree), tree.sessions[session].location());
        for &rule in Rule::ALL.iter().filter(|&&rule| self.budgets.lowest(rule).is_some()) {
            for Figure { subject, used, agent, sum_for } in self.figures(tree, &costs, session, rule, now) {
                let limits = self.budgets.limits_in(&location, rule, agent.map(|agent| &*agent.agent_type));
                for limit in limits.into_iter().filter(|limit| sum_for.is_none_or(|summed| summed == limit.project)) {
                    take(
                        (rule, limit.action),
                        budget_use(rule, raised(subject, rule, limit, &allowances), used, agent),
                    );
                }
            }
        }
    }

    fn figures<'t>(
        &self,
        tree: &'t Tree,
        costs: &Costs,
        index: SessionIndex,
        rule: Rule,
        now: Time,
    ) -> Vec<Figure<'t>> {
        let session = &tree.sessions[index];
        let of_session = |used| vec![Figure::new(Key::of(&session.id), used, None)];
        let latest_turn = session.turns.last().map(|&turn| (Owner::Turn(turn), &tree.turns[turn]));
        let own_rounds = || tree.rounds.iter().filter(|round| tree.turns[round.turn].session == index);
        let of_running_rounds = |nothing: Amount, used: &dyn Fn(Owner, &Agent) -> Amount| {
            let running = tree.open.iter().filter(|&&owner| tree.work(owner).busy);
            let figures = running.filter_map(|&owner| {
                let agent = tree.agent_of(tree.party(owner)).filter(|agent| agent.session == index)?;
                Some(Figure::new(tree.work(owner).key, used(owner, agent), Some(agent)))
            });
            of_session(nothing).into_iter().chain(figures).collect()
        };
        match rule {
            Rule::RoundUsd => {
                of_running_rounds(Amount::Usd(Money::ZERO), &|owner, _| Amount::Usd(costs.since_start(owner)))
            }
            Rule::RoundsPerAgent => of_running_rounds(Amount::Count(0), &|_, agent| Amount::Count(agent.rounds.len())),
            Rule::TurnUsd => Vec::from_iter(
                latest_turn
                    .map(|(owner, turn)| Figure::new(turn.work.key, Amount::Usd(costs.since_start(owner)), None)),
            ),
            Rule::SessionUsd => {
                of_session(Amount::Usd(tree.owners_of(Party::Main(index)).map(|turn| costs.tree_cost(turn)).sum()))
            }
            Rule::SpawnsPerTurn => {
                let rounds = latest_turn.iter().flat_map(|(_, turn)| &turn.rounds);
                of_session(Amount::Count(rounds.filter(|&&round| tree.rounds[round].is_spawn()).count()))
            }
            Rule::SpawnsPerMinute => of_session(Amount::Count(
                own_rounds().filter(|round| round.is_spawn() && round.work.start > now - MINUTE).count(),
            )),
            Rule::DayUsd | Rule::WeekUsd | Rule::MonthUsd => {
                let noted: Vec<PeriodFigure> =
                    self.orders.read_note(&session.id, Note::PeriodFigures).unwrap_or_default();
                let current = noted.into_iter().filter(|figure| figure.rule == rule.name() && now < figure.until);
                current
                    .map(|figure| Figure {
                        sum_for: Some(figure.project.map(ProjectKey)),
                        ..Figure::new(figure.subject, Amount::Usd(figure.spent), None)
                    })
                    .collect()
            }
            Rule::LimitPercent => {
                let limits = self.limits.current(now).into_iter();
                let own = limits.filter(|limit| limit.coding_agent == session.coding_agent);
                own.flat_map(|limit| of_session(Amount::share(limit.used))).collect()
            }
        }
    }
}

fn budget_use(rule: Rule, limit: Limit, used: Amount, agent: Option<&Agent>) -> BudgetUse {
    BudgetUse {
        rule: rule.name(),
        action: limit.action.name(),
        unit: match limit.amount {
            Amount::Usd(_) => BudgetUnit::Usd,
            Amount::Count(_) => BudgetUnit::Count,
            Amount::Percent(_) => BudgetUnit::Percent,
        },
        limit: limit.amount.as_f64(),
        used: used.as_f64(),
        agent: agent.map(|agent| agent.id.to_string()),
    }
}
