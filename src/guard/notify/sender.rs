//! Empties one target's queue. An event leaves the queue only once the target has taken it.

use std::{
    path::Path,
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use tracing::{info, warn};

use super::{Message, Notify, outbox::Outbox, programs, webhook::Webhook};
use crate::{
    base::{Backoff, Lock, Secret},
    model::units::Time,
};

#[derive(Clone)]
pub enum Target {
    Desktop,
    Webhook(Webhook),
    Command(Secret),
}

#[derive(Debug)]
pub struct Failure {
    /// It never holds the webhook's address.
    pub why: String,
    pub may_have_arrived: bool,
    pub retry_after: Option<Duration>,
}

/// It blocks while it sends, so each belongs on a thread of its own.
pub struct Sender {
    target: Target,
    outbox: Outbox,
    lock: Option<Lock>,
    backoff: Backoff,
    /// After a failure, nothing is tried within this span.
    resting: std::ops::Range<Time>,
    last_fault: Option<String>,
}

impl Target {
    /// Its key in the config. Its queue goes by this, so events wait for an address that was mistyped.
    pub fn name(&self) -> &'static str {
        match self {
            Target::Desktop => "desktop",
            Target::Webhook(_) => "webhook",
            Target::Command(_) => "command",
        }
    }

    pub fn send(&self, message: &Message) -> Result<(), Failure> {
        match self {
            Target::Desktop => programs::show_on_desktop(message),
            Target::Webhook(webhook) => webhook.post(message),
            Target::Command(line) => programs::run_command(line, message),
        }
    }
}

impl Failure {
    /// The message has not arrived.
    pub(super) fn certain(why: String) -> Failure {
        Failure { why, may_have_arrived: false, retry_after: None }
    }
}

impl Sender {
    /// How often [`Sender::step`] wants to be called.
    pub const TICK: Duration = Duration::from_millis(200);

    pub fn all(options: &Notify, state_dir: &Path) -> Result<Vec<Sender>> {
        let sender = |target: Target| Sender {
            outbox: Outbox::of(state_dir, target.name()),
            target,
            lock: None,
            backoff: Backoff::default(),
            resting: Time(0)..Time(0),
            last_fault: None,
        };
        Ok(options.targets()?.into_iter().map(sender).collect())
    }

    pub fn name(&self) -> &'static str {
        self.target.name()
    }

    /// Whether events wait for this target.
    pub fn has_waiting(&self) -> bool {
        !self.outbox.is_empty()
    }

    /// Sends a message if one is due, and no other process sends to this target.
    pub fn step(&mut self, now: Time) {
        self.attempt(now, false);
    }

    /// Goes on until the queue is empty, and says whether it is. `is_in_a_hurry` waits for no storm to pass.
    pub fn drain(&mut self, patience: Duration, is_in_a_hurry: bool) -> bool {
        let began = Instant::now();
        while !self.outbox.is_empty() && began.elapsed() < patience {
            self.attempt(Time::now(), is_in_a_hurry);
            if self.outbox.is_empty() {
                // A process that queues an event from now on starts a sender of its own. The loop sees earlier ones.
                self.lock = None;
            } else {
                thread::sleep(Sender::TICK / 2);
            }
        }
        self.outbox.is_empty()
    }

    fn attempt(&mut self, now: Time, is_in_a_hurry: bool) {
        if self.outbox.is_empty() || self.resting.contains(&now) {
            return;
        }
        self.lock = self.lock.take().or_else(|| self.outbox.become_sender());
        if self.lock.is_none() {
            return;
        }
        let began = Instant::now();
        match self.send_next(now, is_in_a_hurry).unwrap_or_else(|error| Err(Failure::certain(format!("{error:#}")))) {
            Ok(false) => {}
            Ok(true) => {
                self.backoff = Backoff::default();
                if self.last_fault.take().is_some() {
                    info!("notifications reach the {} again", self.name());
                }
            }
            Err(Failure { why, retry_after, .. }) => {
                self.resting = now..now + began.elapsed() + self.backoff.next(retry_after);
                if self.last_fault.as_ref() != Some(&why) {
                    warn!("cannot notify the {}: {why}. The message waits, and is tried again", self.name());
                    self.last_fault = Some(why);
                }
            }
        }
    }

    /// Says whether a message was sent. The outer error is the queue's, and the inner one the target's.
    fn send_next(&self, now: Time, is_in_a_hurry: bool) -> Result<Result<bool, Failure>> {
        let Some((events, omitted)) = self.outbox.begin(now, is_in_a_hurry)? else { return Ok(Ok(false)) };
        let outcome = self.target.send(&Message::of(events, omitted));
        match &outcome {
            // A crash before this line sends the same message again.
            Ok(()) => self.outbox.finish(now)?,
            Err(failure) if !failure.may_have_arrived => self.outbox.take_back()?,
            Err(_) => {}
        }
        Ok(outcome.map(|()| true))
    }
}
