//! Joins `store` and `tree`: the trees of what has been stored, and their summaries.

mod cache;
mod links;
mod shares;
mod streaks;
mod subset;
mod summary;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use cache::{SummaryCache, blocks};
use jiff::tz::TimeZone;
pub use links::BranchLinks;
use links::Linked;
pub use shares::{Share, Shares, Spender, WorkName};
pub use streaks::Streak;
pub use subset::Subset;
pub use summary::{Runs, Summary};

pub use crate::store::Grain;
use crate::{
    base::parallel,
    engine::{privacy::FactLoader, surroundings, trees::Trees},
    model::{
        fact::session_key,
        pricing::Prices,
        tree::{Context, Detail, Facts, QUIET, SessionIndex, Tree},
        units::{Clock, Time, Window},
    },
    sources::{self, Home},
    store::{Family, FamilyId, Store},
};

/// A small family's tree is built sooner than a thread is woken.
const FAMILIES_PER_JOB: usize = 16;

pub struct History<'a> {
    pub store: &'a Store,
    pub context: Context,
    /// Those of `serve`. A family that it has in memory is summed up from that tree.
    pub trees: Option<&'a Trees>,
}

impl<'a> History<'a> {
    pub fn new(store: &'a Store, context: Context) -> History<'a> {
        History { store, context, trees: None }
    }

    /// `homes` are the folders whose processes say what is still running.
    pub fn at(store: &'a Store, prices: Arc<Prices>, homes: &[Home], now: Time) -> Result<History<'a>> {
        let mut context = Context { clock: Clock { now, ..Clock::default() }, prices, ..Context::default() };
        surroundings::recall(&mut context, store)?;
        surroundings::take_processes(&mut context, Some(store), sources::processes(homes))?;
        Ok(History::new(store, context))
    }

    /// The same history, with spend added up over another span of time.
    pub fn within(&self, window: Window) -> History<'a> {
        History { context: Context { window, ..self.context.clone() }, ..*self }
    }

    pub fn tree(&self, family: FamilyId, detail: Detail) -> Result<Tree> {
        build(self.store, family, detail, &self.context)
    }

    /// The tree that holds a session, and the session's place in it.
    pub fn tree_of_session(&self, id: &str, detail: Detail) -> Result<Option<(Tree, SessionIndex)>> {
        let Some(family) = self.store.family_with(session_key(id))? else { return Ok(None) };
        let tree = self.tree(family.id, detail)?;
        Ok(tree.session_with(id).map(|session| (tree, session)))
    }

    /// Builds the trees on every core and drops each once `digest` has seen it. `take` gets the results in order.
    /// The trees have [no causes](Detail::Totals).
    pub fn digest<T: Send>(
        &self,
        families: Vec<FamilyId>,
        digest: impl Fn(&Tree) -> T + Sync,
        take: impl FnMut(FamilyId, T),
    ) -> Result<()> {
        self.digest_at(Detail::Totals, families, |_, tree| digest(tree), take)
    }

    /// The same with this much detail, and with each tree's family.
    pub fn digest_at<T: Send>(
        &self,
        detail: Detail,
        families: Vec<FamilyId>,
        digest: impl Fn(FamilyId, &Tree) -> T + Sync,
        mut take: impl FnMut(FamilyId, T),
    ) -> Result<()> {
        let (folder, context) = (self.store.folder(), &self.context);
        if let [family] = families[..] {
            return self.tree(family, detail).map(|tree| take(family, digest(family, &tree)));
        }
        let work = |own: &mut Option<Store>, job: &[FamilyId]| -> Result<Vec<(FamilyId, T)>> {
            let store = Store::open_once(own, folder)?;
            let one = |&family| Ok((family, digest(family, &build(store, family, detail, context)?)));
            store.read(|| job.iter().map(one).collect())
        };
        let jobs = families.chunks((families.len() / 64).clamp(1, FAMILIES_PER_JOB)).collect();
        parallel::in_order(jobs, work, |results| {
            for result in results {
                result?.into_iter().for_each(|(family, digested)| take(family, digested));
            }
            Ok(())
        })
    }

    /// Every session that worked within the window, oldest first.
    pub fn summaries(&self) -> Result<Vec<Summary>> {
        self.summaries_at(Grain::Session).map(|(sessions, _)| sessions)
    }

    /// The links are those of all history, so that work counts under the same pull request in any window.
    pub fn summaries_at(&self, grain: Grain) -> Result<(Vec<Summary>, BranchLinks)> {
        let (mut all, mut linked) = (Vec::new(), Linked::default());
        self.each_session(grain, |session| linked.add(session), |session| all.push(session))?;
        all.sort_unstable_by(Summary::by_age);
        Ok((all, linked.into()))
    }

    pub fn branch_links(&self) -> Result<BranchLinks> {
        let mut linked = Linked::default();
        self.within(Window::ALL).each_session(Grain::Session, |session| linked.add(session), drop)?;
        Ok(linked.into())
    }

    /// The sessions within the window in no particular order, with only a few of them in memory at a time.
    pub fn each_in_window(&self, grain: Grain, take: impl FnMut(Summary)) -> Result<()> {
        self.each_session(grain, |_| {}, take)
    }

    /// `see` is shown every session, and `take` gets those within the window.
    fn each_session(&self, grain: Grain, mut see: impl FnMut(&Summary), mut take: impl FnMut(Summary)) -> Result<()> {
        let (zone, window, mut cut) = (TimeZone::system(), self.context.window, Vec::new());
        let sum_up = |family, tree: &Tree| Summary::of_family(family, tree, &Subset::default(), grain, &zone);
        let mut hand_over = |sessions: Vec<Summary>| {
            for mut session in sessions {
                if grain == Grain::Brief {
                    (session.why, session.streaks) = Default::default();
                }
                take(session);
            }
        };
        let mut sort_out = |family, sessions: Vec<Summary>| {
            sessions.iter().for_each(&mut see);
            if sessions.iter().all(|session| window.contains(session.start) && window.contains(session.end)) {
                hand_over(sessions);
            } else if sessions.iter().any(|session| window.overlaps(session.start, session.end)) {
                cut.push(family);
            }
        };
        let mut stored = self.store.all_families()?;
        stored.retain(|family| {
            let in_memory =
                self.trees.and_then(|trees| trees.read(family, &self.context, |tree| sum_up(family.id, tree)));
            in_memory.map(|sessions| sort_out(family.id, sessions)).is_none()
        });
        SummaryCache::new(self, grain, zone.clone())?.each(&stored, sort_out)?;
        // The window cuts through these families, so they are summed up again.
        self.digest_at(Detail::Totals, cut, sum_up, |_, sessions| hand_over(sessions))
    }

    /// Hands over the sessions of `families`, which are in the order of their ids, whatever the window. It holds only a
    /// few at a time, breaks off after about `longest`, and then returns the family to go on with.
    pub fn each_summary(
        &self,
        families: &[Family],
        longest: Duration,
        zone: &TimeZone,
        mut take: impl FnMut(FamilyId, Vec<Summary>),
    ) -> Result<Option<FamilyId>> {
        let began = Instant::now();
        let cache = SummaryCache::new(self, Grain::Session, zone.clone())?;
        let mut blocks = blocks(families);
        for block in blocks.by_ref() {
            cache.each(block, &mut take)?;
            if began.elapsed() >= longest {
                break;
            }
        }
        Ok(blocks.next().map(|block| block[0].id))
    }
}

/// When a family's files will have stood still for long enough that nothing is on its way into them.
pub fn quiet_at(family: &Family, now: Time) -> Time {
    // A time that lies ahead was taken before the clock was set back.
    if family.grew > now + QUIET { now } else { family.grew + QUIET }
}

fn build(store: &Store, family: FamilyId, detail: Detail, context: &Context) -> Result<Tree> {
    let mut facts = Facts::new(detail);
    FactLoader::default().load(&mut facts, store, family, context)?;
    Ok(Tree::build(&facts.finished(), context))
}
