//! Each kind of span's name, attributes, links and events.

use std::borrow::Cow;

use opentelemetry::{
    Array, InstrumentationScope, KeyValue, SpanId, TraceFlags, TraceId, Value,
    trace::{Event, Link, SpanContext, SpanKind, Status as SpanStatus, TraceState},
};
use opentelemetry_sdk::trace::{SpanData, SpanEvents, SpanLinks};

use super::{
    MessageEvent, Tracer,
    plan::{Kind, LONGEST_BRANCH, Node, Plan, Trace, id_in_parent, span_id},
};
use crate::{
    base::PROGRAM,
    model::{
        causes::{Cause, Miss},
        fact::ToolKind,
        pricing::Provider,
        text::clipped,
        tree::{
            Agent, AgentIndex, Call, Owner, Party, RoundIndex, Status, ToolCallIndex, ToolOutcome, Tree, TurnIndex,
            UNKNOWN, Work,
        },
        units::{Key, Money, Spend, Time},
    },
};

struct SpanBuilder<'a> {
    tracer: &'a Tracer<'a>,
    tree: &'a Tree,
    plan: &'a Plan,
    data: SpanData,
}

pub fn render(tracer: &Tracer, plan: &Plan, node: &Node) -> SpanData {
    let tree = tracer.tree;
    let outer = match node.trace {
        Trace::Turn => tracer.parent_holding(plan.turn),
        Trace::Parent => tracer.style.parent,
        Trace::Calls => None,
    };
    let outer_span = outer.map_or(SpanId::INVALID, |parent| parent.span.into());
    let data = SpanData {
        span_context: context(tracer, plan.turn, node.trace, node.id),
        parent_span_id: node.parent.map_or(outer_span, |parent| plan.nodes[parent].id.0.max(1).into()),
        parent_span_is_remote: node.parent.is_none() && outer_span != SpanId::INVALID,
        span_kind: SpanKind::Internal,
        name: Cow::default(),
        start_time: node.start.into(),
        end_time: node.end.into(),
        attributes: Vec::with_capacity(28),
        dropped_attributes_count: 0,
        events: SpanEvents::default(),
        links: SpanLinks::default(),
        status: SpanStatus::Unset,
        instrumentation_scope: InstrumentationScope::builder(PROGRAM).build(),
    };
    let mut span = SpanBuilder { tracer, tree, plan, data };
    let (kind, name) = match &node.kind {
        Kind::Turn => ("turn", span.turn(node.trace)),
        Kind::Work => ("work", span.work_of_turn()),
        Kind::Main => ("main", span.main()),
        Kind::Calls => ("calls", span.calls()),
        Kind::Agent { agent, rounds } => ("agent", span.agent(*agent, rounds)),
        Kind::Round(round) => ("round", span.round(*round)),
        Kind::Workflow { first_agent } => ("workflow", span.workflow(&tree.agents[*first_agent])),
        Kind::Phase { first_agent } => ("phase", span.phase(&tree.agents[*first_agent])),
        Kind::Call(owner, call) => ("call", span.call(*owner, &tree.calls[*call])),
        Kind::Tool(owner, tool) => ("tool", span.tool(*owner, *tool)),
    };
    let session = &tree.sessions[tree.turns[plan.turn].session];
    span.set("claude_agent.kind", kind);
    span.text("claude_agent.project", tracer.style.content.name(&session.project));
    span.text("gen_ai.conversation.id", &*session.id);
    span.text("session.id", &*session.id);
    span.set("claude_agent.coding_agent", session.coding_agent.name());
    span.data.attributes.extend(tracer.labels.iter().cloned());
    // Back ends make metrics of span names, so by default they hold no ids or numbers.
    let readable = tracer.style.readable_names.then(|| tracer.readable_name(plan, node)).flatten();
    SpanData { name: readable.unwrap_or(name).into(), ..span.data }
}

