//! The calls of a turn or round, and what was said in them. Texts are read from the transcript when they are asked for.

use std::{cmp::Reverse, collections::BTreeMap, ops::Range};

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    Figures, Id, Reader, Timestamp, ToolCall, Usd, received,
    text::{excerpt, readable},
};
use crate::{
    model::{
        tree::{self, Answer, CallIndex, IndexRange, Indexing, MessageRecord, Owner, Status, ToolOutcome, Tree},
        units::{Key, Map},
    },
    sources::text::LineText,
};

/// A turn's or round's opening, calls and answer.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct WorkDetails<'t> {
    /// The prompt, task or message that began it.
    pub opening: Option<String>,
    pub answer: Option<String>,
    /// What Claude Code wrote of how it failed, such as an API error.
    pub ending: Option<String>,
    /// How many prompts, messages and reports reached it after its opening.
    pub received_count: usize,
    /// Those that were asked for.
    pub calls: Vec<Call<'t>>,
    /// Among all its calls, if it has several.
    pub costliest_call: Option<CostliestCall>,
    /// Over all its calls, the most used first.
    pub tools: Vec<ToolTotal<'t>>,
    /// Why a text could not be read, if one could not.
    pub missing: Option<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CostliestCall {
    pub number: usize,
    pub cost_usd: Usd,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct ToolTotal<'t> {
    pub name: &'t str,
    pub uses: u64,
    pub failures: u64,
    pub seconds: f64,
}

/// One model response.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Call<'t> {
    pub id: Id,
    /// From 1, within its turn or round.
    pub number: usize,
    pub model: &'t str,
    pub start: Timestamp,
    pub end: Timestamp,
    #[serde(flatten)]
    pub figures: Figures,
    pub compaction: bool,
    pub text: String,
    pub tools: Vec<ToolCall<'t>>,
}

/// The start of a turn's or round's opening, or of a message.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Excerpt {
    pub text: Option<String>,
    /// Why it could not be read, if it could not.
    pub missing: Option<String>,
}

impl<'t> WorkDetails<'t> {
    /// `calls` counts from 0. The tree must have full detail.
    pub fn of(tree: &'t Tree, owner: Owner, calls: Range<usize>, reader: &mut Reader) -> WorkDetails<'t> {
        let work = tree.work(owner);
        let costliest =
            tree.calls_of(work).zip(1..).max_by_key(|(call, _)| call.cost).filter(|_| work.calls.each().len() > 1);
        let ending = work.ending.filter(|_| work.status == Status::Failed);
        WorkDetails {
            opening: opening(tree, owner, reader).as_deref().map(readable),
            answer: answer(tree, owner, reader).as_deref().map(readable),
            ending: ending.and_then(|place| Some(readable(&reader.line(place)?.text))).filter(|text| !text.is_empty()),
            received_count: received::after_opening(tree, owner).count(),
            calls: Call::list(tree, owner, calls, reader),
            costliest_call: costliest.map(|(call, number)| CostliestCall { number, cost_usd: Usd(call.cost) }),
            tools: tool_totals(tree, work),
            missing: reader.missing.take(),
        }
    }
}

impl<'t> Call<'t> {
    /// Some calls of a turn or round, counted from 0.
    pub fn list(tree: &'t Tree, owner: Owner, wanted: Range<usize>, reader: &mut Reader) -> Vec<Call<'t>> {
        let work = tree.work(owner);
        let directory = tree.sessions[tree.session_served_by(owner)].directory.as_deref();
        let each = work.calls.each().zip(1..).skip(wanted.start).take(wanted.len()).map(|(index, number)| {
            let call = &tree.calls[index];
            let row = |tool| ToolCall::read(tool, directory, reader);
            Call {
                id: Id(call.key),
                number,
                model: &call.model,
                start: Timestamp(call.start),
                end: Timestamp(call.end),
                figures: call.spend().into(),
                compaction: call.compaction,
                tools: tools_of_call(tree, work, index).iter().map(row).collect(),
                text: readable(&text_of(call, reader)),
            }
        });
        each.collect()
    }
}

impl Excerpt {
    /// One for each id of a turn, a round or a message.
    pub fn of(tree: &Tree, ids: &[Key], reader: &mut Reader) -> Vec<Excerpt> {
        let owners: Map<Key, Owner> = tree.owners().map(|owner| (tree.work(owner).key, owner)).collect();
        let sent: Map<Key, MessageRecord> = tree.messages.iter().map(|message| (message.key, message.record)).collect();
        let each = ids.iter().map(|id| {
            let text = match (owners.get(id), sent.get(id)) {
                (Some(&owner), _) => opening(tree, owner, reader),
                (_, Some(&record)) => message_text(tree, record, reader),
                _ => None,
            };
            Excerpt { text: text.as_deref().map(excerpt), missing: reader.missing.take() }
        });
        each.collect()
    }
}

pub(super) fn message_text(tree: &Tree, record: MessageRecord, reader: &mut Reader) -> Option<String> {
    match record {
        MessageRecord::Sent(tool) => reader.input(&tree.tools[tool])?.message,
        MessageRecord::Arrived(place, position) => {
            reader.line(place).map(|line| line.mail.into_iter().nth(position.into()).unwrap_or(line.text))
        }
    }
}

fn tools_of_call<'t>(tree: &'t Tree, work: &tree::Work, call: CallIndex) -> &'t [tree::Tool] {
    let tools = &tree.tools[work.tools.clone()];
    let first_of = |call| tools.partition_point(|tool| (tool.call as CallIndex) < call);
    &tools[first_of(call)..first_of(call.following())]
}

