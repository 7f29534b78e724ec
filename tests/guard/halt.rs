//! The action `halt`, and the budgets that the hook holds without `serve`.

use std::fs::File;

use claude_agent_exporter::{
    guard::{Ban, Rule, SpawnGate},
    sources::claude::HookInput,
};
use serde_json::{Value, json};

use crate::guard::world::*;

#[test]
fn a_halted_session_ends_each_turn_says_how_to_go_on_and_blocks_no_prompt() {
    let world = World::new();
    world.enforcer("session_usd = { halt = 0.2 }").enforce(&world.spawn(MAIN, A).calls(MAIN, 3).tree(), world.now());
    assert!(world.denies("bash", MAIN) && world.denies("bash", A));
    let reason = world.halt().unwrap();
    says(&reason, "session 1a70fad3 reached $0.3000, past the budget session_usd of $0.2000");
    says(&reason, &format!("To allow $5 more: claude-agent-exporter stop --allow 5 --session {SESSION}"));

    let answer = world.hook("prompt", MAIN);
    says(&answer["systemMessage"], "This session is halted");
    assert_eq!([&answer["decision"], &answer["continue"]], [&Value::Null; 2]);
    assert!(world.halt().is_some());

    assert!(world.run(&["stop", "--lift", "--session", SESSION]).succeeded);
    world.enforcer("session_usd = { halt = 0.2 }").enforce(&world.calls(MAIN, 1).tree(), world.now());
    assert!(world.halt().is_none() && !world.denies("bash", MAIN));
}

#[test]
fn agents_can_still_be_ended_in_a_halted_session() {
    let world = World::new();
    assert!(world.run(&["stop", "--session", "--halt", SESSION]).succeeded && world.denies("bash", MAIN));
    let mut input = world.input("bash", MAIN);
    input["tool_name"] = "TaskStop".into();
    assert_eq!(world.ask(&input), Value::Null);
}

#[test]
fn a_halt_of_a_turn_or_a_round_lasts_until_the_users_next_prompt() {
    for budget in ["turn_usd = { halt = 0.2 }", "round_usd = { halt = 0.2 }"] {
        let world = World::new();
        let mut enforcer = world.enforcer(budget);
        enforcer.enforce(&world.spawn(MAIN, A).calls(A, 3).tree(), world.now());
        says(world.halt().unwrap(), "send another prompt");
        world.hook("notification", MAIN);
        assert!(world.halt().is_some(), "an agent's report is no prompt");

        world.hook("prompt", MAIN);
        // A new process sees the old turn once more, before the prompt is in the transcript.
        world.enforcer(budget).enforce(&world.tree(), world.now());
        enforcer.enforce(&world.prompt().calls(MAIN, 1).tree(), world.now());
        assert!(world.halt().is_none() && !world.denies("bash", MAIN) && world.denies("bash", A), "{budget}");
    }
}

#[test]
fn what_the_user_types_while_a_tool_runs_ends_no_halt() {
    for (budget, who) in [("turn_usd", MAIN), ("round_usd", A)] {
        let world = World::new();
        world.configure(&format!("[budgets]\n{budget} = {{ halt = 0.2 }}"));
        world.spawn(MAIN, A).calls(who, 3).hook("prompt", MAIN);
        says(world.halt().unwrap(), budget);
        world.hook("prompt", MAIN);
        assert_eq!(world.prompt().calls(MAIN, 1).halt(), None);
    }
}

#[test]
fn a_halt_that_missed_the_prompt_does_not_end_the_next_turn() {
    let world = World::new();
    let mut enforcer = world.enforcer("turn_usd = { halt = 0.2 }");
    enforcer.enforce(&world.calls(MAIN, 3).tree(), world.now());
    enforcer.enforce(&world.finish(MAIN).prompt().tree(), world.now());
    assert_eq!(world.orders().standing(), []);
}

#[test]
fn a_session_can_be_halted_by_hand() {
    let world = World::new();
    says(world.run(&["stop", "--session", SESSION, "--halt"]).out, "main conversation");
    says(world.halt().unwrap(), "the user asked for it");
    assert!(world.denies("bash", A) && !world.run(&["stop", A, "--halt"]).succeeded);
}

#[test]
fn a_spawn_that_the_mod_denied_trips_its_budget_once() {
    for rule in [Rule::SpawnsPerTurn, Rule::SpawnsPerMinute] {
        let world = World::new();
        let budget = format!("{} = {{ halt = 1 }}", rule.name());
        let (mut enforcer, mut gate) = (world.enforcer(&budget), SpawnGate::new(&toml::from_str(&budget).unwrap()));
        let spawn = HookInput::parse(world.input("spawn", MAIN).to_string().as_bytes()).unwrap();
        assert!(gate.ask(0, &spawn, &world.orders(), world.now()).is_none());
        let mut deny = || {
            assert!(gate.ask(1, &spawn, &world.orders(), world.wait(1).now()).is_some());
            enforcer.enforce(&world.tree(), world.now()).iter().map(|trip| trip.key).collect::<Vec<_>>()
        };
        world.spawn(MAIN, A);
        let first = deny();
        assert!(first.len() == 1 && deny() == first);
        says(world.halt().unwrap(), "reached 2 spawns");
    }
}

