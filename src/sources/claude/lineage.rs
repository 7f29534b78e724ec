//! Where a session's files say who started whom and who is at work, for a reader that has no store.

use std::{fs, iter::once, path::Path};

use super::{
    FileKind, Role, SessionPaths,
    transcript::{Parser, read_document},
};
use crate::{
    base::{clock, read_head, read_tail},
    model::{
        fact::{Batch, FactKind, Opening, OpeningKind, Stop},
        units::Str,
    },
    sources::{Parser as _, SourceFile, Start},
};

/// Enough for a profile, and for a transcript's first prompt.
const HEAD: u64 = 64 << 10;
/// How much of a transcript is searched for its last step.
const SEARCHED: u64 = 4 << 20;

/// The agent that started this one, given the session's main transcript. `None` if the main conversation did.
pub fn parent_of(transcript: &Path, agent: &str) -> Option<Str> {
    let (folder, name) = (SessionPaths(transcript).folder().join("subagents"), format!("agent-{agent}.meta.json"));
    let runs = once(folder.join("workflows")).flat_map(fs::read_dir).flatten().flatten().map(|run| run.path());
    let profile = once(folder).chain(runs).find_map(|folder| read_head(&folder.join(&name), HEAD))?;
    kinds(read_document(&role(FileKind::Profile), "", &profile, clock::now())).find_map(|kind| match kind {
        FactKind::Profile(profile) => profile.parent,
        _ => None,
    })
}

/// A teammate in a pane is a session of its own, and its hooks carry no agent id (2.1.358).
pub struct Pane {
    pub agent: Str,
    /// How the id of its lead's session begins.
    pub lead: Option<Str>,
}

impl Pane {
    /// `None` if this main transcript is no teammate's.
    pub fn of(transcript: &Path) -> Option<Pane> {
        let head = &read_head(transcript, HEAD)?;
        memchr::memmem::find(head, b"\"teamName\"")?;
        kinds(parse(head)).find_map(|kind| match kind {
            FactKind::Teammate { name, team } => Some(Pane {
                agent: format!("{name}@{team}").into(),
                lead: team.strip_prefix("session-").filter(|start| start.len() == 8).map(Str::from),
            }),
            _ => None,
        })
    }
}

/// Whether the main conversation is at work. `None` if its transcript cannot be read.
pub fn is_in_mid_turn(transcript: &Path) -> Option<bool> {
    let tail = read_tail(transcript, SEARCHED)?;
    let is_at_work = |kind| match kind {
        FactKind::Reply(reply) => Some(reply.stop != Stop::Answered),
        FactKind::ToolResult(_) | FactKind::Opening(Opening { kind: OpeningKind::Prompt, .. }) => Some(true),
        FactKind::Ending(_) | FactKind::EndedByHook | FactKind::Resumed | FactKind::Total(_) => Some(false),
        _ => None,
    };
    Some(kinds(parse(&tail)).filter_map(is_at_work).last() == Some(true))
}

/// Whether it is the whole of an id: `a`, a teammate's name and a dash if it is one, and 16 hex digits.
pub fn is_agent_id(id: &str) -> bool {
    let digits = id.strip_prefix('a').and_then(|rest| rest.rsplit('-').next());
    digits.is_some_and(|digits| digits.len() == 16 && is_hex(digits))
}

/// An agent's id, also if it is given as in the name of its transcript.
pub fn without_file_prefix(id: &str) -> &str {
    id.strip_prefix("agent-").unwrap_or(id)
}

/// A task's id begins with a letter for its kind. Shells and workflows have others.
pub fn is_agent_task(id: &str) -> bool {
    id.starts_with('a')
}

pub fn is_session_id(id: &str) -> bool {
    id.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && id.split('-').all(is_hex)
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

fn parse(lines: &[u8]) -> Vec<Batch> {
    let file = SourceFile { path: Path::new(""), inner: Path::new(""), changed: clock::now(), created: None };
    let mut parser = Parser::new(role(FileKind::Transcript), file, Start::default());
    lines.split(|&byte| byte == b'\n').for_each(|line| _ = parser.line(0, line, true));
    parser.take().batches
}

fn role(kind: FileKind) -> Role {
    Role { kind, session: Some(Str::default()), agent: None, run: None }
}

fn kinds(batches: impl IntoIterator<Item = Batch>) -> impl Iterator<Item = FactKind> {
    batches.into_iter().flat_map(|batch| batch.facts).map(|fact| fact.kind)
}
