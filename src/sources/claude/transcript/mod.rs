//! Turns Claude Code's lines into facts, for every release and any key order. It never fails: a line that cannot be
//! read is counted. Every rule about the format stands in this module, with the releases that need it.

mod content;
mod diff;
mod documents;
mod instructions;
mod line;
mod mail;
mod offers;
mod products;
pub(super) mod reply;
mod results;
mod sizes;
mod system;
pub(super) mod tags;
mod tool_input;
mod tool_output;
mod user;

use std::{mem::discriminant, rc::Rc};

pub use content::line_text;
pub use documents::read_document;
pub use instructions::instructions;
use line::Line;

use super::{FileKind, Role, is_compactor, json, may_be_compactor, name, side_call_type};
use crate::model::{
    fact::{Batch, CodingAgent, Fact, FactKind, Speaker, agent_key, session_key},
    text::clipped,
    units::{Key, Time, Window},
};
use crate::sources::{
    self, LineId, Output, Skip, SourceFile, Start,
    dates::{parse_time, plausible_dates},
    json::records,
};

/// Raise it when lines yield more or better facts: files that still exist are then read again.
pub const PARSER_VERSION: u32 = 3;

/// Collects the facts of some lines of one file.
pub struct Parser {
    role: Rc<Role>,
    /// When the file was made, until a fact has said so.
    created: Option<Time>,
    tie: Option<Key>,
    batches: Vec<Batch>,
    /// Every line, also those that give no fact, if that was asked for.
    lines: Option<Vec<LineId>>,
    dates: Window,
    /// The room that the first batch gets. Facts are large, and a list that grows copies them all.
    expected_facts: usize,
    /// Of each kind of fact that line after line repeats, the latest.
    repeated: Vec<FactKind>,
    /// The key of the main conversation's last line that had an id.
    last_line: Option<Key>,
    /// The facts of the line in hand. It is a field only so that its memory is used again.
    kinds: Vec<FactKind>,
    /// The line in hand holds something implausible.
    is_implausible: bool,
}

impl sources::Parser for Parser {
    fn line(&mut self, offset: u64, bytes: &[u8], _terminated: bool) -> Option<Skip> {
        let damage = records::split::<Line>(bytes, |line, text| self.record(offset, line, text, None));
        damage.or(std::mem::take(&mut self.is_implausible).then_some(Skip::Implausible))
    }

    fn take(&mut self) -> Output {
        let mut batches = std::mem::take(&mut self.batches);
        if let Some((batch, created)) = batches.first_mut().zip(self.created.take()) {
            let kind = FactKind::FileCreated(created);
            batch.facts.push(Fact { line: Key::default(), time: None, offset: 0, speaker: Speaker::Owner, kind });
        }
        Output {
            batches,
            tie: self.tie,
            limits: Vec::new(),
            lines: self.lines.as_mut().map(std::mem::take).unwrap_or_default(),
        }
    }
}

impl Parser {
    pub fn new(role: Role, file: SourceFile, start: Start) -> Parser {
        const BYTES_PER_FACT: u64 = 1500;
        // Only the file holds together the lines of an old release's agent, which can name different sessions.
        let loose_agent = role.agent.as_ref().filter(|_| role.session.is_none());
        let folder = file.path.parent().unwrap_or(file.path).as_os_str().as_encoded_bytes();
        Parser {
            created: file.created.filter(|_| start.offset == 0 && role.agent.is_none()),
            tie: loose_agent.map(|agent| agent_key(agent).with(folder)),
            role: Rc::new(role),
            batches: Vec::new(),
            lines: start.lists_lines.then(Vec::new),
            dates: plausible_dates(file.changed),
            expected_facts: (start.expected_bytes / BYTES_PER_FACT) as usize,
            repeated: Vec::new(),
            last_line: None,
            kinds: Vec::new(),
            is_implausible: false,
        }
    }

