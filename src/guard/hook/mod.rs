//! Decides what Claude Code's hook answers.

mod check;
mod halt;
mod lineage;
mod responses;

use std::time::Duration;

pub use check::Check;
use serde::{Deserialize, Serialize};

use self::{halt::Halt, lineage::Lineage};
use crate::{
    base::PROGRAM,
    guard::{Ban, Order, Orders, orders::Note},
    model::{
        text::counted,
        tree::STOP_DENIAL,
        units::{Str, Time},
    },
    sources::claude::{
        HookAnswer, HookEvent, HookInput, Purpose,
        lineage::{is_agent_task, is_in_mid_turn},
    },
    view::format::local,
};

/// An agent is cut off after this many responses. The first may have been under way when the order came, so this
/// leaves it at least one in which it has read a denial.
const STRIKES: u64 = 3;
/// How many stopped agents one message names.
const NAMED: usize = 5;
/// The mod shows a warning as a toast. One that it has not taken after this long is shown by the hook.
const MOD_PATIENCE: Duration = Duration::from_secs(2);

pub fn answer(orders: &Orders, input: &HookInput, now: Time) -> Option<HookAnswer> {
    let event = input.event.as_ref()?;
    if matches!(event, HookEvent::BeforeTool(_)) && !orders.were_ever_placed() {
        return None;
    }
    let hook = Hook { orders, input, caller: Lineage::of(input.agent.as_ref(), input, orders), now };
    match event {
        HookEvent::BeforeTool(Purpose::StopTask) if hook.caller.agents.is_empty() => None,
        HookEvent::BeforeTool(purpose) => hook.halt().map(Halt::deny).or_else(|| hook.before_tool(*purpose)),
        HookEvent::AfterResponse(purposes) => {
            let halt = hook.halt().map(|halt| hook.end_turn(halt));
            halt.or_else(|| hook.cut_off(purposes)).or_else(|| hook.tell(&[]))
        }
        HookEvent::Returned(agent) => hook.tell(std::slice::from_ref(agent)),
        HookEvent::Notified(tasks) => hook.tell(tasks),
        HookEvent::Prompt => {
            if let Err(error) = orders.retire(&hook.orders_of_last_turn(), now) {
                orders.warn_once(&input.session, &format!("The last turn's order still stands: {error:#}."));
            }
            match hook.halt() {
                Some(halt) if input.prompt.is_scheduled(input.transcript.as_deref()) => {
                    Some(halt.skip_scheduled_prompt())
                }
                Some(halt) => Some(halt.remind()),
                None => hook.tell(&[]),
            }
        }
        HookEvent::SessionEnd => None,
    }
}

/// What the user would have been shown in a terminal: the session's warnings, and its halt.
pub fn closing_notes(orders: &Orders, input: &HookInput, now: Time) -> Vec<String> {
    let hook = Hook { orders, input, caller: Lineage::of(None, input, orders), now };
    let warnings = orders.take_warnings_to_print(&input.session, |_| true);
    warnings.into_iter().chain(hook.halt().map(|halt| halt.explanation())).collect()
}

#[derive(Serialize, Deserialize)]
struct StopNotice {
    agent: Str,
    order: Order,
    /// If false, only the user is told, and not the listening model.
    is_for_parent: bool,
}

struct Hook<'a> {
    orders: &'a Orders,
    input: &'a HookInput,
    caller: Lineage,
    now: Time,
}

