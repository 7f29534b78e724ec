//! Budgets: their config, where a tree has passed them, and the orders that follow from that.

mod backtest;
pub(super) mod breach;
pub(super) mod enforcer;
pub(super) mod gaps;
mod headroom;
mod misdating;
mod options;
pub(super) mod periods;
pub(super) mod plan;
mod rules;
mod spawn_gate;
pub(super) mod wording;

pub use backtest::{Backtest, PastTrip};
pub use breach::{Breach, SharedBreach, Subject, breaches};
pub use enforcer::Enforcer;
pub use headroom::Headroom;
pub use options::{Budgets, Limit, ListedLimit, ProjectKey};
pub use periods::PeriodSpend;
pub use rules::{Action, Amount, Rule};
pub use spawn_gate::{SpawnGate, Ticket};
