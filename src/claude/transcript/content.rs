//! The words in a line, which facts leave out. They are read when somebody asks, and never stored.

use super::{
    ToolInput, ToolOutput,
    line::{Block, Line},
    name, records, system, tags, user,
};
use crate::model::units::{Key, Str};

/// What one record says.
#[derive(Debug, Default)]
pub struct LineText {
    /// A prompt, a message or a part of a response, without Claude Code's wrapping.
    pub text: String,
    /// By the tool call's id.
    pub inputs: Vec<(Str, ToolInput)>,
    pub outputs: Vec<(Str, ToolOutput)>,
}

impl LineText {
    /// `None` if the line does not hold the record with this key.
    pub fn find(bytes: &[u8], key: Key) -> Option<LineText> {
        let mut found = None;
        records::split(bytes, |line, text| {
            let echo = system::echo(line).map(|(_, inner)| inner);
            let mut records = echo.iter().chain([line]);
            if let Some(record) = records.find(|record| Key::of(record.uuid.get().unwrap_or(text)) == key) {
                found = Some(LineText::of(record));
            }
        });
        found
    }

    fn of(line: &Line) -> LineText {
        let of_kind = |kind| line.blocks().filter(move |block| block.kind.is(kind));
        let input = |block: &Block| Some((name(block.id.get()?), ToolInput::of(block)));
        let output = |block: &Block| Some((name(block.tool_use_id.get()?), ToolOutput::of(block)));
        let text = user::text_of(line);
        let body = line.origin.get().and_then(|origin| origin.body.get());
        LineText {
            text: if line.kind.is("user") { body.map_or_else(|| unwrapped(&text), String::from) } else { text.into() },
            inputs: of_kind("tool_use").filter_map(input).collect(),
            outputs: of_kind("tool_result").filter_map(output).collect(),
        }
    }
}

fn unwrapped(text: &str) -> String {
    let text = user::after_reminders(text.trim()).unwrap_or(text);
    let parts = |names: [&str; 2], between: &str| {
        let parts: Vec<&str> = names.iter().filter_map(|tag| tags::elements(text, tag).next()).collect();
        Some(parts.join(between).trim().to_owned()).filter(|joined| !joined.is_empty())
    };
    let inner = match text {
        _ if text.starts_with("<command-") => parts(["command-name", "command-args"], " "),
        _ if text.starts_with("<task-notification>") || text.starts_with("[SYSTEM NOTIFICATION") => {
            parts(["summary", "result"], "\n\n")
        }
        // A workflow's task comes indented, under a line of preface.
        _ if text.starts_with("[Workflow harness") => {
            let lines = text.lines().skip(1).map(|line| line.strip_prefix("  ").unwrap_or(line));
            Some(lines.collect::<Vec<_>>().join("\n"))
        }
        _ => tags::mail(text).map(|mail| mail.body.to_owned()),
    };
    inner.unwrap_or_else(|| text.to_owned())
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
        let text = |uuid| LineText::find(line.as_bytes(), Key::of(uuid)).map(|said| said.text);
        assert_eq!([text("one"), text("two"), text("three")], [Some("First".into()), Some("Second".into()), None]);
    }

    #[test]
    fn wrapping_is_taken_off() {
        for (written, meant) in [
            ("<system-reminder>Mind.</system-reminder>\nCount them.", "Count them."),
            ("<command-name>/review</command-name>\n<command-args>12</command-args>", "/review 12"),
            ("<task-notification><summary>Done</summary><result>Two.</result></task-notification>", "Done\n\nTwo."),
            ("[Workflow harness] It follows:\n  Scan\n    this.", "Scan\n  this."),
            ("<teammate-message teammate_id=\"a\">\nHello\n</teammate-message>", "Hello"),
            ("Why is <summary>this</summary> here?", "Why is <summary>this</summary> here?"),
        ] {
            assert_eq!(LineText::find(prompt("u", written).as_bytes(), Key::of("u")).unwrap().text, meant);
        }
    }
}
