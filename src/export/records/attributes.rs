//! Writes a record as an OTLP log record. Every name that a user chose goes through `--content`.

use itertools::Itertools;
use opentelemetry_proto::tonic::{
    common::v1::{AnyValue, any_value::Value},
    logs::v1::{LogRecord, SeverityNumber},
};
use serde_json::json;

use super::{
    cutting::{Subject, UsageRecord},
    labels::Labels,
    revision::Revision,
};
use crate::{
    export::{otlp::attribute, traces::Style},
    model::{
        causes::Cause,
        tree::{NONE, Owner, Tree},
        units::{Key, Money, Time},
    },
    view::usage_record::{self as name, quarter},
};

/// A log record that still lacks its revision.
pub struct Draft(pub LogRecord);

impl Draft {
    /// `definition` is the version of its agent's definition.
    pub fn of(tree: &Tree, record: &UsageRecord, definition: Option<Key>, labels: &Labels, style: &Style) -> Draft {
        let kind = match record.subject {
            Subject::Work(Owner::Turn(_)) => "turn",
            Subject::Work(Owner::Round(_)) => "round",
            Subject::Remainder(_) if record.share.spend == Default::default() => {
                let mut draft = Draft::withdrawn(record.id, record.time);
                draft.text(name::WITHDRAWS, Some(name::REMAINDER));
                return draft;
            }
            Subject::Remainder(_) => name::REMAINDER,
            Subject::Copy => return Draft::withdrawn(record.id, record.time),
        };
        let mut draft = Draft::new(record.id, record.time, kind, record.share.spend.cost);
        labels.iter().for_each(|(key, value)| draft.text(key, Some(value)));
        draft.add_names(tree, record, style);
        if let Subject::Work(owner) = record.subject {
            draft.add_work(tree, owner, style);
        }
        draft.text(name::DEFINITION, definition);
        draft.add_figures(tree, record, style);
        draft
    }

    pub fn withdrawn(id: Key, time: Time) -> Draft {
        Draft::new(id, time, name::WITHDRAWN, Money::ZERO)
    }

    /// `last` is the revision that this store gave the id last.
    pub fn with(mut self, id: Key, revision: Revision, last: Option<Revision>) -> LogRecord {
        let revision_id = |revision: Revision| id.and(revision.0).0;
        self.add(name::REVISION, Value::IntValue(revision.0 as i64));
        self.text(name::REVISION_ID, Some(revision_id(revision)));
        self.text(name::REPLACES, last.filter(|&last| last < revision).map(revision_id));
        self.0
    }

    fn new(id: Key, time: Time, kind: &str, cost: Money) -> Draft {
        let mut draft = Draft(LogRecord {
            time_unix_nano: quarter(time).0.max(0) as u64 * 1_000_000,
            event_name: name::EVENT.into(),
            severity_number: SeverityNumber::Info.into(),
            body: Some(AnyValue { value: Some(Value::StringValue(format!("{kind} {cost}"))) }),
            ..LogRecord::default()
        });
        // In digits, since VictoriaLogs finds the repeats among numbers in half the time.
        draft.text(name::ID, Some(id.0));
        draft.text(name::KIND, Some(kind));
        draft.add(name::COST, Value::DoubleValue(cost.usd()));
        draft
    }

    fn add_names(&mut self, tree: &Tree, record: &UsageRecord, style: &Style) {
        let (session, share, content) = (&tree.sessions[record.session], &record.share, style.content);
        self.text(name::CODING_AGENT, Some(session.coding_agent.name()));
        self.text(name::PROJECT, Some(content.name(&session.project)));
        self.text(name::REPOSITORY, Some(content.name(session.repository.as_deref().unwrap_or(NONE))));
        self.text(name::PULL_REQUEST, share.pull_request.as_ref().map(|pull_request| content.name(pull_request)));
        self.text(name::SESSION, Some(&session.id));
        self.text(name::AGENT_TYPE, Some(content.agent_type(session.coding_agent, &share.agent_type)));
        self.text(name::ORIGIN, Some(&share.origin));
        self.text(name::MODEL, Some(&share.model));
        self.text(name::SKILL, share.skill.as_ref().map(|skill| content.name(skill)));
        if content.allows_titles() {
            self.text(name::TITLE, session.title.as_ref());
            self.text(name::BRANCH, share.branch.as_ref());
        }
    }

