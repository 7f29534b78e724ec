//! Keeps out of the counters what was booked earlier, and may not be sent now. The bookings stay, and count again
//! when their folder is followed again.

use anyhow::Result;

use super::{Account, Accounts, Booking};
use crate::{
    engine::privacy::FactLoader,
    model::{
        tree::{Context, Facts, FolderId, Permission},
        units::{Key, Map, Set},
    },
    store::{FamilyId, Provenance, ProvenanceId, Store},
};

/// The setting that holds the fingerprint of what was withheld when the families were last booked.
const WITHHELD: &str = "booked_without";

/// Makes the accounts the sums of the bookings that `context` lets out. Returns whether they have changed.
pub fn withhold(store: &Store, accounts: &mut Accounts, context: &Context) -> Result<bool> {
    let context = &context.for_sending();
    let older = store.families_without_provenance()?;
    if !older.is_empty() {
        store.write(|| trace_back(store, accounts, context, older))?;
    }
    let (misjudged, withheld) = (misjudged(store, context)?, context.withheld_fingerprint());
    if misjudged.is_empty() && store.setting(WITHHELD)?.unwrap_or(Key(0)) == withheld {
        return Ok(false);
    }
    store.write(|| {
        // A family that was withheld so far may have no booking that would tell of it.
        store.make_due(true)?;
        store.set(WITHHELD, withheld)?;
        if !misjudged.is_empty() {
            misjudged.iter().try_for_each(|&(provenance, is_shown)| store.set_shown(provenance, is_shown))?;
            store.choose_id(context.clock.now)?;
            accounts.recount(store)?;
        }
        Ok(!misjudged.is_empty())
    })
}

/// Whether the stored counters show exactly what `context` lets out, for a process that does not keep them itself.
pub fn fits(store: &Store, context: &Context) -> Result<bool> {
    Ok(store.families_without_provenance()?.is_empty() && misjudged(store, &context.for_sending())?.is_empty())
}

pub fn provenance(loader: &FactLoader, facts: &Facts) -> Provenance {
    Provenance { folders: loader.folders.clone(), directories: facts.directories().map(Key::of).collect() }
}

/// The provenances that are shown and must not be, or the other way round, each with what is right.
fn misjudged(store: &Store, context: &Context) -> Result<Vec<(ProvenanceId, bool)>> {
    let directories = context.definitions.projects.keys();
    let may_send: Map<Key, bool> =
        directories.map(|path| (Key::of(path), context.may_send_directory(path) != Permission::Denied)).collect();
    let mut misjudged = Vec::new();
    for (id, Provenance { folders, directories }, is_shown) in store.provenances()? {
        // `forget --project` deletes a directory's path, and must not let out what was kept local.
        let if_forgotten = is_shown || context.visibility.privacy.is_empty();
        let may_show = folders.iter().all(|&folder| context.may_read_folder(folder) == Permission::Granted)
            && directories.iter().all(|directory| *may_send.get(directory).unwrap_or(&if_forgotten));
        misjudged.extend((may_show != is_shown).then_some((id, may_show)));
    }
    Ok(misjudged)
}

/// Formats 1 and 2 booked all that the store held, so their bookings came from all of a family's facts.
fn trace_back(store: &Store, accounts: &Accounts, context: &Context, families: Vec<FamilyId>) -> Result<()> {
    let (mut folders_of, mut forgotten) = (Map::<Key, Vec<FolderId>>::default(), Vec::new());
    for family in families {
        let (mut loader, mut facts) = (FactLoader::default(), Facts::default());
        loader.load(&mut facts, store, family, &Context::default())?;
        let found = provenance(&loader, &facts);
        found.directories.iter().for_each(|&directory| folders_of.entry(directory).or_default().extend(&found.folders));
        if store.is_forgotten(family)? {
            forgotten.push((family, found));
        } else {
            store.set_provenance(family, store.provenance_id(&found)?)?;
        }
    }
    // Of forgotten sessions only the projects' names are left. They lay where those projects' other sessions do, and
    // if there are none, in any folder. A folder that was forgotten whole may have held any of them.
    let forgotten_folders = store.forgotten_folders()?;
    let all_folders = Vec::from_iter(store.folders()?.iter().map(|folder| folder.id));
    for (family, mut found) in forgotten {
        let mut names = Set::default();
        store.bookings(Some(family), |booking: Booking| {
            names.extend(accounts.all.get(booking.account as usize).and_then(Account::project));
        })?;
        let paths = context.definitions.projects.keys().filter(|path| names.contains(&context.project_name(path)));
        found.directories.extend(paths.map(Key::of));
        found.folders.extend(found.directories.iter().filter_map(|directory| folders_of.get(directory)).flatten());
        if found.folders.is_empty() {
            found.folders.extend(&all_folders);
        }
        found.folders.extend(&forgotten_folders);
        store.set_provenance(family, store.provenance_id(&found)?)?;
    }
    Ok(())
}
