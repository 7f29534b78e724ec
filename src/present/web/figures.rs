//! A session's tree as the page reads it, without any prompt or answer. `page/src/wire.ts` has the same shapes.
//!
//! Its whole family comes along, because agents and messages cross sessions. Parts refer to each other by place.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::{
    model::{
        tree,
        tree::{Context, Origin, Owner, Party, Status, Tree, Trigger},
        units::{Name, Spend, Str, Time, Tokens},
    },
    present::web::PageSettings,
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Family<'t> {
    /// The one that was asked for.
    session: usize,
    sessions: Vec<Session<'t>>,
    turns: Vec<Turn<'t>>,
    agents: Vec<Agent<'t>>,
    rounds: Vec<Round<'t>>,
    workflows: Vec<Workflow<'t>>,
    messages: Vec<Message>,
    installed: BTreeSet<(Str, Origin)>,
    unpriced_models: &'t BTreeSet<Name>,
}

#[derive(Serialize)]
pub struct Figures {
    calls: u64,
    tokens: Tokens,
    cost: f64,
    unpriced: u64,
    partial: u64,
}

#[derive(Serialize)]
struct Session<'t> {
    id: &'t str,
    project: &'t str,
    main: Figures,
    agents: Figures,
    unattributed: f64,
    /// Claude Code has written its own total.
    settled: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Work<'t> {
    key: String,
    trigger: Trigger,
    status: Status,
    start: Time,
    end: Time,
    tree_end: Time,
    busy: bool,
    closed: bool,
    stretches: &'t [(Time, Time)],
    figures: Figures,
    tree_cost: f64,
    context: u64,
    model: Option<&'t Name>,
    tools: usize,
    /// How many of those have no result yet.
    pending: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Turn<'t> {
    session: usize,
    number: usize,
    previous: Option<usize>,
    trace_id: String,
    trace_url: Option<String>,
    #[serde(flatten)]
    work: Work<'t>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Agent<'t> {
    id: &'t str,
    session: usize,
    parent: Option<usize>,
    r#type: &'t str,
    origin: Origin,
    name: Option<&'t str>,
    task: Option<&'t str>,
    workflow: Option<usize>,
    phase: Option<&'t str>,
    model: Option<&'t Name>,
    context: u64,
    figures: Figures,
    tree_cost: f64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Round<'t> {
    agent: usize,
    number: usize,
    turn: usize,
    parent: Link,
    started_by: Link,
    /// The key of the tool call that started it.
    tool: Option<String>,
    stop_requested: bool,
    #[serde(flatten)]
    work: Work<'t>,
}

#[derive(Serialize)]
struct Workflow<'t> {
    run: &'t str,
    name: &'t str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Message {
    key: String,
    time: Time,
    from: Link,
    to: Option<Link>,
    delivered: bool,
    sent_in: Link,
    received_in: Option<Link>,
}

/// A list's name, and a place in it.
type Link = (&'static str, usize);

pub fn of<'t>(tree: &'t Tree, session: usize, context: &Context, settings: &PageSettings) -> Family<'t> {
    let trace_url = settings.trace_url.as_ref();
    let sessions = tree.sessions.iter().map(|session| Session {
        id: &session.id,
        project: &session.project,
        main: session.main.into(),
        agents: session.agents.into(),
        unattributed: session.unattributed.usd(),
        settled: session.balance.is_some(),
    });
    let turns = tree.turns.iter().map(|turn| Turn {
        session: turn.session,
        number: turn.number,
        previous: turn.previous,
        trace_id: turn.trace_id_hex(),
        trace_url: trace_url.map(|template| template.replace("{trace_id}", &turn.trace_id_hex())),
        work: work(tree, &turn.work),
    });
    let agents = tree.agents.iter().map(|agent| Agent {
        id: &agent.id,
        session: agent.session,
        parent: agent.parent,
        r#type: &agent.agent_type,
        origin: agent.origin,
        name: agent.name.as_deref(),
        task: agent.description.as_deref(),
        workflow: agent.workflow,
        phase: agent.phase.as_deref(),
        model: agent.model.as_ref(),
        context: agent.context_tokens,
        figures: agent.spend.into(),
        tree_cost: agent.tree_cost.usd(),
    });
    let rounds = tree.rounds.iter().map(|round| Round {
        agent: round.agent,
        number: round.number,
        turn: round.turn,
        parent: owner(round.parent),
        started_by: party(round.started_by),
        tool: round.tool.map(|tool| tree.tools[tool].key.to_string()),
        stop_requested: round.stop_requested,
        work: work(tree, &round.work),
    });
    let messages = tree.messages.iter().map(|message| Message {
        key: tree.tools[message.tool].key.to_string(),
        time: message.time,
        from: party(message.from),
        to: message.to.map(party),
        delivered: message.delivered,
        sent_in: owner(message.sent_in),
        received_in: message.received_in.map(owner),
    });
    Family {
        session,
        sessions: sessions.collect(),
        turns: turns.collect(),
        agents: agents.collect(),
        rounds: rounds.collect(),
        workflows: tree.workflows.iter().map(|flow| Workflow { run: &flow.run, name: &flow.name }).collect(),
        messages: messages.collect(),
        installed: installed(&tree.sessions[session], context),
        unpriced_models: &tree.unpriced,
    }
}

fn work<'t>(tree: &'t Tree, work: &'t tree::Work) -> Work<'t> {
    Work {
        key: work.key.to_string(),
        trigger: work.trigger,
        status: work.status,
        start: work.start,
        end: work.end,
        tree_end: work.tree_end,
        busy: work.busy,
        closed: work.closed,
        stretches: &work.stretches,
        figures: work.spend.into(),
        tree_cost: work.tree_cost.usd(),
        context: work.context_tokens,
        model: tree.calls_of(work).rfind(|call| !call.compaction).map(|call| &call.model),
        tools: work.tools.len(),
        pending: tree.tools_of(work).filter(|tool| tool.outcome.is_none()).count(),
    }
}

/// Older releases do not say what they offered, so there the definitions on disk stand in.
fn installed(session: &tree::Session, context: &Context) -> BTreeSet<(Str, Origin)> {
    let (definitions, directory) = (&context.definitions, session.directory.as_deref());
    let project = directory.and_then(|directory| definitions.projects.get(directory));
    let on_disk = project.into_iter().flat_map(|project| &project.agent_types).chain(&definitions.user);
    let on_disk = on_disk.map(|agent_type| (agent_type.clone(), definitions.origin(agent_type, None, directory)));
    if session.installed.is_empty() { on_disk.collect() } else { session.installed.iter().cloned().collect() }
}

fn owner(owner: Owner) -> Link {
    match owner {
        Owner::Turn(turn) => ("turns", turn),
        Owner::Round(round) => ("rounds", round),
    }
}

fn party(party: Party) -> Link {
    match party {
        Party::Main(session) => ("sessions", session),
        Party::Agent(agent) => ("agents", agent),
    }
}

impl From<Spend> for Figures {
    fn from(spend: Spend) -> Figures {
        let Spend { calls, tokens, cost, unpriced_tokens, partial_calls, .. } = spend;
        Figures { calls, tokens, cost: cost.usd(), unpriced: unpriced_tokens, partial: partial_calls }
    }
}
