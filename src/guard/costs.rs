//! Costs as budgets and runaway signs count them: a model without a price has a stand-in price.

use crate::model::{
    pricing::cost_or_stand_in,
    tree::{Call, Owner, Status, Tree, Trigger, Work},
    units::{Map, Money},
};

pub struct Costs<'t> {
    tree: &'t Tree,
    /// What the stand-in prices add to a turn or round, with all that it started.
    stand_ins: Map<Owner, Money>,
}

impl<'t> Costs<'t> {
    pub fn of(tree: &'t Tree) -> Costs<'t> {
        let mut stand_ins: Map<Owner, Money> = Map::default();
        if !tree.unpriced.is_empty() {
            // In this order a round has its whole sum before that is added to its parent's.
            for owner in tree.owners().collect::<Vec<_>>().into_iter().rev() {
                let (work, sum) = (tree.work(owner), stand_ins.entry(owner).or_default());
                *sum += own_cost(tree, work) - work.spend.cost;
                if let (Some(round), sum) = (tree.round(owner), *sum) {
                    *stand_ins.entry(round.parent).or_default() += sum;
                }
            }
        }
        Costs { tree, stand_ins }
    }

    /// Of a turn or round, with all that it started.
    pub fn tree_cost(&self, owner: Owner) -> Money {
        self.tree.work(owner).tree_cost + self.stand_ins.get(&owner).copied().unwrap_or_default()
    }

    /// The same, [with the work that it resumes](with_resumed).
    pub fn since_start(&self, owner: Owner) -> Money {
        with_resumed(self.tree, owner).map(|part| self.tree_cost(part)).sum()
    }
}

/// A turn or round, and those before it that it goes on with. After a day's silence the tree takes work for abandoned,
/// and opens a new turn or round for its next call. For a budget, only a prompt or a message begins one.
pub fn with_resumed(tree: &Tree, owner: Owner) -> impl Iterator<Item = Owner> {
    std::iter::successors(Some(owner), |&later| {
        (tree.work(later).trigger == Trigger::Continuation).then_some(())?;
        let earlier = match later {
            Owner::Turn(turn) => Owner::Turn(tree.turns[turn].previous?),
            Owner::Round(round) => {
                let round = &tree.rounds[round];
                Owner::Round(tree.agents[round.agent].rounds[round.number.checked_sub(2)?])
            }
        };
        (tree.work(earlier).status == Status::Abandoned).then_some(earlier)
    })
}

pub fn own_cost(tree: &Tree, work: &Work) -> Money {
    if work.spend.unpriced_tokens == 0 { work.spend.cost } else { tree.calls_of(work).map(call_cost).sum() }
}

pub fn call_cost(call: &Call) -> Money {
    call.by_model().map(|(model, spend)| cost_or_stand_in(model, &spend)).sum()
}
