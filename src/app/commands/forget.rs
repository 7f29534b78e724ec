//! `forget`: removes old history, or one project, from the store.

use std::io::{Write, stdout};

use anyhow::{Context, Result, ensure};
use clap::{ArgGroup, Args};

use super::access::Access;
use crate::{
    app::config::Settings,
    base::{Lock, PROGRAM, When},
    engine::{
        forgetting::{Forgetting, Unwanted},
        ingest, privacy,
    },
    model::text::counted,
    present::report::format,
    store::Store,
};

#[derive(Args)]
#[command(next_help_heading = "Forget", group(ArgGroup::new("what").required(true)))]
pub struct Request {
    /// The sessions that ended before then: 2026-06-01, 180d. The counters keep their values
    #[arg(long, group = "what", value_name = "DATE|DURATION", value_parser = When::cut_off)]
    before: Option<When>,
    /// This project's sessions and counters, and its name
    #[arg(long, group = "what", value_name = "NAME")]
    project: Option<String>,
    /// Only say how much would go
    #[arg(long)]
    dry_run: bool,
}

pub fn run(settings: &Settings, request: &Request) -> Result<()> {
    let store = Store::open_existing(&settings.state_dir)?;
    // It holds the counters in memory, and would write them back.
    let _alone = store
        .take_serve_lock()?
        .with_context(|| format!("`serve` is using {}; stop it first", store.folder().display()))?;
    store.verify()?;

    // What is on disk is read and counted first, or it would be lost to the counters, or come back at the next start.
    let mut settings = settings.clone();
    let known = store.folders()?;
    settings.folders.named.retain(|named| privacy::is_known(&named.path, &known));
    let mut access = Access::open(&settings)?;
    access.ingest_lock = Some(Lock::wait(store.folder(), ingest::LOCK)?);
    access.book()?;

    let project = request.project.as_deref().unwrap_or_default();
    let (unwanted, which) = match request.before {
        Some(before) => (Unwanted::Before(before.start), format!("that ended before {}", format::local(before.start))),
        None => (Unwanted::Project(project), "and the project's counters".to_owned()),
    };
    let mut forgetting = Forgetting::of(access.history()?, unwanted)?;
    ensure!(
        request.before.is_some() || !forgetting.is_empty(),
        "the store knows no project {project:?}; `{PROGRAM} report --by project` lists them"
    );
    if !request.dry_run {
        forgetting.carry_out(&store)?;
        store.vacuum().context("they are forgotten, but their bytes are still in the file")?;
    }
    let done = if request.dry_run { "Would forget" } else { "Forgot" };
    Ok(writeln!(stdout(), "{done} {} {which}.", counted(forgetting.session_count(), "session"))?)
}
