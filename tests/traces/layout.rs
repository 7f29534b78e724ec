//! Turns that are spread over two traces: for people, and to leave room under a parent.

use std::collections::{BTreeMap, BTreeSet};

use claude_agent_exporter::{
    export::traces::{Style, Tracer, Turns},
    model::units::Money,
};
use insta::assert_snapshot;
use opentelemetry::{SpanId, trace::SpanKind};
use opentelemetry_proto::tonic::{common::v1::any_value::Value, trace::v1::Span};
use opentelemetry_sdk::trace::SpanData;
use prost::Message;

use super::spans::{assert_whole, attribute, of_kinds, two_turns};
use crate::{
    delivery::sending::{backlog, feeding, sending},
    support::{Rig, Story, endpoint::Endpoint, faults::generated},
};

const READABLE: &str = "traces.readable_span_names = true\nlabels.user = 'ada'";

/// Each span with its service.
fn readable(story: &Story, config: &str) -> Vec<(String, SpanData)> {
    let mut rig = Rig::holding(&story.writes());
    rig.configure(&format!("{READABLE}\n{config}"));
    let (style, mut spans) = (rig.settings.span_style(), Vec::new());
    for tree in &rig.trees(story.after(60)) {
        let tracer = Tracer::new(tree, &style);
        for plan in tree.turns.keys().map(|turn| tracer.plan(turn)) {
            let span = |node| (tracer.service(&plan, node).to_string(), tracer.span(&plan, node));
            spans.extend((0..plan.nodes.len()).map(span));
        }
    }
    spans
}

/// The rows as Jaeger orders them.
fn rows(spans: &[(String, SpanData)], parent: SpanId, depth: usize) -> Vec<String> {
    let mut children: Vec<_> = spans.iter().filter(|(_, span)| span.parent_span_id == parent).collect();
    children.sort_by_key(|(_, span)| span.start_time);
    let with_children = |(service, span): &(String, SpanData)| {
        let links: String = span.links.iter().map(|link| format!(", {}", link.attributes[0].value)).collect();
        let row = format!("{}[{service}] {}{links}", "  ".repeat(depth), span.name);
        [vec![row], rows(spans, span.span_context.span_id(), depth + 1)].concat()
    };
    children.into_iter().flat_map(with_children).collect()
}

#[test]
fn the_view_for_people() {
    assert_snapshot!(rows(&readable(&two_turns().story, ""), SpanId::INVALID, 0).join("\n"));
}

#[test]
fn the_view_for_people_is_as_whole_as_the_default() {
    for story in (0..8).map(generated) {
        let spans: Vec<SpanData> = readable(&story, "").into_iter().map(|(_, span)| span).collect();
        assert_whole(&spans, &story.truth());
    }
}

#[test]
fn seven_agents_take_nine_rows_and_their_calls_add_no_names() {
    let main = Story::new().session();
    main.prompt();
    for number in 0..7 {
        let agent = main.call().spawn(["Explore", "Plan"][number % 2]);
        (0..35).fold(&agent, |agent, _| agent.call()).finish();
    }
    let spans = readable(&main.answer().story, "");
    let own = spans[0].1.span_context.trace_id();
    assert_eq!(spans.iter().filter(|(_, span)| span.span_context.trace_id() == own).count(), 9);

    let spans: Vec<SpanData> = spans.into_iter().map(|(_, span)| span).collect();
    let names: BTreeSet<_> = of_kinds(&spans, &["call", "tool", "calls"]).map(|span| &*span.name).collect();
    assert_eq!(names, BTreeSet::from(["calls", "chat claude-opus-5-6", "execute_tool Agent", "execute_tool Read"]));
    for agent in of_kinds(&spans, &["agent"]) {
        let link = agent.links[0].span_context.span_id();
        let call = of_kinds(&spans, &["call"]).find(|call| call.span_context.span_id() == link).unwrap();
        assert_eq!(attribute(call, "claude_agent.id"), attribute(agent, "claude_agent.id"));
    }
}

#[test]
fn jaeger_and_tempo_find_the_same_edges_between_agent_types() {
    let spans = readable(&two_turns().story, "");
    let by_id: BTreeMap<_, _> = spans.iter().map(|one| (one.1.span_context.span_id().to_bytes(), one)).collect();
    let edges = |counts: fn(&SpanData, &SpanData) -> bool| -> BTreeSet<(&str, &str)> {
        let pairs = spans.iter().filter_map(|child| Some((*by_id.get(&child.1.parent_span_id.to_bytes())?, child)));
        let pairs = pairs.filter(|(parent, child)| parent.0 != child.0 && counts(&parent.1, &child.1));
        pairs.map(|(parent, child)| (&*parent.0, &*child.0)).collect()
    };
    let spawns = [("main", "reviewer"), ("reviewer", "Explore")];
    assert_eq!(edges(|_, _| true), spawns.into_iter().chain([("claude-agents", "main")]).collect());
    let is_request = |parent: &SpanData, child: &SpanData| {
        (&parent.span_kind, &child.span_kind) == (&SpanKind::Client, &SpanKind::Server)
    };
    assert_eq!(edges(is_request), spawns.into());
}

#[test]
fn a_turn_that_went_out_under_the_default_names_gets_no_stray_spans_later() {
    let ((mut rig, now, spans), endpoint) = (backlog(&generated(1)), Endpoint::willing());
    sending(&rig, &endpoint.url, now, |sender| sender.pass());
    crate::store::stores::sql(&rig, "DELETE FROM progress");
    rig.configure(READABLE);
    sending(&rig, &endpoint.url, now, |sender| sender.pass());
    endpoint.assert_took_once_each(spans);
}

