//! Which spans each endpoint has taken.

use anyhow::Result;

use super::{Family, FamilyId, Packed, Store, families::family, record::unpack};
use crate::model::units::{Key, Set, Time};

/// All of a family's turns from `since` on have been sent. Look again at `due`, or when the family changes.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub family: Family,
    pub since: Time,
    pub due: Option<Time>,
}

impl Store {
    /// The moment from which an endpoint gets traces: `first_time` if it is new, and after that always the same.
    pub fn endpoint_since(&self, endpoint: Key, first_time: Time) -> Result<Time> {
        let sql =
            "INSERT INTO endpoints (id, since) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET since = ?2 WHERE since = ?3";
        self.run(sql, (endpoint, first_time, Time::NEVER))?;
        Ok(self.one("SELECT since FROM endpoints WHERE id = ?", [endpoint], |row| row.get(0))?.unwrap_or(first_time))
    }

    /// How many spans all endpoints have taken, and how many they refused.
    pub fn span_counts(&self) -> Result<(u64, u64)> {
        let sums =
            self.one("SELECT total(sent), total(refused) FROM endpoints", [], |row| <(f64, f64)>::try_from(row))?;
        Ok(sums.map_or((0, 0), |(sent, refused)| (sent as u64, refused as u64)))
    }

    /// An endpoint that only `export` has used has no start yet.
    pub fn count_spans(&self, endpoint: Key, sent: usize, refused: usize) -> Result<()> {
        let sql = "INSERT INTO endpoints VALUES (?1, ?2, ?3, ?4)
                   ON CONFLICT DO UPDATE SET sent = sent + ?3, refused = refused + ?4";
        self.run(sql, (endpoint, Time::NEVER, sent as i64, refused as i64)).map(drop)
    }

    /// The families that may have spans for the endpoint, least recently grown first.
    pub fn families_to_send(&self, endpoint: Key, since: Time, due_by: Time) -> Result<Vec<Family>> {
        let sql = "SELECT id, families.revision, epoch, grew FROM families
                   LEFT JOIN progress ON progress.endpoint = ? AND progress.family = id
                   WHERE merged_into IS NULL
                     AND (progress.revision IS NOT families.revision OR progress.since > ? OR progress.due <= ?)
                   ORDER BY grew";
        self.all(sql, (endpoint, since, due_by), family)
    }

    pub fn delivered(&self, endpoint: Key, family: FamilyId) -> Result<Set<Key>> {
        let mut keys = Set::default();
        self.each("SELECT data FROM deliveries WHERE family = ? AND endpoint = ?", (family, endpoint), |row| {
            unpack::<Vec<Key>>(row, 0).map(|some| keys.extend(some))
        })?;
        Ok(keys)
    }

    /// The family may have been merged into another while its spans were on their way.
    pub fn add_delivered(&self, endpoint: Key, family: FamilyId, keys: &[Key]) -> Result<()> {
        let sql = "INSERT INTO deliveries (endpoint, family, data) SELECT ?, coalesce(merged_into, id), ? FROM families WHERE id = ?";
        self.run(sql, (endpoint, Packed::of_list(keys).0, family)).map(drop)
    }

    pub fn keep_progress(&self, endpoint: Key, progress: Progress) -> Result<()> {
        let Progress { family, since, due } = progress;
        self.run("REPLACE INTO progress VALUES (?, ?, ?, ?, ?)", (endpoint, family.id, family.revision, since, due))
            .map(drop)
    }
}
