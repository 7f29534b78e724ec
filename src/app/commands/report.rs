//! `report`.

use std::{
    collections::BTreeSet,
    env,
    io::{BufWriter, Write, stdout},
};

use anyhow::{Result, ensure};
use tracing::warn;

use super::access::Access;
use crate::{
    app::config::Settings,
    base::PROGRAM,
    model::{
        pricing,
        text::{counted, listed},
        units::{Str, Window},
    },
    present::report::{Presentation, Report, Request},
};

/// How many unpriced models get a warning of their own, and how many more are named.
const EXPLAINED_MODELS: usize = 2;
const NAMED_MODELS: usize = 10;

pub fn run(settings: &Settings, request: &Request) -> Result<()> {
    let window = Window {
        since: settings.options.since.map_or(Window::ALL.since, |since| since.start),
        until: request.until.map_or(Window::ALL.until, |until| until.end),
    };
    ensure!(window.since < window.until, "--since ({}) is not before --until ({})", window.since, window.until);
    request.until.and_then(|until| until.minutes_warning("--until")).inspect(|warning| warn!("{warning}"));
    settings.folders.problems().iter().for_each(|problem| warn!("{problem}"));
    let mut access = Access::to_look(settings)?;
    access.catch_up()?;
    access.ingest_lock = None;

    let mut history = access.history()?;
    history.context.window = window;
    let mut report = Report::new(&history, request)?;
    report.budgets = settings.options.budgets.clone();
    report.presentation =
        Presentation { currency: settings.currency(), width: terminal_width(), labels: settings.labels.clone() };
    let mut out = BufWriter::new(stdout().lock());
    report.write(&mut out)?;
    out.flush()?;
    unpriced_warnings(&report.unpriced(), settings).iter().for_each(|warning| warn!("{warning}"));
    let skipped: u64 = access.store.skipped_lines()?.values().sum();
    if skipped > 0 {
        let lines = counted(skipped, "line");
        warn!("skipped {lines} of the transcripts, so calls may be missing; `{PROGRAM} doctor` says why");
    }
    Ok(())
}

/// A few, however many models there are.
pub fn unpriced_warnings(models: &BTreeSet<&Str>, settings: &Settings) -> Vec<String> {
    let explained = models.iter().take(EXPLAINED_MODELS);
    let others = listed(models.iter().skip(EXPLAINED_MODELS), NAMED_MODELS);
    let others = (!others.is_empty()).then(|| format!("these models have no price either: {others}"));
    explained.map(|model| pricing::unpriced_warning(model, &settings.config_file)).chain(others).collect()
}

/// `None` for a pipe or a file, unless `COLUMNS` is set.
fn terminal_width() -> Option<usize> {
    let named = env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok()).filter(|&columns| columns > 0);
    named.or_else(|| console::Term::stdout().size_checked().map(|(_rows, columns)| columns.into()))
}
