//! The config files: the system's, and over it the user's.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use etcetera::BaseStrategy;
use toml::{Table, Value};

use super::{Flags, Options, flags::takes};
use crate::{
    base::{LARGEST_SETTINGS_FILE, PROGRAM, read_text},
    guard::Budgets,
    model::{pricing::ImportedPrices, text::plain},
};

const NAME: &str = "config.toml";

const LARGEST_IMPORTED_PRICES: u64 = 16 << 20;

#[derive(Clone, Debug)]
pub struct ConfigFile {
    pub path: PathBuf,
    /// The user named it, so it must exist.
    pub is_named: bool,
}

impl ConfigFile {
    /// The lowest first. The last one is the user's to edit.
    pub(super) fn all(given: &Options, base: &impl BaseStrategy) -> Vec<ConfigFile> {
        let named = |path: &PathBuf| ConfigFile { path: path.clone(), is_named: true };
        let mut files = vec![given.system_config.as_ref().map_or_else(|| ConfigFile::usual(&system_folder()), named)];
        files.extend(given.config.iter().map(named));
        files.extend(given.config.is_empty().then(|| ConfigFile::usual(&base.config_dir())));
        files
    }

    /// The user's usual file, if `--config` has taken its place.
    pub(super) fn replaced(files: &[ConfigFile], base: &impl BaseStrategy) -> Option<ConfigFile> {
        let usual = ConfigFile::usual(&base.config_dir());
        files.iter().all(|file| file.path != usual.path).then_some(usual)
    }

    /// One of its tables, of a file whose other faults do not matter.
    pub fn table(&self, name: &str) -> Result<Option<Value>> {
        let text = if self.path.is_file() { self.text()? } else { None };
        let Some(text) = text.filter(|text| text.contains(name)) else { return Ok(None) };
        Ok(text.parse::<Table>().map_err(|error| explain(&error, &text, &self.path))?.remove(name))
    }

    /// What it says of privacy, as far as that can be told of a file that may have a fault there.
    pub(super) fn privacy_text(&self) -> Option<String> {
        let text = self.text().ok()??;
        text[text.find("privacy").or(text.find("keep_local"))?..].split("\n[").next().map(|part| part.trim().into())
    }

    fn usual(folder: &Path) -> ConfigFile {
        ConfigFile { path: folder.join(PROGRAM).join(NAME), is_named: false }
    }

    /// `None` only if there is plainly no such file: one that cannot be read may hold budgets.
    fn text(&self) -> Result<Option<String>> {
        let name = self.path.display();
        let nearest = self.path.ancestors().find(|path| path.symlink_metadata().is_ok()).unwrap_or(&self.path);
        if let (Ok(target), Ok(false)) = (fs::read_link(nearest), nearest.try_exists()) {
            let (link, target) = (nearest.display(), target.display());
            return Err(anyhow!("cannot read the config {name}: {link} is a link to {target}, which does not exist"));
        }
        match fs::metadata(&self.path) {
            _ if self.is_named => {}
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                // As Notepad saves it, while Windows hides the ending.
                let misnamed = self.path.with_added_extension("txt");
                ensure!(!misnamed.exists(), "{} is not read under that name; rename it to {NAME}", misnamed.display());
                return Ok(None);
            }
            // Opening a pipe could wait forever.
            Ok(file) => ensure!(file.is_file(), "cannot read the config {name}: it is no regular file"),
            Err(_) => {}
        }
        read_text(&self.path, LARGEST_SETTINGS_FILE).context("config").map(Some)
    }
}

/// Where device management can put a file.
fn system_folder() -> PathBuf {
    match env::consts::OS {
        "macos" => "/Library/Application Support".into(),
        "windows" => env::var_os("ProgramData").unwrap_or(r"C:\ProgramData".into()).into(),
        _ => "/etc".into(),
    }
}

