//! What the ledger needs to know of the budgets.

use crate::model::units::{Key, Time};

/// A budget that fired. It is given again each time that its tree is, with the same key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trip {
    pub key: Key,
    pub time: Time,
    pub rule: &'static str,
    pub action: &'static str,
}
