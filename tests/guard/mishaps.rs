//! Whatever goes wrong, a budget holds, or the session is told that it does not.

use std::{fs, time::Duration};

use claude_agent_exporter::{
    app::config::{Flags, Settings},
    base::{Lock, clock},
    engine::history::History,
    guard::{self, Monitor},
    model::units::Time,
    sources::claude::HookInput,
};
use serde_json::{Value, json};

use crate::guard::world::*;

const HALT_AT_A_DOLLAR: &str = "[budgets]\nsession_usd = { halt = 1 }\n";
const STATE: &str = ".local/state/claude-agent-exporter";
const OTHER: &str = "2b81fad3-ada1-4af8-97fb-4722357ebb42";
const DAY: Duration = Duration::from_secs(86_400);

fn message(world: &World) -> Value {
    world.hook("batch", MAIN)["systemMessage"].clone()
}

#[test]
fn a_model_without_a_price_counts_at_a_stand_in_price_which_is_said_once() {
    // A call has 5,000 input tokens and 4,000 output tokens.
    for (model, within) in [("claude-opus-9-1", 8), ("claude-sonnet-9", 13), ("a-new-line", 4)] {
        for rule in ["session_usd", "turn_usd", "day_usd"] {
            let world = World::today().on_model(model);
            world.configure(&format!("[budgets]\n{rule} = {{ halt = 1 }}"));
            says(message(world.calls(MAIN, 1)), &format!("{model} has no price, so budgets count it at a stand-in"));
            assert_eq!(world.calls(MAIN, within - 1).hook("batch", MAIN), Value::Null);
            says(world.calls(MAIN, 1).halt().unwrap(), "with a stand-in price");
        }
    }
}

#[test]
fn the_stand_in_price_counts_for_an_agents_parent_and_for_no_report() {
    let world = World::new().on_model("claude-opus-9-1");
    world.configure("[budgets]\nround_usd = { stop = 0.2 }");
    world.spawn(MAIN, A).spawn(A, B).calls(A, 1).calls(B, 1).hook("batch", B);
    assert!(world.orders().is_stopped(A));
    let report: Value = serde_json::from_str(&world.run(&["report", "--json"]).out).unwrap();
    assert_eq!(json!([report["sessions"][0]["cost_usd"], report["sessions"][0]["incomplete"]]), json!([0.0, true]));
}

#[test]
fn the_offered_price_block_changes_nothing_until_it_is_filled_in_and_a_price_of_zero_is_told() {
    let world = World::new().on_model("claude-opus-9-1");
    let advice = world.calls(MAIN, 9).run(&["report"]).err;
    let block = &advice[advice.find("# [prices").unwrap()..];
    world.configure(&format!("{HALT_AT_A_DOLLAR}{block}"));
    says(world.run(&["report"]).err, "has no price");
    assert!(world.halt().is_some());

    let world = World::new().on_model("claude-opus-9-1");
    world.configure(&format!("{HALT_AT_A_DOLLAR}{}", block.replace("# ", "").replace('?', "0.0")));
    says(message(world.calls(MAIN, 1)), "has a price of 0");
}

#[test]
fn the_hook_leaves_a_session_only_to_a_monitor_that_has_just_checked_it_with_the_same_settings() {
    let world = World::new();
    let fingerprint = |config: &str| {
        world.configure(config);
        let flags = Flags::default().with("config", world.path(".config/claude-agent-exporter/config.toml"));
        Settings::new(flags, Default::default()).unwrap().monitor_fingerprint()
    };
    let (own, now) = (fingerprint(HALT_AT_A_DOLLAR), world.calls(MAIN, 2).now());
    world.orders().leave_heartbeat(SESSION, now).unwrap();
    let budgets = toml::from_str("session_usd = { halt = 1 }").unwrap();
    Monitor::new(&budgets, world.orders(), None, Time(0)).relieving_hooks(own).observe(&world.tree(), now);

    let keeps_up = |fingerprint, written, time| Monitor::keeps_up(&world.orders(), SESSION, fingerprint, written, time);
    assert!(keeps_up(own, Some(now), now) && keeps_up(own, None, now));
    assert!(!keeps_up(own, Some(now + Duration::from_millis(1)), now), "it has not seen the last line");
    assert!(!keeps_up(own, None, now + Duration::from_secs(2)) && !keeps_up(own, None, now - DAY));
    assert!(!keeps_up(fingerprint(&HALT_AT_A_DOLLAR.replace('1', "2")), None, now));
    assert!(!keeps_up(fingerprint(&format!("{HALT_AT_A_DOLLAR}[prices]\ndiscount_percent = 5")), None, now));

    world.calls(MAIN, 9).configure(HALT_AT_A_DOLLAR);
    assert!(world.halt().is_some(), "that check is minutes old");
}

