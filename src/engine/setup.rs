//! What the user has told the engine, and the context that follows from it.

use std::{path::PathBuf, sync::Arc};

use anyhow::Result;

use crate::{
    engine::{history::History, privacy},
    model::{
        pricing::Prices,
        tree::{Privacy, ProjectNames},
        units::Time,
    },
    sources::Folders,
    store::Store,
};

#[derive(Clone, Debug, Default)]
pub struct Setup {
    pub folders: Folders,
    pub state_dir: PathBuf,
    pub prices: Arc<Prices>,
    pub project_names: ProjectNames,
    pub privacy: Privacy,
}

impl Setup {
    /// What the store holds of these folders.
    pub fn history<'a>(&self, store: &'a Store, now: Time) -> Result<History<'a>> {
        let homes = self.folders.homes();
        let mut history = History::at(store, self.prices.clone(), &homes, now)?;
        history.context.project_names = self.project_names.clone().into();
        history.context.visibility = privacy::visibility(store, &self.folders.named, &homes, &self.privacy)?.into();
        Ok(history)
    }
}
