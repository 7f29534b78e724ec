//! The keys that put sessions into one family.

use super::{Batch, Effect, FactKind, Opening, OpeningKind};
use crate::model::units::Key;

/// The key under which anything that concerns a session is found.
pub fn session_key(id: &str) -> Key {
    Key::of("session").with(id)
}

pub fn agent_key(id: &str) -> Key {
    Key::of("agent").with(id)
}

impl Batch {
    /// Keys that another session shares only if the two have history, an agent or a message in common.
    pub fn ties(&self) -> Vec<Key> {
        // Old releases' seven-character ids are too short to be unique across sessions.
        let is_unique = |id: &&str| id.len() > 12;
        let mut ties = Vec::from_iter(self.agent.as_deref().filter(is_unique).map(agent_key));
        ties.extend(self.facts.iter().filter_map(|fact| match &fact.kind {
            FactKind::Reply(reply) if reply.request.is_some() || !reply.usage.counts.is_blank() => Some(reply.key()),
            FactKind::Opening(Opening { kind: OpeningKind::Prompt, .. }) if self.agent.is_none() => Some(fact.line),
            FactKind::CopiedFrom(session) => Some(session_key(session)),
            FactKind::Profile(profile) => profile.parent.as_deref().filter(is_unique).map(agent_key),
            FactKind::Teammate { name, team } => Some(agent_key(&format!("{name}@{team}"))),
            // An agent can outlive `/clear`, and then reports to the next session.
            FactKind::Notice(notice) => Some(&*notice.task).filter(is_unique).map(agent_key),
            FactKind::Received(key) | FactKind::Awaits(key) => Some(*key),
            FactKind::ToolResult(result) => match result.effect.as_deref()? {
                Effect::Launched { agent, in_pane: true, .. } => Some(agent_key(agent)),
                Effect::Launched { agent, teammate: false, .. } => Some(&**agent).filter(is_unique).map(agent_key),
                Effect::Sent { receipt, .. } => *receipt,
                _ => None,
            },
            _ => None,
        }));
        ties.sort_unstable();
        ties.dedup();
        ties
    }
}
