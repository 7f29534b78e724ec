//! Finds the session, project or agents that the user means.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use tracing::warn;

use crate::{
    base::PROGRAM,
    engine::history::Summary,
    model::{
        text::{listed, plain},
        tree::{MAIN, Message, Party, Tree},
        units::{Set, Str},
    },
};

/// How many names a message offers.
const OFFERED: usize = 5;
/// The Jaro-Winkler similarity from which a name counts as a slip of another.
const NEAR: f64 = 0.8;

/// The main conversations and agents that a report covers.
#[derive(Default)]
pub struct Selection {
    pub sessions: Set<Str>,
    pub only: Option<Only>,
}

pub enum Only {
    Agent(Str),
    /// Spellings of one type, which can be that of the main conversation.
    Types(Vec<String>),
}

impl Selection {
    pub fn holds(&self, tree: &Tree, party: Party) -> bool {
        self.sessions.contains(&tree.sessions[tree.session_of(party)].id)
            && match &self.only {
                None => true,
                Some(Only::Agent(id)) => tree.id_of(party) == id,
                Some(Only::Types(names)) => names.iter().any(|name| tree.type_of(party) == name),
            }
    }

    /// Whether it lies within the tree's window, and one of the selected agents sent or got it.
    pub fn holds_message(&self, tree: &Tree, message: &Message) -> bool {
        let is_ours = match self.only {
            None => self.sessions.contains(&tree.sessions[message.session].id),
            Some(_) => [message.from].into_iter().chain(message.to).any(|party| self.holds(tree, party)),
        };
        is_ours && tree.window.contains(message.time)
    }

    /// Those that `--agent-type` names, unless it names the main conversation.
    pub fn agent_types(&self) -> Option<&[String]> {
        match &self.only {
            Some(Only::Types(names)) if *names != [MAIN] => Some(names),
            _ => None,
        }
    }
}

impl Only {
    /// By its id, or by the start of it.
    pub fn agent(sessions: &[Summary], wanted: &str) -> Result<Only> {
        let start = wanted.trim().to_lowercase();
        let ids = sessions.iter().flat_map(|session| &session.agents).map(|(id, _)| id);
        let found: BTreeSet<&Str> = ids.filter(|id| id.to_lowercase().starts_with(&start)).collect();
        let whole = found.iter().find(|id| id.to_lowercase() == start);
        match whole.or(found.first().filter(|_| found.len() == 1)) {
            _ if is_main(wanted) => Ok(Only::Types(vec![MAIN.into()])),
            Some(&id) => Ok(Only::Agent(id.clone())),
            None if found.is_empty() => bail!(
                "no agent in this period matches {:?}; `{PROGRAM} report --by agent` lists their ids, and --agent-type \
                 takes a type's name",
                plain(wanted)
            ),
            None => {
                let ids = listed(&found, OFFERED);
                bail!("{} agents begin with {:?}: {ids}; give more of the id", found.len(), plain(wanted))
            }
        }
    }

    pub fn agent_type(sessions: &[Summary], wanted: &str) -> Only {
        let types = sessions.iter().flat_map(|session| &session.runs).map(|runs| &*runs.agent_type);
        let is_an_agents = types.clone().any(|name| name == wanted);
        Only::Types(match is_main(wanted) && !is_an_agents {
            true => vec![MAIN.into()],
            false => find_names("agent type", types, wanted),
        })
    }

    pub fn worked_in(&self, session: &Summary) -> bool {
        match self {
            Only::Agent(wanted) => session.agents.iter().any(|(id, _)| id == wanted),
            Only::Types(names) => {
                names.iter().any(|name| name == MAIN || session.runs.iter().any(|runs| runs.agent_type == name))
            }
        }
    }
}

fn is_main(name: &str) -> bool {
    name.trim().trim_matches(['(', ')']).eq_ignore_ascii_case("main")
}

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
