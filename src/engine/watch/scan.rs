//! Looks for files that have changed since they were last read.

use std::{
    fs::{self, Metadata},
    io::ErrorKind,
    path::{Path, PathBuf},
};

use crate::{
    base::parallel,
    model::{
        fact::CodingAgent,
        units::{Key, Map, Time},
    },
    sources::{self, FileForm, FolderKind, Home, Source, SourceFile},
    store::{Cursor, LastRead},
};

pub struct Found {
    pub path: PathBuf,
    pub coding_agent: CodingAgent,
    pub form: FileForm,
    /// How many parts of `path` name its root.
    depth: u16,
    pub len: u64,
    /// Differs whenever the file may have.
    pub stamp: Key,
    /// When it was last written here. Unlike its modification time, a copy does not preserve this.
    pub changed: Time,
    pub created: Option<Time>,
}

/// A folder that a scan saw.
pub struct Folder {
    pub path: PathBuf,
    pub kind: FolderKind,
    /// The last change in or below it.
    pub changed: Time,
}

/// The folder below which a coding agent's files lie.
pub struct Root {
    pub coding_agent: CodingAgent,
    pub path: PathBuf,
}

pub struct Scan<'a> {
    /// By the key of each file's path.
    known: &'a Map<Key, LastRead>,
    /// For a scan that someone waits for. One in the background keeps to a single core.
    pub uses_every_core: bool,
    pub found: Vec<Found>,
    pub unreadable: Vec<(PathBuf, std::io::Error)>,
    pub files: usize,
    pub folders: Vec<Folder>,
}

impl<'a> Scan<'a> {
    pub fn new(known: &'a Map<Key, LastRead>) -> Scan<'a> {
        Scan { known, uses_every_core: false, found: Vec::new(), unreadable: Vec::new(), files: 0, folders: Vec::new() }
    }

    /// Looks at a file, or at all that a folder holds. `path` is the root or lies below it.
    pub fn visit(&mut self, root: &Root, path: &Path) {
        let Ok(inner) = path.strip_prefix(&root.path) else { return };
        match (fs::metadata(path), root.source().file_form(inner)) {
            (Ok(metadata), _) if metadata.is_dir() => drop(self.folder(root, inner)),
            (Ok(metadata), Some(form)) => drop(self.file(root, path, form, &metadata)),
            (Ok(_), None) => {}
            (Err(error), _) => self.failed(path, error),
        }
    }

    /// Returns the time of the last change in it.
    fn folder(&mut self, root: &Root, inner: &Path) -> Option<Time> {
        let source = root.source();
        let kind = source.folder_kind(inner)?;
        let (folder, depth) = (root.path.join(inner), inner.iter().count());
        let entries = fs::read_dir(&folder).map_err(|error| self.failed(&folder, error)).ok()?;
        let (mut changed, mut subfolders, mut has_files) = (None, Vec::new(), false);
        // Each entry's whole path, and its path below the root. Their memory is used again for the next entry.
        let (mut path, mut inner_path) = (PathBuf::new(), PathBuf::new());
        for entry in entries.flatten() {
            let (Ok(kind), name) = (entry.file_type(), entry.file_name()) else { continue };
            for (buffer, parent) in [(&mut path, folder.as_path()), (&mut inner_path, inner)] {
                parent.clone_into(buffer);
                buffer.push(&name);
            }
            // Links to folders are followed only down to a session's, so a loop of them ends at once.
            if kind.is_dir() || (kind.is_symlink() && depth < 2 && path.is_dir()) {
                subfolders.push(inner_path.clone());
            } else if let Some(form) = source.file_form(&inner_path) {
                has_files = true;
                match if kind.is_symlink() { fs::metadata(&path) } else { entry.metadata() } {
                    Ok(metadata) => changed = changed.max(self.file(root, &path, form, &metadata)),
                    Err(error) => self.failed(&path, error),
                }
            }
        }
        changed = changed.max(self.folders(root, &subfolders).filter(|_| depth > 0));
        // A folder that is still empty is about to be filled.
        let changed = changed.or_else(|| Some(change_of(&folder.metadata().ok()?).0));
        let kind = if kind == FolderKind::Session && !has_files { FolderKind::WithoutFiles } else { kind };
        self.folders.push(Folder { path: folder, kind, changed: changed.unwrap_or_default() });
        changed
    }

    /// Returns the time of the last change in any of them.
    fn folders(&mut self, root: &Root, folders: &[PathBuf]) -> Option<Time> {
        // Of a few folders, one can hold nearly all files. The work is then shared out further down.
        if !self.uses_every_core || folders.len() < 4 {
            return folders.iter().filter_map(|inner| self.folder(root, inner)).max();
        }
        let (known, jobs) = (self.known, folders.chunks(folders.len().div_ceil(64)).collect());
        let look = |(): &mut (), folders: &[PathBuf]| {
            let mut scan = Scan::new(known);
            (scan.folders(root, folders), scan)
        };
        parallel::in_order(jobs, look, |scans| {
            let take = |(changed, scan): (Option<Time>, Scan)| {
                self.found.extend(scan.found);
                self.unreadable.extend(scan.unreadable);
                self.folders.extend(scan.folders);
                self.files += scan.files;
                changed
            };
            scans.filter_map(take).max()
        })
    }

    fn file(&mut self, root: &Root, path: &Path, form: FileForm, metadata: &Metadata) -> Option<Time> {
        // A pipe or a device under a transcript's name would never end.
        metadata.is_file().then_some(())?;
        self.files += 1;
        let (changed, stamp) = change_of(metadata);
        let is_read = |last: &LastRead| last.stamp == stamp && last.parser >= root.source().parser_version();
        if !self.known.get(&Found::key_of(path)).is_some_and(is_read) {
            let (depth, created) = (root.path.iter().count() as u16, metadata.created().ok().map(Time::from));
            self.found.push(Found {
                path: path.to_owned(),
                coding_agent: root.coding_agent,
                form,
                depth,
                len: metadata.len(),
                stamp,
                changed,
                created,
            });
        }
        Some(changed)
    }

    fn failed(&mut self, path: &Path, error: std::io::Error) {
        if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) {
            self.unreadable.push((path.to_owned(), error));
        }
    }
}

