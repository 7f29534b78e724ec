//! Stores that know nothing of each other send the same work: after a reinstall, or from a folder that is synced.

use std::{collections::BTreeSet, path::PathBuf};

use claude_agent_exporter::model::units::Money;
use serde_json::Value;

use super::books::{Books, show_running_total, show_total_since};
use crate::codex::recordings::recording;
use crate::support::{
    Conversation, Rig, Story, Write, codex,
    faults::{busy_session, generated},
    following::long_after,
};

const DAY: i64 = 24 * 60 * 60;

/// Whichever of the two sends first, the books hold what the store with all of the story knows.
#[track_caller]
fn assert_outranked(story: &Story, fewer: &[Write]) {
    for is_first in [true, false] {
        let (books, mut stores) = (Books::new(), [Rig::holding(fewer), Rig::holding(&story.writes())]);
        stores.rotate_left(usize::from(!is_first));
        books.take_from(&stores[0], story.after(2 * DAY));
        books.take_from(&stores[1], story.after(3 * DAY));
        books.assert_hold(story.truth());
    }
}

fn without(story: &Story, is_lost: impl Fn(&Write) -> bool) -> Vec<Write> {
    story.writes().into_iter().filter(|write| !is_lost(write)).collect()
}

#[test]
fn a_store_that_lacks_any_one_file_changes_no_sum() {
    for story in (20..24).map(generated) {
        let paths: BTreeSet<PathBuf> = story.writes().into_iter().map(|write| write.path).collect();
        for path in paths.iter().filter(|path| path.extension().unwrap() != "json").take(6) {
            assert_outranked(&story, &without(&story, |write| write.path == *path));
        }
    }
}

#[test]
fn a_store_whose_copy_of_the_folder_is_behind_changes_no_sum() {
    for story in (30..33).map(generated) {
        let writes = story.writes();
        (1..5).for_each(|fifths| assert_outranked(&story, &writes[..writes.len() * fifths / 5]));
    }
}

#[test]
fn a_fork_whose_original_is_gone_counts_once_also_when_it_is_resumed() {
    let story = Story::new();
    let (main, _) = busy_session(&story, "/work/shop");
    let fork = main.wait(5).fork_session();
    fork.prompt().side_call().answer().leave();
    let books = Books::new();
    books.take_from(&Rig::holding(&story.writes()), story.after(60));
    let before = books.latest();

    fork.wait(40 * DAY).prompt().side_call().answer().leave();
    books.take_from(&Rig::holding(&without(&story, |write| write.path != fork.path())), story.after(60));
    books.assert_hold(story.truth());
    assert!(before.iter().all(|row| books.latest().contains(row)), "the original keeps its turns");
}

/// A session with an agent and a side call, as its own store has it, and a fork that makes no side call.
fn original_and_fork() -> (Vec<Write>, Conversation) {
    let (main, _) = busy_session(&Story::new(), "/work/shop");
    let (original, fork) = (main.story.new_writes(), main.wait(DAY).fork_session());
    fork.prompt().answer();
    (original, fork)
}

#[test]
fn an_originals_agents_count_once_where_one_store_has_only_it_and_another_only_its_forks() {
    let (original, fork) = original_and_fork();
    fork.leave().wait(DAY).fork_session().prompt().answer().leave();
    let (story, forks) = (&fork.story, fork.story.new_writes());
    for order in [[&original, &forks], [&forks, &original]] {
        let books = Books::new();
        order
            .iter()
            .zip(1..)
            .for_each(|(writes, days)| _ = books.take_from(&Rig::holding(writes), story.after(days * DAY)));
        books.assert_hold(story.truth());
        assert!(books.latest().iter().any(|row| row["cost_incomplete"] == true), "the fork's side calls are unknown");

        books.take_from(&Rig::holding(&story.writes()), story.after(3 * DAY));
        books.assert_hold(story.truth());
        assert!(books.latest().iter().all(|row| row["cost_incomplete"] == false));
    }
}

#[test]
fn an_original_that_no_store_has_counts_once_through_its_forks() {
    let story = Story::new();
    let (main, _) = busy_session(&story, "/work/shop");
    story.new_writes();
    (0..2).for_each(|_| _ = main.wait(5).fork_session().prompt().answer().leave());
    let (books, truth) = (Books::new(), story.truth());
    books.take_from(&Rig::holding(&story.new_writes()), story.after(60));
    assert_eq!(books.cost(), truth.cost + truth.unattributed);
}

#[test]
fn an_originals_agents_and_estimates_count_once_where_its_store_was_lost_before_its_total() {
    for has_agent in [true, false] {
        let (main, lost) = (Story::new().session(), Rig::new());
        main.prompt();
        if has_agent {
            main.spawn_and_wait("Explore").call().answer().report("completed");
            lost.write(&main.answer().story.new_writes());
        } else {
            show_running_total(&lost, main.side_call().answer());
        }
        let story = &main.wait(3600).leave().story;
        story.new_writes();
        main.wait(DAY).fork_session().prompt().answer().leave();
        let mut stores = [lost, Rig::holding(&story.new_writes())];
        for _ in 0..2 {
            let books = Books::new();
            stores.iter().zip(1..).for_each(|(store, days)| _ = books.take_from(store, story.after(days * DAY)));
            books.assert_hold(story.truth());
            stores.reverse();
        }
    }
}

#[test]
fn an_open_fork_does_not_take_its_missing_originals_agents_for_side_calls() {
    let (original, fork) = original_and_fork();
    let (books, rig) = (Books::new(), Rig::new());
    show_running_total(&rig, &fork);
    show_running_total(&rig, fork.prompt().side_call().answer());
    books.take_from(&Rig::holding(&original), fork.story.after(60));
    books.take_from(&rig, fork.story.after(120));
    assert_eq!(books.cost(), fork.story.truth().cost + fork.story.truth().unattributed);
}

