//! Tool calls and their results. A script counts as one, and so does each tool that it calls.

use serde::{Deserialize, Serialize};

use super::{Rollout, Stamp, agents, guardian};
use crate::{
    model::{
        fact::{
            Aim, Effect, Evidence, FactKind, Intent, Recipient, ToolKind, ToolResult, ToolRole, ToolUse, mcp_server,
        },
        units::{Key, Str},
    },
    sources::{
        codex::{
            line::{self, Item, ItemKind, Payload},
            products, text, tools,
        },
        json::Raw,
        name,
    },
};

/// Bounds the state of a file whose tool calls have no outputs.
const MOST_RUNNING: usize = 256;

#[derive(Serialize, Deserialize)]
pub struct Running {
    key: Key,
    name: Str,
    /// What its item has said. Older releases write none, and only the output tells.
    outcome: Option<Outcome>,
    /// For a script, the agent that it writes to, until an item has shown that.
    writes_to: Option<Recipient>,
    uses_git: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Outcome {
    pub failed: bool,
    pub effect: Option<Effect>,
}

impl Rollout {
    pub(super) fn tool_call(&mut self, stamp: Stamp, call: &Payload) {
        let (tool, input) = (tools::name_in(call), call.tool_input());
        let id = call.tool_id().map_or_else(|| stamp.line.to_string().into(), name);
        let (key, intent) = (Key::of(&id), agents::intent(&self.state.thread, &tool, input));
        let stamp = Stamp { line: key, ..stamp };
        let aim = products::aim(&tool, input, self.state.thread.directory.as_deref());
        let (uses_git, bytes) = (matches!(aim, Some(Aim::Git { .. })), input.len().try_into().unwrap_or(u32::MAX));
        let role = if tools::only_waits(&tool, input) { ToolRole::Wait } else { ToolRole::Step };
        self.add_output(
            stamp,
            Some(ToolUse { aim: aim.map(Box::new), role, ..tool_use(id, &tool, input, intent) }),
            bytes,
        );
        if let Some(time) = stamp.time.filter(|_| self.state.thread.has_nameless_guardian) {
            guardian::keys_of_call(&self.state.thread, input, time)
                .for_each(|key| self.add(stamp, FactKind::Awaits(key)));
        }
        if call.call.get().is_none() {
            let effect = ["web_search", "image_generation"].contains(&&*tool).then_some(Effect::MayHaveFee);
            return self.add_result(stamp, key, Outcome { failed: false, effect }, 0, None);
        }
        let writes_to =
            (tool == tools::SCRIPT).then(|| agents::recipient_in_script(&self.state.thread, input)).flatten();
        self.state.running.truncate(MOST_RUNNING);
        self.state.running.push(Running { key, name: tool, outcome: None, writes_to, uses_git });
    }

    pub(super) fn tool_output(&mut self, stamp: Stamp, payload: &Payload) {
        let Some(key) = payload.call.get().map(|id| Key::of(name(id))) else { return };
        let Some(position) = self.state.running.iter().position(|tool| tool.key == key) else { return };
        let (tool, output) = (self.state.running.remove(position), payload.output.map_or("", Raw::get));
        let stamp = Stamp { line: key.with("output"), ..stamp };
        if let Some(to) = tool.writes_to {
            self.unnoted_message(stamp, key, to, output);
        }
        if !self.state.turn.as_ref().is_some_and(|turn| turn.is_marked) {
            agents::endings(&tool.name, output)
                .into_iter()
                .for_each(|notice| self.add(stamp, FactKind::Notice(notice)));
        }
        if let Some(job) = agents::started_job(&tool.name, output) {
            self.add(stamp, FactKind::Awaits(job));
        }
        let bytes = line::size(payload.output);
        let failed = match (tools::kind(&tool.name), &tool.outcome) {
            (ToolKind::Spawn | ToolKind::Message, None) => {
                return self.add_result(stamp, key, agents::outcome(&tool.name, output), bytes, None);
            }
            (_, None) if tool.name == tools::SCRIPT => tools::says_failure(output) || tools::prints_failure(output),
            (_, Some(_)) if tool.name == tools::SCRIPT => tools::says_failure(output),
            (_, Some(outcome)) => outcome.failed,
            (ToolKind::Shell | ToolKind::Edit, None) => tools::says_failure(output),
            (_, None) => false,
        };
        let effect = tool.outcome.and_then(|outcome| outcome.effect);
        let evidence = tool.uses_git.then(|| products::evidence(&text::output(payload.output).text)).flatten();
        self.add_result(stamp, key, Outcome { failed, effect }, bytes, evidence);
    }

