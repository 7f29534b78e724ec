//! A scratch home with one session, whose transcripts a test writes step by step.

use std::{
    cell::Cell,
    fs,
    io::Write,
    path::PathBuf,
    process::{Command, Stdio},
    time::Duration,
};

use claude_agent_exporter::{
    app::config::orders_dir,
    base::clock,
    engine::{history::History, ingest::Ingester},
    guard::{Enforcer, Orders, record_orders},
    model::{
        pricing::Prices,
        tree::{Detail, Tree},
        units::Time,
    },
    sources::{Folders, claude},
    store::Store,
};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const SESSION: &str = "1a70fad3-ada1-4af8-97fb-4722357ebb42";
pub const MAIN: &str = "main";
pub const A: &str = "aa00000000000000a";
pub const B: &str = "aa00000000000000b";
pub const C: &str = "ac00000000000000c";
pub const D: &str = "ad00000000000000d";

pub struct World {
    home: TempDir,
    pub start: Time,
    clock: Cell<Time>,
    /// What each response reads from the cache.
    cached_tokens: u64,
    model: &'static str,
}

pub struct Output {
    pub succeeded: bool,
    pub out: String,
    pub err: String,
}

impl World {
    /// The story begins five minutes ago, so that to the program its agents are still running.
    pub fn new() -> World {
        World::begun(clock::now() - Duration::from_secs(300))
    }

    /// The story begins at this moment, so that it is not yesterday's just after midnight.
    pub fn today() -> World {
        World::begun(clock::now())
    }

    pub fn begun(start: Time) -> World {
        let (home, clock) = (TempDir::new().unwrap(), Cell::new(start));
        let world = World { home, start, clock, cached_tokens: 0, model: "claude-opus-5-6" };
        world.prompt();
        world
    }

    /// A step that costs nothing counts as a partial call, which marks sums with `+?`. Here it costs one cached token,
    /// which no printed figure shows.
    pub fn without_partial_calls() -> World {
        World::new().with_cached_token()
    }

    pub fn with_cached_token(self) -> World {
        World { cached_tokens: 1, ..self }
    }

    pub fn on_model(self, model: &'static str) -> World {
        World { model, ..self }
    }

    /// Adds another session, of the project `other`, that has made as many calls as the main conversation so far.
    pub fn copy_session_as(&self, id: &str) -> &World {
        let mut lines =
            fs::read_to_string(self.transcript(MAIN)).unwrap().replace(SESSION, id).replace("/shop", "/other");
        for prefix in ["line-", "msg_", "req_", "toolu_"] {
            lines = lines.replace(prefix, &format!("{prefix}other"));
        }
        self.write(self.transcript_of(id).to_str().unwrap(), &lines);
        self
    }

    pub fn transcript_of(&self, other: &str) -> PathBuf {
        self.path(&format!(".claude/projects/-home-dev-other/{other}.jsonl"))
    }

    /// The hook's answer after a response in a session that [`World::copy_session_as`] made.
    pub fn hook_in(&self, other: &str) -> Value {
        let mut input = self.input("batch", MAIN);
        (input["session_id"], input["transcript_path"]) = (other.into(), json!(self.transcript_of(other)));
        self.ask(&input)
    }

    /// Why the hook ends the main conversation's turn after a response, if it does.
    pub fn halt(&self) -> Option<String> {
        let answer = self.hook("batch", MAIN);
        (answer["continue"] == false).then(|| answer["stopReason"].to_string())
    }

    pub fn now(&self) -> Time {
        self.clock.get()
    }

    pub fn wait(&self, seconds: u64) -> &World {
        self.clock.set(self.now() + Duration::from_secs(seconds));
        self
    }

    pub fn set_clock(&self, time: Time) -> &World {
        self.clock.set(time);
        self
    }

    pub fn prompt(&self) -> &World {
        self.line(MAIN, json!({"type": "user", "turnOrigin": "human", "message": {"content": "Go on."}}))
    }

    /// Each call costs ten cents, and no other step costs anything.
    pub fn calls(&self, who: &str, count: usize) -> &World {
        (0..count).for_each(|_| drop(self.tool(who, "Bash", json!({}), 5000, json!({}))));
        self
    }

    pub fn spawn(&self, parent: &str, agent: &str) -> &World {
        self.spawn_as(parent, agent, "general-purpose")
    }

    pub fn spawn_as(&self, parent: &str, agent: &str, agent_type: &str) -> &World {
        self.spawn_for(parent, agent, agent_type, "Look around")
    }