/// How many of these homes' files and folders cannot be read.
pub fn unreadable(homes: &[Home]) -> usize {
    let nothing_known = Map::default();
    let mut scan = Scan::new(&nothing_known);
    homes.iter().map(Root::of).for_each(|root| scan.visit(&root, &root.path));
    scan.unreadable.len() + scan.found.iter().filter(|file| fs::File::open(&file.path).is_err()).count()
}

impl Root {
    pub fn of(home: &Home) -> Root {
        Root { coding_agent: home.coding_agent, path: home.root() }
    }

    pub fn source(&self) -> &'static dyn Source {
        sources::of(self.coding_agent)
    }
}

impl Found {
    pub fn key_of(path: &Path) -> Key {
        Key::of(path.as_os_str().as_encoded_bytes())
    }

    pub fn source(&self) -> &'static dyn Source {
        sources::of(self.coding_agent)
    }

    pub fn cursor_at_start(&self, file_id: i64) -> Cursor {
        Cursor { file_id, parser: self.source().parser_version(), ..Cursor::default() }
    }

    pub fn as_source_file(&self) -> SourceFile<'_> {
        let mut parts = self.path.iter();
        parts.nth(usize::from(self.depth) - 1);
        SourceFile { path: &self.path, inner: parts.as_path(), changed: self.changed, created: self.created }
    }
}

#[cfg(unix)]
fn change_of(metadata: &Metadata) -> (Time, Key) {
    use std::os::unix::fs::MetadataExt;
    let changed = Time(metadata.ctime() * 1000 + metadata.ctime_nsec() / 1_000_000);
    (changed, Key(metadata.ino()).and(metadata.len()).and(metadata.ctime() as u64).and(metadata.ctime_nsec() as u64))
}

#[cfg(not(unix))]
fn change_of(metadata: &Metadata) -> (Time, Key) {
    let changed =
        [metadata.modified(), metadata.created()].into_iter().flatten().map(Time::from).max().unwrap_or_default();
    (changed, Key(metadata.len()).and(changed.0 as u64))
}
