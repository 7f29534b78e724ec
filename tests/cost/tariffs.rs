//! A call costs what was asked on its day, at its endpoint, and under its organisation's contract.

use std::path::Path;

use claude_agent_exporter::{
    model::{
        fact::{
            CodingAgent, Counts,
            ServiceTier::{self, Fast, Standard},
        },
        pricing::{Charge, Endpoint, ImportedPrices, Prices, Terms},
        units::Time,
    },
    sources::claude::Policy,
};
use serde_json::{Value, json};

use crate::support::{
    Conversation, Rig, SONNET, START, Story, Write,
    faults::assert_runs,
    outline::{prompted, report},
};

const MILLION_IN: Counts = Counts { input: 1_000_000, output: 0, cache_read: 0, cache_write: 0, cache_write_1h: 0 };
const SHORT: Counts = Counts { input: 100_000, ..MILLION_IN };

pub fn at(time: &str) -> Time {
    time.parse::<jiff::Timestamp>().unwrap().into()
}

fn today() -> Terms<'static> {
    Terms { time: at("2027-01-01T09:00Z"), ..Terms::default() }
}

fn charge(prices: &Prices, id: &str, counts: Counts, terms: Terms) -> Charge {
    prices.charge(&prices.name(id), counts, Terms { asked: id, endpoint: Endpoint::of(id, ""), ..terms })
}

fn usd(prices: &Prices, id: &str, counts: Counts, terms: Terms) -> f64 {
    charge(prices, id, counts, terms).cost.usd()
}

fn with(config: &str) -> Prices {
    Prices::with(&toml::from_str(config).unwrap()).unwrap()
}

fn answered(model: &str, id: &str, usage: Value) -> Conversation {
    let message = json!({"id": id, "model": model, "usage": usage, "stop_reason": "end_turn"});
    prompted().line(json!({"type": "assistant", "message": message})).clone()
}

fn counted(input: u32, output: u32, more: Value) -> Value {
    let mut usage = json!({"input_tokens": input, "output_tokens": output});
    usage.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    usage
}

fn cost_and_mark(report: &Value) -> (f64, bool) {
    (report["totals"]["cost_usd"].as_f64().unwrap(), report["totals"]["incomplete"] == true)
}

#[test]
fn a_long_context_costs_more_until_the_day_on_which_that_ended() {
    let long = Counts { input: 300_000, output: 10_000, ..MILLION_IN };
    let cost = |id, time, tier| usd(&Prices::default(), id, long, Terms { time: at(time), tier, ..Terms::default() });
    assert_eq!(cost("claude-opus-4-6", "2026-03-12T23:59:59Z", Standard), 3.375);
    assert_eq!(cost("claude-opus-4-6", "2026-03-13T00:00Z", Standard), 1.75);
    assert_eq!(cost("claude-opus-4-6", "2026-02-20T09:00Z", Fast), 20.25);
    assert_eq!(cost("claude-sonnet-4-6", "2026-02-20T09:00Z", Standard), 2.025);
    assert_eq!(cost("claude-sonnet-4-5", "2026-04-01T09:00Z", Standard), 2.025);
    assert_eq!(cost("claude-sonnet-4-20250514", "2025-09-01T09:00Z", Standard), 2.025);
    let reported = report(&answered("claude-opus-4-6", "msg_1", counted(300_000, 10_000, json!({}))));
    assert_eq!(cost_and_mark(&reported), (3.375, false));
}

#[test]
fn own_rates_hold_for_all_history_and_can_be_dated_too() {
    let then = Terms { time: at("2026-02-20T09:00Z"), ..Terms::default() };
    let whole =
        "models.claude-opus-4-6 = { input = 1, output = 1, cache_write_5m = 1, cache_write_1h = 1, cache_read = 1 }";
    assert_eq!(usd(&with(whole), "claude-opus-4-6", MILLION_IN, then), 1.0);
    assert_eq!(usd(&with("models.claude-opus-4-6.input = 4"), "claude-opus-4-6", SHORT, then), 0.4);
    let dated = with("[models.claude-opus-5.before.2026-06-01]\ninput = 7");
    assert_eq!([then, today()].map(|terms| usd(&dated, "claude-opus-5", MILLION_IN, terms)), [7.0, 5.0]);
}

#[test]
fn openais_priority_tier_and_long_context_multiply_each_other() {
    let (prices, long) = (Prices::default(), Counts { input: 272_001, output: 1_000_000, ..MILLION_IN });
    assert_eq!(usd(&prices, "gpt-5.5", Counts { input: 272_000, ..long }, today()), 31.36);
    assert_eq!(usd(&prices, "gpt-5.5", long, Terms { tier: Fast, ..today() }), 119.300025);
    assert_eq!(usd(&prices, "openai/gpt-5-2025-08-07", MILLION_IN, today()), 1.25);
    assert!(!prices.knows("gpt-5-nano"));
}

