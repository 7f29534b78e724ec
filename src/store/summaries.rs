//! The cache of summaries. One that cannot be read counts as absent, and is worked out again.

use std::ops::RangeInclusive;

use anyhow::Result;

use super::{FamilyId, Packed, Record, Store, record::unpack};
use crate::model::units::{Key, Map};

/// How finely a summary cuts a session's spend. A family can have a coarse one and a fine one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grain {
    /// Handed over without its streaks and its `why`, which take a third of the memory. It is kept as the next.
    Brief,
    /// Calls that differ only in their turn or agent are added up.
    Session,
    /// Each turn and round stands apart, which takes several times the memory.
    Work,
}

impl Grain {
    /// A row's id is the family's, times this.
    fn id_factor(self) -> i64 {
        if self == Grain::Work { -1 } else { 1 }
    }
}

impl Store {
    /// Those of these families' summaries that were kept under the key that `valid_for` gives now.
    pub fn summaries<T: Record>(
        &self,
        families: RangeInclusive<FamilyId>,
        grain: Grain,
        valid_for: impl Fn(FamilyId) -> Option<Key>,
    ) -> Result<Map<FamilyId, T>> {
        let (mut summaries, rows) =
            (Map::default(), [families.start(), families.end()].map(|id| id * grain.id_factor()));
        let sql = "SELECT abs(family), valid_for, data FROM summaries WHERE family BETWEEN min(?1, ?2) AND max(?1, ?2)";
        self.each(sql, rows, |row| {
            if valid_for(row.get(0)?) == Some(row.get(1)?) {
                summaries.extend(row.get(0).ok().zip(unpack(row, 2).ok()));
            }
            Ok(())
        })?;
        Ok(summaries)
    }

    pub fn keep_summary(&self, family: FamilyId, grain: Grain, valid_for: Key, summary: &Packed) -> Result<()> {
        self.run("REPLACE INTO summaries VALUES (?, ?, ?)", (family * grain.id_factor(), valid_for, &summary.0))
    }

    pub(super) fn forget_summaries(&self, family: FamilyId) -> Result<()> {
        self.run("DELETE FROM summaries WHERE family IN (?1, -?1)", [family])
    }
}
