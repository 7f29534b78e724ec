//! A tool call's result, for reading.

use super::{
    json::{self, Content, Fields, Object, Text, fields},
    line::{Block, Line},
    tags,
    tool_input::readable,
};
use crate::sources::text::{Cancellation, Patch, ToolOutput};

/// One of these stands before the words that the user typed on refusing a call.
pub const BEFORE_USERS_WORDS: [&str; 2] = ["user said:", "reason for the rejection:"];
pub const STOPPED_WHILE_RUNNING: &str = "stopped while running";
const PERSISTED: &str = "<persisted-output>";

pub fn tool_output(line: &Line, block: &Block) -> ToolOutput {
    let part = |part: &Block| match part.text {
        Some(text) => readable(text.get()),
        None => format!("[{}]", part.kind.get().unwrap_or("unknown")),
    };
    let text = match block.content.and_then(|raw| json::decode::<Content<Object<Block>>>(raw.get()).0) {
        Some(Content::Text(text)) => text.into_owned(),
        Some(Content::Blocks(parts)) => parts.iter().filter_map(Object::get).map(part).collect::<Vec<_>>().join("\n"),
        None => String::new(),
    };
    let text = without_final_reminders(&text);
    if block.is_error.is_set() {
        return failure(text, line.tool_denial_kind.get());
    }
    ToolOutput {
        text: without_agents_wrapping(text).to_owned(),
        is_in_background: text.starts_with("Command running in background"),
        patch: text.starts_with("File created").then(|| Patch { is_new_file: true, hunks: Vec::new() }),
        ..ToolOutput::default()
    }
}

/// An agent's answer comes with a note on resuming it, or within the tags of `TaskOutput`.
fn without_agents_wrapping(text: &str) -> &str {
    if text.starts_with("<retrieval_status>") && tags::elements(text, "task_type").next() == Some("local_agent") {
        return tags::elements(text, "output").next().unwrap_or(text);
    }
    let is_note = |(_, note): &(&str, &str)| note.ends_with("</usage>") || note.ends_with("if needed)");
    text.rsplit_once("\nagentId: ").filter(is_note).map_or(text, |(answer, _)| answer)
}

/// Only newer releases give a `denial_kind`.
fn failure(text: &str, denial_kind: Option<&str>) -> ToolOutput {
    let text = text.strip_prefix("<tool_use_error>").map_or(text, |error| error.trim_end_matches("</tool_use_error>"));
    let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
    let begins = |starts: &[&str]| starts.iter().any(|start| first.starts_with(start));
    let output = |text: &str, cancellation| ToolOutput { text: text.to_owned(), cancellation, ..ToolOutput::default() };
    if let Some(code) = first.strip_prefix("Exit code ").and_then(|code| code.parse().ok()) {
        ToolOutput { exit_code: Some(code), ..output(rest, None) }
    } else if begins(&["The user doesn't want to", "Permission for this tool use was denied"]) {
        // The rest of that sentence instructs the model.
        let has_run = first.contains(STOPPED_WHILE_RUNNING);
        let cancellation = if has_run { Cancellation::Interrupted } else { Cancellation::Refused };
        let user_said =
            BEFORE_USERS_WORDS.iter().find_map(|mark| Some(text[first.find(mark)? + mark.len()..].trim().into()));
        ToolOutput { user_said, ..output("", Some(cancellation)) }
    } else if denial_kind == Some("interrupted") || begins(&["[Request interrupted"]) {
        output(text, Some(Cancellation::Interrupted))
    } else if denial_kind.is_some() || begins(&["Permission to use ", "Permission for this action", "PreToolUse:"]) {
        output(text, Some(Cancellation::Denied))
    } else {
        output(text, None)
    }
}

/// The model gets a preview of a large output. The record's note, if it is given, holds much more of a command's.
pub fn without_preview_tags(text: String, record: Option<&str>) -> String {
    fields! {
        struct Record<'a> {
            "toolUseResult" result: Object<Note<'a>>,
        }

        struct Note<'a> {
            "stdout" stdout: Text<'a>,
            "stderr" stderr: Text<'a>,
        }
    }
    let Some(inside) = tags::elements(&text, "persisted-output").next().filter(|_| text.starts_with(PERSISTED)) else {
        return text;
    };
    let (notice, rest) = inside.split_once('\n').unwrap_or((inside, ""));
    let preview = rest.trim_start().strip_prefix("Preview").and_then(|rest| Some(rest.split_once('\n')?.1));
    let preview = preview.unwrap_or(rest).trim_end_matches("\n...");
    let record = record.and_then(|record| json::decode::<Fields<Record>>(record).0);
    let note = record.as_ref().and_then(|Fields(record)| record.result.get());
    let streams = note.into_iter().flat_map(|note| [note.stdout.get(), note.stderr.get()]).flatten();
    let noted = streams.collect::<Vec<_>>().join("\n");
    let start = if noted.len() > preview.len() { &noted } else { preview };
    format!("{}\n\n… {notice}", start.trim_end())
}

/// Claude Code appends reminders for the model to what a tool or the user has written.
pub fn without_final_reminders(mut text: &str) -> &str {
    while text.trim_end().ends_with("</system-reminder>")
        && let Some((before, _)) = text.rsplit_once("\n<system-reminder>")
    {
        text = before.trim_end();
    }
    text
}
