//! Writes one made-up conversation in the format of Claude Code 2.1.358, each line with the time at which it is due.

use std::{collections::BTreeMap, path::PathBuf, sync::mpsc::Sender, time::Duration};

use serde_json::{Value, json};

use super::{files, meter::Meter};
use crate::model::units::{Key, Time, Tokens};

pub const OPUS: &str = "claude-opus-5-6";
pub const OLDER_OPUS: &str = "claude-opus-4-6";
pub const SONNET: &str = "claude-sonnet-5-6";
pub const HAIKU: &str = "claude-haiku-4-5";

/// The tokens of the system prompt, the tools' definitions and CLAUDE.md.
const MAIN_SETUP: u64 = 21_400;
const AGENT_SETUP: u64 = 12_800;

pub struct Entry {
    pub time: Time,
    pub file: PathBuf,
    pub text: String,
    /// The agent that writes it, and those above. An order to stop any of them cuts it off.
    pub lineage: Vec<String>,
    /// If it tells of an agent's end, that agent's id and file.
    pub reports_on: Option<(String, PathBuf)>,
}

#[derive(Clone)]
pub struct Stage {
    pub script: Sender<Entry>,
    pub home: PathBuf,
    pub now: Time,
}

pub struct Conversation {
    stage: Stage,
    project: &'static str,
    pub session: String,
    /// `None` is the main conversation.
    pub agent: Option<String>,
    pub lineage: Vec<String>,
    pub file: PathBuf,
    pub model: &'static str,
    pub clock: Time,
    /// Every id, delay and amount of thinking follows from it.
    seed: Key,
    /// Ids differ from run to run, so that a back end does not mix two demos up.
    salt: u64,
    pub branch: &'static str,
    meter: Meter,
    spent: Tokens,
    /// Text to write along with the next tool call.
    remark: Option<String>,
    /// Its latest answer, which its parent is told.
    answer: String,
}

/// A workflow's run.
pub struct Run(String);

impl Entry {
    /// What Claude Code writes when a hook cuts an agent off.
    pub fn cut_off(&self) -> String {
        let attachment = json!({"type": "hook_stopped_continuation"});
        json!({"type": "attachment", "timestamp": self.time.to_string(), "attachment": attachment}).to_string()
    }

    /// What Claude Code writes when an agent is ended at once.
    pub fn interruption(now: Time) -> String {
        let message = json!({"content": "[Request interrupted by user]"});
        json!({"type": "user", "timestamp": now.to_string(), "message": message}).to_string()
    }

    /// In place of the report of an agent that was cut off before it could give one.
    pub fn without_report(&self, agent: &str) -> String {
        let mut line: Value = serde_json::from_str(&self.text).unwrap_or_default();
        line["message"]["content"] =
            json!(notification(agent, "<status>killed</status><summary>An agent was stopped.</summary>"));
        line.to_string()
    }
}

impl Stage {
    pub fn session(&self, project: &'static str, branch: &'static str, ago: Duration) -> Conversation {
        let seed = Key::of(project).and(ago.as_secs());
        let id = format!("{}{}", seed.and(self.now.0 as u64), seed.with("session"));
        let session = [&id[..8], &id[8..12], &id[12..16], &id[16..20], &id[20..]].join("-");
        Conversation {
            stage: self.clone(),
            project,
            file: self.home.join(".claude/projects").join(project).join(format!("{session}.jsonl")),
            session,
            agent: None,
            lineage: Vec::new(),
            model: OPUS,
            clock: self.now - ago,
            seed,
            salt: self.now.0 as u64,
            branch,
            meter: Meter::new(MAIN_SETUP),
            spent: Tokens::default(),
            remark: None,
            answer: String::new(),
        }
    }

    /// Installs an agent under `folder`, which is a project's name, or empty for the user's own.
    pub fn define(&self, folder: &str, name: &str) {
        let file = self.home.join(folder).join(format!(".claude/agents/{name}.md"));
        self.write(Time(0), file, format!("---\nname: {name}\n---"), &[]);
    }

