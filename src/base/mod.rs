//! Plumbing that knows nothing of agents: files, locks, threads, programs, the allocator, and the values of options.

mod backoff;
pub mod clock;
pub mod descriptors;
mod files;
pub mod http;
mod lock;
pub mod machine;
pub mod memory;
mod mutex;
pub mod parallel;
pub mod programs;
mod stall;
mod stop;
mod values;

pub use backoff::Backoff;
pub use files::{
    LARGEST_SETTINGS_FILE, folder_key, paths_in, private_file, private_folder, read_head, read_json, read_tail,
    read_text, remove_older, replace_file, write_json,
};
pub use lock::Lock;
pub use mutex::Locked;
pub use stall::{unless_stalled, within};
pub use stop::Stop;
pub use values::{Interval, Secret, When, one_or_more};

pub const PROGRAM: &str = "claude-agent-exporter";
