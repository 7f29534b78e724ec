//! `assistant` lines: one for each block of a model response.

use super::{
    json::{self, Fields, Flag, Object, Raw, Text, fields},
    line::{self, Block, Line},
    name, offers, products, sizes, text_key,
};
use crate::{
    model::{
        fact::{
            Advisor, Attempt, Counts, FactKind, Finish, Intent, Iterations, MissReason, Outcome, Recipient, Reply,
            ServiceTier, Stop, ToolRole, ToolUse, Usage, mcp_server,
        },
        tree::UNKNOWN,
        units::Key,
    },
    sources::{api_id, claude::tool_kind},
};

/// What teammates call the main conversation.
pub const LEAD: &str = "team-lead";
/// Up to this release a final count often comes without a stop reason too, so a placeholder cannot be told from it.
const HIDES_PLACEHOLDERS: [u32; 3] = [2, 1, 50];

pub fn read(line: &Line, kinds: &mut Vec<FactKind>) {
    let Some(message) = line.message.get() else { return };
    if message.model.is("<synthetic>") || line.is_api_error_message.is_set() {
        return read_synthetic(line, message, kinds);
    }
    let Some(id) = message.id.get().or(line.request_id.get()).or(line.uuid.get()) else { return };
    let release = line.version.get().and_then(release);
    let model = line.requested_model.get().or(message.model.get()).unwrap_or(UNKNOWN);
    let finish = message.stop_reason.get().map(|reason| Finish::from_name(reason).unwrap_or(Finish::Other));
    kinds.push(FactKind::Reply(Reply {
        id: api_id(id),
        request: line.request_id.get().map(api_id),
        attempt: line.request_ref.get().map(Key::of),
        model: name(model),
        served_by: message.model.get().filter(|&served| served != model).map(name),
        usage: message.usage.get().map(|counted| usage(counted)).unwrap_or_default(),
        stop: match finish {
            Some(Finish::EndTurn | Finish::StopSequence | Finish::Refusal) => Stop::Answered,
            Some(Finish::MaxTokens | Finish::ContextWindow) => Stop::Unsaid,
            Some(_) => Stop::Paused,
            None if release.is_some_and(|release| release <= HIDES_PLACEHOLDERS) => Stop::Unsaid,
            None => Stop::Streaming,
        },
        // In the releases between these two, a notification's total is made of placeholders too.
        notice_repairs: release.is_some_and(|release| release == [2, 1, 50] || release >= [2, 1, 291]),
        plugin: line.attribution_plugin.get().is_some(),
        has_text: line.blocks().any(|block| block.kind.is("text")),
        tools: line
            .blocks()
            .filter(|block| block.kind.is("tool_use"))
            .filter_map(|block| tool_use(line, block))
            .collect(),
        finish,
        bytes: Some(sizes::of_message(line)),
        miss: miss_reason(message),
        // Outside a repository, or on no branch, Claude Code writes `HEAD`.
        branch: line.git_branch.get().filter(|&branch| branch != "HEAD").map(name),
        compaction: false,
        skill: line.attribution_skill.get().map(name),
    }));
    kinds.extend(offers::called_skill(line));
}

/// The API's other reasons say only that it could not compare the two requests.
fn miss_reason(message: &line::Message) -> Option<MissReason> {
    match message.diagnostics.get()?.cache_miss_reason.get()?.kind.get()? {
        "model_changed" => Some(MissReason::Model),
        "tools_changed" => Some(MissReason::Tools),
        "system_changed" => Some(MissReason::System),
        "messages_changed" => Some(MissReason::Messages),
        _ => None,
    }
}

/// Claude Code's own words in the model's place. They are no calls.
fn read_synthetic(line: &Line, message: &line::Message, kinds: &mut Vec<FactKind>) {
    if line.stream_cut_cause.get().is_some() {
        kinds.push(FactKind::StreamCut);
    }
    if line.is_api_error_message.is_set() {
        // After a stream that broke with tools under way, the work goes on.
        if !message.stop_reason.is("tool_use") {
            kinds.push(FactKind::Ending(Outcome::Failed));
        }
    } else if line.blocks().filter_map(|block| block.text).any(|text| text.get().contains("No response requested")) {
        kinds.push(FactKind::Resumed);
    }
}

pub fn usage(usage: &line::Usage) -> Usage {
    Usage {
        counts: counts(usage),
        web_searches: usage.server_tool_use.get().and_then(|used| used.web_search_requests.0).unwrap_or(0.0) as u16,
        tier: if usage.speed.is("fast") { ServiceTier::Fast } else { ServiceTier::Standard },
        us_only: usage.inference_geo.is("us"),
        iterations: usage.iterations.and_then(iterations).map(Box::new),
    }
}

