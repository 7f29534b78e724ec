//! Asks for the sums of the records' highest revisions, in LogsQL, grouped by only what a report needs.

use std::{collections::BTreeSet, time::Duration};

use anyhow::Result;
use jiff::{Timestamp, tz::TimeZone};
use serde_json::json;

use super::{Row, Server, row};
use crate::{
    model::{
        causes::TokenCosts,
        tree::QUARTER,
        units::{Time, Tokens, Window},
    },
    view::{
        By, Filter, is_main,
        usage_record::{
            self as name, EVENT, ID, KIND, REMAINDER, REPLACES, REVISION, REVISION_ID, WITHDRAWN, WITHDRAWS, quarter,
        },
    },
};

/// One query covers no more, so that the server's memory does not grow with the period.
const LONGEST_PART: Duration = Duration::from_secs(7 * 24 * 60 * 60);
/// A second revision of a record this young may arrive while the query runs.
const RECENT: Duration = Duration::from_secs(6 * 60 * 60);

pub struct Query {
    /// The attributes to group by.
    names: BTreeSet<&'static str>,
    /// The attributes to add up.
    figures: Vec<String>,
    /// On the beginnings of ids, of which there are too many to choose among afterwards.
    filters: String,
    /// The length of the periods to group by, in LogsQL.
    step: Option<&'static str>,
    by_cause: bool,
    now: Time,
}

impl Query {
    pub fn new(keys: &[By], filter: &Filter, now: Time) -> Query {
        let mut names = BTreeSet::from([KIND, name::INCOMPLETE]);
        names.extend(keys.iter().flat_map(|&key| attributes(key)));
        names.extend(filter.project.as_ref().map(|_| name::PROJECT));
        names.extend(filter.coding_agent.map(|_| name::CODING_AGENT));
        names.extend(filter.agent_type.first().or(filter.agent.as_ref()).map(|_| name::AGENT_TYPE));
        names.extend(filter.branch.first().map(|_| name::BRANCH));
        names.extend(filter.pr.first().map(|_| name::PULL_REQUEST));
        let mut filters = String::new();
        for (field, start) in [(name::SESSION, &filter.session), (name::AGENT, &filter.agent)] {
            if let Some(start) = start.as_deref().filter(|start| !is_main(start)) {
                names.insert(field);
                filters += &format!(" {field}:i({}*)", json!(start.trim()));
            }
        }

        let gaps = [
            name::PARTIAL_CALLS,
            name::UNDERPRICED_CALLS,
            name::MISSING_CALLS,
            name::UNPRICED_TOKENS,
            name::ABSENT_ROUNDS,
            name::LACKS_SIDE_CALLS,
        ];
        let mut figures: Vec<String> = [name::COST, name::CALLS].into_iter().chain(gaps).map(String::from).collect();
        figures.extend(Tokens::default().by_kind().map(|(kind, _)| format!("{}{kind}", name::TOKENS)));
        if keys.contains(&By::TokenType) {
            figures.extend(TokenCosts::default().by_kind().map(|(kind, _)| format!("{}{kind}", name::TOKEN_COST)));
        }
        let step = keys.iter().any(|key| key.is_time()).then(|| if keys.contains(&By::Hour) { "1h" } else { "1d" });
        Query { names, figures, filters, step, by_cause: keys.iter().any(|key| key.needs_causes()), now }
    }

    /// All revisions of a record have one time, so the parts of a window can be asked for one by one.
    pub fn run(&self, server: &Server, window: Window, zone: &TimeZone) -> Result<Vec<Row>> {
        let extent = server.query(&format!("event_name:={EVENT} | stats min(_time) first, max(_time) last"), window)?;
        let time = |field| extent.first()?.text(field).parse::<Timestamp>().ok().map(Time::from);
        let Some((mut since, last)) = time("first").zip(time("last")) else { return Ok(Vec::new()) };
        let mut rows = Vec::new();
        while since <= last {
            let clock_change = zone.following(since.timestamp()).next().map(|change| change.timestamp().into());
            let until = (since + LONGEST_PART).min(clock_change.unwrap_or(Time::NEVER)).min(window.until);
            let text = self.text(zone.to_offset(since.timestamp()).seconds());
            rows.extend(server.query(&text, Window { since, until })?);
            since = until;
        }
        Ok(rows)
    }

