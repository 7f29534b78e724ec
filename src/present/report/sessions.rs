//! The list of sessions.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    Report, format,
    output::{Block, Table},
};
use crate::{
    engine::history::Summary,
    model::text::counted,
    view::{Timestamp, Usd},
};

#[derive(Default, Serialize, JsonSchema)]
pub struct SessionRow<'s> {
    id: &'s str,
    project: &'s str,
    /// The name that the user gave it, or else the one that Claude Code made up.
    title: Option<&'s str>,
    start: Timestamp,
    /// Its last sign of life.
    end: Timestamp,
    turns: u64,
    agents: u64,
    running_agents: u64,
    /// Of its main conversation and its agents.
    cost_usd: Usd,
    /// What Claude Code counted for it beyond the calls in its transcripts.
    unattributed_cost_usd: Usd,
    /// The sum of the two costs is known to be too low.
    incomplete: bool,
}

impl<'s> From<&'s Summary> for SessionRow<'s> {
    fn from(session: &'s Summary) -> SessionRow<'s> {
        SessionRow {
            id: &session.id,
            project: &session.project,
            title: session.title.as_deref(),
            start: Timestamp(session.start),
            end: Timestamp(session.end),
            turns: session.turns,
            agents: session.agents.len() as u64,
            running_agents: session.running_agents,
            cost_usd: Usd(session.spend.cost),
            unattributed_cost_usd: Usd(session.unattributed),
            incomplete: session.incomplete,
        }
    }
}

pub fn costliest(report: &Report, most: usize) -> Block {
    let mut sessions: Vec<&Summary> = report.sessions.iter().collect();
    sessions.sort_by_key(|session| Reverse((session.bill(), session.end)));
    let rows: Vec<SessionRow> = sessions.into_iter().take(most).map(SessionRow::from).collect();
    let running = |row: &SessionRow| match row.running_agents {
        0 => String::new(),
        agents => format!("{} running", counted(agents, "agent")),
    };
    Table::of("sessions", &rows)
        .id("session", |row| format::short(row.id).into())
        .text("title", |row| row.title.unwrap_or_default().into())
        .text("project", |row| row.project.into())
        .word("last active", |row| format::local(row.end.0))
        .optional()
        .figure("turns", |row| row.turns.to_string())
        .optional()
        .figure("agents", |row| row.agents.to_string())
        .optional()
        .figure("cost", |row| report.cost(row.cost_usd.0 + row.unattributed_cost_usd.0, row.incomplete))
        .word("", running)
        .finish()
}
