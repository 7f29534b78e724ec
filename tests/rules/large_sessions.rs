//! In a large session, routine calls are booked without building the tree again.

use crate::support::{Conversation, Rig, Story};

const FIGURES: [&str; 8] = [
    "calls_total",
    "cost_usd_total",
    "tokens_total",
    "instance_cost_usd",
    "instance_round_tree_cost_usd",
    "instance_context_tokens",
    "session_cost_usd",
    "session_recent_cost_usd",
];

/// Its main conversation, and an agent two levels below that has made 500 calls.
fn large_session() -> (Story, Conversation, Conversation) {
    let story = Story::new();
    let main = story.session();
    let worker = main.prompt().spawn("general-purpose").spawn("Explore");
    for _ in 0..500 {
        worker.call();
    }
    (story, main, worker)
}

/// As recent releases write them: each reply names its agent's type.
fn write_attributed(rig: &Rig, story: &Story) {
    let mut writes = story.new_writes();
    for write in writes.iter_mut().filter(|write| write.path.to_string_lossy().contains("subagents")) {
        let line = String::from_utf8_lossy(&write.bytes);
        write.bytes = line.replace(r#""requestRef":"#, r#""attributionAgent":"Explore","requestRef":"#).into();
    }
    rig.write(&writes);
}

#[test]
fn routine_calls_show_at_once_and_the_next_build_agrees() {
    let ((story, main, worker), rig) = (large_session(), Rig::new());
    rig.write(&story.new_writes());
    rig.serve(story.now(), |serving| {
        let before = serving.scrape(story.now());
        worker.call().call();
        main.call();
        write_attributed(&rig, &story);
        let quick = serving.scrape(story.now());
        let rebuilt = serving.scrape(story.after(6));

        assert_eq!(quick.sum("calls_total", &[]), before.sum("calls_total", &[]) + 3.0);
        FIGURES.iter().for_each(|name| assert_eq!(quick.values(name, &[]), rebuilt.values(name, &[]), "{name}"));
        // Only a build counts tool calls, so this shows that there was none.
        let tools = [&before, &quick, &rebuilt].map(|scrape| scrape.sum("tool_calls_total", &[]));
        assert_eq!(tools, [tools[0], tools[0], tools[0] + 3.0]);

        worker.wait(6).finish();
        rig.write(&story.new_writes());
        let ended = serving.scrape(story.now());
        assert_eq!(ended.values("instance_running", &[("agent_id", worker.id())]), [0.0]);
    });
}

#[test]
fn a_budget_trips_on_the_very_call_that_passes_it() {
    for budget in ["round_usd", "turn_usd", "session_usd"] {
        let ((story, _, worker), mut rig) = (large_session(), Rig::new());
        rig.write(&story.new_writes());
        let report = rig.report(story.now());
        let total = report["totals"]["cost_usd"].as_f64().unwrap();
        let call = total / report["totals"]["calls"].as_f64().unwrap();
        // The outermost round holds all but the main conversation's one call.
        let spent = if budget == "round_usd" { total - call } else { total };
        rig.configure(&format!("budgets.{budget} = {{ stop = {} }}", spent + 4.5 * call));

        rig.serve(story.now(), |serving| {
            let tools = serving.scrape(story.now()).sum("tool_calls_total", &[]);
            let after_each_call = [(); 5].map(|()| {
                worker.call();
                rig.write(&story.new_writes());
                let scrape = serving.scrape(story.now());
                (scrape.sum("budget_trips_total", &[]), scrape.sum("tool_calls_total", &[]) - tools)
            });
            assert_eq!(after_each_call[0], (0.0, 0.0), "{budget}: far from the limit, no tree is built");
            assert_eq!(after_each_call.map(|(trips, _)| trips), [0.0, 0.0, 0.0, 0.0, 1.0], "{budget}");
        });
    }
}

#[test]
fn a_budget_that_was_passed_before_the_start_trips_on_the_next_call() {
    let ((story, main, worker), mut rig) = (large_session(), Rig::new());
    rig.configure("budgets.round_usd = { warn = 0.01 }");
    main.wait(60).call();
    rig.write(&story.new_writes());
    rig.serve(story.after(-1), |serving| {
        assert_eq!(serving.scrape(story.now()).sum("budget_trips_total", &[]), 0.0);
        worker.call();
        rig.write(&story.new_writes());
        assert_eq!(serving.scrape(story.now()).sum("budget_trips_total", &[]), 2.0);
    });
}
