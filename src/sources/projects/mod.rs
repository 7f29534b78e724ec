//! Which project a working directory belongs to, going by its path and by what git has left on the disk.

mod cowork;
mod origin;

use std::path::Path;

pub use cowork::CoworkTasks;
pub use origin::repository_at;

use super::{DefinitionFiles, Source, name};
use crate::{
    base::read_head,
    model::{
        tree::{UNKNOWN, path_parts},
        units::Str,
    },
};

/// What git's files say of a working directory.
#[derive(Default)]
pub struct Checkout {
    /// The name of the main checkout, if this is another worktree.
    pub worktree_of: Option<Str>,
    pub repository: Option<Str>,
}

impl Checkout {
    pub fn at(directory: &str) -> Checkout {
        Checkout { worktree_of: project_by_git(directory), repository: origin::repository(directory) }
    }
}

/// The project's name as far as the path tells it. The directory need not exist, nor be of this operating system.
pub fn project_by_path(directory: &str) -> Str {
    if cowork::looks_like_a_task(directory) {
        return cowork::NO_SPACE.into();
    }
    let parts: Vec<&str> = path_parts(directory).collect();
    (0..parts.len()).find_map(|at| repository_in_layout(&parts[at..])).map_or_else(|| folder_name(directory), name)
}

/// The name that a directory gets where no rule gives a better one.
pub fn folder_name(directory: &str) -> Str {
    let directory = outside_worktree(directory);
    name(path_parts(directory).last().unwrap_or(if directory.is_empty() { UNKNOWN } else { directory }))
}

/// The repository's name, if these parts begin with a place where a well-known tool keeps worktrees.
fn repository_in_layout<'p>(parts: &[&'p str]) -> Option<&'p str> {
    match *parts {
        ["conductor" | "Conductor", "workspaces", repository, ..]
        | [".superset" | ".cursor", "worktrees", repository, ..]
        | [".codex", "worktrees", _, repository, ..]
        | [".claude-worktrees", repository, ..]
        | [repository, ".claude" | ".git", "worktrees", _, ..]
        | [repository, ".worktrees" | ".conductor", _, ..]
        | [repository, ".bare", ..] => Some(without_git_suffix(repository)),
        // VS Code's `shop.worktrees/BRANCH`, and a bare `shop.git` with its worktrees inside.
        [folder, ..] => folder.strip_suffix(".worktrees").or(folder.strip_suffix(".git")).filter(|it| !it.is_empty()),
        [] => None,
    }
}

/// The name of the repository that the directory is a worktree of, if git's files say so.
fn project_by_git(directory: &str) -> Option<Str> {
    let here = Path::new(outside_worktree(directory));
    let root = git_root(here)?;
    let pointer = String::from_utf8(read_head(&root.join(".git"), 64 << 10)?).ok()?;
    let target = root.join(pointer.strip_prefix("gitdir:")?.trim());
    let target = target.to_string_lossy();
    let mut parts = Vec::new();
    for part in path_parts(&target) {
        if part == ".." { _ = parts.pop() } else { parts.push(part) }
    }
    match parts[..] {
        // A submodule that happens to lie in a folder called `worktrees`.
        [.., "modules", "worktrees", _] => None,
        // A subfolder of the main checkout is a project of its own, so it keeps that name in the other worktrees.
        [.., repository, ".git", "worktrees", _] => (root == here).then_some(repository),
        [.., repository, hidden, "worktrees", _] if hidden.starts_with('.') => Some(repository),
        [.., repository, "worktrees", _] | [.., repository, ".bare"] => Some(repository),
        _ => None,
    }
    .map(|repository| name(without_git_suffix(repository)))
}

/// The agent types that are defined in a working directory, or above it within its repository.
pub fn project_agents(directory: &str, sources: &[&dyn Source]) -> DefinitionFiles {
    let here = Path::new(outside_worktree(directory));
    let root = git_root(here).unwrap_or(here);
    let up_to_root = here.ancestors().take_while(|folder| here.is_absolute() && folder.starts_with(root));
    let folders: Vec<&Path> = up_to_root.collect();
    // The nearest definition of a type comes last, and wins.
    folders.iter().rev().flat_map(|folder| sources.iter().flat_map(|source| source.project_agents(folder))).collect()
}

fn git_root(folder: &Path) -> Option<&Path> {
    folder.ancestors().filter(|_| folder.is_absolute()).find(|above| above.join(".git").exists())
}

fn without_git_suffix(repository: &str) -> &str {
    repository.strip_suffix(".git").filter(|rest| !rest.is_empty()).unwrap_or(repository)
}

/// The checkout that a directory lies in, if it is one of the worktrees that Claude Code makes there.
fn outside_worktree(directory: &str) -> &str {
    let marks = ["/.claude/worktrees/", "\\.claude\\worktrees\\", "/.worktrees/", "\\.worktrees\\"];
    marks.iter().filter_map(|mark| directory.find(mark)).min().map_or(directory, |end| &directory[..end])
}
