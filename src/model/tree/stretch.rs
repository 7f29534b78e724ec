//! Cuts each conversation's steps into stretches: from a line that sets it to work until it is at rest again.

use std::ops::Range;

use super::{
    Background, Call, Place, QUIET, Reported, SILENCE_IS_FINAL, Status, Tool, ToolDetail, ToolOutcome, Trigger,
    conversations::{Conversations, Step, StepKind},
    facts::Facts,
    transcript::{CallRecord, Mark, MarkKind, ResultRecord, ToolRecord},
};
use crate::model::{
    fact::{Effect, Intent, Opening, OpeningKind, Outcome, Stop},
    units::{Clock, Key, Money, Time},
};

/// The work of a family, not yet arranged into turns and rounds. Each list runs conversation by conversation.
#[derive(Default)]
pub struct Stretches<'f> {
    pub all: Vec<Stretch<'f>>,
    pub of_conversation: Vec<Range<usize>>,
    pub calls: Vec<Call>,
    /// For each call, where it comes from.
    pub records: Vec<Origin<'f>>,
    pub tools: Vec<Tool>,
    pub delegations: Vec<Delegation<'f>>,
}

#[derive(Clone, Copy)]
pub struct Origin<'f> {
    pub record: &'f CallRecord,
    /// The session under which it was written.
    pub session: usize,
    /// The web searches of its tool calls.
    pub tool_searches: u16,
}

pub struct Stretch<'f> {
    pub conversation: usize,
    /// The session under which it was last written.
    pub session: usize,
    pub key: Key,
    pub opening: Option<(&'f Opening, Place)>,
    pub trigger: Trigger,
    /// It starts a turn or round whatever came before. Any other stretch continues the last one, unless that has closed.
    pub fresh: bool,
    pub start: Time,
    pub end: Time,
    pub calls: Range<usize>,
    pub tools: Range<usize>,
    pub rest: Rest,
    pub ending: Option<Place>,
    pub at_turn_limit: bool,
    /// Set if the agent's transcript is absent.
    pub reported: Option<Box<Reported>>,
    /// The delegation that set it off.
    pub started_by: Option<usize>,
    pub status: Status,
    /// Until when it keeps its turn or round open.
    pub holds_until: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rest {
    Working,
    /// The last reply asks for no tool, but does not say that it is the answer.
    Perhaps,
    Ended(Outcome),
}

/// A tool call that concerns another agent.
pub struct Delegation<'f> {
    pub tool: usize,
    pub key: Key,
    pub stretch: usize,
    pub start: Time,
    pub intent: Option<&'f Intent>,
    pub result: Option<&'f ResultRecord>,
}

impl Stretch<'_> {
    /// What the model never answered was no work, unless it set out to and failed or was stopped.
    pub fn is_unanswered(&self) -> bool {
        let was_due = matches!(self.trigger, Trigger::Notification | Trigger::Message | Trigger::Schedule);
        let broke_off = matches!(self.rest, Rest::Ended(Outcome::Failed | Outcome::Stopped));
        !self.fresh && self.calls.is_empty() && !(was_due && broke_off)
    }
}

impl<'f> Delegation<'f> {
    pub fn effect(&self) -> Option<&'f Effect> {
        self.result?.effect.as_deref()
    }
}

impl<'f> Stretches<'f> {
    pub fn cut(conversations: &Conversations<'f>, clock: &Clock) -> Stretches<'f> {
        let (calls, tools) = conversations.sizes();
        let (records, tools) = (Vec::with_capacity(calls), Vec::with_capacity(tools));
        let mut stretches = Stretches { calls: Vec::with_capacity(calls), records, tools, ..Stretches::default() };
        for (index, conversation) in conversations.all.iter().enumerate() {
            let first = stretches.all.len();
            let mut cutter = Cutter {
                out: &mut stretches,
                conversations,
                clock,
                conversation: index,
                is_main: conversation.id.is_none(),
                first,
            };
            conversation.steps.iter().for_each(|&step| cutter.step(step));
            stretches.of_conversation.push(first..stretches.all.len());
        }
        stretches
    }

    /// The conversation's stretch that was the latest at `time`.
    pub fn at(&self, conversation: usize, time: Time) -> Option<usize> {
        let range = self.of_conversation[conversation].clone();
        let begun = self.all[range.clone()].partition_point(|stretch| stretch.start <= time);
        begun.checked_sub(1).map(|last| range.start + last)
    }
}

struct Cutter<'a, 'f> {
    out: &'a mut Stretches<'f>,
    conversations: &'a Conversations<'f>,
    clock: &'a Clock,
    conversation: usize,
    is_main: bool,
    /// Where this conversation's stretches begin.
    first: usize,
}

impl<'f> Cutter<'_, 'f> {
    fn step(&mut self, step: Step<'f>) {
        let time = step.at().time;
        match step.kind {
            StepKind::Call(call) => self.call(step, call),
            StepKind::Mark(mark) => match &mark.kind {
                MarkKind::Opening(opening) => self.opening(step, mark, opening),
                MarkKind::Ending(outcome) => self.ending(time, mark.place, *outcome),
                MarkKind::Resumed => {
                    if let Some(stretch) = self.current().filter(|stretch| stretch.rest == Rest::Working) {
                        stretch.rest = Rest::Ended(Outcome::Abandoned);
                    }
                }
            },
        }
    }

