use std::{fs, time::Duration};

use claude_agent_exporter::{
    base::clock,
    engine::history::History,
    guard::{Ban, Monitor, Order, Scope, record_orders},
    model::{
        fact::{Speaker, session_key},
        tree::{Status, StopOrder},
        units::{Key, Time},
    },
    store::{Packed, Record},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::guard::world::*;

#[test]
fn a_whole_id_needs_no_store_no_config_and_no_flag() {
    let world = World::new();
    world.configure("not toml");
    for id in [A, "abuyer-865afa96852e5052"] {
        assert!(world.run(&["stop", id, "--state-dir", "elsewhere"]).succeeded);
        assert!(world.denies("bash", id));
    }
    assert!(!world.path(".local/state/claude-agent-exporter/store.sqlite").exists());
    says(world.run(&["stop", &format!(" agent-{} ", A.to_uppercase())]).out, "already");
}

#[test]
fn the_start_of_an_id_must_be_known_and_unique() {
    let world = World::new();
    world.spawn(MAIN, A).spawn(MAIN, B).spawn(MAIN, C);
    for (id, why) in [
        ("aa00", "2 agents begin with"),
        ("af", "no agent matches"),
        ("../../x", "no agent matches"),
        ("agent-", "no agent matches"),
        (" ", "empty"),
        ("main", "--halt"),
        (SESSION, "add --session"),
    ] {
        let output = world.run(&["stop", id]);
        assert!(!output.succeeded, "{id}");
        says(output.err, why);
    }
    assert_eq!(world.orders().standing(), []);
    says(world.run(&["stop", "ac"]).out, C);
    says(world.run(&["stop", "--session", "last"]).out, SESSION);
    assert!(world.orders().place(Order::new(Scope::Agent, "../x", Ban::Work, "", world.now())).is_err());
}

#[test]
fn orders_are_listed_and_lifted() {
    let world = World::new();
    assert_eq!(world.run(&["stop", "--list"]).out, "No orders.\n");
    world.run(&["stop", A, "--reason", "it\n\u{1b}[2Jloops"]);
    world.run(&["stop", C]);
    says(world.run(&["stop", "--list"]).out, "it \u{fffd}[2Jloops");
    says(world.run(&["stop", "--lift", "a"]).err, "2 targets");
    says(world.run(&["stop", "--lift", "aa"]).out, A);
    assert_eq!([A, C].map(|id| world.orders().is_stopped(id)), [false, true]);
    says(world.run(&["stop", "--lift", A]).err, "no order names");
}

#[test]
fn an_order_that_cannot_be_written_is_an_error() {
    let world = World::new();
    world.write(".local", "a file");
    let output = world.run(&["stop", A]);
    assert!(!output.succeeded);
    says(output.err, "cannot write to the orders in");
}

#[test]
fn the_report_shows_the_request_until_the_round_ends() {
    let world = World::new();
    world.spawn(MAIN, A).spawn(MAIN, B).spawn(A, C);
    world.orders().place(Order::new(Scope::Agent, A, Ban::Work, "it loops", world.now())).unwrap();
    let agents = || {
        let report: Value = serde_json::from_str(&world.run(&["report", "--json"]).out).unwrap();
        let agents = report["agents"].as_array().unwrap().iter();
        agents
            .map(|agent| format!("{} {}", agent["status"].as_str().unwrap(), agent["stop_requested"]))
            .collect::<Vec<_>>()
    };
    assert_eq!(agents(), ["running true", "running false", "running true"]);
    world.is_denied(C).finish(C).is_denied(A).finish(A).finish(B);
    assert_eq!(agents(), ["stopped false", "completed false", "stopped false"]);
}

#[test]
fn an_agent_that_no_hook_kept_from_finishing_its_work_was_not_stopped() {
    let world = World::new();
    world.orders().place(Order::new(Scope::Agent, A, Ban::Work, "it loops", world.spawn(MAIN, A).now())).unwrap();
    world.calls(A, 3).finish(A);
    record_orders(&world.store(), &world.orders()).unwrap();
    assert_eq!(world.tree().rounds.raw[0].work.status, Status::Completed);
}

#[test]
fn a_stop_and_a_lift_between_two_scans_are_not_lost() {
    let world = World::new();
    let (orders, placed) = (world.orders(), world.spawn(MAIN, A).now());
    orders.place(Order::new(Scope::Agent, A, Ban::Work, "it loops", placed)).unwrap();
    let lifted = world.is_denied(A).finish(A).wait(1).now();
    orders.lift(&orders.standing(), lifted).unwrap();
    world.wake(MAIN, A).finish(A);

    assert_eq!(orders.history(), [StopOrder { target: A.into(), placed, lifted }]);
    assert_eq!([(); 2].map(|()| record_orders(&world.store(), &orders).unwrap()), [true, false]);
    let statuses = || world.tree().rounds.iter().map(|round| round.work.status).collect::<Vec<_>>();
    assert_eq!(statuses(), [Status::Stopped, Status::Completed]);

    // The folder forgets it after five weeks, and the store does not.
    let later = lifted + Duration::from_secs(36 * 86_400);
    orders.place(Order::new(Scope::Agent, B, Ban::Work, "it loops", later)).unwrap();
    orders.lift(&orders.standing(), later).unwrap();
    assert_eq!(orders.history().len(), 1);
    assert_eq!(statuses(), [Status::Stopped, Status::Completed]);
}

#[test]
fn deleting_an_orders_file_lifts_it() {
    let world = World::new();
    world.run(&["stop", A]);
    record_orders(&world.store(), &world.orders()).unwrap();
    fs::remove_dir_all(world.path(".local/state/claude-agent-exporter/orders")).unwrap();
    assert_eq!([(); 2].map(|()| record_orders(&world.store(), &world.orders()).unwrap()), [true, false]);
    assert!(world.store().stops().unwrap()[0].lifted < Time::NEVER);
}

#[test]
fn now_hardens_a_soft_stop_and_a_soft_stop_does_not_soften_it() {
    let world = World::new();
    world.run(&["stop", A]);
    says(world.run(&["stop", A, "--now"]).out, "are ordered to stop now");
    says(world.run(&["stop", A]).out, "already");
    says(world.run(&["stop", "--list"]).out, "stop now");
    assert!(world.denies("bash", A));
}

#[test]
fn orders_whose_transcripts_are_gone_are_cleared_away() {
    let world = World::new();
    world.spawn(MAIN, A);
    for order in [&["stop", A][..], &["stop", "--session", SESSION], &["stop", D]] {
        world.run(order);
    }
    let targets = || world.orders().standing().into_iter().map(|order| order.target).collect::<Vec<_>>();
    assert_eq!(targets(), [A, SESSION, D]);
    fs::remove_file(world.transcript(MAIN)).unwrap();
    world.run(&["stop", "--list"]);
    // It was never found, and may be of another Claude Code folder.
    assert_eq!(targets(), [D]);
    let (store, later) = (world.store(), clock::now() + Duration::from_secs(31 * 86_400));
    let mut serve = Monitor::new(&Default::default(), world.orders(), None, later).serving();
    serve.prepare(&History::at(&store, Default::default(), &[], later).unwrap(), &[world.path(".claude")]).unwrap();
    assert_eq!(targets().len(), 0);
}

#[test]
fn a_round_that_obeyed_is_still_stopped_where_an_older_release_did_not_note_the_denial() {
    /// Its session, agent, workflow run and facts: each a line, time, offset, speaker and kind.
    #[derive(Serialize, Deserialize)]
    struct OlderBatch(String, Option<String>, Option<String>, Vec<(Key, Option<Time>, u64, Speaker, OlderResult)>);
    /// The number of its variant, its tool call, whether that failed, its effect and its size.
    type OlderResult = (u8, Key, bool, Option<()>, u32);
    impl Record for OlderBatch {
        const VERSION: u8 = 2;
    }
    let world = World::new();
    world.orders().place(Order::new(Scope::Agent, A, Ban::Work, "it loops", world.spawn(MAIN, A).now())).unwrap();
    let tree = world.calls(A, 1).finish(A).tree();
    let tool = &tree.tools[tree.rounds.raw[0].work.tools.start];
    fs::remove_dir_all(world.path(".claude/projects/-home-dev-shop")).unwrap();
    let failure = (Key::of("line"), Some(tool.end), 0, Speaker::Owner, (10, tool.key, true, None, 0));
    let batch = Packed::of(&OlderBatch(SESSION.into(), Some(A.into()), None, vec![failure]));
    world.store().add_batch(1, session_key(SESSION), &batch, world.now()).unwrap();
    assert_eq!([tree, world.tree()].map(|tree| tree.rounds.raw[0].work.status), [Status::Completed, Status::Stopped]);
}
