//! The cost by the size of the context, and the parts of the setup that were never used.

use crate::{
    model::units::Money,
    present::report::{
        Report, format,
        output::{Block, Table},
    },
    view::{ContextSize, UnusedOffer, Why},
};

const USUAL_ROWS: usize = 8;

pub fn sizes(report: &Report, why: &Why) -> Vec<Block> {
    let round = |tokens: u32| format!("{}k", tokens / 1000);
    let range = |row: &ContextSize| match (row.from_tokens, row.to_tokens) {
        (0, Some(to)) => format!("under {}", round(to)),
        (from, Some(to)) => format!("{} to {}", round(from), round(to)),
        (from, None) => format!("{} or more", round(from)),
    };
    let is_too_low = report.bill.spend.is_incomplete();
    let table = Table::of("context_sizes", &why.context_sizes)
        .word("tokens", range)
        .figure("calls", |row| row.calls.to_string())
        .figure("cost", |row| report.cost(row.cost_usd.0, is_too_low))
        .figure("share", |row| format::share(row.cost_usd.0, report.bill.total()))
        .figure("each call", |row| report.cost(Money(row.cost_usd.0.0 / row.calls.max(1)), is_too_low))
        .figure("cache reads", |row| format::share(row.cache_read_usd.0, row.cost_usd.0));
    let largest =
        format!("By size of the context, which grew to {} tokens", format::tokens(why.largest_context_tokens.into()));
    let session = why.largest_context_session.filter(|_| report.sessions().len() > 1);
    let place = session.map(|id| format!(" in {}", format::short(id))).unwrap_or_default();
    Block::section(largest + &place, table.finish())
}

pub fn unused(report: &Report, all: &[UnusedOffer]) -> Vec<Block> {
    let shown = &all[..report.request.rows(USUAL_ROWS).min(all.len())];
    let table = Table::of("unused", shown)
        .text("name", |row| row.name.into())
        .word("kind", |row| row.kind.noun().into())
        .figure("sessions", |row| row.sessions.to_string())
        .figure("tokens", |row| row.tokens.map_or("unknown".into(), |tokens| format::tokens(tokens.into())))
        .figure("cost", |row| row.cost_usd.map_or("unknown".into(), |cost| report.cost(cost.0, false)));
    let cut = (shown.len() < all.len()).then(|| format!(", the costliest {} of {}", shown.len(), all.len()));
    Block::section(format!("In the setup and never used (estimates){}", cut.unwrap_or_default()), table.finish())
}