    fn record(&mut self, offset: u64, line: &Line, text: &str, echo: Option<(&str, &str)>) {
        let written_in = echo.map(|(session, _)| session).or(line.session_id.get());
        let role = self.role.clone();
        let Some(session) = role.session.as_deref().or(written_in) else { return };
        let speaker = match echo {
            Some((_, agent)) => Speaker::Echo(name(agent)),
            None => self.speaker(line),
        };
        let key = || Key::of(line.uuid.get().unwrap_or(text));
        self.lines.iter_mut().for_each(|lines| {
            lines.push(LineId { session: session_key(&name(session)), agent: role.agent.clone(), key: key() })
        });
        let follows = (role.agent.is_none() && speaker == Speaker::Owner).then(|| self.follows(line)).flatten();
        let mut kinds = std::mem::take(&mut self.kinds);
        match line.kind.get() {
            _ if role.kind == FileKind::Journal => kinds.extend(system::journal_entry(line)),
            _ if role.kind == FileKind::CompactionCalls => kinds.extend(system::compaction_record(line)),
            Some("assistant") => reply::read(line, &mut kinds),
            Some("user") => user::read(line, role.agent.is_some() || speaker != Speaker::Owner, &mut kinds),
            _ => system::read(line, &mut kinds),
        }
        kinds.extend(line.attachment.get().filter(|_| role.agent.is_none()).and_then(offers::listed));
        self.is_implausible |= !kinds.iter().all(FactKind::is_plausible);
        kinds.retain(|kind| kind.is_plausible() && !(matches!(kind, FactKind::Title { .. }) && self.is_repeat(kind)));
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
        if let Some(parent) = follows {
            kinds.insert(0, FactKind::Follows(parent));
        }
        self.surroundings(line, original, &speaker, &mut kinds);
        // The line still counts. Without a date of its own, it takes that of the line before.
        let time = line.timestamp.get().and_then(|stamp| {
            let time = parse_time(stamp, self.dates);
            self.is_implausible |= time.is_none();
            time
        });
        let key = key();
        // Whether such a file is a compaction's or an agent's, only other files can tell.
        let is_doubtful = role.agent.as_deref().is_some_and(may_be_compactor) && speaker == Speaker::Owner;
        let as_compaction = kinds.iter().filter(|kind| is_doubtful && matches!(kind, FactKind::Reply(_))).cloned();
        let facts = &mut self.batch(session).facts;
        facts.extend(as_compaction.map(|kind| Fact { line: key, time, offset, speaker: Speaker::Compactor, kind }));
        facts.extend(kinds.drain(..).map(|kind| Fact { line: key, time, offset, speaker: speaker.clone(), kind }));
        self.kinds = kinds;
    }

    /// The line's parent, unless that is the line before it.
    fn follows(&mut self, line: &Line) -> Option<Key> {
        let before = self.last_line.replace(Key::of(line.uuid.get()?));
        Some(Key::of(line.parent_uuid.get()?)).filter(|&parent| Some(parent) != before)
    }

    fn speaker(&self, line: &Line) -> Speaker {
        let chain = || Speaker::Chain { follows: line.parent_uuid.get().map(Key::of) };
        match self.role.kind {
            FileKind::CompactionCalls => chain(),
            _ if self.role.agent.as_deref().is_some_and(is_compactor) => Speaker::Compactor,
            // 1.0 writes agents into the session's file, without ids.
            FileKind::Transcript | FileKind::SetAside(_) if self.role.agent.is_none() && line.is_sidechain.is_set() => {
                line.agent_id.get().map_or_else(chain, |agent| Speaker::Agent(name(agent)))
            }
            _ => Speaker::Owner,
        }
    }

    fn surroundings(&mut self, line: &Line, original: Option<&str>, speaker: &Speaker, kinds: &mut Vec<FactKind>) {
        let is_main = self.role.agent.is_none() && *speaker == Speaker::Owner;
        // The lead's own lines can name its team, and then itself.
        let teammate = line.agent_name.get().filter(|&agent| is_main && agent != reply::LEAD).zip(line.team_name.get());
        let is_last =
            |path| self.repeated.iter().any(|known| matches!(known, FactKind::WorkingDirectory(own) if own == path));
        let directory = line.cwd.get().filter(|&path| !is_last(path));
        let is_known =
            |release| self.repeated.iter().any(|known| matches!(known, FactKind::Release(own) if own == release));
        let release = line.version.get().filter(|&release| !is_known(release));
        let (names_own_type, side_call) =
            (self.role.agent.is_some(), self.role.agent.as_deref().and_then(side_call_type));
        let mut add = |kind: FactKind| kinds.extend((!self.is_repeat(&kind)).then_some(kind));
        if let Some(directory) = directory {
            add(FactKind::WorkingDirectory(clipped(directory, 4096).into()));
        }
        if let Some(release) = release {
            add(FactKind::Release(name(release)));
        }
        if let Some((agent, team)) = teammate {
            add(FactKind::Teammate { name: name(agent), team: name(team) });
        }
        if is_main && line.session_kind.is("bg") {
            add(FactKind::InBackground);
        }
        // From 2.1.150.
        if let Some(own) = side_call.or(line.attribution_agent.get()).filter(|_| names_own_type) {
            add(FactKind::AgentType(name(own)));
        }
        // For each copied line, so that the facts tell where the copy ends.
        kinds.extend(original.map(|session| FactKind::CopiedFrom(name(session))));
    }

    /// Whether the last fact of this kind was the same.
    fn is_repeat(&mut self, kind: &FactKind) -> bool {
        match self.repeated.iter_mut().find(|known| discriminant(*known) == discriminant(kind)) {
            Some(known) if known == kind => return true,
            Some(known) => known.clone_from(kind),
            None => self.repeated.push(kind.clone()),
        }
        false
    }

    fn batch(&mut self, session: &str) -> &mut Batch {
        if self.batches.last().is_none_or(|batch| batch.session != session) {
            let (agent, run) = (self.role.agent.clone(), self.role.run.clone());
            let facts = Vec::with_capacity(std::mem::take(&mut self.expected_facts));
            self.batches.push(Batch {
                coding_agent: CodingAgent::ClaudeCode,
                session: name(session),
                agent,
                run,
                facts,
            });
        }
        self.batches.last_mut().expect("one was just added")
    }
}

/// The key of a prompt or message, the same in the sender's tool call and in the recipient's file.
fn text_key(text: &str) -> Key {
    Key::of(text.trim())
}
