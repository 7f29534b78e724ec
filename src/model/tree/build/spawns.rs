//! Finds the tool call that started each agent.

use std::collections::BTreeSet;

use super::{
    Dirty, Growth, Outline,
    links::{Links, SKEW},
    stretch::{Delegation, Stretch, Stretches},
};
use crate::model::{
    fact::{Effect, Intent},
    tree::{
        Facts, QUIET, ToolCallIndex, Trigger,
        lists::{conversation_of, index_at},
    },
    units::{Key, Map, Set, Str, Time},
};

#[derive(Default)]
pub struct Spawns {
    by_key: Map<Key, ToolCallIndex>,
    by_agent: Map<Str, Vec<ToolCallIndex>>,
    by_run: Map<Str, Vec<ToolCallIndex>>,
    by_text: Map<Key, Vec<ToolCallIndex>>,
    /// Those whose result names no agent.
    nameless: Vec<ToolCallIndex>,
    /// The agents that later lines of other files may give another cause. They are linked again in every pass.
    provisional: BTreeSet<usize>,
    /// The spawns that have started no agent with a transcript.
    pub unclaimed: BTreeSet<ToolCallIndex>,
}

struct Link<'a> {
    conversation: usize,
    first: &'a Stretch,
    cause: Option<ToolCallIndex>,
    /// Nothing says which tool call it was, so only its prompt and its times can.
    needs_guess: bool,
    is_final: bool,
}

impl Spawns {
    pub fn link(&mut self, facts: &Facts, outline: &mut Outline, dirty: &mut Dirty) -> Growth {
        let (conversations, stretches) = (&outline.conversations, &outline.stretches);

        for changed in &dirty.delegations {
            self.add(&stretches.delegations[&changed.tool], changed.is_new, dirty)?;
        }
        let mut agents = std::mem::take(&mut self.provisional);
        agents.extend(dirty.beginnings());
        agents.retain(|&agent| conversations.all[agent].id.is_some() && !conversations.is_absent(agent));
        let mut found: Vec<Link> = agents.iter().filter_map(|&agent| self.by_ids(facts, outline, agent)).collect();

        let has_agent = |links: &Links, tool: ToolCallIndex, counts: &dyn Fn(usize) -> bool| {
            let mut started = links.started_by(tool).iter().map(|&stretch| conversation_of(stretch));
            started.any(|agent| !conversations.is_absent(agent) && counts(agent))
        };
        if found.iter().any(|link| link.needs_guess) {
            found.sort_by_key(|link| (link.first.start, conversations.rank(link.conversation)));
            let is_others = |tool| has_agent(&outline.links, tool, &|agent| !agents.contains(&agent));
            self.guess(stretches, &mut found, is_others);
        }
        let causes: Map<usize, ToolCallIndex> =
            found.iter().filter_map(|link| Some((link.conversation, link.cause?))).collect();
        self.provisional = found.iter().filter(|link| !link.is_final).map(|link| link.conversation).collect();
        let links = &mut outline.links;
        for &agent in &agents {
            let first = index_at(agent, 0);
            self.unclaimed.extend(links.cause(first).filter(|tool| stretches.delegations[tool].is_spawn()));
            links.set(first, causes.get(&agent).copied(), dirty);
        }
        self.unclaimed.retain(|&tool| !has_agent(links, tool, &|_| true));
        Ok(())
    }

    /// When each agent began that has a transcript, and that no tool call is known to have started.
    pub fn unlinked_starts(&self, stretches: &Stretches, links: &Links) -> Vec<Time> {
        let firsts = self.provisional.iter().map(|&agent| index_at(agent, 0));
        let unlinked = firsts.filter(|&first| links.cause(first).is_none()).map(|first| &stretches.all[first]);
        unlinked.filter(|first| first.trigger != Trigger::Warmup).map(|first| first.start).collect()
    }