    fn current(&mut self) -> Option<&mut Stretch<'f>> {
        self.out.all[self.first..].last_mut()
    }

    /// The current stretch, unless it has ended, or was silent for so long that it closed as abandoned.
    fn open(&mut self, time: Time) -> Option<&mut Stretch<'f>> {
        let clock = self.clock;
        let open = |stretch: &Stretch| {
            !matches!(stretch.rest, Rest::Ended(_)) && clock.awake(stretch.end, time) < SILENCE_IS_FINAL
        };
        self.current().filter(|stretch| open(stretch))
    }

    fn opening(&mut self, step: Step<'f>, mark: &'f Mark, opening: &'f Opening) {
        let (time, is_main, cause) = (mark.at.time, self.is_main, &opening.kind);
        let is_first = self.out.all.len() == self.first + 1;
        if let Some(stretch) = self.open(time) {
            let soon = time.since(stretch.end) < QUIET;
            let unanswered = stretch.calls.is_empty();
            let continues = match cause {
                OpeningKind::Prompt if is_main => false,
                // A workflow's agent is first told the user's prompt, under that prompt's time, and then its task.
                OpeningKind::Prompt if unanswered && is_first => {
                    (stretch.start, stretch.opening) = (time.max(stretch.start), Some((opening, mark.place)));
                    true
                }
                OpeningKind::Command => !unanswered && stretch.rest == Rest::Working,
                OpeningKind::Prompt | OpeningKind::Warmup | OpeningKind::Message { .. } if !is_main => {
                    unanswered && stretch.fresh && soon
                }
                _ if unanswered => stretch.fresh || (soon && *cause == OpeningKind::Other),
                _ => stretch.rest == Rest::Working,
            };
            if continues {
                stretch.end = stretch.end.max(time);
                return;
            }
        }
        let trigger = match cause {
            OpeningKind::Prompt | OpeningKind::Command if is_main => Trigger::Prompt,
            OpeningKind::Warmup => Trigger::Warmup,
            OpeningKind::Prompt | OpeningKind::Message { .. } | OpeningKind::Mail { .. } => Trigger::Message,
            OpeningKind::Report => Trigger::Notification,
            OpeningKind::Schedule => Trigger::Schedule,
            OpeningKind::Command | OpeningKind::Other => Trigger::Continuation,
        };
        let stretch = self.begin(step, mark.key, trigger);
        stretch.opening = Some((opening, mark.place));
        stretch.fresh |= *cause == OpeningKind::Prompt || (!is_main && trigger == Trigger::Message);
        // A teammate in a pane exits before its answer to a shutdown is written.
        if let OpeningKind::Mail { shutdown: true, .. } = cause {
            stretch.rest = Rest::Perhaps;
        }
    }

    fn begin(&mut self, step: Step, key: Key, trigger: Trigger) -> &mut Stretch<'f> {
        if self.current().is_some_and(|stretch| stretch.is_unanswered()) {
            self.out.all.pop();
        }
        let is_spawn = !self.is_main && self.out.all.len() == self.first;
        let (calls, tools, time) = (self.out.calls.len(), self.out.tools.len(), step.at().time);
        self.out.all.push(Stretch {
            conversation: self.conversation,
            session: self.conversations.session_of(step),
            key,
            opening: None,
            trigger: if is_spawn && trigger != Trigger::Warmup { Trigger::Spawn } else { trigger },
            fresh: is_spawn,
            start: time,
            end: time,
            calls: calls..calls,
            tools: tools..tools,
            rest: Rest::Working,
            ending: None,
            at_turn_limit: false,
            reported: None,
            started_by: None,
            status: Status::Running,
            holds_until: Time::NEVER,
        });
        self.current().expect("one was just added")
    }

    fn call(&mut self, step: Step<'f>, call: &'f CallRecord) {
        let is_command = |stretch: &Stretch| stretch.trigger == Trigger::Prompt && !stretch.fresh;
        let open = self.open(call.at.time);
        let mut rest = open.as_ref().map_or(Rest::Working, |stretch| stretch.rest);
        if call.compaction && open.as_ref().is_none_or(|stretch| is_command(stretch) || rest == Rest::Perhaps) {
            self.begin(step, call.key, Trigger::Compaction);
            rest = Rest::Ended(Outcome::Completed);
        } else if open.is_none() {
            self.begin(step, call.key, Trigger::Continuation);
        }

        let (first_tool, mut shut_down) = (self.out.tools.len(), false);
        let (mut end, mut searches) = (call.end, 0u16);
        for (tool, result) in self.conversations.tools(self.conversation, step) {
            end = end.max(result.map_or(tool.start, |result| result.time));
            let approves = matches!(tool.intent.as_deref(), Some(Intent::Send { approves_shutdown: true, .. }));
            shut_down |= approves && result.is_some_and(|result| !result.failed);
            if let Some(Effect::Searched { count }) = result.and_then(|result| result.effect.as_deref()) {
                searches = searches.saturating_add(*count);
            }
            self.add_tool(tool, result);
        }
        rest = match call.stop {
            _ if call.compaction => rest,
            _ if shut_down => Rest::Ended(Outcome::Completed),
            _ if self.out.tools.len() > first_tool => Rest::Working,
            Stop::Answered => Rest::Ended(Outcome::Completed),
            Stop::Streaming | Stop::Unsaid if call.has_text => Rest::Perhaps,
            _ => Rest::Working,
        };
        self.add_call(step, call, searches);

        let (calls, tools, session) = (self.out.calls.len(), self.out.tools.len(), self.conversations.session_of(step));
        let stretch = self.current().expect("the call is in a stretch");
        stretch.fresh |= stretch.trigger == Trigger::Prompt;
        (stretch.calls.end, stretch.tools.end) = (calls, tools);
        (stretch.rest, stretch.end, stretch.session) = (rest, stretch.end.max(end), session);
    }

    fn ending(&mut self, time: Time, place: Place, outcome: Outcome) {
        let last_call_was_cut = self.out.calls.last().is_some_and(|call| call.partial && !call.counts.is_blank());
        let Some(stretch) = self.current() else { return };
        let overrules = outcome != Outcome::Completed && (last_call_was_cut || time.since(stretch.end) < QUIET);
        if !matches!(stretch.rest, Rest::Ended(_)) || (overrules && stretch.rest == Rest::Ended(Outcome::Completed)) {
            (stretch.rest, stretch.end) = (Rest::Ended(outcome), stretch.end.max(time));
            stretch.ending = Some(place);
        }
    }

    fn add_call(&mut self, step: Step, call: &'f CallRecord, tool_searches: u16) {
        self.out.records.push(Origin { record: call, session: self.conversations.session_of(step), tool_searches });
        let usage = self.conversations.raised.get(&call.key).unwrap_or(&call.usage);
        self.out.calls.push(Call {
            key: call.key,
            model: call.model.clone(),
            start: call.start,
            time: call.at.time,
            end: call.end,
            cost: Money::ZERO,
            search_fees: Money::ZERO,
            counts: usage.counts,
            context_tokens: usage.context_tokens().try_into().unwrap_or(u32::MAX),
            unpriced_tokens: 0,
            advisors: Box::default(),
            fast: usage.fast,
            us_only: usage.us_only,
            finish: call.finish,
            branch: call.branch.clone(),
            skill: call.skill.clone(),
            input: call.input.clone(),
            miss: None,
            partial: call.cut || call.stop == Stop::Streaming || usage.counts.is_blank(),
            repaired: false,
            compaction: call.compaction,
            detail: call.detail.clone(),
        });
    }

    fn add_tool(&mut self, tool: &'f ToolRecord, result: Option<&'f ResultRecord>) {
        let effect = result.and_then(|result| result.effect.as_deref());
        let intent = tool.intent.as_deref();
        if intent.is_some() || matches!(effect, Some(Effect::Launched { .. } | Effect::Workflow { .. })) {
            let (index, stretch) = (self.out.tools.len(), self.out.all.len() - 1);
            self.out.delegations.push(Delegation {
                tool: index,
                key: tool.key,
                stretch,
                start: tool.start,
                intent,
                result,
            });
        }
        let is_lost =
            matches!((intent, effect), (Some(Intent::Send { .. }), Some(Effect::Sent { delivered: false, .. })));
        let (background, has_failed) = match effect {
            Some(Effect::Backgrounded { task }) => command_ending(self.conversations.facts, task),
            _ => (None, is_lost),
        };
        let output = result.and_then(|result| result.place.as_deref().copied());
        self.out.tools.push(Tool {
            key: tool.key,
            name: tool.name.clone(),
            input: tool.input,
            start: tool.start,
            end: result.map_or(tool.start, |result| result.time.max(tool.start)),
            call: self.out.calls.len(),
            group: tool.group.clone(),
            background,
            outcome: result
                .map(|result| if result.failed || has_failed { ToolOutcome::Error } else { ToolOutcome::Ok }),
            detail: tool.detail.as_deref().map(|detail| Box::new(ToolDetail { output, ..detail.clone() })),
        });
    }
}

/// What became of a command in the background, and whether it failed.
fn command_ending(facts: &Facts, task: &str) -> (Option<Box<Background>>, bool) {
    let first = facts.notices.get(task).into_iter().flatten().min_by_key(|record| record.time);
    let background = first.map_or(Background::Running, |record| Background::Ended(record.time, record.place));
    (Some(Box::new(background)), first.is_some_and(|record| record.notice.outcome == Outcome::Failed))
}
