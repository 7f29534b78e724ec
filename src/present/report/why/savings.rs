//! What would have cost less.

use crate::{
    present::report::{
        Report,
        output::{Block, Table},
    },
    view::{Saving, SavingKind, Usd},
};

const USUAL_ROWS: usize = 5;

pub fn table(report: &Report, savings: &[Saving]) -> Block {
    let blank = Saving {
        kind: SavingKind::HourCache,
        agent_type: None,
        change: String::new(),
        saving_usd: Usd::default(),
        assumption: "",
        how: String::new(),
    };
    Table::like("savings", &savings[..report.request.rows(USUAL_ROWS).min(savings.len())], &blank)
        .figure("saves", |saving| report.cost(saving.saving_usd.0, false))
        .text("change", |saving| saving.change.clone())
        .note("assumes", |saving| saving.assumption.into())
        .note("how", |saving| saving.how.clone())
        .finish()
}
