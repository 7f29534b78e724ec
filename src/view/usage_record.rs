//! The names in a usage record, which `export` writes and `report --from` reads back.

use crate::model::{tree::QUARTER, units::Time};

/// The name of the OTLP event.
pub const EVENT: &str = "claude_agent.usage";

pub const ID: &str = "claude_agent.record_id";
pub const REVISION: &str = "claude_agent.revision";
/// Names one revision of one record.
pub const REVISION_ID: &str = "claude_agent.revision_id";
/// The [`REVISION_ID`] of a lower revision of this record. It saves readers work, and may be missing.
pub const REPLACES: &str = "claude_agent.replaces";
/// `turn`, `round`, [`REMAINDER`] or [`WITHDRAWN`].
pub const KIND: &str = "claude_agent.kind";
pub const REMAINDER: &str = "remainder";
/// The kind of a record that only says that its id holds nothing.
pub const WITHDRAWN: &str = "withdrawn";
/// [`REMAINDER`] on a withdrawal whose id can only be a remainder's. It saves readers work, and may be missing.
pub const WITHDRAWS: &str = "claude_agent.withdraws";

pub const USER: &str = "user";
/// The label that `--by team` and the Team dashboard read.
pub const TEAM: &str = "team";
pub const CODING_AGENT: &str = "claude_agent.coding_agent";
pub const PROJECT: &str = "claude_agent.project";
pub const REPOSITORY: &str = "claude_agent.repository";
pub const PULL_REQUEST: &str = "claude_agent.pull_request";
pub const BRANCH: &str = "vcs.ref.head.name";
pub const SESSION: &str = "session.id";
pub const TITLE: &str = "claude_agent.title";
pub const TURN: &str = "claude_agent.turn_id";
pub const TURN_NUMBER: &str = "claude_agent.turn";
/// In milliseconds since 1970.
pub const TURN_START: &str = "claude_agent.turn_start";
/// Only where that is not the record's own session, as for an agent that outlived `/clear`.
pub const TURN_SESSION: &str = "claude_agent.turn_session_id";
pub const TURN_SESSION_TITLE: &str = "claude_agent.turn_session_title";
pub const AGENT: &str = "claude_agent.id";
pub const AGENT_TYPE: &str = "claude_agent.agent_type";
pub const ORIGIN: &str = "claude_agent.origin";
pub const DEFINITION: &str = "claude_agent.definition_version";
pub const TASK: &str = "claude_agent.description";
pub const SKILL: &str = "claude_agent.skill";
pub const MODEL: &str = "gen_ai.request.model";
pub const STATUS: &str = "claude_agent.status";

pub const COST: &str = "claude_agent.cost_usd";
pub const INCOMPLETE: &str = "claude_agent.cost_incomplete";
pub const CALLS: &str = "claude_agent.calls";
pub const COMMITS: &str = "claude_agent.commits";
pub const LINES_ADDED: &str = "claude_agent.lines_added";
pub const LINES_REMOVED: &str = "claude_agent.lines_removed";
pub const PARTIAL_CALLS: &str = "claude_agent.partial_calls";
pub const UNDERPRICED_CALLS: &str = "claude_agent.underpriced_calls";
pub const MISSING_CALLS: &str = "claude_agent.missing_calls";
pub const UNPRICED_TOKENS: &str = "claude_agent.unpriced_tokens";
pub const ABSENT_ROUNDS: &str = "claude_agent.absent_rounds";
/// 1 on the latest record of each hour, in a session that lacks side calls.
pub const LACKS_SIDE_CALLS: &str = "claude_agent.lacks_side_calls";
/// A kind of token follows.
pub const TOKENS: &str = "claude_agent.tokens.";
/// A kind of token follows, or `fees`.
pub const TOKEN_COST: &str = "claude_agent.token_cost_usd.";
/// A cause follows.
pub const CAUSE_COST: &str = "claude_agent.cause_cost_usd.";
/// The causes with their details, as a JSON list of `cause`, `detail` and `cost_usd`.
pub const CAUSES: &str = "claude_agent.causes";

/// The start of the quarter of an hour that the time lies in.
pub fn quarter(time: Time) -> Time {
    time.floor(QUARTER)
}
