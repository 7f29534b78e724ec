//! Follows one session without `serve`, for the hook, the status line and the pane. Its tree has the same project
//! names, stops and deaths as the one that a report builds.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Result;

use super::{
    RecentFiles, Setup,
    ingest::{Checkpoint, DefinitionCache, SessionFollower},
    privacy,
    surroundings::{self, replace},
    trees::Snapshot,
};
use crate::{
    model::{
        tree::{Context, Detail, StopOrder, Tree, Visibility},
        units::{Set, Str, Time},
    },
    sources::{self, Home},
    store::Store,
};

pub struct FollowedSession {
    pub files: SessionFollower,
    pub context: Context,
    /// `None` if the session's folder is not followed, or the store cannot be opened.
    pub store: Option<Store>,
    /// Why the store could not be opened.
    pub store_fault: Option<anyhow::Error>,
    setup: Setup,
    /// The folder that the session lies in.
    homes: Vec<Home>,
    definitions: DefinitionCache,
}

impl FollowedSession {
    /// The store saves reading a long session again. Without it the result is slower, and just as right.
    pub fn open(setup: &Setup, transcript: &Path, id: &str, detail: Detail) -> Result<FollowedSession> {
        let homes = Vec::from_iter(sources::session_files(transcript).map(|files| files.home));
        let followed = setup.folders.homes();
        let open = |store: Option<Store>| -> Result<FollowedSession> {
            let project_names = setup.project_names.clone().into();
            let mut context = Context { prices: setup.prices.clone(), project_names, ..Context::default() };
            let mut visibility = Visibility { privacy: setup.privacy.clone(), ..Visibility::default() };
            if let Some(store) = &store {
                surroundings::recall(&mut context, store)?;
                visibility = privacy::visibility(store, &setup.folders.named, &followed, &setup.privacy)?;
            }
            context.visibility = visibility.into();
            Ok(FollowedSession {
                files: SessionFollower::open(transcript, id, store.as_ref(), &context, detail)?,
                definitions: DefinitionCache::of(context.definitions.clone()),
                setup: setup.clone(),
                homes: homes.clone(),
                store_fault: None,
                context,
                store,
            })
        };
        if !followed.iter().any(|followed| homes.contains(followed)) {
            return open(None);
        }
        let with_store = Store::open(&setup.state_dir).map(Some).and_then(open);
        with_store.or_else(|fault| Ok(FollowedSession { store_fault: Some(fault), ..open(None)? }))
    }

    /// Looks at what no transcript tells: projects, agent definitions and processes. `orders` are the stop orders that
    /// lie on the disk. Returns whether anything has changed.
    pub fn look_around(&mut self, mut orders: Vec<StopOrder>, now: Time) -> bool {
        let (context, facts) = (&mut self.context, self.files.facts());
        context.clock.now = now;
        self.definitions.preview(facts.directories(), &self.homes, now);
        let mut processes = sources::processes(&self.homes);
        processes.retain(|process| facts.has_session(&process.session));
        // Old orders are cleared from the disk, and then only the store knows them.
        orders.extend(context.stops.iter().filter(|order| order.lifted != Time::NEVER).cloned());
        orders.sort();
        orders.dedup_by(|later, first| (&later.target, later.placed) == (&first.target, first.placed));
        surroundings::take_processes(context, self.store.as_ref(), processes).unwrap_or(true)
            | replace(&mut context.definitions, self.definitions.definitions.clone())
            | replace(&mut context.stops, orders.into())
    }

    /// Whether a session has turned up whose project only [`FollowedSession::look_around`] can name.
    pub fn has_unnamed_project(&self) -> bool {
        self.files.facts().directories().any(|directory| !self.context.definitions.projects.contains_key(directory))
    }

    /// Those of the family that must not leave the machine.
    pub fn sessions_kept_local(&self) -> Set<Str> {
        privacy::sessions_kept_local(self.files.facts(), &self.context)
    }

    /// The tree of all that has been read.
    pub fn refresh(&mut self, now: Time) -> Arc<Snapshot> {
        self.context.clock.now = now;
        self.files.refresh(&self.context)
    }

    /// The file behind a [`Place`](crate::model::tree::Place).
    pub fn file_path(&self, file_id: i64) -> Result<Option<PathBuf>> {
        match (self.files.file_path(file_id), &self.store) {
            (None, Some(store)) => store.file_path(file_id),
            (path, _) => Ok(path.map(PathBuf::from)),
        }
    }

    /// Stores what had to be parsed, so that the next process need not.
    pub fn keep(&self, now: Time) -> Result<()> {
        self.store.as_ref().map_or(Ok(()), |store| self.files.keep(store, &self.setup.folders, now))
    }

    /// For figures that come from the latest `tree`, and perhaps from all sessions' `recent` work in the store.
    pub fn checkpoint(&self, tree: &Tree, id: &str, recent: Option<RecentFiles>) -> Result<Checkpoint> {
        let (since, mut cursors) = recent.map_or_else(Default::default, |recent| (Some(recent.since), recent.cursors));
        cursors.extend(self.files.cursors().clone());
        Checkpoint::new(tree, &self.context, id, self.store.as_ref(), &cursors, since)
    }
}
