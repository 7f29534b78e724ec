//! The ledger's accounts and bookings, and when each family is next due to be booked.

use anyhow::Result;

use super::{Family, FamilyId, Packed, ProvenanceId, Record, Store, families::family, record::unpack};
use crate::model::units::{Money, Time};

const EVICTIONS: &str = "gauge_evictions";

impl Store {
    /// In the order of their numbers, which run from 0.
    pub fn accounts<T: Record>(&self) -> Result<Vec<T>> {
        self.records("SELECT data FROM accounts ORDER BY id", |row| unpack(row, 0))
    }

    pub fn keep_account(&self, number: u32, account: &impl Record) -> Result<()> {
        self.run("REPLACE INTO accounts VALUES (?, ?)", (number, Packed::of(account).0))
    }

    /// The bookings that the counters show, of one family or of all.
    pub fn bookings<T: Record>(&self, family: Option<FamilyId>, mut take: impl FnMut(T)) -> Result<()> {
        let (first, last) = family.map_or((0, FamilyId::MAX), |family| (family, family));
        let sql = "SELECT bookings.data FROM bookings LEFT JOIN provenances ON provenances.id = provenance
                   WHERE family BETWEEN ? AND ? AND is_shown IS NOT 0 ORDER BY family, bookings.id";
        self.each(sql, (first, last), |row| {
            unpack::<Vec<T>>(row, 0).map(|bookings| bookings.into_iter().for_each(&mut take))
        })
    }

    pub fn add_bookings<T: Record>(&self, family: FamilyId, provenance: ProvenanceId, bookings: &[T]) -> Result<()> {
        for some in bookings.chunks(4096) {
            let sql = "INSERT INTO bookings (family, provenance, data) VALUES (?, ?, ?)";
            self.run(sql, (family, provenance, Packed::of_list(some).0))?;
        }
        Ok(())
    }

    /// Joins the small records that booking call by call leaves.
    pub fn compact_bookings<T: Record>(&self, family: FamilyId) -> Result<()> {
        let sql = "SELECT provenance FROM bookings WHERE family = ? AND length(data) < 4096
                   GROUP BY provenance HAVING count(*) > 8";
        for provenance in self.all::<ProvenanceId, Vec<_>>(sql, [family], |row| row.get(0))? {
            let mut bookings: Vec<T> = Vec::new();
            let sql = "SELECT data FROM bookings WHERE family = ? AND provenance = ? ORDER BY id";
            self.each(sql, (family, provenance), |row| unpack::<Vec<T>>(row, 0).map(|some| bookings.extend(some)))?;
            self.run("DELETE FROM bookings WHERE family = ? AND provenance = ?", (family, provenance))?;
            self.add_bookings(family, provenance, &bookings)?;
        }
        Ok(())
    }

    /// Notes how much remainder the counters hold beyond the family's own.
    pub fn set_excess(&self, family: FamilyId, excess: Money) -> Result<()> {
        self.run("UPDATE families SET excess = ?1 WHERE id = ?2 AND excess != ?1", (excess.0 as i64, family))
    }

    /// The sum over all families.
    pub fn excess(&self) -> Result<Money> {
        let sum = self.value::<f64>("SELECT total(excess) FROM families WHERE excess > 0", [])?;
        Ok(Money(sum.unwrap_or(0.0) as u64))
    }

    /// How many agents the cap on gauges has left out.
    pub fn evictions(&self) -> Result<u64> {
        Ok(self.setting::<i64>(EVICTIONS)?.unwrap_or(0) as u64)
    }

    pub fn add_evictions(&self, new: u64) -> Result<()> {
        self.set(EVICTIONS, (self.evictions()? + new) as i64)
    }

    pub fn families_due(&self, now: Time, most: usize) -> Result<Vec<Family>> {
        // Without the plus, SQLite compiles the statement again whenever the limit is bound.
        self.all("SELECT id, revision, epoch, grew FROM families WHERE due <= ? LIMIT +?", (now, most as i64), family)
    }

    pub fn next_due(&self) -> Result<Option<Time>> {
        self.value("SELECT due FROM families WHERE due IS NOT NULL ORDER BY due LIMIT 1", [])
    }

    pub fn set_due(&self, family: FamilyId, due: Option<Time>, open: bool) -> Result<()> {
        self.run("UPDATE families SET due = ?, open = ? WHERE id = ?", (due, open, family))
    }

    /// The clock was set back, so stored due times lie too far ahead. Makes all of them due now.
    pub fn rewind(&self, now: Time) -> Result<()> {
        self.run("UPDATE families SET due = 0 WHERE due IS NOT NULL", [])?;
        self.run("UPDATE families SET grew = ?1 WHERE grew > ?1", [now])?;
        self.run("UPDATE progress SET due = 0 WHERE due IS NOT NULL", [])?;
        self.run("DELETE FROM sleeps WHERE end > ?", [now])
    }

    pub fn make_family_due(&self, family: FamilyId) -> Result<()> {
        self.run("UPDATE families SET due = 0 WHERE id = ? AND merged_into IS NULL", [family])
    }

    /// Makes those due that have open work, or whose files have grown since then.
    pub fn make_recent_due(&self, since: Time) -> Result<()> {
        self.run("UPDATE families SET due = 0 WHERE merged_into IS NULL AND (open OR grew >= ?)", [since])
    }

    /// Makes every family due, or only those with open work.
    pub fn make_due(&self, all: bool) -> Result<()> {
        self.run("UPDATE families SET due = 0 WHERE merged_into IS NULL AND (open OR ?)", [all])
    }
}
