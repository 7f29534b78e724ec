//! Made-up transcripts with the proportions of real ones: a call takes 7 lines and about 15 KB.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use claude_agent_exporter::model::units::Time;
use serde_json::{Value, json};

/// Writes one conversation's lines.
pub struct Writer {
    out: BufWriter<File>,
    session: String,
    agent: Option<String>,
    /// Makes ids unique across writers.
    serial: u64,
    project: PathBuf,
    /// Texts have the sizes of real ones. Without it they have a few bytes, where only the number of things matters.
    has_real_sizes: bool,
    pub time: Time,
    pub bytes: u64,
}

/// How a folder of small sessions is laid out.
#[derive(Clone, Copy)]
pub struct Spread {
    pub sessions: u64,
    pub projects: u64,
    /// One session in this many has an agent.
    pub with_agent: u64,
}

impl Writer {
    pub fn main(claude_dir: &Path, session: u64, time: Time) -> io::Result<Writer> {
        Writer::open(project(claude_dir, session % 20), session, None, time)
    }

    /// Appends to the conversation's file. `agent` is its number within the session.
    fn open(project: PathBuf, session: u64, agent: Option<u64>, time: Time) -> io::Result<Writer> {
        let serial = first_serial(session, agent);
        let (session, agent) = (uuid(session), agent.map(|number| agent_id(session, number)));
        let path = transcript(&project, &session, agent.as_deref());
        fs::create_dir_all(path.with_file_name(""))?;
        let file = File::options().create(true).append(true).open(path)?;
        // A file never has more lines than bytes, so a writer that goes on repeats no id.
        let serial = serial + file.metadata()?.len();
        let out = BufWriter::with_capacity(1 << 16, file);
        Ok(Writer { out, session, agent, serial, project, has_real_sizes: true, time, bytes: 0 })
    }

    pub fn with_short_texts(self) -> Writer {
        Writer { has_real_sizes: false, ..self }
    }

    pub fn session(&self) -> &str {
        &self.session
    }

    pub fn path(&self) -> PathBuf {
        transcript(&self.project, &self.session, self.agent.as_deref())
    }

    pub fn prompt(&mut self) -> io::Result<()> {
        self.line(json!({"type": "user", "message": {"role": "user", "content": self.text(300)}}))
    }

    /// A reply that reads a file, with its result and the notes around it.
    pub fn call(&mut self) -> io::Result<()> {
        let (reply, tool) = (self.next(), format!("toolu_{:024x}", self.next()));
        self.reply(reply, "tool_use", json!({"type": "text", "text": self.text(400)}))?;
        self.reply(
            reply,
            "tool_use",
            json!({"type": "tool_use", "id": tool, "name": "Read", "input": {"file_path": tool}}),
        )?;
        let result = json!([{"type": "tool_result", "tool_use_id": tool, "content": self.text(3600)}]);
        self.line(json!({"type": "user", "message": {"role": "user", "content": result}, "toolUseResult": {"file": {"content": self.text(3400)}}}))?;
        (0..if self.has_real_sizes { 4 } else { 0 }).try_for_each(|_| {
            self.line(json!({"type": "attachment", "attachment": {"type": "note", "content": self.text(900)}}))
        })
    }

    pub fn bash(&mut self, command: &str, output: &str) -> io::Result<()> {
        self.tool("Bash", json!({"command": command}), output)
    }

