//! Finds the id or the name that a user means.

use std::collections::BTreeSet;

use thiserror::Error;

use crate::model::{
    text::{clipped, listed, plain},
    units::Str,
};

/// How many ids or names a message offers.
const OFFERED: usize = 5;
/// The Jaro-Winkler similarity from which a name counts as a slip of another.
const NEAR: f64 = 0.8;

/// What the user named is not there, or is ambiguous.
#[derive(Debug, Error)]
#[error("{0}")]
pub struct NoMatch(pub String);

/// The id that is `start`, or else the only one that begins with it, in any case. `noun` says what the ids are of.
pub fn find_id<'i>(noun: &str, ids: impl Iterator<Item = &'i Str>, start: &str) -> Result<Option<&'i Str>, NoMatch> {
    let start = start.trim();
    let begins = |id: &&Str| id.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start));
    let found: BTreeSet<&Str> = ids.filter(|_| !start.is_empty()).filter(begins).collect();
    let whole = found.iter().find(|id| id.len() == start.len());
    if whole.is_none() && found.len() > 1 {
        let (count, start, ids) = (found.len(), typed(start), listed(&found, OFFERED));
        return Err(NoMatch(format!("{count} {noun}s begin with {start}: {ids}; give more of the id")));
    }
    Ok(whole.or(found.first()).copied())
}

/// The name that is `wanted`, or else those that differ from it only in case. Where there are names but none of them
/// fits, the error offers the nearest.
pub fn find_names<'n>(noun: &str, names: impl Iterator<Item = &'n str>, wanted: &str) -> Result<Vec<Str>, String> {
    let (names, lower): (BTreeSet<&str>, _) = (names.collect(), wanted.trim().to_lowercase());
    let fits = |name: &&&str| if names.contains(wanted) { **name == wanted } else { name.to_lowercase() == lower };
    let found: Vec<Str> = names.iter().filter(fits).map(|&name| name.into()).collect();
    if !found.is_empty() || names.is_empty() {
        return Ok(found);
    }
    let mut near: Vec<(f64, &str)> = names.iter().map(|&name| (likeness(&name.to_lowercase(), &lower), name)).collect();
    near.retain(|&(likeness, _)| likeness >= NEAR);
    near.sort_by(|one, other| other.0.total_cmp(&one.0));
    let advice = match &near[..] {
        [] => format!("there are {}", listed(&names, OFFERED)),
        _ => format!("did you mean {}?", listed(near.iter().map(|(_, name)| name), OFFERED)),
    };
    Err(format!("no {noun} in this period is named {}; {advice}", typed(wanted)))
}

/// What a user has typed, made fit for a message.
pub(super) fn typed(text: &str) -> String {
    format!("{:?}", clipped(&plain(text), 80))
}

/// A name that holds the other, as a path or a plugin's prefix does, is as near as any.
fn likeness(name: &str, wanted: &str) -> f64 {
    if name.contains(wanted) || wanted.contains(name) { 1.0 } else { strsim::jaro_winkler(name, wanted) }
}
