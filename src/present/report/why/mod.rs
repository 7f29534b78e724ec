//! `report --why`: what the money bought, the single things that cost most, and what would have cost less.

mod causes;
mod comparisons;
mod context;
mod findings;
mod savings;
mod token_types;

use anyhow::Result;
pub use causes::{CauseRow, ServerRow, largest_causes};
pub use findings::{MissRow, ResultRow};
pub use token_types::TokenTypeRow;

use super::{Report, output::Block};
use crate::{model, view::Why};

pub fn explain(report: &Report) -> Result<Vec<Block>> {
    let mut sum = model::causes::Why::default();
    report.sessions().iter().for_each(|session| sum.add(&session.why.get()));
    let why = Why::of(&sum).with_subjects(report.history.store)?;
    let sections = [
        Block::section("What the money bought", causes::table(report, &why.causes)),
        context::sizes(report, &why),
        Block::section("Costliest tool results", findings::results(report, why.costly_results)),
        Block::section(findings::misses_heading(&sum), findings::misses(report, why.cache_misses)),
        Block::section("By type of token", token_types::table(report, &why.token_costs)),
        Block::section("By MCP server, for its tools' results", causes::servers(report, &why.causes)),
        context::unused(report, &why.unused),
        comparisons::section(report),
        Block::section("What would have cost less (estimates that overlap)", savings::table(report, &why.savings)),
    ];
    Ok(sections.into_iter().flatten().collect())
}
