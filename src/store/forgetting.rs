//! Deletes facts. Ties, bookings and deliveries, which are only keys and numbers, stay: if the files are ever read
//! again, nothing is counted or sent twice.

use anyhow::Result;

use super::{FamilyId, Store, record::unpack};
use crate::model::fact::Batch;

impl Store {
    /// Deletes the facts of those of a family's sessions that are `unwanted`, and returns their file ids.
    pub fn forget(&self, family: FamilyId, unwanted: impl Fn(&str) -> bool) -> Result<Vec<i64>> {
        let mut doomed: Vec<(i64, i64)> = Vec::new();
        self.each("SELECT id, source, data FROM batches WHERE family = ?", [family], |row| {
            let ids = (row.get(0)?, row.get(1)?);
            unpack::<Batch>(row, 2).map(|batch| doomed.extend(unwanted(&batch.session).then_some(ids)))
        })?;
        doomed.iter().try_for_each(|(id, _)| self.run("DELETE FROM batches WHERE id = ?", [id]))?;
        self.forget_summaries(family)?;
        let sql = "UPDATE families SET revision = revision + 1, epoch = epoch + 1, forgotten = 1 WHERE id = ?";
        self.run(sql, [family])?;
        Ok(doomed.into_iter().map(|(_, file_id)| file_id).collect())
    }

    /// Deletes the paths and the parsers' states of the files that have no facts left, and keeps later parsers from
    /// reading these again.
    pub fn forget_files(&self, file_ids: &[i64]) -> Result<()> {
        let file_ids = serde_json::to_string(file_ids)?;
        let sql = "UPDATE cursors SET parser = ?, state = x''
                   WHERE source IN (SELECT value FROM json_each(?) EXCEPT SELECT source FROM batches)";
        self.run(sql, (u32::MAX, file_ids))?;
        self.run("DELETE FROM sources WHERE id NOT IN (SELECT source FROM batches)", [])
    }

    pub fn forget_project(&self, directory: &str) -> Result<()> {
        self.run("DELETE FROM definition_edits WHERE directory = ?", [directory])?;
        self.run("DELETE FROM projects WHERE directory = ?", [directory])
    }

    /// Whether any of its facts were ever deleted.
    pub fn is_forgotten(&self, family: FamilyId) -> Result<bool> {
        Ok(self.value("SELECT forgotten FROM families WHERE id = ?", [family])? == Some(true))
    }

    /// Gives the room of deleted rows back, and leaves nothing of them in the file.
    pub fn vacuum(&self) -> Result<()> {
        Ok(self.db.execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")?)
    }
}
