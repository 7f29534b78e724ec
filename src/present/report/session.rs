//! `report --session`: one session's turns, agents and rounds, drawn as a tree.

use super::format;
use crate::model::{
    text::{clipped, counted},
    tree::{Message, Owner, Party, Tree, Trigger, Work},
    units::{Map, Time},
};

/// Agents that wake each other lie one inside the other without end. Past this depth they are no longer indented.
const DEEPEST_INDENT: usize = 12;

pub fn table(tree: &Tree, session: usize) -> String {
    let mut lost: Map<Owner, Vec<&Message>> = Map::default();
    for message in tree.messages.iter().filter(|message| !message.delivered) {
        lost.entry(message.sent_in).or_default().push(message);
    }
    let mut rows = Vec::new();
    for (index, turn) in
        tree.turns.iter().enumerate().filter(|(_, turn)| turn.session == session && tree.in_window(&turn.work))
    {
        let why = if turn.work.trigger == Trigger::Prompt {
            String::new()
        } else {
            format!(" ({})", turn.work.trigger.name())
        };
        let mut first = row(
            format!("Turn {}{why}, {}", turn.number, format::local(turn.work.start)),
            &turn.work,
            turn.work.tree_end,
        );
        first[2] = turn.status().name().to_owned();
        rows.push(first);

        // As in a trace, an agent stands where it was first started in this turn, with all its rounds of the turn.
        let mut rounds_of: Map<usize, Vec<usize>> = Map::default();
        turn.rounds.iter().for_each(|&round| rounds_of.entry(tree.rounds[round].agent).or_default().push(round));
        let children = |owner: Owner| {
            let firsts =
                tree.work(owner).started.iter().filter(|&&round| rounds_of[&tree.rounds[round].agent][0] == round);
            let messages = lost.get(&owner).into_iter().flatten().map(|&message| Node::Lost(message));
            firsts.map(|&round| Node::Agent(tree.rounds[round].agent)).chain(messages).collect::<Vec<Node>>()
        };
        let mut pending = Vec::new();
        queue(&mut pending, children(Owner::Turn(index)), "");
        while let Some((node, indent, is_last)) = pending.pop() {
            let label = |text: String| format!("{indent}{}{text}", if is_last { "└─ " } else { "├─ " });
            let (cells, below) = match node {
                Node::Agent(agent) => {
                    let rounds = &rounds_of[&agent];
                    let (mut cells, below) = match rounds[..] {
                        [only] if tree.rounds[only].number == 1 => {
                            (round_row(tree, label(title(tree, agent)), only), children(Owner::Round(only)))
                        }
                        _ => (
                            vec![label(title(tree, agent)), String::new()],
                            rounds.iter().copied().map(Node::Round).collect(),
                        ),
                    };
                    cells[1] = format::short(&tree.agents[agent].id).to_owned();
                    (cells, below)
                }
                Node::Round(round) => {
                    (round_row(tree, label(round_title(tree, round)), round), children(Owner::Round(round)))
                }
                Node::Lost(message) => {
                    let to = message.to.map_or("an unknown recipient", |to| format::short(tree.id_of(to)));
                    (vec![label(format!("message to {to}")), String::new(), "lost".into()], Vec::new())
                }
            };
            rows.push(cells);
            let deeper = if indent.chars().count() >= 3 * DEEPEST_INDENT {
                ""
            } else if is_last {
                "   "
            } else {
                "│  "
            };
            queue(&mut pending, below, &format!("{indent}{deeper}"));
        }
    }
    format::table(&["", "id", "status", "time>", "calls>", "tokens>", "own cost>", "tree cost>"], rows)
}

enum Node<'t> {
    Agent(usize),
    Round(usize),
    Lost(&'t Message),
}

fn queue<'t>(pending: &mut Vec<(Node<'t>, String, bool)>, nodes: Vec<Node<'t>>, indent: &str) {
    pending
        .extend(nodes.into_iter().rev().enumerate().map(|(from_end, node)| (node, indent.to_owned(), from_end == 0)));
}

fn title(tree: &Tree, agent: usize) -> String {
    let agent = &tree.agents[agent];
    let task = agent.description.as_ref().map(|task| format!(": {}", clipped(task, 40))).unwrap_or_default();
    let phase = agent.phase.as_ref().map(|phase| format!(" / {phase}")).unwrap_or_default();
    let workflow =
        agent.workflow.map(|workflow| format!("[{}{phase}] ", tree.workflows[workflow].name)).unwrap_or_default();
    format!("{workflow}{}{task}", agent.agent_type)
}

fn round_title(tree: &Tree, round: usize) -> String {
    let round = &tree.rounds[round];
    let why = match round.started_by {
        _ if round.number == 1 => String::new(),
        starter if starter == Party::Agent(round.agent) => format!(" ({})", round.work.trigger.name()),
        starter => format!(", woken by {}", format::short(tree.id_of(starter))),
    };
    format!("round {}{why}", round.number)
}

fn round_row(tree: &Tree, label: String, round: usize) -> Vec<String> {
    let round = &tree.rounds[round];
    let mut cells = row(label, &round.work, round.work.end);
    if round.stop_requested {
        cells[2].push_str(", stop requested");
    }
    cells
}

fn row(label: String, work: &Work, end: Time) -> Vec<String> {
    let figures = [
        format::duration(end.since(work.start)),
        work.spend.calls.to_string(),
        format::tokens(work.spend.tokens.total()),
    ];
    let names = [label, String::new(), work.status.name().to_owned()];
    names.into_iter().chain(figures).chain([work.spend.cost.to_string(), work.tree_cost.to_string()]).collect()
}

/// What the tree does not show.
pub fn footer(tree: &Tree, session: usize) -> Option<String> {
    let messages =
        tree.messages.iter().filter(|message| message.session == session && tree.window.contains(message.time));
    let (all, lost) = (messages.clone().count() as u64, messages.filter(|message| !message.delivered).count());
    (all > 0).then(|| format!("{}, {lost} lost.", counted(all, "message")))
}
