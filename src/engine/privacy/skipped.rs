//! The counts of skipped lines that may be sent.

use std::collections::BTreeMap;

use anyhow::Result;

use super::FactLoader;
use crate::{
    model::{
        fact::session_key,
        tree::{Context, Facts},
        units::{Key, Set},
    },
    store::{Skipped, Store},
};

/// By their reason. A line whose folder or session is unknown counts only if none is left out.
pub fn skipped_lines_to_send(store: &Store, context: &Context) -> Result<BTreeMap<String, u64>> {
    let (unfollowed, mut all) = (&context.visibility.unfollowed, store.skipped_by_origin()?);
    all.retain(|skipped| unfollowed.is_empty() || (skipped.folder != 0 && !unfollowed.contains(&skipped.folder)));
    if !context.visibility.privacy.is_empty() {
        let may_leave = sessions_that_may_leave(store, &context.for_sending(), &all)?;
        all.retain(|skipped| may_leave.contains(&skipped.session));
    }
    let mut counts = BTreeMap::new();
    all.into_iter().for_each(|skipped| *counts.entry(skipped.reason).or_default() += skipped.lines);
    Ok(counts)
}

fn sessions_that_may_leave(store: &Store, context: &Context, all: &[Skipped]) -> Result<Set<Key>> {
    let (mut families, mut sessions) = (Set::default(), Set::default());
    for skipped in all {
        if let Some(family) = store.family_with(skipped.session)?.filter(|family| families.insert(family.id)) {
            let mut facts = Facts::default();
            FactLoader::default().load(&mut facts, store, family.id, context)?;
            sessions.extend(facts.whereabouts().map(|(session, ..)| session_key(session)));
        }
    }
    Ok(sessions)
}
