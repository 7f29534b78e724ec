//! What Claude Code's settings say about prices: an organisation's `modelPricing`, and Vertex's region.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use itertools::Itertools;
use serde_json::Value;

use super::plugins::{MANAGED_FOLDER, document};
use crate::model::{
    fact::CodingAgent,
    pricing::{Amount, Billing, Contract, Prices, Rates},
};

const BEHAVIOR: &str = "managedSourcesBehavior";

/// The managed settings on this machine. Like Claude Code, it passes over a file, a row or a multiplier that is not valid.
pub struct Policy {
    /// The operating system's policy, and then the files. Within each, the document that wins comes first.
    sources: [Vec<Value>; 2],
}

impl Policy {
    pub fn of_machine() -> Policy {
        Policy::new(system_policy(), Path::new(MANAGED_FOLDER))
    }

    pub fn new(system_policy: Option<Value>, managed_folder: &Path) -> Policy {
        let files = managed_files(managed_folder).iter().filter_map(|file| document(file)).collect();
        Policy { sources: [Vec::from_iter(system_policy), files] }
    }

    /// Gives each of Claude Code's folders the rates that Claude Code applies in it.
    pub fn apply(&self, prices: Prices, homes: impl IntoIterator<Item = PathBuf>) -> Prices {
        let homes: BTreeSet<PathBuf> = homes.into_iter().collect();
        let of_folders = homes.into_iter().map(|home| {
            let [remote, own] = ["remote-settings.json", "settings.json"].map(|name| document(&home.join(name)));
            (home.to_string_lossy().into_owned(), self.billing(remote, own))
        });
        prices.under(self.billing(None, None), of_folders)
    }

    /// `remote` is from the organisation's server. Only the first source that sets anything counts, unless it says to merge.
    fn billing(&self, remote: Option<Value>, own: Option<Value>) -> Billing {
        let mut sources = vec![remote.as_slice(), &self.sources[0], &self.sources[1]];
        let documents = sources.iter().copied().flatten().chain(&own);
        let regional_endpoints =
            uses_vertex_regions(documents.filter_map(|settings| settings["env"].as_object()).flatten());
        sources.retain(|source| source.iter().any(sets_a_policy));
        let behavior = sources.first().and_then(|first| first.iter().find_map(|one| one[BEHAVIOR].as_str()));
        sources.truncate(if behavior == Some("merge") { usize::MAX } else { 1 });
        let managed: Vec<&Value> = sources.into_iter().flatten().collect();
        Billing { contract: contract(&managed), regional_endpoints }
    }
}

/// `None` unless one answer holds for all models. Of two values of a variable, the first wins.
fn uses_vertex_regions<'s>(variables: impl Iterator<Item = (&'s String, &'s Value)>) -> Option<bool> {
    let variables: Vec<_> = variables.unique_by(|(name, _)| *name).collect();
    let values =
        |is_named: fn(&str) -> bool| variables.iter().filter(move |(name, _)| is_named(name)).map(|(_, value)| *value);
    let is_regional = values(|name| name == "CLOUD_ML_REGION").next()?.as_str()? != "global";
    let uses_bedrock = values(|name| name == "CLAUDE_CODE_USE_BEDROCK").any(|value| value != "" && value != "0");
    let mut of_models = values(|name| name.starts_with("VERTEX_REGION_"));
    (!uses_bedrock && of_models.all(|region| (region != "global") == is_regional)).then_some(is_regional)
}

fn sets_a_policy(settings: &Value) -> bool {
    let is_control = |key: &str| [BEHAVIOR, "wslInheritsWindowsSettings"].contains(&key);
    settings.as_object().is_some_and(|keys| keys.iter().any(|(key, value)| !is_control(key) && !value.is_null()))
}

/// The user's configuration profile, or else the device's.
#[cfg(target_os = "macos")]
fn system_policy() -> Option<Value> {
    let folder = Path::new("/Library/Managed Preferences");
    let mut folders = std::env::var_os("USER").map(|user| folder.join(user)).into_iter().chain([folder.into()]);
    folders.find_map(|folder| plist::from_file(folder.join("com.anthropic.claudecode.plist")).ok())
}

/// Claude Code takes no prices from the user's own part of the registry.
#[cfg(windows)]
fn system_policy() -> Option<Value> {
    let key = windows_registry::LOCAL_MACHINE.open(r"SOFTWARE\Policies\ClaudeCode").ok()?;
    serde_json::from_str(&key.get_string("Settings").ok()?).ok()
}

#[cfg(not(any(target_os = "macos", windows)))]
fn system_policy() -> Option<Value> {
    None
}

/// The one that wins comes first.
fn managed_files(folder: &Path) -> Vec<PathBuf> {
    let drop_ins = fs::read_dir(folder.join("managed-settings.d")).into_iter().flatten().flatten();
    let visible = drop_ins.filter(|file| !file.file_name().to_string_lossy().starts_with('.'));
    let mut files: Vec<PathBuf> = visible.map(|file| file.path()).collect();
    files.retain(|file| file.extension().is_some_and(|ending| ending == "json"));
    files.sort();
    files.into_iter().rev().chain([folder.join("managed-settings.json")]).collect()
}

fn contract(managed: &[&Value]) -> Option<Contract> {
    let pricings = || managed.iter().map(|settings| &settings["modelPricing"]);
    let is_valid = |factor: &f64| 0.0 < *factor && *factor <= 10.0;
    let multiplier = pricings().find_map(|pricing| pricing["multiplier"].as_f64().filter(is_valid)).unwrap_or(1.0);
    let overrides = pricings().filter_map(|pricing| pricing["overrides"].as_object()).flatten();
    let rows: Vec<_> = overrides.filter_map(|(id, row)| Some((id.clone(), rates(row)?))).collect();
    (multiplier != 1.0 || !rows.is_empty()).then_some(Contract {
        coding_agent: CodingAgent::ClaudeCode,
        multiplier,
        rows,
    })
}

fn rates(row: &Value) -> Option<Rates> {
    let rate = |key: &str| row[key].as_f64().filter(|rate| (0.0..=10_000.0).contains(rate)).map(Amount);
    Some(Rates {
        input: rate("input")?,
        output: rate("output")?,
        cache_write_5m: rate("cacheWrite")?,
        cache_write_1h: rate("cacheWrite")?,
        cache_read: rate("cacheRead")?,
    })
}
