//! `report --json`: flat lists, written family by family so that memory does not grow with the history.

use std::{
    collections::BTreeMap,
    io::{self, BufWriter, Seek, Write},
};

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};
use tempfile::SpooledTempFile;

use super::Report;
use crate::model::{
    tree::{Agent, Message, Origin, Party, Round, Status, Tree, Trigger, Turn, UNATTRIBUTED},
    units::{Money, Spend, Time, Tokens},
};

/// `extra` holds the lists that a flag asked for.
pub fn write(report: &Report, extra: Vec<(&str, Value)>, out: &mut dyn Write) -> Result<()> {
    let mut lists = [(); 3].map(|()| List::new());
    let ids = &report.ids;
    let items = |tree: &Tree| -> [Vec<u8>; 3] {
        let wanted = super::wanted(ids, tree);
        let turns = tree.turns.iter().filter(|turn| wanted[turn.session] && tree.in_window(&turn.work));
        let agents =
            tree.agents.iter().filter(|agent| wanted[agent.session]).filter_map(|agent| AgentItem::new(tree, agent));
        let messages =
            tree.messages.iter().filter(|message| wanted[message.session] && tree.window.contains(message.time));
        [
            lines(turns.map(|turn| TurnItem::new(tree, turn))),
            lines(agents),
            lines(messages.map(|message| MessageItem::new(tree, message))),
        ]
    };
    report.history.digest(report.families(), items, |_, items| {
        Ok(lists.iter_mut().zip(items).try_for_each(|(list, items)| list.add(&items))?)
    })?;

    let spend: Spend = report.sessions.iter().map(|session| session.spend).sum();
    let unattributed: Money = report.sessions.iter().map(|session| session.unattributed).sum();
    let totals = json!({
        "calls": spend.calls, "tokens": spend.tokens, "cost_usd": spend.cost.usd(), "unattributed_cost_usd": unattributed.usd(),
        "unpriced_tokens": spend.unpriced_tokens, "partial_calls": spend.partial_calls,
    });
    write!(out, "{{\"schema_version\":1,\n\"totals\":{totals}")?;
    let sessions = report.sessions.iter().map(|session| {
        json!({
            "id": session.id, "project": session.project, "start": session.start.to_string(), "end": session.end.to_string(),
            "cost_usd": session.spend.cost.usd(), "unattributed_cost_usd": session.unattributed.usd(),
        })
    });
    for (name, items) in [("models", lines(models(report))), ("sessions", lines(sessions))] {
        write_list(name, items.get(1..).unwrap_or_default(), out)?;
    }
    for (name, list) in ["turns", "agents", "messages"].into_iter().zip(lists) {
        let mut items = list.items.into_inner()?;
        items.rewind()?;
        write_list(name, items, out)?;
    }
    for (name, value) in extra {
        write!(out, ",\n\"{name}\":{value}")?;
    }
    Ok(writeln!(out, "}}")?)
}

fn models(report: &Report) -> impl Iterator<Item = Value> {
    let mut models: BTreeMap<&str, Spend> = BTreeMap::new();
    for share in report.shares().filter(|share| share.agent_type != UNATTRIBUTED) {
        *models.entry(&share.model).or_default() += share.spend;
    }
    models.into_iter().map(|(model, spend)| {
        let priced = report.history.context.prices.knows(model);
        json!({ "model": model, "calls": spend.calls, "tokens": spend.tokens, "cost_usd": spend.cost.usd(), "priced": priced })
    })
}

struct List {
    items: BufWriter<SpooledTempFile>,
    is_empty: bool,
}

impl List {
    fn new() -> List {
        List { items: BufWriter::new(SpooledTempFile::new(4 << 20)), is_empty: true }
    }

    fn add(&mut self, items: &[u8]) -> io::Result<()> {
        let first_comma = usize::from(self.is_empty && !items.is_empty());
        self.is_empty &= items.is_empty();
        self.items.write_all(&items[first_comma..])
    }
}

/// Each item on a line of its own, behind a comma.
fn lines(items: impl Iterator<Item = impl Serialize>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for item in items {
        bytes.extend(b",\n");
        serde_json::to_writer(&mut bytes, &item).expect("items are plain data");
    }
    bytes
}

fn write_list(name: &str, mut items: impl io::Read, out: &mut dyn Write) -> io::Result<()> {
    write!(out, ",\n\"{name}\":[")?;
    io::copy(&mut items, out)?;
    write!(out, "]")
}

