//! Runs each command, and `report` with each of its flags.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    process::Stdio,
    thread,
};

use anyhow::{Context, Result, ensure};
use clap::{Arg, Command, ValueEnum};
use claude_agent_exporter::{app::commands::documented, view::By};
use serde_json::json;

use super::{Home, Outcome, Siblings, Siblings::*, Trial};
use crate::{measure::*, viewers::Pane};

/// How a command line is run.
#[derive(Clone, Copy)]
enum Manner {
    ToItsEnd,
    /// It may find fault with this home.
    ToAnyEnd,
    UntilReady,
    BesideServe,
    /// With the input of this hook event in the longest session.
    Hearing(&'static str),
    AsPane,
    Never(&'static str),
}
use Manner::*;

/// `NEW` stands for a path that does not exist, and `KEY=` for the costliest value of that key of `--by`.
const LINES: &[(&str, Siblings, Manner)] = &[
    ("serve --state-dir NEW", FirstReads, UntilReady),
    ("report --state-dir NEW", FirstReads, ToItsEnd),
    ("export --state-dir NEW --otlp-endpoint ENDPOINT", FirstReads, ToItsEnd),
    ("export --state-dir NEW --otlp-logs-endpoint ENDPOINT", FirstReads, ToItsEnd),
    ("backfill --state-dir NEW", FirstReads, ToItsEnd),
    ("report", Reports, ToItsEnd),
    ("report --by turn,cause", Reports, ToItsEnd),
    ("report --session session= --why", Reports, ToItsEnd),
    ("report --session session= --json", Reports, ToItsEnd),
    ("serve", Upkeep, UntilReady),
    ("backfill", Upkeep, ToItsEnd),
    ("doctor", Upkeep, ToAnyEnd),
    ("backup NEW", Upkeep, ToItsEnd),
    ("forget --before 1d --dry-run", Upkeep, ToItsEnd),
    ("forget --project project= --dry-run", Upkeep, ToItsEnd),
    ("run -- /bin/true", Upkeep, ToItsEnd),
    ("stop --session last", Upkeep, ToAnyEnd),
    ("pane", Upkeep, AsPane),
    ("statusline", Upkeep, Hearing("Status")),
    ("hook", Upkeep, Hearing("PostToolBatch")),
    ("hook", Errands, Hearing("PreToolUse")),
    ("stop --list", Errands, ToItsEnd),
    ("stop --lift --all", Errands, ToAnyEnd),
    ("open --print", Errands, BesideServe),
    ("demo", Errands, UntilReady),
    ("notify --test", Errands, ToItsEnd),
    ("service install --dry-run", Errands, ToItsEnd),
    ("service uninstall --dry-run", Errands, ToItsEnd),
    ("service status", Errands, Never("it asks the system's service manager")),
    ("plugin install --dry-run", Errands, ToItsEnd),
    ("prices import prices.json", Errands, ToItsEnd),
    ("unpack NEW", Errands, ToItsEnd),
    ("man NEW", Errands, ToItsEnd),
    ("completions bash", Errands, ToItsEnd),
];

/// For the flags of `report` that take any text. A filter that is also a key of `--by` needs none.
const VALUES: &[(&str, &str)] = &[
    ("since", "47h"),
    ("until", "47h"),
    ("top", "all"),
    ("table", "sessions"),
    ("fail-over", "1000000"),
    ("currency", "EUR=0.9"),
    ("user", "dev"),
    ("label", "team=shop"),
];
const PLACES: [&str; 6] = ["claude-dir", "codex", "codex-dir", "state-dir", "config", "system-config"];

pub fn try_all(home: &Home, endpoint: &str) -> Result<Vec<Trial>> {
    let price =
        json!({"litellm_provider": "zai", "mode": "chat", "input_cost_per_token": 1e-6, "output_cost_per_token": 2e-6});
    fs::write(home.path.join("prices.json"), json!({"bench-model": price}).to_string())?;
    let (program, mut trials) = (documented(), Vec::new());
    let unknown = |name: String| Trial {
        name,
        siblings: Errands,
        outcome: Outcome::Fault(format!("{} does not say how to run it", file!())),
    };
    let is_known = |name: &String| LINES.iter().any(|(line, ..)| format!("{line} ").starts_with(&format!("{name} ")));
    trials.extend(names(&program).into_iter().filter(|name| !is_known(name)).map(unknown));

    let mut lines = Vec::new();
    for flag in program.find_subcommand("report").context("there is no `report`")?.get_arguments() {
        match report_lines(flag) {
            Some(some) => lines.extend(some.into_iter().map(|(line, manner)| (line, Reports, manner))),
            None => trials.push(unknown(format!("report {flag}"))),
        }
    }
    // The listed lines come last, since one of them changes the prices.
    lines.extend(LINES.iter().map(|&(line, siblings, manner)| (line.to_owned(), siblings, manner)));
    for (line, siblings, manner) in lines {
        let name = if let Hearing(event) = manner { format!("{line} < {event}") } else { line.clone() };
        trials.push(Trial { name, siblings, outcome: try_one(home, endpoint, &line, siblings, manner)? });
    }
    Ok(trials)
}

/// Such as `report` and `service install`.
fn names(program: &Command) -> Vec<String> {
    let of = |command: &Command| match (command.get_name(), names(command)) {
        (name, inner) if inner.is_empty() => vec![name.to_owned()],
        (name, inner) => inner.iter().map(|inner| format!("{name} {inner}")).collect(),
    };
    program.get_subcommands().flat_map(of).collect()
}

/// `None` if no value is known for the flag.
fn report_lines(flag: &Arg) -> Option<Vec<(String, Manner)>> {
    let name = flag.get_long()?;
    let with = |value: &str| format!("report --{name} {value}").trim().to_owned();
    let listed: Vec<String> = flag.get_possible_values().iter().map(|value| with(value.get_name())).collect();
    let lines = match VALUES.iter().find(|(known, _)| *known == name) {
        _ if PLACES.contains(&name) => Vec::new(),
        _ if name.starts_with("from") => return Some(vec![(with(""), Never("it needs a team's VictoriaLogs"))]),
        _ if !flag.get_action().takes_values() => vec![with("")],
        // The verdict may be that the cost cannot be trusted.
        Some((_, value)) if name == "fail-over" => return Some(vec![(with(value), ToAnyEnd)]),
        Some((_, value)) => vec![with(value)],
        None if name == "by" => listed.into_iter().flat_map(|line| [line.clone(), line + " --top all"]).collect(),
        None if name == "sort" => listed.into_iter().map(|line| line + " --by turn").collect(),
        None if !listed.is_empty() => listed,
        None => vec![with(&format!("{}=", By::from_str(name, false).ok().map(|_| name)?))],
    };
    Some(lines.into_iter().map(|line| (line, ToItsEnd)).collect())
}

fn try_one(home: &Home, endpoint: &str, line: &str, siblings: Siblings, manner: Manner) -> Result<Outcome> {
    let mut words = Vec::new();
    for word in line.split(' ') {
        words.push(match word.strip_suffix('=') {
            Some(key) => match costliest(&mut home.exporter(), key)? {
                Some(value) => value,
                None => return Ok(Outcome::LeftOut("the folder has none")),
            },
            None => word.replace("ENDPOINT", endpoint),
        });
    }
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let to_end = |input: Stdio| {
        let (run, has_succeeded) = run_to_any_end(home.exporter().args(&words).stdin(input))?;
        ensure!(has_succeeded || matches!(manner, ToAnyEnd), "it failed");
        Ok(run.cpu_seconds * 1e3)
    };
    let once = || -> Outcome {
        let new = home.path.join("NEW");
        let _ = fs::remove_dir_all(&new).or_else(|_| fs::remove_file(&new));
        let cost = match (manner, &home.main) {
            (Never(why), _) => return Outcome::LeftOut(why),
            (Hearing(_) | AsPane, None) => return Outcome::LeftOut("only Claude Code calls it"),
            (ToItsEnd | ToAnyEnd, _) => to_end(Stdio::null()),
            (UntilReady, _) => home.start(&words).and_then(|server| Ok(server.cpu_seconds()? * 1e3)),
            (BesideServe, _) => home.start(&["serve"]).and_then(|_serve| to_end(Stdio::null())),
            (AsPane, Some(main)) => Pane::open(&mut home.exporter(), main).and_then(|pane| pane.cost_of_opening()),
            (Hearing(event), Some(main)) => {
                let input = json!({
                    "hook_event_name": event, "session_id": main.session(), "transcript_path": main.path(),
                    "tool_name": "Bash", "tool_input": {"command": "ls"},
                });
                let written = fs::write(&new, input.to_string()).and_then(|()| File::open(&new));
                written.map_err(Into::into).and_then(|input| to_end(input.into()))
            }
        };
        cost.into()
    };
    // The first of two runs fills the store's caches.
    Ok(match once() {
        Outcome::Cost(first) if siblings != FirstReads => match once() {
            Outcome::Cost(second) => Outcome::Cost(first.min(second)),
            other => other,
        },
        outcome => outcome,
    })
}

/// The address of an OTLP endpoint that takes everything, for as long as the benchmark runs.
pub fn endpoint() -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = format!("http://{}", listener.local_addr()?);
    thread::spawn(move || listener.incoming().flatten().for_each(|client| _ = thread::spawn(|| take_requests(client))));
    Ok(address)
}

fn take_requests(client: TcpStream) -> io::Result<()> {
    let (mut reader, mut length, mut line) = (BufReader::new(&client), 0, String::new());
    while reader.read_line(&mut line)? > 0 {
        if let Some(value) = line.to_lowercase().strip_prefix("content-length:") {
            length = value.trim().parse().unwrap_or(0);
        } else if line == "\r\n" {
            io::copy(&mut reader.by_ref().take(length), &mut io::sink())?;
            (&client)
                .write_all(b"HTTP/1.1 200 OK\r\ncontent-type: application/x-protobuf\r\ncontent-length: 0\r\n\r\n")?;
        }
        line.clear();
    }
    Ok(())
}
