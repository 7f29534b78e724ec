//! Gives each stretch its status, from its own last line, from what its parent was told, or from its process.

use std::{collections::BTreeSet, time::Duration};

use super::{
    Dirty, Linked,
    stretch::{Delegation, Rest, Stretch},
    unfinished::{Pending, Unfinished},
    workflows::Launch,
};
use crate::model::{
    fact::{Effect, Intent, Notice, OpeningKind, Outcome},
    tree::{
        AbsentWorkflow, Background, IndexRange, Lists, Product, QUIET, Status, StretchIndex, Tool, ToolCallIndex,
        ToolOutcome, Tree, Trigger, facts::NoticeRecord, lists::conversation_of, product::Exit,
    },
    units::{Str, Time},
};

/// A notification can be stamped this much before the agent's last line.
const SKEW: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Endings {
    /// For each stretch.
    pub of: Lists<StretchIndex, Ending>,
    /// The stretches whose ending can change without a line of their own. They are looked at in every pass.
    provisional: BTreeSet<StretchIndex>,
}

#[derive(Clone, PartialEq)]
pub struct Ending {
    pub status: Status,
    /// Later than the stretch's last line, if its parent knows better.
    pub end: Time,
    /// Until when the stretch keeps its turn or round open.
    pub holds_until: Time,
    pub at_turn_limit: bool,
    /// The tool call that started the work which the stretch begins or continues.
    pub cause: Option<ToolCallIndex>,
    pub absent_workflows: Vec<AbsentWorkflow>,
}

struct Judge<'a> {
    linked: Linked<'a>,
    /// When an ending will next change with time alone.
    changes_at: Time,
    /// The last ending rests on more than the stretch's own conversation.
    is_provisional: bool,
}

impl Endings {
    /// Returns when an ending will next change with time alone.
    pub fn settle(&mut self, linked: Linked, tree: &mut Tree, dirty: &mut Dirty) -> Time {
        let (stretches, mut judge) =
            (linked.stretches, Judge { linked, changes_at: Time::NEVER, is_provisional: false });
        judge.settle_commands(tree, dirty);
        self.provisional.retain(|&index| {
            if !dirty.has(index) && judge.ending(index, self.of[index].cause) != self.of[index] {
                dirty.mark(index);
            }
            !dirty.has(index)
        });
        for (&conversation, from) in &dirty.conversations {
            self.of.truncate(from.stretch);
            for index in (self.of.end(conversation)..stretches.all.end(conversation)).each() {
                let continued = self.of.before(index).and_then(|before| before.cause);
                let cause = if stretches.all[index].fresh { linked.links.cause(index) } else { continued };
                let ending = judge.ending(index, cause);
                self.of.of_mut(conversation).push(ending);
                self.provisional.extend(judge.is_provisional.then_some(index));
            }
        }
        judge.changes_at
    }

    /// Whether the stretch is part of a turn or a round.
    pub fn is_work(&self, stretch: &Stretch, index: StretchIndex) -> bool {
        !stretch.calls.is_empty()
            || self.of[index].status == Status::Running
            || (!stretch.is_unanswered() && stretch.trigger != Trigger::Warmup)
    }
}

impl<'a> Judge<'a> {
    fn ending(&mut self, index: StretchIndex, cause: Option<ToolCallIndex>) -> Ending {
        let stretches = self.linked.stretches;
        let (stretch, delegation) = (&stretches.all[index], cause.map(|tool| &stretches.delegations[&tool]));
        self.is_provisional = false;
        let (mut status, mut holds_until) = self.status(index, self.told(index, delegation));
        let is_expected = stretches.all.before(index).is_none_or(|before| is_expected(stretch, before));
        if stretch.is_unanswered() && !(is_expected && stretch.trigger != Trigger::Prompt) {
            status = Status::Completed;
        }
        let end = self.returned_after_echo(index, delegation).unwrap_or(stretch.end);
        holds_until = holds_until.max(end);
        let mut absent_workflows = Vec::new();
        let workflows = stretches.workflows.range(stretch.tools.clone()).map(|tool| &stretches.delegations[tool]);
        for launch in workflows.filter_map(|delegation| Launch::of(self.linked.facts, delegation)) {
            let ended = self.workflow_end(&launch);
            holds_until = holds_until.max(ended);
            absent_workflows.extend(launch.unnamed_agents(self.linked).filter(|_| ended != Time::NEVER));
        }
        let at_turn_limit =
            matches!(delegation.and_then(Delegation::effect), Some(Effect::Returned { at_turn_limit: true, .. }))
                || self.linked.notices_after(index).iter().any(|record| record.notice.at_turn_limit);
        Ending { status, end, holds_until, at_turn_limit, cause, absent_workflows }
    }

