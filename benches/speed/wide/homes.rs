//! A user's home folder, whose transcripts grow in many dimensions at once.

use std::{
    cell::Cell,
    fs::{self, File},
    io::{BufWriter, Write},
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::Result;
use claude_agent_exporter::model::{fact::CodingAgent, units::Time};
use serde_json::{Value, json};

use crate::{
    cases::{Bench, long_ago},
    codex::copy_with_fresh_ids,
    corpus::{self, Spread, Writer},
    measure::*,
};

const CONFIG: &str = "
codex = true
notify.command = 'exit 0'

[budgets]
round_usd.stop = 0.01
turn_usd.warn = 0.1
session_usd.warn = 10
day_usd.warn = 10
spawns_per_minute.warn = 30
";
/// Of the longest session in the small folder.
const TURNS: u64 = 500;
/// It lasts as long in both folders, so that a period cuts it in both or in neither.
const LASTING: Duration = Duration::from_secs(16 * 60 * 60);

pub struct Home {
    pub path: PathBuf,
    /// The main conversation of Claude Code's longest session, if the folder is Claude Code's.
    pub main: Option<Writer>,
}

impl Home {
    pub fn write(bench: &Bench, coding_agent: CodingAgent, size: u64) -> Result<Home> {
        let path = bench.empty(&format!("{}{size}", coding_agent.name()));
        let (claude, codex) = (path.join(".claude"), path.join(".codex"));
        [claude.join("projects"), codex.join("sessions")].iter().try_for_each(fs::create_dir_all)?;
        configure(&path, CONFIG)?;
        let main = match coding_agent {
            CodingAgent::ClaudeCode => {
                Spread { sessions: 250 * size, projects: 10 * size, with_agent: 3 }.write(&claude, long_ago())?;
                corpus::forks(&claude, 100_000, 25 * size, long_ago())?;
                Some(long_session(&claude, TURNS * size)?)
            }
            CodingAgent::Codex => {
                copy_with_fresh_ids(bench.rollouts(), &codex, 1)?;
                copy_with_fresh_ids(bench.rollouts(), &codex, size_of(&codex) as usize * 3 * size as usize)?;
                long_thread(&codex, TURNS * size)?;
                None
            }
        };
        Ok(Home { path, main })
    }

    /// Its `PATH` holds no program, so that it cannot call a service manager or Claude Code.
    pub fn exporter(&self) -> Command {
        let mut command = exporter_at(&self.path);
        command.env("PATH", self.path.join("no-programs")).current_dir(&self.path);
        command
    }

    pub fn state_dir(&self) -> PathBuf {
        self.path.join(".local/state/claude-agent-exporter")
    }

    /// Starts `serve` or `demo`, and returns once it is ready.
    pub fn start(&self, words: &[&str]) -> Result<Server> {
        let address = free_address()?;
        Server::start(self.exporter().args(words).args(["--web.listen-address", &address]), address.clone(), "/-/ready")
    }
}

/// With agents, edits, commands, commits and pull requests.
fn long_session(claude_dir: &Path, turns: u64) -> Result<Writer> {
    let mut main = Writer::main(claude_dir, 200_000, long_ago())?.with_short_texts();
    for turn in 0..turns {
        main.prompt().and_then(|()| main.call())?;
        let file = format!("/home/dev/bench0/src/part{}.rs", turn / 4);
        main.tool("Edit", json!({"file_path": file, "old_string": "old", "new_string": "new"}), "Edited.")?;
        main.bash("cargo test", "ok")?;
        if turn % 2 == 0 {
            corpus::finished_agent(&mut main, turn, 2)?;
        }
        if turn % 10 == 9 {
            main.bash("git commit -am Work", &format!("[main {:07x}] Work {turn}", 0xa00_0000 + turn))?;
        }
        if turn % 50 == 49 {
            main.line(json!({"type": "pr-link", "prNumber": turn, "prRepository": "acme/shop"}))?;
        }
        main.answer()?;
        main.time = main.time + LASTING / turns as u32;
    }
    Ok(main)
}

fn long_thread(codex_dir: &Path, turns: u64) -> Result<()> {
    const THREAD: &str = "01a2d5f1-0000-7000-8000-00000000b0b0";
    const DIRECTORY: &str = "/home/dev/bench";
    let path = codex_dir.join(format!("sessions/2027/01/01/rollout-2027-01-01T00-00-00-{THREAD}.jsonl"));
    let (mut out, time) = (BufWriter::new(File::create(path)?), Cell::new(long_ago()));
    let mut line = |kind: &str, payload: Value| {
        let time = time.replace(Time(time.get().0 + 1));
        writeln!(out, "{}", json!({"timestamp": time.to_string(), "type": kind, "payload": payload}))
    };
    line("session_meta", json!({"id": THREAD, "cwd": DIRECTORY, "cli_version": "0.177.4", "source": "cli"}))?;
    for number in 0..turns {
        let turn = format!("01a2d5f1-0001-7000-8000-{number:012x}");
        line("event_msg", json!({"type": "task_started", "turn_id": turn}))?;
        line("turn_context", json!({"turn_id": turn, "cwd": DIRECTORY, "model": "gpt-6.1-sol"}))?;
        let prompt = json!({"type": "UserMessage", "id": turn, "content": [{"type": "text", "text": "Go on."}]});
        line("event_msg", json!({"type": "item_completed", "thread_id": THREAD, "turn_id": turn, "item": prompt}))?;
        for call in (0..4).map(|step| format!("call_{number}_{step}")) {
            let arguments = json!({"cmd": "ls"}).to_string();
            let tool =
                json!({"type": "function_call", "name": "exec_command", "arguments": arguments, "call_id": call});
            line("response_item", tool)?;
            let usage = json!({"input_tokens": 12_000, "cached_input_tokens": 11_000, "output_tokens": 400});
            let response = format!("resp_{call}");
            line(
                "token_usage_record",
                json!({"thread_id": THREAD, "turn_id": turn, "response_id": response, "usage": usage}),
            )?;
            line("response_item", json!({"type": "function_call_output", "call_id": call, "output": "README.md"}))?;
        }
        line("event_msg", json!({"type": "task_complete", "turn_id": turn, "last_agent_message": "Done."}))?;
        time.set(time.get() + LASTING / turns as u32);
    }
    Ok(out.flush()?)
}