#[test]
fn the_hook_acts_on_orders_that_it_cannot_write() {
    for blocked in [STATE, &format!("{STATE}/orders/standing")] {
        let world = World::new();
        world.configure("[budgets]\nsession_usd = { halt = 1 }\nround_usd = { stop = 0.1 }");
        world.write(blocked, "a file");
        world.spawn(MAIN, A).calls(A, 2);
        assert!((0..3).any(|_| world.hook("batch", A)["continue"] == false));
        says(message(&world), "cannot write to the orders");
        says(world.calls(MAIN, 9).halt().unwrap(), "past the budget session_usd");
    }
    let world = World::new();
    world.configure("[budgets]\nspawns_per_turn = { stop = 1 }");
    world.spawn(MAIN, A).spawn(MAIN, B).write(STATE, "a file");
    assert!(world.denies("spawn", MAIN));
}

#[test]
fn a_process_that_was_suspended_with_the_orders_locked_holds_up_no_halt() {
    let world = World::new();
    world.configure("[budgets]\nturn_usd = { halt = 1 }");
    let _held = Lock::wait(&world.path(&format!("{STATE}/orders")), "orders").unwrap();
    assert!(world.calls(MAIN, 11).halt().is_some());
}

#[test]
fn an_order_that_was_deleted_or_damaged_is_placed_again() {
    let world = World::new();
    let mut enforcer = world.enforcer("round_usd = { stop = 0.1 }");
    enforcer.enforce(&world.spawn(MAIN, A).calls(A, 2).tree(), world.now());
    world.write(&format!("{STATE}/orders/standing/{A}.stop"), "{\"sco");
    enforcer.enforce(&world.calls(A, 1).tree(), world.now());
    assert!(world.denies("bash", A));
}

#[test]
fn a_step_of_any_length_trips_a_budget_before_its_result_is_written() {
    for minutes in [16, 45, 600] {
        for (rule, who) in [("session_usd", MAIN), ("turn_usd", MAIN), ("round_usd", A)] {
            let world = World::begun(clock::now() - Duration::from_secs(minutes * 60));
            world.configure(&format!("[budgets]\n{rule} = {{ halt = 0.2 }}"));
            world.spawn(MAIN, A).calls(who, 3).hook("batch", who);
            assert!(world.halt().is_some(), "{rule} after {minutes} minutes");
        }
    }
}

#[test]
fn a_config_that_cannot_be_used_is_told_at_once_and_again_at_each_prompt() {
    for config in ["[budget]\nsession_usd = { halt = 1 }", "[budgets]\nround_usd = 5", "session_usd = { halt = 1 }"] {
        let world = World::new();
        world.calls(MAIN, 1).configure(config);
        says(message(&world), "no budget holds, since the config cannot be used");
        assert_eq!([world.hook("batch", MAIN), world.hook("bash", MAIN)], [Value::Null, Value::Null]);
        says(&world.hook("prompt", MAIN)["systemMessage"], "config.toml, line");
    }
}

#[test]
fn a_warning_that_the_mod_does_not_take_is_shown_by_the_hook() {
    let world = World::new();
    let _mod = world.orders().hold_mod_lock(SESSION);
    world.orders().warn_once(SESSION, "Something is amiss.");
    let input = HookInput::parse(world.input("batch", MAIN).to_string().as_bytes());
    let answer = |time| guard::answer(&world.orders(), input.as_ref().unwrap(), time);
    assert_eq!(answer(clock::now() - Duration::from_secs(60)), None);
    says(format!("{:?}", answer(clock::now() + Duration::from_secs(3))), "Something is amiss.");
}

#[test]
fn responses_that_no_budget_can_count_are_told() {
    let world = World::new();
    world.configure(HALT_AT_A_DOLLAR);
    says(message(world.send_in_vain(MAIN).send_in_vain(MAIN).send_in_vain(MAIN)), "without token counts");

    fs::remove_file(world.transcript(MAIN)).unwrap();
    says(message(&world), "in no transcript that can be read");
    let mut input = world.input("batch", MAIN);
    input["transcript_path"].take();
    says(&world.ask(&input)["systemMessage"], "names no transcript");
    says(world.run_with(&["hook"], b"{}").out, "what Claude Code tells the hook cannot be read");
}

