//! A store corrects what it has sent, and takes nothing back for what it has lost.

use claude_agent_exporter::{
    export::delivery::Deliver,
    model::units::{Money, Time},
};
use serde_json::json;

use super::books::{Books, cost, show_running_total};
use crate::support::{
    Conversation, Rig, SONNET, Story, Usage, Write,
    endpoint::{Answer, status},
    faults::{busy_session, generated},
};

const DAY: i64 = 24 * 60 * 60;

fn half(cost: Money) -> Money {
    Money(cost.0 / 2)
}

/// A session with a remainder, all of which has been sent.
fn sent() -> (Conversation, Rig, Books) {
    let (main, _) = busy_session(&Story::new(), "/work/shop");
    let (rig, books) = (Rig::holding(&main.story.new_writes()), Books::new());
    books.take_from(&rig, main.story.after(60));
    (main, rig, books)
}

#[test]
fn any_file_that_comes_late_ends_in_the_records_of_one_reading() {
    for seed in 10..13 {
        let (story, at_once) = (generated(seed), Books::new());
        let (writes, now) = (story.writes(), story.after(2 * DAY));
        at_once.take_from(&Rig::holding(&writes), now);
        let mut paths: Vec<_> = writes.iter().map(|write| &write.path).collect();
        paths.sort();
        paths.dedup();
        for path in paths.into_iter().filter(|path| path.extension().unwrap() == "jsonl").take(6) {
            let (late, early): (Vec<Write>, Vec<Write>) = writes.iter().cloned().partition(|write| write.path == *path);
            let (rig, books) = (Rig::holding(&early), Books::new());
            books.take_from(&rig, now);
            rig.write(&late);
            books.take_from(&rig, now);
            books.assert_hold(story.truth());
            let (got, wanted) = (books.latest(), at_once.latest());
            let stray: Vec<_> = got.iter().filter(|row| !wanted.contains(row)).collect();
            assert!(stray.is_empty() && got.len() == wanted.len(), "seed {seed}, {path:?}: {stray:#?}");
        }
    }
}

#[test]
fn a_lower_price_lowers_the_past_even_when_the_clock_has_gone_back() {
    let (main, mut rig, books) = sent();
    let listed = books.cost();
    rig.configure("prices.discount_percent = 50");
    books.take_from(&rig, main.story.after(30));
    assert_eq!(books.cost(), half(listed));
}

#[test]
fn a_renamed_project_and_a_first_label_move_the_past() {
    let (main, mut rig, books) = sent();
    rig.configure("labels.team = 'checkout'\nprojects.'/work' = 'store'");
    books.take_from(&rig, main.story.after(120));
    assert!(books.latest().iter().all(|row| row["project"] == "store" && row["team"] == "checkout"));
    books.assert_hold(main.story.truth());
}

#[test]
fn a_person_who_changes_teams_leaves_past_spend_with_the_old_team() {
    let (main, mut rig, books) = (Story::new().session(), Rig::new(), Books::new());
    let spent = |team: &str| books.latest().iter().filter(|row| row["team"] == team).map(cost).sum::<Money>();
    for team in ["shop", "shop", "pay"] {
        rig.configure(&format!("labels.team = '{team}'"));
        rig.write(&main.wait(4 * DAY).prompt().answer().story.new_writes());
        books.take_from(&rig, main.story.after(60));
    }
    let each = Money(books.cost().0 / 3);
    assert_eq!([spent("shop"), spent("pay")], [each + each, each]);

    rig.configure("labels.team = 'pay'\nlabels.user = 'renamed'\nprices.discount_percent = 50");
    books.take_from(&rig, main.story.after(120));
    assert_eq!([spent("shop"), spent("pay")], [each, half(each)]);
    assert!(books.latest().iter().all(|row| row["user"] == "renamed"));

    let mut reinstalled = Rig::holding(&main.story.writes());
    reinstalled.configure("labels.team = 'ops'");
    books.take_from(&reinstalled, main.story.after(DAY));
    assert_eq!([spent("shop"), spent("pay")], [each, half(each)]);
}

#[test]
fn a_team_that_is_corrected_within_a_week_is_corrected_in_the_past_too() {
    let (main, mut rig, books) = (Story::new().session(), Rig::new(), Books::new());
    for team in ["sohp", "shop"] {
        rig.configure(&format!("labels.team = '{team}'"));
        rig.write(&main.wait(6 * DAY).prompt().answer().story.new_writes());
        books.take_from(&rig, main.story.after(60));
    }
    assert_eq!(books.latest().iter().map(|row| &row["team"]).collect::<Vec<_>>(), ["shop", "shop"]);
}

#[test]
fn a_correction_names_the_revision_that_it_replaces() {
    let (main, mut rig, books) = sent();
    let first = books.all();
    assert!(first.iter().all(|row| !row.contains_key("replaces")));
    rig.configure("prices.discount_percent = 50");
    books.take_from(&rig, main.story.after(120));
    let corrections = books.all().split_off(first.len());
    assert!(!corrections.is_empty());
    for row in corrections {
        let replaced = first.iter().find(|earlier| earlier["record_id"] == row["record_id"]).unwrap();
        assert_eq!(row["replaces"], replaced["revision_id"]);
    }
}

