//! What the other layers can ask about a coding agent. They never test which one they have.

use std::path::{Path, PathBuf};

use super::{DefinitionFiles, Home, Parser, SourceFile, Start, text::LineText};
use crate::model::{
    fact::{Batch, CodingAgent, OfferKind},
    tree::Process,
    units::Key,
};

/// A path called `inner` starts below the source's [root](Source::root).
pub trait Source: Sync {
    fn coding_agent(&self) -> CodingAgent;

    /// As a sentence calls it.
    fn name(&self) -> &'static str;

    /// The flag that names its folder.
    fn flag(&self) -> &'static str;

    // Where its files are.

    /// Its folders at or below one that the user named.
    fn homes(&self, named: &Path) -> Vec<PathBuf>;

    fn has_transcripts(&self, home: &Path) -> bool;

    /// The folder that is scanned and watched.
    fn root(&self, home: &Path) -> PathBuf;

    /// `None` for a folder that holds nothing to read. This bounds the depth of a scan.
    fn folder_kind(&self, inner: &Path) -> Option<FolderKind>;

    /// `None` for a file that is never opened. A scan asks this of every file.
    fn file_form(&self, inner: &Path) -> Option<FileForm>;

    /// The session that a file or a folder belongs to, as far as its path tells.
    fn session_at<'p>(&self, inner: &'p Path) -> Option<&'p str>;

    /// `None` unless this is a main transcript whose session can be followed without a scan of everything.
    fn session_files(&self, _transcript: &Path) -> Option<SessionFiles> {
        None
    }

    /// Where the main transcript of a session lies that this one was copied from.
    fn original_of(&self, _transcript: &Path, _original: &str) -> Option<PathBuf> {
        None
    }

    // The facts in them.

    /// Raise it when lines yield more or better facts, or the parser's state changes: files are then read again.
    fn parser_version(&self) -> u32;

    /// Names a file, wherever it is moved or copied. Stores hold these keys.
    fn file_key(&self, inner: &Path) -> Key;

    /// For a file with lines.
    fn parser(&self, file: SourceFile, start: Start) -> Option<Box<dyn Parser>>;

    /// For a [`FileForm::Document`]. `None` if it is damaged.
    fn document(&self, _file: SourceFile, _bytes: &[u8]) -> Option<Batch> {
        None
    }

    // The text in them, which is never stored.

    /// What a line says. `None` if it is not the line with this key.
    fn line_text(&self, line: &[u8], key: Key) -> Option<LineText>;

    /// A hash of an agent's instructions, given the lines from its task on.
    fn instructions(&self, _lines: &mut dyn Iterator<Item = Vec<u8>>) -> Option<Key> {
        None
    }

    // What lies around them.

    /// Which sessions have a process, and whether it lives.
    fn processes(&self, _home: &Path) -> Vec<Process> {
        Vec::new()
    }

    fn builtin_types(&self) -> &'static [&'static str];

    /// Whether no user can have chosen this name.
    fn is_builtin_tool(&self, tool: &str) -> bool;

    /// The agent types that a home defines.
    fn user_agents(&self, home: &Path) -> DefinitionFiles;

    /// The agent types that one folder of a repository defines.
    fn project_agents(&self, folder: &Path) -> DefinitionFiles;

    /// The variable in which it tells the commands that it runs the id of their session.
    fn session_variable(&self) -> &'static str;

    // What can be done about them.

    /// Whether an order to stop can reach its agents.
    fn can_be_stopped(&self) -> bool;

    /// The setting or habit that makes a change. `None` if it has none.
    fn advice(&self, change: Advice) -> Option<String>;
}

/// How a file is read. One whose name ends in `.zst` is unpacked first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileForm {
    /// It grows by lines that each stand alone, so its parts can be parsed side by side.
    Lines,
    /// It grows by lines whose meaning depends on those before them.
    DependentLines,
    /// It is replaced as a whole.
    Document,
}

/// In the order in which they need a watch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FolderKind {
    /// One in which new folders of sessions turn up.
    Root,
    /// One with main transcripts, such as a project's or a day's.
    Project,
    /// A session's folder, or one below it, with files that are read.
    Session,
    /// The same without such files.
    WithoutFiles,
}

pub struct SessionFiles {
    pub home: Home,
    /// The [root](Source::root) that they lie in.
    pub root: PathBuf,
    /// Holds all but the main transcript.
    pub folder: PathBuf,
}

/// A change that would have saved money.
#[derive(Clone, Copy, Debug)]
pub enum Advice<'a> {
    HourCache {
        of_agents: bool,
    },
    FiveMinuteCache {
        of_agents: bool,
    },
    FreshSession,
    LessSetup,
    TurnOff(OfferKind),
    /// As soon as the context has so many tokens.
    CompactAt(u32),
    CheaperModel {
        of_agents: bool,
        model: &'a str,
    },
}
