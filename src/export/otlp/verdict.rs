//! What an endpoint's answer means for the data that was sent.

use std::time::Duration;

use http::{HeaderMap, StatusCode, header};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceResponse;
use prost::Message;
use serde_json::Value;

use crate::model::units::Time;

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// All but `rejected` items were taken. The specification forbids sending any of it again.
    Taken { rejected: usize, why: String },
    /// The request as a whole is too large.
    TooLarge(String),
    /// Something in the request is not acceptable.
    Rejected(String),
    /// It broke off, timed out, or failed inside. That passes, unless the request's size or a span in it is the cause.
    Failed(String),
    /// The fault is not the data's: it must wait, for at least `after`.
    Wait { why: String, after: Option<Duration> },
}

impl Verdict {
    pub fn wait(why: impl Into<String>) -> Verdict {
        Verdict::Wait { why: why.into(), after: None }
    }

    /// Metrics' responses have the same shape as traces'.
    pub(super) fn of_response(body: &[u8]) -> Option<Verdict> {
        let partial = ExportTraceServiceResponse::decode(body).ok()?.partial_success.unwrap_or_default();
        Some(Verdict::Taken { rejected: partial.rejected_spans.max(0) as usize, why: partial.error_message })
    }

    pub(super) fn of_http(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Verdict {
        let text = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let kind = text(header::CONTENT_TYPE);
        let answered = format!("it answered {status}");
        let advice = match status.as_u16() {
            200..300 => {
                let taken = match kind {
                    _ if kind.contains("html") => None,
                    _ if body.is_empty() || kind.contains("protobuf") || kind.contains("octet-stream") => {
                        Verdict::of_response(body)
                    }
                    _ => Verdict::of_json(body),
                };
                let other = || {
                    Verdict::wait(format!(
                        "{answered}, but not as an OTLP receiver does. If that is a login page, check the address and the headers"
                    ))
                };
                return taken.unwrap_or_else(other);
            }
            400 | 422 => return Verdict::Rejected(format!("{answered}{}", server_words(kind, body))),
            413 => return Verdict::TooLarge(answered),
            408 | 500 if !headers.contains_key(header::RETRY_AFTER) => return Verdict::Failed(answered),
            300..400 => ", a redirect, which is not followed. If it leads to a login page, check the headers",
            401 | 403 => ". Check the credentials in --otlp-header or --otlp-headers-file",
            404 | 405 | 415 => {
                ". Check that this is the base address of an OTLP/HTTP receiver for this signal, usually on port 4318"
            }
            407 => ". Check the proxy's credentials",
            _ => "",
        };
        Verdict::Wait { why: format!("{answered}{advice}"), after: retry_after(text(header::RETRY_AFTER)) }
    }

    /// Some receivers answer in JSON whatever they were sent, and some gateways give their refusals as 200.
    fn of_json(body: &[u8]) -> Option<Verdict> {
        let answer: serde_json::Map<String, Value> = serde_json::from_slice(body).ok()?;
        let is_refusal = |(key, value): (&String, &Value)| match &*key.to_lowercase() {
            _ if value.is_null() => false,
            "error" | "errors" | "login" | "redirect" => true,
            "success" | "ok" | "status" | "code" | "statuscode" | "message" | "msg" | "detail" => !means_success(value),
            _ => false,
        };
        if answer.iter().any(is_refusal) {
            return None;
        }
        let partial = answer.get("partialSuccess").or(answer.get("partial_success")).cloned().unwrap_or_default();
        let count = |key| partial[key].to_string().trim_matches('"').parse().unwrap_or(0);
        let rejected = ["rejectedSpans", "rejected_spans", "rejectedDataPoints", "rejected_data_points"].map(count);
        Some(Verdict::Taken {
            rejected: rejected.into_iter().max().unwrap_or(0),
            why: partial["errorMessage"].as_str().or(partial["error_message"].as_str()).unwrap_or_default().to_owned(),
        })
    }

    /// Applies `change` to the words in it.
    pub(super) fn reworded(mut self, change: impl FnOnce(&str) -> String) -> Verdict {
        let (Verdict::Taken { why, .. }
        | Verdict::TooLarge(why)
        | Verdict::Rejected(why)
        | Verdict::Failed(why)
        | Verdict::Wait { why, .. }) = &mut self;
        if !why.is_empty() {
            *why = change(why);
        }
        self
    }
}

/// `google.rpc.Status`, in which OTLP gives the reason for a failure.
#[derive(Message)]
pub(super) struct RpcStatus {
    #[prost(string, tag = "2")]
    pub message: String,
    #[prost(message, repeated, tag = "3")]
    pub details: Vec<Detail>,
}

#[derive(Message)]
pub(super) struct Detail {
    #[prost(string, tag = "1")]
    pub type_url: String,
    #[prost(bytes = "vec", tag = "2")]
    pub value: Vec<u8>,
}

fn means_success(value: &Value) -> bool {
    let words = ["", "0", "200", "202", "true", "ok", "success", "accepted"];
    words.contains(&value.to_string().to_lowercase().trim_matches('"'))
}

fn server_words(kind: &str, body: &[u8]) -> String {
    let words = match RpcStatus::decode(body) {
        Ok(status) if kind.contains("protobuf") => status.message,
        _ if kind.contains("html") => String::new(),
        _ => String::from_utf8_lossy(body).trim().to_owned(),
    };
    if words.is_empty() { words } else { format!(": {words}") }
}

fn retry_after(value: &str) -> Option<Duration> {
    let date = || {
        jiff::fmt::rfc2822::DateTimeParser::new()
            .parse_timestamp(value)
            .ok()
            .map(|date| Time::from(date).since(Time::now()))
    };
    value.trim().parse().ok().map(Duration::from_secs).or_else(date)
}

/// The waits between tries: doubling, with jitter so that a team's laptops do not come back all at once.
#[derive(Debug, Default)]
pub struct Backoff {
    pub failures: u32,
}

impl Backoff {
    const FIRST: Duration = Duration::from_millis(500);
    const LONGEST: Duration = Duration::from_secs(30);
    /// A server is believed only this far.
    const LONGEST_ASKED: Duration = Duration::from_secs(3600);

    pub fn next(&mut self, asked: Option<Duration>) -> Duration {
        let own = (Self::FIRST * 2u32.pow(self.failures.min(8))).min(Self::LONGEST);
        self.failures += 1;
        let jitter = 0.75 + f64::from(getrandom::u32().unwrap_or(0)) / f64::from(u32::MAX) / 4.0;
        own.mul_f64(jitter).max(asked.unwrap_or_default().min(Self::LONGEST_ASKED))
    }
}