    /// The status, and until when the stretch keeps its turn or round open.
    fn status(&mut self, index: StretchIndex, told: Option<Outcome>) -> (Status, Time) {
        let (stretch, is_superseded) =
            (&self.linked.stretches.all[index], self.linked.stretches.next_start(index).is_some());
        let status = match (stretch.rest, told) {
            (_, Some(outcome)) | (Rest::Ended(outcome), _) => outcome.into(),
            (Rest::Perhaps, _) if is_superseded => Status::Completed,
            // A prompt that is taken back before any reply leaves no mark.
            _ if is_superseded && self.linked.agent_id(index).is_none() && stretch.calls.is_empty() => Status::Stopped,
            _ if is_superseded => Status::Abandoned,
            (rest, _) => {
                let (conversation, is_doubtful) = (Some(conversation_of(index)), rest == Rest::Perhaps);
                match self.state(Pending { conversation, session: stretch.session, last: stretch.end, is_doubtful }) {
                    Unfinished::Running => return (Status::Running, Time::NEVER),
                    _ if is_doubtful => Status::Completed,
                    Unfinished::Silent => return (Status::Abandoned, Time::NEVER),
                    Unfinished::Gone => Status::Abandoned,
                    Unfinished::Left => Status::Stopped,
                }
            }
        };
        (status, stretch.end)
    }

    /// How the agent's parent was told that it ended. At a turn limit, and in old releases, its own file does not say.
    fn told(&self, index: StretchIndex, cause: Option<&Delegation>) -> Option<Outcome> {
        let stretch = &self.linked.stretches.all[index];
        if let Rest::Ended(outcome) = stretch.rest {
            // An agent that is stopped while it waits for its own agents has already ended its response.
            let was_waiting = outcome == Outcome::Completed;
            let told = self.linked.notice(index).map(|notice| notice.outcome);
            return told.filter(|&told| was_waiting && told == Outcome::Stopped);
        }
        let known = self.linked.facts.agents.get(self.linked.agent_id(index)?);
        let is_waited_for = known.and_then(|known| known.profile.as_ref()).is_some_and(|profile| profile.waited_for);
        let returned = cause.and_then(|delegation| {
            match (delegation.result.as_ref().filter(|result| result.time + SKEW >= stretch.end)?, delegation.effect())
            {
                (_, Some(Effect::Returned { outcome, .. })) => Some(*outcome),
                (result, _) if result.failed => Some(Outcome::Failed),
                // A parent that is itself waited for writes the result without its particulars.
                (_, None) if is_waited_for && matches!(delegation.intent(), Some(Intent::Spawn { .. })) => {
                    Some(Outcome::Completed)
                }
                _ => None,
            }
        });
        let journal =
            known.and_then(|known| known.journal).filter(|_| self.linked.stretches.next_start(index).is_none());
        returned.or_else(|| Some(self.linked.notice(index)?.outcome)).or(journal)
    }

    /// A workflow may pause between its agents, and its turn must wait for it.
    fn workflow_end(&mut self, launch: &Launch) -> Time {
        let (Linked { stretches, links, .. }, delegation) = (self.linked, launch.delegation);
        self.is_provisional = true;
        launch.ended().unwrap_or_else(|| {
            let ends = links.started_by(delegation.tool).iter().map(|&agent| stretches.all[agent].end);
            let (last, session) = (ends.fold(delegation.start, Time::max), stretches.all[delegation.stretch].session);
            let pending = Pending { conversation: None, session, last, is_doubtful: true };
            if !launch.has_died() && self.state(pending) == Unfinished::Running { Time::NEVER } else { last }
        })
    }

