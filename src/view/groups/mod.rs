//! A bill, grouped by the keys that the user names.

mod keys;
mod order;
mod parts;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
pub use keys::{By, Field, Style};
use keys::{Item, Part};
pub use order::Sort;
pub use parts::is_understated;
use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use super::{Bill, Id, Timestamp};
use crate::{
    engine::history::{Grain, Spender, Summary},
    model::units::{Map, Spend, Str, Tokens},
};

/// One for each field.
pub type Values = Vec<Option<Str>>;

/// Together, the groups are the whole bill of all that was added.
#[derive(Default)]
pub struct Groups {
    /// Each once.
    pub keys: Vec<By>,
    /// Each key's own field, followed by what else a row says of it.
    pub fields: Vec<Field>,
    /// Where in `fields` each key stands.
    key_places: Vec<usize>,
    sums: Map<Values, Bill>,
    /// Gathered only by commit.
    turns: Map<Values, BTreeSet<LeadingTurn>>,
}

/// The API's answer.
#[derive(Serialize, JsonSchema)]
pub struct GroupList<'g> {
    /// Of all that is selected, also of the groups that `top` leaves out.
    #[serde(flatten)]
    pub bill: Bill,
    pub groups: Vec<GroupRow<'g>>,
    /// Of names in the filters that fit nothing.
    pub warnings: &'g [String],
}

#[derive(Serialize, JsonSchema)]
pub struct GroupRow<'g> {
    /// The value of the key. Several are joined with ` / `. Each key also has a field of its own, such as `day` or
    /// `agent_type`, and some bring more: a session its `title` and `project`, an agent its `description`.
    pub key: String,
    #[serde(flatten)]
    #[schemars(with = "BTreeMap<String, Option<String>>")]
    named: Named<'g>,
    /// 0 for the keys that divide single calls: `cause`, `mcp-server` and `token-type`.
    pub calls: u64,
    /// All 0 for `cause` and `mcp-server`.
    pub tokens: Tokens,
    #[serde(flatten)]
    pub bill: Bill,
    /// With the key `commit`: the turns that led to it, oldest first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turns: Option<&'g BTreeSet<LeadingTurn>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct LeadingTurn {
    start: Timestamp,
    id: Id,
    /// Its session's id.
    #[schemars(with = "String")]
    pub session: Str,
    pub number: usize,
}

struct Named<'g> {
    fields: &'g [Field],
    values: Values,
}

impl Groups {
    pub fn new(asked: &[By]) -> Result<Groups> {
        ensure!(
            !(asked.contains(&By::TokenType) && asked.iter().any(|by| by.needs_causes())),
            "token-type cannot be a key beside cause or mcp-server, since each divides the same calls in its own way"
        );
        let mut groups = Groups::default();
        let is_a_key = |field: &Field| asked.iter().any(|by| by.fields()[0].name == field.name);
        for (_, &by) in asked.iter().enumerate().filter(|(at, by)| !asked[..*at].contains(by)) {
            groups.keys.push(by);
            groups.key_places.push(groups.fields.len());
            for (at, field) in by.fields().iter().enumerate() {
                if at == 0 || !is_a_key(field) && groups.fields.iter().all(|known| known.name != field.name) {
                    groups.fields.push(*field);
                }
            }
        }
        Ok(groups)
    }

    /// The summaries that these keys need.
    pub fn grain(keys: &[By]) -> Grain {
        if keys.iter().any(|by| matches!(by, By::Turn | By::Agent | By::Commit)) { Grain::Work } else { Grain::Session }
    }

    /// `labels` are those of the machine that it ran on.
    pub fn add_session(&mut self, session: &Summary, labels: &BTreeMap<String, String>) {
        let by_cause = self.keys.iter().any(|by| by.needs_causes());
        for share in &session.shares {
            let item = |part| Item { session, share, labels, part };
            match share.spender() {
                Spender::Main | Spender::Agents if by_cause => parts::by_cause(share)
                    .for_each(|(cause, spend)| self.add_item(item(Some(Part::Cause(cause))), spend)),
                Spender::Main | Spender::Agents if self.keys.contains(&By::TokenType) => parts::by_token_type(share)
                    .for_each(|(name, spend)| self.add_item(item(Some(Part::TokenType(name))), spend)),
                _ => self.add_item(item(None), share.spend),
            }
        }
    }

    pub fn row(&self, values: Values, bill: Bill) -> GroupRow<'_> {
        let keys: Vec<&str> = self.key_places.iter().map(|&at| values[at].as_deref().unwrap_or_default()).collect();
        let is_apart = self.keys.iter().any(|by| by.sets_remainder_apart());
        GroupRow {
            key: keys.join(" / "),
            turns: self.turns.get(&values),
            named: Named { fields: &self.fields, values },
            calls: bill.spend.calls,
            tokens: bill.spend.tokens,
            bill: if is_apart { bill.apart_from_remainder() } else { bill },
        }
    }

    fn add_item(&mut self, item: Item, spend: Spend) {
        let values: Values = self.fields.iter().map(|field| (field.value)(&item)).collect();
        let work = item.share.work.as_ref().filter(|_| item.share.has_commit() && self.keys.contains(&By::Commit));
        if let Some(work) = work {
            let session = work.later_session.as_ref().map_or(&item.session.id, |(id, _)| id).clone();
            let turn =
                LeadingTurn { start: Timestamp(work.turn_start), id: Id(work.turn), session, number: work.turn_number };
            self.turns.entry(values.clone()).or_default().insert(turn);
        }
        *self.sums.entry(values).or_default() += Bill::of_part(item.session, item.share, spend);
    }
}

impl GroupRow<'_> {
    /// The value of the field with this name.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.named.values[self.named.fields.iter().position(|field| field.name == name)?].as_deref()
    }
}

impl Serialize for Named<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.fields.iter().map(|field| field.name).zip(&self.values))
    }
}
