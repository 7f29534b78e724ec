//! Facts, kept by family: the sessions that must be looked at together for each call to count once.

use anyhow::Result;
use rusqlite::Row;

use super::{Packed, Store, record::unpack};
use crate::model::{
    fact::Batch,
    tree::FolderId,
    units::{Key, Time},
};

pub type FamilyId = i64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Family {
    pub id: FamilyId,
    /// Rises with every change to its facts.
    pub revision: i64,
    /// Rises when that change is more than new batches at the end.
    pub epoch: i64,
    /// When one of its files last grew.
    pub grew: Time,
}

/// A batch that need not be decoded to tell where it came from.
pub struct StoredBatch<'r> {
    pub number: i64,
    pub file_id: i64,
    pub folder: FolderId,
    row: &'r Row<'r>,
}

impl StoredBatch<'_> {
    pub fn decode(&self) -> Result<Batch> {
        unpack(self.row, 3)
    }
}

pub(super) fn family(row: &Row) -> rusqlite::Result<Family> {
    Ok(Family { id: row.get(0)?, revision: row.get(1)?, epoch: row.get(2)?, grew: row.get(3)? })
}

impl Store {
    /// Joins the families that have a key in common. It must be called for a batch's keys in the batch's own commit.
    pub fn tie(&self, mut ties: Vec<(Key, FamilyId)>) -> Result<()> {
        // Keys are random. In order, each page of their index is visited once.
        ties.sort_unstable_by_key(|(key, _)| key.0.cast_signed());
        ties.dedup();
        let mut tie = self.db.prepare_cached("INSERT OR IGNORE INTO ties VALUES (?, ?)")?;
        for (key, family) in ties {
            if tie.execute((key, family))? == 0 {
                let own = self.value("SELECT coalesce(merged_into, id) FROM families WHERE id = ?", [family])?;
                if let Some((own, other)) = own.zip(self.family_with(key)?).filter(|(own, other)| *own != other.id) {
                    self.merge(other.id.min(own), other.id.max(own))?;
                }
            }
        }
        Ok(())
    }

    /// Adds a batch to its session's family, and returns that.
    pub fn add_batch(&self, file_id: i64, session: Key, batch: &Packed, grew: Time) -> Result<FamilyId> {
        let own = match self.family_with(session)? {
            Some(known) => {
                let sql = "UPDATE families SET revision = revision + 1, due = 0, grew = max(grew, ?) WHERE id = ?";
                self.run(sql, (grew, known.id)).map(|()| known.id)?
            }
            None => {
                self.run("INSERT INTO families (revision, due, grew) VALUES (1, 0, max(0, ?))", [grew])?;
                let new = self.db.last_insert_rowid();
                self.run("INSERT INTO ties VALUES (?, ?)", (session, new)).map(|_| new)?
            }
        };
        self.run("INSERT INTO batches (family, source, data) VALUES (?, ?, ?)", (own, file_id, &batch.0)).map(|()| own)
    }

    /// Keeps a session's family from counting as quiet, though it has no new facts.
    pub fn keep_growing(&self, session: Key, now: Time) -> Result<()> {
        let Some(family) = self.family_with(session)? else { return Ok(()) };
        self.run("UPDATE families SET grew = max(grew, ?1), held = ?1 WHERE id = ?2", (now, family.id))
    }

    /// When [`Store::keep_growing`] last held the family back.
    pub fn held(&self, family: FamilyId) -> Result<Time> {
        Ok(self.value("SELECT min(held, grew) FROM families WHERE id = ?", [family])?.unwrap_or_default())
    }

    /// The family that holds a session, an agent or a call.
    pub fn family_with(&self, tie: Key) -> Result<Option<Family>> {
        let sql = "SELECT own.id, own.revision, own.epoch, own.grew FROM ties
                   JOIN families first ON first.id = ties.family
                   JOIN families own ON own.id = coalesce(first.merged_into, first.id) WHERE key = ?";
        self.one(sql, [tie], family)
    }

    pub fn family(&self, id: FamilyId) -> Result<Option<Family>> {
        self.one("SELECT id, revision, epoch, grew FROM families WHERE id = ? AND merged_into IS NULL", [id], family)
    }

    /// The families whose files have grown since then.
    pub fn families(&self, since: Time) -> Result<Vec<Family>> {
        let sql = "SELECT id, revision, epoch, grew FROM families WHERE grew >= ? AND merged_into IS NULL";
        self.all(sql, [since], family)
    }

