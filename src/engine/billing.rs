//! Finds the rates of the folder that a file lies in.

use std::{iter::successors, path::Path};

use anyhow::Result;

use super::privacy::is_same_folder;
use crate::{
    model::{
        pricing::{BillingIndex, Prices},
        tree::FolderId,
    },
    store::Store,
};

pub fn of_home(prices: &Prices, home: &Path) -> BillingIndex {
    prices.billing_where(|path| is_same_folder(Path::new(path), home))
}

/// A folder that was moved has the rates of its new place.
pub fn of_folder(prices: &Prices, store: &Store, folder: FolderId) -> Result<BillingIndex> {
    let folders = if prices.differ_by_folder() { store.folders()? } else { Vec::new() };
    let find = |id| folders.iter().find(|folder| folder.id == id);
    let place = successors(find(folder), |old| find(old.moved_to?)).take(folders.len()).last();
    Ok(place.map(|folder| of_home(prices, &folder.path)).unwrap_or_default())
}
