//! The words in a line, without Claude Code's wrapping.

use std::borrow::Cow;

use super::{
    diff::patch_in,
    documents::listed_text,
    json::{self, Content, Object},
    line::{Block, Line},
    mail, name, records, system, tags,
    tool_input::tool_input,
    tool_output::{tool_output, without_final_reminders, without_preview_tags},
    user,
};
use crate::{
    model::units::{Key, Str},
    sources::text::{IMAGE, LineText, ToolOutput},
};

/// What an editor puts before a prompt.
const EDITOR_TAGS: [&str; 3] = ["ide_opened_file", "ide_selection", "ide_diagnostics"];

/// `None` if the line does not hold the record with this key.
pub fn line_text(bytes: &[u8], key: Key) -> Option<LineText> {
    let mut found = None;
    records::split::<Line>(bytes, |line, text| {
        let echo = system::echo(line).map(|(_, inner)| *inner);
        let mut records = echo.iter().chain([line]);
        if let Some(record) = records.find(|record| Key::of(record.uuid.get().unwrap_or(text)) == key) {
            found = Some(said_in(record, text));
        }
    });
    found.or_else(|| listed_text(bytes, key).map(|text| LineText { text, ..LineText::default() }))
}

fn said_in(line: &Line, record: &str) -> LineText {
    let of_kind = |kind| line.blocks().filter(move |block| block.kind.is(kind));
    let input = |block: &Block| Some((name(block.id.get()?), tool_input(block)));
    let output = |block: &Block| Some((name(block.tool_use_id.get()?), tool_output(line, block)));
    let mut outputs: Vec<(Str, ToolOutput)> = of_kind("tool_result").filter_map(output).collect();
    // The note beside the results does not say which of several it is about.
    let note = (outputs.len() == 1).then_some(record);
    for (_, output) in &mut outputs {
        output.patch = note.and_then(patch_in).or(output.patch.take());
        output.text = without_preview_tags(std::mem::take(&mut output.text), note);
    }
    let refusals = outputs.iter().filter_map(|(_, output)| output.user_said.clone());
    let texts: Vec<String> = refusals.chain([text_of(line)]).filter(|text| !text.is_empty()).collect();
    let origin = line.origin.get().or_else(|| line.attachment.get()?.origin.get());
    LineText {
        text: texts.join("\n\n"),
        mail: mail_of(line),
        sender: origin.and_then(|origin| origin.sender_task_id.get()).map(String::from),
        inputs: of_kind("tool_use").filter_map(input).collect(),
        outputs,
    }
}

fn text_of(line: &Line) -> String {
    let attachment = line.attachment.get();
    if !line.kind.is("user") && !line.kind.is("queue-operation") && attachment.is_none() {
        return user::text_of(line).into();
    }
    let origin = line.origin.get().or_else(|| attachment?.origin.get());
    match origin.and_then(|origin| Some((origin, origin.body.get()?))) {
        Some((origin, body)) if origin.handback.is_set() && body.starts_with("[Subagent hand-back]") => indented(body),
        Some((_, body)) => body.to_owned(),
        None => {
            let queued = attachment.and_then(|attachment| attachment.prompt).or(line.content);
            let queued = queued.and_then(|raw| json::decode::<Content<Object<Block>>>(raw.get()).0);
            let content = queued.as_ref().or_else(|| line.message.get()?.content.0.as_ref());
            content.map(|content| unwrapped(&with_images(content))).unwrap_or_default()
        }
    }
}

fn mail_of(line: &Line) -> Vec<String> {
    let queued = line.attachment.get().map(|attachment| system::text(attachment.prompt));
    let text = queued.unwrap_or_else(|| user::text_of(line));
    tags::mails(user::after_reminders(text.trim_start()).unwrap_or_default())
        .map(|block| mail::in_words(block.body))
        .collect()
}

fn with_images(content: &Content<Object<Block>>) -> String {
    let part = |block: &Block| match block.kind.get()? {
        "image" => Some(IMAGE.to_owned()),
        "text" => json::decode::<Cow<str>>(block.text?.get()).0.map(Cow::into_owned),
        _ => None,
    };
    match content {
        Content::Text(text) => text.to_string(),
        Content::Blocks(blocks) => {
            blocks.iter().filter_map(Object::get).filter_map(part).collect::<Vec<_>>().join("\n")
        }
    }
}

/// A text that comes indented, under a line of preface.
fn indented(text: &str) -> String {
    text.lines().skip(1).map(|line| line.strip_prefix("  ").unwrap_or(line)).collect::<Vec<_>>().join("\n")
}

