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

use super::{Report, Request, output::Block};
use crate::{
    engine::history::{Spender, Summary},
    model::{self, units::Spend},
    view::{Bill, CauseCost, Currency, TokenCosts, Why},
};

const CAUSES: &str = "What the money bought";
const TOKEN_TYPES: &str = "By type of token";
const SERVERS: &str = "By MCP server, for its tools' results";

/// What the tables of causes and of token types divide.
pub struct Whole<'a> {
    bill: Bill,
    remainder: Spend,
    request: &'a Request,
    currency: &'a Currency,
}

impl<'a> Whole<'a> {
    pub fn new(sessions: &[Summary], bill: Bill, request: &'a Request, currency: &'a Currency) -> Whole<'a> {
        let remainder = sessions.iter().map(|session| session.spend_of(Spender::Remainder)).sum();
        Whole { bill, remainder, request, currency }
    }

    fn of(report: &'a Report) -> Whole<'a> {
        Whole::new(report.sessions(), report.bill, report.request, &report.presentation.currency)
    }
}

/// The sections that need no transcript.
pub fn explain_sums(whole: &Whole, causes: &[CauseCost], token_costs: &TokenCosts) -> Vec<Block> {
    let sections = [
        Block::section(CAUSES, causes::table(whole, causes)),
        Block::section(TOKEN_TYPES, token_types::table(whole, token_costs)),
        Block::section(SERVERS, causes::servers(whole, causes)),
    ];
    sections.into_iter().flatten().collect()
}

pub fn explain(report: &Report) -> Result<Vec<Block>> {
    let mut sum = model::causes::Why::default();
    report.sessions().iter().for_each(|session| sum.add(&session.why.get()));
    let why = Why::of(&sum).with_subjects(report.history.store, &mut Default::default())?;
    let whole = &Whole::of(report);
    let sections = [
        Block::section(CAUSES, causes::table(whole, &why.causes)),
        context::sizes(report, &why),
        Block::section("Costliest tool results", findings::results(report, why.costly_results)),
        Block::section(findings::misses_heading(&sum), findings::misses(report, why.cache_misses)),
        Block::section(TOKEN_TYPES, token_types::table(whole, &why.token_costs)),
        Block::section(SERVERS, causes::servers(whole, &why.causes)),
        context::unused(report, &why.unused),
        comparisons::section(report),
        Block::section("What would have cost less (estimates that overlap)", savings::table(report, &why.savings)),
    ];
    Ok(sections.into_iter().flatten().collect())
}
