//! The events that the user is notified of. An event holds only what `--content` lets leave the machine.

use serde::{Deserialize, Serialize};

use crate::{
    base::PROGRAM,
    guard::{
        Action, Amount, Ban, Breach, OutOfReach, Subject,
        budgets::{breach::window_key, enforcer::Handling, wording},
        orders::is_file_name,
        signs::{Sign, largest},
    },
    model::{
        limits::UsageLimit,
        text::clipped,
        tree::{Location, Party, Tree},
        units::{Key, Map, Money, Time},
    },
    view::{self, Content, format::local},
};

const LONGEST_TASK: usize = 80;

/// Webhooks and commands get it as JSON, so its fields are public names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Event {
    /// The same however often, and by whichever process, the event is found.
    pub id: String,
    /// RFC 3339.
    pub time: String,
    /// `budget`, `limit`, `runaway` or `test`.
    pub kind: String,
    /// The budget's or the sign's key in the config.
    pub rule: String,
    /// A budget's `warn`, `stop` or `halt`.
    pub action: Option<String>,
    pub figure: serde_json::Value,
    pub threshold: serde_json::Value,
    /// What happened, and what was done about it.
    pub summary: String,
    /// How to stop it, or how to go on.
    pub advice: String,
    pub user: Option<String>,
    pub project: Option<String>,
    pub session: Option<String>,
    pub agent: Option<EventAgent>,
    /// Of its session. It is not sent.
    #[serde(skip)]
    pub location: Option<Location>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EventAgent {
    /// `main` for the main conversation.
    pub id: String,
    #[serde(rename = "type")]
    pub agent_type: String,
    pub task: Option<String>,
}

/// Words events, within what the user's settings let leave the machine.
#[derive(Clone, Debug, Default)]
pub struct EventBuilder {
    pub content: Content,
    /// `--user`.
    pub user: Option<String>,
    /// A sum over all sessions may hold work that must stay on the machine.
    pub hides_sums: bool,
}

impl EventBuilder {
    pub(super) fn trip(&self, tree: &Tree, breach: &Breach, handling: &Handling, now: Time) -> Event {
        let party = match breach.subject {
            Subject::Round(round) => Party::Agent(tree.rounds[round].agent),
            Subject::Agent(agent) => Party::Agent(agent),
            _ => costliest(tree, breach),
        };
        let session = &tree.sessions[breach.session].id;
        let placed = if let Handling::Placed(placed) = handling { *placed } else { &[] };
        let outcome = match handling {
            Handling::Placed(_) => &wording::outcome(tree, breach, placed, self.content),
            Handling::NoPlugin => {
                &format!("nothing will be stopped, since the plugin does not run there; `{PROGRAM} doctor` says why")
            }
            Handling::OutOfReach => "nothing was stopped",
            Handling::Failed => "the order could not be written, so only the plugin's hooks can act",
            Handling::BeforeStart if breach.action == Action::Warn => "this budget only warns",
            Handling::BeforeStart => "the exporter was not running then, and acts if the work goes on",
        };
        let halt = placed.iter().find(|planned| matches!(planned.ban, Ban::Halt | Ban::HaltUntilPrompt));
        let is_of_session = breach.subject.agent(tree).is_none();
        let advice = match (breach.action, halt) {
            _ if matches!(handling, Handling::NoPlugin) => "To stop it, press Esc in that Claude Code.".to_owned(),
            (_, Some(halt)) if halt.ban == Ban::Halt => halt.order(breach, "", now).remedy(),
            (_, Some(_)) => "To go on, send the session another prompt.".to_owned(),
            (Action::Stop, _) if !placed.is_empty() => {
                format!("To end the main conversation's turn too: {PROGRAM} stop --session {session} --halt")
            }
            _ => self.how_to_stop(tree, party, is_of_session),
        };
        let (figure, reason) = match breach.subject {
            Subject::Period(_) if self.hides_sums => {
                (Default::default(), wording::reason_without_sum(tree, breach, self.content))
            }
            _ => (breach.reached.number(), wording::reason(tree, breach, self.content)),
        };
        Event {
            action: Some(breach.action.name().to_owned()),
            figure,
            threshold: breach.limit.number(),
            summary: format!("{}: {outcome}.", capitalized(&reason)),
            advice,
            ..self.about(tree, party, self.event(breach.cause, "budget", breach.rule.name(), now))
        }
    }