#[derive(Serialize)]
struct Figures {
    calls: u64,
    tokens: Tokens,
    cost_usd: f64,
    tree_cost_usd: f64,
}

impl Figures {
    fn new(spend: Spend, tree_cost: Money) -> Figures {
        Figures { calls: spend.calls, tokens: spend.tokens, cost_usd: spend.cost.usd(), tree_cost_usd: tree_cost.usd() }
    }
}

#[derive(Serialize)]
struct TurnItem<'t> {
    id: String,
    session: &'t str,
    number: usize,
    trigger: Trigger,
    status: Status,
    start: String,
    end: Option<String>,
    trace_id: String,
    #[serde(flatten)]
    figures: Figures,
}

impl<'t> TurnItem<'t> {
    fn new(tree: &'t Tree, turn: &Turn) -> Self {
        let work = &turn.work;
        TurnItem {
            id: turn.id(),
            session: &tree.sessions[turn.session].id,
            number: turn.number,
            trigger: work.trigger,
            status: if work.busy { Status::Running } else { work.status },
            start: work.start.to_string(),
            end: (!work.busy).then(|| work.tree_end.to_string()),
            trace_id: turn.trace_id_hex(),
            figures: Figures::new(work.spend, work.tree_cost),
        }
    }
}

#[derive(Serialize)]
struct AgentItem<'t> {
    id: &'t str,
    session: &'t str,
    parent: &'t str,
    r#type: &'t str,
    origin: Origin,
    name: Option<&'t str>,
    description: Option<&'t str>,
    workflow: Option<&'t str>,
    phase: Option<&'t str>,
    status: Status,
    stop_requested: bool,
    model: Option<&'t str>,
    context_tokens: u64,
    tools: BTreeMap<&'t str, u64>,
    #[serde(flatten)]
    figures: Figures,
    rounds: Vec<RoundItem<'t>>,
}

impl<'t> AgentItem<'t> {
    /// `None` if it did not work within the window.
    fn new(tree: &'t Tree, agent: &'t Agent) -> Option<Self> {
        let rounds = tree.rounds_of(agent).filter(|round| tree.in_window(&round.work));
        let last = rounds.clone().next_back()?;
        Some(AgentItem {
            id: &agent.id,
            session: &tree.sessions[agent.session].id,
            parent: tree.id_of(tree.parent_of(agent)),
            r#type: &agent.agent_type,
            origin: agent.origin,
            name: agent.name.as_deref(),
            description: agent.description.as_deref(),
            workflow: agent.workflow.map(|workflow| &*tree.workflows[workflow].name),
            phase: agent.phase.as_deref(),
            status: last.work.status,
            stop_requested: last.stop_requested,
            model: agent.model.as_ref().map(|model| model.as_str()),
            context_tokens: agent.context_tokens,
            tools: tree.tool_counts(agent),
            figures: Figures::new(agent.spend, agent.tree_cost),
            rounds: rounds.map(|round| RoundItem::new(tree, round)).collect(),
        })
    }
}

#[derive(Serialize)]
struct RoundItem<'t> {
    number: usize,
    turn: String,
    started_by: &'t str,
    trigger: Trigger,
    status: Status,
    stop_requested: bool,
    start: String,
    end: Option<String>,
    #[serde(flatten)]
    figures: Figures,
}

impl<'t> RoundItem<'t> {
    fn new(tree: &'t Tree, round: &Round) -> Self {
        let work = &round.work;
        RoundItem {
            number: round.number,
            turn: tree.turns[round.turn].id(),
            started_by: tree.id_of(round.started_by),
            trigger: work.trigger,
            status: work.status,
            stop_requested: round.stop_requested,
            start: work.start.to_string(),
            end: work.ended().as_ref().map(Time::to_string),
            figures: Figures::new(work.spend, work.tree_cost),
        }
    }
}

#[derive(Serialize)]
struct MessageItem<'t> {
    session: &'t str,
    time: String,
    from: &'t str,
    to: Option<&'t str>,
    to_session: Option<&'t str>,
    delivered: bool,
}

impl<'t> MessageItem<'t> {
    fn new(tree: &'t Tree, message: &Message) -> Self {
        MessageItem {
            session: &tree.sessions[message.session].id,
            time: message.time.to_string(),
            from: tree.id_of(message.from),
            to: message.to.map(|to| tree.id_of(to)),
            to_session: match message.to {
                Some(Party::Main(session)) if session != message.session => Some(&tree.sessions[session].id),
                _ => None,
            },
            delivered: message.delivered,
        }
    }
}
