//! Without `serve`, the hook and the status line go on from a checkpoint, and find what the whole tree would give.

use std::fs;

use claude_agent_exporter::{
    base::clock,
    guard::{Lookout, Orders},
    model::units::{Money, Time},
    present::statusline::Asked,
};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::{
    guard::world::*,
    reading::properties::seeds,
    support::{Rig, START, Story, generate},
};

const OTHER: &str = "2b81fad3-ada1-4af8-97fb-4722357ebb42";

/// When the whole tree was last built, by the note in this folder.
fn last_built(notes: &std::path::Path, note: &str) -> Option<Time> {
    let note: Value = serde_json::from_slice(&fs::read(notes.join(note)).ok()?).unwrap();
    note["checkpoint"]["made"].as_i64().map(Time)
}

fn hook_last_built(world: &World) -> Option<Time> {
    last_built(&world.path(".local/state/claude-agent-exporter/orders/notes").join(SESSION), "last-check")
}

/// Compares the status line with the whole tree's after every few writes. Returns how often it needed no such tree.
fn follow_status(story: &Story, seed: u64, has_running_totals: bool) -> usize {
    let (rig, mut rng, writes) = (Rig::new(), Rng::with_seed(seed), story.writes());
    let (setup, orders) = (rig.settings.setup(), Orders::at(&rig.settings.orders_dir));
    let transcript = rig.claude_dir().join(&writes[0].path);
    let session = transcript.file_stem().unwrap().to_str().unwrap();
    let (mut rest, mut saved) = (&writes[..], 0);
    while let Some(some) = rest.split_off(..rng.usize(1..4).min(rest.len().max(1))) {
        rig.write(some);
        let now = Time(some[some.len() - 1].time.0 + 1);
        let running_total = has_running_totals.then(|| Money::from_usd((writes.len() - rest.len()) as f64 / 10.0));
        let asked = Asked { transcript: &transcript, session, running_total, now };
        let [whole, advanced] =
            [None, Some(&orders)].map(|orders| asked.status(&setup, orders).unwrap().0.line(&Default::default()));
        assert_eq!(advanced, whole, "seed {seed}, with {} writes to come", rest.len());
        let built = last_built(&rig.settings.orders_dir.join("notes").join(session), "last-status");
        saved += usize::from(built.is_some_and(|built| built < now));
    }
    saved
}

#[test]
fn a_status_line_that_is_kept_up_equals_that_of_the_whole_tree() {
    let saved = seeds(4).map(|seed| follow_status(&generate(seed, START, 3), seed, seed % 2 == 1));
    assert!(saved.sum::<usize>() > 40);
}

#[test]
fn a_status_line_goes_through_the_turns_of_a_main_conversation_without_its_tree() {
    let story = Story::new();
    let main = story.session();
    (0..12).for_each(|_| _ = main.prompt().call().call().answer());
    let (without_totals, with_totals) = (follow_status(&story, 1, false), follow_status(&story, 1, true));
    assert!(without_totals > story.writes().len() / 3 && with_totals > 5, "{without_totals} {with_totals}");
}

#[test]
fn the_hook_needs_the_whole_tree_only_for_the_response_that_passes_a_limit() {
    for (rule, who) in [("session_usd", MAIN), ("turn_usd", A), ("round_usd", A), ("day_usd", MAIN), ("week_usd", A)] {
        let world = World::today().with_cached_token();
        world.configure(&format!("[budgets]\n{rule} = {{ halt = 0.55 }}"));
        world.spawn(MAIN, A).calls(who, 1).hook("batch", who);
        let built = hook_last_built(&world).unwrap();
        for _ in 0..4 {
            assert_eq!(world.calls(who, 1).hook("batch", who), Value::Null);
            assert_eq!((hook_last_built(&world), world.orders().standing().len()), (Some(built), 0), "{rule}");
        }
        world.calls(who, 1).hook("batch", who);
        says(world.halt().unwrap(), "reached $0.6000");
    }
}

#[test]
fn the_days_figure_takes_another_sessions_new_calls_without_a_tree() {
    let (world, budget) = (World::today(), "day_usd = { halt = 0.65 }");
    world.configure(&format!("[budgets]\n{budget}"));
    world.calls(MAIN, 1).copy_session_as(OTHER).hook("batch", MAIN);
    let built = hook_last_built(&world).unwrap();
    assert_eq!((world.calls(MAIN, 2).copy_session_as(OTHER).halt(), hook_last_built(&world)), (None, Some(built)));

    let (lookout, tree) =
        (Lookout::new(&toml::from_str(budget).unwrap(), Default::default(), world.orders()), world.tree());
    assert_eq!(lookout.guarding(&tree, tree.session_with(SESSION).unwrap(), clock::now()).budgets[0].used, 0.6);
    assert!(world.calls(MAIN, 1).halt().is_some());
}

#[test]
fn a_changed_config_or_a_rewritten_transcript_is_checked_whole() {
    let world = World::new();
    world.configure("[budgets]\nsession_usd = { halt = 5 }");
    assert_eq!(world.calls(MAIN, 3).halt(), None);
    world.configure("[budgets]\nsession_usd = { halt = 0.25 }");
    assert!(world.halt().is_some());

    let world = World::new();
    world.configure("[budgets]\nsession_usd = { halt = 0.35 }");
    assert_eq!(world.calls(MAIN, 3).halt(), None);
    let dearer = fs::read_to_string(world.transcript(MAIN)).unwrap().replace(":4000", ":9000");
    fs::write(world.transcript(MAIN), dearer).unwrap();
    assert!(world.halt().is_some());
}

#[test]
fn a_runaway_that_begins_after_a_checkpoint_is_notified() {
    for sign in ["repeated_tool_call = 4", "spend = 0.35", "session_burn = 0.35"] {
        let world = World::today();
        // Work counts from the moment when notifications are first turned on.
        world.wait(50);
        let others = if sign.starts_with("repeated") { "" } else { "repeated_tool_call = false" };
        world.configure(&format!("[notify]\ncommand = 'exit 1'\n[notify.runaway]\n{sign}\n{others}"));
        let queue = world.path(".local/state/claude-agent-exporter/notifications/command/queue.json");
        for _ in 0..3 {
            world.calls(MAIN, 1).hook("batch", MAIN);
        }
        assert!(hook_last_built(&world).is_some() && !queue.exists(), "{sign}");
        world.calls(MAIN, 1).hook("batch", MAIN);
        assert!(queue.exists(), "{sign}");
    }
}

#[test]
fn new_calls_have_the_rates_of_their_folder() {
    let world = World::new();
    world.write(".claude/remote-settings.json", r#"{"modelPricing": {"multiplier": 0.5}}"#);
    let input = json!({"session_id": SESSION, "transcript_path": world.transcript(MAIN)}).to_string();
    for shown in ["of $0.0500", "of $0.1000", "of $0.1500"] {
        says(world.calls(MAIN, 1).run_with(&["statusline"], input.as_bytes()).out, shown);
    }
}
