//! The flags and config keys of `[metrics]`.

use clap::{Args, builder::BoolishValueParser};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Args, Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[command(next_help_heading = "Page and metrics")]
pub struct Metrics {
    /// List the installed agents, used or not, as a gauge
    #[arg(id = "definition_metrics", long = "definition-metrics", global = true, env = "CLAUDE_AGENT_EXPORTER_DEFINITION_METRICS", value_parser = BoolishValueParser::new(), num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    pub definitions: Option<bool>,
    /// The most series of each counter; new ones past it fold into (other) [default: 2000]
    #[arg(long, global = true, value_name = "N", env = "CLAUDE_AGENT_EXPORTER_MAX_SERIES")]
    pub max_series: Option<usize>,
    /// The most single agents that have gauges [default: 250]
    #[arg(long, global = true, value_name = "N", env = "CLAUDE_AGENT_EXPORTER_MAX_INSTANCES")]
    pub max_instances: Option<usize>,
}
