//! The order in which stretches began, also where the clock stepped backwards.

use super::stretch::Stretches;
use crate::model::units::{Map, Time};

/// By start, but never before the conversation's own earlier work or the work that caused it.
pub fn in_order(stretches: &Stretches) -> Vec<usize> {
    let by_time = by_time(stretches);
    let (mut order, mut placed) = (Vec::with_capacity(by_time.len()), vec![false; by_time.len()]);
    let mut waiting: Map<usize, Vec<usize>> = Map::default();
    let mut ready: Vec<usize> = by_time.iter().rev().copied().collect();
    while let Some(index) = ready.pop() {
        let stretch = &stretches.all[index];
        let earlier = (index > stretches.of_conversation[stretch.conversation].start).then(|| index - 1);
        let cause = stretch.started_by.map(|delegation| stretches.delegations[delegation].stretch);
        match [earlier, cause].into_iter().flatten().find(|&before| !placed[before]) {
            Some(before) => waiting.entry(before).or_default().push(index),
            None => {
                placed[index] = true;
                order.push(index);
                ready.extend(waiting.remove(&index).into_iter().flatten().rev());
            }
        }
    }
    // Damaged files can make stretches each other's cause.
    order.extend(by_time.into_iter().filter(|&index| !placed[index]));
    order
}

fn by_time(stretches: &Stretches) -> Vec<usize> {
    let mut order = Vec::with_capacity(stretches.all.len());
    for range in &stretches.of_conversation {
        let mut time = Time(i64::MIN);
        for index in range.clone() {
            let stretch = &stretches.all[index];
            let caused = stretch.started_by.map_or(stretch.start, |delegation| stretches.delegations[delegation].start);
            time = time.max(stretch.start).max(caused);
            order.push((time, index));
        }
    }
    order.sort_unstable();
    order.into_iter().map(|(_, index)| index).collect()
}
