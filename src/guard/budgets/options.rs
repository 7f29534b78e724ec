//! The config's `[budgets]`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Action, Amount, Rule};
use crate::model::{
    tree::Location,
    units::{Key, Money, Str},
};

/// Limits on spend and spawns. All are off by default
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(try_from = "BudgetTable")]
#[schemars(with = "BudgetTable", inline)]
pub struct Budgets(Vec<Layer>);

/// The budgets of one config file, for all projects or for one.
#[derive(Clone, Debug)]
struct Layer {
    project: Option<Str>,
    table: BudgetTable,
}

/// Limits on spend and spawns. All are off by default
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct BudgetTable {
    /// Dollars for one round of an agent, with all that it starts or wakes
    round_usd: Limits<Dollars>,
    /// Dollars for one turn: the main conversation and its agents
    turn_usd: Limits<Dollars>,
    /// Dollars for all of a session's turns
    session_usd: Limits<Dollars>,
    /// Dollars for all sessions since local midnight
    day_usd: Limits<Dollars>,
    /// Dollars for all sessions since Monday, in local time
    week_usd: Limits<Dollars>,
    /// Dollars for all sessions since the first of the month, in local time
    month_usd: Limits<Dollars>,
    /// Percent of a subscription's five-hour or weekly usage limit
    limit_percent: Limits<Percent>,
    /// A session's new agents in any 60 seconds
    spawns_per_minute: Limits<Count>,
    /// A turn's new agents, at any depth
    spawns_per_turn: Limits<Count>,
    /// The rounds of one agent
    rounds_per_agent: Limits<Count>,
    /// Budgets that replace the general ones for an agent type; `{}` turns one off
    agent_types: BTreeMap<String, Overrides>,
    /// Budgets that hold in one project, beside the general ones; `[budgets.projects.NAME]` takes the keys of this table
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    projects: BTreeMap<String, BudgetTable>,
}

/// Each replaces the general budget as a whole, so `{}` turns it off.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct Overrides {
    /// Dollars for one round of an agent of this type
    round_usd: Option<Limits<Dollars>>,
    /// The rounds of one agent of this type
    rounds_per_agent: Option<Limits<Count>>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a limit with its action, such as { stop = 5 } or { warn = 5 }")]
struct Limits<T> {
    /// Past this figure, tell the user
    warn: Option<T>,
    /// Past this figure, stop the agents or deny spawns; the main conversation goes on
    stop: Option<T>,
    /// Past this figure, do what `stop` does and end the main conversation's turn
    halt: Option<T>,
    /// End agents at once, without a chance to report
    #[serde(default)]
    now: bool,
}

/// One threshold of a budget, and what passing it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    pub action: Action,
    pub amount: Amount,
    /// `now = true`: agents are ended at once, without a chance to report.
    pub is_instant: bool,
    /// Set if it holds in only one project.
    pub project: Option<ProjectKey>,
}

/// Stands for a project's name, whatever its capitals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProjectKey(pub Key);

/// A limit, as the config gives it.
pub struct ListedLimit<'b> {
    pub rule: Rule,
    pub limit: Limit,
    pub project: Option<&'b str>,
    pub agent_type: Option<&'b str>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "toml::Value")]
#[schemars(with = "f64")]
struct Dollars(Money);

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "toml::Value")]
#[schemars(with = "u64")]
struct Count(usize);

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "toml::Value")]
#[schemars(with = "u8")]
struct Percent(u16);

impl Budgets {
    /// Those of two config files. Both hold.
    pub fn and(self, other: Budgets) -> Budgets {
        Budgets([self.0, other.0].concat())
    }

    pub fn is_empty(&self) -> bool {
        self.listed().next().is_none()
    }

