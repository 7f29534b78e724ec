//! Stops agents: by hand, or by a budget. Orders are files, which Claude Code's hook reads.

mod breach;
mod budgets;
mod denials;
mod enforcer;
mod halt;
mod hindsight;
mod hook;
mod limits;
mod lineage;
mod marks;
mod monitor;
pub mod notify;
mod orders;
mod periods;
mod plugin;
mod remedy;
mod served;
mod signs;
mod spawn_gate;
mod targets;
mod warnings;
mod wording;

use anyhow::Result;
pub use breach::{Breach, SharedBreach, Subject, breaches};
pub use budgets::{Action, Amount, Budgets, Limit, Rule};
pub use enforcer::Enforcer;
pub use hindsight::{Hindsight, PastTrip};
pub use hook::{answer, closing_notes};
pub use limits::RecordedLimits;
pub use monitor::Monitor;
pub use orders::{Ban, Order, Orders, Scope};
pub use periods::Spending;
pub use plugin::{Absence, FORMER_PLUGIN, PLUGIN, Reach};
pub use served::Task;
pub use signs::ModSign;
pub use spawn_gate::{SpawnGate, Ticket};

use crate::{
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
    changed.extend(deleted.map(|((target, placed), _)| StopOrder { target, placed, lifted: Time::now() }));
    if !changed.is_empty() {
        store.write(|| changed.iter().try_for_each(|order| store.keep_stop(order)))?;
    }
    Ok(!changed.is_empty())
}
