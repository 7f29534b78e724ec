//! The skills, MCP servers and agents that Claude Code lists in a conversation's setup, and the skills that get used.

use std::collections::BTreeMap;

use super::{
    json::{self, Fields, Measured, Object, Raw, Text, fields},
    line::{Attachment, Line},
    name,
};
use crate::model::{
    fact::{FactKind, Offer, OfferKind, mcp_name, mcp_server},
    units::{Key, Str},
};

const MOST_OFFERS: usize = 1000;

fields! {
    struct Named<'a> {
        "name" name: Text<'a>,
        "skill" skill: Text<'a>,
        "command" command: Text<'a>,
    }
}

pub fn listed(attachment: &Attachment) -> Option<FactKind> {
    let listing = attachment.kind.get()?;
    let (kind, sizes): (_, Vec<(Str, usize)>) = match listing {
        "skill_listing" => (OfferKind::Skill, skills(attachment)),
        "agent_listing_delta" => {
            let is_builtin = |added: &str| attachment.built_in_types.items().iter().any(|builtin| builtin.is(added));
            let added = sized(attachment.added_types.items(), attachment.added_lines);
            (OfferKind::Agent, added.filter(|(added, _)| !is_builtin(added)).collect())
        }
        "deferred_tools_delta" if attachment.added_names?.get().contains("mcp__") => {
            let tools = json::decode::<Vec<Text>>(attachment.added_names?.get());
            let tools = sized(tools.items(), attachment.added_lines);
            (OfferKind::McpServer, tools.filter_map(|(tool, bytes)| Some((server_of(&tool)?, bytes))).collect())
        }
        // The tools that are not deferred, with their whole definitions.
        "prompt_snapshot" if attachment.tools?.get().contains("\"mcp__") => {
            let tools = json::decode::<Vec<Measured<Object<Named>>>>(attachment.tools?.get());
            let sized = |tool: &Measured<Object<Named>>| Some((server_of(tool.get()?.name.get()?)?, tool.bytes));
            (OfferKind::McpServer, tools.items().iter().filter_map(sized).collect())
        }
        "mcp_instructions_delta" => {
            // In its tools' names, a server's name has an underscore for each character that the API does not take.
            let as_in_tools =
                |server: &str| server.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_").into();
            let servers = json::decode::<Vec<Text>>(attachment.added_names?.get());
            let servers = sized(servers.items(), attachment.added_blocks);
            (OfferKind::McpServer, servers.map(|(server, bytes)| (as_in_tools(&server), bytes)).collect())
        }
        _ => return None,
    };
    let mut sums: BTreeMap<Str, usize> = BTreeMap::new();
    sizes.into_iter().for_each(|(name, bytes)| *sums.entry(name).or_default() += bytes);
    let offer = |(name, bytes)| Offer { kind, name, listing: Key::of(listing), bytes: bytes as u32 };
    (!sums.is_empty()).then(|| FactKind::Offered(sums.into_iter().take(MOST_OFFERS).map(offer).collect()))
}

/// The skill that the model calls with a tool.
pub fn called_skill(line: &Line) -> Option<FactKind> {
    let tool = line.blocks().find(|block| block.name.is("Skill") || block.name.is("SlashCommand"))?;
    let Fields(input) = json::decode::<Fields<Named>>(tool.input?.get()).0?;
    used(input.skill.get().or(input.command.get())?)
}

/// The skill that the user calls with a slash command.
pub fn typed_skill(text: &str) -> Option<FactKind> {
    text.starts_with("<command-").then_some(())?;
    used(text.split_once("<command-name>")?.1.split_once('<')?.0)
}

fn used(command: &str) -> Option<FactKind> {
    Some(FactKind::SkillUsed(name(command).trim_start_matches('/').split(' ').next()?.into()))
}

/// Each is `- NAME: DESCRIPTION`, and a description can have lines of its own.
fn skills(attachment: &Attachment) -> Vec<(Str, usize)> {
    let content: Text = json::decode(attachment.content.map_or("null", Raw::get));
    let names = json::decode::<Vec<Text>>(attachment.names.map_or("null", Raw::get));
    let is_named = |skill: &&str| names.0.as_ref().is_none_or(|names| names.iter().any(|name| name.is(skill)));
    let mut skills: Vec<(Str, usize)> = Vec::new();
    for line in content.get().unwrap_or_default().lines() {
        let skill = line.strip_prefix("- ").map(|rest| rest.split_once(": ").map_or(rest, |(skill, _)| skill));
        skills.extend(skill.filter(|skill| !skill.contains(' ')).filter(is_named).map(|skill| (name(skill), 0)));
        skills.last_mut().into_iter().for_each(|(_, bytes)| *bytes += line.len() + 1);
    }
    skills
}

/// Each name with the size of its text in a list of the same order.
fn sized(names: &[Text], texts: Option<Raw>) -> impl Iterator<Item = (Str, usize)> {
    let texts = json::decode::<Vec<Option<Raw>>>(texts.map_or("[]", Raw::get));
    let sizes: Vec<usize> = texts.items().iter().map(|text| text.map_or(0, |text| text.get().len())).collect();
    names.iter().enumerate().filter_map(move |(at, own)| Some((name(own.get()?), sizes.get(at).copied().unwrap_or(0))))
}

fn server_of(tool: &str) -> Option<Str> {
    mcp_server(tool).and_then(mcp_name).map(name)
}