    /// What a tool did. For one that a script called, this is the only line.
    pub(super) fn tool_item(&mut self, stamp: Stamp, kind: ItemKind, item: &Item, turn: Option<&str>) {
        let Some(id) = item.tool_id().map(name) else { return };
        let (key, stamp) = (Key::of(&id), Stamp { line: Key::of(&id).with("item"), ..stamp });
        if let Some(notice) = agents::ending(kind, item) {
            self.add(stamp, FactKind::Notice(notice));
        }
        if let Some(tool) = self.state.running.iter_mut().find(|tool| tool.key == key) {
            return tool.outcome =
                Some(Outcome { failed: item.has_failed(), effect: agents::effect(&tool.name, item) });
        }
        // A command that is killed, or a server that was left running, ends after its turn.
        let Some(tool) = nested_name(kind, item).filter(|_| !self.is_other_turn(turn)) else { return };
        for script in self.state.running.iter_mut().filter(|running| running.name == tools::SCRIPT) {
            script.outcome.get_or_insert_default();
            script.writes_to.take_if(|_| tool == tools::SEND);
        }
        let input = item.command.or(item.changes).or(item.arguments).or(item.prompt).map_or(&*id, Raw::get);
        let intent = agents::nested_intent(&self.state.thread, &tool, item);
        let aim = products::nested_aim(&tool, input, item, self.state.thread.directory.as_deref());
        let printed = item.output.filter(|_| matches!(aim, Some(Aim::Git { .. })));
        let evidence = printed.and_then(|printed| products::evidence(&line::unquoted(printed.get())));
        self.add_nested(stamp, ToolUse { aim: aim.map(Box::new), ..tool_use(id.clone(), &tool, input, intent) });
        let outcome = Outcome { failed: item.has_failed(), effect: agents::effect(&tool, item) };
        self.add_result(stamp, key, outcome, 0, evidence);
    }

    /// A script's message that has no item: it was lost, or the file keeps no items.
    fn unnoted_message(&mut self, stamp: Stamp, script: Key, to: Recipient, output: &str) {
        let delivered = output.contains("submission_id");
        if !delivered && !output.contains("not found") {
            return;
        }
        let id: Str = script.with(tools::SEND).to_string().into();
        let intent = Intent::Send { to, text: Key::default(), approves_shutdown: false };
        self.add_nested(stamp, tool_use(id.clone(), tools::SEND, &id, Some(intent)));
        let effect = Some(Effect::Sent { delivered, agent: None, woke: delivered, receipt: None });
        self.add_result(stamp, Key::of(&id), Outcome { failed: !delivered, effect }, 0, None);
    }

    fn add_result(&mut self, stamp: Stamp, tool: Key, outcome: Outcome, bytes: u32, evidence: Option<Box<Evidence>>) {
        let Outcome { failed, effect } = outcome;
        if let Some(Effect::Launched { agent, .. }) = &effect {
            self.add(stamp, FactKind::Started { agent: agent.clone(), tool });
        }
        self.add(
            stamp,
            FactKind::ToolResult(ToolResult { tool, failed, effect: effect.map(Box::new), bytes, evidence }),
        );
    }
}

/// Its role is that of a call inside a script.
fn tool_use(id: Str, tool: &str, input: &str, intent: Option<Intent>) -> ToolUse {
    let (kind, server, intent) = (tools::kind(tool), mcp_server(tool).map(Into::into), intent.map(Box::new));
    ToolUse { id, name: tool.into(), kind, server, input: Key::of(input), intent, aim: None, role: ToolRole::Nested }
}

/// The tool that a script called, going by its item.
fn nested_name(kind: ItemKind, item: &Item) -> Option<Str> {
    Some(match (kind, item.activity.get()) {
        (ItemKind::Command, _) => tools::COMMAND.into(),
        (ItemKind::FileChange, _) => tools::PATCH.into(),
        (ItemKind::Mcp, _) => tools::mcp_tool(item.server.get()?, item.tool.get()?),
        (ItemKind::AgentToolCall, _) => name(item.tool.get()?),
        (ItemKind::AgentActivity, Some("started")) => tools::SPAWN.into(),
        (ItemKind::AgentActivity, Some("interacted")) => tools::SEND.into(),
        _ => return None,
    })
}