    pub fn tool(&mut self, name: &str, input: Value, output: &str) -> io::Result<()> {
        let (reply, tool) = (self.next(), format!("toolu_{:024x}", self.next()));
        self.reply(reply, "tool_use", json!({"type": "tool_use", "id": tool, "name": name, "input": input}))?;
        self.line(json!({"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": tool, "content": output}]}}))
    }

    /// A prompt, so many calls with a tool, and an answer.
    pub fn turn(&mut self, calls: usize) -> io::Result<()> {
        self.prompt()?;
        (0..calls).try_for_each(|_| self.call())?;
        self.answer()
    }

    pub fn answer(&mut self) -> io::Result<()> {
        let reply = self.next();
        self.reply(reply, "end_turn", json!({"type": "text", "text": self.text(800)}))?;
        self.flush()
    }

    /// Starts the agent with this number in the background.
    pub fn spawn(&mut self, number: u64) -> io::Result<Writer> {
        let (reply, tool) = (self.next(), format!("toolu_{:024x}", self.next()));
        let mut writer = Writer::open(self.project.clone(), self.serial >> 40, Some(number), self.time)?;
        let (agent, input) = (&writer.agent, json!({"description": format!("Task {number}"), "prompt": "Go."}));
        self.reply(reply, "tool_use", json!({"type": "tool_use", "id": tool, "name": "Agent", "input": input}))?;
        let result = json!([{"type": "tool_result", "tool_use_id": tool, "content": "Started."}]);
        self.line(json!({"type": "user", "message": {"content": result}, "toolUseResult": {"status": "async_launched", "agentId": agent}}))?;

        (writer.time, writer.has_real_sizes) = (self.time, self.has_real_sizes);
        let profile =
            json!({"agentType": "Explore", "isBuiltIn": true, "description": input["description"], "toolUseId": tool});
        fs::write(writer.path().with_extension("meta.json"), profile.to_string())?;
        writer.prompt().map(|()| writer)
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }

    fn reply(&mut self, id: u64, stop: &str, block: Value) -> io::Result<()> {
        let usage = json!({
            "input_tokens": id % 40 + 1, "cache_creation_input_tokens": id % 3000, "cache_read_input_tokens": id % 90_000,
            "output_tokens": id % 900, "cache_creation": {"ephemeral_1h_input_tokens": 0}, "service_tier": "standard",
        });
        let message = json!({"id": format!("msg_{id:024x}"), "model": "claude-sonnet-4-5", "content": [block], "stop_reason": stop, "usage": usage});
        let (request, own_type) = (format!("req_{:024x}", id.rotate_left(17)), self.agent.as_ref().map(|_| "Explore"));
        self.line(json!({"type": "assistant", "message": message, "requestId": request, "attributionAgent": own_type}))
    }

    pub fn line(&mut self, mut line: Value) -> io::Result<()> {
        self.time = Time(self.time.0 + 1);
        let directory = self.project.file_name().unwrap_or_default().to_string_lossy().replace('-', "/");
        let common = json!({
            "parentUuid": uuid(self.serial), "uuid": uuid(self.next()), "timestamp": self.time.to_string(), "sessionId": self.session,
            "agentId": self.agent, "isSidechain": self.agent.is_some(), "cwd": directory, "version": "2.1.358", "gitBranch": "main",
        });
        line.as_object_mut().into_iter().for_each(|line| line.extend(common.as_object().cloned().unwrap_or_default()));
        let text = line.to_string();
        self.bytes += text.len() as u64 + 1;
        writeln!(self.out, "{text}")
    }

    fn text(&self, bytes: usize) -> String {
        filler(if self.has_real_sizes { bytes } else { 12 })
    }

    /// Unique, and as hard to compress as a real id.
    fn next(&mut self) -> u64 {
        self.serial += 1;
        self.serial.wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }
}

/// Sessions of ten turns, each with an agent, until the folder holds `bytes`.
pub fn many_sessions(claude_dir: &Path, bytes: u64, start: Time) -> io::Result<()> {
    let (mut written, mut session) = (0, 0);
    while written < bytes {
        session += 1;
        let mut main = Writer::main(claude_dir, session, start)?;
        for turn in 0..10 {
            main.prompt()?;
            written += finished_agent(&mut main, turn, 3)?;
            (0..4).try_for_each(|_| main.call())?;
            main.answer()?;
        }
        written += main.bytes;
    }
    Ok(())
}

pub fn one_file(claude_dir: &Path, bytes: u64, start: Time) -> io::Result<()> {
    let mut main = Writer::main(claude_dir, 1, start)?;
    while main.bytes < bytes {
        main.turn(20)?;
    }
    Ok(())
}

