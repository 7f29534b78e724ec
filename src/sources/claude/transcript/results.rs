//! Tool results, and what those of Claude Code's own tools say about agents.

use std::borrow::Cow;

use super::{
    json::{self, Content, Object},
    line::{Block, Line, ToolUseResult},
    name, products, reply, sizes, tags,
    tool_output::STOPPED_WHILE_RUNNING,
};
use crate::model::{
    fact::{Effect, FactKind, MOST_SEARCHES, Notice, Outcome, ToolResult},
    tree::STOP_DENIAL,
    units::Key,
};

/// Returns whether the line holds any result.
pub fn read(line: &Line, kinds: &mut Vec<FactKind>) -> bool {
    let mut any = false;
    for block in line.blocks().filter(|block| block.kind.is("tool_result")) {
        any = true;
        let Some(tool) = block.tool_use_id.get() else { continue };
        let failed = block.is_error.is_set();
        let effect = match line.tool_use_result.get() {
            _ if failed => failure(line, &text_of(block).unwrap_or_default()),
            Some(result) => effect(result, block),
            None => effect_in_text(block),
        };
        kinds.push(FactKind::ToolResult(ToolResult {
            tool: Key::of(tool),
            failed,
            effect: effect.map(Box::new),
            bytes: sizes::of_result(block),
            evidence: products::evidence(line, block).map(Box::new),
        }));
        kinds.extend(line.tool_use_result.get().filter(|_| !failed).and_then(task_ending).map(FactKind::Notice));
        kinds.extend(line.tool_use_result.get().and_then(products::printed_in_background));
        if failed && block.content.is_some_and(|raw| raw.get().contains("killed while Claude Code was shutting down")) {
            kinds.push(FactKind::Ending(Outcome::Stopped));
        }
    }
    // SubagentHandback and StructuredOutput.
    if any && line.tool_ends_turn.is_set() {
        kinds.push(FactKind::Ending(Outcome::Completed));
    }
    any
}

/// Whether the user or a hook kept the tool from running or finishing, or its agent failed. In older releases only the
/// text says so.
fn failure(line: &Line, text: &str) -> Option<Effect> {
    const REFUSALS: [&str; 4] =
        ["The user doesn't want to proceed", "The user doesn't want to take this action", "PreToolUse:", STOP_DENIAL];
    const INTERRUPTIONS: [&str; 2] = ["[Request interrupted by user", "Interrupted by user"];
    let begins = |openings: &[&str]| openings.iter().any(|opening| text.starts_with(opening));
    let is_denied = line.tool_denial_kind.get().is_some() || begins(&REFUSALS);
    let (outcome, has_run) = match text {
        _ if begins(&INTERRUPTIONS) || line.tool_denial_kind.is("interrupted") => (Outcome::Stopped, true),
        _ if is_denied => (Outcome::Stopped, text.contains(STOPPED_WHILE_RUNNING)),
        _ if text.starts_with("Agent terminated early") => (Outcome::Failed, true),
        _ => return None,
    };
    let (agent, last_call, tool_calls, model) = Default::default();
    Some(Effect::Returned { agent, outcome, last_call, tool_calls, model, at_turn_limit: false, has_run })
}

/// What `TaskStop` or `TaskOutput` says of an agent. A notification need not follow.
fn task_ending(result: &ToolUseResult) -> Option<Notice> {
    let (task, outcome, stamped_at_end) = match result.task.get() {
        Some(task) if task.task_type.is("local_agent") => {
            (task.task_id.get()?, tags::outcome(task.status.get()?)?, false)
        }
        None if ["local_agent", "local_workflow"].contains(&result.stopped_type.get()?) => {
            (result.stopped_id.get()?, Outcome::Stopped, true)
        }
        _ => return None,
    };
    Some(Notice { task: name(task), outcome, stamped_at_end, ..Notice::default() })
}

/// The result's first text.
fn text_of<'b>(block: &Block<'b>) -> Option<Cow<'b, str>> {
    match json::decode::<Content<Object<Block>>>(block.content?.get()).0? {
        Content::Text(text) => Some(text),
        Content::Blocks(blocks) => json::decode(blocks.first()?.get()?.text?.get()).0,
    }
}

fn effect(result: &ToolUseResult, block: &Block) -> Option<Effect> {
    if let Some(run) = result.run_id.get().filter(|_| result.task_type.is("local_workflow")) {
        let (task, workflow) = (result.task_id.get().map(name), result.workflow_name.get().map(name));
        return Some(Effect::Workflow { run: name(run), task, name: workflow });
    }
    if let Some(task) = result.background_task_id.get() {
        return Some(Effect::Backgrounded { task: name(task) });
    }
    if let Ok(count @ 1..=MOST_SEARCHES) = u16::try_from(result.search_count.count()) {
        return Some(Effect::Searched { count });
    }
    let model = result.resolved_model.get().map(name);
    let agent = result.agent_id.get().or(result.teammate_id.get()).map(name);
    match (result.status.get(), agent) {
        (Some("async_launched" | "forked" | "teammate_spawned"), Some(agent)) => Some(Effect::Launched {
            agent,
            in_pane: result.is_splitpane.is_set(),
            teammate: result.status.is("teammate_spawned"),
            model,
        }),
        // 1.0 gives neither a status nor an id.
        (status, agent)
            if (status == Some("completed") && agent.is_some()) || result.total_tool_use_count.0.is_some() =>
        {
            Some(Effect::Returned {
                agent,
                outcome: tags::outcome_of_answer(&text_of(block).unwrap_or_default()),
                last_call: result.usage.get().map(reply::counts).filter(|last| last.is_plausible()),
                tool_calls: result.total_tool_use_count.0.map(|count| count as u32),
                model,
                at_turn_limit: result.turn_limit.is_some(),
                has_run: true,
            })
        }
        _ => sent(result),
    }
}

fn sent(result: &ToolUseResult) -> Option<Effect> {
    let agent = result.resumed_agent_id.get().or(result.pin.get().and_then(|pin| pin.id.get()));
    Some(Effect::Sent {
        delivered: result.success.0?,
        agent: agent.map(name),
        woke: result.resumed_agent_id.get().is_some(),
        // Mail within a team has an id too, but the recipient's line does not repeat it.
        receipt: result.msg_id.get().filter(|_| result.routing.is_none()).map(Key::of),
    })
}

/// Waited-for agents' files leave `toolUseResult` out. SendMessage's text is the same JSON.
fn effect_in_text(block: &Block) -> Option<Effect> {
    let raw = block.content?.get();
    if raw.len() > 64 * 1024 || !raw.contains(r#"\"success\""#) {
        return None;
    }
    let text = text_of(block)?;
    let result: Object<ToolUseResult> = json::decode(&text);
    sent(result.get()?)
}
