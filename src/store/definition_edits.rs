//! When agents' definitions changed. Only a hash of each text is kept.

use anyhow::Result;
use rusqlite::Row;

use super::Store;
use crate::model::units::{Key, Str, Time};

pub struct DefinitionEdit {
    /// The working directory from which the file was seen. Empty for the user's own definitions.
    pub directory: Str,
    pub saved: Time,
    pub content: Key,
}

impl Store {
    pub fn definition_edits(&self, agent_type: &str) -> Result<Vec<DefinitionEdit>> {
        self.all("SELECT directory, saved, content FROM definition_edits WHERE agent_type = ?", [agent_type], edit)
    }

    pub fn last_definition_edit(&self, agent_type: &str, directory: &str) -> Result<Option<DefinitionEdit>> {
        let sql = "SELECT directory, saved, content FROM definition_edits WHERE agent_type = ? AND directory = ?
                   ORDER BY saved DESC LIMIT 1";
        self.one(sql, [agent_type, directory], edit)
    }

    pub fn keep_definition_edit(&self, agent_type: &str, edit: &DefinitionEdit) -> Result<()> {
        let values = (agent_type, &*edit.directory, edit.saved, edit.content);
        self.run("REPLACE INTO definition_edits VALUES (?, ?, ?, ?)", values)
    }
}

fn edit(row: &Row) -> rusqlite::Result<DefinitionEdit> {
    Ok(DefinitionEdit { directory: row.get::<_, String>(0)?.into(), saved: row.get(1)?, content: row.get(2)? })
}
