//! The files that are one JSON document, and are replaced as a whole.

use super::{
    FileKind, Role,
    json::{self, Fields, Flag, Loose, Number, Object, Text, fields},
    name, parse_time, plausible_dates, records, tags,
};
use crate::model::{
    fact::{Batch, CodingAgent, Fact, FactKind, Listed, Outcome, Profile, Speaker},
    units::{Key, Time, Window},
};

fields! {
    struct Document<'a> {
        "agentType" agent_type: Text<'a>,
        "spawnedAgentType" spawned_agent_type: Text<'a>,
        "taskKind" task_kind: Text<'a>,
        "isBuiltIn" is_built_in: Flag,
        "description" description: Text<'a>,
        "name" name: Text<'a>,
        "toolUseId" tool_use_id: Text<'a>,
        "parentAgentId" parent_agent_id: Text<'a>,
        "requestShape" request_shape: Text<'a>,
        "workflowPhase" workflow_phase: Text<'a>,
        "workflowName" workflow_name: Text<'a>,
        "timestamp" timestamp: Text<'a>,
        "status" status: Text<'a>,
        "phases" phases: Loose<Vec<Object<Phase<'a>>>>,
        "workflowProgress" workflow_progress: Loose<Vec<Object<Progress<'a>>>>,
    }

    struct Progress<'a> {
        "agentId" agent_id: Text<'a>,
        "agentType" agent_type: Text<'a>,
        "label" label: Text<'a>,
        "phaseTitle" phase_title: Text<'a>,
        "model" model: Text<'a>,
        "state" state: Text<'a>,
        "startedAt" started_at: Number,
        "durationMs" duration_ms: Number,
        "toolCalls" tool_calls: Number,
        "tokens" tokens: Number,
        "promptPreview" task: Text<'a>,
        "resultPreview" answer: Text<'a>,
        "error" error: Text<'a>,
    }

    struct Phase<'a> {
        "title" title: Text<'a>,
    }
}

/// `None` if it is no JSON object.
pub fn read_document(role: &Role, file_name: &str, bytes: &[u8], written: Time) -> Option<Batch> {
    let kinds = if let FileKind::WorkflowScript(end) = role.kind {
        vec![FactKind::Workflow {
            name: file_name.get(..end).map(name),
            ended: None,
            outcome: None,
            phases: Vec::new(),
        }]
    } else {
        let text = records::decode(bytes);
        let Fields(document) = json::decode::<Fields<Document>>(text.trim_start_matches('\u{feff}')).0?;
        match role.kind {
            FileKind::Profile => vec![FactKind::Profile(profile(&document))],
            _ => summary(&document, plausible_dates(written)),
        }
    };
    let fact = |kind| Fact { line: Key::default(), time: None, offset: 0, speaker: Speaker::Owner, kind };
    Some(Batch {
        coding_agent: CodingAgent::ClaudeCode,
        session: name(role.session.as_ref()?),
        agent: role.agent.clone(),
        run: role.run.clone(),
        facts: kinds.into_iter().map(fact).collect(),
    })
}

/// The start of an agent's task or answer in a workflow's summary, by one of [`Listed::text_keys`].
pub fn listed_text(bytes: &[u8], key: Key) -> Option<String> {
    let text = records::decode(bytes);
    let Fields(run) = json::decode::<Fields<Document>>(text.trim_start_matches('\u{feff}')).0?;
    run.workflow_progress.items().iter().filter_map(Object::get).find_map(|entry| {
        let texts = [entry.task.get(), entry.answer.get().or(entry.error.get())];
        let (_, text) = Listed::text_keys(entry.agent_id.get()?).into_iter().zip(texts).find(|&(own, _)| own == key)?;
        Some(text.unwrap_or_default().to_owned())
    })
}

fn summary(run: &Document, dates: Window) -> Vec<FactKind> {
    let workflow = FactKind::Workflow {
        name: run.workflow_name.get().map(name),
        ended: run.timestamp.get().and_then(|stamp| parse_time(stamp, dates)),
        outcome: run.status.get().and_then(tags::outcome),
        phases: run.phases.items().iter().filter_map(|phase| phase.get()?.title.get()).take(100).map(name).collect(),
    };
    let agents = run.workflow_progress.items().iter().filter_map(|entry| listed_agent(entry.get()?, dates));
    [workflow].into_iter().chain(agents.flatten()).collect()
}

/// `None` for a phase, and for an agent that never started.
fn listed_agent(entry: &Progress, dates: Window) -> Option<[FactKind; 2]> {
    let agent = name(entry.agent_id.get()?);
    let time = |millis: Option<f64>| millis.map(|millis| Time(millis as i64)).filter(|&time| dates.contains(time));
    let outcome = match entry.state.get() {
        Some("done") => Some(Outcome::Completed),
        Some("error") => Some(Outcome::Failed),
        _ => None,
    };
    let listed = Listed {
        agent_type: entry.agent_type.get().map(name),
        model: entry.model.get().map(name),
        start: time(entry.started_at.0),
        end: time(entry.started_at.0.zip(entry.duration_ms.0).map(|(start, length)| start + length)),
        tool_calls: entry.tool_calls.0.map(|count| count as u32),
        context_tokens: entry.tokens.0.map(|count| count as u32),
    };
    let (label, phase) = (entry.label.get().map(name), entry.phase_title.get().map(name));
    Some([
        FactKind::Journal { agent: agent.clone(), label, phase, outcome },
        FactKind::Listed { agent, listed: listed.into() },
    ])
}

fn profile(meta: &Document) -> Profile {
    // A teammate's `agentType` is its name, and `isBuiltIn` is false whatever it is.
    let is_teammate = meta.task_kind.is("in_process_teammate");
    Profile {
        inherits_tier_until: None,
        agent_type: if is_teammate { meta.spawned_agent_type.get() } else { meta.agent_type.get() }.map(name),
        builtin: meta.is_built_in.0.filter(|_| !is_teammate),
        description: meta.description.get().map(name),
        name: meta.name.get().map(name),
        tool: meta.tool_use_id.get().map(Key::of),
        parent: meta.parent_agent_id.get().map(name),
        phase: meta.workflow_phase.get().map(name),
        waited_for: meta.request_shape.is("foreground"),
    }
}
