//! All that is known about Claude Code: its folders, its lines, and what it hands to hooks. Bytes in, facts out.

mod billing;
mod definitions;
mod folders;
mod hook;
mod injection;
mod layout;
mod limits;
pub mod lineage;
mod locate;
mod loose;
pub mod plugins;
mod processes;
mod running_total;
mod schedule;
mod source;
mod tools;
pub mod transcript;
mod usage;

pub use billing::Policy;
pub use folders::{default_folders, desktop_folders, named_folder, projects_in, usual_folder};
pub use hook::{HookAnswer, HookEvent, HookInput, Purpose, is_print_mode, is_prompt};
pub use injection::{NO_TRANSCRIPT_FLAG, inject_hooks};
pub use layout::{FileKind, Role, SessionPaths, is_compactor, may_be_compactor, side_call_type};
pub use limits::{limits_in_status_line, limits_in_usage};
pub use locate::{transcript_of_agent, transcript_of_session};
pub use loose::LooseTranscripts;
pub use processes::{OpenSession, open_sessions, standard_error};
pub use running_total::{running_total_in_status_line, running_total_in_usage};
pub use source::{ClaudeCode, home, own_homes};
pub use tools::tool_kind;
pub use usage::{Breakdown, ContextUsage, NamedTokens};

use super::{json, name};
