//! `export`: sends all closed work that an endpoint has not taken yet, and exits.

use std::{
    process::ExitCode,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use tracing::{error, info, warn};

use super::access::Access;
use crate::{
    app::{config::Settings, serve},
    export::{
        delivery::{Pass, SpanSender},
        metrics::Registry,
        otlp::{Backoff, Client, Signal},
    },
    model::{text::counted, units::Time},
};

/// It gives up after this many failures in a row, or once nothing will have been taken for this long.
const TRIES: u32 = 5;
const LONGEST_WAIT: Duration = Duration::from_secs(70);

pub fn run(settings: &Settings) -> Result<ExitCode> {
    let [traces, metrics] =
        [Signal::Traces, Signal::Metrics].map(|signal| settings.endpoint(signal)?.map(Client::new).transpose());
    let (traces, metrics) = (traces?, metrics?);
    settings.ignored_variables().into_iter().chain(settings.folders.problems()).for_each(|note| warn!("{note}"));
    ensure!(
        traces.is_some() || metrics.is_some(),
        "there is nowhere to send to; give --otlp-endpoint, such as http://localhost:4318"
    );

    let mut access = Access::open(settings)?;
    // A span cannot be put right later, so none is made from a store that may be half filled.
    access.insists = true;
    access.catch_up()?;
    access.wait_for_quiet()?;
    let registry = metrics.is_some().then(|| access.book()).transpose()?;
    access.ingest_lock = None;

    let traces_taken = traces.map_or(Ok(true), |client| send_traces(&access, &client))?;
    let metrics_taken = metrics.zip(registry).is_none_or(|(client, registry)| push_metrics(&registry, &client));
    Ok(if traces_taken && metrics_taken { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn send_traces(access: &Access, client: &Client) -> Result<bool> {
    let since = access.settings.options.since.map_or(Time(0), |since| since.start);
    let mut sender = SpanSender::new(&access.store, client, access.settings.span_style(), since);
    let (context, began) = (access.history()?.context, Instant::now());
    let (mut all, mut backoff, mut taken) = (Pass::default(), Backoff::default(), began);
    loop {
        let pass = sender.pass(&context, true)?;
        if pass.sent > 0 {
            (backoff, taken) = (Backoff::default(), Instant::now());
        }
        all = Pass { sent: all.sent + pass.sent, refused: all.refused + pass.refused, ..pass };
        match all.obstacle.as_ref().map(|obstacle| backoff.next(obstacle.after)) {
            Some(pause) if backoff.failures < TRIES && taken.elapsed() + pause <= LONGEST_WAIT => thread::sleep(pause),
            _ => break,
        }
    }

    let sent = format!("sent {} to {}", counted(all.sent as u64, "span"), client.endpoint);
    match &all.obstacle {
        Some(obstacle) => {
            let waiting = counted(sender.waiting(&context)?, "span");
            error!("{sent}; {waiting} could not be sent: {}. They wait in the store for the next export", obstacle.why);
        }
        None if all.refused > 0 => {
            error!("{sent}, but it refused {}; {} still open", all.refused, counted(all.open_turns as u64, "turn"))
        }
        None => info!("{sent} in {:.1?}; {} still open", began.elapsed(), counted(all.open_turns as u64, "turn")),
    }
    Ok(all.obstacle.is_none() && all.refused == 0)
}

fn push_metrics(registry: &Registry, client: &Client) -> bool {
    let mut backoff = Backoff::default();
    while let Err((why, after)) = serve::push(registry, client) {
        let pause = backoff.next(after);
        if backoff.failures >= TRIES || pause > LONGEST_WAIT {
            error!("cannot push metrics to {}: {why}", client.endpoint);
            return false;
        }
        thread::sleep(pause);
    }
    info!("pushed metrics to {}", client.endpoint);
    true
}
