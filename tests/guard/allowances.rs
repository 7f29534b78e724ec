//! "Allow more", and orders that stand side by side.

use std::time::Duration;

use claude_agent_exporter::{
    base::clock,
    guard::{Ban, Lookout, Order, Scope},
    model::units::Key,
};
use serde_json::json;

use crate::guard::world::*;

#[test]
fn allowing_more_lets_a_halted_session_spend_that_much_and_no_more() {
    for rule in ["session_usd", "day_usd"] {
        let world = World::today();
        world.configure(&format!("[budgets]\n{rule} = {{ stop = 0.2, halt = 0.3 }}"));
        // It counts from what has been spent, and not from where the limit was passed.
        assert!(world.calls(MAIN, 4).halt().is_some() && world.calls(MAIN, 6).halt().is_some());
        for limit in ["$1.30", "$1.70"] {
            let output = world.run(&["stop", "--allow", "$0.30", "--session", SESSION]);
            assert_eq!(output.out, format!("Allowed $0.3000 more: {rule} is now {limit}.\n"));
            assert_eq!(world.calls(MAIN, 3).halt(), None);
            assert!(!world.denies("spawn", MAIN));
            says(world.calls(MAIN, 1).halt().unwrap(), &format!("{rule} of {limit}"));
        }
    }
}

#[test]
fn allowing_more_raises_the_days_limit_for_every_session() {
    let (world, other) = (World::today(), "2b81fad3-ada1-4af8-97fb-4722357ebb42");
    world.configure("[budgets]\nday_usd = { halt = 0.5 }");
    world.calls(MAIN, 3).copy_session_as(other);
    assert!(world.halt().is_some() && world.hook_in(other)["continue"] == false);
    says(world.run(&["stop", "--allow", "1", SESSION]).out, "day_usd is now $1.60");
    assert!(world.halt().is_none() && world.hook_in(other).is_null());
}

#[test]
fn a_stopped_agent_can_be_allowed_more() {
    let world = World::new();
    world.configure("[budgets]\nround_usd = { stop = 0.1 }");
    world.spawn(MAIN, A).calls(A, 2).hook("batch", A);
    says(world.run(&["stop", "--allow", "0.2", A]).out, "round_usd is now $0.4000");
    for is_past in [false, false, true] {
        world.calls(A, 1).hook("batch", A);
        assert_eq!(world.denies("bash", A), is_past);
    }
}

#[test]
fn allowing_more_leaves_the_users_own_halt() {
    let world = World::new();
    world.configure("[budgets]\nsession_usd = { halt = 0.1 }");
    world.calls(MAIN, 2).halt().unwrap();
    says(world.run(&["stop", "--session", SESSION, "--halt"]).out, "are ordered to stop");
    says(world.run(&["stop", "--allow", "5", SESSION]).out, "Another order still stands: the user asked for it");
    says(world.halt().unwrap(), "the user asked for it");
    says(world.run(&["stop", "--allow", "5", SESSION]).err, "nothing to raise");
    for bad in ["0", "five", "1,5", "NaN"] {
        says(world.run(&["stop", "--allow", bad, SESSION]).err, "a number of dollars");
    }
}

#[test]
fn lifting_a_budgets_order_says_that_its_limit_is_gone() {
    let world = World::new();
    world.configure("[budgets]\nsession_usd = { halt = 0.1 }");
    world.calls(MAIN, 2).halt().unwrap();
    says(world.run(&["stop", "--lift", "--session", SESSION]).err, "no longer holds");
    says(&world.calls(MAIN, 1).hook("batch", MAIN)["systemMessage"], "no longer holds");
}

#[test]
fn an_order_that_ends_at_midnight_weakens_no_other_whichever_comes_first() {
    let (now, hour) = (clock::now(), Duration::from_secs(3600));
    for ban in [Ban::Halt, Ban::Work] {
        let own = Order::new(Scope::Session, SESSION, ban, "the user asked for it", now);
        let days = Order { trip: Some("day".into()), now: true, until: Some(now + hour), ..own.clone() };
        for both in [[&own, &days], [&days, &own]] {
            let world = World::new();
            assert!(both.into_iter().all(|order| world.orders().place(order.clone()).unwrap()));
            assert!(world.orders().standing().contains(&days));
            world.orders().retire(std::slice::from_ref(&days), now + 2 * hour).unwrap();
            assert_eq!(world.orders().holding(SESSION, ban, now + 2 * hour).as_ref(), Some(&own));
        }
    }
}