    fn text(&self, offset_seconds: i32) -> String {
        let (mut names, mut figures) = (Vec::from_iter(self.names.iter().copied()), self.figures.clone());
        let causes = self.by_cause.then_some(name::CAUSES);
        let kept = names.iter().copied().chain(figures.iter().map(String::as_str)).chain(causes);
        let kept = kept.collect::<Vec<_>>().join(", ");
        // Comparing revisions is slow. Of most ids, only one row is not named as replaced, and so skips it.
        let (records, recent) = (format!("event_name:={EVENT}"), (self.now - RECENT).timestamp());
        let unreplaced = format!("!{REVISION_ID}:in({records} {REPLACES}:* | uniq ({REPLACES}))");
        // Leaves out the many withdrawals of remainders that nobody has sent.
        let matters = format!("(!{WITHDRAWS}:={REMAINDER} or {ID}:in({records} {KIND}:={REMAINDER} | uniq ({ID})))");
        let counted = format!("{records} {matters} {unreplaced} | uniq ({ID}) with hits");
        let repeated = format!("(_time:>={recent} or {ID}:in({counted} | hits:>1 | keep {ID}))");
        let mut pipes = vec![
            format!("{records} !{KIND}:={WITHDRAWN} {unreplaced} !{repeated}"),
            format!(
                "union ({records} {repeated} | stats by ({ID}) row_max({REVISION}, _time, {kept}) row | unpack_json from row)"
            ),
            // Only now: an older revision may say something else.
            format!("filter !{KIND}:={WITHDRAWN}{}", self.filters),
        ];
        if let Some(step) = self.step {
            let local = format!("(_time {} {}s)", if offset_seconds < 0 { '-' } else { '+' }, offset_seconds.abs());
            pipes.push(format!("math floor({local} / {step}) * {step} / 1s as {}", row::LOCAL_SECOND));
            names.push(row::LOCAL_SECOND);
        }
        if self.by_cause {
            pipes.push(format!("unroll ({0}) | unpack_json from {0}", name::CAUSES));
            names.extend([row::CAUSE, row::DETAIL]);
            figures.push(row::COST_OF_CAUSE.into());
        }
        let sums: Vec<String> = figures.iter().map(|figure| format!("sum({figure}) {figure}")).collect();
        pipes.push(format!("stats by ({}) {}", names.join(", "), sums.join(", ")));
        pipes.join(" | ")
    }
}

/// A record stands for a quarter of an hour, and cannot be divided.
pub fn whole_quarters(Window { since, until }: Window) -> Window {
    let until = if until == Time::NEVER { until } else { quarter(Time(until.0 - 1)) + QUARTER };
    Window { since: quarter(since.max(Time(0))), until }
}

/// Those that the key's fields are read from.
fn attributes(key: By) -> &'static [&'static str] {
    match key {
        By::User => &[name::USER],
        By::Team => &[name::TEAM],
        By::CodingAgent => &[name::CODING_AGENT],
        By::Repo => &[name::REPOSITORY],
        By::Project => &[name::PROJECT],
        By::Session => &[name::SESSION, name::TITLE, name::PROJECT],
        By::Turn => &[
            name::TURN,
            name::TURN_NUMBER,
            name::TURN_START,
            name::TURN_SESSION,
            name::TURN_SESSION_TITLE,
            name::SESSION,
            name::TITLE,
        ],
        By::AgentType => &[name::AGENT_TYPE, name::ORIGIN],
        By::Agent => &[name::AGENT, name::AGENT_TYPE, name::TASK, name::SESSION],
        By::Model => &[name::MODEL],
        By::Branch => &[name::BRANCH, name::PROJECT],
        By::Pr => &[name::PULL_REQUEST],
        By::Skill => &[name::SKILL],
        By::Commit | By::Cause | By::McpServer | By::TokenType | By::Hour | By::Day | By::Week | By::Month => &[],
    }
}
