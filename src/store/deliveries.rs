//! Which items each endpoint has taken.

use std::collections::BTreeMap;

use anyhow::Result;

use super::{Family, FamilyId, Packed, Record, Store, families::family, record::unpack};
use crate::model::units::{Key, Time};

/// All of a family's work from `since` on has been sent. Look again at `due`, or when the family changes.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub family: Family,
    pub since: Time,
    pub due: Option<Time>,
    /// Stands for what shaped the items besides the facts.
    pub valid_for: Key,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DeliveryCounts {
    pub sent: u64,
    pub refused: u64,
}

impl Store {
    /// The moment from which an endpoint gets its items: `first_time` if it is new, and after that always the same.
    pub fn endpoint_since(&self, endpoint: Key, first_time: Time) -> Result<Time> {
        let sql =
            "INSERT INTO endpoints (id, since) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET since = ?2 WHERE since = ?3";
        self.run(sql, (endpoint, first_time, Time::NEVER))?;
        Ok(self.value("SELECT since FROM endpoints WHERE id = ?", [endpoint])?.unwrap_or(first_time))
    }

    /// Over all endpoints, by the item's name.
    pub fn delivery_counts(&self) -> Result<BTreeMap<String, DeliveryCounts>> {
        let sql = "SELECT item, total(sent), total(refused) FROM endpoints WHERE sent + refused > 0 GROUP BY item";
        self.all(sql, [], |row| {
            let (item, sent, refused) = <(String, f64, f64)>::try_from(row)?;
            Ok((item, DeliveryCounts { sent: sent as u64, refused: refused as u64 }))
        })
    }

    /// An endpoint that only `export` has used has no start yet.
    pub fn count_delivered(&self, endpoint: Key, item: &str, sent: usize, refused: usize) -> Result<()> {
        let sql = "INSERT INTO endpoints (id, since, sent, refused, item) VALUES (?1, ?2, ?3, ?4, ?5)
                   ON CONFLICT DO UPDATE SET sent = sent + ?3, refused = refused + ?4, item = ?5";
        self.run(sql, (endpoint, Time::NEVER, sent as i64, refused as i64, item))
    }

    /// The families that may have items for the endpoint, least recently grown first.
    pub fn families_to_send(&self, endpoint: Key, valid_for: Key, since: Time, due_by: Time) -> Result<Vec<Family>> {
        let sql = "SELECT id, families.revision, epoch, grew FROM families
                   LEFT JOIN progress ON progress.endpoint = ? AND progress.family = id AND valid_for = ?
                   WHERE merged_into IS NULL
                     AND (progress.revision IS NOT families.revision OR progress.since > ? OR progress.due <= ?)
                   ORDER BY grew";
        self.all(sql, (endpoint, valid_for, since, due_by), family)
    }

    /// Adds the receipts of the deliveries after the one numbered `after`, and returns the last one's number.
    pub fn delivered<R: Record>(
        &self,
        endpoint: Key,
        family: FamilyId,
        mut after: i64,
        receipts: &mut impl Extend<R>,
    ) -> Result<i64> {
        let sql = "SELECT id, data FROM deliveries WHERE family = ? AND id > ? AND endpoint = ? ORDER BY id";
        self.each(sql, (family, after, endpoint), |row| {
            after = row.get(0)?;
            unpack::<Vec<R>>(row, 1).map(|some| receipts.extend(some))
        })?;
        Ok(after)
    }

    /// The family may have been merged into another while its items were on their way.
    pub fn add_delivered(&self, endpoint: Key, family: FamilyId, receipts: &[impl Record]) -> Result<()> {
        let sql = "INSERT INTO deliveries (endpoint, family, data) SELECT ?, coalesce(merged_into, id), ? FROM families WHERE id = ?";
        self.run(sql, (endpoint, Packed::of_list(receipts).0, family))
    }

    /// The endpoint counts as having taken nothing.
    pub fn forget_deliveries(&self, endpoint: Key) -> Result<()> {
        // A sender that holds a family's receipts in memory then reads them again.
        let sql =
            "UPDATE families SET epoch = epoch + 1 WHERE id IN (SELECT family FROM deliveries WHERE endpoint = ?)";
        self.run(sql, [endpoint])?;
        self.run("DELETE FROM deliveries WHERE endpoint = ?", [endpoint])?;
        self.run("DELETE FROM progress WHERE endpoint = ?", [endpoint])
    }

    /// The family is looked at again, whatever happens next.
    pub fn forget_progress(&self, endpoint: Key, family: FamilyId) -> Result<()> {
        self.run("DELETE FROM progress WHERE endpoint = ? AND family = ?", (endpoint, family))
    }

    pub fn keep_progress(&self, endpoint: Key, progress: Progress) -> Result<()> {
        let Progress { family, since, due, valid_for } = progress;
        let row = (endpoint, family.id, family.revision, since, due, valid_for);
        self.run("REPLACE INTO progress VALUES (?, ?, ?, ?, ?, ?)", row)
    }
}
