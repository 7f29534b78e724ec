//! Sessions, turns, agents, rounds and messages, in figures. They hold no prompt, answer or message.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::CauseCost;
use super::{Id, Stretch, Timestamp, Usd};
use crate::{
    engine::history::{Spender, Summary},
    model::{
        fact::CodingAgent,
        tree::{self, Definitions, Origin, Party, Status, Tree, Trigger},
        units::{Spend, Str, Tokens},
    },
    sources,
};

/// What some calls add up to.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Figures {
    /// Model responses.
    pub calls: u64,
    pub tokens: Tokens,
    pub cost_usd: Usd,
    /// The cost is known to be too low: one of the counts below is not zero.
    pub incomplete: bool,
    /// Tokens of models without a price.
    pub unpriced_tokens: u64,
    /// Calls whose final usage never reached the transcript.
    pub partial_calls: u64,
    /// Calls that may have had a surcharge which is not known, such as for a regional endpoint.
    pub underpriced_calls: u64,
    /// At least this many calls left no line: they were cut off, or a file that held them is absent.
    pub missing_calls: u64,
    /// Rounds of agents whose transcripts are absent.
    pub absent_rounds: u64,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Session<'t> {
    /// The coding agent's own id for it.
    pub id: &'t str,
    pub coding_agent: CodingAgent,
    /// Its coding agent can carry out stop orders.
    pub can_be_stopped: bool,
    /// The repository or folder that it worked in.
    pub project: &'t str,
    /// The name that the user gave it, or else the one that Claude Code made up.
    pub title: Option<&'t str>,
    /// Its first activity.
    pub start: Option<Timestamp>,
    /// Its last activity.
    pub end: Option<Timestamp>,
    /// Of its main conversation and its agents.
    pub cost_usd: Usd,
    /// What Claude Code counted for it beyond the calls in its transcripts.
    pub unattributed_cost_usd: Usd,
    /// The sum of `cost_usd` and `unattributed_cost_usd` is known to be too low.
    pub incomplete: bool,
    /// `unattributed_cost_usd` is too low: no total covers some side calls, and no running total gives an estimate.
    pub lacks_side_calls: bool,
    /// They add up to `cost_usd`.
    pub causes: Vec<CauseCost<'t>>,
    /// Its main conversation alone.
    pub main: Figures,
    /// All of its agents together.
    pub agents: Figures,
    /// Claude Code has written its own total, which it does when the session is left.
    pub settled: bool,
    /// Its main conversation or one of its agents is running.
    pub busy: bool,
    /// Its agents that are at work, or wait for work that they started.
    pub running_agents: u64,
    /// The agent types that it was offered, used or not.
    pub installed: BTreeSet<Definition<'t>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct Definition<'t> {
    /// The name in its definition.
    pub r#type: &'t str,
    /// Where its definition lives.
    pub origin: Origin,
}

/// What turns and rounds have in common.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Work<'t> {
    pub id: Id,
    /// Why it began.
    pub trigger: Trigger,
    pub start: Timestamp,
    /// Its own last activity.
    pub last_active: Timestamp,
    /// The last activity in it or in anything that it started.
    pub tree_last_active: Timestamp,
    /// It, or something that it started, is running.
    pub busy: bool,
    /// It will never change again.
    pub closed: bool,
    /// When it worked, without the waits between. Past 100, those that lie closest are joined.
    pub stretches: Vec<Stretch>,
    /// The 100 longest spans of a minute or more without a call, such as a wait for a permission or a long command.
    pub pauses: Vec<Stretch>,
    #[serde(flatten)]
    pub figures: Figures,
    /// Its own cost and that of all that it started.
    pub tree_cost_usd: Usd,
    /// `tree_cost_usd` is known to be too low.
    pub tree_incomplete: bool,
    /// The size of its last call's input.
    pub context_tokens: u64,
    /// Of its last call.
    pub model: Option<&'t str>,
    /// How many it made itself.
    pub tool_calls: u64,
    /// It ended because it had used all the turns that it was allowed.
    pub at_turn_limit: bool,
    /// The tool calls that have no result.
    pub pending_tool_calls: u64,
    /// The workflows that it started whose agents no file names.
    pub absent_workflows: Vec<AbsentWorkflow<'t>>,
}

