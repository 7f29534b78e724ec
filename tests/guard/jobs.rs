//! `run`, `--traceparent` and `report --fail-over`. A shell script stands in for Claude Code.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use opentelemetry_proto::tonic::{
    collector::trace::v1::ExportTraceServiceRequest,
    trace::v1::{ResourceSpans, Span},
};
use prost::Message;
use rustix::process::{Pid, Signal, kill_process};

use crate::guard::{receiver::Receiver, world::*};

const PARENT: &str = "00-0102030405060708090a0b0c0d0e0f10-1112131415161718-01";
const HOOK: &str = concat!("'", env!("CARGO_BIN_EXE_claude-agent-exporter"), "' hook");

fn run(world: &World, flags: &[&str], script: &str) -> Command {
    let mut command = world.command();
    command.arg("run").args(flags).args(["--", "/bin/sh", "-c", script]).current_dir(world.path(""));
    command
}

/// A session whose lines are stamped ahead, so that they lie after the start of a `run`.
fn coming_session() -> World {
    let world = World::new();
    world.wait(900).prompt().calls(MAIN, 3).write("batch.json", &world.input("batch", MAIN).to_string());
    world
}

fn spans(receiver: &Receiver) -> Vec<Span> {
    let requests =
        receiver.take().into_iter().map(|request| ExportTraceServiceRequest::decode(&*request.body).unwrap());
    // Whether a snapshot goes out before the command ends is a matter of timing.
    let is_final = |spans: &ResourceSpans| !format!("{:?}", spans.resource).contains("claude-agents-live");
    let resources = requests.flat_map(|request| request.resource_spans).filter(is_final);
    let scopes = resources.flat_map(|resource| resource.scope_spans);
    scopes.flat_map(|scope| scope.spans).collect()
}

/// Asserts that all spans lie in the parent's trace, and gives the number of those right below it.
fn below_parent(spans: &[Span]) -> usize {
    assert!(spans.iter().all(|span| span.trace_id == (1..=16).collect::<Vec<u8>>() && !span.parent_span_id.is_empty()));
    spans.iter().filter(|span| span.parent_span_id == (17..=24).collect::<Vec<u8>>()).count()
}

#[test]
fn run_passes_on_output_variables_and_the_exit_code() {
    let world = World::new();
    let script = r#"echo "$OTEL_SERVICE_NAME/$CLAUDE_AGENT_EXPORTER_NOTIFY_WEBHOOK"; exit 7"#;
    let mut command = run(&world, &[], script);
    let receiver = Receiver::new();
    command.env("OTEL_SERVICE_NAME", "job").env("CLAUDE_AGENT_EXPORTER_NOTIFY_WEBHOOK", &receiver.address);
    let output = command.output().unwrap();
    assert_eq!((output.status.code(), &*output.stdout), (Some(7), &b"job/\n"[..]));
    says(String::from_utf8_lossy(&output.stderr), "nothing was followed");

    assert_eq!(run(&world, &[], "kill -KILL $$").output().unwrap().status.code(), Some(137));
    assert_eq!(world.command().args(["run", "--", "/no/such/program"]).output().unwrap().status.code(), Some(127));
}

#[test]
fn run_refuses_a_command_whose_budgets_could_not_hold() {
    let world = World::new();
    let words = ["run", "--", "/bin/echo", "--no-session-persistence"];
    assert!(world.run(&words).succeeded);
    world.configure("[budgets]\nsession_usd = { halt = 2 }");
    let output = world.run(&words);
    assert_eq!((output.succeeded, &*output.out), (false, ""));
    says(output.err, "no budget can hold");
}

#[test]
fn run_passes_on_signals_and_outlives_the_command() {
    for (signal, name) in [(Signal::TERM, "TERM"), (Signal::INT, "INT"), (Signal::HUP, "HUP")] {
        let world = World::new();
        let mut command = run(&world, &[], &format!("trap 'exit 9' {name}; echo ready; read -r line"));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let _open = child.stdin.take();
        BufReader::new(child.stdout.take().unwrap()).lines().next();
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(9), "{name}");
    }
}

#[test]
fn run_enforces_the_budgets_and_sends_its_own_turns_below_the_jobs_span() {
    let (world, receiver) = (coming_session(), Receiver::new());
    world.configure("[budgets]\nsession_usd = { halt = 0.2 }");
    world.copy_session_as(&SESSION.replace("1a70", "2b81"));

    // The installed plugin's hook, which comes last, must not answer a second time.
    let script = format!(
        "touch .claude/projects/*/*; until {HOOK} --of-run < batch.json | grep Halted; do :; done; {HOOK} < batch.json"
    );
    let mut command = run(&world, &["--otlp-endpoint", &receiver.address], &script);
    let output = command.env("TRACEPARENT", PARENT).output().unwrap();
    assert_eq!(output.status.code(), Some(3), "a halted job is no success");
    assert_eq!(String::from_utf8_lossy(&output.stdout).lines().count(), 1);
    says(String::from_utf8_lossy(&output.stderr), "1 turn in 1 session cost $0.3000");
    assert_eq!(below_parent(&spans(&receiver)), 1, "{}", String::from_utf8_lossy(&output.stderr));
    assert!(world.orders().standing().iter().all(|order| order.target == SESSION));
}

