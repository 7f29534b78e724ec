//! Agent definitions: Markdown files whose front matter names the type.

use std::{collections::BTreeSet, fs, path::Path};

use super::name;
use crate::{base::read_head, model::units::Str};

/// Teammates, older releases and agents without a meta file do not say whether they are built in.
pub const BUILTIN_TYPES: [&str; 10] = [
    "general-purpose",
    "Explore",
    "Plan",
    "claude",
    "claude-code-guide",
    "statusline-setup",
    "output-style-setup",
    "fork",
    "workflow-subagent",
    "warmup",
];

/// The agent types that a `.claude` folder defines.
pub fn installed_agents(claude: &Path) -> BTreeSet<Str> {
    let mut types = BTreeSet::new();
    collect(&claude.join("agents"), 4, &mut types);
    types
}

fn collect(folder: &Path, levels: u8, types: &mut BTreeSet<Str>) {
    for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
        if path.extension().is_some_and(|ending| ending == "md") {
            types.extend(read_head(&path, 64 << 10).and_then(|head| definition_name(&String::from_utf8_lossy(&head))));
        } else if levels > 0 {
            collect(&path, levels - 1, types);
        }
    }
}

/// The type that a definition file defines, if it is one.
fn definition_name(text: &str) -> Option<Str> {
    let mut lines = text.trim_start_matches('\u{feff}').trim_start().lines().map(str::trim_end);
    lines.next().filter(|&first| first == "---")?;
    let value = lines.take_while(|&line| line != "---").find_map(|line| line.strip_prefix("name:"))?;
    let value = value.split_once(" #").map_or(value, |(value, _comment)| value);
    Some(name(value.trim().trim_matches(['"', '\''])))
}
