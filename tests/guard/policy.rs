//! Budgets from several config files, and those of single projects.

use serde_json::{Value, json};

use crate::guard::world::*;

const OTHER: &str = "2b81fad3-ada1-4af8-97fb-4722357ebb42";

#[test]
fn the_user_can_tighten_the_systems_budgets_and_cannot_loosen_them() {
    for (own, tripped) in [
        ("round_usd = { stop = 9 }", "$0.3000"),
        ("agent_types.general-purpose.round_usd = {}", "$0.3000"),
        ("round_usd = { stop = 0.1 }", "$0.1000"),
    ] {
        let world = World::new();
        world.write("system.toml", "[budgets]\nround_usd = { stop = 0.3 }");
        world.configure(&format!("[budgets]\n{own}"));
        world.spawn(MAIN, A).calls(A, 4).write("batch.json", &world.input("batch", A).to_string());
        let mut hook = world.command();
        hook.arg("hook").env("CLAUDE_AGENT_EXPORTER_SYSTEM_CONFIG", world.path("system.toml"));
        hook.stdin(std::fs::File::open(world.path("batch.json")).unwrap()).output().unwrap();
        says(format!("{:?}", world.orders().standing()), &format!("round_usd of {tripped}"));
    }
}

#[test]
fn a_projects_budget_holds_there_and_counts_only_its_sessions() {
    for rule in ["session_usd", "day_usd"] {
        let world = World::today();
        world.configure(&format!(
            "[budgets.projects.Shop]\n{rule} = {{ halt = 0.5 }}\n[budgets.projects.third]\n{rule} = {{ halt = 0.1 }}"
        ));
        world.calls(MAIN, 5).copy_session_as(OTHER);
        assert_eq!(world.halt(), None);
        says(world.calls(MAIN, 1).halt().unwrap(), &format!("reached $0.6000, past project shop's budget {rule}"));
        assert_eq!(world.copy_session_as(OTHER).hook_in(OTHER), Value::Null);

        let output = world.run(&["report", "--budgets", "--json"]);
        let trips = serde_json::from_str::<Value>(&output.out).unwrap()["budgets"].take();
        assert_eq!(json!([trips[0]["session"], trips[1]]), json!([SESSION, null]));
        says(output.err, "[budgets.projects] names \"third\"");
    }
}

#[test]
fn a_folder_in_place_of_a_projects_name_is_refused() {
    let world = World::new();
    world.configure("[budgets.projects.'~/shop']\nday_usd = { halt = 1 }");
    says(world.run(&["report"]).err, "budgets need a project's name");
}

#[test]
fn a_projects_budget_holds_below_its_folder_and_under_a_new_name() {
    for (name, rename) in [("dev", ""), ("shop", "projects.'/home/dev/shop' = 'store'")] {
        let world = World::today();
        world.configure(&format!("{rename}\n[budgets.projects.{name}]\nday_usd = {{ halt = 0.1 }}"));
        says(world.calls(MAIN, 2).halt().unwrap(), &format!("past project {name}'s budget"));
    }
}

#[test]
fn a_name_that_matches_no_project_is_refused_or_pointed_out() {
    let world = World::new();
    world.calls(MAIN, 1).configure("[budgets.projects.'sh*']\nday_usd = { halt = 1 }");
    says(world.run(&["report"]).err, "is a pattern");
    world.configure("[budgets.projects.shpo]\nday_usd = { halt = 1 }");
    says(world.run(&["doctor"]).out, "\"shpo\" in [budgets.projects] matches no project");
}

#[test]
fn a_config_that_notepad_has_misnamed_is_told() {
    let world = World::new();
    world.write(".config/claude-agent-exporter/config.toml.txt", "[budgets]\nday_usd = { halt = 1 }");
    says(&world.calls(MAIN, 1).hook("batch", MAIN)["systemMessage"], "rename it to config.toml");
}
