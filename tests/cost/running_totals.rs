//! Side calls of a session that is open or has crashed, as Claude Code's running total shows them.

use claude_agent_exporter::{engine::running_total, model::units::Money, present::statusline::SessionStatus};
use serde_json::json;

use crate::support::{
    Conversation, Rig, SONNET, START, Story, Truth,
    faults::assert_runs,
    outline::{prompted, report},
};

/// Writes what the story has added, and then gives the exporter this running total.
fn show(rig: &Rig, main: &Conversation, usd: f64) {
    rig.write(&main.wait(1).story.new_writes());
    let transcript = rig.claude_dir().join(main.path());
    let session = transcript.file_stem().unwrap().to_str().unwrap();
    running_total::record(&rig.settings.setup(), &transcript, session, Money::from_usd(usd), main.story.now()).unwrap();
}

fn unattributed(rig: &Rig, main: &Conversation) -> f64 {
    rig.write(&main.story.new_writes());
    rig.report(main.story.after(20))["totals"]["unattributed_cost_usd"].as_f64().unwrap()
}

#[test]
fn what_a_running_total_holds_beyond_the_calls_counts_until_the_sessions_own_total_replaces_it() {
    let (main, rig) = (prompted(), Rig::new());
    rig.serve(START, |serving| {
        let truth = main.answer().side_call().story.truth();
        show(&rig, &main, (truth.cost + truth.unattributed).usd());
        let [_, open] = [0, 20].map(|seconds| serving.scrape(main.wait(seconds).story.now()));
        assert_eq!(open.sum("cost_usd_total", &[("model", "(estimated)")]), truth.unattributed.usd());

        rig.write(&main.prompt().answer().side_call().leave().story.new_writes());
        let [_, left] = [20, 40].map(|seconds| serving.scrape(main.story.after(seconds)));
        assert_eq!(Truth::of_scrape(&left), main.story.truth());
    });
    assert_eq!(Truth::of_report(&rig.report(main.story.after(60))), main.story.truth());
}

#[test]
fn a_session_lacks_side_calls_while_neither_a_total_nor_an_estimate_covers_each_turn() {
    let (main, rig) = (prompted(), Rig::new());
    let lacks = |main: &Conversation| {
        rig.write(&main.wait(60).story.new_writes());
        let report = rig.report(main.story.now());
        let lacks = report["sessions"][0]["lacks_side_calls"].as_bool().unwrap();
        assert_eq!(report["totals"]["sessions_lacking_side_calls"], u64::from(lacks));
        assert_eq!(assert_runs(&rig, &["report"]).contains("1 session (1 with side calls missing)"), lacks);
        lacks
    };
    assert!(lacks(main.answer()));
    show(&rig, &main, 0.012);
    assert!(!lacks(&main));
    assert!(lacks(main.prompt().answer()), "the estimate is older than this turn");
    assert!(!lacks(main.leave()));

    let crashed = prompted().answer().wait(60).resume_after_crash().prompt().answer().leave().clone();
    assert_eq!(report(&crashed)["sessions"][0]["lacks_side_calls"], true);
    main.in_killed_process(|main| main.prompt().call().answer());
    assert!(lacks(main.wait(60).prompt().side_call().answer().leave()), "the total lacks the killed process's calls");

    let hidden = prompted().answer().leave().in_killed_process(|main| main.prompt().answer()).wait(60).clone();
    (0..3).for_each(|_| _ = hidden.on_model("claude-haiku-4-5").side_call());
    let sessions = report(hidden.on_model(SONNET).prompt().answer().leave())["sessions"].take();
    assert_eq!(sessions[0]["lacks_side_calls"], true, "another model's side calls outweigh the missing call");
}

#[test]
fn a_call_that_has_not_reached_the_disk_does_not_pass_for_a_side_call() {
    let (main, rig) = (prompted(), Rig::new());
    show(&rig, main.call(), 0.025);
    assert_eq!(unattributed(&rig, &main), 0.0);
}

#[test]
fn the_estimate_outlives_a_crash_and_goes_on_with_the_next_process() {
    let (main, rig) = (prompted(), Rig::new());
    show(&rig, main.answer(), 0.012);
    show(&rig, main.wait(60).resume_after_crash(), 0.0);
    show(&rig, main.prompt().answer(), 0.011);
    assert_eq!(unattributed(&rig, &main), 0.003);
}

#[test]
fn a_resumed_or_forked_session_goes_on_from_the_total_that_it_was_left_with() {
    for is_fork in [false, true] {
        let (main, rig) = (prompted(), Rig::new());
        let truth = main.answer().side_call().leave().wait(60).story.truth();
        let next = if is_fork { main.fork_session() } else { main.clone() };
        show(&rig, next.prompt().answer(), (truth.cost + truth.unattributed).usd() + 0.014);
        assert_eq!(Money::from_usd(unattributed(&rig, &main)), truth.unattributed + Money::from_usd(0.004));
    }
}

#[test]
fn other_prices_than_claude_codes_do_not_pass_for_side_calls() {
    let (main, mut rig) = (prompted(), Rig::new());
    rig.configure("prices.discount_percent = 50");
    show(&rig, main.answer(), 0.012);
    assert_eq!(unattributed(&rig, &main), 0.001);

    let (main, rig) = (prompted(), Rig::new());
    show(&rig, main.on_model("house-model").answer(), 0.012);
    assert_eq!(unattributed(&rig, &main), 0.0);
}

#[test]
fn the_status_line_stores_the_running_total_of_a_release_that_has_our_prices() {
    for (version, side_calls) in [("2.1.358", 0.005), ("2.1.50", 0.0)] {
        let main = prompted().answer().clone();
        let rig = Rig::holding(&main.story.new_writes());
        let transcript = rig.claude_dir().join(main.path());
        let session = transcript.file_stem().unwrap().to_str();
        let input = json!({"session_id": session, "transcript_path": transcript, "version": version, "cost": {"total_cost_usd": 0.015}});
        rig.put("input.json", input.to_string());
        let stdin = std::fs::File::open(rig.home().join("input.json")).unwrap();
        assert!(rig.command().arg("statusline").stdin(stdin).output().unwrap().status.success());
        assert_eq!(unattributed(&rig, &main), side_calls);
    }
}

#[test]
fn the_status_line_marks_a_bill_whose_side_calls_cannot_be_estimated() {
    for (model, is_marked) in [("claude-opus-5-6", false), ("claude-new-9", true)] {
        let (main, mut rig) = (Story::new().session(), Rig::new());
        let rates = "input = 4, output = 20, cache_write_5m = 5, cache_write_1h = 8, cache_read = 0.2";
        rig.configure(&format!("prices.models.claude-new-9 = {{ {rates} }}"));
        show(&rig, main.on_model(model).prompt().answer(), 5.0);
        let tree = &rig.trees(main.story.after(60))[0];
        let line = SessionStatus::of(tree, &tree.sessions.raw[0]).line(&rig.settings.currency());
        assert_eq!(line.ends_with("+?"), is_marked, "{line}");
    }
}
