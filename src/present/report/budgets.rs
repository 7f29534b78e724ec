//! `report --budgets`: what the configured budgets would have done, and what was spent afterwards.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Serialize;
use tracing::warn;

use super::{
    Report, format,
    output::{Block, Table},
};
use crate::{
    engine::history::History,
    guard::{Amount, Breach, Subject, breaches},
    model::{
        text::{counted, listed, plain},
        tree::{Context, Tree},
        units::{Set, Spend, Window},
    },
    view::{Timestamp, Usd},
};

/// How many trips the table lists, the costliest first.
const ROWS: usize = 25;

#[derive(Default)]
struct Hindsight {
    trips: Vec<TripRow>,
    /// After any stop. A call that lies past several counts once.
    spent_after: Spend,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct TripRow {
    time: Timestamp,
    #[serde(flatten)]
    budget: Budget,
    /// The figure that passed the limit.
    reached: Figure,
    spent_after_usd: Usd,
    /// `spent_after_usd` is known to be too low.
    incomplete: bool,
    session: String,
    project: String,
    /// The turn's number.
    turn: Option<usize>,
    agent: Option<String>,
    /// The round's number.
    round: Option<usize>,
    #[serde(skip)]
    subject: String,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
struct Budget {
    /// The budget's key in the config.
    rule: &'static str,
    action: &'static str,
    limit: Figure,
}

/// Dollars, a count or a percentage.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
enum Figure {
    Usd(Usd),
    Count(usize),
    Percent(u16),
}

#[derive(Default, Serialize)]
struct LimitRow {
    #[serde(flatten)]
    budget: Budget,
    trips: u64,
    spent_after_usd: Usd,
    incomplete: bool,
}

pub fn look_back(report: &Report) -> Result<Vec<Block>> {
    let Hindsight { mut trips, spent_after } = hindsight(report)?;
    if report.request.is_for_programs() {
        trips.truncate(report.request.rows(ROWS));
        return Ok(vec![trips_table(report, &trips)]);
    }
    if trips.is_empty() {
        return Ok(vec![Block::Paragraph("No budget would have tripped in these sessions.".into())]);
    }
    let (times, after) = (counted(trips.len() as u64, "time"), report.cost_of(spent_after));
    let bill = report.cost(report.bill(), report.is_incomplete());
    let verdict = format!("The budgets would have tripped {times}. Of {bill}, agents spent {after} after a stop.");
    let (limits, most) = (limits_table(report, &trips), report.request.rows(ROWS));
    let more = (trips.len() > most).then(|| format!("These are the {most} costliest; `--top all` lists all."));
    trips.sort_by_key(|trip| std::cmp::Reverse(trip.spent_after_usd));
    trips.truncate(most);
    let blocks = [Block::Paragraph(verdict), limits, trips_table(report, &trips)];
    Ok(blocks.into_iter().chain(more.map(Block::Paragraph)).collect())
}

/// Oldest first.
fn hindsight(report: &Report) -> Result<Hindsight> {
    let budgets = &report.budgets;
    ensure!(
        !budgets.is_empty(),
        "no budget is set; add one to the config file, such as `round_usd = {{ stop = 5 }}` under `[budgets]`"
    );
    let ran: Set<&str> =
        report.sessions.iter().flat_map(|session| &session.runs).map(|runs| &*runs.agent_type).collect();
    let unused = budgets.agent_types().filter(|name| !ran.contains(name));
    let unused = listed(unused.map(|name| format!("{:?}", plain(name))), 5);
    if !unused.is_empty() {
        warn!("[budgets.agent_types] names {unused}, and no such agent ran; check its spelling and capitals");
    }
    let (window, ids) = (report.history.context.window, &report.ids);
    // What was spent before the window counts towards a limit too.
    let context = Context { window: Window::ALL, ..report.history.context.clone() };
    let digest = |tree: &Tree| {
        let wanted = super::wanted(ids, tree);
        let mut found = breaches(tree, budgets);
        found.retain(|breach| wanted[breach.session] && window.contains(breach.time));
        let stops = found.iter().filter(|breach| breach.action.stops());
        let calls: Set<usize> = stops.flat_map(|breach| breach.calls_after(tree)).collect();
        let spent_after = calls.into_iter().map(|call| tree.calls[call].spend()).sum();
        Hindsight { trips: found.into_iter().map(|breach| TripRow::new(tree, &breach)).collect(), spent_after }
    };
    let mut all = Hindsight::default();
    History { store: report.history.store, context }.digest(report.families(), digest, |_, some| {
        all.trips.extend(some.trips);
        all.spent_after += some.spent_after;
        Ok(())
    })?;
    all.trips.sort_by_key(|trip| trip.time);
    Ok(all)
}

fn limits_table(report: &Report, trips: &[TripRow]) -> Block {
    let mut limits: BTreeMap<Budget, LimitRow> = BTreeMap::new();
    for trip in trips {
        let row = limits.entry(trip.budget).or_insert(LimitRow { budget: trip.budget, ..LimitRow::default() });
        row.trips += 1;
        row.spent_after_usd.0 += trip.spent_after_usd.0;
        row.incomplete |= trip.incomplete;
    }
    Table::of("limits", &limits.into_values().collect::<Vec<_>>())
        .word("budget", |row| row.budget.rule.into())
        .word("action", |row| row.budget.action.into())
        .figure("limit", |row| row.budget.limit.shown(report))
        .figure("trips", |row| row.trips.to_string())
        .figure("spent after", |row| report.cost(row.spent_after_usd.0, row.incomplete))
        .finish()
}

fn trips_table(report: &Report, trips: &[TripRow]) -> Block {
    Table::of("budgets", trips)
        .word("when", |row| format::local(row.time.0))
        .optional()
        .id("session", |row| format::short(&row.session).into())
        .text("project", |row| row.project.clone())
        .optional()
        .text("what", |row| row.subject.clone())
        .word("budget", |row| row.budget.rule.into())
        .word("action", |row| row.budget.action.into())
        .figure("reached", |row| row.reached.shown(report))
        .figure("spent after", |row| report.cost(row.spent_after_usd.0, row.incomplete))
        .finish()
}

impl TripRow {
    fn new(tree: &Tree, breach: &Breach) -> TripRow {
        let (session, agent) = (&tree.sessions[breach.session], breach.subject.agent(tree));
        let (turn, round) = match breach.subject {
            Subject::Round(round) => (Some(tree.rounds[round].turn), Some(tree.rounds[round].number)),
            Subject::Turn(turn) => (Some(turn), None),
            Subject::Agent(_) | Subject::Session => (None, None),
        };
        let turn = turn.map(|turn| tree.turns[turn].number);
        let subject = match (agent, turn) {
            (Some(agent), _) => {
                let task = agent.description.as_deref().unwrap_or_default();
                format!("{} {} {task}", format::short(&agent.id), agent.agent_type)
            }
            (None, Some(turn)) => format!("turn {turn}"),
            (None, None) => "session".to_owned(),
        };
        let after: Spend = breach.calls_after(tree).map(|call| tree.calls[call].spend()).sum();
        TripRow {
            time: Timestamp(breach.time),
            budget: Budget { rule: breach.rule.name(), action: breach.action.name(), limit: breach.limit.into() },
            reached: breach.reached.into(),
            spent_after_usd: Usd(after.cost),
            incomplete: after.is_incomplete(),
            session: session.id.to_string(),
            project: session.project.to_string(),
            turn,
            agent: agent.map(|agent| agent.id.to_string()),
            round,
            subject,
        }
    }
}

impl Figure {
    fn shown(self, report: &Report) -> String {
        match self {
            Figure::Usd(usd) => report.cost(usd.0, false),
            Figure::Count(count) => count.to_string(),
            Figure::Percent(percent) => format!("{percent}%"),
        }
    }
}

impl From<Amount> for Figure {
    fn from(amount: Amount) -> Figure {
        match amount {
            Amount::Usd(money) => Figure::Usd(Usd(money)),
            Amount::Count(count) => Figure::Count(count),
            Amount::Percent(percent) => Figure::Percent(percent),
        }
    }
}

impl Default for Figure {
    fn default() -> Figure {
        Figure::Count(0)
    }
}
