//! What a signal must tell delivery: which items a tree holds for it, and how they are sent.

use std::time::Duration;

use anyhow::Result;

use crate::{
    engine::history::History,
    export::otlp::{Client, SendResult},
    model::{
        tree::{Context, Detail, Tree, TurnIndex},
        units::{Key, Time},
    },
    store::{Record, Store},
};

pub trait Feed: Send + Sync + Sized + 'static {
    type Item: Send;
    /// What is stored of an item that the endpoint has taken.
    type Receipt: Record + Clone + Send;
    /// A family's receipts, which are added oldest first.
    type Delivered: Default + Extend<Self::Receipt> + Send;

    /// An item's name, for the log and the exporter's own metrics.
    const ITEM: &str;
    const DETAIL: Detail;
    /// How far back `serve` begins for a new endpoint. `None` is all history.
    const LOOK_BACK: Option<Duration>;
    /// How long `serve` and `run` wait between two passes.
    const INTERVAL: Duration;

    /// Takes in what the items need from other families than their own. It is called before any family is looked at.
    fn prepare(&mut self, _history: &History) -> Result<()> {
        Ok(())
    }

    /// Stands for whatever shapes the items besides the facts. When it changes, every family is looked at again.
    fn fingerprint(&self, context: &Context) -> Key;

    /// Goes through `family.parts`. A part that it leaves out is not offered again until it changes.
    fn unsent<'a>(&'a self, family: FamilyState<'a, Self>) -> impl Iterator<Item = Unsent<'a, Self>>;

    /// What to store of an item before it is sent. A feed whose items change must know all that may have arrived.
    fn before_sending(_receipt: &Self::Receipt) -> Option<Self::Receipt> {
        None
    }

    /// Sends one request. `store_id` names the sender.
    fn send(&self, client: &Client, store_id: &str, items: &[Self::Item]) -> SendResult;
}

/// The unit in which a tree changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    /// With all of its rounds.
    Turn(TurnIndex),
    /// What lies in no turn: the remainders, and whatever the tree has lost.
    Rest,
}

pub struct FamilyState<'a, F: Feed> {
    pub tree: &'a Tree,
    pub store: &'a Store,
    /// Those that have changed or are still unsent, each with the time from which no more of it is expected to be on
    /// its way into the files.
    pub parts: Vec<(Part, Time)>,
    pub delivered: &'a F::Delivered,
    /// Work that ended before it is not wanted.
    pub since: Time,
    pub now: Time,
}

pub enum Unsent<'a, F: Feed> {
    /// The items go in one request if they fit. They are made only when they are packed.
    Ready(Part, Box<dyn ExactSizeIterator<Item = Parcel<F>> + 'a>),
    /// The part is offered again at this time, or when its family changes.
    Later(Part, Time),
    /// The store could not be read, which ends the pass.
    Failed(anyhow::Error),
}

pub struct Parcel<F: Feed> {
    pub item: F::Item,
    /// An item without one is of the moment: it is neither noted nor counted, and nothing waits for it.
    pub receipt: Option<F::Receipt>,
    /// An upper bound on the item's encoded size, in bytes.
    pub size: usize,
}
