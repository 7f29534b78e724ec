//! The flags and config keys of `[traces]`.

use clap::{Args, builder::BoolishValueParser};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Args, Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[command(next_help_heading = "Sending")]
pub struct Traces {
    /// Leave call and tool spans out
    #[arg(long, global = true, env = "CLAUDE_AGENT_EXPORTER_NO_CALL_SPANS", value_parser = BoolishValueParser::new(), num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    pub no_call_spans: Option<bool>,
    /// Put the task, round number and cost into span names, for reading in Jaeger
    #[arg(long, global = true, env = "CLAUDE_AGENT_EXPORTER_READABLE_SPAN_NAMES", value_parser = BoolishValueParser::new(), num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    pub readable_span_names: Option<bool>,
}
