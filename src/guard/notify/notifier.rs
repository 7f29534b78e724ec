//! Finds events in trees, and queues each once for every target.

use std::path::Path;

use anyhow::Result;
use tracing::warn;

use super::{Event, EventBuilder, Notify, Target, Thresholds, options::UsageThreshold, outbox::Outbox};
use crate::{
    engine::ingest::Step,
    guard::{
        Amount, Breach,
        budgets::{
            breach::{MINUTE, window_key},
            enforcer::{Handling, RECENT},
        },
        signs::{FIVE_MINUTES, RecentSpend, headroom, signs},
    },
    model::{
        fact::CodingAgent,
        limits::UsageLimit,
        tree::Tree,
        units::{Clock, Key, Map, Money, Set, Str, Time},
    },
};

pub struct Notifier {
    pub(in crate::guard) event_builder: EventBuilder,
    thresholds: Thresholds,
    usage_limit: UsageThreshold,
    /// Each with whether its target could pass an event on.
    outboxes: Vec<(Outbox, bool)>,
    /// Events about these reach only the desktop.
    pub(in crate::guard) local_sessions: Set<Str>,
    /// When notifications were first turned on. Work before that is history.
    pub(in crate::guard) began: Time,
    /// The events that this process has found, so that each is looked up on disk only once.
    known: Set<Key>,
    /// Found, and not on disk yet.
    unqueued: Vec<Event>,
    /// By session, the running rounds, each with the event to send if it lasts too long.
    rounds_at_work: Map<Str, Vec<Overrun>>,
    /// By session, who has spent most of late. An event about a usage limit names the largest of them.
    spenders: Map<Str, Spender>,
    /// Why the events could not be queued, the last time that it was tried.
    pub(in crate::guard) failure: Option<String>,
}

struct Spender {
    coding_agent: CodingAgent,
    seen: Time,
    spent: Money,
    /// The fields that name the spender.
    names: Event,
}

struct Overrun {
    key: Key,
    start: Time,
    event: Event,
}

impl Notifier {
    /// `None` if the user has named no target.
    pub fn new(
        options: &Notify,
        event_builder: EventBuilder,
        state_dir: &Path,
        began: Time,
    ) -> Result<Option<Notifier>> {
        let outbox = |target: &Target| (Outbox::of(state_dir, target.name()), !matches!(target, Target::Desktop));
        let outboxes: Vec<_> = options.targets()?.iter().map(outbox).collect();
        Ok(outboxes.iter().map(|(outbox, _)| outbox.began(began)).min().map(|began| Notifier {
            event_builder,
            thresholds: options.runaway,
            usage_limit: options.usage_limit,
            outboxes,
            local_sessions: Set::default(),
            spenders: Map::default(),
            began,
            known: Set::default(),
            unqueued: Vec::new(),
            rounds_at_work: Map::default(),
            failure: None,
        }))
    }

    pub(in crate::guard) fn note_trip(&mut self, tree: &Tree, breach: &Breach, handling: &Handling, now: Time) {
        let is_history = matches!(handling, Handling::BeforeStart) && breach.latest < self.since(now);
        if !is_history && self.known.insert(breach.cause) {
            self.unqueued.push(self.event_builder.trip(tree, breach, handling, now));
        }
    }

    pub(in crate::guard) fn note_signs(&mut self, tree: &Tree, now: Time) {
        let found = signs(tree, &self.thresholds, self.event_builder.content, self.since(now), now);
        for sign in found.signs.iter().filter(|sign| self.known.insert(sign.id())) {
            self.unqueued.push(self.event_builder.sign(tree, sign, now));
        }
        tree.sessions.iter().for_each(|session| _ = self.rounds_at_work.remove(&session.id));
        for round in found.rounds_at_work {
            let (key, event) = (round.sign.id(), self.event_builder.sign(tree, &round.sign, now));
            let session = tree.sessions[tree.session_of(round.sign.party)].id.clone();
            self.rounds_at_work.entry(session).or_default().push(Overrun { key, start: round.start, event });
        }
        self.spenders.retain(|_, spender| now.since(spender.seen) < FIVE_MINUTES);
        for RecentSpend { party, spent } in found.spenders {
            let session = &tree.sessions[tree.session_of(party)].id;
            if !self.local_sessions.contains(session) {
                let (coding_agent, names) = (tree.coding_agent(), self.event_builder.spender(tree, party));
                self.spenders.insert(session.clone(), Spender { coding_agent, seen: now, spent, names });
            }
        }
    }

