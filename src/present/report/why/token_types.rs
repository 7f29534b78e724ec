//! The cost by type of token.

use schemars::JsonSchema;
use serde::Serialize;

use super::Whole;
use crate::{
    model::{causes::Cause, units::Money},
    present::report::{
        format,
        output::{Block, Table},
    },
    view::{TokenCosts, Usd, is_understated},
};

#[derive(Default, Serialize, JsonSchema)]
pub struct TokenTypeRow {
    /// `input`, `output`, `cache_read` or `cache_write`, or `fees` for web searches and advisors.
    token_type: &'static str,
    /// Null for `fees`.
    tokens: Option<u64>,
    cost_usd: Usd,
    /// The cost is known to be too low.
    incomplete: bool,
}

pub fn table(whole: &Whole, costs: &TokenCosts) -> Block {
    let (spend, bill) = (whole.bill.spend, whole.bill.total());
    let row = |token_type, tokens, cost_usd| TokenTypeRow {
        token_type,
        tokens,
        cost_usd,
        incomplete: is_understated(spend, if token_type == "output" { Cause::Output } else { Cause::Setup }),
    };
    let of_tokens = [costs.input_usd, costs.output_usd, costs.cache_read_usd, costs.cache_write_usd];
    let types = spend.tokens.by_kind().into_iter().zip(of_tokens);
    let mut rows: Vec<TokenTypeRow> = types.map(|((name, tokens), cost)| row(name, Some(tokens), cost)).collect();
    rows.push(row("fees", None, costs.fees_usd));
    rows.retain(|row| row.tokens > Some(0) || row.cost_usd.0 > Money::ZERO);
    Table::of("token_types", &rows)
        .word("type", |row| row.token_type.replace('_', " "))
        .figure("tokens", |row| row.tokens.map(format::tokens).unwrap_or_default())
        .figure("cost", |row| whole.currency.cost(row.cost_usd.0, row.incomplete))
        .figure("share", |row| format::share(row.cost_usd.0, bill))
        .finish()
}
