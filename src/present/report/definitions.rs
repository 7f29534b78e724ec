//! `report --definitions`: the installed agents, and what became of each.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Report, format};
use crate::model::{
    tree::Origin,
    units::{Money, Str, Time},
};

#[derive(Default)]
pub struct Use {
    agents: u64,
    rounds: u64,
    last: Option<Time>,
    cost: Money,
}

/// By origin and type, and for a project's own definition its project.
pub type Uses = BTreeMap<(Origin, Str, Option<Str>), Use>;

pub fn uses(report: &Report) -> Uses {
    let mut uses = Uses::new();
    let definitions = &report.history.context.definitions;
    for agent_type in &definitions.user {
        uses.entry((Origin::User, agent_type.clone(), None)).or_default();
    }
    for session in &report.sessions {
        let key = |origin: Origin, agent_type: &Str| {
            (origin, agent_type.clone(), (origin == Origin::Project).then(|| session.project.clone()))
        };
        let project = session.directory.as_ref().and_then(|directory| definitions.projects.get(directory));
        let on_disk = project
            .into_iter()
            .flat_map(|project| &project.agent_types)
            .map(|agent_type| (agent_type, Origin::Project));
        for (agent_type, origin) in
            session.installed.iter().map(|(agent_type, origin)| (agent_type, *origin)).chain(on_disk)
        {
            uses.entry(key(origin, agent_type)).or_default();
        }
        for runs in &session.runs {
            let used = uses.entry(key(runs.origin, &runs.agent_type)).or_default();
            let shares = session
                .shares
                .iter()
                .filter(|share| share.agent_type == runs.agent_type && share.origin == runs.origin.name());
            used.cost += shares.map(|share| share.spend.cost).sum();
            (used.agents, used.rounds, used.last) =
                (used.agents + runs.agents, used.rounds + runs.rounds, used.last.max(Some(runs.last)));
        }
    }
    uses
}

pub fn table(uses: &Uses) -> String {
    let mut sorted: Vec<_> = uses.iter().collect();
    sorted.sort_by_key(|(_, used)| std::cmp::Reverse((used.cost, used.agents)));
    let rows = sorted.into_iter().map(|((origin, agent_type, project), used)| {
        let origin = project.as_ref().map_or(origin.name().to_owned(), |project| format!("project {project}"));
        let last = used.last.map_or("never".to_owned(), format::local);
        vec![
            agent_type.to_string(),
            origin,
            used.agents.to_string(),
            used.rounds.to_string(),
            last,
            used.cost.to_string(),
        ]
    });
    format::table(&["agent type", "origin", "agents>", "rounds>", "last ran", "cost>"], rows)
}

pub fn json(uses: &Uses) -> Value {
    let items = uses.iter().map(|((origin, agent_type, project), used)| {
        json!({
            "type": agent_type, "origin": origin, "project": project, "agents": used.agents, "rounds": used.rounds,
            "last": used.last.map(|last| last.to_string()), "cost_usd": used.cost.usd(),
        })
    });
    items.collect()
}
