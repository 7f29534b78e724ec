//! Snapshots of turns that are still open.

use std::{collections::BTreeSet, time::Duration};

use claude_agent_exporter::{
    export::traces::{Snapshots, Turns},
    model::units::Time,
};
use opentelemetry_proto::tonic::{common::v1::any_value::Value, trace::v1::Span};
use prost::Message;
use serde_json::json;

use crate::{
    delivery::sending::{Sender, feeding, sending},
    support::{
        Conversation, Rig, Serving, Story,
        endpoint::{Answer, Endpoint, status},
    },
};

/// `serve` with a traces endpoint, on the story's clock.
struct Watch<'a, 'b, 'c, 'd> {
    rig: &'a Rig,
    story: &'a Story,
    serving: &'a mut Serving<'b>,
    sender: &'c mut Sender<'d>,
    endpoint: &'a Endpoint,
}

impl Watch<'_, '_, '_, '_> {
    /// Lets that many seconds pass, and returns the spans that the endpoint then takes.
    fn after(&mut self, seconds: i64) -> Vec<Span> {
        self.rig.write(&self.story.new_writes());
        self.serving.follower.catch_up(self.story.now()).unwrap();
        self.story.pass_millis(seconds * 1000);
        self.serving.follower.catch_up(self.story.now()).unwrap();
        self.sender.history.context = self.serving.follower.context.clone();
        let before = self.endpoint.taken();
        self.sender.pass();
        self.endpoint.seen().taken[before..].to_vec()
    }

    /// The trace that the gauges name for the agent.
    fn named_trace(&mut self, agent: &Conversation) -> Option<String> {
        let scrape = self.serving.scrape(self.story.now());
        let is_its = |series: &&String| series.starts_with("instance_trace_info") && series.contains(agent.id());
        let series = scrape.series.keys().find(is_its)?;
        Some(series.split_once("trace_id=\"")?.1[..32].to_owned())
    }
}

fn watch<T>(config: &str, story: &Story, run: impl FnOnce(&mut Watch) -> T) -> T {
    let (mut rig, endpoint) = (Rig::new(), Endpoint::willing());
    rig.configure(config);
    rig.serve(story.now(), |serving| {
        let traces = serving.registry.state().gauges.traces.clone();
        let feed = Turns::new(rig.settings.span_style()).live(traces, Some(Snapshots::new(rig.settings.lookout())));
        feeding(&rig, feed, &endpoint.url, story.now(), |sender| {
            run(&mut Watch { rig: &rig, story, serving, sender, endpoint: &endpoint })
        })
    })
}

fn value(span: &Span, key: &str) -> Option<Value> {
    span.attributes.iter().find(|pair| pair.key == key)?.value.clone()?.value
}

fn text(span: &Span, key: &str) -> String {
    if let Some(Value::StringValue(text)) = value(span, key) { text } else { String::new() }
}

fn of_agent<'a>(spans: &'a [Span], agent: &Conversation) -> &'a Span {
    let is_its =
        |span: &&Span| text(span, "claude_agent.kind") == "live_agent" && text(span, "claude_agent.id") == agent.id();
    spans.iter().find(is_its).expect("the agent has a span")
}

fn trace_of(spans: &[Span]) -> Option<String> {
    Some(spans.first()?.trace_id.iter().map(|byte| format!("{byte:02x}")).collect())
}

#[track_caller]
fn assert_one_tree(spans: &[Span]) {
    let ids: BTreeSet<_> = spans.iter().map(|span| &span.span_id).collect();
    let traces: BTreeSet<_> = spans.iter().map(|span| &span.trace_id).collect();
    let roots = spans.iter().filter(|span| !ids.contains(&span.parent_span_id));
    assert_eq!(roots.map(|root| root.parent_span_id.len()).collect::<Vec<_>>(), [0]);
    assert_eq!((ids.len(), traces.len()), (spans.len(), 1));
}

fn repeat(agent: &Conversation, times: usize) {
    (0..times).for_each(|_| _ = agent.tool("Bash", json!({"command": "SECRET"}), json!({})));
}

