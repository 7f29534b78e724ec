//! Turns Claude Code's lines into facts, for every release and any key order. It never fails: a line that cannot be
//! read is counted. Every rule about the format stands in this module, with the releases that need it.

mod content;
mod diff;
mod documents;
mod line;
pub(super) mod records;
pub(super) mod reply;
mod results;
mod system;
pub(super) mod tags;
mod tool_content;
mod user;

pub use content::{IMAGE, LineText};
pub use diff::Hunk;
pub use documents::read_document;
use line::Line;
pub use reply::hides_placeholders;
pub use tool_content::{FileChange, ToolInput, ToolOutput, edits_files};

use super::{FileKind, Role, json, name, scanner};
use crate::model::{
    fact::{Batch, Fact, FactKind, Speaker},
    text::clipped,
    units::{Key, Time},
};

/// Raise it when lines yield more or better facts: files that still exist are then read again.
pub const PARSER_VERSION: u32 = 1;

/// Why a line, or a part of one, was passed over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Skip {
    Malformed,
    TooDeep,
    TooLong,
}

impl Skip {
    pub const ALL: [Skip; 3] = [Skip::Malformed, Skip::TooDeep, Skip::TooLong];

    pub fn name(self) -> &'static str {
        match self {
            Skip::Malformed => "malformed",
            Skip::TooDeep => "too_deep",
            Skip::TooLong => "too_long",
        }
    }
}

/// Collects the facts of some lines of one file.
pub struct Parser<'r> {
    role: &'r Role,
    batches: Vec<Batch>,
    /// What every line repeats, kept once.
    said: Vec<FactKind>,
    /// Kept between lines for its memory alone.
    kinds: Vec<FactKind>,
}

impl<'r> Parser<'r> {
    pub fn new(role: &'r Role) -> Parser<'r> {
        Parser { role, batches: Vec::new(), said: Vec::new(), kinds: Vec::new() }
    }

    pub fn line(&mut self, offset: u64, bytes: &[u8]) -> Option<Skip> {
        records::split(bytes, |line, text| self.record(offset, line, text, None))
    }

    pub fn finish(self) -> Vec<Batch> {
        self.batches
    }

    fn record(&mut self, offset: u64, line: &Line, text: &str, echo: Option<(&str, &str)>) {
        let written_in = echo.map(|(session, _)| session).or(line.session_id.get());
        let role = self.role;
        let Some(session) = role.session.as_deref().or(written_in) else { return };
        let speaker = match echo {
            Some((_, agent)) => Speaker::Echo(name(agent)),
            None => self.speaker(line),
        };
        let mut kinds = std::mem::take(&mut self.kinds);
        match line.kind.get() {
            _ if role.kind == FileKind::Journal => kinds.extend(system::journal_entry(line)),
            _ if role.kind == FileKind::CompactionCalls => kinds.extend(system::aside(line)),
            Some("assistant") => reply::read(line, &mut kinds),
            Some("user") => user::read(line, role.agent.is_some() || speaker != Speaker::Owner, &mut kinds),
            _ => system::read(line, &mut kinds),
        }
        // 2.1.14 to 2.1.76 repeat a waited-for agent's lines in its parent's file.
        if let (None, Some((agent, inner))) = (echo, system::echo(line)) {
            self.record(offset, &inner, text, Some((session, agent)));
        }
        if kinds.is_empty() && matches!(speaker, Speaker::Chain { .. }) {
            kinds.push(FactKind::Nothing);
        }
        if kinds.is_empty() {
            self.kinds = kinds;
            return;
        }

        let forked_from = line.forked_from.get().and_then(|origin| origin.session_id.get());
        let original = [forked_from, line.request_session_id.get(), written_in];
        let original = original.into_iter().flatten().find(|&id| id != session);
        self.surroundings(line, original, &speaker, &mut kinds);
        let key = Key::of(line.uuid.get().unwrap_or(text));
        let time = line.timestamp.get().and_then(parse_time);
        let facts = &mut self.batch(session).facts;
        facts.extend(kinds.drain(..).map(|kind| Fact { line: key, time, offset, speaker: speaker.clone(), kind }));
        self.kinds = kinds;
    }

    fn speaker(&self, line: &Line) -> Speaker {
        let chain = || Speaker::Chain { follows: line.parent_uuid.get().map(Key::of) };
        match self.role.kind {
            FileKind::CompactionCalls => chain(),
            // 1.0 writes agents into the session's file, without ids.
            FileKind::Transcript if self.role.agent.is_none() && line.is_sidechain.is_set() => {
                line.agent_id.get().map_or_else(chain, |agent| Speaker::Agent(name(agent)))
            }
            _ => Speaker::Owner,
        }
    }

    fn surroundings(&mut self, line: &Line, original: Option<&str>, speaker: &Speaker, kinds: &mut Vec<FactKind>) {
        let is_main = self.role.agent.is_none() && *speaker == Speaker::Owner;
        // The lead's own lines can name its team, and then itself.
        let teammate = line.agent_name.get().filter(|&agent| is_main && agent != reply::LEAD).zip(line.team_name.get());
        let seen_directory = self.said.iter().any(|said| matches!(said, FactKind::WorkingDirectory(_)));
        let directory = line.cwd.get().filter(|_| !seen_directory);
        let mut say = |kind: FactKind| {
            if !self.said.iter().rev().take(16).any(|said| *said == kind) {
                self.said.push(kind.clone());
                kinds.push(kind);
            }
        };
        if let Some(directory) = directory {
            say(FactKind::WorkingDirectory(clipped(directory, 4096).into()));
        }
        if let Some(release) = line.version.get() {
            say(FactKind::Release(name(release)));
        }
        if let Some(session) = original {
            say(FactKind::CopiedFrom(name(session)));
        }
        if let Some((agent, team)) = teammate {
            say(FactKind::Teammate { name: name(agent), team: name(team) });
        }
        // From 2.1.150.
        if let Some(own) = line.attribution_agent.get().filter(|_| self.role.agent.is_some()) {
            say(FactKind::AgentType(name(own)));
        }
    }

    fn batch(&mut self, session: &str) -> &mut Batch {
        if self.batches.last().is_none_or(|batch| batch.session != session) {
            let Role { agent, run, .. } = self.role.clone();
            self.batches.push(Batch { session: name(session), agent, run, facts: Vec::new() });
        }
        self.batches.last_mut().expect("one was just added")
    }
}

/// The key of a prompt or message, the same in the sender's tool call and in the recipient's file.
fn text_key(text: &str) -> Key {
    Key::of(text.trim())
}

fn parse_time(text: &str) -> Option<Time> {
    text.parse::<jiff::Timestamp>().ok().map(Time::from).filter(|time| time.0 > 0)
}
