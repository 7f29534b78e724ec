//! The state that one call of the hook leaves for later calls: counts of responses, and notices of stopped agents.
//!
//! ```text
//! strikes/ID/AGENT.PLACED   a byte for each response of an agent under the stop order on ID
//! news/LISTENER/AGENT       that an agent was stopped, for its parent or for the main conversation
//! ```

use std::{fs, io::Write, path::PathBuf};

use serde::{Deserialize, Serialize};

use super::{Order, Orders, is_file_name, read, write};
use crate::{
    base::{private_file, private_folder},
    model::units::Str,
};

#[derive(Serialize, Deserialize)]
pub struct StopNotice {
    pub agent: Str,
    pub order: Order,
    /// If false, only the user is told, and not the listening model.
    pub is_for_parent: bool,
}

impl Orders {
    /// Counts a response that `agent` made under the order, and returns how many there have been.
    pub(crate) fn strike(&self, order: &Order, agent: &str) -> Option<u64> {
        let folder = self.marks("strikes", &order.target).filter(|_| is_file_name(agent))?;
        private_folder(&folder).ok()?;
        let path = folder.join(format!("{agent}.{}", order.placed.0));
        let mut file = private_file().create(true).append(true).open(path).ok()?;
        file.write_all(b".").ok()?;
        Some(file.metadata().ok()?.len())
    }

    /// A failure is ignored: a later order counts in files of its own.
    pub(crate) fn forget_strikes(&self, order: &Order) {
        let _ = self.marks("strikes", &order.target).map(fs::remove_dir_all);
    }

    pub(crate) fn leave_notice(&self, listener: &str, notice: &StopNotice) -> Option<()> {
        let folder = self.marks("news", listener).filter(|_| is_file_name(&notice.agent))?;
        private_folder(&folder).ok()?;
        write(&folder.join(&*notice.agent), notice).ok()
    }

    /// Each notice is returned once, and then deleted.
    pub(crate) fn take_notices(&self, listener: &str) -> Vec<StopNotice> {
        let files = self.marks("news", listener).into_iter().flat_map(fs::read_dir).flatten().flatten();
        let whole = files.filter(|file| file.file_name().to_str().is_some_and(is_file_name));
        whole.filter_map(|file| read(&file.path()).filter(|_| fs::remove_file(file.path()).is_ok())).collect()
    }

    fn marks(&self, kind: &str, id: &str) -> Option<PathBuf> {
        is_file_name(id).then(|| self.folder.join(kind).join(id))
    }
}
