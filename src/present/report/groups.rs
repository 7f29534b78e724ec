//! `report --by`: spend grouped by one thing.

use std::collections::BTreeMap;

use anyhow::Result;
use clap::ValueEnum;
use serde_json::{Value, json};

use super::{Report, format};
use crate::model::{
    text::clipped,
    tree::{MAIN, Tree, UNATTRIBUTED},
    units::{Money, Set, Spend, Str},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum By {
    AgentType,
    Agent,
    Model,
    Project,
    Day,
}

#[derive(Default)]
pub struct Group {
    /// The key, then what else the table says of it.
    names: Vec<String>,
    agents: Option<u64>,
    spend: Spend,
    unattributed: Money,
}

/// Days in order, anything else costliest first. They add up to the whole bill.
pub fn groups(report: &Report, by: By) -> Result<Vec<Group>> {
    let mut keyed: BTreeMap<Vec<String>, Group> = BTreeMap::new();
    for session in &report.sessions {
        for share in &session.shares {
            let names = match by {
                By::AgentType if share.origin.starts_with('(') => vec![share.agent_type.to_string(), String::new()],
                By::AgentType => vec![share.agent_type.to_string(), share.origin.to_string()],
                By::Agent if [MAIN, UNATTRIBUTED].contains(&&*share.agent_type) => {
                    vec![share.agent_type.to_string(), String::new(), String::new(), String::new()]
                }
                By::Agent => continue,
                By::Model => vec![share.model.to_string()],
                By::Project => vec![session.project.to_string()],
                By::Day => vec![format!("{}-{:02}-{:02}", share.day.0, share.day.1, share.day.2)],
            };
            let group = keyed.entry(names).or_default();
            if share.agent_type == UNATTRIBUTED {
                group.unattributed += share.spend.cost;
            } else {
                group.spend += share.spend;
            }
        }
        for runs in session.runs.iter().filter(|_| by == By::AgentType) {
            let group = keyed.entry(vec![runs.agent_type.to_string(), runs.origin.name().to_owned()]).or_default();
            *group.agents.get_or_insert(0) += runs.agents;
        }
    }
    let mut groups: Vec<Group> = keyed.into_iter().map(|(names, group)| Group { names, ..group }).collect();
    if by == By::Agent {
        let ids = &report.ids;
        report.history.digest(
            report.families(),
            |tree| single_agents(ids, tree),
            |_, agents| {
                groups.extend(agents);
                Ok(())
            },
        )?;
    }
    if by != By::Day {
        groups.sort_by_key(|group| std::cmp::Reverse(group.bill()));
    }
    Ok(groups)
}

fn single_agents(ids: &Set<Str>, tree: &Tree) -> Vec<Group> {
    let wanted = super::wanted(ids, tree);
    let agents = tree
        .agents
        .iter()
        .filter(|agent| wanted[agent.session] && tree.rounds_of(agent).any(|round| tree.in_window(&round.work)));
    let group = |agent: &crate::model::tree::Agent| {
        let task = clipped(agent.description.as_deref().unwrap_or_default(), 48);
        let names = [&agent.id, &agent.agent_type, &*task, format::short(&tree.sessions[agent.session].id)];
        Group { names: names.map(str::to_owned).into(), spend: agent.spend, ..Group::default() }
    };
    agents.map(group).collect()
}

pub fn table(groups: &[Group], by: By, whole: Money) -> String {
    let names: &[&str] = match by {
        By::AgentType => &["agent type", "origin", "agents>"],
        By::Agent => &["agent", "type", "task", "session"],
        By::Model => &["model"],
        By::Project => &["project"],
        By::Day => &["day"],
    };
    let headings = [names, &["calls>", "input>", "output>", "cache read>", "cache write>", "cost>", "share>"]].concat();
    let row = |group: &Group| {
        let mut cells = group.names.clone();
        if by == By::AgentType {
            cells.push(group.agents.map(|agents| agents.to_string()).unwrap_or_default());
        }
        let figures = [group.spend.calls.to_string()]
            .into_iter()
            .chain(group.spend.tokens.by_kind().map(|(_, count)| format::tokens(count)));
        cells.extend(figures.map(|figure| if group.spend.calls == 0 { String::new() } else { figure }));
        let unpriced = if group.spend.unpriced_tokens > 0 { "+?" } else { "" };
        cells.push(format!("{}{unpriced}", group.bill()));
        cells.push(format!("{:.0}%", 100.0 * group.bill().usd() / whole.usd().max(f64::MIN_POSITIVE)));
        cells
    };
    format::table(&headings, groups.iter().map(row))
}

pub fn json(groups: &[Group]) -> Value {
    let item = |group: &Group| {
        json!({
            "key": group.names[0], "calls": group.spend.calls, "tokens": group.spend.tokens,
            "cost_usd": group.spend.cost.usd(), "unattributed_cost_usd": group.unattributed.usd(),
        })
    };
    groups.iter().map(item).collect()
}

impl Group {
    fn bill(&self) -> Money {
        self.spend.cost + self.unattributed
    }
}
