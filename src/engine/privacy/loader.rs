//! Takes a family's facts out of the store, as far as a context permits.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::{
    engine::billing,
    model::{
        pricing::BillingIndex,
        tree::{Context, Facts, FolderId, Permission},
        units::{Key, Map, Set, Str},
    },
    store::{FamilyId, Store},
};

/// It belongs to one set of facts, and to one epoch of their family.
#[derive(Default)]
pub struct FactLoader {
    /// The folders that the facts came from.
    pub folders: BTreeSet<FolderId>,
    /// Some facts were left out.
    pub is_partial: bool,
    /// Some were left out only because the context is older than they are.
    pub is_undecided: bool,
    billings: Map<FolderId, BillingIndex>,
    local_sessions: Set<Str>,
    last_batch: i64,
    /// Of what the context withheld at the last load.
    withheld: Key,
}

impl FactLoader {
    /// Adds the facts that have been stored since the last call.
    pub fn load(&mut self, facts: &mut Facts, store: &Store, family: FamilyId, context: &Context) -> Result<()> {
        let withheld = context.withheld_fingerprint();
        if self.is_undecided || self.withheld != withheld {
            *self = FactLoader { withheld, ..FactLoader::default() };
            facts.clear();
        }
        self.add_new(facts, store, family, context)?;
        // A session's directory is known only from its facts, and facts cannot be taken out again.
        while context.is_for_sending && self.find_local_sessions(facts, context) {
            (self.last_batch, self.folders) = Default::default();
            facts.clear();
            self.add_new(facts, store, family, context)?;
        }
        Ok(())
    }

    fn add_new(&mut self, facts: &mut Facts, store: &Store, family: FamilyId, context: &Context) -> Result<()> {
        store.each_batch(family, self.last_batch, |stored| {
            self.last_batch = stored.number;
            if self.admits(context.may_read_folder(stored.folder)) {
                let batch = stored.decode()?;
                if !self.local_sessions.contains(&batch.session) {
                    if self.folders.insert(stored.folder) {
                        self.billings.insert(stored.folder, billing::of_folder(&context.prices, store, stored.folder)?);
                    }
                    facts.add_under(self.billings[&stored.folder], stored.file_id, batch);
                }
            }
            Ok(())
        })
    }

    /// Returns whether there are any among the facts. A fork holds its original's conversation, so it stays local too.
    fn find_local_sessions(&mut self, facts: &Facts, context: &Context) -> bool {
        let before = self.local_sessions.len();
        for (session, directories, originals) in facts.whereabouts() {
            let is_local = directories.iter().any(|directory| !self.admits(context.may_send_directory(directory)));
            if is_local || originals.iter().any(|original| self.local_sessions.contains(original)) {
                self.local_sessions.insert(session.clone());
            }
        }
        self.local_sessions.len() > before
    }

    fn admits(&mut self, permission: Permission) -> bool {
        self.is_partial |= permission != Permission::Granted;
        self.is_undecided |= permission == Permission::Undecided;
        permission == Permission::Granted
    }
}

/// For a process that builds only the tree that stays on the machine.
pub fn sessions_kept_local(facts: &Facts, context: &Context) -> Set<Str> {
    let mut loader = FactLoader::default();
    while loader.find_local_sessions(facts, context) {}
    loader.local_sessions
}
