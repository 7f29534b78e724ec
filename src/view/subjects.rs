//! The file or command behind a costly result, found through the session's facts. No tree is built for it.

use anyhow::Result;

use super::{CostlyResult, Reader, ToolCallDetails, Why, tool_calls::gist};
use crate::{
    model::{
        fact::{Batch, FactKind, session_key},
        tree::{Place, Tree},
        units::{Key, Str},
    },
    store::Store,
};

/// The line that holds a tool call's input.
struct Found {
    id: Str,
    place: Place,
}

impl Why<'_> {
    /// Reads each costly result's `subject` from its transcript, where that still exists.
    pub fn with_subjects(mut self, store: &Store) -> Result<Self> {
        for result in &mut self.costly_results {
            result.subject = subject(store, result)?;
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

fn subject(store: &Store, result: &CostlyResult) -> Result<Option<String>> {
    let Some(family) = store.family_with(session_key(result.session))? else { return Ok(None) };
    let found = store.find_in_batches(family.id, |source, batch| find(result.tool_call.0, source, batch))?;
    let directory = store.find_in_batches(family.id, |_, batch| directory_in(batch))?;
    Ok(found.and_then(|Found { id, place }| {
        let (_, input) = Reader::new(store).line(place)?.inputs.into_iter().find(|(other, _)| *other == id)?;
        Some(gist(&input, directory.as_deref())).filter(|gist| !gist.is_empty())
    }))
}

fn find(tool_call: Key, source: i64, batch: Batch) -> Option<Found> {
    batch.facts.iter().find_map(|fact| {
        let FactKind::Reply(reply) = &fact.kind else { return None };
        let id = reply.tools.iter().find(|tool| Key::of(&tool.id) == tool_call)?.id.clone();
        Some(Found { id, place: Place { source, offset: fact.offset, line: fact.line } })
    })
}

fn directory_in(batch: Batch) -> Option<Str> {
    batch.facts.into_iter().find_map(|fact| match fact.kind {
        FactKind::WorkingDirectory(directory) => Some(directory),
        _ => None,
    })
}
