//! `stop`.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{Write, stdout},
    path::PathBuf,
};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use tracing::warn;

use super::access::Access;
use crate::{
    app::config::{Settings, orders_dir},
    base::{PROGRAM, clock},
    engine::history::Summary,
    guard::{Ban, Order, Orders, OutOfReach, PluginStatus, Scope},
    model::{
        text::{clipped, listed, plain},
        units::{Money, Str},
    },
    present::report::format,
    sources,
    sources::claude::{
        default_folders,
        lineage::{is_agent_id, is_session_id, without_file_prefix},
        transcript_of_session,
    },
    view::{find_agent, find_id, find_session},
};

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Stop")]
pub struct Request {
    /// The agent's id, or the start of a known one
    #[arg(required_unless_present_any = ["list", "all"])]
    id: Option<String>,
    /// ID is a session's, or `last`: stop all of its agents
    #[arg(long)]
    session: bool,
    /// Why; the agent and its parent read it
    #[arg(long, value_name = "TEXT", conflicts_with = "lift")]
    reason: Option<String>,
    /// End it at once, in mid-response or mid-command, without a report
    #[arg(long, conflicts_with = "lift")]
    now: bool,
    /// With --session: end the main conversation's turn too, and each later one
    #[arg(long, requires = "session", conflicts_with = "lift")]
    halt: bool,
    /// List the orders that stand
    #[arg(long, conflicts_with_all = ["id", "session", "reason", "lift", "now"])]
    list: bool,
    /// Take back your orders on ID, or without any a budget's, which then no longer holds there
    #[arg(long)]
    lift: bool,
    /// Let the work that a budget stopped on ID go on, for this many more dollars
    #[arg(long, value_name = "USD", value_parser = allowance, conflicts_with_all = ["reason", "now", "halt", "list", "lift"])]
    allow: Option<Money>,
    /// With --lift: take back every order
    #[arg(long, requires = "lift", conflicts_with_all = ["id", "session"])]
    all: bool,
}

/// Only a search for the start of an id needs the settings: a broken config must not keep a runaway going.
pub fn run(settings: Result<Settings>, request: &Request) -> Result<()> {
    let home = etcetera::home_dir().context("cannot find the home folder; set HOME")?;
    let orders = Orders::at(&orders_dir(&home));
    let id = request.id.as_deref().map(str::trim);
    ensure!(id != Some(""), "the id is empty; `{PROGRAM} report --session last` shows the agents' ids");
    let id = id.map(without_file_prefix);
    let homes = settings.as_ref().map_or_else(|_| default_folders(&home), Settings::claude_homes);

    let is_release = request.lift || request.allow.is_some();
    let outcome = match id {
        _ if request.list => list(&orders, &homes),
        Some("last") if request.session && is_release => release(&orders, Some(&session(settings, "last")?), request)?,
        _ if is_release => release(&orders, id, request)?,
        _ => place(&orders, &homes, settings, id.unwrap_or_default(), request)?,
    };
    Ok(writeln!(stdout(), "{outcome}")?)
}

fn allowance(text: &str) -> Result<Money, &'static str> {
    let usd = text.trim().trim_start_matches('$').parse().ok().filter(|usd| (0.01..=1e6).contains(usd));
    usd.map(Money::from_usd).ok_or("write a number of dollars from 0.01 up, such as 5 or 2.50")
}

fn place(
    orders: &Orders,
    homes: &[PathBuf],
    settings: Result<Settings>,
    id: &str,
    request: &Request,
) -> Result<String> {
    if let Some(why) = settings.as_ref().ok().and_then(|settings| out_of_reach(settings, id)) {
        bail!("nothing was stopped: {why}");
    }
    let (scope, target) =
        if request.session { (Scope::Session, session(settings, id)?) } else { (Scope::Agent, agent(settings, id)?) };
    let reason = request.reason.as_deref().filter(|reason| !reason.trim().is_empty());
    let order = Order::new(scope, &target, Ban::Work, reason.unwrap_or("the user asked for it"), clock::now());
    let order = Order { now: request.now, ..order };
    let mut is_new = orders.place(order.clone())?;
    if request.halt {
        is_new |= orders.place(Order { ban: Ban::Halt, ..order.clone() })?;
    }
    if let Some(warning) = PluginStatus::of_order(orders, homes, &order).warning(order.now) {
        warn!("{warning}");
    }
    clear_away(orders, homes);
    let whom = match scope {
        Scope::Agent => format!("Agent {target} and all that it started"),
        Scope::Session if request.halt => format!("The main conversation and the agents of session {target}"),
        Scope::Session => format!("The agents of session {target}"),
    };
    let (are, when) = (if is_new { "are" } else { "were already" }, if order.now { " now" } else { "" });
    Ok(format!("{whom} {are} ordered to stop{when}."))
}

