//! `statusline`. Whatever it prints is shown under the user's prompt, so it prints its line or nothing.

use std::{
    io::{Write, stdout},
    path::Path,
};

use super::hook;
use crate::{
    app::config::{Settings, orders_dir},
    base::clock,
    guard::{Orders, RecordedLimits},
    model::units::Time,
    present::statusline::{Asked, PostedStatuses},
    sources::claude::{self, HookInput, SessionPaths},
    store::OlderWriter,
};

/// Without settings or a store it reads the whole session, which is slower and just as right.
pub fn run(settings: Option<&Settings>) -> Option<()> {
    let bytes = hook::input_bytes()?;
    let input = HookInput::parse(&bytes)?;
    let (transcript, now) = (input.transcript?, clock::now());
    let running_total = claude::running_total_in_status_line(&bytes);
    let asked = Asked { transcript: &transcript, session: &input.session, running_total, now };
    let setup = settings.map(Settings::setup).unwrap_or_default();
    let (status, store_fault) =
        match settings.and_then(|settings| PostedStatuses::read(&settings.state_dir, &input.session)) {
            Some(posted) => {
                asked.record_total(&setup, &mut posted.clone());
                (posted, None)
            }
            None => asked.status(&setup, settings.map(|settings| Orders::at(&settings.orders_dir)).as_ref()).ok()?,
        };
    let (currency, advice) =
        (settings.map(Settings::currency).unwrap_or_default(), store_fault.as_ref().and_then(advice));
    let _ = writeln!(stdout(), "{}{}", status.line(&currency), advice.unwrap_or_default());
    // The limits came with the session's last response, which can be long ago.
    record_limits(&bytes, &transcript, status.last_response.unwrap_or(now).min(now))
}

/// Any other trouble with the store passes by itself, or is for `doctor` to explain.
fn advice(store_error: &anyhow::Error) -> Option<&'static str> {
    matches!(store_error.downcast_ref(), Some(OlderWriter::Serve(_)))
        .then_some(" · restart `serve`: it is an older release")
}

fn record_limits(input: &[u8], transcript: &Path, read: Time) -> Option<()> {
    let limits = RecordedLimits::of(&orders_dir(&etcetera::home_dir().ok()?), &[SessionPaths(transcript).home()?]);
    limits.record(&claude::limits_in_status_line(input, read)).ok()
}
