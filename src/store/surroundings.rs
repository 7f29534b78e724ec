//! What trees depend on besides facts: projects, sleeps, dead processes and stop orders. None can be looked up later.

use std::collections::BTreeMap;

use anyhow::Result;

use super::{Packed, Store, record::unpack};
use crate::model::{
    tree::{Liveness, Process, Project, StopOrder},
    units::{Map, Str, Time},
};

impl Store {
    /// By working directory.
    pub fn projects(&self) -> Result<BTreeMap<Str, Project>> {
        self.records("SELECT directory, data FROM projects", |row| {
            Ok((row.get::<_, String>(0)?.into(), unpack(row, 1)?))
        })
    }

    pub fn keep_project(&self, directory: &str, project: &Project) -> Result<()> {
        self.run("REPLACE INTO projects VALUES (?, ?)", (directory, Packed::of(project).0))
    }

    pub fn sleeps(&self) -> Result<Vec<(Time, Time)>> {
        self.all("SELECT start, end FROM sleeps ORDER BY start", [], |row| row.try_into())
    }

    /// A stored sleep that overlaps this one dates from before the clock was set back, and is replaced.
    pub fn add_sleep(&self, start: Time, end: Time) -> Result<()> {
        self.run("DELETE FROM sleeps WHERE end > ? AND start < ?", (start, end))?;
        self.run("REPLACE INTO sleeps VALUES (?, ?)", (start, end))
    }

    /// For each session, when a process of it was last found dead.
    pub fn deaths(&self) -> Result<Map<Str, Time>> {
        self.all("SELECT session, max(noticed) FROM deaths GROUP BY session", [], |row| {
            Ok((row.get::<_, String>(0)?.into(), row.get(1)?))
        })
    }

    /// Records when each dead process was first found dead.
    pub fn note_deaths(&self, processes: &[Process], now: Time) -> Result<()> {
        for process in processes.iter().filter(|process| process.liveness == Liveness::Gone) {
            let (session, started) = (&*process.session, process.started);
            // Looking first spares a reader the wait for the write lock.
            if self
                .value::<bool>("SELECT 1 FROM deaths WHERE session = ? AND started = ?", (session, started))?
                .is_none()
            {
                self.run("INSERT OR IGNORE INTO deaths VALUES (?, ?, ?)", (session, started, now))?;
            }
        }
        Ok(())
    }

    pub fn stops(&self) -> Result<Vec<StopOrder>> {
        self.all("SELECT target, placed, lifted FROM stops", [], |row| {
            Ok(StopOrder { target: row.get::<_, String>(0)?.into(), placed: row.get(1)?, lifted: row.get(2)? })
        })
    }

    pub fn keep_stop(&self, order: &StopOrder) -> Result<()> {
        self.run("REPLACE INTO stops VALUES (?, ?, ?)", (&*order.target, order.placed, order.lifted))
    }
}
