//! What a running `serve` does for a Claude Code folder, so that the hook need not. It holds a lock for each task.
//!
//! ```text
//! served/KEY.lock   the key stands for the task and the folder
//! ```

use std::path::Path;

use super::Orders;
use crate::{base::Lock, guard::Budgets, model::units::Key};

#[derive(Clone, Copy)]
pub enum Task<'a> {
    /// A `serve` that was started with other budgets does not count.
    Budgets(&'a Budgets),
    Notifications,
}

impl Orders {
    /// `None` while another process has the task, or if the lock cannot be made.
    pub(crate) fn claim(&self, task: Task, home: &Path) -> Option<Lock> {
        Lock::take(&self.folder.join("served"), &task.lock_name(home)).ok()?
    }

    pub fn is_served(&self, task: Task, home: &Path) -> bool {
        Lock::is_held(&self.folder.join("served"), &task.lock_name(home))
    }
}

impl Task<'_> {
    fn lock_name(self, home: &Path) -> String {
        let key = match self {
            Task::Budgets(budgets) => budgets.fingerprint(),
            Task::Notifications => Key::of("notifications"),
        };
        let home = home.canonicalize().unwrap_or_else(|_| home.to_owned());
        key.with(home.as_os_str().as_encoded_bytes()).to_string()
    }
}
