//! Work from before a store began is history, which the store before it may have reported.

use crate::support::{
    Rig, START, Story, Truth,
    faults::{MINUTE, busy_session},
};

#[test]
fn history_that_is_read_late_has_series_of_its_own_and_the_sums_stay_whole() {
    let (rig, restored, story) = (Rig::new(), Story::new(), Story::beginning(START + 60 * MINUTE, 1));
    busy_session(&restored, "/home/dev/shop");
    let began = story.now();
    rig.serve(began, |serving| serving.scrape(began));
    busy_session(&story, "/home/dev/shop");
    rig.write(&[restored.writes(), story.writes()].concat());
    let scrape = crate::support::faults::settled(&rig, story.now());

    let late = [("late_history", "true")];
    assert_eq!(scrape.sum("calls_total", &late), restored.truth().calls as f64);
    let (all, history) = (Truth::of_scrape(&scrape), restored.truth());
    assert_eq!((all.calls, all.cost), (history.calls + story.truth().calls, history.cost + story.truth().cost));
    for counter in ["cost_usd_total", "cause_cost_usd_total"] {
        assert!((scrape.sum(counter, &late) - (history.cost + history.unattributed).usd()).abs() < 1e-9, "{counter}");
    }
}

#[test]
fn a_session_that_goes_on_says_how_much_of_its_cost_is_history() {
    let story = Story::new();
    let main = story.session();
    main.prompt().call().call().wait(1);
    let (rig, history) = (Rig::holding(&story.new_writes()), story.truth().cost.usd());
    let scrape = rig.serve(story.now(), |serving| {
        serving.scrape(story.now());
        main.wait(1).call();
        rig.write(&story.new_writes());
        serving.scrape(story.now())
    });
    assert!(scrape.sum("session_cost_usd", &[]) > history);
    assert_eq!(["session", "instance"].map(|of| scrape.sum(&format!("{of}_history_cost_usd"), &[])), [history; 2]);
}

#[test]
fn an_agent_that_goes_on_says_how_many_of_its_rounds_and_lost_messages_are_history() {
    let main = Story::new().session();
    let agent = main.prompt().spawn("Explore");
    agent.send_in_vain("nobody").finish();
    main.answer().wait(20);
    let (story, rig) = (&main.story, Rig::holding(&main.story.new_writes()));
    let scrape = rig.serve(story.now(), |serving| {
        serving.scrape(story.now());
        main.wait(1).prompt().send(&agent);
        agent.send_in_vain("nobody").send_in_vain("nobody").finish();
        rig.write(&story.new_writes());
        serving.scrape(story.now())
    });
    let of_agent = |gauge: &str| scrape.sum(&format!("instance_{gauge}"), &[("agent_id", agent.id())]);
    assert_eq!(["rounds", "history_rounds"].map(of_agent), [2.0, 1.0]);
    assert_eq!(["lost_messages", "history_lost_messages"].map(of_agent), [3.0, 1.0]);
}
