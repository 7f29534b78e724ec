//! Where bookings came from, and which of them the counters show.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{FamilyId, Store};
use crate::model::{tree::FolderId, units::Key};

pub type ProvenanceId = i64;

/// All that the tree held from which some bookings were made.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Provenance {
    pub folders: BTreeSet<FolderId>,
    /// The keys of its sessions' working directories.
    pub directories: BTreeSet<Key>,
}

impl Store {
    /// Each with its id, and whether the counters show its bookings.
    pub fn provenances(&self) -> Result<Vec<(ProvenanceId, Provenance, bool)>> {
        self.records("SELECT id, data, is_shown FROM provenances", |row| {
            Ok((row.get(0)?, serde_json::from_str(row.get_ref(1)?.as_str()?)?, row.get(2)?))
        })
    }

    /// A new one is shown.
    pub fn provenance_id(&self, provenance: &Provenance) -> Result<ProvenanceId> {
        let data = serde_json::to_string(provenance)?;
        if let Some(known) = self.value("SELECT id FROM provenances WHERE data = ?", [&data])? {
            return Ok(known);
        }
        self.run("INSERT INTO provenances (data) VALUES (?)", [data])?;
        let new = self.db.last_insert_rowid();
        self.run("INSERT INTO shown_under VALUES (?, ?)", (self.id()?, new)).map(|_| new)
    }

    /// The families of formats 1 and 2, whose bookings have none yet.
    pub fn families_without_provenance(&self) -> Result<Vec<FamilyId>> {
        self.all("SELECT DISTINCT family FROM bookings WHERE provenance IS NULL", [], |row| row.get(0))
    }

    pub fn set_provenance(&self, family: FamilyId, provenance: ProvenanceId) -> Result<()> {
        self.run("UPDATE bookings SET provenance = ? WHERE family = ? AND +provenance IS NULL", (provenance, family))
    }

    pub fn set_shown(&self, provenance: ProvenanceId, is_shown: bool) -> Result<()> {
        self.run("UPDATE provenances SET is_shown = ? WHERE id = ?", (is_shown, provenance))
    }

    pub fn delete_withheld_bookings(&self, family: FamilyId) -> Result<()> {
        let sql =
            "DELETE FROM bookings WHERE family = ? AND +provenance IN (SELECT id FROM provenances WHERE NOT is_shown)";
        self.run(sql, [family])
    }
}
