//! What tool calls produce: changed lines and commits. A call's input says what it is for, and its result what came of it.

use derive_more::{Add, AddAssign, Sum};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::units::{Key, Str, Time};

/// Lines that the editing tools changed. What a command does to files is not known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Add, AddAssign, Sum)]
pub struct Lines {
    pub added: u64,
    pub removed: u64,
}

/// What a tool call sets out to produce.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Aim {
    Edit(Lines),
    Git {
        /// In the order of the command line.
        commits: Vec<CommitCommand>,
        opens_pull_request: bool,
    },
    /// A shell command that was stored before commits were looked for.
    Unknown,
}

/// One `git commit`, `git cherry-pick` or `git revert`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommitCommand {
    pub directory: Option<Str>,
    pub amends: bool,
    /// Of its message's first line.
    pub subject: Option<Key>,
    /// It prints nothing.
    pub is_quiet: bool,
    /// The whole command line succeeds only if it does.
    pub is_needed: bool,
}

/// What a tool call's result shows of its product.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Evidence {
    /// More exact than what the input says, since it is counted in the file.
    Edited(Lines),
    /// Any output can hold such lines. They count only if the command is for that, or the coding agent vouches for one.
    Git { commits: Vec<PrintedCommit>, pull_request: Option<Str> },
}

/// Git's `[BRANCH HASH] SUBJECT`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PrintedCommit {
    pub hash: Str,
    pub branch: Option<Str>,
    pub subject: Option<Key>,
    /// Git prints the author's date where it is not the present, as after an amend.
    pub authored: Option<Time>,
    /// Set if the coding agent has recorded the commit itself.
    pub amends: Option<bool>,
}

impl Lines {
    pub fn changed(self) -> u64 {
        self.added + self.removed
    }
}
