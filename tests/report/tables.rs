//! The tables of `report`: their groups, order and width, and their forms for spreadsheets and pull requests.

use std::collections::BTreeMap;

use clap::ValueEnum;
use claude_agent_exporter::{app::commands::documented, model::units::Money, view::By};
use serde_json::{Value, json};

use crate::{
    report::views::{json, run, two_days},
    support::{Rig, outline::prompted},
};

fn keys(rig: &Rig, flags: &str) -> Vec<String> {
    json(rig, flags)["groups"].as_array().unwrap().iter().map(|group| group["key"].as_str().unwrap().into()).collect()
}

fn bill(figures: &Value) -> f64 {
    figures["cost_usd"].as_f64().unwrap() + figures["unattributed_cost_usd"].as_f64().unwrap()
}

fn csv(rig: &Rig, flags: &str) -> Vec<BTreeMap<String, String>> {
    let text = run(rig, &format!("--format csv {flags}"));
    assert!(text.starts_with('\u{feff}') && text.ends_with("\r\n"), "{text}");
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

fn with_agent_types(types: impl IntoIterator<Item = impl AsRef<str>>) -> Rig {
    let main = prompted();
    types.into_iter().for_each(|agent_type| _ = main.spawn(agent_type.as_ref()).finish());
    Rig::holding(&main.story.writes())
}

#[test]
fn every_key_splits_the_whole_bill_alone_and_with_others() {
    let rig = two_days();
    for by in By::value_variants().iter().map(|by| by.to_possible_value().unwrap().get_name().to_owned()) {
        for flags in [format!("--by {by}"), format!("--by turn,{by} --since 2025-03-01T09:01")] {
            let report = json(&rig, &flags);
            let sum: f64 = report["groups"].as_array().unwrap().iter().map(bill).sum();
            assert!(sum > 0.0 && (sum - bill(&report["totals"])).abs() < 1e-9, "{flags}: {sum}");
        }
    }
}

#[test]
fn several_keys_may_be_repeated_or_joined_by_commas() {
    let rig = two_days();
    assert_eq!(keys(&rig, "--by day --by project"), ["2025-03-01 / shop", "2025-03-02 / blog"]);
    assert_eq!(keys(&rig, "--by week,Month,week"), ["2025-02-24 / 2025-03"]);
    let first = &json(&rig, "--by day,project")["groups"][0];
    assert_eq!((&first["day"], &first["project"]), (&json!("2025-03-01"), &json!("shop")));
}

#[test]
fn sort_and_top_choose_the_rows() {
    let rig = two_days();
    assert_eq!(keys(&rig, "--by project"), ["shop", "blog"]);
    assert_eq!(keys(&rig, "--by project --sort key"), ["blog", "shop"]);
    assert_eq!(keys(&rig, "--by day --top 1"), ["2025-03-01"]);
    assert!(run(&rig, "--by day --top 0").contains("above 0"));
}

#[test]
fn a_long_table_is_cut_for_people_and_whole_for_programs() {
    let rig = with_agent_types((0..50).map(|number| format!("type-{number}")));
    let text = run(&rig, "--by agent");
    assert!(text.lines().count() < 43 && text.contains("(20 more)"), "{text}");
    assert!(run(&rig, "--by agent --top all").lines().count() > 51);
    assert_eq!((keys(&rig, "--by agent").len(), csv(&rig, "--by agent").len()), (51, 51));
}

#[test]
fn tables_fit_the_terminal_and_keep_their_costs() {
    let rig = with_agent_types(["長".repeat(90), "long-name-".repeat(15)]);
    for flags in ["", "--by agent", "--by turn,agent-type", "--session last", "--definitions"] {
        let output = rig.command().env("COLUMNS", "80").arg("report").args(flags.split_whitespace()).output().unwrap();
        let text = String::from_utf8(output.stdout).unwrap();
        assert!(text.lines().all(|line| console::measure_text_width(line) <= 80), "{text}");
        assert!(text.lines().any(|line| line.contains("長…") && line.contains('$')), "{text}");
    }
}

#[test]
fn a_csv_has_the_fields_of_the_json_and_the_labels() {
    let rig = two_days();
    let (rows, report) = (csv(&rig, "--by project --user dev1 --label team=web"), json(&rig, "--by project"));
    assert_eq!((&*rows[0]["user"], &*rows[0]["team"], &*rows[0]["project"]), ("dev1", "web", "shop"));
    assert_eq!(rows[0].len(), 2 + report["groups"][0].as_object().unwrap().len() + 3);
    for field in ["calls", "cost_usd", "unattributed_cost_usd", "tokens.cache_read", "incomplete"] {
        let value = report["groups"][0].pointer(&format!("/{}", field.replace('.', "/"))).unwrap();
        assert_eq!(rows[0][field], value.to_string());
    }
    assert_eq!(csv(&rig, "").len(), 2);
    assert_eq!(csv(&rig, "--table days")[1]["day"], "2025-03-02");
    assert!(run(&rig, "--format csv --by day --since 2026-01").contains("key,day,calls"));
    assert!(run(&rig, "--format csv --table nights").contains("it has days"));
}

#[test]
fn a_name_stays_text_in_a_spreadsheet_and_in_markdown() {
    let rig = with_agent_types(["=1+1", "@all|<b>`x`", "a,\"b\""]);
    let names: Vec<String> =
        csv(&rig, "--by agent-type --sort key").into_iter().map(|row| row["key"].clone()).collect();
    assert_eq!(names, ["(main)", "'=1+1", "'@all|<b>`x`", "a,\"b\""]);
    let markdown = run(&rig, "--by agent-type --format markdown");
    assert!(markdown.contains("| `@all\\|<b>'x'` |") && markdown.contains("| --: |"), "{markdown}");
    assert!(!markdown.replace("\\$", "").contains('$'), "{markdown}");
}

#[test]
fn a_currency_changes_what_people_read_and_not_the_json() {
    let mut rig = two_days();
    let in_dollars = json(&rig, "--by day");
    rig.configure("currency = { code = \"EUR\", rate = 0.5 }");
    let text = run(&rig, "");
    assert!(
        text.contains(&Money::from_usd(bill(&in_dollars["totals"])).written("€", 0.5)) && !text.contains('$'),
        "{text}"
    );
    assert!(text.contains("1 USD = 0.5 EUR") && run(&rig, "--currency usd").contains('$'));
    assert_eq!(json(&rig, "--by day"), in_dollars);
}

#[test]
fn a_project_is_found_in_any_case_and_a_slip_is_offered_the_near_ones() {
    let rig = two_days();
    assert_eq!(keys(&rig, "--by project --project Blog"), ["blog"]);
    assert!(run(&rig, "--project blgo").contains("did you mean blog?"));
    assert!(run(&rig, "--project xyz").contains("there are blog, shop"));
}

#[test]
fn every_cost_that_leaves_out_a_model_is_marked_and_the_warnings_are_few() {
    let main = prompted();
    (0..300).for_each(|number| _ = main.on_model(format!("house-model-{number}").leak()).call());
    let rig = Rig::holding(&main.answer().story.writes());
    for flags in ["", "--session last", "--by day", "--by turn", "--by cause", "--why", "--format markdown"] {
        let said = run(&rig, flags);
        assert!(said.lines().filter(|line| line.contains('$')).all(|line| line.contains("+?")), "{said}");
        assert!(
            said.contains("+?: the real cost is higher") && said.contains("288 more") && said.len() < 3000,
            "{said}"
        );
    }
    assert!(rig.command().arg("doctor").output().unwrap().stdout.len() < 4000);
}

#[test]
fn skipped_lines_are_counted_and_lead_to_doctor() {
    let rig = two_days();
    rig.put(".claude/projects/-home-dev-blog/broken.jsonl", "{\"type\":\"assistant\",\nnot json\n");
    let said = run(&rig, "");
    assert!(said.contains("skipped 2 lines") && said.contains("doctor"), "{said}");
}

#[test]
fn a_flag_without_effect_is_taken_with_a_warning() {
    let rig = two_days();
    assert!(!run(&rig, "--user me --format csv").contains("warning"));
    assert!(!run(&rig, "--user me --label team=web --by user,team").contains("warning"));
    assert!(run(&rig, "--user me").contains("warning: --user only fills a column of --format csv or --by user"));
    assert!(run(&rig, "--label team=web --by user").contains("warning: --label only fills a column"));
    assert!(run(&rig, "--since 1m").contains("1m means 1 minute ago"));
    assert!(run(&rig, "--sort calls").contains("warning: --sort has no effect without --by"));
    let help = run(&rig, "--help");
    assert!(!help.contains("--otlp") && help.contains("Examples:"), "{help}");
}

#[test]
fn each_commands_help_but_that_of_serve_fits_about_one_screen() {
    let rig = Rig::new();
    for command in documented().get_subcommands().map(clap::Command::get_name).filter(|&name| name != "serve") {
        let help = String::from_utf8(rig.command().args([command, "--help"]).output().unwrap().stdout).unwrap();
        assert!(help.lines().count() <= 55 && help.contains("Examples:"), "{help}");
    }
}
