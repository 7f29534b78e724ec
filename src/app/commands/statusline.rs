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
pub fn run(settings: Option<&Settings>) {
    let Some(bytes) = hook::input_bytes() else { return };
    let Some(HookInput { transcript: Some(transcript), session, .. }) = HookInput::parse(&bytes) else { return };
    let now = clock::now();
    let running_total = claude::running_total_in_status_line(&bytes);
    let asked = Asked { transcript: &transcript, session: &session, running_total, now };
    let setup = settings.map(Settings::setup).unwrap_or_default();
    let found = match settings.and_then(|settings| PostedStatuses::read(&settings.state_dir, &session)) {
        Some(posted) => {
            asked.record_total(&setup, &mut posted.clone());
            Ok((posted, None))
        }
        None => asked.status(&setup, settings.map(|settings| Orders::at(&settings.orders_dir)).as_ref()),
    };
    let Ok((status, store_fault)) = found else { return };
    let (currency, advice) =
        (settings.map(Settings::currency).unwrap_or_default(), store_fault.as_ref().and_then(advice));
    let _ = writeln!(stdout(), "{}{}", status.line(&currency), advice.unwrap_or_default());
    // The limits came with the session's last response, which can be long ago.
    record_limits(&bytes, &transcript, status.last_response.unwrap_or(now).min(now));
}

/// Any other trouble with the store passes by itself, or is for `doctor` to explain.
fn advice(store_error: &anyhow::Error) -> Option<&'static str> {
    matches!(store_error.downcast_ref(), Some(OlderWriter::Serve(_)))
        .then_some(" · restart `serve`: it is an older release")
}

fn record_limits(input: &[u8], transcript: &Path, read: Time) {
    if let (Ok(user_home), Some(home)) = (etcetera::home_dir(), SessionPaths(transcript).home()) {
        let _ =
            RecordedLimits::of(&orders_dir(&user_home), &[home]).record(&claude::limits_in_status_line(input, read));
    }
}
