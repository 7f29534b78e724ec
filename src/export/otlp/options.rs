//! The flags and config keys of `[otlp]`.

use std::{collections::BTreeMap, path::PathBuf};

use clap::{Args, ValueEnum, builder::BoolishValueParser};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::base::{Interval, Secret};

#[derive(Args, Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[command(next_help_heading = "Sending")]
pub struct Otlp {
    /// Send traces to this base address, such as http://localhost:4318
    #[arg(
        long = "otlp-endpoint",
        global = true,
        value_name = "URL",
        env = "CLAUDE_AGENT_EXPORTER_OTLP_ENDPOINT",
        hide_env_values = true
    )]
    pub endpoint: Option<Secret>,
    /// Push metrics to this base address
    #[arg(
        long = "otlp-metrics-endpoint",
        global = true,
        value_name = "URL",
        env = "CLAUDE_AGENT_EXPORTER_OTLP_METRICS_ENDPOINT",
        hide_env_values = true
    )]
    pub metrics_endpoint: Option<Secret>,
    /// How often to push metrics [default: 30s]
    #[arg(
        long = "otlp-metrics-interval",
        global = true,
        value_name = "DURATION",
        env = "CLAUDE_AGENT_EXPORTER_OTLP_METRICS_INTERVAL"
    )]
    pub metrics_interval: Option<Interval>,
    /// Which metrics to push [default: all]
    #[arg(
        long = "otlp-metrics-set",
        global = true,
        value_name = "SET",
        env = "CLAUDE_AGENT_EXPORTER_OTLP_METRICS_SET"
    )]
    pub metrics_set: Option<MetricsSet>,
    /// Send at most this many traces in 30 seconds, since Tempo drops those past its limit; 0 for any [default: 8000]
    #[arg(
        long = "otlp-max-live-traces",
        global = true,
        value_name = "N",
        env = "CLAUDE_AGENT_EXPORTER_OTLP_MAX_LIVE_TRACES"
    )]
    pub max_live_traces: Option<usize>,
    /// How to send traces and metrics [default: http/protobuf]
    #[arg(long = "otlp-protocol", global = true, env = "CLAUDE_AGENT_EXPORTER_OTLP_PROTOCOL")]
    pub protocol: Option<Protocol>,
    /// How to compress requests [default: none]
    #[arg(long = "otlp-compression", global = true, env = "CLAUDE_AGENT_EXPORTER_OTLP_COMPRESSION")]
    pub compression: Option<Compression>,
    /// How long one request may take [default: 10s]
    #[arg(long = "otlp-timeout", global = true, value_name = "DURATION", env = "CLAUDE_AGENT_EXPORTER_OTLP_TIMEOUT")]
    pub timeout: Option<Interval>,
    /// Send this header; repeatable [env: CLAUDE_AGENT_EXPORTER_OTLP_HEADER, with commas]
    #[arg(long = "otlp-header", global = true, value_name = "KEY=VALUE")]
    #[serde(skip)]
    pub header: Vec<Secret>,
    /// Headers to send with each request, by name
    #[arg(skip)]
    pub headers: BTreeMap<String, Secret>,
    /// Send the headers in this file, one KEY=VALUE a line; it is read again for each request
    #[arg(
        long = "otlp-headers-file",
        global = true,
        value_name = "FILE",
        env = "CLAUDE_AGENT_EXPORTER_OTLP_HEADERS_FILE"
    )]
    pub headers_file: Option<PathBuf>,
    /// Trust this CA, in PEM, instead of the system's roots
    #[arg(long = "otlp-ca-file", global = true, value_name = "FILE", env = "CLAUDE_AGENT_EXPORTER_OTLP_CA_FILE")]
    pub ca_file: Option<PathBuf>,
    /// Present this client certificate, in PEM
    #[arg(
        long = "otlp-client-cert-file",
        global = true,
        value_name = "FILE",
        env = "CLAUDE_AGENT_EXPORTER_OTLP_CLIENT_CERT_FILE"
    )]
    pub client_cert_file: Option<PathBuf>,
    /// The client certificate's key, if its file does not hold it
    #[arg(
        long = "otlp-client-key-file",
        global = true,
        value_name = "FILE",
        env = "CLAUDE_AGENT_EXPORTER_OTLP_CLIENT_KEY_FILE"
    )]
    pub client_key_file: Option<PathBuf>,
    /// Go through this proxy [default: $HTTPS_PROXY or $HTTP_PROXY, but for loopback and $NO_PROXY]
    #[arg(
        long = "otlp-proxy",
        global = true,
        value_name = "URL",
        env = "CLAUDE_AGENT_EXPORTER_OTLP_PROXY",
        hide_env_values = true
    )]
    pub proxy: Option<Secret>,
    /// Send traces as the OTEL_EXPORTER_OTLP_* variables say
    #[arg(long = "otlp-from-env", global = true, env = "CLAUDE_AGENT_EXPORTER_OTLP_FROM_ENV", value_parser = BoolishValueParser::new(), num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    pub from_env: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, ValueEnum)]
pub enum Protocol {
    #[default]
    #[value(name = "http/protobuf", alias = "http")]
    #[serde(rename = "http/protobuf", alias = "http")]
    Http,
    #[serde(rename = "grpc")]
    Grpc,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Compression {
    #[default]
    None,
    Gzip,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum MetricsSet {
    /// All that /metrics has
    #[default]
    All,
    /// Cost by project and by model, live sessions, usage limits and the exporter's health
    Team,
}
