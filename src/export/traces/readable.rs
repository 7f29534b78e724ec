//! The view for people: what a span is called, and the service that gives it its colour.
//!
//! Jaeger leaves about 30 characters for a name, so the cost comes before the task. The service tells the agent's type.

use super::{
    Tracer,
    plan::{Kind, Node, Plan},
    span,
};
use crate::{
    export::otlp::SERVICE,
    model::{
        tree::{Agent, Owner, Party, Status, Trigger},
        units::{Spend, Str},
    },
    view::Currency,
};

/// The main conversation, as a service and as an agent's name.
pub const MAIN: &str = "main";

impl Tracer<'_> {
    /// Each agent type is a service, so that it has a colour and a place in the graph of who starts whom.
    pub fn service(&self, plan: &Plan, node: usize) -> Str {
        let (tree, node) = (self.tree, &plan.nodes[node]);
        let party = match node.kind {
            _ if !self.style.readable_names || !plan.is_split => return SERVICE.into(),
            Kind::Turn | Kind::Work => return SERVICE.into(),
            Kind::Main | Kind::Calls => return MAIN.into(),
            Kind::Workflow { first_agent } | Kind::Phase { first_agent } => tree.parent_of(&tree.agents[first_agent]),
            Kind::Agent { agent, .. } => Party::Agent(agent),
            Kind::Round(round) => tree.party(Owner::Round(round)),
            Kind::Call(owner, _) | Kind::Tool(owner, _) => tree.party(owner),
        };
        self.agent_name(party).into()
    }

    /// `None` where the conventional name is good. Calls keep theirs: back ends list every name that they have seen.
    pub(super) fn readable_name(&self, plan: &Plan, node: &Node) -> Option<String> {
        let (tree, turn) = (self.tree, &self.tree.turns[plan.turn]);
        let parts = match &node.kind {
            Kind::Turn | Kind::Work => {
                let why = (turn.work.trigger != Trigger::Prompt).then(|| format!(" ({})", turn.work.trigger.name()));
                vec![
                    self.style.labels.get("user").cloned(),
                    Some(self.style.content.name(&tree.sessions[turn.session].project).into_owned()),
                    Some(Currency::default().cost(turn.work.tree_cost, turn.work.tree_incomplete)),
                    Some(format!("turn {}{}", turn.number, why.unwrap_or_default())),
                    unusual(turn.status()),
                ]
            }
            Kind::Main => vec![cost(turn.work.spend), unusual(turn.work.status)],
            Kind::Agent { agent, rounds } => {
                let (agent, works) = (&tree.agents[*agent], rounds.iter().map(|&round| &tree.rounds[round].work));
                let status = works.clone().next_back().map(|last| last.status);
                // An error has an icon, so its word can give way to the task.
                let is_error = status.is_some_and(span::is_error);
                vec![
                    // In a snapshot, which is one service, nothing else tells the type.
                    (!plan.is_split).then(|| {
                        self.style.content.agent_type(self.tree.coding_agent(), &agent.agent_type).into_owned()
                    }),
                    cost(works.clone().map(|work| work.spend).sum()),
                    status.filter(|_| !is_error).and_then(unusual),
                    self.task(agent),
                    status.filter(|_| is_error).and_then(unusual),
                    (rounds.len() > 1).then(|| format!("{} rounds", rounds.len())),
                ]
            }
            Kind::Round(round) => {
                let round = &tree.rounds[*round];
                vec![Some(format!("round {}", round.number)), self.task(&tree.agents[round.agent])]
            }
            Kind::Calls | Kind::Workflow { .. } | Kind::Phase { .. } | Kind::Call(..) | Kind::Tool(..) => return None,
        };
        Some(parts.into_iter().flatten().collect::<Vec<_>>().join(" · "))
    }

    fn task(&self, agent: &Agent) -> Option<String> {
        self.style.content.description(agent.description.as_deref()).map(str::to_owned)
    }
}

fn cost(spend: Spend) -> Option<String> {
    Some(Currency::default().cost(spend.cost, spend.is_incomplete()))
}

fn unusual(status: Status) -> Option<String> {
    (status != Status::Completed).then(|| status.name().to_owned())
}
