//! Which of a session's calls a summary counts.

use super::{BranchLinks, Share, Summary};
use crate::model::{
    tree::{MAIN, Party, Tree},
    units::Str,
};

/// A call must fit every field that is set.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Subset {
    pub agent: Option<Str>,
    /// One of them can be that of the main conversation.
    pub agent_types: Option<Vec<Str>>,
    pub branches: Option<Vec<Str>>,
    pub pull_requests: Option<Vec<Str>>,
    /// Set with `pull_requests`.
    pub links: Option<BranchLinks>,
    /// Every id that they have had.
    pub commits: Option<Vec<Str>>,
}

impl Subset {
    /// Only then does it hold the remainder, of whose calls nothing is known.
    pub fn is_whole(&self) -> bool {
        *self == Subset::default()
    }

    /// Whether it can hold only some of an agent's or a main conversation's calls.
    pub fn cuts_work(&self) -> bool {
        self.branches.is_some() || self.pull_requests.is_some() || self.commits.is_some()
    }

    pub(super) fn has_call(&self, branch: Option<&str>, pull_request: Option<&str>, commit: Option<&str>) -> bool {
        let each = [(&self.branches, branch), (&self.pull_requests, pull_request), (&self.commits, commit)];
        each.into_iter().all(|(names, name)| name.map_or(names.is_none(), |name| allows(names, name)))
    }

    pub fn has_party(&self, tree: &Tree, party: Party) -> bool {
        self.agent.as_ref().is_none_or(|id| id == tree.id_of(party)) && allows(&self.agent_types, tree.type_of(party))
    }

    /// Whether a session can have any such calls, judged by its whole summary.
    pub fn lies_in(&self, session: &Summary) -> bool {
        let has_share = |share: &Share| {
            let branch = share.branch.as_deref().map(String::as_str);
            self.has_call(branch, share.pull_request.as_deref(), share.commit.as_deref())
        };
        let mut types = session.runs.iter().map(|runs| &*runs.agent_type).chain([MAIN]);
        self.agent.as_ref().is_none_or(|wanted| session.agents.iter().any(|(id, _)| id == wanted))
            && types.any(|name| allows(&self.agent_types, name))
            && (!self.cuts_work() || session.shares.iter().any(has_share))
    }
}

fn allows(names: &Option<Vec<Str>>, name: &str) -> bool {
    names.as_ref().is_none_or(|names| names.iter().any(|allowed| allowed == name))
}
