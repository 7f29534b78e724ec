//! Writes transcripts as Claude Code 2.1.358 does, from a story:
//!
//! ```text
//! let main = story.session();
//! let explorer = main.prompt().spawn("Explore");
//! main.answer();
//! explorer.call().wait(30).finish();
//! main.answer().leave();
//! ```
//!
//! A story has one clock. Each line takes 10 ms, and only `wait` takes longer. Every text that must not leave the
//! machine holds the word `SECRET`.

use std::{cell::RefCell, collections::BTreeMap, path::PathBuf, rc::Rc};

use claude_agent_exporter::model::units::Time;
use serde_json::{Value, json};

use super::{Truth, Usage};

/// 2025-03-01T09:00:00Z.
pub const START: Time = Time(1_740_819_600_000);
pub const OPUS: &str = "claude-opus-5-6";
pub const SONNET: &str = "claude-sonnet-5-6";
pub const HAIKU: &str = "claude-haiku-5-5";

/// One change to one file.
#[derive(Clone, Debug)]
pub struct Write {
    /// From Claude Code's folder on.
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    /// The file is replaced, and not appended to.
    pub replace: bool,
    pub time: Time,
}

#[derive(Clone)]
pub struct Story(Rc<RefCell<World>>);

struct World {
    now: Time,
    ids: fastrand::Rng,
    writes: Vec<Write>,
    played: usize,
    truth: Truth,
    /// For each session, since when Claude Code has been counting, and what.
    totals: BTreeMap<String, (Time, BTreeMap<String, Usage>)>,
}

/// A main conversation or an agent.
#[derive(Clone)]
pub struct Conversation {
    pub story: Story,
    pub session: String,
    agent: Option<String>,
    directory: String,
    state: Rc<RefCell<State>>,
}

#[derive(Clone)]
struct State {
    model: String,
    usage: Usage,
    release: String,
    at_work: bool,
    /// Who started its round, with which tool call, and whether that waits for it.
    caller: Option<(Conversation, String, bool)>,
}

impl Story {
    pub fn new() -> Story {
        Story::beginning(START, 0)
    }

    /// Stories with different seeds have no id in common.
    pub fn beginning(now: Time, seed: u64) -> Story {
        let (ids, truth, totals) = (fastrand::Rng::with_seed(seed), Truth::default(), BTreeMap::new());
        Story(Rc::new(RefCell::new(World { now, ids, writes: Vec::new(), played: 0, truth, totals })))
    }

    pub fn session(&self) -> Conversation {
        self.session_in("/home/dev/shop")
    }

    pub fn session_in(&self, directory: &str) -> Conversation {
        let (session, now) = (self.uuid(), self.now());
        self.0.borrow_mut().totals.insert(session.clone(), (now, BTreeMap::new()));
        let state =
            State { model: OPUS.into(), usage: Usage::CENT, release: "2.1.358".into(), at_work: false, caller: None };
        Conversation {
            story: self.clone(),
            session,
            agent: None,
            directory: directory.into(),
            state: Rc::new(state.into()),
        }
    }

    pub fn now(&self) -> Time {
        self.0.borrow().now
    }

    pub fn after(&self, seconds: i64) -> Time {
        Time(self.now().0 + seconds * 1000)
    }

    pub fn pass_millis(&self, millis: i64) {
        self.0.borrow_mut().now.0 += millis;
    }

    /// In the order in which they reach the disk.
    pub fn writes(&self) -> Vec<Write> {
        self.0.borrow().writes.clone()
    }

    /// Those since this was last asked.
    pub fn new_writes(&self) -> Vec<Write> {
        let world = &mut *self.0.borrow_mut();
        world.writes[std::mem::replace(&mut world.played, world.writes.len())..].to_vec()
    }

    pub fn truth(&self) -> Truth {
        self.0.borrow().truth
    }

    /// For what only the test knows, such as a turn that no prompt began.
    pub fn count(&self, change: impl FnOnce(&mut Truth)) {
        change(&mut self.0.borrow_mut().truth);
    }

    pub fn write(&self, path: impl Into<PathBuf>, record: &Value, replace: bool) {
        let (path, time) = (path.into(), self.now());
        let bytes = format!("{record}{}", if replace { "" } else { "\n" }).into_bytes();
        self.0.borrow_mut().writes.push(Write { path, bytes, replace, time });
    }

