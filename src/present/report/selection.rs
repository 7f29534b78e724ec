//! Finds the session or project that the user means.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use tracing::warn;

use crate::{
    base::PROGRAM,
    engine::history::Summary,
    model::text::{listed, plain},
};

/// How many names a message offers.
const OFFERED: usize = 5;
/// The Jaro-Winkler similarity from which a name counts as a slip of another.
const NEAR: f64 = 0.8;

/// By its id, by the start of it, or as `last`.
pub fn find_session(sessions: Vec<Summary>, wanted: &str) -> Result<Summary> {
    let mut found: Vec<Summary> = match wanted.trim() {
        "last" => sessions.into_iter().max_by_key(|session| session.end).into_iter().collect(),
        id if sessions.iter().any(|session| session.id == id) => {
            sessions.into_iter().filter(|session| session.id == id).collect()
        }
        start => sessions
            .into_iter()
            .filter(|session| session.id.to_lowercase().starts_with(&start.to_lowercase()))
            .collect(),
    };
    match found.len() {
        0 => bail!("no session matches {:?}; `{PROGRAM} report --by session` lists them", plain(wanted)),
        1 => Ok(found.remove(0)),
        several => {
            let ids = listed(found.iter().map(|session| &session.id), OFFERED);
            bail!("{several} sessions begin with {:?}: {ids}; give more of the id", plain(wanted))
        }
    }
}

/// The name that is `wanted`, or else those that differ from it only in case. If there is none, it warns, and offers the
/// nearest. `noun` says what the names are of.
pub fn find_names<'n>(noun: &str, names: impl Iterator<Item = &'n str>, wanted: &str) -> Vec<String> {
    let names: BTreeSet<&str> = names.collect();
    if names.contains(wanted) {
        return vec![wanted.to_owned()];
    }
    let lower = wanted.trim().to_lowercase();
    let found: Vec<String> =
        names.iter().filter(|name| name.to_lowercase() == lower).map(|&name| name.into()).collect();
    if found.is_empty() && !names.is_empty() {
        let mut near: Vec<(f64, &str)> =
            names.iter().map(|&name| (likeness(&name.to_lowercase(), &lower), name)).collect();
        near.retain(|&(likeness, _)| likeness >= NEAR);
        near.sort_by(|one, other| other.0.total_cmp(&one.0));
        let advice = match &near[..] {
            [] => format!("there are {}", listed(&names, OFFERED)),
            _ => format!("did you mean {}?", listed(near.iter().map(|(_, name)| name), OFFERED)),
        };
        warn!("no {noun} in this period is named {:?}; {advice}", plain(wanted));
    }
    found
}

/// A name that holds the other, as a path or a plugin's prefix does, is as near as any.
fn likeness(name: &str, wanted: &str) -> f64 {
    if name.contains(wanted) || wanted.contains(name) { 1.0 } else { strsim::jaro_winkler(name, wanted) }
}
