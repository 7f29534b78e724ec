//! What leaves the machine: Prometheus metrics, and traces over OTLP.

pub mod delivery;
pub mod metrics;
pub mod otlp;
pub mod traces;
