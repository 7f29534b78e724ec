//! Stopping by hand and by a budget, and the status line.

mod allowances;
mod budgets;
mod checkpoints;
mod codex;
mod halt;
mod hook;
#[cfg(unix)]
mod jobs;
mod limits;
mod mishaps;
mod notify;
mod pane;
#[cfg(unix)]
mod plugin;
mod policy;
mod reach;
mod receiver;
#[cfg(unix)]
mod service;
mod shared_budgets;
mod statusline;
mod stop;
pub mod world;
