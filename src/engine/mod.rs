//! Watches and reads the files, keeps each family's tree current, and books the ledger.

pub mod history;
pub mod ingest;
pub mod ledger;
pub mod trees;
pub mod watch;