/// One session whose agents have all finished. Returns its main conversation, in mid-turn.
pub fn one_session(mut main: Writer, agents: u64, calls_each: usize) -> io::Result<Writer> {
    main.prompt()?;
    (0..agents).try_for_each(|number| finished_agent(&mut main, number, calls_each).map(drop))?;
    main.flush().map(|()| main)
}

/// A family of sessions without titles: a conversation of 20 turns, and forks of it with five turns of their own. They
/// are numbered from `first`.
pub fn forks(claude_dir: &Path, first: u64, sessions: u64, start: Time) -> io::Result<()> {
    let mut original = Writer::main(claude_dir, first, start)?.with_short_texts();
    (0..20).try_for_each(|_| original.turn(1))?;
    let (history, mut time) = (fs::read_to_string(original.path())?, original.time);
    for session in first + 1..first + sessions {
        let mut fork = Writer::open(original.project.clone(), session, None, Time(time.0 + 15_000))?.with_short_texts();
        let [old, new] = [&original, &fork].map(|writer| format!("\"sessionId\":\"{}\"", writer.session));
        let made_by = format!("\"requestSessionId\":\"{}\",\"requestId\"", original.session);
        fork.out.write_all(history.replace(&old, &new).replace("\"requestId\"", &made_by).as_bytes())?;
        fork.prompt()?;
        finished_agent(&mut fork, 0, 1)?;
        fork.answer()?;
        (1..5).try_for_each(|_| fork.turn(1))?;
        time = fork.time;
    }
    Ok(())
}

impl Spread {
    /// Sessions of one short turn, numbered from the oldest.
    pub fn write(self, claude_dir: &Path, start: Time) -> io::Result<()> {
        for session in 0..self.sessions {
            let mut main = self.writer(claude_dir, session, None, Time(start.0 + session as i64 * 100))?;
            main.prompt()?;
            main.call()?;
            if session % self.with_agent == 0 {
                finished_agent(&mut main, 0, 1)?;
            }
            main.answer()?;
        }
        Ok(())
    }

    /// It goes on after what the conversation's file holds.
    pub fn writer(self, claude_dir: &Path, session: u64, agent: Option<u64>, time: Time) -> io::Result<Writer> {
        Writer::open(project(claude_dir, session % self.projects), session + 1, agent, time)
            .map(Writer::with_short_texts)
    }
}

pub fn finished_agent(main: &mut Writer, number: u64, calls: usize) -> io::Result<u64> {
    let mut agent = main.spawn(number)?;
    (0..calls).try_for_each(|_| agent.call())?;
    agent.answer().map(|()| agent.bytes)
}

pub fn agent_id(session: u64, number: u64) -> String {
    format!("a{:016x}", first_serial(session, Some(number)))
}

fn first_serial(session: u64, agent: Option<u64>) -> u64 {
    session << 40 | agent.map_or(0, |number| (number + 1) << 24)
}

fn project(claude_dir: &Path, number: u64) -> PathBuf {
    claude_dir.join(format!("projects/-home-dev-bench{number}"))
}

fn transcript(project: &Path, session: &str, agent: Option<&str>) -> PathBuf {
    match agent {
        Some(agent) => project.join(session).join(format!("subagents/agent-{agent}.jsonl")),
        None => project.join(format!("{session}.jsonl")),
    }
}

fn uuid(number: u64) -> String {
    format!("{:08x}-{:04x}-4000-8000-{:012x}", number >> 32, number >> 16 & 0xffff, number & 0xffff)
}

/// Source code, with its share of escapes.
fn filler(bytes: usize) -> String {
    let text = "    let total = items.iter().map(|item| item.price).sum::<u64>();\n    if total > limit {\n        warn(\"over the limit\");\n    }\n    return Ok(total);\n";
    text.repeat(bytes / text.len() + 1)[..bytes].to_owned()
}
