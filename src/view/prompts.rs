//! Sessions' prompts, found through their facts and read from their transcripts. No tree is built for them.

use anyhow::Result;

use super::{Reader, excerpt};
use crate::{
    model::{
        fact::{Aside, Batch, FactKind, Input, InputKind, Opening, OpeningKind, Speaker},
        tree::Place,
        units::{Key, Map, Set},
    },
    sources::text::IMAGE,
    store::{FamilyId, Store},
};

/// Where one session's prompts lie, as far as its batches have been added.
#[derive(Default)]
pub(super) struct PromptPlaces {
    /// Of those that opened a turn.
    openers: Vec<Place>,
    inputs: Vec<Place>,
    asides: Vec<Place>,
    /// The lines that opened anything.
    openings: Set<Key>,
    unanswered_command: Option<Place>,
}

/// By id, how each session's first prompt with any words begins. It stands in for a title where there is none.
///
/// A family's facts are read once, and no further than they must be.
pub fn first_prompts<'s>(
    store: &Store,
    sessions: impl IntoIterator<Item = (FamilyId, &'s str)>,
) -> Result<Map<&'s str, String>> {
    let mut families: Map<FamilyId, Map<&str, PromptPlaces>> = Map::default();
    for (family, id) in sessions {
        families.entry(family).or_default().entry(id).or_default();
    }
    let (mut reader, mut found) = (Reader::new(store), Map::default());
    for (family, mut wanted) in families {
        store.find_in_batches(family, |file_id, batch| {
            let (id, mut places) = wanted.remove_entry(&*batch.session)?;
            let known = places.openers.len();
            places.add(file_id, &batch);
            let is_first = known == 0 && !places.openers.is_empty();
            match is_first.then(|| first_text(&places.openers, &mut reader)).flatten().filter(|text| has_words(text)) {
                Some(text) => _ = found.insert(id, text),
                None => _ = wanted.insert(id, places),
            }
            wanted.is_empty().then_some(())
        })?;
        found.extend(wanted.into_iter().filter_map(|(id, places)| Some((id, first_text(&places.all(), &mut reader)?))));
    }
    Ok(found)
}

/// The first with any words, or else the first with an image.
fn first_text(places: &[Place], reader: &mut Reader) -> Option<String> {
    let mut wordless = None;
    for text in places.iter().map_while(|&place| reader.line(place)).map(|line| excerpt(&line.text)) {
        if has_words(&text) {
            return Some(text);
        }
        wordless = wordless.or(Some(text).filter(|text| !text.is_empty()));
    }
    wordless
}

fn has_words(text: &str) -> bool {
    !text.replace(IMAGE, "").trim().is_empty()
}

impl PromptPlaces {
    /// Takes the session's next batch.
    pub fn add(&mut self, file_id: i64, batch: &Batch) {
        for fact in batch.facts.iter().filter(|fact| fact.speaker == Speaker::Owner) {
            let place = Place { coding_agent: batch.coding_agent, file_id, offset: fact.offset, line: fact.line };
            if matches!(fact.kind, FactKind::Aside(Aside::Queued | Aside::WithResult)) {
                self.asides.push(place);
            }
            // An agent's prompts are not the user's.
            if batch.agent.is_some() {
                continue;
            }
            self.openings.extend(matches!(fact.kind, FactKind::Opening(_)).then_some(fact.line));
            match fact.kind {
                FactKind::Opening(Opening { kind: OpeningKind::Prompt, .. }) => {
                    self.unanswered_command = None;
                    self.openers.push(place);
                }
                FactKind::Opening(Opening { kind: OpeningKind::Command, .. }) => self.unanswered_command = Some(place),
                FactKind::Input(Input { kind: InputKind::Prompt, .. }) => self.inputs.push(place),
                FactKind::Reply(_) => self.openers.extend(self.unanswered_command.take()),
                _ => {}
            }
        }
    }

    pub fn all(&self) -> Vec<Place> {
        // A prompt that was queued while a turn ran opens nothing.
        let queued = self.inputs.iter().filter(|place| !self.openings.contains(&place.line));
        let places: Vec<&Place> = self.openers.iter().chain(queued).chain(&self.asides).collect();
        // A line can be read twice, as when its file is moved. The latest place is the one that still holds it.
        let mut latest: Map<Key, &Place> = places.iter().map(|&place| (place.line, place)).collect();
        places.iter().filter_map(|place| latest.remove(&place.line)).copied().collect()
    }
}