    fn write(&self, time: Time, file: PathBuf, text: String, lineage: &[String]) {
        self.send(Entry { time, file, text, lineage: lineage.to_vec(), reports_on: None });
    }

    fn send(&self, entry: Entry) {
        // Nobody listens once the demo has ended.
        let _ = self.script.send(entry);
    }
}

impl Conversation {
    pub fn offer(&mut self, builtin: &[&str], others: &[&str]) -> &mut Self {
        let added = [builtin, others].concat();
        let lines: Vec<String> =
            added.iter().map(|name| format!("- {name}: {}", files::description(name, 4))).collect();
        let listing =
            json!({"type": "agent_listing_delta", "addedTypes": added, "addedLines": lines, "builtInTypes": builtin});
        self.line(json!({"type": "attachment", "attachment": listing}))
    }

    /// A skill and an MCP server that nobody uses.
    pub fn offer_extras(&mut self) -> &mut Self {
        let skill =
            json!({"type": "skill_listing", "content": format!("- slides: {}", files::description("slides", 12))});
        let blocks = [files::description("tickets", 150)];
        let server = json!({"type": "mcp_instructions_delta", "addedNames": ["tickets"], "addedBlocks": blocks});
        self.line(json!({"type": "attachment", "attachment": skill}))
            .line(json!({"type": "attachment", "attachment": server}))
    }

    pub fn prompt(&mut self, text: &str) -> &mut Self {
        self.hear(text, json!({"kind": "human"}))
    }

    pub fn title(&mut self, title: &str) -> &mut Self {
        self.line(json!({"type": "ai-title", "aiTitle": title}))
    }

    pub fn is_nearly_full(&self) -> bool {
        self.meter.is_nearly_full()
    }

    /// Replaces the conversation so far with a summary.
    pub fn compact(&mut self, summary: &str) -> &mut Self {
        self.wait(20.0).line(json!({"type": "system", "subtype": "compact_boundary"}));
        self.meter.compact();
        self.meter.add(summary);
        self.line(json!({"type": "user", "isCompactSummary": true, "message": {"content": summary}}))
    }

    pub fn wait(&mut self, seconds: f64) -> &mut Self {
        self.clock = self.clock + Duration::from_secs_f64(seconds);
        self
    }

    pub fn until(&mut self, time: Time) -> &mut Self {
        self.clock = self.clock.max(time);
        self
    }

    pub fn say(&mut self, text: &str) -> &mut Self {
        self.remark = Some(text.into());
        self
    }

    pub fn answer(&mut self, text: &str) -> &mut Self {
        self.answer = text.into();
        self.say(text).reply(None);
        self
    }

    pub fn tool(&mut self, name: &str, input: Value, seconds: f64, output: Result<&str, &str>) -> &mut Self {
        let tool = self.call(name, input);
        self.wait(seconds).result(&tool, output, Value::Null)
    }

    pub fn bash(&mut self, command: &str, seconds: f64, output: Result<&str, &str>) -> &mut Self {
        self.tool("Bash", json!({"command": command}), seconds, output)
    }

    pub fn read(&mut self, path: &str, content: &str) -> &mut Self {
        self.tool("Read", json!({"file_path": path}), 0.1, Ok(content))
    }

    pub fn grep(&mut self, pattern: &str, found: &str) -> &mut Self {
        self.tool("Grep", json!({"pattern": pattern}), 0.4, Ok(found))
    }

    pub fn edit(&mut self, path: &str, before: &str, after: &str) -> &mut Self {
        let path = self.directory().join(path);
        self.tool("Edit", json!({"file_path": path, "old_string": before, "new_string": after}), 0.2, Ok("Edited."))
    }

    pub fn create(&mut self, path: &str, content: &str) -> &mut Self {
        let tool = self.call("Write", json!({"file_path": self.directory().join(path), "content": content}));
        self.wait(0.2).result(&tool, Ok("Written."), json!({"type": "create", "structuredPatch": []}))
    }

