//! Units, facts, prices and the tree. Pure: no I/O, no clock, and no field name of Claude Code's.

pub mod causes;
pub mod fact;
pub mod limits;
pub mod pricing;
pub mod text;
pub mod tree;
pub mod units;
