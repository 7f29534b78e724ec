//! The words in a line, without Codex's wrapping and without what the API has encrypted.

use std::collections::BTreeMap;

use super::{
    json::{self, Raw, Text, fields, records},
    line::{Content, Item, ItemKind, Line, Mail, Part, Payload, object, unquoted},
    name, patch, tools,
};
use crate::sources::text::{Cancellation, IMAGE, LineText, ToolInput, ToolOutput};

const ENCRYPTED: &str = "[encrypted]";
/// Each ciphertext begins so.
const CIPHERTEXT: &str = "gAAAAA";

fields! {
    struct Failure<'a> {
        "message" message: Text<'a>,
    }

    /// How 0.46 wraps what a tool printed.
    struct Wrapped<'a> {
        "output" output: Text<'a>,
    }
}

/// Lines have no ids, so whichever whole line lies at a place is taken to be the one that was read there.
pub fn line_text(bytes: &[u8]) -> Option<LineText> {
    let mut found: Option<LineText> = None;
    records::split::<Line>(bytes, |line, record| {
        let Some(payload) = line.payload.get() else { return };
        let said = found.get_or_insert_default();
        match (line.kind.get(), payload.item(record, &mut None)) {
            (Some("event_msg"), Some((kind, item))) => read_item(kind, item, said),
            (Some("event_msg"), None) => {
                let failure = payload.error.and_then(|error| object::<Failure>(error.get()));
                said.text.extend(failure.as_ref().and_then(|failure| failure.message.get()));
            }
            (Some("response_item"), _) => read_response_item(payload, said),
            _ => {}
        }
    });
    found
}

/// Of a `UserMessage`.
pub fn prompt(item: &Item) -> String {
    let images = [item.images, item.local_images].into_iter().flatten().map(Raw::item_count).sum();
    format!("{IMAGE}\n").repeat(images) + &joined(&Content::of(item.content.or(item.message)))
}

fn read_response_item(payload: &Payload, said: &mut LineText) {
    let id = name(payload.tool_id().unwrap_or_default());
    match payload.kind.get().unwrap_or_default() {
        "message" => {
            let mail = payload.mail().and_then(|mail| Some(readable(object::<Mail>(&mail)?.content.get()?)));
            said.text = mail.unwrap_or_else(|| joined(&payload.content));
        }
        "agent_message" => {
            let text = joined(&payload.content);
            text.split_once("Payload:\n").map_or(&*text, |(_, body)| body).trim().clone_into(&mut said.text);
        }
        kind if kind.ends_with("_call") => {
            said.inputs.push((id, input(&tools::name_in(payload), payload.tool_input())))
        }
        kind if kind.ends_with("_output") => said.outputs.push((id, output(payload.output))),
        _ => {}
    }
}

fn read_item(kind: ItemKind, item: &Item, said: &mut LineText) {
    let text = |raw: Option<Raw>| raw.map(|raw| readable(raw.get()));
    let (read, printed) = match kind {
        ItemKind::UserMessage => return said.text = prompt(item),
        ItemKind::EnteredReview => return said.text = format!("/review {}", item.hint.get().unwrap_or_default()),
        ItemKind::Command => (input_in(item), text(item.output)),
        ItemKind::FileChange => (input_in(item), text(item.stdout)),
        ItemKind::Mcp => (input("", item.arguments.map_or("", Raw::get)), text(item.result)),
        _ => (ToolInput { message: text(item.prompt), ..ToolInput::default() }, None),
    };
    let (id, exit_code) = (name(item.tool_id().unwrap_or_default()), item.exit_code.0.map(|code| code as i32));
    let cancellation = item.status.is("declined").then_some(Cancellation::Refused);
    let output = ToolOutput { text: printed.unwrap_or_default(), cancellation, ..ToolOutput::default() };
    said.inputs.push((id.clone(), with_gist(read)));
    said.outputs
        .push((id, ToolOutput { exit_code: exit_code.filter(|&code| code != 0 && cancellation.is_none()), ..output }));
}