/// Each kind's method sets its attributes, and returns the span's name.
impl SpanBuilder<'_> {
    fn turn(&mut self, trace: Trace) -> String {
        let (tree, owner) = (self.tree, Owner::Turn(self.plan.turn));
        let turn = &tree.turns[self.plan.turn];
        self.invocation(&turn.work);
        self.set("gen_ai.agent.name", "main");
        self.text("claude_agent.turn_id", turn.id());
        self.count("claude_agent.turn", turn.number as u64);
        self.count("claude_agent.depth", 0);
        self.work(owner);
        if self.tracer.style.content.allows_titles()
            && let Some(branch) = tree.calls_of(&turn.work).rev().find_map(|call| call.branch.as_deref())
        {
            self.text("vcs.ref.head.name", clipped(branch, LONGEST_BRANCH));
        }
        let previous = turn.previous.map(|previous| (previous, span_id(tree, Owner::Turn(previous))));
        self.link(previous, Trace::Turn, "previous_turn");
        if trace == Trace::Parent {
            self.link(Some((self.plan.turn, span_id(tree, owner))), Trace::Turn, "work");
        } else {
            self.messages(owner);
            let parent = self.tracer.style.parent.filter(|_| self.tracer.parent_holding(self.plan.turn).is_none());
            self.link(parent.map(|parent| (self.plan.turn, Key(parent.span))), Trace::Parent, "parent");
        }
        "invoke_agent main".into()
    }

    /// It has the turn's messages, of which there can be too many for the parent's trace.
    fn work_of_turn(&mut self) -> String {
        let (turn, owner) = (self.plan.turn, Owner::Turn(self.plan.turn));
        self.text("claude_agent.turn_id", self.tree.turns[turn].id());
        self.messages(owner);
        let in_parent = self.tracer.style.parent.map(|_| (turn, id_in_parent(span_id(self.tree, owner))));
        self.link(in_parent, Trace::Parent, "turn");
        "work".into()
    }

    fn main(&mut self) -> String {
        self.set("gen_ai.agent.name", "main");
        self.link_to_calls(Party::Main(self.tree.turns[self.plan.turn].session));
        "main".into()
    }

    fn calls(&mut self) -> String {
        let turn = self.plan.turn;
        self.text("claude_agent.turn_id", self.tree.turns[turn].id());
        self.link(Some((turn, span_id(self.tree, Owner::Turn(turn)))), Trace::Turn, "turn");
        "calls".into()
    }

    fn agent(&mut self, index: AgentIndex, rounds: &[RoundIndex]) -> String {
        let (tree, agent) = (self.tree, &self.tree.agents[index]);
        let rounds = || rounds.iter().map(|&round| &tree.rounds[round]);
        let (first, last) =
            (rounds().next().expect("an agent worked in the turn"), rounds().next_back().expect("likewise"));
        let spend: Spend = rounds().map(|round| round.work.spend).sum();
        let tree_cost = rounds().filter(|round| round.outermost).map(|round| round.work.tree_cost).sum();
        self.invocation(&first.work);
        self.identity(agent);
        self.spend(spend);
        let seconds = rounds().map(|round| round.work.duration().as_secs_f64()).sum();
        self.outcome(last.work.status, &last.work, tree_cost, seconds);
        self.flag("claude_agent.tree_cost_incomplete", rounds().any(|round| round.work.tree_incomplete));
        self.flag("claude_agent.transcript_absent", tree.is_absent(agent));
        self.count("claude_agent.rounds", rounds().count() as u64);
        self.party("claude_agent.started_by", first.started_by);
        // Only rounds up to this turn count, so that sending the span again gives the same span.
        let so_far: Money = tree.rounds_of(agent).take(last.number).map(|round| round.work.spend.cost).sum();
        self.set("claude_agent.total_cost_usd", so_far.usd());
        self.link_to_calls(Party::Agent(index));
        format!("invoke_agent {}", self.tracer.agent_name(Party::Agent(index)))
    }

    fn round(&mut self, index: RoundIndex) -> String {
        let (tree, turn) = (self.tree, self.plan.turn);
        let round = &tree.rounds[index];
        let agent = &tree.agents[round.agent];
        self.identity(agent);
        self.work(Owner::Round(index));
        self.messages(Owner::Round(index));
        self.count("claude_agent.round", round.number as u64);
        self.party("claude_agent.started_by", round.started_by);
        let tool = round.tool.filter(|tool| self.plan.linked_tools.contains(tool));
        if self.plan.is_split {
            // Its parent is the tool call. Tempo's service graph draws an edge for such a pair of client and server.
            self.data.span_kind = SpanKind::Server;
        } else {
            self.link(tool.map(|tool| (turn, tree.tools[tool].key)), Trace::Turn, "started_by");
        }
        let before = round.number.checked_sub(2).map(|before| agent.rounds[before]);
        if let Some(before) = before.filter(|&before| tree.rounds[before].reported.is_none()) {
            let turn = tree.rounds[before].turn;
            let trace = if self.tracer.is_split(turn) { Trace::Calls } else { Trace::Turn };
            self.link(Some((turn, span_id(tree, Owner::Round(before)))), trace, "previous_round");
        }
        format!("round {}", self.tracer.agent_name(Party::Agent(round.agent)))
    }

    fn phase(&mut self, agent: &Agent) -> String {
        let phase = self.tracer.style.content.name(agent.phase.as_deref().unwrap_or(UNKNOWN));
        self.text("claude_agent.workflow", self.workflow_name(agent));
        self.text("claude_agent.phase", &*phase);
        format!("phase {phase}")
    }

    fn workflow(&mut self, agent: &Agent) -> String {
        let workflow = self.workflow_name(agent);
        self.text("claude_agent.workflow", &*workflow);
        self.set("gen_ai.operation.name", "invoke_workflow");
        self.text("gen_ai.workflow.name", &*workflow);
        format!("invoke_workflow {workflow}")
    }

    fn call(&mut self, owner: Owner, call: &Call) -> String {
        let detail = call.detail.as_deref().cloned().unwrap_or_default();
        let provider = match detail.id.get(..9) {
            Some("msg_bdrk_") => "aws.bedrock",
            Some("msg_vrtx_") => "gcp.vertex_ai",
            _ => provider(&call.model),
        };
        let tokens = call.counts.tokens();
        self.data.span_kind = SpanKind::Client;
        self.operation("chat", provider);
        self.owner(owner);
        self.tokens(call.spend());
        self.text("gen_ai.request.model", call.model.as_str());
        self.text("gen_ai.response.model", detail.served_by.as_deref().unwrap_or(&call.model));
        // The conventions' input count includes the cache.
        self.count("gen_ai.usage.input_tokens", tokens.context());
        self.count("gen_ai.usage.output_tokens", tokens.output);
        self.count("gen_ai.usage.cache_read.input_tokens", tokens.cache_read);
        self.count("gen_ai.usage.cache_write.input_tokens", tokens.cache_write);
        for (key, id) in [("gen_ai.response.id", Some(detail.id)), ("claude_agent.request_id", detail.request)] {
            id.filter(|id| !id.is_empty()).into_iter().for_each(|id| self.text(key, id));
        }
        if let Some(finish) = call.finish {
            self.set("gen_ai.response.finish_reasons", Value::Array(Array::String(vec![finish.name().into()])));
        }
        call.miss.iter().for_each(|miss| self.cache_miss(miss, call.start));
        self.flag("claude_agent.partial", call.partial);
        self.flag("claude_agent.compaction", call.compaction);
        format!("chat {}", call.model)
    }

    fn tool(&mut self, owner: Owner, index: ToolCallIndex) -> String {
        let tool = &self.tree.tools[index];
        if self.plan.is_split && self.plan.linked_tools.contains(&index) {
            self.data.span_kind = SpanKind::Client;
        }
        let name = self.tracer.style.content.tool(self.tracer.tree.coding_agent(), &tool.name);
        self.set("gen_ai.operation.name", "execute_tool");
        self.text("gen_ai.tool.name", &*name);
        // The conventions call a tool an extension if it reaches another system, as an MCP server does.
        self.set("gen_ai.tool.type", if tool.kind == ToolKind::Mcp { "extension" } else { "function" });
        self.text("gen_ai.agent.name", self.tracer.agent_name(self.tree.party(owner)));
        tool.detail.iter().for_each(|detail| self.text("gen_ai.tool.call.id", &*detail.id));
        self.owner(owner);
        let mut sent = self.tracer.messages.get(&owner).into_iter().flatten();
        // A failure that is reported after the turn has closed must not change a span that was sent.
        match tool.outcome_at(self.tree.turns[self.plan.turn].work.tree_end) {
            Some(ToolOutcome::Ok) => {}
            _ if sent.any(|MessageEvent { message, .. }| !message.delivered && message.key == tool.key) => {
                self.fail("message_lost")
            }
            Some(ToolOutcome::Error) => self.fail("tool_error"),
            None if self.tree.work(owner).status == Status::Running => {}
            None => self.fail("no_result"),
        }
        format!("execute_tool {name}")
    }

    /// What a turn and a round have in common.
    fn work(&mut self, owner: Owner) {
        let (tree, work) = (self.tree, self.tree.work(owner));
        self.spend(work.spend);
        let status = if let Owner::Turn(turn) = owner { tree.turns[turn].status() } else { work.status };
        self.outcome(status, work, work.tree_cost, work.duration().as_secs_f64());
        self.flag("claude_agent.tree_cost_incomplete", work.tree_incomplete);
        self.causes(work);
        self.set("claude_agent.trigger", work.trigger.name());
        if let Some(&spans) = self.plan.omitted.get(&owner) {
            self.count("claude_agent.omitted_spans", spans as u64);
        }
    }

    fn messages(&mut self, owner: Owner) {
        let (tree, work, content) = (self.tree, self.tree.work(owner), self.tracer.style.content);
        for &MessageEvent { message, direction } in self.tracer.messages.get(&owner).into_iter().flatten() {
            let id = |party| content.agent_id(tree.id_of(party)).into_owned();
            let attributes = vec![
                KeyValue::new("claude_agent.message.direction", direction),
                KeyValue::new("claude_agent.message.from", id(message.from)),
                KeyValue::new("claude_agent.message.to", message.to.map_or(UNKNOWN.into(), id)),
                KeyValue::new("claude_agent.message.outcome", if message.delivered { "delivered" } else { "lost" }),
            ];
            let time = message.time.clamp(work.start, work.end.max(work.start));
            self.data.events.events.push(Event::new("message", time.into(), attributes, 0));
        }
    }

    /// Without their details: a key for each tool would make the keys unbounded.
    fn causes(&mut self, work: &Work) {
        for &cause in Cause::ALL {
            let cost = work.causes.of(cause);
            if cost > Money::ZERO {
                let key = format!("claude_agent.cause_cost_usd.{}", cause.name());
                self.data.attributes.push(KeyValue::new(key, cost.usd()));
            }
        }
        let misses = self.tree.calls_of(work).filter(|call| call.miss.is_some()).count();
        if misses > 0 {
            self.count("claude_agent.cache_misses", misses as u64);
        }
    }

    fn cache_miss(&mut self, miss: &Miss, time: Time) {
        let attributes = vec![
            KeyValue::new("claude_agent.cache_miss.reason", miss.reason.name()),
            KeyValue::new("claude_agent.cache_miss.tokens", i64::try_from(miss.tokens).unwrap_or(i64::MAX)),
            KeyValue::new("claude_agent.cache_miss.cost_usd", miss.premium.usd()),
            KeyValue::new("claude_agent.cache_miss.idle_seconds", miss.idle.as_secs_f64()),
        ];
        self.data.events.events.push(Event::new("cache_miss", time.into(), attributes, 0));
    }

    fn outcome(&mut self, status: Status, last: &Work, tree_cost: Money, seconds: f64) {
        self.set("claude_agent.tree_cost_usd", tree_cost.usd());
        self.set("claude_agent.status", status.name());
        self.set("claude_agent.duration_seconds", seconds);
        self.count("claude_agent.context_tokens", last.context_tokens);
        if is_error(status) {
            self.fail(status.name());
        }
    }

    fn workflow_name(&self, agent: &Agent) -> String {
        let name = agent.workflow.map_or(UNKNOWN, |workflow| &self.tree.workflows[workflow].name);
        self.tracer.style.content.name(name).into_owned()
    }

    fn identity(&mut self, agent: &Agent) {
        let content = self.tracer.style.content;
        self.text("claude_agent.id", content.agent_id(&agent.id));
        self.text("gen_ai.agent.name", content.agent_type(self.tracer.tree.coding_agent(), &agent.agent_type));
        self.party("claude_agent.parent_id", self.tree.parent_of(agent));
        self.set("claude_agent.origin", agent.origin.name());
        self.count("claude_agent.depth", agent.depth as u64);
        if let Some(task) = content.description(agent.description.as_deref()) {
            self.text("claude_agent.description", task);
        }
        let workflow = agent.workflow.map(|workflow| &self.tree.workflows[workflow].name);
        for (key, name) in [
            ("claude_agent.name", agent.name.as_ref()),
            ("claude_agent.workflow", workflow),
            ("claude_agent.phase", agent.phase.as_ref()),
        ] {
            name.into_iter().for_each(|name| self.text(key, content.name(name)));
        }
    }

    fn owner(&mut self, owner: Owner) {
        if let Owner::Round(_) = owner {
            self.party("claude_agent.id", self.tree.party(owner));
        }
    }

    fn spend(&mut self, spend: Spend) {
        self.count("claude_agent.calls", spend.calls);
        self.tokens(spend);
    }

    fn tokens(&mut self, spend: Spend) {
        self.set("claude_agent.cost_usd", spend.cost.usd());
        self.flag("claude_agent.cost_incomplete", spend.is_incomplete());
        self.count("claude_agent.tokens.input", spend.tokens.input);
        self.count("claude_agent.tokens.output", spend.tokens.output);
        self.count("claude_agent.tokens.cache_read", spend.tokens.cache_read);
        self.count("claude_agent.tokens.cache_write", spend.tokens.cache_write);
        if spend.unpriced_tokens > 0 {
            self.count("claude_agent.unpriced_tokens", spend.unpriced_tokens);
        }
    }

    fn invocation(&mut self, work: &Work) {
        let model = self.tree.calls_of(work).next().map_or("", |call| &call.model);
        self.operation("invoke_agent", provider(model));
    }

    fn operation(&mut self, operation: &'static str, provider: &'static str) {
        self.set("gen_ai.operation.name", operation);
        self.set("gen_ai.provider.name", provider);
    }

    fn link(&mut self, to: Option<(TurnIndex, Key)>, trace: Trace, relation: &'static str) {
        let link = |(turn, span)| {
            Link::new(context(self.tracer, turn, trace, span), vec![KeyValue::new("claude_agent.link", relation)], 0)
        };
        self.data.links.links.extend(to.map(link));
    }

    fn link_to_calls(&mut self, party: Party) {
        self.link(self.plan.entries.get(&party).map(|&span| (self.plan.turn, span)), Trace::Calls, "calls");
    }

    fn fail(&mut self, why: &'static str) {
        self.set("error.type", why);
        self.data.status = SpanStatus::error(why);
    }

    fn party(&mut self, key: &'static str, party: Party) {
        self.text(key, self.tracer.style.content.agent_id(self.tree.id_of(party)));
    }

    /// Absent unless it is true.
    fn flag(&mut self, key: &'static str, value: bool) {
        if value {
            self.set(key, true);
        }
    }

    fn count(&mut self, key: &'static str, count: u64) {
        self.set(key, i64::try_from(count).unwrap_or(i64::MAX));
    }

    fn text(&mut self, key: &'static str, text: impl Into<String>) {
        self.set(key, text.into());
    }

    fn set(&mut self, key: &'static str, value: impl Into<Value>) {
        self.data.attributes.push(KeyValue::new(key, value));
    }
}

pub fn is_error(status: Status) -> bool {
    matches!(status, Status::Failed | Status::Abandoned)
}

pub fn context(tracer: &Tracer, index: TurnIndex, trace: Trace, span: Key) -> SpanContext {
    let turn = &tracer.tree.turns[index];
    let trace = match trace {
        Trace::Turn => tracer.parent_holding(index).map_or_else(|| turn.trace_id(), |parent| parent.trace),
        Trace::Parent => tracer.style.parent.map_or(0, |parent| parent.trace),
        Trace::Calls => turn.work.key.with("calls").trace_id(),
    };
    SpanContext::new(TraceId::from(trace), span.0.max(1).into(), TraceFlags::SAMPLED, false, TraceState::NONE)
}

/// The conventions name the API that was spoken, which for other makers' models is a gateway's copy of Anthropic's.
fn provider(model: &str) -> &'static str {
    match Provider::of(model) {
        Provider::OpenAi => "openai",
        Provider::Anthropic | Provider::Other => "anthropic",
    }
}
