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
        self.all("SELECT id, path, in_use_beside, moved_to FROM folders ORDER BY id", [], |row| {
            let (id, path, in_use_beside, moved_to): (_, String, _, _) = row.try_into()?;
            Ok(StoredFolder { id, path: path.into(), in_use_beside, moved_to })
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

    /// Whether a file was read at the same place in both.
    pub fn have_a_file_in_common(&self, one: FolderId, other: FolderId) -> Result<bool> {
        let inner = "SELECT substr(sources.path, length(folders.path)) FROM sources
                     JOIN folders ON folders.id = folder WHERE folder = ?";
        Ok(self.one(&format!("{inner} INTERSECT {inner} LIMIT 1"), [one, other], |_| Ok(()))?.is_some())
    }

    /// Formats 1 and 2 kept only each file's path, which lay below its folder's `projects`.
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
        Ok(())
    }
}

/// The path with a separator at its end.
fn prefix(folder: &Path) -> String {
    folder.join("").to_string_lossy().into_owned()
}