/// One prompt and all that it sets off. Its own figures are the main conversation's.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Turn<'t> {
    #[serde(flatten)]
    pub work: Work<'t>,
    /// Its session's id.
    pub session: &'t str,
    /// From 1 within its session.
    pub number: usize,
    /// It is `running` for as long as anything that it set off is.
    pub status: Status,
    /// The status of the main conversation alone.
    pub main_status: Status,
    /// When all that it set off had ended. Null while any of it runs.
    pub end: Option<Timestamp>,
    /// The session's turn before it.
    pub previous: Option<Id>,
    /// The pull request that it worked towards.
    pub pull_request: Option<&'t str>,
    /// That of its OpenTelemetry trace.
    pub trace_id: String,
}

/// One execution of a subagent.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Agent<'t> {
    /// Claude Code's own id for it.
    pub id: &'t str,
    /// The id of the session that started it.
    pub session: &'t str,
    /// An agent's id, or `main`.
    pub parent: &'t str,
    /// 1 for the main conversation's own agents.
    pub depth: usize,
    /// The name in its definition.
    pub r#type: &'t str,
    /// Where its definition lives.
    pub origin: Origin,
    /// The name that others address it by.
    pub name: Option<&'t str>,
    /// Its task, in a few words.
    pub description: Option<&'t str>,
    /// The name of the workflow that started it.
    pub workflow: Option<&'t str>,
    /// The id of its workflow's run.
    pub workflow_run: Option<&'t str>,
    /// Its phase in that workflow.
    pub phase: Option<&'t str>,
    /// That of its last round.
    pub status: Status,
    /// It, or something that it started, is running.
    pub busy: bool,
    /// It is running, and has been ordered to stop.
    pub stop_requested: bool,
    /// Its transcript is absent. It is known only from what its parent was told, and its calls are not counted.
    pub absent: bool,
    /// Of its latest call.
    pub model: Option<&'t str>,
    /// The size of its latest call's input.
    pub context_tokens: u64,
    /// How often it called each tool.
    pub tools: BTreeMap<&'t str, u64>,
    #[serde(flatten)]
    pub figures: Figures,
    /// Its own cost and that of all that it started.
    pub tree_cost_usd: Usd,
    /// `tree_cost_usd` is known to be too low.
    pub tree_incomplete: bool,
    /// Oldest first.
    pub rounds: Vec<Round<'t>>,
}

/// One stretch of an agent's work, from its spawn or from the message that woke it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Round<'t> {
    #[serde(flatten)]
    pub work: Work<'t>,
    /// From 1 within its agent.
    pub number: usize,
    /// The id of the turn that it belongs to.
    pub turn: Id,
    /// The turn or round within whose tree it lies.
    pub parent: Id,
    /// An agent's id, or `main`.
    pub started_by: &'t str,
    /// The tool call that started it.
    pub tool_call: Option<Id>,
    /// How it ended, or `running`.
    pub status: Status,
    /// It is running, and has been ordered to stop.
    pub stop_requested: bool,
    /// Null while it runs.
    pub end: Option<Timestamp>,
    /// Its transcript is absent and nobody was told when it ended, so `end` is only the last that was heard of it.
    pub end_unknown: bool,
}

/// One run of a workflow's script. Its agents name it in `workflow_run`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Workflow<'t> {
    pub run: &'t str,
    pub name: &'t str,
    /// Null until it has ended.
    pub outcome: Option<Status>,
    /// As its script declares them, also those that it never reached. Empty until it has ended.
    pub phases: Vec<&'t str>,
}

/// The agents of a workflow's run that are known only by their number. Their cost is missing.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct AbsentWorkflow<'t> {
    pub run: &'t str,
    pub name: &'t str,
    /// Null if nothing says how it ended.
    pub outcome: Option<Status>,
    /// Null if nothing says how many.
    pub agents: Option<u32>,
}

/// One SendMessage, delivered or lost.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Message<'t> {
    /// That of its tool call, unless its sender's transcript is absent.
    pub id: Id,
    /// The id of the sender's session.
    pub session: &'t str,
    pub time: Timestamp,
    /// An agent's id, or `main`.
    pub from: &'t str,
    /// Null if it names nobody known.
    pub to: Option<&'t str>,
    /// The id or name that the sender gave. Null if it wrote to the main conversation, or to everyone, when `to` is null.
    pub address: Option<&'t str>,
    /// Set if it went to the main conversation of another session.
    pub to_session: Option<&'t str>,
    /// False if it was lost.
    pub delivered: bool,
    /// A turn or a round.
    pub sent_in: Id,
    /// The turn or round that read it.
    pub received_in: Option<Id>,
}