    pub fn id(&self, prefix: &str) -> String {
        format!("{prefix}{:016x}", self.0.borrow_mut().ids.u64(..))
    }

    fn uuid(&self) -> String {
        let hex = self.id(&self.id(""));
        [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
    }
}

/// What happens in a story.
impl Conversation {
    pub fn wait(&self, seconds: i64) -> &Self {
        self.story.pass_millis(seconds * 1000);
        self
    }

    pub fn prompt(&self) -> &Self {
        self.story.count(|truth| truth.turns += 1);
        self.hear("SECRET prompt", json!({"origin": {"kind": "human"}, "turnOrigin": "human", "promptSource": "typed"}))
    }

    /// One call that uses a tool, and goes on.
    pub fn call(&self) -> &Self {
        self.tool("Read", json!({"file_path": self.story.id("SECRET")}), json!({}))
    }

    /// One call that brings it to rest.
    pub fn answer(&self) -> &Self {
        self.reply(json!({"type": "text", "text": "SECRET answer"}), json!("end_turn"));
        if self.agent.is_none() {
            self.line(json!({"type": "system", "subtype": "turn_duration", "durationMs": 1}));
        }
        self.rest()
    }

    /// One call that starts an agent in the background.
    pub fn spawn(&self, agent_type: &str) -> Conversation {
        let agent = self.start(agent_type, false);
        self.result(&agent.caller().1, json!({"toolUseResult": {"status": "async_launched", "agentId": agent.id()}}));
        agent
    }

    /// One call that starts an agent, and waits for it.
    pub fn spawn_and_wait(&self, agent_type: &str) -> Conversation {
        self.start(agent_type, true)
    }

    /// The agent answers, and whoever started its round is told.
    pub fn finish(&self) -> &Self {
        self.answer().report("completed")
    }

    /// As in auto mode, where an agent ends with a tool call and its caller gets that as a line of its own.
    pub fn hand_back(&self) -> &Self {
        self.tool("SubagentHandback", json!({"message": "SECRET report"}), json!({"toolEndsTurn": true})).rest();
        let origin = json!({"kind": "peer", "handback": true, "senderTaskId": self.id(), "body": "SECRET report"});
        self.caller().0.deliver("SECRET report", origin);
        self.report("completed")
    }

    /// The API gives up.
    pub fn fail(&self) -> &Self {
        self.synthetic("API Error: 500", json!({"isApiErrorMessage": true, "apiErrorStatus": 500})).rest();
        if self.agent.is_some() { self.report("failed") } else { self }
    }

    /// Esc, or TaskStop.
    pub fn interrupt(&self) -> &Self {
        self.hear("[Request interrupted by user]", json!({})).rest();
        if self.agent.is_some() { self.report("killed") } else { self }
    }

    /// One call with a message, which wakes the agent if that is at rest.
    pub fn send(&self, to: &Conversation) -> &Self {
        let text = self.story.id("SECRET message ");
        let tool = self.begin_tool("SendMessage", json!({"to": to.id(), "message": text}));
        let wakes = !to.is_at_work() && to.agent.is_some();
        let origin = match &self.agent {
            Some(sender) => json!({"kind": "peer", "senderTaskId": sender, "body": text}),
            None => json!({"kind": "coordinator"}),
        };
        to.deliver(&text, origin);
        let mut result = json!({"success": true});
        if wakes {
            to.state.borrow_mut().caller = Some((self.clone(), tool.clone(), false));
            result["resumedAgentId"] = to.id().into();
        }
        self.story
            .count(|truth| (truth.messages, truth.rounds) = (truth.messages + 1, truth.rounds + u64::from(wakes)));
        self.result(&tool, json!({"toolUseResult": result}))
    }

    /// One call with a message that does not arrive.
    pub fn send_in_vain(&self, to: &str) -> &Self {
        self.story.count(|truth| (truth.messages, truth.lost_messages) = (truth.messages + 1, truth.lost_messages + 1));
        self.tool("SendMessage", json!({"to": to, "message": "SECRET"}), json!({"toolUseResult": {"success": false}}))
    }

    /// A command that it left running has ended.
    pub fn background_command_reports(&self) -> &Self {
        self.notify(&self.story.id("b")[..9], &self.story.id("toolu_"), "completed")
    }

