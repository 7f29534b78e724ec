//! `report`.

use std::io::{BufWriter, Write, stdout};

use anyhow::{Result, ensure};
use tracing::warn;

use super::access::Access;
use crate::{
    app::config::Settings,
    model::{pricing, units::Window},
    present::report::{Report, Request},
};

pub fn run(settings: &Settings, request: &Request) -> Result<()> {
    let window = Window {
        since: settings.options.since.map_or(Window::ALL.since, |since| since.start),
        until: request.until.map_or(Window::ALL.until, |until| until.end),
    };
    ensure!(window.since < window.until, "--since ({}) is not before --until ({})", window.since, window.until);
    settings.folders.problems().iter().for_each(|problem| warn!("{problem}"));
    let mut access = Access::to_look(settings)?;
    access.catch_up()?;
    access.ingest_lock = None;

    let mut history = access.history()?;
    history.context.window = window;
    let mut report = Report::new(&history, request)?;
    report.budgets = settings.options.budgets.clone();
    let mut out = BufWriter::new(stdout().lock());
    report.write(&mut out)?;
    out.flush()?;
    for model in report.unpriced() {
        warn!("{}", pricing::unpriced_warning(model, &settings.config_file));
    }
    Ok(())
}