#[test]
fn openais_models_cost_what_they_did_on_the_day() {
    let days = ["2026-07-29", "2026-07-30", "2026-08-21", "2027-01-01"];
    let on = |day| Terms { time: at(&format!("{day}T09:00Z")), ..Terms::default() };
    let costs = |id| days.map(|day| usd(&Prices::default(), id, SHORT, on(day)));
    assert_eq!(costs("gpt-5.6-luna"), [0.1, 0.02, 0.02, 0.02]);
    assert_eq!(costs("gpt-5.6-terra"), [0.25, 0.2, 0.2, 0.2]);
    assert_eq!([costs("gpt-5.6-sol"), costs("gpt-5.6")], [[0.5, 0.5, 0.4, 0.5]; 2]);
}

#[test]
fn a_tier_without_rates_is_marked() {
    let cost = |id, tier| {
        let charge = charge(&Prices::default(), id, SHORT, Terms { tier, ..today() });
        (charge.cost.usd(), charge.underpriced)
    };
    assert_eq!(cost("gpt-6.2-sol", ServiceTier::Ultrafast), (0.6, false));
    assert_eq!(cost("gpt-6-sol", ServiceTier::Ultrafast), (0.4, true));
    assert_eq!(cost("gpt-6-sol", ServiceTier::Unknown), (0.2, true));
}

#[test]
fn a_regional_endpoint_adds_a_tenth_from_the_4_5_models_on() {
    for (id, cost) in [
        ("eu.anthropic.claude-sonnet-4-5-20250929-v1:0", 3.3),
        (
            "arn:aws:bedrock:ap-northeast-1:123456789012:inference-profile/jp.anthropic.claude-haiku-4-5-20251001-v1:0",
            1.1,
        ),
        ("us-gov.anthropic.claude-sonnet-4-5-20250929-v1:0", 3.6),
        ("bedrock/global.anthropic.claude-sonnet-4-6", 3.0),
        ("us.anthropic.claude-sonnet-4-20250514-v1:0", 3.0),
        ("claude-opus-4-1@20250805", 15.0),
    ] {
        let charge = charge(&Prices::default(), id, MILLION_IN, today());
        assert_eq!((charge.cost.usd(), charge.underpriced), (cost, false), "{id}");
    }
}

#[test]
fn a_cloud_whose_endpoint_is_not_known_is_marked_until_a_setting_says() {
    for (model, id) in [("claude-sonnet-4-6@default", "msg_1"), ("claude-sonnet-4-6", "msg_bdrk_1")] {
        let story = answered(model, id, counted(100_000, 0, json!({}))).story;
        let mut rig = Rig::holding(&story.writes());
        assert_eq!(cost_and_mark(&rig.report(story.after(60))), (0.3, true));
        rig.configure("prices.regional_endpoints = true");
        assert_eq!(cost_and_mark(&rig.report(story.after(60))), (0.33, false));
    }
    let rig = Rig::new();
    for (region, cost) in [("global", 5.0), ("us-east5", 5.5)] {
        rig.put(".claude/settings.json", json!({"env": {"CLOUD_ML_REGION": region}}).to_string());
        let (prices, terms) = in_own_folder(&rig, None, "");
        assert_eq!(usd(&prices, "claude-opus-4-6@default", MILLION_IN, terms), cost);
    }
    for (other, value) in [("VERTEX_REGION_CLAUDE_4_6_OPUS", "us-east5"), ("CLAUDE_CODE_USE_BEDROCK", "1")] {
        rig.put(".claude/settings.json", json!({"env": {"CLOUD_ML_REGION": "global", other: value}}).to_string());
        let (prices, terms) = in_own_folder(&rig, None, "");
        assert!(charge(&prices, "claude-opus-4-6@default", MILLION_IN, terms).underpriced, "{other}");
    }
}

#[test]
fn a_regional_surcharge_is_no_remainder_and_side_calls_pay_it_too() {
    let bill = |model: &str| {
        let totals = report(prompted().on_model(model).answer().side_call().leave())["totals"].clone();
        ["cost_usd", "unattributed_cost_usd"].map(|figure| totals[figure].as_f64().unwrap())
    };
    let (global, regional) = (bill(SONNET), bill(&format!("eu.anthropic.{SONNET}")));
    assert!(global[1] > 0.0);
    assert!((0..2).all(|part| (regional[part] - 1.1 * global[part]).abs() < 1e-9), "{regional:?} {global:?}");
}

