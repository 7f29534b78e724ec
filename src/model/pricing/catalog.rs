//! Reads the public price files of LiteLLM and models.dev into one list of offers.

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value};

use super::{
    listing::{Listing, Tier},
    table::{Amount, Rates},
};

type Fields = Map<String, Value>;

/// One provider's price for one model.
pub struct Offer {
    pub provider: String,
    /// As the file has it. LiteLLM's often begin with the provider, and models.dev's get it put in front.
    pub id: String,
    pub model: Listing,
}

/// The keys under which a file has the rates of one tier.
struct RateKeys {
    input: &'static str,
    output: &'static str,
    cache_read: &'static [&'static str],
    cache_write: &'static str,
    cache_write_1h: Option<&'static str>,
    /// What turns a rate into dollars per million tokens.
    factor: f64,
}

const LITELLM: RateKeys = RateKeys {
    input: "input_cost_per_token",
    output: "output_cost_per_token",
    cache_read: &["cache_read_input_token_cost", "input_cost_per_token_cache_hit"],
    cache_write: "cache_creation_input_token_cost",
    cache_write_1h: Some("cache_creation_input_token_cost_above_1hr"),
    factor: 1e6,
};
const MODELS_DEV: RateKeys = RateKeys {
    input: "input",
    output: "output",
    cache_read: &["cache_read"],
    cache_write: "cache_write",
    cache_write_1h: None,
    factor: 1.0,
};

/// Entries without a valid price for input and output tokens, such as image models, are passed over.
pub fn offers(json: &str) -> Result<Vec<Offer>> {
    let file: Fields = serde_json::from_str(json).context("it is not a JSON object")?;
    let mut offers = Vec::new();
    for (key, entry) in &file {
        match entry["models"].as_object() {
            Some(models) => offers.extend(models.iter().filter_map(|(id, model)| models_dev(key, id, model))),
            None => offers.extend(litellm(key, entry)),
        }
    }
    ensure!(
        !offers.is_empty(),
        "it holds no price; give LiteLLM's model_prices_and_context_window.json, or models.dev's api.json"
    );
    Ok(offers)
}

fn litellm(id: &str, entry: &Value) -> Option<Offer> {
    // The file's first entry describes its fields, and its `mode` is a sentence.
    let is_for_text = matches!(entry["mode"].as_str(), None | Some("chat" | "responses" | "completion"));
    let fields = entry.as_object().filter(|_| is_for_text && id != "sample_spec")?;
    let ranges = entry["tiered_pricing"].as_array().into_iter().flatten().filter_map(|tier| {
        Some(Tier { above: tier["range"][0].as_f64()? as u64, rates: LITELLM.rates(tier, "", None)? })
    });
    let (lowest, mut tiers): (Vec<Tier>, Vec<Tier>) = ranges.partition(|tier| tier.above == 0);
    let ordinary = lowest.first().map(|tier| tier.rates).or_else(|| LITELLM.rates(entry, "", None))?;
    tiers.extend(fields.keys().filter_map(|key| {
        let suffix = key.strip_prefix(LITELLM.input)?;
        let thousands: u32 = suffix.strip_prefix("_above_")?.strip_suffix("k_tokens")?.parse().ok()?;
        Some(Tier { above: u64::from(thousands) * 1000, rates: LITELLM.rates(entry, suffix, Some(entry))? })
    }));
    let provider = entry["litellm_provider"].as_str().or(id.split_once('/').map(|(provider, _)| provider));
    let fast = entry["provider_specific_entry"]["fast"].as_f64().and_then(|factor| Amount::try_from(factor).ok());
    let fast = fast.map(|factor| ordinary.times(factor.0)).or_else(|| LITELLM.rates(entry, "_priority", None));
    let mut offer = Offer::new(provider.unwrap_or_default(), id.to_owned(), ordinary, fast, tiers);
    let ultrafast = LITELLM.rates(entry, "_ultrafast", None);
    offer.model.ultrafast_multiplier = ultrafast.and_then(|rates| (rates.input.0 / ordinary.input.0).try_into().ok());
    Some(offer)
}

fn models_dev(provider: &str, id: &str, entry: &Value) -> Option<Offer> {
    let cost = &entry["cost"];
    let tier = |above: u64, rates: &Value| Some(Tier { above, rates: MODELS_DEV.rates(rates, "", Some(cost))? });
    let tiers = match cost["tiers"].as_array() {
        Some(tiers) => tiers.iter().filter_map(|rates| tier(rates["tier"]["size"].as_u64()?, rates)).collect(),
        None => Vec::from_iter(tier(200_000, &cost["context_over_200k"])),
    };
    let fast = MODELS_DEV.rates(&entry["experimental"]["modes"]["fast"]["cost"], "", None);
    Some(Offer::new(provider, format!("{provider}/{id}"), MODELS_DEV.rates(cost, "", None)?, fast, tiers))
}

impl Offer {
    fn new(provider: &str, id: String, ordinary: Rates, fast: Option<Rates>, mut tiers: Vec<Tier>) -> Offer {
        tiers.sort_by_key(|tier| tier.above);
        Offer { provider: provider.to_lowercase(), id: id.to_lowercase(), model: Listing::new(ordinary, fast, tiers) }
    }
}

impl RateKeys {
    /// The rates whose keys end in `suffix`. A higher tier takes what it leaves out from `base`, and cached tokens
    /// without any rate cost as much as other input.
    fn rates(&self, fields: &Value, suffix: &str, base: Option<&Value>) -> Option<Rates> {
        let own = |key: &str| fields[format!("{key}{suffix}")].as_f64();
        let listed = |key: &str| own(key).or_else(|| base?[key].as_f64());
        // Rounding drops the noise of the multiplication, so that equal prices compare equal.
        let amount = |rate: f64| Amount::try_from((rate * self.factor * 1e9).round() / 1e9).ok();
        let input = own(self.input)?;
        let cache_write = listed(self.cache_write).unwrap_or(input);
        Some(Rates {
            input: amount(input)?,
            output: amount(listed(self.output)?)?,
            cache_write_5m: amount(cache_write)?,
            cache_write_1h: amount(self.cache_write_1h.and_then(listed).unwrap_or(cache_write))?,
            cache_read: amount(self.cache_read.iter().find_map(|key| listed(key)).unwrap_or(input))?,
        })
    }
}
