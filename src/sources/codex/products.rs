//! The lines that a tool call changes, and the commits that it makes.

use std::path::Path;

use super::{line::Item, text, tools};
use crate::{
    model::fact::{Aim, Evidence, Lines, ToolKind},
    sources::{commits, text::ToolInput},
};

/// Of a tool that the model called itself. `directory` is the thread's.
pub fn aim(tool: &str, input: &str, directory: Option<&str>) -> Option<Aim> {
    may_produce(tool, input).then(|| aim_of(&text::input(tool, input), directory))?
}

/// Of a tool that a script called.
pub fn nested_aim(tool: &str, input: &str, item: &Item, directory: Option<&str>) -> Option<Aim> {
    let own_directory = item.directory.get().map(|address| address.trim_start_matches("file://"));
    may_produce(tool, input).then(|| aim_of(&text::input_in(item), own_directory.or(directory)))?
}

pub fn evidence(printed: &str) -> Option<Box<Evidence>> {
    commits::evidence(commits::printed(printed), printed).map(Box::new)
}

fn may_produce(tool: &str, input: &str) -> bool {
    tool == tools::PATCH || (tools::kind(tool) == ToolKind::Shell && commits::may_produce(input))
}

fn aim_of(input: &ToolInput, directory: Option<&str>) -> Option<Aim> {
    let Some(command) = &input.command else {
        let lines = input.patched.iter().flat_map(|change| &change.hunks).flat_map(|hunk| &hunk.lines);
        let count = |sign| lines.clone().filter(|line| line.starts_with(sign)).count() as u64;
        return Some(Aim::Edit(Lines { added: count('+'), removed: count('-') }));
    };
    let named = input.fields.iter().find(|(field, _)| field == "workdir");
    let named = named.map(|(_, named)| Path::new(directory.unwrap_or_default()).join(named));
    commits::aim(command, named.as_deref().and_then(Path::to_str).or(directory))
}
