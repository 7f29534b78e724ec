//! `report --json`: flat lists, written family by family so that memory does not grow with the history.

use std::io::{self, BufWriter, Seek, Write};

use anyhow::Result;
use schemars::{JsonSchema, Schema, generate::SchemaSettings};
use serde::Serialize;
use tempfile::SpooledTempFile;

use super::{
    Report,
    budgets::TripRow,
    definitions::DefinitionRow,
    limits::{BlockRow, SpenderRow},
    output::Table,
    runs::{FailingTool, Statistics, VersionRow},
    why::{CauseRow, MissRow, ResultRow, ServerRow, TokenTypeRow},
};
use crate::{
    engine::history::Summary,
    model::{
        tree::{Detail, Party, Tree},
        units::Spend,
    },
    view::{
        Agent, CommitRow, Comparison, ContextSize, FateRow, Figures, GroupRow, Limit, LinesRow, Message,
        PullRequestRow, Saving, Session, Turn, UnitCost, UnusedOffer, Usd, sum_by,
    },
};

pub const SCHEMA_VERSION: u32 = 1;
/// What the JSON holds without a flag that asks for it. The totals are there even if `--table` leaves them out.
pub const LISTS: [&str; 6] = ["totals", "models", "sessions", "turns", "agents", "messages"];
const FROM_TREES: [&str; 3] = ["turns", "agents", "messages"];

/// What `write` writes, piece by piece.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Document<'r> {
    /// 1. Later releases may add fields, and never rename or remove one.
    schema_version: u32,
    /// The whole report, added up.
    totals: Totals,
    /// Each model that answered a call.
    models: Vec<Model<'r>>,
    /// Oldest first.
    sessions: Vec<Session<'r>>,
    /// Those of one session stand oldest first.
    turns: Vec<Turn<'r>>,
    /// Each with its rounds. A parent comes before its children.
    agents: Vec<Agent<'r>>,
    /// Delivered or lost.
    messages: Vec<Message<'r>>,
    /// With `--by`.
    groups: Vec<GroupRow<'r>>,
    /// With `--why`, the costliest first. They add up to `totals.cost_usd`.
    causes: Vec<CauseRow<'r>>,
    /// With `--why`: the ten tool results that cost most.
    costly_results: Vec<ResultRow<'r>>,
    /// With `--why`: the ten cache misses that cost most.
    cache_misses: Vec<MissRow<'r>>,
    /// With `--why`. They add up to `totals.cost_usd`.
    token_types: Vec<TokenTypeRow>,
    /// With `--why`.
    mcp_servers: Vec<ServerRow<'r>>,
    /// With `--why`, from small to large. They add up to `totals.cost_usd`.
    context_sizes: Vec<ContextSize>,
    /// With `--why`, the costliest first.
    unused: Vec<UnusedOffer<'r>>,
    /// With `--why`: the latest change of each setting, those of main conversations first.
    comparisons: Vec<Comparison<'r>>,
    /// With `--why`, the largest first. They overlap, so they must not be added up.
    savings: Vec<Saving<'r>>,
    /// With `--outcomes`. They add up to the whole bill.
    fates: Vec<FateRow>,
    /// With `--outcomes`.
    unit_costs: Vec<UnitCost>,
    /// With `--outcomes`, the costliest first.
    pull_requests: Vec<PullRequestRow>,
    /// With `--outcomes`, the latest first.
    commits: Vec<CommitRow<'r>>,
    /// With `--outcomes`.
    agent_type_outcomes: Vec<LinesRow>,
    /// With `--outcomes` and `--agent-type`: the same for each version of a definition, such as `reviewer #2`.
    version_outcomes: Vec<LinesRow>,
    /// With `--outcomes`: the same for each model.
    model_outcomes: Vec<LinesRow>,
    /// With `--agent-type` alone: one item for each type.
    runs: Vec<Statistics>,
    /// With `--agent-type` alone, those with the most failures first.
    failing_tools: Vec<FailingTool<'r>>,
    /// With `--agent-type` alone: the runs of each version of its definition.
    versions: Vec<VersionRow<'r>>,
    /// With `--definitions`.
    definitions: Vec<DefinitionRow<'r>>,
    /// With `--budgets`: each time that a budget would have been passed.
    budgets: Vec<TripRow>,
    /// With `--limits`: the windows that have a reading.
    limits: Vec<Limit>,
    /// With `--limits`, if the five-hour window has no reading. The latest first.
    blocks: Vec<BlockRow>,
    /// With `--limits`: who spent in each window, the costliest first.
    limit_sessions: Vec<SpenderRow>,
    /// With `--limits`: the same by agent type.
    limit_agent_types: Vec<SpenderRow>,
}

