//! The store's id, which as a label keeps two stores' series apart.

use std::{collections::BTreeSet, fs};

use anyhow::{Context, Result};

use super::{Refusal, Store};
use crate::{
    base::machine,
    model::units::{Key, Time},
};

const ID: &str = "store_id";
/// The setting that says on which machine, and in which file, the id came into use.
const PLACE: &str = "id_place";
/// The setting with the hashes of all hardware ids that were seen there, as JSON.
const HARDWARE: &str = "id_hardware";
const COUNTING_SINCE: &str = "counting_since";

impl Store {
    pub fn id(&self) -> Result<String> {
        self.setting(ID)?.context(Refusal::Damaged("it has no id".into()))
    }

    /// When the counters began under this id. Any earlier work in them is history, which another store may have
    /// reported. `None` for an id of format 1 or 2.
    pub fn counting_since(&self) -> Result<Option<Time>> {
        self.setting(COUNTING_SINCE)
    }

    /// Call it before anything is booked. A copy of a store gets an id of its own, and so does a store that has never
    /// counted, since it may be part of an image.
    pub fn claim_id(&self, now: Time) -> Result<()> {
        self.claim_id_on(&machine::hardware_ids(), now)
    }

    /// A clone of a whole disk differs only in its hardware, of which it shares nothing with the original.
    pub fn claim_id_on(&self, hardware_ids: &[String], now: Time) -> Result<()> {
        let (claimed, place) = (self.setting::<Key>(PLACE)?, self.place()?);
        let known: BTreeSet<Key> = serde_json::from_str(&self.setting(HARDWARE)?.unwrap_or("[]".to_owned()))?;
        let present: BTreeSet<Key> = hardware_ids.iter().map(Key::of).collect();
        let is_clone = !known.is_empty() && !present.is_empty() && known.is_disjoint(&present);
        let is_in_place = claimed == Some(place) && !is_clone;
        if is_in_place && present.is_subset(&known) {
            return Ok(());
        }
        self.write(|| {
            let has_counted = self.one("SELECT 1 FROM bookings", [], |_| Ok(()))?.is_some();
            if !is_in_place && (claimed.is_some() || !has_counted) {
                self.run("DELETE FROM shown_under", [])?;
                self.choose_id(now)?;
            }
            self.set(HARDWARE, serde_json::to_string(&if is_in_place { &known | &present } else { present })?)?;
            self.set(PLACE, place)
        })
    }

    /// Takes the id under which the most was shown, and nothing that is withheld now, or else a new one. So no series
    /// falls, and a store that goes back to the folders that it followed before goes on with their series.
    pub fn choose_id(&self, now: Time) -> Result<()> {
        let sql = "SELECT coalesce(
                       (SELECT store_id FROM shown_under JOIN provenances ON id = provenance
                        GROUP BY store_id HAVING min(is_shown) ORDER BY count(*) DESC LIMIT 1),
                       lower(hex(randomblob(8))))";
        let id: String = self.db.query_row(sql, [], |row| row.get(0))?;
        if id != self.id()? {
            self.set(ID, &id)?;
            self.set(COUNTING_SINCE, now)?;
        }
        self.run("INSERT OR IGNORE INTO shown_under SELECT ?, id FROM provenances WHERE is_shown", [id])
    }

    /// Moving the file within its disk changes none of this.
    fn place(&self) -> Result<Key> {
        let file = fs::metadata(Store::file(&self.folder))?;
        let created = file.created().map_or(0, |created| Time::from(created).0);
        let place = Key::of(fs::read("/etc/machine-id").unwrap_or_default()).and(created as u64);
        #[cfg(unix)]
        let place = place.and(std::os::unix::fs::MetadataExt::ino(&file));
        Ok(place)
    }
}
