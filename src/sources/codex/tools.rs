//! What Codex's tools are called, and how their outputs say that they failed.

use super::{line::Payload, name};
use crate::{
    model::{
        fact::{MCP_PREFIX, ToolKind, mcp_name},
        units::Str,
    },
    sources::text::Cancellation,
};

/// From gpt-5.6 on, most tools are called from JavaScript that is handed to this one.
pub const SCRIPT: &str = "exec";
pub const COMMAND: &str = "exec_command";
pub const PATCH: &str = "apply_patch";
pub const SPAWN: &str = "spawn_agent";
pub const SEND: &str = "send_input";
/// In bytes. A longer script is taken to do more than wait.
const LONGEST_WAITING_SCRIPT: usize = 1000;

/// `None` unless it is one of Codex's own.
pub fn builtin_kind(tool: &str) -> Option<ToolKind> {
    Some(match tool {
        COMMAND | "shell" | "shell_command" | "local_shell" | "unified_exec" | "write_stdin" => ToolKind::Shell,
        PATCH => ToolKind::Edit,
        "read_file" | "list_dir" | "grep_files" | "view_image" => ToolKind::Read,
        SPAWN | "spawn_agents_on_csv" => ToolKind::Spawn,
        SEND | "send_message" | "followup_task" | "assign_task" => ToolKind::Message,
        SCRIPT
        | "wait"
        | "wait_agent"
        | "close_agent"
        | "interrupt_agent"
        | "resume_agent"
        | "list_agents"
        | "sleep"
        | "update_plan"
        | "request_user_input"
        | "request_permissions"
        | "web_search"
        | "tool_search"
        | "js_repl"
        | "image_generation"
        | "get_goal"
        | "create_goal"
        | "update_goal"
        | "list_mcp_resources"
        | "list_mcp_resource_templates"
        | "read_mcp_resource" => ToolKind::Other,
        _ => return None,
    })
}

pub fn kind(tool: &str) -> ToolKind {
    builtin_kind(tool).unwrap_or(if mcp_name(tool).is_some() { ToolKind::Mcp } else { ToolKind::Other })
}

/// Of a tool call. An MCP server is a namespace `mcp__SERVER` in newer releases, and a prefix `SERVER__` in 0.46.
pub fn name_in(call: &Payload) -> Str {
    let by_kind = || call.kind.get().map(|kind| kind.trim_end_matches("_call"));
    let tool = call.name.get().or_else(by_kind).unwrap_or_default();
    match (call.namespace.get().and_then(mcp_name), tool.split_once("__")) {
        (Some(server), _) => mcp_tool(server, tool),
        (None, Some((server, tool))) if server != "mcp" => mcp_tool(server, tool),
        _ => name(tool),
    }
}

pub fn mcp_tool(server: &str, tool: &str) -> Str {
    name(&format!("{MCP_PREFIX}{}__{}", server.trim_end_matches('_'), tool.trim_start_matches('_')))
}

/// Whether a tool call does no more than wait for an agent, a script or a command. `input` is undecoded JSON.
pub fn only_waits(tool: &str, input: &str) -> bool {
    let types_nothing = || {
        input
            .split_once("chars")
            .is_none_or(|(_, rest)| rest.replace([' ', '\\'], "").trim_start_matches('"').starts_with(r#":"""#))
    };
    match tool {
        "wait" | "wait_agent" => true,
        "write_stdin" => types_nothing(),
        SCRIPT => {
            let calls = |name| input.contains(name) && input.matches("tools.").count() == 1;
            input.len() < LONGEST_WAITING_SCRIPT && (calls("wait_agent(") || (calls("write_stdin(") && types_nothing()))
        }
        _ => false,
    }
}

/// Whether a command, a patch or a script failed, going by the undecoded JSON of its output.
pub fn says_failure(output: &str) -> bool {
    const FAILURES: [&str; 6] =
        ["aborted by user", "Script failed", "verification failed", "rejected", "failed in sandbox", "command failed"];
    let has_failure = |heading: &str| FAILURES.iter().any(|failure| heading.contains(failure));
    exit_code(output).map_or_else(|| has_failure(heading(output)), |code| code != 0)
}

/// Why a tool did not run to its end, going by the same.
pub fn cancellation(output: &str) -> Option<Cancellation> {
    let marks = [("rejected by user", Cancellation::Refused), ("aborted by user", Cancellation::Interrupted)];
    // An interrupted command's output says no more than that, after the usual heading.
    let said = if exit_code(output).is_some() { heading(output) } else { &output[..output.floor_char_boundary(100)] };
    marks.into_iter().find_map(|(mark, cancellation)| said.contains(mark).then_some(cancellation))
}

pub fn exit_code(output: &str) -> Option<i32> {
    let heading = heading(output);
    let in_heading = ["Process exited with code ", "Exit code: "].iter().find_map(|label| split_at(heading, label));
    // 0.46 wraps the output in JSON, whose last member is this one.
    let tail = &output[output.ceil_char_boundary(output.len().saturating_sub(100))..];
    in_heading.or_else(|| split_at(tail, r#"\"metadata\":{\"exit_code\":"#)).and_then(|(_, rest)| leading_number(rest))
}

/// Whether a script has printed the result of a command that failed.
pub fn prints_failure(output: &str) -> bool {
    const LABEL: &str = r#",\"exit_code\":"#;
    let mut codes = memchr::memmem::find_iter(output.as_bytes(), LABEL).map(|at| &output[at + LABEL.len()..]);
    codes.any(|rest| leading_number(rest).is_some_and(|code| code != 0))
}

/// Codex's own lines before what the tool printed.
fn heading(output: &str) -> &str {
    // 0.118 first repeats the command.
    let after_command = output.strip_prefix("\"Command: ").and_then(|rest| rest.split_once(r"\nChunk ID: "));
    let output = after_command.map_or(output, |(_, rest)| rest);
    let head = &output[..output.floor_char_boundary(200)];
    split_at(head, "Output:").map_or(head, |(heading, _)| heading)
}

/// As `split_once`, which takes longer to set up than such a short text takes to search.
fn split_at<'t>(text: &'t str, label: &str) -> Option<(&'t str, &'t str)> {
    let start = memchr::memchr_iter(label.as_bytes()[0], text.as_bytes()).find(|&at| text[at..].starts_with(label))?;
    Some((&text[..start], &text[start + label.len()..]))
}

fn leading_number(text: &str) -> Option<i32> {
    text.split(|c: char| !c.is_ascii_digit() && c != '-').next()?.parse().ok()
}
