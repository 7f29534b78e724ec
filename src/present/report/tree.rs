//! `report --session`: one session's turns, agents and rounds, drawn as a tree.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;
use serde::Serialize;

use super::{
    Report, format,
    output::{Block, Table},
};
use crate::{
    model::{
        text::counted,
        tree::{
            AbsentWorkflow, AgentIndex, Message, Owner, Party, RoundIndex, SessionIndex, Status, Tree, Trigger,
            TurnIndex, Work,
        },
        units::{Map, Time, Tokens},
    },
    view::{Timestamp, Usd},
};

/// Agents that wake each other lie one inside the other without end. Past this depth they are no longer indented.
const DEEPEST_INDENT: usize = 12;

/// A turn, an agent, a round or a lost message. An agent with one round is one row.
#[derive(Default, Serialize)]
struct Row<'t> {
    #[serde(skip)]
    label: String,
    #[serde(skip)]
    remark: &'static str,
    turn: usize,
    depth: usize,
    agent: Option<&'t str>,
    r#type: Option<&'t str>,
    description: Option<&'t str>,
    round: Option<usize>,
    status: Option<&'static str>,
    start: Option<Timestamp>,
    last_active: Option<Timestamp>,
    calls: u64,
    tokens: Tokens,
    cost_usd: Usd,
    incomplete: bool,
    tree_cost_usd: Usd,
    tree_incomplete: bool,
}

enum Node<'t> {
    Agent(AgentIndex),
    Round(RoundIndex),
    Lost(&'t Message),
    AbsentWorkflow(&'t AbsentWorkflow),
}

/// A node that is still to be drawn.
struct Branch<'t> {
    node: Node<'t>,
    depth: usize,
    indent: String,
    is_last: bool,
}