/// Of a command or a patch.
pub fn input_in(item: &Item) -> ToolInput {
    let patched = item.changes.map(|changes| patch::in_item(changes.get())).unwrap_or_default();
    ToolInput { command: item.command.map(command_line), patched, ..ToolInput::default() }
}

pub fn input(tool: &str, given: &str) -> ToolInput {
    let (text, mut read) = (unquoted(given), ToolInput::default());
    match (object::<BTreeMap<String, Option<Raw>>>(&text), tool) {
        (Some(mut fields), _) => {
            let mut take = |names: &[&str]| names.iter().find_map(|&name| fields.remove(name)?);
            if tools::builtin_kind(tool).is_some() {
                read.command = take(&["cmd", "command"]).map(command_line);
                read.message = take(&["message"]).map(|message| readable(message.get()));
                read.patched = take(&["input"]).map(|given| patch::in_text(&unquoted(given.get()))).unwrap_or_default();
            }
            read.fields = fields.into_iter().filter_map(|(field, raw)| Some((field, readable(raw?.get())))).collect();
        }
        (None, tools::PATCH) => read.patched = patch::in_text(&text),
        (None, _) => read.command = Some(readable(given)).filter(|text| !text.is_empty()),
    }
    with_gist(read)
}

fn with_gist(mut read: ToolInput) -> ToolInput {
    if let [only] = &read.patched[..] {
        read.file = Some(only.path.clone());
    }
    let files = read.patched.iter().map(|change| change.path.as_str()).collect::<Vec<_>>().join(", ");
    let field = |name: &str| read.fields.iter().find(|(field, _)| field == name);
    let field = field("task_name").or(field("target")).or(read.fields.first()).map(|(_, value)| value);
    let message = read.message.as_ref().filter(|&message| message != ENCRYPTED);
    read.gist = read.command.as_ref().or(message).or(field).cloned().unwrap_or(files);
    read
}

pub fn output(given: Option<Raw>) -> ToolOutput {
    let (text, raw) = (joined(&Content::of(given)), given.map_or("", Raw::get));
    let wrapped = object::<Wrapped>(&text).filter(|_| tools::exit_code(raw).is_some());
    let after_heading = text.split_once("\nOutput:\n").filter(|(heading, _)| heading.contains("Wall time"));
    let printed = wrapped.as_ref().and_then(|wrapped| wrapped.output.get()).or(after_heading.map(|(_, rest)| rest));
    let text = printed.unwrap_or(&text).trim_start_matches('\n').to_owned();
    let (exit_code, cancellation) = (tools::exit_code(raw).filter(|&code| code != 0), tools::cancellation(raw));
    ToolOutput { text, exit_code, cancellation, ..ToolOutput::default() }
}

/// A command is a line, or a list of words, which mostly hand a line to a shell.
fn command_line(command: Raw) -> String {
    let Some(words) = json::decode::<Vec<Text>>(command.get()).0 else { return readable(command.get()) };
    match words.iter().filter_map(Text::get).collect::<Vec<_>>()[..] {
        [_, "-lc" | "-c" | "-Command", line] => line.to_owned(),
        ref words => words.join(" "),
    }
}

fn joined(content: &Content) -> String {
    let of_part = |part: &Part| match (part.text, part.kind.get()) {
        (Some(text), _) => Some(readable(text.get())),
        (None, Some("encrypted_content")) => Some(ENCRYPTED.to_owned()),
        (None, kind) => kind?.contains("image").then(|| IMAGE.to_owned()),
    };
    content.0.iter().filter_map(of_part).collect::<Vec<_>>().join("\n")
}

fn readable(value: &str) -> String {
    let text = unquoted(value);
    let mut pieces = text.split(CIPHERTEXT);
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |shown, piece| {
        shown + ENCRYPTED + piece.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "-_=".contains(c))
    })
}
