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
    base::{Backoff, Lock, Secret, clock},
    model::{tree::Privacy, units::Time},
};

#[derive(Clone)]
pub enum Target {
    Desktop,
    Webhook(Webhook),
    Command(Secret),
}

#[derive(Debug)]
pub struct Failure {
    /// Never holds the webhook's address.
    pub why: String,
    pub may_have_arrived: bool,
    pub retry_after: Option<Duration>,
}

/// Sending blocks, so each sender needs a thread of its own.
pub struct Sender {
    target: Target,
    outbox: Outbox,
    /// Empty for the desktop.
    privacy: Privacy,
    lock: Option<Lock>,
    backoff: Backoff,
    /// After a failure, nothing is tried within this span.
    resting: std::ops::Range<Time>,
    last_fault: Option<String>,
}

impl Target {
    /// The target's key in the config. The queue is named after this and not the address, so that waiting events are
    /// sent once a mistyped address has been corrected.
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
    /// A failure after which the message has certainly not arrived.
    pub(super) fn certain(why: String) -> Failure {
        Failure { why, may_have_arrived: false, retry_after: None }
    }
}

/// An error of the queue's own.
impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Failure {
        Failure::certain(format!("{error:#}"))
    }
}

impl Sender {
    /// How often [`Sender::step`] wants to be called.
    pub const TICK: Duration = Duration::from_millis(200);

    pub fn all(options: &Notify, privacy: &Privacy, state_dir: &Path) -> Result<Vec<Sender>> {
        let sender = |target: Target| Sender {
            outbox: Outbox::of(state_dir, target.name()),
            privacy: if matches!(target, Target::Desktop) { Privacy::default() } else { privacy.clone() },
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

    /// Goes on until the queue is empty, and says whether it is. With `is_in_a_hurry`, it does not wait to gather events.
    pub fn drain(&mut self, patience: Duration, is_in_a_hurry: bool) -> bool {
        let began = Instant::now();
        while !self.outbox.is_empty() && began.elapsed() < patience {
            self.attempt(clock::now(), is_in_a_hurry);
            if !self.outbox.is_empty() {
                thread::sleep(Sender::TICK / 2);
            }
        }
        self.outbox.is_empty()
    }

    fn attempt(&mut self, now: Time, is_in_a_hurry: bool) {
        self.lock.take_if(|_| self.outbox.is_empty());
        if self.outbox.is_empty() || self.resting.contains(&now) {
            return;
        }
        self.lock = self.lock.take().or_else(|| self.outbox.become_sender());
        // One who is in a hurry does not wait for the sender, which may be gathering events or resting.
        if self.lock.is_none() && !is_in_a_hurry {
            return;
        }
        let began = Instant::now();
        match self.send_next(now, is_in_a_hurry) {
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
        // No event is stranded: a process that queues one from now on sees no sender, and starts its own.
        self.lock.take_if(|_| self.outbox.is_empty());
    }

    /// Says whether a message was sent.
    fn send_next(&self, now: Time, is_in_a_hurry: bool) -> Result<bool, Failure> {
        let Some(_alone) = self.outbox.lock_for_sending()? else { return Ok(false) };
        let Some(message) = self.outbox.begin(&self.privacy, now, is_in_a_hurry)? else { return Ok(false) };
        let outcome = self.target.send(&message);
        match &outcome {
            // A crash before this line sends the same message again.
            Ok(()) => self.outbox.finish(now)?,
            Err(failure) if !failure.may_have_arrived => self.outbox.take_back()?,
            Err(_) => {}
        }
        outcome.map(|()| true)
    }
}
