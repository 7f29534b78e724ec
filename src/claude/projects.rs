//! Which project a working directory belongs to.

use std::path::{Path, PathBuf};

use super::{installed_agents, projects_in};
use crate::{
    base::read_head,
    model::{
        text::{clipped, plain},
        tree::{Project, UNKNOWN},
        units::Str,
    },
};

/// What a working directory belongs to. It need not exist, nor be of this operating system.
pub fn project_at(directory: &str) -> Project {
    let directory = outside_worktree(directory);
    let here = Path::new(directory);
    let root = here.ancestors().filter(|_| here.is_absolute()).find(|folder| folder.join(".git").exists());
    let name = match root.filter(|&root| root == here).and_then(repository_of_worktree) {
        Some(repository) => last_part(&repository.to_string_lossy()),
        None => last_part(directory),
    };
    let up_to_root =
        here.ancestors().take_while(|folder| here.is_absolute() && folder.starts_with(root.unwrap_or(here)));
    // A session in the home folder finds the user's own definitions there.
    let folders = up_to_root.map(|folder| folder.join(".claude")).filter(|claude| !projects_in(claude).exists());
    Project { name, agent_types: folders.flat_map(|claude| installed_agents(&claude)).collect() }
}

fn last_part(directory: &str) -> Str {
    let last = directory.rsplit(['/', '\\']).find(|part| !part.is_empty());
    plain(&clipped(last.unwrap_or(if directory.is_empty() { UNKNOWN } else { directory }), 200)).into()
}

/// In a git worktree, `.git` is a file that points into the repository.
fn repository_of_worktree(root: &Path) -> Option<PathBuf> {
    let pointer = String::from_utf8(read_head(&root.join(".git"), 64 << 10)?).ok()?;
    Some(root.join(pointer.strip_prefix("gitdir:")?.trim().rsplit_once("/.git/worktrees/")?.0))
}

/// The repository that a working directory belongs to, if it lies in one of the worktrees that Claude Code makes.
fn outside_worktree(directory: &str) -> &str {
    let marks = ["/.claude/worktrees/", "\\.claude\\worktrees\\", "/.worktrees/", "\\.worktrees\\"];
    marks.iter().filter_map(|mark| directory.find(mark)).min().map_or(directory, |end| &directory[..end])
}
