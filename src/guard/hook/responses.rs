//! Notices that the hook is called after responses which no transcript holds.

use std::io::ErrorKind;

use serde::{Deserialize, Serialize};

use crate::{
    guard::{Orders, orders::Note},
    model::{
        tree::{Party, Tree},
        units::{Key, Map, Str},
    },
    sources::claude::{HookEvent, HookInput},
};

const UNSEEN: &str = "Some responses of this session are in no transcript that can be read, so no budget counts them. \
    Claude Code writes none with --no-session-persistence or on a full disk, and a new release may need a newer exporter.";

/// How many responses each agent has made, by its id. The main conversation's are under the empty one.
#[derive(Serialize, Deserialize)]
pub struct Responses(Map<Str, u64>);

/// What the hook found after its caller's last response.
#[derive(Serialize, Deserialize)]
struct Seen {
    responses: u64,
    /// It had found as many the time before.
    is_repeat: bool,
}

impl Responses {
    /// The hook of a teammate in a pane takes it for a main conversation, so there all responses count.
    pub fn of(tree: &Tree, is_pane: bool) -> Responses {
        let mains = tree.owners().filter(|&owner| is_pane || matches!(tree.party(owner), Party::Main(_)));
        let main = (Str::default(), mains.map(|owner| tree.work(owner).spend.calls).sum());
        Responses(tree.agents.iter().map(|agent| (agent.id.clone(), agent.spend.calls)).chain([main]).collect())
    }

    pub fn add(&mut self, agent: Option<&Str>, responses: u64) {
        *self.0.entry(agent.cloned().unwrap_or_default()).or_default() += responses;
    }

    /// Claude Code writes its transcripts a moment late, so one response that is missing means nothing yet.
    pub fn lack_one(&self, input: &HookInput, orders: &Orders) -> bool {
        let responses = self.of_caller(input);
        let is_stuck = || seen(input, orders).is_some_and(|seen| seen.responses == responses && seen.is_repeat);
        matches!(input.event, Some(HookEvent::AfterResponse(_)))
            && (responses == 0 || is_stuck())
            && !orders.has_warning(&input.session, warning_key(responses))
    }

    /// Warns of responses that are missing, and notes the count for the caller's next response.
    pub fn settle(&self, input: &HookInput, orders: &Orders) {
        if !matches!(input.event, Some(HookEvent::AfterResponse(_))) {
            return;
        }
        let (lack_one, responses) = (self.lack_one(input, orders), self.of_caller(input));
        let is_repeat = seen(input, orders).is_some_and(|seen| seen.responses == responses);
        let noted = orders.write_note(caller(input), Note::Responses, &Seen { responses, is_repeat });
        let is_full = |kind| matches!(kind, ErrorKind::StorageFull | ErrorKind::QuotaExceeded);
        if lack_one || noted.is_err_and(|error| is_full(error.kind())) {
            orders.leave_warning(&input.session, warning_key(responses), UNSEEN);
        }
    }

    fn of_caller(&self, input: &HookInput) -> u64 {
        self.0.get(input.agent.as_deref().unwrap_or_default()).copied().unwrap_or(0)
    }
}

fn caller(input: &HookInput) -> &str {
    input.agent.as_ref().unwrap_or(&input.session)
}

fn seen(input: &HookInput, orders: &Orders) -> Option<Seen> {
    orders.read_note(caller(input), Note::Responses)
}

/// A transcript that grows again, and then stops again, gets another warning.
fn warning_key(responses: u64) -> Key {
    Key::of(UNSEEN).and(responses)
}
