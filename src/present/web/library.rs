//! The trees that are being looked at. The page asks several times a second, so each is kept until it is out of date.

use std::{
    collections::VecDeque,
    sync::{Mutex, PoisonError},
};

use anyhow::Result;

use super::{api::Body, figures, sessions::Listing};
use crate::{
    engine::history::History,
    model::{
        fact::session_key,
        tree::{Context, Detail, Tree},
        units::{Str, Time},
    },
    present::web::PageSettings,
    store::{Family, Store},
};

/// One for each tab that somebody may have in view.
const KEPT_TREES: usize = 4;

pub struct Library {
    pub settings: PageSettings,
    shelf: Mutex<Option<Shelf>>,
}

struct Shelf {
    store: Store,
    /// The latest to be asked for comes first.
    opened: VecDeque<Opened>,
    listing: Listing,
}

/// A session, in its family's tree.
pub struct Opened {
    id: Str,
    family: Family,
    context: Context,
    pub tree: Tree,
    pub figures: Body,
}

impl Library {
    pub fn new(settings: PageSettings) -> Library {
        Library { settings, shelf: Mutex::default() }
    }

    /// `None` if there is no such session.
    pub fn with_session<T>(&self, id: &str, look: impl FnOnce(&Opened, &Store) -> Result<T>) -> Result<Option<T>> {
        self.with_shelf(|Shelf { store, opened, .. }| {
            let history = self.history(store)?;
            let Some(family) = store.family_with(session_key(id))? else { return Ok(None) };
            let kept = opened.iter().position(|kept| kept.id == id).and_then(|place| opened.remove(place));
            let current = match kept.filter(|kept| kept.holds_for(family, &history.context)) {
                Some(kept) => kept,
                None => {
                    let Some((tree, session)) = history.tree_of_session(id, Detail::Full)? else { return Ok(None) };
                    let figures = Body::of(&figures::of(&tree, session, &history.context, &self.settings))?;
                    Opened { id: id.into(), family, context: history.context, tree, figures }
                }
            };
            opened.push_front(current);
            opened.truncate(KEPT_TREES);
            look(&opened[0], store).map(Some)
        })
    }

    pub fn sessions(&self, search: &str, limit: usize) -> Result<Body> {
        self.with_shelf(|Shelf { store, listing, .. }| listing.find(&self.history(store)?, search, limit))
    }

    fn history<'s>(&self, store: &'s Store) -> Result<History<'s>> {
        let history = History::at(store, self.settings.prices.clone(), &self.settings.folders.homes(), Time::now())?;
        Ok(history.naming(&self.settings.project_names))
    }

    /// After a failure the shelf is set up anew.
    fn with_shelf<T>(&self, work: impl FnOnce(&mut Shelf) -> Result<T>) -> Result<T> {
        let mut place = self.shelf.lock().unwrap_or_else(PoisonError::into_inner);
        let mut shelf = match place.take() {
            Some(shelf) => shelf,
            None => {
                let store = Store::open(&self.settings.state_dir)?;
                Shelf { store, opened: VecDeque::new(), listing: Listing::default() }
            }
        };
        let outcome = work(&mut shelf)?;
        *place = Some(shelf);
        Ok(outcome)
    }
}

impl Opened {
    fn holds_for(&self, family: Family, context: &Context) -> bool {
        self.family == family
            && context.clock.now < self.tree.changes_at.unwrap_or(Time::NEVER)
            && is_alike(&self.context, context)
    }
}

/// Whether all but the time is the same.
pub fn is_alike(one: &Context, other: &Context) -> bool {
    (&one.processes, &one.stops, &one.definitions, &one.clock.sleeps)
        == (&other.processes, &other.stops, &other.definitions, &other.clock.sleeps)
}