fn tool_totals<'t>(tree: &'t Tree, work: &tree::Work) -> Vec<ToolTotal<'t>> {
    let mut totals: BTreeMap<&str, ToolTotal> = BTreeMap::new();
    for tool in tree.tools_of(work) {
        let total = totals.entry(&tool.name).or_insert(ToolTotal { name: &tool.name, ..ToolTotal::default() });
        total.uses += 1;
        total.failures += u64::from(tool.outcome == Some(ToolOutcome::Error));
        total.seconds += tool.end.since(tool.start).as_secs_f64();
    }
    totals.into_values().sorted_by_key(|total| Reverse(total.uses)).collect()
}

/// What its last call handed in, or said without calling a tool. Of an absent agent, what its parent was told.
fn answer(tree: &Tree, owner: Owner, reader: &mut Reader) -> Option<String> {
    let work = Some(tree.work(owner)).filter(|work| work.status != Status::Running)?;
    if let Some(round) = tree.round(owner).filter(|round| round.reported.is_some() || round.is_echo) {
        return match round.reported.as_ref().map_or(Some(Answer::Result), |reported| reported.answer)? {
            Answer::Result => Some(reader.output(&tree.tools[round.tool?])?.text),
            // One that says no more than `[idle]` is no answer.
            Answer::Mail(place, position) => {
                let notice = reader.line(place)?.mail.into_iter().nth(position.into())?;
                Some(notice.split_once("] ")?.1.to_owned())
            }
            // A tool that asked for the agent's output can stand in for a notification.
            Answer::Notice(place) => match reader.line(place)? {
                LineText { text, .. } if !text.is_empty() => Some(text),
                line if work.status == Status::Completed => Some(line.outputs.into_iter().next()?.1.text),
                _ => None,
            },
        };
    }
    let last = work.calls.each().rfind(|&call| !tree.calls[call].compaction)?;
    match tools_of_call(tree, work, last) {
        [] => Some(text_of(&tree.calls[last], reader)).filter(|text| !text.is_empty()),
        tools => tools.iter().rev().filter_map(|tool| reader.input(tool)).find(|input| input.is_answer)?.message,
    }
}

/// The sender's own words are best: the recipient gets them wrapped in Claude Code's.
fn opening(tree: &Tree, owner: Owner, reader: &mut Reader) -> Option<String> {
    let missing = reader.missing.take();
    let round = tree.round(owner);
    let sent = match round.and_then(|round| round.reported.as_ref()?.task) {
        Some(quoted) => reader.line(quoted).map(|line| line.text).filter(|text| !text.is_empty()),
        None => round.and_then(|round| reader.input(&tree.tools[round.tool?])?.message),
    };
    reader.missing = missing;
    sent.or_else(|| Some(reader.line(tree.work(owner).opening?)?.text))
}

fn text_of(call: &tree::Call, reader: &mut Reader) -> String {
    let places = call.detail.iter().flat_map(|detail| &detail.text);
    places.filter_map(|&place| Some(reader.line(place)?.text)).dedup().join("\n\n").trim().to_owned()
}
