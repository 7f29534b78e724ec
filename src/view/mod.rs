//! What every output reads.

mod currency;
pub mod format;
mod privacy;

pub use currency::{Currency, TOO_LOW};
pub use privacy::Content;
