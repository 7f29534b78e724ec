//! `doctor`: gathers what its checks look at, and tries the endpoints.

use std::{io::stdout, process::ExitCode};

use anyhow::Result;

use super::access::Access;
use crate::{
    app::config::{self, Settings},
    export::otlp::{Client, Signal},
    guard::Orders,
    present::doctor::{Findings, Level},
    store,
};

/// Fails if something keeps the exporter from doing its job.
pub fn run(settings: &Settings) -> Result<ExitCode> {
    let mut findings = Findings::default();
    findings.add(Level::Ok, format!("claude-agent-exporter {} on {}", env!("CARGO_PKG_VERSION"), std::env::consts::OS));
    let mut configs = settings.config_files.iter().filter(|file| file.path.exists()).peekable();
    if configs.peek().is_none() {
        let config = settings.config_file.display();
        findings.add(Level::Ok, format!("no config file; none is needed, and it would be {config}"));
    }
    configs.for_each(|file| findings.add(Level::Ok, format!("config: {}", file.path.display())));
    settings.folders.problems().into_iter().for_each(|problem| findings.add(Level::Problem, problem));
    config::unfollowed_hints(settings).into_iter().for_each(|hint| findings.add(Level::Ok, hint));
    if let Err(fault) = check_store(&mut findings, settings) {
        findings.add(Level::Problem, store::explain(&fault));
    }
    for signal in Signal::ALL {
        if let Err(fault) = try_endpoint(&mut findings, settings, signal) {
            findings.add(Level::Problem, format!("{fault:#}"));
        }
    }
    settings.ignored_variables().into_iter().for_each(|note| findings.add(Level::Note, note));
    let orders = Orders::at(&settings.orders_dir);
    findings.plugin(&settings.folders, &settings.claude_homes(), &settings.options.budgets, &orders);
    match settings.notification_senders() {
        Ok(senders) => senders.iter().for_each(|sender| findings.notifications(sender)),
        Err(fault) => findings.add(Level::Problem, format!("{fault:#}")),
    }
    findings.write(&mut stdout().lock())?;
    Ok(if findings.has_problem() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn check_store(findings: &mut Findings, settings: &Settings) -> Result<()> {
    let mut access = Access::to_look(settings)?;
    access.store.verify()?;
    access.catch_up()?;
    access.ingest_lock = None;
    findings.folders(&access.homes, access.store.folder(), &settings.state_dir);
    findings.history(&access.history()?, &settings.options.budgets, &settings.config_file)
}

/// An empty request shows whether the address, TLS and credentials are right, and leaves nothing behind.
fn try_endpoint(findings: &mut Findings, settings: &Settings, signal: Signal) -> Result<()> {
    let Some(endpoint) = settings.endpoint(signal)? else {
        if signal == Signal::Traces {
            findings.add(Level::Note, "no traces are sent; to send them, give --otlp-endpoint");
        }
        return Ok(());
    };
    let client = Client::new(endpoint)?;
    match client.probe() {
        Ok(_) => findings.add(Level::Ok, format!("{} takes a request", client.endpoint)),
        Err(error) => findings.add(Level::Problem, format!("{} takes no request: {error}", client.endpoint)),
    }
    Ok(())
}