    pub fn spawn_for(&self, parent: &str, agent: &str, agent_type: &str, task: &str) -> &World {
        let input = json!({"description": task, "prompt": agent, "subagent_type": agent_type});
        let tool = self.tool(parent, "Agent", input, 0, json!({"status": "async_launched", "agentId": agent}));
        let parent = Some(parent).filter(|&parent| parent != MAIN);
        let profile = json!({"agentType": agent_type, "toolUseId": tool, "parentAgentId": parent});
        self.line(agent, json!({"type": "user", "message": {"content": agent}}));
        fs::write(self.transcript(agent).with_extension("meta.json"), profile.to_string()).unwrap();
        self
    }

    pub fn spawn_by_skill(&self, agent: &str) -> &World {
        let result = json!({"status": "forked", "agentId": agent, "background": true});
        let tool = self.tool(MAIN, "Skill", json!({"skill": "audit"}), 0, result);
        self.line(agent, json!({"type": "user", "message": {"content": agent}}));
        let profile = json!({"agentType": "general-purpose", "toolUseId": tool});
        fs::write(self.transcript(agent).with_extension("meta.json"), profile.to_string()).unwrap();
        self
    }

    /// As a workflow does it: with no tool call.
    pub fn spawn_in_workflow(&self, agent: &str) -> &World {
        self.line(agent, json!({"type": "user", "message": {"content": agent}}));
        let run = self.transcript(agent).with_file_name("workflows/wf_1");
        fs::create_dir_all(&run).unwrap();
        fs::rename(self.transcript(agent), run.join(format!("agent-{agent}.jsonl"))).unwrap();
        self
    }

    pub fn wake(&self, from: &str, agent: &str) -> &World {
        let text = format!("More, at {}.", self.now());
        self.tool(from, "SendMessage", json!({"to": agent, "message": text}), 0, json!({"success": true}));
        let origin =
            json!({"kind": if from == MAIN { "coordinator" } else { "peer" }, "senderTaskId": from, "body": text});
        self.line(agent, json!({"type": "user", "origin": origin, "message": {"content": text}}))
    }

    pub fn send_in_vain(&self, from: &str) -> &World {
        self.tool(from, "SendMessage", json!({"to": "nobody", "message": "Hello."}), 0, json!({"success": false}));
        self
    }

    /// One call whose tool the hook denies.
    pub fn is_denied(&self, who: &str) -> &World {
        let id = format!("toolu_denied_{who}_{}", self.now().0);
        self.reply(who, json!({"type": "tool_use", "id": id, "name": "Bash"}), "tool_use", 0);
        let result = json!({"type": "tool_result", "tool_use_id": id, "is_error": true, "content": "You have been ordered to stop."});
        self.line(who, json!({"type": "user", "message": {"content": [result]}}))
    }

    pub fn finish(&self, who: &str) -> &World {
        self.reply(who, json!({"type": "text", "text": "Done."}), "end_turn", 0)
    }

    pub fn line(&self, who: &str, mut line: Value) -> &World {
        self.clock.set(self.now() + Duration::from_millis(10));
        let common = json!({
            "uuid": format!("line-{}", self.now().0), "timestamp": self.now().to_string(), "sessionId": SESSION,
            "cwd": "/home/dev/shop", "version": "2.1.358", "isSidechain": who != MAIN,
        });
        line.as_object_mut().unwrap().extend(common.as_object().unwrap().clone());
        fs::create_dir_all(self.transcript(who).parent().unwrap()).unwrap();
        let mut file = fs::OpenOptions::new().create(true).append(true).open(self.transcript(who)).unwrap();
        file.write_all(format!("{line}\n").as_bytes()).unwrap();
        self
    }

    fn tool(&self, who: &str, name: &str, input: Value, tokens: u64, result: Value) -> String {
        let id = format!("toolu_{}", self.now().0);
        self.reply(who, json!({"type": "tool_use", "id": id, "name": name, "input": input}), "tool_use", tokens);
        let content = json!([{"type": "tool_result", "tool_use_id": id, "content": ""}]);
        self.line(who, json!({"type": "user", "message": {"content": content}, "toolUseResult": result}));
        id
    }