    /// One call, which is in no transcript but in a record beside them.
    pub fn compact(&self) -> &Self {
        let State { model, usage, .. } = self.state.borrow().clone();
        let sent = json!({"model": model, "from": {"runs": [{"agentId": self.agent}]}});
        let came = json!({"requestId": self.story.id("req_"), "usage": usage.json(), "isAborted": false});
        let records = [
            json!({"type": "attachment", "attachment": {"type": "model_call", "source": "compact", "sent": sent}}),
            json!({"type": "user", "message": {"role": "user", "content": "SECRET instructions"}}),
            json!({"type": "attachment", "attachment": {"type": "model_call", "came": came}}),
        ];
        let mut follows = Value::Null;
        for record in records {
            let record = self.stamped(merged(record, json!({"agentId": "model-calls", "parentUuid": follows})));
            self.story.write(self.beside("subagents/model-calls/calls.jsonl.record"), &record, false);
            follows = record["uuid"].clone();
        }
        self.count_call();
        self.line(json!({"type": "system", "subtype": "compact_boundary"}));
        self.line(user("SECRET summary", json!({"isCompactSummary": true, "turnOrigin": "human"})))
    }

    /// A call that only Claude Code's own total holds, such as the one for a title.
    pub fn side_call(&self) -> &Self {
        let cost = self.bill();
        self.story.count(|truth| truth.unattributed += cost);
        self
    }

    /// The user leaves the session, and Claude Code writes its total.
    pub fn leave(&self) -> &Self {
        let (since, models) = self.story.0.borrow().totals[&self.session].clone();
        let usd: f64 = models.iter().map(|(model, usage)| usage.cost(model).usd()).sum();
        let counted = |usage: &Usage| {
            json!({
                "inputTokens": usage.input, "outputTokens": usage.output,
                "cacheReadInputTokens": usage.cache_read, "cacheCreationInputTokens": usage.cache_write,
            })
        };
        let models: BTreeMap<_, _> = models.iter().map(|(model, usage)| (model, counted(usage))).collect();
        let total = json!({
            "type": "cost-state", "sessionId": self.session, "totalCostUSD": usd, "startTime": since.0, "modelUsage": models,
        });
        self.story.write(self.path(), &total, false);
        self.story.write(self.path(), &total, false);
        self.rest()
    }

    /// `--resume` after `kill -9`. The new process counts from nothing.
    pub fn resume_after_crash(&self) -> &Self {
        let now = self.story.now();
        self.story.0.borrow_mut().totals.insert(self.session.clone(), (now, BTreeMap::new()));
        self.synthetic("No response requested.", json!({})).rest()
    }

    /// A process that resumes the session, does this work and is killed. The next one goes on from the last written total.
    pub fn in_killed_process(&self, work: impl FnOnce(&Self) -> &Self) -> &Self {
        let written = self.story.0.borrow().totals.clone();
        work(self).story.0.borrow_mut().totals = written;
        self
    }

    /// `--fork-session`: a new session with a copy of the main conversation, which goes on from this one's total.
    pub fn fork_session(&self) -> Conversation {
        let fork = self.story.session_in(&self.directory);
        let total = self.story.0.borrow().totals[&self.session].clone();
        self.story.0.borrow_mut().totals.insert(fork.session.clone(), total);
        for write in self.story.writes().iter().filter(|write| write.path == self.path()) {
            let mut copy: Value = serde_json::from_slice(&write.bytes).unwrap();
            copy["sessionId"] = fork.session.clone().into();
            if copy["type"] == "assistant" {
                copy["requestSessionId"] = self.session.clone().into();
            }
            if copy.get("uuid").is_some() {
                self.story.write(fork.path(), &copy, false);
            }
        }
        fork
    }

    /// After `/clear`, a running agent goes on in a new file under the new session.
    pub fn move_to(&self, main: &Conversation) -> Conversation {
        let moved = Conversation { session: main.session.clone(), ..self.clone() };
        let profile = self.story.writes().into_iter().rfind(|write| write.path == self.profile_path()).unwrap();
        self.story.write(moved.profile_path(), &serde_json::from_slice(&profile.bytes).unwrap(), true);
        self.state.borrow_mut().caller.as_mut().unwrap().0 = main.clone();
        moved
    }
}

/// How it writes from here on. Its new agents take after it.
impl Conversation {
    pub fn on_model(&self, model: &str) -> &Self {
        self.state.borrow_mut().model = model.into();
        self
    }