#[test]
fn run_sends_nothing_of_a_folder_that_the_config_leaves_out() {
    let (world, receiver) = (coming_session(), Receiver::new());
    world.write(".claude-work/projects/-x/y", "");
    world.configure("claude_dir = '~/.claude-work'\n[budgets]\nsession_usd = { halt = 0.2 }");
    let script = format!("touch .claude/projects/*/*; until {HOOK} --of-run < batch.json | grep Halted; do :; done");
    let output = run(&world, &["--otlp-endpoint", &receiver.address], &script).output().unwrap();
    says(String::from_utf8_lossy(&output.stderr), "so nothing of it is sent");
    says(String::from_utf8_lossy(&output.stderr), "1 turn in 1 session cost $0.3000");
    assert_eq!((output.status.code(), spans(&receiver).len()), (Some(3), 0));
}

#[test]
fn run_says_that_another_config_replaces_the_usual_budgets() {
    let world = World::new();
    world.configure("[budgets]\nday_usd = { halt = 1 }");
    world.write("job.toml", "");
    let said = |flags| String::from_utf8(run(&world, flags, "true").output().unwrap().stderr).unwrap();
    says(said(&["--config", "job.toml"]), "config.toml do not hold here");
    assert!(!said(&[]).contains("do not hold"));
}

#[test]
fn a_halted_job_fails_and_hears_the_warnings_though_no_order_can_be_written() {
    let world = World::new().on_model("claude-opus-9-1");
    world.calls(MAIN, 3).write("batch.json", &world.input("batch", MAIN).to_string());
    world.configure("[budgets]\nturn_usd = { halt = 0.2 }");
    world.write(".local/state/claude-agent-exporter/orders", "a file");
    let output = run(&world, &[], &format!("{HOOK} --of-run < batch.json")).output().unwrap();
    says(String::from_utf8_lossy(&output.stdout), "Halted by");
    says(String::from_utf8_lossy(&output.stderr), "claude-opus-9-1 has no price, so budgets count it");
    assert_eq!(output.status.code(), Some(3));
}

#[test]
fn export_puts_turns_below_a_span_only_when_the_flag_says_so() {
    let world = World::new();
    world.calls(MAIN, 1).finish(MAIN).prompt().finish(MAIN);
    let (flagged, plain) = (Receiver::new(), Receiver::new());
    assert!(world.run(&["export", "--otlp-endpoint", &flagged.address, "--traceparent", PARENT]).succeeded);
    assert_eq!(below_parent(&spans(&flagged)), 2);

    world.command().args(["export", "--otlp-endpoint", &plain.address]).env("TRACEPARENT", PARENT).output().unwrap();
    assert_eq!(spans(&plain).iter().filter(|span| span.parent_span_id.is_empty()).count(), 2);
    says(world.run(&["export", "--traceparent", "00-1-2-01"]).err, "32 and 16 hex digits");
}

#[test]
fn fail_over_fails_past_the_sum_and_when_the_sum_cannot_be_trusted() {
    let world = World::new();
    world.calls(MAIN, 3);
    let verdict = |words: &[&str]| {
        let output = world.command().args(["report", "--fail-over"]).args(words).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
    };
    assert_eq!(verdict(&["0.3"]), (0, String::new()));
    assert_eq!(verdict(&["$0", "--since", "1min"]), (0, String::new()));
    assert_eq!(verdict(&["0.29", "--json"]), (3, "error: the cost of $0.3000 is over --fail-over $0.2900\n".into()));
    says(world.run(&["report", "--fail-over", "0.29"]).out, "$0.3000");
    assert_eq!(verdict(&["0,5"]).0, 2);

    let mistyped = world.path(".cluade");
    for (words, why) in [
        (["--claude-dir", mistyped.to_str().unwrap()], "there is no Claude Code folder"),
        (["--project", "shpo"], "no session matches"),
    ] {
        let (code, said) = verdict(&[&["5"], &words[..]].concat());
        says(&said, why);
        assert_eq!(code, 4, "{said}");
    }

    let transcript = fs::read_to_string(world.transcript(MAIN)).unwrap();
    for (damaged, why) in [
        (format!("{transcript}{{\"type\":\"assistant\",\"mess\n"), "1 line could not be read"),
        (transcript.replace("claude-opus-5-6", "a-model-of-the-future"), "a price or a transcript is missing"),
    ] {
        fs::remove_dir_all(world.path(".local")).unwrap();
        fs::write(world.transcript(MAIN), damaged).unwrap();
        let (code, said) = verdict(&["5"]);
        says(&said, why);
        assert_eq!(code, 4, "{said}");
    }
}
