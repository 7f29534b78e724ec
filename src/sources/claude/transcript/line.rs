//! The fields of a transcript line that we use. The rest is skipped, and what is seldom needed is put aside undecoded.

use std::collections::BTreeMap;

use super::json::{Content, Flag, Loose, Measured, Number, Object, Raw, Text, fields};

fields! {
    pub struct Line<'a> {
        "type" kind: Text<'a>,
        "subtype" subtype: Text<'a>,
        "uuid" uuid: Text<'a>,
        "parentUuid" parent_uuid: Text<'a>,
        "timestamp" timestamp: Text<'a>,
        "sessionId" session_id: Text<'a>,
        "requestSessionId" request_session_id: Text<'a>,
        "forkedFrom" forked_from: Object<ForkedFrom<'a>>,
        "cwd" cwd: Text<'a>,
        "version" version: Text<'a>,
        "gitBranch" git_branch: Text<'a>,
        "sessionKind" session_kind: Text<'a>,
        "isSidechain" is_sidechain: Flag,
        "agentId" agent_id: Text<'a>,
        "teamName" team_name: Text<'a>,
        "agentName" agent_name: Text<'a>,
        "message" message: Object<Message<'a>>,

        "requestId" request_id: Text<'a>,
        "requestRef" request_ref: Text<'a>,
        "requestedModel" requested_model: Text<'a>,
        "attributionAgent" attribution_agent: Text<'a>,
        "attributionPlugin" attribution_plugin: Text<'a>,
        "attributionSkill" attribution_skill: Text<'a>,
        "isApiErrorMessage" is_api_error_message: Flag,
        "streamCutCause" stream_cut_cause: Text<'a>,

        "isMeta" is_meta: Flag,
        "isCompactSummary" is_compact_summary: Flag,
        "queueTranscriptOnly" queue_transcript_only: Flag,
        "origin" origin: Object<Origin<'a>>,
        "turnOrigin" turn_origin: Text<'a>,
        "toolUseResult" tool_use_result: Object<ToolUseResult<'a>>,
        "toolEndsTurn" tool_ends_turn: Flag,
        "toolDenialKind" tool_denial_kind: Text<'a>,

        "attachment" attachment: Measured<Object<Attachment<'a>>>,
        /// What the model is given of an attachment.
        "rendered" rendered: Option<Raw<'a>>,
        "customTitle" custom_title: Text<'a>,
        "aiTitle" ai_title: Text<'a>,
        "prNumber" pr_number: Number,
        "prRepository" pr_repository: Text<'a>,
        "data" data: Object<Progress<'a>>,
        "parentToolUseID" parent_tool_use_id: Text<'a>,
        "id" id: Text<'a>,
        "operation" operation: Text<'a>,
        "content" content: Option<Raw<'a>>,
        "startTime" start_time: Number,
        "totalCostUSD" total_cost_usd: Number,
        "modelUsage" model_usage: Object<BTreeMap<String, Object<ModelUsage>>>,
        "label" label: Text<'a>,
        "phase" phase: Text<'a>,
    }

    pub struct ForkedFrom<'a> {
        "sessionId" session_id: Text<'a>,
    }

    pub struct Message<'a> {
        "id" id: Text<'a>,
        "model" model: Text<'a>,
        "stop_reason" stop_reason: Text<'a>,
        "usage" usage: Object<Usage<'a>>,
        "content" content: Loose<Content<'a, Object<Block<'a>>>>,
        "diagnostics" diagnostics: Object<Diagnostics<'a>>,
    }

    pub struct Diagnostics<'a> {
        "cache_miss_reason" cache_miss_reason: Object<Typed<'a>>,
    }

    pub struct Typed<'a> {
        "type" kind: Text<'a>,
    }

    pub struct Block<'a> {
        "type" kind: Text<'a>,
        "text" text: Option<Raw<'a>>,
        "thinking" thinking: Option<Raw<'a>>,
        "id" id: Text<'a>,
        "name" name: Text<'a>,
        "input" input: Option<Raw<'a>>,
        "tool_use_id" tool_use_id: Text<'a>,
        "is_error" is_error: Flag,
        "content" content: Option<Raw<'a>>,
    }

    pub struct Usage<'a> {
        "input_tokens" input_tokens: Number,
        "output_tokens" output_tokens: Number,
        "cache_read_input_tokens" cache_read_input_tokens: Number,
        "cache_creation_input_tokens" cache_creation_input_tokens: Number,
        "cache_creation" cache_creation: Object<CacheCreation>,
        "server_tool_use" server_tool_use: Object<ServerToolUse>,
        "speed" speed: Text<'a>,
        "inference_geo" inference_geo: Text<'a>,
        /// Undecoded, because an iteration has this same shape, and could nest until the stack ends.
        "iterations" iterations: Option<Raw<'a>>,
        "type" kind: Text<'a>,
        "model" model: Text<'a>,
    }

    pub struct CacheCreation {
        "ephemeral_1h_input_tokens" ephemeral_1h_input_tokens: Number,
    }

    pub struct ServerToolUse {
        "web_search_requests" web_search_requests: Number,
    }

    pub struct Origin<'a> {
        "kind" kind: Text<'a>,
        "senderTaskId" sender_task_id: Text<'a>,
        "body" body: Text<'a>,
        "handback" handback: Flag,
        "turnLimit" turn_limit: Option<Raw<'a>>,
        "noReportNote" no_report_note: Option<Raw<'a>>,
        "msg_id" msg_id: Text<'a>,
    }

    pub struct ToolUseResult<'a> {
        "status" status: Text<'a>,
        "agentId" agent_id: Text<'a>,
        "agent_id" teammate_id: Text<'a>,
        "is_splitpane" is_splitpane: Flag,
        "totalToolUseCount" total_tool_use_count: Number,
        "usage" usage: Object<Usage<'a>>,
        "success" success: Flag,
        "resumedAgentId" resumed_agent_id: Text<'a>,
        "pin" pin: Object<Pin<'a>>,
        "msg_id" msg_id: Text<'a>,
        "routing" routing: Option<Raw<'a>>,
        "runId" run_id: Text<'a>,
        "taskId" task_id: Text<'a>,
        "taskType" task_type: Text<'a>,
        "workflowName" workflow_name: Text<'a>,
        "resolvedModel" resolved_model: Text<'a>,
        "turnLimit" turn_limit: Option<Raw<'a>>,
        "searchCount" search_count: Number,
        "backgroundTaskId" background_task_id: Text<'a>,
        "shellId" shell_id: Text<'a>,
        "stdout" stdout: Option<Raw<'a>>,
        "gitOperation" git_operation: Option<Raw<'a>>,
        "structuredPatch" structured_patch: Option<Raw<'a>>,
        "task_id" stopped_id: Text<'a>,
        "task_type" stopped_type: Text<'a>,
        "task" task: Object<Task<'a>>,
    }

    pub struct Task<'a> {
        "task_id" task_id: Text<'a>,
        "task_type" task_type: Text<'a>,
        "status" status: Text<'a>,
        "output" output: Option<Raw<'a>>,
    }

    pub struct Pin<'a> {
        "id" id: Text<'a>,
    }

    pub struct Attachment<'a> {
        "type" kind: Text<'a>,
        "prompt" prompt: Option<Raw<'a>>,
        "content" content: Option<Raw<'a>>,
        "commandMode" command_mode: Text<'a>,
        "origin" origin: Object<Origin<'a>>,
        "addedTypes" added_types: Loose<Vec<Text<'a>>>,
        "builtInTypes" built_in_types: Loose<Vec<Text<'a>>>,
        "names" names: Option<Raw<'a>>,
        "addedNames" added_names: Option<Raw<'a>>,
        "addedLines" added_lines: Option<Raw<'a>>,
        "addedBlocks" added_blocks: Option<Raw<'a>>,
        "tools" tools: Option<Raw<'a>>,
        "sent" sent: Option<Raw<'a>>,
        "came" came: Option<Raw<'a>>,
    }

    pub struct Progress<'a> {
        "type" kind: Text<'a>,
        "agentId" agent_id: Text<'a>,
        /// A whole line.
        "message" message: Option<Raw<'a>>,
    }

    pub struct ModelUsage {
        "inputTokens" input_tokens: Number,
        "outputTokens" output_tokens: Number,
        "cacheReadInputTokens" cache_read_input_tokens: Number,
        "cacheCreationInputTokens" cache_creation_input_tokens: Number,
        "cacheCreationEphemeral1hInputTokens" cache_creation_ephemeral1h_input_tokens: Number,
        "webSearchRequests" web_search_requests: Number,
    }
}

impl<'a> Line<'a> {
    pub fn blocks(&self) -> impl Iterator<Item = &Block<'a>> {
        let blocks = match self.message.get().and_then(|message| message.content.0.as_ref()) {
            Some(Content::Blocks(blocks)) => &blocks[..],
            _ => &[],
        };
        blocks.iter().filter_map(Object::get)
    }
}

impl super::json::records::Record for Line<'_> {
    type Of<'a> = Line<'a>;

    fn is_outermost(line: &Line) -> bool {
        line.session_id.get().is_some()
    }
}
