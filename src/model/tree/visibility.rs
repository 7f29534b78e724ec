//! Which of the store's facts a process may show, and which it may send.

use std::{collections::BTreeSet, path::Path};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de::Error};

use super::{
    Context, Location,
    project_names::{PathPattern, path_parts},
};
use crate::model::units::{Key, Str};

/// The store's number for a coding agent's folder, such as `~/.claude`.
pub type FolderId = i64;

/// The default withholds nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Visibility {
    /// Folders that this process does not follow. Nothing of them is sent.
    pub unfollowed: BTreeSet<FolderId>,
    /// Those of them that can still be asked for. The others are gone, so their history shows in every report.
    pub hidden: BTreeSet<FolderId>,
    /// The last folder that was judged.
    pub last_folder: Option<FolderId>,
    pub privacy: Privacy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permission {
    Granted,
    Denied,
    /// The facts are newer than the context. A later context will tell.
    Undecided,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Privacy {
    /// Projects that stay in local reports, and out of all that is sent or scraped: each a name, or a folder's path
    #[schemars(with = "Vec<String>")]
    #[serde(deserialize_with = "entries")]
    keep_local: Vec<LocalProject>,
    /// The user's home folder.
    #[serde(skip)]
    home: String,
}

/// One entry of `keep_local`. Case is ignored, so that a slip in it sends nothing.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
struct LocalProject {
    text: String,
    patterns: Vec<PathPattern>,
    is_path: bool,
}

impl Context {
    /// The same context for trees that leave the machine. They lack all that may not.
    pub fn for_sending(&self) -> Context {
        Context { is_for_sending: true, ..self.clone() }
    }

    pub fn may_read_folder(&self, folder: FolderId) -> Permission {
        let Visibility { unfollowed, hidden, last_folder, .. } = &*self.visibility;
        if self.is_for_sending && last_folder.is_some_and(|last| folder > last) {
            return Permission::Undecided;
        }
        let withheld = if self.is_for_sending { unfollowed } else { hidden };
        if withheld.contains(&folder) { Permission::Denied } else { Permission::Granted }
    }

    /// Whether the sessions that worked in this directory may leave the machine.
    pub fn may_send_directory(&self, directory: &str) -> Permission {
        let entries = &self.visibility.privacy.keep_local;
        if entries.iter().any(|entry| entry.covers(directory, self)) {
            Permission::Denied
        } else if entries.is_empty() || self.definitions.projects.contains_key(directory) {
            Permission::Granted
        } else {
            Permission::Undecided
        }
    }

    /// Differs whenever other facts may be withheld than before.
    pub fn withheld_fingerprint(&self) -> Key {
        let Visibility { unfollowed, hidden, privacy, .. } = &*self.visibility;
        let key = unfollowed.iter().fold(Key(0), |key, id| key.and(*id as u64).and(hidden.contains(id).into()));
        privacy.keep_local.iter().fold(key, |key, entry| key.with(&entry.text).and(self.project_names.fingerprint().0))
    }

    /// The entries of `keep_local` that cover no known project, as a misspelt one would not.
    pub fn idle_privacy_entries(&self) -> impl Iterator<Item = &str> {
        let is_idle = |entry: &&LocalProject| !self.definitions.projects.keys().any(|known| entry.covers(known, self));
        self.visibility.privacy.keep_local.iter().filter(is_idle).map(|entry| &*entry.text)
    }
}

impl Visibility {
    /// Whether reports and budgets may count work that must not be sent.
    pub fn withholds_shown_work(&self) -> bool {
        !self.privacy.is_empty() || self.unfollowed != self.hidden
    }
}

impl Privacy {
    pub fn is_empty(&self) -> bool {
        self.keep_local.is_empty()
    }

    /// For a process that has no store. Where there is one, [`Context::may_send_directory`] knows more.
    pub fn keeps_local(&self, Location { project, directory }: &Location) -> bool {
        let directory = directory.as_deref().unwrap_or_default();
        self.keep_local.iter().any(|entry| entry.covers_with_names(directory, &self.home, [project.clone()]))
    }

    /// Puts the home folder in the place of each leading `~`. Transcripts name a directory with its links followed, so
    /// a path also covers what `real_path` gives for it.
    pub fn resolved(mut self, home: &str, real_path: impl Fn(&str) -> Option<String>) -> Privacy {
        for entry in self.keep_local.iter_mut().filter(|entry| entry.is_path) {
            let written = entry.text.strip_prefix('~').map_or(entry.text.clone(), |rest| format!("{home}{rest}"));
            // A path with a * in it is no file's, but the folder before that can be a link.
            let fixed = written.find('*').map_or(written.len(), |star| written[..star].rfind(['/', '\\']).unwrap_or(0));
            let real = real_path(&written[..fixed]).map(|real| format!("{real}{}", &written[fixed..]));
            entry.patterns = real.iter().chain([&written]).map(|path| pattern_of(path)).collect();
        }
        Privacy { home: home.to_owned(), ..self }
    }
}

impl LocalProject {
    /// A name covers a project under the user's own name for it, and under the one that it would have without. It
    /// also covers all below a folder of that name, where a session outside a repository is a project of its own.
    fn covers(&self, directory: &str, context: &Context) -> bool {
        let names = [context.project_name(directory), context.definitions.project_name(directory)];
        self.covers_with_names(directory, &context.visibility.privacy.home, names)
    }

    fn covers_with_names(&self, directory: &str, home: &str, names: impl IntoIterator<Item = Str>) -> bool {
        let matches = |text: &str| self.patterns.iter().any(|pattern| pattern.covers(&text.to_lowercase()).is_some());
        if self.is_path {
            return matches(directory);
        }
        let below_home = Path::new(directory).strip_prefix(home).ok().and_then(Path::to_str);
        path_parts(below_home.unwrap_or(directory)).any(matches) || names.into_iter().any(|name| matches(&name))
    }
}

impl TryFrom<String> for LocalProject {
    type Error = String;

    fn try_from(text: String) -> Result<LocalProject, String> {
        let text = without_globs(text.trim()).to_owned();
        let is_path = text.contains(['/', '\\']) || text.starts_with('~') || text == "." || text == "..";
        let problem = match is_path {
            true => PathPattern::problem(&text),
            false if text.is_empty() => Some("is empty"),
            false if text.contains(char::is_control) => PathPattern::problem(&text),
            false => (text.matches('*').count() > 1).then_some("has more than one *"),
        };
        match problem {
            Some(problem) => Err(format!("{text:?} in keep_local {problem}")),
            None => Ok(LocalProject { patterns: vec![pattern_of(&text)], text, is_path }),
        }
    }
}

/// One entry need not stand in a list.
fn entries<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<LocalProject>, D::Error> {
    let list = match toml::Value::deserialize(from)? {
        toml::Value::Array(list) => list,
        one => vec![one],
    };
    list.into_iter()
        .map(|entry| entry.try_into().map_err(|error: toml::de::Error| D::Error::custom(error.message())))
        .collect()
}

/// As in a `.gitignore`, `**/name`, `name/` and `folder/*` all mean a whole folder.
fn without_globs(entry: &str) -> &str {
    let folder = ["/**", "/*", "/", r"\**", r"\*"].iter().find_map(|end| entry.strip_suffix(end));
    let folder = folder.filter(|folder| !folder.is_empty()).unwrap_or(entry);
    folder.strip_prefix("**/").unwrap_or(folder)
}

fn pattern_of(text: &str) -> PathPattern {
    PathPattern::new(&text.to_lowercase())
}
