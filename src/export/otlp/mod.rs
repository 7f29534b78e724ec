//! OTLP over HTTP and gRPC: where requests go, and what each answer means for the data in them.

mod client;
mod encode;
mod endpoint;
mod grpc;
mod options;
mod verdict;

pub use client::Client;
pub use encode::{Encoder, parts_of};
pub use endpoint::{Endpoint, Signal, ignored_variables};
pub use options::{Compression, Otlp, Protocol};
pub use verdict::{Backoff, Verdict};

/// Apart from Claude Code's own `claude-code`.
pub const SERVICE: &str = "claude-agents";

pub fn resource(store_id: &str) -> [(&'static str, String); 2] {
    [("service.name", SERVICE.to_owned()), ("service.instance.id", store_id.to_owned())]
}