    /// It is new, or has just got its result.
    fn add(&mut self, delegation: &Delegation, is_new: bool, dirty: &Dirty) -> Growth {
        let tool = delegation.tool;
        if delegation.is_wake() {
            return Ok(());
        }
        if is_new {
            dirty.require(self.by_key.insert(delegation.key, tool).is_none())?;
            self.unclaimed.extend(delegation.is_spawn().then_some(tool));
            if let Some(Intent::Spawn { text, .. }) = delegation.intent() {
                self.by_text.entry(*text).or_default().push(tool);
            }
        }
        match delegation.effect() {
            Some(Effect::Launched { agent, .. } | Effect::Returned { agent: Some(agent), .. }) => {
                self.by_agent.entry(agent.clone()).or_default().push(tool);
            }
            Some(Effect::Returned { agent: None, .. }) => self.nameless.push(tool),
            Some(Effect::Workflow { run, .. }) => {
                // The agents of a run that is resumed have their final links already.
                dirty.require(!self.by_run.contains_key(run))?;
                self.by_run.entry(run.clone()).or_default().push(tool);
            }
            _ => {}
        }
        Ok(())
    }

    /// By the tool call that the agent names, by a result that names the agent, or by its workflow.
    fn by_ids<'a>(&self, facts: &Facts, outline: &'a Outline, conversation: usize) -> Option<Link<'a>> {
        let Outline { conversations, stretches, .. } = outline;

        let (agent, first) = (&conversations.all[conversation], stretches.all.of(conversation).first()?);
        let (id, known) = agent.id.as_ref().map(|id| (id, facts.agents.get(id)))?;
        let named = known.into_iter().flat_map(|known| {
            known.profile.iter().filter_map(|profile| profile.tool).chain(known.started_by.iter().copied())
        });
        // A team's name, and a resumed workflow's run id, can come up again.
        let nearest = |candidates: Option<&Vec<ToolCallIndex>>| {
            let candidates = candidates?.iter().map(|tool| &stretches.delegations[tool]);
            let distance =
                |one: &&Delegation| (one.start > first.start + SKEW, one.start.0.abs_diff(first.start.0), one.rank());
            candidates.min_by_key(distance).map(|delegation| delegation.tool)
        };
        let in_workflow = nearest(known.and_then(|known| self.by_run.get(known.run.as_ref()?)));
        let cause = named
            .clone()
            .find_map(|tool| self.by_key.get(&tool).copied())
            .or_else(|| nearest(self.by_agent.get(agent.pane.as_ref().map_or(id, |pane| &pane.address))))
            .or(in_workflow);
        let first_named = named.clone().next();
        let is_final = first_named.map_or(in_workflow.is_some(), |tool| self.by_key.contains_key(&tool));
        Some(Link { conversation, first, cause, needs_guess: cause.is_none() && first_named.is_none(), is_final })
    }

    /// Without ids, an agent's first line is the prompt of the call that started it. Among equal prompts, the result
    /// that came closest to the agent's end is the agent's. `found` is oldest first.
    fn guess(&self, stretches: &Stretches, found: &mut [Link], is_others: impl Fn(ToolCallIndex) -> bool) {
        let mut claimed: Set<ToolCallIndex> = found.iter().filter_map(|link| link.cause).collect();
        let mut claim_nearest = |link: &mut Link, candidates: &[ToolCallIndex], within_millis: u64| {
            let first = link.first;
            let is_possible = |one: &&Delegation| {
                let was_refused = one.result.as_ref().is_some_and(|result| result.failed && result.time < first.start);
                one.start <= first.start + SKEW && !was_refused && !is_others(one.tool)
            };
            let distance =
                |one: &Delegation| one.result.as_ref().map_or(u64::MAX, |result| result.time.0.abs_diff(first.end.0));
            let free =
                candidates.iter().filter(|tool| !claimed.contains(tool)).map(|tool| &stretches.delegations[tool]);
            let nearest = free.filter(is_possible).min_by_key(|one| (distance(one), one.rank()));
            link.cause = nearest.filter(|one| distance(one) <= within_millis).map(|one| one.tool);
            claimed.extend(link.cause);
        };
        for link in found.iter_mut().filter(|link| link.needs_guess) {
            let same_prompt = link.first.opening().and_then(|opening| self.by_text.get(&opening.text));
            claim_nearest(link, same_prompt.map_or(&[], Vec::as_slice), u64::MAX);
        }
        // Where the prompt is damaged, that closeness is all there is to go by.
        for link in found.iter_mut().filter(|link| link.needs_guess && link.cause.is_none()) {
            claim_nearest(link, &self.nameless, QUIET.as_millis() as u64);
        }
    }
}
