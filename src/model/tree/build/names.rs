//! Which agent an id or a name stands for.

use super::{
    Dirty, Growth, Outline,
    conversations::Conversations,
    stretch::{Delegation, Stretch},
};
use crate::model::{
    fact::{Effect, Intent, OpeningKind, Recipient},
    tree::{
        Facts, SessionIndex,
        lists::{conversation_of, index_at},
    },
    units::{Map, Str, Time},
};

#[derive(Default)]
pub struct Names {
    /// The agents that go by each name, oldest first.
    bearers: Map<Str, Vec<Bearer>>,
    /// By conversation, its name and since when it has had it.
    given: Map<usize, (Str, Time)>,
    /// When each id or name was last used in a message.
    last_used: Map<Str, Time>,
    /// How many conversations there were in the last pass.
    known: usize,
}

#[derive(Clone, Copy)]
struct Bearer {
    since: Time,
    conversation: usize,
}

impl Names {
    /// A new id or name must not change whom an earlier message was from or for.
    pub fn update(&mut self, facts: &Facts, outline: &Outline, dirty: &Dirty) -> Growth {
        let Outline { conversations, stretches, .. } = outline;

        let new = &conversations.all[std::mem::replace(&mut self.known, conversations.all.len())..];
        dirty.require(new.iter().filter_map(|one| one.id.as_ref()).all(|id| !self.last_used.contains_key(id)))?;
        for conversation in dirty.beginnings() {
            let since = stretches.all.of(conversation).first().map(|first| first.start);
            let name = name_of(facts, outline, conversation).cloned().zip(since);
            if self.given.get(&conversation) != name.as_ref() {
                self.rename(outline, conversation, name, dirty)?;
            }
        }
        for stretch in dirty.stretches(stretches).map(|index| &stretches.all[index]) {
            named_sender(stretch).into_iter().for_each(|name| self.note_use(name, stretch.start));
        }
        for delegation in dirty.delegations.iter().map(|changed| &stretches.delegations[&changed.tool]) {
            named_recipients(delegation).into_iter().flatten().for_each(|name| self.note_use(name, delegation.start));
        }
        Ok(())
    }

    /// The name that others address an agent by, if it has one.
    pub fn of(&self, conversation: usize) -> Option<&Str> {
        self.given.get(&conversation).map(|(name, _)| name)
    }

    /// The agent that a message or a `resume` is for.
    pub fn recipient(&self, conversations: &Conversations, delegation: &Delegation) -> Option<usize> {
        let [in_result, in_input] = named_recipients(delegation);
        let by_result = in_result.and_then(|id| conversations.by_id.get(id).copied());
        let session = conversations.all[conversation_of(delegation.stretch)].session;
        by_result.or_else(|| self.find(conversations, in_input?, delegation.start, Some(session)))
    }

    /// The agent that the stretch's first line says it came from.
    pub fn sender(&self, conversations: &Conversations, stretch: &Stretch) -> Option<usize> {
        self.find(conversations, named_sender(stretch)?, stretch.start, Some(stretch.session))
    }

    /// A name means its latest bearer in the `session` that uses it, or else its latest in any.
    pub fn find(
        &self,
        conversations: &Conversations,
        id_or_name: &str,
        time: Time,
        session: Option<SessionIndex>,
    ) -> Option<usize> {
        conversations.by_id.get(id_or_name).copied().or_else(|| {
            let bearers = self.bearers.get(id_or_name).or_else(|| self.bearers.get(id_or_name.split_once('@')?.0))?;
            let so_far = &bearers[..bearers.partition_point(|bearer| bearer.since <= time).max(1)];
            let of_session = |own| so_far.iter().rfind(|bearer| conversations.all[bearer.conversation].session == own);
            Some(session.and_then(of_session).or(so_far.last())?.conversation)
        })
    }

    fn rename(&mut self, outline: &Outline, conversation: usize, name: Option<(Str, Time)>, dirty: &Dirty) -> Growth {
        if let Some((name, since)) = self.given.remove(&conversation) {
            dirty.require(!self.has_been_meant(&name, since))?;
            let mut others = self.bearers.remove(&name).unwrap_or_default();
            others.retain(|bearer| bearer.conversation != conversation);
            self.bearers.extend((!others.is_empty()).then_some((name, others)));
        }
        if let Some((name, since)) = name {
            dirty.require(!self.has_been_meant(&name, since))?;
            let rank = |bearer: &Bearer| (bearer.since, outline.conversations.rank(bearer.conversation));
            let (bearers, new) = (self.bearers.entry(name.clone()).or_default(), Bearer { since, conversation });
            bearers.insert(bearers.partition_point(|known| rank(known) < rank(&new)), new);
            self.given.insert(conversation, (name, since));
        }
        Ok(())
    }

    /// Whether a message can have meant an agent that has had the name since then. The first bearer gets the messages
    /// from before its time too.
    fn has_been_meant(&self, name: &str, since: Time) -> bool {
        let is_first = self.bearers.get(name).is_none_or(|bearers| since <= bearers[0].since);
        self.last_used.get(name).is_some_and(|&used| is_first || since <= used)
    }

    fn note_use(&mut self, name: &str, time: Time) {
        for name in [Some(name), name.split_once('@').map(|(name, _)| name)].into_iter().flatten() {
            let last = self.last_used.entry(name.into()).or_insert(time);
            *last = time.max(*last);
        }
    }
}

fn name_of<'a>(facts: &'a Facts, outline: &'a Outline, conversation: usize) -> Option<&'a Str> {
    let Outline { conversations, stretches, links } = outline;

    let agent = &conversations.all[conversation];
    let profile = facts.agents.get(agent.id.as_ref()?).and_then(|known| known.profile.as_ref());
    let spawn = links.cause(index_at(conversation, 0)).and_then(|tool| stretches.delegations[&tool].intent());
    let given = if let Some(Intent::Spawn { name, .. }) = spawn { name.as_ref() } else { None };
    agent.pane.as_ref().map(|pane| &pane.name).or(profile.and_then(|profile| profile.name.as_ref())).or(given)
}

fn named_sender(stretch: &Stretch) -> Option<&Str> {
    match &stretch.opening()?.kind {
        OpeningKind::Message { from: Some(from) } | OpeningKind::Mail { from, .. } => Some(from),
        _ => None,
    }
}

/// The id in its result, and the id or name in its input. A message to another session has neither.
fn named_recipients(delegation: &Delegation) -> [Option<&Str>; 2] {
    let in_input = match delegation.intent() {
        Some(Intent::Send { to: Recipient::Named(name), .. } | Intent::Resume { agent: name, .. }) => Some(name),
        _ => None,
    };
    match (delegation.intent(), delegation.effect()) {
        (Some(Intent::Send { .. }), Some(Effect::Sent { receipt: Some(_), agent: None, .. })) => [None, None],
        (Some(Intent::Send { .. }), Some(Effect::Sent { agent, .. })) => [agent.as_ref(), in_input],
        _ => [None, in_input],
    }
}
