//! One target's queue, in the state folder. Several processes may add to it; one at a time sends from it.
//!
//! ```text
//! notifications/TARGET/queue.json    the events that wait; absent when none does
//! notifications/TARGET/sent/ID       an event that has left the queue, and must not join it again
//! notifications/TARGET/topics.json   when each topic was last sent
//! notifications/TARGET/began.json    when the target was first turned on
//! ```

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Event, Message};
use crate::{
    base::{Lock, private_file, private_folder, read_json, remove_older, write_json},
    guard::Action,
    model::{
        tree::{Location, Privacy},
        units::Time,
    },
};

/// Of each [`rank`]. Further events are only counted.
const MOST_WAITING: usize = 200;
/// Longer than any budget's period.
const REMEMBERED: Duration = Duration::from_secs(35 * 24 * 60 * 60);
/// Events are gathered until none has come for this long, or the oldest has waited three times as long.
const LULL: Duration = Duration::from_millis(300);
/// After a message, further events of the same rule and session wait this long, and then go as one.
const PAUSE: Duration = Duration::from_secs(60);
/// With this many messages sent within [`PAUSE`], every event waits. That joins a storm across many sessions.
const MOST_MESSAGES: usize = 5;
const LOCK_PATIENCE: Duration = Duration::from_secs(2);
const QUEUE: &str = "queue.json";
const TOPICS: &str = "topics.json";
const SENDER: &str = "sender";

pub struct Outbox {
    folder: PathBuf,
}

#[derive(Default, Serialize, Deserialize)]
struct Queue {
    entries: Vec<Entry>,
    /// How many events were dropped because the queue was full.
    omitted: usize,
    /// The message that may have reached the target. It is sent again unchanged, so that the receiver can spot a repeat.
    under_way: Option<Batch>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    queued: Time,
    event: Event,
    #[serde(default)]
    location: Option<Location>,
}

/// How much of the queue, from its start, makes up one message.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Batch {
    events: usize,
    omitted: usize,
}

impl Outbox {
    pub fn of(state_dir: &Path, target: &str) -> Outbox {
        Outbox { folder: state_dir.join("notifications").join(target) }
    }

    /// When the target was first turned on. The first call makes that `now`.
    pub fn began(&self, now: Time) -> Time {
        let path = self.folder.join("began.json");
        let began = read_json(&path).unwrap_or_else(|| {
            // If it cannot be written, neither can the queue, and that is reported.
            let _ = write_json(&path, &now);
            now
        });
        began.min(now)
    }

    pub fn is_empty(&self) -> bool {
        !self.folder.join(QUEUE).exists()
    }

    pub fn has_sender(&self) -> bool {
        Lock::is_held(&self.folder, SENDER)
    }

    /// Tells the hooks that they need start no sender. `None` if another process says so already.
    pub fn become_sender(&self) -> Option<Lock> {
        Lock::take(&self.folder, SENDER).ok()?
    }

    /// Held for one message. `None` while another process sends one.
    pub fn lock_for_sending(&self) -> Result<Option<Lock>> {
        Lock::take(&self.folder, "sending").with_context(|| format!("cannot write to {}", self.folder.display()))
    }

    /// Leaves out the events that wait already, or have been sent.
    pub fn add(&self, events: &[Event], now: Time) -> Result<()> {
        if events.iter().all(|event| self.mark(event).exists()) {
            return Ok(());
        }
        self.change(|queue| {
            for event in events {
                if self.mark(event).exists() || queue.entries.iter().any(|entry| entry.event.id == event.id) {
                    continue;
                }
                if queue.entries.iter().filter(|entry| rank(&entry.event) == rank(event)).count() < MOST_WAITING {
                    queue.entries.push(Entry { queued: now, event: event.clone(), location: event.location.clone() });
                } else {
                    self.set_mark(event)?;
                    queue.omitted += 1;
                }
            }
            Ok(())
        })
    }