#[test]
fn an_order_and_a_trip_that_the_last_release_stored_keep_their_meaning() {
    let world = World::new();
    let order = json!({"scope": "agent", "target": A, "ban": "work", "reason": "it loops", "placed": 1, "trip": null});
    world.write(&format!(".local/state/claude-agent-exporter/orders/standing/{A}.stop"), &order.to_string());
    assert!(world.denies("bash", A));

    world.calls(MAIN, 12);
    for (limit, written) in [("0.25", "$0.2500"), ("0.99996", "$1.0000"), ("1.125", "$1.12")] {
        let trips = world.enforcer(&format!("session_usd = {{ warn = {limit} }}")).enforce(&world.tree(), world.now());
        assert_eq!(trips[0].key, Key::of(SESSION).with("session_usd").with("warn").with(written));
    }
}

#[test]
fn the_lookout_shows_signs_without_a_config_and_budgets_with_their_allowance() {
    let world = World::new();
    let guarding = |budgets: &str| {
        let (lookout, tree) =
            (Lookout::new(&toml::from_str(budgets).unwrap(), Default::default(), world.orders()), world.tree());
        json!(lookout.guarding(&tree, tree.sessions.keys().next().unwrap(), world.now()))
    };
    world.spawn(MAIN, A).calls(A, 12);
    let sign = guarding("")["signs"][0].clone();
    assert_eq!([&sign["agent"], &sign["label"]], [A, "12 identical calls"]);
    world.calls(A, 1);
    assert_eq!(guarding("")["signs"][0]["id"], sign["id"]);

    let budgets = "session_usd = { halt = 1 }\nround_usd = { warn = 2 }";
    world.enforcer(budgets).enforce(&world.tree(), world.now());
    let halted = guarding(budgets);
    says(&halted["halt"]["reason"], "past the budget session_usd");
    assert_eq!(halted["can_allow"], true);
    world.run(&["stop", "--allow", "5", SESSION]);
    let allowed = guarding(budgets);
    assert_eq!(json!([allowed["halt"], allowed["can_allow"]]), json!([null, false]));
    assert_eq!(
        allowed["budgets"],
        json!([
            {"rule": "round_usd", "action": "warn", "unit": "usd", "limit": 2.0, "used": 1.3, "agent": A},
            {"rule": "session_usd", "action": "halt", "unit": "usd", "limit": 6.3, "used": 1.3, "agent": null},
        ])
    );
    world.enforcer("turn_usd = { halt = 1 }").enforce(&world.tree(), world.now());
    assert_eq!(guarding("")["can_allow"], false, "going on begins another turn");
    world.finish(A);
    assert_eq!(guarding("")["signs"], json!([]));
}

#[test]
fn a_budgets_orders_go_when_its_limit_is_raised_or_removed_and_return_with_it() {
    for rule in ["session_usd", "turn_usd", "day_usd"] {
        let world = World::today();
        let set = |limit: &str| world.configure(&format!("[budgets]\n{rule} = {{ {limit} }}"));
        world.spawn(MAIN, A).calls(MAIN, 3);
        for higher in ["halt = 5", "warn = 0.1", ""] {
            set("halt = 0.1");
            assert!(world.calls(MAIN, 1).halt().is_some() && world.denies("bash", A), "{rule} before {higher}");
            set("halt = 0.2");
            assert!(world.denies("bash", MAIN), "{rule} is still passed");
            set(higher);
            assert!(!world.denies("bash", MAIN) && !world.denies("bash", A), "{rule} after {higher}");
            assert_eq!(world.orders().standing(), []);
        }
    }
}

#[test]
fn the_hook_leaves_the_orders_of_a_process_with_another_config() {
    let world = World::new();
    world.enforcer("session_usd = { halt = 0.1 }").enforce(&world.calls(MAIN, 2).tree(), world.now());
    world.hook("prompt", MAIN);
    assert!(world.denies("bash", MAIN));
}

#[test]
fn lifting_ones_own_halt_leaves_a_budgets() {
    let world = World::new();
    world.configure("[budgets]\nsession_usd = { halt = 0.1 }");
    world.calls(MAIN, 2).halt().unwrap();
    world.run(&["stop", "--session", SESSION, "--halt"]);
    let lift = || world.run(&["stop", "--lift", "--session", SESSION]);
    says(lift().out, "Still in force: session 1a70fad3 reached $0.2000");
    says(world.calls(MAIN, 1).halt().unwrap(), "past the budget session_usd");
    says(lift().err, "no longer holds there");
    says(&world.calls(MAIN, 1).hook("batch", MAIN)["systemMessage"], "since its order was lifted");
}
