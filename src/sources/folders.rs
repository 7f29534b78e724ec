//! The coding agents' folders that are followed.

use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use derive_more::AsRef;
use itertools::Itertools;

use super::Source;
use crate::model::{fact::CodingAgent, text::plain};

#[derive(Clone, Debug, Default)]
pub struct Folders {
    pub named: Vec<Home>,
    /// Those among them that are followed by default.
    pub assumed: Vec<Home>,
}

/// A coding agent's folder.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, AsRef)]
pub struct Home {
    pub coding_agent: CodingAgent,
    #[as_ref(Path)]
    pub path: PathBuf,
}

impl Folders {
    /// The homes that exist at or below the named folders.
    pub fn homes(&self) -> Vec<Home> {
        self.named.iter().flat_map(Home::found).sorted().dedup().collect()
    }

    /// One line for each folder that gives nothing to read, with what to do about it.
    pub fn problems(&self) -> Vec<String> {
        // Someone who uses only one coding agent has no folder of the other.
        let is_unused = |home: &Home| {
            let is_other = |other: &Home| other.coding_agent != home.coding_agent;
            self.assumed.contains(home) && self.named.iter().any(is_other) && !home.root().exists()
        };
        self.named.iter().filter(|home| !is_unused(home)).filter_map(Home::problem).collect()
    }
}

impl Home {
    pub fn source(&self) -> &'static dyn Source {
        super::of(self.coding_agent)
    }

    pub fn root(&self) -> PathBuf {
        self.source().root(&self.path)
    }

    fn found(&self) -> impl Iterator<Item = Home> {
        self.source().homes(&self.path).into_iter().map(|path| Home { path, ..*self })
    }

    fn problem(&self) -> Option<String> {
        let source = self.source();
        if self.found().any(|home| source.has_transcripts(&home.path)) {
            return None;
        }
        let (shown, name, flag) = (plain(&self.path.to_string_lossy()).into_owned(), source.name(), source.flag());
        let remedy = format!("run {name} once, or name its folder with {flag}");
        Some(match fs::read_dir(&self.path) {
            Ok(_) => format!("{shown} holds no transcripts yet; {remedy}"),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                format!("there is no {name} folder at {shown}; {remedy}")
            }
            Err(error) => format!("cannot read {shown}: {error}; check its permissions, or name another with {flag}"),
        })
    }
}
