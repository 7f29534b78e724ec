//! Budgets count Codex's spend, and say that they cannot stop it.

use std::time::Duration;

use claude_agent_exporter::{
    app::config::{Flags, Settings},
    base::clock,
    model::{
        limits::{LimitReading, LimitWindow},
        tree::{Detail, Tree},
        units::Time,
    },
};
use serde_json::json;

use crate::guard::{receiver::Receiver, world::*};

const THREAD: &str = "01a2d5f1-e783-7c12-8d36-69de9d125c8a";

/// A running session of Codex, whose one call has cost a dollar.
fn with_codex(config: &str) -> World {
    let world = World::today();
    let usage = json!({"input_tokens": 1, "output_tokens": 1000, "total_tokens": 1001});
    let lines = [
        ("session_meta", json!({"id": THREAD, "cwd": "/home/dev/shop", "cli_version": "0.177.4", "source": "cli"})),
        ("event_msg", json!({"type": "task_started", "turn_id": "turn"})),
        ("turn_context", json!({"turn_id": "turn", "model": "own"})),
        ("event_msg", json!({"type": "user_message", "message": "Go on."})),
        ("event_msg", json!({"type": "token_count", "info": {"total_token_usage": usage, "last_token_usage": usage}})),
    ];
    let line = |(kind, payload)| {
        format!("{}\n", json!({"timestamp": world.now().to_string(), "type": kind, "payload": payload}))
    };
    let rollout = format!(".codex/sessions/2027/01/02/rollout-2027-01-02T10-29-07-{THREAD}.jsonl");
    world.write(&rollout, &lines.map(line).concat());
    let rates = "input = 0\noutput = 1000\ncache_read = 0\ncache_write_5m = 0\ncache_write_1h = 0";
    world.configure(&format!("codex_dir = {:?}\n{config}\n[prices.models.own]\n{rates}", world.path(".codex")));
    world
}

fn settings_of(world: &World) -> Settings {
    let flags = Flags::default().with("config", world.path(".config/claude-agent-exporter/config.toml"));
    let flags = flags.with("claude-dir", world.path(".claude")).with("state-dir", world.path("state"));
    Settings { orders_dir: world.path("orders"), ..Settings::new(flags, Default::default()).unwrap() }
}

fn tree_of_codex(settings: &Settings) -> Tree {
    let (setup, now) = (settings.setup(), clock::now());
    let store = setup.store_with_work_since(Time(0), now).unwrap();
    setup.history(&store, now).unwrap().tree_of_session(THREAD, Detail::Figures).unwrap().unwrap().0
}

#[test]
fn codexs_spend_counts_towards_the_day_in_claude_code() {
    let world = with_codex("[budgets]\nday_usd = { halt = 1.1 }");
    assert_eq!(world.calls(MAIN, 1).halt(), None);
    says(world.calls(MAIN, 1).halt().unwrap(), "the day's spend reached $1.20");
}

#[test]
fn a_budget_that_codex_passes_notifies_and_says_that_it_stopped_nothing() {
    let receiver = Receiver::new();
    let world =
        with_codex(&format!("[budgets]\nsession_usd = {{ halt = 0.5 }}\n[notify]\nwebhook = '{}'", receiver.address));
    let settings = settings_of(&world);
    assert_eq!(settings.monitor(world.start).observe(&tree_of_codex(&settings), clock::now()).len(), 1);

    assert!(settings.notification_senders().unwrap()[0].drain(Duration::from_secs(60), true));
    let event = receiver.one().json()["events"][0].take();
    says(&event["summary"], "past the budget session_usd of $0.5000: nothing was stopped.");
    assert_eq!(event["advice"], "No order can reach Codex; stop the work in Codex itself.");
    assert!(!world.path("orders/standing").exists());
}

#[test]
fn a_usage_limit_of_claude_codes_trips_in_no_session_of_codex() {
    let world = with_codex("[budgets]\nlimit_percent = { warn = 50 }");
    let (settings, now) = (settings_of(&world), clock::now());
    let reading =
        LimitReading { window: LimitWindow::FiveHour, used: 0.9, resets: now + Duration::from_secs(3600), time: now };
    settings.limits().record(&[reading]).unwrap();
    let mut monitor = settings.monitor(world.start).in_folder(&world.path(".claude"));
    assert_eq!(monitor.observe(&tree_of_codex(&settings), now), []);
    assert_eq!(monitor.observe(&world.calls(MAIN, 1).tree(), now).len(), 1);
}

#[test]
fn stop_and_doctor_say_that_no_order_reaches_codex() {
    let world = with_codex("[budgets]\nsession_usd = { halt = 5 }");
    for words in
        [&["stop", "--session", THREAD][..], &["stop", "--session", &THREAD[..13], "--halt"], &["stop", THREAD]]
    {
        let output = world.run(words);
        assert_eq!(
            (output.succeeded, &*output.err),
            (false, "error: nothing was stopped: no order can reach Codex; stop the work in Codex itself\n")
        );
    }
    assert_eq!(world.orders().standing(), []);
    assert!(world.run(&["stop", "--session", SESSION]).succeeded);
    says(world.run(&["doctor"]).out, "no order can reach Codex");
}

#[cfg(unix)]
#[test]
fn run_counts_the_sessions_of_codex_that_work_while_its_command_runs() {
    let world = with_codex("[budgets]\nsession_usd = { halt = 0.5 }");
    let rollout = world.path(&format!(".codex/sessions/2027/01/02/rollout-2027-01-02T10-29-07-{THREAD}.jsonl"));
    // Its lines are stamped ahead, so that they lie after the start of `run`.
    let later = world.now() + Duration::from_secs(900);
    world.write(
        "job",
        &std::fs::read_to_string(&rollout).unwrap().replace(&world.now().to_string(), &later.to_string()),
    );
    std::fs::remove_file(&rollout).unwrap();
    let output = world.command().args(["run", "--", "/bin/cp"]).args([world.path("job"), rollout]).output().unwrap();
    says(String::from_utf8_lossy(&output.stderr), "1 turn in 1 session cost $1.00");
    assert_eq!(output.status.code(), Some(3));
}
