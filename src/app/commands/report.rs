//! `report`.

use std::{
    collections::BTreeSet,
    env,
    io::{BufWriter, Write, stdout},
    process::ExitCode,
};

use anyhow::{Error, Result};
use tracing::{error, warn};

use super::{access::Access, is_closed_pipe};
use crate::{
    app::config::{self, Settings},
    base::{PROGRAM, When, clock},
    engine::{history::History, watch},
    model::{
        pricing,
        text::{counted, listed},
        units::{Str, Window},
    },
    present::report::{Presentation, Report, Request, Server, TeamReport, Verdict},
    sources,
};

/// How many unpriced models get a warning of their own, and how many more are named.
const EXPLAINED_MODELS: usize = 2;
const NAMED_MODELS: usize = 10;

pub fn run(settings: &Settings, mut request: Request) -> Result<ExitCode> {
    request.filter.asking_session = sources::asking_session();
    let request = &request;
    let window = When::window(settings.options.since, request.until).map_err(Error::msg)?;
    request.until.and_then(|until| until.minutes_warning("--until")).inspect(|warning| warn!("{warning}"));
    request.idle_flags(|flag| settings.flags.has(flag)).iter().for_each(|warning| warn!("{warning}"));
    let mut presentation =
        Presentation { currency: settings.currency(), width: terminal_width(), ..Default::default() };
    let mut out = BufWriter::new(stdout().lock());
    if let Some(server) = Server::at(&request.team)? {
        TeamReport::fetch(&server, request, window, clock::now())?.write(&presentation, &mut out)?;
        out.flush()?;
        return Ok(ExitCode::SUCCESS);
    }
    settings.folders.problems().iter().for_each(|problem| warn!("{problem}"));
    let mut access = Access::to_look(settings)?;
    access.insists = request.fail_over.is_some();
    access.catch_up_or_warn()?;
    access.ingest_lock = None;

    let mut history = access.history()?;
    history.context.window = window;
    let mut report = Report::new(&history, request)?;
    report.budgets = settings.options.budgets.clone();
    report.limits = settings.limits_beside(access.store.folder()).with_unassigned().current(history.context.clock.now);
    presentation.labels = settings.labels.clone();
    report.presentation = presentation;

    match report.write(&mut out).and_then(|()| Ok(out.flush()?)) {
        // A reader that leaves early must not turn the verdict into a success.
        Err(failure) if request.fail_over.is_some() && is_closed_pipe(&failure) => {}
        written => written?,
    }
    unpriced_warnings(&report.unpriced(), settings).iter().for_each(|warning| warn!("{warning}"));
    config::unfollowed_hints(settings).iter().for_each(|hint| warn!("{hint}"));
    let skipped: u64 = access.store.skipped_lines()?.values().sum();
    if skipped > 0 {
        let lines = counted(skipped, "line");
        warn!("skipped {lines} of the transcripts, so calls may be missing; `{PROGRAM} doctor` says why");
    }
    let Some(ceiling) = request.fail_over else { return Ok(ExitCode::SUCCESS) };
    let verdict = ceiling.judge(report.sessions(), doubts(&access, &history, &report, request, skipped)?);
    if let Verdict::Over(why) | Verdict::Untrusted(why) = &verdict {
        error!("{why}");
    }
    Ok(verdict.exit_code().into())
}

/// What may have kept calls out of the report, apart from what its sessions say of themselves.
fn doubts(access: &Access, history: &History, report: &Report, request: &Request, skipped: u64) -> Result<Vec<String>> {
    let mut doubts = access.settings.folders.problems();
    if let unreadable @ 1.. = watch::unreadable(&access.homes) {
        doubts.push(format!("{} cannot be read", counted(unreadable as u64, "file")));
    }
    let whole = history.within(Window::ALL);
    if doubts.is_empty() && report.sessions().is_empty() && Report::new(&whole, request)?.sessions().is_empty() {
        doubts.push("no session matches, at any time".to_owned());
    }
    // The store does not know in which session a line was skipped. Claude Code's own total makes up for lost calls.
    if skipped > 0
        && report.sessions().iter().any(|session| session.balance.is_none())
        && report.sessions().len() == whole.summaries()?.len()
    {
        doubts.push(format!("{} could not be read", counted(skipped, "line")));
    }
    Ok(doubts)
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