    /// In the order of their ids.
    pub fn all_families(&self) -> Result<Vec<Family>> {
        self.all("SELECT id, revision, epoch, grew FROM families WHERE merged_into IS NULL ORDER BY id", [], family)
    }

    /// The families that have been merged into another.
    pub fn merged_families(&self) -> Result<Vec<FamilyId>> {
        self.all("SELECT id FROM families WHERE merged_into IS NOT NULL", [], |row| row.get(0))
    }

    /// Hands over each batch with its file's id, whatever its folder. Trees get their facts from a `FactLoader`.
    pub fn batches(&self, family: FamilyId, mut take: impl FnMut(i64, Batch)) -> Result<()> {
        self.each_batch(family, 0, |stored| stored.decode().map(|batch| take(stored.file_id, batch)))
    }

    /// Hands over each batch after the one numbered `after`.
    pub fn each_batch(
        &self,
        family: FamilyId,
        after: i64,
        mut take: impl FnMut(StoredBatch) -> Result<()>,
    ) -> Result<()> {
        let sql = "SELECT batches.id, source, coalesce(folder, 0), data FROM batches
                   LEFT JOIN sources ON sources.id = source WHERE family = ? AND batches.id > ? ORDER BY batches.id";
        self.each(sql, (family, after), |row| {
            take(StoredBatch { number: row.get(0)?, file_id: row.get(1)?, folder: row.get(2)?, row })
        })
    }

    /// The first result that `find` returns for a batch and its file id. Later batches are not read.
    pub fn find_in_batches<T>(
        &self,
        family: FamilyId,
        mut find: impl FnMut(i64, Batch) -> Option<T>,
    ) -> Result<Option<T>> {
        let mut statement = self.db.prepare_cached("SELECT source, data FROM batches WHERE family = ? ORDER BY id")?;
        let found = statement.query_and_then([family], |row| anyhow::Ok(find(row.get(0)?, unpack(row, 1)?)))?;
        found.filter_map(Result::transpose).next().transpose()
    }

    /// Joins the many small batches that following a file line by line leaves. Large ones pack far better.
    pub fn compact(&self, family: FamilyId) -> Result<()> {
        const SMALL: i64 = 16 << 10;
        let sql =
            "SELECT source FROM batches WHERE family = ? AND length(data) < ? GROUP BY source HAVING count(*) > 4";
        for file_id in self.all::<i64, Vec<_>>(sql, (family, SMALL), |row| row.get(0))? {
            let mut joined: Vec<(i64, Batch)> = Vec::new();
            let mut spare: Vec<i64> = Vec::new();
            let mut follows = false;
            let sql =
                "SELECT id, iif(length(data) < ?, data, NULL) FROM batches WHERE family = ? AND source = ? ORDER BY id";
            self.each(sql, (SMALL, family, file_id), |row| {
                let small = row.get_ref(1)?.as_blob().is_ok().then(|| unpack::<Batch>(row, 1)).transpose()?;
                let after_small = std::mem::replace(&mut follows, small.is_some());
                match (small, joined.last_mut()) {
                    (Some(batch), Some((_, last)))
                        if after_small && last.session == batch.session && last.facts.len() < 4096 =>
                    {
                        last.facts.extend(batch.facts);
                        spare.push(row.get(0)?);
                    }
                    (Some(batch), _) => joined.push((row.get(0)?, batch)),
                    (None, _) => {}
                }
                Ok(())
            })?;
            for (id, batch) in joined {
                self.run("UPDATE batches SET data = ? WHERE id = ?", (Packed::of(&batch).0, id))?;
            }
            for id in spare {
                self.run("DELETE FROM batches WHERE id = ?", [id])?;
            }
            self.run("UPDATE families SET epoch = epoch + 1 WHERE id = ?", [family])?;
        }
        Ok(())
    }

    fn merge(&self, kept: FamilyId, gone: FamilyId) -> Result<()> {
        for table in ["batches", "bookings", "deliveries"] {
            self.run(&format!("UPDATE {table} SET family = ? WHERE family = ?"), (kept, gone))?;
        }
        self.forget_summaries(gone)?;
        let sql = "UPDATE families SET revision = revision + 1, epoch = epoch + 1, due = 0, (grew, forgotten) =
                   (SELECT max(grew), max(forgotten) FROM families WHERE id IN (?1, ?2)) WHERE id = ?1";
        self.run(sql, (kept, gone))?;
        let sql =
            "UPDATE families SET merged_into = ?1, due = NULL, open = 0, excess = 0 WHERE id = ?2 OR merged_into = ?2";
        self.run(sql, (kept, gone))
    }
}
