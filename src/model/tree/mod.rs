//! Facts and a time in; turns, agents, rounds and messages out. No I/O, no clock, and no knowledge of any output.

mod build;
mod calls;
mod commits;
mod context;
mod facts;
mod file_pass;
mod gathering;
mod index;
mod lists;
mod location;
mod parts;
mod product;
mod project_names;
mod queries;
mod splitting;
mod terminals;
mod transcript;
mod visibility;

use std::time::Duration;

pub use build::Builder;
pub use calls::*;
pub use commits::Commits;
pub use context::{Context, Definitions, Liveness, Process, Project, StopOrder};
pub use facts::{Detail, Facts};
pub use index::*;
pub use lists::Lists;
pub use location::Location;
pub use parts::*;
pub use product::{Commit, Product};
pub use project_names::{ProjectNames, path_parts};
pub use splitting::SplitCall;
pub use visibility::{FolderId, Permission, Privacy, Visibility};

use super::units::Money;

/// A running total that exceeds the calls by less does so by rounding.
pub const LEAST_ESTIMATE: Money = Money(10_000);
/// Work closes this long after it, and all that it started, came to rest.
pub const QUIET: Duration = Duration::from_secs(10);
/// Work whose process cannot be asked counts as abandoned after this long without a line.
pub const SILENCE: Duration = Duration::from_secs(30 * 60);
/// Until then a new line undoes that.
pub const SILENCE_IS_FINAL: Duration = Duration::from_secs(24 * 60 * 60);

/// What one usage record, or one estimate of side calls, covers. Every time zone's days begin on a quarter of an hour.
pub const QUARTER: Duration = Duration::from_secs(15 * 60);

/// How the denial begins that an agent under a stop order reads.
pub const STOP_DENIAL: &str = "You have been ordered to stop";

/// What stands for an agent's type and origin where there is no agent.
pub const MAIN: &str = "(main)";
pub const UNATTRIBUTED: &str = "(unattributed)";
/// In place of a model, for side calls that are known only in dollars.
pub const ESTIMATED: &str = "(estimated)";
pub const UNKNOWN: &str = "(unknown)";
/// What stands for a repository, a branch or a label where there is none.
pub const NONE: &str = "(none)";

impl Tree {
    pub fn build(facts: &Facts, context: &Context) -> Tree {
        Builder::build(facts, context).1
    }

    /// The sessions that have a turn or a cost within the window. A stub, a bare copy or a teammate's pane has neither.
    pub fn listed_sessions(&self) -> impl Iterator<Item = (SessionIndex, &Session)> {
        let listed =
            |session: &Session| session.start <= session.end && self.window.overlaps(session.start, session.end);
        self.sessions.iter_enumerated().filter(move |(_, session)| listed(session))
    }

    /// Whether anything can still change without a new line.
    pub fn is_open(&self) -> bool {
        !self.open.is_empty()
    }
}
