//! Lets a short-lived process bring a tree's figures up to date from the new lines alone.
//!
//! A checkpoint says how far each file had been read when the whole tree was last built. Most later lines only add
//! calls. Two small trees, of a conversation's last call without and with those lines, then show what was added, by the
//! rules that build every tree. Any other line calls for the whole tree again.

use std::{path::Path, time::Duration};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::piece::{self, Piece};
use crate::{
    engine::{
        Setup, billing,
        watch::{Found, LineReader, Root, Scan},
    },
    model::{
        fact::{Batch, Fact, FactKind, InputKind, Speaker, ToolKind, session_key},
        pricing::BillingIndex,
        tree::{Call, Context, Detail, Facts, Liveness, Process, Status, Tree, Work},
        units::{Clock, Key, Map, Spend, Str, Time},
    },
    sources::{self, FileForm, Home},
    store::{Cursor, LastRead, Store},
};

/// The whole tree is built at least this often, since the store, too, can learn something that changes it.
const LONGEST: Duration = Duration::from_secs(10 * 60);
/// A line that is dated further ahead than this was written by another clock.
const CLOCK_SLACK: Duration = Duration::from_secs(60);
/// How many bytes are searched for a file's last call, at each try.
const REACHES: [u64; 3] = [16 << 10, 256 << 10, 4 << 20];

#[derive(Serialize, Deserialize)]
pub struct Checkpoint {
    /// Of what the tree depends on besides the files.
    basis: Key,
    made: Time,
    until: Time,
    /// `None` if the tree was built without the store.
    family: Option<StoredFamily>,
    has_other_sessions: bool,
    /// If set, it also covers the files of all other sessions that have changed since then.
    all_since: Option<Time>,
    /// By the key of each file's path.
    files: Map<u64, ReadPosition>,
}

/// The default stands for a session that the store does not have.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct StoredFamily {
    id: i64,
    epoch: i64,
    revision: i64,
}

#[derive(Serialize, Deserialize)]
struct ReadPosition {
    offset: u64,
    checksum: Key,
    stamp: Key,
}

/// What has happened since a checkpoint.
pub struct Progress {
    pub steps: Vec<Step>,
    /// The store has new facts of the session. They can be running totals, which no file holds.
    pub has_stored_news: bool,
}

/// The new lines of one conversation. Both trees begin with the last call before those.
pub struct Step {
    pub session: Str,
    /// `None` for the main conversation.
    pub agent: Option<Str>,
    pub before: Tree,
    pub after: Tree,
}

impl Checkpoint {
    /// `cursors` say how far the files were read for the `tree`.
    pub(in crate::engine) fn new(
        tree: &Tree,
        context: &Context,
        session: &str,
        store: Option<&Store>,
        cursors: &Map<Key, Cursor>,
        all_since: Option<Time>,
    ) -> Result<Checkpoint> {
        let position = |&Cursor { offset, checksum, stamp, .. }| ReadPosition { offset, checksum, stamp };
        Ok(Checkpoint {
            basis: basis(context, session),
            made: context.clock.now,
            until: context.clock.now + LONGEST,
            family: store.map(|store| StoredFamily::of(store, session)).transpose()?,
            has_other_sessions: tree.sessions.len() > 1,
            all_since,
            files: cursors.iter().map(|(path, cursor)| (path.0, position(cursor))).collect(),
        })
    }

    /// For figures that change with time alone.
    pub fn expire_at(&mut self, time: Option<Time>) {
        self.until = self.until.min(time.unwrap_or(Time::NEVER));
    }

