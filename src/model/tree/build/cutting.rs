//! Cuts a conversation's steps into stretches, and adds its calls and tool calls to the tree.

use super::{
    Dirty, Growth, Outline,
    conversations::{Conversations, Step, StepKind},
    dirty::DirtyDelegation,
    stretch::{CallOrigin, Command, Delegation, Rest, Stretch, Stretches},
};
use crate::model::{
    fact::{Effect, Intent, Opening, OpeningKind, Outcome, Stop, Usage},
    tree::{
        Background, Call, Facts, Indexing, Place, Product, QUIET, SILENCE_IS_FINAL, StretchIndex, Tool, ToolDetail,
        ToolOutcome, Tree, Trigger,
        lists::index_at,
        transcript::{CallRecord, Mark, MarkKind, ResultRecord, ToolRecord},
    },
    units::{Clock, Key, Money, Time},
};

/// How things stood before a conversation's last call, which can still get lines and results. Each number is a position
/// within the conversation.
#[derive(Default)]
pub struct Checkpoint {
    step: usize,
    call: usize,
    tool: usize,
    stretch: usize,
    /// The stretch at that position, as it was then.
    current: Option<Stretch>,
}

struct Cutter<'a> {
    facts: &'a Facts,
    conversations: &'a Conversations,
    clock: &'a Clock,
    conversation: usize,
    is_main: bool,
    out: &'a mut Stretches,
    tree: &'a mut Tree,
    delegations: Vec<Delegation>,
    /// Room for one call's tool calls.
    tools: Vec<(&'a ToolRecord, Option<&'a ResultRecord>)>,
}

/// Goes on from the conversation's checkpoint.
pub fn cut(
    facts: &Facts,
    clock: &Clock,
    conversation: usize,
    outline: &mut Outline,
    tree: &mut Tree,
    dirty: &mut Dirty,
) -> Growth {
    let Outline { conversations, stretches: out, .. } = outline;
    let from = out.checkpoints.remove(&conversation).unwrap_or_default();
    let stretches = out.all.of_mut(conversation);
    let earlier_starts: Vec<Time> = stretches.drain(from.stretch..).map(|stretch| stretch.start).collect();
    stretches.extend(from.current);
    out.records.truncate(index_at(conversation, from.call));
    tree.calls.truncate(index_at(conversation, from.call));
    tree.tools.truncate(index_at(conversation, from.tool));

    let (steps, is_main) = (&conversations.all[conversation].steps, conversations.all[conversation].id.is_none());
    let (delegations, tools) = (Vec::new(), Vec::new());
    let mut cutter = Cutter { facts, conversations, clock, conversation, is_main, out, tree, delegations, tools };
    if dirty.is_build {
        cutter.reserve();
    }
    let last_call = steps.iter().rposition(|step| step.place.is_call);
    for (position, &step) in steps.iter().enumerate().skip(from.step) {
        if Some(position) == last_call {
            cutter.keep_checkpoint(position);
        }
        cutter.step(step);
    }
    cutter.delegations.into_iter().try_for_each(|delegation| add_delegation(delegation, out, dirty))?;

    // A stretch's status depends on when the next one began.
    let start = out.all.of(conversation).get(from.stretch).map(|stretch| stretch.start);
    let first = from.stretch.saturating_sub(usize::from(start != earlier_starts.first().copied()));
    dirty.mark_call(index_at(conversation, first), index_at(conversation, from.call));
    Ok(())
}

/// One that is known may only have got its result.
fn add_delegation(delegation: Delegation, out: &mut Stretches, dirty: &mut Dirty) -> Growth {
    let (tool, known) = (delegation.tool, out.delegations.get(&delegation.tool));
    if known == Some(&delegation) {
        return Ok(());
    }
    dirty.require(known.is_none_or(|known| known.result.is_none() && known.intent == delegation.intent))?;
    dirty.delegations.push(DirtyDelegation { tool, is_new: known.is_none() });
    if let Some(Effect::Workflow { .. }) = delegation.effect() {
        out.workflows.insert(tool);
    }
    out.delegations.insert(tool, delegation);
    Ok(())
}