#[test]
fn a_turn_that_has_been_open_for_a_minute_can_be_opened_and_links_to_its_final_trace() {
    let story = Story::new();
    watch("", &story, |watch| {
        let main = story.session();
        let lead = main.prompt().spawn("reviewer");
        let (helper, done) = (lead.call().spawn("Explore"), lead.spawn("Plan"));
        done.finish();
        helper.call().call().call().begin_tool("Bash", json!({}));
        assert!(watch.after(50).is_empty() && watch.named_trace(&helper).is_none());

        let snapshot = watch.after(12);
        assert_one_tree(&snapshot);
        assert_eq!(watch.named_trace(&helper), trace_of(&snapshot));
        let span = of_agent(&snapshot, &helper);
        assert_eq!(span.parent_span_id, of_agent(&snapshot, &lead).span_id);
        assert_eq!(
            [span, of_agent(&snapshot, &done)].map(|span| text(span, "claude_agent.status")),
            ["running", "completed"]
        );
        assert_eq!(value(span, "claude_agent.so_far.cost_usd"), Some(Value::DoubleValue(0.04)));
        let mut latest: Vec<_> = snapshot.iter().filter(|call| call.parent_span_id == span.span_id).collect();
        latest.retain(|span| text(span, "error.type").is_empty());
        assert_eq!(latest.iter().map(|span| &span.name[..4]).collect::<Vec<_>>(), ["chat", "chat", "exec", "exec"]);

        helper.interrupt();
        lead.interrupt();
        main.answer();
        let whole = watch.after(60);
        assert_eq!(watch.named_trace(&helper), trace_of(&whole));
        assert_eq!(
            (&snapshot[0].links[0].trace_id, &snapshot[0].links[0].span_id),
            (&whole[0].trace_id, &whole[0].span_id)
        );
        let exported = Endpoint::willing();
        sending(watch.rig, &exported.url, story.now(), |sender| sender.pass());
        assert_eq!(whole, exported.seen().taken);
    });
}

#[test]
fn a_snapshot_holds_nothing_that_a_back_end_would_add_up_and_obeys_content() {
    let story = Story::new();
    let snapshot = watch("content = 'none'\ntraces.readable_span_names = true", &story, |watch| {
        story.session().prompt().spawn("reviewer").tool("mcp__billing__refund", json!({}), json!({}));
        watch.after(61)
    });
    let figures = snapshot
        .iter()
        .flat_map(|span| &span.attributes)
        .filter(|pair| matches!(pair.value.as_ref().unwrap().value, Some(Value::IntValue(_) | Value::DoubleValue(_))));
    let figures: BTreeSet<&str> = figures.map(|pair| pair.key.trim_start_matches("claude_agent.")).collect();
    let expected = ["context_tokens", "depth", "so_far.calls", "so_far.cost_usd", "so_far.tree_cost_usd", "turn"];
    assert_eq!(figures, BTreeSet::from(expected));
    let sent = format!("{snapshot:?}");
    assert!(["shop", "reviewer", "billing", "Work as", "SECRET"].iter().all(|name| !sent.contains(name)), "{sent}");
}

#[test]
fn a_sign_or_a_budget_brings_a_snapshot_at_once_and_marks_the_agent() {
    for (config, repeats, rule) in [("", 10, "repeated_tool_call"), ("budgets.round_usd.warn = 0.035", 4, "round_usd")]
    {
        let story = Story::new();
        watch(config, &story, |watch| {
            let agent = story.session().prompt().spawn("Explore");
            repeat(&agent, repeats - 1);
            assert!(watch.after(1).is_empty(), "{rule}");
            repeat(&agent, 1);
            assert_eq!(of_agent(&watch.after(1), &agent).status.as_ref().unwrap().message, rule);
            repeat(&agent, 1);
            assert!(watch.after(10).is_empty(), "{rule} is not new");
        });
    }
}

#[test]
fn each_agent_that_passes_a_budget_brings_a_snapshot() {
    let story = Story::new();
    watch("budgets.round_usd.warn = 0.015", &story, |watch| {
        let main = story.session();
        for calls in [5, 2] {
            let agent = main.prompt().spawn("Explore");
            watch.after(20);
            repeat(&agent, calls);
            assert_eq!(of_agent(&watch.after(1), &agent).status.as_ref().unwrap().message, "round_usd");
        }
    });
}