#[test]
fn a_share_of_a_usage_limit_that_nobody_reports_is_told() {
    let world = World::new();
    world.configure("[budgets]\nlimit_percent = { stop = 90 }");
    says(message(world.calls(MAIN, 3)), "limit_percent does not hold");
}

#[test]
fn the_periods_hold_with_the_plugin_alone_whatever_the_stores_state() {
    type Mishap = fn(&World) -> Option<Lock>;
    let mishaps: [Mishap; 3] = [
        |_| None,
        |world| {
            world.write(&format!("{STATE}/store.sqlite"), "damaged");
            None
        },
        |world| Lock::take(&world.path(STATE), "ingest").unwrap(),
    ];
    for (rule, mishap) in ["day_usd", "week_usd", "month_usd"].into_iter().zip(mishaps) {
        let world = World::today();
        world.configure(&format!("[budgets]\n{rule} = {{ halt = 1 }}"));
        // No hook was ever called in the other session.
        world.calls(MAIN, 5).copy_session_as(OTHER);
        let _lock = mishap(&world);
        assert_eq!(world.hook("batch", MAIN), Value::Null, "{rule}");
        says(world.calls(MAIN, 1).halt().unwrap(), "spend reached $1.10");
    }
}

#[cfg(unix)]
#[test]
fn a_transcript_of_the_day_that_cannot_be_read_is_told() {
    use std::os::unix::{
        fs::{MetadataExt, PermissionsExt},
        process::CommandExt,
    };
    let world = World::today();
    world.configure("[budgets]\nday_usd = { halt = 1 }");
    world.calls(MAIN, 1).copy_session_as(OTHER).write("batch.json", &world.input("batch", MAIN).to_string());
    // Permissions do not stop root, and another user may not reach the program where it was built.
    let (home, program) = (world.path(""), world.path("program"));
    let copy = r#"cp "$0" "$1" && chmod -R a+rwX "$2""#;
    let mut prepare = std::process::Command::new("sh");
    assert!(
        prepare
            .args(["-c", copy])
            .arg(world.command().get_program())
            .args([&program, &home])
            .status()
            .unwrap()
            .success()
    );
    std::fs::set_permissions(world.transcript_of(OTHER), PermissionsExt::from_mode(0o0)).unwrap();
    let mut hook = std::process::Command::new(program);
    if home.metadata().unwrap().uid() == 0 {
        hook.uid(65534);
    }
    hook.arg("hook").env_clear().env("HOME", home).stdin(std::fs::File::open(world.path("batch.json")).unwrap());
    says(String::from_utf8_lossy(&hook.output().unwrap().stdout), &format!("{OTHER}.jsonl cannot be read"));
}

#[test]
fn spend_that_was_dated_by_a_clock_that_ran_ahead_counts_today() {
    let world = World::today();
    world.configure("[budgets]\nday_usd = { halt = 1 }");
    world.wait(40 * 86_400).calls(MAIN, 5).copy_session_as(OTHER);
    assert_eq!(world.halt(), None);
    assert!(world.calls(MAIN, 1).halt().is_some());
}

#[test]
fn spend_that_was_dated_by_a_clock_that_was_set_back_counts_once_and_for_every_session() {
    for (days, begins_a_turn) in [(1, false), (1, true), (400, false), (400, true)] {
        let world = World::today();
        world.configure("[budgets]\nday_usd = { halt = 0.55 }\nweek_usd = { halt = 0.55 }");
        let right = world.calls(MAIN, 1).now();
        world.set_clock(right - days * DAY);
        if begins_a_turn {
            world.prompt();
        }
        world.calls(MAIN, 2).set_clock(right).hook("batch", MAIN);
        let other = World::today();
        let is_halted_after = |calls| {
            other.calls(MAIN, calls).copy_session_as(OTHER);
            let transcript = world.transcript_of(OTHER);
            world.write(transcript.to_str().unwrap(), &fs::read_to_string(other.transcript_of(OTHER)).unwrap());
            let input = json!({"session_id": OTHER, "transcript_path": transcript, "hook_event_name": "PostToolBatch"});
            world.run_with(&["hook"], input.to_string().as_bytes());
            world.orders().halt_of(OTHER, clock::now()).is_some()
        };
        assert!(!is_halted_after(2) && is_halted_after(1), "{days} {begins_a_turn}");
    }
}