    /// The limits of every rule, project and agent type.
    pub fn listed(&self) -> impl Iterator<Item = ListedLimit<'_>> {
        self.0.iter().flat_map(|layer| {
            let general = Rule::ALL.iter().map(|&rule| (rule, None));
            let of_types = layer.table.agent_types.iter().flat_map(|(name, own)| {
                let rules =
                    [own.round_usd.and(Some(Rule::RoundUsd)), own.rounds_per_agent.and(Some(Rule::RoundsPerAgent))];
                rules.into_iter().flatten().map(|rule| (rule, Some(name.as_str())))
            });
            general.chain(of_types).flat_map(move |(rule, agent_type)| {
                let project = layer.project.as_deref();
                layer.limits(rule, agent_type).map(move |limit| ListedLimit { rule, limit, project, agent_type })
            })
        })
    }

    /// Whether the rule has a limit in any project. Those of single agent types do not count.
    pub fn has(&self, rule: Rule) -> bool {
        self.limits(rule, None).next().is_some()
    }

    /// The lowest limit that the rule has for any agent type.
    pub fn lowest(&self, rule: Rule) -> Option<Amount> {
        self.listed().filter(|listed| listed.rule == rule).map(|listed| listed.limit.amount).min()
    }

    /// Whether any budget adds up several sessions.
    pub fn has_periods(&self) -> bool {
        Rule::PERIODS.into_iter().any(|(rule, _)| self.has(rule))
    }

    /// Whether any budget counts dollars.
    pub fn has_dollars(&self) -> bool {
        self.listed().any(|listed| matches!(listed.limit.amount, Amount::Usd(_)))
    }

    /// The projects with budgets that hold in none of these locations, as a misspelt one's would not.
    pub fn idle_projects(&self, locations: &[Location]) -> impl Iterator<Item = &str> {
        let is_idle = |name: &&str| locations.iter().all(|location| ProjectKey::of(name).name_in(location).is_none());
        self.0.iter().filter_map(|layer| layer.project.as_deref()).filter(is_idle)
    }

    /// The types that have limits of their own, or none.
    pub fn agent_types(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(|layer| layer.table.agent_types.keys()).map(String::as_str)
    }

    /// What a rule allows in any project, for an agent of this type if the rule is about one. Each limit comes once.
    pub fn limits(&self, rule: Rule, agent_type: Option<&str>) -> impl Iterator<Item = Limit> + use<> {
        let mut limits: Vec<Limit> = self.0.iter().flat_map(|layer| layer.limits(rule, agent_type)).collect();
        limits.sort_by_key(|limit| (limit.action, limit.amount, limit.project, !limit.is_instant));
        limits.dedup_by_key(|limit| (limit.action, limit.amount, limit.project));
        limits.into_iter()
    }

    /// Those of [`Budgets::limits`] that hold there.
    pub fn limits_in(&self, location: &Location, rule: Rule, agent_type: Option<&str>) -> Vec<Limit> {
        self.limits(rule, agent_type).filter(|limit| limit.holds_in(location)).collect()
    }
}

impl Limit {
    pub fn holds_in(&self, location: &Location) -> bool {
        self.project.is_none_or(|own| own.name_in(location).is_some())
    }
}

impl ProjectKey {
    /// `None` if the location lies outside the project.
    pub fn name_in(self, location: &Location) -> Option<&str> {
        location.names().find(|name| ProjectKey::of(name) == self)
    }

    fn of(name: &str) -> ProjectKey {
        ProjectKey(Key::of(name.trim().to_lowercase()))
    }
}

impl TryFrom<BudgetTable> for Budgets {
    type Error = String;
    fn try_from(mut table: BudgetTable) -> Result<Budgets, String> {
        let mut layers = Vec::new();
        for (name, own) in std::mem::take(&mut table.projects) {
            if name.starts_with(['/', '~', '.']) && name.contains('/') || name.contains('\\') {
                return Err(format!(
                    "{name:?} is a folder, and budgets need a project's name; give it one under [projects]"
                ));
            }
            if name.contains('*') {
                return Err(format!(
                    "{name:?} is a pattern, and budgets need a project's name; give it one under [projects]"
                ));
            }
            if !own.projects.is_empty() {
                return Err(format!("the project {name:?} cannot hold other projects"));
            }
            layers.push(Layer { project: Some(name.into()), table: own });
        }
        layers.push(Layer { project: None, table });
        Ok(Budgets(layers))
    }
}