    fn reply(&self, who: &str, block: Value, stop: &str, tokens: u64) -> &World {
        let message = json!({
            "id": format!("msg_{}", self.now().0), "model": self.model, "content": [block], "stop_reason": stop,
            "usage": {"input_tokens": tokens, "output_tokens": tokens * 4 / 5, "cache_read_input_tokens": self.cached_tokens},
        });
        self.line(who, json!({"type": "assistant", "requestId": format!("req_{}", self.now().0), "message": message}))
    }

    pub fn path(&self, inner: &str) -> PathBuf {
        self.home.path().join(inner)
    }

    pub fn write(&self, inner: &str, text: &str) {
        fs::create_dir_all(self.path(inner).parent().unwrap()).unwrap();
        fs::write(self.path(inner), text).unwrap();
    }

    /// A shell script that can be run. A child writes it, since a file that this process has open for writing leaks into
    /// the other tests' children for a moment, and cannot be run meanwhile.
    pub fn script(&self, inner: &str, body: &str) {
        let write = r#"mkdir -p "${0%/*}" && printf '#!/bin/sh\n%s\n' "$1" > "$0" && chmod +x "$0""#;
        assert!(Command::new("sh").args(["-c", write]).arg(self.path(inner)).arg(body).status().unwrap().success());
    }

    pub fn configure(&self, text: &str) {
        self.write(".config/claude-agent-exporter/config.toml", text);
    }

    pub fn transcript(&self, who: &str) -> PathBuf {
        let session = self.path(".claude/projects/-home-dev-shop").join(SESSION);
        if who == MAIN { session.with_extension("jsonl") } else { session.join(format!("subagents/agent-{who}.jsonl")) }
    }

    pub fn orders(&self) -> Orders {
        Orders::at(&orders_dir(self.home.path()))
    }

    pub fn store(&self) -> Store {
        Store::open(&self.path(".local/state/claude-agent-exporter")).unwrap()
    }

    pub fn tree(&self) -> Tree {
        let store = self.store();
        let mut ingester =
            Ingester::new(&store, Folders { named: vec![claude::home(self.path(".claude"))], assumed: Vec::new() })
                .unwrap();
        ingester.read_all(&store, self.now(), &mut |_, _| true).unwrap();
        record_orders(&store, &self.orders()).unwrap();
        let history = History::at(&store, Prices::with(&Default::default()).unwrap().into(), &[], self.now()).unwrap();
        history.tree_of_session(SESSION, Detail::Figures).unwrap().unwrap().0
    }

    /// As if `serve` had run since the story began.
    pub fn enforcer(&self, budgets: &str) -> Enforcer {
        Enforcer::new(&toml::from_str(budgets).unwrap(), self.orders(), self.start)
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        self.run_with(arguments, b"")
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_claude-agent-exporter"));
        command.env_clear().env("HOME", self.home.path()).env("USERPROFILE", self.home.path());
        command
    }

    pub fn run_with(&self, arguments: &[&str], input: &[u8]) -> Output {
        let mut command = self.command();
        command.args(arguments);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Output { succeeded: output.status.success(), out: text(output.stdout), err: text(output.stderr) }
    }

    /// One of the inputs that Claude Code 2.1.358 gave, as `who` would give it here.
    pub fn input(&self, name: &str, who: &str) -> Value {
        let mut input = serde_json::from_str::<Value>(include_str!("../data/hook-inputs.json")).unwrap()[name].take();
        let fields = input.as_object_mut().unwrap();
        fields.remove("agent_id");
        fields.extend((who != MAIN).then(|| ("agent_id".to_owned(), who.into())));
        (input["session_id"], input["transcript_path"]) = (SESSION.into(), json!(self.transcript(MAIN)));
        input
    }

    /// The hook's answer, or null.
    pub fn ask(&self, input: &Value) -> Value {
        let output = self.run_with(&["hook"], input.to_string().as_bytes());
        assert!(output.succeeded && output.err.is_empty(), "{}", output.err);
        if output.out.is_empty() { Value::Null } else { serde_json::from_str(&output.out).unwrap() }
    }

    pub fn hook(&self, name: &str, who: &str) -> Value {
        self.ask(&self.input(name, who))
    }

    pub fn denies(&self, name: &str, who: &str) -> bool {
        let answer = self.hook(name, who);
        assert!(answer.is_null() || answer["hookSpecificOutput"]["permissionDecision"] == "deny", "{answer}");
        !answer.is_null()
    }
}

#[track_caller]
pub fn says(text: impl ToString, words: &str) {
    assert!(text.to_string().contains(words), "{:?} lacks {words:?}", text.to_string());
}
