//! The coding agents' folders that files were read from.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Store;
use crate::model::tree::FolderId;

pub struct StoredFolder {
    pub id: FolderId,
    pub path: PathBuf,
    /// The newest folder that the store has known while this one still had transcripts.
    pub in_use_beside: FolderId,
    pub moved_to: Option<FolderId>,
    /// It was being sent when a backup was made, and was not there when that was restored.
    pub was_left_behind: bool,
}

impl StoredFolder {
    /// Whether the paths of the files that are found in `folder` begin with this one's, letter for letter.
    pub fn is_spelled(&self, folder: &Path) -> bool {
        self.path.as_os_str() == &*prefix(folder)
    }
}

impl Store {
    /// Oldest first.
    pub fn folders(&self) -> Result<Vec<StoredFolder>> {
        self.all("SELECT id, path, in_use_beside, moved_to, was_left_behind FROM folders ORDER BY id", [], |row| {
            let (id, path, in_use_beside, moved_to, was_left_behind): (_, String, _, _, _) = row.try_into()?;
            Ok(StoredFolder { id, path: path.into(), in_use_beside, moved_to, was_left_behind })
        })
    }

    pub fn add_folder(&self, folder: &Path) -> Result<()> {
        self.run("INSERT OR IGNORE INTO folders (path) VALUES (?)", [prefix(folder)])
    }

    pub fn note_folder_in_use(&self, folder: FolderId) -> Result<()> {
        self.run("UPDATE folders SET in_use_beside = (SELECT max(id) FROM folders) WHERE id = ?", [folder])
    }

    pub fn note_move(&self, from: FolderId, to: FolderId) -> Result<()> {
        self.run("UPDATE folders SET moved_to = ? WHERE id = ?", (to, from))
    }

    /// Whether the path of any of the folder's files passes the test. The newest are tried first.
    pub fn has_file(&self, folder: FolderId, test: impl Fn(&Path) -> bool) -> Result<bool> {
        let mut statement = self.db.prepare_cached("SELECT path FROM sources WHERE folder = ? ORDER BY id DESC")?;
        let passed = statement.query_map([folder], |row| row.get(0).map(|path: String| test(Path::new(&path))))?;
        Ok(passed.into_iter().find(|passed| *passed != Ok(false)).transpose()?.is_some())
    }

    /// Whether a file of the family that grew last in `old` was read at the same place in `new`. A folder that has only
    /// earlier work in common with it is one that it was copied from.
    pub fn has_latest_work_of(&self, new: FolderId, old: FolderId) -> Result<bool> {
        let inner = "substr(sources.path, length(folders.path))";
        let files = "FROM sources JOIN folders ON folders.id = folder WHERE folder";
        let common = format!("SELECT sources.id {files} = ?1 AND {inner} IN (SELECT {inner} {files} = ?2)");
        let latest = |files: &str| {
            format!("(SELECT max(grew) FROM batches JOIN families ON families.id = family WHERE source IN ({files}))")
        };
        let (shared, all) = (latest(&common), latest("SELECT id FROM sources WHERE folder = ?1"));
        let sql = format!("SELECT 1 WHERE EXISTS ({common}) AND {shared} >= {all}");
        Ok(self.value::<bool>(&sql, [old, new])?.is_some())
    }

    /// The folders of which no fact is left.
    pub fn forgotten_folders(&self) -> Result<Vec<FolderId>> {
        self.all("SELECT id FROM folders WHERE id NOT IN (SELECT folder FROM sources)", [], |row| row.get(0))
    }

    /// Call it when a backup is restored. Formats 1 and 2 do not say which of several folders was meant to be sent.
    pub(super) fn note_folders_left_behind(&self) -> Result<()> {
        let (folders, provenances) = (self.folders()?, self.provenances()?);
        let is_only_one = folders.len() == 1 && !self.families_without_provenance()?.is_empty();
        let was_sent =
            |id| is_only_one || provenances.iter().any(|(_, from, is_shown)| *is_shown && from.folders.contains(id));
        let mut left = folders.iter().filter(|folder| !folder.path.exists() && was_sent(&folder.id));
        left.try_for_each(|folder| self.run("UPDATE folders SET was_left_behind = 1 WHERE id = ?", [folder.id]))
    }

    /// Formats 1 and 2 kept only each file's path, which lay below its folder's `projects`, and a setting for each
    /// folder that the user had named. Nothing else tells of one whose sessions were all forgotten.
    pub(super) fn find_older_folders(&self) -> Result<()> {
        let sql = "SELECT id, path FROM sources WHERE folder = 0 ORDER BY id";
        for (file_id, path) in self.all::<(i64, String), Vec<_>>(sql, [], |row| row.try_into())? {
            let projects = Path::new(&path).ancestors().find(|above| above.ends_with("projects"));
            let folder = projects.and_then(Path::parent).unwrap_or(Path::new(&path));
            self.add_folder(folder)?;
            let sql = "UPDATE folders SET in_use_beside = (SELECT max(id) FROM folders) WHERE path = ? RETURNING id";
            let folder: Option<FolderId> = self.value(sql, [prefix(folder)])?;
            self.run("UPDATE sources SET folder = ? WHERE id = ?", (folder, file_id))?;
        }
        let sql = "DELETE FROM settings WHERE name LIKE 'follows %' RETURNING substr(name, length('follows ') + 1)";
        let (named, known): (Vec<String>, _) = (self.all(sql, [], |row| row.get(0))?, self.folders()?);
        let mut forgotten = named.iter().filter(|named| known.iter().all(|folder| !folder.path.starts_with(named)));
        forgotten.try_for_each(|folder| self.add_folder(Path::new(folder)))
    }
}

/// The path with a separator at its end.
fn prefix(folder: &Path) -> String {
    folder.join("").to_string_lossy().into_owned()
}
