//! Reads single lines back from the transcripts.

use std::{
    cell::RefCell,
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek},
    path::{Path, PathBuf},
};

use anyhow::Result;

use crate::{
    engine::watch::{self, LONGEST_LINE},
    model::{
        tree::{Place, Tool},
        units::Key,
    },
    sources::{
        self,
        text::{LineText, ToolInput, ToolOutput},
    },
    store::Store,
};

pub struct Reader<'s> {
    path_of: Box<dyn Fn(i64) -> Result<Option<PathBuf>> + 's>,
    /// The file that was last read from. A compressed one is costly to open.
    open: RefCell<Option<OpenFile>>,
    /// Why a text could not be read, if one could not.
    pub missing: Option<String>,
}

struct OpenFile {
    id: i64,
    path: PathBuf,
    bytes: BufReader<File>,
    position: u64,
}

impl<'s> Reader<'s> {
    pub fn new(store: &'s Store) -> Reader<'s> {
        Reader::with(|file_id| store.file_path(file_id))
    }

    /// `path_of` gives the file of a place's file id.
    pub fn with(path_of: impl Fn(i64) -> Result<Option<PathBuf>> + 's) -> Reader<'s> {
        Reader { path_of: Box::new(path_of), open: RefCell::default(), missing: None }
    }

    pub fn line(&mut self, place: Place) -> Option<LineText> {
        self.read(place).map_err(|why| self.missing = Some(why)).ok()
    }

    pub fn input(&mut self, tool: &Tool) -> Option<ToolInput> {
        let detail = tool.detail.as_ref()?;
        self.line(detail.input)?.inputs.into_iter().find_map(|(id, input)| (id == detail.id).then_some(input))
    }

    pub fn output(&mut self, tool: &Tool) -> Option<ToolOutput> {
        let detail = tool.detail.as_ref()?;
        self.line(detail.output?)?.outputs.into_iter().find_map(|(id, output)| (id == detail.id).then_some(output))
    }

    /// A hash of the instructions of the agent whose task lies at `opening`, if its transcript still holds them.
    pub fn instructions(&self, opening: Place) -> Option<Key> {
        let source = sources::of(opening.coding_agent);
        self.read_from(opening, |rest| Ok(source.instructions(&mut rest.split(b'\n').map_while(Result::ok)))).ok()
    }

    fn read(&self, place: Place) -> Result<LineText, String> {
        self.read_from(place, |rest| {
            let mut line = Vec::new();
            rest.read_until(b'\n', &mut line)?;
            Ok(sources::of(place.coding_agent).line_text(&line, place.line))
        })
    }

    /// `read` is given no more than the longest line, and returns `None` if it does not find what was there.
    fn read_from<T>(
        &self,
        place: Place,
        read: impl FnOnce(&mut dyn BufRead) -> io::Result<Option<T>>,
    ) -> Result<T, String> {
        let known = self.open.take().filter(|file| file.id == place.file_id);
        let mut file = known.map_or_else(|| self.open_file(place.file_id), Ok)?;
        // Lines are mostly asked for in order, and then lie in the buffer.
        let moved = file.bytes.seek_relative(place.offset.wrapping_sub(file.position).cast_signed());
        let mut rest = file.bytes.by_ref().take(LONGEST_LINE);
        let found = moved.and_then(|()| read(&mut rest)).map_err(|error| unreadable(&file.path, error))?;
        file.position = place.offset + (LONGEST_LINE - rest.limit());
        let rewritten = || format!("The transcript has been rewritten since it was read: {}", file.path.display());
        let found = found.ok_or_else(rewritten);
        self.open.replace(Some(file));
        found
    }

    fn open_file(&self, id: i64) -> Result<OpenFile, String> {
        let path = (self.path_of)(id).map_err(|error| format!("The store failed: {error}."))?;
        let path = path.ok_or("The store no longer knows where the transcript is.")?;
        let open = || {
            // Opening a pipe would wait for ever.
            if !path.metadata()?.is_file() {
                return Err(io::Error::other("it is no file"));
            }
            let mut file = watch::open(&path)?;
            file.rewind().map(|()| file)
        };
        let bytes = BufReader::new(open().map_err(|error| unreadable(&path, error))?);
        Ok(OpenFile { id, path, bytes, position: 0 })
    }
}

fn unreadable(path: &Path, error: io::Error) -> String {
    match error.kind() {
        io::ErrorKind::NotFound => format!("The transcript has been deleted or moved: {}", path.display()),
        _ => format!("The transcript cannot be read ({error}): {}", path.display()),
    }
}