    /// The next message, if it is time for one. It stays in the queue until [`Outbox::finish`]. Events of
    /// a project that has been made local since they were queued are dropped.
    pub fn begin(&self, privacy: &Privacy, now: Time, is_in_a_hurry: bool) -> Result<Option<Message>> {
        let is_ready = |queue: Queue| is_in_a_hurry || queue.under_way.is_some() || self.is_due(&queue, now);
        // A damaged file is replaced below.
        if self.is_empty() || !read_json(&self.folder.join(QUEUE)).is_none_or(is_ready) {
            return Ok(None);
        }
        self.change(|queue| {
            let is_local = |entry: &mut Entry| entry.location.as_ref().is_some_and(|place| privacy.keeps_local(place));
            if queue.entries.extract_if(.., is_local).count() > 0 {
                queue.under_way = None;
            }
            let whole = Batch { events: queue.entries.len(), omitted: queue.omitted };
            let batch = *queue.under_way.get_or_insert(whole);
            let events: Vec<Event> = queue.entries.iter().take(batch.events).map(|entry| entry.event.clone()).collect();
            Ok((!events.is_empty()).then(|| Message::of(events, batch.omitted)))
        })
    }

    /// The target has certainly not taken the message, so later events may join it.
    pub fn take_back(&self) -> Result<()> {
        self.change(|queue| {
            queue.under_way = None;
            Ok(())
        })
    }

    /// The target has taken the message.
    pub fn finish(&self, now: Time) -> Result<()> {
        self.change(|queue| {
            let Some(batch) = queue.under_way.take() else { return Ok(()) };
            let mut topics = self.paused_topics(now);
            for entry in queue.entries.drain(..batch.events.min(queue.entries.len())) {
                self.set_mark(&entry.event)?;
                topics.insert(topic(&entry.event), now);
            }
            queue.omitted = queue.omitted.saturating_sub(batch.omitted);
            remove_older(&self.folder.join("sent"), now - REMEMBERED);
            Ok(write_json(&self.folder.join(TOPICS), &topics)?)
        })
    }

    fn is_due(&self, queue: &Queue, now: Time) -> bool {
        let paused = self.paused_topics(now);
        if paused.values().collect::<BTreeSet<_>>().len() >= MOST_MESSAGES {
            return false;
        }
        let mut news = queue.entries.iter().filter(|entry| !paused.contains_key(&topic(&entry.event)));

        let has_waited = |entry: &Entry, span| !entry.queued.is_within(span, now);
        news.next()
            .is_some_and(|oldest| has_waited(oldest, 3 * LULL) || has_waited(news.next_back().unwrap_or(oldest), LULL))
    }

    fn paused_topics(&self, now: Time) -> BTreeMap<String, Time> {
        let mut topics: BTreeMap<String, Time> = read_json(&self.folder.join(TOPICS)).unwrap_or_default();
        topics.retain(|_, sent| sent.is_within(PAUSE, now));
        topics
    }

    fn change<T>(&self, change: impl FnOnce(&mut Queue) -> Result<T>) -> Result<T> {
        let locked = || {
            let _alone = Lock::wait_at_most(&self.folder, "queue", LOCK_PATIENCE)?;
            let path = self.folder.join(QUEUE);
            let mut queue: Queue = read_json(&path).unwrap_or_default();
            let outcome = change(&mut queue)?;
            if !queue.entries.is_empty() {
                write_json(&path, &queue)?;
            } else if path.exists() {
                fs::remove_file(path)?;
            }
            anyhow::Ok(outcome)
        };
        locked().with_context(|| format!("cannot write to {}", self.folder.display()))
    }

    fn mark(&self, event: &Event) -> PathBuf {
        self.folder.join("sent").join(&event.id)
    }

    fn set_mark(&self, event: &Event) -> std::io::Result<()> {
        private_folder(&self.folder.join("sent"))?;
        private_file().create(true).open(self.mark(event)).map(drop)
    }
}

/// Halts and stops have places of their own in a queue, so that warnings cannot crowd them out.
fn rank(event: &Event) -> Option<&str> {
    event.action.as_deref().filter(|&action| action != Action::Warn.name())
}

fn topic(event: &Event) -> String {
    let [action, session] = [&event.action, &event.session].map(|part| part.as_deref().unwrap_or_default());
    format!("{} {action} {session}", event.rule)
}