#[test]
fn a_regional_id_that_the_sessions_total_does_not_bear_out_leaves_the_endpoint_unknown() {
    let main = answered("eu.anthropic.claude-sonnet-4-6", "msg_1", counted(100_000, 0, json!({})));
    assert_eq!(cost_and_mark(&report(&main)), (0.33, false));
    assert_eq!(cost_and_mark(&report(main.side_call().leave())), (0.3, true));
}

#[test]
fn the_apis_own_compaction_is_billed_on_top_of_the_call() {
    let steps =
        [counted(180_000, 3500, json!({"type": "compaction"})), counted(23_000, 1000, json!({"type": "message"}))];
    let reported = report(&answered("claude-opus-4-7", "msg_1", counted(23_000, 1000, json!({"iterations": steps}))));
    assert_eq!((cost_and_mark(&reported), &reported["totals"]["calls"]), ((1.1275, false), &json!(1)));
}

#[test]
fn a_fallback_is_billed_at_its_own_model_and_a_declined_attempt_at_its() {
    for (declined_output, cost, is_marked) in [(200, 0.035, false), (0, 0.015, true)] {
        let steps = [
            counted(1000, declined_output, json!({"type": "message", "model": "claude-fable-5"})),
            counted(1000, 400, json!({"type": "fallback_message", "model": "claude-opus-4-8"})),
        ];
        let reported = report(&answered("claude-fable-5", "msg_1", counted(1000, 400, json!({"iterations": steps}))));
        assert_eq!(cost_and_mark(&reported), (cost, is_marked));
    }
}

#[test]
fn an_imported_claude_model_has_its_hour_rate_and_its_fast_rate_or_a_mark() {
    let litellm = json!({"claude-opus-9": {
        "litellm_provider": "anthropic", "input_cost_per_token": 5e-6, "output_cost_per_token": 25e-6,
        "cache_creation_input_token_cost": 6.25e-6, "provider_specific_entry": {"fast": 3},
    }});
    let cost = json!({"input": 5, "output": 25, "cache_write": 6.25});
    let fast = json!({"modes": {"fast": {"cost": {"input": 15, "output": 75, "cache_write": 18.75}}}});
    let models_dev = |more| json!({"anthropic": {"models": {"claude-opus-9": {"cost": cost, "experimental": more}}}});
    let for_an_hour = Counts { input: 0, cache_write: 1_000_000, cache_write_1h: 1_000_000, ..MILLION_IN };
    for (file, in_fast_mode) in
        [(litellm, (30.0, false)), (models_dev(fast), (30.0, false)), (models_dev(json!({})), (10.0, true))]
    {
        let mut imported = ImportedPrices::default();
        imported.add(&file.to_string(), &Prices::default(), None).unwrap();
        let prices = Prices::with_imported(imported, &Default::default()).unwrap();
        assert_eq!(usd(&prices, "claude-opus-9", for_an_hour, today()), 10.0);
        let fast = charge(&prices, "claude-opus-9", for_an_hour, Terms { tier: Fast, ..today() });
        assert_eq!((fast.cost.usd(), fast.underpriced), in_fast_mode);
    }
}

/// The prices under the managed settings in the rig's `etc`, and today's terms for a call in its Claude Code folder.
fn in_own_folder(rig: &Rig, system_policy: Option<Value>, config: &str) -> (Prices, Terms<'static>) {
    let prices = Policy::new(system_policy, &rig.home().join("etc")).apply(with(config), [rig.claude_dir()]);
    let terms = Terms { billing: prices.billing_where(|_| true), ..today() };
    (prices, terms)
}

fn row(input: f64) -> Value {
    json!({"input": input, "output": 1, "cacheRead": 1, "cacheWrite": 2})
}

#[test]
fn a_contracts_rows_are_charged_as_written_and_its_multiplier_scales_every_cost() {
    let rig = Rig::new();
    let overrides = json!({
        "claude-opus-4-6": row(4.0), "anthropic/claude-opus-4.6": row(6.0), "Team-Default": row(8.0),
        "claude-haiku-4-5": {"input": 9},
    });
    rig.put(
        "etc/managed-settings.json",
        json!({"modelPricing": {"multiplier": 0.9, "overrides": overrides}}).to_string(),
    );
    rig.put("etc/managed-settings.d/10-rates.json", json!({"modelPricing": {"multiplier": 0.5}}).to_string());
    rig.put(".claude/settings.json", json!({"modelPricing": {"multiplier": 0.1}}).to_string());
    let cost = |config, id, terms| usd(&in_own_folder(&rig, None, config).0, id, MILLION_IN, terms);

    assert_eq!(cost("", "eu.anthropic.claude-opus-4-6-v1", Terms { tier: Fast, us_only: true, ..today() }), 2.0);
    assert_eq!(cost("", "anthropic/claude-opus-4.6", today()), 3.0);
    assert_eq!(cost("", "team-default", today()), 4.0);
    assert_eq!(cost("", "claude-haiku-4-5", today()), 0.5, "a row without all four rates is passed over");
    assert_eq!(cost("", "gpt-5", Terms { coding_agent: CodingAgent::Codex, ..today() }), 1.25);
    assert_eq!(cost("discount_percent = 50", "claude-haiku-4-5", today()), 0.5, "no discount is taken twice");
    assert_eq!(cost("models.claude-opus-4-6.input = 2", "claude-opus-4-6", today()), 1.0);
}

