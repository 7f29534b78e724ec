//! Joins `store` and `tree`: the trees of what has been stored, and their summaries.

mod shares;
mod summary;

use std::{path::PathBuf, sync::Arc};

use anyhow::Result;
use jiff::tz::TimeZone;
pub use shares::{Day, Share};
pub use summary::{Runs, Summary};

use crate::{
    base::parallel,
    claude,
    engine::ingest::{DEFINITIONS_EPOCH, DefinitionCache},
    model::{
        fact::session_key,
        pricing::Prices,
        tree::{Context, Detail, Facts, ProjectNames, QUIET, Tree},
        units::{Clock, Key, Map, Time, Window},
    },
    store::{Family, FamilyId, Packed, Record, Store},
};

pub struct History<'a> {
    pub store: &'a Store,
    pub context: Context,
}

impl<'a> History<'a> {
    /// `homes` are the Claude Code folders whose processes say what is still running.
    pub fn at(store: &'a Store, prices: Arc<Prices>, homes: &[PathBuf], now: Time) -> Result<History<'a>> {
        let processes = claude::processes(homes);
        // A store that cannot be written can still be reported on.
        let _ = store.note_deaths(&processes, now);
        let context = Context {
            clock: Clock { now, sleeps: store.sleeps()?.into() },
            prices,
            processes: processes.into(),
            deaths: store.deaths()?.into(),
            definitions: DefinitionCache::load(store)?.definitions,
            project_names: Arc::default(),
            stops: store.stops()?.into(),
            window: Window::ALL,
        };
        Ok(History { store, context })
    }

    /// With the user's own names for projects.
    pub fn naming(mut self, project_names: &ProjectNames) -> History<'a> {
        self.context.project_names = Arc::new(project_names.clone());
        self
    }

    pub fn tree(&self, family: FamilyId, detail: Detail) -> Result<Tree> {
        build(self.store, family, detail, &self.context)
    }

    /// The tree that holds a session, and the session's place in it.
    pub fn tree_of_session(&self, id: &str, detail: Detail) -> Result<Option<(Tree, usize)>> {
        let Some(family) = self.store.family_with(session_key(id))? else { return Ok(None) };
        let tree = self.tree(family.id, detail)?;
        Ok(tree.sessions.iter().position(|session| session.id == id).map(|session| (tree, session)))
    }

    /// Builds the trees on every core and drops each once `digest` has seen it. `take` gets the results in order.
    pub fn digest<T: Send>(
        &self,
        families: Vec<FamilyId>,
        digest: impl Fn(&Tree) -> T + Sync,
        mut take: impl FnMut(FamilyId, T) -> Result<()>,
    ) -> Result<()> {
        let (folder, context) = (self.store.folder(), &self.context);
        if let [family] = families[..] {
            return take(family, digest(&self.tree(family, Detail::Figures)?));
        }
        let work = |own: &mut Option<Store>, family| -> Result<(FamilyId, T)> {
            let store = own.take().map_or_else(|| Store::open(folder), Ok)?;
            Ok((family, digest(&build(own.insert(store), family, Detail::Figures, context)?)))
        };
        parallel::in_order(families, work, |results| {
            for result in results {
                result.and_then(|(family, digested)| take(family, digested))?;
            }
            Ok(())
        })
    }

    /// Every session that worked within the window, oldest first.
    pub fn summaries(&self) -> Result<Vec<Summary>> {
        let zone = TimeZone::system();
        let whole = History { store: self.store, context: Context { window: Window::ALL, ..self.context.clone() } };
        let mut summaries = whole.whole_summaries(&zone)?;

        let window = self.context.window;
        summaries.retain(|_, sessions| sessions.iter().any(|session| window.overlaps(session.start, session.end)));
        let inside = |session: &Summary| window.contains(session.start) && window.contains(session.end);
        let cut =
            summaries.iter().filter(|(_, sessions)| !sessions.iter().all(inside)).map(|(&family, _)| family).collect();
        self.digest(
            cut,
            |tree| Summary::of(tree, &zone),
            |family, sessions| {
                summaries.insert(family, sessions);
                Ok(())
            },
        )?;

        let mut all = Vec::with_capacity(summaries.len());
        for (family, sessions) in summaries {
            all.extend(sessions.into_iter().map(|session| Summary { family, ..session }));
        }
        all.sort_by(|one, other| (one.start, &one.id).cmp(&(other.start, &other.id)));
        Ok(all)
    }

    /// From the cache, where nothing that they depend on has changed.
    pub fn whole_summaries(&self, zone: &TimeZone) -> Result<Map<FamilyId, Vec<Summary>>> {
        let epoch = self.store.setting::<i64>(DEFINITIONS_EPOCH)?.unwrap_or(0);
        let offset = zone.to_offset(jiff::Timestamp::UNIX_EPOCH).seconds();
        let basis = self.context.prices.fingerprint().and(Summary::VERSION.into()).and(epoch as u64);
        let basis = basis.and(self.context.project_names.fingerprint().0);
        let basis = basis.with(zone.iana_name().unwrap_or_default()).and(offset as u64);
        let families = self.store.families(Time(i64::MIN))?;
        let valid: Map<FamilyId, Key> =
            families.iter().map(|family| (family.id, basis.and(family.revision as u64))).collect();
        let mut summaries: Map<FamilyId, Vec<Summary>> = self.store.summaries(|family| valid.get(&family).copied())?;

        let stale = families.iter().map(|family| family.id).filter(|family| !summaries.contains_key(family)).collect();
        let mut closed = Vec::new();
        let summarize = |tree: &Tree| {
            let sessions = Summary::of(tree, zone);
            ((!tree.is_open()).then(|| Packed::of(&sessions)), sessions)
        };
        self.digest(stale, summarize, |family, (packed, sessions)| {
            closed.extend(packed.map(|packed| (family, packed)));
            summaries.insert(family, sessions);
            Ok(())
        })?;
        if !closed.is_empty() {
            // Only a cache: a store that cannot be written can still be reported on.
            let _ = self.store.write(|| {
                closed.iter().try_for_each(|(family, packed)| self.store.keep_summary(*family, valid[family], packed))
            });
        }
        Ok(summaries)
    }
}

/// When a family's files will have stood still for long enough that nothing is on its way into them.
pub fn quiet_at(family: &Family, now: Time) -> Time {
    // A time that lies ahead was taken before the clock was set back.
    if family.grew > now + QUIET { now } else { family.grew + QUIET }
}

fn build(store: &Store, family: FamilyId, detail: Detail, context: &Context) -> Result<Tree> {
    let mut facts = Facts::new(detail);
    store.batches(family, 0, |source, batch| facts.add(source, batch))?;
    Ok(Tree::build(&facts.sealed(), context))
}
