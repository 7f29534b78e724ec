//! Each call's cost is split by what put its tokens there. The figures are worked out by hand, at Opus's rates.

use std::collections::BTreeMap;

use claude_agent_exporter::{
    engine::history::Summary,
    model::{
        causes::{Cause, Causes, Why},
        tree::Tree,
        units::{Money, Time},
    },
};
use fastrand::Rng;
use jiff::tz::TimeZone;
use serde_json::json;

use crate::{
    reading::{properties::seeds, recordings::for_each_recording},
    support::{
        Conversation, OPUS, Rig, SONNET, START, Usage,
        following::{follow, long_after},
        generate,
        outline::prompted,
    },
};

/// Ten-billionths of a dollar for one token.
pub const OUTPUT: u64 = 200_000;
pub const READ: u64 = 2000;
pub const WRITE: u64 = 50_000;

/// A call that writes 100 tokens.
pub fn cached(cache_read: u64, cache_write: u64) -> Usage {
    Usage { input: 0, output: 100, cache_read, cache_write }
}

pub fn why(conversation: &Conversation) -> Why {
    why_of(&Rig::holding(&conversation.story.writes()).trees(conversation.story.after(60))[0])
}

fn why_of(tree: &Tree) -> Why {
    let mut why = Why::default();
    tree.parties().for_each(|party| why.add_conversation(tree, party, |_| true));
    why
}

#[track_caller]
fn assert_causes(causes: &Causes, expected: &[(&str, u64)]) {
    let named = causes.iter().map(|(source, cost)| {
        let detail = source.detail.as_ref().map_or(String::new(), |detail| format!(" {detail}"));
        (format!("{}{detail}", source.cause.name()), cost.0)
    });
    let expected: BTreeMap<String, u64> = expected.iter().map(|&(name, cost)| (name.to_owned(), cost)).collect();
    assert_eq!(named.collect::<BTreeMap<_, _>>(), expected);
}

/// A call whose tool returns this many bytes.
fn read(main: &Conversation, tool: &str, bytes: usize) {
    main.tool(tool, json!({}), json!({"content": "x".repeat(bytes - 2)}));
}

#[test]
fn a_result_is_paid_for_by_the_call_that_first_reads_it_and_by_every_later_one() {
    let main = prompted();
    read(main.using(cached(0, 20_000)), "Read", 20_000);
    read(main.using(cached(20_000, 5100)), "mcp__db__query", 4000);
    main.using(cached(25_100, 1100)).answer();
    let why = why(&main);
    let expected = [
        ("output", 300 * OUTPUT),
        ("setup", 20_000 * (WRITE + 2 * READ)),
        ("answers", 100 * (WRITE + READ) + 100 * WRITE),
        ("tools Read", 5000 * (WRITE + READ)),
        ("tools mcp__db", 1000 * WRITE),
    ];
    assert_causes(&why.causes, &expected);
    let results: Vec<_> =
        why.costly_results.iter().map(|one| (one.tool.as_str(), one.tokens, one.read_again, one.cost.0)).collect();
    assert_eq!(results, [("Read", 5000, 1, 5000 * (WRITE + READ)), ("mcp__db", 1000, 0, 1000 * WRITE)]);
}

#[test]
fn of_many_results_and_misses_the_ten_costliest_are_listed() {
    let (main, mut context) = (prompted(), 20_000);
    let (mut results, mut misses) = (Vec::new(), Vec::new());
    for call in 0..30 {
        let tokens = 100 * (call * 7 % 30 + 1);
        read(main.using(cached(0, context)), "Read", 4 * tokens as usize);
        main.wait(301);
        results.push(tokens * (WRITE + (29 - call) * READ));
        misses.push(context * (WRITE - READ));
        context += 100 + tokens;
    }
    let why = why(main.using(cached(0, context)).answer());
    let costliest = |mut costs: Vec<u64>| {
        costs.sort_unstable();
        costs.into_iter().rev().take(10).collect::<Vec<_>>()
    };
    assert_eq!(why.costly_results.iter().map(|result| result.cost.0).collect::<Vec<_>>(), costliest(results));
    assert_eq!(why.cache_misses.iter().map(|miss| miss.premium.0).collect::<Vec<_>>(), costliest(misses));
}

#[test]
fn lines_that_arrive_together_share_the_growth_by_their_size() {
    let main = prompted();
    main.using(cached(0, 20_000)).answer().hear(&"p".repeat(3000), json!({"origin": {"kind": "human"}}));
    main.line(json!({"type": "attachment", "attachment": {"type": "todo_reminder"}, "rendered": "r".repeat(998)}));
    main.line(
        json!({"type": "attachment", "attachment": {"type": "prompt_snapshot", "text": "never sent ".repeat(900)}}),
    );
    main.using(cached(20_000, 1100)).answer();
    let expected = [
        ("output", 200 * OUTPUT),
        ("setup", 20_000 * (WRITE + READ)),
        ("answers", 100 * WRITE),
        ("prompts", 750 * WRITE),
        ("reminders", 250 * WRITE),
    ];
    assert_causes(&why(&main).causes, &expected);
}