impl From<Spend> for Figures {
    fn from(spend: Spend) -> Figures {
        Figures {
            calls: spend.calls,
            tokens: spend.tokens,
            cost_usd: Usd(spend.cost),
            incomplete: spend.is_incomplete(),
            unpriced_tokens: spend.unpriced_tokens,
            partial_calls: spend.partial_calls,
            underpriced_calls: spend.underpriced_calls,
            missing_calls: spend.missing_calls,
            absent_rounds: spend.absent_rounds,
        }
    }
}

impl<'t> Session<'t> {
    pub fn of(session: &'t tree::Session, definitions: &'t Definitions) -> Session<'t> {
        let has_worked = session.start <= session.end;
        Session {
            id: &session.id,
            coding_agent: session.coding_agent,
            can_be_stopped: sources::of(session.coding_agent).can_be_stopped(),
            project: &session.project,
            title: session.title.as_deref(),
            start: has_worked.then_some(Timestamp(session.start)),
            end: has_worked.then_some(Timestamp(session.end)),
            cost_usd: Usd(session.cost()),
            unattributed_cost_usd: Usd(session.unattributed),
            incomplete: session.incomplete,
            lacks_side_calls: session.lacks_side_calls,
            causes: CauseCost::list(&session.causes),
            main: session.main.into(),
            agents: session.agents.into(),
            settled: session.balance.is_some(),
            busy: session.busy,
            running_agents: session.running_agents,
            installed: installed(session.coding_agent, &session.installed, session.directory.as_deref(), definitions),
        }
    }

    /// The same from its summary, which needs no tree.
    pub fn summed_up(session: &'t Summary, definitions: &'t Definitions) -> Session<'t> {
        Session {
            id: &session.id,
            coding_agent: session.coding_agent,
            can_be_stopped: sources::of(session.coding_agent).can_be_stopped(),
            project: &session.project,
            title: session.title.as_deref(),
            start: Some(Timestamp(session.start)),
            end: Some(Timestamp(session.end)),
            cost_usd: Usd(session.spend.cost),
            unattributed_cost_usd: Usd(session.unattributed),
            incomplete: session.incomplete,
            lacks_side_calls: session.lacks_side_calls,
            causes: CauseCost::list(&session.causes),
            main: session.spend_of(Spender::Main).into(),
            agents: session.spend_of(Spender::Agents).into(),
            settled: session.balance.is_some(),
            busy: session.busy,
            running_agents: session.running_agents,
            installed: installed(session.coding_agent, &session.installed, session.directory.as_deref(), definitions),
        }
    }
}

