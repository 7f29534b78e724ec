//! What may leave the machine: only sessions in the folders that the sender follows, and no project that the config
//! keeps local.
//!
//! The rule acts on facts, before a tree is built. Every sender loads its facts through a [`FactLoader`] with a context
//! [`for_sending`](crate::model::tree::Context::for_sending), so its trees hold nothing that it would have to leave out.

mod folders;
mod loader;
mod served;
mod skipped;

pub use folders::{is_known, is_same_folder, note_folders, visibility};
pub use loader::{FactLoader, sessions_kept_local};
pub use served::{is_served_without, note_served, was_ever_served};
pub use skipped::skipped_lines_to_send;
