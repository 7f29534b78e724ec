//! Keeps the pull request of each branch at hand, since a record can get its own from a session of another family.

use std::sync::Mutex;

use anyhow::Result;

use crate::{
    base::Locked,
    engine::history::{BranchLinks, History},
    model::{
        tree::Tree,
        units::{Key, Set},
    },
};

#[derive(Default)]
pub struct KnownLinks {
    pub links: BranchLinks,
    /// Each session and pull request of the trees that were looked at.
    seen: Mutex<Set<Key>>,
    /// What the links were last found for. That takes a pass over all summaries.
    basis: Option<(Key, usize)>,
}

impl KnownLinks {
    /// `names` stands for the names of projects and repositories.
    pub fn refresh(&mut self, history: &History, names: Key) -> Result<()> {
        let context = &history.context;
        let basis = Some((names.and(context.withheld_fingerprint().0), self.seen.locked().len()));
        if basis != self.basis {
            // Where nothing is withheld, the summaries that reports have kept will do.
            let context =
                if context.visibility.withholds_shown_work() { context.for_sending() } else { context.clone() };
            (self.links, self.basis) = (History::new(history.store, context).branch_links()?, basis);
        }
        Ok(())
    }

    pub fn note(&self, tree: &Tree) {
        for session in &tree.sessions {
            self.seen.locked().extend(session.pull_requests.iter().map(|(name, _)| Key::of(&session.id).with(name)));
        }
    }
}
