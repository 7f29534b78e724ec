//! Claude Desktop's Cowork runs each task in a folder with a random name. Its own records say what a task belongs to.
//!
//! An organisation's folder holds `spaces.json`, and for each task a record `local_ID.json` and a Claude Code folder
//! `local_ID/.claude`.

use std::path::{Path, PathBuf};

use super::project_by_path;
use crate::{
    base::read_head,
    model::{
        tree::path_parts,
        units::{Map, Set, Str},
    },
    sources::{
        Home,
        json::{Loose, Object, Text, decode, fields},
        name,
    },
};

/// The project of the tasks that belong to no space and no folder.
pub const NO_SPACE: &str = "Cowork";
const LARGEST_RECORD: u64 = 16 << 20;

fields! {
    struct TaskRecord<'a> {
        "cwd" directory: Text<'a>,
        "spaceId" space: Text<'a>,
        "userSelectedFolders" folders: Loose<Vec<Text<'a>>>,
    }
    struct Spaces<'a> { "spaces" all: Loose<Vec<Object<Space<'a>>>> }
    struct Space<'a> { "id" id: Text<'a>, "name" name: Text<'a> }
}

/// The projects of the tasks whose records have been read.
#[derive(Default)]
pub struct CoworkTasks {
    homes_read: Set<PathBuf>,
    /// By the name of each throw-away folder.
    projects: Map<Str, Str>,
}

impl CoworkTasks {
    /// The project of the task that works in this directory, if one of these Claude Code folders is that task's.
    pub fn project_at(&mut self, directory: &str, homes: &[Home]) -> Option<Str> {
        let folder = throw_away_folder(directory)?;
        if !self.projects.contains_key(folder) {
            for home in homes.iter().map(|home| &home.path) {
                if !self.homes_read.contains(home)
                    && let Some(projects) = projects_of_task(home)
                {
                    self.projects.extend(projects);
                    self.homes_read.insert(home.clone());
                }
            }
        }
        self.projects.get(folder).cloned()
    }
}

/// The project of each throw-away folder of the task whose Claude Code folder this is.
fn projects_of_task(home: &Path) -> Option<Vec<(Str, Str)>> {
    let task = home.parent()?;
    let task_name = task.file_name()?.to_str().filter(|folder| folder.starts_with("local_"))?;
    let text = read_record(&task.with_file_name(format!("{task_name}.json")))?;
    let record: Object<TaskRecord> = decode(&text);
    let record = record.get()?;
    let space = record.space.get().and_then(|id| space_name(task, id));
    let first_folder = || record.folders.items().iter().find_map(Text::get).map(project_by_path);
    let project = space.or_else(first_folder).unwrap_or(NO_SPACE.into());
    let folders = record.directory.get().and_then(throw_away_folder).into_iter().chain([task_name]);
    Some(folders.map(|folder| (folder.into(), project.clone())).collect())
}

/// Whether the path alone shows that Cowork made the directory. The virtual machine's have names of three words.
pub fn looks_like_a_task(directory: &str) -> bool {
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_lowercase());
    throw_away_folder(directory).is_some_and(|folder| {
        folder.starts_with("local_") || (folder.split('-').count() == 3 && folder.split('-').all(is_word))
    })
}

/// A task works in `/sessions/NAME` of a virtual machine, or below its own folder on the host.
fn throw_away_folder(directory: &str) -> Option<&str> {
    match directory.strip_prefix("/sessions/") {
        Some(inner) => path_parts(inner).next(),
        None => path_parts(directory)
            .skip_while(|&part| part != "local-agent-mode-sessions")
            .find(|part| part.starts_with("local_")),
    }
}

fn space_name(task: &Path, id: &str) -> Option<Str> {
    // Some tasks lie one level further down, in `agent`.
    let text = task.ancestors().skip(1).take(2).find_map(|folder| read_record(&folder.join("spaces.json")))?;
    let spaces: Object<Spaces> = decode(&text);
    let space = spaces.get()?.all.items().iter().filter_map(Object::get).find(|space| space.id.is(id))?;
    space.name.get().map(name)
}

fn read_record(path: &Path) -> Option<String> {
    String::from_utf8(read_head(path, LARGEST_RECORD)?).ok()
}
