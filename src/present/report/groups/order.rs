//! Which groups a table shows, and in what order.

use std::cmp::Reverse;

use super::{
    keys::{By, Fields},
    sums::{Sum, Values},
};
use crate::{
    model::units::{Map, Money, Str},
    present::report::Sort,
};

pub struct Group {
    pub values: Values,
    pub sum: Sum,
}

/// Keeps at most `most` groups in their order, and returns those that were left out.
///
/// Without `sort`, the groups of one first key stand together. Times run from old to new, and the latest are kept.
/// Other keys run from the costliest down, and the costliest groups are kept.
pub fn arrange(groups: &mut Vec<Group>, keys: &[By], fields: &Fields, sort: Option<Sort>, most: usize) -> Vec<Group> {
    groups.sort_by(|one, other| one.values.cmp(&other.values));
    match sort {
        Some(Sort::Key) => {}
        Some(Sort::Calls) => groups.sort_by_key(|group| Reverse(group.sum.spend.calls)),
        Some(Sort::Tokens) => groups.sort_by_key(|group| Reverse(group.sum.spend.tokens.total())),
        None if keys[0].is_time() => {
            groups.sort_by_cached_key(|group| Reverse((group.values[0].clone(), group.sum.bill())));
        }
        Some(Sort::Cost) | None => groups.sort_by_key(|group| Reverse(group.sum.bill())),
    }
    let left_out = groups.split_off(most.min(groups.len()));
    if sort.is_none() {
        nest(groups, keys, fields);
    }
    left_out
}

fn nest(groups: &mut [Group], keys: &[By], fields: &Fields) {
    let path = |group: &Group| -> Values { fields.keys.iter().map(|&key| group.values[key].clone()).collect() };
    let mut totals: Map<Values, Money> = Map::default();
    for group in groups.iter() {
        let path = path(group);
        (1..=path.len()).for_each(|depth| *totals.entry(path[..depth].to_vec()).or_default() += group.sum.bill());
    }
    groups.sort_by_cached_key(|group| -> Vec<(Reverse<Money>, Option<Str>)> {
        let path = path(group);
        let cost = |level: usize| if keys[level].is_time() { Money::ZERO } else { totals[&path[..=level]] };
        (0..path.len()).map(|level| (Reverse(cost(level)), path[level].clone())).collect()
    });
}
