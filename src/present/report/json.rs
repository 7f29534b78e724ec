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
use crate::{
    model::{
        tree::{Tree, UNATTRIBUTED},
        units::{Money, Spend},
    },
    view::{Agent, Message, Turn},
};

/// `extra` holds the lists that a flag asked for.
pub fn write(report: &Report, extra: Vec<(&str, Value)>, out: &mut dyn Write) -> Result<()> {
    let mut lists = [(); 3].map(|()| List::new());
    let ids = &report.ids;
    let items = |tree: &Tree| -> [Vec<u8>; 3] {
        let wanted = super::wanted(ids, tree);
        let turns = tree.turns.iter().filter(|turn| wanted[turn.session] && tree.in_window(&turn.work));
        let agents =
            tree.agents.iter().filter(|agent| wanted[agent.session]).filter_map(|agent| Agent::of(tree, agent));
        let messages =
            tree.messages.iter().filter(|message| wanted[message.session] && tree.window.contains(message.time));
        [
            lines(turns.map(|turn| Turn::of(tree, turn))),
            lines(agents),
            lines(messages.map(|message| Message::of(tree, message))),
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
