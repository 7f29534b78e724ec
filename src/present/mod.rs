//! What a person reads: reports in the terminal, the page and the API.

pub mod report;
pub mod web;
