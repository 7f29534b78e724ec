//! What a target is sent: one event, or all of a storm.

use serde::Serialize;

use super::Event;
use crate::{
    model::text::{counted, plain},
    view::format::{local, short},
};

/// How many events the text spells out. The JSON has all of them.
const SPELT_OUT: usize = 4;

#[derive(Clone, Debug, Serialize)]
pub struct Message {
    /// The id of its first event. A message that is sent again keeps it.
    pub id: String,
    /// Only ASCII that this program chose, so that it is safe in a header.
    pub title: String,
    pub text: String,
    pub events: Vec<Event>,
    /// How many more events there were, which the queue had no room for.
    pub omitted: usize,
}

impl Message {
    pub fn of(events: Vec<Event>, omitted: usize) -> Message {
        let count = events.len() + omitted;
        // The text is short, so it shows each rule once before it shows any twice, and a halt before all.
        let is_repeat = |index: usize| events[..index].iter().any(|earlier| earlier.rule == events[index].rule);
        let mut shown: Vec<usize> = (0..events.len()).collect();
        shown.sort_by_key(|&index| (events[index].action.as_deref() != Some("halt"), is_repeat(index)));
        let mut parts: Vec<String> = shown.iter().take(SPELT_OUT).map(|&index| paragraph(&events[index])).collect();
        if count > parts.len() {
            parts.push(format!("And {}.", counted((count - parts.len()) as u64, "more event")));
        }
        let title = match &events[..] {
            [one] if count == 1 && one.kind == "test" => "Claude Code: test".to_owned(),
            [one] if count == 1 => format!("Claude Code: {} {}", one.kind, one.rule),
            _ => format!("Claude Code: {count} events"),
        };
        let id = events.first().map(|event| event.id.clone()).unwrap_or_default();
        Message { id, title, text: parts.join("\n\n"), events, omitted }
    }

    pub fn json(&self) -> String {
        serde_json::json!(self).to_string()
    }
}

fn paragraph(event: &Event) -> String {
    let agent = event.agent.iter().map(|agent| match &agent.task {
        _ if agent.id == "main" => "main conversation".to_owned(),
        Some(task) => format!("{} {} \"{task}\"", agent.agent_type, short(&agent.id)),
        None => format!("{} {}", agent.agent_type, short(&agent.id)),
    });
    let session = event.session.iter().map(|session| format!("session {}", short(session)));
    // After an outage, a message can arrive long after its events.
    let time = event.time.parse::<jiff::Timestamp>().ok().map(|time| local(time.into()));
    let place = agent.chain(event.project.clone()).chain(session).chain(event.user.clone()).chain(time);
    let place: Vec<String> = [event.rule.clone()].into_iter().chain(place).collect();
    [&event.summary, &place.join(" · "), &event.advice].map(|line| plain(line).into_owned()).join("\n")
}