#[test]
fn a_monitor_holds_the_day_after_its_clock_jumped_and_came_back() {
    let world = World::today();
    world.calls(MAIN, 5).copy_session_as(OTHER);
    let (store, budgets) = (world.store(), toml::from_str("day_usd = { halt = 1 }").unwrap());
    // It was even started while the clock was wrong.
    let mut monitor = Monitor::new(&budgets, world.orders(), None, world.now() + 40 * DAY);
    let mut is_halted_at = |now: Time| {
        let tree = world.tree();
        let history = History::at(&store, Default::default(), &[], now).unwrap();
        monitor.prepare(&history, &[]).unwrap();
        monitor.observe(&tree, now);
        monitor.tick(&history.context.clock);
        world.orders().halt_of(SESSION, now).is_some()
    };
    assert!(!is_halted_at(world.now() + 40 * DAY) && !is_halted_at(world.now()));
    assert!(is_halted_at(world.calls(MAIN, 1).now()));
    assert!(!is_halted_at(world.now() + 40 * DAY) && world.orders().standing().is_empty());
    assert!(is_halted_at(world.calls(MAIN, 1).now()));
}

#[test]
fn teammates_in_panes_count_towards_their_leads_budget_without_serve() {
    let (teammate, lead) = ("79a7deed-cdc9-40eb-93cc-5b3d6357fd78", "29888e52-474f-4f49-bf5f-15c2d3bc53c8");
    let world = World::new();
    let recorded =
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/recordings/team_panes/claude/projects/-home-dev-shop");
    for file in fs::read_dir(recorded).unwrap().flatten().filter(|file| file.path().is_file()) {
        let lines = fs::read_to_string(file.path()).unwrap();
        world.write(world.transcript_of("x").with_file_name(file.file_name()).to_str().unwrap(), &lines);
    }
    let report =
        world.run(&["report", "--json", "--session", lead, "--state-dir", world.path("scratch").to_str().unwrap()]);
    let session = serde_json::from_str::<Value>(&report.out).unwrap()["sessions"][0].take();
    let spent = session["cost_usd"].as_f64().unwrap() - session["unattributed_cost_usd"].as_f64().unwrap();
    world.configure(&format!("[budgets]\nsession_usd = {{ halt = {} }}", spent - 0.0001));

    world.hook_in(teammate);
    assert_eq!(world.hook_in(lead)["continue"], false);
}

#[test]
fn a_transcript_that_stops_growing_is_told_each_time() {
    let world = World::new();
    world.configure(HALT_AT_A_DOLLAR);
    for _ in 0..2 {
        assert_eq!([message(world.calls(MAIN, 1)), message(&world)], [Value::Null, Value::Null], "it may be late");
        says(message(&world), "in no transcript that can be read");
        assert_eq!(message(&world), Value::Null);
    }
}

#[test]
fn a_session_that_began_while_the_clock_was_set_back_counts_once_that_is_right_again() {
    for days in [1, 400] {
        let (right, budgets) = (clock::now(), toml::from_str("day_usd = { halt = 1 }").unwrap());
        let (world, other) = (World::begun(right - days * DAY), World::begun(right));
        other.calls(MAIN, 5).copy_session_as(OTHER);
        world.write(
            world.transcript_of(OTHER).to_str().unwrap(),
            &fs::read_to_string(other.transcript_of(OTHER)).unwrap(),
        );
        let is_halted = |session: &str, now: Time| {
            let (_, store) = (world.tree(), world.store());
            let history = History::at(&store, Default::default(), &[], now).unwrap();
            let mut monitor = Monitor::new(&budgets, world.orders(), None, Time(0));
            monitor.prepare(&history, &[]).unwrap();
            monitor.observe(&history.tree_of_session(session, Default::default()).unwrap().unwrap().0, now);
            world.orders().halt_of(session, now).is_some()
        };
        assert!(!is_halted(SESSION, world.calls(MAIN, 5).now()) && !is_halted(OTHER, other.now()));
        other.calls(MAIN, 1).copy_session_as(OTHER);
        world.write(
            world.transcript_of(OTHER).to_str().unwrap(),
            &fs::read_to_string(other.transcript_of(OTHER)).unwrap(),
        );
        assert!(is_halted(OTHER, other.now()), "{days}");
    }
}

