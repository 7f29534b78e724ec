//! The file or command behind a costly result, found through the session's facts. No tree is built for it.

use anyhow::Result;

use super::{CostlyResult, Reader, ToolCallDetails, Why, tool_calls::gist};
use crate::{
    model::{
        fact::{CodingAgent, Fact, FactKind, session_key},
        tree::{Place, Tree},
        units::{Key, Map, Set, Str},
    },
    store::{FamilyId, Store},
};

/// The line that holds a tool call's input.
#[derive(Clone)]
struct Found {
    id: Str,
    place: Place,
}

/// Where the costly results of the last question lie. The next mostly has the same, and a search reads a whole family.
#[derive(Clone, Default)]
pub struct KnownSubjects(Map<FamilyId, Located>);

impl Why<'_> {
    /// Reads each costly result's `subject` from its transcript, where that still exists.
    pub fn with_subjects(mut self, store: &Store, known: &mut KnownSubjects) -> Result<Self> {
        let mut by_family: Map<FamilyId, Vec<&mut CostlyResult>> = Map::default();
        for result in &mut self.costly_results {
            if let Some(family) = store.family_with(session_key(result.session))? {
                by_family.entry(family.id).or_default().push(result);
            }
        }
        let (mut reader, mut earlier) = (Reader::new(store), std::mem::take(&mut known.0));
        for (family, results) in by_family {
            let wanted: Set<Key> = results.iter().map(|result| result.tool_call.0).collect();
            let has_all = |located: &Located| wanted.iter().all(|key| located.tool_calls.contains_key(key));
            let located = earlier.remove(&family).filter(has_all);
            let located = located.map_or_else(|| Located::in_family(store, family, &wanted), Ok)?;
            for result in results {
                result.subject = located.subject(result.tool_call.0, &mut reader);
            }
            known.0.insert(family, located);
        }
        Ok(self)
    }

    /// The same, where the results' tree is at hand with full detail.
    pub fn with_subjects_from(mut self, tree: &Tree, reader: &mut Reader) -> Self {
        for result in &mut self.costly_results {
            let gist = ToolCallDetails::of(tree, result.tool_call.0, reader).map(|details| details.call.gist);
            result.subject = gist.filter(|gist| !gist.is_empty());
        }
        self
    }
}

/// Where a family's tool calls were written, and its first working directory.
#[derive(Clone, Default)]
struct Located {
    tool_calls: Map<Key, Found>,
    directory: Option<Str>,
}

impl Located {
    /// Reads the family's facts once, and no further than it must.
    fn in_family(store: &Store, family: FamilyId, wanted: &Set<Key>) -> Result<Located> {
        let mut located = Located::default();
        store.find_in_batches(family, |file_id, batch| {
            batch.facts.into_iter().for_each(|fact| located.take(batch.coding_agent, file_id, fact, wanted));
            (located.tool_calls.len() == wanted.len() && located.directory.is_some()).then_some(())
        })?;
        Ok(located)
    }

    fn take(&mut self, coding_agent: CodingAgent, file_id: i64, fact: Fact, wanted: &Set<Key>) {
        let place = Place { coding_agent, file_id, offset: fact.offset, line: fact.line };
        match fact.kind {
            FactKind::WorkingDirectory(directory) => _ = self.directory.get_or_insert(directory),
            FactKind::Reply(reply) => {
                for tool in reply.tools.iter().filter(|tool| wanted.contains(&Key::of(&tool.id))) {
                    self.tool_calls.entry(Key::of(&tool.id)).or_insert(Found { id: tool.id.clone(), place });
                }
            }
            _ => {}
        }
    }

    fn subject(&self, tool_call: Key, reader: &mut Reader) -> Option<String> {
        let Found { id, place } = self.tool_calls.get(&tool_call)?;
        let (_, input) = reader.line(*place)?.inputs.into_iter().find(|(other, _)| other == id)?;
        Some(gist(&input, self.directory.as_deref())).filter(|gist| !gist.is_empty())
    }
}