/// The calls of every session in the report.
#[derive(Serialize, JsonSchema)]
struct Totals {
    #[serde(flatten)]
    figures: Figures,
    /// What Claude Code counted beyond the calls in the transcripts. The whole bill is this and `cost_usd`.
    unattributed_cost_usd: Usd,
    /// How many sessions lack side calls, so that `unattributed_cost_usd` is too low.
    sessions_lacking_side_calls: usize,
}

/// The calls of one model, or its advice to others.
#[derive(Serialize, JsonSchema)]
struct Model<'r> {
    /// Its id, without a date or a gateway's prefix.
    model: &'r str,
    #[serde(flatten)]
    figures: Figures,
    /// The model has a price.
    priced: bool,
}

pub fn schema() -> Schema {
    SchemaSettings::draft2020_12().for_serialize().into_generator().into_root_schema_for::<Document>()
}

/// `tables` are those that a flag asked for.
pub fn write(report: &Report, tables: Vec<&Table>, out: &mut dyn Write) -> Result<()> {
    let mut lists = [(); 3].map(|()| List::new());
    let wanted = FROM_TREES.map(|name| report.request.wants(name));
    let members = report.selection.members();
    let items = |tree: &Tree| -> [Vec<u8>; 3] {
        let holds = |party| members.has(tree, party);
        let turns = tree.turns.iter().filter(|turn| holds(Party::Main(turn.session)) && members.has_turn(tree, turn));
        let agents = tree.agents.keys().filter(|&agent| holds(Party::Agent(agent)));
        let agents = agents.filter_map(|agent| Agent::of(tree, &tree.agents[agent]));
        let messages = tree.messages.iter().filter(|message| members.has_message(tree, message));
        [
            lines(turns.filter(|_| wanted[0]).map(|turn| Turn::of(tree, turn))),
            lines(agents.take_while(|_| wanted[1])),
            lines(messages.filter(|_| wanted[2]).map(|message| Message::of(tree, message))),
        ]
    };
    let families = if wanted.contains(&true) { Summary::families(report.sessions()) } else { Vec::new() };
    let mut spooled = Ok(());
    report.history.digest_at(
        Detail::Figures,
        families,
        |_, tree| items(tree),
        |_, items| {
            if spooled.is_ok() {
                spooled = lists.iter_mut().zip(items).try_for_each(|(list, items)| list.add(&items));
            }
        },
    )?;
    spooled?;

    write!(out, "{{\"schema_version\":{SCHEMA_VERSION},\n\"totals\":{}", serde_json::to_string(&totals(report))?)?;
    if report.request.wants("models") {
        write_items("models", models(report), out)?;
    }
    let definitions = &report.history.context.definitions;
    if report.request.wants("sessions") {
        write_items("sessions", report.sessions().iter().map(|session| Session::summed_up(session, definitions)), out)?;
    }
    for (name, list) in FROM_TREES.into_iter().zip(lists).filter(|(name, _)| report.request.wants(name)) {
        let mut items = list.items.into_inner()?;
        items.rewind()?;
        write!(out, ",\n\"{name}\":[")?;
        io::copy(&mut items, out)?;
        write!(out, "]")?;
    }
    for table in tables {
        write_items(table.name, table.records.iter(), out)?;
    }
    Ok(writeln!(out, "}}")?)
}

fn totals(report: &Report) -> Totals {
    Totals {
        figures: Figures { incomplete: report.bill.incomplete, ..report.bill.spend.into() },
        unattributed_cost_usd: Usd(report.bill.unattributed),
        sessions_lacking_side_calls: report.sessions().iter().filter(|session| session.lacks_side_calls).count(),
    }
}

fn models<'r>(report: &'r Report) -> impl Iterator<Item = Model<'r>> {
    // An advisor has tokens but no calls. An agent without a transcript has neither, and its model answered nothing.
    let has_answered = |spend: Spend| spend.calls + spend.tokens.total() > 0;
    let models = sum_by(report.sessions(), |_, share| has_answered(share.spend).then_some(&*share.model));
    let prices = &report.history.context.prices;
    let answered = models.into_iter().filter_map(|(model, bill)| Some((model?, bill.spend)));
    let answered = answered.filter(|(_, spend)| *spend != Spend::default());
    answered.map(|(model, spend)| Model { model, figures: spend.into(), priced: prices.knows(model) })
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

fn write_items(name: &str, items: impl Iterator<Item = impl Serialize>, out: &mut dyn Write) -> io::Result<()> {
    write!(out, ",\n\"{name}\":[")?;
    for (at, item) in items.enumerate() {
        out.write_all(if at == 0 { b"\n" } else { b",\n" })?;
        serde_json::to_writer(&mut *out, &item).map_err(io::Error::from)?;
    }
    write!(out, "]")
}
