//! An account as record version 1 encodes it. Never change these types: released stores hold them.

use serde::Deserialize;

use crate::model::units::{Str, Time};

#[derive(Deserialize)]
pub struct Account {
    book: Book,
    labels: Vec<Str>,
    amounts: [u64; 6],
    first: Time,
}

#[derive(Deserialize)]
pub enum Book {
    Spend,
    Turns,
    Spawns,
    Rounds,
    Durations,
    Messages,
    Tools,
    UnpricedTokens,
    PartialCalls,
    BudgetTrips,
}

impl From<Account> for super::Account {
    fn from(Account { book, labels, amounts, first }: Account) -> super::Account {
        let book = match book {
            Book::Spend => super::Book::Spend,
            Book::Turns => super::Book::Turns,
            Book::Spawns => super::Book::Spawns,
            Book::Rounds => super::Book::Rounds,
            Book::Durations => super::Book::Durations,
            Book::Messages => super::Book::Messages,
            Book::Tools => super::Book::Tools,
            Book::UnpricedTokens => super::Book::UnpricedTokens,
            Book::PartialCalls => super::Book::PartialCalls,
            Book::BudgetTrips => super::Book::BudgetTrips,
        };
        super::Account { book, labels, amounts, first }
    }
}
