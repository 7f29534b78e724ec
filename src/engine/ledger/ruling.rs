//! What the ledger needs to know of the budgets.

use crate::model::units::{Key, Money, Time};

/// A budget that fired. It is given again each time that its tree is, with the same key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trip {
    pub key: Key,
    pub time: Time,
    pub rule: &'static str,
    pub action: &'static str,
}

/// What the budgets make of one tree.
pub struct Ruling {
    pub trips: Vec<Trip>,
    /// Until running work has spent this much more, no further budget can trip by its calls alone.
    pub headroom: Money,
}

impl Ruling {
    pub const UNLIMITED: Ruling = Ruling { trips: Vec::new(), headroom: Money::MAX };
}