/// Only a user of another coding agent pays for the search, and only for an id that is not plainly Claude Code's.
fn out_of_reach(settings: &Settings, id: &str) -> Option<OutOfReach> {
    let is_claudes = |home: &PathBuf| is_session_id(id) && transcript_of_session(home, id).is_some();
    settings.folders.named.iter().find_map(|home| OutOfReach::of(home.coding_agent))?;
    if is_agent_id(id) || settings.claude_homes().iter().any(is_claudes) {
        return None;
    }
    let sessions = known_sessions(settings).ok()?;
    let found = find_session(&sessions, id, None).or_else(|_| find_agent(&sessions, id)).ok()?;
    let holds = |session: &&Summary| session.id == *found || session.agents.iter().any(|(agent, _)| agent == found);
    OutOfReach::of(sessions.iter().find(holds)?.coding_agent)
}

/// A failure here must not hide what the user asked for.
fn clear_away(orders: &Orders, homes: &[PathBuf]) {
    if let Err(error) = orders.clear_away(homes, clock::now()) {
        warn!("{error:#}");
    }
}

/// Lifts the orders on `id`, or allows more.
fn release(orders: &Orders, id: Option<&str>, request: &Request) -> Result<String> {
    let mut standing = orders.in_force(clock::now());
    standing.retain(|order| order.scope == Scope::Session || !request.session);
    if let Some(id) = id {
        let target = find_id("target", standing.iter().map(|order| &order.target), id)?.cloned();
        let target =
            target.with_context(|| format!("no order names {}; `{PROGRAM} stop --list` shows them", quoted(id)))?;
        standing.retain(|order| order.target == target);
    }
    if let (Some(more), Some(order)) = (request.allow, standing.first()) {
        return orders.allow(&order.target, more, clock::now());
    }
    let (meant, left) = if request.all { (standing, Vec::new()) } else { Order::meant_by_lift(standing) };
    let remark = if meant.iter().any(|order| order.overspend.is_some()) {
        format!("; `{PROGRAM} stop --allow` would have kept one")
    } else {
        String::new()
    };
    orders.take_back(&meant, clock::now())?.iter().for_each(|lost| warn!("{lost}{remark}"));
    let lifted = meant.iter().map(|order| format!("Lifted the order on {} {}.", order.scope.name(), order.target));
    let lines = lifted.chain(left.iter().map(|order| format!("Still in force: {}. {}", order.reason, order.remedy())));
    let lines: BTreeSet<String> = lines.collect();
    Ok(lines.into_iter().reduce(|all, line| format!("{all}\n{line}")).unwrap_or_else(|| "No orders.".to_owned()))
}

fn list(orders: &Orders, homes: &[PathBuf]) -> String {
    clear_away(orders, homes);
    let holding = orders.in_force(clock::now());
    let mut unheard: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for order in &holding {
        if let Some(warning) = PluginStatus::of_order(orders, homes, order).warning(order.now) {
            unheard.entry(warning).or_default().push(format::short(&order.target));
        }
    }
    unheard.iter().for_each(|(warning, targets)| warn!("{}: {warning}", listed(targets, 10)));
    let row = |order: &Order| {
        let ban = match order.ban {
            Ban::Work if order.now => "stop now".to_owned(),
            Ban::Work => "stop".to_owned(),
            Ban::SpawnsUntil(until) => format!("no spawns for {}", format::duration(until.since(clock::now()))),
            Ban::SpawnsThisTurn => "no spawns this turn".to_owned(),
            Ban::Halt => "halt".to_owned(),
            Ban::HaltUntilPrompt => "halt until the next prompt".to_owned(),
        };
        let (on, reason) = (order.scope.name().to_owned(), plain(&order.reason).into_owned());
        vec![on, order.target.to_string(), ban, format::local(order.placed), reason]
    };
    match &holding[..] {
        [] => "No orders.".to_owned(),
        all => format::table(&["on", "id", "order", "placed", "reason"], all.iter().map(row)),
    }
}

fn agent(settings: Result<Settings>, id: &str) -> Result<Str> {
    if let Some(whole) = [id, &id.to_lowercase()].into_iter().find(|id| is_agent_id(id)) {
        return Ok(whole.into());
    }
    ensure!(!is_session_id(id), "{id} is a session's id; add --session to stop all of its agents");
    ensure!(id != "main", "`stop --session ID --halt` ends a main conversation's turn, and stops all of its agents");
    Ok(find_agent(&known_sessions(&settings?)?, id)?.clone())
}

fn session(settings: Result<Settings>, id: &str) -> Result<Str> {
    match id.to_lowercase() {
        whole if is_session_id(&whole) => Ok(whole.into()),
        _ => Ok(find_session(&known_sessions(&settings?)?, id, sources::asking_session().as_deref())?.clone()),
    }
}

fn known_sessions(settings: &Settings) -> Result<Vec<Summary>> {
    let mut access = Access::to_look(settings)?;
    access.catch_up()?;
    access.ingest_lock = None;
    access.history()?.summaries()
}

fn quoted(id: &str) -> String {
    format!("{:?}", clipped(id, 80))
}
