//! What `forget` takes out of the store.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{
    history::{Grain, History},
    ledger::Accounts,
};
use crate::{
    model::{
        tree::{Context, Tree},
        units::{Str, Time},
    },
    store::{FamilyId, Store},
};

#[derive(Clone, Copy)]
pub enum Unwanted<'a> {
    /// The sessions that ended before then. The counters keep their values.
    Before(Time),
    /// Its sessions, its counters and its directories.
    Project(&'a str),
}

/// All that would go, in whichever folder it lies.
pub struct Forgetting {
    sessions: Vec<(FamilyId, Vec<Str>)>,
    directories: Vec<Str>,
    accounts: Accounts,
    closed_accounts: usize,
}

impl Forgetting {
    pub fn of(History { store, context, .. }: History, unwanted: Unwanted) -> Result<Forgetting> {
        let history = History::new(store, Context { visibility: Default::default(), ..context });
        let mut families: BTreeSet<FamilyId> = store.all_families()?.iter().map(|family| family.id).collect();
        if let Unwanted::Before(time) = unwanted {
            // A summary can show that its family stays. It cannot show that it goes, since a stub has none.
            history.each_in_window(Grain::Session, |session| {
                if session.end >= time {
                    families.remove(&session.family);
                }
            })?;
        }
        let mut sessions = Vec::new();
        let keep = |family, doomed: Vec<Str>| sessions.extend((!doomed.is_empty()).then_some((family, doomed)));
        history.digest(families.into_iter().collect(), |tree| unwanted.sessions_of(tree), keep)?;
        let (mut accounts, mut directories, mut closed_accounts) = (Accounts::load(store, usize::MAX)?, Vec::new(), 0);
        if let (Unwanted::Project(name), context) = (unwanted, &history.context) {
            directories
                .extend(context.definitions.projects.keys().filter(|path| context.project_name(path) == name).cloned());
            closed_accounts = accounts.close_project(name);
        }
        Ok(Forgetting { sessions, directories, accounts, closed_accounts })
    }

    pub fn session_count(&self) -> u64 {
        self.sessions.iter().map(|(_, sessions)| sessions.len() as u64).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.sessions.is_empty() && self.directories.is_empty() && self.closed_accounts == 0
    }

    pub fn carry_out(&mut self, store: &Store) -> Result<()> {
        store.write(|| {
            let mut file_ids = Vec::new();
            for (family, sessions) in &self.sessions {
                file_ids.extend(store.forget(*family, |session| sessions.iter().any(|doomed| doomed == session))?);
            }
            store.forget_files(&file_ids)?;
            self.directories.iter().try_for_each(|directory| store.forget_project(directory))?;
            self.accounts.save(store).map(drop)
        })
    }
}

impl Unwanted<'_> {
    fn sessions_of(self, tree: &Tree) -> Vec<Str> {
        let mut sessions = Vec::from_iter(&tree.sessions);
        match self {
            Unwanted::Project(name) => sessions.retain(|session| session.project == name),
            // A family goes only when all its sessions are old: a fork needs its original to tell copied calls.
            Unwanted::Before(time) if !tree.is_open() && sessions.iter().all(|session| session.end < time) => {}
            Unwanted::Before(_) => sessions.clear(),
        }
        sessions.into_iter().map(|session| session.id.clone()).collect()
    }
}