    fn add_work(&mut self, tree: &Tree, owner: Owner, style: &Style) {
        let turn = &tree.turns[tree.turn_of(owner)];
        self.0.trace_id = style.parent.map_or(turn.trace_id(), |parent| parent.trace).to_be_bytes().into();
        self.text(name::TURN, Some(turn.work.key));
        self.count(name::TURN_NUMBER, turn.number as u64);
        self.add(name::TURN_START, Value::IntValue(turn.work.start.0));
        if let Some(session) = tree.later_session_of(owner) {
            self.text(name::TURN_SESSION, Some(&session.id));
            self.text(name::TURN_SESSION_TITLE, session.title.as_ref().filter(|_| style.content.allows_titles()));
        }
        self.text(name::STATUS, Some(tree.work(owner).status.name()));
        if let Some(agent) = tree.agent_of(tree.party(owner)) {
            self.text(name::AGENT, Some(style.content.agent_id(&agent.id)));
            self.text(name::TASK, style.content.description(agent.description.as_deref()));
        }
    }

    fn add_figures(&mut self, tree: &Tree, record: &UsageRecord, style: &Style) {
        let (share, spend) = (&record.share, record.share.spend);
        self.add(name::INCOMPLETE, Value::BoolValue(record.is_incomplete(tree)));
        self.count(name::CALLS, spend.calls);
        for (kind, tokens) in spend.tokens.by_kind() {
            self.count(&format!("{}{kind}", name::TOKENS), tokens);
        }
        let rare = [
            (name::COMMITS, record.produced.commits),
            (name::LINES_ADDED, record.produced.lines.added),
            (name::LINES_REMOVED, record.produced.lines.removed),
            (name::PARTIAL_CALLS, spend.partial_calls),
            (name::UNDERPRICED_CALLS, spend.underpriced_calls),
            (name::MISSING_CALLS, spend.missing_calls),
            (name::UNPRICED_TOKENS, spend.unpriced_tokens),
            (name::ABSENT_ROUNDS, spend.absent_rounds),
            (name::LACKS_SIDE_CALLS, record.lacks_side_calls.into()),
        ];
        rare.into_iter().filter(|&(_, count)| count > 0).for_each(|(key, count)| self.count(key, count));
        for (kind, cost) in share.token_costs.by_kind() {
            self.cost(name::TOKEN_COST, kind, cost);
        }
        for &cause in Cause::ALL {
            self.cost(name::CAUSE_COST, cause.name(), share.causes.of(cause));
        }
        if let Subject::Remainder(_) = record.subject {
            self.cost(name::CAUSE_COST, "unattributed", spend.cost);
        }
        let causes = share.causes.iter().map(|(attribution, cost)| {
            let (cause, detail) = (attribution.cause.name(), attribution.detail.as_ref());
            let detail = detail.map(|detail| style.content.detail(tree.coding_agent(), cause, detail));
            // serde_json would write a small cost with an exponent, which VictoriaLogs does not add up.
            let (detail, usd) = (json!(detail.unwrap_or_default()), cost.usd());
            format!(r#"{{"cause":"{cause}","detail":{detail},"cost_usd":{usd}}}"#)
        });
        self.text(name::CAUSES, (!share.causes.is_empty()).then(|| format!("[{}]", causes.format(","))));
    }

    fn text(&mut self, key: &str, value: Option<impl ToString>) {
        self.0.attributes.extend(value.map(|value| attribute(key, Value::StringValue(value.to_string()))));
    }

    fn count(&mut self, key: &str, count: u64) {
        self.add(key, Value::IntValue(count.try_into().unwrap_or(i64::MAX)));
    }

    fn cost(&mut self, prefix: &str, part: &str, cost: Money) {
        if cost > Money::ZERO {
            self.add(&format!("{prefix}{part}"), Value::DoubleValue(cost.usd()));
        }
    }

    fn add(&mut self, key: &str, value: Value) {
        self.0.attributes.push(attribute(key, value));
    }
}
