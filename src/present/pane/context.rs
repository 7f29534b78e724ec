//! What fills the main conversation's context, and which of the installed agents, skills and servers were used.

use std::{cmp::Reverse, collections::BTreeMap};

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    engine::trees::Snapshot,
    model::{fact::ToolKind, tree::SessionIndex},
    sources::claude::{Breakdown, ContextUsage, NamedTokens},
    view::{Reader, Session, Timestamp},
};

#[derive(Serialize, JsonSchema)]
pub struct ContextFill<'a> {
    /// Null before the first response, and after a compaction.
    pub tokens: Option<u64>,
    pub window: u64,
    pub cache_expires: Option<Timestamp>,
    /// What the next request writes again if the cache has gone cold.
    pub recache_tokens: Option<u64>,
    /// Claude Code's estimates, the largest first. Empty until the pane has asked for them.
    pub parts: Vec<ContextPart<'a>>,
    pub memory_files: Vec<ContextPart<'a>>,
}

#[derive(Serialize, JsonSchema)]
pub struct ContextPart<'a> {
    pub name: &'a str,
    pub tokens: u64,
}

/// Each list has the most used first.
#[derive(Serialize, JsonSchema)]
pub struct Installed {
    pub agents: Vec<InstalledItem>,
    pub skills: Vec<InstalledItem>,
    pub mcp_servers: Vec<InstalledItem>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct InstalledItem {
    pub name: String,
    /// Spawns of an agent, or calls of a skill or of a server's tools.
    pub uses: u64,
    /// What it takes up in every request, used or not.
    pub tokens: u64,
}

impl<'a> From<&'a ContextUsage> for ContextFill<'a> {
    fn from(usage: &'a ContextUsage) -> ContextFill<'a> {
        let parts = |list: fn(&Breakdown) -> &Vec<NamedTokens>| {
            let all = usage.breakdown.iter().flat_map(list).sorted_by_key(|part| Reverse(part.tokens));
            all.map(|part| ContextPart { name: &part.name, tokens: part.tokens }).collect()
        };
        ContextFill {
            tokens: usage.tokens,
            window: usage.window,
            cache_expires: usage.cache_expires.map(Timestamp),
            recache_tokens: usage.recache_tokens,
            parts: parts(|breakdown| &breakdown.categories),
            memory_files: parts(|breakdown| &breakdown.memory_files),
        }
    }
}

impl Installed {
    /// `session` is `None` before its first prompt.
    pub fn of(
        snapshot: &Snapshot,
        session: Option<SessionIndex>,
        offered: &Breakdown,
        reader: &mut Reader,
    ) -> Installed {
        let tree = &snapshot.tree;
        let (mut agents, mut skills, mut servers) =
            (Tally::of(&offered.agents), Tally::of(&offered.skills), Tally::default());
        let definitions = session.map(|session| Session::of(&tree.sessions[session], &snapshot.definitions).installed);
        definitions.into_iter().flatten().for_each(|definition| _ = agents.item(definition.r#type));
        let own_agents = tree.agents.iter().filter(|agent| Some(agent.session) == session);
        own_agents.for_each(|agent| agents.item(&agent.agent_type).uses += 1);

        let server_of: BTreeMap<&str, &str> =
            offered.mcp_tools.iter().map(|tool| (&*tool.name, &*tool.server)).collect();
        offered.mcp_tools.iter().for_each(|tool| servers.item(&tool.server).tokens += tool.tokens);
        for (_, tool) in tree.all_tools().filter(|&(owner, _)| Some(tree.session_served_by(owner)) == session) {
            if let Some(server) = server_of.get(tool.name.as_str()) {
                servers.item(server).uses += 1;
            } else if tool.kind == ToolKind::Skill
                && let Some(input) = reader.input(tool)
            {
                skills.item(&input.gist).uses += 1;
            }
        }
        Installed { agents: agents.sorted(), skills: skills.sorted(), mcp_servers: servers.sorted() }
    }
}

#[derive(Default)]
struct Tally(BTreeMap<String, InstalledItem>);

impl Tally {
    fn of(offered: &[NamedTokens]) -> Tally {
        let mut tally = Tally::default();
        offered.iter().for_each(|one| tally.item(&one.name).tokens += one.tokens);
        tally
    }

    fn item(&mut self, name: &str) -> &mut InstalledItem {
        self.0.entry(name.to_owned()).or_insert_with(|| InstalledItem { name: name.to_owned(), ..Default::default() })
    }

    fn sorted(self) -> Vec<InstalledItem> {
        self.0.into_values().sorted_by_key(|item| Reverse((item.uses, item.tokens))).collect()
    }
}
