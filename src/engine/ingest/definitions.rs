//! Keeps a record of the agent definitions and projects that were seen while their sessions ran.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::Result;

use crate::{
    claude::{self, BUILTIN_TYPES, CoworkTasks},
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
/// The setting that says by which rules the stored projects were named.
const NAMED_BY: &str = "project_rules";
/// Raise it when a directory may get another name than before.
const RULES_VERSION: i64 = 2;

pub struct DefinitionCache {
    pub definitions: Arc<Definitions>,
    looked: Map<Str, Time>,
    homes: Vec<PathBuf>,
    cowork_tasks: CoworkTasks,
}

impl DefinitionCache {
    pub fn load(store: &Store) -> Result<DefinitionCache> {
        let mut projects = store.projects()?;
        let mut definitions = Definitions::default();
        definitions.builtin = BUILTIN_TYPES.into_iter().map(Str::from).collect();
        definitions.user = projects.remove(USER).unwrap_or_default().agent_types;
        for (directory, project) in projects {
            definitions.add_project(directory, project);
        }
        Ok(DefinitionCache {
            definitions: Arc::new(definitions),
            looked: Map::default(),
            homes: Vec::new(),
            cowork_tasks: CoworkTasks::default(),
        })
    }

    /// Names each project anew, if an older release named them.
    pub fn apply_new_rules(&mut self, store: &Store, homes: impl FnOnce() -> Vec<PathBuf>) -> Result<()> {
        if store.setting(NAMED_BY)? >= Some(RULES_VERSION) {
            return Ok(());
        }
        self.homes = homes();
        store.write(|| {
            for (directory, project) in self.definitions.projects.clone() {
                let name = self.name_of(&directory);
                self.keep(store, &directory, Project { name, ..project })?;
            }
            // Spellings that differ in case are joined without a change to any record.
            raise_epoch(store)?;
            store.set(NAMED_BY, RULES_VERSION)
        })
    }

    pub fn look_at_user(&mut self, store: &Store, homes: &[PathBuf], now: Time) -> Result<()> {
        if self.homes != homes {
            self.homes = homes.to_vec();
        }
        if !self.is_stale(USER, now) {
            return Ok(());
        }
        let mut agent_types = self.definitions.user.clone();
        agent_types.extend(homes.iter().flat_map(|home| claude::installed_agents(home)));
        if agent_types != self.definitions.user {
            raise_epoch(store)?;
            store.keep_project(USER, &Project { name: Str::default(), agent_types: agent_types.clone() })?;
            Arc::make_mut(&mut self.definitions).user = agent_types;
        }
        Ok(())
    }

    pub fn look_at(&mut self, store: &Store, directory: &Str, now: Time) -> Result<()> {
        if !self.is_stale(directory, now) {
            return Ok(());
        }
        let mut project = Project { name: self.name_of(directory), agent_types: claude::project_agents(directory) };
        if let Some(known) = self.definitions.projects.get(directory) {
            project.agent_types.extend(known.agent_types.iter().cloned());
        }
        self.keep(store, directory, project)
    }

    /// A name that came from files on the disk stays, since a worktree or a task's record may be gone by now.
    fn name_of(&mut self, directory: &str) -> Str {
        let by_path = claude::project_by_path(directory);
        let came_from_files = |name: &Str| *name != by_path && *name != claude::folder_name(directory);
        let known = self.definitions.projects.get(directory).map(|project| project.name.clone());
        known
            .filter(came_from_files)
            .or_else(|| self.cowork_tasks.project_at(directory, &self.homes))
            .or_else(|| claude::project_by_git(directory))
            .unwrap_or(by_path)
    }

    fn keep(&mut self, store: &Store, directory: &Str, project: Project) -> Result<()> {
        if self.definitions.projects.get(directory) == Some(&project) {
            return Ok(());
        }
        store.keep_project(directory, &project)?;
        let changes_history = Arc::make_mut(&mut self.definitions).add_project(directory.clone(), project);
        if changes_history { raise_epoch(store) } else { Ok(()) }
    }

    fn is_stale(&mut self, directory: &str, now: Time) -> bool {
        let fresh = self.looked.get(directory).is_some_and(|&looked| (looked..looked + FRESH).contains(&now));
        if !fresh {
            self.looked.insert(directory.into(), now);
        }
        !fresh
    }
}

fn raise_epoch(store: &Store) -> Result<()> {
    store.set(EPOCH, store.setting::<i64>(EPOCH)?.unwrap_or(0) + 1)
}