    pub fn using(&self, usage: Usage) -> &Self {
        self.state.borrow_mut().usage = usage;
        self
    }

    /// Changes only what its lines say of the release.
    pub fn on_release(&self, release: &str) -> &Self {
        self.state.borrow_mut().release = release.into();
        self
    }
}

/// The parts that stories are made of, for one that needs an odd line.
impl Conversation {
    /// The agent's id, or `main`.
    pub fn id(&self) -> &str {
        self.agent.as_deref().unwrap_or("main")
    }

    pub fn is_at_work(&self) -> bool {
        self.state.borrow().at_work
    }

    /// Its transcript.
    pub fn path(&self) -> PathBuf {
        match &self.agent {
            Some(agent) => self.beside(&format!("subagents/agent-{agent}.jsonl")),
            None => self.beside("").with_extension("jsonl"),
        }
    }

    pub fn profile_path(&self) -> PathBuf {
        self.path().with_extension("meta.json")
    }

    /// A file in the session's own folder.
    pub fn beside(&self, path: &str) -> PathBuf {
        let project = self.directory.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        ["projects", &project, &self.session, path].iter().collect()
    }

    /// An agent of this session, of which nothing is written yet.
    pub fn agent(&self, id: &str) -> Conversation {
        let state = State { at_work: false, caller: None, ..self.state.borrow().clone() };
        Conversation { agent: Some(id.into()), state: Rc::new(state.into()), ..self.clone() }
    }

    /// Adds what every line has, unless the record has its own.
    pub fn stamped(&self, record: Value) -> Value {
        self.story.pass_millis(10);
        let mut common = json!({
            "uuid": self.story.uuid(), "timestamp": self.story.now().to_string(), "sessionId": self.session,
            "cwd": self.directory, "version": self.state.borrow().release, "isSidechain": self.agent.is_some(),
        });
        self.agent.iter().for_each(|agent| common["agentId"] = agent.clone().into());
        merged(common, record)
    }

    pub fn line(&self, record: Value) -> &Self {
        self.story.write(self.path(), &self.stamped(record), false);
        self
    }

    /// A `user` line with these further fields.
    pub fn hear(&self, text: &str, fields: Value) -> &Self {
        self.state.borrow_mut().at_work = true;
        self.line(user(text, fields))
    }

    /// One call, as two lines: its thinking, and this block.
    pub fn reply(&self, block: Value, stop_reason: Value) -> &Self {
        let State { model, usage, .. } = self.state.borrow().clone();
        let [id, request, attempt] = ["msg_", "req_", ""].map(|prefix| self.story.id(prefix));
        self.story.pass_millis(10);
        let time = self.story.now().to_string();
        let asked = json!({"type": "api-request", "id": attempt, "sessionId": self.session, "timestamp": time});
        self.story.write(self.path(), &asked, false);
        for block in [json!({"type": "thinking", "thinking": "SECRET thought"}), block] {
            let message = json!({
                "id": id, "model": model, "role": "assistant", "content": [block], "stop_reason": stop_reason,
                "usage": usage.json(),
            });
            self.line(json!({"type": "assistant", "message": message, "requestId": request, "requestRef": attempt}));
        }
        self.count_call();
        self
    }

    /// One call that uses a tool. Returns the id that its result must name.
    pub fn begin_tool(&self, name: &str, input: Value) -> String {
        let id = self.story.id("toolu_");
        self.reply(json!({"type": "tool_use", "id": id, "name": name, "input": input}), json!("tool_use"));
        id
    }

    /// `fields` go on the line, but `is_error` and `content` into its block.
    pub fn result(&self, tool: &str, mut fields: Value) -> &Self {
        let mut block = json!({"type": "tool_result", "tool_use_id": tool, "content": "SECRET output"});
        for key in ["is_error", "content"] {
            fields.as_object_mut().unwrap().remove(key).into_iter().for_each(|value| block[key] = value);
        }
        self.line(merged(json!({"type": "user", "message": {"role": "user", "content": [block]}}), fields))
    }

    pub fn tool(&self, name: &str, input: Value, result: Value) -> &Self {
        self.result(&self.begin_tool(name, input), result)
    }

    /// Claude Code's own words in the model's place.
    pub fn synthetic(&self, text: &str, fields: Value) -> &Self {
        let message = json!({
            "id": self.story.uuid(), "model": "<synthetic>", "content": [{"type": "text", "text": text}],
            "stop_reason": "stop_sequence", "usage": Usage::default().json(),
        });
        self.line(merged(json!({"type": "assistant", "message": message}), fields))
    }