impl Hook<'_> {
    fn halt(&self) -> Option<Halt> {
        self.caller.agents.is_empty().then(|| self.orders.halt_of(&self.caller.session, self.now))?.map(Halt)
    }

    fn end_turn(&self, halt: Halt) -> HookAnswer {
        // Without the note, the transcript tells the next prompt that the turn has ended.
        let _ = self.orders.strike(&self.input.session, &halt.0);
        halt.end_turn(self.warnings())
    }

    /// Those that a prompt ends. `serve` ends them too, but may be gone. What the user types while the main conversation
    /// works is taken into the same turn, and ends none.
    fn orders_of_last_turn(&self) -> Vec<Order> {
        let HookInput { session, transcript, .. } = self.input;
        let mut all = [Ban::SpawnsThisTurn, Ban::HaltUntilPrompt].map(|ban| self.orders.on(session, ban)).concat();
        if !all.is_empty() && transcript.as_deref().and_then(is_in_mid_turn) == Some(true) {
            let has_ended_turn = all.iter().any(|order| self.orders.note_time(session, Note::Strikes(order)).is_some());
            all.retain(|_| has_ended_turn);
        }
        all
    }

    fn before_tool(&self, purpose: Purpose) -> Option<HookAnswer> {
        let is_main = self.caller.agents.is_empty();
        if matches!(purpose, Purpose::Report | Purpose::PrepareReport) {
            return None;
        }
        if !is_main && let Some(Order { reason, .. }) = self.order(Ban::Work) {
            let to_model = format!(
                "{STOP_DENIAL}: {reason}. Do no more work. Hand in your report now, and say what is unfinished."
            );
            return Some(HookAnswer::Deny { to_model, to_user: None });
        }
        // A stop order denies spawns too: the new agent would be stopped as well, after paying for a response.
        let bans = [Ban::Work, Ban::SpawnsThisTurn, Ban::SpawnsUntil(self.now)];
        let order = bans.into_iter().filter(|_| purpose == Purpose::Spawn).find_map(|ban| self.order(ban))?;
        let span = match order.ban {
            Ban::Work | Ban::Halt | Ban::HaltUntilPrompt => "in this session".to_owned(),
            Ban::SpawnsThisTurn => "in this turn".to_owned(),
            Ban::SpawnsUntil(until) if until.since(self.now).as_secs() > 60 => format!("until {}", local(until)),
            Ban::SpawnsUntil(until) => {
                format!("for {}", counted(until.since(self.now).as_secs_f64().ceil() as u64, "second"))
            }
        };
        let denial = format!("No agent may be started {span}: {}.", order.reason);
        Some(HookAnswer::Deny {
            to_model: format!("{denial} Do not try again. Go on without one, or say what is left to do."),
            to_user: is_main.then(|| format!("{denial} {}", order.remedy())),
        })
    }

    /// Responses are counted and not calls, since parallel calls would use up the strikes before any denial was read.
    fn cut_off(&self, purposes: &[Purpose]) -> Option<HookAnswer> {
        let (agent, order) = (self.caller.agents.first()?, self.order(Ban::Work)?);
        // An agent whose responses cannot be counted gets no more.
        let strikes = self.orders.strike(agent, &order).unwrap_or(u64::MAX);
        if strikes == 1 {
            self.leave_notices(agent, &order);
        }
        let allowed = STRIKES + u64::from(purposes == [Purpose::PrepareReport]);
        (strikes >= allowed).then(|| HookAnswer::CutOff(format!("Stopped by {PROGRAM}: {}.", order.reason)))
    }

    /// No hook fires when an agent, a teammate's lead or a workflow hears that one of its agents has ended. So a notice
    /// is left for their next hook call.
    fn leave_notices(&self, agent: &Str, order: &Order) {
        let parent = self.caller.agents.get(1);
        let leave = |listener: &Str, is_for_parent| {
            let notice = StopNotice { agent: agent.clone(), order: order.clone(), is_for_parent };
            // The stop itself does not depend on it.
            let _ = self.orders.write_note(listener, Note::Stopped(agent), &notice);
        };
        if parent.is_none() || order.target == *agent {
            leave(&self.caller.session, parent.is_none());
            parent.inspect(|parent| leave(parent, true));
        }
    }

    /// Each notice is returned once.
    fn take_notices(&self) -> Vec<StopNotice> {
        let listener = self.caller.agents.first().unwrap_or(&self.caller.session);
        let take = |agent: &String| {
            let notice = self.orders.read_note(listener, Note::Stopped(agent));
            notice.filter(|_| self.orders.remove_note(listener, Note::Stopped(agent)).is_ok())
        };
        self.orders.notes_ending_in(listener, ".stopped").iter().filter_map(take).collect()
    }

    /// Claude Code shows only the messages of a main conversation's hooks.
    fn warnings(&self) -> Vec<String> {
        let session = &self.input.session;
        let left_by = if self.orders.has_mod(session) { self.now - MOD_PATIENCE } else { Time::NEVER };
        if self.input.agent.is_none() { self.orders.take_warnings(session, left_by) } else { Vec::new() }
    }

    /// Tells the parent and the user which agents were stopped and why, since Claude Code reports them as completed.
    fn tell(&self, ended: &[Str]) -> Option<HookAnswer> {
        let mut all = self.take_notices();
        all.retain(|notice| !ended.contains(&notice.agent));
        all.extend(ended.iter().filter(|task| is_agent_task(task)).filter_map(|agent| {
            let order = Lineage::of(Some(agent), self.input, self.orders).order(self.orders, Ban::Work, self.now)?;
            Some(StopNotice { agent: agent.clone(), order, is_for_parent: true })
        }));
        all.sort_by(|one, other| one.agent.cmp(&other.agent));

        let stopped =
            |notice: &StopNotice| format!("Agent {} was ordered to stop: {}.", notice.agent, notice.order.reason);
        let to_model = listed(all.iter().filter(|notice| notice.is_for_parent).map(stopped).collect()).map(|list| {
            format!("{list}\nWhatever its status says, a stopped agent's work may be unfinished. Do not start it again unless the user asks.")
        });
        let to_user =
            listed(all.iter().map(|notice| format!("{} {}", stopped(notice), notice.order.remedy())).collect());
        let to_user = self.warnings().into_iter().chain(to_user).reduce(|all, line| format!("{all}\n{line}"));
        to_user.is_some().then_some(HookAnswer::Tell { to_model, to_user })
    }

    fn order(&self, ban: Ban) -> Option<Order> {
        self.caller.order(self.orders, ban, self.now)
    }
}

fn listed(mut lines: Vec<String>) -> Option<String> {
    if let Some(more @ 1..) = lines.len().checked_sub(NAMED) {
        lines.truncate(NAMED);
        lines.push(format!("The same goes for {}.", counted(more as u64, "other agent")));
    }
    (!lines.is_empty()).then(|| lines.join("\n"))
}
