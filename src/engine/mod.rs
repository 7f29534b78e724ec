//! Watches and reads the files, keeps each family's tree current, and books the ledger.

mod billing;
pub mod forgetting;
pub mod history;
pub mod ingest;
pub mod ledger;
pub mod limits;
pub mod privacy;
mod recent;
pub mod repository;
pub mod running_total;
pub mod scanning;
pub mod serving;
pub mod session;
mod setup;
pub mod surroundings;
pub mod trees;
pub mod watch;

pub use recent::RecentFiles;
pub use setup::Setup;
