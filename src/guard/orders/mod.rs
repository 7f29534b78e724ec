//! The folder of orders, which `stop`, `serve`, the hook and the pane share.
//!
//! ```text
//! standing/ID.BAN   the orders of one ban on an agent or a session, one to a line
//! ended.json        the orders that ended lately
//! allowances.json   the limits that the user has raised
//! notes/ID/         all else that one process leaves for another about that agent or session
//! ```
//!
//! Files are replaced as a whole and under a lock, so readers need none. An unreadable file counts as no order.

mod allowances;
mod lifting;
mod notes;
mod order;
mod targets;
mod warnings;

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

pub use allowances::{Allowances, Overspend, USUAL_ALLOWANCE};
use anyhow::{Context, Result};
use itertools::Itertools;
pub use notes::{CLOCK, ModLock, Note};
pub use order::{Ban, Order, PassedLimit, Scope};
use serde::{Deserialize, Serialize};

use crate::{
    base::{Lock, Locked, paths_in, read_head, read_json, replace_file, write_json},
    model::{
        text::clipped,
        tree::StopOrder,
        units::{Key, Map, Str, Time},
    },
};

/// A folder's time is coarse, so a second change within this span may leave it as it was.
const COARSEST_FILE_TIME: Duration = Duration::from_secs(2);

/// How long ended orders, allowances and notes are kept. It is longer than any budget's period.
const KEPT: Duration = Duration::from_secs(35 * 24 * 60 * 60);
/// A change takes a millisecond, so whoever holds the lock for this long is suspended.
const LOCK_PATIENCE: Duration = Duration::from_millis(500);
const LARGEST_FILE: u64 = 1 << 20;

#[derive(Clone, Debug, Default)]
pub struct Orders {
    pub(crate) folder: PathBuf,
    unwritten: Arc<Mutex<Unwritten>>,
}

/// What this process could not write to the folder. It still counts here, so that the hook can act on its own findings.
#[derive(Debug, Default)]
struct Unwritten {
    orders: Vec<Order>,
    heartbeats: Map<Str, Time>,
    warnings: Map<(Str, Key), String>,
}

#[derive(Serialize, Deserialize)]
struct Ended {
    order: Order,
    time: Time,
    /// The user lifted it, and it did not just run out.
    lifted: bool,
    /// Its budget has left the config. Should that come back, so may the order.
    #[serde(default)]
    withdrawn: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Lifted,
    RanOut,
    Withdrawn,
}

impl Orders {
    /// The folder is not created until something is written to it.
    pub fn at(folder: &Path) -> Orders {
        Orders { folder: folder.to_owned(), unwritten: Arc::default() }
    }

    /// A quick test that lets the hook skip the search for its caller's orders.
    pub fn were_ever_placed(&self) -> bool {
        self.folder.join("standing").is_dir() || !self.unwritten().orders.is_empty()
    }

    /// When an order was last placed or ended, which is cheaper to learn than the orders.
    pub fn last_change(&self) -> Option<Time> {
        Some(self.folder.join("standing").metadata().ok()?.modified().ok()?.into())
    }

    /// The last change, once it is old enough that any further one must give another time.
    pub fn settled_change(&self, now: Time) -> Option<Time> {
        let change = self.last_change().unwrap_or_default();
        (now.since(change) >= COARSEST_FILE_TIME).then_some(change)
    }

    /// Whether a stop order names this very agent. The tree knows which others an order reaches.
    pub fn is_stopped(&self, agent_id: &str) -> bool {
        !self.on(agent_id, Ban::Work).is_empty()
    }

    /// Returns whether the order is new. It stands beside those of other trips and the user's, and weakens none.
    pub fn place(&self, order: Order) -> Result<bool> {
        self.unwritten().orders.retain(|other| !other.is_same_as(&order));
        // Budgets place their orders again at each new line, so the lock is taken only for a change.
        if self.revised(&order).is_none() {
            return Ok(false);
        }
        let outcome = self.change(|| {
            let Some(revised) = self.revised(&order) else { return Ok(false) };
            self.rewrite(&order, Some(&revised)).map(|()| revised == order)
        });
        if outcome.is_err() && order.trip.is_some() {
            self.unwritten().orders.push(order);
        }
        outcome
    }

    /// The user takes orders back. The trips that placed them place no more.
    pub fn lift(&self, orders: &[Order], now: Time) -> Result<()> {
        self.end(orders, now, Ending::Lifted)
    }

    /// Ends orders that have run out, such as when their turn or their minute is over.
    pub fn retire(&self, orders: &[Order], now: Time) -> Result<()> {
        self.end(orders, now, Ending::RanOut)
    }

    /// The orders of this kind on an agent or a session, even those whose time has passed.
    pub fn on(&self, target: &str, ban: Ban) -> Vec<Order> {
        let mut orders = self.path(target, ban).map(|path| read_orders(&path)).unwrap_or_default();
        let is_wanted = |order: &&Order| order.target == target && order.ban.extension() == ban.extension();
        orders.extend(self.unwritten().orders.iter().filter(is_wanted).cloned());
        orders
    }

    pub fn all_on(&self, target: &str) -> Vec<Order> {
        Ban::KINDS.into_iter().flat_map(|ban| self.on(target, ban)).collect()
    }

    /// Of the orders of this kind that hold, the one that lasts longest. The user's own goes before a budget's.
    pub fn holding(&self, target: &str, ban: Ban, now: Time) -> Option<Order> {
        let holding = self.on(target, ban).into_iter().filter(|order| order.holds(now));
        holding.max_by_key(|order| (order.end(), order.trip.is_none()))
    }

