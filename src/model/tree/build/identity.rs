//! What an agent or a session is called, and where its definition lives.

use super::{Linked, stretch::Delegation};
use crate::model::{
    fact::{Effect, Intent},
    tree::{
        Agent, AgentIndex, Context, Origin, Party, Session, StretchIndex, Tree, Trigger, TurnIndex, UNKNOWN, Workflow,
        WorkflowIndex,
        facts::{AgentFacts, SessionFacts},
        lists::conversation_of,
    },
    units::{Str, Time},
};

/// Adds the agent whose first stretch this is. [`describe`] says what it is.
pub fn add_agent(
    linked: Linked,
    tree: &mut Tree,
    first: StretchIndex,
    turn: TurnIndex,
    started_by: Party,
) -> AgentIndex {
    let (index, workflow) =
        (tree.agents.next_key(), workflow_run(linked, first).map(|run| workflow(linked, tree, run, first)));
    workflow.into_iter().for_each(|workflow| tree.workflows[workflow].agents.push(index));
    let parent = if let Party::Agent(parent) = started_by { Some(parent) } else { None };
    tree.agents.push(Agent {
        id: linked.agent_id(first).cloned().unwrap_or_default(),
        session: tree.turns[turn].session,
        parent,
        depth: parent.map_or(1, |parent| tree.agents[parent].depth + 1),
        agent_type: UNKNOWN.into(),
        origin: Origin::Custom,
        workflow,
        ..Agent::default()
    });
    index
}

/// An agent's profile says most; failing that, the call that started it, and then its replies.
pub fn describe(linked: Linked, tree: &mut Tree, index: AgentIndex, first: StretchIndex) {
    let (agent, known) = (&mut tree.agents[index], agent_facts(linked, first));
    let profile = known.and_then(|known| known.profile.clone()).unwrap_or_default();
    let (asked_type, asked_for) = match linked.cause(first).and_then(Delegation::intent) {
        Some(Intent::Spawn { agent_type, description, .. }) => (Some(agent_type), description.as_ref()),
        _ => (None, None),
    };
    let warmup = (linked.stretches.all[first].trigger == Trigger::Warmup).then(|| "warmup".into());
    let listed_type = known.and_then(|known| known.listed.as_ref()?.0.agent_type.clone());
    let agent_type = warmup
        .or(profile.agent_type)
        .or(listed_type)
        .or_else(|| asked_type.or(linked.facts.agent_types.get(&agent.id)).cloned());
    agent.identified = agent_type.is_some();
    agent.agent_type = agent_type.unwrap_or_else(|| agent.workflow.map_or(UNKNOWN, |_| "workflow-subagent").into());

    let session = &tree.sessions[agent.session];
    let (coding_agent, directory) = (session.coding_agent, session.directory.as_deref());
    agent.origin = match linked.context.definitions.origin(coding_agent, &agent.agent_type, profile.builtin, directory)
    {
        Origin::Custom if known.is_some_and(|known| known.plugin) => Origin::Plugin,
        origin => origin,
    };
    agent.name = linked.names.of(conversation_of(first)).cloned();
    agent.description = profile.description.or_else(|| asked_for.cloned()).or_else(|| known?.label.clone());
    agent.phase = profile.phase.or_else(|| known?.phase.clone());
}

/// The conversation that the profile of the stretch's agent names as its parent.
pub fn named_parent(linked: Linked, stretch: StretchIndex) -> Option<usize> {
    linked.conversations.by_id.get(agent_facts(linked, stretch)?.profile.as_ref()?.parent.as_ref()?).copied()
}

/// The conversation that waited for an agent which no tool call started. Of several, it is the nearest in time.
pub fn awaited_by(Linked { facts, conversations, stretches, .. }: Linked, agent: usize) -> Option<usize> {
    let first = stretches.all.of(agent).first()?;
    let keys = [first.key].into_iter().chain(first.opening().map(|opening| opening.text));
    let waits = keys.flat_map(|key| facts.awaited.range((key, Time::MIN)..=(key, Time::NEVER)));
    let (_, &transcript) = waits.min_by_key(|((_, time), _)| time.0.abs_diff(first.start.0))?;
    Some(conversations.taken[transcript]?.conversation)
}

pub fn workflow_run(linked: Linked<'_>, stretch: StretchIndex) -> Option<&Str> {
    agent_facts(linked, stretch)?.run.as_ref()
}

fn agent_facts(linked: Linked<'_>, stretch: StretchIndex) -> Option<&AgentFacts> {
    linked.facts.agents.get(linked.agent_id(stretch)?)
}

/// Adds the workflow if `first` is its first agent's.
fn workflow(linked: Linked, tree: &mut Tree, run: &Str, first: StretchIndex) -> WorkflowIndex {
    tree.workflows.rposition(|workflow| workflow.run == *run).unwrap_or_else(|| {
        let launched = match linked.cause(first).and_then(Delegation::effect) {
            Some(Effect::Workflow { name, .. }) => name.clone(),
            _ => None,
        };
        let known = linked.facts.runs.get(run);
        let name = launched.or_else(|| known?.name.clone()).unwrap_or(UNKNOWN.into());
        let (outcome, phases) = known.map(|run| (run.outcome.map(Into::into), run.phases.clone())).unwrap_or_default();
        tree.workflows.push_and_get_key(Workflow { run: run.clone(), name, outcome, phases, agents: Vec::new() })
    })
}

pub fn session(facts: &SessionFacts, context: &Context) -> Session {
    let directory = facts.directory.as_ref().map(|directory| &directory.path);
    let origin = |agent_type: &str, builtin: bool| {
        context.definitions.origin(facts.coding_agent, agent_type, builtin.then_some(true), directory.map(|d| &**d))
    };
    let of_checkout = directory.and_then(|directory| context.definitions.projects.get(directory)?.repository.clone());
    Session {
        id: facts.id.clone(),
        coding_agent: facts.coding_agent,
        price_basis: context.prices.basis(facts.coding_agent, facts.billing),
        project: directory.map_or(UNKNOWN.into(), |directory| context.project_name(directory)),
        repository: of_checkout.or_else(|| facts.repository.clone()),
        directory: directory.cloned(),
        copied_from: facts.copied_from.iter().cloned().collect(),
        releases: facts.releases.iter().cloned().collect(),
        offers: facts.offers.iter().map(|((kind, name, _), &bytes)| (*kind, name.clone(), bytes)).collect(),
        used_skills: facts.used_skills.iter().cloned().collect(),
        pull_requests: facts.pull_requests.iter().map(|(name, &time)| (name.clone(), time)).collect(),
        installed: facts.installed.iter().map(|(name, &builtin)| (name.clone(), origin(name, builtin))).collect(),
        start: Time::NEVER,

        title: facts.users_title.clone().or(facts.made_up_title.clone()),
        ..Session::default()
    }
}
