//! The cache of summaries. One that cannot be read counts as absent, and is worked out again.

use std::ops::RangeInclusive;

use anyhow::Result;

use super::{FamilyId, Packed, Record, Store, record::unpack};
use crate::model::units::{Key, Map};

/// What a cached summary is of.
#[derive(Clone, Copy)]
pub enum Summarized {
    Family(FamilyId),
    /// Many families. Blocks are numbered from 0, and their rows have the negative ids.
    Block(i64),
}

impl Summarized {
    fn row(self) -> i64 {
        match self {
            Summarized::Family(family) => family,
            Summarized::Block(number) => -1 - number,
        }
    }
}

impl Store {
    /// Those of these families' summaries that were kept under the key that `valid_for` gives now.
    pub fn summaries<T: Record>(
        &self,
        families: RangeInclusive<FamilyId>,
        valid_for: impl Fn(FamilyId) -> Option<Key>,
    ) -> Result<Map<FamilyId, T>> {
        let mut summaries = Map::default();
        let sql = "SELECT family, valid_for, data FROM summaries WHERE family BETWEEN ? AND ?";
        self.each(sql, families.into_inner(), |row| {
            if valid_for(row.get(0)?) == Some(row.get(1)?) {
                summaries.extend(row.get(0).ok().zip(unpack(row, 2).ok()));
            }
            Ok(())
        })?;
        Ok(summaries)
    }

    pub fn summary<T: Record>(&self, of: Summarized, valid_for: Key) -> Result<Option<T>> {
        Ok(self.summaries(of.row()..=of.row(), |_| Some(valid_for))?.into_values().next())
    }

    pub fn keep_summary(&self, of: Summarized, valid_for: Key, summary: &Packed) -> Result<()> {
        self.run("REPLACE INTO summaries VALUES (?, ?, ?)", (of.row(), valid_for, &summary.0)).map(drop)
    }

    /// Deletes every summary that may name one of the family's sessions.
    pub(super) fn forget_summaries(&self, family: FamilyId) -> Result<()> {
        self.run("DELETE FROM summaries WHERE family = ? OR family < 0", [family]).map(drop)
    }
}
