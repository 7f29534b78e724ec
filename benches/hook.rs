//! Times `hook` and `statusline` as Claude Code runs them: a new process each time, with JSON on standard input.

#[cfg(target_os = "linux")]
#[expect(dead_code, reason = "the rest is for the benchmark `speed`")]
#[path = "speed/measure.rs"]
mod measure;

use std::{
    fs::{self, OpenOptions},
    io::Write,
    path::Path,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use claude_agent_exporter::{
    app::config::orders_dir,
    base::clock,
    guard::{Ban, Order, Orders, Scope},
};
use serde_json::{Value, json};
use tempfile::TempDir;

const RUNS: usize = 200;
const SESSION: &str = "1a70fad3-ada1-4af8-97fb-4722357ebb42";
const AGENTS: u64 = 50;
const CALLS_PER_FILE: u64 = 40;
/// Of each tool's output.
const BYTES: usize = 8 << 10;

fn main() {
    let scratch = TempDir::new().unwrap();
    let home = scratch.path();
    let transcript = home.join(format!(".claude/projects/-shop/{SESSION}.jsonl"));
    write_session(&transcript);
    let input = json!({
        "session_id": SESSION, "transcript_path": transcript, "agent_id": agent(1),
        "hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "ls"},
    });
    let time = |what: &str, command: &str, input: &Value, expected: Option<&str>, before_each: &mut dyn FnMut()| {
        let mut times = [(); RUNS].map(|()| {
            before_each();
            run(home, command, input, expected)
        });
        times.sort();
        println!("{what:<62} median {:>7.2?}   95th percentile {:>7.2?}", times[RUNS / 2], times[RUNS * 95 / 100]);
    };

    time("hook, no order", "hook", &input, None, &mut || {});
    let stop = |number| {
        Orders::at(&orders_dir(home))
            .place(Order::new(Scope::Agent, &agent(number), Ban::Work, "it loops", clock::now()))
            .unwrap();
    };
    (1000..1200).for_each(stop);
    time("hook, 200 orders on other agents", "hook", &input, None, &mut || {});
    stop(1);
    time("hook, denying", "hook", &input, Some("deny"), &mut || {});

    let mut calls = (AGENTS + 1) * CALLS_PER_FILE;
    let session = format!("{calls} calls, {} MiB", (calls as usize * BYTES) >> 20);
    let running = format!("{AGENTS} agents running");
    println!("statusline, first look at {session}: {:.2?}", run(home, "statusline", &input, Some(&running)));
    time("statusline, after each further call, without serve", "statusline", &input, Some(&running), &mut || {
        calls += 1;
        append_call(&transcript, calls, BYTES);
    });

    let response = json!({"session_id": SESSION, "transcript_path": transcript, "hook_event_name": "PostToolBatch"});
    for budget in ["", "session_usd.halt = 1e6", "day_usd.halt = 1e6"] {
        configure(home, budget);
        time(&format!("hook after a response, without serve, [{budget}]"), "hook", &response, None, &mut || {
            calls += 1;
            append_call(&transcript, calls, BYTES);
        });
    }
    #[cfg(target_os = "linux")]
    [20_000, 200_000].into_iter().for_each(long_conversation);
}

/// One conversation without `serve`, after each further response.
#[cfg(target_os = "linux")]
fn long_conversation(mut calls: u64) {
    const MOST_CPU_SECONDS: f64 = 0.010;
    const MOST_MIB: f64 = 30.0;
    let (scratch, size) = (TempDir::new().unwrap(), calls);
    let home = scratch.path();
    let (transcript, input) = (home.join(format!(".claude/projects/-shop/{SESSION}.jsonl")), home.join("input.json"));
    fs::create_dir_all(transcript.with_file_name("")).unwrap();
    append(&transcript, "prompt", "user", json!({"content": "Look around."}));
    (0..calls).for_each(|call| append_call(&transcript, call, 100));
    let response = json!({"session_id": SESSION, "transcript_path": transcript, "hook_event_name": "PostToolBatch"});
    fs::write(&input, response.to_string()).unwrap();
    for (command, budget) in [("hook", "session_usd.halt = 1e6"), ("hook", "day_usd.halt = 1e6"), ("statusline", "")] {
        configure(home, budget);
        let mut once = || {
            calls += 1;
            append_call(&transcript, calls, BYTES);
            measure::run(program(home, command).stdin(fs::File::open(&input).unwrap())).unwrap()
        };
        let (first, later) = (once(), [(); RUNS].map(|()| once()));
        let cpu = later.iter().map(|run| run.cpu_seconds).sum::<f64>() / RUNS as f64;
        let peak = later.iter().map(|run| run.peak_mib).fold(0.0, f64::max);
        let verdict = if cpu < MOST_CPU_SECONDS && peak < MOST_MIB { "" } else { "   OVER THE TARGET" };
        println!(
            "{:<62} mean {:.1} ms of CPU, {peak:.0} MiB; with the whole tree {:.0} ms, {:.0} MiB{verdict}",
            format!("{command} at {size} calls [{budget}]"),
            cpu * 1e3,
            first.cpu_seconds * 1e3,
            first.peak_mib,
        );
        run(home, command, &response, (command == "statusline").then_some("0 agents running"));
    }
}

fn configure(home: &Path, budget: &str) {
    let config = home.join(".config/claude-agent-exporter/config.toml");
    fs::create_dir_all(config.with_file_name("")).unwrap();
    fs::write(&config, format!("[budgets]\n{budget}")).unwrap();
}

fn program(home: &Path, command: &str) -> Command {
    let mut program = Command::new(env!("CARGO_BIN_EXE_claude-agent-exporter"));
    program.arg(command).env_clear().env("HOME", home).env("USERPROFILE", home);
    program
}

fn run(home: &Path, command: &str, input: &Value, expected: Option<&str>) -> Duration {
    let mut program = program(home, command);
    let (input, started) = (input.to_string(), Instant::now());
    let mut child = program.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let elapsed = started.elapsed();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.success() && expected.map_or(printed.is_empty(), |words| printed.contains(words)),
        "{printed}"
    );
    elapsed
}