impl<'a> Cutter<'a> {
    /// Lists that grow by doubling would take up to twice the memory.
    fn reserve(&mut self) {
        let steps = self.conversations.all[self.conversation].steps.iter();
        let calls = steps.filter(|step| step.place.is_call).map(|step| step.place);
        let tools = calls.clone().map(|call| call.transcript(self.facts).tools_of(call.call(self.facts)).count());
        self.tree.tools.of_mut(self.conversation).reserve_exact(tools.sum());
        let calls = calls.count();
        self.tree.calls.of_mut(self.conversation).reserve_exact(calls);
        self.out.records.of_mut(self.conversation).reserve_exact(calls);
        self.out.all.of_mut(self.conversation).reserve_exact(1);
    }

    fn keep_checkpoint(&mut self, step: usize) {
        let (conversation, stretches) = (self.conversation, self.out.all.of(self.conversation));
        let checkpoint = Checkpoint {
            step,
            call: self.tree.calls.of(conversation).len(),
            tool: self.tree.tools.of(conversation).len(),
            stretch: stretches.len().saturating_sub(1),
            current: stretches.last().cloned(),
        };
        self.out.checkpoints.insert(conversation, checkpoint);
    }

    fn step(&mut self, step: Step) {
        match step.kind(self.facts) {
            StepKind::Call(call) => self.call(step, call),
            StepKind::Mark(mark) => match &mark.kind {
                MarkKind::Opening(opening) => self.opening(step, mark, opening),
                MarkKind::Ending(outcome) => self.ending(step.at.time, mark.place, *outcome),
                MarkKind::EndedByHook => {
                    self.ending(step.at.time, mark.place, Outcome::Stopped);
                    self.current().into_iter().for_each(|stretch| stretch.ended_by_hook = true);
                }
                MarkKind::Resumed => {
                    if let Some(stretch) = self.current().filter(|stretch| stretch.rest == Rest::Working) {
                        stretch.rest = Rest::Ended(Outcome::Abandoned);
                    }
                }
            },
        }
    }

    fn current(&mut self) -> Option<&mut Stretch> {
        self.out.all.of_mut(self.conversation).last_mut()
    }

    fn current_index(&self) -> StretchIndex {
        self.out.all.end(self.conversation).previous()
    }

    /// The current stretch, unless it has ended, or was silent for so long that it closed as abandoned.
    fn open(&mut self, time: Time) -> Option<&mut Stretch> {
        let clock = self.clock;
        let open = |stretch: &Stretch| {
            !matches!(stretch.rest, Rest::Ended(_)) && clock.awake(stretch.end, time) < SILENCE_IS_FINAL
        };
        self.current().filter(|stretch| open(stretch))
    }

