//! Adds the bill up by the keys of `--by`.

use std::ops::AddAssign;

use anyhow::Result;
use jiff::tz::TimeZone;

use super::keys::{By, Fields, Item};
use crate::{
    engine::history::{Share, Summary},
    model::{
        tree::{Party, Tree, UNATTRIBUTED},
        units::{Map, Money, Spend, Str},
    },
    present::report::Report,
};

/// One for each of the table's fields.
pub type Values = Vec<Option<Str>>;

#[derive(Clone, Copy, Default)]
pub struct Sum {
    pub spend: Spend,
    pub unattributed: Money,
    pub incomplete: bool,
}

/// Together they are the whole bill.
pub fn sums(report: &Report, keys: &[By], fields: &Fields) -> Result<Map<Values, Sum>> {
    let grouping = Grouping { fields, sets_remainder_apart: keys.iter().any(|by| by.sets_remainder_apart()) };
    let needs_trees = keys.iter().any(|by| by.needs_trees());
    let mut sums = Map::default();
    for session in &report.sessions {
        for share in session.shares.iter().filter(|share| !needs_trees || share.agent_type == UNATTRIBUTED) {
            grouping.add(&Item { session, share, agent: None, turn: None }, &mut sums);
        }
    }
    if needs_trees {
        let sessions: Map<&str, &Summary> = report.sessions.iter().map(|session| (&*session.id, session)).collect();
        let of_tree = |tree: &Tree| grouping.of_tree(tree, &sessions, keys.contains(&By::Turn));
        report.history.digest(report.families(), of_tree, |_, some| {
            some.into_iter().for_each(|(values, sum)| *sums.entry(values).or_default() += sum);
            Ok(())
        })?;
    }
    Ok(sums)
}

struct Grouping<'f> {
    fields: &'f Fields,
    sets_remainder_apart: bool,
}

impl Grouping<'_> {
    fn add(&self, item: &Item, sums: &mut Map<Values, Sum>) {
        let sum = sums.entry(self.fields.all.iter().map(|field| (field.value)(item)).collect()).or_default();
        let spend = item.share.spend;
        if item.share.agent_type == UNATTRIBUTED {
            sum.unattributed += spend.cost;
        } else {
            sum.spend += spend;
        }
        sum.incomplete |= spend.is_incomplete() && (item.session.incomplete || self.sets_remainder_apart);
    }

    fn of_tree(&self, tree: &Tree, sessions: &Map<&str, &Summary>, by_turn: bool) -> Map<Values, Sum> {
        let (zone, mut sums) = (TimeZone::system(), Map::default());
        for owner in tree.owners() {
            let (party, turn) = (tree.party(owner), &tree.turns[tree.turn_of(owner)]);
            let summary = |session: usize| sessions.get(&*tree.sessions[session].id).copied();
            let Some(own) = summary(tree.session_of(party)) else { continue };
            // An agent can work on in a turn of a later session, and that turn must still be one row.
            let session = summary(turn.session).filter(|_| by_turn).unwrap_or(own);
            let agent = if let Party::Agent(agent) = party { Some(&tree.agents[agent]) } else { None };
            for share in &Share::of(tree, owner, &zone) {
                self.add(&Item { session, share, agent, turn: Some(turn) }, &mut sums);
            }
        }
        sums
    }
}

impl Sum {
    pub fn bill(&self) -> Money {
        self.spend.cost + self.unattributed
    }
}

impl AddAssign for Sum {
    fn add_assign(&mut self, other: Sum) {
        self.spend += other.spend;
        self.unattributed += other.unattributed;
        self.incomplete |= other.incomplete;
    }
}
