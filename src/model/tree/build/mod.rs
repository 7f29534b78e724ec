//! Builds a tree from facts, and lets it grow as more come.
//!
//! Building and growing run the same stages. Each stage keeps its results, and works out again only what an earlier
//! stage has marked as [`Dirty`]. In a build that is everything. A stage that cannot be sure of a new build's result
//! returns [`NeedsRebuild`].

mod absent;
mod arrange;
mod conversations;
mod costs;
mod cutting;
mod dirty;
mod endings;
mod estimates;
mod extending;
mod identity;
mod links;
mod messages;
mod names;
mod order;
mod pricer;
mod pull_requests;
mod remainders;
mod repairs;
mod rewinding;
mod seniority;
mod side_calls;
mod spawns;
mod stops;
mod stretch;
mod tallies;
mod totals;
mod unfinished;
mod wakes;
mod workflows;
mod works;

use std::sync::Arc;

use dirty::{Dirty, Growth, NeedsRebuild, require};

use super::{Changes, Context, Facts, Tree, facts::Additions};
use crate::model::units::Time;

/// What each stage has found so far. It belongs to one tree and one set of facts.
pub struct Builder {
    context: Context,
    outline: Outline,
    spawns: spawns::Spawns,
    names: names::Names,
    wakes: wakes::Wakes,
    endings: endings::Endings,
    placed: arrange::Arrangement,
    messages: messages::Messages,
    costs: costs::Costs,
    stops: stops::Stops,
    totals: totals::Totals,
}

/// The conversations, their stretches, and the tool call that started each. The stages up to the links add to it.
#[derive(Default)]
struct Outline {
    conversations: conversations::Conversations,
    stretches: stretch::Stretches,
    links: links::Links,
}

/// The results of the stages up to the links, which the later stages only read.
#[derive(Clone, Copy)]
struct Linked<'a> {
    facts: &'a Facts,
    context: &'a Context,
    conversations: &'a conversations::Conversations,
    stretches: &'a stretch::Stretches,
    links: &'a links::Links,
    names: &'a names::Names,
}

impl Builder {
    pub(super) fn build(facts: &Facts, context: &Context) -> (Builder, Tree) {
        let mut tree = Tree {
            sessions: facts.sessions.iter().map(|session| identity::session(session, context)).collect(),
            window: context.window,
            prices: context.prices.clone(),
            ..Tree::default()
        };
        let outline = Outline { conversations: conversations::Conversations::of(facts), ..Outline::default() };
        let all = (0..outline.conversations.all.len()).collect();
        let (context, costs) = (context.clone(), costs::Costs::new(context.prices.clone()));
        let (spawns, names, wakes, endings, placed, messages, stops, totals) = Default::default();
        let mut builder =
            Builder { context, outline, spawns, names, wakes, endings, placed, messages, costs, stops, totals };
        let built = builder.run(facts, all, &Additions::default(), Dirty::in_build(), &mut tree);
        debug_assert!(built.is_ok(), "only growth has conditions");
        (builder, tree)
    }

    /// Builds a tree that can grow.
    pub fn start(facts: &mut Facts, context: &Context) -> (Builder, Tree) {
        facts.additions = Some(Additions::default());
        Builder::build(facts, context)
    }

    /// Brings the tree up to date with the new facts and the context. After an error the tree is half changed, and must
    /// be built anew.
    pub fn grow(mut self, facts: &mut Facts, context: &Context, tree: &mut Tree) -> Result<Builder, NeedsRebuild> {
        let additions = facts.additions.replace(Additions::default()).ok_or(NeedsRebuild)?;
        self.take_context(context)?;
        let extended = self.outline.conversations.extend(facts, &additions)?;
        self.run(facts, extended, &additions, Dirty::default(), tree)?;
        Ok(self)
    }

    /// Only the time, the processes and the stop orders may differ.
    fn take_context(&mut self, context: &Context) -> Growth {
        let known = std::mem::replace(&mut self.context, context.clone());
        require(
            known.clock.now <= context.clock.now
                && (known.window, &known.clock.sleeps) == (context.window, &context.clock.sleeps)
                && Arc::ptr_eq(&known.prices, &context.prices)
                && (Arc::ptr_eq(&known.definitions, &context.definitions) || known.definitions == context.definitions)
                && known.project_names.fingerprint() == context.project_names.fingerprint(),
        )
    }

    /// `extended` are the conversations that have new or changed steps.
    fn run(
        &mut self,
        facts: &Facts,
        extended: Vec<usize>,
        additions: &Additions,
        mut dirty: Dirty,
        tree: &mut Tree,
    ) -> Growth {
        let Builder { context, outline, names, placed, .. } = self;
        let dirty = &mut dirty;
        for conversation in extended {
            cutting::cut(facts, &context.clock, conversation, outline, tree, dirty)?;
        }
        dirty.mark_concerned(outline, additions)?;
        self.spawns.link(facts, outline, dirty)?;
        self.wakes.note_new(&outline.stretches, dirty);
        let absent = absent::find(facts, outline, &self.spawns, &self.wakes, context.clock.now);
        absent::add(facts, &absent, outline, dirty)?;
        names.update(facts, outline, dirty)?;
        absent::add_senders(facts, names, outline, dirty)?;
        self.wakes.link(outline, names, dirty);

        let Outline { conversations, stretches, links } = outline;
        let linked = Linked { facts, context, conversations, stretches, links, names };
        let changes_at = self.endings.settle(linked, tree, dirty).min(absent.changes_at.unwrap_or(Time::NEVER));
        repairs::repair(linked, &self.endings, &self.costs, tree, dirty)?;
        tree.changes = Changes { is_whole: dirty.is_build, ..Changes::default() };
        placed.update(linked, &self.endings, tree, dirty)?;
        self.messages.update(linked, &self.endings, placed, tree, dirty)?;
        self.costs.update(linked, placed, tree, dirty)?;
        if dirty.is_build {
            remainders::add(linked, &mut self.costs.pricer, placed, tree);
            tree.redated_copies = conversations.redated_copies(facts).collect();
        }
        works::fill(linked, &self.endings, placed, &self.costs, &mut self.stops, tree, dirty);
        pull_requests::add(facts, tree);
        self.totals.add_up(linked, placed, changes_at, tree, dirty);
        side_calls::mark(linked, tree);
        Ok(())
    }
}
