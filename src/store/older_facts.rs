//! Fills in what older versions of the stored facts lack, as far as that needs no transcript: those may be gone.

use crate::{
    base::clock,
    model::fact::{Aim, Batch, Effect, FactKind, Finish, Speaker, Stop, ToolKind, ToolResult, mcp_server},
    sources::{self, claude},
};

/// Versions 1 and 2 hold only Claude Code's facts.
pub fn complete(batch: &mut Batch, version: u8) {
    if version < 2 {
        correct_version_1(batch);
    }
    for fact in &mut batch.facts {
        if let FactKind::ToolResult(ToolResult { failed: true, effect: effect @ None, .. }) = &mut fact.kind {
            *effect = Some(Box::new(Effect::MaybeDenied));
        }
        let FactKind::Reply(reply) = &mut fact.kind else { continue };
        for tool in &mut reply.tools {
            tool.kind = claude::tool_kind(&tool.name);
            tool.aim = (tool.kind == ToolKind::Shell).then(|| Box::new(Aim::Unknown));
            tool.server = mcp_server(&tool.name).map(Into::into);
        }
    }
}

fn correct_version_1(batch: &mut Batch) {
    let is_compaction = batch.agent.as_deref().is_some_and(claude::is_compactor);
    let dates = sources::plausible_dates(clock::now());
    for fact in &mut batch.facts {
        fact.time.take_if(|time| !dates.contains(*time));
        if is_compaction {
            fact.speaker = Speaker::Compactor;
        }
        match &mut fact.kind {
            kind if !kind.is_plausible() => *kind = FactKind::Nothing,
            FactKind::Reply(reply) if reply.stop == Stop::Paused => reply.finish = Some(Finish::ToolUse),
            FactKind::Reply(reply) if reply.stop == Stop::Answered => reply.finish = Some(Finish::EndTurn),
            FactKind::ToolResult(result) => match result.effect.as_deref_mut() {
                Some(Effect::Launched { agent, in_pane, teammate, .. }) => *teammate = *in_pane || agent.contains('@'),
                Some(Effect::Returned { last_call, .. }) => _ = last_call.take_if(|last| !last.is_plausible()),
                _ => {}
            },
            _ => {}
        }
    }
}
