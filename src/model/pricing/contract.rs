//! The rates that an organisation has agreed on, as its administrator gives them to a coding agent.

use serde::Serialize;

use super::{Provider, Rates, model_id};
use crate::model::fact::CodingAgent;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Contract {
    /// Other coding agents' calls are not under it.
    pub coding_agent: CodingAgent,
    /// Scales every cost, whether a row gives the rates or the list does.
    pub multiplier: f64,
    /// By model id. A row is charged as written, with no surcharge on top.
    pub rows: Vec<(String, Rates)>,
}

impl Contract {
    /// The row for exactly the id that was `asked` for, or else one that covers every spelling of the model `name`.
    pub(super) fn rates(&self, asked: &str, name: &str) -> Option<Rates> {
        let exact = self.rows.iter().find(|(id, _)| id.eq_ignore_ascii_case(asked));
        exact.or_else(|| self.rows.iter().find(|(id, _)| covers(id, name))).map(|&(_, rates)| rates)
    }
}

/// A gateway's spelling of a Claude model, such as `anthropic/claude-sonnet-4.6`, prices only that spelling.
fn covers(id: &str, name: &str) -> bool {
    let normalized = model_id::normalize(id);
    let is_gateways = id.contains('/') || !id.to_lowercase().contains(&normalized);
    let is_same = normalized == name || name.strip_suffix("-0") == Some(&normalized);
    is_same && !(is_gateways && Provider::of(name) == Provider::Anthropic)
}