    pub(in crate::guard) fn note_limits(&mut self, limits: &[UsageLimit], now: Time) {
        let Some(threshold) = self.usage_limit.0.map(Amount::Percent) else { return };
        for limit in limits.iter().filter(|limit| limit.runs_out.is_some() && Amount::share(limit.used) >= threshold) {
            if limit.read >= self.since(now)
                && self.known.insert(window_key(limit.coding_agent, limit.window, limit.resets))
            {
                let recent = self.spenders.values().filter(|spender| now.since(spender.seen) < FIVE_MINUTES);
                let recent = recent.filter(|spender| spender.coding_agent == limit.coding_agent);
                let spender = recent.max_by_key(|spender| spender.spent).map(|spender| &spender.names);
                self.unqueued.push(self.event_builder.usage_limit(limit, threshold, spender, now));
            }
        }
    }

    pub(in crate::guard) fn headroom(&self, tree: &Tree, now: Time) -> Option<Money> {
        headroom(tree, &self.thresholds, self.since(now), now)
    }

    /// Apart from their cost. Each turn has signs of its own, and a repeat may be one of many.
    pub(in crate::guard) fn may_find_sign(&self, step: &Step) -> bool {
        let most_repeats = self.thresholds.repeated_tool_call.count().map_or(usize::MAX, |limit| limit.min(2));
        step.running_work().is_none_or(|work| step.after.repeated_tool_calls(work) >= most_repeats)
    }

    /// Whether it has found events that are not on disk yet.
    pub(in crate::guard) fn has_news(&self) -> bool {
        !self.unqueued.is_empty()
    }

    /// Finds the rounds that have lasted too long. This goes by the clock, since a hung round writes no line.
    pub(in crate::guard) fn note_overruns(&mut self, clock: &Clock) {
        let Some(minutes) = self.thresholds.endless_round.count() else { return };
        for round in self.rounds_at_work.values().flatten() {
            let age = clock.awake(round.start, clock.now);
            if age > MINUTE * minutes as u32 && self.known.insert(round.key) {
                let (time, figure) = (clock.now.to_string(), (age.as_secs() / 60).into());
                self.unqueued.push(Event { time, figure, ..round.event.clone() });
            }
        }
    }

    /// Writes what was found to every target's queue. What cannot be written is tried again at the next call.
    pub(in crate::guard) fn queue(&mut self, now: Time) {
        if self.unqueued.is_empty() {
            return;
        }
        let mut may_leave = self.unqueued.clone();
        may_leave.retain(|event| event.session.as_deref().is_none_or(|id| !self.local_sessions.contains(id)));
        let add = |(outbox, passes_on): &(Outbox, bool)| {
            outbox.add(if *passes_on { &may_leave } else { &self.unqueued }, now)
        };
        let outcomes: Vec<Result<()>> = self.outboxes.iter().map(add).collect();
        match outcomes.into_iter().find_map(Result::err) {
            None => (self.unqueued, self.failure) = (Vec::new(), None),
            Some(error) => {
                if self.failure.replace(format!("{error:#}")).is_none() {
                    warn!("{error:#}; the notifications wait in memory");
                }
            }
        }
    }

    /// Whether events wait for a target that no process is sending to.
    pub(in crate::guard) fn needs_sender(&self) -> bool {
        self.outboxes.iter().any(|(outbox, _)| !outbox.is_empty() && !outbox.has_sender())
    }

    /// Work before this time is history, and sends nothing.
    fn since(&self, now: Time) -> Time {
        self.began.min(now).max(now - RECENT)
    }
}