    pub fn spawn(&mut self, agent_type: &str, model: &'static str, task: &str, prompt: &str) -> Conversation {
        let tool = self.call("Agent", json!({"subagent_type": agent_type, "description": task, "prompt": prompt}));
        let meta =
            json!({"agentType": agent_type, "description": task, "toolUseId": tool, "parentAgentId": self.agent});
        let child = self.child("subagents", model, meta, prompt);
        self.result(&tool, Ok("Started."), json!({"status": "async_launched", "agentId": child.agent}));
        child
    }

    /// Wakes an agent that is at rest.
    pub fn wake(&mut self, other: &mut Conversation, text: &str) -> &mut Self {
        let tool = self.until(other.clock).call("SendMessage", json!({"to": other.agent, "message": text}));
        let origin = match &self.agent {
            Some(sender) => json!({"kind": "peer", "senderTaskId": sender, "body": text}),
            None => json!({"kind": "coordinator"}),
        };
        other.until(self.wait(0.05).clock).hear(text, origin);
        self.wait(0.05).result(&tool, Ok("Delivered."), json!({"success": true, "resumedAgentId": other.agent}))
    }

    pub fn lose_message(&mut self, to: &str, text: &str) -> &mut Self {
        let tool = self.call("SendMessage", json!({"to": to, "message": text}));
        self.wait(0.1).result(&tool, Ok("Nobody goes by that name."), json!({"success": false}))
    }

    /// Waits for word that an agent has ended.
    pub fn hear_from(&mut self, other: &Conversation) -> &mut Self {
        let id = other.agent.as_deref().unwrap_or_default();
        let text = notification(id, &format!("<summary>An agent ended.</summary><result>{}</result>", other.answer));
        self.until(other.clock).wait(0.3).meter.add(&text);
        let entry =
            self.entry(json!({"type": "user", "origin": {"kind": "task-notification"}, "message": {"content": text}}));
        self.stage.send(Entry { reports_on: Some((id.to_owned(), other.file.clone())), ..entry });
        self
    }

    pub fn workflow(&mut self, name: &str) -> Run {
        let (tool, run) = (self.call("Workflow", json!({"name": name})), self.id("wf_"));
        let launched = json!({"taskType": "local_workflow", "workflowName": name, "runId": run});
        self.wait(0.2).result(&tool, Ok("Started."), launched);
        Run(run)
    }

    pub fn in_phase(&mut self, run: &Run, phase: &str, start: Time, task: &str, prompt: &str) -> Conversation {
        let meta = json!({"agentType": "workflow-subagent", "description": task, "workflowPhase": phase});
        let clock = std::mem::replace(&mut self.clock, start);
        let child = self.child(&format!("subagents/workflows/{}", run.0), SONNET, meta, prompt);
        self.clock = clock;
        child
    }

    pub fn fail(&mut self, error: &str) {
        let message = json!({"model": "<synthetic>", "content": [{"type": "text", "text": error}]});
        self.wait(2.0).line(json!({"type": "assistant", "isApiErrorMessage": true, "message": message}));
    }

    /// Claude Code's own total, which also has a side call that no transcript holds.
    pub fn leave(&mut self, began: Time, agents: &[&Conversation]) {
        let mut models = BTreeMap::from([(HAIKU, Tokens { input: 41_000, output: 900, ..Tokens::default() })]);
        for one in agents.iter().copied().chain([&*self]) {
            *models.entry(one.model).or_default() += one.spent;
        }
        let usage = models.into_iter().map(|(model, Tokens { input, output, cache_read, cache_write })| {
            let usage = json!({
                "inputTokens": input, "outputTokens": output,
                "cacheReadInputTokens": cache_read, "cacheCreationInputTokens": cache_write,
            });
            (model, usage)
        });
        self.wait(1.0).line(json!({"type": "cost-state", "startTime": began, "modelUsage": usage.collect::<Value>()}));
    }

