//! Searches sessions by their words. Prompts are read from the transcripts, and kept in memory only.

use std::path::PathBuf;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    Reader,
    prompts::{PromptPlaces, first_prompts},
    text::readable,
};
use crate::{
    base::parallel,
    engine::trees::Listed,
    model::{
        tree::Place,
        units::{Map, Str, Time},
    },
    store::{FamilyId, Store},
};

const MOST_WORDS: usize = 16;
/// A phone or a word processor turns the plain one into the others.
const QUOTATION_MARKS: [char; 6] = ['"', '“', '”', '„', '«', '»'];
/// How many characters of a long text are shown before and after the start of a word that was found.
const SHOWN_BEFORE: usize = 30;
const SHOWN_AFTER: usize = 130;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Match {
    pub field: SearchedField,
    /// The text, or its part around the word.
    pub text: String,
}

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SearchedField {
    Title,
    Project,
    Branch,
    Prompt,
    Task,
    AgentType,
    Id,
}

/// The words of a search, in lower case. A phrase in quotation marks counts as one word.
pub(super) struct Words(Vec<String>);

/// Keeps what was read of sessions' prompts, and reads only what is new.
pub struct PromptCache {
    state_dir: PathBuf,
    store: Option<Store>,
    /// Each with the moment as of which it holds.
    first: Map<Str, (Time, Option<String>)>,
    all: Map<FamilyId, FamilyPrompts>,
}

/// It belongs to one epoch of its family.
#[derive(Default)]
struct FamilyPrompts {
    epoch: i64,
    last_batch: i64,
    sessions: Map<Str, SessionPrompts>,
}

#[derive(Default)]
struct SessionPrompts {
    places: PromptPlaces,
    /// Those that could be read, each on one line, so that a phrase is found across the end of a line.
    texts: Vec<(Place, String)>,
    /// The session's end when they were read.
    as_of: Option<Time>,
}

impl Words {
    pub fn of(search: &str) -> Words {
        let parts = search.split(QUOTATION_MARKS).enumerate().flat_map(|(place, part)| match place % 2 {
            0 => part.split_whitespace().map(String::from).collect(),
            _ => vec![on_one_line(part)],
        });
        Words(parts.filter(|word| !word.is_empty()).take(MOST_WORDS).map(|word| lower_case(&word)).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn are_all_in(&self, session: &Listed, prompts: &PromptCache) -> bool {
        let mut wanted: Vec<&String> = self.0.iter().collect();
        texts(session, prompts).any(|(_, text)| {
            let text = lower_case(text);
            wanted.retain(|&word| !text.contains(word));
            wanted.is_empty()
        })
    }

    /// For each word, the first text that has it. A word that an earlier match shows needs none of its own.
    pub fn matches_in(&self, session: &Listed, prompts: &PromptCache) -> Vec<Match> {
        let mut matches: Vec<Match> = Vec::new();
        for word in &self.0 {
            if !matches.iter().any(|shown| lower_case(&shown.text).contains(word)) {
                let found = |(field, text)| Some(Match { field, text: around(word, text)? });
                matches.extend(texts(session, prompts).find_map(found));
            }
        }
        matches
    }
}

fn texts<'s>(session: &'s Listed, prompts: &'s PromptCache) -> impl Iterator<Item = (SearchedField, &'s str)> {
    use SearchedField::*;
    let prompts = prompts.of(session).into_iter().flat_map(|prompts| &prompts.texts);
    (session.title.iter().map(|title| (Title, title.as_str())))
        .chain([(Project, session.project.as_str())])
        .chain(session.branches.iter().map(|branch| (Branch, branch.as_str())))
        .chain(prompts.map(|(_, prompt)| (Prompt, prompt.as_str())))
        .chain(session.agents.iter().filter_map(|(_, task)| Some((Task, task.as_deref()?))))
        .chain(session.agent_types.iter().map(|agent_type| (AgentType, agent_type.as_str())))
        .chain(session.agents.iter().map(|(id, _)| id).chain([&session.id]).map(|id| (Id, id.as_str())))
}

/// With one character for each of the text's, so that a place in it is a place in the text.
fn lower_case(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    text.chars().filter_map(|letter| letter.to_lowercase().next()).collect()
}

/// The part of the text around the word, on one line.
fn around(word: &str, text: &str) -> Option<String> {
    let lower = lower_case(text);
    let start = lower[..lower.find(word)?].chars().count().saturating_sub(SHOWN_BEFORE);
    let to_next_word = text.chars().skip(start).take(SHOWN_BEFORE / 2).position(char::is_whitespace);
    let mut rest = text.chars().skip(start + to_next_word.filter(|_| start > 0).unwrap_or(0));
    let shown: String = rest.by_ref().take(SHOWN_BEFORE + SHOWN_AFTER).collect();
    let [before, after] = [start > 0, rest.next().is_some()].map(|is_cut| if is_cut { "…" } else { "" });
    Some(format!("{before}{}{after}", on_one_line(&shown)))
}

fn on_one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

impl PromptCache {
    pub fn new(state_dir: PathBuf) -> PromptCache {
        PromptCache { state_dir, store: None, first: Map::default(), all: Map::default() }
    }

