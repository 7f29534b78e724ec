//! `statusline`. Whatever it prints is shown under the user's prompt, so it prints its line or nothing.

use std::{
    io::{Write, stdout},
    path::Path,
};

use super::hook;
use crate::{
    app::config::{Settings, orders_dir},
    base::clock,
    engine::{running_total, session::FollowedSession},
    guard::{Orders, RecordedLimits},
    model::{tree::Detail, units::Time},
    present::statusline::{PostedStatuses, SessionStatus},
    sources::claude::{self, HookInput, SessionPaths},
    store::OlderWriter,
};

/// Without settings or a store it reads the whole session, which is slower and just as right.
pub fn run(settings: Option<&Settings>) -> Option<()> {
    let bytes = hook::input_bytes()?;
    let input = HookInput::parse(&bytes)?;
    let (transcript, now) = (input.transcript?, clock::now());
    let show = |status: &SessionStatus, advice: &str| {
        let currency = settings.map(Settings::currency).unwrap_or_default();
        let _ = writeln!(stdout(), "{}{advice}", status.line(&currency));
        let total = claude::running_total_in_status_line(&bytes).filter(|&total| status.lacks(total, now));
        if let Some((settings, total)) = settings.zip(total) {
            let _ = running_total::record(&settings.setup(), &transcript, &input.session, total, now);
        }
        // The limits came with the session's last response, which can be long ago.
        record_limits(&bytes, &transcript, status.last_response.unwrap_or(now).min(now))
    };
    if let Some(status) = settings.and_then(|settings| PostedStatuses::read(&settings.state_dir, &input.session)) {
        return show(&status, "");
    }

    let setup = settings.map(Settings::setup).unwrap_or_default();
    let mut followed = FollowedSession::open(&setup, &transcript, &input.session, Detail::Figures).ok()?;
    followed.look_around(settings.map(|settings| Orders::at(&settings.orders_dir).history()).unwrap_or_default(), now);
    let tree = &followed.refresh(now).tree;
    let session = tree.sessions.iter().find(|session| session.id == input.session);
    let advice = followed.store_fault.as_ref().and_then(advice).unwrap_or_default();
    show(&session.map(|session| SessionStatus::of(tree, session)).unwrap_or_default(), advice);
    followed.keep(now).ok()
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
