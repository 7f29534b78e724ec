//! Where to send, from the options or, if the user asks, from the `OTEL_*` variables.

use std::{borrow::Cow, collections::BTreeMap, fmt, path::PathBuf, time::Duration};

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use http::{HeaderMap, HeaderName, HeaderValue};
use reqwest::Url;

use crate::{
    base::{Interval, LARGEST_SETTINGS_FILE, Secret, http::parse_url, read_text},
    export::otlp::{Compression, MetricsSet, Otlp, Protocol},
    model::units::Key,
};

const VARIABLES: &str = "OTEL_EXPORTER_OTLP_";
const RESOURCE_VARIABLE: &str = "OTEL_RESOURCE_ATTRIBUTES";
/// Tempo's default is 10,000 for a tenant, of which this leaves some to other senders.
const DEFAULT_MAX_LIVE_TRACES: usize = 8000;

/// The `OTEL_*` variables that the program was started with.
type Variables = BTreeMap<String, Secret>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    Traces,
    Metrics,
    /// Usage records.
    Logs,
}

impl Signal {
    pub const ALL: [Signal; 3] = [Signal::Traces, Signal::Metrics, Signal::Logs];

    /// Over HTTP, it follows the base address.
    fn path(self) -> &'static str {
        match self {
            Signal::Traces => "/v1/traces",
            Signal::Metrics => "/v1/metrics",
            Signal::Logs => "/v1/logs",
        }
    }
}

#[derive(Clone)]
pub struct Endpoint {
    pub signal: Signal,
    /// For HTTP, with the signal's path.
    pub(super) url: Url,
    pub(super) options: Otlp,
    headers: HeaderMap,
    /// The user's attributes of the sender.
    pub(super) resource: Vec<(String, String)>,
}

struct Address {
    address: Secret,
    /// The signal's path, such as `/v1/traces`, is still to be added.
    is_base: bool,
}

impl Endpoint {
    /// `None` unless the user has named one.
    pub fn of(options: &Otlp, variables: &Variables, signal: Signal) -> Result<Option<Endpoint>> {
        let mut options = options.clone();
        let (flag, named) = match signal {
            Signal::Traces => ("--otlp-endpoint", options.endpoint.clone()),
            Signal::Metrics => ("--otlp-metrics-endpoint", options.metrics_endpoint.clone()),
            Signal::Logs => ("--otlp-logs-endpoint", options.logs_endpoint.clone()),
        };
        let (mut headers, mut resource) = (HeaderMap::new(), Vec::new());
        let Address { address, is_base } = match named.filter(|address| !address.0.trim().is_empty()) {
            Some(address) => Address { address, is_base: true },
            // The variables' headers go with the variables' endpoint, and with no other.
            None if signal == Signal::Traces && options.from_env == Some(true) => {
                resource = resource_attributes(variables)?;
                from_variables(variables, &mut options, &mut headers)?
            }
            None => return Ok(None),
        };
        let mut url = parse_url(&address.0).with_context(|| {
            format!("{flag} is no http:// or https:// address; write it like http://localhost:4318")
        })?;
        let path = signal.path();
        if is_base && options.protocol != Some(Protocol::Grpc) {
            url.set_path(&format!("{}{path}", url.path().trim_end_matches('/').trim_end_matches(path)));
        }

        for (name, value) in &options.headers {
            add_header(&mut headers, name, &value.0).context("[otlp.headers]")?;
        }
        for pair in &options.header {
            add_pair(&mut headers, &pair.0).context("--otlp-header")?;
        }
        let endpoint = Endpoint { signal, url, options, headers, resource };
        endpoint.headers()?;
        Ok(Some(endpoint))
    }

    /// What was delivered is remembered under this key. A new password does not change it.
    pub fn key(&self) -> Key {
        let address = Key::of(self.to_string());
        // Over gRPC the signals share an address. Spans keep the key under which their deliveries are stored.
        if self.signal == Signal::Traces { address } else { address.with(self.signal.path()) }
    }

    /// How many traces it may be sent within the time that Tempo keeps one live. `None` is no limit.
    pub fn max_live_traces(&self) -> Option<usize> {
        let most = self.options.max_live_traces.unwrap_or(DEFAULT_MAX_LIVE_TRACES);
        (self.signal == Signal::Traces && most > 0).then_some(most)
    }

    pub fn metrics_set(&self) -> MetricsSet {
        self.options.metrics_set.unwrap_or_default()
    }

    pub fn metrics_interval(&self) -> Duration {
        self.options.metrics_interval.map_or(Duration::from_secs(30), |interval| interval.0)
    }

    pub(super) fn timeout(&self) -> Duration {
        self.options.timeout.map_or(Duration::from_secs(10), |timeout| timeout.0)
    }

