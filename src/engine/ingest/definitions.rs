//! Keeps a record of the agent definitions and projects that were seen while their sessions ran.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::Result;

use crate::{
    claude,
    claude::BUILTIN_TYPES,
    model::{
        tree::{Definitions, Project},
        units::{Map, Str, Time},
    },
    store::Store,
};

/// The user's own definitions are kept as those of a project with no directory.
const USER: &str = "";
/// A working directory is looked at again after this long.
const FRESH: Duration = Duration::from_secs(2);
/// The setting that rises whenever an origin or a project's name that was already worked out may have changed.
pub const EPOCH: &str = "definitions_epoch";

pub struct DefinitionCache {
    pub definitions: Arc<Definitions>,
    looked: Map<Str, Time>,
}

impl DefinitionCache {
    pub fn load(store: &Store) -> Result<DefinitionCache> {
        let mut projects = store.projects()?;
        let user = projects.remove(USER).unwrap_or_default().agent_types;
        let builtin = BUILTIN_TYPES.into_iter().map(Str::from).collect();
        Ok(DefinitionCache { definitions: Arc::new(Definitions { builtin, user, projects }), looked: Map::default() })
    }

    pub fn look_at_user(&mut self, store: &Store, homes: &[PathBuf], now: Time) -> Result<()> {
        if !self.is_stale(USER, now) {
            return Ok(());
        }
        let mut agent_types = self.definitions.user.clone();
        agent_types.extend(homes.iter().flat_map(|home| claude::installed_agents(home)));
        if agent_types != self.definitions.user {
            keep(store, USER, &Project { name: Str::default(), agent_types: agent_types.clone() }, true)?;
            Arc::make_mut(&mut self.definitions).user = agent_types;
        }
        Ok(())
    }

    pub fn look_at(&mut self, store: &Store, directory: &Str, now: Time) -> Result<()> {
        if !self.is_stale(directory, now) {
            return Ok(());
        }
        let mut project = claude::project_at(directory);
        let known = self.definitions.projects.get(directory);
        // A worktree keeps its repository's name after it has been removed.
        if let Some(known) = known {
            project.name = known.name.clone();
            project.agent_types.extend(known.agent_types.iter().cloned());
        }
        if known != Some(&project) {
            keep(store, directory, &project, known.is_some())?;
            Arc::make_mut(&mut self.definitions).projects.insert(directory.clone(), project);
        }
        Ok(())
    }

    fn is_stale(&mut self, directory: &str, now: Time) -> bool {
        let fresh = self.looked.get(directory).is_some_and(|&looked| (looked..looked + FRESH).contains(&now));
        if !fresh {
            self.looked.insert(directory.into(), now);
        }
        !fresh
    }
}

fn keep(store: &Store, directory: &str, project: &Project, changes_history: bool) -> Result<()> {
    if changes_history {
        store.set(EPOCH, store.setting::<i64>(EPOCH)?.unwrap_or(0) + 1)?;
    }
    store.keep_project(directory, project)
}
