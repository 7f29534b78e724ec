//! `statusline`. Whatever it prints is shown under the user's prompt, so it prints its line or nothing.

use std::{
    io::{Write, stdout},
    path::Path,
    sync::Arc,
};

use super::hook;
use crate::{
    app::config::{Settings, orders_dir},
    claude,
    claude::{HookInput, SessionPaths},
    engine::ingest::SessionFollower,
    guard::RecordedLimits,
    model::{
        pricing::Prices,
        text::counted,
        tree::{Context, Detail, Tree},
        units::{Clock, Money, Time},
    },
    store::{OlderWriter, Store},
    view::Currency,
};

/// Without settings or a store it reads the whole session, which is slower and just as right.
pub fn run(settings: Option<&Settings>) -> Option<()> {
    let bytes = hook::input_bytes()?;
    let input = HookInput::parse(&bytes)?;
    let (transcript, now) = (input.transcript?, Time::now());
    let home = SessionPaths(&transcript).home().unwrap_or(Path::new("")).to_owned();
    let followed = settings.filter(|settings| settings.folders.homes().contains(&home));
    let opened = followed.map(|settings| Store::open(&settings.state_dir));
    let advice = opened.as_ref().and_then(|opened| advice(opened.as_ref().err()?)).unwrap_or_default();
    let store = opened.and_then(Result::ok);

    let open = |store| SessionFollower::open(&transcript, &input.session, store, Detail::Figures);
    let mut follower = open(store.as_ref()).or_else(|_| open(None)).ok()?;
    let built_in = || Prices::with(&Default::default()).ok().map(Arc::new);
    let context = Context {
        clock: Clock { now, ..Clock::default() },
        prices: settings.map(|settings| settings.prices.clone()).or_else(built_in)?,
        processes: claude::processes(&[home]).into(),
        ..Context::default()
    };
    let (snapshot, currency) = (follower.refresh(&context), settings.map(Settings::currency).unwrap_or_default());
    writeln!(stdout(), "{}{advice}", line(&snapshot.tree, &input.session, &currency)).ok()?;
    record_limits(&bytes, &snapshot.tree, now);
    follower.keep(&store?, &followed?.folders, now).ok()
}

/// Any other trouble with the store passes by itself, or is for `doctor` to explain.
fn advice(store_error: &anyhow::Error) -> Option<&'static str> {
    store_error.downcast_ref::<OlderWriter>()?.serve.as_ref().map(|_| " · restart `serve`: it is an older release")
}

/// The figures came with the session's last response, which can be long ago.
fn record_limits(input: &[u8], tree: &Tree, now: Time) -> Option<()> {
    let last_response = tree.calls.iter().map(|call| call.end).max().unwrap_or(now);
    let limits = RecordedLimits::at(&orders_dir(&etcetera::home_dir().ok()?));
    limits.record(&claude::limits_in_status_line(input, last_response.min(now))).ok()
}

fn line(tree: &Tree, id: &str, currency: &Currency) -> String {
    let index = tree.sessions.iter().position(|session| session.id == id);
    let turn = tree.turns.iter().rfind(|turn| Some(turn.session) == index);
    let session = index.map(|index| &tree.sessions[index]);
    let (agents, bill) = session.map(|own| (own.agents.cost, own.bill())).unwrap_or_default();
    let share = if bill == Money::ZERO { 0.0 } else { 100.0 * agents.usd() / bill.usd() };
    format!(
        "{} running · turn {} · agents {share:.0}% of {}",
        counted(session.map_or(0, |session| session.running_agents), "agent"),
        turn.map_or(currency.amount(Money::ZERO), |turn| currency.cost(turn.work.tree_cost, turn.work.tree_incomplete)),
        match tree.unpriced.is_empty() {
            true => currency.cost(bill, session.is_some_and(|session| session.incomplete)),
            false => format!("{} + unpriced", currency.amount(bill)),
        },
    )
}
