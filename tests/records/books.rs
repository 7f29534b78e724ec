//! An endpoint that keeps usage records, and reads them as the team's server does.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
};

use claude_agent_exporter::{
    base::Secret,
    engine::running_total,
    export::{
        delivery::{Deliver, Pass, Sender},
        otlp::{Client, Signal},
        records::UsageRecords,
    },
    model::units::{Money, Time},
};
use opentelemetry_proto::tonic::{
    collector::logs::v1::ExportLogsServiceRequest, common::v1::any_value, logs::v1::LogRecord,
};
use prost::Message;
use serde_json::{Value, json};

use crate::support::{
    Conversation, Rig, Truth,
    endpoint::{Answer, Endpoint},
};

/// Its attributes without `claude_agent.`, and its `time` in milliseconds.
pub type Row = BTreeMap<String, Value>;

pub struct Books {
    pub endpoint: Endpoint,
    rows: Arc<Mutex<Vec<Row>>>,
}

impl Books {
    pub fn new() -> Books {
        let books = Books { endpoint: Endpoint::willing(), rows: Arc::default() };
        books.answer_with(Answer::Take);
        books
    }

    /// It keeps the records whatever it answers.
    pub fn answer_with(&self, answer: Answer) {
        let rows = self.rows.clone();
        self.endpoint.switch_to(move |request| {
            let resources = ExportLogsServiceRequest::decode(&request.body[..]).unwrap().resource_logs;
            let scopes = resources.into_iter().flat_map(|resource| resource.scope_logs);
            rows.lock().unwrap().extend(scopes.flat_map(|scope| scope.log_records).map(row));
            answer.clone()
        });
    }

    /// Reads what is new and sends it, as a process that has just started.
    pub fn take_from(&self, rig: &Rig, now: Time) -> Pass {
        rig.look(now, |history| self.sender(rig).pass(history, Time(0)).unwrap())
    }

    pub fn sender(&self, rig: &Rig) -> Sender<UsageRecords> {
        let mut settings = rig.settings.clone();
        settings.options.otlp.logs_endpoint = Some(Secret(self.endpoint.url.clone()));
        settings.options.otlp.timeout = Some("60s".parse().unwrap());
        let client = Client::new(settings.endpoint(Signal::Logs).unwrap().unwrap()).unwrap();
        Sender::new(UsageRecords::new(settings.span_style()), client)
    }

    pub fn all(&self) -> Vec<Row> {
        self.rows.lock().unwrap().clone()
    }

    /// The highest revision of each id, without the withdrawn ones, and without what tells revisions apart.
    pub fn latest(&self) -> Vec<Row> {
        self.assert_shortcuts_hold();
        let mut latest: BTreeMap<String, Row> = BTreeMap::new();
        for row in self.all() {
            let known = latest.entry(row["record_id"].to_string()).or_insert(row.clone());
            assert_eq!(known["time"], row["time"], "the revisions of an id have one time");
            if known["revision"].as_i64() < row["revision"].as_i64() {
                *known = row;
            }
        }
        let mut rows: Vec<Row> = latest.into_values().filter(|row| row["kind"] != "withdrawn").collect();
        for row in &mut rows {
            row.retain(|name, _| !["revision", "revision_id", "replaces"].contains(&name.as_str()));
        }
        rows
    }

    /// Readers skip rows by `replaces` and `withdraws`, which must never change what counts.
    fn assert_shortcuts_hold(&self) {
        let rows = self.all();
        let by_revision: BTreeMap<_, _> = rows.iter().map(|row| (row["revision_id"].to_string(), row)).collect();
        let work = rows.iter().filter(|row| row["kind"] == "turn" || row["kind"] == "round");
        let work: BTreeSet<_> = work.map(|row| row["record_id"].to_string()).collect();
        for row in &rows {
            let namesake = by_revision[&row["revision_id"].to_string()];
            assert_eq!((&namesake["record_id"], &namesake["revision"]), (&row["record_id"], &row["revision"]));
            if let Some(replaced) = row.get("replaces").and_then(|replaced| by_revision.get(&replaced.to_string())) {
                assert_eq!(replaced["record_id"], row["record_id"]);
                assert!(replaced["revision"].as_i64() < row["revision"].as_i64());
            }
            assert!(!(row.contains_key("withdraws") && work.contains(&row["record_id"].to_string())));
        }
    }

    pub fn cost(&self) -> Money {
        self.latest().iter().map(cost).sum()
    }

    #[track_caller]
    pub fn assert_hold(&self, truth: Truth) {
        let rows = self.latest();
        let calls: u64 = rows.iter().map(|row| row["calls"].as_u64().unwrap()).sum();
        let (remainders, work): (Vec<&Row>, Vec<&Row>) = rows.iter().partition(|row| row["kind"] == "remainder");
        let [work, remainders] = [work, remainders].map(|rows| rows.into_iter().map(cost).sum::<Money>());
        assert_eq!((calls, work, remainders), (truth.calls, truth.cost, truth.unattributed));
    }
}

/// Writes what the story has added, and gives the store the story's whole bill as the session's running total.
pub fn show_running_total(rig: &Rig, main: &Conversation) {
    show_total_since(rig, main, Truth::default());
}

/// The same for a process that began when the story had cost `before`.
pub fn show_total_since(rig: &Rig, main: &Conversation, before: Truth) {
    rig.write(&main.wait(1).story.new_writes());
    let (transcript, truth) = (rig.claude_dir().join(main.path()), main.story.truth());
    let (session, bill) = (transcript.file_stem().unwrap().to_str().unwrap(), truth.cost + truth.unattributed);
    running_total::record(
        &rig.settings.setup(),
        &transcript,
        session,
        bill - before.cost - before.unattributed,
        main.story.now(),
    )
    .unwrap();
}

pub fn cost(row: &Row) -> Money {
    Money::from_usd(row["cost_usd"].as_f64().unwrap())
}

fn row(record: LogRecord) -> Row {
    let trace: String = record.trace_id.iter().map(|byte| format!("{byte:02x}")).collect();
    let attributes = record.attributes.into_iter().map(|attribute| {
        let value = match attribute.value.unwrap().value.unwrap() {
            any_value::Value::StringValue(text) => json!(text),
            any_value::Value::IntValue(number) => json!(number),
            any_value::Value::DoubleValue(number) => json!(number),
            any_value::Value::BoolValue(flag) => json!(flag),
            other => panic!("{other:?}"),
        };
        (attribute.key.trim_start_matches("claude_agent.").to_owned(), value)
    });
    attributes
        .chain([("time".into(), json!(record.time_unix_nano / 1_000_000)), ("trace".into(), json!(trace))])
        .collect()
}
