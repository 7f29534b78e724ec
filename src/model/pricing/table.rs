//! The shape of the price file, and of the config's `[prices]`.

use std::collections::BTreeMap;

use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct PriceTable {
    /// Take this many percent off every cost
    pub discount_percent: Option<Percent>,
    /// Dollars for one web search
    pub web_search_usd: Option<Amount>,
    /// What inference that is confined to the US multiplies a price by
    pub us_only_multiplier: Option<Amount>,
    /// Whether calls through Bedrock or Vertex go to a regional endpoint, where their model id does not say
    pub regional_endpoints: Option<bool>,
    /// For a model id as your gateway writes it, the model whose price it has
    pub aliases: BTreeMap<String, String>,
    /// Prices by model, in dollars per million tokens
    pub models: BTreeMap<String, ModelPrices>,
}

/// Each rate can be left out: an override keeps the built-in one.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelPrices {
    /// Input that is neither read from the cache nor written to it
    pub input: Option<Amount>,
    /// Output, thinking included
    pub output: Option<Amount>,
    /// Input that is written to the five-minute cache
    pub cache_write_5m: Option<Amount>,
    /// Input that is written to the one-hour cache
    pub cache_write_1h: Option<Amount>,
    /// Input that is read from the cache
    pub cache_read: Option<Amount>,
    /// The rates in fast mode, or in OpenAI's priority tier
    pub fast: Option<Rates>,
    /// In place of `fast`: what that mode multiplies every rate by
    pub fast_multiplier: Option<Amount>,
    /// What OpenAI's ultrafast tier multiplies every rate by
    pub ultrafast_multiplier: Option<Amount>,
    /// What a regional endpoint of Bedrock or Vertex multiplies every rate by [default: 1.1]
    pub regional_multiplier: Option<Amount>,
    /// The rates of a call whose context is larger than `long_context_above`
    pub long_context: Option<Rates>,
    /// The number of tokens past which `long_context` applies
    pub long_context_above: Option<u64>,
    /// For a date such as 2026-03-13, the keys above that had other values before that day began in UTC
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, serde_json::Value>")]
    pub before: BTreeMap<Date, ModelPrices>,
}

impl PriceTable {
    /// Only the models that have all five rates, and so need no other list.
    pub fn whole_models(&self) -> PriceTable {
        let whole = self.models.iter().filter(|(_, listed)| listed.is_whole());
        PriceTable { models: whole.map(|(id, listed)| (id.clone(), listed.clone())).collect(), ..PriceTable::default() }
    }
}

impl ModelPrices {
    pub fn is_whole(&self) -> bool {
        [self.input, self.output, self.cache_write_5m, self.cache_write_1h, self.cache_read].iter().all(Option::is_some)
    }
}

/// US dollars per million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rates {
    /// Input that is neither read from the cache nor written to it
    pub input: Amount,
    /// Output, thinking included
    pub output: Amount,
    /// Input that is written to the five-minute cache
    pub cache_write_5m: Amount,
    /// Input that is written to the one-hour cache
    pub cache_write_1h: Amount,
    /// Input that is read from the cache
    pub cache_read: Amount,
}

impl Rates {
    pub fn zip(self, other: Rates, each: impl Fn(f64, f64) -> f64) -> Rates {
        let each = |own: Amount, other: Amount| Amount(each(own.0, other.0));
        Rates {
            input: each(self.input, other.input),
            output: each(self.output, other.output),
            cache_write_5m: each(self.cache_write_5m, other.cache_write_5m),
            cache_write_1h: each(self.cache_write_1h, other.cache_write_1h),
            cache_read: each(self.cache_read, other.cache_read),
        }
    }

    pub fn times(self, factor: f64) -> Rates {
        self.zip(self, |rate, _| rate * factor)
    }
}

/// A number that is not negative.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Amount(pub f64);

impl TryFrom<f64> for Amount {
    type Error = String;
    fn try_from(value: f64) -> Result<Amount, String> {
        match value {
            0.0..=1e6 => Ok(Amount(value)),
            ..0.0 => Err(format!("{value} is negative; an amount must be 0 or more")),
            _ => Err(format!("{value} is out of range; an amount must be from 0 to 1000000")),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Percent(pub f64);

impl TryFrom<f64> for Percent {
    type Error = String;
    fn try_from(value: f64) -> Result<Percent, String> {
        (0.0..=100.0).contains(&value).then_some(Percent(value)).ok_or(format!("{value} is not from 0 to 100"))
    }
}