    /// The order that ends the turn of a session's main conversation.
    pub fn halt_of(&self, session: &str, now: Time) -> Option<Order> {
        self.holding(session, Ban::Halt, now).or_else(|| self.holding(session, Ban::HaltUntilPrompt, now))
    }

    /// All orders on disk, oldest first, including those that have expired.
    pub fn standing(&self) -> Vec<Order> {
        let mut orders = Vec::new();
        for path in paths_in(&self.folder.join("standing")) {
            let is_in_place = |order: &Order| self.path(&order.target, order.ban).as_ref() == Some(&path);
            orders.extend(read_orders(&path).into_iter().filter(is_in_place));
        }
        orders.sort_by(|one, other| (one.placed, &one.target).cmp(&(other.placed, &other.target)));
        orders
    }

    /// Those that have not expired.
    pub fn in_force(&self, now: Time) -> Vec<Order> {
        self.standing().into_iter().filter(|order| order.holds(now)).collect()
    }

    /// The stop orders that stand, and those that were lifted lately.
    pub fn history(&self) -> Vec<StopOrder> {
        // An order is added to `ended.json` before it leaves its file, so reading the files first misses none.
        let standing = self.standing().into_iter().map(|order| (order.end(), order));
        let all =
            standing.chain(self.ended().into_iter().map(|ended| (ended.time.min(ended.order.end()), ended.order)));
        let stops = all.filter(|(_, order)| order.ban == Ban::Work);
        let latest: Map<_, _> = stops.map(|(lifted, order)| ((order.target, order.placed), lifted)).collect();
        latest.into_iter().map(|((target, placed), lifted)| StopOrder { target, placed, lifted }).sorted().collect()
    }

    /// What placing `order` would write. `None` if it would change nothing.
    fn revised(&self, order: &Order) -> Option<Order> {
        let mut standing = self.on(&order.target, order.ban).into_iter();
        match standing.find(|standing| standing.is_same_as(order) && standing.holds(order.placed)) {
            Some(standing) if order.now && !standing.now => Some(order.clone()),
            Some(standing) if standing.overspend == order.overspend => None,
            Some(standing) => Some(Order { overspend: order.overspend.clone(), ..standing }),
            None => (!self.has_ended_for_good(order)).then(|| order.clone()),
        }
    }

    /// An order that ended by the clock can be placed again, since the clock may have been wrong.
    fn has_ended_for_good(&self, order: &Order) -> bool {
        let ends_with_turn = matches!(order.ban, Ban::SpawnsThisTurn | Ban::HaltUntilPrompt);
        let forbids = |ended: &Ended| {
            (ended.lifted && ended.order.trip == order.trip)
                || (ends_with_turn && !ended.withdrawn && ended.order.is_same_as(order))
        };
        order.trip.is_some() && self.ended().iter().any(forbids)
    }

    fn end(&self, orders: &[Order], now: Time, ending: Ending) -> Result<()> {
        self.unwritten().orders.retain(|unwritten| !orders.contains(unwritten));
        if orders.is_empty() {
            return Ok(());
        }
        self.change(|| {
            let stands = |order: &&Order| {
                self.on(&order.target, order.ban).iter().any(|one| one.is_same_as(order) && one.placed == order.placed)
            };
            let orders: Vec<&Order> = orders.iter().filter(stands).collect();
            let mut ended = self.ended();
            ended.retain(|ended| now.since(ended.time) < KEPT);
            let (lifted, withdrawn) = (ending == Ending::Lifted, ending == Ending::Withdrawn);
            ended.extend(orders.iter().map(|&order| Ended { order: order.clone(), time: now, lifted, withdrawn }));
            write_json(&self.folder.join("ended.json"), &ended)?;
            orders.iter().try_for_each(|order| self.rewrite(order, None))
        })
    }

    fn ended(&self) -> Vec<Ended> {
        read_json(&self.folder.join("ended.json")).unwrap_or_default()
    }

    /// Takes `order` out of its file, and puts `replacement` in. The file's other orders stay.
    fn rewrite(&self, order: &Order, replacement: Option<&Order>) -> Result<()> {
        let is_no_id = || format!("{:?} is no {}'s id", clipped(&order.target, 80), order.scope.name());
        let path = self.path(&order.target, order.ban).with_context(is_no_id)?;
        let others = read_orders(&path);
        let kept = others.iter().filter(|other| !other.is_same_as(order)).chain(replacement);
        let lines = kept.map(serde_json::to_string).collect::<Result<Vec<_>, _>>()?;
        Ok(if lines.is_empty() { fs::remove_file(path) } else { replace_file(&path, lines.join("\n").as_bytes()) }?)
    }

    fn change<T>(&self, change: impl FnOnce() -> Result<T>) -> Result<T> {
        let locked = || {
            let _alone = Lock::wait_at_most(&self.folder, "orders", LOCK_PATIENCE)?;
            change()
        };
        locked().with_context(|| format!("cannot write to the orders in {}", self.folder.display()))
    }

    fn path(&self, target: &str, ban: Ban) -> Option<PathBuf> {
        is_file_name(target).then(|| self.folder.join("standing").join(format!("{target}.{}", ban.extension())))
    }

    fn unwritten(&self) -> MutexGuard<'_, Unwritten> {
        self.unwritten.locked()
    }
}

/// Ids come from transcripts and hook inputs, and must not lead out of the folder.
pub(crate) fn is_file_name(id: &str) -> bool {
    (1..=200).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-@".contains(&byte))
}

fn read_orders(path: &Path) -> Vec<Order> {
    let bytes = read_head(path, LARGEST_FILE).unwrap_or_default();
    serde_json::Deserializer::from_slice(&bytes).into_iter().map_while(Result::ok).collect()
}
