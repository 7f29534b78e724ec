//! What `--by` can group by, and the fields that each key gives a row.

use std::collections::BTreeMap;

use clap::ValueEnum;
use compact_str::{ToCompactString, format_compact};

use crate::{
    engine::history::{Share, Spender, Summary, WorkName},
    model::fact::MCP_PREFIX,
    model::{
        causes::Attribution,
        tree::{NONE, UNATTRIBUTED},
        units::{Period, Str},
    },
    view::{format, usage_record},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum By {
    /// The program that ran the session
    CodingAgent,
    /// The value of --user
    User,
    /// The value of --label team=NAME
    Team,
    /// The address of the repository's origin, which its clones share
    Repo,
    /// The checkout or folder
    Project,
    /// With its title
    Session,
    /// One prompt, with the agents that it started
    Turn,
    /// The name of an agent's definition
    AgentType,
    /// One agent's own calls
    Agent,
    /// The model that answered
    Model,
    /// The git branch
    Branch,
    /// The pull request that a turn worked towards
    Pr,
    /// The commit that a call led to, with the turns
    Commit,
    /// The skill on whose behalf a call was made
    Skill,
    /// What put the paid tokens there
    Cause,
    /// The MCP server whose results were paid for
    McpServer,
    /// Input, output, cache read, cache write and fees
    TokenType,
    /// In local time
    Hour,
    /// In local time
    Day,
    /// From Monday, in local time
    Week,
    /// In local time
    Month,
}

/// A piece of the bill, with all that it can be grouped by.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    pub session: &'a Summary,
    pub share: &'a Share,
    /// Of the machine that the session ran on.
    pub labels: &'a BTreeMap<String, String>,
    /// Set where a key divides single calls.
    pub part: Option<Part<'a>>,
}

