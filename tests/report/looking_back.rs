//! `--budgets` and `--limits` take what they can from summaries. They must find what a look at every call would.

use std::collections::BTreeSet;

use claude_agent_exporter::{
    guard::{Backtest, Budgets, Rule, breaches},
    model::units::{Money, Time},
};
use serde_json::Value;

use crate::support::{Rig, START, Story, generate};

const HOUR: i64 = 60 * 60;

#[test]
fn no_trip_is_missed_in_a_family_whose_tree_is_not_built() {
    let mut tripped = BTreeSet::new();
    for seed in 0..6 {
        let story = generate(seed, START, 4);
        let (rig, now) = (Rig::holding(&story.writes()), story.after(48 * HOUR));
        let trees = rig.trees(now);
        for budget in
            ["round_usd", "turn_usd", "session_usd", "spawns_per_turn", "spawns_per_minute", "rounds_per_agent"]
        {
            for step in [1, 2, 5, 20] {
                let limit = if budget.ends_with("usd") { (step as f64 / 50.0).to_string() } else { step.to_string() };
                let budgets: Budgets = toml::from_str(&format!("{budget}.stop = {limit}")).unwrap();
                let found = rig.look(now, |history| Backtest::of(history, &history.summaries().unwrap(), &budgets));
                let found: BTreeSet<_> = found.unwrap().trips.iter().map(|trip| trip.breach.key).collect();
                let all = trees.iter().flat_map(|tree| breaches(tree, &budgets));
                assert_eq!(found, all.map(|breach| breach.key).collect(), "seed {seed}, {budget} {limit}");
                tripped.extend((!found.is_empty()).then_some(budget));
            }
        }
    }
    assert_eq!(tripped.len(), 6, "only {tripped:?} ever tripped");
}

/// Three sessions take turns for two hours, and a fourth has worked before them.
fn interleaved() -> (Rig, Time) {
    let story = Story::new();
    story.session().prompt().call().answer().wait(HOUR + 1800);
    let sessions = [(); 3].map(|()| story.session());
    for main in sessions.iter().cycle().take(24) {
        main.prompt().answer().wait(300);
    }
    (Rig::holding(&story.writes()), story.after(HOUR))
}

#[test]
fn a_shared_budget_trips_at_the_very_call_that_passed_it() {
    let (rig, now) = interleaved();
    let trees = rig.trees(now);
    let mut calls: Vec<_> = trees.iter().flat_map(|tree| tree.calls.iter()).collect();
    calls.sort_by_key(|call| call.time);
    let mut spent = Money::ZERO;
    for call in calls {
        let limit = spent.usd() + call.cost.usd() / 2.0;
        let budgets: Budgets = toml::from_str(&format!("week_usd.warn = {limit}")).unwrap();
        let found = rig.look(now, |history| Backtest::of(history, &history.summaries().unwrap(), &budgets)).unwrap();
        let found: Vec<_> = found.trips.iter().map(|trip| (trip.breach.rule, trip.breach.time)).collect();
        assert_eq!(found, [(Rule::WeekUsd, call.time)]);
        spent += call.cost;
    }
}

#[test]
fn the_blocks_are_the_same_in_every_time_zone_and_count_from_within_an_hour() {
    let (rig, _) = interleaved();
    let blocks = |zone: &str, more: &[&str]| {
        let output = rig.command().env("TZ", zone).args(["report", "--limits", "--json"]).args(more).output().unwrap();
        serde_json::from_slice::<Value>(&output.stdout).unwrap()["blocks"].clone()
    };
    let late = ["--since", "2025-03-01T11:42:00Z"];
    assert_eq!([&blocks("UTC", &[])[0]["calls"], &blocks("UTC", &late)[0]["calls"]], [26, 9]);
    for zone in ["CET-1", "IST-5:30"] {
        assert_eq!(blocks(zone, &[]), blocks("UTC", &[]), "{zone}");
        assert_eq!(blocks(zone, &late), blocks("UTC", &late), "{zone}");
    }
}
