//! Where a session works, for the rules of the config that name a project.

use serde::{Deserialize, Serialize};

use super::{Session, path_parts};
use crate::model::units::Str;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Location {
    pub project: Str,
    /// In which it began.
    pub directory: Option<Str>,
}

impl Location {
    /// Its project's, and those of the folders that it lies in: a session in `shop/src` is of the project `src`.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        [self.project.as_str()].into_iter().chain(self.directory.iter().flat_map(|directory| path_parts(directory)))
    }
}

impl Session {
    pub fn location(&self) -> Location {
        Location { project: self.project.clone(), directory: self.directory.clone() }
    }
}