    pub(super) fn sign(&self, tree: &Tree, sign: &Sign, now: Time) -> Event {
        Event {
            figure: sign.measurement.figure.number(),
            threshold: sign.measurement.threshold.number(),
            summary: sign.sentence(tree, self.content),
            advice: self.how_to_stop(tree, sign.party, sign.is_of_session),
            ..self.about(tree, sign.party, self.event(sign.id(), "runaway", sign.rule, now))
        }
    }

    /// An event with only the fields that name the party, and the advice on stopping its session.
    pub(super) fn spender(&self, tree: &Tree, party: Party) -> Event {
        self.about(tree, party, Event { advice: self.how_to_stop(tree, party, true), ..Event::default() })
    }

    /// `spender` is whoever has spent most of late, if anybody has on this machine.
    pub(super) fn usage_limit(
        &self,
        limit: &UsageLimit,
        threshold: Amount,
        spender: Option<&Event>,
        now: Time,
    ) -> Event {
        let name = view::of_whom(limit.coding_agent, limit.window.adjective());
        let (used, resets) = (Amount::share(limit.used), local(limit.resets));
        let summary = match limit.runs_out.filter(|_| limit.used < 1.0) {
            Some(end) => format!(
                "The {name} limit is {used} used. At this pace it runs out at {}, and it resets at {resets}.",
                local(end)
            ),
            None => format!("The {name} limit is used up, and resets at {resets}."),
        };
        let nobody = Event { advice: format!("`{PROGRAM} report --limits` shows who used it."), ..Event::default() };
        let Event { advice, project, session, agent, location, .. } = spender.cloned().unwrap_or(nobody);
        let key = window_key(limit.coding_agent, limit.window, limit.resets);
        let event =
            Event { advice, project, session, agent, location, ..self.event(key, "limit", limit.window.name(), now) };
        Event { figure: used.number(), threshold: threshold.number(), summary, ..event }
    }

    pub fn test(&self, now: Time) -> Event {
        Event {
            summary: "This is a test: notifications reach you here.".to_owned(),
            advice: "There is nothing to stop.".to_owned(),
            ..self.event(Key::of("test").and(now.0 as u64), "test", "test", now)
        }
    }

    fn event(&self, key: Key, kind: &str, rule: &str, now: Time) -> Event {
        let (id, time, user) = (key.to_string(), now.to_string(), self.user.clone());
        Event { id, time, kind: kind.to_owned(), rule: rule.to_owned(), user, ..Event::default() }
    }

    fn about(&self, tree: &Tree, party: Party, event: Event) -> Event {
        let session = &tree.sessions[tree.session_of(party)];
        let task = if let Party::Agent(agent) = party { tree.agents[agent].description.as_deref() } else { None };
        let agent = EventAgent {
            id: self.content.agent_id(tree.id_of(party)).into_owned(),
            agent_type: self.content.agent_type(tree.coding_agent(), tree.type_of(party)).into_owned(),
            task: self.content.description(task).map(|task| clipped(task, LONGEST_TASK).into_owned()),
        };
        let project = self.content.name(&session.project).into_owned();
        Event {
            project: Some(project),
            session: Some(session.id.to_string()),
            agent: Some(agent),
            location: Some(session.location()),
            ..event
        }
    }

    fn how_to_stop(&self, tree: &Tree, party: Party, is_of_session: bool) -> String {
        let (session, id) = (&tree.sessions[tree.session_of(party)].id, tree.id_of(party));
        if let Some(why) = OutOfReach::of(tree.sessions[tree.session_of(party)].coding_agent) {
            return format!("{}.", capitalized(&why.to_string()));
        }
        // The command is there to be pasted into a shell, and `stop` knows no hashed id.
        let can_be_named = self.content.agent_id(id) == id && is_file_name(id);
        match party {
            Party::Agent(_) if can_be_named && !is_of_session => format!("To stop it: {PROGRAM} stop {id}"),
            Party::Agent(_) if !is_of_session => format!("To stop it: {PROGRAM} stop --session {session}"),
            _ => format!("To stop it: {PROGRAM} stop --session {session} --halt"),
        }
    }
}

/// Who has spent most, of the breach's turns and rounds.
fn costliest(tree: &Tree, breach: &Breach) -> Party {
    let mut spent: Map<Party, Money> = Map::default();
    for &turn in &breach.turns {
        *spent.entry(Party::Main(breach.session)).or_default() += tree.turns[turn].work.spend.cost;
    }
    for round in breach.rounds.iter().map(|&round| &tree.rounds[round]) {
        *spent.entry(Party::Agent(round.agent)).or_default() += round.work.spend.cost;
    }
    largest(spent).unwrap_or(Party::Main(breach.session))
}

fn capitalized(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
