//! The loops that send traces and push metrics. Each has its own thread, so an endpoint that hangs holds up nothing.

use std::time::Duration;

use anyhow::Result;
use tracing::{info, warn};

use super::Shared;
use crate::{
    export::{
        delivery::SpanSender,
        metrics::{Registry, push_requests},
        otlp::{Backoff, Client, Verdict},
    },
    model::units::Time,
    store,
    store::Store,
};

/// An endpoint's first traces reach this far back, unless `--since` says otherwise.
const LOOK_BACK: Duration = Duration::from_secs(24 * 60 * 60);
const TICK: Duration = Duration::from_secs(1);
const PUSH_INTERVAL: Duration = Duration::from_secs(30);

/// Names each cause once, and says when it is over.
#[derive(Default)]
struct Trouble {
    said: Vec<String>,
    backoff: Backoff,
}

impl Trouble {
    fn report(&mut self, client: &Client, what: &str, why: String, after: Option<Duration>) -> Duration {
        // Causes that differ only in a port number or a count are one.
        let cause: String = why
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| word.len() == 3 || !word.contains(|c: char| c.is_ascii_digit()))
            .collect();
        if self.said.len() < 16 && !self.said.contains(&cause) {
            warn!("cannot send {what} to {}: {why}. They wait in the store, and are tried again", client.endpoint);
            self.said.push(cause);
        }
        self.backoff.next(after)
    }

    fn over(&mut self, client: &Client, what: &str) {
        if !std::mem::take(self).said.is_empty() {
            info!("{} takes {what} again", client.endpoint);
        }
    }
}

pub fn send_traces(shared: &Shared, client: &Client) {
    let (started, mut trouble) = (Time::now(), Trouble::default());
    while !shared.stop.is_set() {
        // The follower tells of the store's troubles.
        if !shared.registry.is_ready() {
            shared.stop.wait(TICK / 10);
        } else if let Err(fault) = keep_sending(shared, client, started, &mut trouble) {
            shared.stop.wait(trouble.report(client, "spans", store::explain(&fault), None));
        }
    }
}

fn keep_sending(shared: &Shared, client: &Client, started: Time, trouble: &mut Trouble) -> Result<()> {
    let store = Store::open(&shared.settings.state_dir)?;
    let since = store.endpoint_since(client.endpoint.key(), started - LOOK_BACK)?;
    let since = shared.settings.options.since.map_or(since, |asked| asked.start);
    let mut sender = SpanSender::new(&store, client, shared.settings.span_style(), since);
    let (mut processes, mut blocked_until) = (None, std::time::Instant::now());
    while !shared.stop.is_set() && shared.registry.is_ready() {
        // The follower's time, not the clock's: after a sleep, nothing closes before it has looked at the files.
        let Some(context) = shared.context() else { return Ok(()) };
        if blocked_until <= std::time::Instant::now() {
            let processes_changed = processes.replace(context.processes.clone()).as_ref() != Some(&context.processes);
            let pass = sender.pass(&context, processes_changed)?;
            match pass.obstacle {
                Some(obstacle) => {
                    // It may not have come to the work that a process's death has closed.
                    processes.take_if(|_| processes_changed);
                    if pass.sent > 0 {
                        trouble.backoff = Backoff::default();
                    }
                    blocked_until =
                        std::time::Instant::now() + trouble.report(client, "spans", obstacle.why, obstacle.after)
                }
                None if pass.sent > 0 => trouble.over(client, "spans"),
                None => {}
            }
            if pass.sent > 10_000 {
                crate::base::memory::release();
            }
        }
        let waiting = if trouble.said.is_empty() { 0 } else { sender.waiting(&context)? };
        let (sent, refused) = store.span_counts()?;
        let mut state = shared.registry.state();
        (state.health.spans_sent, state.health.spans_refused, state.health.spans_waiting) = (sent, refused, waiting);
        drop(state);
        let until_retry = blocked_until.saturating_duration_since(std::time::Instant::now());
        shared.stop.wait(if until_retry.is_zero() { TICK } else { until_retry.min(TICK) });
    }
    Ok(())
}

/// Values are cumulative, so a push that fails is simply replaced by the next. One more is made on the way out.
pub fn push_metrics(shared: &Shared, client: &Client) {
    let interval = shared.settings.options.otlp.metrics_interval.map_or(PUSH_INTERVAL, |interval| interval.0);
    let mut trouble = Trouble::default();
    while !shared.registry.is_ready() && !shared.stop.wait(TICK / 20) {}
    loop {
        let is_last = shared.stop.is_set();
        let pause = match push(&shared.registry, client) {
            Ok(()) => {
                trouble.over(client, "metrics");
                interval
            }
            Err((why, after)) => {
                trouble.report(client, "metrics", why, after).min(after.unwrap_or_default().max(interval))
            }
        };
        if is_last {
            return;
        }
        shared.stop.wait(pause);
    }
}

/// On failure, why, and how long the endpoint asked to be left alone.
pub fn push(registry: &Registry, client: &Client) -> Result<(), (String, Option<Duration>)> {
    let now = Time::now();
    let reading = registry.read(now);
    // Series without a store's id would be everybody's.
    if !reading.identity.labels.contains_key("store_id") {
        return Ok(());
    }
    for request in push_requests(&reading, now) {
        match client.send(request.into()) {
            Verdict::Taken { rejected: 0, .. } => {}
            Verdict::Taken { rejected, why } => {
                return Err((format!("it refused {rejected} data points: {why}"), None));
            }
            Verdict::TooLarge(why) | Verdict::Rejected(why) | Verdict::Failed(why) => return Err((why, None)),
            Verdict::Wait { why, after } => return Err((why, after)),
        }
    }
    registry.delivered(&reading, now);
    Ok(())
}