#[test]
fn spend_around_a_clock_that_ran_ahead_does_not_count_again_when_that_day_comes() {
    for days in [2, 100] {
        let (right, budgets) = (clock::now(), toml::from_str("day_usd = { halt = 0.55 }").unwrap());
        let (world, other) = (World::begun(right + days * DAY), World::begun(right));
        let is_halted = |calls: usize| {
            other.calls(MAIN, calls).copy_session_as(OTHER);
            let lines = fs::read_to_string(other.transcript_of(OTHER)).unwrap();
            world.write(world.transcript_of(OTHER).to_str().unwrap(), &lines);
            let (_, store, now) = (world.tree(), world.store(), other.now());
            let history = History::at(&store, Default::default(), &[], now).unwrap();
            let mut monitor = Monitor::new(&budgets, world.orders(), None, Time(0));
            monitor.prepare(&history, &[]).unwrap();
            monitor.observe(&history.tree_of_session(OTHER, Default::default()).unwrap().unwrap().0, now);
            world.orders().remove_old_notes(now);
            world.orders().halt_of(OTHER, now).is_some()
        };
        world.calls(MAIN, 3);
        assert!(!is_halted(2) && is_halted(1), "both count on the day on which the clock came back");
        for day in [days / 2, days] {
            other.set_clock(right + day * DAY).prompt();
            assert!(!is_halted(5) && is_halted(1), "{day} of {days}");
        }
    }
}

#[test]
fn a_silence_of_over_a_day_restarts_no_budget() {
    for (budget, who) in [("turn_usd = { halt = 0.35 }", MAIN), ("round_usd = { halt = 0.35 }", A)] {
        let world = World::begun(clock::now() - 2 * DAY);
        world.configure(&format!("[budgets]\n{budget}"));
        world.spawn(MAIN, A).calls(who, 2).set_clock(clock::now()).calls(who, 1).hook("batch", who);
        assert!(world.orders().standing().is_empty());
        world.calls(who, 1).hook("batch", who);
        says(world.halt().unwrap(), "reached $0.4000");
    }
    let world = World::begun(clock::now() - 2 * DAY);
    world.configure("[budgets]\nspawns_per_turn = { stop = 1 }");
    world.spawn(MAIN, A).set_clock(clock::now()).spawn(MAIN, B).hook("batch", MAIN);
    assert!(world.denies("spawn", MAIN));
}

#[test]
fn an_agent_that_outlives_its_session_keeps_what_its_round_has_spent() {
    let world = World::new();
    world.configure("[budgets]\nround_usd = { stop = 0.35 }");
    let before = fs::read_to_string(world.spawn(MAIN, A).calls(A, 2).transcript(A)).unwrap();
    let all = fs::read_to_string(world.calls(A, 2).transcript(A)).unwrap();
    // After `/clear`, its lines go to the new session's folder.
    fs::write(world.transcript(A), &before).unwrap();
    let moved = |path: std::path::PathBuf| path.to_str().unwrap().replace(SESSION, OTHER);
    world.write(&moved(world.transcript(A)), &all[before.len()..].replace(SESSION, OTHER));
    let profile = world.transcript(A).with_extension("meta.json");
    fs::copy(&profile, moved(profile.clone())).unwrap();
    let mut input = world.input("batch", A);
    (input["session_id"], input["transcript_path"]) = (OTHER.into(), moved(world.transcript(MAIN)).into());
    world.ask(&input);
    assert!(world.orders().is_stopped(A));
}

#[test]
#[cfg(target_os = "linux")]
fn under_print_mode_a_warning_is_printed_at_once_and_not_again_at_the_end() {
    use std::process::{Command, Stdio};
    let world = World::new();
    let claude = Command::new("cat").stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    world.write(".claude/sessions/1.json", &json!({"pid": claude.id(), "sessionId": SESSION}).to_string());
    world.calls(MAIN, 2).configure("[budgets]\nsession_usd = { warn = 0.1 }");
    for event in ["PostToolBatch", "SessionEnd"] {
        let input = json!({"session_id": SESSION, "transcript_path": world.transcript(MAIN), "hook_event_name": event});
        world.write("input.json", &input.to_string());
        let mut hook = world.command();
        hook.arg("hook")
            .env("CLAUDE_CODE_ENTRYPOINT", "sdk-cli")
            .stdin(fs::File::open(world.path("input.json")).unwrap());
        assert_eq!(hook.output().unwrap().stderr, b"");
    }
    let printed = String::from_utf8(claude.wait_with_output().unwrap().stderr).unwrap();
    assert_eq!(printed.matches("this budget only warns").count(), 1, "{printed}");
}
