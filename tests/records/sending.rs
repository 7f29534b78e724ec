//! What a record holds, and when it is sent.

use std::collections::BTreeSet;

use claude_agent_exporter::model::units::Money;
use serde_json::json;

use super::books::{Books, cost};
use crate::support::{
    HAIKU, Rig, Story, Usage,
    endpoint::{Answer, status},
    faults::{MINUTE, busy_session, generated},
};

const QUARTER_MILLIS: i64 = 15 * 60 * 1000;

#[test]
fn sessions_that_are_sent_piece_by_piece_end_in_the_records_of_one_reading() {
    for seed in 0..6 {
        let (story, rig, books) = (generated(seed), Rig::new(), Books::new());
        let writes = story.writes();
        for piece in writes.chunks(writes.len() / 7 + 1) {
            rig.write(piece);
            books.take_from(&rig, story.now());
        }
        books.take_from(&rig, story.after(90_000));
        books.assert_hold(story.truth());
        let at_once = Books::new();
        at_once.take_from(&Rig::holding(&writes), story.after(90_000));
        assert_eq!(books.latest(), at_once.latest(), "seed {seed}");
        assert_eq!(books.take_from(&rig, story.after(90_060)).sent, 0);
    }
}

#[test]
fn a_turn_has_a_record_for_each_model_and_quarter_of_an_hour() {
    let story = Story::new();
    let main = story.session();
    main.prompt().call().call().on_model(HAIKU).call().wait(20 * 60).call().answer();
    let books = Books::new();
    books.take_from(&Rig::holding(&story.writes()), story.after(60));
    let rows = books.latest();
    let keys: BTreeSet<_> =
        rows.iter().map(|row| (row["time"].as_i64(), row["gen_ai.request.model"].as_str())).collect();
    assert_eq!((rows.len(), keys.len()), (3, 3));
    assert!(keys.iter().all(|(time, _)| time.unwrap() % QUARTER_MILLIS == 0));
    books.assert_hold(story.truth());
}

#[test]
fn an_agent_that_works_in_a_later_sessions_turn_names_that_session() {
    let (story, books) = (Story::new(), Books::new());
    let (first, second) = (story.session(), story.session());
    let agent = first.prompt().spawn("Explore");
    first.answer();
    let agent = agent.call().move_to(&second);
    agent.call().finish();
    second.answer().prompt().send(&agent);
    agent.call().finish();
    second.answer();
    books.take_from(&Rig::holding(&story.writes()), story.after(60));
    let rows = books.latest();
    let later: Vec<_> = rows.iter().filter_map(|row| Some((row.get("turn_session_id")?, &row["session.id"]))).collect();
    assert_eq!(later, [(&json!(second.session), &json!(first.session))]);
}

#[test]
fn a_session_that_lacks_side_calls_says_so_on_each_of_its_days() {
    let (story, books) = (Story::new(), Books::new());
    story.session().prompt().call().answer().wait(86_400).prompt().call().answer();
    books.take_from(&Rig::holding(&story.writes()), story.after(60));
    let rows = books.latest();
    let marked = rows.iter().filter(|row| row.contains_key("lacks_side_calls"));
    let days: BTreeSet<i64> = marked.map(|row| row["time"].as_i64().unwrap() / 86_400_000).collect();
    assert_eq!(days.len(), 2);
}

#[test]
fn a_running_turn_is_sent_and_then_revised() {
    let (story, rig, books) = (Story::new(), Rig::new(), Books::new());
    let main = story.session();
    main.prompt().call();
    rig.write(&story.new_writes());
    books.take_from(&rig, story.now());
    assert_eq!(books.latest()[0]["status"], "running");
    main.answer();
    rig.write(&story.new_writes());
    books.take_from(&rig, story.now());
    assert_eq!((books.all().len(), books.latest().len()), (2, 1));
    assert_eq!(books.latest()[0]["status"], "completed");
    books.assert_hold(story.truth());
}

#[test]
fn a_record_names_its_trace_and_each_of_its_splits_adds_up() {
    let story = Story::new();
    busy_session(&story, "/work/shop");
    let (rig, books) = (Rig::holding(&story.writes()), Books::new());
    books.take_from(&rig, story.after(60));
    let report = rig.report(story.after(60));
    let traces: BTreeSet<_> =
        report["turns"].as_array().unwrap().iter().map(|turn| turn["trace_id"].as_str()).collect();
    for row in books.latest() {
        let sum = |prefix: &str| -> Money {
            let parts = row.iter().filter(|(key, _)| key.starts_with(prefix));
            parts.map(|(_, usd)| Money::from_usd(usd.as_f64().unwrap())).sum()
        };
        assert_eq!(sum("cause_cost_usd."), cost(&row));
        if row["kind"] != "remainder" {
            assert_eq!(sum("token_cost_usd."), cost(&row));
            assert!(traces.contains(&row["trace"].as_str()));
        }
    }
}

#[test]
fn records_count_commits_and_lines_and_hold_no_message() {
    let story = Story::new();
    let main = story.session();
    let patch = json!({"toolUseResult": {"structuredPatch": [{"lines": ["-old", "+new", "+new"]}]}});
    main.prompt().tool("Edit", json!({"file_path": "/a", "old_string": "old", "new_string": "new\nnew"}), patch);
    main.answer().wait(60).prompt();
    for (command, printed) in
        [("git commit -m x", "[main 1111111] SECRET"), ("git commit --amend", "[main 2222222] SECRET")]
    {
        main.tool("Bash", json!({"command": command}), json!({"content": printed}));
    }
    main.answer();
    let books = Books::new();
    books.take_from(&Rig::holding(&story.writes()), story.after(60));
    let sum = |name: &str| books.latest().iter().filter_map(|row| row.get(name)?.as_u64()).sum::<u64>();
    assert_eq!(["commits", "lines_added", "lines_removed"].map(sum), [1, 2, 1]);
    assert!(!format!("{:?}", books.all()).contains("SECRET"));
}

#[test]
fn a_record_whose_answer_was_lost_is_sent_again_unchanged() {
    let story = Story::new();
    busy_session(&story, "/work/shop");
    let (rig, books) = (Rig::holding(&story.writes()), Books::new());
    books.answer_with(status(503));
    assert!(books.take_from(&rig, story.after(60)).error.is_some());
    let first = books.all();
    books.answer_with(Answer::Take);
    assert_eq!(books.take_from(&rig, story.after(60) + MINUTE).sent, first.len());
    assert_eq!(books.all()[first.len()..], first);
}

#[test]
fn with_no_content_no_name_of_the_users_is_sent() {
    let story = Story::new();
    let main = story.session_in("/work/secret-project");
    let agent = main.prompt().spawn("secret-reviewer");
    agent.tool("mcp__secret__find", json!({}), json!({})).using(Usage { input: 90_000, ..Usage::default() }).finish();
    main.answer();
    let mut rig = Rig::holding(&story.writes());
    let text = |rig: &Rig| {
        let books = Books::new();
        books.take_from(rig, story.after(60));
        books.assert_hold(story.truth());
        format!("{:?}", books.all())
    };
    assert!(["secret-project", "secret-reviewer", "mcp__secret"].iter().all(|name| text(&rig).contains(name)));
    assert!(!text(&rig).contains("SECRET"));
    rig.configure("content = 'none'");
    assert!(!text(&rig).to_lowercase().contains("secret"), "{}", text(&rig));
}
