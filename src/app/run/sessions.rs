//! Follows the sessions of one `run`: those of Claude Code that it starts, and those of Codex that work meanwhile.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    time::Duration,
};

use anyhow::Result;
use tracing::warn;

use super::{child::Child, session_list::SessionList};
use crate::{
    app::{config::Settings, serve::Follower},
    model::{
        fact::CodingAgent,
        units::{Str, Time},
    },
    sources::{
        Home,
        claude::{self, SessionPaths},
    },
    view::format::short,
};

/// A process's start, as Claude Code notes it, can lie this much before ours.
const SLACK: Duration = Duration::from_secs(1);

pub struct Sessions<'a> {
    pub follower: Follower<'a>,
    settings: &'a Settings,
    session_list: &'a SessionList,
    started: Time,
    /// Their main transcripts, by id. One that was found by its process may have none yet.
    pub transcripts: BTreeMap<Str, Option<PathBuf>>,
    interrupted: BTreeSet<Str>,
    without_hooks: BTreeSet<Str>,
    /// One of them has been halted.
    pub has_halted: bool,
}

impl<'a> Sessions<'a> {
    pub fn new(
        follower: Follower<'a>,
        settings: &'a Settings,
        session_list: &'a SessionList,
        started: Time,
    ) -> Sessions<'a> {
        Sessions {
            follower,
            settings,
            session_list,
            started,
            transcripts: BTreeMap::new(),
            interrupted: BTreeSet::new(),
            without_hooks: BTreeSet::new(),
            has_halted: false,
        }
    }

    /// Finds the sessions in which no hook runs, as under `--bare`, by their processes. A halt interrupts those.
    pub fn look_at_processes(&mut self, child: &mut Child, now: Time) {
        let Some(monitor) = &self.follower.monitor else { return };
        for home in self.settings.claude_homes() {
            for open in claude::open_sessions(&home) {
                if self.session_list.has(&open.id)
                    || open.started + SLACK < self.started
                    || !child.is_or_started(open.process)
                {
                    continue;
                }
                self.transcripts.entry(open.id.clone()).or_default();
                if monitor.must_interrupt(&home, &open, now) && self.interrupted.insert(open.id.clone()) {
                    warn!("no hook runs in session {}, so its Claude Code is interrupted", short(&open.id));
                    child.interrupt(open.process);
                }
            }
        }
    }

    /// Notes a halt, and logs what a terminal would have shown: `claude -p` prints nothing of a hook's.
    pub fn look_for_halts(&mut self, now: Time) {
        let Some(monitor) = &self.follower.monitor else { return };
        self.has_halted |= self.session_list.has_halt() || monitor.has_halted(self.transcripts.keys(), now);
        for (id, transcript) in &self.transcripts {
            monitor.take_unlogged_warnings(id).iter().for_each(|warning| warn!("{warning}"));
            // The hooks enter a session before its first line is written.
            let lacks_hooks = transcript.is_some() && !self.session_list.has(id);
            if lacks_hooks && !self.settings.options.budgets.is_empty() && self.without_hooks.insert(id.clone()) {
                warn!(
                    "Claude Code runs none of this command's hooks in session {}, so only `halt` can act there",
                    short(id)
                );
            }
        }
    }

    /// Reads what is new, and enforces the budgets.
    pub fn step(&mut self, now: Time) -> Result<()> {
        self.transcripts.extend(self.session_list.sessions().map(|(id, transcript)| (id, Some(transcript))));
        for (id, transcript) in self.transcripts.iter_mut().filter(|(_, transcript)| transcript.is_none()) {
            *transcript = self.settings.claude_homes().iter().find_map(|home| claude::transcript_of_session(home, id));
        }
        let sessions = || self.transcripts.values().flatten().map(|transcript| SessionPaths(transcript));
        let homes: BTreeSet<PathBuf> = sessions().filter_map(|session| session.home().map(Into::into)).collect();
        let mut paths: BTreeSet<PathBuf> =
            sessions().flat_map(|session| [session.0.to_owned(), session.folder()]).collect();
        // Nothing says which of Codex's sessions the command has started.
        let mut of_codex = self.settings.folders.homes();
        of_codex.retain(|home| home.coding_agent == CodingAgent::Codex);
        paths.extend(of_codex.iter().map(Home::root));
        let homes: Vec<Home> = homes.into_iter().map(claude::home).chain(of_codex).collect();
        for new in homes.iter().filter(|home| !self.follower.ingester.homes.contains(home)) {
            if !self.settings.may_send_from()(new) {
                warn!("{} is not in the config's claude_dir, so nothing of it is sent", new.path.display());
            }
        }
        self.follower.ingester.homes = homes;
        let mut found = self.follower.ingester.scan(&paths);
        found.retain(|file| file.source().coding_agent() != CodingAgent::Codex || file.changed + SLACK >= self.started);
        self.follower.step(&found, now, &mut |_, _| true)
    }
}
