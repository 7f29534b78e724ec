//! The calls of a turn or round, and what was said in them. Texts are read from the transcript when they are asked for.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Figures, Id, Reader, Timestamp};
use crate::model::{
    text::clipped,
    tree::{self, Owner, Status, ToolOutcome, Tree},
    units::{Key, Map},
};

/// In characters. A browser would stall on much more.
const LONGEST_TEXT: usize = 200_000;
const LONGEST_EXCERPT: usize = 280;

/// A turn's or round's opening, calls and answer.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct WorkDetails<'t> {
    /// The prompt, task or message that began it.
    pub opening: Option<String>,
    pub answer: Option<String>,
    pub calls: Vec<Call<'t>>,
    /// Why a text could not be read, if one could not.
    pub missing: Option<String>,
}

/// One model response.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Call<'t> {
    pub id: Id,
    pub model: &'t str,
    pub start: Timestamp,
    pub end: Timestamp,
    #[serde(flatten)]
    pub figures: Figures,
    pub compaction: bool,
    pub text: String,
    pub tools: Vec<ToolCall<'t>>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ToolCall<'t> {
    pub id: Id,
    pub name: &'t str,
    /// What it is about, such as its file or command.
    pub gist: String,
    pub start: Timestamp,
    pub end: Timestamp,
    /// Null while it has no result.
    pub outcome: Option<ToolOutcome>,
}

/// A tool call's input and output.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ToolCallDetails {
    pub command: Option<String>,
    /// An agent's task, a message, or a report.
    pub message: Option<String>,
    pub edits: Vec<Edit>,
    /// The rest of its input.
    pub fields: Vec<Field>,
    pub output: Option<String>,
    /// Only a command that failed has one.
    pub exit_code: Option<i32>,
    /// Why a text could not be read, if one could not.
    pub missing: Option<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Edit {
    pub before: String,
    pub after: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Field {
    pub name: String,
    pub value: String,
}

/// The start of a turn's or round's opening, or of a message.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Excerpt {
    pub text: Option<String>,
    /// Why it could not be read, if it could not.
    pub missing: Option<String>,
}

impl<'t> WorkDetails<'t> {
    /// The tree must have full detail.
    pub fn of(tree: &'t Tree, id: Key, reader: &mut Reader) -> Option<WorkDetails<'t>> {
        let owner = tree.owners().find(|&owner| tree.work(owner).key == id)?;
        let work = tree.work(owner);
        let mut tools = tree.tools[work.tools.clone()].iter().peekable();
        let (mut calls, mut answer) = (Vec::new(), None);
        for index in work.calls.clone() {
            let call = &tree.calls[index];
            let text = text_of(call, reader);
            let (mut rows, mut handed_in) = (Vec::new(), None);
            while let Some(tool) = tools.next_if(|tool| tool.call as usize == index) {
                let input = reader.input(tool).unwrap_or_default();
                let (start, end) = (Timestamp(tool.start), Timestamp(tool.end));
                rows.push(ToolCall {
                    id: Id(tool.key),
                    name: &tool.name,
                    gist: excerpt(&input.gist),
                    start,
                    end,
                    outcome: tool.outcome,
                });
                handed_in = input.message.filter(|_| input.is_answer).or(handed_in);
            }
            if !call.compaction {
                answer = handed_in.or_else(|| (rows.is_empty() && !text.is_empty()).then(|| text.clone()));
            }
            calls.push(Call {
                id: Id(call.key),
                model: &call.model,
                start: Timestamp(call.start),
                end: Timestamp(call.end),
                figures: call.spend().into(),
                compaction: call.compaction,
                text: bounded(&text),
                tools: rows,
            });
        }
        Some(WorkDetails {
            opening: opening(tree, owner, reader).as_deref().map(bounded),
            answer: answer.filter(|_| work.status != Status::Running).as_deref().map(bounded),
            calls,
            missing: reader.missing.take(),
        })
    }
}

impl ToolCallDetails {
    pub fn of(tree: &Tree, id: Key, reader: &mut Reader) -> Option<ToolCallDetails> {
        let tool = tree.tools.iter().find(|tool| tool.key == id)?;
        let (input, output) = (reader.input(tool).unwrap_or_default(), reader.output(tool));
        Some(ToolCallDetails {
            command: input.command.as_deref().map(bounded),
            message: input.message.as_deref().map(bounded),
            edits: input
                .edits
                .iter()
                .map(|edit| Edit { before: bounded(&edit.before), after: bounded(&edit.after) })
                .collect(),
            fields: input.fields.into_iter().map(|(name, value)| Field { name, value: bounded(&value) }).collect(),
            output: output.as_ref().map(|output| bounded(&output.text)),
            exit_code: output.and_then(|output| output.exit_code),
            missing: reader.missing.take(),
        })
    }
}

impl Excerpt {
    /// One for each id of a turn, a round or a message.
    pub fn of(tree: &Tree, ids: &[Key], reader: &mut Reader) -> Vec<Excerpt> {
        let owners: Map<Key, Owner> = tree.owners().map(|owner| (tree.work(owner).key, owner)).collect();
        let sent = tree.messages.iter().map(|message| &tree.tools[message.tool]);
        let sent: Map<Key, &tree::Tool> = sent.map(|tool| (tool.key, tool)).collect();
        let each = ids.iter().map(|id| {
            let text = match (owners.get(id), sent.get(id)) {
                (Some(&owner), _) => opening(tree, owner, reader),
                (_, Some(tool)) => reader.input(tool).and_then(|input| input.message),
                _ => None,
            };
            Excerpt { text: text.as_deref().map(excerpt), missing: reader.missing.take() }
        });
        each.collect()
    }
}

/// The start of a text, on one line.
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
    sent.or_else(|| Some(reader.line(tree.work(owner).opening?)?.text))
}

fn text_of(call: &tree::Call, reader: &mut Reader) -> String {
    let places = call.detail.iter().flat_map(|detail| &detail.text);
    let mut parts: Vec<String> = places.filter_map(|&place| Some(reader.line(place)?.text)).collect();
    parts.dedup();
    parts.join("\n\n").trim().to_owned()
}

fn bounded(text: &str) -> String {
    match text.char_indices().nth(LONGEST_TEXT) {
        Some((end, _)) => {
            format!("{}\n\n… {} more characters are in the transcript.", &text[..end], text[end..].chars().count())
        }
        None => text.to_owned(),
    }
}
