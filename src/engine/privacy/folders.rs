//! Judges each folder that the store has ever read: is it one of those that this process follows?

use std::{collections::BTreeMap, path::Path};

use anyhow::Result;

use crate::{
    model::tree::{FolderId, Privacy, Visibility},
    sources::Home,
    store::{Store, StoredFolder},
};

/// In rising order of what may be done with a folder's history.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    /// It is not followed, and its own report shows it.
    Other,
    /// It is not followed, and no longer exists.
    Gone,
    Followed,
}

/// Gives the store these folders, before any of their files.
pub fn note_folders(store: &Store, homes: &[impl AsRef<Path>]) -> Result<()> {
    let known = store.folders()?;
    let new: Vec<_> =
        homes.iter().map(AsRef::as_ref).filter(|home| known.iter().all(|folder| !folder.is_spelled(home))).collect();
    if new.is_empty() {
        return Ok(());
    }
    store.write(|| {
        new.into_iter().try_for_each(|home| store.add_folder(home))?;
        for folder in &known {
            if has_transcripts(store, folder)? {
                store.note_folder_in_use(folder.id)?;
            }
        }
        Ok(())
    })
}

/// `named` are the folders as the user gave them, and `homes` the coding agents' folders that lie at or below those.
pub fn visibility(store: &Store, named: &[Home], homes: &[impl AsRef<Path>], privacy: &Privacy) -> Result<Visibility> {
    let (folders, homes) = (store.folders()?, &Vec::from_iter(homes.iter().map(AsRef::as_ref)));
    let mut standings: BTreeMap<FolderId, Standing> = BTreeMap::new();
    // The newest first, since a folder that was moved has the standing of its new place.
    for (position, folder) in folders.iter().enumerate().rev() {
        let mut standing = is_followed(&folder.path, named, homes).then_some(Standing::Followed);
        if standing.is_none() && !has_transcripts(store, folder)? {
            for later in &folders[position + 1..] {
                standing = standing.max(was_moved(store, folder, later)?.then(|| standings[&later.id]));
            }
        }
        let unfollowed = if folder.path.exists() { Standing::Other } else { Standing::Gone };
        standings.insert(folder.id, standing.unwrap_or(unfollowed));
    }
    let up_to = |most| standings.iter().filter(|&(_, &standing)| standing <= most).map(|(&id, _)| id).collect();
    Ok(Visibility {
        unfollowed: up_to(Standing::Gone),
        hidden: up_to(Standing::Other),
        last_folder: Some(folders.last().map_or(0, |folder| folder.id)),
        privacy: privacy.clone(),
    })
}

/// Whether the store has read a folder that the user names, or one below it.
pub fn is_known(named: &Path, known: &[StoredFolder]) -> bool {
    known.iter().any(|folder| folder.path.starts_with(named) || is_same_folder(&folder.path, named))
}

/// Also if one is a link to the other.
pub fn is_same_folder(one: &Path, other: &Path) -> bool {
    one == other || one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}

fn is_followed(folder: &Path, named: &[Home], homes: &[&Path]) -> bool {
    // One named folder can hold many homes that come and go, such as one for each task.
    let lay_below = |named: &Path| !folder.exists() && folder.starts_with(named) && !homes.contains(&named);
    homes.contains(&folder)
        || named.iter().any(|named| folder == named.path || lay_below(&named.path))
        || homes.iter().any(|home| is_same_folder(folder, home))
}

/// `old` has lost its transcripts. Two folders that were ever in use side by side are two accounts, whatever one has
/// copied from the other.
fn was_moved(store: &Store, old: &StoredFolder, new: &StoredFolder) -> Result<bool> {
    if old.moved_to == Some(new.id) || new.id <= old.in_use_beside {
        return Ok(old.moved_to == Some(new.id));
    }
    // A store that is restored on a new machine has no transcripts to show for it. `~/personal/.claude` was on this one.
    let lay_beside = new.path.parent().is_some_and(|home| old.path.starts_with(home));
    let came_with_store = old.was_left_behind && old.path.file_name() == new.path.file_name() && !lay_beside;
    let was_moved = came_with_store || store.has_latest_work_of(new.id, old.id)?;
    if was_moved && old.moved_to.is_none() {
        // `forget` can delete the evidence. A store that cannot be written can still be reported on.
        let _ = store.note_move(old.id, new.id);
    }
    Ok(was_moved)
}

fn has_transcripts(store: &Store, folder: &StoredFolder) -> Result<bool> {
    Ok(folder.path.exists() && store.has_file(folder.id, Path::exists)?)
}
