//! A family's tree, kept current as its facts come.

use std::sync::Arc;

use super::Snapshot;
use crate::model::tree::{Context, Detail, Facts, Tree};

pub struct LiveTree {
    pub facts: Facts,
    snapshot: Option<Arc<Snapshot>>,
}

impl LiveTree {
    pub fn new(detail: Detail) -> LiveTree {
        LiveTree { facts: Facts::new(detail), snapshot: None }
    }

    /// Brings the tree up to date with the facts and the context.
    pub fn refresh(&mut self, context: &Context) -> Arc<Snapshot> {
        let tree = Tree::build(&self.facts, context);
        let snapshot = Snapshot::after(self.snapshot.as_deref(), tree, context.definitions.clone());
        self.snapshot.insert(Arc::new(snapshot)).clone()
    }

    /// As of the last refresh.
    pub fn snapshot(&self) -> Option<&Arc<Snapshot>> {
        self.snapshot.as_ref()
    }
}