#[test]
fn now_makes_the_orders_of_a_budget_instant() {
    let world = World::new();
    world
        .enforcer("round_usd = { stop = 0.1, now = true }")
        .enforce(&world.spawn(MAIN, A).calls(A, 2).tree(), world.now());
    assert!(world.orders().on(A, Ban::Work)[0].now);
}

#[test]
fn the_hook_holds_a_sessions_budgets_without_serve() {
    let world = World::new();
    world.configure("\u{feff}[budgets]\r\nsession_usd = { halt = 0.5 }\r\nround_usd = { stop = 0.1 }\r\n");
    world.spawn(MAIN, A).calls(A, 2).hook("batch", A);
    assert!(world.denies("bash", A) && world.halt().is_none());
    assert!(world.calls(MAIN, 3).halt().is_none(), "at the limit is not past it");
    assert!(world.calls(MAIN, 1).halt().is_some());
}

#[test]
fn the_user_is_told_once_of_a_warning_and_of_what_a_stop_leaves_going() {
    let world = World::new();
    world.configure("[budgets]\nsession_usd = { warn = 0.1, stop = 0.3 }");
    says(&world.calls(MAIN, 2).hook("batch", MAIN)["systemMessage"], "of $0.1000: this budget only warns");
    assert_eq!(world.calls(MAIN, 1).hook("batch", MAIN), Value::Null);
    let answer = world.calls(MAIN, 1).hook("batch", MAIN);
    says(&answer["systemMessage"], "(no agent is running); the main conversation goes on, since only `halt` ends it");
    assert_eq!(world.calls(MAIN, 1).hook("batch", MAIN), Value::Null);
}

#[test]
fn without_budgets_the_hook_opens_no_store() {
    let world = World::new();
    world.calls(MAIN, 2).configure("user = 'me'");
    assert_eq!(world.hook("batch", MAIN), Value::Null);
    assert!(!world.path(".local/state/claude-agent-exporter/store.sqlite").exists());
}

#[test]
fn the_report_counts_what_the_main_conversation_spent_after_a_trip() {
    let world = World::new();
    world.spawn(MAIN, A).calls(MAIN, 3).calls(A, 1).calls(MAIN, 5);
    world.configure("[budgets]\nsession_usd = { stop = 0.2, halt = 0.6 }");
    let report = world.run(&["report", "--budgets"]).out;
    says(&report, "agents spent $0.1000 after a stop. Main conversations spent $0.2000 after a halt.");
    says(&report, "A `stop` cannot end a main conversation, and those spent $0.3000 after one.");
    let report: Value = serde_json::from_str(&world.run(&["report", "--budgets", "--json"]).out).unwrap();
    let main = |trip: &Value| trip["main_spent_after_usd"].clone();
    assert_eq!(report["budgets"].as_array().unwrap().iter().map(main).collect::<Vec<_>>(), [0.5, 0.2]);
}

#[test]
fn a_halted_session_skips_a_schedules_prompts_but_not_the_users() {
    let world = World::new();
    let prompt = |text: &str, source: Value| {
        let mut input = world.input("prompt", MAIN);
        (input["prompt"], input["source"]) = (text.into(), source);
        world.ask(&input)
    };
    world.line(MAIN, json!({"type": "system", "subtype": "scheduled_task_fire", "prompt": "Check the build."}));
    assert_eq!(prompt("Check the build.", Value::Null), Value::Null);

    world.run(&["stop", "--session", SESSION, "--halt"]);
    for answer in [prompt("Check the build.", Value::Null), prompt("Tick.", "loop_wakeup".into())] {
        assert_eq!(answer["decision"], "block");
        says(&answer["reason"], "stop --lift");
    }
    for answer in [prompt("Check the build, please.", Value::Null), prompt("Check the build.", "user".into())] {
        assert_eq!(answer["decision"], Value::Null);
        says(&answer["systemMessage"], "This session is halted");
    }
}

#[test]
fn print_mode_hears_of_warnings_and_a_halt_at_the_sessions_end() {
    let world = World::new();
    world.configure("[budgets]\nsession_usd = { warn = 0.1, halt = 0.3 }");
    let mut input = world.input("prompt", MAIN);
    input["hook_event_name"] = "SessionEnd".into();
    world.write("end.json", &input.to_string());
    let end = |entry_point: &str| {
        let mut command = world.command();
        command
            .arg("hook")
            .env("CLAUDE_CODE_ENTRYPOINT", entry_point)
            .stdin(File::open(world.path("end.json")).unwrap());
        let output = command.output().unwrap();
        assert_eq!((output.status.success(), &*output.stdout), (output.stderr.is_empty(), &[][..]));
        String::from_utf8(output.stderr).unwrap()
    };
    assert_eq!(end("sdk-cli"), "");
    world.calls(MAIN, 2).hook("batch", MAIN);
    assert_eq!(end("cli"), "", "a terminal has shown it");
    says(end("sdk-cli"), "this budget only warns");
    assert_eq!(end("sdk-cli"), "");

    // No hook runs between a last response and the session's end.
    world.calls(MAIN, 2).finish(MAIN);
    says(end("sdk-cli"), "Halted by claude-agent-exporter: session 1a70fad3 reached $0.4000");
}