    pub fn clear(&mut self) {
        *self = PromptCache::new(std::mem::take(&mut self.state_dir));
    }

    /// How each one's first prompt begins.
    pub(super) fn first_of_each(&mut self, sessions: &[&Listed]) -> Result<Vec<Option<String>>> {
        // A later turn can bring the first prompt with words, and no turn after the second is likely to.
        let as_of = |session: &Listed| if session.turns > 2 { Time::NEVER } else { session.end };
        let mut unread = sessions.to_vec();
        unread.retain(|session| self.first.get(&session.id).is_none_or(|&(known, _)| known != as_of(session)));
        let store = Store::open_once(&mut self.store, &self.state_dir)?;
        let mut found = first_prompts(store, unread.iter().map(|session| (session.family, &*session.id)))?;
        self.first.extend(unread.iter().map(|one| (one.id.clone(), (as_of(one), found.remove(&*one.id)))));
        Ok(sessions.iter().map(|session| self.first[&session.id].1.clone()).collect())
    }

    pub(super) fn read_all(&mut self, sessions: &[&Listed]) -> Result<()> {
        let mut unread = sessions.to_vec();
        unread.retain(|session| self.of(session).is_none_or(|prompts| prompts.as_of != Some(session.end)));
        unread.sort_unstable_by_key(|session| session.family);
        let families = unread.chunk_by(|one, next| one.family == next.family);
        let jobs = families.map(|sessions| (self.all.remove(&sessions[0].family).unwrap_or_default(), sessions));
        let jobs = jobs.collect();
        let read = |own: &mut Option<Store>, (mut prompts, sessions): (FamilyPrompts, &[&Listed])| {
            let store = Store::open_once(own, &self.state_dir)?;
            store.read(|| prompts.catch_up(store, sessions)).map(|()| (sessions[0].family, prompts))
        };
        self.all.extend(parallel::in_order(jobs, read, |results| results.collect::<Result<Vec<_>>>())?);
        Ok(())
    }

    fn of(&self, session: &Listed) -> Option<&SessionPrompts> {
        self.all.get(&session.family)?.sessions.get(&session.id)
    }
}

impl FamilyPrompts {
    /// Takes the family's new batches, and reads the new prompts of these sessions of it.
    fn catch_up(&mut self, store: &Store, sessions: &[&Listed]) -> Result<()> {
        let Some(family) = store.family(sessions[0].family)? else { return Ok(()) };
        if family.epoch != self.epoch {
            *self = FamilyPrompts { epoch: family.epoch, ..FamilyPrompts::default() };
        }
        store.each_batch(family.id, self.last_batch, |stored| {
            let batch = stored.decode()?;
            self.sessions.entry(batch.session.clone()).or_default().places.add(stored.file_id, &batch);
            self.last_batch = stored.number;
            Ok(())
        })?;
        let mut reader = Reader::new(store);
        for session in sessions {
            let prompts = self.sessions.entry(session.id.clone()).or_default();
            let mut known = std::mem::take(&mut prompts.texts).into_iter().peekable();
            let mut read = |place| Some((place, on_one_line(&readable(&reader.line(place)?.text))));
            let text_at = |place| known.next_if(|&(next, _)| next == place).or_else(|| read(place));
            prompts.texts = prompts.places.all().into_iter().filter_map(text_at).collect();
            prompts.as_of = Some(session.end);
        }
        Ok(())
    }
}
