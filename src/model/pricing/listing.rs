//! One model's entry in a price list: its rates by day, speed and size of context.

use anyhow::{Result, bail};
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::table::{Amount, ModelPrices, Rates};
use crate::model::{fact::ServiceTier, units::Time};

/// `prices import` stores these as JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    #[serde(rename = "rates")]
    pub ordinary: Rates,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fast: Option<Rates>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ultrafast_multiplier: Option<Amount>,
    /// From the lowest up.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tiers: Vec<Tier>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    regional_multiplier: Option<Amount>,
    /// What was listed before each moment, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    earlier: Vec<(Time, Listing)>,
}

/// The rates of a call whose context holds more than `above` tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tier {
    pub above: u64,
    pub rates: Rates,
}

/// What a regional endpoint of Bedrock or Vertex adds, from the 4.5 models on.
const REGIONAL_MULTIPLIER: f64 = 1.1;
/// For every model that OpenAI offers in that tier.
const FLEX_MULTIPLIER: f64 = 0.5;

impl Listing {
    pub fn new(ordinary: Rates, fast: Option<Rates>, tiers: Vec<Tier>) -> Listing {
        Listing { ordinary, fast, tiers, ultrafast_multiplier: None, regional_multiplier: None, earlier: Vec::new() }
    }

    /// Lays an entry of a price table over what was `known`. An entry with all five rates holds for all history.
    pub fn amended(id: &str, entry: &ModelPrices, known: Option<&Listing>) -> Result<Listing> {
        let old = known.map(|listing| listing.ordinary);
        let rate = |key: &str, new: Option<Amount>, old: Option<Amount>| match new.or(old) {
            Some(rate) => Ok(rate),
            None => bail!("the model {id:?} is new, so it needs all five rates; add `{key}`"),
        };
        let ordinary = Rates {
            input: rate("input", entry.input, old.map(|rates| rates.input))?,
            output: rate("output", entry.output, old.map(|rates| rates.output))?,
            cache_write_5m: rate("cache_write_5m", entry.cache_write_5m, old.map(|rates| rates.cache_write_5m))?,
            cache_write_1h: rate("cache_write_1h", entry.cache_write_1h, old.map(|rates| rates.cache_write_1h))?,
            cache_read: rate("cache_read", entry.cache_read, old.map(|rates| rates.cache_read))?,
        };
        let old_tiers = known.map_or(&[][..], |listing| &listing.tiers);
        let (old_above, old_long) = old_tiers.first().map(|tier| (tier.above, tier.rates)).unzip();
        let tiers = match (entry.long_context_above.or(old_above), entry.long_context.or(old_long)) {
            _ if entry.long_context_above.is_none() && entry.long_context.is_none() => old_tiers.to_vec(),
            (Some(above), Some(rates)) => vec![Tier { above, rates }],
            _ => bail!("the model {id:?} needs both `long_context` and `long_context_above`, or neither"),
        };
        let fast = entry.fast.or(entry.fast_multiplier.map(|factor| ordinary.times(factor.0)));
        let today = Listing {
            regional_multiplier: entry.regional_multiplier.or(known.and_then(|listing| listing.regional_multiplier)),
            ultrafast_multiplier: entry.ultrafast_multiplier.or(known.and_then(|listing| listing.ultrafast_multiplier)),
            ..Listing::new(ordinary, fast.or(known.and_then(|listing| listing.fast)), tiers)
        };

        let mut earlier = Vec::new();
        for (day, then) in &entry.before {
            let midnight = TimeZone::UTC.to_timestamp((*day).into())?;
            earlier.push((midnight.into(), Listing::amended(id, then, Some(&today))?));
        }
        if entry.before.is_empty() && !entry.is_whole() {
            for (until, then) in known.into_iter().flat_map(|listing| &listing.earlier) {
                earlier.push((*until, Listing::amended(id, entry, Some(then))?));
            }
        }
        Ok(Listing { earlier, ..today })
    }

    /// What was listed at that moment.
    pub fn at(&self, time: Time) -> &Listing {
        self.earlier.iter().find(|(until, _)| time < *until).map_or(self, |(_, then)| then)
    }

    /// A service tier changes a long context's rates by as much as it does the ordinary ones. One without rates gets
    /// those of the next slower one.
    pub fn rates(&self, context_tokens: u64, service: ServiceTier) -> Rates {
        let long = self.tiers.iter().rfind(|tier| context_tokens > tier.above).map(|tier| tier.rates);
        let of_service = match service {
            ServiceTier::Standard | ServiceTier::Unknown => None,
            ServiceTier::Fast => self.fast,
            ServiceTier::Ultrafast => {
                self.ultrafast_multiplier.map(|factor| self.ordinary.times(factor.0)).or(self.fast)
            }
            ServiceTier::Flex => Some(self.ordinary.times(FLEX_MULTIPLIER)),
        };
        match (long, of_service) {
            (Some(long), Some(own)) => {
                let factors = own.zip(self.ordinary, |own, ordinary| if ordinary > 0.0 { own / ordinary } else { 1.0 });
                long.zip(factors, |rate, factor| rate * factor)
            }
            (long, own) => long.or(own).unwrap_or(self.ordinary),
        }
    }

    pub fn has_rates_for(&self, service: ServiceTier) -> bool {
        match service {
            ServiceTier::Standard | ServiceTier::Flex => true,
            ServiceTier::Fast => self.fast.is_some(),
            ServiceTier::Ultrafast => self.ultrafast_multiplier.is_some(),
            ServiceTier::Unknown => false,
        }
    }

    pub fn regional_multiplier(&self) -> f64 {
        self.regional_multiplier.map_or(REGIONAL_MULTIPLIER, |factor| factor.0)
    }

    pub fn is_free(&self) -> bool {
        self.ordinary.input.0 == 0.0 && self.ordinary.output.0 == 0.0
    }

    /// Public price files often have one rate for cache writes. For an hour, Anthropic asks twice the input rate.
    pub fn add_anthropics_hour_rates(&mut self) {
        let tiers = self.tiers.iter_mut().map(|tier| &mut tier.rates);
        for rates in tiers.chain(&mut self.fast).chain([&mut self.ordinary]) {
            if rates.cache_write_1h.0 <= rates.cache_write_5m.0 {
                rates.cache_write_1h = Amount(rates.cache_write_5m.0.max(2.0 * rates.input.0));
            }
        }
    }
}