#[test]
fn a_lost_stores_estimates_give_way_to_a_later_running_total_and_to_the_sessions_total() {
    for sees_running_total in [false, true] {
        let (main, lost, books) = (Story::new().session(), Rig::new(), Books::new());
        let bill = || main.story.truth().cost + main.story.truth().unattributed;
        (0..3).for_each(|_| show_running_total(&lost, main.wait(DAY / 2).prompt().side_call().answer()));
        books.take_from(&lost, main.story.after(60));
        assert_eq!(books.cost(), bill());

        let new = Rig::holding(&main.story.writes());
        books.take_from(&new, main.wait(120).story.now());
        assert_eq!(books.cost(), bill(), "a store that knows less lowers nothing");
        if sees_running_total {
            show_running_total(&new, main.wait(DAY).prompt().side_call().answer());
            books.take_from(&new, main.story.after(60));
            assert_eq!(books.cost(), bill());
        }
        new.write(&main.wait(120).leave().story.new_writes());
        books.take_from(&new, main.story.after(60));
        books.assert_hold(main.story.truth());
    }
}

#[test]
fn a_lost_stores_estimate_for_a_process_that_crashed_stays() {
    for (pause, sees_next_process) in [(DAY, false), (30, false), (30, true)] {
        let (main, lost, books) = (Story::new().session(), Rig::new(), Books::new());
        show_running_total(&lost, main.prompt().side_call().call().call().answer());
        let crashed = main.story.truth();
        main.wait(pause).resume_after_crash();
        if sees_next_process {
            show_total_since(&lost, &main, crashed);
            show_total_since(&lost, main.prompt().side_call().answer(), crashed);
        }
        books.take_from(&lost, main.story.after(60));
        main.prompt().side_call().answer().leave();
        books.take_from(&Rig::holding(&main.story.writes()), main.story.after(60));
        books.assert_hold(main.story.truth());
    }
}

#[test]
fn a_copy_that_begins_at_a_compaction_counts_once() {
    let story = Story::new();
    let main = story.session();
    main.prompt().call().call().compact().call().call().answer();
    let is_boundary =
        |write: &Write| serde_json::from_slice::<Value>(&write.bytes).unwrap()["subtype"] == "compact_boundary";
    let copy: Vec<Write> = story.writes().into_iter().skip_while(|write| !is_boundary(write)).collect();
    assert_outranked(&story, &copy);
}

#[test]
fn an_agent_that_went_on_in_a_new_session_counts_once_without_its_first_file() {
    let story = Story::new();
    let (first, second) = (story.session(), story.session());
    let agent = first.prompt().spawn("Explore");
    first.answer();
    agent.call().call().move_to(&second).call().finish();
    second.answer();
    assert_outranked(&story, &without(&story, |write| write.path == agent.path()));
}

#[test]
fn among_stores_that_know_the_same_the_later_prices_hold() {
    let story = Story::new();
    busy_session(&story, "/work/shop");
    let (books, mut reinstalled) = (Books::new(), Rig::holding(&story.writes()));
    books.take_from(&Rig::holding(&story.writes()), story.after(60));
    let listed = books.cost();
    reinstalled.configure("prices.discount_percent = 50");
    books.take_from(&reinstalled, story.after(61));
    assert_eq!(books.cost(), Money(listed.0 / 2));
}

#[test]
fn a_session_says_that_it_lacks_side_calls_until_any_store_has_its_total() {
    let (main, books) = (Story::new().session(), Books::new());
    let marked = || books.latest().iter().filter(|row| row.contains_key("lacks_side_calls")).count();
    main.prompt().answer().wait(60).prompt().side_call().answer();
    let (open, story) = (main.story.writes(), &main.story);
    books.take_from(&Rig::holding(&open), story.after(DAY));
    assert_eq!(marked(), 1);

    main.leave();
    books.take_from(&Rig::holding(&story.writes()), story.after(2 * DAY));
    books.take_from(&Rig::holding(&open), story.after(3 * DAY));
    assert_eq!(marked(), 0);
}

#[test]
fn an_old_codex_fork_whose_original_is_gone_counts_once() {
    for name in ["v0_98", "migrated_v0_98"] {
        let (writes, books) = (recording(name).0, Books::new());
        books.take_from(&codex::rig(&writes), long_after(&writes));
        let whole = books.cost();
        for path in writes.iter().map(|write| &write.path).collect::<BTreeSet<_>>() {
            let alone: Vec<Write> = writes.iter().filter(|write| write.path == *path).cloned().collect();
            books.take_from(&codex::rig(&alone), long_after(&writes));
            assert_eq!(books.cost(), whole, "{path:?}");
        }
    }
}

#[test]
fn a_transcript_that_a_colleague_copies_stays_with_who_did_the_work() {
    let (main, mut ann, books) = (Story::new().session(), Rig::new(), Books::new());
    ann.configure("labels.user = 'ann'");
    for _ in 0..2 {
        ann.write(&main.wait(DAY).prompt().answer().story.new_writes());
        books.take_from(&ann, main.story.after(60));
    }
    let mut bob = Rig::holding(&main.story.writes());
    bob.configure("labels.user = 'bob'");
    books.take_from(&bob, main.story.after(DAY));
    assert_eq!(books.latest().iter().max_by_key(|row| row["time"].as_u64()).unwrap()["user"], "ann");
}
