//! What a person reads: reports in the terminal, the page, the API and the pane.

pub mod doctor;
pub mod pane;
pub mod report;
pub mod statusline;
pub mod web;