#[test]
fn a_correction_outranks_a_revision_that_arrived_without_an_answer() {
    let (main, mut rig, books) = sent();
    let (listed, now) = (books.cost(), main.story.after(60));
    books.answer_with(status(503));
    rig.configure("prices.discount_percent = 50");
    books.take_from(&rig, now);
    books.answer_with(Answer::Take);
    rig.configure("");
    books.take_from(&rig, now);
    assert_eq!(books.cost(), listed);
}

#[test]
fn a_price_that_is_added_raises_the_past_and_its_loss_does_not_lower_it() {
    let story = Story::new();
    story.session().on_model("claude-new-9").prompt().call().answer();
    let (mut rig, books) = (Rig::holding(&story.writes()), Books::new());
    books.take_from(&rig, story.after(60));
    assert_eq!((books.cost(), &books.latest()[0]["cost_incomplete"]), (Money::ZERO, &true.into()));
    rig.configure("prices.aliases.claude-new-9 = 'claude-haiku-4-5'");
    books.take_from(&rig, story.after(120));
    let priced = books.latest();
    assert!(books.cost() > Money::ZERO && priced[0]["cost_incomplete"] == false);
    rig.configure("");
    books.take_from(&rig, story.after(180));
    books.take_from(&Rig::holding(&story.writes()), story.after(240));
    assert_eq!(books.latest(), priced);
}

#[test]
fn a_resumed_sessions_earlier_side_calls_keep_their_day() {
    let (main, rig, books) = sent();
    let before = books.latest();
    main.wait(3 * DAY).prompt().side_call().answer().leave();
    rig.write(&main.story.new_writes());
    books.take_from(&rig, main.story.after(60));
    assert!(before.iter().all(|row| books.latest().contains(row)));
    books.assert_hold(main.story.truth());
}

#[test]
fn a_project_that_is_made_private_is_not_withdrawn() {
    let (main, mut rig, books) = sent();
    let fork = main.wait(5).fork_session();
    fork.prompt().side_call().answer().leave();
    rig.write(&main.story.new_writes());
    books.take_from(&rig, main.story.after(60));
    rig.configure("privacy.keep_local = ['shop']");
    books.take_from(&rig, main.story.after(120));
    books.assert_hold(main.story.truth());
}

#[test]
fn an_original_that_is_forgotten_is_neither_withdrawn_nor_charged_to_its_fork() {
    let (main, rig, books) = sent();
    let fork = main.wait(5).fork_session();
    fork.prompt().side_call().answer().leave();
    rig.write(&main.story.new_writes());
    books.take_from(&rig, main.story.after(60));
    let before = books.latest();
    let store = rig.store();
    let family = store.families(Time::MIN).unwrap()[0].id;
    store.write(|| store.forget(family, |session| session == main.id())).unwrap();
    books.take_from(&rig, main.story.after(120));
    assert_eq!(books.latest(), before);
}

#[test]
fn an_estimate_of_side_calls_is_withdrawn_when_the_sessions_total_comes() {
    let (main, books) = (Story::new().session(), Books::new());
    let (truth, rig) = (main.prompt().answer().side_call().story.truth(), Rig::new());
    let bill = truth.cost + truth.unattributed;
    show_running_total(&rig, &main);
    books.take_from(&rig, main.story.after(600));
    assert_eq!(books.cost(), bill);

    rig.write(&main.wait(700).leave().story.new_writes());
    books.take_from(&rig, main.story.after(600));
    assert_eq!(books.cost(), bill);
}

#[test]
fn a_pull_request_gets_the_earlier_work_on_its_branch_unless_it_is_kept_local() {
    for (config, linked) in [("", 2), ("privacy.keep_local = ['/other']", 0)] {
        let (story, mut rig, books) = (Story::new(), Rig::new(), Books::new());
        rig.configure(config);
        let mut sender = books.sender(&rig);
        for directory in ["/work/shop", "/other/shop"] {
            let (main, usage) = (story.session_in(directory), Usage::CENT.json());
            let message = json!({"id": story.id("msg_"), "model": SONNET, "stop_reason": "end_turn", "usage": usage});
            main.prompt().line(json!({"type": "assistant", "gitBranch": "cart", "message": message}));
            if directory == "/other/shop" {
                main.line(json!({"type": "pr-link", "prNumber": 7, "prRepository": "acme/shop"}));
            }
            rig.write(&story.new_writes());
            (0..2).for_each(|_| _ = rig.look(story.after(60), |history| sender.pass(history, Time(0)).unwrap()));
        }
        assert_eq!(books.latest().iter().filter(|row| row.contains_key("pull_request")).count(), linked);
    }
}
