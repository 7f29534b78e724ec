//! What a turn, a round or a tool call said, read from the transcript. `page/src/wire.ts` has the shapes.

use serde_json::{Value, json};

use super::{figures::Figures, reader::Reader};
use crate::{
    claude::transcript::ToolInput,
    model::{
        text::clipped,
        tree::{Call, Owner, Status, Tool, ToolOutcome, Tree},
        units::{Key, Map},
    },
};

/// In characters. A browser would stall on much more.
const LONGEST_TEXT: usize = 200_000;
const LONGEST_EXCERPT: usize = 280;

/// A turn's or round's opening, calls and answer.
pub fn work(tree: &Tree, key: Key, reader: &mut Reader) -> Option<Value> {
    let owner = tree.owners().find(|&owner| tree.work(owner).key == key)?;
    let work = tree.work(owner);
    let mut tools = tree.tools[work.tools.clone()].iter().peekable();
    let (mut calls, mut answer) = (Vec::new(), None);
    for index in work.calls.clone() {
        let call = &tree.calls[index];
        let text = text_of(call, reader);
        let mut rows = Vec::new();
        let mut handed_in = None;
        while let Some(tool) = tools.next_if(|tool| tool.call as usize == index) {
            let input = reader.input(tool).unwrap_or_default();
            rows.push(tool_row(tool, &input));
            handed_in = input.message.filter(|_| input.is_answer).or(handed_in);
        }
        if !call.compaction {
            answer = handed_in.or_else(|| (rows.is_empty() && !text.is_empty()).then(|| text.clone()));
        }
        calls.push(json!({
            "key": call.key.to_string(), "model": call.model, "start": call.start, "end": call.end,
            "figures": Figures::from(call.spend()), "compaction": call.compaction, "text": bounded(&text), "tools": rows,
        }));
    }
    Some(json!({
        "opening": opening(tree, owner, reader).as_deref().map(bounded),
        "answer": answer.filter(|_| work.status != Status::Running).as_deref().map(bounded),
        "calls": calls,
        "missing": reader.missing,
    }))
}

/// A tool call's input and output.
pub fn tool(tree: &Tree, key: Key, reader: &mut Reader) -> Option<Value> {
    let tool = tree.tools.iter().find(|tool| tool.key == key)?;
    let (input, output) = (reader.input(tool).unwrap_or_default(), reader.output(tool));
    let edits =
        input.edits.iter().map(|edit| json!({ "before": bounded(&edit.before), "after": bounded(&edit.after) }));
    Some(json!({
        "command": input.command.as_deref().map(bounded),
        "message": input.message.as_deref().map(bounded),
        "edits": edits.collect::<Value>(),
        "fields": input.fields.iter().map(|(field, value)| json!([field, bounded(value)])).collect::<Value>(),
        "output": output.as_ref().map(|output| bounded(&output.text)),
        "exitCode": output.and_then(|output| output.exit_code),
        "missing": reader.missing,
    }))
}

/// For each key, the start of its turn's or round's opening, or of its message.
pub fn excerpts(tree: &Tree, keys: &[Key], reader: &mut Reader) -> Value {
    let owners: Map<Key, Owner> = tree.owners().map(|owner| (tree.work(owner).key, owner)).collect();
    let sent = tree.messages.iter().map(|message| &tree.tools[message.tool]);
    let sent: Map<Key, &Tool> = sent.map(|tool| (tool.key, tool)).collect();
    let each = keys.iter().map(|key| {
        let text = match (owners.get(key), sent.get(key)) {
            (Some(&owner), _) => opening(tree, owner, reader),
            (_, Some(tool)) => reader.input(tool).and_then(|input| input.message),
            _ => None,
        };
        json!({ "text": text.as_deref().map(excerpt), "missing": reader.missing.take() })
    });
    each.collect()
}

pub fn excerpt(text: &str) -> String {
    let words: Vec<&str> = text.split_whitespace().take(LONGEST_EXCERPT).collect();
    clipped(&words.join(" "), LONGEST_EXCERPT).into_owned()
}

/// The sender's own words are best: the recipient gets them wrapped in Claude Code's.
fn opening(tree: &Tree, owner: Owner, reader: &mut Reader) -> Option<String> {
    let missing = reader.missing.take();
    let tool = if let Owner::Round(round) = owner { tree.rounds[round].tool } else { None };
    let sent = tool.and_then(|tool| reader.input(&tree.tools[tool])?.message);
    reader.missing = missing;
    sent.or_else(|| Some(reader.said(tree.work(owner).opening?)?.text))
}

fn text_of(call: &Call, reader: &mut Reader) -> String {
    let places = call.detail.iter().flat_map(|detail| &detail.text);
    let mut parts: Vec<String> = places.filter_map(|&place| Some(reader.said(place)?.text)).collect();
    parts.dedup();
    parts.join("\n\n").trim().to_owned()
}

fn tool_row(tool: &Tool, input: &ToolInput) -> Value {
    let outcome = tool.outcome.map(|outcome| if outcome == ToolOutcome::Ok { "ok" } else { "error" });
    json!({
        "key": tool.key.to_string(), "name": tool.name, "gist": excerpt(&input.gist),
        "start": tool.start, "end": tool.end, "outcome": outcome,
    })
}

fn bounded(text: &str) -> String {
    match text.char_indices().nth(LONGEST_TEXT) {
        Some((end, _)) => {
            format!("{}\n\n… {} more characters are in the transcript.", &text[..end], text[end..].chars().count())
        }
        None => text.to_owned(),
    }
}
