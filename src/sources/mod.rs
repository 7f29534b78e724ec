//! The coding agents whose files are read, each behind [`Source`]. Bytes in, facts out.

pub mod claude;
pub mod codex;
mod commits;
mod dates;
mod definitions;
mod folders;
mod json;
mod parser;
pub mod projects;
mod source;
pub mod text;

use std::path::Path;

pub use dates::plausible_dates;
pub use definitions::DefinitionFiles;
pub use folders::{Folders, Home};
pub use parser::{LineId, Output, Parser, Skip, SourceFile, Start};
pub use source::{Advice, FileForm, FolderKind, SessionFiles, Source};

use crate::model::{
    fact::CodingAgent,
    text::{clipped, plain},
    tree::Process,
    units::{ApiId, Str},
};

pub const ALL: [&dyn Source; 2] = [&claude::ClaudeCode, &codex::Codex];

pub fn of(coding_agent: CodingAgent) -> &'static dyn Source {
    ALL.into_iter().find(|source| source.coding_agent() == coding_agent).expect("each coding agent has a source")
}

/// Rises whenever any source's parser version does.
pub fn parser_generation() -> u32 {
    ALL.iter().map(|source| source.parser_version()).sum()
}

/// Where the files of the session with this main transcript lie, if it can be followed alone.
pub fn session_files(transcript: &Path) -> Option<SessionFiles> {
    ALL.iter().find_map(|source| source.session_files(transcript))
}

/// The id of the session that has started this program, if a coding agent has.
pub fn asking_session() -> Option<String> {
    ALL.iter().find_map(|source| std::env::var(source.session_variable()).ok().filter(|id| !id.is_empty()))
}

/// Sorted, so that two looks can be compared.
pub fn processes(homes: &[Home]) -> Vec<Process> {
    let mut processes: Vec<Process> = homes.iter().flat_map(|home| home.source().processes(&home.path)).collect();
    processes.sort();
    processes
}

/// A name or id as it is kept: bounded, and safe for any label, log or terminal.
fn name(text: &str) -> Str {
    if is_plain_name(text) { text.into() } else { plain(&clipped(text, 200)).into() }
}

fn api_id(text: &str) -> ApiId {
    if is_plain_name(text) { text.into() } else { name(text).as_str().into() }
}

fn is_plain_name(text: &str) -> bool {
    text.len() <= 200 && text.bytes().fold(true, |all, byte| all & (b' '..=b'~').contains(&byte))
}