fn agent(number: u64) -> String {
    format!("a{number:016x}")
}

fn write_session(transcript: &Path) {
    let agents = transcript.with_extension("").join("subagents");
    fs::create_dir_all(&agents).unwrap();
    for number in 0..=AGENTS {
        let own = agents.join(format!("agent-{}.jsonl", agent(number)));
        if number > 0 {
            fs::write(own.with_extension("meta.json"), r#"{"agentType":"Explore"}"#).unwrap();
        }
        let file = if number == 0 { transcript } else { &own };
        append(file, &format!("prompt-{number}"), "user", json!({"content": "Look around."}));
        (0..CALLS_PER_FILE).for_each(|call| append_call(file, number * CALLS_PER_FILE + call, BYTES));
    }
}

fn append_call(file: &Path, number: u64, bytes: usize) {
    let tool = format!("toolu_{number}");
    let reply = json!({
        "id": format!("msg_{number}"), "model": "claude-opus-5-6", "stop_reason": "tool_use",
        "content": [{"type": "tool_use", "id": tool, "name": "Read", "input": {}}],
        "usage": {"input_tokens": 20, "cache_read_input_tokens": 30_000, "output_tokens": 400},
    });
    append(file, &format!("reply-{number}"), "assistant", reply);
    let result = json!({"content": [{"type": "tool_result", "tool_use_id": tool, "content": "x".repeat(bytes)}]});
    append(file, &format!("result-{number}"), "user", result);
}

fn append(file: &Path, uuid: &str, kind: &str, message: Value) {
    let line = json!({
        "type": kind, "uuid": uuid, "message": message, "timestamp": clock::now().to_string(), "sessionId": SESSION,
    });
    let mut file = OpenOptions::new().create(true).append(true).open(file).unwrap();
    file.write_all(format!("{line}\n").as_bytes()).unwrap();
}