/// Older releases do not say what they offered, so there the definitions on disk stand in.
fn installed<'t>(
    coding_agent: CodingAgent,
    offered: &'t [(Str, Origin)],
    directory: Option<&str>,
    definitions: &'t Definitions,
) -> BTreeSet<Definition<'t>> {
    if !offered.is_empty() {
        return offered.iter().map(|(name, origin)| Definition { r#type: name, origin: *origin }).collect();
    }
    let project = directory.and_then(|directory| definitions.projects.get(directory));
    let on_disk = project.into_iter().flat_map(|project| &project.agent_types).chain(&definitions.user);
    on_disk
        .map(|name| Definition { r#type: name, origin: definitions.origin(coding_agent, name, None, directory) })
        .collect()
}

impl<'t> Work<'t> {
    fn of(tree: &'t Tree, work: &'t tree::Work) -> Work<'t> {
        Work {
            id: Id(work.key),
            trigger: work.trigger,
            start: Timestamp(work.start),
            last_active: Timestamp(work.end),
            tree_last_active: Timestamp(work.tree_end),
            busy: work.busy,
            closed: work.closed,
            at_turn_limit: work.at_turn_limit,
            stretches: Stretch::worked(&work.stretches),
            pauses: Stretch::pauses(tree, work),
            figures: work.spend.into(),
            tree_cost_usd: Usd(work.tree_cost),
            tree_incomplete: work.tree_incomplete,
            context_tokens: work.context_tokens,
            model: tree.calls_of(work).rfind(|call| !call.compaction).map(|call| call.model.as_str()),
            tool_calls: tree.tools_of(work).count() as u64,
            absent_workflows: work.absent_workflows.iter().map(AbsentWorkflow::of).collect(),
            pending_tool_calls: tree.tools_of(work).filter(|tool| tool.outcome.is_none()).count() as u64,
        }
    }
}

impl<'t> Turn<'t> {
    pub fn of(tree: &'t Tree, turn: &'t tree::Turn) -> Turn<'t> {
        Turn {
            work: Work::of(tree, &turn.work),
            session: &tree.sessions[turn.session].id,
            number: turn.number,
            status: turn.status(),
            main_status: turn.work.status,
            end: turn.ended().map(Timestamp),
            previous: turn.previous.map(|previous| Id(tree.turns[previous].work.key)),
            pull_request: turn.pull_request.as_deref(),
            trace_id: turn.trace_id_hex(),
        }
    }
}

impl<'t> Agent<'t> {
    /// With its rounds within the tree's window. `None` if it has none there.
    pub fn of(tree: &'t Tree, agent: &'t tree::Agent) -> Option<Agent<'t>> {
        let rounds = tree.rounds_of(agent).filter(|round| tree.in_window(&round.work));
        Some(Agent::with_rounds(tree, agent, rounds.clone().next_back()?, rounds))
    }

    pub(super) fn with_rounds(
        tree: &'t Tree,
        agent: &'t tree::Agent,
        last: &tree::Round,
        rounds: impl Iterator<Item = &'t tree::Round>,
    ) -> Agent<'t> {
        let workflow = agent.workflow.map(|workflow| &tree.workflows[workflow]);
        Agent {
            id: &agent.id,
            session: &tree.sessions[agent.session].id,
            parent: tree.id_of(tree.parent_of(agent)),
            depth: agent.depth,
            r#type: &agent.agent_type,
            origin: agent.origin,
            name: agent.name.as_deref(),
            description: agent.description.as_deref(),
            workflow: workflow.map(|workflow| &*workflow.name),
            workflow_run: workflow.map(|workflow| &*workflow.run),
            phase: agent.phase.as_deref(),
            status: last.work.status,
            busy: agent.busy,
            stop_requested: last.stop_requested,
            absent: tree.is_absent(agent),
            model: agent.model.as_ref().map(|model| model.as_str()),
            context_tokens: agent.context_tokens,
            tools: tree.tool_counts(agent),
            figures: agent.spend.into(),
            tree_cost_usd: Usd(agent.tree_cost),
            tree_incomplete: agent.tree_incomplete,
            rounds: rounds.map(|round| Round::of(tree, round)).collect(),
        }
    }
}

impl<'t> Round<'t> {
    pub fn of(tree: &'t Tree, round: &'t tree::Round) -> Round<'t> {
        let mut work = Work::of(tree, &round.work);
        if let Some(reported) = &round.reported {
            work.tool_calls = reported.tool_calls.unwrap_or(0).into();
            work.model = reported.model.as_ref().map(|model| model.as_str());
        }
        // Where calls are missing, a time without any is no pause.
        work.pauses.retain(|pause| round.reported.is_none() && !(round.is_echo && pause.end.0 == round.work.end));
        Round {
            work,
            number: round.number,
            turn: Id(tree.turns[round.turn].work.key),
            parent: Id(tree.work(round.parent).key),
            started_by: tree.id_of(round.started_by),
            tool_call: round.tool.map(|tool| Id(tree.tools[tool].key)),
            status: round.work.status,
            stop_requested: round.stop_requested,
            end: round.work.ended().map(Timestamp),
            end_unknown: round.is_end_unknown(),
        }
    }
}

impl<'t> Workflow<'t> {
    pub fn of(workflow: &'t tree::Workflow) -> Workflow<'t> {
        let tree::Workflow { run, name, outcome, phases, .. } = workflow;
        Workflow { run, name, outcome: *outcome, phases: phases.iter().map(|phase| phase.as_str()).collect() }
    }
}

impl<'t> AbsentWorkflow<'t> {
    fn of(workflow: &'t tree::AbsentWorkflow) -> AbsentWorkflow<'t> {
        AbsentWorkflow { run: &workflow.run, name: &workflow.name, outcome: workflow.outcome, agents: workflow.agents }
    }
}

impl<'t> Message<'t> {
    pub fn of(tree: &'t Tree, message: &'t tree::Message) -> Message<'t> {
        Message {
            id: Id(message.key),
            session: &tree.sessions[message.session].id,
            time: Timestamp(message.time),
            from: tree.id_of(message.from),
            to: message.to.map(|to| tree.id_of(to)),
            address: message.address.as_deref(),
            to_session: match message.to {
                Some(Party::Main(session)) if session != message.session => Some(&tree.sessions[session].id),
                _ => None,
            },
            delivered: message.delivered,
            sent_in: Id(tree.work(message.sent_in).key),
            received_in: message.received_in.map(|owner| Id(tree.work(owner).key)),
        }
    }
}
