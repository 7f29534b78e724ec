//! Keeps a record of the agent definitions and projects that were seen while their sessions ran.

use std::{collections::BTreeSet, path::Path, sync::Arc, time::Duration};

use anyhow::Result;

use crate::{
    base::unless_stalled,
    model::{
        tree::{Definitions, Project},
        units::{Map, Str, Time},
    },
    sources::{
        self, DefinitionFiles, Home, Source,
        projects::{self, Checkout, CoworkTasks},
    },
    store::{DefinitionEdit, Store},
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
const RULES_VERSION: i64 = 3;
/// The setting that lists, as JSON, the working directories that did not answer.
const UNREAD: &str = "unread_projects";

#[derive(Default)]
pub struct DefinitionCache {
    pub definitions: Arc<Definitions>,
    looked: Map<Str, Time>,
    /// The working directories that did not answer, and are tried again.
    unread: BTreeSet<Str>,
    homes: Vec<Home>,
    cowork_tasks: CoworkTasks,
}

impl DefinitionCache {
    pub fn load(store: &Store) -> Result<DefinitionCache> {
        let (mut projects, mut definitions) = (store.projects()?, Definitions::default());
        definitions.epoch = store.setting(EPOCH)?.unwrap_or(0);
        definitions.user = projects.remove(USER).unwrap_or_default().agent_types;
        for (directory, project) in projects {
            definitions.add_project(directory, project);
        }
        let unread = store.setting::<String>(UNREAD)?.and_then(|list| serde_json::from_str(&list).ok());
        Ok(DefinitionCache { unread: unread.unwrap_or_default(), ..DefinitionCache::of(definitions.into()) })
    }

    pub fn of(mut definitions: Arc<Definitions>) -> DefinitionCache {
        if definitions.builtin.is_empty() {
            let builtin = |&source: &&'static dyn Source| {
                source.builtin_types().iter().map(move |&name| (source.coding_agent(), name.into()))
            };
            Arc::make_mut(&mut definitions).builtin = sources::ALL.iter().flat_map(builtin).collect();
        }
        DefinitionCache { definitions, ..DefinitionCache::default() }
    }

    /// Looks at the user's definitions and at these working directories, for a process that stores nothing.
    pub fn preview<'d>(&mut self, directories: impl Iterator<Item = &'d Str>, homes: &[Home], now: Time) {
        homes.clone_into(&mut self.homes);
        if self.is_stale(USER, now) {
            Arc::make_mut(&mut self.definitions).user.extend(user_agents(homes).into_keys());
        }
        for directory in directories {
            if self.is_stale(directory, now) {
                let (checkout, files) = read_in(directory, self.project_reader()).unwrap_or_default();
                let project = self.project(directory, checkout, files);
                Arc::make_mut(&mut self.definitions).add_project(directory.clone(), project);
            }
        }
    }

    /// Names each project anew, if an older release named them.
    pub fn apply_new_rules(&mut self, store: &Store, homes: impl FnOnce() -> Vec<Home>) -> Result<()> {
        if store.setting(NAMED_BY)? >= Some(RULES_VERSION) {
            return Ok(());
        }
        self.homes = homes();
        store.write(|| {
            for directory in self.definitions.projects.clone().into_keys() {
                let checkout = self.read_or_defer(store, &directory, Checkout::at)?.unwrap_or_default();
                let project = self.project(&directory, checkout, DefinitionFiles::default());
                self.keep(store, &directory, project)?;
            }
            // Spellings that differ in case are joined without a change to any record.
            self.raise_epoch(store)?;
            store.set(NAMED_BY, RULES_VERSION)
        })
    }

    pub fn look_at_user(&mut self, store: &Store, homes: &[Home], now: Time) -> Result<()> {
        if self.homes != homes {
            self.homes = homes.to_vec();
        }
        if !self.is_stale(USER, now) {
            return Ok(());
        }
        let mut agent_types = self.definitions.user.clone();
        let files = user_agents(homes);
        note_edits(store, USER, &files, now)?;
        agent_types.extend(files.into_keys());
        if agent_types != self.definitions.user {
            self.raise_epoch(store)?;
            store.keep_project(USER, &Project { agent_types: agent_types.clone(), ..Project::default() })?;
            Arc::make_mut(&mut self.definitions).user = agent_types;
        }
        Ok(())
    }

    pub fn look_at(&mut self, store: &Store, directory: &Str, now: Time) -> Result<()> {
        if !self.is_stale(directory, now) {
            return Ok(());
        }
        let found = self.read_or_defer(store, directory, self.project_reader())?;
        if found.is_some() && self.unread.remove(directory) {
            self.save_unread(store)?;
        }
        let (checkout, files) = found.unwrap_or_default();
        note_edits(store, directory, &files, now)?;
        let project = self.project(directory, checkout, files);
        self.keep(store, directory, project)
    }

    /// Looks only for the definitions of the coding agents that are followed.
    fn project_reader(&self) -> impl FnOnce(&str) -> (Checkout, DefinitionFiles) + Send + use<> {
        let is_followed =
            |source: &&dyn Source| self.homes.iter().any(|home| home.coding_agent == source.coding_agent());
        let followed: Vec<&dyn Source> = sources::ALL.into_iter().filter(is_followed).collect();
        move |directory| (Checkout::at(directory), projects::project_agents(directory, &followed))
    }

    /// An agent type stays when its file is deleted, and the repository when the clone is.
    fn project(&mut self, directory: &str, checkout: Checkout, files: DefinitionFiles) -> Project {
        let known = self.definitions.projects.get(directory).cloned().unwrap_or_default();
        Project {
            name: self.name_of(directory, checkout.worktree_of),
            agent_types: files.into_keys().chain(known.agent_types).collect(),
            repository: checkout.repository.or(known.repository),
        }
    }

    /// Tries the working directories again that did not answer.
    pub fn look_at_unread(&mut self, store: &Store, homes: &[Home], now: Time) -> Result<()> {
        let due: Vec<Str> = self.unread.iter().filter(|directory| !self.is_fresh(directory, now)).cloned().collect();
        if due.is_empty() {
            return Ok(());
        }
        homes.clone_into(&mut self.homes);
        store.write(|| due.iter().try_for_each(|directory| self.look_at(store, directory, now)))
    }

    /// `None` if the directory does not answer. It is then noted for [`DefinitionCache::look_at_unread`].
    fn read_or_defer<T: Send + 'static>(
        &mut self,
        store: &Store,
        directory: &Str,
        read: impl FnOnce(&str) -> T + Send + 'static,
    ) -> Result<Option<T>> {
        let found = read_in(directory, read);
        if found.is_none() && self.unread.insert(directory.clone()) {
            self.save_unread(store)?;
        }
        Ok(found)
    }

    fn save_unread(&self, store: &Store) -> Result<()> {
        store.set(UNREAD, serde_json::to_string(&self.unread)?)
    }

    /// A name that came from files on the disk stays, since a worktree or a task's record may be gone by now.
    fn name_of(&mut self, directory: &str, worktree_of: Option<Str>) -> Str {
        let by_path = projects::project_by_path(directory);
        let came_from_files = |name: &Str| *name != by_path && *name != projects::folder_name(directory);
        let known = self.definitions.projects.get(directory).map(|project| project.name.clone());
        let of_task = || self.cowork_tasks.project_at(directory, &self.homes);
        known.filter(came_from_files).or_else(of_task).or(worktree_of).unwrap_or(by_path)
    }

    fn keep(&mut self, store: &Store, directory: &Str, project: Project) -> Result<()> {
        if self.definitions.projects.get(directory) == Some(&project) {
            return Ok(());
        }
        store.keep_project(directory, &project)?;
        let changes_history = Arc::make_mut(&mut self.definitions).add_project(directory.clone(), project);
        if changes_history { self.raise_epoch(store) } else { Ok(()) }
    }

    fn raise_epoch(&mut self, store: &Store) -> Result<()> {
        let epoch = store.setting::<i64>(EPOCH)?.unwrap_or(0) + 1;
        Arc::make_mut(&mut self.definitions).epoch = epoch;
        store.set(EPOCH, epoch)
    }

    fn is_fresh(&self, directory: &str, now: Time) -> bool {
        self.looked.get(directory).is_some_and(|&looked| looked.is_within(FRESH, now))
    }

    fn is_stale(&mut self, directory: &str, now: Time) -> bool {
        let fresh = self.is_fresh(directory, now);
        if !fresh {
            self.looked.insert(directory.into(), now);
        }
        !fresh
    }
}

/// `None` if the directory does not answer.
fn read_in<T: Send + 'static>(directory: &Str, read: impl FnOnce(&str) -> T + Send + 'static) -> Option<T> {
    let owned = directory.clone();
    unless_stalled(Path::new(directory.as_str()), move || read(&owned))
}

/// Where several homes define one type, the first wins.
fn user_agents(homes: &[Home]) -> DefinitionFiles {
    homes.iter().rev().flat_map(|home| home.source().user_agents(&home.path)).collect()
}

/// Notes each file whose content is not the one that it was last seen with.
fn note_edits(store: &Store, directory: &str, files: &DefinitionFiles, now: Time) -> Result<()> {
    for (agent_type, file) in files {
        let last = store.last_definition_edit(agent_type, directory)?;
        if last.as_ref().is_none_or(|last| last.content != file.content) {
            // An older file that is moved into place keeps its time.
            let is_later = last.is_none_or(|last| last.saved < file.saved);
            let saved = if is_later { file.saved.min(now) } else { now };
            let edit = DefinitionEdit { directory: directory.into(), saved, content: file.content };
            store.keep_definition_edit(agent_type, &edit)?;
        }
    }
    Ok(())
}
