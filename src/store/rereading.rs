//! A better parser reads the files again. What it makes of a line replaces what the older one did, and the facts of
//! lines that the files no longer hold stay.

use anyhow::Result;

use super::{FamilyId, Packed, Store, record::unpack};
use crate::model::{
    fact::{Batch, FactKind, Speaker, session_key},
    units::{Key, Set},
};

/// The setting that holds the latest parser to have used the store. Format 1 has none.
const PARSER: &str = "parser";
/// The setting that holds the number of the last batch that an older parser made.
const LAST_OLDER_BATCH: &str = "last_older_batch";

/// What one commit has read.
#[derive(Default)]
pub struct Reread {
    sessions: Set<Key>,
    lines: Set<Key>,
    /// The older file ids of files that are one document, which is replaced as a whole.
    documents: Set<i64>,
}

impl Reread {
    /// Also for a line that gives no fact any more.
    pub fn add_line(&mut self, session: Key, agent: Option<&str>, line: Key) {
        self.sessions.insert(session);
        self.lines.insert(line_in_file(session, agent, line));
    }

    pub fn add_document(&mut self, session: Key, older_file_id: i64) {
        self.sessions.insert(session);
        self.documents.insert(older_file_id);
    }

    /// Takes the facts of these lines out of a batch. Returns whether there were any.
    fn strip(&self, file_id: i64, batch: &mut Batch) -> bool {
        let (session, before) = (session_key(&batch.session), batch.facts.len());
        let is_replaced = |line| {
            self.documents.contains(&file_id)
                || self.lines.contains(&line_in_file(session, batch.agent.as_deref(), line))
        };
        let keeps_chain =
            batch.facts.iter().any(|fact| matches!(fact.speaker, Speaker::Chain { .. }) && !is_replaced(fact.line));
        let mut emptied = false;
        batch.facts.retain_mut(|fact| match fact.speaker {
            _ if !is_replaced(fact.line) => true,
            // The lines that stay are known only by those that they follow.
            Speaker::Chain { .. } if keeps_chain => {
                emptied |= std::mem::replace(&mut fact.kind, FactKind::Nothing) != FactKind::Nothing;
                true
            }
            _ => false,
        });
        emptied || batch.facts.len() < before
    }
}

/// A fork's copy of a line has the same key, and is another file's.
fn line_in_file(session: Key, agent: Option<&str>, line: Key) -> Key {
    session.with(agent.unwrap_or_default()).and(line.0)
}

impl Store {
    /// Says which parser reads from now on. Returns whether an older one has left batches.
    pub fn begin_reading(&self, parser: u32) -> Result<bool> {
        if self.setting::<u32>(PARSER)?.unwrap_or(0) < parser {
            self.write(|| {
                let last = self.value::<i64>("SELECT coalesce(max(id), 0) FROM batches", [])?;
                self.set(LAST_OLDER_BATCH, last)?;
                self.set(PARSER, parser)
            })?;
        }
        Ok(self.setting::<i64>(LAST_OLDER_BATCH)? > Some(0))
    }

    /// It must be called in the commit that stores the new facts, after their families have been tied.
    pub fn replace_older_facts(&self, reread: &Reread) -> Result<()> {
        let families = reread.sessions.iter().map(|&session| Ok(self.family_with(session)?.map(|family| family.id)));
        let families: Set<FamilyId> = families.filter_map(Result::transpose).collect::<Result<_>>()?;
        families.into_iter().try_for_each(|family| self.replace_in_family(family, reread))
    }

    fn replace_in_family(&self, family: FamilyId, reread: &Reread) -> Result<()> {
        let (last, mut stripped) = (self.setting::<i64>(LAST_OLDER_BATCH)?, Vec::new());
        let (mut emptied_files, mut kept_files) = (Set::<i64>::default(), Set::default());
        self.each("SELECT id, source, data FROM batches WHERE family = ? AND id <= ?", (family, last), |row| {
            let (id, file_id, mut batch): (i64, i64, Batch) = (row.get(0)?, row.get(1)?, unpack(row, 2)?);
            let has_changed = reread.strip(file_id, &mut batch);
            if batch.facts.is_empty() { &mut emptied_files } else { &mut kept_files }.insert(file_id);
            stripped.extend(has_changed.then(|| (id, (!batch.facts.is_empty()).then(|| Packed::of(&batch)))));
            Ok(())
        })?;
        for (id, rest) in &stripped {
            match rest {
                Some(rest) => self.run("UPDATE batches SET data = ? WHERE id = ?", (&rest.0, id))?,
                None => self.run("DELETE FROM batches WHERE id = ?", [id])?,
            };
        }
        for file_id in emptied_files.difference(&kept_files) {
            self.run("DELETE FROM sources WHERE id = ?", [file_id])?;
        }
        if !stripped.is_empty() {
            self.run("UPDATE families SET revision = revision + 1, epoch = epoch + 1, due = 0 WHERE id = ?", [family])?;
        }
        Ok(())
    }
}