    /// An echo lacks the agent's last call, so its round lasts until its result.
    fn returned_after_echo(&self, index: StretchIndex, cause: Option<&Delegation>) -> Option<Time> {
        let Linked { facts, conversations, stretches, .. } = self.linked;
        let result = cause.filter(|_| conversations.is_echo(facts, conversation_of(index)))?.result.as_ref()?;
        let until_next = stretches.all[index].end..stretches.next_start(index).unwrap_or(Time::NEVER);
        Some(result.time).filter(|time| until_next.contains(time))
    }

    /// A server that was started in the background never ends, so its notification is not waited for without limit.
    fn settle_commands(&mut self, tree: &mut Tree, dirty: &mut Dirty) {
        for (&index, command) in &self.linked.stretches.commands {
            let (tool, notice) =
                (&mut tree.tools[index], self.linked.facts.notices.get(&command.task).and_then(|all| all.first()));
            let pending = Pending { conversation: None, session: command.session, last: tool.end, is_doubtful: true };
            let background = match notice {
                Some(record) => Background::Ended(record.time, record.place),
                None if self.state(pending) == Unfinished::Running => Background::Running,
                None => Background::Unknown,
            };
            if tool.background.as_deref() != Some(&background) {
                let has_failed =
                    command.has_failed || notice.is_some_and(|record| record.notice.outcome == Outcome::Failed);
                tool.outcome = Some(if has_failed { ToolOutcome::Error } else { ToolOutcome::Ok });
                tool.background = Some(Box::new(background));
                dirty.mark_call(command.stretch, tool.call);
            }
            if command.may_commit {
                let product = self.product_of(tool, &command.task, notice).map(Box::new);
                if std::mem::replace(&mut tool.product, product) != tool.product {
                    dirty.mark_call(command.stretch, tool.call);
                }
            }
        }
    }

    /// Of a command in the background, by its notification and by what was seen of its output.
    fn product_of(&self, tool: &Tool, task: &Str, notice: Option<&NoticeRecord>) -> Option<Product> {
        let Linked { facts, conversations, stretches, .. } = self.linked;
        let (call, printed) = (stretches.records[tool.call].place, facts.printed.get(task));
        let mut tools = conversations.tools(facts, conversation_of(tool.call), call);
        let (record, _) = tools.find(|(record, _)| record.key == tool.key)?;
        let exit = Exit {
            time: notice.map(|record| record.time).or(printed.map(|&(seen, _)| seen)).unwrap_or(tool.end),
            has_succeeded: notice.is_some_and(|record| record.notice.outcome == Outcome::Completed),
            printed: printed.map(|(_, commits)| &commits[..]),
        };
        Product::of_command(record, call.call(facts), exit)
    }

    fn state(&mut self, pending: Pending) -> Unfinished {
        self.is_provisional = true;
        pending.state(self.linked, &mut self.changes_at)
    }
}

impl<'a> Linked<'a> {
    /// The notification that says how an agent's stretch ended.
    pub fn notice(self, index: StretchIndex) -> Option<&'a Notice> {
        // A late delivery could pass for the end of a later round.
        let any_stamped_at_end =
            self.facts.notices.get(self.agent_id(index)?)?.iter().any(|record| record.notice.stamped_at_end);
        let fits = |record: &&NoticeRecord| {
            record.notice.stamped_at_end == any_stamped_at_end && record.time >= self.stretches.all[index].start
        };
        let candidates = self.notices_after(index).iter().filter(fits);
        candidates.min_by_key(|record| (record.time, record.notice.outcome)).map(|record| &record.notice)
    }

    /// Those that came between the stretch's end and the next one's start.
    fn notices_after(self, index: StretchIndex) -> &'a [NoticeRecord] {
        let (end, next) = (self.stretches.all[index].end, self.stretches.next_start(index).unwrap_or(Time::NEVER));
        self.agent_id(index).map_or(&[], |id| self.facts.notices_within(id, end - SKEW, next))
    }

    /// `None` in a main conversation.
    pub fn agent_id(self, index: StretchIndex) -> Option<&'a Str> {
        self.conversations.all[conversation_of(index)].id.as_ref()
    }
}

/// Whether the model is likely to answer. Many a note is written between turns that it never does.
fn is_expected(stretch: &Stretch, before: &Stretch) -> bool {
    let is_note =
        stretch.opening().is_some_and(|opening| matches!(opening.kind, OpeningKind::Other | OpeningKind::Command));
    !is_note || stretch.start.since(before.end) < QUIET
}
