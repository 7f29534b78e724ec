//! What would have cost less.

use crate::{
    present::report::{
        Report,
        output::{Block, Table},
    },
    view::{Saving, SavingKind, Usd},
};

/// There is one for each type of agent and each model, and they must not crowd out the other kinds.
const USUAL_CHEAPER_MODELS: usize = 2;

pub fn table(report: &Report, savings: &[Saving]) -> Block {
    let blank = Saving {
        kind: SavingKind::HourCache,
        agent_type: None,
        change: String::new(),
        saving_usd: Usd::default(),
        assumption: "",
        how: String::new(),
    };
    let mut cheaper_models = 0..report.request.rows(USUAL_CHEAPER_MODELS);
    let shown =
        savings.iter().filter(|saving| saving.kind != SavingKind::CheaperModel || cheaper_models.next().is_some());
    let shown: Vec<&Saving> = shown.take(report.request.rows(usize::MAX)).collect();
    Table::like("savings", &shown, &blank)
        .figure("saves", |saving| report.cost(saving.saving_usd.0, false))
        .text("change", |saving| saving.change.clone())
        .note("assumes", |saving| saving.assumption.into())
        .note("how", |saving| saving.how.clone())
        .finish()
}