    /// Reads the new lines. After `None` the checkpoint is of no more use, and the whole tree must be built.
    pub fn advance(&mut self, setup: &Setup, transcript: &Path, session: &str, now: Time) -> Option<Progress> {
        let files = sources::session_files(transcript).filter(|_| transcript.is_file())?;
        let context = Context {
            clock: Clock { now, ..Clock::default() },
            prices: setup.prices.clone(),
            processes: sources::processes(std::slice::from_ref(&files.home)).into(),
            ..Context::default()
        };
        ((self.made..self.until).contains(&now) && self.basis == basis(&context, session)).then_some(())?;
        let mut has_stored_news = false;
        if let Some(known) = self.family {
            let family = StoredFamily::of(&Store::open(&setup.state_dir).ok()?, session).ok()?;
            has_stored_news = family != known;
            // Other sessions of the family are known from the store alone.
            let is_same_family = (family.id, family.epoch) == (known.id, known.epoch);
            (is_same_family && !(has_stored_news && self.has_other_sessions)).then_some(())?;
        }
        let homes = if self.all_since.is_some() { setup.folders.homes() } else { vec![files.home.clone()] };
        let mut steps = Vec::new();
        for file in self.changed_files(&homes, [transcript, &files.folder]) {
            let home = homes.iter().rfind(|home| file.path.starts_with(home.root()))?;
            let position = self.files.get_mut(&Found::key_of(&file.path).0)?;
            let (last_call, new) = position.read_on(&file)?;
            if !new.is_empty() {
                let [new] = new.try_into().ok()?;
                steps.push(Step::of(last_call, new, billing::of_home(&setup.prices, &home.path), &context)?);
            }
        }
        Some(Progress { steps, has_stored_news })
    }

    /// `own` are the session's transcript and its folder.
    fn changed_files(&self, homes: &[Home], own: [&Path; 2]) -> Vec<Found> {
        // The basis holds the release, and so the parser's version.
        let last_read =
            |(&path, read): (_, &ReadPosition)| (Key(path), LastRead { stamp: read.stamp, parser: u32::MAX });
        let known = self.files.iter().map(last_read).collect();
        let mut scan = Scan::new(&known);
        for root in homes.iter().map(Root::of) {
            match self.all_since {
                Some(_) => scan.visit(&root, &root.path),
                None => own.into_iter().for_each(|path| scan.visit(&root, path)),
            }
        }
        let since = self.all_since.unwrap_or(Time::MIN);
        scan.found.retain(|file| file.changed >= since || own.iter().any(|path| file.path.starts_with(path)));
        scan.found
    }
}

impl StoredFamily {
    fn of(store: &Store, session: &str) -> Result<StoredFamily> {
        let family = store.family_with(session_key(session))?;
        Ok(family.map_or_else(Default::default, |one| StoredFamily {
            id: one.id,
            epoch: one.epoch,
            revision: one.revision,
        }))
    }
}

impl ReadPosition {
    /// Returns the facts of the last call so far, and the new ones. `None` unless the file has only grown.
    fn read_on(&mut self, file: &Found) -> Option<(Vec<Fact>, Vec<Batch>)> {
        let cursor = Cursor { offset: self.offset, checksum: self.checksum, ..file.cursor_at_start(0) };
        let piece = piece::pieces(file, Some(cursor)).next()?;
        (file.form == FileForm::Lines && piece.cursor.is_some() && piece.range.end == file.len).then_some(())?;
        let (mut reader, mut new) = (LineReader::default(), Vec::new());
        let parsed = piece.read(&mut reader, false, |batch, _| new.push(batch)).ok()?;
        let last_call = if new.is_empty() { Vec::new() } else { last_call(file, self.offset, &mut reader)? };
        ((self.offset, self.checksum), self.stamp) = (parsed.read_to?, file.stamp);
        Some((last_call, new))
    }
}

