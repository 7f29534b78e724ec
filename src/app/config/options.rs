//! Every option, once: as a flag, a variable and a key of the config file. Each layer defines its own group.

use std::{collections::BTreeMap, path::PathBuf};

use clap::{Args, builder::BoolishValueParser};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    base::{When, one_or_more},
    export::{metrics::Metrics, otlp::Otlp, traces::Traces},
    guard::{Budgets, notify::Notify},
    model::{pricing::PriceTable, tree::ProjectNames},
    present::web::Web,
    view::{Content, Currency},
};

#[derive(Args, Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[command(next_help_heading = "General")]
pub struct Options {
    /// Claude Code's folder; repeatable [default: $CLAUDE_CONFIG_DIR, or ~/.claude]
    #[arg(long, global = true, value_name = "DIR", env = "CLAUDE_AGENT_EXPORTER_CLAUDE_DIR")]
    #[serde(deserialize_with = "one_or_more")]
    pub claude_dir: Vec<PathBuf>,
    /// Where the store is kept [default: ~/.local/state/claude-agent-exporter]
    #[arg(long, global = true, value_name = "DIR", env = "CLAUDE_AGENT_EXPORTER_STATE_DIR")]
    pub state_dir: Option<PathBuf>,
    /// The config file [default: ~/.config/claude-agent-exporter/config.toml]
    #[arg(long, global = true, value_name = "FILE", env = "CLAUDE_AGENT_EXPORTER_CONFIG")]
    #[serde(skip)]
    pub config: Option<PathBuf>,
    /// Only from then on: today, yesterday, week, month, 2026-02, 2026-02-24, 36h, 7d, all
    #[arg(long, global = true, value_name = "WHEN", env = "CLAUDE_AGENT_EXPORTER_SINCE")]
    pub since: Option<When>,
    /// Show costs in this currency, at this rate for a dollar: EUR=0.92
    #[arg(long, global = true, value_name = "CODE=RATE", env = "CLAUDE_AGENT_EXPORTER_CURRENCY")]
    pub currency: Option<Currency>,
    /// Put this name on every series, span and CSV row
    #[arg(long, global = true, value_name = "NAME", env = "CLAUDE_AGENT_EXPORTER_USER")]
    pub user: Option<String>,
    /// Put this label on every series, span and CSV row; repeatable
    ///
    /// CLAUDE_AGENT_EXPORTER_LABEL takes several, with commas between them.
    #[arg(long, global = true, value_name = "KEY=VALUE")]
    #[serde(skip)]
    pub label: Vec<String>,
    /// Which free text may leave the machine [default: descriptions]
    #[arg(long, global = true, env = "CLAUDE_AGENT_EXPORTER_CONTENT")]
    pub content: Option<Content>,
    /// Find changes by scanning alone, without file events
    #[arg(long, global = true, env = "CLAUDE_AGENT_EXPORTER_NO_FILE_EVENTS", value_parser = BoolishValueParser::new(), num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    pub no_file_events: Option<bool>,

    #[command(flatten)]
    #[schemars(description = "Where `serve` listens, and what it links to")]
    pub web: Web,
    #[command(flatten)]
    #[schemars(description = "Which series there are, and how many")]
    pub metrics: Metrics,
    #[command(flatten)]
    #[schemars(description = "Which spans there are, and their names")]
    pub traces: Traces,
    #[command(flatten)]
    #[schemars(description = "Where traces and metrics are sent, and how")]
    pub otlp: Otlp,

    /// Labels to put on every series, span and CSV row, as `--label` does
    #[arg(skip)]
    pub labels: BTreeMap<String, String>,
    /// Your own prices, over the built-in ones
    #[arg(skip)]
    pub prices: PriceTable,
    /// Your own names for projects, each as `"/path/of/folder" = "name"`
    #[arg(skip)]
    pub projects: ProjectNames,
    #[arg(skip)]
    pub budgets: Budgets,
    #[arg(skip)]
    pub notify: Notify,
}

impl Options {
    /// Fills in from the config file whatever no flag or variable gave.
    pub fn over(mut self, file: Options) -> Options {
        macro_rules! fill {
            ($($($field:ident).+),*) => { $(if self.$($field).+.iter().next().is_none() { self.$($field).+ = file.$($field).+; })* };
        }
        fill!(claude_dir, state_dir, since, currency, user, content, no_file_events, labels);
        fill!(web.listen_address, web.metrics_token_file, web.trace_url);
        fill!(
            metrics.definitions,
            metrics.max_series,
            metrics.max_instances,
            traces.no_call_spans,
            traces.readable_span_names
        );
        fill!(
            otlp.endpoint,
            otlp.metrics_endpoint,
            otlp.metrics_interval,
            otlp.metrics_set,
            otlp.max_live_traces,
            otlp.protocol,
            otlp.compression,
            otlp.timeout
        );
        fill!(
            otlp.headers,
            otlp.headers_file,
            otlp.ca_file,
            otlp.client_cert_file,
            otlp.client_key_file,
            otlp.proxy,
            otlp.from_env
        );
        Options { prices: file.prices, projects: file.projects, budgets: file.budgets, notify: file.notify, ..self }
    }

    /// Every option that names a file or a folder.
    pub fn paths(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let Otlp { headers_file, ca_file, client_cert_file, client_key_file, .. } = &mut self.otlp;
        let single = [
            &mut self.state_dir,
            &mut self.web.metrics_token_file,
            headers_file,
            ca_file,
            client_cert_file,
            client_key_file,
        ];
        self.claude_dir.iter_mut().chain(single.into_iter().flatten())
    }
}
