//! What trees depend on besides facts, kept because it will not be there to look at later.

use std::collections::BTreeMap;

use anyhow::Result;

use super::{Packed, Store, blob::unpack};
use crate::model::{
    tree::{Project, StopOrder},
    units::{Str, Time},
};

impl Store {
    /// By working directory.
    pub fn projects(&self) -> Result<BTreeMap<Str, Project>> {
        let mut projects = BTreeMap::new();
        self.each("SELECT directory, data FROM projects", [], |row| {
            projects.insert(row.get::<_, String>(0)?.into(), unpack(row, 1)?);
            Ok(())
        })?;
        Ok(projects)
    }

    pub fn keep_project(&self, directory: &str, project: &Project) -> Result<()> {
        self.run("REPLACE INTO projects VALUES (?, ?)", (directory, Packed::of(project).0)).map(drop)
    }

    pub fn sleeps(&self) -> Result<Vec<(Time, Time)>> {
        self.all("SELECT start, end FROM sleeps ORDER BY start", [], |row| row.try_into())
    }

    /// It replaces any that it overlaps, which a clock that was set back has left behind.
    pub fn add_sleep(&self, start: Time, end: Time) -> Result<()> {
        self.run("DELETE FROM sleeps WHERE end > ? AND start < ?", (start, end))?;
        self.run("REPLACE INTO sleeps VALUES (?, ?)", (start, end)).map(drop)
    }

    pub fn stops(&self) -> Result<Vec<StopOrder>> {
        self.all("SELECT target, placed, lifted FROM stops", [], |row| {
            Ok(StopOrder { target: row.get::<_, String>(0)?.into(), placed: row.get(1)?, lifted: row.get(2)? })
        })
    }

    pub fn keep_stop(&self, order: &StopOrder) -> Result<()> {
        self.run("REPLACE INTO stops VALUES (?, ?, ?)", (&*order.target, order.placed, order.lifted)).map(drop)
    }
}
