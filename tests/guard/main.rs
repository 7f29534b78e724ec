//! Stopping by hand and by a budget, and the status line.

mod budgets;
mod hook;
mod reach;
mod statusline;
mod stop;
mod world;
