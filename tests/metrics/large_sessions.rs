//! In a large session, each line shows at once in the counters, the gauges and the budgets.

use std::collections::BTreeSet;

use crate::support::{Conversation, Rig, Story, Write};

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
fn write_attributed(rig: &Rig, mut writes: Vec<Write>) {
    for write in writes.iter_mut().filter(|write| write.path.to_string_lossy().contains("subagents")) {
        let line = String::from_utf8_lossy(&write.bytes);
        write.bytes = line.replace(r#""requestRef":"#, r#""attributionAgent":"Explore","requestRef":"#).into();
    }
    rig.write(&writes);
}

#[test]
fn a_tree_that_has_grown_gives_the_same_scrape_as_a_first_read() {
    let ((story, main, worker), rig) = (large_session(), Rig::new());
    rig.write(&story.new_writes());
    let started = story.now();
    rig.serve(started, |serving| {
        let before = serving.scrape(story.now());
        worker.call().call().send_in_vain("nobody");
        main.call().send(&worker);
        worker.spawn("Plan").call().finish();
        for line in story.new_writes().chunks(1) {
            write_attributed(&rig, line.to_vec());
            serving.scrape(line[0].time);
        }
        let grown = serving.scrape(story.after(11));
        let afresh = Rig::holding(&story.writes()).serve(started, |other| {
            other.scrape(story.now());
            other.scrape(story.after(11))
        });
        assert_eq!(grown.sum("calls_total", &[]), before.sum("calls_total", &[]) + 8.0);
        let series = |text: &str| {
            let samples = text.lines().filter(|line| {
                !line.starts_with('#') && !line.contains("_exporter_") && !line.contains("cause_cost_first")
            });
            let without_store_id = |line: &str| {
                let (before, after) = line.split_once("store_id").unwrap();
                format!("{before}{}", after.rsplit(' ').next().unwrap())
            };
            samples.map(without_store_id).collect::<BTreeSet<_>>()
        };
        let (grown, afresh) = (series(&grown.text), series(&afresh.text));
        assert_eq!(grown.symmetric_difference(&afresh).collect::<Vec<_>>(), Vec::<&String>::new());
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
            serving.scrape(story.now());
            let trips_after_each_call = [(); 5].map(|()| {
                worker.call();
                rig.write(&story.new_writes());
                serving.scrape(story.now()).sum("budget_trips_total", &[])
            });
            assert_eq!(trips_after_each_call, [0.0, 0.0, 0.0, 0.0, 1.0], "{budget}");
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

#[test]
fn the_depth_falls_when_a_late_tool_call_moves_an_agent_up() {
    let (story, rig) = (Story::new(), Rig::new());
    let main = story.session();
    let first = main.prompt().spawn("Explore");
    rig.write(&story.new_writes());
    let second = main.spawn("Plan");
    let (own, parents): (Vec<Write>, Vec<Write>) =
        story.new_writes().into_iter().partition(|write| write.path != main.path());
    rig.serve(story.now(), |serving| {
        rig.write(&own);
        let profile = format!(r#"{{"agentType":"Plan","parentAgentId":"{}"}}"#, first.id());
        rig.put(rig.claude_dir().join(second.profile_path()), profile);
        assert_eq!(serving.scrape(story.now()).values("session_depth", &[]), [2.0]);
        rig.write(&parents);
        assert_eq!(serving.scrape(story.now()).values("session_depth", &[]), [1.0]);
    });
}

/// It closes after ten seconds, and its end is held back for ten more.
#[test]
fn an_agents_last_round_is_counted_while_the_session_goes_on() {
    let (story, rig) = (Story::new(), Rig::new());
    let main = story.session();
    main.prompt().spawn("Explore").call().finish();
    rig.serve(story.now(), |serving| {
        let counted_after = (1..60).find(|_| {
            main.wait(1).call();
            rig.write(&story.new_writes());
            serving.scrape(story.now()).sum("rounds_total", &[]) == 1.0
        });
        assert!(matches!(counted_after, Some(20..=22)), "after {counted_after:?} seconds");
    });
}