fn after_editor_tags(mut text: &str) -> &str {
    let after = |text: &str, tag| {
        let end = format!("</{tag}>");
        text.starts_with(&format!("<{tag}>")).then(|| text.find(&end).map(|at| at + end.len()))?
    };
    while let Some(end) = EDITOR_TAGS.iter().find_map(|tag| after(text, tag)) {
        text = text[end..].trim_start();
        text = user::after_reminders(text).unwrap_or_default();
    }
    text
}

fn unwrapped(text: &str) -> String {
    let text = after_editor_tags(user::after_reminders(text.trim()).unwrap_or(text));
    let text = without_final_reminders(text);
    let inner = match text {
        _ if text.starts_with("<command-") => joined(text, ["command-name", "command-args"], " "),
        _ if tags::is_notification(text) || text.starts_with("[SYSTEM NOTIFICATION") => notifications(text),
        _ if text.starts_with("<bash-input>") => {
            tags::elements(text, "bash-input").next().map(|typed| format!("! {typed}"))
        }
        _ if text.starts_with("[Workflow harness") => Some(indented(text)),
        _ => mail::all_in_words(text),
    };
    inner.unwrap_or_else(|| text.to_owned())
}

/// Each by its summary and result, or else by its task and status.
fn notifications(text: &str) -> Option<String> {
    let bodies = tags::NOTIFICATIONS.into_iter().flat_map(|tag| tags::elements(text, tag));
    let briefly = |body| Some(format!("Task {}", joined(body, ["task-id", "status"], ": ")?));
    let each = bodies.filter_map(|body| joined(body, ["summary", "result"], "\n\n").or_else(|| briefly(body)));
    each.reduce(|earlier, next| format!("{earlier}\n\n{next}"))
}

/// The texts of these two elements, if either has any.
fn joined(text: &str, names: [&str; 2], between: &str) -> Option<String> {
    let parts: Vec<&str> = names.iter().filter_map(|tag| tags::elements(text, tag).next()).collect();
    Some(parts.join(between).trim().to_owned()).filter(|joined| !joined.is_empty())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn prompt(uuid: &str, text: &str) -> String {
        json!({"type": "user", "sessionId": "s", "uuid": uuid, "message": {"content": text}}).to_string()
    }

    #[test]
    fn a_damaged_line_gives_the_record_that_was_asked_for() {
        let line = format!(r#"{{"type":"user","mess{}{}"#, prompt("one", "First"), prompt("two", "Second"));
        let text = |uuid| line_text(line.as_bytes(), Key::of(uuid)).map(|said| said.text);
        assert_eq!([text("one"), text("two"), text("three")], [Some("First".into()), Some("Second".into()), None]);
    }

    #[test]
    fn images_queued_prompts_and_reports_that_are_handed_back_are_read() {
        let blocks = json!([{"type": "image"}, {"type": "text", "text": "What is this?"}]);
        let handback = json!({"handback": true, "body": "[Subagent hand-back] It follows:\n  One section."});
        for (mut line, meant) in [
            (json!({"type": "user", "message": {"content": blocks}}), "[image]\nWhat is this?"),
            (json!({"type": "attachment", "attachment": {"prompt": blocks}}), "[image]\nWhat is this?"),
            (json!({"type": "attachment", "attachment": {"prompt": "And dust."}}), "And dust."),
            (json!({"type": "user", "origin": handback, "message": {"content": "Wrapped"}}), "One section."),
        ] {
            line["uuid"] = json!("u");
            assert_eq!(line_text(line.to_string().as_bytes(), Key::of("u")).unwrap().text, meant);
        }
    }

    #[test]
    fn wrapping_is_taken_off() {
        for (written, meant) in [
            ("<system-reminder>Mind.</system-reminder>\nCount them.", "Count them."),
            ("<command-name>/review</command-name>\n<command-args>12</command-args>", "/review 12"),
            ("<task-notification><summary>Done</summary><result>Two.</result></task-notification>", "Done\n\nTwo."),
            ("<task-notification><task-id>b1</task-id><status>failed</status></task-notification>", "Task b1: failed"),
            ("[Workflow harness] It follows:\n  Scan\n    this.", "Scan\n  this."),
            ("<teammate-message teammate_id=\"a\">\nHello\n</teammate-message>", "a: Hello"),
            ("<command-message>init</command-message>\n<command-name>/init</command-name>", "/init"),
            ("<ide_opened_file>a.rs</ide_opened_file>\n<ide_selection>b</ide_selection>\nWhy?", "Why?"),
            ("<bash-input>ls</bash-input>", "! ls"),
            ("Why is <summary>this</summary> here?", "Why is <summary>this</summary> here?"),
        ] {
            assert_eq!(line_text(prompt("u", written).as_bytes(), Key::of("u")).unwrap().text, meant);
        }
    }
}
