//! Usage records: what each turn and round spent on each model in each quarter of an hour, as OTLP log records.
//!
//! A reader takes the highest revision of each id. `cutting` makes the ids, from the transcripts alone, and `revision`
//! orders what different stores say about one id.

mod attributes;
mod cutting;
mod feed;
mod labels;
mod links;
mod revision;

pub use feed::{Receipt, UsageRecords};
