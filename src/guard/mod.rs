//! Stops agents, by hand or by a budget, and notifies the user.
//!
//! `budgets` finds breaches in a tree and places orders, `orders` keeps them as files, and `hook` reads those to answer
//! Claude Code. `notify` queues and sends events. A [`Monitor`] drives the budgets and the notifications together,
//! and a [`Lookout`] says how a session stands.

mod budgets;
mod costs;
mod hook;
mod limits;
mod lookout;
mod monitor;
pub mod notify;
mod orders;
mod plugin;
pub mod signs;

use anyhow::Result;
pub use budgets::{
    Action, Amount, Backtest, Breach, Budgets, Enforcer, Limit, ListedLimit, PastTrip, PeriodSpend, Rule, SharedBreach,
    SpawnGate, Subject, Ticket, breaches,
};
pub use hook::{Check, answer, closing_notes};
pub use limits::RecordedLimits;
pub use lookout::Lookout;
pub use monitor::Monitor;
pub use orders::{Ban, ModLock, Note, Order, Orders, Scope, USUAL_ALLOWANCE};
pub use plugin::{Absence, OutOfReach, PLUGIN, PluginStatus};

use crate::{
    base::clock,
    model::{
        tree::StopOrder,
        units::{Map, Time},
    },
    store::Store,
};

/// Copies new and changed stop orders into the store, and says whether there were any.
pub fn record_orders(store: &Store, orders: &Orders) -> Result<bool> {
    let mut kept: Map<_, _> =
        store.stops()?.into_iter().map(|order| ((order.target, order.placed), order.lifted)).collect();
    let mut changed = orders.history();
    changed.retain(|order| kept.remove(&(order.target.clone(), order.placed)) != Some(order.lifted));
    // An order whose file was deleted holds no longer.
    let deleted = kept.into_iter().filter(|(_, lifted)| *lifted == Time::NEVER);
    changed.extend(deleted.map(|((target, placed), _)| StopOrder { target, placed, lifted: clock::now() }));
    if !changed.is_empty() {
        store.write(|| changed.iter().try_for_each(|order| store.keep_stop(order)))?;
    }
    Ok(!changed.is_empty())
}
