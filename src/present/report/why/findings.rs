//! The single tool results and cache misses that cost most.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    engine::history::Summary,
    model::{causes::Why, fact::MissReason, text::counted},
    present::report::{
        Report, format,
        output::{Block, Table, TableBuilder},
    },
    view::{CacheMiss, CostlyResult},
};

const USUAL_ROWS: usize = 5;

pub type ResultRow<'w> = Finding<'w, CostlyResult<'w>>;
pub type MissRow<'w> = Finding<'w, CacheMiss<'w>>;

#[derive(Default, Serialize, JsonSchema)]
#[schemars(rename = "{T}Row")]
pub struct Finding<'w, T> {
    #[serde(flatten)]
    found: T,
    /// The cost may be too low, since its session used a model without a price.
    incomplete: bool,
    #[serde(skip)]
    session: Option<&'w Summary>,
    #[serde(skip)]
    agent: &'w str,
}

pub fn results<'w>(report: &'w Report, mut results: Vec<CostlyResult<'w>>) -> Block {
    results.truncate(report.request.rows(USUAL_ROWS));
    let rows: Vec<ResultRow> =
        results.into_iter().map(|result| Finding::new(report, result.session, result.agent, result)).collect();
    let table = Table::of("costly_results", &rows)
        .figure("cost", |row| report.cost(row.found.cost_usd.0, row.incomplete))
        .figure("tokens", |row| format::tokens(row.found.tokens))
        .figure("read again", |row| match row.found.read_again {
            0 => "never".into(),
            calls => format!("by {}", counted(calls, "call")),
        })
        .text("tool", |row| row.found.tool.into())
        .path("file or command", |row| row.found.subject.as_deref().unwrap_or("(not on record)").into());
    with_place(report, &rows, table)
}

pub fn misses<'w>(report: &'w Report, mut misses: Vec<CacheMiss<'w>>) -> Block {
    misses.truncate(report.request.rows(USUAL_ROWS));
    let rows: Vec<MissRow> =
        misses.into_iter().map(|miss| Finding::new(report, miss.session, miss.agent, miss)).collect();
    let table = Table::of("cache_misses", &rows)
        .figure("cost", |row| report.cost(row.found.cost_usd.0, row.incomplete))
        .figure("tokens", |row| format::tokens(row.found.tokens))
        .word("why", |row| reason(&row.found))
        .word("when", |row| format::local(row.found.time.0))
        .optional();
    with_place(report, &rows, table)
}

pub fn misses_heading(why: &Why) -> String {
    format!("Costliest cache misses, of {}", why.miss_counts.values().sum::<u64>())
}

impl<'w, T> Finding<'w, T> {
    fn new(report: &'w Report, session: &str, agent: &'w str, found: T) -> Finding<'w, T> {
        let session = report.sessions().iter().find(|known| known.id == session);
        Finding { found, incomplete: session.is_some_and(|session| session.spend.unpriced_tokens > 0), session, agent }
    }
}

/// Adds the columns that say where to look: what `--session` and `--agent` take, and the session's name.
fn with_place<T>(report: &Report, rows: &[Finding<T>], table: TableBuilder<Finding<T>>) -> Block {
    let has_agents = rows.iter().any(|row| row.agent != "main");
    let titles = report.titles(rows.iter().filter_map(|row| row.session));
    let among_others = |row: &Finding<T>, cell: &dyn Fn(&Summary) -> String| {
        row.session.filter(|_| report.sessions().len() > 1).map(cell).unwrap_or_default()
    };
    table
        .id("session", |row| among_others(row, &|session| format::short(&session.id).into()))
        .id("agent", |row| if has_agents { format::short(row.agent) } else { "" }.into())
        .optional()
        .text("title", |row| among_others(row, &|session| titles.get(&*session.id).cloned().unwrap_or_default()))
        .optional()
        .finish()
}

fn reason(miss: &CacheMiss) -> String {
    match miss.reason {
        MissReason::Idle => match miss.idle_seconds / 60 {
            minutes @ 0..120 => format!("after {}", counted(minutes, "idle minute")),
            minutes @ 120..2880 => format!("after {}", counted(minutes / 60, "idle hour")),
            minutes => format!("after {}", counted(minutes / (24 * 60), "idle day")),
        },
        MissReason::Model => "the model changed".into(),
        MissReason::Tools => "the tools changed".into(),
        MissReason::System => "the system prompt changed".into(),
        MissReason::Messages => "earlier messages changed".into(),
        MissReason::Changed => "the context changed".into(),
    }
}
