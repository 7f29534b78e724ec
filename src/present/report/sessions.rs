//! The list of sessions.

use std::cmp::Reverse;

use serde::Serialize;

use super::{
    Report, format,
    output::{Block, Table},
};
use crate::{engine::history::Summary, model::text::counted, view::Session};

#[derive(Serialize)]
struct Row<'s> {
    #[serde(flatten)]
    session: Session<'s>,
    #[serde(skip)]
    summary: &'s Summary,
}

pub fn costliest(report: &Report, most: usize) -> Block {
    let definitions = &report.history.context.definitions;
    let mut sessions: Vec<&Summary> = report.sessions().iter().collect();
    sessions.sort_by_key(|session| Reverse((session.bill(), session.end)));
    let row = |summary| Row { session: Session::summed_up(summary, definitions), summary };
    let rows: Vec<Row> = sessions.into_iter().take(most).map(row).collect();
    let titles = report.titles(rows.iter().map(|row| row.summary));
    let running = |row: &Row| match row.session.running_agents {
        0 => String::new(),
        agents => format!("{} running", counted(agents, "agent")),
    };
    Table::like("sessions", &rows, &Session::summed_up(&Summary::default(), definitions))
        .id("session", |row| format::short(row.session.id).into())
        .text("title", |row| titles.get(row.session.id).cloned().unwrap_or_default())
        .text("project", |row| row.session.project.into())
        .word("last active", |row| format::local(row.summary.end))
        .optional()
        .figure("turns", |row| row.summary.turns.to_string())
        .optional()
        .figure("agents", |row| row.summary.agents.len().to_string())
        .optional()
        .figure("cost", |row| report.cost(row.summary.bill(), row.session.incomplete))
        .word("", running)
        .finish()
}
