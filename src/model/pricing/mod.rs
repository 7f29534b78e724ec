//! Usage to money, at the rates of each call's day and endpoint. An unknown model is never guessed.

mod billing;
mod catalog;
mod charge;
mod cheaper;
mod contract;
mod import;
mod listing;
mod model_id;
mod provider;
mod stand_in;
mod table;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, LazyLock, OnceLock},
};

use anyhow::{Result, bail};
use billing::Billings;
pub use billing::{Billing, BillingIndex};
pub use charge::{Charge, Terms, TokenRates};
pub use contract::Contract;
pub use import::{Import, ImportedPrices};
use listing::Listing;
pub use model_id::normalize;
pub use provider::{Cached, Endpoint, FIVE_MINUTES, HOUR, Provider};
use serde::Serialize;
pub use stand_in::{cost_or_stand_in, stand_in_rates};
pub use table::{Amount, PriceTable, Rates};

use crate::model::units::{Key, named};

#[derive(Clone, Debug, Serialize)]
pub struct Prices {
    /// Shared, since each empty tree starts with a copy of the built-in prices.
    models: Arc<BTreeMap<String, Listing>>,
    /// For the models that neither the built-in list nor the config has.
    imported: ImportedPrices,
    aliases: BTreeMap<String, String>,
    web_search_usd: f64,
    us_only_multiplier: f64,
    after_discount: Option<f64>,
    regional_endpoints: Option<bool>,
    billings: Billings,
    /// The models whose rates the config has set. No contract applies to them.
    own_models: BTreeSet<String>,
    /// The config gives a discount, or other rates for a listed model.
    are_own: bool,
    /// The answers of [`Prices::alternatives`], worked out on first use.
    #[serde(skip)]
    alternatives: OnceLock<BTreeMap<String, cheaper::Alternatives>>,
}

named!(
    /// Whose prices the costs rest on.
    #[derive(Default)]
    PriceBasis {
        #[default]
        List = "list",
        /// The organisation's, from Claude Code's managed settings.
        Contract = "contract",
        /// The config gives a discount, or other rates for a listed model.
        Own = "own",
    }
);

impl Prices {
    /// The built-in list with the user's own entries laid over it.
    pub fn with(own: &PriceTable) -> Result<Prices> {
        Prices::with_imported(ImportedPrices::default(), own)
    }

    /// The same, with imported prices beneath both.
    pub fn with_imported(imported: ImportedPrices, own: &PriceTable) -> Result<Prices> {
        let mut prices = Prices { imported: imported.with_hour_rates(), ..Prices::default() };
        let listed = (prices.web_search_usd, prices.us_only_multiplier);
        prices.own_models = prices.lay_over(own)?;
        prices.are_own = prices.after_discount.is_some()
            || listed != (prices.web_search_usd, prices.us_only_multiplier)
            || prices.own_models.iter().any(|name| BUILT_IN.models.contains_key(name));
        Ok(prices)
    }

    /// The prices that the coding agent itself counts with. It knows nothing of the config or of imports.
    pub fn without_own(&self) -> Prices {
        Prices { billings: self.billings.clone(), ..Prices::default() }
    }

    /// The name under which a model is priced and shown.
    pub fn name(&self, id: &str) -> String {
        let name = model_id::normalize(id);
        let listed = |name: &String| self.aliases.get(name).or(self.models.get_key_value(name).map(|(name, _)| name));
        let respelled = || model_id::respellings(&name).iter().find_map(listed);
        listed(&name).or_else(respelled).cloned().unwrap_or(name)
    }

    pub fn knows(&self, name: &str) -> bool {
        self.listing(name).is_some() || self.contracts().any(|contract| contract.rates(name, name).is_some())
    }

    /// Differs whenever any price does. It is stored, so it rests on the prices' serialised form.
    pub fn fingerprint(&self) -> Key {
        Key::of(postcard::to_stdvec(self).expect("maps and numbers can be serialised"))
    }

    fn listing(&self, name: &str) -> Option<&Listing> {
        let imported = || {
            // The config's entry for `glm-4.6` also amends the imported price that `z-ai/glm-4.6` leads to.
            let (found_as, imported) = self.imported.find(name)?;
            Some(self.models.get(found_as).unwrap_or(imported))
        };
        self.models.get(name).or_else(imported).or_else(|| self.models.get(model_id::openai_model(name)?))
    }

    /// Returns the names of the models whose rates the table has changed.
    fn lay_over(&mut self, table: &PriceTable) -> Result<BTreeSet<String>> {
        self.web_search_usd = table.web_search_usd.map_or(self.web_search_usd, |usd| usd.0);
        self.us_only_multiplier = table.us_only_multiplier.map_or(self.us_only_multiplier, |factor| factor.0);
        self.after_discount = table.discount_percent.map(|percent| 1.0 - percent.0 / 100.0).filter(|&left| left < 1.0);
        self.regional_endpoints = table.regional_endpoints;
        let mut changed = BTreeSet::new();
        for (id, entry) in &table.models {
            // All five rates under a gateway's spelling are that gateway's price, and leave the model's own alone.
            let spelled = model_id::normalize(id);
            let name = if entry.is_whole() && !self.aliases.contains_key(&spelled) { spelled } else { self.name(id) };
            let known = if entry.is_whole() { self.models.get(&name) } else { self.listing(&name) };
            let listing = Listing::amended(id, entry, known)?;
            changed.extend((known != Some(&listing)).then(|| name.clone()));
            Arc::make_mut(&mut self.models).insert(name, listing);
        }
        for (alias, target) in &table.aliases {
            let name = self.name(target);
            if !self.knows(&name) {
                bail!("the alias {alias:?} names {target:?}, which has no price; add [prices.models.{target:?}]");
            }
            self.aliases.insert(model_id::normalize(alias), name);
        }
        Ok(changed)
    }
}

/// Every empty tree has these, and parsing them takes longer than building a small tree.
static BUILT_IN: LazyLock<Prices> = LazyLock::new(|| {
    let mut prices = Prices {
        models: Arc::default(),
        imported: ImportedPrices::default(),
        aliases: BTreeMap::new(),
        web_search_usd: 0.0,
        us_only_multiplier: 1.0,
        after_discount: None,
        regional_endpoints: None,
        billings: Billings::default(),
        own_models: BTreeSet::new(),
        are_own: false,
        alternatives: OnceLock::new(),
    };
    let table = toml::from_str(include_str!("prices.toml")).expect("the built-in prices can be parsed");
    prices.lay_over(&table).expect("the built-in prices are valid");
    prices
});

impl Default for Prices {
    fn default() -> Prices {
        BUILT_IN.clone()
    }
}

impl PriceBasis {
    /// To follow an amount.
    pub fn phrase(self) -> &'static str {
        match self {
            PriceBasis::List => "at list price",
            PriceBasis::Contract => "at your organisation's contracted rates",
            PriceBasis::Own => "at the prices in your config",
        }
    }
}

/// Says that a model is unknown, with the lines that give it a price. They are comments, so that pasting them as they
/// are neither makes the model free nor breaks the config.
pub fn unpriced_warning(name: &str, config_file: &std::path::Path) -> String {
    let rates = ["input", "output", "cache_write_5m", "cache_write_1h", "cache_read"].map(|key| format!("# {key} = ?"));
    format!(
        "{name} has no price, so its tokens are counted as unpriced. Map it to a known model under [prices.aliases], or \
         add these lines to {} without the #, and with its rates in US dollars per million tokens:\n\
         # [prices.models.{}]\n{}",
        config_file.display(),
        serde_json::json!(name),
        rates.join("\n")
    )
}