/// `None` unless they bear on the price.
fn iterations(list: Raw) -> Option<Iterations> {
    // Nearly every list holds one `message`, which only repeats the counts.
    if list.item_count() < 2 && !["_message", "compaction"].iter().any(|kind| list.get().contains(kind)) {
        return None;
    }
    let listed = json::decode::<Vec<Object<line::Usage>>>(list.get());
    let parts = || listed.items().iter().filter_map(Object::get);
    let of_kind = |kind| parts().filter(move |part| part.kind.is(kind));
    let model = |part: &line::Usage| part.model.get().map(name);

    let mut attempts: Vec<&line::Usage> =
        parts().filter(|part| part.kind.is("message") || part.kind.is("fallback_message")).collect();
    let fallback = attempts.last().filter(|_| of_kind("fallback_message").next().is_some()).copied();
    let declined = attempts.extract_if(.., |attempt| fallback.is_some_and(|last| model(attempt) != model(last)));
    let declined = declined.map(|attempt| Attempt { model: model(attempt), counts: counts(attempt) }).collect();
    let advisor = |part| Advisor { model: model(part).unwrap_or(UNKNOWN.into()), counts: counts(part) };
    Some(Iterations {
        messages: attempts.into_iter().map(counts).collect(),
        advisors: of_kind("advisor_message").map(advisor).collect(),
        compactions: of_kind("compaction").map(counts).collect(),
        declined,
        fallback: fallback.and_then(model),
    })
}

pub fn counts(usage: &line::Usage) -> Counts {
    Counts {
        input: usage.input_tokens.count(),
        output: usage.output_tokens.count(),
        cache_read: usage.cache_read_input_tokens.count(),
        cache_write: usage.cache_creation_input_tokens.count(),
        cache_write_1h: usage.cache_creation.get().map_or(0, |cache| cache.ephemeral_1h_input_tokens.count()),
    }
}

pub fn release(version: &str) -> Option<[u32; 3]> {
    let digit = |number: u32, &digit: &u8| number.checked_mul(10)?.checked_add(char::from(digit).to_digit(10)?);
    let parts = version.as_bytes().split(|&byte| byte == b'.' || byte == b'-');
    let mut numbers = parts.map(|part| part.iter().try_fold(0, digit).filter(|_| !part.is_empty()));
    Some([numbers.next()??, numbers.next()??, numbers.next()??])
}

fn tool_use(line: &Line, block: &Block) -> Option<ToolUse> {
    let tool = block.name.get().unwrap_or(UNKNOWN);
    let input = block.input.map_or("{}", Raw::get);
    let intent = match tool {
        // `Task` up to 2.1.50.
        "Agent" | "Task" => json::decode(input).0.map(|Fields(input)| spawn(&input)),
        "SendMessage" => Some(send(&json::decode(input).0.map_or_else(Input::default, |Fields(input)| input))),
        _ => None,
    };
    Some(ToolUse {
        id: name(block.id.get()?),
        name: name(tool),
        kind: tool_kind(tool),
        server: mcp_server(tool).map(name),
        input: Key::of(input),
        intent: intent.map(Box::new),
        role: ToolRole::Step,
        aim: products::aim(line, tool_kind(tool), input).map(Box::new),
    })
}

fields! {
    struct Input<'a> {
        "subagent_type" subagent_type: Text<'a>,
        "description" description: Text<'a>,
        "name" name: Text<'a>,
        "prompt" prompt: Text<'a>,
        "resume" resume: Text<'a>,
        "to" to: Text<'a>,
        "recipient" recipient: Text<'a>,
        "message" message: Option<Raw<'a>>,
        "content" content: Text<'a>,
        "type" kind: Text<'a>,
        "approve" approve: Flag,
    }
}

fn spawn(input: &Input) -> Intent {
    let text = text_key(input.prompt.get().unwrap_or_default());
    match input.resume.get() {
        // 2.0 to 2.1.50 start a later round this way.
        Some(agent) => Intent::Resume { agent: name(agent), text },
        None => Intent::Spawn {
            agent_type: name(input.subagent_type.get().unwrap_or("general-purpose")),
            description: input.description.get().map(name),
            name: input.name.get().map(name),
            text,
        },
    }
}

fn send(input: &Input) -> Intent {
    let message = input.message.map_or("null", Raw::get);
    let (text, handshake): (Text, Object<Input>) = (json::decode(message), json::decode(message));
    let handshake = handshake.get().unwrap_or(input);
    let approves_shutdown = handshake.kind.is("shutdown_response") && handshake.approve.is_set();
    // 2.1.63 to 2.1.149 say `recipient` and `content`, and a shutdown's answer names nobody.
    let to = match input.to.get().or(input.recipient.get()) {
        Some("main" | LEAD) => Recipient::Main,
        None if approves_shutdown => Recipient::Main,
        Some("*") | None => Recipient::Nobody,
        Some(other) => Recipient::Named(name(other)),
    };
    Intent::Send { to, text: text_key(text.get().or(input.content.get()).unwrap_or_default()), approves_shutdown }
}