#[test]
fn a_budget_that_stays_passed_brings_no_snapshot_in_each_later_turn() {
    for (budget, snapshots) in [("session_usd", [true, false]), ("turn_usd", [true, true])] {
        let story = Story::new();
        watch(&format!("budgets.{budget}.warn = 0.015"), &story, |watch| {
            let main = story.session();
            for expected in snapshots {
                main.prompt();
                watch.after(1);
                main.call().call();
                assert_eq!(!watch.after(1).is_empty(), expected, "{budget}");
                main.answer();
                watch.after(30);
            }
        });
    }
}

#[test]
fn a_killed_turn_gets_a_snapshot_when_it_counts_as_abandoned_and_no_more() {
    let story = Story::new();
    watch("", &story, |watch| {
        let agent = story.session().prompt().spawn("Explore");
        agent.call();
        let snapshots = (0..24).map(|_| watch.after(5 * 60)).filter(|spans| !spans.is_empty());
        let statuses: Vec<_> = snapshots.map(|spans| text(of_agent(&spans, &agent), "claude_agent.status")).collect();
        assert_eq!(statuses, ["running", "abandoned"]);
    });
}

#[test]
fn snapshots_of_a_long_turn_grow_rarer_and_stay_fresh() {
    let story = Story::new();
    let minutes: Vec<u64> = watch("notify.runaway.endless_round = false", &story, |watch| {
        let (main, began) = (story.session(), story.now());
        main.prompt();
        let step = |_| {
            main.call();
            (!watch.after(60).is_empty()).then(|| story.now().since(began).as_secs() / 60)
        };
        (0..90).filter_map(step).collect()
    });
    let pauses: Vec<u64> = minutes.windows(2).map(|pair| pair[1] - pair[0]).collect();
    assert!(pauses.is_sorted() && pauses[0] == 1 && pauses[pauses.len() - 2..] == [10, 10], "{minutes:?}");
}

#[test]
fn a_snapshot_of_many_agents_is_small_and_keeps_the_runaway() {
    let story = Story::new();
    watch("", &story, |watch| {
        let main = story.session();
        main.prompt();
        (0..300).for_each(|_| _ = main.spawn("Explore").call());
        let runaway = main.spawn("Plan").using(Default::default()).spawn("Explore");
        repeat(runaway.using(Default::default()), 10);
        let snapshot = watch.after(1);
        assert_one_tree(&snapshot);
        assert!(of_agent(&snapshot, &runaway).status.as_ref().unwrap().message.contains("repeated_tool_call"));
        assert_eq!(value(&snapshot[0], "claude_agent.omitted_agents"), Some(Value::IntValue(152)));
        assert!(snapshot.iter().map(Span::encoded_len).sum::<usize>() < 250_000);
    });
}

#[test]
fn after_an_outage_only_a_fresh_snapshot_is_sent_and_no_trace_is_named_before_it_is_taken() {
    let story = Story::new();
    watch("", &story, |watch| {
        watch.endpoint.switch_to(|_| status(503));
        let main = story.session();
        let agent = main.prompt().spawn("Explore");
        for _ in 0..10 {
            agent.call();
            assert!(watch.after(60).is_empty() && watch.named_trace(&agent).is_none());
        }
        watch.endpoint.switch_to(|_| Answer::Take);
        let snapshot = watch.after(1);
        assert_one_tree(&snapshot);
        assert_eq!(Time((snapshot[0].end_time_unix_nano / 1_000_000) as i64), story.now());

        watch.endpoint.switch_to(|_| status(503));
        agent.finish();
        main.answer();
        watch.after(60);
        assert_eq!(watch.named_trace(&agent), trace_of(&snapshot));
    });
}

#[test]
fn export_sends_no_snapshot() {
    let (story, endpoint) = (Story::new(), Endpoint::willing());
    story.session().prompt().call();
    let (rig, now) = (Rig::holding(&story.writes()), story.now() + Duration::from_secs(90));
    rig.serve(now, |serving| serving.scrape(story.now()));
    let pass = sending(&rig, &endpoint.url, now, |sender| sender.pass());
    assert_eq!((pass.sent, pass.open_turns), (0, 1));
}