impl Layer {
    fn limits(&self, rule: Rule, agent_type: Option<&str>) -> impl Iterator<Item = Limit> + use<> {
        let project = self.project.as_deref().map(ProjectKey::of);
        self.table.limits(rule, agent_type).map(move |limit| Limit { project, ..limit })
    }
}

impl BudgetTable {
    fn limits(&self, rule: Rule, agent_type: Option<&str>) -> impl Iterator<Item = Limit> + use<> {
        let is_for_type = |name: &str| agent_type.is_some_and(|agent_type| name.eq_ignore_ascii_case(agent_type));
        let own = self.agent_types.iter().find_map(|(name, own)| is_for_type(name).then_some(own));
        let usd = |limits: Limits<Dollars>| limits.each(|limit| Amount::Usd(limit.0));
        let count = |limits: Limits<Count>| limits.each(|limit| Amount::Count(limit.0));
        let limits = match rule {
            Rule::RoundUsd => usd(own.and_then(|own| own.round_usd).unwrap_or(self.round_usd)),
            Rule::TurnUsd => usd(self.turn_usd),
            Rule::SessionUsd => usd(self.session_usd),
            Rule::DayUsd => usd(self.day_usd),
            Rule::WeekUsd => usd(self.week_usd),
            Rule::MonthUsd => usd(self.month_usd),
            Rule::LimitPercent => self.limit_percent.each(|limit| Amount::Percent(limit.0)),
            Rule::SpawnsPerMinute => count(self.spawns_per_minute),
            Rule::SpawnsPerTurn => count(self.spawns_per_turn),
            Rule::RoundsPerAgent => count(own.and_then(|own| own.rounds_per_agent).unwrap_or(self.rounds_per_agent)),
        };
        limits.into_iter().flatten()
    }
}

impl<T> Limits<T> {
    fn each(self, amount: impl Fn(T) -> Amount) -> [Option<Limit>; 3] {
        [(Action::Warn, self.warn), (Action::Stop, self.stop), (Action::Halt, self.halt)].map(|(action, limit)| {
            Some(Limit { action, amount: amount(limit?), is_instant: self.now && action.stops(), project: None })
        })
    }
}

impl<T> Default for Limits<T> {
    fn default() -> Limits<T> {
        Limits { warn: None, stop: None, halt: None, now: false }
    }
}

// Zero is refused, since it means "no limit" to some and "nothing at all" to others.

impl TryFrom<toml::Value> for Dollars {
    type Error = &'static str;
    fn try_from(value: toml::Value) -> Result<Dollars, Self::Error> {
        let usd = value.as_float().or(value.as_integer().map(|whole| whole as f64)).filter(|usd| usd.is_finite());
        let limit = usd.map(Money::from_usd).filter(|&limit| limit > Money::ZERO);
        limit.map(Dollars).ok_or("a budget is a number of dollars above 0, such as 2.50; leave it out to turn it off")
    }
}

impl TryFrom<toml::Value> for Count {
    type Error = &'static str;
    fn try_from(value: toml::Value) -> Result<Count, Self::Error> {
        let limit = value.as_integer().and_then(|count| count.try_into().ok()).filter(|&count| count > 0);
        limit.map(Count).ok_or("this budget is a whole number above 0; leave it out to turn it off")
    }
}

impl TryFrom<toml::Value> for Percent {
    type Error = &'static str;
    fn try_from(value: toml::Value) -> Result<Percent, Self::Error> {
        let limit = value.as_integer().filter(|percent| (1..100).contains(percent)).map(|percent| percent as u16);
        limit
            .map(Percent)
            .ok_or("this budget is a whole percentage from 1 to 99, such as 80; leave it out to turn it off")
    }
}