/// A key of a later file replaces that of an earlier one, but the budgets of all files hold. What the `replaced` file
/// keeps local stays so.
pub(super) fn read(files: &[ConfigFile], replaced: Option<&ConfigFile>, home: &Path) -> Result<Options> {
    let privacy = replaced.map(|file| file.table("privacy")).transpose()?.flatten();
    let (mut merged, mut budgets) =
        (Table::from_iter(privacy.map(|table| ("privacy".into(), table))), Budgets::default());
    for file in files {
        let Some(text) = file.text()? else { continue };
        // Only a file on its own can say on which line a mistake is.
        let own = toml::from_str::<Options>(&text).map_err(|error| explain(&error, &text, &file.path))?;
        budgets = budgets.and(own.budgets);
        let mut table = text.parse()?;
        resolve_paths(&mut table, file.path.parent().unwrap_or(Path::new("")), home);
        merge(&mut merged, table);
    }
    let mut options: Options = merged.try_into().context("the config files do not fit together")?;
    options.projects = options.projects.at_home(&home.to_string_lossy());
    let real_path = |path: &str| Some(fs::canonicalize(path).ok()?.to_string_lossy().into_owned());
    options.privacy = options.privacy.resolved(&home.to_string_lossy(), real_path);
    Ok(Options { budgets, ..options })
}

fn merge(lower: &mut Table, upper: Table) {
    for (key, value) in upper {
        match (lower.get_mut(&key), value) {
            (Some(Value::Table(lower)), Value::Table(upper)) => merge(lower, upper),
            // No file lets out what another keeps local.
            (Some(lower), upper) if key == "keep_local" => {
                let list = |value: &Value| value.as_array().cloned().unwrap_or_else(|| vec![value.clone()]);
                *lower = [list(lower), list(&upper)].concat().into();
            }
            (_, value) => drop(lower.insert(key, value)),
        }
    }
}

/// A path may begin with `~`, and is otherwise relative to its file's folder.
fn resolve_paths(table: &mut Table, folder: &Path, home: &Path) {
    let all = Flags::all();
    for flag in all.get_arguments().filter(|flag| takes::<PathBuf>(flag)) {
        let key = flag.get_id().as_str();
        let value = match Flags::table_of(&all, flag) {
            Some(name) => table.get_mut(&name).and_then(|inner| inner.get_mut(key)),
            None => table.get_mut(key),
        };
        let values = match value {
            Some(Value::Array(values)) => values.as_mut_slice(),
            one => one.map_or(&mut [][..], std::slice::from_mut),
        };
        for value in values {
            let path = Path::new(value.as_str().unwrap_or_default());
            let resolved = path.strip_prefix("~").map_or_else(|_| folder.join(path), |inner| home.join(inner));
            *value = resolved.to_string_lossy().into_owned().into();
        }
    }
}

/// The library's own message quotes the line, which can hold a secret.
fn explain(error: &toml::de::Error, text: &str, path: &Path) -> anyhow::Error {
    let line = error.span().map_or(1, |span| text.as_bytes()[..span.start].split(|&byte| byte == b'\n').count());
    let message = error.message().replace("expected f64", "expected a number");
    let message = match message.strip_prefix("invalid type: string ").and_then(|rest| rest.rsplit_once(", expected")) {
        Some((_value, expected)) => format!("a string, but expected{expected}"),
        None => message.to_owned(),
    };
    let hint = text.lines().nth(line - 1).map_or("", paste_hint);
    anyhow!("{}, line {line}: {}{hint}", path.display(), plain(&message))
}

/// Names what a paste from a web page or a chat brings along, since the error cannot show the line.
fn paste_hint(line: &str) -> &'static str {
    if line.starts_with("```") {
        "; remove the Markdown fence"
    } else if line.contains(['\u{a0}', '\u{200b}', '\u{202f}']) {
        "; the line holds a no-break or invisible space, so type its spaces anew"
    } else if line.contains(['“', '”', '„', '‘', '’']) {
        "; the line holds curly quotes, and TOML takes only straight ones"
    } else {
        ""
    }
}

/// Where `prices import` keeps what it has taken.
pub fn imported_prices_file(config_file: &Path) -> PathBuf {
    config_file.with_file_name("imported-prices.json")
}

/// Those beside the last config file that has any.
pub fn read_imported_prices(files: &[ConfigFile]) -> Result<ImportedPrices> {
    let found = files.iter().rev().map(|file| imported_prices_file(&file.path)).find(|file| file.exists());
    let Some(file) = found else { return Ok(ImportedPrices::default()) };
    serde_json::from_str(&read_text(&file, LARGEST_IMPORTED_PRICES)?)
        .with_context(|| format!("{} is damaged; delete it, and run `{PROGRAM} prices import` again", file.display()))
}