impl Step {
    /// `None` unless the `new` facts leave the rest of the whole tree as it is.
    fn of(last_call: Vec<Fact>, new: Batch, billing: BillingIndex, context: &Context) -> Option<Step> {
        // An earlier date is that of a line which is written again, or of a clock that was set back.
        let earliest = last_call.first().and_then(|fact| fact.time).unwrap_or(Time::MIN);
        let is_in_time = |fact: &Fact| {
            !matches!(fact.kind, FactKind::Reply(_) | FactKind::Opening(_))
                || fact.time.is_some_and(|time| (earliest..context.clock.now + CLOCK_SLACK).contains(&time))
        };
        new.facts.iter().all(|fact| is_self_contained(fact) && is_in_time(fact)).then_some(())?;
        let (session, agent, mut facts) = (new.session.clone(), new.agent.clone(), Facts::new(Detail::Figures));
        let (coding_agent, run) = (new.coding_agent, new.run.clone());
        facts.add_under(
            billing,
            0,
            Batch { coding_agent, session: session.clone(), agent: agent.clone(), run, facts: last_call },
        );
        let before = Tree::build(&facts, context);
        facts.add_under(billing, 0, new);
        let after = Tree::build(&facts, context);
        // A price can rest on earlier calls, and only the whole tree can tell who started a round.
        (after.unpriced.is_empty() && before.rounds.len() == after.rounds.len()).then_some(Step {
            session,
            agent,
            before,
            after,
        })
    }

    /// Of the calls, without and with the new lines.
    pub fn spends(&self) -> [Spend; 2] {
        [&self.before, &self.after].map(|tree| tree.calls.iter().map(|call| call.spend()).sum())
    }

    /// The time of the first call whose cost the new lines have added or changed.
    pub fn first_change(&self) -> Time {
        let is_known =
            |call: &&Call| self.before.calls.iter().any(|known| (known.key, known.cost) == (call.key, call.cost));
        self.after.calls.iter().find(|call| !is_known(call)).map_or(Time::NEVER, |call| call.time)
    }

    /// The conversation's latest turn or round, if it was running before the new lines and still is.
    pub fn running_work(&self) -> Option<&Work> {
        let [before, after] = [&self.before, &self.after].map(|tree| match self.agent {
            Some(_) => tree.rounds.first().map(|round| &round.work),
            None => tree.turns.last().map(|turn| &turn.work),
        });
        let (before, after) = before.zip(after)?;
        (before.key == after.key && [before.status, after.status] == [Status::Running; 2]).then_some(after)
    }
}

/// The facts from the first line of the last call before `offset`, or all before it if there is no call.
fn last_call(file: &Found, offset: u64, reader: &mut LineReader) -> Option<Vec<Fact>> {
    let call_of = |fact: &Fact| if let FactKind::Reply(reply) = &fact.kind { Some(reply.key()) } else { None };
    REACHES.into_iter().find_map(|reach| {
        let (start, mut facts) = (offset.saturating_sub(reach), Vec::new());
        let piece = Piece { file, range: start..offset, cursor: None, is_first: start == 0, older_file_id: None };
        piece.read(reader, false, |batch, _| facts.extend(batch.facts)).ok()?;
        let last = facts.iter().rev().find_map(call_of);
        let first = facts.iter().position(|fact| last.is_some() && call_of(fact) == last);
        Some(facts.split_off(first.or((start == 0).then_some(0))?))
    })
}

/// Whether the fact says nothing of another conversation, or of an earlier call.
fn is_self_contained(fact: &Fact) -> bool {
    use FactKind::*;
    fact.speaker == Speaker::Owner
        && match &fact.kind {
            Reply(reply) => {
                !reply.compaction
                    && reply.tools.iter().all(|tool| tool.intent.is_none() && tool.kind != ToolKind::Spawn)
            }
            ToolResult(result) => result.effect.is_none(),
            Input(input) => input.kind != InputKind::Summary,
            Opening(_) | Ending(_) | Request(_) | Follows(_) | Aside(_) => true,
            WorkingDirectory(_) | Release(_) | AgentType(_) | Title { .. } | SkillUsed(_) | Offered(_) => true,
            _ => false,
        }
}

/// Whether a process is busy or idle changes with each turn, and the turn's lines show that too.
fn basis(context: &Context, session: &str) -> Key {
    let own = context.processes.iter().filter(|process| process.session == session);
    let state = |process: &Process| Key::of([process.liveness.max(Liveness::Idle) as u8]).and(process.started.0 as u64);
    let processes = own.fold(0, |all, process| all ^ state(process).0);
    context.prices.fingerprint().and(processes).with(env!("CARGO_PKG_VERSION"))
}
