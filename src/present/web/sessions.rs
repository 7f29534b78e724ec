//! The list of sessions, and the search in it.

use std::{cmp::Reverse, time::Duration};

use anyhow::Result;
use serde_json::json;

use super::{api::Body, library::is_alike, reader::Reader, texts::excerpt};
use crate::{
    engine::history::{History, Summary},
    model::{
        fact::{Batch, FactKind, Opening, OpeningKind, Speaker},
        tree::{Context, Place, QUIET},
        units::{Map, Str, Time},
    },
    store::{Family, Store},
};

/// Summaries do not say when time alone will change them.
const FRESH: Duration = QUIET;
/// Of a session's tasks. The rest are counted.
const SHOWN_TASKS: usize = 4;

#[derive(Default)]
pub struct Listing {
    families: Vec<Family>,
    context: Context,
    /// The busy ones first, in an order that holds still, and then the latest to have worked.
    summaries: Vec<Summary>,
    titles: Titles,
}

/// How each session's first prompt begins, and how many turns it had when that was looked up. Kept in memory only.
#[derive(Default)]
struct Titles(Map<Str, (u64, Option<Str>)>);

impl Listing {
    /// The sessions that have every word of `search` in their title, project or id, or in an agent's task, type or id.
    pub fn find(&mut self, history: &History, search: &str, limit: usize) -> Result<Body> {
        self.refresh(history)?;
        let words: Vec<String> = search.split_whitespace().map(str::to_lowercase).collect();
        let has = |text: &str, word: &str| text.to_lowercase().contains(word);
        let (mut rows, mut found) = (Vec::new(), 0);
        for session in &self.summaries {
            let is_needed = rows.len() < limit || !words.is_empty();
            let title = if is_needed { self.titles.of(session, history.store)? } else { None };
            let agents = session.agents.iter().flat_map(|(id, task)| task.iter().chain([id]));
            let texts = agents.chain(session.runs.iter().map(|runs| &runs.agent_type));
            let texts = texts.chain([&session.project, &session.id]).chain(title);
            if !words.iter().all(|word| texts.clone().any(|text| has(text, word))) {
                continue;
            }
            found += 1;
            if found <= limit {
                let mut tasks: Vec<&Str> = session.agents.iter().filter_map(|(_, task)| task.as_ref()).collect();
                tasks.sort_by_cached_key(|task| Reverse(words.iter().filter(|word| has(task, word)).count()));
                tasks.truncate(SHOWN_TASKS);
                rows.push(json!({
                    "id": session.id, "project": session.project, "start": session.start, "end": session.end,
                    "prompt": title, "turns": session.turns, "agents": session.agents.len(), "tasks": tasks,
                    "running": session.running_agents, "busy": session.busy,
                    "cost": session.bill().usd(), "unpriced": session.spend.unpriced_tokens,
                }));
            }
        }
        Body::of(&json!({ "sessions": rows, "found": found, "all": self.summaries.len() }))
    }

    fn refresh(&mut self, history: &History) -> Result<()> {
        let (families, context) = (history.store.families(Time(i64::MIN))?, &history.context);
        let made = self.context.clock.now;
        let is_fresh = (made..made + FRESH).contains(&context.clock.now);
        if !(is_fresh && families == self.families && is_alike(context, &self.context)) {
            self.summaries = history.summaries()?;
            self.summaries
                .sort_by_key(|session| Reverse((session.busy, if session.busy { session.start } else { session.end })));
            (self.families, self.context) = (families, context.clone());
        }
        Ok(())
    }
}

impl Titles {
    fn of(&mut self, session: &Summary, store: &Store) -> Result<Option<&Str>> {
        if !self.0.get(&session.id).is_some_and(|(turns, title)| title.is_some() || *turns == session.turns) {
            let said = first_prompt(store, session)?.and_then(|place| Reader::new(store).said(place));
            self.0.insert(session.id.clone(), (session.turns, said.map(|said| excerpt(&said.text).into())));
        }
        Ok(self.0[&session.id].1.as_ref())
    }
}

fn first_prompt(store: &Store, session: &Summary) -> Result<Option<Place>> {
    store.find_in_batches(session.family, |source, batch: Batch| {
        (batch.session == session.id && batch.agent.is_none()).then_some(())?;
        let prompt = batch.facts.iter().find(|fact| {
            fact.speaker == Speaker::Owner
                && matches!(fact.kind, FactKind::Opening(Opening { kind: OpeningKind::Prompt, .. }))
        })?;
        Some(Place { source, offset: prompt.offset, line: prompt.line })
    })
}