/// The spans in the parent's trace and the others, from a job with a store of its own.
fn below_a_parent(story: &Story, config: &str) -> (Vec<Span>, Vec<Span>) {
    on_machine(tempfile::tempdir().unwrap().path(), story, config)
}

fn on_machine(state_dir: &std::path::Path, story: &Story, config: &str) -> (Vec<Span>, Vec<Span>) {
    let (mut rig, now, endpoint) = (Rig::holding(&story.writes()), story.after(60), Endpoint::willing());
    crate::support::faults::settled(&rig, story.now());
    rig.configure(config);
    let parent = format!("00-{:032x}-{:016x}-01", 7, 9).parse().ok();
    let feed = Turns::new(Style { parent, ..rig.settings.span_style() }).sharing_room(state_dir);
    feeding(&rig, feed, &endpoint.url, now, |sender| sender.pass());
    let taken = endpoint.seen().taken.clone();
    taken.into_iter().partition(|span| span.trace_id == 7u128.to_be_bytes())
}

#[test]
fn a_small_job_lies_whole_in_the_parents_trace() {
    let main = Story::new().session();
    for _ in 0..3 {
        main.prompt().spawn_and_wait("Explore").call().answer().report("completed");
        main.answer().wait(30);
    }
    let (shared, linked) = below_a_parent(&main.story, "");
    assert_eq!((shared.len(), linked.len()), (Rig::holding(&main.story.writes()).spans(main.story.after(60)).len(), 0));
    assert_eq!(shared.iter().filter(|span| span.parent_span_id == 9u64.to_be_bytes()).count(), 3);
}

#[test]
fn a_large_job_takes_little_of_the_parents_trace_and_links_to_the_rest() {
    let padded = format!("labels.padding = '{}'\n", "x".repeat(8000));
    for (story, config) in [(generated(1), padded.clone()), (generated(2), padded + READABLE)] {
        let ((shared, linked), truth) = (below_a_parent(&story, &config), story.truth());
        let turns = shared.iter().filter(|span| span.parent_span_id == 9u64.to_be_bytes()).count();
        assert_eq!(turns as u64, truth.turns);
        assert!(shared.iter().map(Message::encoded_len).sum::<usize>() < 200_000 + turns * 10_000);
        assert!(linked.iter().any(|span| span.links.iter().any(|link| link.trace_id == 7u128.to_be_bytes())));

        let all = || shared.iter().chain(&linked);
        let ids: BTreeSet<_> = all().map(|span| (&span.trace_id, &span.span_id)).collect();
        let leads_somewhere =
            |span: &Span| span.links.iter().all(|link| ids.contains(&(&link.trace_id, &link.span_id)));
        let has_parent =
            |span: &Span| span.parent_span_id.is_empty() || ids.contains(&(&span.trace_id, &span.parent_span_id));
        assert!(all().all(leads_somewhere) && linked.iter().all(has_parent));
        let costs = all().flat_map(|span| &span.attributes).filter(|pair| pair.key == "claude_agent.cost_usd");
        let cost = costs.map(|pair| match pair.value.clone().unwrap().value {
            Some(Value::DoubleValue(usd)) => Money::from_usd(usd),
            other => panic!("{other:?}"),
        });
        let plain = Rig::holding(&story.writes()).spans(story.after(60));
        let plain = plain.iter().filter_map(|span| attribute(span, "claude_agent.cost_usd"));
        assert_eq!(cost.sum::<Money>(), plain.map(|usd| Money::from_usd(usd.parse().unwrap())).sum());
    }
}

#[test]
fn turns_beyond_a_jobs_part_of_the_parents_trace_are_traces_that_link_to_the_parent() {
    let main = Story::new().session();
    (0..330).for_each(|_| _ = main.prompt().answer().wait(30));
    let (shared, linked) = below_a_parent(&main.story, "");
    let to_parent = |span: &&Span| span.links.iter().any(|link| link.span_id == 9u64.to_be_bytes());
    let (in_parent, beyond) = (
        shared.iter().filter(|span| span.parent_span_id == 9u64.to_be_bytes()),
        linked.iter().filter(to_parent).count(),
    );
    assert!(beyond > 0 && shared.iter().map(Message::encoded_len).sum::<usize>() < 1_000_000);
    assert_eq!(in_parent.count() + beyond, 330);
}

#[test]
fn the_jobs_of_one_machine_share_its_part_of_the_parents_trace() {
    let (machine, padded) = (tempfile::tempdir().unwrap(), format!("labels.padding = '{}'", "x".repeat(40_000)));
    let jobs: Vec<Story> = (0..30).map(|seed| Story::beginning(Story::new().now(), seed)).collect();
    let send = |job: &Story| on_machine(machine.path(), job, &padded);
    let sent: Vec<_> = jobs.iter().map(|job| send(&job.session().prompt().call().answer().story)).collect();
    let shared: usize = sent.iter().flat_map(|(shared, _)| shared).map(Message::encoded_len).sum();
    assert!((500_000..1_000_000).contains(&shared), "{shared}");
    assert!(sent[0].1.is_empty() && sent[29].0.is_empty() && sent[29].1.len() == sent[0].0.len());
    assert_eq!(send(&jobs[0]).0.len(), sent[0].0.len(), "a turn that is sent again keeps its place");
}