    fn child(&mut self, folder: &str, model: &'static str, meta: Value, prompt: &str) -> Conversation {
        let id = self.id("a");
        let folder = self.stage.home.join(".claude/projects").join(self.project).join(&self.session).join(folder);
        let lineage = [&self.lineage[..], std::slice::from_ref(&id)].concat();
        self.wait(0.05);
        self.stage.write(self.clock, folder.join(format!("agent-{id}.meta.json")), meta.to_string(), &lineage);
        let mut child = Conversation {
            stage: self.stage.clone(),
            session: self.session.clone(),
            file: folder.join(format!("agent-{id}.jsonl")),
            agent: Some(id),
            lineage,
            model,
            seed: self.seed.with("child"),
            meter: Meter::new(AGENT_SETUP),
            spent: Tokens::default(),
            remark: None,
            answer: String::new(),
            ..*self
        };
        child.hear(prompt, Value::Null);
        child
    }

    fn directory(&self) -> PathBuf {
        self.stage.home.join(self.project)
    }

    fn hear(&mut self, text: &str, origin: Value) -> &mut Self {
        self.meter.add(text);
        self.line(json!({"type": "user", "origin": origin, "message": {"content": text}}))
    }

    fn call(&mut self, name: &str, input: Value) -> String {
        let id = self.id("toolu_");
        self.reply(Some(json!({"type": "tool_use", "id": id, "name": name, "input": input})));
        id
    }

    fn result(&mut self, tool: &str, output: Result<&str, &str>, effect: Value) -> &mut Self {
        let (Ok(text) | Err(text)) = output;
        self.meter.add(text);
        let block = json!({"type": "tool_result", "tool_use_id": tool, "is_error": output.is_err(), "content": text});
        self.line(json!({"type": "user", "toolUseResult": effect, "message": {"content": [block]}}))
    }

    fn reply(&mut self, tool: Option<Value>) {
        let request = self.id("req_");
        self.line(json!({"type": "api-request", "id": request}));
        let remark = self.remark.take().map(|text| json!({"type": "text", "text": text}));
        let stop = if tool.is_some() { "tool_use" } else { "end_turn" };
        let content: Value = remark.into_iter().chain(tool).collect();
        let thinking = self.roll(120, 900);
        let tokens = self.meter.call(self.clock, &content.to_string(), thinking);
        self.spent += tokens;
        let usage = json!({
            "input_tokens": tokens.input, "output_tokens": tokens.output,
            "cache_read_input_tokens": tokens.cache_read, "cache_creation_input_tokens": tokens.cache_write,
        });
        let message = json!({"id": self.id("msg_"), "model": self.model, "stop_reason": stop, "usage": usage, "content": content});
        self.wait(1.0 + tokens.output as f64 / 500.0);
        self.line(json!({"type": "assistant", "requestId": request, "requestRef": request, "message": message}));
    }

    fn line(&mut self, line: Value) -> &mut Self {
        let entry = self.entry(line);
        self.stage.send(entry);
        self
    }

    fn entry(&mut self, mut line: Value) -> Entry {
        line["uuid"] = json!(self.id(""));
        line["timestamp"] = json!(self.wait(0.01).clock.to_string());
        line["sessionId"] = json!(self.session);
        line["cwd"] = json!(self.directory());
        line["gitBranch"] = json!(self.branch);
        line["version"] = json!("2.1.358");
        let (file, lineage) = (self.file.clone(), self.lineage.clone());
        Entry { time: self.clock, file, text: line.to_string(), lineage, reports_on: None }
    }

    fn id(&mut self, prefix: &str) -> String {
        self.seed = self.seed.with("id");
        format!("{prefix}{}", self.seed.and(self.salt))
    }

    fn roll(&mut self, least: u64, most: u64) -> u64 {
        self.seed = self.seed.with("roll");
        least + self.seed.0 % (most - least)
    }
}

fn notification(agent: &str, elements: &str) -> String {
    format!("<task-notification><task-id>{agent}</task-id>{elements}</task-notification>")
}
