//! What every output reads.

pub mod format;
mod privacy;

pub use privacy::Content;
