//! The lines that a tool call changes, and the commits that it makes.

use std::borrow::Cow;

use super::{
    json::{self, Content, Fields, Loose, Object, Raw, Text, fields},
    line::{Block, Line, ToolUseResult},
    name,
};
use crate::{
    model::{
        fact::{Aim, Evidence, FactKind, Lines, PrintedCommit, ToolKind},
        units::Map,
    },
    sources::commits,
};

fields! {
    struct Input<'a> {
        "command" command: Text<'a>,
        "old_string" old_string: Option<Raw<'a>>,
        "new_string" new_string: Option<Raw<'a>>,
        "content" content: Option<Raw<'a>>,
        "new_source" new_source: Option<Raw<'a>>,
        "edits" edits: Option<Raw<'a>>,
    }

    struct Hunk<'a> {
        "lines" lines: Loose<Vec<Option<Raw<'a>>>>,
    }

    struct GitOperation<'a> {
        "commit" commit: Object<RecordedCommit<'a>>,
    }

    struct RecordedCommit<'a> {
        "sha" sha: Text<'a>,
        "kind" kind: Text<'a>,
        "branch" branch: Text<'a>,
    }
}

pub fn aim(line: &Line, kind: ToolKind, input: &str) -> Option<Aim> {
    let decoded = || json::decode::<Fields<Input>>(input).0.map(|Fields(input)| input);
    match kind {
        ToolKind::Edit => {
            let input = decoded()?;
            // Up to 1.0, one call can hold several edits.
            let edits = json::decode::<Vec<Object<Input>>>(input.edits.map_or("[]", Raw::get));
            Some(Aim::Edit(edits.items().iter().filter_map(Object::get).chain([&input]).map(edited).sum()))
        }
        ToolKind::Shell if commits::may_produce(input) => commits::aim(decoded()?.command.get()?, line.cwd.get()),
        _ => None,
    }
}

/// The files of waited-for agents have no `toolUseResult`, and that of a failed command is only its text.
pub fn evidence(line: &Line, result: &Block) -> Option<Evidence> {
    let note = line.tool_use_result.get();
    if let Some(patch) = note.and_then(|note| note.structured_patch) {
        return patched(patch).map(Evidence::Edited);
    }
    // The model is given only the start of a long output, such as that of the tests which a commit sets off.
    let output = note.map_or(result.content, |note| note.stdout.or(note.git_operation.and(result.content)))?.get();
    let output = text_if_telling(output);
    let mut printed = commits::printed(&output);
    let operation: Object<GitOperation> =
        json::decode(note.and_then(|note| note.git_operation).map_or("null", Raw::get));
    if let Some(recorded) = operation.get().and_then(|operation| operation.commit.get()) {
        let (hash, branch) = (name(recorded.sha.get()?), recorded.branch.get().map(name));
        if printed.is_empty() {
            printed.push(PrintedCommit { hash, branch, ..PrintedCommit::default() });
        }
        printed[0].amends = Some(recorded.kind.is("amended"));
    }
    commits::evidence(printed, &output)
}

/// Of a result of `TaskOutput`, or of `BashOutput` before it.
pub fn printed_in_background(note: &ToolUseResult) -> Option<FactKind> {
    let (task, output) = match note.task.get() {
        Some(task) => (task.task_id.get().filter(|_| task.task_type.is("local_bash"))?, task.output?),
        None => (note.shell_id.get()?, note.stdout?),
    };
    let commits = commits::printed(&text_if_telling(output.get()));
    (!commits.is_empty()).then(|| FactKind::Printed { task: name(task), commits })
}

/// Empty unless the output may show a commit or a pull request, since decoding takes long.
fn text_if_telling(output: &str) -> Cow<'_, str> {
    if !commits::may_show_product(output) {
        return Cow::default();
    }
    let text = |block: &Object<Block>| Some(json::decode::<Cow<str>>(block.get()?.text?.get()).0?.into_owned());
    match json::decode::<Content<Object<Block>>>(output).0 {
        Some(Content::Text(text)) => text,
        Some(Content::Blocks(blocks)) => blocks.iter().filter_map(text).collect::<Vec<_>>().join("\n").into(),
        None => Cow::default(),
    }
}

/// An edit repeats the lines around what it changes. Those stand in both of its texts, and do not count.
fn edited(input: &Input) -> Lines {
    let mut before: Map<&str, u64> = Map::default();
    input.old_string.into_iter().flat_map(Raw::lines).for_each(|line| *before.entry(line).or_default() += 1);
    let after = input.new_string.or(input.content).or(input.new_source).into_iter().flat_map(Raw::lines);
    let is_new = |line: &&str| before.get_mut(*line).filter(|left| **left > 0).map(|left| *left -= 1).is_none();
    Lines { added: after.filter(is_new).count() as u64, removed: before.values().sum() }
}

/// `None` for a new file, whose patch is empty.
fn patched(patch: Raw) -> Option<Lines> {
    let hunks = json::decode::<Vec<Object<Hunk>>>(patch.get());
    let lines = hunks.items().iter().filter_map(Object::get).flat_map(|hunk| hunk.lines.items()).flatten();
    let count = |start| lines.clone().filter(|line| line.get().starts_with(start)).count() as u64;
    Some(Lines { added: count("\"+"), removed: count("\"-") }).filter(|lines| lines.changed() > 0)
}
