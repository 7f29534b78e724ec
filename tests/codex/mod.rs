//! Codex's files, and all that follows from them.

mod doctor;
mod folders;
mod mishaps;
pub mod outputs;
mod properties;
mod rare_lines;
pub mod recordings;