    /// Tells whoever started the agent's round that it has ended.
    pub fn report(&self, status: &str) -> &Self {
        let (caller, tool, waits) = self.caller();
        match (waits, status) {
            (false, _) => caller.notify(self.id(), &tool, status),
            (true, "completed") => {
                caller.result(&tool, json!({"toolUseResult": {"status": status, "agentId": self.id()}}))
            }
            (true, _) => caller.result(&tool, json!({"is_error": true, "toolUseResult": "Error"})),
        };
        self
    }

    /// A notification is queued in the main file, and then delivered.
    pub fn notify(&self, task: &str, tool: &str, status: &str) -> &Self {
        let text = format!(
            "<task-notification>\n<task-id>{task}</task-id>\n<tool-use-id>{tool}</tool-use-id>\n<status>{status}</status>\n\
             <summary>SECRET summary</summary>\n</task-notification>"
        );
        self.story.pass_millis(10);
        let queued = json!({
            "type": "queue-operation", "operation": "enqueue", "timestamp": self.story.now().to_string(),
            "sessionId": self.session, "content": text,
        });
        self.story.write(Conversation { agent: None, ..self.clone() }.path(), &queued, false);
        self.deliver(&text, json!({"kind": "task-notification"}))
    }

    /// As a line of its own to one at rest, and as an attachment to one at work.
    pub fn deliver(&self, text: &str, origin: Value) -> &Self {
        if !self.is_at_work() {
            return self.hear(text, json!({"isMeta": true, "origin": origin}));
        }
        let mode = if origin["kind"] == "task-notification" { "task-notification" } else { "prompt" };
        let attachment = json!({"type": "queued_command", "commandMode": mode, "prompt": text, "origin": origin});
        self.line(json!({"type": "attachment", "attachment": attachment}))
    }

    fn start(&self, agent_type: &str, waits: bool) -> Conversation {
        let agent = self.agent(&self.story.id("a"));
        let (task, description) = (self.story.id("SECRET task "), format!("Work as {agent_type}"));
        let input = json!({
            "subagent_type": agent_type, "description": description, "prompt": task, "run_in_background": !waits,
        });
        let tool = self.begin_tool("Agent", input);
        let builtin = ["general-purpose", "Explore", "Plan"].contains(&agent_type);
        let mut profile =
            json!({"agentType": agent_type, "isBuiltIn": builtin, "description": description, "toolUseId": tool});
        profile["requestShape"] = if waits { "foreground" } else { "background" }.into();
        self.agent.iter().for_each(|parent| profile["parentAgentId"] = parent.clone().into());
        self.story.write(agent.profile_path(), &profile, true);
        agent.hear(&task, json!({"parentUuid": null}));
        agent.state.borrow_mut().caller = Some((self.clone(), tool, waits));

        // The two lines of the reply are held back until its stream ends, so the agent's files come first.
        let world = &mut *self.story.0.borrow_mut();
        let last = world.writes.len() - 4;
        world.writes[last..].rotate_left(2);
        world.writes[last..].iter_mut().for_each(|write| write.time = world.now);
        (world.truth.agents, world.truth.rounds) = (world.truth.agents + 1, world.truth.rounds + 1);
        agent
    }

    fn caller(&self) -> (Conversation, String, bool) {
        self.state.borrow().caller.clone().expect("somebody started it")
    }

    fn rest(&self) -> &Self {
        self.state.borrow_mut().at_work = false;
        self
    }

    fn count_call(&self) {
        let (cost, usage) = (self.bill(), self.state.borrow().usage);
        self.story.count(|truth| *truth += Truth { calls: 1, tokens: usage, cost, ..Truth::default() });
    }

    fn bill(&self) -> claude_agent_exporter::model::units::Money {
        let State { model, usage, .. } = &*self.state.borrow();
        *self.story.0.borrow_mut().totals.get_mut(&self.session).unwrap().1.entry(model.clone()).or_default() += *usage;
        usage.cost(model)
    }
}

fn user(text: &str, fields: Value) -> Value {
    merged(json!({"type": "user", "message": {"role": "user", "content": text}}), fields)
}

fn merged(mut record: Value, fields: Value) -> Value {
    record.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    record
}
