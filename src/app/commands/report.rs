//! `report`.

use std::{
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
    model::text::counted,
    present::{
        doctor::unpriced_warnings,
        report::{Ceiling, Presentation, Report, Request, Server, TeamReport, Verdict},
    },
    sources,
};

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
        let report = TeamReport::fetch(&server, request, window, clock::now())?;
        finish_writing(report.write(&presentation, &mut out), &mut out, request)?;
        return Ok(request.fail_over.map_or(ExitCode::SUCCESS, |ceiling| announce(report.judge(ceiling))));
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

    finish_writing(report.write(&mut out), &mut out, request)?;
    unpriced_warnings(&report.unpriced(), &settings.config_file).iter().for_each(|warning| warn!("{warning}"));
    config::unfollowed_hints(settings).iter().for_each(|hint| warn!("{hint}"));
    let skipped: u64 = access.store.skipped_lines()?.values().sum();
    if skipped > 0 {
        let lines = counted(skipped, "line");
        warn!("skipped {lines} of the transcripts, so calls may be missing; `{PROGRAM} doctor` says why");
    }
    let judge = |ceiling: Ceiling| {
        report.doubts(&settings.folders, &access.homes, skipped).map(|doubts| ceiling.judge(report.sessions(), doubts))
    };
    let code = request.fail_over.map(judge).transpose()?.map_or(ExitCode::SUCCESS, announce);
    // The process ends sooner than thousands of summaries are freed.
    std::mem::forget(report);
    Ok(code)
}

fn finish_writing(written: Result<()>, out: &mut impl Write, request: &Request) -> Result<()> {
    match written.and_then(|()| Ok(out.flush()?)) {
        // A reader that leaves early must not turn the verdict into a success.
        Err(failure) if request.fail_over.is_some() && is_closed_pipe(&failure) => Ok(()),
        written => written,
    }
}

fn announce(verdict: Verdict) -> ExitCode {
    if let Verdict::Over(why) | Verdict::Untrusted(why) = &verdict {
        error!("{why}");
    }
    verdict.exit_code().into()
}

/// `None` for a pipe or a file, unless `COLUMNS` is set.
fn terminal_width() -> Option<usize> {
    let named = env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok()).filter(|&columns| columns > 0);
    named.or_else(|| console::Term::stdout().size_checked().map(|(_rows, columns)| columns.into()))
}
