//! A family's tree, kept current as its facts come.

use std::sync::{Arc, Mutex, Weak};

use anyhow::Result;

use super::Snapshot;
use crate::{
    base::Locked,
    engine::privacy::FactLoader,
    model::tree::{Builder, Context, Detail, Facts, Tree},
    store::{FamilyId, Store},
};

pub struct LiveTree {
    pub facts: Facts,
    builder: Option<Builder>,
    shared: Option<SharedSnapshot>,
}

/// A live tree whose facts come from the store. It belongs to one epoch of its family.
pub struct StoredTree {
    pub live: LiveTree,
    pub loader: FactLoader,
}

/// The latest snapshot of a tree, for any thread to read.
#[derive(Clone, Default)]
pub struct SharedSnapshot(Arc<Mutex<Arc<Snapshot>>>);

/// The same, for as long as its owner keeps the tree.
#[derive(Clone)]
pub(super) struct WeakSnapshot(Weak<Mutex<Arc<Snapshot>>>);

impl LiveTree {
    pub fn new(detail: Detail) -> LiveTree {
        LiveTree { facts: Facts::new(detail), builder: None, shared: None }
    }

    /// Brings the tree up to date with the facts and the context. It grows in place, unless somebody still holds an
    /// earlier snapshot: then it is copied first.
    pub fn refresh(&mut self, context: &Context) -> Arc<Snapshot> {
        let mut current = self.shared.get_or_insert_default().0.locked();
        let snapshot = Arc::make_mut(&mut current);
        let grown =
            self.builder.take().and_then(|builder| builder.grow(&mut self.facts, context, &mut snapshot.tree).ok());
        self.builder = grown.or_else(|| {
            // The old tree goes first, so that the two are never in memory together.
            drop(std::mem::take(&mut snapshot.tree));
            let builder;
            (builder, snapshot.tree) = Builder::start(&mut self.facts, context);
            Some(builder)
        });
        snapshot.definitions = context.definitions.clone();
        snapshot.note_changes();
        current.clone()
    }

    /// `None` before the first refresh.
    pub fn shared(&self) -> Option<&SharedSnapshot> {
        self.shared.as_ref()
    }
}

impl StoredTree {
    pub fn new(detail: Detail) -> StoredTree {
        StoredTree { live: LiveTree::new(detail), loader: FactLoader::default() }
    }

    /// Adds the new facts that `context` permits.
    pub fn load(&mut self, store: &Store, family: FamilyId, context: &Context) -> Result<()> {
        self.loader.load(&mut self.live.facts, store, family, context)
    }

    pub fn update(&mut self, store: &Store, family: FamilyId, context: &Context) -> Result<Arc<Snapshot>> {
        self.load(store, family, context).map(|()| self.live.refresh(context))
    }
}

impl SharedSnapshot {
    /// It waits while the tree is being changed.
    pub fn get(&self) -> Arc<Snapshot> {
        self.0.locked().clone()
    }

    pub(super) fn downgrade(&self) -> WeakSnapshot {
        WeakSnapshot(Arc::downgrade(&self.0))
    }
}

impl WeakSnapshot {
    /// The owner waits meanwhile, since it would otherwise have to copy the tree to change it.
    pub fn read<T>(&self, read: impl FnOnce(&Tree) -> T) -> Option<T> {
        self.0.upgrade().map(|current| read(&current.locked().tree))
    }
}