    fn opening(&mut self, step: Step, mark: &Mark, opening: &Opening) {
        let (time, is_main, cause) = (mark.at.time, self.is_main, &opening.kind);
        let is_first = self.out.all.of(self.conversation).len() == 1;
        if let Some(stretch) = self.open(time) {
            let soon = time.since(stretch.end) < QUIET;
            let unanswered = stretch.calls.is_empty();
            let continues = match cause {
                OpeningKind::Prompt if is_main => false,
                // A workflow's agent is first told the user's prompt, under that prompt's time, and then its task.
                OpeningKind::Prompt if unanswered && is_first => {
                    (stretch.start, stretch.opening) = (time.max(stretch.start), Some((opening.clone(), mark.place)));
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
        stretch.opening = Some((opening.clone(), mark.place));
        stretch.fresh |= *cause == OpeningKind::Prompt || (!is_main && trigger == Trigger::Message);
        // A teammate in a pane exits before its answer to a shutdown is written.
        if let OpeningKind::Mail { shutdown: true, .. } = cause {
            stretch.rest = Rest::Perhaps;
        }
    }

    fn begin(&mut self, step: Step, key: Key, trigger: Trigger) -> &mut Stretch {
        let (calls, tools) = (self.tree.calls.end(self.conversation), self.tree.tools.end(self.conversation));
        let stretches = self.out.all.of_mut(self.conversation);
        stretches.pop_if(|last| last.is_unanswered());
        let is_spawn = !self.is_main && stretches.is_empty();
        stretches.push(Stretch {
            session: step.session,
            key,
            trigger: if is_spawn && trigger != Trigger::Warmup { Trigger::Spawn } else { trigger },
            fresh: is_spawn,
            start: step.at.time,
            end: step.at.time,
            calls: calls..calls,
            tools: tools..tools,
            ..Stretch::default()
        });
        self.current().expect("one was just added")
    }

    fn call(&mut self, step: Step, call: &CallRecord) {
        let is_command = |stretch: &Stretch| stretch.trigger == Trigger::Prompt && !stretch.fresh;
        let open = self.open(call.at.time);
        let mut rest = open.as_ref().map_or(Rest::Working, |stretch| stretch.rest);
        if call.compaction && open.as_ref().is_none_or(|stretch| is_command(stretch) || rest == Rest::Perhaps) {
            self.begin(step, call.key, Trigger::Compaction);
            rest = Rest::Ended(Outcome::Completed);
        } else if open.is_none() {
            self.begin(step, call.key, Trigger::Continuation);
        }

        let (mut end, mut shut_down) = (call.end, false);
        let mut origin = CallOrigin { place: step.place, session: step.session, tool_searches: 0, may_have_fee: false };
        self.tools.extend(self.conversations.tools(self.facts, self.conversation, step.place));
        while let Some((tool, result)) = self.tools.pop() {
            end = end.max(result.map_or(tool.start, |result| result.time));
            let approves = matches!(tool.intent.as_deref(), Some(Intent::Send { approves_shutdown: true, .. }));
            shut_down |= approves && result.is_some_and(|result| !result.failed);
            match result.and_then(|result| result.effect.as_deref()) {
                Some(&Effect::Searched { count }) => origin.tool_searches = origin.tool_searches.saturating_add(count),
                Some(Effect::MayHaveFee) => origin.may_have_fee = true,
                _ => {}
            }
            self.add_tool(step, call, tool, result);
        }
        rest = match call.stop {
            _ if call.compaction => rest,
            _ if shut_down => Rest::Ended(Outcome::Completed),
            _ if call.last_tool.is_some() => Rest::Working,
            Stop::Answered => Rest::Ended(Outcome::Completed),
            Stop::Streaming | Stop::Unsaid if call.has_text => Rest::Perhaps,
            _ => Rest::Working,
        };
        self.add_call(step, call, origin);

        let (calls, tools) = (self.tree.calls.end(self.conversation), self.tree.tools.end(self.conversation));
        let stretch = self.current().expect("the call is in a stretch");
        stretch.fresh |= stretch.trigger == Trigger::Prompt;
        (stretch.calls.end, stretch.tools.end) = (calls, tools);
        (stretch.rest, stretch.end, stretch.session) = (rest, stretch.end.max(end), step.session);
    }

    fn ending(&mut self, time: Time, place: Place, outcome: Outcome) {
        let last_call = self.tree.calls.of(self.conversation).last();
        let last_call_was_cut = last_call.is_some_and(|call| call.partial && !call.counts.is_blank());
        let Some(stretch) = self.current() else { return };
        let overrules = outcome != Outcome::Completed && (last_call_was_cut || time.since(stretch.end) < QUIET);
        if !matches!(stretch.rest, Rest::Ended(_)) || (overrules && stretch.rest == Rest::Ended(Outcome::Completed)) {
            (stretch.rest, stretch.end) = (Rest::Ended(outcome), stretch.end.max(time));
            stretch.ending = Some(place);
        }
    }

    fn add_call(&mut self, step: Step, call: &CallRecord, origin: CallOrigin) {
        self.out.records.of_mut(self.conversation).push(origin);
        let is_lookalike = self.conversations.lookalikes.contains(&step.place);
        let own_key = |key: Key| if is_lookalike { key.and(call.at.time.0 as u64) } else { key };
        let (usage, index) = (self.conversations.usage(call), self.tree.calls.end(self.conversation));
        // Compactions' calls come from a file of their own.
        let earlier = &step.place.transcript(self.facts).calls[..step.place.index as usize];
        let follows_a_break = earlier.iter().all(|earlier| earlier.compaction)
            || self.current().is_some_and(|stretch| stretch.calls.start == index);
        let agent = self.conversations.all[self.conversation].id.as_ref();
        self.tree.calls.of_mut(self.conversation).push(Call {
            key: own_key(call.key),
            first_key: own_key(call.first_key),
            lasting_key: call.lasting_key(),
            model: call.model.clone(),
            asked: call.model.clone(),
            coding_agent: self.facts.sessions[step.session].coding_agent,
            billing: self.facts.sessions[step.session].billing,
            endpoint: self.facts.sessions[step.session].endpoint_of(call),
            start: call.start,
            time: call.at.time,
            end: call.end,
            cost: Money::ZERO,
            search_fees: Money::ZERO,
            counts: usage.counts,
            context_tokens: usage.context_tokens().try_into().unwrap_or(u32::MAX),
            unpriced_tokens: 0,
            extra_runs: Box::default(),
            tier: self.facts.inherited_tier(step.session, agent, call.start).unwrap_or(usage.tier),
            us_only: usage.us_only,
            finish: call.finish,
            branch: call.branch.clone(),
            skill: call.skill.clone(),
            input: call.input.clone(),
            miss: None,
            partial: is_partial(call, usage),
            underpriced: false,
            repaired: false,
            compaction: call.compaction,
            follows_a_break,
            detail: call.detail.clone(),
        });
    }

    fn add_tool(&mut self, step: Step, call: &CallRecord, tool: &ToolRecord, result: Option<&ResultRecord>) {
        let (intent, effect) = (tool.intent.as_deref(), result.and_then(|result| result.effect.as_deref()));
        let (index, stretch) = (self.tree.tools.end(self.conversation), self.current_index());
        if intent.is_some() || matches!(effect, Some(Effect::Launched { .. } | Effect::Workflow { .. })) {
            let (mut intent, result) = (tool.intent.clone(), result.cloned());
            // A teammate can get another name than was asked for. Its id begins with the one that it has.
            if let (Some(Intent::Spawn { name, .. }), Some(Effect::Launched { agent, teammate: true, .. })) =
                (intent.as_deref_mut(), effect)
            {
                *name = agent.split_once('@').map(|(own, _)| own.into()).or(name.take());
            }
            self.delegations.push(Delegation {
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
        let has_failed = is_lost || result.is_some_and(|result| result.failed);
        let mut background = None;
        if let Some(Effect::Backgrounded { task }) = effect {
            let may_commit = !tool.commit_commands().is_empty();
            let command = Command { task: task.clone(), stretch, session: step.session, has_failed, may_commit };
            self.out.commands.insert(index, command);
            background = Some(Box::new(Background::Running));
        }
        let output = result.and_then(|result| result.place.as_deref().copied());
        let product = result.and_then(|result| Product::of(tool, result, call)).map(Box::new);
        let call = self.tree.calls.end(self.conversation);
        self.tree.tools.of_mut(self.conversation).push(Tool {
            key: tool.key,
            name: tool.name.clone(),
            kind: tool.kind,
            role: tool.role,
            input: tool.input,
            start: tool.start,
            end: result.map_or(tool.start, |result| result.time.max(tool.start)),
            call,
            group: tool.group.clone(),
            denied: effect.is_some_and(Effect::is_denial),
            background,
            product,
            outcome: result.map(|_| if has_failed { ToolOutcome::Error } else { ToolOutcome::Ok }),
            detail: tool.detail.as_deref().map(|detail| Box::new(ToolDetail { output, ..detail.clone() })),
        });
    }
}

/// As its own lines leave it.
pub fn is_partial(call: &CallRecord, usage: &Usage) -> bool {
    call.cut || call.stop == Stop::Streaming || usage.counts.is_blank() || call.is_longer_than(usage.counts.output)
}
