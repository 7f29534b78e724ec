//! The page's stop orders. They are the same orders as those of `stop` and of the budgets.

use std::sync::Arc;

use axum::{
    extract::{Path, Query, State},
    http::StatusCode,
};
use serde::{Deserialize, Serialize};

use super::{
    Site,
    failure::{Answer, Failure, blocking},
};
use crate::{
    base::clock,
    guard::{Ban, Order, OutOfReach, PluginStatus, Scope, USUAL_ALLOWANCE},
    model::units::Str,
};

#[derive(Serialize)]
pub struct StandingOrder {
    /// An agent's id, or a session's.
    target: Str,
    /// The key of the trip that placed it, or nothing for the user.
    by: Option<String>,
    reason: String,
    now: bool,
    /// A budget in dollars has placed it.
    can_allow: bool,
    /// Nothing in the session will carry it out.
    futile: bool,
    warning: Option<String>,
}

#[derive(Deserialize)]
pub struct Urgency {
    #[serde(default)]
    now: bool,
}

impl StandingOrder {
    /// The stop orders on the session and on any agent. The page knows which of the agents are the session's.
    pub fn all(site: &Site, session: &str) -> Vec<StandingOrder> {
        let mut orders = site.orders.in_force(clock::now());
        orders.retain(|order| order.scope == Scope::Agent || order.target == session);
        orders.retain(|order| order.ban == Ban::Work);
        if orders.is_empty() {
            return Vec::new();
        }
        let plugin = PluginStatus::of_session(&site.orders, &site.settings.homes, session);
        let each = orders.into_iter().map(|Order { target, reason, now, overspend, trip, .. }| StandingOrder {
            target,
            reason,
            now,
            by: trip,
            can_allow: overspend.is_some(),
            futile: matches!(plugin, PluginStatus::Absent(_)),
            warning: plugin.warning(now),
        });
        each.collect()
    }
}

pub async fn place(
    State(site): State<Arc<Site>>,
    Path((session, agent)): Path<(String, String)>,
    Query(Urgency { now }): Query<Urgency>,
) -> Answer<StatusCode> {
    blocking(move || {
        let tree = &site.snapshot(&session)?.tree;
        let known = tree.agents.iter().find(|known| known.id == agent).ok_or_else(|| Failure::unknown("agent"))?;
        if let Some(why) = OutOfReach::of(tree.sessions[known.session].coding_agent) {
            return Err(Failure(StatusCode::CONFLICT, format!("The exporter says: {why}.")));
        }
        if !known.busy {
            return Err(Failure(StatusCode::CONFLICT, "This agent has already ended.".into()));
        }
        let order = Order::new(Scope::Agent, &agent, Ban::Work, "the user pressed Stop", clock::now());
        site.orders.place(Order { now, ..order })?;
        Ok(StatusCode::NO_CONTENT)
    })
    .await
}

pub async fn lift(State(site): State<Arc<Site>>, Path((_, target)): Path<(String, String)>) -> Answer<StatusCode> {
    blocking(move || {
        site.orders.take_back(&Order::meant_by_lift(site.orders.on(&target, Ban::Work)).0, clock::now())?;
        Ok(StatusCode::NO_CONTENT)
    })
    .await
}

pub async fn allow_more(State(site): State<Arc<Site>>, Path((_, target)): Path<(String, String)>) -> Answer<String> {
    let refusal = |error| Failure(StatusCode::CONFLICT, format!("The exporter says: {error:#}."));
    blocking(move || site.orders.allow(&target, USUAL_ALLOWANCE, clock::now()).map_err(refusal)).await
}
