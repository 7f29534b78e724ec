//! `report --budgets`: what the configured budgets would have done, and what was spent afterwards.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Serialize;
use tracing::warn;

use super::{
    Report, format,
    output::{Block, Table},
};
use crate::{
    guard::{Action, Amount, Backtest, PastTrip, Rule, Subject},
    model::{
        text::{counted, listed, plain},
        units::Set,
    },
    view::{Timestamp, Usd},
};

/// How many trips the table lists, the costliest first.
const ROWS: usize = 25;

#[derive(Default, Serialize, JsonSchema)]
pub struct TripRow {
    time: Timestamp,
    #[serde(flatten)]
    budget: Budget,
    /// The figure that passed the limit.
    reached: Figure,
    /// By the agents that a stop would have ended or prevented.
    spent_after_usd: Usd,
    /// By the main conversation, which only a halt ends.
    main_spent_after_usd: Usd,
    /// What was spent after is known to be too low.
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
    main_spent_after_usd: Usd,
    incomplete: bool,
}

pub fn look_back(report: &Report) -> Result<Vec<Block>> {
    let backtest = backtest(report)?;
    let mut trips: Vec<TripRow> = backtest.trips.iter().map(TripRow::new).collect();
    if report.request.is_for_programs() {
        trips.truncate(report.request.rows(ROWS));
        return Ok(vec![trips_table(report, &trips)]);
    }
    if trips.is_empty() {
        let verdict = Block::Paragraph("No budget would have tripped in these sessions.".into());
        return Ok([verdict].into_iter().chain(caveats(report, &backtest)).collect());
    }
    let (times, after) = (counted(trips.len() as u64, "time"), report.cost_of(backtest.agents_after));
    let bill = report.cost_of_bill(report.bill);
    let mut verdict = format!("The budgets would have tripped {times}. Of {bill}, agents spent {after} after a stop.");
    if backtest.trips.iter().any(|trip| trip.breach.action == Action::Halt) {
        verdict += &format!(" Main conversations spent {} after a halt.", report.cost_of(backtest.main_after_halt));
    }
    let (limits, most) = (limits_table(report, &trips), report.request.rows(ROWS));
    let more = (trips.len() > most).then(|| format!("These are the {most} costliest; `--top all` lists all."));
    trips.sort_by_key(|trip| std::cmp::Reverse(trip.spent_after_usd.0 + trip.main_spent_after_usd.0));
    trips.truncate(most);
    let blocks = [Block::Paragraph(verdict), limits, trips_table(report, &trips)];
    Ok(blocks.into_iter().chain(more.map(Block::Paragraph)).chain(caveats(report, &backtest)).collect())
}

/// What these budgets cannot stop, and what a look back cannot tell.
fn caveats(report: &Report, backtest: &Backtest) -> impl Iterator<Item = Block> {
    let (budgets, mut caveats) = (&report.budgets, Vec::new());
    if backtest.main_after_stop.calls > 0 {
        let spent = report.cost_of(backtest.main_after_stop);
        caveats
            .push(format!("A `stop` cannot end a main conversation, and those spent {spent} after one. `halt` can."));
    } else if budgets.listed().all(|listed| listed.limit.action != Action::Halt) {
        caveats.push("None of these budgets can end a main conversation. Only `halt` can.".into());
    }
    if budgets.has(Rule::LimitPercent) {
        caveats.push("limit_percent was not tried, since transcripts hold no usage limits.".into());
    }
    if !report.unpriced().is_empty() {
        caveats.push("The budgets count a model that has no price at a stand-in price.".into());
    }
    caveats.into_iter().map(Block::Paragraph)
}

fn warn_of_unknown<'n>(table: &str, unknown: impl Iterator<Item = &'n str>) {
    let unknown: BTreeSet<&str> = unknown.collect();
    if !unknown.is_empty() {
        let unknown = listed(unknown.into_iter().map(|name| format!("{:?}", plain(name))), 5);
        warn!("[budgets.{table}] names {unknown}, which these sessions do not have; check its spelling");
    }
}

fn backtest(report: &Report) -> Result<Backtest> {
    let budgets = &report.budgets;
    ensure!(
        !budgets.is_empty(),
        "no budget is set; add one to the config file, such as `round_usd = {{ stop = 5 }}` under `[budgets]`"
    );
    let runs = report.sessions().iter().flat_map(|session| &session.runs);
    let seen: Set<String> = runs.map(|runs| runs.agent_type.as_str().to_lowercase()).collect();
    warn_of_unknown("agent_types", budgets.agent_types().filter(|name| !seen.contains(&name.to_lowercase())));
    let locations: Vec<_> = report.sessions().iter().map(|session| session.location()).collect();
    warn_of_unknown("projects", budgets.idle_projects(&locations));
    Backtest::of(report.history, report.sessions(), budgets)
}

fn limits_table(report: &Report, trips: &[TripRow]) -> Block {
    let mut limits: BTreeMap<Budget, LimitRow> = BTreeMap::new();
    for trip in trips {
        let row = limits.entry(trip.budget).or_insert(LimitRow { budget: trip.budget, ..LimitRow::default() });
        row.trips += 1;
        row.spent_after_usd.0 += trip.spent_after_usd.0;
        row.main_spent_after_usd.0 += trip.main_spent_after_usd.0;
        row.incomplete |= trip.incomplete;
    }
    Table::of("limits", &limits.into_values().collect::<Vec<_>>())
        .word("budget", |row| row.budget.rule.into())
        .word("action", |row| row.budget.action.into())
        .figure("limit", |row| row.budget.limit.shown(report))
        .figure("trips", |row| row.trips.to_string())
        .figure("agents after", |row| report.cost(row.spent_after_usd.0, row.incomplete))
        .figure("main after", |row| report.cost(row.main_spent_after_usd.0, row.incomplete))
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
        .figure("agents after", |row| report.cost(row.spent_after_usd.0, row.incomplete))
        .figure("main after", |row| report.cost(row.main_spent_after_usd.0, row.incomplete))
        .finish()
}

impl TripRow {
    fn new(trip: &PastTrip) -> TripRow {
        let PastTrip { breach, after, turn, round, .. } = trip;
        let subject = match (&trip.agent, turn) {
            (Some(agent), _) => {
                let task = agent.task.as_deref().unwrap_or_default();
                format!("{} {} {task}", format::short(&agent.id), agent.agent_type)
            }
            (None, Some(turn)) => format!("turn {turn}"),
            (None, None) if breach.subject == Subject::Session => "session".to_owned(),
            (None, None) => "all sessions".to_owned(),
        };
        TripRow {
            time: Timestamp(breach.time),
            budget: Budget { rule: breach.rule.name(), action: breach.action.name(), limit: breach.limit.into() },
            reached: breach.reached.into(),
            spent_after_usd: Usd(after.agents.cost),
            main_spent_after_usd: Usd(after.main.cost),
            incomplete: after.agents.is_incomplete() || after.main.is_incomplete(),
            session: trip.session.to_string(),
            project: trip.project.to_string(),
            turn: *turn,
            agent: trip.agent.as_ref().map(|agent| agent.id.to_string()),
            round: *round,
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
