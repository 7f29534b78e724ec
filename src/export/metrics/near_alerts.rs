//! The gauges of single agents that the team's set holds after all: those of the agents that an alert may soon name.

use prometheus::proto::{Metric, MetricFamily};

use super::family::PREFIX;
use crate::model::{tree::MAIN, units::Set};

/// Half of each threshold in `deploy/prometheus/alerts.yml`.
const OF_AGENTS: [(&str, f64); 6] = [
    ("instance_round_tree_cost_usd", 5.0),
    ("instance_repeated_tool_calls", 5.0),
    ("instance_round_age_seconds", 1800.0),
    (WAKES, 5.0),
    ("instance_lost_messages", 1.0),
    ("instance_history_lost_messages", 1.0),
];
/// An alert on a session links to its main conversation's trace.
const OF_SESSIONS: [(&str, f64); 4] = [
    ("session_recent_cost_usd", 5.0),
    ("session_recent_spawns", 15.0),
    ("session_depth", 3.0),
    ("session_recent_cache_misses", 3.0),
];
const WAKES: &str = "instance_recent_wakes";
const INFO: &str = "instance_info";

/// Each gauge that has been near its threshold, with the agent's id. It stays for as long as the agent has gauges:
/// Prometheus shows a pushed value for five minutes, so an alert would go on firing without the lower one.
#[derive(Default)]
pub struct NearAlerts(Set<(&'static str, String)>);

impl NearAlerts {
    pub fn pick(&mut self, all: &[MetricFamily]) -> Vec<MetricFamily> {
        let series = |name: &'static str| {
            all.iter().filter(move |family| short_name(family) == name).flat_map(MetricFamily::get_metric)
        };
        let above = |name, least: f64| series(name).filter(move |one| one.get_gauge().get_value() >= least);
        let present: Set<&str> = series(INFO).map(|info| label(info, "agent_id")).collect();
        self.0.retain(|(_, agent)| present.contains(&**agent));
        for (name, least) in OF_AGENTS {
            self.0.extend(above(name, least).map(|one| (name, label(one, "agent_id").to_owned())));
        }
        let sessions = OF_SESSIONS.into_iter().flat_map(|(name, least)| above(name, least));
        let sessions: Set<&str> = sessions.map(|one| label(one, "session_id")).collect();
        let mains = series(INFO)
            .filter(|info| label(info, "agent_type") == MAIN && sessions.contains(label(info, "session_id")));
        self.0.extend(mains.map(|info| (INFO, label(info, "agent_id").to_owned())));

        let near: Set<(&str, &str)> = self.0.iter().map(|(name, agent)| (*name, &**agent)).collect();
        let agents: Set<&str> = near.iter().map(|&(_, agent)| agent).collect();
        let picked = all.iter().filter_map(|family| {
            let is_wanted = |one: &&Metric| match short_name(family) {
                INFO | "instance_trace_info" | "instance_running" => agents.contains(label(one, "agent_id")),
                "instance_messages" => near.contains(&(WAKES, label(one, "from"))),
                name => near.contains(&(name, label(one, "agent_id"))),
            };
            let metrics: Vec<Metric> = family.get_metric().iter().filter(is_wanted).cloned().collect();
            (!metrics.is_empty()).then(|| {
                let mut family = family.clone();
                family.set_metric(metrics);
                family
            })
        });
        picked.collect()
    }
}

fn short_name(family: &MetricFamily) -> &str {
    family.name().trim_start_matches(PREFIX)
}

fn label<'m>(metric: &'m Metric, name: &str) -> &'m str {
    metric.get_label().iter().find(|pair| pair.name() == name).map_or("", |pair| pair.value())
}