#[test]
fn a_miss_has_only_the_premium_and_says_why() {
    let miss = |change: &dyn Fn(&Conversation)| {
        let main = prompted();
        change(main.using(cached(0, 20_000)).answer());
        main.prompt().using(cached(0, 20_110)).answer();
        why(&main).cache_misses.iter().map(|miss| (miss.reason.name(), miss.tokens, miss.premium.0)).collect::<Vec<_>>()
    };
    assert_eq!(miss(&|main| _ = main.wait(301)), [("idle", 20_000, 20_000 * (WRITE - READ))]);
    assert_eq!(miss(&|main| _ = main.wait(290)), [("changed", 20_000, 20_000 * (WRITE - READ))]);
    assert_eq!(miss(&|main| _ = main.on_model(SONNET)), [("model", 20_000, 10_000 * (WRITE - READ))]);
    assert_eq!(miss(&|main| _ = main.wait(301).compact()), []);
}

#[test]
fn a_few_tokens_that_are_not_read_from_the_cache_are_no_miss() {
    let main = prompted();
    main.using(cached(0, 20_000)).answer().prompt().using(cached(17_953, 2157)).answer();
    assert_eq!(why(&main).cache_misses, []);
}

#[test]
fn after_a_compaction_setup_stays_and_the_rest_is_the_summary() {
    let main = prompted();
    read(main.using(cached(0, 20_000)), "Read", 20_000);
    main.using(cached(20_000, 5100)).compact().using(cached(20_000, 2000)).answer();
    let why = why(&main);
    let compaction = cached(20_000, 5100).cost(OPUS).0 + 2000 * WRITE;
    assert_causes(
        &why.causes,
        &[("output", 200 * OUTPUT), ("setup", 20_000 * (WRITE + READ)), ("compaction", compaction)],
    );
}

#[test]
fn a_forked_session_begins_with_its_originals_layers() {
    let main = prompted();
    read(main.using(cached(0, 20_000)), "Read", 20_000);
    let fork = main.using(cached(20_000, 5100)).answer().wait(20).fork_session();
    fork.prompt().using(cached(25_100, 110)).answer();
    let tree = Rig::holding(&main.story.writes()).trees(main.story.after(60)).remove(0);
    let own = &tree.sessions.iter().find(|session| session.id == fork.session).unwrap().causes;
    let expected = [
        ("output", 100 * OUTPUT),
        ("setup", 20_000 * READ),
        ("tools Read", 5000 * READ),
        ("answers", 100 * READ + 100 * WRITE),
        ("prompts", 10 * WRITE),
    ];
    assert_causes(own, &expected);
}

/// At every level. A part cannot be negative, so one that was cut off at zero would show as a wrong sum.
fn assert_adds_up(tree: &Tree) {
    for party in tree.parties() {
        tree.split_calls(party, |step| {
            assert_eq!(step.split.causes.total(), step.call.cost);
            assert_eq!(step.split.token_costs.by_kind().iter().map(|&(_, cost)| cost).sum::<Money>(), step.call.cost);
            assert!(step.context.layers().iter().all(|layer| layer.tokens > 0.0 && layer.tokens.is_finite()));
        });
    }
    tree.owners().map(|owner| tree.work(owner)).for_each(|work| assert_eq!(work.causes.total(), work.spend.cost));
    tree.sessions.iter().for_each(|session| assert_eq!(session.causes.total(), session.cost()));
    let (why, of_sessions) = (why_of(tree), tree.sessions.iter().map(|session| &session.causes).collect::<Causes>());
    assert_eq!([&why.causes, &tree.hourly_causes.values().collect()], [&of_sessions; 2]);
    let of_results: Money = why.costly_results.iter().map(|result| result.cost).sum();
    assert!(of_results.usd() <= 1.01 * why.causes.of(Cause::Tools).usd() + 1e-4);
}

fn all_whys(rig: &Rig, now: Time) -> Vec<Why> {
    rig.trees(now).iter().inspect(|tree| assert_adds_up(tree)).map(why_of).collect()
}

#[test]
fn generated_causes_add_up_and_are_the_same_live_as_afterwards() {
    for seed in seeds(8) {
        println!("seed {seed}");
        let (story, live) = (generate(5000 + seed, START, 3), Rig::new());
        let (writes, end) = (story.writes(), story.after(60));
        follow(&live, &writes, end, &mut Rng::with_seed(seed));
        let afterwards = all_whys(&Rig::holding(&writes), end);
        assert_eq!(afterwards.iter().map(|why| why.causes.total()).sum::<Money>(), story.truth().cost);
        assert_eq!(all_whys(&live, end), afterwards);
    }
}

#[test]
fn the_causes_of_what_real_releases_wrote_add_up_to_the_bill() {
    for_each_recording(|writes, _| assert!(!all_whys(&Rig::holding(writes), long_after(writes)).is_empty()));
}

#[test]
fn a_summary_from_a_tree_without_causes_equals_that_from_the_whole_tree() {
    for_each_recording(|writes, _| {
        let (rig, now) = (Rig::holding(writes), long_after(writes));
        let mut whole: Vec<_> = rig.trees(now).iter().flat_map(|tree| Summary::of(tree, &TimeZone::system())).collect();
        whole.sort_by(Summary::by_age);
        let mut kept = rig.look(now, |history| history.summaries().unwrap());
        kept.iter_mut().for_each(|session| session.family = 0);
        assert_eq!(json!(kept), json!(whole));
    });
}