    /// The file is read each time, so that a token can be renewed under a running `serve`.
    pub(super) fn headers(&self) -> Result<HeaderMap> {
        let mut headers = self.headers.clone();
        let Some(file) = &self.options.headers_file else { return Ok(headers) };
        let text = read_text(file, LARGEST_SETTINGS_FILE)?;
        let lines = text.lines().map(str::trim).zip(1..);
        for (line, number) in lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#')) {
            add_pair(&mut headers, line).with_context(|| format!("{}, line {number}", file.display()))?;
        }
        Ok(headers)
    }

    /// Blanks out our own secrets, should a server repeat them in its answer.
    pub(super) fn scrub(&self, text: &str) -> String {
        let headers = self.headers().unwrap_or_else(|_| self.headers.clone());
        let values = headers.values().filter_map(|value| value.to_str().ok()).flat_map(str::split_whitespace);
        let query = self.url.query().into_iter().flat_map(|query| query.split(['&', '=']));
        let in_url = query.chain([self.url.username()]).chain(self.url.password());
        let decoded = in_url.clone().map(|secret| percent_encoding::percent_decode_str(secret).decode_utf8_lossy());
        let secrets = values.chain(in_url).map(Cow::from).chain(decoded).filter(|secret| secret.len() >= 4);
        // Basic authentication sends the user name and password in Base64, which the list above would miss.
        let basic = text.split("Basic ").skip(1).filter_map(|rest| rest.split_whitespace().next()).map(Cow::from);
        basic.chain(secrets).fold(text.to_owned(), |text, secret| text.replace(&*secret, "(secret)"))
    }
}

/// Without a user name, a password or a query.
impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.url.origin().ascii_serialization(), self.url.path().trim_end_matches('/'))
    }
}

/// Says so if the environment names an endpoint or headers that are not used.
pub fn ignored_variables(otlp: &Otlp, variables: &Variables) -> Option<String> {
    let seen = variables.keys().any(|name| name.starts_with(VARIABLES));
    (seen && (otlp.from_env != Some(true) || otlp.endpoint.is_some()))
        .then(|| format!("{VARIABLES}* variables were seen and are ignored; to send traces as they say, give --otlp-from-env and no --otlp-endpoint"))
}

/// Fills in the options and headers that the variables give.
fn from_variables(variables: &Variables, options: &mut Otlp, headers: &mut HeaderMap) -> Result<Address> {
    let exact = |name: &str| {
        variables.get(&format!("{VARIABLES}{name}")).map(|value| value.0.trim()).filter(|value| !value.is_empty())
    };
    let variable = |name: &str| exact(&format!("TRACES_{name}")).or_else(|| exact(name));
    let Some(address) = variable("ENDPOINT") else {
        bail!("--otlp-from-env was given, but {VARIABLES}ENDPOINT is not set")
    };

    for pair in variable("HEADERS").into_iter().flat_map(|list| list.split(',')).filter(|pair| !pair.trim().is_empty())
    {
        add_pair(headers, &percent_encoding::percent_decode_str(pair).decode_utf8_lossy())
            .with_context(|| format!("{VARIABLES}HEADERS"))?;
    }
    // A server that takes JSON takes protobuf at the same address.
    options.protocol =
        options.protocol.or(variable("PROTOCOL").and_then(|protocol| Protocol::from_str(protocol, true).ok()));
    options.compression =
        options.compression.or(variable("COMPRESSION").and_then(|kind| Compression::from_str(kind, true).ok()));
    options.timeout =
        options.timeout.or(variable("TIMEOUT").and_then(|millis| format!("{millis}ms").parse::<Interval>().ok()));
    let files = [
        (&mut options.ca_file, "CERTIFICATE"),
        (&mut options.client_cert_file, "CLIENT_CERTIFICATE"),
        (&mut options.client_key_file, "CLIENT_KEY"),
    ];
    for (option, name) in files {
        *option = option.take().or(variable(name).map(PathBuf::from));
    }
    Ok(Address { address: Secret(address.to_owned()), is_base: exact("TRACES_ENDPOINT").is_none() })
}

fn resource_attributes(variables: &Variables) -> Result<Vec<(String, String)>> {
    let list = variables.get(RESOURCE_VARIABLE).map_or("", |list| &list.0);
    let decoded = |text: &str| percent_encoding::percent_decode_str(text.trim()).decode_utf8_lossy().into_owned();
    let pairs = list.split(',').filter(|pair| !pair.trim().is_empty()).map(|pair| {
        let pair = pair.split_once('=').filter(|(key, _)| !key.trim().is_empty());
        pair.map(|(key, value)| (decoded(key), decoded(value)))
    });
    let pairs: Option<Vec<_>> = pairs.collect();
    pairs.with_context(|| {
        format!("{RESOURCE_VARIABLE} must hold KEY=VALUE, with commas between; write a value's comma as %2C")
    })
}

/// `KEY=VALUE`, or `Key: value` as it stands in a request. No error quotes it.
fn add_pair(headers: &mut HeaderMap, pair: &str) -> Result<()> {
    let (name, value) = pair.split_once(['=', ':']).context("a header must be written KEY=VALUE")?;
    add_header(headers, name, value)
}

fn add_header(headers: &mut HeaderMap, name: &str, value: &str) -> Result<()> {
    let name =
        HeaderName::try_from(name.trim()).ok().context("a header's name holds a character that is not allowed")?;
    let mut value = HeaderValue::try_from(value.trim())
        .ok()
        .with_context(|| format!("the value of {name} holds a line break or control character"))?;
    value.set_sensitive(true);
    headers.insert(name, value);
    Ok(())
}