pub fn draw(report: &Report, tree: &Tree, session: SessionIndex) -> Vec<Block> {
    let lost = tree.messages.iter().filter(|message| !message.delivered).into_group_map_by(|message| message.sent_in);
    let is_shown = |&turn: &TurnIndex| {
        tree.turns[turn].session == session && report.selection.members().has_turn(tree, &tree.turns[turn])
    };
    let drawing = |turn| TurnDrawing::new(tree, turn, &lost);
    let rows: Vec<Row> = match &report.selection.subset.agent {
        Some(_) => {
            let agents = tree.agents.keys().filter(|&agent| report.selection.members().has(tree, Party::Agent(agent)));
            let turns_of = |agent: AgentIndex| {
                let rounds = tree.rounds_of(&tree.agents[agent]).filter(|round| tree.in_window(&round.work));
                rounds.map(move |round| (round.turn, agent))
            };
            let turns: BTreeSet<(TurnIndex, AgentIndex)> = agents.flat_map(turns_of).collect();
            turns.into_iter().flat_map(|(turn, agent)| drawing(turn).rows_below(vec![Node::Agent(agent)])).collect()
        }
        _ => tree.turns.keys().filter(is_shown).flat_map(|turn| drawing(turn).rows()).collect(),
    };

    let if_worked = |row: &Row, figure: String| if row.start.is_some() { figure } else { String::new() };
    let time = |row: &Row| Some(format::duration(row.last_active?.0.since(row.start?.0)));
    let table = Table::of("tree", &rows)
        .text("", |row| row.label.clone())
        .id("id", |row| row.agent.filter(|_| row.r#type.is_some()).map(format::short).unwrap_or_default().into())
        .word("status", |row| format!("{}{}", row.status.unwrap_or_default(), row.remark))
        .figure("time", |row| time(row).unwrap_or_default())
        .optional()
        .figure("calls", |row| if_worked(row, row.calls.to_string()))
        .optional()
        .figure("tokens", |row| if_worked(row, format::tokens(row.tokens.total())))
        .optional()
        .figure("own cost", |row| if_worked(row, report.cost(row.cost_usd.0, row.incomplete)))
        .figure("tree cost", |row| if_worked(row, report.cost(row.tree_cost_usd.0, row.tree_incomplete)));
    [table.finish()].into_iter().chain(messages(report, tree)).collect()
}

/// The tree shows only those that were lost.
fn messages(report: &Report, tree: &Tree) -> Option<Block> {
    let messages = tree.messages.iter().filter(|message| report.selection.members().has_message(tree, message));
    let (all, lost) = (messages.clone().count() as u64, messages.filter(|message| !message.delivered).count());
    (all > 0).then(|| Block::Paragraph(format!("{} between agents, {lost} lost.", counted(all, "message"))))
}

/// As in a trace, an agent stands where it was first started in a turn, with all its rounds of that turn.
struct TurnDrawing<'t, 'l> {
    tree: &'t Tree,
    turn: TurnIndex,
    rounds_of: Map<AgentIndex, Vec<RoundIndex>>,
    lost: &'l HashMap<Owner, Vec<&'t Message>>,
}

impl<'t, 'l> TurnDrawing<'t, 'l> {
    fn new(tree: &'t Tree, turn: TurnIndex, lost: &'l HashMap<Owner, Vec<&'t Message>>) -> Self {
        TurnDrawing { tree, turn, rounds_of: tree.rounds_by_agent(turn), lost }
    }

    fn rows(&self) -> Vec<Row<'t>> {
        self.rows_below(self.children(Owner::Turn(self.turn)))
    }

    /// The turn's own row, and these nodes with all that they started.
    fn rows_below(&self, nodes: Vec<Node<'t>>) -> Vec<Row<'t>> {
        let turn = &self.tree.turns[self.turn];
        let why = match turn.work.trigger {
            Trigger::Prompt => String::new(),
            other => format!(" ({})", other.name()),
        };
        let mut rows = vec![Row {
            label: format!("Turn {}{why}, {}", turn.number, format::local(turn.work.start)),
            turn: turn.number,
            status: Some(turn.status().name()),
            ..work_row(&turn.work, turn.work.tree_end)
        }];
        let mut pending = branches(nodes, 1, "");
        while let Some(Branch { node, depth, indent, is_last }) = pending.pop() {
            let (row, below) = self.row_and_children(node);
            let label = format!("{indent}{}{}", if is_last { "└─ " } else { "├─ " }, row.label);
            rows.push(Row { label, turn: turn.number, depth, ..row });
            let deeper = match is_last {
                _ if depth > DEEPEST_INDENT => "",
                true => "   ",
                false => "│  ",
            };
            pending.extend(branches(below, depth + 1, &format!("{indent}{deeper}")));
        }
        rows
    }

    fn children(&self, owner: Owner) -> Vec<Node<'t>> {
        let agent_of = |round: RoundIndex| self.tree.rounds[round].agent;
        let firsts =
            self.tree.work(owner).started.iter().filter(|&&round| self.rounds_of[&agent_of(round)][0] == round);
        let lost = self.lost.get(&owner).into_iter().flatten().map(|&message| Node::Lost(message));
        let workflows = self.tree.work(owner).absent_workflows.iter().map(Node::AbsentWorkflow);
        firsts.map(|&round| Node::Agent(agent_of(round))).chain(workflows).chain(lost).collect()
    }

    fn row_and_children(&self, node: Node<'t>) -> (Row<'t>, Vec<Node<'t>>) {
        let tree = self.tree;
        match node {
            Node::Agent(index) => {
                let (row, below) = match self.rounds_of[&index][..] {
                    [only] if tree.rounds[only].is_spawn() => self.row_and_children(Node::Round(only)),
                    ref rounds => (Row::default(), rounds.iter().copied().map(Node::Round).collect()),
                };
                let agent = &tree.agents[index];
                let (r#type, description) = (Some(&*agent.agent_type), agent.description.as_deref());
                (Row { label: agent_label(tree, index), agent: Some(&agent.id), r#type, description, ..row }, below)
            }
            Node::Round(round) => (round_row(tree, round), self.children(Owner::Round(round))),
            Node::AbsentWorkflow(workflow) => {
                let agents = workflow.agents.map_or("agents".into(), |count| counted(count.into(), "agent"));
                let (label, status) =
                    (format!("[{}] {agents}", workflow.name), workflow.outcome.unwrap_or(Status::Abandoned));
                let row = Row { label, status: Some(status.name()), remark: ", no transcript", ..Row::default() };
                (Row { incomplete: true, tree_incomplete: true, ..row }, Vec::new())
            }
            Node::Lost(message) => {
                let to = message.to.map_or("an unknown recipient", |to| format::short(tree.id_of(to)));
                (Row { label: format!("message to {to}"), status: Some("lost"), ..Row::default() }, Vec::new())
            }
        }
    }
}

/// Last first, as a stack wants them.
fn branches<'t>(nodes: Vec<Node<'t>>, depth: usize, indent: &str) -> Vec<Branch<'t>> {
    let branch = |(from_end, node)| Branch { node, depth, indent: indent.to_owned(), is_last: from_end == 0 };
    nodes.into_iter().rev().enumerate().map(branch).collect()
}

fn agent_label(tree: &Tree, agent: AgentIndex) -> String {
    let agent = &tree.agents[agent];
    let task = agent.description.as_ref().map(|task| format!(": {task}")).unwrap_or_default();
    let phase = agent.phase.as_ref().map(|phase| format!(" / {phase}")).unwrap_or_default();
    let workflow =
        agent.workflow.map(|workflow| format!("[{}{phase}] ", tree.workflows[workflow].name)).unwrap_or_default();
    format!("{workflow}{}{task}", agent.agent_type)
}

fn round_row(tree: &Tree, round: RoundIndex) -> Row<'_> {
    let round = &tree.rounds[round];
    let why = match round.started_by {
        _ if round.is_spawn() => String::new(),
        starter if starter == Party::Agent(round.agent) => format!(" ({})", round.work.trigger.name()),
        starter => format!(", woken by {}", format::short(tree.id_of(starter))),
    };
    let remark = match round.reported {
        Some(_) if round.is_end_unknown() => ", no transcript, end unknown",
        Some(_) => ", no transcript",
        None if round.stop_requested => ", stop requested",
        None => "",
    };
    Row {
        label: format!("round {}{why}", round.number),
        remark,
        agent: Some(&tree.agents[round.agent].id),
        round: Some(round.number),
        last_active: Some(Timestamp(round.work.end))
            .filter(|_| !round.is_end_unknown() || round.work.end > round.work.start),
        ..work_row(&round.work, round.work.end)
    }
}

fn work_row<'t>(work: &Work, last_active: Time) -> Row<'t> {
    Row {
        status: Some(work.status.name()),
        start: Some(Timestamp(work.start)),
        last_active: Some(Timestamp(last_active)),
        calls: work.spend.calls,
        tokens: work.spend.tokens,
        cost_usd: Usd(work.spend.cost),
        incomplete: work.spend.is_incomplete(),
        tree_cost_usd: Usd(work.tree_cost),
        tree_incomplete: work.tree_incomplete,
        ..Row::default()
    }
}
