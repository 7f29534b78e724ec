//! One row of the server's answer, as the session and the share that a local report would group.

use std::{collections::BTreeMap, str::FromStr};

use jiff::{Timestamp, tz::TimeZone};
use serde::Deserialize;

use crate::{
    engine::history::{Share, Summary, WorkName},
    model::{
        causes::{Attribution, Cause, Causes, TokenCosts},
        fact::CodingAgent,
        tree::UNATTRIBUTED,
        units::{Key, Map, Money, Name, Spend, Str, Time, Tokens},
    },
    view::usage_record as name,
};

/// The start of the row's hour or day, as a clock in UTC would have shown the same local time.
pub const LOCAL_SECOND: &str = "local_second";
/// The fields of an item of [`name::CAUSES`].
pub const CAUSE: &str = "cause";
pub const DETAIL: &str = "detail";
pub const COST_OF_CAUSE: &str = "cost_usd";

/// VictoriaLogs gives every value as text, and leaves out the empty ones.
#[derive(Deserialize)]
pub struct Row(Map<Str, Str>);

impl Row {
    pub fn text(&self, field: &str) -> &str {
        self.0.get(field).map_or("", Str::as_str)
    }

    pub fn labels(&self) -> BTreeMap<String, String> {
        [name::USER, name::TEAM].iter().filter_map(|&label| Some((label.into(), self.given(label)?.into()))).collect()
    }

    /// It has only what the row was grouped by.
    pub fn summary(&self) -> Summary {
        Summary {
            id: self.text(name::SESSION).into(),
            coding_agent: CodingAgent::from_name(self.text(name::CODING_AGENT)).unwrap_or_default(),
            project: self.text(name::PROJECT).into(),
            repository: self.given(name::REPOSITORY),
            title: self.given(name::TITLE),
            incomplete: self.text(name::INCOMPLETE) == "true",
            lacks_side_calls: self.number::<u64>(name::LACKS_SIDE_CALLS) > 0,
            shares: vec![self.share()],
            ..Summary::default()
        }
    }

    fn share(&self) -> Share {
        let local = Timestamp::from_second(self.number(LOCAL_SECOND)).unwrap_or_default();
        let is_remainder = self.text(name::KIND) == name::REMAINDER;
        let shared = |field| self.given(field).map(|text| Name::new(text.into()));
        let mut share = Share::at(TimeZone::UTC.to_datetime(local));
        share.agent_type = if is_remainder { UNATTRIBUTED } else { self.text(name::AGENT_TYPE) }.into();
        (share.origin, share.model) = (self.text(name::ORIGIN).into(), self.text(name::MODEL).into());
        (share.branch, share.skill) = (shared(name::BRANCH), shared(name::SKILL));
        share.pull_request = self.given(name::PULL_REQUEST);
        share.work = (!is_remainder).then(|| Box::new(self.work()));
        (share.spend, share.token_costs, share.causes) = (self.spend(), self.token_costs(), self.causes());
        share
    }

    fn work(&self) -> WorkName {
        WorkName {
            turn: Key::parse(self.text(name::TURN)).unwrap_or_default(),
            turn_number: self.number(name::TURN_NUMBER),
            turn_start: Time(self.number(name::TURN_START)),
            later_session: self.given(name::TURN_SESSION).map(|id| (id, self.given(name::TURN_SESSION_TITLE))),
            agent: self.given(name::AGENT),
            task: self.given(name::TASK),
        }
    }

    fn spend(&self) -> Spend {
        let tokens = Tokens::default().by_kind().map(|(kind, _)| self.number(&format!("{}{kind}", name::TOKENS)));
        let [input, output, cache_read, cache_write] = tokens;
        Spend {
            calls: self.number(name::CALLS),
            tokens: Tokens { input, output, cache_read, cache_write },
            cost: self.money(name::COST),
            unpriced_tokens: self.number(name::UNPRICED_TOKENS),
            partial_calls: self.number(name::PARTIAL_CALLS),
            underpriced_calls: self.number(name::UNDERPRICED_CALLS),
            missing_calls: self.number(name::MISSING_CALLS),
            absent_rounds: self.number(name::ABSENT_ROUNDS),
        }
    }

    fn token_costs(&self) -> TokenCosts {
        let [input, output, cache_read, cache_write, fees] =
            TokenCosts::default().by_kind().map(|(kind, _)| self.money(&format!("{}{kind}", name::TOKEN_COST)));
        TokenCosts { input, output, cache_read, cache_write, fees }
    }

    fn causes(&self) -> Causes {
        let cause = Cause::from_name(self.text(CAUSE)).unwrap_or(Cause::Unknown);
        let detail = self.given(DETAIL).map(|detail| Name::new(detail.into()));
        let mut causes = Causes::default();
        causes.add(&Attribution { cause, detail }, self.money(COST_OF_CAUSE));
        causes
    }

    pub fn given(&self, field: &str) -> Option<Str> {
        self.0.get(field).filter(|text| !text.is_empty()).cloned()
    }

    /// The sum of an attribute that no record has is `NaN`, which counts as zero.
    fn number<N: FromStr + Default>(&self, field: &str) -> N {
        self.text(field).parse().unwrap_or_default()
    }

    fn money(&self, field: &str) -> Money {
        Money::from_usd(self.number(field))
    }
}