#[derive(Clone, Copy)]
pub enum Part<'a> {
    Cause(&'a Attribution),
    TokenType(&'static str),
}

#[derive(Clone, Copy)]
pub struct Field {
    /// In JSON and CSV.
    pub name: &'static str,
    pub heading: &'static str,
    pub style: Style,
    pub(super) value: fn(&Item) -> Option<Str>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Text,
    /// Shown by its beginning.
    Id,
    Word,
    /// Shown in local time.
    Time,
    /// Only in JSON and CSV.
    Hidden,
}

const fn field(name: &'static str, heading: &'static str, style: Style, value: fn(&Item) -> Option<Str>) -> Field {
    Field { name, heading, style, value }
}

const CODING_AGENT: Field =
    field("coding_agent", "coding agent", Style::Word, |item| Some(item.session.coding_agent.name().into()));
const USER: Field = field("user", "user", Style::Text, |item| label(item, usage_record::USER));
const TEAM: Field = field("team", "team", Style::Text, |item| label(item, usage_record::TEAM));
const REPO: Field =
    field("repo", "repository", Style::Text, |item| Some(item.session.repository.clone().unwrap_or(NONE.into())));
const PROJECT: Field = field("project", "project", Style::Text, |item| Some(item.session.project.clone()));
const SESSION: Field = field("session", "session", Style::Id, |item| Some(item.session.id.clone()));
const TITLE: Field = field("title", "title", Style::Text, |item| item.session.title.clone());
const AGENT_TYPE: Field = field("agent_type", "agent type", Style::Text, |item| Some(item.share.agent_type.clone()));
const ORIGIN: Field = field("origin", "origin", Style::Word, |item| {
    Some(item.share.origin.clone()).filter(|origin| !origin.starts_with('('))
});
/// All main conversations are one row, and so are all remainders.
const AGENT: Field = field("agent", "agent", Style::Id, |item| Some(agent_or_type(item)));
const OWN_TYPE: Field =
    field("agent_type", "type", Style::Text, |item| agent(item).map(|_| item.share.agent_type.clone()));
const TASK: Field = field("description", "task", Style::Text, |item| work(item)?.task.clone());
const OWN_SESSION: Field = Field { value: |item| agent(item).map(|_| item.session.id.clone()), ..SESSION };
const TURN: Field = field("turn", "", Style::Hidden, |item| {
    Some(work(item).map_or_else(|| agent_or_type(item), |work| work.turn.to_compact_string()))
});
const TURN_NUMBER: Field = field("turn_number", "turn", Style::Word, |item| {
    Some(work(item).map_or_else(|| agent_or_type(item), |work| work.turn_number.to_compact_string()))
});
const TURN_START: Field = field("start", "start", Style::Time, |item| Some(work(item)?.turn_start.to_compact_string()));
const TURN_SESSION: Field = Field { value: |item| Some(turn_session(item).0.clone()), ..SESSION };
const TURN_TITLE: Field = Field { value: |item| turn_session(item).1.clone(), ..TITLE };
const MODEL: Field = field("model", "model", Style::Text, |item| Some(item.share.model.clone()));
const BRANCH: Field =
    field("branch", "branch", Style::Text, |item| or_none(item, item.share.branch.as_deref().map(String::as_str)));
const PR: Field = field("pr", "pull request", Style::Text, |item| or_none(item, item.share.pull_request.as_deref()));
const COMMIT: Field = field("commit", "commit", Style::Word, |item| or_none(item, item.share.commit.as_deref()));
const OWN_PROJECT: Field =
    Field { value: |item| item.share.has_commit().then(|| item.session.project.clone()), ..PROJECT };
const SKILL: Field =
    field("skill", "skill", Style::Text, |item| or_none(item, item.share.skill.as_deref().map(String::as_str)));
const CAUSE: Field = field("cause", "cause", Style::Word, |item| {
    or_none(item, attribution(item).map(|attribution| attribution.cause.name()))
});
const DETAIL: Field = field("detail", "detail", Style::Text, |item| detail(item).map(Str::from));
const MCP_SERVER: Field = field("mcp_server", "mcp server", Style::Text, |item| {
    or_none(item, detail(item).and_then(|tool| tool.strip_prefix(MCP_PREFIX)))
});
const TOKEN_TYPE: Field = field("token_type", "token type", Style::Word, |item| {
    or_none(item, if let Some(Part::TokenType(name)) = item.part { Some(name) } else { None })
});
const HOUR: Field = field("hour", "hour", Style::Word, |item| {
    Some(format_compact!("{} {:02}:00", item.share.day(), item.share.hour()))
});
const DAY: Field = field("day", "day", Style::Word, |item| Some(item.share.day().to_compact_string()));
const WEEK: Field =
    field("week", "week of", Style::Word, |item| Some(Period::Week.first_day(item.share.day()).to_compact_string()));
const MONTH: Field =
    field("month", "month", Style::Word, |item| Some(format_compact!("{}", item.share.day().strftime("%Y-%m"))));

impl By {
    /// The key itself, and then what else a row says of it.
    pub(super) fn fields(self) -> &'static [Field] {
        match self {
            By::CodingAgent => &[CODING_AGENT],
            By::User => &[USER],
            By::Team => &[TEAM],
            By::Repo => &[REPO],
            By::Project => &[PROJECT],
            By::Session => &[SESSION, TITLE, PROJECT],
            By::Turn => &[TURN, TURN_SESSION, TURN_NUMBER, TURN_START, TURN_TITLE],
            By::AgentType => &[AGENT_TYPE, ORIGIN],
            By::Agent => &[AGENT, OWN_TYPE, TASK, OWN_SESSION],
            By::Model => &[MODEL],
            By::Branch => &[BRANCH, PROJECT],
            By::Pr => &[PR],
            By::Commit => &[COMMIT, OWN_PROJECT],
            By::Skill => &[SKILL],
            By::Cause => &[CAUSE, DETAIL],
            By::McpServer => &[MCP_SERVER],
            By::TokenType => &[TOKEN_TYPE],
            By::Hour => &[HOUR],
            By::Day => &[DAY],
            By::Week => &[WEEK],
            By::Month => &[MONTH],
        }
    }

    pub fn is_time(self) -> bool {
        matches!(self, By::Hour | By::Day | By::Week | By::Month)
    }

    pub fn needs_causes(self) -> bool {
        matches!(self, By::Cause | By::McpServer)
    }

    /// A session's remainder, which makes up for its missing calls, lands in another row than those calls would.
    pub(super) fn sets_remainder_apart(self) -> bool {
        !self.is_time()
            && !matches!(self, By::CodingAgent | By::User | By::Team | By::Repo | By::Project | By::Session | By::Model)
    }
}

impl Field {
    pub fn shown(&self, value: &str) -> String {
        match self.style {
            Style::Id => format::short(value).into(),
            Style::Time => value.parse::<jiff::Timestamp>().map(|time| format::local(time.into())).unwrap_or_default(),
            _ => value.into(),
        }
    }
}

/// Nothing is known of the remainder's calls, so it has a row of its own.
fn or_none(item: &Item, value: Option<&str>) -> Option<Str> {
    Some(value.unwrap_or(if item.share.spender() == Spender::Remainder { UNATTRIBUTED } else { NONE }).into())
}

fn label(item: &Item, name: &str) -> Option<Str> {
    Some(item.labels.get(name).map_or(NONE, String::as_str).into())
}

fn attribution<'a>(item: &Item<'a>) -> Option<&'a Attribution> {
    if let Part::Cause(attribution) = item.part? { Some(attribution) } else { None }
}

fn detail<'a>(item: &Item<'a>) -> Option<&'a str> {
    Some(attribution(item)?.detail.as_ref()?)
}

fn work<'a>(item: &Item<'a>) -> Option<&'a WorkName> {
    item.share.work.as_deref()
}

fn agent<'a>(item: &Item<'a>) -> Option<&'a Str> {
    work(item)?.agent.as_ref()
}

fn agent_or_type(item: &Item) -> Str {
    agent(item).unwrap_or(&item.share.agent_type).clone()
}

/// Its id and title. A turn is one row, also where an agent of an earlier session has worked in it.
fn turn_session<'a>(item: &Item<'a>) -> (&'a Str, &'a Option<Str>) {
    let later = work(item).and_then(|work| work.later_session.as_ref());
    later.map_or((&item.session.id, &item.session.title), |(id, title)| (id, title))
}
