//! `report`, in the terminal and for scripts.

mod advice;
mod formats;
mod looking_back;
mod outcomes;
mod runs;
mod tables;
pub mod views;
mod why;
