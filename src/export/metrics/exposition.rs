//! Prometheus's text format. Of thousands of counters few change between two scrapes, so the others' lines are kept.

use std::collections::BTreeMap;

use prometheus::{TextEncoder, proto::MetricFamily};

use super::{
    counters,
    family::{Families, Identity},
};
use crate::{
    engine::ledger::{Account, Book},
    model::units::{Key, Map, Name, Set},
};

#[derive(Default)]
pub struct Exposition {
    /// By a hash of the accounts and labels that the lines were made from.
    kept: Map<Key, Vec<Lines>>,
    headers: Set<Name>,
}

/// Some of a family's samples, and the comments that stand before all of them.
struct Lines {
    header: Name,
    samples: Box<str>,
}

impl Exposition {
    pub fn counters(&mut self, accounts: &[Account], identity: &Identity) -> String {
        let mut sorted: Vec<&Account> = accounts.iter().collect();
        sorted.sort_by_key(|account| (account.book, &account.labels));
        let same_histogram = |one: &&Account, other: &&Account| {
            [one.book, other.book] == [Book::Durations; 2] && one.labels.first() == other.labels.first()
        };
        let (common, mut before) = (Key::of(format!("{identity:?}")), std::mem::take(&mut self.kept));
        let mut order = Vec::new();
        for series in sorted.chunk_by(same_histogram) {
            let key = series.iter().copied().fold(common, with_account);
            let lines = before.remove(&key).unwrap_or_else(|| self.encode(series, identity));
            self.kept.insert(key, lines);
            order.push(key);
        }

        let mut families: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for Lines { header, samples } in order.iter().flat_map(|key| &self.kept[key]) {
            families.entry(header).or_insert_with(|| vec![header]).push(samples);
        }
        families.into_values().flatten().collect::<Vec<_>>().concat()
    }

    fn encode(&mut self, accounts: &[&Account], identity: &Identity) -> Vec<Lines> {
        let mut families = Families::new(identity);
        counters::add(accounts.iter().copied(), &mut families);
        let split = |family| {
            let text = text(&[family]);
            let comments = text.split_inclusive('\n').take_while(|line| line.starts_with('#')).map(str::len).sum();
            let (header, samples) = text.split_at(comments);
            let header = Name::new(header.to_owned());
            self.headers.insert(header.clone());
            Lines { header: self.headers.get(&header).cloned().unwrap_or(header), samples: samples.into() }
        };
        families.finish().into_iter().map(split).collect()
    }
}

pub fn text(families: &[MetricFamily]) -> String {
    TextEncoder::new().encode_to_string(families).expect("every family has a name and a series")
}

fn with_account(key: Key, account: &Account) -> Key {
    let key = account.labels.iter().fold(key.and(account.book as u64), |key, label| key.with(label));
    account.amounts.iter().fold(key.and(account.first.0 as u64), |key, &amount| key.and(amount))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::units::Time;

    #[test]
    fn kept_lines_give_the_same_text_as_encoding_everything() {
        let account = |book, labels: &[&str]| Account {
            book,
            labels: labels.iter().map(|&label| label.into()).collect(),
            amounts: [1, 2, 3, 4, 5, 6],
            first: Time(9000),
        };
        let mut accounts = vec![
            account(Book::Durations, &["Explore", "5"]),
            account(Book::Spend, &["shop", "Plan", "builtin", "m"]),
            account(Book::Spend, &["#a\n\"b\"", "Explore", "builtin", "m"]),
            account(Book::Durations, &["Plan", "5"]),
            account(Book::Durations, &["Explore", "+Inf"]),
            account(Book::Turns, &["shop"]),
        ];
        let (mut exposition, mut identity) = (Exposition::default(), Identity::default());
        let changes: [fn(&mut [Account], &mut Identity); 6] = [
            |_, _| {},
            |accounts, _| accounts[1].amounts[5] += 1,
            |accounts, _| accounts[4].amounts[0] += 1,
            |accounts, _| accounts[2].first = Time(1),
            |accounts, _| accounts[5].labels.clear(),
            |_, identity| drop(identity.labels.insert("store_id".into(), "new".into())),
        ];
        for change in changes {
            change(&mut accounts, &mut identity);
            let mut families = Families::new(&identity);
            counters::add(&accounts, &mut families);
            let mut families = families.finish();
            families.sort_by(|one, other| one.name().cmp(other.name()));
            assert_eq!(exposition.counters(&accounts, &identity), text(&families));
        }
    }
}
