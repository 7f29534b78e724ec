//! Whether a `serve` enforces the budgets, so that the hook need not. It holds a lock for as long as it does.

use std::path::Path;

use super::{Budgets, Orders};
use crate::base::Lock;

impl Orders {
    /// `home` is a Claude Code folder. `None` while another process has the duty, or if the lock cannot be made.
    pub(super) fn take_duty(&self, budgets: &Budgets, home: &Path) -> Option<Lock> {
        Lock::take(&self.folder.join("duty"), &name(budgets, home)).ok()?
    }

    /// A `serve` that was started with other budgets, or follows other folders, does not count.
    pub fn has_enforcer(&self, budgets: &Budgets, home: &Path) -> bool {
        Lock::is_held(&self.folder.join("duty"), &name(budgets, home))
    }
}

fn name(budgets: &Budgets, home: &Path) -> String {
    let home = home.canonicalize().unwrap_or_else(|_| home.to_owned());
    budgets.fingerprint().with(home.as_os_str().as_encoded_bytes()).to_string()
}
