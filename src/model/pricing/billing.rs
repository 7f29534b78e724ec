//! What a coding agent's own settings say about prices. Each of its folders can belong to another account.

use serde::Serialize;

use super::{Contract, PriceBasis, Prices, Terms};
use crate::model::fact::CodingAgent;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Billing {
    pub contract: Option<Contract>,
    /// Whether its calls through a cloud go to a regional endpoint.
    pub regional_endpoints: Option<bool>,
}

/// Which folder's [`Billing`] a session is under. The default is the machine's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct BillingIndex(Option<u16>);

#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct Billings {
    of_machine: Billing,
    /// By path, for the folders that differ from the machine.
    of_folders: Vec<(String, Billing)>,
}

impl Prices {
    /// Takes what the config has left open from a coding agent's settings.
    pub fn under(mut self, of_machine: Billing, of_folders: impl IntoIterator<Item = (String, Billing)>) -> Prices {
        let of_folders = of_folders.into_iter().filter(|(_, billing)| *billing != of_machine).collect();
        self.billings = Billings { of_machine, of_folders };
        self
    }

    /// Of the first folder with settings of its own whose path passes the test.
    pub fn billing_where(&self, is_folder: impl Fn(&str) -> bool) -> BillingIndex {
        let position = self.billings.of_folders.iter().position(|(path, _)| is_folder(path));
        BillingIndex(position.and_then(|position| position.try_into().ok()))
    }

    pub fn differ_by_folder(&self) -> bool {
        !self.billings.of_folders.is_empty()
    }

    pub fn basis(&self, coding_agent: CodingAgent, billing: BillingIndex) -> PriceBasis {
        match self.contract(Terms { coding_agent, billing, ..Terms::default() }) {
            _ if self.are_own => PriceBasis::Own,
            Some(_) => PriceBasis::Contract,
            None => PriceBasis::List,
        }
    }

    pub(super) fn billing(&self, BillingIndex(index): BillingIndex) -> &Billing {
        let of_folder = index.and_then(|index| self.billings.of_folders.get(usize::from(index)));
        of_folder.map_or(&self.billings.of_machine, |(_, billing)| billing)
    }

    pub(super) fn contract(&self, terms: Terms) -> Option<&Contract> {
        self.billing(terms.billing).contract.as_ref().filter(|contract| contract.coding_agent == terms.coding_agent)
    }

    pub(super) fn contracts(&self) -> impl Iterator<Item = &Contract> {
        let of_folders = self.billings.of_folders.iter().map(|(_, billing)| billing);
        of_folders.chain([&self.billings.of_machine]).filter_map(|billing| billing.contract.as_ref())
    }
}
