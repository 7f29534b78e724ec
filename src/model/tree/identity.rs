//! What an agent or a session is called, and where its definition lives.

use super::{
    Agent, Context, Origin, Party, Session, Trigger, UNKNOWN, Workflow, arrange::Arranger, facts::SessionFacts, links,
    stretch::Stretch,
};
use crate::model::{
    causes::Causes,
    fact::{Effect, Intent},
    units::{Money, Spend, Str, Time},
};

/// Adds the agent whose first stretch this is. Its profile says most; failing that, the call that started it,
/// and then its replies.
pub fn add_agent(arranger: &mut Arranger, stretch: &Stretch, turn: usize, started_by: Party) -> usize {
    let Arranger { facts, conversations, stretches, context, .. } = *arranger;
    let tree = &mut *arranger.tree;
    let id = conversations.all[stretch.conversation].id.clone().unwrap_or_default();
    let known = facts.agents.get(&id);
    let profile = known.and_then(|known| known.profile.clone()).unwrap_or_default();
    let delegation = stretch.started_by.map(|delegation| &stretches.delegations[delegation]);
    let (asked_type, asked_for) = match delegation.and_then(|delegation| delegation.intent) {
        Some(Intent::Spawn { agent_type, description, .. }) => (Some(agent_type.clone()), description.clone()),
        _ => (None, None),
    };
    let run = known.and_then(|known| known.run.as_ref());
    let warmup = (stretch.trigger == Trigger::Warmup).then(|| "warmup".into());
    let agent_type = warmup.or(profile.agent_type).or(asked_type).or_else(|| facts.agent_types.get(&id).cloned());
    let identified = agent_type.is_some();
    let agent_type = agent_type.unwrap_or_else(|| if run.is_some() { "workflow-subagent" } else { UNKNOWN }.into());

    let session = tree.turns[turn].session;
    let origin =
        match context.definitions.origin(&agent_type, profile.builtin, tree.sessions[session].directory.as_deref()) {
            Origin::Custom if known.is_some_and(|known| known.plugin) => Origin::Plugin,
            origin => origin,
        };
    let index = tree.agents.len();
    let workflow = run.map(|run| {
        let workflow = tree.workflows.iter().position(|workflow| workflow.run == *run).unwrap_or_else(|| {
            let launched = match delegation.and_then(|delegation| delegation.effect()) {
                Some(Effect::Workflow { name, .. }) => name.clone(),
                _ => None,
            };
            let name = launched.or_else(|| facts.runs.get(run)?.name.clone()).unwrap_or(UNKNOWN.into());
            let ended = facts.runs.get(run);
            let (outcome, phases) =
                ended.map(|run| (run.outcome.map(Into::into), run.phases.clone())).unwrap_or_default();
            tree.workflows.push(Workflow { run: run.clone(), name, outcome, phases, agents: Vec::new() });
            tree.workflows.len() - 1
        });
        tree.workflows[workflow].agents.push(index);
        workflow
    });
    let parent = if let Party::Agent(parent) = started_by { Some(parent) } else { None };
    tree.agents.push(Agent {
        id,
        session,
        parent,
        depth: parent.map_or(1, |parent| tree.agents[parent].depth + 1),
        agent_type,
        origin,
        identified,
        name: links::name_of(facts, conversations, stretches, stretch.conversation).map(Str::from),
        description: profile.description.or(asked_for).or_else(|| known?.label.clone()),
        workflow,
        phase: profile.phase.or_else(|| known?.phase.clone()),
        model: None,
        context_tokens: 0,
        rounds: Vec::new(),
        spend: Spend::default(),
        tree_cost: Money::ZERO,
        tree_incomplete: false,
        busy: false,
    });
    index
}

pub fn session(facts: &SessionFacts, context: &Context) -> Session {
    let directory = facts.directory.as_ref().map(|directory| &directory.path);
    let origin = |agent_type: &str, builtin: bool| {
        context.definitions.origin(agent_type, builtin.then_some(true), directory.map(|d| &**d))
    };
    Session {
        id: facts.id.clone(),
        project: directory.map_or(UNKNOWN.into(), |directory| context.project_name(directory)),
        directory: directory.cloned(),
        releases: facts.releases.iter().cloned().collect(),
        installed: facts.installed.iter().map(|(name, &builtin)| (name.clone(), origin(name, builtin))).collect(),
        start: Time::NEVER,
        end: Time(0),
        main: Spend::default(),
        agents: Spend::default(),
        unattributed: Money::ZERO,
        title: facts.users_title.clone().or(facts.made_up_title.clone()),
        turns: Vec::new(),
        causes: Causes::default(),
        counted_until: None,
        incomplete: false,
        running_agents: 0,
        busy: false,
        balance: None,
    }
}
