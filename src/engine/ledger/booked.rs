//! What has been booked for one family. Nothing is ever taken back.

use std::collections::BTreeMap;

use super::{Account, Accounts, Amounts, Book, Booking, add_amounts};
use crate::model::{
    tree::{CallIndex, Owner, QUIET, RoundIndex},
    units::{Key, Map, Money, Set, Time, Tokens},
};

#[derive(Default)]
pub struct Booked {
    /// Some of the family's calls were forgotten, and would now pass for a remainder.
    pub has_gaps: bool,
    /// The things that count once.
    counted: Set<Key>,
    /// The things whose amounts may still rise, each with the account that it was first booked to.
    rising: Map<Key, Rising>,
    /// The things that wait for their labels or counts to become certain, each with the time since when.
    held: Map<Key, Time>,
    pub unbooked: Unbooked,
    /// The rounds of which only the end is held back, since each is its agent's last. There can be thousands, so they
    /// get another look only when a wait is over or the agent has a next round.
    pub held_endings: Set<RoundIndex>,
    /// When the family was last booked.
    pub as_of: Time,
    /// The sums of the cost of calls, of the remainders' amounts, and of the cost by cause.
    pub call_cost: Money,
    pub remainder: Amounts,
    pub cause_cost: Money,
}

/// Where in the tree the things lie that are held back.
#[derive(Default)]
pub struct Unbooked {
    /// Each with its first such call.
    pub works: BTreeMap<Owner, CallIndex>,
    pub first_message: Option<usize>,
}

struct Rising {
    account: u32,
    amounts: Amounts,
}

impl Booked {
    pub fn remember(&mut self, booking: &Booking, account: &Account) {
        match account.book {
            Book::Spend if account.is_unattributed() => add_amounts(&mut self.remainder, &booking.amounts),
            Book::Spend => self.call_cost += cost_in(booking.amounts),
            Book::Causes => self.cause_cost += Money(booking.amounts[0]),
            _ => {}
        }
        if matches!(account.book, Book::Spend | Book::UnpricedTokens | Book::Causes) {
            let first = Rising { account: booking.account, amounts: Amounts::default() };
            add_amounts(&mut self.rising.entry(booking.key).or_insert(first).amounts, &booking.amounts);
        } else {
            self.counted.insert(booking.key);
        }
        self.held.remove(&booking.key);
    }

    pub fn is_counted(&self, key: Key) -> bool {
        self.counted.contains(&key)
    }

    pub fn amounts(&self, key: Key) -> Amounts {
        self.rising.get(&key).map_or_else(Amounts::default, |rising| rising.amounts)
    }

    /// By how much `to` exceeds what has been booked, if at all.
    pub fn rise(&self, key: Key, to: Amounts) -> Option<Amounts> {
        Some(minus(to, self.amounts(key))).filter(|rise| *rise != Amounts::default())
    }

    /// A thing that has been booked before keeps its account, whatever `labels` say now.
    pub fn enter(
        &mut self,
        accounts: &mut Accounts,
        key: Key,
        time: Time,
        book: Book,
        labels: &[&str],
        amounts: Amounts,
    ) -> Booking {
        let account = self.rising.get(&key).map_or_else(|| accounts.find(book, labels), |rising| rising.account);
        let account = accounts.for_time(account, time);
        let booking = Booking { key, time, account, amounts };
        self.remember(&booking, &accounts.all[account as usize]);
        accounts.add(&booking);
        booking
    }

    /// Starts this booking's ten-second wait, and returns true while that lasts.
    pub fn hold(&mut self, key: Key, now: Time) -> bool {
        now < *self.held.entry(key).or_insert(now) + QUIET
    }

    pub fn release(&mut self, key: Key) {
        self.held.remove(&key);
    }

    /// When the next thing that is held back will have waited long enough.
    pub fn next_release(&self, now: Time) -> Option<Time> {
        self.held.values().map(|&since| since + QUIET).filter(|&release| release > now).min()
    }
}

/// The amounts of [`Book::Spend`].
pub fn spend(calls: u64, cost: Money, tokens: Tokens) -> Amounts {
    [calls, cost.0, tokens.input, tokens.output, tokens.cache_read, tokens.cache_write]
}

pub fn cost_in(spend: Amounts) -> Money {
    Money(spend[1])
}

/// The amounts of a book that has one.
pub fn only(amount: u64) -> Amounts {
    [amount, 0, 0, 0, 0, 0]
}

/// No amount goes below zero.
pub fn minus(one: Amounts, other: Amounts) -> Amounts {
    std::array::from_fn(|at| one[at].saturating_sub(other[at]))
}
