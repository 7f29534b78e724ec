//! Faults that need real time, signals, mounts or a real Collector. `.ci/faults` runs these.
//!
//! They need Linux, Go, `openssl`, and `unshare` with user namespaces allowed.

#![cfg(target_os = "linux")]

#[path = "../faults/endpoint.rs"]
mod endpoint;
mod kills;
mod load;
mod running;
mod secured;
#[path = "../e2e/servers.rs"]
#[allow(dead_code, reason = "it also holds the servers that only the end-to-end tests use")]
mod servers;
#[path = "../support/mod.rs"]
mod support;
mod surroundings;
mod traffic;