#[test]
fn only_the_first_managed_source_that_sets_anything_gives_the_rates_unless_it_says_to_merge() {
    let (rig, halved) = (Rig::new(), json!({"modelPricing": {"multiplier": 0.5}}));
    rig.put("etc/managed-settings.json", json!({"modelPricing": {"multiplier": 0.25}}).to_string());
    let cost = |remote: Value, system_policy: Option<&Value>| {
        rig.put(".claude/remote-settings.json", remote.to_string());
        let (prices, terms) = in_own_folder(&rig, system_policy.cloned(), "");
        usd(&prices, "claude-haiku-4-5", MILLION_IN, terms)
    };
    assert_eq!([cost(json!({}), None), cost(json!({}), Some(&halved))], [0.25, 0.5]);
    assert_eq!(cost(json!({"model": "opus"}), Some(&halved)), 1.0);
    assert_eq!(cost(json!({"model": "opus", "managedSourcesBehavior": "merge"}), Some(&halved)), 0.5);
}

#[test]
fn each_folders_sessions_and_remainders_have_its_own_rates() {
    let (work, personal) = (prompted(), Story::beginning(START, 1).session());
    let mut rig = Rig::holding(&work.side_call().answer().leave().story.writes());
    let writes = personal.prompt().answer().leave().story.writes().into_iter();
    rig.write(&writes.map(|write| Write { path: Path::new("../own").join(&write.path), ..write }).collect::<Vec<_>>());
    rig.put(".claude/remote-settings.json", json!({"modelPricing": {"multiplier": 0.5}}).to_string());
    rig.configure("claude_dir = ['~/.claude', '~/own']");
    let printed = assert_runs(&rig, &["report"]);
    assert!(printed.contains("$0.0200 at list price and partly at your organisation's contracted rates"), "{printed}");

    for (folder, main, shown) in [(".claude", &work, "of $0.0100"), ("own", &personal, "turn $0.0100")] {
        let input = json!({"session_id": main.session, "transcript_path": rig.home().join(folder).join(main.path())});
        rig.put("input.json", input.to_string());
        let stdin = std::fs::File::open(rig.home().join("input.json")).unwrap();
        let line = String::from_utf8(rig.command().arg("statusline").stdin(stdin).output().unwrap().stdout).unwrap();
        assert!(line.contains(shown), "{line}");
    }
}

#[test]
fn the_headline_says_whose_prices_the_figures_rest_on() {
    let mut rig = Rig::holding(&prompted().answer().story.writes());
    let printed = |rig: &Rig| {
        String::from_utf8(rig.command().args(["report", "--since", "all"]).output().unwrap().stdout).unwrap()
    };
    assert!(printed(&rig).contains("$0.0100 at list price"));
    rig.put(".claude/remote-settings.json", json!({"modelPricing": {"multiplier": 0.8}}).to_string());
    assert!(printed(&rig).contains("$0.0080 at your organisation's contracted rates"), "{}", printed(&rig));
    rig.configure("prices.discount_percent = 50");
    assert!(printed(&rig).contains("$0.0050 at the prices in your config"));
}

#[test]
fn a_model_for_invited_customers_is_never_the_cheaper_one() {
    assert_eq!(
        Prices::default().alternatives("claude-fable-5").unwrap().smaller.as_deref().unwrap(),
        "claude-opus-5-6"
    );
}

#[test]
fn openai_caches_unasked_for_half_an_hour_and_offers_no_other_lifetime() {
    let miss_after = |seconds| {
        let main = prompted();
        for id in ["resp_1", "resp_2"] {
            let message =
                json!({"id": id, "model": "gpt-5", "usage": counted(50_000, 10, json!({})), "stop_reason": "end_turn"});
            main.line(json!({"type": "assistant", "message": message})).wait(seconds).prompt();
        }
        let tree = &Rig::holding(&main.story.writes()).trees(main.story.after(60))[0];
        tree.calls.iter().find_map(|call| Some(call.miss.as_ref()?.reason.name()))
    };
    assert_eq!([29 * 60, 31 * 60].map(miss_after), [Some("changed"), Some("idle")]);
}
